//! From the solver's scaled coordinates to a [`Fit`] in the caller's units.

use std::array::from_fn;
use std::f64::consts::TAU;

use super::Noise;
use super::band::CurveCovariance;
use super::fit::Fit;
use super::fitter::Fitter;
use super::optimum::Optimum;
use super::richards::{Curve, HEIGHT, Parameters};
use super::series::Series;
use super::status::{Estimate, Verdict};
use crate::kernel::simd::dot;

impl Fitter<'_> {
    pub(super) fn report<const P: usize>(&self, optimum: &Optimum<P>, verdict: &Verdict<P>) -> Fit {
        let series = &self.series;
        let Estimate { solution, covariance } = &verdict.best;
        let mut fit = Fit::blank(verdict.status, series, series.noise);
        fit.rss = solution.local.loss * series.unit.abs().powi(power_of_unit(series.noise));
        if !verdict.status.has_curve() {
            return fit;
        }
        fit.aicc = aicc(series, solution.local.loss, self.free_parameters());
        fit.sigma = optimum.dispersion.sqrt()
            * match series.noise {
                Noise::Additive => series.unit.abs(),
                Noise::Multiplicative => 1.0,
                Noise::Counts => series.unit.abs().sqrt(),
            };
        fit.dof = optimum.dof;
        fit.curve = series.unscaled(solution.curve);
        let entry = |j: usize, k: usize| {
            if j.max(k) < P { optimum.dispersion * covariance.0[j][k] } else { 0.0 }
        };
        let matrix = from_fn(|j| from_fn(|k| entry(j, k)));
        fit.covariance = Some(CurveCovariance { curve: fit.curve, unit: series.unit, matrix });

        let reported = verdict.exponential.as_ref().unwrap_or(&verdict.best);
        fit.estimates = self.estimates(&reported.solution.curve);
        fit.stderr = self.standard_errors(optimum, reported);
        if verdict.exponential.is_some() {
            withhold_unbounded(&mut fit, &reported.solution.curve, series.unit);
        }
        fit
    }

    /// Known parameters are returned exactly as they were given.
    fn estimates(&self, curve: &Curve) -> Parameters {
        let found = Parameters::from_fn(|parameter| {
            let (offset, factor) = self.series.scaling(parameter);
            offset + factor * curve.get(parameter)
        });
        Parameters {
            capacity: self.settings.capacity.unwrap_or(found.capacity),
            baseline: self.settings.baseline.unwrap_or(found.baseline),
            ..found
        }
    }

    /// By the delta method.
    fn standard_errors<const P: usize>(
        &self,
        optimum: &Optimum<P>,
        estimate: &Estimate<P>,
    ) -> Parameters {
        Parameters::from_fn(|parameter| {
            if optimum.held[parameter].is_some() {
                return 0.0;
            }
            let gradient = estimate.solution.curve.gradient(parameter);
            let variance = optimum.dispersion * estimate.covariance.variance(&gradient);
            let (_, factor) = self.series.scaling(parameter);
            variance.abs().sqrt() * factor.abs()
        })
    }
}

/// The power of the readings' unit that the loss is in.
fn power_of_unit(noise: Noise) -> i32 {
    match noise {
        Noise::Additive => 2,
        Noise::Multiplicative => 0,
        Noise::Counts => 1,
    }
}

/// Hurvich and Tsai's corrected AIC. The variance counts as a parameter.
fn aicc(series: &Series, loss: f64, free_parameters: usize) -> f64 {
    let n = series.total;
    let k = (free_parameters + 1) as f64;
    let log_variance = (TAU * (loss / n).max(f64::MIN_POSITIVE)).ln()
        + f64::from(power_of_unit(series.noise)) * series.unit.abs().ln();
    // The Jacobian of the logarithm makes the criterion comparable with that of additive noise.
    let jacobian = match series.noise {
        Noise::Multiplicative => {
            2.0 * (dot(&series.target, &series.weights) + n * series.unit.ln())
        }
        _ => 0.0,
    };
    let penalty = if n > k + 1.0 { 2.0 * k * n / (n - k - 1.0) } else { f64::INFINITY };
    n * (log_variance + 1.0) + jacobian + penalty
}

/// Blanks the parameters that an exponential does not have.
fn withhold_unbounded(fit: &mut Fit, exponential: &Curve, unit: f64) {
    for values in [&mut fit.estimates, &mut fit.stderr] {
        values.midpoint = f64::NAN;
        values.shape = f64::NAN;
        if exponential[HEIGHT] < 0.0 {
            // It closes in on a ceiling, and it is the floor that the data do not bound.
            values.baseline = f64::NAN;
        }
    }
    fit.estimates.capacity = f64::INFINITY.copysign(unit);
    fit.stderr.capacity = f64::NAN;
}
