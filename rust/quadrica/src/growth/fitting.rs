//! The maximum-likelihood fit, and the verdict on what the data can support.

use std::collections::BTreeMap;

use super::levenberg_marquardt::{Held, Problem, Solution};
use super::likelihood::Columns;
use super::richards::{BASELINE, Curve, GROWTH, HEIGHT, Parameter, Parameters, SLOWING};
use super::series::Series;
use super::start::{better, exponential, from_integrals};
use super::{Model, Noise, Settings};
use crate::distributions::Distribution;
use crate::error::ensure_range;
use crate::kernel::simd::{dot, extremes};
use crate::{Control, Result};

/// The share of the loss that a last step may promise. It leaves about nine digits.
const TOLERANCE: f64 = 1e-16;

/// What a fit found. Only `Ok` and `Unsaturated` come with estimates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The data bound K.
    Ok,
    /// They grow or decay, but do not bound K at the 95% level. K is infinite, and the rate is that
    /// of the best exponential.
    Unsaturated,
    /// No curve fits significantly better than a constant.
    NoGrowth,
    /// There are no more readings than parameters, or fewer distinct times.
    TooFewPoints,
    /// The solver ran out of steps.
    NotConverged,
}

/// A fitted growth curve.
#[derive(Clone, Debug)]
pub struct Fit {
    /// What was found.
    pub status: Status,
    /// The parameters; NaN where the data do not give one.
    pub estimates: Parameters,
    /// Their standard errors; 0 for one that was given.
    pub stderr: Parameters,
    /// The curve that fits best. If K is not bounded, it may still have a finite one.
    pub curve: Curve,
    /// That curve's residual sum of squares: of logarithms for multiplicative noise, and the
    /// deviance for counts.
    pub rss: f64,
    /// Akaike's criterion, corrected for small samples.
    pub aicc: f64,
    /// The standard deviation of a reading, of its logarithm, or of a count of mean 1.
    pub sigma: f64,
    /// The residual degrees of freedom.
    pub dof: f64,
    /// The first time.
    pub origin: f64,
    /// The readings used.
    pub used: usize,
    /// The readings skipped because `y` was NaN.
    pub missing: usize,
    /// The covariance of the curve's coordinates, with its height and baseline in `unit`s.
    pub(super) covariance: [[f64; 5]; 5],
    pub(super) unit: f64,
}

impl Fit {
    pub(super) fn failed(status: Status, series: &Series) -> Self {
        let (nan, unknown) = (f64::NAN, Parameters::UNKNOWN);
        let Series { origin, len: used, missing, .. } = *series;
        Self {
            status,
            estimates: unknown,
            stderr: unknown,
            curve: Curve::UNKNOWN,
            rss: nan,
            aicc: nan,
            sigma: nan,
            dof: nan,
            origin,
            used,
            missing,
            covariance: [[nan; 5]; 5],
            unit: nan,
        }
    }

    /// The standard error of the curve's value at `t`, by the delta method.
    pub fn stderr_at(&self, t: f64) -> f64 {
        let mut scaled = self.curve;
        scaled[HEIGHT] /= self.unit;
        super::levenberg_marquardt::Covariance(self.covariance)
            .variance(&scaled.value_and_gradient(t).1)
            .abs()
            .sqrt()
            * self.unit.abs()
    }
}

/// Fits one curve. `y` may hold NaN for missing readings, and `t` may be unsorted or repeated.
pub fn fit(t: &[f64], y: &[f64], weights: Option<&[f64]>, settings: &Settings) -> Result<Fit> {
    Fitter::new(settings)?.fit(t, y, weights)
}

/// Fits curve after curve under the same settings, reusing its buffers.
pub struct Fitter<'a> {
    pub(super) control: Control<'a>,
    pub(super) settings: Settings,
    pub(super) series: Series,
    pub(super) columns: Columns,
    pub(super) quantiles: Quantiles,
}

/// Quantiles of the F distribution, which cost more than a fit and so are remembered.
#[derive(Default)]
pub(super) struct Quantiles(BTreeMap<[u64; 3], f64>);

