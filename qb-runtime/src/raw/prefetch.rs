/// Asks the CPU to fetch the line at `address`, which need not be valid.
#[inline]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch reads nothing that the program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _elsewhere = address;
}

/// The same for a value no larger than a line, which may lie across two.
#[inline]
pub fn prefetch_value<T>(value: *const T) {
    let start = value.cast::<u8>();
    prefetch(start);
    prefetch(start.wrapping_add(size_of::<T>() - 1));
}

/// The same for a line that will be written, and that another CPU may have.
#[inline]
pub fn prefetch_to_write(_at: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(loom)))]
    // SAFETY: the instruction accesses no memory and cannot fault. A CPU that lacks it takes it for a no-op.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _at.addr(), options(nostack, preserves_flags, nomem));
    }
}
