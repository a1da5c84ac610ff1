//! Sigmoid growth curves by maximum likelihood, with no starting values.
//!
//! All three models are Richards's, `y = baseline + K (1 + m e^(-at))^(-1/ν)`: the logistic has
//! ν = 1, and Gompertz's is the limit at ν = 0. The solver works in the curve's height, growth and
//! deceleration at one time, in which exponential growth (K = ∞) is an ordinary point. So data that have
//! not begun to level off converge as fast as any, and are recognised by a likelihood-ratio test.
//!
//! ```
//! use quadrica::growth::{Settings, Status, fit};
//!
//! let t: Vec<f64> = (2000..=2020).map(f64::from).collect();
//! let y: Vec<f64> = t.iter().map(|t| 100.0 / (1.0 + (-0.5 * (t - 2010.0)).exp())).collect();
//! let found = fit(&t, &y, None, &Settings::default())?;
//! assert_eq!(found.status, Status::Ok);
//! assert!((found.estimates.capacity - 100.0).abs() < 1e-9);
//! assert!((found.lag() - 6.0).abs() < 1e-9);
//! # Ok::<(), quadrica::Error>(())
//! ```

mod band;
mod batch;
mod derived;
mod fit;
mod fitter;
mod hotelling;
mod levenberg_marquardt;
mod likelihood;
mod optimum;
mod profile;
mod report;
mod richards;
mod series;
mod significance;
mod start;
mod status;

pub use band::{Band, CurveCovariance, wald_intervals};
pub use batch::{Curves, for_each_curve, times_to, values};
pub use fit::{Fit, Status};
pub use fitter::{Fitter, fit};
pub use hotelling::{Hotelling, hotelling};
pub use richards::{Curve, Parameter, Parameters};

/// The shape of the curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Model {
    /// `K / (1 + m e^(-at))`.
    #[default]
    Logistic,
    /// `K exp(-m e^(-at))`.
    Gompertz,
    /// `K (1 + m e^(-at))^(-1/ν)`, with the shape ν from 0.001 to 30.
    Richards,
}

/// How readings scatter about the curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Noise {
    /// With one variance.
    #[default]
    Additive,
    /// With one variance in their logarithms.
    Multiplicative,
    /// They are cumulative counts, whose increments have a variance in proportion to their mean.
    Counts,
}

/// Which model is fitted. It is part of the question, so it is an argument and not a solver's option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The shape of the curve.
    pub model: Model,
    /// How readings scatter about it.
    pub noise: Noise,
    /// K, the height above the baseline, if it is known.
    pub capacity: Option<f64>,
    /// The level that the curve rises from, or `None` to fit it.
    pub baseline: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { model: Model::Logistic, noise: Noise::Additive, capacity: None, baseline: Some(0.0) }
    }
}
