use qb_runtime::prelude::*;

use super::Series;

/// Asks for the trend of a series.
#[event(reply = Parameters)]
#[cfg_attr(feature = "ecosystem", derive(serde::Serialize, serde::Deserialize))]
pub struct Calculate(pub Series);

/// The least-squares line through a series.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "ecosystem", derive(serde::Serialize, serde::Deserialize))]
pub struct Parameters {
    /// The change per step.
    pub slope: f64,
    /// The line's value one step after the last measurement.
    pub forecast: f64,
}

/// Fits trends.
#[actor]
pub struct Calculator;

#[actor]
impl Calculator {
    #[on]
    fn calculate(&self, Calculate(series): Calculate) -> Parameters {
        let count = series.values().len() as f64;
        let mean_step = (count - 1.0) / 2.0;
        let mean = series.values().iter().sum::<f64>() / count;
        let (mut covariance, mut variance) = (0.0, 0.0);
        for (step, value) in series.values().iter().enumerate() {
            let offset = step as f64 - mean_step;
            covariance += offset * (value - mean);
            variance += offset * offset;
        }
        let slope = covariance / variance;
        Parameters {
            slope,
            forecast: mean + slope * (count - mean_step),
        }
    }
}
