//! The coordinates that the search works in, so that its answer does not depend on units or origin.

use nalgebra::DMatrix;

use crate::control::pieces;
use crate::data::rows::Rows;
use crate::ellipsoid::dual::working::Working;
use crate::kernel::tile::{TILE, Tile};
use crate::linalg::triangular::Factor;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Control, Result};

/// The frame only conditions sums, so medians of this many evenly spaced rows are precise enough.
const MEDIAN_ROWS: usize = 1001;
/// Coordinates are clamped to this, so that sums of their products cannot overflow.
pub(super) const FARTHEST: f64 = 1e60;
/// Enough rows to repay handing them to a thread.
const ROWS_PER_TASK: usize = 16 * TILE;

/// Each column less its median, over its median absolute deviation, which no outlier can distort.
pub(super) fn median_frame(rows: Rows) -> Metric {
    let n = rows.columns();
    let (origin, spreads): (Vec<f64>, Vec<f64>) =
        (0..n).map(|j| median_and_spread(rows, j)).unzip();
    let upper = DMatrix::from_diagonal(&spreads.into());
    Metric::new((0..n).collect(), origin, Factor::new(upper, vec![0.0; n], &[]))
}

/// A column's median, and the median of its deviations from that. Deviations of 0 are left out, so
/// that a column that is mostly one value still has a scale.
pub(super) fn median_and_spread(rows: Rows, j: usize) -> (f64, f64) {
    let step = rows.len().div_ceil(MEDIAN_ROWS);
    let mut values: Vec<f64> = (0..rows.len()).step_by(step).map(|i| rows.get(i, j)).collect();
    let middle = median(&mut values);
    let mut deviations: Vec<f64> =
        values.iter().map(|x| (x - middle).abs()).filter(|&d| d > 0.0).collect();
    if deviations.is_empty() {
        let all = (0..rows.len()).map(|i| (rows.get(i, j) - middle).abs());
        return (middle, all.fold(f64::MIN_POSITIVE, f64::max));
    }
    (middle, median(&mut deviations))
}

fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The rows `(z, 1)`, where `z` is in the frame's coordinates.
pub(super) fn in_frame(rows: Rows, frame: &Metric, control: Control) -> Result<Working> {
    let rank = frame.rank();
    let clamp = |z: &mut f64| *z = if z.is_nan() { FARTHEST } else { z.clamp(-FARTHEST, FARTHEST) };
    let tasks = control.map(pieces(0..rows.len(), ROWS_PER_TASK), |task| {
        let tiles = pieces(task, TILE).map(|range| {
            let mut tile = Tile::new(range.len(), frame.columns().len() + 1);
            frame.whiten(rows, range, &mut tile);
            for j in 0..rank {
                tile.column_mut(j).iter_mut().for_each(clamp);
            }
            tile.column_mut(rank).fill(1.0);
            tile.reset(tile.len());
            tile.truncated(rank + 1)
        });
        Ok(tiles.collect::<Vec<_>>())
    })?;
    Ok(Working::alone(tasks.into_iter().flatten().collect()))
}
