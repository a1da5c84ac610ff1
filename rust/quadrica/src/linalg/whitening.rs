//! Whether a covariance can be whitened, and which columns depend on the others if it cannot.
//!
//! A column counts as dependent when what the others leave of it is no more than the rounding of
//! its own cells. No tolerance is absolute.

use nalgebra::DMatrix;

use super::pivoted::Pivots;
use super::triangular::Factor;
use crate::kernel::simd::add_scaled;

/// Below this [`Factor::thinness`], squaring or multiplying a factor costs too many digits.
pub(crate) const THIN: f64 = 1e-3;

/// Bounds a cell's distance from its mean, in standard deviations, with room for a long sum's error.
const REACH: f64 = 64.0;
/// Bounds the rounding in a pivot of a correlation matrix, in units of the precision for each column.
const PIVOT_ROUNDING: f64 = 16.0;

/// What rounding can leave of a dependent column with this mean and standard deviation.
pub(crate) fn noise(mean: f64, spread: f64, columns: usize) -> f64 {
    let relative = f64::EPSILON * (columns as f64).sqrt();
    (relative * (mean.abs() + REACH * spread)).max(f64::MIN_POSITIVE)
}

/// The least share of a column's spread that a covariance can show to be independent of the others.
pub(crate) fn resolution(columns: usize) -> f64 {
    (PIVOT_ROUNDING * f64::EPSILON * columns as f64).sqrt()
}

/// The Cholesky factor, if every column plainly has a part of its own beyond its `noises`.
pub(crate) fn clear_cholesky(
    covariance: &DMatrix<f64>,
    noises: &[f64],
    offset: Vec<f64>,
) -> Option<Factor> {
    let factor = Factor::cholesky(covariance.clone(), offset)?;
    let clear = noises.iter().enumerate().all(|(j, noise)| factor.upper()[(j, j)] * THIN > *noise);
    (clear && factor.thinness() >= THIN).then_some(factor)
}

/// Pivoted Cholesky. What is `left` of the covariance at the end is among the dependent columns.
pub(crate) fn dependence(left: &mut DMatrix<f64>, noises: &[f64]) -> Pivots {
    let n = noises.len();
    let floors: Vec<f64> =
        (0..n).map(|j| resolution(n) * left[(j, j)].abs().sqrt() + noises[j]).collect();
    let mut pivots = Pivots::new(n);
    while let Some(pivot) = pivots.next(|j| left[(j, j)].max(0.0).sqrt() / floors[j], 1.0) {
        let mut row = vec![0.0; n];
        row[pivot] = left[(pivot, pivot)].sqrt();
        for &j in &pivots.dependent {
            row[j] = left[(j, pivot)] / row[pivot];
        }
        for &j in &pivots.dependent {
            add_scaled(left.column_mut(j).as_mut_slice(), -row[j], &row);
        }
        pivots.rows.push(row);
    }
    pivots
}
