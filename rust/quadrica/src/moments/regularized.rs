//! Solving with a covariance that may be singular. Everything is done on the correlations, so that
//! units do not matter.
//!
//! A singular covariance has one of three causes, each with its own remedy. A column that adds
//! nothing is left out. A direction in which the classes differ but do not vary gets a tiny variance,
//! and so decides the class. With too few rows to tell, the correlations are shrunk toward zero.

use nalgebra::{DMatrix, DVector};

use super::by_class::ClassMoments;
use super::scatter::Scatter;
use crate::error::{ensure_memory, ensure_range};
use crate::linalg::triangular::{cholesky, cholesky_solve, lower_gram, product, view};
use crate::linalg::whitening::{clear_cholesky, dependence, noise, resolution};
use crate::{Error, Result};

/// The variance, beside a column's own, that a direction without any is given.
const RIDGE: f64 = 1e-9;

/// How far to pull the correlations toward zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shrinkage {
    /// Only if the covariance is singular for want of rows.
    #[default]
    None,
    /// By this share, from 0 to 1.
    Fixed(f64),
    /// By the share that would minimise their squared error for normal data.
    Auto,
}

/// What was done about degenerate data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Treatment {
    /// The columns used. The others are constant, or dependent on these.
    pub columns: Vec<usize>,
    /// Columns that, alone or with earlier ones, differ between classes but not within any.
    pub separating: Vec<usize>,
    /// The share by which the correlations were shrunk.
    pub shrinkage: f64,
}

impl Shrinkage {
    /// The share for these `correlations`, which rest on `dof` degrees of freedom.
    pub(crate) fn share(self, correlations: &Scatter, dof: f64) -> Result<f64> {
        match self {
            Self::None => Ok(0.0),
            Self::Fixed(share) => {
                ensure_range("shrinkage", share, (0.0..=1.0).contains(&share), "between 0 and 1")
                    .map(|()| share)
            }
            Self::Auto => {
                // Each sample covariance has a variance of (1 + r²)/freedom.
                let n = correlations.columns() as f64;
                let squares = (correlations.squared_norm()
                    - correlations.diagonal().norm_squared())
                .max(f64::MIN_POSITIVE);
                Ok(((n * (n - 1.0) + squares) / ((dof.max(0.0) + 1.0) * squares)).min(1.0))
            }
        }
    }
}

/// Refuses moments that there is no room to solve with, that have overflowed, or that rest on
/// subnormal numbers, which have few digits.
pub(crate) fn ensure_workable(class_moments: &ClassMoments) -> Result<()> {
    let (n, classes) = (class_moments.units().len(), class_moments.classes());
    let width =
        |scatter: &Scatter| if let Scatter::Root(root) = scatter { root.ncols() } else { n };
    let rank = classes.iter().map(|class| width(&class.scatter)).sum::<usize>().min(n);
    ensure_memory(n as f64 * (5 * rank + 10 * classes.len()) as f64, || {
        format!("solving with the covariance of {n} columns")
    })?;
    let weight = class_moments.weight()?;
    if weight > 1e290 || !class_moments.units().iter().all(|unit| unit.is_finite()) {
        return Err(Error::TotalWeight { total: weight });
    }
    match class_moments.units().iter().position(|&unit| unit <= f64::MIN_POSITIVE) {
        Some(j) => Err(Error::ColumnUnderflow { column: j }),
        None => Ok(()),
    }
}

/// A covariance as correlations on the columns that matter, with any singularity explained.
pub(crate) struct RegularizedCovariance {
    pub treatment: Treatment,
    /// Whether it is singular, and the rows are too few to say that the population's is.
    pub lacks_rows: bool,
    /// One over each used column's standard deviation.
    scales: Vec<f64>,
    correlations: Scatter,
    dof: f64,
    width: usize,
}

impl RegularizedCovariance {
    /// From a covariance in the `class_moments`'s units, and the class means' `departures` from
    /// their average, which it does not include. With `keep_dependent`, only constant columns are
    /// dropped.
    pub fn new(
        class_moments: &ClassMoments,
        covariance: &Scatter,
        departures: &DMatrix<f64>,
        dof: f64,
        keep_dependent: bool,
    ) -> Result<Self> {
        let (width, variances) = (covariance.columns(), covariance.diagonal());
        let (mut treatment, mut scales, mut noises) = (Treatment::default(), vec![], vec![]);
        for j in 0..width {
            let level = class_moments
                .classes()
                .iter()
                .fold(0.0, |most: f64, class| most.max(class.origin[j].abs()));
            let noise = noise(level / class_moments.units()[j], 0.0, width);
            let (apart, mut spread) = (departures.row(j).amax(), variances[j].sqrt());
            if spread <= noise && apart > 4.0 * noise {
                spread = (RIDGE.sqrt() * apart).max(noise);
                treatment.separating.push(j);
            } else if spread <= noise {
                continue;
            }
            treatment.columns.push(j);
            scales.push(spread.recip());
            noises.push(noise / spread);
        }
        let mut correlations = covariance.of_scaled(&treatment.columns, &scales);
        let n = scales.len();
        let varying = n - treatment.separating.len();
        let mut lacks_rows = matches!(&correlations, Scatter::Root(root) if root.ncols() < varying);
        if !lacks_rows && n > 0 {
            let mut matrix = correlations.into_full()?;
            matrix.fill_diagonal(1.0);
            let mut kept: Vec<usize> = (0..n).collect();
            if !keep_dependent && clear_cholesky(&matrix, &noises, vec![0.0; n]).is_none() {
                let pivots = dependence(&mut matrix.clone(), &noises);
                let rank = pivots.independent.len()
                    - treatment.separating.len().min(pivots.independent.len());
                lacks_rows = !pivots.dependent.is_empty() && dof < 2.0 * rank as f64;
                let means = DMatrix::from_fn(n, departures.ncols(), |i, k| {
                    departures[(treatment.columns[i], k)] * scales[i]
                });
                let off_hull = pivots.off_hull(means, |i| 8.0 * (resolution(n) + noises[i]));
                if !lacks_rows {
                    treatment.separating.extend(off_hull.iter().map(|&i| treatment.columns[i]));
                    treatment.separating.sort_unstable();
                    treatment.separating.dedup();
                    kept.retain(|i| !pivots.dependent.contains(i) || off_hull.contains(i));
                    if !off_hull.is_empty() {
                        matrix.fill_diagonal(1.0 + RIDGE);
                    }
                }
            }
            correlations = Scatter::Full(matrix).of_scaled(&kept, &vec![1.0; kept.len()]);
            (treatment.columns, scales) =
                kept.iter().map(|&i| (treatment.columns[i], scales[i])).unzip();
        }
        Ok(Self { treatment, lacks_rows, scales, correlations, dof, width })
    }

