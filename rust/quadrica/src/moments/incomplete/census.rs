//! The first pass over rows with gaps: what was observed, and a start for EM.

use nalgebra::{DMatrix, DVector};

use super::conditional::{Frame, Normal};
use crate::control::pieces;
use crate::data::patterns::{Patterns, has_bit};
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::kernel::tile::task_rows;
use crate::moments::by_class::ClassMoments;
use crate::moments::weighted::Detail;
use crate::{Control, Error, Result};

/// What is known of rows with gaps. Those of separate rows merge into that of them all.
#[cfg_attr(feature = "distributed", derive(serde::Deserialize, serde::Serialize))]
pub(crate) struct GapCensus {
    pub missing_cells: usize,
    pub complete_rows: usize,
    /// The mean and variance of each column's observed cells, if it has any.
    columns: Vec<Option<ClassMoments>>,
    /// For each column, a bit for every column that is missing wherever this one is observed.
    apart: Vec<Vec<u8>>,
}

impl GapCensus {
    pub fn of(sample: &Sample, patterns: &Patterns, control: Control) -> Result<Self> {
        let n = sample.rows().columns();
        let tasks = pieces(0..sample.len(), task_rows(sample.len(), n));
        let parts = control.map(tasks, |task| {
            (0..n).map(|j| observed_moments(sample, task.clone(), j)).collect::<Result<Vec<_>>>()
        })?;
        let mut census = Self {
            missing_cells: 0,
            complete_rows: 0,
            columns: parts.into_iter().try_fold(vec![None; n], merged_columns)?,
            apart: vec![vec![u8::MAX; n.div_ceil(8)]; n],
        };
        for pattern in 0..patterns.len() {
            control.check()?;
            let observed = patterns.observed(pattern);
            let count = patterns.members(pattern).len();
            census.missing_cells += count * (n - observed.len());
            census.complete_rows += count * usize::from(observed.len() == n);
            for j in observed {
                intersect(&mut census.apart[j], patterns.mask(pattern));
            }
        }
        Ok(census)
    }

    #[cfg(feature = "distributed")]
    pub fn merged(mut self, other: Self) -> Result<Self> {
        self.apart.iter_mut().zip(&other.apart).for_each(|(ours, theirs)| intersect(ours, theirs));
        Ok(Self {
            missing_cells: self.missing_cells + other.missing_cells,
            complete_rows: self.complete_rows + other.complete_rows,
            columns: merged_columns(self.columns, other.columns)?,
            apart: self.apart,
        })
    }

    /// Units that suit the columns, and in them the law of independent columns with the observed
    /// means and variances. Refuses rows that say nothing of some variance or covariance.
    pub fn start(&self) -> Result<(Frame, Normal)> {
        let n = self.columns.len();
        let mut frame = Frame { origin: vec![0.0; n], units: vec![1.0; n] };
        let mut law = Normal { mean: DVector::zeros(n), covariance: DMatrix::zeros(n, n) };
        for (j, column) in self.columns.iter().enumerate() {
            let column = column.as_ref().ok_or(Error::UnobservedColumn { column: j })?;
            let moments = &column.classes()[0];
            frame.origin[j] = moments.origin[0];
            frame.units[j] = column.units()[0];
            if frame.units[j] <= f64::MIN_POSITIVE {
                return Err(Error::ColumnUnderflow { column: j });
            }
            law.mean[j] = moments.offset[0];
            law.covariance[(j, j)] = moments.covariance().diagonal()[0];
        }
        let mut pairs = (0..n).flat_map(|first| (first + 1..n).map(move |second| (first, second)));
        match pairs.find(|&(first, second)| has_bit(&self.apart[first], second)) {
            Some((first, second)) => Err(Error::UnobservedPair { first, second }),
            None => Ok((frame, law)),
        }
    }
}

fn intersect(bits: &mut [u8], other: &[u8]) {
    bits.iter_mut().zip(other).for_each(|(byte, other)| *byte &= other);
}

/// The moments of the cells of one column that these rows have.
fn observed_moments(
    sample: &Sample,
    task: std::ops::Range<usize>,
    column: usize,
) -> Result<Option<ClassMoments>> {
    let rows = sample.rows();
    let cells = task.map(|i| (rows.get(i, column), sample.weight(i)));
    let (values, weights): (Vec<f64>, Vec<f64>) = cells.filter(|cell| !cell.0.is_nan()).unzip();
    if values.is_empty() {
        return Ok(None);
    }
    let values = Rows::column_major(&values, values.len(), 1)?;
    ClassMoments::of(values, Some(&weights), Detail::Variances, Control::default().serial())
        .map(Some)
}

fn merged_columns(
    ours: Vec<Option<ClassMoments>>,
    theirs: Vec<Option<ClassMoments>>,
) -> Result<Vec<Option<ClassMoments>>> {
    let merge = |pair: (Option<ClassMoments>, Option<ClassMoments>)| match pair {
        (Some(ours), Some(theirs)) => ours.merged(&theirs).map(Some),
        (ours, theirs) => Ok(ours.or(theirs)),
    };
    ours.into_iter().zip(theirs).map(merge).collect()
}
