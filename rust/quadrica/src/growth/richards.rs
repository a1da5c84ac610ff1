//! A curve as the solver sees it, and the parameters that people read from it.

use std::f64::consts::LN_2;
use std::ops::{Index, IndexMut, Range};

use pulp::Simd;

use super::Model;
use crate::kernel::elementary::{at_least, exp, ln};

/// Where each coordinate is in a gradient. A model with `P` of them has the first `P`.
pub(super) const HEIGHT: usize = 0;
pub(super) const GROWTH: usize = 1;
pub(super) const DECELERATION: usize = 2;
pub(super) const BASELINE: usize = 3;
pub(super) const SHAPE: usize = 4;

/// This many time constants from its reference time, any curve has levelled or overflowed.
const LEVEL_AFTER: f64 = 1e4;
/// The least base of Richards's power, so that its inverse times a height is finite.
const LEAST_BASE: f64 = 1e-260;
/// Under this share of its height a curve is taken as 0, so that no square is subnormal.
const LEAST_RELATIVE_HEIGHT: f64 = 1e-130;
/// Growth over deceleration is 1 at the steepest point. Within this range, moving there gains little.
const NEAR_STEEPEST: Range<f64> = 0.25..4.0;

/// One of the parameters that a fit reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the fields of Parameters")]
pub enum Parameter {
    Capacity,
    Rate,
    Midpoint,
    Baseline,
    Shape,
}

impl Parameter {
    /// All of them, in the order of [`Parameters`].
    pub const ALL: [Self; 5] =
        [Self::Capacity, Self::Rate, Self::Midpoint, Self::Baseline, Self::Shape];
}

/// One value for each reported parameter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parameters {
    /// K: the height of the plateau above the baseline.
    pub capacity: f64,
    /// a: negative for a falling curve.
    pub rate: f64,
    /// The time at which the curve is at K/2.
    pub midpoint: f64,
    /// The level that the curve rises from.
    pub baseline: f64,
    /// ν: 1 for the logistic, and 0 for Gompertz's curve.
    pub shape: f64,
}

impl Parameters {
    pub(super) const UNKNOWN: Self = Self {
        capacity: f64::NAN,
        rate: f64::NAN,
        midpoint: f64::NAN,
        baseline: f64::NAN,
        shape: f64::NAN,
    };

    /// The values, in the order of the fields.
    pub fn to_array(self) -> [f64; 5] {
        [self.capacity, self.rate, self.midpoint, self.baseline, self.shape]
    }

    /// The value of one parameter.
    pub fn get(self, parameter: Parameter) -> f64 {
        self.to_array()[parameter as usize]
    }

    pub(super) fn from_fn(value: impl FnMut(Parameter) -> f64) -> Self {
        let [capacity, rate, midpoint, baseline, shape] = Parameter::ALL.map(value);
        Self { capacity, rate, midpoint, baseline, shape }
    }
}

/// A curve by its state at the time `reference_time`. With `x = (t - reference_time) · time_scale`,
/// and `a = ν·growth + deceleration`, it is
/// `baseline + height · (1 - ν·growth·(1 - e^(-ax))/a)^(-1/ν)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Curve {
    /// The time at which the coordinates hold.
    pub reference_time: f64,
    /// Takes time to the curve's own, in which it rises. Negative for a falling curve.
    pub time_scale: f64,
    /// The height above the baseline, the relative growth, the relative fall in that growth (0 for
    /// an exponential), the baseline, and the shape ν.
    pub coordinates: [f64; 5],
}

impl Index<usize> for Curve {
    type Output = f64;

    fn index(&self, coordinate: usize) -> &f64 {
        &self.coordinates[coordinate]
    }
}

impl IndexMut<usize> for Curve {
    fn index_mut(&mut self, coordinate: usize) -> &mut f64 {
        &mut self.coordinates[coordinate]
    }
}

#[pulp::with_simd(at_each = crate::kernel::simd::arch())]
#[inline(always)]
fn at_each_with<'a, S: Simd>(_simd: S, curve: &'a Curve, t: &'a [f64], out: &'a mut [f64]) {
    #[inline(always)]
    fn fill(curve: Curve, model: Model, t: &[f64], out: &mut [f64]) {
        for (out, &t) in out.iter_mut().zip(t) {
            *out = std::hint::select_unpredictable(t.is_nan(), t, curve.anywhere(model, t).0);
        }
    }
    // One loop for each model, so that each vectorises.
    match curve.model() {
        Model::Logistic => fill(*curve, Model::Logistic, t, out),
        Model::Gompertz => fill(*curve, Model::Gompertz, t, out),
        Model::Richards => fill(*curve, Model::Richards, t, out),
    }
}

