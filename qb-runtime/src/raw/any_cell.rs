//! A cell for one pooled value of any type. Every typed access is checked.

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use super::arena::Pooled;

/// A type that can live in an `AnyCell<V>`. `VTABLE` is what the layer above knows of it without naming it.
pub trait HasVTable<V: 'static>: 'static {
    const VTABLE: &'static V;
}

struct TypeInfo<V: 'static> {
    type_id: TypeId,
    vtable: &'static V,
    drop: unsafe fn(NonNull<u8>),
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn type_info<V, T: HasVTable<V>>() -> &'static TypeInfo<V> {
    &const {
        TypeInfo {
            type_id: TypeId::of::<T>(),
            vtable: T::VTABLE,
            // SAFETY: only `clear` calls it, with the `T` that it has taken out.
            drop: |value| drop(unsafe { Pooled::<T>::from_raw(value.cast()) }),
        }
    }
}

const EMPTY: *mut u8 = ptr::null_mut();
const BORROWED: *mut u8 = ptr::without_provenance_mut(usize::MAX);

/// Empty, borrowed, or holding a value of the type in its `TypeInfo`, which outlasts the value.
pub struct AnyCell<V: 'static> {
    value: Cell<*mut u8>,
    type_info: Cell<&'static TypeInfo<V>>,
}

impl<V> AnyCell<V> {
    pub fn empty<T: HasVTable<V>>() -> Self {
        Self {
            value: Cell::new(EMPTY),
            type_info: Cell::new(type_info::<V, T>()),
        }
    }

    #[inline]
    pub fn vtable(&self) -> &'static V {
        self.type_info.get().vtable
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.value.get() == EMPTY
    }

    #[inline]
    pub fn is_borrowed(&self) -> bool {
        self.value.get() == BORROWED
    }

    /// Says what an empty cell is going to hold.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn expect<T: HasVTable<V>>(&self) {
        assert!(self.is_empty(), "the place is taken");
        self.type_info.set(type_info::<V, T>());
    }

    /// Panics unless the cell is empty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put<T: HasVTable<V>>(&self, value: Pooled<T>) {
        self.expect::<T>();
        self.value.set(value.into_raw().as_ptr().cast());
    }

    /// Panics unless the cell is empty and typed for a `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put_back<T: 'static>(&self, value: Pooled<T>) {
        assert!(
            self.is_empty() && self.type_info.get().type_id == TypeId::of::<T>(),
            "the place is taken"
        );
        self.value.set(value.into_raw().as_ptr().cast());
    }

    #[inline]
    fn held(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.value.get()).filter(|value| value.as_ptr() != BORROWED)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn swap_out<T: 'static>(&self, mark: *mut u8) -> Option<NonNull<T>> {
        let value = self
            .held()
            .filter(|_| self.type_info.get().type_id == TypeId::of::<T>())?;
        self.value.set(mark);
        Some(value.cast())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take<T: 'static>(&self) -> Option<Pooled<T>> {
        // SAFETY: `put` stored a `T`, as the `TypeInfo` says, and the cell no longer has it.
        self.swap_out(EMPTY)
            .map(|value| unsafe { Pooled::from_raw(value) })
    }

    /// Borrows the value exclusively. Until the borrow ends the cell can be neither emptied nor filled.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn borrow_mut<T: 'static>(&self) -> Option<Borrowed<'_, T>> {
        self.swap_out(BORROWED).map(|value| Borrowed {
            value,
            cell: &self.value,
            borrows: PhantomData,
        })
    }

    /// Drops the value, unless it is borrowed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn clear(&self) {
        if let Some(value) = self.held() {
            self.value.set(EMPTY);
            // SAFETY: the `TypeInfo` is that of the value, and the cell no longer has it.
            unsafe { (self.type_info.get().drop)(value) }
        }
    }
}

impl<V> Drop for AnyCell<V> {
    fn drop(&mut self) {
        self.clear();
    }
}

pub struct Borrowed<'a, T> {
    value: NonNull<T>,
    cell: &'a Cell<*mut u8>,
    /// Makes the borrow invariant, so that no value of a supertype can be written through it.
    borrows: PhantomData<&'a mut T>,
}

impl<T> Borrowed<'_, T> {
    /// Keeps the value, and leaves its cell empty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn into_owned(self) -> Pooled<T> {
        let this = ManuallyDrop::new(self);
        this.cell.set(EMPTY);
        // SAFETY: the value came from a `Pooled<T>`, and neither the cell nor the borrow has it any more.
        unsafe { Pooled::from_raw(this.value) }
    }
}

impl<T> Deref for Borrowed<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the cell is marked as borrowed, so this is the only way to the value.
        unsafe { self.value.as_ref() }
    }
}

impl<T> DerefMut for Borrowed<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { self.value.as_mut() }
    }
}

impl<T> Drop for Borrowed<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.cell.set(self.value.as_ptr().cast());
    }
}
