//! Tails and quantiles of the chi-squared, Student's t, F and beta distributions, and the p-values
//! of squared distances.
//!
//! Every quantile comes from one routine, which inverts a tail by false position in about a dozen
//! evaluations of it.
//!
//! ```
//! use quadrica::distributions::Distribution;
//!
//! let t = Distribution::StudentT { dof: 10.0 }.upper_quantile(0.025);
//! let f = Distribution::F { numerator: 1.0, denominator: 10.0 };
//! assert!((f.tail(t * t) - 0.05).abs() < 1e-12);
//! ```

use std::f64::consts::{PI, SQRT_2};

use statrs::function::beta::{beta_reg, ln_beta};
use statrs::function::erf::erfc_inv;
use statrs::function::gamma::{gamma_lr, gamma_ur};

use crate::error::{ensure_range, ensure_size};
use crate::{Control, Result};

/// A continuous distribution. Its parameters need not be whole numbers. Unless they are finite and
/// positive, every answer is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    /// Chi-squared.
    ChiSquared {
        /// The degrees of freedom.
        dof: f64,
    },
    /// Student's t.
    StudentT {
        /// The degrees of freedom.
        dof: f64,
    },
    /// Fisher and Snedecor's F.
    F {
        /// The numerator's degrees of freedom.
        numerator: f64,
        /// The denominator's degrees of freedom.
        denominator: f64,
    },
    /// Beta, with a density in proportion to `x^(a-1) (1-x)^(b-1)`.
    Beta {
        /// The first shape.
        a: f64,
        /// The second shape.
        b: f64,
    },
}

/// Which tail a probability is of.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Lower,
    Upper,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

impl Distribution {
    /// The chance of a value above `x`: the p-value of a statistic.
    pub fn tail(self, x: f64) -> f64 {
        self.probability(Side::Upper, x)
    }

    /// The chance of a value at or below `x`.
    pub fn cdf(self, x: f64) -> f64 {
        self.probability(Side::Lower, x)
    }

    /// The value whose [`cdf`](Self::cdf) is `level`.
    pub fn quantile(self, level: f64) -> f64 {
        self.inverse(Side::Lower, level)
    }

    /// The value whose [`tail`](Self::tail) is `tail`. It keeps the digits that `1 - tail` loses.
    pub fn upper_quantile(self, tail: f64) -> f64 {
        self.inverse(Side::Upper, tail)
    }

    fn is_proper(self) -> bool {
        let usable = |parameter: f64| parameter > 0.0 && parameter.is_normal();
        match self {
            Self::ChiSquared { dof } | Self::StudentT { dof } => usable(dof),
            Self::F { numerator, denominator } => usable(numerator) && usable(denominator),
            Self::Beta { a, b } => usable(a) && usable(b),
        }
    }

    fn probability(self, side: Side, x: f64) -> f64 {
        if x.is_nan() || !self.is_proper() {
            return f64::NAN;
        }
        match self {
            Self::StudentT { dof } => {
                let beyond = 0.5 * odds_probability(Side::Upper, 0.5, 0.5 * dof, x * x / dof);
                if (side == Side::Upper) == (x > 0.0) { beyond } else { 1.0 - beyond }
            }
            _ if x <= 0.0 => f64::from(side == Side::Upper),
            _ if x == f64::INFINITY => f64::from(side == Side::Lower),
            Self::ChiSquared { dof } if side == Side::Lower => gamma_lr(0.5 * dof, 0.5 * x),
            Self::ChiSquared { dof } => gamma_ur(0.5 * dof, 0.5 * x),
            Self::F { numerator, denominator } => {
                let odds = x * (numerator / denominator);
                odds_probability(side, 0.5 * numerator, 0.5 * denominator, odds)
            }
            Self::Beta { a, b } => odds_probability(side, a, b, x / (1.0 - x).max(0.0)),
        }
    }

    fn inverse(self, side: Side, probability: f64) -> f64 {
        if !(0.0..=1.0).contains(&probability) || !self.is_proper() {
            return f64::NAN;
        }
        // The smaller tail is the one that is known to full precision.
        if probability > 0.5 {
            return self.inverse(side.other(), 1.0 - probability);
        }
        match self {
            Self::StudentT { dof } => {
                let square = Self::F { numerator: 1.0, denominator: dof };
                let size = square.upper_quantile(2.0 * probability).sqrt();
                if side == Side::Upper { size } else { -size }
            }
            Self::Beta { a, b } => {
                let odds = invert(side, probability, |odds| odds_probability(side, a, b, odds));
                if odds.is_finite() { odds / (1.0 + odds) } else { 1.0 }
            }
            _ => invert(side, probability, |x| self.probability(side, x)),
        }
    }
}

/// The chance that a standard normal value is at or below `z`.
pub(crate) fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// The inverse of [`normal_cdf`], which has a closed form.
pub(crate) fn normal_quantile(level: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * level)
}

