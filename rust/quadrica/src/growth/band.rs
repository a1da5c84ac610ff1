//! Limits that need only the fit, and not its readings: Wald's intervals for the parameters, and
//! delta-method bands for the curve.

use super::Noise;
use super::fit::Fit;
use super::levenberg_marquardt::Covariance;
use super::richards::{Curve, HEIGHT, Parameter};
use super::significance::{CriticalValues, check_level};
use crate::Result;

/// What a band is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Band {
    /// The true curve.
    Confidence,
    /// A new reading: for counts, the total in a repeat of the whole series.
    Prediction,
}

/// The estimated covariance of a curve's coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurveCovariance {
    /// The curve whose coordinates they are.
    pub curve: Curve,
    /// The unit in which `matrix` measures the height and the baseline, to keep squares in range.
    pub unit: f64,
    /// The covariance, in the order of [`Curve::coordinates`].
    pub matrix: [[f64; 5]; 5],
}

impl CurveCovariance {
    fn stderr_at(&self, t: f64) -> f64 {
        let mut scaled = self.curve;
        scaled[HEIGHT] /= self.unit;
        let (_, gradient) = scaled.value_and_gradient(t);
        Covariance(self.matrix).variance(&gradient).abs().sqrt() * self.unit.abs()
    }
}

impl Fit {
    /// The standard error of the curve's value at `t`, by the delta method.
    pub fn stderr_at(&self, t: f64) -> f64 {
        self.covariance.as_ref().map_or(f64::NAN, |covariance| covariance.stderr_at(t))
    }

    /// The lower and upper limits of a pointwise band at each of the times `t`, by the delta method.
    /// They are NaN if the fit has no [`covariance`](Self::covariance).
    pub fn band(&self, t: &[f64], band: Band, level: f64) -> Result<Vec<[f64; 2]>> {
        check_level(level)?;
        let Some(covariance) = &self.covariance else { return Ok(vec![[f64::NAN; 2]; t.len()]) };
        let reach = CriticalValues::default().t(level, self.dof);
        let sigma = if band == Band::Prediction { self.sigma } else { 0.0 };
        let mut centres = vec![0.0; t.len()];
        self.curve.at_each(t, &mut centres);
        // In a pass of their own, the errors at several times overlap in the processor.
        let stderrs: Vec<f64> = t.iter().map(|&t| covariance.stderr_at(t)).collect();
        let limits = |(centre, stderr)| self.limits(centre, stderr, sigma, reach);
        Ok(centres.into_iter().zip(stderrs).map(limits).collect())
    }

    /// The limits that are `reach` standard deviations from `centre`, with noise of size `sigma`.
    fn limits(&self, centre: f64, stderr: f64, sigma: f64, reach: f64) -> [f64; 2] {
        let around = |half: f64| [centre - half, centre + half];
        let [low, high] = match self.noise {
            Noise::Additive => around(reach * stderr.hypot(sigma)),
            Noise::Counts => around(reach * stderr.hypot(sigma * centre.abs().sqrt())),
            Noise::Multiplicative => {
                let factor = (reach * (stderr / centre).hypot(sigma)).exp();
                if centre < 0.0 {
                    [centre * factor, centre / factor]
                } else {
                    [centre / factor, centre * factor]
                }
            }
        };
        // Far from the readings the curve or its error can leave the range of a float.
        let is_lost = (low.is_nan() || high.is_nan()) && !centre.is_nan();
        match self.noise {
            _ if !is_lost => [low, high],
            Noise::Multiplicative if centre == 0.0 && stderr == 0.0 => [0.0, 0.0],
            Noise::Multiplicative if centre >= 0.0 => [0.0, f64::INFINITY],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }

    /// The estimate, less and plus Student's t times its standard error. This is the interval of
    /// Hotelling's regression. For maximum likelihood, [`Fitter::interval`](super::Fitter::interval)
    /// covers better.
    pub fn wald_interval(&self, parameter: Parameter, level: f64) -> Result<[f64; 2]> {
        check_level(level)?;
        Ok(self.within(parameter, CriticalValues::default().t(level, self.dof)))
    }

    /// The values that are `reach` standard errors from the estimate.
    pub(super) fn within(&self, parameter: Parameter, reach: f64) -> [f64; 2] {
        let estimate = self.estimates.get(parameter);
        let half = reach * self.stderr.get(parameter);
        [estimate - half, estimate + half]
    }
}

/// [`Fit::wald_interval`] for many fits, with each quantile found once.
pub fn wald_intervals(
    fits: impl IntoIterator<Item = Fit>,
    parameter: Parameter,
    level: f64,
) -> Result<Vec<[f64; 2]>> {
    check_level(level)?;
    let mut critical = CriticalValues::default();
    Ok(fits.into_iter().map(|fit| fit.within(parameter, critical.t(level, fit.dof))).collect())
}
