//! What a class with a singular covariance borrows, so that it can be compared with the others.
//!
//! It is shrunk toward the pooled covariance, as if it had one more row from the pool for each
//! column. The pool may be singular itself, so with few rows it leans on its diagonal in the same
//! way. With many, its singular directions are real ones, and stay all but singular.

use nalgebra::DMatrix;

use crate::linalg::triangular::Factor;
use crate::{Error, Result};

/// The variance of a column that varies only between classes: small beside their distances.
const LEAST_VARIANCE: f64 = 1e-12;
/// With more rows than this for each column, a singular direction of the pool is taken as real.
const AMPLE_ROWS: f64 = 4.0;
/// The shrinkage of such a pool: just enough for it to have a Cholesky factor.
const AMPLE_SHRINKAGE: f64 = 1e-9;
/// A class can be so much larger than the pool that adding the pool is lost to rounding. Its
/// diagonal grows by this share, which is not.
const DIAGONAL_GROWTH: f64 = 1e-12;
/// The least share borrowed, so that it still counts beside a class of enormous weight.
const LEAST_SHARE: f64 = 1e-6;

pub(crate) struct PooledCovariance(DMatrix<f64>);

impl PooledCovariance {
    /// From the pooled covariance of this much `weight`, in units near each column's whole spread.
    pub fn new(mut covariance: DMatrix<f64>, weight: f64) -> Self {
        let n = covariance.nrows();
        let variances = covariance.diagonal().map(|variance| variance.max(LEAST_VARIANCE));
        let shrinkage =
            if weight > AMPLE_ROWS * n as f64 { AMPLE_SHRINKAGE } else { share(n, weight) };
        covariance *= 1.0 - shrinkage;
        covariance.set_diagonal(&variances);
        Self(covariance)
    }

    /// The factor of a class's covariance after shrinkage, and the pool's share in it.
    pub fn blend(
        &self,
        covariance: DMatrix<f64>,
        weight: f64,
        offset: Vec<f64>,
    ) -> Result<(Factor, f64)> {
        let share = share(self.0.nrows(), weight);
        let mut blended = covariance * (1.0 - share) + &self.0 * share;
        blended.set_diagonal(&(blended.diagonal() * (1.0 + DIAGONAL_GROWTH)));
        let singular = || Error::SingularClass;
        Ok((Factor::cholesky(blended, offset).ok_or_else(singular)?, share))
    }
}

fn share(columns: usize, weight: f64) -> f64 {
    (columns as f64 / (columns as f64 + weight)).max(LEAST_SHARE)
}
