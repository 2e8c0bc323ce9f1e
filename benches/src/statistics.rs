//! Medians and percentiles. Each panics if it is given no values.

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let values = sorted(values);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The least value that this share of the values does not exceed.
pub fn percentile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let values = sorted(values);
    values[(share * values.len() as f64).ceil() as usize - 1]
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_and_percentiles_go_by_rank() {
        assert_eq!(median([9.0, 1.0, 2.0].into_iter()), 2.0);
        assert_eq!(median([9.0, 1.0, 4.0, 2.0].into_iter()), 3.0);
        let thousand = || (1..=1_000).rev().map(f64::from);
        assert_eq!(
            [0.5, 0.99, 0.999].map(|share| percentile(thousand(), share)),
            [500.0, 990.0, 999.0]
        );
    }
}
