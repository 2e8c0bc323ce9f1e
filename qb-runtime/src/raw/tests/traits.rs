//! Which types may cross threads. The `unsafe` code relies on each of these.

use static_assertions::{assert_impl_all, assert_not_impl_any};

use super::samples::Plain;
use crate::raw::any_cell::Borrowed;
use crate::raw::{
    AnyCell, Consumer, CoreBound, Pooled, PooledFuture, PooledRecord, Producer, Queue, Record,
    RecordList, Table,
};

assert_impl_all!(Queue<Plain>: Send);
assert_impl_all!(Producer<Plain>: Send);
assert_impl_all!(Consumer<Plain>: Send);

assert_not_impl_any!(Queue<Plain>: Sync);
assert_not_impl_any!(Producer<Plain>: Sync, Clone);
assert_not_impl_any!(Consumer<Plain>: Clone);
assert_not_impl_any!(Record<'static, Plain>: Send, Sync);
assert_not_impl_any!(PooledRecord<Plain>: Send, Sync);
assert_not_impl_any!(RecordList<Plain>: Send, Sync);
assert_not_impl_any!(Pooled<u8>: Send, Sync);
assert_not_impl_any!(PooledFuture: Send, Sync);
assert_not_impl_any!(AnyCell<()>: Send, Sync);
assert_not_impl_any!(Borrowed<'static, u8>: Send, Sync);
assert_not_impl_any!(Table<u8>: Sync);
assert_not_impl_any!(Table<Pooled<u8>>: Send);
assert_not_impl_any!(CoreBound<u8>: Send, Sync);
