//! The centres of the clusters of a cut, in one pass over the rows.

use crate::control::pieces;
use crate::data::rows::Rows;
use crate::data::sample::check_weights;
use crate::error::{ensure_range, ensure_size};
use crate::{Control, Result};

/// About a millisecond's work, between two looks at whether the call was cancelled.
const CELLS_A_CHECK: usize = 1 << 20;

/// The weighted mean of each cluster's rows, one cluster after another. The `labels` must use every
/// number from 0 to their greatest, as those of [`Linkage::cut`](super::Linkage::cut) do. A cluster
/// made only of rows of weight 0 is centred on them all the same.
pub fn cluster_centers(
    rows: Rows,
    labels: &[usize],
    weights: Option<&[f64]>,
    control: Control,
) -> Result<Vec<f64>> {
    rows.ensure_not_empty()?;
    ensure_size("labels, one a row", rows.len(), labels.len())?;
    weights.map_or(Ok(()), |weights| check_weights(weights, rows.len()))?;
    let greatest = labels.iter().copied().max().unwrap_or(0);
    ensure_range(
        "the greatest label",
        greatest as f64,
        greatest < rows.len(),
        "under the number of rows",
    )?;
    let shares = shares(labels, weights, greatest + 1);

    // Measuring from a member keeps the digits that summing far-off rows would lose.
    let mut members = vec![None; greatest + 1];
    for (i, &label) in labels.iter().enumerate().filter(|&(i, _)| shares[i] > 0.0) {
        members[label] = Some(i);
    }
    let members: Vec<usize> = members.into_iter().flatten().collect();
    ensure_size("labels in use", greatest + 1, members.len())?;
    let n = rows.columns();
    let origins: Vec<f64> =
        members.iter().flat_map(|&i| (0..n).map(move |j| rows.get(i, j))).collect();
    let mut offsets = vec![0.0; origins.len()];
    for piece in pieces(0..rows.len(), CELLS_A_CHECK.div_ceil(n)) {
        control.check()?;
        for i in piece.clone() {
            let start = labels[i] * n;
            let share = shares[i];
            for j in 0..n {
                offsets[start + j] += (rows.get(i, j) - origins[start + j]) * share;
            }
        }
        control.report(piece.end as f64 / rows.len() as f64);
    }
    Ok(origins.iter().zip(offsets).map(|(origin, offset)| origin + offset).collect())
}

/// Each row's share of its cluster's weight.
fn shares(labels: &[usize], weights: Option<&[f64]>, clusters: usize) -> Vec<f64> {
    let weight = |i: usize| weights.map_or(1.0, |weights| weights[i]);
    let mut totals = vec![0.0; clusters];
    let mut counts = vec![0.0; clusters];
    for (i, &label) in labels.iter().enumerate() {
        totals[label] += weight(i);
        counts[label] += 1.0;
    }
    let share = |(i, &label): (usize, &usize)| {
        if totals[label] > 0.0 { weight(i) / totals[label] } else { 1.0 / counts[label] }
    };
    labels.iter().enumerate().map(share).collect()
}
