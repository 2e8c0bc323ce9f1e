//! The tests and examples of qb.
