//! Calls with awkward types, generics and visibilities.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use actors::prelude::*;

#[derive(Debug)]
struct Secret(u8);

/// Is private, so its public calls may use private types.
#[actor]
struct Vault(u8);

#[actor]
impl Vault {
    #[call]
    pub fn swap(&mut self, secret: Secret) -> Secret {
        Secret(std::mem::replace(&mut self.0, secret.0))
    }
}

/// Swaps a secret.
#[must_use]
pub fn swap(engine: &Engine) -> Option<u8> {
    let old = engine.spawn(Vault(1)).swap(Secret(2)).wait();
    old.ok().map(|secret| secret.0)
}

/// Has a private call, with private types, beside public ones.
#[actor]
#[derive(Debug)]
pub struct Table<K, V, const N: usize>(HashMap<K, V>);

#[actor]
impl<K: Eq + Hash + Send + 'static, V, const N: usize> Table<K, V, N>
where
    V: Clone + Send + 'static,
    Self: Sized,
{
    const WIDTH: usize = 2;

    /// Names every parameter.
    #[call]
    pub fn put(&mut self, key: K, value: V) -> Option<V> {
        self.0.insert(key, value)
    }

    /// Names one parameter in its arguments, and the other in its reply.
    #[call]
    pub fn get(&self, key: K) -> Option<V> {
        self.0.get(&key).cloned()
    }

    /// Names none.
    #[call]
    pub fn room(&self) -> usize {
        N * Self::WIDTH - self.0.len()
    }

    /// Names `Self`.
    #[call]
    pub fn room_of(&self, other: Addr<Self>) -> impl Ask<Reply = usize> {
        other.room()
    }

    /// Takes types that have references and borrow nothing.
    #[call]
    pub fn measure(&self, mut text: &'static str, by: Arc<dyn Fn(&str) -> u8 + Send + Sync>) -> u8 {
        text = text.trim();
        by(text)
    }

    #[call]
    fn hide(&self, secret: Secret) -> (Secret, Option<V>) {
        (secret, None)
    }
}

/// The ask outlives the address that it was made from.
pub fn room(tables: &[Addr<Table<u8, String, 4>>]) -> actors::BoxAsk<usize> {
    let table = tables[0];
    let room = table.room();
    room.boxed()
}

/// Generic code takes any handle that has the calls.
pub fn get<T: TableCalls<u8, u8, 1>>(table: T) -> impl Ask<Reply = Option<u8>> {
    let value = table.get(1);
    drop(table);
    value
}

/// Has an associated type as its reply.
#[actor]
#[derive(Debug)]
pub struct Source<I>(I);

#[actor]
impl<I: Iterator> Source<I> {
    /// The iterator itself need not be `Send`.
    #[call]
    pub fn pull(&mut self) -> Option<I::Item> {
        self.0.next()
    }
}

/// Pulls from an iterator that is not `Send`.
pub fn pull(source: Addr<Source<Box<dyn Iterator<Item = u8>>>>) -> impl Ask<Reply = Option<u8>> {
    source.pull()
}

mod outer {
    pub(super) mod inner {
        #[actors::actor]
        pub(crate) struct Nested;

        #[actors::actor]
        impl Nested {
            const WIDTH: usize = 2;

            #[call]
            fn own(&self) {}

            #[call]
            pub(in super::super) fn far(&self, pair: [u8; Self::WIDTH]) -> u8 {
                pair[0]
            }

            #[call]
            pub(super) fn near(&self) {}
        }
    }
}

/// Sees the trait, which is as visible as the most visible call.
pub fn far(engine: &Engine) -> impl Ask<Reply = u8> + use<> {
    use outer::inner::{Nested, NestedCalls, NestedFar};

    let nested = engine.spawn(Nested);
    nested.send(NestedFar { pair: [1, 2] });
    nested.far([3, 4])
}

/// Defines its actor inside a function.
pub fn local(engine: &Engine) {
    #[actor]
    struct Local;

    #[actor]
    impl Local {
        #[call]
        fn poke(&self) {}
    }

    engine.spawn(Local).poke();
}
