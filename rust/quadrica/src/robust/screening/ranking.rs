//! The ellipsoid that ranks the rows of a table that is not normal.
//!
//! Transforming columns would hide the tails where anomalies live, so they stay as given. The
//! estimate is the raw MCD at 75% coverage, concentrated from the test's nearest rows, with a floor
//! under each variance so that ties cannot make it flat.

use nalgebra::DMatrix;

use super::trimmed::Trimming;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::robust::frame::{FARTHEST, median_and_spread};
use crate::robust::reweight::consistency;
use crate::robust::rounding::resolution;
use crate::{Control, Result};

const COVERAGE: f64 = 0.75;
/// The C-steps read this many evenly spaced rows, or this many a column if that is more. A ranking
/// gains little from others.
const MOST_ROWS: usize = 4000;
const ROWS_A_COLUMN: usize = 100;
/// The first C-steps keep only half the rows, which sheds any cluster that the start took in.
const FIRST_COVERAGE: f64 = 0.5;
const FIRST_STEPS: usize = 3;
/// Enough to stop the tightest relations between columns from deciding every distance.
const SHRINKAGE: f64 = 0.15;
/// The variance of rounding is this times the square of its step.
const SHEPPARD: f64 = 1.0 / 12.0;
/// The start is already near a minimum, and later steps move few rows.
const STEPS: usize = 6;

/// The ellipsoid, and the greatest squared distance of the rows that it rests on. `sorted` has each
/// column of `cells` in order, and the search starts from the rows whose `squares` are least.
pub(super) fn fit(
    cells: &DMatrix<f64>,
    sorted: &[Vec<f64>],
    squares: Vec<f64>,
    control: Control,
) -> Result<(Ellipsoid, f64)> {
    let (m, n) = cells.shape();
    let (origin, units): (Vec<f64>, Vec<f64>) =
        (0..n).map(|j| median_and_spread(cells.into(), j)).unzip();
    let step = m.div_ceil(MOST_ROWS.max(ROWS_A_COLUMN * n));
    let squares: Vec<f64> = squares.into_iter().step_by(step).collect();
    let standardised = DMatrix::from_fn(squares.len(), n, |i, j| {
        ((cells[(i * step, j)] - origin[j]) / units[j]).clamp(-FARTHEST, FARTHEST)
    });
    let floor = |j: usize| SHEPPARD * (resolution(&sorted[j]) / units[j]).powi(2);
    let floors: Vec<f64> = (0..n).map(floor).collect();
    let trimming =
        Trimming { coverage: COVERAGE, floors: &floors, shrinkage: SHRINKAGE, steps: STEPS };
    let inner = Trimming { coverage: FIRST_COVERAGE, steps: FIRST_STEPS, ..trimming };
    let squares = inner.fit(&standardised, squares, control)?.squares;
    let mut trimmed = trimming.fit(&standardised, squares, control)?;
    trimmed.covariance *= consistency(n, COVERAGE);
    let ellipsoid = trimmed.in_units(&origin, &units);
    let mut squares = ellipsoid.squared_distance(cells.into(), control)?;
    let farthest_kept = (COVERAGE * m as f64).ceil() as usize - 1;
    let reach = *squares.select_nth_unstable_by(farthest_kept, f64::total_cmp).1;
    Ok((ellipsoid, reach))
}
