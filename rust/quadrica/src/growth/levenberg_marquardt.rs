//! Levenberg and Marquardt's method on a curve's `P` coordinates, with some parameters held.
//!
//! Holding a parameter, or stopping a coordinate at a bound, conditions the step's covariance on a
//! linear constraint. The same conditioning gives the standard errors.

use super::Model;
use super::likelihood::{Columns, Local, local};
use super::richards::{Curve, GROWTH, HEIGHT, Parameter, SHAPE, SLOWING};
use super::series::Series;
use crate::Control;

pub(super) const SHAPES: (f64, f64) = (1e-3, 30.0);
/// The least rate, over the whole span of the data, that the formulas keep their digits at.
const SLOWEST: f64 = 1e-6;

/// What a fit may not change.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    /// By [`Parameter`], in scaled units.
    pub values: [Option<f64>; 5],
    /// The curve is an exponential.
    pub exponential: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Solution<const P: usize> {
    pub curve: Curve,
    pub local: Local<P>,
    pub converged: bool,
}

/// The inverse of an information matrix.
#[derive(Clone, Copy)]
pub(super) struct Covariance<const P: usize>(pub [[f64; P]; P]);

impl<const P: usize> Covariance<P> {
    /// By the sweep operator, with the diagonal first raised by the share `damping`.
    fn new(mut matrix: [[f64; P]; P], damping: f64) -> Self {
        (0..P).for_each(|j| matrix[j][j] = matrix[j][j] * (1.0 + damping) + 1e-100);
        for k in 0..P {
            let inverse = matrix[k][k].recip();
            let mut row = matrix[k].map(|x| x * inverse);
            row[k] = inverse;
            for other in &mut matrix {
                let factor = std::mem::take(&mut other[k]);
                (0..P).for_each(|j| other[j] -= factor * row[j]);
            }
            matrix[k] = row;
        }
        Self(matrix)
    }

    fn times(&self, vector: &[f64]) -> [f64; P] {
        self.0.map(|row| (0..P).map(|j| row[j] * vector[j]).sum())
    }

    pub fn variance(&self, gradient: &[f64; 5]) -> f64 {
        self.times(gradient).iter().zip(gradient).map(|(a, b)| a * b).sum()
    }

    /// Conditions on the value along `gradient`. Gives the least change that moves that value by 1.
    fn hold(&mut self, gradient: &[f64; 5]) -> [f64; P] {
        let (along, variance) = (self.times(gradient), self.variance(gradient));
        let response = along.map(|x| if variance > 0.0 { x / variance } else { 0.0 });
        for (row, along) in self.0.iter_mut().zip(along) {
            (0..P).for_each(|j| row[j] -= along * response[j]);
        }
        response
    }
}

fn axis(coordinate: usize) -> [f64; 5] {
    std::array::from_fn(|j| f64::from(j == coordinate))
}

/// One model on one series.
pub(super) struct Problem<'a, const P: usize> {
    pub series: &'a Series,
    pub model: Model,
    pub columns: &'a mut Columns,
    /// Once it is cancelled, solving stops where it is.
    pub control: Control<'a>,
}

