//! Passes over rows, wherever those are kept.

use nalgebra::DVector;

use super::sample::Sample;
use crate::control::pieces;
use crate::kernel::elementary::power_of_two;
use crate::kernel::simd::{dot, extremes};
use crate::kernel::tile::{TILE, Tile, task_rows};
use crate::{Control, Result};

/// At least one row, each with a positive weight: in memory, or in partitions.
pub(crate) trait RowPasses {
    fn len(&self) -> usize;

    /// The sum of the weights.
    fn total(&self) -> f64;

    /// The first of the heaviest rows: an origin that is sure to lie among the data.
    fn anchor(&self, columns: &[usize]) -> Vec<f64>;

    /// For each column, a power of two near its largest distance from `origin`. Checks every cell.
    fn units(&self, columns: &[usize], origin: &[f64], control: Control) -> Result<Vec<f64>>;
}

impl RowPasses for Sample<'_> {
    fn len(&self) -> usize {
        self.len()
    }

    fn total(&self) -> f64 {
        self.total()
    }

    fn anchor(&self, columns: &[usize]) -> Vec<f64> {
        self.anchor(columns)
    }

    fn units(&self, columns: &[usize], origin: &[f64], control: Control) -> Result<Vec<f64>> {
        let rows = self.rows();
        let n = columns.len();
        let parts = control.map(pieces(0..rows.len(), task_rows(rows.len(), n)), |task| {
            let mut tile = Tile::new(task.len(), n);
            let mut reach = DVector::zeros(n);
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
}
