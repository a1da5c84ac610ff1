//! What a fit returns.

use super::Noise;
use super::band::CurveCovariance;
use super::richards::{Curve, Parameters};
use super::series::Series;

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

impl Status {
    /// Whether a fit with this status has a curve and estimates.
    pub fn has_curve(self) -> bool {
        matches!(self, Self::Ok | Self::Unsaturated)
    }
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
    /// How the readings were taken to scatter.
    pub noise: Noise,
    /// What [`Fit::band`] needs. There is none without a curve, or from Hotelling's method.
    pub covariance: Option<CurveCovariance>,
}

impl Fit {
    /// A fit that has only its status and the counts of its readings.
    pub(super) fn blank(status: Status, series: &Series, noise: Noise) -> Self {
        Self {
            status,
            estimates: Parameters::UNKNOWN,
            stderr: Parameters::UNKNOWN,
            curve: Curve::UNKNOWN,
            rss: f64::NAN,
            aicc: f64::NAN,
            sigma: f64::NAN,
            dof: f64::NAN,
            origin: series.origin,
            used: series.len,
            missing: series.missing,
            noise,
            covariance: None,
        }
    }
}
