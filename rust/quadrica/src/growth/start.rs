//! Starting curves: one from the data's integrals, and a grid for when that leaves doubt.

use super::levenberg_marquardt::{Held, Problem, SHAPES, Solution};
use super::richards::{BASELINE, Curve, GROWTH, HEIGHT, Parameter, SHAPE, SLOWING};
use super::series::Series;
use super::{Model, Noise};
use crate::kernel::simd::extremes;

/// A logistic from its equation in integral form, `y = y₀ + a ∫y - (a/K) ∫y²`. That is a linear
/// regression like Hotelling's, but integrals average noise out where differences magnify it.
pub(super) fn from_integrals(series: &Series, baseline: f64) -> Curve {
    let (mut first, mut second, mut last) = (0.0, 0.0, (0.0, 0.0));
    let [mut f, mut s, mut y, mut ff, mut fs, mut ss, mut fy, mut sy] = [0.0; 8];
    for (&x, &reading) in series.x.iter().zip(&series.y).take(series.len) {
        let (value, half_step) = (reading - baseline, 0.5 * (x - last.0));
        first += half_step * (value + last.1);
        second += half_step * (value * value + last.1 * last.1);
        last = (x, value);
        (f, s, y) = (f + first, s + second, y + value);
        (ff, fs, ss) = (ff + first * first, fs + first * second, ss + second * second);
        (fy, sy) = (fy + first * value, sy + second * value);
    }
    let share = (series.len as f64).recip();
    (ff, fs, ss) = (ff - f * f * share, fs - f * s * share, ss - s * s * share);
    (fy, sy) = (fy - f * y * share, sy - s * y * share);
    let rate = (fy * ss - sy * fs) / (ff * ss - fs * fs);
    let capacity = (fy * ss - sy * fs) / (fy * fs - sy * ff);
    // The midpoint that gives the curve the data's area.
    let (fullness, steepness) = (first / capacity, rate.abs());
    let lead = ((-steepness * (1.0 - fullness)).exp_m1() / (-steepness * fullness).exp_m1()).ln()
        / steepness
        + 1.0
        - fullness;
    if fullness > 0.0 && fullness < 1.0 && steepness * (lead.abs() - 1.0) < 8.0 && rate * fy > 0.0 {
        return Curve::logistic(
            capacity,
            rate,
            if rate > 0.0 { lead } else { 1.0 - lead },
            baseline,
        );
    }
    let rate = if (fy / ff).is_finite() { fy / ff } else { 1.0 };
    let growth = rate.abs().clamp(0.1, 1e4);
    exponential(
        rate.signum(),
        first.abs().max(1e-3) * growth / -(-growth).exp_m1(),
        growth,
        baseline,
    )
}

/// The exponential that reaches `height` at the end of the data.
pub(super) fn exponential(pace: f64, height: f64, growth: f64, baseline: f64) -> Curve {
    Curve { anchor: f64::from(pace > 0.0), pace, coordinates: [height, growth, 0.0, baseline, 1.0] }
}

