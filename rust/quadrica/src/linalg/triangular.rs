//! Triangular factors of covariance matrices, and the small dense algebra around them.

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{MatMut, MatRef, Par};
use nalgebra::DMatrix;

use crate::kernel::simd::dot;
use crate::kernel::tile::Trapezoid;

/// Up to this side, plain loops factorise a matrix sooner than a blocked routine can start.
const SMALL_SIDE: usize = 16;

/// The map from `x` to the `z` that solves `Uᵀ z = x - offset`, for an r × n upper trapezoid `U`.
///
/// When r < n the last n - r columns depend on the first r. For those the map gives what is left
/// of `x` after that dependence, in units of the `slack` that rounding allows it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "distributed", derive(serde::Deserialize, serde::Serialize))]
pub(crate) struct Factor {
    /// Shared, so that making a rule from fitted ellipsoids copies little.
    upper: Arc<DMatrix<f64>>,
    offset: Vec<f64>,
    inverse_diagonal: Vec<f64>,
}

impl<'a> From<&'a Factor> for Trapezoid<'a> {
    #[inline]
    fn from(factor: &'a Factor) -> Self {
        Self {
            upper: &factor.upper,
            offset: &factor.offset,
            inverse_diagonal: &factor.inverse_diagonal,
        }
    }
}

impl Factor {
    pub fn new(upper: DMatrix<f64>, offset: Vec<f64>, slack: &[f64]) -> Self {
        let diagonal = (0..upper.nrows()).map(|j| upper[(j, j)]).chain(slack.iter().copied());
        let inverse_diagonal = diagonal.map(|d| 1.0 / d.max(f64::MIN_POSITIVE)).collect();
        Self { upper: upper.into(), offset, inverse_diagonal }
    }

    /// The Cholesky factor, from the lower triangle, if the matrix is positive definite.
    pub fn cholesky(mut covariance: DMatrix<f64>, offset: Vec<f64>) -> Option<Self> {
        cholesky(&mut covariance)?;
        covariance.fill_upper_triangle(0.0, 1);
        covariance.transpose_mut();
        Some(Self::new(covariance, offset, &[]))
    }

    /// The map that changes nothing.
    pub fn identity(n: usize) -> Self {
        Self::new(DMatrix::identity(n, n), vec![0.0; n], &[])
    }

    /// Makes a square factor the Cholesky factor of the matrix whose lower triangle is
    /// `entry(row, column)`, if that is positive definite. A small one needs no new memory.
    pub fn refit(
        &mut self,
        entry: impl Fn(usize, usize) -> f64,
        offset: impl Fn(usize) -> f64,
    ) -> Option<()> {
        let n = self.rank();
        if n > SMALL_SIDE {
            let mut lower = DMatrix::zeros(n, n);
            for (j, column) in lower.as_mut_slice().chunks_exact_mut(n).enumerate() {
                column[j..].iter_mut().zip(j..).for_each(|(cell, i)| *cell = entry(i, j));
            }
            *self = Self::cholesky(lower, (0..n).map(offset).collect())?;
            return Some(());
        }
        let upper = Arc::make_mut(&mut self.upper).as_mut_slice();
        for j in 0..n {
            let left = |upper: &[f64], i: usize| {
                let products = upper[i * n..][..j].iter().zip(&upper[j * n..]);
                products.fold(entry(i, j), |left, (a, b)| left - a * b)
            };
            let pivot = Some(left(upper, j)).filter(|&pivot| pivot > 0.0 && pivot.is_finite())?;
            upper[j * n + j] = pivot.sqrt();
            self.inverse_diagonal[j] = pivot.sqrt().recip();
            self.offset[j] = offset(j);
            for i in j + 1..n {
                upper[i * n + j] = left(upper, i) * self.inverse_diagonal[j];
            }
        }
        Some(())
    }

    pub fn rank(&self) -> usize {
        self.upper.nrows()
    }

