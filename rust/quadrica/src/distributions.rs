//! The p-values of squared distances: upper tails of a beta law whose first shape is half the rank.
//!
//! Each step of 1 in that shape adds one term, so an even rank needs a finite sum. An odd one starts
//! from Student's tail, by DiDonato and Morris's expansion in incomplete gamma functions.

use std::f64::consts::PI;

use statrs::function::beta::{beta_reg, ln_beta};

use crate::error::{ensure_range, ensure_size};
use crate::{Control, Result};

/// The terms kept of that expansion, which serves for a second shape of at least `LARGE`.
const TERMS: usize = 10;
const LARGE: f64 = 20.0;

/// The series of `(sinh(z/2) / (z/2))^(-1/2)` in `z²`, by Miller's rule for the power of a series.
const SERIES: [f64; TERMS] = {
    let (mut sinh, mut power, mut n) = ([1.0; TERMS], [1.0; TERMS], 1);
    while n < TERMS {
        sinh[n] = sinh[n - 1] / (8 * n * (2 * n + 1)) as f64;
        let (mut sum, mut k) = (0.0, 1);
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
        let (inverse, u) = ((b - 0.25).recip(), (b - 0.25) * z);
        let (mut gamma, mut step) = (libm::erfc(u.sqrt()), (u / PI).sqrt() * (-u).exp() * inverse);
        let (mut sum, mut order) = (gamma, 0.5);
        for coefficient in &SERIES[1..] {
            for _ in 0..2 {
                (gamma, step, order) = (gamma * (order * inverse) + step, step * z, order + 1.0);
            }
            sum += coefficient * gamma;
        }
        sum
    }

    /// At `x = exp(-z)`, given also as `rest = 1 - x`.
    fn at(&self, z: f64, rest: f64) -> f64 {
        if z == f64::INFINITY {
            return 0.0;
        }
        let (b, mut log_scale, mut sum) = (self.b, -self.b * z, 0.0);
        let (base, mut term, mut a) = match self.rank % 2 {
            0 => (0.0, 1.0, 0.0),
            _ if b < LARGE || z > 0.5 => {
                let base = if z < 1e-3 {
                    1.0 - beta_reg(0.5, b, rest)
                } else {
                    beta_reg(b, 0.5, (-z).exp())
                };
                (base, 2.0 * rest.sqrt() * self.density, 0.5)
            }
            _ => (Self::expansion(b, z) / self.whole, 2.0 * rest.sqrt() * self.density, 0.5),
        };
        for _ in 0..self.rank / 2 {
            sum += term;
            (term, a) = (term * rest * ((b + a) / (a + 1.0)), a + 1.0);
            if sum > 1e100 {
                (log_scale, term, sum) = (log_scale + sum.ln(), term / sum, 1.0);
            }
        }
        let added =
            if log_scale > -700.0 { log_scale.exp() * sum } else { (log_scale + sum.ln()).exp() };
        (base + added).min(1.0)
    }
}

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
    let (spare, s) = ((s - rank) as f64, s as f64);
    let (inner, outer) =
        (Tail::new(rank, 0.5 * (spare - 1.0).max(1.0)), Tail::new(rank, 0.5 * spare));
    let pvalue = |i: usize| match (squares[i].max(0.0), members.is_some_and(|members| members[i])) {
        (square, member) if rank == 0 || (member && spare < 2.0) => f64::from(square.is_finite()),
        (square, true) => {
            let rest = (square / (s - 1.0)).min(1.0);
            inner.at(-(-rest).ln_1p(), rest)
        }
        (square, false) => outer.at((square / (s + 1.0)).ln_1p(), square / (s + 1.0 + square)),
    };
    let mut out = vec![0.0; squares.len()];
    control.map(out.chunks_mut(1024).enumerate(), |(task, out)| {
        out.iter_mut().zip(1024 * task..).for_each(|(out, i)| *out = pvalue(i));
        Ok(())
    })?;
    Ok(out)
}
