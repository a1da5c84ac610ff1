//! The linear discriminant, its canonical variates, and Fisher's two-class family.

use nalgebra::{DMatrix, DVector};

use super::functions::{LinearFunctions, ensure_finite_slopes, per_unit};
use super::spread::{Shrinkage, Spread, Treatment, ensure_workable};
use crate::error::{ensure_range, ensure_size};
use crate::factor::{Factor, product, view};
use crate::metric::Metric;
use crate::shape::Ellipsoid;
use crate::{Error, Result, Summary};

/// A fitted linear discriminant.
#[derive(Clone, Debug)]
pub struct Linear {
    /// Log posteriors, up to a term common to all classes. The origin is the priors' average of the
    /// class means.
    pub functions: LinearFunctions,
    /// The priors used.
    pub priors: Vec<f64>,
    /// The canonical directions, one a column, each with unit variance within classes (divisor m - K).
    pub scalings: DMatrix<f64>,
    /// For each direction, the variance between classes over that within (divisor m). Descending.
    pub ratios: Vec<f64>,
    /// Wilks' Λ: the determinant of the within-class scatter over that of the total.
    pub wilks_lambda: f64,
    /// What was done about degenerate data.
    pub treatment: Treatment,
}

/// The priors given, or the classes' shares. A class that has no rows yet gets none.
pub(super) fn checked_priors(summary: &Summary, given: Option<&[f64]>) -> Result<Vec<f64>> {
    let weights = summary.weights();
    if let Some(given) = given {
        ensure_size("priors, one a class", weights.len(), given.len())?;
        given.iter().try_for_each(|&p| {
            ensure_range("each of priors", p, (0.0..=1.0).contains(&p), "between 0 and 1")
        })?;
        let total: f64 = given.iter().sum();
        ensure_range("the sum of priors", total, (total - 1.0).abs() <= 1e-5, "1")?;
    }
    let present = |(&prior, &weight): (&f64, &f64)| if weight > 0.0 { prior } else { 0.0 };
    let priors: Vec<f64> = given.unwrap_or(&weights).iter().zip(&weights).map(present).collect();
    let total: f64 = priors.iter().sum();
    ensure_range(
        "the priors of the classes that have rows",
        total,
        total > 0.0,
        "positive in total",
    )?;
    Ok(priors.iter().map(|prior| prior / total).collect())
}

/// Finite, so that a class of prior 0 is never predicted and no difference is NaN.
pub(super) fn log_prior(prior: f64) -> f64 {
    prior.ln().max(-1e300)
}

/// The degrees of freedom within classes.
pub(super) fn freedom(summary: &Summary) -> f64 {
    summary.classes().iter().map(|class| (class.weight - 1.0).max(0.0)).sum()
}

/// The pooled covariance, ready to solve with. No priors affect it.
pub(super) fn pooled_spread(summary: &Summary, shrinkage: Shrinkage) -> Result<Spread> {
    ensure_workable(summary)?;
    let departures = summary.departures(&checked_priors(summary, None)?).1;
    let covariance = summary.within()?.times(summary.weight()?.recip());
    let shrinks = !matches!(shrinkage, Shrinkage::None | Shrinkage::Fixed(0.0));
    Spread::new(summary, &covariance, &departures, freedom(summary), shrinks)?.shrunk(shrinkage)
}

/// Gaussian classes with one covariance, the maximum-likelihood one (divisor m).
pub fn linear(summary: &Summary, priors: Option<&[f64]>, shrinkage: Shrinkage) -> Result<Linear> {
    let (weight, priors) = (summary.weight()?, checked_priors(summary, priors)?);
    let (origin, departures) = summary.departures(&priors);
    let spread = pooled_spread(summary, shrinkage)?;
    let slopes = spread.solve(&departures, None)?;
    let value =
        |k: usize, _| log_prior(priors[k]) - 0.5 * slopes.column(k).dot(&departures.column(k));
    let values = DVector::from_fn(priors.len(), value);

    let with_rows = summary.classes().iter().filter(|class| class.weight > 0.0).count();
    let count = (with_rows - 1).min(spread.treatment.columns.len());
    let (ratios, directions) = canonical(&spread, &departures, &priors, count)?;
    let shares = checked_priors(summary, None)?;
    let by_share = if shares == priors {
        ratios.clone()
    } else {
        canonical(&spread, &departures, &shares, count)?.0
    };
    let unbiased = if freedom(summary) > 0.0 { (freedom(summary) / weight).sqrt() } else { 1.0 };
    let scalings = per_unit(directions * unbiased, summary.units());
    ensure_finite_slopes(&scalings)?;
    Ok(Linear {
        functions: LinearFunctions::per_class(origin, summary.units(), slopes, values)?,
        priors,
        scalings,
        ratios,
        wilks_lambda: by_share.iter().map(|ratio| (1.0 + ratio).recip()).product(),
        treatment: spread.treatment,
    })
}

