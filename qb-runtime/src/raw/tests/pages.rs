use std::{slice, thread};

use super::for_each_seed;
use crate::raw::pages::{CACHE_LINE, Piece};

/// A piece that is full of one byte.
struct Filled(Piece, usize, u8);

impl Filled {
    fn new(dice: &mut fastrand::Rng) -> Self {
        let (bytes, mark) = (dice.usize(..200_000), dice.u8(..));
        let piece = Piece::new(bytes, if dice.bool() { 0 } else { usize::MAX });
        assert!(piece.start().addr().is_multiple_of(CACHE_LINE));
        // SAFETY: the piece has that many bytes.
        unsafe { piece.start().write_bytes(mark, bytes) };
        Self(piece, bytes, mark)
    }

    fn check(self) {
        // SAFETY: `new` wrote them all.
        assert!(unsafe { slice::from_raw_parts(self.0.start(), self.1) } == vec![self.2; self.1]);
    }
}

#[test]
fn pieces_are_disjoint_and_outlive_the_thread_that_cut_them() {
    for_each_seed(5, |dice| {
        let cut = || {
            let mut pieces = Vec::new();
            for _ in 0..300 {
                pieces.push(Filled::new(dice));
                if dice.bool() {
                    pieces.swap_remove(dice.usize(..pieces.len())).check();
                }
            }
            pieces
        };
        let pieces = thread::scope(|scope| scope.spawn(cut).join().unwrap());
        pieces.into_iter().for_each(Filled::check);
    });
}
