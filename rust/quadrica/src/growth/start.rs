//! Starting curves: one from the data's integrals, and a grid for when that leaves doubt.

use super::levenberg_marquardt::{Held, LEAST_SHAPE, MOST_SHAPE, Problem, Solution};
use super::likelihood::Local;
use super::richards::{BASELINE, Curve, DECELERATION, GROWTH, HEIGHT, Parameter, SHAPE};
use super::series::Series;
use super::{Model, Noise};
use crate::kernel::simd::extremes;

/// A midpoint more than this many time constants outside the data leaves them an exponential.
const FARTHEST_MIDPOINT: f64 = 8.0;
/// A starting exponential's growth over the data's span: not flat, and not too steep to evaluate.
const LEAST_GROWTH: f64 = 0.1;
const MOST_GROWTH: f64 = 1e4;
/// The least height or area of a start, since a curve of height 0 has no gradient in its rate.
const LEAST_HEIGHT: f64 = 1e-3;
/// Richards's curve starts beside the logistic, because at ν = 1 the formulas leave out the shape.
const NEARLY_LOGISTIC: f64 = 1.01;
/// Under this share of a known K, a start keeps its height and has its plateau moved.
const WELL_UNDER_CAPACITY: f64 = 0.7;
/// The deceleration, over the growth, given to an exponential start where K must be finite.
const MILD_DECELERATION: f64 = 0.1;

/// The grid's rates run from a gentle bend over the whole span, by a factor that the solver bridges
/// easily, to a rise between neighbouring readings.
const FIRST_RATE: f64 = 2.0;
const RATE_FACTOR: f64 = 3.0;
/// A logistic goes from 0.25% to 99.75% in this many time constants.
const RISE: f64 = 12.0;
/// Limits on the grid's size. Finer features are found from the best step.
const MOST_TIMES: usize = 100;
const MOST_MIDPOINTS: f64 = 12.0;
/// How many of the grid's points are descended from, and to a tolerance that is enough to rank them.
const FINALISTS: usize = 5;
const RANKING_TOLERANCE: f64 = 1e-7;
/// The rate of the start that is used if no point of the grid has a finite loss.
const FALLBACK_RATE: f64 = 4.0;
/// The most of its height that a linear step may take from a start, which must keep its sign.
const MOST_SHRINKAGE: f64 = 0.95;
/// Losses within these shares are the same minimum. A solution that converged is kept unless
/// another is lower by the first, and one that did not gives way to any within the second.
const CLEARLY_LOWER: f64 = 1e-10;
const NEARLY_AS_LOW: f64 = 1e-8;

/// Centred sums of products of the readings `y` and the integrals `u = ∫y` and `v = ∫y²`.
#[derive(Default)]
struct Integrals {
    uu: f64,
    uv: f64,
    vv: f64,
    uy: f64,
    vy: f64,
    /// `u` at the last reading.
    area: f64,
}

impl Integrals {
    /// By the trapezium rule.
    fn new(series: &Series, baseline: f64) -> Self {
        let mut sums = Self::default();
        let mut u = 0.0;
        let mut v = 0.0;
        let [mut sum_u, mut sum_v, mut sum_y] = [0.0; 3];
        let mut last_x = 0.0;
        let mut last_y = 0.0;
        for (&x, &reading) in series.x.iter().zip(&series.y).take(series.len) {
            let y = reading - baseline;
            let half_step = 0.5 * (x - last_x);
            u += half_step * (y + last_y);
            v += half_step * (y * y + last_y * last_y);
            last_x = x;
            last_y = y;
            sum_u += u;
            sum_v += v;
            sum_y += y;
            sums.uu += u * u;
            sums.uv += u * v;
            sums.vv += v * v;
            sums.uy += u * y;
            sums.vy += v * y;
        }
        let share = (series.len as f64).recip();
        Self {
            uu: sums.uu - sum_u * sum_u * share,
            uv: sums.uv - sum_u * sum_v * share,
            vv: sums.vv - sum_v * sum_v * share,
            uy: sums.uy - sum_u * sum_y * share,
            vy: sums.vy - sum_v * sum_y * share,
            area: u,
        }
    }
}

