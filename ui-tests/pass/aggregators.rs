//! Aggregators with awkward fields.

use std::time::Duration;

use actors::prelude::*;

/// Has parts that are named like keywords and like the methods of an ask, and one that holds `Self`.
#[actor(aggregate)]
#[derive(Debug)]
pub struct Tree<T: Clone = u8>
where
    Self: Sized,
{
    /// A keyword.
    pub r#type: T,
    /// A method of `Ask`.
    pub timeout: Duration,
    /// More of the same.
    pub children: Vec<Self>,
}

/// A tree with no children.
pub fn leaf(kind: u8) -> impl Ask<Reply = Tree> {
    let leaf = Tree::gather()
        .children(ask::ready(Vec::new()))
        .timeout(ask::ready(Duration::ZERO))
        .r#type(ask::ready(kind));
    Ask::timeout(leaf, Duration::from_secs(1))
}

/// Has no part left after `cfg`.
#[actor(aggregate)]
#[derive(Debug)]
pub struct Empty {
    #[cfg(any())]
    never: NoSuchType,
}

#[derive(Debug)]
struct Secret(u8);

/// Is public, but has a part of a private type.
#[actor(aggregate)]
#[derive(Debug)]
pub struct Sealed {
    secret: Secret,
}

/// Gathers a secret and gives it away.
pub fn reveal() -> impl Ask<Reply = u8> {
    Sealed::gather()
        .secret(ask::ready(Secret(7)))
        .map(|sealed| sealed.secret.0)
}

/// Has parts that are named like the methods for deadlines and breakers.
#[actor(aggregate)]
#[derive(Debug)]
pub struct Trip {
    /// A method of `Ask`.
    pub deadline: Duration,
    /// Another, spelt as a raw name.
    pub r#through: u8,
}

/// The setters have those names, and the trait's methods are still there.
pub fn trip(breaker: &actors::Breaker) -> impl Ask<Reply = Trip> + use<> {
    let trip = Trip::gather()
        .deadline(ask::ready(Duration::ZERO))
        .through(ask::ready(7));
    trip.without_deadline()
        .deadline(Duration::from_secs(1))
        .through(breaker)
}
