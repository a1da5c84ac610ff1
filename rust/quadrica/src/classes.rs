//! Labelled rows, split by class.

use crate::error::ensure_size;
use crate::sample::{Sample, check_weights};
use crate::{Error, Result, Rows};

/// Checks that each row has a label below `classes`.
pub(crate) fn check_labels(rows: Rows, labels: &[usize], classes: usize) -> Result<()> {
    rows.ensure_not_empty()?;
    ensure_size("labels, one a row", rows.len(), labels.len())?;
    match labels.iter().position(|&label| label >= classes) {
        Some(row) => Err(Error::Invalid(format!(
            "row {row} has the label {}, but there are {classes} classes",
            labels[row]
        ))),
        None => Ok(()),
    }
}

/// The rows at `among` that belong to each class, in order.
pub(crate) fn members(
    among: impl Iterator<Item = usize>,
    labels: &[usize],
    classes: usize,
) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); classes];
    among.for_each(|i| members[labels[i]].push(i));
    members
}

/// One sample for each class, every one of which must have a row of positive weight.
pub(crate) fn split<'a>(
    rows: Rows<'a>,
    labels: &[usize],
    classes: usize,
    weights: Option<&[f64]>,
) -> Result<Vec<Sample<'a>>> {
    check_labels(rows, labels, classes)?;
    weights.map_or(Ok(()), |weights| check_weights(weights, rows.len()))?;
    let kept = (0..rows.len()).filter(|&i| weights.is_none_or(|weights| weights[i] > 0.0));
    let members = members(kept, labels, classes);
    if let Some(class) = members.iter().position(Vec::is_empty) {
        return Err(Error::Invalid(format!("class {class} has no rows")));
    }
    Ok(members.into_iter().map(|members| Sample::of(rows, members, weights)).collect())
}