impl<const P: usize> Problem<'_, P> {
    /// Solves from a logistic, made into the nearest curve of this model that fits what is held.
    pub fn solve_from(&mut self, logistic: Curve, held: &Held, tolerance: f64) -> Solution<P> {
        let mut start = logistic.anchored();
        start[SHAPE] = match self.model {
            Model::Logistic => 1.0,
            Model::Gompertz => 0.0,
            Model::Richards => {
                if start[SHAPE] == 1.0 {
                    1.01
                } else {
                    start[SHAPE].clamp(SHAPES.0, SHAPES.1)
                }
            }
        };
        if let Some(capacity) = held.values[Parameter::Capacity as usize] {
            start = start
                .with_plateau(capacity)
                .filter(|_| start[HEIGHT] < 0.7 * capacity)
                .unwrap_or(start);
        }
        if start[SLOWING] == 0.0
            && (self.model == Model::Gompertz
                || held.values[Parameter::Capacity as usize].is_some())
        {
            start[SLOWING] = 0.1 * start[GROWTH];
        }
        self.solve(start, held, tolerance)
    }

    /// The best of the solutions from the most promising points on a grid of rates and midpoints.
    pub fn search(&mut self, held: &Held, tolerance: f64) -> Solution<P> {
        let (series, known) = (self.series, held.values[Parameter::Baseline as usize]);
        let (low, high) = extremes(&series.y);
        let baseline =
            known.unwrap_or(if series.noise == Noise::Additive { low } else { 0.5 * low });
        let capacity =
            held.values[Parameter::Capacity as usize].unwrap_or((high - baseline).max(1e-3));
        let mut logistic = Problem::<4> {
            series,
            model: Model::Logistic,
            columns: &mut *self.columns,
            control: self.control,
        };
        let mut scored = |curve: Curve| {
            let mut curve = curve.anchored();
            let local = logistic.local(&curve);
            let (i, g) = (local.information, local.score);
            // The height and the baseline are nearly linear, so one step settles them.
            let (mut up, mut lift) = (g[HEIGHT] / i[HEIGHT][HEIGHT], 0.0);
            if known.is_none() {
                let determinant =
                    i[HEIGHT][HEIGHT] * i[BASELINE][BASELINE] - i[HEIGHT][BASELINE].powi(2);
                up = (g[HEIGHT] * i[BASELINE][BASELINE] - g[BASELINE] * i[HEIGHT][BASELINE])
                    / determinant;
                lift = (g[BASELINE] - up * i[HEIGHT][BASELINE]) / i[BASELINE][BASELINE];
            }
            if held.values[Parameter::Capacity as usize].is_some()
                || !(up > -0.95 * curve[HEIGHT] && lift.is_finite())
            {
                return (local.loss, curve);
            }
            (curve[HEIGHT], curve[BASELINE]) = (curve[HEIGHT] + up, curve[BASELINE] + lift);
            let promised = local.loss - up * g[HEIGHT] - lift * g[BASELINE];
            (
                if series.noise == Noise::Additive {
                    promised
                } else {
                    logistic.local(&curve).loss
                },
                curve,
            )
        };

        // The best start at each rate: different rates lead to different minima.
        let mut starts = Vec::new();
        for pace in [1.0, -1.0].into_iter().take(if series.noise == Noise::Counts { 1 } else { 2 })
        {
            let (mut rate, step) = (2.0, best_break(series, pace));
            while rate < 12.0 * series.distinct_times.min(100) as f64 {
                let (count, margin) = ((3.0 + rate / 3.0).min(12.0), (2.0 / rate).min(0.5));
                let spaced = (0..=count as usize)
                    .map(|k| (1.0 + 2.0 * margin) * k as f64 / count.floor() - margin);
                let ends = [0, 1, 2, series.len.saturating_sub(3), series.len - 2]
                    .map(|i| series.x[i.min(series.len - 2)..][..2].iter().sum::<f64>() / 2.0);
                let midpoints =
                    spaced.chain(ends.into_iter().filter(|_| rate > 12.0)).chain([step]);
                let curves = midpoints.map(|midpoint| {
                    scored(Curve::logistic(capacity, pace * rate, midpoint, baseline))
                });
                starts.extend(
                    curves.filter(|start| start.0.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0)),
                );
                rate *= 3.0;
            }
        }
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        starts.truncate(5);
        let mut best = self.solve_from(
            starts.first().map_or(Curve::logistic(capacity, 4.0, 0.5, baseline), |start| start.1),
            held,
            1e-7,
        );
        for (_, start) in starts.into_iter().skip(1) {
            best = better(best, self.solve_from(start, held, 1e-7));
        }
        self.solve(best.curve, held, tolerance)
    }
}

/// The first, unless the second is clearly lower.
pub(super) fn better<const P: usize>(first: Solution<P>, second: Solution<P>) -> Solution<P> {
    let margin = if first.converged { 1.0 - 1e-10 } else { 1.0 + 1e-8 };
    if second.local.loss < first.local.loss * margin || first.local.loss.is_nan() {
        second
    } else {
        first
    }
}

/// The time of the step from zero that fits best.
fn best_break(series: &Series, pace: f64) -> f64 {
    let (mut sum, mut best) = (0.0, (0.0, 0.5));
    for count in 1..series.len {
        let (i, next) = if pace > 0.0 {
            (series.len - count, series.len - count - 1)
        } else {
            (count - 1, count)
        };
        sum += series.y[i];
        if sum * sum.abs() > best.0 * count as f64 {
            best = (sum * sum / count as f64, 0.5 * (series.x[i] + series.x[next]));
        }
    }
    best.1
}
