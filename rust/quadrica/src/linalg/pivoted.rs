//! Rank-revealing triangular factors, and the principal axes that are found from one.

use nalgebra::DMatrix;

use crate::kernel::elementary::power_of_two;
use crate::kernel::simd::{add_scaled, dot};
use crate::{Control, Result};

/// Threshold pivoting: a column will do if its signal is this share of the strongest.
const PIVOT_THRESHOLD: f64 = 0.3;
/// A dependence is found from a covariance, so it is good to about the square root of the precision.
const DEPENDENCE_ERROR: f64 = 1e-8;
/// Jacobi's method converges quadratically, in about ten sweeps. This only bounds the loop.
const MOST_SWEEPS: usize = 60;

/// A pivoted triangular factorisation under way.
pub(crate) struct Pivots {
    pub independent: Vec<usize>,
    pub dependent: Vec<usize>,
    /// The factor's rows so far, by original column.
    pub rows: Vec<Vec<f64>>,
}

impl Pivots {
    pub fn new(n: usize) -> Self {
        Self { independent: vec![], dependent: (0..n).collect(), rows: vec![] }
    }

    /// Takes the first column whose `signal` is above `floor` and near the strongest. Not insisting
    /// on the strongest keeps the choice the same when rounding or units change.
    pub fn next(&mut self, signal: impl Fn(usize) -> f64, floor: f64) -> Option<usize> {
        let strongest = self.dependent.iter().map(|&j| signal(j)).fold(0.0, f64::max);
        let at = self
            .dependent
            .iter()
            .position(|&j| signal(j) > (PIVOT_THRESHOLD * strongest).max(floor))?;
        self.independent.push(self.dependent.remove(at));
        self.independent.last().copied()
    }

    /// The dependent columns in which any of `points`, one a column, departs from the dependence by
    /// more than that column's `slack`.
    pub fn off_hull(&self, mut points: DMatrix<f64>, slack: impl Fn(usize) -> f64) -> Vec<usize> {
        let reach = points.amax();
        for point in
            points.as_mut_slice().chunks_exact_mut(self.independent.len() + self.dependent.len())
        {
            for (row, &pivot) in self.rows.iter().zip(&self.independent) {
                add_scaled(point, -point[pivot] / row[pivot], row);
            }
        }
        // The dependence is itself rounded, and that error grows with the distance.
        self.dependent
            .iter()
            .copied()
            .filter(|&j| points.row(j).amax() > slack(j) + DEPENDENCE_ERROR * reach)
            .collect()
    }

    /// Up to `most` rows of the `R` in `QR`, by modified Gram-Schmidt, whose triangle is as accurate
    /// as Householder's. Column `j` is held in `cells` divided by `units[j]`, and is used up. Its
    /// signal is a function of the norm that is left of it.
    pub fn gram_schmidt(
        cells: &mut [f64],
        units: &[f64],
        most: usize,
        signal: impl Fn(usize, f64) -> f64,
        floor: f64,
        control: Control,
    ) -> Result<Self> {
        let mut pivots = Self::new(units.len());
        let height = cells.len() / units.len();
        let mut left: Vec<f64> = cells.chunks_exact(height).map(|x| dot(x, x).sqrt()).collect();
        while pivots.rows.len() < most
            && let Some(pivot) = pivots.next(|j| signal(j, left[j] * units[j]), floor)
        {
            control.check()?;
            let direction: Vec<f64> =
                cells[pivot * height..][..height].iter().map(|x| x / left[pivot]).collect();
            let mut row = vec![0.0; units.len()];
            row[pivot] = left[pivot] * units[pivot];
            for &j in &pivots.dependent {
                let column = &mut cells[j * height..][..height];
                let along = dot(column, &direction);
                add_scaled(column, -along, &direction);
                left[j] = dot(column, column).sqrt();
                row[j] = along * units[j];
            }
            pivots.rows.push(row);
        }
        Ok(pivots)
    }
}

