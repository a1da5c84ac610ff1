//! The normal law of a row's missing cells, given its observed ones.
//!
//! With the precision matrix `P`, the missing cells `M` have the covariance `(P_MM)⁻¹` and the
//! slopes `-(P_MM)⁻¹ P_MO`, which costs k²n for k gaps. A covariance that is singular or nearly so
//! has no usable `P`. Each pattern then takes a pivoted Cholesky factorisation, at n³/2.

use nalgebra::{DMatrix, DVector};

use crate::linalg::pivoted::Pivots;
use crate::linalg::triangular::cholesky_solve;
use crate::linalg::whitening::{clear_cholesky, dependence, noise};

/// The coordinates `(x - origin) / units`, in which cells are of the order of 1.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "distributed", derive(serde::Deserialize, serde::Serialize))]
pub(crate) struct Frame {
    pub origin: Vec<f64>,
    pub units: Vec<f64>,
}

impl Frame {
    /// In these coordinates, the law with this centre and the covariance `rootᵀ root`.
    pub fn law_of(&self, center: &DVector<f64>, root: &DMatrix<f64>) -> Normal {
        let mean = center.map_with_location(|j, _, x| (x - self.origin[j]) / self.units[j]);
        let root = root.map_with_location(|_, j, x| x / self.units[j]);
        Normal { mean, covariance: root.tr_mul(&root) }
    }
}

/// A normal law of any rank, in the coordinates of a [`Frame`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "distributed", derive(serde::Deserialize, serde::Serialize))]
pub(crate) struct Normal {
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

/// A covariance, made ready to be conditioned on any columns.
pub(crate) struct Conditioning {
    covariance: DMatrix<f64>,
    /// What rounding can leave of each column.
    noises: Vec<f64>,
    /// The inverse, unless the covariance is thin or flat.
    pub precision: Option<DMatrix<f64>>,
    /// `ln det` of the covariance of the independent columns.
    pub log_det: f64,
}

/// The law of k missing cells. It is kept from one pattern to the next, for its memory.
#[derive(Default)]
pub(crate) struct Regression {
    /// For each missing cell, its slope on each of the n columns. Those on missing columns are 0.
    slopes: Vec<f64>,
    /// The k × k covariance of their residuals.
    pub covariance: Vec<f64>,
    /// The Cholesky factor of `P_MM`, one row after another, if there is a precision matrix.
    factor: Vec<f64>,
}

impl Conditioning {
    pub fn new(covariance: DMatrix<f64>, frame: &Frame) -> Self {
        let n = covariance.nrows();
        let noises: Vec<f64> =
            (0..n).map(|j| noise(frame.origin[j] / frame.units[j], 0.0, n)).collect();
        let Some(factor) = clear_cholesky(&covariance, &noises, vec![0.0; n]) else {
            let Pivots { rows, independent, .. } = dependence(&mut covariance.clone(), &noises);
            let log_det = rows.iter().zip(independent).map(|(row, j)| 2.0 * row[j].ln()).sum();
            return Self { covariance, noises, precision: None, log_det };
        };
        let mut precision = DMatrix::identity(n, n);
        cholesky_solve(&factor.upper().transpose(), precision.as_mut_slice());
        Self { covariance, noises, precision: Some(precision), log_det: factor.log_det() }
    }

    /// Makes `regression` that of the `missing` columns, which ascend, on all the others.
    pub fn regress(&self, missing: &[usize], regression: &mut Regression) {
        let n = self.noises.len();
        let k = missing.len();
        regression.slopes.clear();
        regression.slopes.resize(k * n, 0.0);
        regression.covariance.resize(k * k, 0.0);
        regression.factor.resize(k * k, 0.0);
        match &self.precision {
            _ if k == 0 => {}
            Some(precision) => regression.by_precision(precision, missing),
            None => self.regress_by_pivots(missing, regression),
        }
    }

