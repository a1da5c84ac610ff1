//! What follows from the parameters in closed form. Each is NaN where they do not give it.

use std::f64::consts::LN_2;

use super::fit::Fit;

impl Fit {
    /// The constant in `K (1 + m e^(-at))^(-1/ν)`, or in `K exp(-m e^(-at))`, for time counted from
    /// [`origin`](Self::origin).
    pub fn m(&self) -> f64 {
        let lead = self.estimates.midpoint - self.origin;
        (self.log_odds(0.5) + self.estimates.rate * lead).exp()
    }

    /// The time at which the curve is at this `fraction` of K, which is between 0 and 1.
    pub fn time_to(&self, fraction: f64) -> f64 {
        self.time_at(self.log_odds(fraction))
    }

    /// The time from [`origin`](Self::origin) until the tangent at the inflection leaves the starting
    /// level: Zwietering's λ.
    pub fn lag(&self) -> f64 {
        let shape = self.estimates.shape;
        let rate = self.estimates.rate;
        let inflection = self.time_at(if shape == 0.0 { 0.0 } else { shape.ln() });
        // That tangent takes (1 + ν)/a to rise from the baseline to the inflection.
        let rise_time = (1.0 + shape) / rate.abs();
        // A falling curve starts from K, which is (1 + ν)^(1/ν) times the inflection's height.
        let share = if rate > 0.0 {
            1.0
        } else if shape == 0.0 {
            1f64.exp_m1()
        } else {
            (shape.ln_1p() / shape).exp_m1()
        };
        inflection - rise_time * share - self.origin
    }

    /// The time to double far below K, or for a falling curve to halve. Gompertz's curve has none.
    pub fn doubling_time(&self) -> f64 {
        let shape = match self.estimates.shape {
            _ if self.estimates.capacity.is_infinite() => 1.0,
            0.0 => f64::NAN,
            shape => shape,
        };
        LN_2 * shape / self.estimates.rate.abs()
    }

    /// `ln(m e^(-at))` where the curve is at this fraction of K.
    fn log_odds(&self, fraction: f64) -> f64 {
        let fall = -fraction.ln();
        match self.estimates.shape {
            0.0 => fall.ln(),
            1.0 => fall + (1.0 - fraction).ln(),
            shape => shape * fall + (-(-shape * fall).exp_m1()).ln(),
        }
    }

    fn time_at(&self, log_odds: f64) -> f64 {
        self.estimates.midpoint + (self.log_odds(0.5) - log_odds) / self.estimates.rate
    }
}
