//! Hotelling's regression: the logistic's relative growth, `a (1 - y/K)`, is linear in `y`.
//!
//! The forward difference that stands for the growth is biased, so this is a named method and a
//! diagnostic, and not the default fit.

use super::fitting::{Fit, Fitter, Status};
use super::richards::{Curve, Parameters};
use super::{Model, Noise, Settings};
use crate::error::ensure_range;
use crate::kernel::elementary::power_of_two;
use crate::kernel::simd::{dot, extremes, sum};
use crate::{Error, Result};

/// The result of Hotelling's method.
#[derive(Clone, Debug)]
pub struct Hotelling {
    /// The curve. The standard errors are the regression's, and it has none for the midpoint.
    pub fit: Fit,
    /// `m` from the time at which the series crosses K/2, or NaN if it does not.
    pub m_crossing: f64,
    /// `m` as the mean of `(K/y - 1) e^(at)`, or NaN if there is no time to take it at.
    pub m_mean: f64,
    /// Each reading but the last, less the baseline.
    pub levels: Vec<f64>,
    /// The relative growth from each of those to the next.
    pub growths: Vec<f64>,
}

/// Fits one curve by Hotelling's method; see [`Fitter::hotelling`].
pub fn hotelling(t: &[f64], y: &[f64], settings: &Settings) -> Result<Hotelling> {
    Fitter::new(settings)?.hotelling(t, y, None, None)
}

/// The slope of `y` on `x`, with the mean of each, and the sum of squares of `x` about its own.
fn regress(x: &[f64], y: &[f64]) -> (f64, [f64; 2], f64) {
    let means = [x, y].map(|values| sum(values) / values.len() as f64);
    let [x, y] = [(x, means[0]), (y, means[1])]
        .map(|(values, mean)| values.iter().map(|v| v - mean).collect::<Vec<_>>());
    (dot(&x, &y) / dot(&x, &x), means, dot(&x, &x))
}

