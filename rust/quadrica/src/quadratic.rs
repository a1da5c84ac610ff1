//! Classification by the largest of `interceptₖ - fₖ(x)/2`, with `fₖ` a squared distance.
//!
//! Each tile of rows is scored under every class and reduced while it is in cache.

use crate::control::pieces;
use crate::ellipsoid::Ellipsoid;
use crate::error::{ensure_memory, ensure_size};
use crate::metric::Metric;
use crate::tile::{TILE, Tile, task_rows};
use crate::{Control, Error, Result, Rows};

/// A quadratic decision rule. Ties go to the first class.
#[derive(Clone, Debug)]
pub struct QuadraticRule {
    metrics: Vec<Metric>,
    intercepts: Vec<f64>,
    width: usize,
}

impl QuadraticRule {
    /// The rule for tables of `width` columns, of which the ellipsoids span those at `columns`.
    pub fn new(
        ellipsoids: &[Ellipsoid],
        intercepts: &[f64],
        columns: &[usize],
        width: usize,
    ) -> Result<Self> {
        ensure_size("intercepts, one a class", ellipsoids.len(), intercepts.len())?;
        if ellipsoids.is_empty() || columns.iter().any(|&j| j >= width) {
            return Err(Error::Invalid(
                "a rule needs a class, and columns within the table".into(),
            ));
        }
        ellipsoids.iter().try_for_each(|e| ensure_size("columns", columns.len(), e.columns()))?;
        let metrics = ellipsoids.iter().map(|e| e.metric.clone().renamed(|j| columns[j])).collect();
        Ok(Self { metrics, intercepts: intercepts.to_vec(), width })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.metrics.len()
    }

    /// Gives `reduce` each tile's discriminants, [`TILE`] a class, and its `each` outputs a row.
    fn apply<T: Clone + Default + Send>(
        &self,
        rows: Rows,
        each: usize,
        control: Control,
        reduce: impl Fn(&[[f64; TILE]], &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        ensure_size("columns", self.width, rows.columns())?;
        let (m, n) = (rows.len(), self.metrics[0].columns().len());
        ensure_memory(m as f64 * each as f64, || format!("{each} results for each of {m} rows"))?;
        let (mut out, step) = (vec![T::default(); m * each], task_rows(m, n));
        control.map(pieces(0..m, step).zip(out.chunks_mut(step * each)), |(task, out)| {
            let (mut tile, mut values) =
                (Tile::new(task.len(), n), vec![[0.0; TILE]; self.classes()]);
            for (range, out) in pieces(task, TILE).zip(out.chunks_mut(TILE * each)) {
                control.check()?;
                if n < self.width {
                    rows.check_range(range.clone())?;
                }
                for ((metric, intercept), values) in
                    self.metrics.iter().zip(&self.intercepts).zip(&mut values)
                {
                    let values = &mut values[..range.len()];
                    metric.score_tile(rows, range.clone(), &mut tile, values)?;
                    values.iter_mut().for_each(|value| *value = discriminant(*intercept, *value));
                }
                reduce(&values, out);
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// The class of each row.
    pub fn predict(&self, rows: Rows, control: Control) -> Result<Vec<usize>> {
        self.apply(rows, 1, control, |values, out| {
            let mut best = values[0];
            for (class, values) in values.iter().enumerate().skip(1) {
                for ((out, best), &value) in out.iter_mut().zip(&mut best).zip(values) {
                    let wins = value > *best;
                    (*out, *best) =
                        (if wins { class } else { *out }, if wins { value } else { *best });
                }
            }
        })
    }

    /// The discriminants, one row after another.
    pub fn discriminants(&self, rows: Rows, control: Control) -> Result<Vec<f64>> {
        self.apply(rows, self.classes(), control, by_row)
    }

    /// The softmax of the discriminants, one row after another.
    pub fn probabilities(&self, rows: Rows, control: Control) -> Result<Vec<f64>> {
        self.apply(rows, self.classes(), control, |values, out| {
            by_row(values, out);
            for row in out.chunks_exact_mut(values.len()) {
                let best = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                row.iter_mut().for_each(|value| *value = (*value - best).exp());
                let share = row.iter().sum::<f64>().recip();
                row.iter_mut().for_each(|value| *value *= share);
            }
        })
    }
}

/// Finite even for a row too far out to score, so that probabilities are never NaN.
#[inline(always)]
pub(crate) fn discriminant(intercept: f64, score: f64) -> f64 {
    intercept - 0.5 * if score < f64::MAX { score } else { f64::MAX }
}

fn by_row(values: &[[f64; TILE]], out: &mut [f64]) {
    for (i, row) in out.chunks_exact_mut(values.len()).enumerate() {
        row.iter_mut().zip(values).for_each(|(out, values)| *out = values[i]);
    }
}
