//! The passes that finding an affine hull makes over rows, wherever those are kept.

use nalgebra::DMatrix;

use super::mahalanobis::Metric;
use crate::data::passes::RowPasses;
use crate::data::sample::Sample;
use crate::linalg::tsqr::{self, Scaling};
use crate::moments::weighted::{Detail, Moments};
use crate::{Control, Result};

/// The further passes that whitening needs.
pub(crate) trait WhiteningPasses: RowPasses {
    /// Bad cells, and squares that overflow, show as a scatter that is not finite.
    fn moments(&self, columns: &[usize], control: Control) -> Result<Moments>;

    /// See [`tsqr::of`].
    fn stack(&self, scaling: &Scaling, control: Control) -> Result<DMatrix<f64>>;

    /// See [`Metric::residual`].
    fn residual(&self, metric: &Metric, control: Control) -> Result<f64>;

    /// Widens the metric's slack, if need be, until every one of these rows counts as on its hull.
    fn admit_to(&self, metric: &mut Metric, control: Control) -> Result<()> {
        if metric.is_flat() {
            metric.widen_slack(self.residual(metric, control)?);
        }
        Ok(())
    }
}

impl WhiteningPasses for Sample<'_> {
    fn moments(&self, columns: &[usize], control: Control) -> Result<Moments> {
        Moments::of(self, columns, None, Detail::Covariances, control)
    }

    fn stack(&self, scaling: &Scaling, control: Control) -> Result<DMatrix<f64>> {
        tsqr::of(self, scaling, control)
    }

    fn residual(&self, metric: &Metric, control: Control) -> Result<f64> {
        metric.residual(self.rows(), control)
    }
}
