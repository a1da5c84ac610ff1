//! The linear discriminant, its canonical variates, and Fisher's two-class family.

use nalgebra::{DMatrix, DVector};

use super::functions::{LinearFunctions, ensure_finite_slopes};
use crate::error::{ensure_range, ensure_size};
use crate::linalg::triangular::{Factor, product, view};
use crate::moments::by_class::ClassMoments;
use crate::moments::regularized::{
    RegularizedCovariance, Shrinkage, Treatment, ensure_workable, per_unit,
};
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Error, Result};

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
pub(super) fn checked_priors(
    class_moments: &ClassMoments,
    given: Option<&[f64]>,
) -> Result<Vec<f64>> {
    let weights = class_moments.weights();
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
pub(super) fn dof(class_moments: &ClassMoments) -> f64 {
    class_moments.classes().iter().map(|class| (class.weight - 1.0).max(0.0)).sum()
}

/// The pooled covariance, ready to solve with. No priors affect it.
pub(super) fn pooled_covariance(
    class_moments: &ClassMoments,
    shrinkage: Shrinkage,
) -> Result<RegularizedCovariance> {
    ensure_workable(class_moments)?;
    let departures = class_moments.departures(&checked_priors(class_moments, None)?).1;
    let covariance = class_moments.within()?.times(class_moments.weight()?.recip());
    let shrinks = !matches!(shrinkage, Shrinkage::None | Shrinkage::Fixed(0.0));
    RegularizedCovariance::new(
        class_moments,
        &covariance,
        &departures,
        dof(class_moments),
        shrinks,
    )?
    .shrunk(shrinkage)
}

/// Gaussian classes with one covariance, the maximum-likelihood one (divisor m).
pub fn linear(
    class_moments: &ClassMoments,
    priors: Option<&[f64]>,
    shrinkage: Shrinkage,
) -> Result<Linear> {
    let (weight, priors) = (class_moments.weight()?, checked_priors(class_moments, priors)?);
    let (origin, departures) = class_moments.departures(&priors);
    let regularized = pooled_covariance(class_moments, shrinkage)?;
    let slopes = regularized.solve(&departures, None)?;
    let value =
        |k: usize, _| log_prior(priors[k]) - 0.5 * slopes.column(k).dot(&departures.column(k));
    let values = DVector::from_fn(priors.len(), value);

    let with_rows = class_moments.classes().iter().filter(|class| class.weight > 0.0).count();
    let count = (with_rows - 1).min(regularized.treatment.columns.len());
    let (ratios, directions) = canonical(&regularized, &departures, &priors, count)?;
    let shares = checked_priors(class_moments, None)?;
    let by_share = if shares == priors {
        ratios.clone()
    } else {
        canonical(&regularized, &departures, &shares, count)?.0
    };
    let unbiased =
        if dof(class_moments) > 0.0 { (dof(class_moments) / weight).sqrt() } else { 1.0 };
    let scalings = per_unit(directions * unbiased, class_moments.units());
    ensure_finite_slopes(&scalings)?;
    Ok(Linear {
        functions: LinearFunctions::per_class(origin, class_moments.units(), slopes, values)?,
        priors,
        scalings,
        ratios,
        wilks_lambda: by_share.iter().map(|ratio| (1.0 + ratio).recip()).product(),
        treatment: regularized.treatment,
    })
}

/// The `count` leading solutions of `B v = ratio · W v`, with `vᵀ W v = 1`, where `B` is the scatter
/// of the class means under `shares`. The eigenproblem is no larger than the classes or the columns.
fn canonical(
    regularized: &RegularizedCovariance,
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
    let solved = regularized.solve(&root, None)?;
    let eigen =
        product(view(&root).transpose(), view(&solved)).try_symmetric_eigen(f64::EPSILON, 100_000);
    let eigen = eigen.ok_or(Error::CanonicalVariates)?;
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
pub fn pooled_ellipsoid(class_moments: &ClassMoments, shrinkage: Shrinkage) -> Result<Ellipsoid> {
    let regularized = pooled_covariance(class_moments, shrinkage)?;
    regularized.ensure_some_column()?;
    let (columns, n) = (&regularized.treatment.columns, regularized.treatment.columns.len());
    let factor = Factor::cholesky(regularized.covariance()?, vec![0.0; n]);
    let factor = factor.ok_or(Error::SingularPooledCovariance)?;
    let units: Vec<f64> = columns.iter().map(|&j| class_moments.units()[j]).collect();
    Ok(Ellipsoid { metric: Metric::new((0..n).collect(), vec![0.0; n], factor.in_units(&units)) })
}

/// Fisher's function for two classes: slopes `(k₁Σ₁ + k₂Σ₂)⁻¹(m₂ - m₁)`, and zero at `k₁m₁ + k₂m₂`,
/// with `k` scaled to sum to 1. By default `k` is the classes' shares.
pub fn fisher(
    class_moments: &ClassMoments,
    k: Option<[f64; 2]>,
) -> Result<(LinearFunctions, Treatment)> {
    let [first, second] = class_moments.classes() else {
        return Err(Error::Size {
            what: "classes",
            expected: 2,
            found: class_moments.classes().len(),
        });
    };
    ensure_workable(class_moments)?;
    let lighter = first.weight.min(second.weight);
    ensure_range("the weight of each class", lighter, lighter > 0.0, "positive")?;
    let k = k.unwrap_or([first.weight, second.weight]);
    k.iter().try_for_each(|&k| {
        ensure_range("each of k", k, k >= 0.0 && k.is_finite(), "finite and not negative")
    })?;
    ensure_range("the sum of k", k[0] + k[1], (k[0] + k[1]).is_normal(), "positive")?;
    let k = k.map(|one| one / (k[0] + k[1]));
    let (origin, departures) = class_moments.departures(&k);
    let covariance = first.covariance().times(k[0]).plus(second.covariance().times(k[1]))?;
    let regularized = RegularizedCovariance::new(
        class_moments,
        &covariance,
        &departures,
        dof(class_moments),
        false,
    )?
    .shrunk(Shrinkage::None)?;
    let slopes = regularized.solve(&departures, None)?;
    // The origin is rounded, so the function is not quite zero there.
    let values = -slopes.tr_mul(&(departures * DVector::from_column_slice(&k)));
    Ok((
        LinearFunctions::per_class(origin, class_moments.units(), slopes, values)?,
        regularized.treatment,
    ))
}