/// Up to this first shape, [`Tail`]'s finite sum is short enough to prefer to a continued fraction.
const LONGEST_SUM: f64 = 500.0;
/// The continued fraction's factor is a difference of log-gammas, which loses about as many digits as
/// the second shape has. From this shape on, the loss is worth avoiding.
const LOSSY_SHAPE: f64 = 1e4;

/// A tail of the beta distribution at the value whose odds, `x / (1 - x)`, are given. Odds keep
/// their digits at both ends.
fn odds_probability(side: Side, a: f64, b: f64, odds: f64) -> f64 {
    if odds == f64::INFINITY {
        return f64::from(side == Side::Lower);
    }
    let x = odds / (1.0 + odds);
    let complement = 1.0 / (1.0 + odds);
    let is_short_sum = a <= LONGEST_SUM && (2.0 * a).fract() == 0.0;
    match side {
        Side::Upper if is_short_sum => Tail::new((2.0 * a) as usize, b).at(odds.ln_1p(), x),
        Side::Upper => beta_reg(b, a, complement),
        Side::Lower if is_short_sum && b >= LOSSY_SHAPE => {
            // Taking the sum from 1 magnifies its rounding by `a / lower`, which is mostly under `b`.
            let lower = 1.0 - odds_probability(Side::Upper, a, b, odds);
            if lower * b > a { lower } else { beta_reg(a, b, x) }
        }
        Side::Lower => beta_reg(a, b, x),
    }
}

/// Quantiles are sought between the exponentials of minus and plus this, which a float can hold.
const LOG_RANGE: f64 = 700.0;
/// The width of the last bracket on a quantile's logarithm. The tails have no more digits.
const LOG_TOLERANCE: f64 = 1e-14;
/// Enough for bisection alone to reach that width, twice over.
const MOST_STEPS: usize = 120;

/// The positive `x` at which `tail(x)` is `probability`, by the Illinois form of false position.
/// It works on the logarithms of both, in which tails are nearly straight.
fn invert(side: Side, probability: f64, tail: impl Fn(f64) -> f64) -> f64 {
    if probability == 0.0 {
        return if side == Side::Lower { 0.0 } else { f64::INFINITY };
    }
    // This rises with `x`, through 0 at the quantile.
    let sign = if side == Side::Lower { 1.0 } else { -1.0 };
    let excess = |log_x: f64| sign * (tail(log_x.exp()) / probability).ln();

    // Steps of doubling length from x = 1 bracket the quantile.
    let mut older = 0.0;
    let mut older_excess = excess(older);
    let mut newer: f64 = if older_excess < 0.0 { 1.0 } else { -1.0 };
    let mut newer_excess = excess(newer);
    while (newer_excess < 0.0) == (older_excess < 0.0) {
        if newer.abs() == LOG_RANGE {
            return (newer * f64::INFINITY).exp();
        }
        older = newer;
        older_excess = newer_excess;
        newer = (2.0 * newer).clamp(-LOG_RANGE, LOG_RANGE);
        newer_excess = excess(newer);
    }

    for _ in 0..MOST_STEPS {
        let width = older - newer;
        if newer_excess.abs() <= f64::EPSILON || width.abs() <= LOG_TOLERANCE * newer.abs().max(1.0)
        {
            break;
        }
        // Where a tail has underflowed there is no secant, and the bracket is halved.
        let gap = newer_excess - older_excess;
        let next = newer + width * if gap.is_finite() { newer_excess / gap } else { 0.5 };
        let next_excess = excess(next);
        if (next_excess < 0.0) == (newer_excess < 0.0) {
            older_excess *= 0.5;
        } else {
            older = newer;
            older_excess = newer_excess;
        }
        newer = next;
        newer_excess = next_excess;
    }
    newer.exp()
}

/// The terms kept of DiDonato and Morris's expansion. They give full precision when the second
/// shape is at least `LARGE` and `z` is at most `EXPANSION_REACH`.
const TERMS: usize = 10;
const LARGE: f64 = 20.0;
const EXPANSION_REACH: f64 = 0.5;
/// Below this `z`, `exp(-z)` has lost digits of `z`, so the tail is taken from its complement.
const NEAR_ONE: f64 = 1e-3;
/// A sum that passes this is moved into the logarithmic scale, long before it could overflow.
const RESCALE_AT: f64 = 1e100;

/// The series of `(sinh(z/2) / (z/2))^(-1/2)` in `z²`, by Miller's rule for the power of a series.
const SERIES: [f64; TERMS] = {
    let mut sinh = [1.0; TERMS];
    let mut power = [1.0; TERMS];
    let mut n = 1;
    while n < TERMS {
        sinh[n] = sinh[n - 1] / (8 * n * (2 * n + 1)) as f64;
        let mut sum = 0.0;
        let mut k = 1;
        while k <= n {
            sum += (0.5 * k as f64 - n as f64) * sinh[k] * power[n - k];
            k += 1;
        }
        power[n] = sum / n as f64;
        n += 1;
    }
    power
};

