//! Values that lie beyond a wide gap in their own column, such as typing errors and missing-value
//! codes. They are set aside first, since a few percent of them would bend the column's map and
//! lengthen the fitted tail until none stood out.
//!
//! The test is on the deviations from the median. Under any power law, the logarithm of the ratio of
//! the `k`th largest to the next, times `k`, is exponential with the tail's index for its mean.

use super::columns::{Range, Ties};
use crate::robust::rounding::LEAST_AT_ONE_STEP;

/// A gap spans at least this ratio, and its weighted spacing is this many times the index.
const LEAST_RATIO: f64 = 4.0;
const LEAST_EVIDENCE: f64 = 8.0;
/// With over this share of the rows beyond it, it must span this ratio. Many rows beyond a smaller
/// one are another kind of ordinary value.
const MANY_SHARE: f64 = 0.1;
const RATIO_FOR_MANY: f64 = 10.0;
/// The index is estimated from the deviations under the gap, and is taken to be at least this.
const LEAST_INDEX: f64 = 0.55;
/// The deviations under a gap are at least this many, and more than those beyond it.
const LEAST_UNDER: usize = 5;
/// In fewer rows than this, a value that only one or two have may well be ordinary.
const LEAST_ROWS_FOR_CONSTANT: usize = 30;

/// The range of the `column`'s ordinary values, if it has any wild ones.
pub(super) fn ordinary_range(column: usize, sorted: &[f64], ties: Ties) -> Option<Range> {
    let median = sorted[sorted.len() / 2];
    let reach = if ties.distinct == 2 {
        let is_constant = sorted.len() >= LEAST_ROWS_FOR_CONSTANT
            && sorted.iter().filter(|&&value| value != median).count() < LEAST_AT_ONE_STEP;
        is_constant.then_some(0.0)?
    } else {
        // A value that fills much of the column is ordinary, however far it is from the others.
        let ordinary = ties.minority.map_or(0.0, |_| (ties.mode - median).abs());
        middle_of_gap(&deviations(sorted, median), ordinary, sorted.len())?
    };
    Some(Range { column, low: median - reach, high: median + reach })
}

/// Those that are not 0, descending.
fn deviations(sorted: &[f64], median: f64) -> Vec<f64> {
    let mut sizes: Vec<f64> =
        sorted.iter().map(|value| (value - median).abs()).filter(|&size| size > 0.0).collect();
    // The stable sort only has to merge two runs.
    sizes.sort_by(|a, b| b.total_cmp(a));
    sizes
}

/// The geometric middle of the innermost gap that lies beyond `ordinary`, in a column of `rows`.
fn middle_of_gap(sizes: &[f64], ordinary: f64, rows: usize) -> Option<f64> {
    let most_beyond =
        (sizes.len().saturating_sub(1) / 2).min(sizes.len().saturating_sub(LEAST_UNDER));
    let is_gap = |&beyond: &usize| {
        let ratio = sizes[beyond - 1] / sizes[beyond];
        let are_many = beyond as f64 > MANY_SHARE * rows as f64;
        ratio >= if are_many { RATIO_FOR_MANY } else { LEAST_RATIO }
            && sizes[beyond] >= ordinary
            && beyond as f64 * ratio.ln()
                >= LEAST_EVIDENCE * hill(&sizes[beyond..]).max(LEAST_INDEX)
    };
    let beyond = (1..=most_beyond).rev().find(is_gap)?;
    Some(sizes[beyond - 1].sqrt() * sizes[beyond].sqrt())
}

/// Hill's estimate of the index, from the largest third of these descending sizes.
fn hill(sizes: &[f64]) -> f64 {
    let count = sizes.len().div_ceil(3);
    sizes[..count].iter().map(|size| (size / sizes[count]).ln()).sum::<f64>() / count as f64
}