    pub fn upper(&self) -> &DMatrix<f64> {
        &self.upper
    }

    pub fn inverse_diagonal(&self) -> &[f64] {
        &self.inverse_diagonal
    }

    pub fn offset(&self) -> &[f64] {
        &self.offset
    }

    pub fn slack(&self) -> Vec<f64> {
        self.inverse_diagonal[self.rank()..].iter().map(|inverse| 1.0 / inverse).collect()
    }

    /// `ln det` of the covariance of the first r columns.
    pub fn log_det(&self) -> f64 {
        (0..self.rank()).map(|j| 2.0 * self.upper[(j, j)].ln()).sum()
    }

    /// The least share of a column's spread that the columns before it leave unexplained.
    pub fn thinness(&self) -> f64 {
        let share = |j: usize| {
            let column = self.upper.column(j);
            let squares = column.iter().map(|u| (u * self.inverse_diagonal[j]).powi(2));
            squares.sum::<f64>().sqrt().recip()
        };
        (0..self.rank()).map(share).fold(1.0, f64::min)
    }

    /// For data that are each column's unit times those that this was found for.
    pub fn in_units(&self, units: &[f64]) -> Self {
        let mut upper = (*self.upper).clone();
        upper.column_iter_mut().zip(units).for_each(|(mut column, unit)| column *= *unit);
        let times = |values: &[f64], units: &[f64]| {
            values.iter().zip(units).map(|(x, unit)| x * unit).collect::<Vec<_>>()
        };
        Self::new(upper, times(&self.offset, units), &times(&self.slack(), &units[self.rank()..]))
    }

    /// This map and then `inner`, which acts on its r coordinates, as one map.
    pub fn then(&self, inner: &Factor) -> Self {
        let mut offset = self.offset.clone();
        for (offset, column) in offset.iter_mut().zip(self.upper.column_iter()) {
            *offset += dot(column.as_slice(), &inner.offset);
        }
        Self::new(product(view(&inner.upper), view(&self.upper)), offset, &self.slack())
    }
}

pub(crate) fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

pub(crate) fn view_mut(matrix: &mut DMatrix<f64>) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

pub(crate) fn product(a: MatRef<f64>, b: MatRef<f64>) -> DMatrix<f64> {
    let mut out = DMatrix::zeros(a.nrows(), b.ncols());
    faer::linalg::matmul::matmul(view_mut(&mut out), faer::Accum::Replace, a, b, 1.0, Par::Seq);
    out
}

/// Replaces the lower triangle by its Cholesky factor, if the matrix is positive definite.
pub(crate) fn cholesky(matrix: &mut DMatrix<f64>) -> Option<()> {
    let needed = cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default());
    let mut scratch = MemBuffer::new(needed);
    let stack = MemStack::new(&mut scratch);
    cholesky_in_place(view_mut(matrix), Default::default(), Par::Seq, stack, Default::default())
        .ok()
        .map(drop)
}

/// Replaces columns, stored end to end, by their solutions under a factor from [`cholesky`].
pub(crate) fn cholesky_solve(lower: &DMatrix<f64>, columns: &mut [f64]) {
    let count = columns.len() / lower.nrows().max(1);
    let mut x = MatMut::from_column_major_slice_mut(columns, lower.nrows(), count);
    solve_lower_triangular_in_place(view(lower), x.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(view(lower).transpose(), x, Par::Seq);
}

/// The lower triangle of `a aᵀ`.
pub(crate) fn lower_gram(a: MatRef<f64>) -> DMatrix<f64> {
    use faer::linalg::matmul::triangular::{BlockStructure, matmul};
    let mut out = DMatrix::zeros(a.nrows(), a.nrows());
    let lower = BlockStructure::TriangularLower;
    let full = BlockStructure::Rectangular;
    matmul(
        view_mut(&mut out),
        lower,
        faer::Accum::Replace,
        a,
        full,
        a.transpose(),
        full,
        1.0,
        Par::Seq,
    );
    out
}