/// A logistic from its equation in integral form, `y = y₀ + a ∫y - (a/K) ∫y²`. That is a linear
/// regression like Hotelling's, but integrals average noise out where differences magnify it.
pub(super) fn from_integrals(series: &Series, baseline: f64) -> Curve {
    let Integrals { uu, uv, vv, uy, vy, area } = Integrals::new(series, baseline);
    let rate = (uy * vv - vy * uv) / (uu * vv - uv * uv);
    let capacity = (uy * vv - vy * uv) / (uy * uv - vy * uu);
    // The midpoint that gives the curve the data's area.
    let fullness = area / capacity;
    let steepness = rate.abs();
    let odds = (-steepness * (1.0 - fullness)).exp_m1() / (-steepness * fullness).exp_m1();
    let lead = odds.ln() / steepness + 1.0 - fullness;
    let is_near = steepness * (lead.abs() - 1.0) < FARTHEST_MIDPOINT;
    if fullness > 0.0 && fullness < 1.0 && is_near && rate * uy > 0.0 {
        let midpoint = if rate > 0.0 { lead } else { 1.0 - lead };
        return Curve::logistic(capacity, rate, midpoint, baseline);
    }
    // Without its last term, the regression gives an exponential.
    let rate = if (uy / uu).is_finite() { uy / uu } else { 1.0 };
    let growth = rate.abs().clamp(LEAST_GROWTH, MOST_GROWTH);
    let height = area.abs().max(LEAST_HEIGHT) * growth / -(-growth).exp_m1();
    exponential(rate.signum(), height, growth, baseline)
}

/// The exponential that reaches `height` at the end of the data.
pub(super) fn exponential(time_scale: f64, height: f64, growth: f64, baseline: f64) -> Curve {
    Curve {
        reference_time: f64::from(time_scale > 0.0),
        time_scale,
        coordinates: [height, growth, 0.0, baseline, 1.0],
    }
}

impl<const P: usize> Problem<'_, P> {
    /// Solves from a logistic, made into the nearest curve of this model that fits what is held.
    pub fn solve_from(&mut self, logistic: Curve, held: &Held, tolerance: f64) -> Solution<P> {
        let mut start = logistic.recentred();
        start[SHAPE] = match self.model {
            Model::Logistic => 1.0,
            Model::Gompertz => 0.0,
            Model::Richards => {
                if start[SHAPE] == 1.0 {
                    NEARLY_LOGISTIC
                } else {
                    start[SHAPE].clamp(LEAST_SHAPE, MOST_SHAPE)
                }
            }
        };
        if let Some(capacity) = held[Parameter::Capacity] {
            start = start
                .with_plateau(capacity)
                .filter(|_| start[HEIGHT] < WELL_UNDER_CAPACITY * capacity)
                .unwrap_or(start);
        }
        if start[DECELERATION] == 0.0
            && (self.model == Model::Gompertz || held[Parameter::Capacity].is_some())
        {
            start[DECELERATION] = MILD_DECELERATION * start[GROWTH];
        }
        self.solve(start, held, tolerance)
    }

    /// The best of the solutions from the most promising points on a grid of rates and midpoints.
    pub fn grid_search(&mut self, held: &Held, tolerance: f64) -> Solution<P> {
        let mut logistic = Problem::<4> {
            series: self.series,
            model: Model::Logistic,
            columns: &mut *self.columns,
            control: self.control,
        };
        let starts = logistic.grid_starts(held);
        let solutions =
            starts.into_iter().map(|start| self.solve_from(start, held, RANKING_TOLERANCE));
        let best = solutions.reduce(better).expect("there is always a start");
        self.solve(best.curve, held, tolerance)
    }
}

/// A point of the grid.
struct Start {
    curve: Curve,
    loss: f64,
}