impl Quantiles {
    pub fn get(&mut self, level: f64, first: usize, second: f64) -> f64 {
        let find =
            || Distribution::F { numerator: first as f64, denominator: second }.quantile(level);
        *self.0.entry([level.to_bits(), first as u64, second.to_bits()]).or_insert_with(find)
    }

    /// Whether an F statistic is significant. One far past any of the quantiles used needs none.
    pub fn exceeded(&mut self, statistic: f64, level: f64, first: usize, second: f64) -> bool {
        (statistic > 22.0 && second >= 4.0) || statistic > self.get(level, first, second)
    }
}

/// A solution, and what is needed to judge others against it.
#[derive(Clone, Copy)]
pub(super) struct Optimum<const P: usize> {
    pub best: Solution<P>,
    pub held: Held,
    pub dof: f64,
    pub dispersion: f64,
}

/// Calls a method with the number of coordinates that the settings need.
macro_rules! by_size {
    ($fitter:ident.$method:ident($($argument:expr),*)) => {
        match ($fitter.settings.model, $fitter.settings.baseline) {
            (Model::Richards, _) => $fitter.$method::<5>($($argument),*),
            (_, None) => $fitter.$method::<4>($($argument),*),
            _ => $fitter.$method::<3>($($argument),*),
        }
    };
}

