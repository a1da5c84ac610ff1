//! How many complete rows an estimate from rows with gaps is worth, for judging another row.

use std::collections::BTreeMap;

use crate::data::rows::Rows;
use crate::quadratic_form::marginal::Marginal;
use crate::robust::outlier_test::NormalNull;
use crate::{Control, Result};

/// The mean number of the rows at `members` that have a pair of columns.
pub(super) fn effective_rows(rows: Rows, members: impl Iterator<Item = usize>) -> usize {
    let n = rows.columns();
    let observed = |i: usize| (0..n).filter(|&j| !rows.get(i, j).is_nan()).count();
    members.map(|i| observed(i).pow(2)).sum::<usize>() / n.pow(2)
}

/// A row is judged as if the estimate came from the least of these numbers that concerns it.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct Worth {
    /// For every row.
    pub overall: usize,
    /// For a row that has each column: how many of the estimate's rows have it.
    pub by_column: Vec<usize>,
}

impl Worth {
    pub(super) fn of(rows: Rows, members: &[usize]) -> Self {
        let having = |j: usize| members.iter().filter(|&&i| !rows.get(i, j).is_nan()).count();
        Self {
            overall: effective_rows(rows, members.iter().copied()),
            by_column: (0..rows.columns()).map(having).collect(),
        }
    }

    /// The p-values of new rows with these `marginals`. `has(i, j)` is whether row `i` has column `j`.
    pub(super) fn pvalues(
        &self,
        marginals: &[Marginal],
        has: impl Fn(usize, usize) -> bool,
        control: Control,
    ) -> Result<Vec<f64>> {
        let mut sparse: Vec<(usize, usize)> = self.by_column.iter().copied().zip(0..).collect();
        sparse.retain(|&(count, _)| count < self.overall);
        sparse.sort_unstable();
        let mut by_worth: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (i, row) in marginals.iter().enumerate() {
            let sparsest = sparse.iter().find(|&&(_, j)| has(i, j));
            let worth = sparsest.map_or(self.overall, |&(count, _)| count);
            by_worth.entry(worth.max(row.rank + 1)).or_default().push(i);
        }
        let mut pvalues = vec![0.0; marginals.len()];
        for (rows, chosen) in by_worth {
            let theirs: Vec<Marginal> = chosen.iter().map(|&i| marginals[i]).collect();
            let null = NormalNull { rows, rank: self.by_column.len() };
            let found = null.observed_pvalues(&theirs, None, control)?;
            chosen.into_iter().zip(found).for_each(|(i, pvalue)| pvalues[i] = pvalue);
        }
        Ok(pvalues)
    }
}
