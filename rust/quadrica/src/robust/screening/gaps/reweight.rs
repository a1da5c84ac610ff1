//! Reweighting for rows with gaps: EM on a clean subset, which grows as it does for complete rows.

use nalgebra::DMatrix;

use super::worth::{Worth, effective_rows};
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::moments::incomplete::conditional::Frame;
use crate::moments::incomplete::em::{EmFit, EmOptions};
use crate::quadratic_form::affine_hull::of_moments;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::marginal::Marginal;
use crate::robust::reweight::Admission;
use crate::{Control, Result};

/// The sampling error of 20,000 rows is a hundred times this tolerance.
const EM: EmOptions = EmOptions { tol: 1e-4, max_iter: 200 };
/// With fewer effective rows than this for each column, the likelihood draws EM to a flat estimate.
/// The prior then has no correlations, which makes it Schafer's ridge prior.
const RIDGED_BELOW: usize = 5;
/// Normal rows settle in a few rounds. A long tail can go on giving one more row each time.
const MOST_ROUNDS: usize = 12;

/// The estimate from the rows that are not outliers.
pub(super) struct Grown {
    pub ellipsoid: Ellipsoid,
    /// Whether each row is one of those.
    pub is_inside: Vec<bool>,
    /// Each row under the estimate.
    pub marginals: Vec<Marginal>,
    pub worth: Worth,
}

/// The EM estimate from the rows at `members`, and from one more row's worth of weight that is spread
/// as `prior` is. That keeps it defined however few of the members have some pair of columns.
pub(super) fn estimate(
    rows: Rows,
    members: &[usize],
    prior: &Ellipsoid,
    control: Control,
) -> Result<Ellipsoid> {
    let center = prior.center();
    let mut root = prior.root();
    if effective_rows(rows, members.iter().copied()) < RIDGED_BELOW * rows.columns() {
        root = DMatrix::from_diagonal(&prior.deviations());
    }
    let rank = root.nrows();
    let added = (2 * rank).max(1);
    let cell = |i: usize, j: usize| match i.checked_sub(members.len()) {
        None => rows.get(members[i], j),
        Some(_) if rank == 0 => center[j],
        Some(k) => center[j] + [1.0, -1.0][k % 2] * (rank as f64).sqrt() * root[(k / 2, j)],
    };
    let cells = DMatrix::from_fn(members.len() + added, rows.columns(), cell);
    let mut weights = vec![1.0; members.len()];
    weights.resize(cells.nrows(), (added as f64).recip());
    let sample = Sample::new((&cells).into(), Some(&weights), control)?;
    let start = |frame: &Frame, _| frame.law_of(&center, &root);
    let fit = EmFit::of_sample(&sample, start, EM, control)?.moments;
    let moments = &fit.classes()[0];
    let covariance = moments.covariance().into_full()?;
    let origin = moments.origin.as_slice();
    let metric = of_moments(origin, moments.offset.as_slice(), covariance, fit.units().as_slice());
    Ok(Ellipsoid { metric })
}

/// Grows the rows that are `is_inside`, of which `start` is a rough estimate, until no more come in.
pub(super) fn grow(
    rows: Rows,
    mut is_inside: Vec<bool>,
    start: &Ellipsoid,
    control: Control,
) -> Result<Grown> {
    let mut ellipsoid = start.clone();
    let mut rounds = 0;
    loop {
        rounds += 1;
        let members: Vec<usize> = (0..rows.len()).filter(|&i| is_inside[i]).collect();
        let own = estimate(rows, &members, &ellipsoid, control)?;
        let rank = own.rank();
        let mut marginals = own.marginals(rows, control, |row| row)?;
        let on_subspace = marginals.iter().filter(|row| row.square.is_finite()).count();
        let admission = Admission::new(members.len().max(rank + 1), on_subspace, rank);
        marginals.iter_mut().for_each(|row| row.square /= admission.consistency);
        ellipsoid = Ellipsoid { metric: own.metric.scaled(admission.consistency.recip()) };
        let worth = Worth::of(rows, &members);
        let pvalues = worth.pvalues(&marginals, |i, j| !rows.get(i, j).is_nan(), control)?;
        let joins = |&i: &usize| !is_inside[i] && pvalues[i] > admission.pvalue;
        let joining: Vec<usize> = (0..rows.len()).filter(joins).collect();
        if joining.is_empty() || rounds == MOST_ROUNDS {
            return Ok(Grown { ellipsoid, is_inside, marginals, worth });
        }
        joining.into_iter().for_each(|i| is_inside[i] = true);
    }
}