impl<'a> Fitter<'a> {
    /// Checks the settings.
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            control: Control::default(),
            settings: *settings,
            series: Series::default(),
            columns: Columns::default(),
            quantiles: Quantiles::default(),
        })
    }

    /// Lets `control` cancel a fit that is under way.
    #[must_use]
    pub fn under(self, control: Control<'a>) -> Self {
        Self { control, ..self }
    }

    /// See [`fit`].
    pub fn fit(&mut self, t: &[f64], y: &[f64], weights: Option<&[f64]>) -> Result<Fit> {
        let fit = match self.load(t, y, weights)? {
            Some(status) => Fit::failed(status, &self.series),
            None => by_size!(self.conclude()),
        };
        self.control.check().map(|()| fit)
    }

    /// The profile-likelihood interval of a parameter at `level`. An end that the data do not bound
    /// is infinite, and both are NaN if there is no fit.
    pub fn interval(
        &mut self,
        t: &[f64],
        y: &[f64],
        weights: Option<&[f64]>,
        parameter: Parameter,
        level: f64,
    ) -> Result<[f64; 2]> {
        ensure_range("level", level, level > 0.0 && level < 1.0, "between 0 and 1")?;
        let fit = self.fit(t, y, weights)?;
        let ends = match fit.status {
            Status::Ok | Status::Unsaturated => by_size!(self.profile(&fit, parameter, level)),
            _ => [f64::NAN; 2],
        };
        self.control.check().map(|()| ends)
    }

    fn free_parameters(&self) -> usize {
        let Settings { model, capacity, baseline, .. } = self.settings;
        2 + usize::from(capacity.is_none())
            + usize::from(baseline.is_none())
            + usize::from(model == Model::Richards)
    }

    /// Gives a status if there is nothing to fit.
    fn load(&mut self, t: &[f64], y: &[f64], weights: Option<&[f64]>) -> Result<Option<Status>> {
        let (noise, free) = (self.settings.noise, self.free_parameters());
        self.series.load(t, y, weights, (noise == Noise::Multiplicative).then_some(0.0))?;
        if noise == Noise::Counts {
            self.series.ensure_cumulative(self.settings.baseline.unwrap_or(f64::MIN))?;
        }
        if self.series.distinct_times < free || self.series.total <= free as f64 {
            return Ok(Some(Status::TooFewPoints));
        }
        let (low, high) = extremes(&self.series.y);
        if high - low <= 4.0 * f64::EPSILON * high.abs() {
            return Ok(Some(Status::NoGrowth));
        }
        self.series.prepare(self.settings);
        if let Some(capacity) = self.settings.capacity {
            let near = (1e-50..1e50).contains(&(capacity / self.series.unit).abs());
            ensure_range("capacity", capacity, near, "within a factor of 1e50 of the readings")?;
        }
        Ok(None)
    }

    pub(super) fn problem<const P: usize>(&mut self) -> Problem<'_, P> {
        Problem {
            series: &self.series,
            model: self.settings.model,
            columns: &mut self.columns,
            control: self.control,
        }
    }

    pub(super) fn optimum<const P: usize>(&mut self) -> Optimum<P> {
        let (series, mut held) = (&self.series, Held::default());
        let scaled = |parameter, value: f64| {
            (value - series.scaling(parameter).0) / series.scaling(parameter).1
        };
        held.values[Parameter::Capacity as usize] =
            self.settings.capacity.map(|k| scaled(Parameter::Capacity, k));
        held.values[Parameter::Baseline as usize] =
            self.settings.baseline.map(|b| scaled(Parameter::Baseline, b));
        let lowest =
            || extremes(&series.y).0 * if series.noise == Noise::Additive { 1.0 } else { 0.9 };
        let mut start = from_integrals(
            series,
            held.values[Parameter::Baseline as usize].unwrap_or_else(lowest),
        );
        if P == 5 {
            start = Problem::<4> {
                series,
                model: Model::Logistic,
                columns: &mut self.columns,
                control: self.control,
            }
            .solve_from(start, &held, 1e-4)
            .curve;
        }
        let (dof, rounding) = (series.total - self.free_parameters() as f64, 1e-30 * series.total);
        let mut problem = self.problem::<P>();
        let mut best = problem.solve_from(start, &held, TOLERANCE);
        // Other minima turn up when the readings say little about the rate.
        let variance =
            problem.covariance(&best, &held, 0.0).0[GROWTH][GROWTH] * best.local.pearson / dof;
        let settled =
            best.curve[GROWTH].powi(2) > 5.0 * (1.0 + 25.0 / dof) * variance && variance > 0.0;
        if !(best.converged && settled) {
            best = better(best, problem.search(&held, TOLERANCE));
        }
        Optimum { best, held, dof, dispersion: (best.local.pearson + rounding) / dof }
    }

    /// The best curve with no bound on K: an exponential, which on a fitted baseline may also be one
    /// that closes in on a ceiling from below.
    pub(super) fn boundless<const P: usize>(
        &mut self,
        optimum: &Optimum<P>,
    ) -> (Solution<P>, Held) {
        let (curve, mut held) = (optimum.best.curve, optimum.held);
        (held.exponential, held.values[Parameter::Shape as usize]) = (true, Some(1.0));
        let (end, (low, high)) = (f64::from(curve.pace > 0.0), extremes(&self.series.y));
        let mut problem = Problem::<P> { model: Model::Logistic, ..self.problem() };
        let (last, middle) = (curve.at(end) - curve[BASELINE], curve.at(0.5) - curve[BASELINE]);
        let growth = (2.0 * (last / middle).ln()).clamp(0.1, 30.0);
        let mut best =
            problem.solve(exponential(curve.pace, last, growth, curve[BASELINE]), &held, TOLERANCE);
        if held.values[Parameter::Baseline as usize].is_none() {
            best = better(
                best,
                problem.solve(
                    exponential(-curve.pace, low - high, 2.0, 1.1 * high - 0.1 * low),
                    &held,
                    TOLERANCE,
                ),
            );
        }
        (best, held)
    }

    /// The loss of the best constant. Cumulative counts that rise at all are growth.
    fn flat_loss(&self) -> f64 {
        let Series { target, weights, total, noise, .. } = &self.series;
        let mean = dot(target, weights) / total;
        let squares =
            target.iter().zip(weights).map(|(y, weight)| weight * (y - mean) * (y - mean));
        if *noise == Noise::Counts { f64::INFINITY } else { squares.sum() }
    }

    fn conclude<const P: usize>(&mut self) -> Fit {
        let optimum = self.optimum::<P>();
        let (Optimum { mut best, held, dof, dispersion }, free) = (optimum, self.free_parameters());
        let mut covariance = self.problem().covariance(&best, &held, 0.0);
        // Very few readings could never reach the stricter level.
        let level = if dof < 6.0 { 0.95 } else { 0.99 };
        let statistic = (self.flat_loss() - best.local.loss) / (free - 1) as f64 / dispersion;
        let grows = self.quantiles.exceeded(statistic, level, free - 1, dof);
        let mut status = if !grows {
            Status::NoGrowth
        } else if best.converged {
            Status::Ok
        } else {
            Status::NotConverged
        };

        let (mut reported, mut spread) = (best.curve, covariance);
        let plainly_bounded = best.converged
            && dof >= 4.0
            && P == 3
            && best.curve[SLOWING].powi(2) > 64.0 * dispersion * covariance.0[SLOWING][SLOWING];
        let infinite = !(best.curve.get(Parameter::Capacity) * self.series.unit).is_finite();
        if grows && self.settings.capacity.is_none() && (infinite || !plainly_bounded) {
            let (limit, limit_held) = self.boundless(&optimum);
            if infinite
                || !self.quantiles.exceeded(
                    (limit.local.loss - best.local.loss) / dispersion,
                    0.95,
                    1,
                    dof,
                )
            {
                (status, reported, spread) = (
                    Status::Unsaturated,
                    limit.curve,
                    self.problem().covariance(&limit, &limit_held, 0.0),
                );
                if limit.local.loss < best.local.loss * (1.0 - 1e-9) {
                    (best, covariance) = (limit, spread);
                }
            }
        }

        let (series, loss) = (&self.series, best.local.loss);
        let (power, jacobian) = match series.noise {
            Noise::Additive => (2, 0.0),
            Noise::Multiplicative => {
                (0, 2.0 * (dot(&series.target, &series.weights) + series.total * series.unit.ln()))
            }
            Noise::Counts => (1, 0.0),
        };
        let mut fit =
            Fit { rss: loss * series.unit.abs().powi(power), ..Fit::failed(status, series) };
        if !matches!(status, Status::Ok | Status::Unsaturated) {
            return fit;
        }
        let (n, k) = (series.total, (free + 1) as f64);
        let log_variance = (std::f64::consts::TAU * (loss / n).max(f64::MIN_POSITIVE)).ln()
            + f64::from(power) * series.unit.abs().ln();
        fit.aicc = n * (log_variance + 1.0)
            + jacobian
            + if n > k + 1.0 { 2.0 * k * n / (n - k - 1.0) } else { f64::INFINITY };
        fit.sigma =
            dispersion.sqrt() * [1.0, series.unit.abs().sqrt(), series.unit.abs()][power as usize];
        (fit.curve, fit.dof, fit.unit) = (series.unscaled(best.curve), dof, series.unit);
        fit.covariance = std::array::from_fn(|j| {
            std::array::from_fn(
                |k| if j.max(k) < P { dispersion * covariance.0[j][k] } else { 0.0 },
            )
        });
        fit.estimates = Parameters::from_fn(|parameter| {
            series.scaling(parameter).0 + series.scaling(parameter).1 * reported.get(parameter)
        });
        fit.stderr = Parameters::from_fn(|parameter| match held.values[parameter as usize] {
            Some(_) => 0.0,
            None => {
                (dispersion * spread.variance(&reported.gradient(parameter))).abs().sqrt()
                    * series.scaling(parameter).1.abs()
            }
        });
        fit.estimates.capacity = self.settings.capacity.unwrap_or(fit.estimates.capacity);
        fit.estimates.baseline = self.settings.baseline.unwrap_or(fit.estimates.baseline);
        if status == Status::Unsaturated {
            let nan = f64::NAN;
            fit.estimates = Parameters {
                capacity: f64::INFINITY.copysign(series.unit),
                midpoint: nan,
                shape: nan,
                ..fit.estimates
            };
            fit.stderr = Parameters { capacity: nan, midpoint: nan, shape: nan, ..fit.stderr };
            if reported[HEIGHT] < 0.0 {
                // It is the floor that the data do not bound.
                (fit.estimates.baseline, fit.stderr.baseline) = (nan, nan);
            }
        }
        fit
    }
}
