//! One ellipsoid a class, each with its own β.
//!
//! Comparing classes needs full-rank ellipsoids in one space. Columns that carry nothing in the
//! whole table are left out. A class that is still flat is fitted in its own hull and then shrunk
//! toward the pooled covariance.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use nalgebra::{DMatrix, DVector};

use super::in_memory::Solver;
use super::solver::{Fit, Options};
use crate::data::classes;
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::error::ensure_memory;
use crate::linalg::triangular::{lower_gram, view};
use crate::moments::pooling::PooledCovariance;
use crate::quadratic_form::affine_hull;
use crate::quadratic_form::decision::DecisionRule;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::kkt::ensure_beta;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Control, Error, Result};

/// What is compared across classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `ln det Q - f/2 + ln(the class's weight)`.
    Bayes,
    /// `ln det Q - f/2`.
    Likelihood,
    /// `-f/2`.
    Mahalanobis,
}

impl Rule {
    pub(super) fn intercept(self, class: &ClassFit) -> f64 {
        match self {
            Self::Bayes => class.ellipsoid.log_det_q() + class.weight.ln(),
            Self::Likelihood => class.ellipsoid.log_det_q(),
            Self::Mahalanobis => 0.0,
        }
    }
}

/// One class's ellipsoid, and how it was reached.
#[derive(Clone, Debug)]
pub struct ClassFit {
    /// Always of full rank in the classifier's columns.
    pub ellipsoid: Ellipsoid,
    /// The total weight of the class's rows.
    pub weight: f64,
    /// The rank of those rows.
    pub rank: usize,
    /// The share of the covariance that comes from the pool: 0 unless the rows are flat.
    pub shrinkage: f64,
    /// The duality gap of the fit.
    pub gap: f64,
    /// The rounds that it took.
    pub n_iter: usize,
}

/// A fitted ellipsoid classifier.
#[derive(Clone, Debug)]
pub struct Classifier {
    /// The classes, by label.
    pub classes: Vec<ClassFit>,
    /// What is added to each class's `-f/2`.
    pub intercepts: Vec<f64>,
    /// The columns that the ellipsoids span. The others were constant, or dependent on these.
    pub columns: Vec<usize>,
    /// Makes predictions.
    pub rule: DecisionRule,
}

/// Fits class `k` of `labels`, which count from 0, with `betas[k]`.
pub fn fit_classifier(
    rows: Rows,
    labels: &[usize],
    weights: Option<&[f64]>,
    betas: &[f64],
    rule: Rule,
    options: Options,
    control: Control,
) -> Result<Classifier> {
    betas.iter().copied().try_for_each(ensure_beta)?;
    options.check()?;
    let samples = classes::split(rows, labels, betas.len(), weights, control)?
        .into_iter()
        .enumerate()
        .map(|(class, sample)| sample.ok_or(Error::WeightlessClass { class }))
        .collect::<Result<Vec<_>>>()?;
    let done = AtomicUsize::new(0);
    let keep = |_, fit| {
        control.report((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / betas.len() as f64);
        Ok(fit)
    };
    let (columns, fits) =
        fit_classes(rows, samples, |k| &betas[k..=k], options, control.quiet(), keep)?;
    Classifier::of(fits.into_iter().flatten().collect(), columns, rule, rows.columns())
}

impl Classifier {
    /// From fits that read `columns` from a table of this `width`.
    pub(super) fn of(
        mut classes: Vec<ClassFit>,
        columns: Vec<usize>,
        rule: Rule,
        width: usize,
    ) -> Result<Self> {
        for class in &mut classes {
            let position =
                |j| columns.binary_search(&j).expect("classes are fitted on these columns");
            class.ellipsoid.metric = class.ellipsoid.metric.clone().renamed(position);
        }
        let intercepts: Vec<f64> = classes.iter().map(|class| rule.intercept(class)).collect();
        let ellipsoids: Vec<Ellipsoid> =
            classes.iter().map(|class| class.ellipsoid.clone()).collect();
        let rule = DecisionRule::quadratic(&ellipsoids, &intercepts, &columns, width)?;
        Ok(Self { classes, intercepts, columns, rule })
    }
}

/// The columns used, and what `keep` makes of each class's fit for each of its `betas`. The fits
/// read those columns from the whole table.
pub(super) fn fit_classes<'b, T: Send>(
    rows: Rows,
    samples: Vec<Sample>,
    betas: impl Fn(usize) -> &'b [f64] + Sync,
    options: Options,
    control: Control,
    keep: impl Fn(usize, ClassFit) -> Result<T> + Sync,
) -> Result<(Vec<usize>, Vec<Vec<T>>)> {
    let samples = &control.map(samples, |sample| sample.merged_if_repetitive(control))?;
    let frames = Frames::new(
        rows.columns(),
        samples.iter().map(Sample::total).collect(),
        |columns| control.map(samples, |sample| affine_hull::whitening(sample, columns, control)),
        |every| affine_hull::whitening(&Sample::union(rows, samples), every, control),
    )?;
    let fits = control.map(samples.iter().enumerate(), |(k, sample)| {
        let mut solver = Solver::in_frame(sample, frames.own[k].clone());
        solver.path(betas(k), options, control, |fit| keep(k, frames.class_fit(k, fit)?))
    })?;
    Ok((frames.columns, fits))
}

