//! Rows with gaps, grouped by which cells they lack. A gap is a NaN.

use std::num::NonZero;
use std::ops::Range;

use super::duplicates::Groups;
use super::rows::{CELLS_PER_CHECK, LARGEST, Rows};
use crate::control::pieces;
use crate::{Control, Error, Result};

/// The distinct sets of missing columns, in order of first appearance, and the rows with each.
pub(crate) struct Patterns {
    columns: usize,
    /// For each pattern, a bit a column, which is set for a gap.
    masks: Vec<u8>,
    /// The rows, one pattern after another.
    order: Vec<usize>,
    /// Where each pattern's rows begin in `order`, and where the last end.
    bounds: Vec<usize>,
}

impl Patterns {
    /// Checks every cell that is not a gap.
    pub fn of(rows: Rows, control: Control) -> Result<Self> {
        rows.ensure_not_empty()?;
        let width = rows.columns().div_ceil(8);
        let by_row = masks(rows, width, control)?;
        let item = NonZero::new(width).expect("there is a column");
        let Groups { first, of_row } = Groups::of_items(&by_row, item, control)?;
        let mut bounds = vec![0; first.len() + 1];
        of_row.iter().for_each(|&pattern| bounds[pattern + 1] += 1);
        (0..first.len()).for_each(|pattern| bounds[pattern + 1] += bounds[pattern]);
        let mut next = bounds.clone();
        let mut order = vec![0; rows.len()];
        for (i, pattern) in of_row.into_iter().enumerate() {
            order[next[pattern]] = i;
            next[pattern] += 1;
        }
        let masks = first.iter().flat_map(|&i| &by_row[i * width..][..width]).copied().collect();
        Ok(Self { columns: rows.columns(), masks, order, bounds })
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The rows that have this pattern, ascending.
    pub fn members(&self, pattern: usize) -> &[usize] {
        &self.order[self.bounds[pattern]..self.bounds[pattern + 1]]
    }

    pub fn missing(&self, pattern: usize) -> Vec<usize> {
        (0..self.columns).filter(|&j| has_bit(self.mask(pattern), j)).collect()
    }

    pub fn observed(&self, pattern: usize) -> Vec<usize> {
        (0..self.columns).filter(|&j| !has_bit(self.mask(pattern), j)).collect()
    }

    /// A bit a column, which is set for a gap.
    pub fn mask(&self, pattern: usize) -> &[u8] {
        let width = self.columns.div_ceil(8);
        &self.masks[pattern * width..][..width]
    }

    /// One result for each row, in the table's order. `each` is given a pattern and some of its
    /// rows, at most `step` of them, and appends their results.
    pub fn map<T: Clone + Default + Send>(
        &self,
        step: usize,
        control: Control,
        each: impl Fn(usize, &[usize], &mut Vec<T>) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let parts = control.map(pieces(0..self.order.len(), step), |task| {
            let mut found = Vec::with_capacity(task.len());
            for (pattern, run) in runs(&self.bounds, task) {
                control.check()?;
                each(pattern, &self.order[run], &mut found)?;
            }
            Ok(found)
        })?;
        let mut results = vec![T::default(); self.order.len()];
        parts.into_iter().flatten().zip(&self.order).for_each(|(result, &i)| results[i] = result);
        Ok(results)
    }
}

pub(crate) fn has_bit(mask: &[u8], j: usize) -> bool {
    mask[j / 8] >> (j % 8) & 1 == 1
}

/// The stretches between strictly ascending `bounds` that meet `task`: the number of each, and its
/// part of the task.
pub(crate) fn runs(
    bounds: &[usize],
    task: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = bounds.partition_point(|&bound| bound <= task.start) - 1;
    let end = bounds.partition_point(|&bound| bound < task.end);
    (first..end).map(move |at| (at, bounds[at].max(task.start)..bounds[at + 1].min(task.end)))
}

/// Names the first cell that is neither a gap nor a usable number.
pub(crate) fn check_observed(rows: Rows, control: Control) -> Result<()> {
    masks(rows, rows.columns().div_ceil(8).max(1), control).map(drop)
}

/// Each row's gaps, as `width` bytes.
fn masks(rows: Rows, width: usize, control: Control) -> Result<Vec<u8>> {
    let step = CELLS_PER_CHECK / rows.columns().max(1) + 1;
    let mut masks = vec![0; rows.len() * width];
    let tasks = pieces(0..rows.len(), step).zip(masks.chunks_mut(step * width));
    control.map(tasks, |(task, masks)| {
        for (i, mask) in task.zip(masks.chunks_exact_mut(width)) {
            for column in 0..rows.columns() {
                let value = rows.get(i, column);
                if value.abs() > LARGEST {
                    return Err(Error::Cell { row: rows.source(i), column, value });
                }
                mask[column / 8] |= u8::from(value.is_nan()) << (column % 8);
            }
        }
        Ok(())
    })?;
    Ok(masks)
}
