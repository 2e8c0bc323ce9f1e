//! Report: a client asks a generator, which asks a calculator and a plotter at once and then a
//! renderer. The calculator and the plotter are on core 1.

pub const IN_FLIGHT: u64 = 256;

#[inline]
pub fn calculate(request: u64) -> u64 {
    request * 3
}

#[inline]
pub fn plot(request: u64) -> u64 {
    request + 7
}

/// Not linear in its parts, so parts of different requests spoil the sum.
#[inline]
pub fn render(parameters: u64, trajectory: u64) -> u64 {
    parameters ^ (trajectory << 1)
}

pub fn expected_sum(requests: u64) -> u64 {
    (1..=requests)
        .map(|request| render(calculate(request), plot(request)))
        .sum()
}