/// `f(x)/x` for an `f` with slope 1 at 0.
fn ratio(f: fn(f64) -> f64, x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { f(x) / x }
}

impl Curve {
    pub(super) const UNKNOWN: Self =
        Self { reference_time: f64::NAN, time_scale: f64::NAN, coordinates: [f64::NAN; 5] };

    /// The logistic with these parameters.
    pub(super) fn logistic(capacity: f64, rate: f64, midpoint: f64, baseline: f64) -> Self {
        let half = 0.5 * rate.abs();
        Self {
            reference_time: midpoint,
            time_scale: rate.signum(),
            coordinates: [0.5 * capacity, half, half, baseline, 1.0],
        }
    }

    /// The value at `t`.
    pub fn at(&self, t: f64) -> f64 {
        self.value_and_gradient(t).0
    }

    fn model(&self) -> Model {
        match self[SHAPE] {
            0.0 => Model::Gompertz,
            1.0 => Model::Logistic,
            _ => Model::Richards,
        }
    }

    /// The value at each of the times `t`.
    pub(super) fn at_each(&self, t: &[f64], out: &mut [f64]) {
        at_each(self, t, out);
    }

    pub(super) fn value_and_gradient(&self, t: f64) -> (f64, [f64; 5]) {
        if t.is_nan() { (t, [t; 5]) } else { self.anywhere(self.model(), t) }
    }

    #[inline(always)]
    fn anywhere(&self, model: Model, t: f64) -> (f64, [f64; 5]) {
        // Beyond this the curve is level, and an infinite time would make the gradient NaN.
        let x = (t - self.reference_time) * self.time_scale;
        let far = LEVEL_AFTER / self.rate();
        let x = if x.abs() > far { far.copysign(x) } else { x };
        let own = Self { reference_time: 0.0, time_scale: 1.0, ..*self };
        let (value, gradient) = own.evaluate::<pulp::Scalar>(model, self.rate().recip(), x);
        (value, if gradient[HEIGHT] == 0.0 { [0.0, 0.0, 0.0, 1.0, 0.0] } else { gradient })
    }

    /// The value at `t`, and its gradient in the coordinates. `inverse` is one over the rate.
    #[inline(always)]
    pub(super) fn evaluate<S: Simd>(&self, model: Model, inverse: f64, t: f64) -> (f64, [f64; 5]) {
        let [height, growth, deceleration, baseline, shape] = self.coordinates;
        let rate = self.rate();
        let x = (t - self.reference_time) * self.time_scale;
        let decay = exp::<S>(-rate * x);
        let elapsed = (1.0 - decay) * inverse;
        let by_rate = (x * decay - elapsed) * inverse;
        let base = at_least((deceleration + shape * growth * decay) * inverse, LEAST_BASE);
        let (relative, over_base, log_base) = match model {
            Model::Logistic => (1.0 / base, 1.0 / base, 0.0),
            Model::Gompertz => (exp::<S>(growth * elapsed), 1.0, 0.0),
            Model::Richards => (exp::<S>(-ln::<S>(base) / shape), 1.0 / base, ln::<S>(base)),
        };
        // Far before the rise, what is left of the curve would only be slow subnormal numbers.
        let relative = if relative > LEAST_RELATIVE_HEIGHT { relative } else { 0.0 };
        let above = height * relative;
        let by_deceleration = growth * (by_rate * over_base);
        let by_growth = (elapsed + shape * growth * by_rate) * over_base;
        let by_shape = if model == Model::Richards {
            (log_base / shape + growth * by_growth) / shape
        } else {
            0.0
        };
        (
            baseline + above,
            [relative, above * by_growth, above * by_deceleration, 1.0, above * by_shape],
        )
    }

    /// `a`, in the curve's own time.
    #[inline(always)]
    pub(super) fn rate(&self) -> f64 {
        self[SHAPE] * self[GROWTH] + self[DECELERATION]
    }

    /// `ln(K / height)`.
    fn headroom(&self) -> f64 {
        let odds = self[GROWTH] / self[DECELERATION];
        if odds.is_finite() { odds * ratio(f64::ln_1p, self[SHAPE] * odds) } else { odds }
    }

