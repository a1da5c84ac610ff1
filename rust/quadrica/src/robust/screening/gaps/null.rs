//! The law of distances from an EM estimate: that of a complete sample of fewer rows.

use super::reweight::{Grown, estimate};
use super::worth::Worth;
use crate::data::rows::Rows;
use crate::quadratic_form::marginal::Marginal;
use crate::robust::outlier_test::NormalNull;
use crate::{Control, Result};

/// With fewer effective rows than this for each column, EM overfits by more than their number says.
const CROWDED_BELOW: usize = 10;
/// Each fold's estimate lacks one row in this many, which errs a little toward fewer flags.
const FOLDS: usize = 10;

/// The normal law of distances, for rows with gaps.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct IncompleteNull {
    /// The number of rows in the estimate, by which those rows are judged.
    pub rows: usize,
    /// How many complete rows it is worth, for judging any other row.
    pub worth: Worth,
    /// The least p-value that a row in the estimate would have if it were new.
    pub least_member: f64,
}

impl IncompleteNull {
    pub(super) fn of(rows: Rows, grown: &Grown, control: Control) -> Result<Self> {
        let members: Vec<usize> = (0..rows.len()).filter(|&i| grown.is_inside[i]).collect();
        let rank = grown.ellipsoid.rank();
        let mut worth = grown.worth.clone();
        if worth.overall < CROWDED_BELOW * rank {
            let held_out = held_out(rows, &members, grown, control)?;
            let null = |rows| NormalNull { rows, rank };
            while worth.overall > rank + 1
                && is_too_narrow(null(worth.overall), &held_out, control)?
            {
                worth.overall -= 1;
            }
        }
        let as_new = worth.pvalues(&grown.marginals, |i, j| !rows.get(i, j).is_nan(), control)?;
        let least_member = members.iter().map(|&i| as_new[i]).fold(1.0, f64::min);
        let has_cells = members.iter().filter(|&&i| grown.marginals[i].rank > 0).count();
        Ok(Self { rows: has_cells.max(rank + 1), worth, least_member })
    }

    /// `has(i, j)` is whether the row with the marginal `i` has the estimate's column `j`.
    pub(super) fn pvalues(
        &self,
        marginals: &[Marginal],
        has: impl Fn(usize, usize) -> bool,
        are_training: bool,
        control: Control,
    ) -> Result<Vec<f64>> {
        let as_new = self.worth.pvalues(marginals, has, control)?;
        if !are_training {
            return Ok(as_new);
        }
        let all = vec![true; marginals.len()];
        let for_members = NormalNull { rows: self.rows, rank: self.worth.by_column.len() };
        let as_members = for_members.observed_pvalues(marginals, Some(&all), control)?;
        let choose = |(new, member)| if new >= self.least_member { member } else { new };
        Ok(as_new.into_iter().zip(as_members).map(choose).collect())
    }
}

/// Each of the `members` under an estimate that it had no part in.
fn held_out(
    rows: Rows,
    members: &[usize],
    grown: &Grown,
    control: Control,
) -> Result<Vec<Marginal>> {
    let folds = control.map(0..FOLDS.min(members.len()), |fold| {
        let held: Vec<usize> = members.iter().copied().skip(fold).step_by(FOLDS).collect();
        let others = members.iter().copied().filter(|i| held.binary_search(i).is_err());
        let fitted = estimate(rows, &others.collect::<Vec<_>>(), &grown.ellipsoid, control)?;
        fitted.marginals(rows.select(&held), control, |row| row)
    })?;
    let is_informative = |row: &Marginal| row.rank > 0 && row.square.is_finite();
    Ok(folds.into_iter().flatten().filter(is_informative).collect())
}

/// Whether the p-values of new rows are too small on the whole. If uniform, `-ln p` has a mean of 1.
fn is_too_narrow(null: NormalNull, new: &[Marginal], control: Control) -> Result<bool> {
    let pvalues = null.observed_pvalues(new, None, control)?;
    Ok(pvalues.iter().map(|pvalue| -pvalue.ln()).sum::<f64>() > new.len() as f64)
}
