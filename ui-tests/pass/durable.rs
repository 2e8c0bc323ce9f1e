//! Durable actors and wire names, with generics, `cfg`, states and users' own names.

use std::time::Duration;

use actors::prelude::*;
use actors::{BoxError, Entity};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A generic event, whose bounds are written for it.
#[event(wire = "put", reply = Option<T>)]
#[derive(Debug, Serialize, Deserialize)]
pub struct Put<T>(pub T);

/// Has no wire name.
#[event]
#[derive(Debug)]
pub struct Clear;

/// Has generic state in a tuple's field.
#[actor]
#[derive(Debug)]
pub struct Stack<T, const MOST: usize>(Vec<T>);

#[actor(durable = self.0)]
impl<T: Serialize + DeserializeOwned + Send + 'static, const MOST: usize> Stack<T, MOST> {
    #[on]
    fn put(&mut self, Put(item): Put<T>) -> Option<T> {
        self.0.push(item);
        (self.0.len() > MOST).then(|| self.0.remove(0))
    }

    #[on]
    fn clear(&mut self, _: Clear, ctx: &mut Ctx<Self>) {
        self.0.clear();
        ctx.forget();
    }

    /// Its event has a field that is only a marker.
    #[call(wire)]
    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// Has no wire name, so its arguments need no serde.
    #[call]
    pub fn hand_over(&mut self, to: Entity<Self>, #[ctx] ctx: &mut Ctx<Self>) {
        for item in self.0.drain(..) {
            ctx.send_durably(&to, Put(item));
        }
        drop(to);
    }
}

/// Has wire calls but no stored state, and leaves their bounds to the macro.
#[actor]
#[derive(Debug)]
pub struct Latest<T>(Option<T>);

#[actor]
impl<T> Latest<T> {
    /// Gives the one before.
    #[call(wire = "swap")]
    pub fn replace(&mut self, item: T) -> Option<T> {
        self.0.replace(item)
    }
}

#[derive(Debug, Serialize, Deserialize)]
enum Phase {
    Open { bids: u32, best: u32 },
    Closed,
}

#[derive(Debug)]
struct Stored {
    phase: Phase,
}

/// Its stored field is its state too, and lies inside another.
#[actor]
#[derive(Debug)]
pub struct Auction {
    stored: Stored,
}

const VERSION: u32 = 2;

#[actor(state = self.stored.phase, durable = self.stored.phase, version = VERSION + 1, upgrade = Self::upgrade)]
impl Auction {
    fn upgrade(version: u32, old: Value) -> Result<Value, BoxError> {
        (version == VERSION)
            .then_some(old)
            .ok_or_else(|| "too old".into())
    }

    #[on_start]
    fn start(&self, ctx: &mut Ctx<Self>) {
        if let Phase::Open { .. } = self.stored.phase {
            ctx.remind("close", Duration::from_secs(1), AuctionClose);
        }
    }

    /// The wire name comes after a pattern that has commas.
    #[call(Phase::Open { bids: 0..10, best: _ }, wire)]
    pub fn bid(&mut self, r#type: u32) -> u32 {
        self.stored.phase = Phase::Open {
            bids: 1,
            best: r#type,
        };
        r#type
    }

    #[call(wire = "end", Phase::Open { .. })]
    async fn close(&mut self, #[ctx] ctx: &mut Ctx<Self>) {
        std::future::ready(()).await;
        self.stored.phase = Phase::Closed;
        ctx.cancel_reminder("close");
    }

    #[cfg(any())]
    #[call(wire = "end")]
    fn absent(&self, _: NoSuchType) {}

    #[cfg(feature = "store")]
    #[cfg_attr(all(), call(wire))]
    fn r#match(&self) -> bool {
        matches!(self.stored.phase, Phase::Closed)
    }
}

/// Generated code needs nothing in scope, not even serde.
pub mod hygiene {
    /// Hides the crate.
    pub mod serde {}

    /// Shadows the standard type.
    #[derive(Debug)]
    pub struct Option;

    /// Shadows the standard type.
    #[derive(Debug)]
    pub struct Result;

    macro_rules! counter {
        ($actor:ident, $name:literal, $field:ident) => {
            /// Made by a macro.
            #[actors::actor(crate = $crate::hygiene::facade::runtime)]
            #[derive(Debug)]
            pub struct $actor {
                $field: u8,
            }

            #[actors::actor(durable = self.$field, crate = $crate::hygiene::facade::runtime)]
            impl $actor {
                /// Adds.
                #[call(wire = $name)]
                pub fn add(&mut self, n: u8) -> u8 {
                    self.$field += n;
                    self.$field
                }
            }
        };
    }

    counter!(Counter, "plus", count);

    /// Names the runtime by a relative path.
    #[actors::actor(crate = super::super::hygiene::facade::runtime)]
    #[derive(Debug)]
    pub struct Relative(u8);

    #[actors::actor(durable = self.0, crate = super::super::hygiene::facade::runtime)]
    impl Relative {
        #[call(wire)]
        fn set(&mut self, n: u8) {
            self.0 = n;
        }
    }
}
