//! The passes that finding an affine hull makes over rows, wherever those are kept.

use nalgebra::{DMatrix, DVector};

use crate::control::pieces;
use crate::factor::power_of_two;
use crate::metric::Metric;
use crate::moments::{Detail, Moments};
use crate::sample::Sample;
use crate::simd::{dot, extremes};
use crate::stack::{self, Scaling};
use crate::tile::{TILE, Tile, task_rows};
use crate::{Control, Result};

/// At least one row, each with a positive weight: in memory, or in partitions.
pub(crate) trait Source {
    fn len(&self) -> usize;

    /// The sum of the weights.
    fn total(&self) -> f64;

    /// The first of the heaviest rows: an origin that is sure to lie among the data.
    fn anchor(&self, columns: &[usize]) -> Vec<f64>;

    /// Bad cells, and squares that overflow, show as a scatter that is not finite.
    fn moments(&self, columns: &[usize], control: Control) -> Result<Moments>;

    /// For each column, a power of two near its largest distance from `origin`. Checks every cell.
    fn units(&self, columns: &[usize], origin: &[f64], control: Control) -> Result<Vec<f64>>;

    /// See [`stack::of`].
    fn stack(&self, scaling: &Scaling, control: Control) -> Result<DMatrix<f64>>;

    /// See [`Metric::residual`].
    fn residual(&self, metric: &Metric, control: Control) -> Result<f64>;
}

impl Source for Sample<'_> {
    fn len(&self) -> usize {
        self.len()
    }

    fn total(&self) -> f64 {
        self.total()
    }

    fn anchor(&self, columns: &[usize]) -> Vec<f64> {
        self.anchor(columns)
    }

    fn moments(&self, columns: &[usize], control: Control) -> Result<Moments> {
        Moments::of(self, columns, None, Detail::Covariances, control)
    }

    fn units(&self, columns: &[usize], origin: &[f64], control: Control) -> Result<Vec<f64>> {
        let (rows, n) = (self.rows(), columns.len());
        let parts = control.map(pieces(0..rows.len(), task_rows(rows.len(), n)), |task| {
            let (mut tile, mut reach) = (Tile::new(task.len(), n), DVector::zeros(n));
            for range in pieces(task, TILE) {
                rows.load(range.clone(), columns, origin, &mut tile);
                let mut squares = dot(origin, origin);
                for (j, reach) in reach.iter_mut().enumerate() {
                    let (low, high) = extremes(tile.column(j));
                    *reach = high.max(-low).max(*reach);
                    squares += dot(tile.column(j), tile.column(j));
                }
                if !squares.is_finite() {
                    rows.check_range(range)?;
                }
            }
            Ok(reach)
        })?;
        let reach = parts.into_iter().reduce(|a, b| a.sup(&b)).expect("a sample has a row");
        Ok(reach.iter().map(|&reach| power_of_two(reach)).collect())
    }

    fn stack(&self, scaling: &Scaling, control: Control) -> Result<DMatrix<f64>> {
        stack::of(self, scaling, control)
    }

    fn residual(&self, metric: &Metric, control: Control) -> Result<f64> {
        metric.residual(self.rows(), control)
    }
}
