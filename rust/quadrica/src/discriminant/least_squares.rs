//! Least squares on targets of +1 for a row's own class and -1 for the others.

use nalgebra::{DMatrix, DVector};

use super::functions::{LinearFunctions, per_unit};
use super::linear::checked_priors;
use super::spread::{Spread, Treatment, ensure_workable};
use crate::error::ensure_range;
use crate::scatter::Scatter;
use crate::{Result, Summary};

/// The normal equations, per unit of weight, for centred columns in the summary's units.
pub(super) struct Normal {
    pub origin: DVector<f64>,
    /// The true mean less the rounded `origin`.
    pub drift: DVector<f64>,
    pub covariance: Scatter,
    /// The covariance of the columns with each target, and the targets' means.
    pub cross: DMatrix<f64>,
    pub means: DVector<f64>,
    pub ridge: DVector<f64>,
    pub spread: Spread,
}

impl Normal {
    pub fn new(summary: &Summary, alpha: f64) -> Result<Self> {
        ensure_range("alpha", alpha, alpha >= 0.0 && alpha.is_finite(), "finite and not negative")?;
        ensure_workable(summary)?;
        let (weight, shares) = (summary.weight()?, checked_priors(summary, None)?);
        let (origin, departures) = summary.departures(&shares);
        let drift = &departures * DVector::from_column_slice(&shares);
        // Two classes need one target, that of the second.
        let first = usize::from(shares.len() == 2);
        let cross = DMatrix::from_fn(origin.len(), shares.len() - first, |j, k| {
            2.0 * shares[first + k] * (departures[(j, first + k)] - drift[j])
        });
        let means = DVector::from_fn(cross.ncols(), |k, _| 2.0 * shares[first + k] - 1.0);
        let covariance = summary.total()?.covariance();
        let ridge = summary.units().map(|unit| (alpha / weight / unit / unit).min(1e300));
        let spread = Spread::new(
            summary,
            &covariance,
            &DMatrix::zeros(origin.len(), 1),
            weight - 1.0,
            alpha > 0.0,
        )?;
        Ok(Self { origin, drift, covariance, cross, means, ridge, spread })
    }

    pub fn solve(&self) -> Result<DMatrix<f64>> {
        let mut slopes = self.spread.solve(&self.cross, Some(&self.ridge))?;
        // A singular system is solved with a small ridge, whose bias refining removes.
        for _ in 0..if self.spread.lacks_rows { 2 } else { 0 } {
            slopes += self.spread.solve(&(&self.cross - self.curve(&slopes)), Some(&self.ridge))?;
        }
        Ok(slopes)
    }

    /// The Hessian times `slopes`.
    pub fn curve(&self, slopes: &DMatrix<f64>) -> DMatrix<f64> {
        self.covariance.apply(slopes)
            + slopes.map_with_location(|j, _, slope| self.ridge[j] * slope)
    }

    /// The functions with these `slopes`, and these `values` at the mean.
    pub fn functions(
        &self,
        summary: &Summary,
        slopes: DMatrix<f64>,
        values: &DVector<f64>,
    ) -> Result<LinearFunctions> {
        let values = values - slopes.tr_mul(&self.drift);
        LinearFunctions {
            origin: self.origin.clone(),
            slopes: per_unit(slopes, summary.units()),
            values,
        }
        .checked()
    }
}

/// Minimises `½ Σ w (g(x) - target)² + ½ alpha |slopes|²` in closed form. With too few rows and no
/// `alpha`, it gives the smallest slopes on standardised columns that fit exactly.
pub fn least_squares(summary: &Summary, alpha: f64) -> Result<(LinearFunctions, Treatment)> {
    let normal = Normal::new(summary, alpha)?;
    Ok((normal.functions(summary, normal.solve()?, &normal.means)?, normal.spread.treatment))
}