    /// How far the midpoint is from the reference time, in the curve's own time.
    fn to_midpoint(self) -> f64 {
        let odds_there =
            if self[SHAPE] == 1.0 { 1.0 } else { LN_2 * ratio(f64::exp_m1, self[SHAPE] * LN_2) };
        (self[GROWTH] / self[DECELERATION] / odds_there).ln() / self.rate()
    }

    pub(super) fn get(&self, parameter: Parameter) -> f64 {
        match parameter {
            Parameter::Capacity if self[SHAPE] == 1.0 => {
                self[HEIGHT] * self.rate() / self[DECELERATION]
            }
            Parameter::Capacity => self[HEIGHT] * self.headroom().exp(),
            Parameter::Rate => self.rate() * self.time_scale,
            Parameter::Midpoint => self.reference_time + self.to_midpoint() / self.time_scale,
            Parameter::Baseline => self[BASELINE],
            Parameter::Shape => self[SHAPE],
        }
    }

    /// The gradient of a parameter in the coordinates.
    pub(super) fn gradient(&self, parameter: Parameter) -> [f64; 5] {
        let [height, growth, deceleration, _, shape] = self.coordinates;
        let rate = self.rate();
        // Only Richards's model uses the last entry, and its shape is never exactly 0 or, here, 1.
        let shaped =
            |value: &dyn Fn() -> f64| if shape == 0.0 || shape == 1.0 { 0.0 } else { value() };
        match parameter {
            Parameter::Capacity => {
                let by_shape = shaped(&|| (growth / rate - self.headroom()) / shape);
                let capacity = self.get(parameter);
                [1.0 / height, 1.0 / rate, -growth / (deceleration * rate), 0.0, by_shape]
                    .map(|x| x * capacity)
            }
            Parameter::Rate => [0.0, shape, 1.0, 0.0, growth].map(|x| x * self.time_scale),
            Parameter::Midpoint => {
                let x = self.to_midpoint();
                let by_shape =
                    shaped(&|| 1.0 / shape + LN_2 / (-shape * LN_2).exp_m1() - x * growth);
                [0.0, 1.0 / growth - x * shape, -1.0 / deceleration - x, 0.0, by_shape]
                    .map(|x| x / (rate * self.time_scale))
            }
            Parameter::Baseline => [0.0, 0.0, 0.0, 1.0, 0.0],
            Parameter::Shape => [0.0, 0.0, 0.0, 0.0, 1.0],
        }
    }

    /// Changes one parameter, and leaves K, a and the baseline as they are.
    pub(super) fn set(&mut self, parameter: Parameter, value: f64) {
        let now = self.get(parameter);
        match parameter {
            Parameter::Capacity => self[HEIGHT] *= value / now,
            Parameter::Rate => {
                [GROWTH, DECELERATION].into_iter().for_each(|j| self[j] *= (value / now).abs())
            }
            Parameter::Midpoint => self.reference_time += value - now,
            Parameter::Baseline => self[BASELINE] = value,
            Parameter::Shape => self[SHAPE] = value,
        }
    }

    /// Changes K by moving only the plateau, if K is above the height at the reference time.
    pub(super) fn with_plateau(mut self, capacity: f64) -> Option<Self> {
        let headroom = (capacity / self[HEIGHT]).ln();
        self[DECELERATION] = self[GROWTH] / (headroom * ratio(f64::exp_m1, self[SHAPE] * headroom));
        (headroom > 0.0).then_some(self)
    }

    /// The same curve, with its reference time near its steepest point within the times 0 to 1. There its
    /// coordinates act most nearly linearly.
    pub(super) fn recentred(mut self) -> Self {
        let odds = self[GROWTH] / self[DECELERATION];
        let inside = (0.0..=1.0).contains(&self.reference_time);
        if inside && NEAR_STEEPEST.contains(&odds) {
            return self;
        }
        let target =
            (self.reference_time + odds.ln() / self.rate() / self.time_scale).clamp(0.0, 1.0);
        if target != self.reference_time {
            let decay = (-self.rate() * (target - self.reference_time) * self.time_scale).exp();
            let base = (self[DECELERATION] + self[SHAPE] * self[GROWTH] * decay) / self.rate();
            self[HEIGHT] *= self.value_and_gradient(target).1[HEIGHT];
            self[GROWTH] = self[GROWTH] * decay / base;
            self[DECELERATION] /= base;
            self.reference_time = target;
        }
        self
    }

    /// Whether the reference time is at the end of the data toward which the curve rises.
    pub(super) fn is_referred_to_last(&self) -> bool {
        self.reference_time == f64::from(self.time_scale > 0.0)
    }
}
