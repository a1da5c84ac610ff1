//! The C-step's counterpart for Rousseeuw's minimum volume ellipsoid (MVE, 1985).
//!
//! Enclose the `h` nearest rows in their smallest ellipsoid, and take the `h` rows nearest under
//! that. The old ellipsoid holds the new rows too, so the volume never rises. A step costs one pass,
//! `O(m n²)`, and one solve of the [dual](crate::ellipsoid::dual) from the last step's weights.

use super::c_step::{Subset, coordinates, mark_nearest};
use crate::ellipsoid::dual::working::Working;
use crate::kernel::simd::{extremes, sum};
use crate::linalg::triangular::Factor;
use crate::quadratic_form::kkt::Budget;
use crate::{Control, Result};

/// With more rows than this a step moves the boundary very little, so steps are taken among the rows
/// near it: one row in `ROWS_PER_REACH` on each side. The others would only be scored again and again.
pub(super) const MANY_ROWS: usize = 12_000;
const ROWS_PER_REACH: usize = 16;
/// A warm start on at most this many rows a column may not span the space, so `SPREAD_WEIGHT` is
/// shared among all the members: enough to condition it, and too little to lose the start.
const THIN_SUPPORT_PER_COLUMN: usize = 2;
const SPREAD_WEIGHT: f64 = 0.2;

/// A subset with its enclosing ellipsoid, and that ellipsoid's dual weights on all the rows.
#[derive(Clone)]
pub(super) struct Enclosure {
    pub subset: Subset,
    weights: Vec<f64>,
}

/// Encloses `members`, starting from `weights` if they will serve. `near` only conditions the sums.
/// Gives `None` if the members are flat.
pub(super) fn enclose(
    set: &Working,
    members: Vec<f64>,
    near: &Factor,
    weights: Option<&[f64]>,
    tolerance: f64,
    control: Control,
) -> Result<Option<Enclosure>> {
    let picked: Vec<usize> = (0..set.len()).filter(|&i| members[i] > 0.0).collect();
    let mut part = Working::alone(coordinates(set, &picked, near));
    part.caps = vec![1.0; picked.len()];
    part.budget = Budget::Total(1.0);
    part.weights = starting_weights(&picked, weights, set.rank());
    let Some(point) = part.solve(tolerance, control)? else { return Ok(None) };

    // The ellipsoid is stretched to reach the farthest member, so it encloses at any tolerance.
    let mut scores = vec![0.0; picked.len()];
    part.score(&point.factor, &mut scores, control)?;
    let n = set.rank() as f64;
    let objective = near.log_det() + point.objective + n * (extremes(&scores).1 / n).ln();
    let mut weights = vec![0.0; set.len()];
    picked.iter().zip(part.weights).for_each(|(&i, weight)| weights[i] = weight);
    let subset = Subset { members, factor: near.then(&point.factor), objective };
    Ok(Some(Enclosure { subset, weights }))
}

/// Weights that sum to 1 on the rows at `picked`: their `earlier` ones, or equal ones.
fn starting_weights(picked: &[usize], earlier: Option<&[f64]>, n: usize) -> Vec<f64> {
    let mut weights: Vec<f64> =
        picked.iter().map(|&i| earlier.map_or(1.0, |earlier| earlier[i])).collect();
    if weights.iter().filter(|&&weight| weight > 0.0).count() <= THIN_SUPPORT_PER_COLUMN * n {
        let share = SPREAD_WEIGHT / picked.len() as f64;
        weights.iter_mut().for_each(|weight| *weight += share);
    }
    let total = sum(&weights);
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// Takes steps from `start` while they gain more than `tolerance`. Where they stop, it tries up to
/// `swaps` times in all to give up a support point for the nearest row outside.
pub(super) fn concentrate(
    set: &Working,
    h: usize,
    start: Subset,
    swaps: usize,
    tolerance: f64,
    control: Control,
) -> Result<Subset> {
    let scores = vec![0.0; set.len()];
    let mut descent = Descent { set, h, swaps, tolerance, control, scores, keys: Vec::new() };
    let members = descent.nearest(&start.factor, None)?;
    let Some(mut best) = enclose(set, members, &start.factor, None, tolerance, control)? else {
        return Ok(start);
    };
    while let Some(better) = descent.improve(&best)? {
        best = better;
    }
    Ok(best.subset)
}

/// The moves of [`concentrate`]. Each gives a smaller enclosure, if it finds one.
struct Descent<'a> {
    set: &'a Working,
    h: usize,
    /// How many more may be tried.
    swaps: usize,
    tolerance: f64,
    control: Control<'a>,
    scores: Vec<f64>,
    keys: Vec<u64>,
}

