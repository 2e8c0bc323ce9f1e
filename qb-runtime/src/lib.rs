//! An actor runtime on pinned threads.
