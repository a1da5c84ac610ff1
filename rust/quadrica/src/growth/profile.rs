//! Profile-likelihood intervals: the values of one parameter at which the best curve is not
//! significantly worse than the best of all.

use super::fitting::{Fit, Fitter, Optimum, Status};
use super::levenberg_marquardt::SHAPES;
use super::richards::{Curve, GROWTH, HEIGHT, Parameter, SLOWING};
use super::start::better;

/// A parameter's value, the root of its F statistic, and the best curve that has it.
#[derive(Clone, Copy)]
struct Trial {
    at: f64,
    root: f64,
    curve: Curve,
}

impl Fitter<'_> {
    pub(super) fn profile<const P: usize>(
        &mut self,
        fit: &Fit,
        parameter: Parameter,
        level: f64,
    ) -> [f64; 2] {
        let (estimate, stderr) = (
            fit.estimates.to_array()[parameter as usize],
            fit.stderr.to_array()[parameter as usize],
        );
        let bar = self.quantiles.get(level, 1, fit.dof).sqrt();
        if stderr == 0.0 || (fit.status == Status::Unsaturated && parameter != Parameter::Capacity)
        {
            return [estimate - bar * stderr, estimate + bar * stderr];
        }
        let optimum = self.optimum::<P>();
        let (best, (offset, factor)) = (optimum.best.curve, self.series.scaling(parameter));
        // Positive parameters are searched by their logarithm.
        let logarithmic = !matches!(parameter, Parameter::Midpoint | Parameter::Baseline);
        let sign = if parameter == Parameter::Rate { best.pace } else { 1.0 };
        let natural = |at: f64| if logarithmic { sign * at.exp() } else { at };
        let value = best.get(parameter);
        let mut centre = Trial {
            at: if logarithmic { value.abs().ln() } else { value },
            root: 0.0,
            curve: best,
        };
        let mut step = bar * stderr / factor.abs() / if logarithmic { value.abs() } else { 1.0 };
        let mut limits = match parameter {
            Parameter::Shape => [SHAPES.0.ln(), SHAPES.1.ln()],
            _ if logarithmic => [-12.0, 18.0],
            _ => [-1e3, 1e3],
        };
        if parameter == Parameter::Capacity {
            limits[1] = 32.0;
            if !(..=limits[1]).contains(&centre.at) {
                centre.at = limits[1];
            }
            let limit = self.boundless(&optimum).0;
            if fit.status == Status::Unsaturated {
                step = f64::NAN;
            }
            if limit.local.loss - optimum.best.local.loss <= bar * bar * optimum.dispersion {
                limits[1] = centre.at;
            }
        }
        // No number of steps leads from there to a limit.
        if !centre.at.is_finite() {
            return [f64::NAN; 2];
        }
        let step = if step.is_finite() { step.clamp(1e-15, 0.5) } else { 0.5 };

        let mut ends = [0, 1].map(|side| {
            let (toward, limit) = ([-1.0, 1.0][side], limits[side]);
            let (mut inside, mut step) = (centre, step);
            let mut outside = loop {
                if (limit - inside.at) * toward <= 0.0 || self.control.check().is_err() {
                    return natural(toward * f64::INFINITY);
                }
                let at = inside.at + toward * step.min((limit - inside.at).abs() + 1e-9);
                let trial = self.trial(&optimum, parameter, at, natural(at), inside.curve);
                if !(..=bar).contains(&trial.root) {
                    break trial;
                }
                (inside, step) =
                    (trial, (1.5 * step).min(if logarithmic { 2.0 } else { f64::MAX }));
            };
            // False position, kept from the bracket's ends so that it cannot stall.
            for _ in 0..60 {
                let share = (bar - inside.root) / (outside.root - inside.root);
                let share = if share.is_finite() { share } else { 0.5 };
                let at = inside.at + share * (outside.at - inside.at);
                if (outside.root - inside.root).abs() < 1e-4 * bar
                    || at == inside.at && at == outside.at
                {
                    return natural(at);
                }
                let at = inside.at
                    + (share + 0.02 * (0.5 - share).signum()).clamp(0.03, 0.97)
                        * (outside.at - inside.at);
                let trial = self.trial(&optimum, parameter, at, natural(at), inside.curve);
                *(if trial.root <= bar { &mut inside } else { &mut outside }) = trial;
            }
            natural(outside.at)
        });
        ends = ends.map(|end| offset + factor * end);
        // An interval as narrow as rounding must still hold its estimate.
        let within = if estimate.is_finite() { estimate } else { ends[0] };
        [ends[0].min(ends[1]).min(within), ends[0].max(ends[1]).max(within)]
    }

    /// The best curve on which the parameter has this `value`, starting from a `near` one.
    fn trial<const P: usize>(
        &mut self,
        optimum: &Optimum<P>,
        parameter: Parameter,
        at: f64,
        value: f64,
        mut near: Curve,
    ) -> Trial {
        let (mut held, mut problem) = (optimum.held, self.problem::<P>());
        held.values[parameter as usize] = Some(value);
        let mut moved = None;
        if parameter == Parameter::Capacity {
            moved = near.with_plateau(value);
        }
        if near[SLOWING] == 0.0 && parameter != Parameter::Rate {
            near[SLOWING] = near[GROWTH] * (near[HEIGHT] / value).abs().min(1e-3);
        }
        let mut found = problem.solve(near, &held, 1e-11);
        if let Some(moved) = moved {
            found = better(found, problem.solve(moved, &held, 1e-11));
        }
        let root =
            ((found.local.loss - optimum.best.local.loss).max(0.0) / optimum.dispersion).sqrt();
        Trial { at, root, curve: found.curve }
    }
}
