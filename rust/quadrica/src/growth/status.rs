//! What the data can support, by two likelihood-ratio F tests: the curve against a constant, and
//! the curve against an exponential.

use super::Noise;
use super::fit::Status;
use super::fitter::Fitter;
use super::levenberg_marquardt::{Covariance, Solution};
use super::optimum::Optimum;
use super::richards::{DECELERATION, Parameter};
use super::series::Series;
use super::significance::{DECISIVE_DOF, LEVEL, STRICT_LEVEL};
use crate::kernel::simd::dot;

/// With fewer degrees of freedom than this, hardly any readings could reach the strict level.
const STRICT_DOF: f64 = 6.0;
/// A deceleration of eight standard errors bounds K so plainly that no exponential need be fitted.
const PLAIN_WALD_STATISTIC: f64 = 64.0;
/// The share by which an exponential's loss must be lower to be more than the solver's error.
const CLEARLY_LOWER: f64 = 1e-9;

/// A solution, with the covariance of its coordinates for a dispersion of 1.
#[derive(Clone, Copy)]
pub(super) struct Estimate<const P: usize> {
    pub solution: Solution<P>,
    pub covariance: Covariance<P>,
}

pub(super) struct Verdict<const P: usize> {
    pub status: Status,
    /// The curve that fits best, from which predictions are made.
    pub best: Estimate<P>,
    /// The exponential whose parameters are reported in its place, if K is not bounded.
    pub exponential: Option<Estimate<P>>,
}

impl Fitter<'_> {
    pub(super) fn verdict<const P: usize>(&mut self, optimum: &Optimum<P>) -> Verdict<P> {
        let covariance = self.problem().covariance(&optimum.best, &optimum.held, 0.0);
        let best = Estimate { solution: optimum.best, covariance };
        if !self.beats_a_constant(optimum) {
            return Verdict { status: Status::NoGrowth, best, exponential: None };
        }
        let Some(exponential) = self.adequate_exponential(optimum, &covariance) else {
            let status = if optimum.best.converged { Status::Ok } else { Status::NotConverged };
            return Verdict { status, best, exponential: None };
        };
        let is_lower =
            exponential.solution.local.loss < optimum.best.local.loss * (1.0 - CLEARLY_LOWER);
        let best = if is_lower { exponential } else { best };
        Verdict { status: Status::Unsaturated, best, exponential: Some(exponential) }
    }

    fn beats_a_constant<const P: usize>(&mut self, optimum: &Optimum<P>) -> bool {
        let extra_parameters = self.free_parameters() - 1;
        let gain = constant_loss(&self.series) - optimum.best.local.loss;
        let statistic = gain / extra_parameters as f64 / optimum.dispersion;
        let level = if optimum.dof < STRICT_DOF { LEVEL } else { STRICT_LEVEL };
        self.critical.is_significant(statistic, level, extra_parameters, optimum.dof)
    }

    /// The best exponential, unless K is known or the data reject it.
    fn adequate_exponential<const P: usize>(
        &mut self,
        optimum: &Optimum<P>,
        covariance: &Covariance<P>,
    ) -> Option<Estimate<P>> {
        let capacity = optimum.best.curve.get(Parameter::Capacity) * self.series.unit;
        if self.settings.capacity.is_some()
            || (capacity.is_finite() && is_plainly_bounded(optimum, covariance))
        {
            return None;
        }
        let (solution, held) = self.best_exponential(optimum);
        let statistic = (solution.local.loss - optimum.best.local.loss) / optimum.dispersion;
        if capacity.is_finite() && self.critical.is_significant(statistic, LEVEL, 1, optimum.dof) {
            return None;
        }
        Some(Estimate { solution, covariance: self.problem().covariance(&solution, &held, 0.0) })
    }
}

/// Wald's test of the deceleration, which is 0 for an exponential. It is trusted only for the
/// three-parameter models, whose coordinates act nearly linearly.
fn is_plainly_bounded<const P: usize>(optimum: &Optimum<P>, covariance: &Covariance<P>) -> bool {
    let bar = PLAIN_WALD_STATISTIC * optimum.dispersion * covariance.0[DECELERATION][DECELERATION];
    P == 3
        && optimum.best.converged
        && optimum.dof >= DECISIVE_DOF
        && optimum.best.curve[DECELERATION].powi(2) > bar
}

/// The loss of the best constant. Cumulative counts that rise at all are growth.
fn constant_loss(series: &Series) -> f64 {
    if series.noise == Noise::Counts {
        return f64::INFINITY;
    }
    let Series { target, weights, total, .. } = series;
    let mean = dot(target, weights) / total;
    target.iter().zip(weights).map(|(y, weight)| weight * (y - mean) * (y - mean)).sum()
}