    /// Regresses on those observed columns that are independent, since the rest add nothing.
    fn regress_by_pivots(&self, missing: &[usize], regression: &mut Regression) {
        let n = self.noises.len();
        let observed: Vec<usize> = (0..n).filter(|j| missing.binary_search(j).is_err()).collect();
        let noises: Vec<f64> = observed.iter().map(|&j| self.noises[j]).collect();
        let mut among = self.covariance.select_rows(&observed).select_columns(&observed);
        let Pivots { rows, independent, .. } = dependence(&mut among, &noises);
        let rank = independent.len();
        let used: Vec<usize> = independent.iter().map(|&at| observed[at]).collect();
        let upper = DMatrix::from_fn(rank, rank, |a, b| rows[a][independent[b]]);
        let with_missing = self.covariance.select_columns(missing);
        let mut slopes = with_missing.select_rows(&used);
        upper.tr_solve_upper_triangular_mut(&mut slopes);
        let left = with_missing.select_rows(missing) - slopes.tr_mul(&slopes);
        regression.covariance.copy_from_slice(left.as_slice());
        upper.solve_upper_triangular_mut(&mut slopes);
        for (all, found) in regression.slopes.chunks_exact_mut(n).zip(slopes.column_iter()) {
            used.iter().zip(found).for_each(|(&j, &slope)| all[j] = slope);
        }
    }
}

impl Regression {
    /// Most patterns have a few gaps and one row, so this allocates nothing.
    fn by_precision(&mut self, precision: &DMatrix<f64>, missing: &[usize]) {
        let n = precision.nrows();
        let k = missing.len();
        let factor = &mut self.factor;
        for a in 0..k {
            for b in 0..=a {
                let known = inner(&factor[a * k..][..b], &factor[b * k..][..b]);
                let left = precision[(missing[a], missing[b])] - known;
                factor[a * k + b] = if a == b { left.sqrt() } else { left / factor[b * k + b] };
            }
        }
        self.covariance.fill(0.0);
        for (a, slopes) in self.slopes.chunks_exact_mut(n).enumerate() {
            let column = &precision.as_slice()[missing[a] * n..][..n];
            slopes.iter_mut().zip(column).for_each(|(slope, entry)| *slope = -entry);
            missing.iter().for_each(|&j| slopes[j] = 0.0);
            self.covariance[a * k + a] = 1.0;
        }
        solve_rows(factor, k, &mut self.slopes);
        solve_rows(factor, k, &mut self.covariance);
    }

    /// `ln det P_MM`. With that of the whole covariance, it adds up to that of the observed columns.
    pub fn log_det_precision(&self, k: usize) -> f64 {
        (0..k).map(|a| 2.0 * self.factor[a * k + a].ln()).sum()
    }

    /// Replaces the gaps in a row, less the mean, by what its other cells predict.
    #[inline]
    pub fn complete(&self, missing: &[usize], row: &mut [f64]) {
        missing.iter().for_each(|&j| row[j] = 0.0);
        for (&j, slopes) in missing.iter().zip(self.slopes.chunks_exact(row.len())) {
            row[j] = inner(slopes, row);
        }
    }
}

/// A dot product for vectors too short to repay the choice of an instruction set.
#[inline(always)]
pub(crate) fn inner(a: &[f64], b: &[f64]) -> f64 {
    let (a_fours, a_rest) = a.as_chunks::<4>();
    let (b_fours, b_rest) = b.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        (0..4).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}

/// Replaces a matrix `B` of `k` rows by `(L Lᵀ)⁻¹ B`. Both are stored one row after another.
fn solve_rows(lower: &[f64], k: usize, matrix: &mut [f64]) {
    let width = matrix.len() / k;
    let subtract = |row: &mut [f64], scale: f64, other: &[f64]| {
        row.iter_mut().zip(other).for_each(|(x, other)| *x -= scale * other);
    };
    let divide = |row: &mut [f64], pivot: f64| {
        let inverse = pivot.recip();
        row.iter_mut().for_each(|x| *x *= inverse);
    };
    for a in 0..k {
        let (before, row) = matrix[..(a + 1) * width].split_at_mut(a * width);
        (0..a).for_each(|b| subtract(row, lower[a * k + b], &before[b * width..]));
        divide(row, lower[a * k + a]);
    }
    for a in (0..k).rev() {
        let (row, after) = matrix[a * width..].split_at_mut(width);
        (a + 1..k).for_each(|b| subtract(row, lower[b * k + a], &after[(b - a - 1) * width..]));
        divide(row, lower[a * k + a]);
    }
}
