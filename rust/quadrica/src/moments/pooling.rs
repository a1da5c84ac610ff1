//! What a class with a singular covariance borrows, so that it can be compared with the others.
//!
//! It is shrunk toward the pooled covariance, as if it had one more row from the pool for each
//! column. The pool may be singular itself, so with few rows it leans on its diagonal in the same
//! way. With many, its singular directions are real ones, and stay all but singular.

use nalgebra::DMatrix;

use crate::linalg::triangular::Factor;
use crate::{Error, Result};

pub(crate) struct PooledCovariance(DMatrix<f64>);

impl PooledCovariance {
    /// From the pooled covariance of this much `weight`, in units near each column's whole spread.
    pub fn new(mut covariance: DMatrix<f64>, weight: f64) -> Self {
        // A column that varies only between classes gets a spread that is small beside their distances.
        let variances = covariance.diagonal().map(|variance| variance.max(1e-12));
        covariance *= 1.0
            - if weight > 4.0 * covariance.nrows() as f64 {
                1e-9
            } else {
                share(covariance.nrows(), weight)
            };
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
        // A class can be so much larger than the pool that adding the pool is lost to rounding.
        blended.set_diagonal(&(blended.diagonal() * (1.0 + 1e-12)));
        let singular = || Error::SingularClass;
        Ok((Factor::cholesky(blended, offset).ok_or_else(singular)?, share))
    }
}

fn share(columns: usize, weight: f64) -> f64 {
    (columns as f64 / (columns as f64 + weight)).max(1e-6)
}