impl Fitter<'_> {
    /// Whether the settings suit Hotelling's method.
    pub fn check_hotelling(&self) -> Result<f64> {
        let capacity = self.settings.capacity.unwrap_or(1.0);
        ensure_range("capacity", capacity, capacity > 0.0, "positive for Hotelling's method")?;
        match self.settings {
            Settings {
                model: Model::Logistic,
                noise: Noise::Additive,
                baseline: Some(baseline),
                ..
            } => Ok(baseline),
            _ => Err(Error::HotellingOptions),
        }
    }

    /// Regresses `(yᵢ₊₁ - yᵢ)/(yᵢ Δt)` on `yᵢ`. Readings at one time are first averaged, by weight.
    /// `m_mean` is taken at `m_times`, by default all those with `y < K`.
    pub fn hotelling(
        &mut self,
        t: &[f64],
        y: &[f64],
        weights: Option<&[f64]>,
        m_times: Option<&[f64]>,
    ) -> Result<Hotelling> {
        let baseline = self.check_hotelling()?;
        self.series.load(t, y, weights, Some(baseline))?;
        self.series.merge_repeats();
        let (series, known) = (&self.series, self.settings.capacity);
        let mut named = vec![false; series.len];
        for time in m_times.into_iter().flatten() {
            let at = series.x.partition_point(|t| t < time);
            if series.x.get(at) != Some(time) {
                return Err(Error::NoReadingAt { time: *time });
            }
            named[at] = true;
        }
        let (low, high) = extremes(&series.y);
        // In these units, squares stay in range.
        let unit = power_of_two(high - baseline);
        let tick = power_of_two(series.x.last().map_or(1.0, |last| last - series.origin));
        let (t, y): (Vec<f64>, Vec<f64>) = series
            .x
            .iter()
            .zip(&series.y)
            .map(|(t, y)| ((t - series.origin) / tick, (y - baseline) / unit))
            .unzip();
        let count = y.len().saturating_sub(1);
        let growths: Vec<f64> =
            (0..count).map(|i| (y[i + 1] - y[i]) / (y[i] * (t[i + 1] - t[i]))).collect();
        let (levels, dof) = (&y[..count], count as f64 - if known.is_some() { 1.0 } else { 2.0 });
        let mut fit =
            Fit::failed(if dof < 1.0 { Status::TooFewPoints } else { Status::NoGrowth }, series);
        let (mut m_crossing, mut m_mean) = (f64::NAN, f64::NAN);

        'fit: {
            if dof < 1.0 || high - low <= 4.0 * f64::EPSILON * high.abs() {
                break 'fit;
            }
            let logs: Vec<f64> = y.iter().map(|y| y.ln()).collect();
            let (trend, [mean_time, mean_log], spread_of_t) = regress(&t, &logs);
            let left: f64 = t
                .iter()
                .zip(&logs)
                .map(|(t, log)| (log - mean_log - trend * (t - mean_time)).powi(2))
                .sum();
            let trend_stderr = (left / (count as f64 - 1.0) / spread_of_t).sqrt();
            if !self.quantiles.exceeded((trend / trend_stderr).powi(2), 0.95, 1, count as f64 - 1.0)
            {
                break 'fit;
            }
            let (mut slope, [mean_level, mean_growth], spread) = regress(levels, &growths);
            let mut rate = mean_growth - slope * mean_level;
            let room: Vec<f64> =
                levels.iter().map(|y| 1.0 - y * unit / known.unwrap_or(1.0)).collect();
            if let Some(capacity) = known {
                rate = dot(&room, &growths) / dot(&room, &room);
                slope = -rate * unit / capacity;
            }
            let squares: f64 = levels
                .iter()
                .zip(&growths)
                .map(|(y, growth)| (growth - rate - slope * y).powi(2))
                .sum();
            let (variance, capacity) = (squares / dof + (1e-14 * rate).powi(2), -rate / slope);
            let stderr_at = |level: f64| {
                (variance * (1.0 / count as f64 + (level - mean_level).powi(2) / spread)).sqrt()
            };
            let bounded = known.is_some()
                || self.quantiles.exceeded(slope * slope * spread / variance, 0.95, 1, dof);
            if bounded && capacity > 0.0 && rate * trend > 0.0 {
                let crossing =
                    (0..count).find(|&i| (y[i] < 0.5 * capacity) != (y[i + 1] < 0.5 * capacity));
                let crossing = crossing.map(|i| {
                    t[i] + (t[i + 1] - t[i]) * (0.5 * capacity - y[i]) / (y[i + 1] - y[i])
                });
                let chosen = (0..=count)
                    .filter(|&i| if m_times.is_some() { named[i] } else { y[i] < capacity });
                let terms: Vec<f64> =
                    chosen.map(|i| (capacity / y[i] - 1.0) * (rate * t[i]).exp()).collect();
                (m_crossing, m_mean) = (
                    crossing.map_or(f64::NAN, |time| (rate * time).exp()),
                    sum(&terms) / terms.len() as f64,
                );
                let midpoint = series.origin + tick * crossing.unwrap_or(m_mean.ln() / rate);
                let rate = rate / tick;
                if !midpoint.is_finite() {
                    break 'fit;
                }
                let capacity_stderr =
                    if known.is_some() { 0.0 } else { unit * stderr_at(capacity) / slope.abs() };
                let rate_stderr = if known.is_some() {
                    (variance / dot(&room, &room)).sqrt()
                } else {
                    stderr_at(0.0)
                };
                fit.estimates =
                    Parameters { capacity: capacity * unit, rate, midpoint, baseline, shape: 1.0 };
                fit.stderr = Parameters {
                    capacity: capacity_stderr,
                    rate: rate_stderr / tick,
                    midpoint: f64::NAN,
                    baseline: 0.0,
                    shape: 0.0,
                };
                (fit.status, fit.curve) =
                    (Status::Ok, Curve::logistic(capacity * unit, rate, midpoint, baseline));
            } else if known.is_some() {
                break 'fit;
            } else {
                let (trend, trend_stderr) = (trend / tick, trend_stderr / tick);
                let coordinates = [unit * mean_log.exp(), trend.abs(), 0.0, baseline, 1.0];
                fit.estimates =
                    Parameters { capacity: f64::INFINITY, rate: trend, baseline, ..fit.estimates };
                fit.stderr = Parameters { rate: trend_stderr, baseline: 0.0, ..fit.stderr };
                (fit.status, fit.curve) = (
                    Status::Unsaturated,
                    Curve {
                        anchor: series.origin + tick * mean_time,
                        pace: trend.signum(),
                        coordinates,
                    },
                );
            }
            fit.dof = dof;
            fit.rss =
                series.x.iter().zip(&series.y).map(|(&t, y)| (y - fit.curve.at(t)).powi(2)).sum();
        }
        Ok(Hotelling {
            fit,
            m_crossing,
            m_mean,
            levels: levels.iter().map(|y| y * unit).collect(),
            growths: growths.iter().map(|growth| growth / tick).collect(),
        })
    }
}