/// The rows of a matrix with `root`'s Gram matrix, in falling size, each as a size and a direction.
fn graded_rows(mut root: DMatrix<f64>, control: Control) -> Result<Vec<(f64, Vec<f64>)>> {
    let rank = root.nrows();
    if rank == 0 {
        return Ok(Vec::new());
    }
    let units: Vec<f64> = root.column_iter().map(|column| power_of_two(column.amax())).collect();
    root.column_iter_mut().zip(&units).for_each(|(mut column, unit)| column /= *unit);
    let pivots =
        Pivots::gram_schmidt(root.as_mut_slice(), &units, rank, |_, left| left, 0.0, control)?;
    let rows = pivots.rows.into_iter().zip(pivots.independent);
    Ok(rows
        .map(|(row, pivot)| (row[pivot], row.iter().map(|x| x / row[pivot]).collect()))
        .collect())
}

/// The singular values of `root`, descending, and its right singular vectors as columns.
///
/// One-sided Jacobi rotations on a pivoted triangle keep the relative accuracy of small values when
/// the columns' units differ by many powers of ten, which bidiagonalisation does not (Drmač and
/// Veselić). `root` must have full row rank.
pub(crate) fn principal_axes(
    root: DMatrix<f64>,
    control: Control,
) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let n = root.ncols();
    let mut axes = graded_rows(root, control)?;
    let mut spare = vec![0.0; n];
    let tolerance = f64::EPSILON * (n as f64).sqrt();
    for _sweep in 0..MOST_SWEEPS {
        let mut settled = true;
        for q in 1..axes.len() {
            control.check()?;
            let (before, [(b_size, b), ..]) = axes.split_at_mut(q) else {
                unreachable!("q is in range")
            };
            for (a_size, a) in before {
                settled &= !rotate(a, b, *b_size / *a_size, tolerance, &mut spare);
            }
        }
        if settled {
            break;
        }
    }
    for (size, axis) in &mut axes {
        let largest =
            axis.iter().fold(0.0, |most: f64, &x| if x.abs() > most.abs() { x } else { most });
        let norm = dot(axis, axis).sqrt();
        axis.iter_mut().for_each(|x| *x /= norm.copysign(largest));
        *size *= norm;
    }
    axes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let directions = DMatrix::from_fn(n, axes.len(), |j, k| axes[k].1[j]);
    Ok((axes.into_iter().map(|(size, _)| size).collect(), directions))
}

/// One Jacobi rotation, which makes `a` and `ratio · b` orthogonal. False if they already were.
#[inline]
fn rotate(a: &mut [f64], b: &mut [f64], ratio: f64, tolerance: f64, spare: &mut [f64]) -> bool {
    let aa = dot(a, a);
    let bb = dot(b, b);
    let ab = dot(a, b);
    if ab.abs() <= tolerance * (aa * bb).sqrt() {
        return false;
    }
    // The angle's tangent is `ratio · turn`, where `ratio` may underflow harmlessly.
    let cotangent = (ratio * ratio * bb - aa) / (2.0 * ab);
    let turn = cotangent.signum() / (cotangent.abs() + cotangent.hypot(ratio));
    spare.copy_from_slice(a);
    add_scaled(a, -turn * ratio * ratio, b);
    add_scaled(b, turn, spare);
    let cosine = (ratio * turn).hypot(1.0).recip();
    a.iter_mut().chain(b.iter_mut()).for_each(|x| *x *= cosine);
    true
}

/// The logarithm of the product of `root`'s singular values, without finding them.
pub(crate) fn log_volume(root: DMatrix<f64>) -> f64 {
    let serial = Control::default().serial();
    let find = || {
        let (sizes, rows): (Vec<f64>, Vec<_>) = graded_rows(root, serial)?.into_iter().unzip();
        if sizes.is_empty() {
            return Ok(0.0);
        }
        let Pivots { rows, independent, .. } = Pivots::gram_schmidt(
            &mut rows.concat(),
            &sizes,
            sizes.len(),
            |_, left| left,
            0.0,
            serial,
        )?;
        Ok(rows.iter().zip(independent).map(|(row, pivot)| row[pivot].ln()).sum())
    };
    find().unwrap_or_else(|_: crate::Error| unreachable!("nothing can cancel it"))
}