impl Descent<'_> {
    fn improve(&mut self, best: &Enclosure) -> Result<Option<Enclosure>> {
        if self.set.len() > MANY_ROWS {
            return self.steps_near_boundary(best);
        }
        match self.step(best)? {
            None => self.swap_support_point(best),
            better => Ok(better),
        }
    }

    fn step(&mut self, best: &Enclosure) -> Result<Option<Enclosure>> {
        let members = self.nearest(&best.subset.factor, None)?;
        if members == best.subset.members {
            return Ok(None);
        }
        Ok(self.enclose_from(best, members)?.filter(|next| self.gains(&next.subset, best)))
    }

    /// Converges among the rows near the boundary, and then takes one step on all.
    fn steps_near_boundary(&mut self, best: &Enclosure) -> Result<Option<Enclosure>> {
        let reach = self.set.len() / ROWS_PER_REACH;
        let first = self.h.saturating_sub(reach);
        let end = (self.h + reach).min(self.set.len());
        self.set.score(&best.subset.factor, &mut self.scores, self.control)?;
        let band = Working::alone(self.set.gather(&ranked_between(&self.scores, first, end)));
        let factor = best.subset.factor.clone();
        let start = Subset { members: Vec::new(), factor, objective: f64::INFINITY };
        let ahead = concentrate(&band, self.h - first, start, 0, self.tolerance, self.control)?;
        if !self.gains(&ahead, best) {
            return Ok(None);
        }
        let members = self.nearest(&ahead.factor, None)?;
        Ok(self.enclose_from(best, members)?.filter(|next| self.gains(&next.subset, best)))
    }

    /// Only rows with dual weight hold the ellipsoid out, so those are dropped, heaviest first.
    fn swap_support_point(&mut self, best: &Enclosure) -> Result<Option<Enclosure>> {
        if self.h >= self.set.len() {
            return Ok(None);
        }
        let mut support: Vec<usize> =
            (0..self.set.len()).filter(|&i| best.weights[i] > 0.0).collect();
        support.sort_by(|&a, &b| best.weights[b].total_cmp(&best.weights[a]));
        for dropped in support.into_iter().take(self.swaps) {
            self.swaps -= 1;
            let mut others = best.subset.members.clone();
            others[dropped] = 0.0;
            let Some(smaller) = self.enclose_from(best, others)? else { continue };
            let members = self.nearest(&smaller.subset.factor, Some(dropped))?;
            if let Some(next) = self.enclose_from(&smaller, members)?
                && self.gains(&next.subset, best)
            {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    /// The `h` rows nearest under `factor`, other than `barred`.
    fn nearest(&mut self, factor: &Factor, barred: Option<usize>) -> Result<Vec<f64>> {
        self.set.score(factor, &mut self.scores, self.control)?;
        if let Some(row) = barred {
            self.scores[row] = f64::INFINITY;
        }
        let mut members = vec![0.0; self.set.len()];
        mark_nearest(&self.scores, self.h, &mut members, &mut self.keys);
        Ok(members)
    }

    fn enclose_from(&self, warm: &Enclosure, members: Vec<f64>) -> Result<Option<Enclosure>> {
        let near = &warm.subset.factor;
        enclose(self.set, members, near, Some(&warm.weights), self.tolerance, self.control)
    }

    fn gains(&self, next: &Subset, best: &Enclosure) -> bool {
        next.objective < best.subset.objective - self.tolerance
    }
}

/// The rows whose scores rank from `first` up to `end`, in the table's order.
fn ranked_between(scores: &[f64], first: usize, end: usize) -> Vec<usize> {
    let mut order: Vec<(u64, usize)> =
        scores.iter().map(|score| score.to_bits()).zip(0..).collect();
    order.select_nth_unstable(end - 1);
    order[..end].select_nth_unstable(first);
    let mut rows: Vec<usize> = order[first..end].iter().map(|&(_, row)| row).collect();
    rows.sort_unstable();
    rows
}