/// The columns to use, and each class's own mean and covariance on them.
pub(super) struct Frames {
    pub columns: Vec<usize>,
    pub own: Vec<Metric>,
    weights: Vec<f64>,
    pool: OnceLock<Result<FramePool>>,
}

impl Frames {
    /// `each` whitens every class on the columns given, and `all` whitens them as one.
    pub fn new(
        width: usize,
        weights: Vec<f64>,
        each: impl Fn(&[usize]) -> Result<Vec<Metric>>,
        all: impl FnOnce(&[usize]) -> Result<Metric>,
    ) -> Result<Self> {
        let mut columns: Vec<usize> = (0..width).collect();
        let mut own = each(&columns)?;
        if own.iter().all(Metric::is_flat) {
            columns = informative_columns(&all(&columns)?, weights.iter().sum())?;
            if columns.len() < width {
                own = each(&columns)?;
            }
        }
        Ok(Self { columns, own, weights, pool: OnceLock::new() })
    }

    /// Class `k`'s fit, made of full rank if it is flat.
    pub fn class_fit<W>(&self, k: usize, fit: Fit<W>) -> Result<ClassFit> {
        let Fit { mut ellipsoid, gap, n_iter, .. } = fit;
        let weight = self.weights[k];
        let rank = ellipsoid.rank();
        let mut shrinkage = 0.0;
        if rank < self.columns.len() {
            // No rayon in here: a thread that stole work while holding the lock could deadlock.
            let pool = self.pool.get_or_init(|| FramePool::new(&self.own, &self.weights));
            (ellipsoid.metric, shrinkage) =
                pool.as_ref().map_err(Error::clone)?.blend(&ellipsoid.metric, weight)?;
        }
        Ok(ClassFit { ellipsoid, weight, rank, shrinkage, gap, n_iter })
    }
}

/// The columns that are not constant and, if the rows are many enough to tell, not dependent.
fn informative_columns(frame: &Metric, total: f64) -> Result<Vec<usize>> {
    if frame.rank() == 0 {
        return Err(Error::ConstantColumns);
    }
    // With few rows any columns look dependent, and dropping them would lose most of the signal.
    let dependence_is_real = total > 2.0 * (frame.rank() + 1) as f64;
    let mut columns = if dependence_is_real {
        frame.columns()[..frame.rank()].to_vec()
    } else {
        frame.varying_columns()
    };
    columns.sort_unstable();
    Ok(columns)
}

/// The pool of the classes' own covariances, in units that keep its squares in range.
struct FramePool {
    units: DVector<f64>,
    pool: PooledCovariance,
}

impl FramePool {
    fn new(frames: &[Metric], weights: &[f64]) -> Result<Self> {
        let n = frames[0].columns().len();
        let needed = (n as f64).powi(2) * (frames.len() + 4) as f64;
        ensure_memory(needed, || format!("{} covariances of {n} columns", frames.len()))?;
        let total: f64 = weights.iter().sum();
        let centers: Vec<_> = frames.iter().map(Metric::center).collect();
        let roots: Vec<_> = frames.iter().map(Metric::root).collect();
        let units = DVector::from_fn(n, |j, _| {
            let reach =
                |k: usize| roots[k].column(j).amax().max((centers[k][j] - centers[0][j]).abs());
            (0..frames.len()).map(reach).fold(f64::MIN_POSITIVE, f64::max)
        });
        let parts = roots
            .into_iter()
            .zip(weights)
            .map(|(root, weight)| gram(root, &units) * (weight / total));
        Ok(Self { pool: PooledCovariance::new(parts.sum(), total), units })
    }

    fn blend(&self, metric: &Metric, weight: f64) -> Result<(Metric, f64)> {
        let (factor, share) = self.pool.blend(
            gram(metric.root(), &self.units),
            weight,
            vec![0.0; self.units.len()],
        )?;
        Ok((
            Metric::new(
                metric.sorted_columns(),
                metric.center().data.into(),
                factor.in_units(self.units.as_slice()),
            ),
            share,
        ))
    }
}

/// The lower triangle of `rootᵀ root`, in `units`.
fn gram(mut root: DMatrix<f64>, units: &DVector<f64>) -> DMatrix<f64> {
    root.column_iter_mut().zip(units).for_each(|(mut column, unit)| column /= *unit);
    lower_gram(view(&root).transpose())
}
