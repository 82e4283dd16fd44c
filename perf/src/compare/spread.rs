//! The median of some runs, with their lowest and highest.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Some(Self {
            low: *values.first()?,
            median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]),
            high: *values.last()?,
        })
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&rounded(self.median))?;
        if self.low < self.high {
            write!(f, " ({} to {})", rounded(self.low), rounded(self.high))?;
        }
        Ok(())
    }
}

/// To three significant digits, or to the unit.
pub fn rounded(value: f64) -> String {
    let decimals = if value > 0.0 {
        (2.0 - value.log10().floor()).max(0.0)
    } else {
        0.0
    };
    format!("{value:.*}", decimals as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_shows_the_median_and_both_ends() {
        let shown = |values: &[f64]| Spread::of(values.to_vec()).map(|spread| spread.to_string());
        assert_eq!(shown(&[1234.4, 0.5, 20.0]).unwrap(), "20.0 (0.500 to 1234)");
        assert_eq!(shown(&[4.0, 1.0, 9.0, 2.0]).unwrap(), "3.00 (1.00 to 9.00)");
        assert_eq!(shown(&[0.0]).unwrap(), "0");
        assert_eq!(shown(&[]), None);
    }
}
