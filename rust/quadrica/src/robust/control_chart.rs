//! Hotelling's T² control chart for individual observations (Tracy, Young and Mason, 1992).
//!
//! T² is a row's squared Mahalanobis distance under the mean and the 1/(m - 1) covariance of m
//! reference rows. Those rows (phase I) are in the estimate, so their T² is a multiple of a beta
//! variable. That of a new row (phase II) is a multiple of an F variable.
//!
//! ```
//! use quadrica::robust::HotellingChart;
//! use quadrica::{Control, Rows};
//!
//! let reference = Rows::row_major(&[1.0, 1.2, 0.9, 1.1, 0.7, 1.4, 1.0], 7, 1)?;
//! let chart = HotellingChart::fit(reference, 0.0027, Control::default())?;
//! let new = Rows::row_major(&[1.3, 2.5], 2, 1)?;
//! let t2 = chart.ellipsoid.squared_distance(new, Control::default())?;
//! assert!(t2[0] < chart.new_limit && chart.new_limit < t2[1]);
//! # Ok::<(), quadrica::Error>(())
//! ```

use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::distributions::Distribution;
use crate::error::ensure_range;
use crate::quadratic_form::affine_hull::whitening;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::{Control, Error, Result};

/// A chart's estimate and its upper control limits.
#[derive(Clone, Debug)]
pub struct HotellingChart {
    /// The reference rows' mean and 1/(m - 1) covariance. Its squared distance is T².
    pub ellipsoid: Ellipsoid,
    /// The T² that a reference row exceeds with the chance `alpha`.
    pub limit: f64,
    /// The T² that a new row exceeds with that chance.
    pub new_limit: f64,
}

impl HotellingChart {
    /// The chart of these reference rows.
    pub fn fit(rows: Rows, alpha: f64, control: Control) -> Result<Self> {
        let columns: Vec<usize> = (0..rows.columns()).collect();
        let metric = whitening(&Sample::new(rows, None, control)?, &columns, control)?;
        Self::of_gaussian(&Ellipsoid { metric }, rows.len(), alpha)
    }

    /// The chart of `rows` reference rows, from their mean and 1/m covariance. The limits count only
    /// the dimensions in which those rows vary.
    pub fn of_gaussian(gaussian: &Ellipsoid, rows: usize, alpha: f64) -> Result<Self> {
        ensure_range("alpha", alpha, 0.0 < alpha && alpha < 1.0, "between 0 and 1")?;
        // Any fewer rows are the corners of a simplex, and all have the same T².
        if rows < gaussian.rank() + 2 {
            return Err(Error::TooFewReferenceRows { rows, columns: gaussian.columns() });
        }
        if gaussian.rank() == 0 {
            return Err(Error::ConstantReference);
        }
        let m = rows as f64;
        let p = gaussian.rank() as f64;
        let beta = Distribution::Beta { a: p / 2.0, b: (m - p - 1.0) / 2.0 };
        let f = Distribution::F { numerator: p, denominator: m - p };
        let mut parts = gaussian.to_parts();
        parts.scale *= (m - 1.0) / m;
        Ok(Self {
            ellipsoid: Ellipsoid::from_parts(parts)?,
            limit: (m - 1.0).powi(2) / m * beta.upper_quantile(alpha),
            new_limit: p * (m + 1.0) * (m - 1.0) / (m * (m - p)) * f.upper_quantile(alpha),
        })
    }
}
