//! The calls that fit one curve. Each loads a `series`, finds its `optimum`, decides the `status`,
//! and makes a `report` in the caller's units.

use super::fit::{Fit, Status};
use super::levenberg_marquardt::Problem;
use super::likelihood::Columns;
use super::richards::Parameter;
use super::series::Series;
use super::significance::{CriticalValues, check_level};
use super::{Model, Noise, Settings};
use crate::error::ensure_range;
use crate::kernel::simd::extremes;
use crate::{Control, Result};

/// A known K must be within this factor of the readings, so that squares of it stay in range.
const CAPACITY_REACH: f64 = 1e50;
/// Burnham and Anderson's gap in AICc, past which the worse model has essentially no support.
const DECISIVE_AICC: f64 = 10.0;
/// Baselines that differ by less than this share of the readings' range count as the same. When
/// both fits are exact, rounding alone can favour either.
const SAME_BASELINE: f64 = 1e-3;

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
    pub(super) critical: CriticalValues,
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
            critical: CriticalValues::default(),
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
            Some(status) => Fit::blank(status, &self.series, self.settings.noise),
            None => by_size!(self.solve()),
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
        check_level(level)?;
        let fit = self.fit(t, y, weights)?;
        let ends = match fit.status {
            Status::Ok | Status::Unsaturated => by_size!(self.profile(&fit, parameter, level)),
            _ => [f64::NAN; 2],
        };
        self.control.check().map(|()| ends)
    }

    /// The fitted baseline, if one fits far better than the baseline that `fit` was given. A blank that
    /// was not subtracted biases every parameter, yet leaves a plausible curve.
    ///
    /// The settings and the readings are those that `fit` came from. Only additive noise is checked.
    pub fn better_baseline(
        &self,
        fit: &Fit,
        t: &[f64],
        y: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<Option<f64>> {
        let settings = self.settings;
        if fit.aicc.is_nan() || settings.noise != Noise::Additive || settings.baseline.is_none() {
            return Ok(None);
        }
        let mut freed = Self::new(&Settings { baseline: None, ..settings })?.under(self.control);
        let free = freed.fit(t, y, weights)?;
        let readings: Vec<f64> = y.iter().copied().filter(|y| y.is_finite()).collect();
        let (low, high) = extremes(&readings);
        let shift = (free.estimates.baseline - fit.estimates.baseline).abs();
        let is_far_better =
            free.aicc < fit.aicc - DECISIVE_AICC && shift > SAME_BASELINE * (high - low);
        Ok(is_far_better.then_some(free.estimates.baseline))
    }

    pub(super) fn free_parameters(&self) -> usize {
        let Settings { model, capacity, baseline, .. } = self.settings;
        2 + usize::from(capacity.is_none())
            + usize::from(baseline.is_none())
            + usize::from(model == Model::Richards)
    }

    /// Gives a status if there is nothing to fit.
    fn load(&mut self, t: &[f64], y: &[f64], weights: Option<&[f64]>) -> Result<Option<Status>> {
        let noise = self.settings.noise;
        let free = self.free_parameters();
        self.series.load(t, y, weights, (noise == Noise::Multiplicative).then_some(0.0))?;
        if noise == Noise::Counts {
            self.series.ensure_cumulative(self.settings.baseline.unwrap_or(f64::MIN))?;
        }
        if self.series.distinct_times < free || self.series.total <= free as f64 {
            return Ok(Some(Status::TooFewPoints));
        }
        if self.series.is_constant() {
            return Ok(Some(Status::NoGrowth));
        }
        self.series.prepare(self.settings);
        if let Some(capacity) = self.settings.capacity {
            let near = (1.0 / CAPACITY_REACH..CAPACITY_REACH)
                .contains(&(capacity / self.series.unit).abs());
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

    fn solve<const P: usize>(&mut self) -> Fit {
        let optimum = self.optimum::<P>();
        let verdict = self.verdict(&optimum);
        self.report(&optimum, &verdict)
    }
}
