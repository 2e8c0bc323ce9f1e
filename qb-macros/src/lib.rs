//! The macros of qb.
