//! The Gaussian estimate of one class, and the quadratic discriminant of several.

use super::linear::{checked_priors, log_prior, pooled_covariance};
use crate::error::ensure_memory;
use crate::linalg::whitening::noise;
use crate::moments::by_class::ClassMoments;
use crate::moments::pooling::PooledCovariance;
use crate::moments::regularized::{Shrinkage, Treatment, ensure_workable};
use crate::moments::scatter::Scatter;
use crate::moments::weighted::Moments;
use crate::quadratic_form::affine_hull::of_moments;
use crate::quadratic_form::decision::DecisionRule;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Control, Result};

/// A mean and a maximum-likelihood covariance.
#[derive(Clone, Debug)]
pub struct Gaussian {
    /// Flat if the data are.
    pub ellipsoid: Ellipsoid,
    /// Whether the data are flat or thin. Moments square the condition number, so the rows
    /// themselves, through `minimum_volume` at β = 0, would then give more digits.
    pub is_rough: bool,
}

/// The Gaussian estimate for the rows of all classes.
pub fn gaussian(class_moments: &ClassMoments) -> Result<Gaussian> {
    ensure_workable(class_moments)?;
    let n = class_moments.units().len();
    ensure_memory(5.0 * (n as f64).powi(2), || format!("the covariance of {n} columns"))?;
    let (total, columns): (_, Vec<usize>) =
        (class_moments.total()?, (0..class_moments.units().len()).collect());
    let Moments { origin, offset, .. } = &total;
    let metric = of_moments(
        origin.as_slice(),
        offset.as_slice(),
        total.covariance().into_full()?,
        class_moments.units().as_slice(),
    );
    Ok(Gaussian {
        is_rough: metric.rank() < columns.len() || metric.is_thin(),
        ellipsoid: Ellipsoid { metric },
    })
}

/// A fitted quadratic discriminant.
#[derive(Clone, Debug)]
pub struct Quadratic {
    /// Each class's mean and covariance, of full rank in the columns used.
    pub ellipsoids: Vec<Ellipsoid>,
    /// What is added to each class's `-f/2`.
    pub intercepts: Vec<f64>,
    /// The priors used.
    pub priors: Vec<f64>,
    /// For each class, the share by which its correlations were shrunk on request.
    pub shrinkage: Vec<f64>,
    /// For each class, the rank of its covariance after that.
    pub ranks: Vec<usize>,
    /// For each class, the share of its covariance taken from the pool because that was not full.
    pub pooling: Vec<f64>,
    /// The columns used, and those that separate the classes.
    pub treatment: Treatment,
    /// Makes predictions.
    pub rule: DecisionRule,
}

/// Gaussian classes, each with its own maximum-likelihood covariance.
pub fn quadratic(
    class_moments: &ClassMoments,
    priors: Option<&[f64]>,
    shrinkage: Shrinkage,
    control: Control,
) -> Result<Quadratic> {
    let priors = checked_priors(class_moments, priors)?;
    let average = class_moments.departures(&priors).0;
    let regularized = pooled_covariance(class_moments, shrinkage)?;
    regularized.ensure_some_column()?;
    let (treatment, columns) = (regularized.treatment.clone(), regularized.treatment.columns);
    let (n, ones, weight) = (columns.len(), vec![1.0; columns.len()], class_moments.weight()?);
    let count = class_moments.classes().len();
    ensure_memory((3 * count + 6) as f64 * (n as f64).powi(2), || {
        format!("{count} covariances of {n} columns")
    })?;
    let pick = |values: &[f64]| columns.iter().map(|&j| values[j]).collect::<Vec<f64>>();
    let units = pick(class_moments.units().as_slice());
    let pool = PooledCovariance::new(
        class_moments.within()?.of_scaled(&columns, &ones).into_full()? / weight,
        weight,
    );

    let fits = control.map(class_moments.classes(), |class| {
        let (origin, offset) = if class.weight > 0.0 {
            (pick(class.origin.as_slice()), pick(class.offset.as_slice()))
        } else {
            (pick(average.as_slice()), vec![0.0; n])
        };
        let mut covariance = class.scatter.of_scaled(&columns, &ones).into_full()?
            / class.weight.max(f64::MIN_POSITIVE);
        let variances = covariance.diagonal();
        let scale = |j: usize| {
            if variances[j].sqrt() > noise(origin[j] / units[j], 0.0, n) {
                variances[j].sqrt().recip()
            } else {
                0.0
            }
        };
        let correlations = match shrinkage {
            Shrinkage::Auto => {
                class.covariance().of_scaled(&columns, &(0..n).map(scale).collect::<Vec<_>>())
            }
            _ => Scatter::zero(n),
        };
        let share = shrinkage.share(&correlations, class.weight - 1.0)?;
        covariance *= 1.0 - share;
        covariance.set_diagonal(&variances);
        let metric = of_moments(&origin, &offset, covariance.clone(), &units);
        if metric.rank() == n {
            return Ok((Ellipsoid { metric }, (share, (n, 0.0))));
        }
        let (factor, pooling) = pool.blend(covariance, class.weight, offset)?;
        let blended = Metric::new((0..n).collect(), origin, factor.in_units(&units));
        Ok((Ellipsoid { metric: blended }, (share, (metric.rank(), pooling))))
    })?;
    let (ellipsoids, (shrinkage, (ranks, pooling))): (Vec<Ellipsoid>, _) =
        fits.into_iter().collect();
    let intercepts: Vec<f64> = ellipsoids
        .iter()
        .zip(&priors)
        .map(|(shape, &prior)| shape.log_det_q() + log_prior(prior))
        .collect();
    let rule =
        DecisionRule::quadratic(&ellipsoids, &intercepts, &columns, class_moments.units().len())?;
    Ok(Quadratic { ellipsoids, intercepts, priors, shrinkage, ranks, pooling, treatment, rule })
}
