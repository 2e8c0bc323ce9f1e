/// Sums over numbers up to this size cannot overflow.
const MAX_MAGNITUDE: f64 = 1e100;
const MAX_VALUES: usize = 100_000;

/// Named measurements, taken at even steps.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "ecosystem",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Unchecked")
)]
pub struct Series {
    name: String,
    values: Vec<f64>,
}

impl Series {
    /// Fails, saying why, unless a trend can be fitted to `values`.
    pub fn new(name: impl Into<String>, values: Vec<f64>) -> Result<Self, String> {
        let name = name.into();
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(format!("a series needs a printable name, not {name:?}"));
        }
        let count = values.len();
        if !(2..=MAX_VALUES).contains(&count) {
            return Err(format!(
                "a trend needs 2 to {MAX_VALUES} numbers, and {name:?} has {count}"
            ));
        }
        let allowed = -MAX_MAGNITUDE..=MAX_MAGNITUDE;
        if let Some(value) = values.iter().find(|value| !allowed.contains(*value)) {
            return Err(format!(
                "{value:e} is not a number within ±{MAX_MAGNITUDE:e}"
            ));
        }
        Ok(Self { name, values })
    }

    /// What was measured.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// At least two finite numbers.
    pub fn values(&self) -> &[f64] {
        &self.values
    }
}

/// A series from the network passes the same checks as one from a file.
#[cfg(feature = "ecosystem")]
#[derive(serde::Deserialize)]
#[serde(expecting = "an object with a name and values")]
struct Unchecked {
    name: String,
    values: Vec<f64>,
}

#[cfg(feature = "ecosystem")]
impl TryFrom<Unchecked> for Series {
    type Error = String;

    fn try_from(series: Unchecked) -> Result<Self, String> {
        Self::new(series.name, series.values)
    }
}