impl Problem<'_, 4> {
    /// The best start at each of the best rates: different rates lead to different minima.
    fn grid_starts(&mut self, held: &Held) -> Vec<Curve> {
        let series = self.series;
        let (low, high) = extremes(&series.y);
        let under_readings = if series.noise == Noise::Additive { low } else { 0.5 * low };
        let baseline = held[Parameter::Baseline].unwrap_or(under_readings);
        let capacity = held[Parameter::Capacity].unwrap_or((high - baseline).max(LEAST_HEIGHT));
        let directions: &[f64] = if series.noise == Noise::Counts { &[1.0] } else { &[1.0, -1.0] };
        let mut starts = Vec::new();
        for &direction in directions {
            let step = best_break(series, direction);
            let mut rate = FIRST_RATE;
            while rate < RISE * series.distinct_times.min(MOST_TIMES) as f64 {
                let best = midpoints(series, rate)
                    .chain([step])
                    .map(|midpoint| Curve::logistic(capacity, direction * rate, midpoint, baseline))
                    .map(|curve| self.levelled(curve.recentred(), held))
                    .filter(|start| start.loss.is_finite())
                    .min_by(|a, b| a.loss.total_cmp(&b.loss));
                starts.extend(best);
                rate *= RATE_FACTOR;
            }
        }
        if starts.is_empty() {
            return vec![Curve::logistic(capacity, FALLBACK_RATE, 0.5, baseline)];
        }
        starts.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        starts.iter().take(FINALISTS).map(|start| start.curve).collect()
    }

    /// The height and the baseline are nearly linear, so one Gauss-Newton step settles them.
    fn levelled(&mut self, mut curve: Curve, held: &Held) -> Start {
        let Local { loss, score, information, .. } = self.local(&curve);
        let of_height = information[HEIGHT][HEIGHT];
        let of_baseline = information[BASELINE][BASELINE];
        let of_both = information[HEIGHT][BASELINE];
        let mut up = score[HEIGHT] / of_height;
        let mut lift = 0.0;
        if held[Parameter::Baseline].is_none() {
            let determinant = of_height * of_baseline - of_both.powi(2);
            up = (score[HEIGHT] * of_baseline - score[BASELINE] * of_both) / determinant;
            lift = (score[BASELINE] - up * of_both) / of_baseline;
        }
        let is_usable = up > -MOST_SHRINKAGE * curve[HEIGHT] && lift.is_finite();
        if held[Parameter::Capacity].is_some() || !is_usable {
            return Start { curve, loss };
        }
        curve[HEIGHT] += up;
        curve[BASELINE] += lift;
        let loss = match self.series.noise {
            Noise::Additive => loss - up * score[HEIGHT] - lift * score[BASELINE],
            _ => self.local(&curve).loss,
        };
        Start { curve, loss }
    }
}

/// Midpoints about three time constants apart, from two before the data to two after. A steep curve
/// is also tried in the first and last gaps between readings, where it fits one or two of them.
fn midpoints(series: &Series, rate: f64) -> impl Iterator<Item = f64> {
    let count = (3.0 + rate / 3.0).min(MOST_MIDPOINTS).floor();
    let margin = (2.0 / rate).min(0.5);
    let spaced =
        (0..=count as usize).map(move |k| (1.0 + 2.0 * margin) * k as f64 / count - margin);
    let last_gap = series.len - 2;
    let ends = [0, 1, 2, last_gap.saturating_sub(1), last_gap]
        .map(|gap| series.x[gap.min(last_gap)..][..2].iter().sum::<f64>() / 2.0);
    spaced.chain(ends.into_iter().filter(move |_| rate > RISE))
}

/// The first, unless the second is clearly lower.
pub(super) fn better<const P: usize>(first: Solution<P>, second: Solution<P>) -> Solution<P> {
    let margin = if first.converged { 1.0 - CLEARLY_LOWER } else { 1.0 + NEARLY_AS_LOW };
    if second.local.loss < first.local.loss * margin || first.local.loss.is_nan() {
        second
    } else {
        first
    }
}

/// The time of the step from zero that fits best.
fn best_break(series: &Series, direction: f64) -> f64 {
    let mut sum = 0.0;
    let mut best_gain = 0.0;
    let mut best_time = 0.5;
    for count in 1..series.len {
        let i = if direction > 0.0 { series.len - count } else { count - 1 };
        let next = if direction > 0.0 { i - 1 } else { i + 1 };
        sum += series.y[i];
        if sum * sum.abs() > best_gain * count as f64 {
            best_gain = sum * sum / count as f64;
            best_time = 0.5 * (series.x[i] + series.x[next]);
        }
    }
    best_time
}
