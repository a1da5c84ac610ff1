//! Labelled rows, split by class.

use super::rows::Rows;
use super::sample::{Sample, check_weights};
use crate::error::ensure_size;
use crate::{Control, Error, Result};

/// Checks that each row has a label below `classes`.
pub(crate) fn check_labels(rows: Rows, labels: &[usize], classes: usize) -> Result<()> {
    rows.ensure_not_empty()?;
    ensure_size("labels, one a row", rows.len(), labels.len())?;
    match labels.iter().position(|&label| label >= classes) {
        Some(row) => Err(Error::Label { row, label: labels[row], classes }),
        None => Ok(()),
    }
}

/// The rows at `among` that belong to each class, in order.
pub(crate) fn members(
    among: impl Iterator<Item = usize>,
    labels: &[usize],
    classes: usize,
) -> Vec<Vec<usize>> {
    let expected = among.size_hint().1.unwrap_or(0) / classes.max(1) * 9 / 8;
    let mut members: Vec<_> = (0..classes).map(|_| Vec::with_capacity(expected)).collect();
    among.for_each(|i| members[labels[i]].push(i));
    members
}

/// One sample for each class that has a row of positive weight.
pub(crate) fn split<'a>(
    rows: Rows<'a>,
    labels: &[usize],
    classes: usize,
    weights: Option<&[f64]>,
    control: Control,
) -> Result<Vec<Option<Sample<'a>>>> {
    check_labels(rows, labels, classes)?;
    if let Some(weights) = weights {
        check_weights(weights, rows.len())?;
        if weights.contains(&0.0) {
            rows.check(control)?;
        }
    }
    let kept = (0..rows.len()).filter(|&i| weights.is_none_or(|weights| weights[i] > 0.0));
    let sample =
        |members: Vec<usize>| (!members.is_empty()).then(|| Sample::of(rows, members, weights));
    Ok(members(kept, labels, classes).into_iter().map(sample).collect())
}
