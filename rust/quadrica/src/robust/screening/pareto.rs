//! A Pareto tail for squared distances whose law is unknown, which outliers cannot lengthen.
//!
//! Above a threshold, the weighted spacings of the logarithms are independent and exponential, and
//! their mean is Hill's estimate of the tail's index. Leaving out the top ones makes it robust
//! (Bhattacharya, Kallitsis and Stoev, 2019). The p-value is the predictive one, which allows for
//! the estimate's error. A power law falls more slowly than a normal tail, so for that it is
//! conservative.

use crate::distributions::Distribution;
use crate::robust::outlier_test::discoveries;

/// The tail begins at this share of the rows from the top.
const TAIL_SHARE: f64 = 0.4;
/// A short table reaches down for this many spacings, but no further than this share of its rows.
const WANTED_SPACINGS: f64 = 40.0;
const DEEPEST_SHARE: f64 = 0.6;
/// The most that is left out at the top, and so the most scattered outliers that cannot mask others.
const MOST_TRIMMED: f64 = 0.1;
/// Once the outliers are counted, this many spacings are left out for each, and `LEAST_TRIMMED` more.
/// Outliers push every other row down in rank, which lengthens the spacings just under them.
const TRIMMED_PER_OUTLIER: usize = 4;
const LEAST_TRIMMED: usize = 2;
/// The false discovery rate at which outliers are counted for that, and the rounds of counting.
const COUNTING_RATE: f64 = 0.05;
const ROUNDS: usize = 4;
/// Ties can make spacings 0. The index is never below that of normal rows at this p-value.
const LIGHTEST_AT: f64 = 0.025;

/// The law of `ln(square + shift)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct ParetoTail {
    /// The rank, which is added to each squared distance. Without it the bulk's own spread, which is
    /// wide on a logarithmic scale, would pass for a heavy tail.
    pub shift: f64,
    /// The logarithm at which the tail begins.
    pub start: f64,
    /// The p-value there.
    pub share: f64,
    /// The estimate of the tail's index: 1 over Pareto's exponent.
    pub index: f64,
    /// The number of spacings that it rests on.
    pub spacings: f64,
}

impl ParetoTail {
    /// From at least three squared distances in `rank` dimensions.
    pub(super) fn fit(squares: &[f64], rank: usize) -> Self {
        let m = squares.len();
        let dof = rank.max(1) as f64;
        let shift = dof;
        let lightest = 2.0 / (Distribution::ChiSquared { dof }.upper_quantile(LIGHTEST_AT) + shift);
        let depth = WANTED_SPACINGS.clamp(TAIL_SHARE * m as f64, DEEPEST_SHARE * m as f64);
        let depth = (depth as usize).max(2);
        let logs = largest_logs(squares, shift, depth + 1);
        let leaving_out = |trimmed: usize| {
            let spacing = |i: usize| (i + 1) as f64 * (logs[i] - logs[i + 1]);
            let spacings = (depth - trimmed) as f64;
            let index = ((trimmed..depth).map(spacing).sum::<f64>() / spacings).max(lightest);
            let share = (depth + 1) as f64 / (m + 1) as f64;
            Self { shift, start: logs[depth], share, index, spacings }
        };
        let most_trimmed = ((MOST_TRIMMED * m as f64).ceil() as usize).min(depth - 1);
        let mut tail = leaving_out(most_trimmed);
        for _ in 0..ROUNDS {
            let top = logs.iter().map(|&log| tail.at_log(log));
            let small: Vec<f64> = top.take_while(|&pvalue| pvalue <= COUNTING_RATE).collect();
            let outliers = discoveries(&small, COUNTING_RATE * small.len() as f64 / m as f64);
            tail = leaving_out((TRIMMED_PER_OUTLIER * outliers + LEAST_TRIMMED).min(most_trimmed));
        }
        tail
    }

    /// The chance that a row like the others is at least this far. Below the tail it is only rough.
    pub fn pvalue(&self, square: f64) -> f64 {
        self.at_log(shifted_log(square, self.shift))
    }

    fn at_log(&self, log: f64) -> f64 {
        let excess = log - self.start;
        if excess < 0.0 {
            // A straight line up to 1, at a distance of 0.
            let width = self.start - self.shift.ln();
            return self.share - (1.0 - self.share) * (excess / width).max(-1.0);
        }
        self.share * (-self.spacings * (excess / (self.spacings * self.index)).ln_1p()).exp()
    }
}

/// A row off a flat fit counts as the farthest possible. If many are off, that is no outlier.
fn shifted_log(square: f64, shift: f64) -> f64 {
    (square + shift).min(f64::MAX).ln()
}

/// Descending.
fn largest_logs(squares: &[f64], shift: f64, count: usize) -> Vec<f64> {
    let descending = |a: &f64, b: &f64| b.total_cmp(a);
    let mut largest = squares.to_vec();
    largest.select_nth_unstable_by(count - 1, descending);
    largest.truncate(count);
    largest.sort_unstable_by(descending);
    largest.into_iter().map(|square| shifted_log(square, shift)).collect()
}
