//! A cell for one pooled value of any type. Every typed access is checked.

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use super::arena::Pooled;

/// A type that can live in an `Occupant<K>`. `KIND` is what the layer above knows of it without naming it.
pub trait Resident<K: 'static>: 'static {
    const KIND: &'static K;
}

struct Label<K: 'static> {
    type_id: TypeId,
    kind: &'static K,
    drop: unsafe fn(NonNull<u8>),
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn label<K, T: Resident<K>>() -> &'static Label<K> {
    &const {
        Label {
            type_id: TypeId::of::<T>(),
            kind: T::KIND,
            // SAFETY: only `clear` calls it, with the `T` that it has taken out.
            drop: |value| drop(unsafe { Pooled::<T>::from_raw(value.cast()) }),
        }
    }
}

const EMPTY: *mut u8 = ptr::null_mut();
const LENT: *mut u8 = ptr::without_provenance_mut(usize::MAX);

/// Empty, lent out, or holding a value of the type on its label. The label outlasts the value.
pub struct Occupant<K: 'static> {
    value: Cell<*mut u8>,
    label: Cell<&'static Label<K>>,
}

impl<K> Occupant<K> {
    pub fn empty<T: Resident<K>>() -> Self {
        Self {
            value: Cell::new(EMPTY),
            label: Cell::new(label::<K, T>()),
        }
    }

    #[inline]
    pub fn kind(&self) -> &'static K {
        self.label.get().kind
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.value.get() == EMPTY
    }

    #[inline]
    pub fn is_lent(&self) -> bool {
        self.value.get() == LENT
    }

    /// Says what an empty cell is going to hold.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn expect<T: Resident<K>>(&self) {
        assert!(self.is_empty(), "the place is taken");
        self.label.set(label::<K, T>());
    }

    /// Panics unless the cell is empty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put<T: Resident<K>>(&self, value: Pooled<T>) {
        self.expect::<T>();
        self.value.set(value.into_raw().as_ptr().cast());
    }

    /// Panics unless the cell is empty and labelled for a `T`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put_back<T: 'static>(&self, value: Pooled<T>) {
        assert!(
            self.is_empty() && self.label.get().type_id == TypeId::of::<T>(),
            "the place is taken"
        );
        self.value.set(value.into_raw().as_ptr().cast());
    }

    #[inline]
    fn held(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.value.get()).filter(|value| value.as_ptr() != LENT)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn swap_out<T: 'static>(&self, mark: *mut u8) -> Option<NonNull<T>> {
        let value = self
            .held()
            .filter(|_| self.label.get().type_id == TypeId::of::<T>())?;
        self.value.set(mark);
        Some(value.cast())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take<T: 'static>(&self) -> Option<Pooled<T>> {
        // SAFETY: `put` stored a `T`, as the label says, and the cell no longer has it.
        self.swap_out(EMPTY)
            .map(|value| unsafe { Pooled::from_raw(value) })
    }

    /// Borrows the value exclusively. Until the loan ends the cell can be neither emptied nor filled.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn lend<T: 'static>(&self) -> Option<Loan<'_, T>> {
        self.swap_out(LENT).map(|value| Loan {
            value,
            home: &self.value,
            borrows: PhantomData,
        })
    }

    /// Drops the value, unless it is lent out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn clear(&self) {
        if let Some(value) = self.held() {
            self.value.set(EMPTY);
            // SAFETY: the label is that of the value, and the cell no longer has it.
            unsafe { (self.label.get().drop)(value) }
        }
    }
}

impl<K> Drop for Occupant<K> {
    fn drop(&mut self) {
        self.clear();
    }
}

pub struct Loan<'a, T> {
    value: NonNull<T>,
    home: &'a Cell<*mut u8>,
    /// Makes the loan invariant, so that no value of a supertype can be written through it.
    borrows: PhantomData<&'a mut T>,
}

impl<T> Loan<'_, T> {
    /// Keeps the value, and leaves its cell empty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn into_owned(self) -> Pooled<T> {
        let this = ManuallyDrop::new(self);
        this.home.set(EMPTY);
        // SAFETY: the value came from a `Pooled<T>`, and neither the cell nor the loan has it any more.
        unsafe { Pooled::from_raw(this.value) }
    }
}

impl<T> Deref for Loan<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the cell is marked as lent, so this is the only way to the value.
        unsafe { self.value.as_ref() }
    }
}

impl<T> DerefMut for Loan<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { self.value.as_mut() }
    }
}

impl<T> Drop for Loan<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.home.set(self.value.as_ptr().cast());
    }
}