/// The `count` leading solutions of `B v = ratio · W v`, with `vᵀ W v = 1`, where `B` is the scatter
/// of the class means under `shares`. The eigenproblem is no larger than the classes or the columns.
fn canonical(
    spread: &Spread,
    departures: &DMatrix<f64>,
    shares: &[f64],
    count: usize,
) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let average = departures * DVector::from_column_slice(shares);
    let mut root = DMatrix::from_fn(average.len(), shares.len(), |j, k| {
        (departures[(j, k)] - average[j]) * shares[k].sqrt()
    });
    if root.ncols() > root.nrows() + 1 {
        root = root.transpose().qr().r().transpose();
    }
    let solved = spread.solve(&root, None)?;
    let eigen =
        product(view(&root).transpose(), view(&solved)).try_symmetric_eigen(f64::EPSILON, 100_000);
    let eigen =
        eigen.ok_or_else(|| Error::Invalid("the canonical variates did not converge".into()))?;
    let mut order: Vec<usize> = (0..root.ncols()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    order.truncate(count);
    let mut directions = product(view(&solved), view(&eigen.eigenvectors.select_columns(&order)));
    let floor = 1e-14 * eigen.eigenvalues.max();
    let ratios: Vec<f64> = order
        .iter()
        .map(|&at| eigen.eigenvalues[at])
        .map(|x| if x > floor { x } else { 0.0 })
        .collect();
    for (mut direction, &ratio) in directions.column_iter_mut().zip(&ratios) {
        // The first class that is off centre goes on the negative side, whatever the units.
        let scores = departures.tr_mul(&direction);
        let first =
            scores.iter().find(|score| score.abs() > 1e-3 * scores.amax()).copied().unwrap_or(0.0);
        direction *= if ratio > 0.0 { -ratio.sqrt().recip().copysign(first) } else { 0.0 };
    }
    Ok((ratios, directions))
}

/// The covariance that [`linear`] uses, on the columns that it uses, centred on zero.
pub fn pooled_ellipsoid(summary: &Summary, shrinkage: Shrinkage) -> Result<Ellipsoid> {
    let spread = pooled_spread(summary, shrinkage)?;
    spread.ensure_some_column()?;
    let (columns, n) = (&spread.treatment.columns, spread.treatment.columns.len());
    let factor = Factor::cholesky(spread.covariance()?, vec![0.0; n]);
    let factor =
        factor.ok_or_else(|| Error::Invalid("the pooled covariance is singular".into()))?;
    let units: Vec<f64> = columns.iter().map(|&j| summary.units()[j]).collect();
    Ok(Ellipsoid { metric: Metric::new((0..n).collect(), vec![0.0; n], factor.in_units(&units)) })
}

/// Fisher's function for two classes: slopes `(k₁Σ₁ + k₂Σ₂)⁻¹(m₂ - m₁)`, and zero at `k₁m₁ + k₂m₂`,
/// with `k` scaled to sum to 1. By default `k` is the classes' shares.
pub fn fisher(summary: &Summary, k: Option<[f64; 2]>) -> Result<(LinearFunctions, Treatment)> {
    let [first, second] = summary.classes() else {
        return Err(Error::Size { what: "classes", expected: 2, found: summary.classes().len() });
    };
    ensure_workable(summary)?;
    let lighter = first.weight.min(second.weight);
    ensure_range("the weight of each class", lighter, lighter > 0.0, "positive")?;
    let k = k.unwrap_or([first.weight, second.weight]);
    k.iter().try_for_each(|&k| {
        ensure_range("each of k", k, k >= 0.0 && k.is_finite(), "finite and not negative")
    })?;
    ensure_range("the sum of k", k[0] + k[1], (k[0] + k[1]).is_normal(), "positive")?;
    let k = k.map(|one| one / (k[0] + k[1]));
    let (origin, departures) = summary.departures(&k);
    let covariance = first.covariance().times(k[0]).plus(second.covariance().times(k[1]))?;
    let spread = Spread::new(summary, &covariance, &departures, freedom(summary), false)?
        .shrunk(Shrinkage::None)?;
    let slopes = spread.solve(&departures, None)?;
    // The origin is rounded, so the function is not quite zero there.
    let values = -slopes.tr_mul(&(departures * DVector::from_column_slice(&k)));
    Ok((LinearFunctions::per_class(origin, summary.units(), slopes, values)?, spread.treatment))
}
