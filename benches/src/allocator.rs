//! The system allocator or mimalloc, with a counter that is off while anything is timed.
//!
//! The environment chooses, once for the process, so that one build measures both.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CStr;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use clap::ValueEnum;
use mimalloc::MiMalloc;
use serde::{Deserialize, Serialize};
use strum::Display;

/// Any value chooses mimalloc.
const VARIABLE: &CStr = c"QB_BENCH_MIMALLOC";
const NOT_CHOSEN: u8 = u8::MAX;

static CHOICE: AtomicU8 = AtomicU8::new(NOT_CHOSEN);
static COUNTING: AtomicBool = AtomicBool::new(false);
static COUNT: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Display, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Allocator {
    System,
    Mimalloc,
}

impl Allocator {
    #[inline]
    pub fn in_use() -> Self {
        match CHOICE.load(Relaxed) {
            choice if choice == Self::Mimalloc as u8 => Self::Mimalloc,
            choice if choice == Self::System as u8 => Self::System,
            _ => Self::choose(),
        }
    }

    /// Makes a child process of this program use this allocator.
    pub fn give_to(self, child: &mut Command) -> &mut Command {
        let variable = VARIABLE.to_str().expect("the name is ASCII");
        match self {
            Self::System => child.env_remove(variable),
            Self::Mimalloc => child.env(variable, "1"),
        }
    }

    /// Runs within the first allocation, where `std::env` would allocate again.
    #[cold]
    fn choose() -> Self {
        // SAFETY: the name ends in a NUL, and this program never changes its environment.
        let is_set = !unsafe { libc::getenv(VARIABLE.as_ptr()) }.is_null();
        let choice = if is_set { Self::Mimalloc } else { Self::System };
        CHOICE.store(choice as u8, Relaxed);
        choice
    }
}

/// Counts the allocations of all threads while `run` runs.
pub fn counting<T>(run: impl FnOnce() -> T) -> T {
    COUNTING.store(true, Relaxed);
    let result = run();
    COUNTING.store(false, Relaxed);
    result
}

pub fn count() -> u64 {
    COUNT.load(Relaxed)
}

#[inline]
fn note_allocation() {
    if COUNTING.load(Relaxed) {
        COUNT.fetch_add(1, Relaxed);
    }
}

struct Chosen;

#[global_allocator]
static ALLOCATOR: Chosen = Chosen;

macro_rules! forward {
    ($method:ident($($argument:ident),*)) => {
        match Allocator::in_use() {
            Allocator::System => System.$method($($argument),*),
            Allocator::Mimalloc => MiMalloc.$method($($argument),*),
        }
    };
}

// SAFETY: every call of the process goes to the same allocator, with its arguments unchanged.
unsafe impl GlobalAlloc for Chosen {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note_allocation();
        // SAFETY: the caller keeps the same contract.
        unsafe { forward!(alloc(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note_allocation();
        // SAFETY: the caller keeps the same contract.
        unsafe { forward!(alloc_zeroed(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note_allocation();
        // SAFETY: the block came from this allocator, and the caller keeps the same contract.
        unsafe { forward!(realloc(block, layout, size)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from this allocator, and the caller keeps the same contract.
        unsafe { forward!(dealloc(block, layout)) }
    }
}
