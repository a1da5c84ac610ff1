//! Moving more rows across a boundary than a working set can hold.
//!
//! A sweep sets every row by a rule, and brings back the exact moments with a sample that favours
//! the rule's boundary. On the driver each sampled row stands for those like it, so only the *change*
//! in the moments is estimated. The next rule is therefore better by about the root of the sample's
//! size, however many rows there are.

use super::driver::DistributedRows;
use super::priority_sample::PrioritySample;
use super::protocol::{Allowance, Cut, Query, garbled};
use crate::kernel::order_statistics::upper_quantile;
use crate::kernel::simd::{extremes, sum};
use crate::moments::lifted::Lifted;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Control, Result};

pub(crate) struct Sweeper<'a> {
    rows: &'a DistributedRows<'a>,
    frame: &'a Metric,
    slot: usize,
    allowance: Allowance,
}

/// What a sweep found.
pub(crate) struct BoundarySample {
    pub sampled: PrioritySample,
    /// The moments of the full rows.
    pub lifted: Lifted,
    scale: f64,
}

impl<'a> Sweeper<'a> {
    pub fn new(rows: &'a DistributedRows, frame: &'a Metric, slot: usize, most: usize) -> Self {
        let fair = rows.allowance(most, 1);
        Self { rows, frame, slot, allowance: Allowance { floor: fair.rate / 8.0, ..fair } }
    }

    pub fn sweep(&mut self, cut: &Cut) -> Result<BoundarySample> {
        let query =
            Query::Sweep { frame: self.frame.clone(), cut: cut.clone(), allowance: self.allowance };
        let (sampled, lifted, _) = self.rows.rows(self.slot, None, query)?;
        // Now that the bar is roughly known, partitions that hold much of the boundary may send more.
        let fair = self.rows.allowance(self.allowance.most, self.allowance.seed + 1);
        let (bar, floor) = (sampled.bar(), self.allowance.floor);
        let rate = fair.rate * if bar > 0.0 { 16.0 } else { 1.0 };
        self.allowance = Allowance { bar, floor, rate, ..fair };
        Ok(BoundarySample { sampled, lifted: lifted.ok_or_else(garbled)?, scale: cut.scale })
    }
}

impl BoundarySample {
    /// The sum of all rows' weights.
    pub fn held(&self) -> f64 {
        self.lifted[(self.lifted.nrows() - 1, self.lifted.nrows() - 1)]
    }

    /// The sampled rows' caps, and what they must hold for all the weights to sum to 1.
    pub fn room(&self) -> (Vec<f64>, f64) {
        let caps = self.sampled.each(|row| (self.scale * row.share).min(1.0) / row.chance);
        (caps, 1.0 - self.held() + sum(&self.sampled.each(|row| row.weight / row.chance)))
    }
}

/// The threshold at which the rows on its `outer` or inner side have caps that sum to `total`.
pub(crate) fn threshold(
    scores: &[f64],
    caps: &[f64],
    total: f64,
    outer: bool,
    control: Control,
) -> Result<f64> {
    // Half a row more makes it the score of the highest row that is not above.
    let above = 0.5 * extremes(caps).0 + if outer { total } else { sum(caps) - total };
    upper_quantile(scores, |i| caps[i], above, control)
}
