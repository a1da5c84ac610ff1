//! Moving more rows across a boundary than a working set can hold.
//!
//! A sweep is one pass. It fills every row on one side of a threshold, and brings back their exact
//! moments with an importance sample of the rows near it. The driver weights each sampled row by the
//! inverse of its inclusion probability (Horvitz and Thompson), so only the *change* in the moments is
//! estimated. The next ellipsoid is therefore better by about the root of the sample's size, however
//! many rows there are.

use super::driver::DistributedRows;
use super::priority_sample::PrioritySample;
use super::protocol::{Allowance, Cut, Query, RowsReply, garbled};
use crate::kernel::order_statistics::upper_quantile;
use crate::kernel::simd::{extremes, sum};
use crate::moments::lifted::Lifted;
use crate::quadratic_form::kkt::cap;
use crate::quadratic_form::mahalanobis::Metric;
use crate::{Control, Result};

/// About this share of a sample is drawn evenly, wherever the threshold is.
const EVEN_SHARE: f64 = 1.0 / 8.0;
/// Once the least key that will be kept is roughly known, it limits what is sent. A partition that
/// holds much of the boundary may then send this many times its share.
const UNEVEN_PARTITIONS: f64 = 16.0;

/// Makes sweeps, and tunes each one's sample by the last.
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
        Self { rows, frame, slot, allowance: Allowance { floor: EVEN_SHARE * fair.rate, ..fair } }
    }

    pub fn sweep(&mut self, cut: &Cut) -> Result<BoundarySample> {
        let query =
            Query::Sweep { frame: self.frame.clone(), cut: cut.clone(), allowance: self.allowance };
        let RowsReply { sampled, lifted, .. } = self.rows.rows(self.slot, None, query)?;
        let fair = self.rows.allowance(self.allowance.most, self.allowance.seed + 1);
        let bar = sampled.bar();
        let floor = self.allowance.floor;
        let rate = fair.rate * if bar > 0.0 { UNEVEN_PARTITIONS } else { 1.0 };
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
        let caps = self.sampled.each(|row| cap(self.scale, row.share) / row.chance);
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