impl<const P: usize> Problem<'_, P> {
    pub fn local(&mut self, curve: &Curve) -> Local<P> {
        if self.control.check().is_err() {
            return Local::UNKNOWN;
        }
        local(self.series, self.model, curve, self.columns)
    }

    /// The covariance of the coordinates, for a dispersion of 1.
    pub fn covariance(&self, at: &Solution<P>, held: &Held, damping: f64) -> Covariance<P> {
        let mut covariance = Covariance::new(at.local.information, damping.max(1e-15));
        for (parameter, value) in Parameter::ALL.into_iter().zip(held.values).take(P) {
            if value.is_some() {
                covariance.hold(&at.curve.gradient(parameter));
            }
        }
        if held.exponential {
            covariance.hold(&axis(SLOWING));
        }
        covariance
    }

    /// The curve with the held parameters at their values.
    pub fn restored(&self, mut curve: Curve, held: &Held) -> Curve {
        if held.exponential {
            curve[SLOWING] = 0.0;
        }
        // Each of these leaves the ones before it as they are.
        for parameter in [
            Parameter::Shape,
            Parameter::Baseline,
            Parameter::Rate,
            Parameter::Capacity,
            Parameter::Midpoint,
        ] {
            held.values[parameter as usize]
                .into_iter()
                .for_each(|value| curve.set(parameter, value));
        }
        curve.anchored()
    }

    /// How far each coordinate may go in one step: to its bound, or by a factor of ten.
    fn limits(&self, curve: &Curve, held: &Held) -> [(f64, f64); 5] {
        let [height, growth, slowing, _, shape] = curve.coordinates;
        let finite = held.values[Parameter::Capacity as usize]
            .or(held.values[Parameter::Midpoint as usize])
            .is_some();
        let least_slowing = if curve.is_anchored_last() && !finite { 0.0 } else { 0.1 * slowing };
        let floor = if self.model == Model::Gompertz { SLOWEST } else { 0.0 };
        [
            if height > 0.0 { (0.1 * height, f64::MAX) } else { (f64::MIN, 0.1 * height) },
            ((0.1 * growth).max(SLOWEST), (10.0 * growth + 1.0).min(1e9)),
            (least_slowing.max(floor), (10.0 * slowing + growth + 1.0).min(1e9)),
            (f64::MIN, f64::MAX),
            ((0.25 * shape).max(SHAPES.0), (4.0 * shape).min(SHAPES.1)),
        ]
    }

    /// The damped step within the limits, and the fall in loss that it promises.
    fn step(&self, at: &Solution<P>, held: &Held, damping: f64) -> (Curve, f64) {
        let (mut covariance, limits) =
            (self.covariance(at, held, damping), self.limits(&at.curve, held));
        let (mut step, mut stopped) = (covariance.times(&at.local.score), [false; 5]);
        stopped[SLOWING] = held.exponential;
        stopped[SHAPE] = held.values[SHAPE].is_some();
        let within = |j: usize, step: f64| (at.curve[j] + step).min(limits[j].1).max(limits[j].0);
        while let Some(j) = [SLOWING, GROWTH, SHAPE, HEIGHT]
            .into_iter()
            .find(|&j| j < P && !stopped[j] && within(j, step[j]) != at.curve[j] + step[j])
        {
            let (response, change) =
                (covariance.hold(&axis(j)), within(j, step[j]) - at.curve[j] - step[j]);
            (0..P).for_each(|k| step[k] += change * response[k]);
            stopped[j] = true;
        }
        let (mut next, curved) = (at.curve, Covariance(at.local.information).times(&step));
        (0..P).for_each(|j| next[j] = within(j, step[j]));
        (next, (0..P).map(|j| step[j] * (2.0 * at.local.score[j] - curved[j])).sum())
    }

    /// Descends from `start` until a step promises less than the share `tolerance` of the loss.
    pub fn solve(&mut self, start: Curve, held: &Held, tolerance: f64) -> Solution<P> {
        let curve = self.restored(start, held);
        let mut at = Solution { curve, local: self.local(&curve), converged: false };
        let (rounding, mut damping, mut crawling) = (1e-30 * self.series.total, 0.0, 0);
        for _ in 0..if at.local.loss.is_finite() { 200 } else { 0 } {
            if self.control.check().is_err() {
                break;
            }
            let (next, promise) = self.step(&at, held, damping);
            if (damping < 1e-3 && promise.abs() <= tolerance * at.local.loss + rounding)
                || crawling > 5
                || damping > 1e10
            {
                at.converged = true;
                break;
            }
            let curve = self.restored(next, held);
            let local = self.local(&curve);
            let gain = at.local.loss - local.loss;
            // Close to the minimum, the gain is less than the loss's rounding.
            let hidden =
                promise.abs() < 1e-12 * at.local.loss && gain.abs() < 1e-12 * at.local.loss;
            if gain > 0.0 || hidden {
                // A step function, or a ridge with no top, is approached without end.
                crawling = if gain < 1e-9 * local.loss && !hidden {
                    crawling + 1
                } else {
                    crawling + usize::from(hidden && damping > 0.0)
                };
                (at.curve, at.local) = (curve, local);
                if gain > 0.5 * promise || hidden {
                    damping = if damping > 1e-9 { 0.2 * damping } else { 0.0 };
                } else if gain < 0.2 * promise {
                    damping = (3.0 * damping).max(1e-5);
                }
            } else {
                damping = (8.0 * damping).max(1e-5);
            }
        }
        at
    }
}
