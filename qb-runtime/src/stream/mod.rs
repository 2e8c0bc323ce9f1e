//! Streams as input to an actor.
