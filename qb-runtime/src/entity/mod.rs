//! Actors that are known by a key.