    pub fn ensure_some_column(&self) -> Result<()> {
        if self.scales.is_empty() {
            return Err(Error::ConstantColumns);
        }
        Ok(())
    }

    /// Settles on a shrinkage: the one asked for, or if that is none and rows are lacking, `Auto`.
    pub fn shrunk(mut self, shrinkage: Shrinkage) -> Result<Self> {
        let mut share = shrinkage.share(&self.correlations, self.dof)?;
        if share == 0.0 && self.lacks_rows {
            share = Shrinkage::Auto.share(&self.correlations, self.dof)?.max(1e-3);
        }
        self.treatment.shrinkage = share;
        Ok(self)
    }

    /// The shrunk covariance of the used columns.
    pub fn covariance(&self) -> Result<DMatrix<f64>> {
        let spreads: Vec<f64> = self.scales.iter().map(|scale| scale.recip()).collect();
        let all: Vec<usize> = (0..spreads.len()).collect();
        Scatter::Full(self.dense(&vec![0.0; all.len()])?).of_scaled(&all, &spreads).into_full()
    }

    fn added(&self) -> f64 {
        let share = self.treatment.shrinkage;
        if share > 0.0 || self.lacks_rows { share.max(1e-6) } else { 0.0 }
    }

    fn dense(&self, ridge: &[f64]) -> Result<DMatrix<f64>> {
        let mut matrix = self.correlations.clone().into_full()? * (1.0 - self.treatment.shrinkage);
        ridge.iter().enumerate().for_each(|(i, ridge)| matrix[(i, i)] += self.added() + ridge);
        Ok(matrix)
    }

    /// `(covariance + diag(ridge))⁻¹ rhs`, with zeros for the columns left out.
    pub fn solve(&self, rhs: &DMatrix<f64>, ridge: Option<&DVector<f64>>) -> Result<DMatrix<f64>> {
        let (columns, scales) = (&self.treatment.columns, &self.scales);
        let mut x =
            DMatrix::from_fn(columns.len(), rhs.ncols(), |i, k| rhs[(columns[i], k)] * scales[i]);
        let extra = |(&j, scale): (&usize, &f64)| {
            ridge.map_or(0.0, |ridge| (ridge[j] * scale * scale).min(1e300))
        };
        let ridge: Vec<f64> = columns.iter().zip(scales).map(extra).collect();
        let singular = || Error::IndefiniteCovariance;
        match &self.correlations {
            _ if columns.is_empty() => {}
            Scatter::Root(root) => {
                // Woodbury's identity, for (D + RRᵀ)⁻¹ at the cost of the rows and not the columns.
                let diagonal = DVector::from_iterator(
                    ridge.len(),
                    ridge.iter().map(|ridge| (self.added() + ridge).sqrt()),
                );
                let root = per_unit(root * (1.0 - self.treatment.shrinkage).sqrt(), &diagonal);
                let mut small = lower_gram(view(&root).transpose())
                    + DMatrix::identity(root.ncols(), root.ncols());
                cholesky(&mut small).ok_or_else(singular)?;
                x = per_unit(x, &diagonal);
                let mut within = product(view(&root).transpose(), view(&x));
                cholesky_solve(&small, within.as_mut_slice());
                x = per_unit(x - product(view(&root), view(&within)), &diagonal);
            }
            _ => {
                let factor = |extra: f64| {
                    let mut matrix = self
                        .dense(&ridge.iter().map(|ridge| ridge + extra).collect::<Vec<_>>())
                        .ok()?;
                    cholesky(&mut matrix).map(|()| matrix)
                };
                // A ridge that the caller chose may be too small to matter.
                cholesky_solve(
                    &factor(0.0).or_else(|| factor(RIDGE)).ok_or_else(singular)?,
                    x.as_mut_slice(),
                );
            }
        }
        let mut solution = DMatrix::zeros(self.width, rhs.ncols());
        for (i, &j) in columns.iter().enumerate() {
            solution.set_row(j, &(x.row(i) * scales[i]));
        }
        Ok(solution)
    }
}

/// Each column divided, entry by entry, by `units`.
pub(crate) fn per_unit(mut columns: DMatrix<f64>, units: &DVector<f64>) -> DMatrix<f64> {
    columns.column_iter_mut().for_each(|mut column| column.component_div_assign(units));
    columns
}