/// `I_x(b, rank/2)`, the regularised incomplete beta function.
///
/// Each step of 1 in `rank/2` adds one term, so an even rank needs a finite sum. An odd one starts
/// from Student's tail, by DiDonato and Morris's expansion in incomplete gamma functions.
struct Tail {
    rank: usize,
    b: f64,
    /// The expansion's sum at `x = 1`.
    whole: f64,
    /// `1 / B(b, 1/2)`.
    density: f64,
}

impl Tail {
    fn new(rank: usize, b: f64) -> Self {
        let whole = Self::expansion(b, 0.0);
        let density =
            if b < LARGE { (-ln_beta(b, 0.5)).exp() } else { ((b - 0.25) / PI).sqrt() / whole };
        Self { rank, b, whole, density }
    }

    /// `I_x(b, 1/2)` at `x = exp(-z)`, but for a constant factor.
    fn expansion(b: f64, z: f64) -> f64 {
        let inverse = (b - 0.25).recip();
        let u = (b - 0.25) * z;
        let mut gamma = libm::erfc(u.sqrt());
        let mut step = (u / PI).sqrt() * (-u).exp() * inverse;
        let mut sum = gamma;
        let mut order = 0.5;
        for coefficient in &SERIES[1..] {
            for _ in 0..2 {
                gamma = gamma * (order * inverse) + step;
                step *= z;
                order += 1.0;
            }
            sum += coefficient * gamma;
        }
        sum
    }

    /// `I_x(b, 1/2)`, which is both tails of Student's t.
    fn student(&self, z: f64, rest: f64) -> f64 {
        if self.b >= LARGE && z <= EXPANSION_REACH {
            Self::expansion(self.b, z) / self.whole
        } else if z < NEAR_ONE {
            1.0 - beta_reg(0.5, self.b, rest)
        } else {
            beta_reg(self.b, 0.5, (-z).exp())
        }
    }

    /// At `x = exp(-z)`, given also as `rest = 1 - x`.
    fn at(&self, z: f64, rest: f64) -> f64 {
        if z == f64::INFINITY {
            return 0.0;
        }
        let b = self.b;
        let odd = self.rank % 2 == 1;
        let base = if odd { self.student(z, rest) } else { 0.0 };
        let mut term = if odd { 2.0 * rest.sqrt() * self.density } else { 1.0 };
        let mut a = if odd { 0.5 } else { 0.0 };
        let mut log_scale = -b * z;
        let mut sum = 0.0;
        for _ in 0..self.rank / 2 {
            sum += term;
            term = term * rest * ((b + a) / (a + 1.0));
            a += 1.0;
            if sum > RESCALE_AT {
                log_scale += sum.ln();
                term /= sum;
                sum = 1.0;
            }
        }
        let added = if log_scale > -LOG_RANGE {
            log_scale.exp() * sum
        } else {
            (log_scale + sum.ln()).exp()
        };
        (base + added).min(1.0)
    }
}

/// Enough p-values to outweigh the cost of handing them to a thread.
const PVALUES_A_TASK: usize = 1024;

/// The p-value of each squared distance from the mean and 1/s covariance of `s` normal rows of this
/// `rank`: by Wilks's beta law for `members` of those rows, and by Hotelling's F for others.
pub fn pvalues(
    squares: &[f64],
    members: Option<&[bool]>,
    s: usize,
    rank: usize,
    control: Control,
) -> Result<Vec<f64>> {
    ensure_size(
        "members, one a distance",
        squares.len(),
        members.map_or(squares.len(), <[bool]>::len),
    )?;
    ensure_range("the number of rows", s as f64, s > rank, "above the rank")?;
    let spare = (s - rank) as f64;
    let s = s as f64;
    let inner = Tail::new(rank, 0.5 * (spare - 1.0).max(1.0));
    let outer = Tail::new(rank, 0.5 * spare);
    let pvalue = |i: usize| match (squares[i].max(0.0), members.is_some_and(|members| members[i])) {
        (square, member) if rank == 0 || (member && spare < 2.0) => f64::from(square.is_finite()),
        (square, true) => {
            let rest = (square / (s - 1.0)).min(1.0);
            inner.at(-(-rest).ln_1p(), rest)
        }
        (square, false) => outer.at((square / (s + 1.0)).ln_1p(), square / (s + 1.0 + square)),
    };
    let mut out = vec![0.0; squares.len()];
    control.map(out.chunks_mut(PVALUES_A_TASK).enumerate(), |(task, out)| {
        out.iter_mut().zip(PVALUES_A_TASK * task..).for_each(|(out, i)| *out = pvalue(i));
        Ok(())
    })?;
    Ok(out)
}
