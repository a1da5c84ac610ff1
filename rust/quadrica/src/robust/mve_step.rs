//! The C-step's counterpart for Rousseeuw's minimum volume ellipsoid (MVE, 1985).
//!
//! Enclose the `h` nearest rows in their smallest ellipsoid, and take the `h` rows nearest under
//! that. The old ellipsoid holds the new rows too, so the volume never rises. A step costs one pass,
//! `O(m n²)`, and one solve of the [dual](crate::ellipsoid::dual) from the last step's weights. A small
//! set has a [lighter solver](super::wolfe_atwood).

use super::c_step::{Subset, coordinates, mark_nearest};
use super::wolfe_atwood::{Design, Iterate};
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
/// The ellipsoid without a support point only chooses the row that replaces it, so it may be rough.
const SWAP_TOLERANCE: f64 = 0.1;

/// Some members with their enclosing ellipsoid, and its dual weights on all the rows.
pub(super) trait Enclosure {
    /// The set, in the form that the solver reads.
    type Rows<'a>;

    /// The least fall in the objective that means something at this tolerance.
    fn least_gain(tolerance: f64) -> f64;
    fn members(&self) -> &[f64];
    fn weights(&self) -> &[f64];
    /// `ln det` of the ellipsoid's covariance.
    fn objective(&self) -> f64;
    /// Gives each row a number that rises with its distance under the ellipsoid.
    fn score(&self, rows: &Self::Rows<'_>, scores: &mut [f64], control: Control) -> Result<()>;
    /// Becomes the enclosure of `members`, starting from `warm`. It gives `false`, and is then of no
    /// use, if they are flat or the objective is not under `bar`.
    fn enclose(
        &mut self,
        rows: &Self::Rows<'_>,
        members: &[f64],
        warm: &Self,
        tolerance: f64,
        bar: f64,
        control: Control,
    ) -> Result<bool>;
}

/// An enclosure by the general solver.
#[derive(Clone)]
pub(super) struct Solved {
    pub subset: Subset,
    weights: Vec<f64>,
}

impl Enclosure for Solved {
    type Rows<'a> = Working;

    fn least_gain(tolerance: f64) -> f64 {
        tolerance
    }

    fn members(&self) -> &[f64] {
        &self.subset.members
    }

    fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn objective(&self) -> f64 {
        self.subset.objective
    }

    fn score(&self, set: &Working, scores: &mut [f64], control: Control) -> Result<()> {
        set.score(&self.subset.factor, scores, control)
    }

    fn enclose(
        &mut self,
        set: &Working,
        members: &[f64],
        warm: &Self,
        tolerance: f64,
        bar: f64,
        control: Control,
    ) -> Result<bool> {
        let near = &warm.subset.factor;
        let found = enclose(set, members.to_vec(), near, Some(&warm.weights), tolerance, control)?;
        Ok(found.filter(|found| found.objective() < bar).map(|found| *self = found).is_some())
    }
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
) -> Result<Option<Solved>> {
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
    Ok(Some(Solved { subset, weights }))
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
    let mut nearest = Nearest::new(set.len(), h);
    set.score(&start.factor, &mut nearest.scores, control)?;
    let members = nearest.mark(None).to_vec();
    let Some(best) = enclose(set, members, &start.factor, None, tolerance, control)? else {
        return Ok(start);
    };
    let spares = [best.clone(), best.clone()];
    let mut descent = Descent { best, spares, nearest, tolerance, control };
    if set.len() > MANY_ROWS {
        while descent.steps_near_boundary(set)? {}
    } else {
        descent.run(set, swaps)?;
    }
    Ok(descent.best.subset)
}

/// [`concentrate`] by the light solver, for a small set and a rough tolerance. It keeps its memory from one run to the next.
pub(super) struct LightDescent<'a> {
    design: Design<'a>,
    cold: Iterate,
    descent: Descent<'a, Iterate>,
}

impl<'a> LightDescent<'a> {
    pub fn new(set: &'a Working, h: usize, tolerance: f64, control: Control<'a>) -> Self {
        let design = Design::new(set);
        let [cold, best, spares @ ..] = [(); 4].map(|()| Iterate::new(&design));
        let nearest = Nearest::new(set.len(), h);
        Self { design, cold, descent: Descent { best, spares, nearest, tolerance, control } }
    }

    pub fn concentrate(&mut self, start: Subset, swaps: usize) -> Result<Subset> {
        let Descent { best, nearest, tolerance, control, .. } = &mut self.descent;
        nearest.scores.copy_from_slice(self.design.centre_on(&start.factor, nearest.h));
        let members = nearest.mark(None);
        if !best.enclose(&self.design, members, &self.cold, *tolerance, f64::INFINITY, *control)? {
            return Ok(start);
        }
        self.descent.run(&self.design, swaps)?;
        self.descent.best.subset(&self.design, self.descent.control)
    }
}

/// The rows' scores, and the `h` rows of least score.
struct Nearest {
    h: usize,
    scores: Vec<f64>,
    members: Vec<f64>,
    keys: Vec<u64>,
}

impl Nearest {
    fn new(rows: usize, h: usize) -> Self {
        Self { h, scores: vec![0.0; rows], members: vec![0.0; rows], keys: Vec::new() }
    }

    /// The `h` rows of least score, other than `barred`.
    fn mark(&mut self, barred: Option<usize>) -> &[f64] {
        if let Some(row) = barred {
            self.scores[row] = f64::INFINITY;
        }
        mark_nearest(&self.scores, self.h, &mut self.members, &mut self.keys);
        &self.members
    }
}

/// The moves of [`concentrate`]. Each says whether it has made `best` smaller.
struct Descent<'a, E> {
    best: E,
    /// Room for the enclosure that is tried, and for the one that leads to it.
    spares: [E; 2],
    nearest: Nearest,
    tolerance: f64,
    control: Control<'a>,
}

impl<E: Enclosure> Descent<'_, E> {
    fn run(&mut self, rows: &E::Rows<'_>, mut swaps: usize) -> Result<()> {
        while self.step(rows)? || self.swap_support_point(rows, &mut swaps)? {}
        Ok(())
    }

    fn step(&mut self, rows: &E::Rows<'_>) -> Result<bool> {
        self.best.score(rows, &mut self.nearest.scores, self.control)?;
        Ok(self.nearest.mark(None) != self.best.members() && self.try_nearest(rows, false)?)
    }

    /// Only rows with dual weight hold the ellipsoid out, so those are dropped, heaviest first.
    /// `swaps` is how many more may be tried.
    fn swap_support_point(&mut self, rows: &E::Rows<'_>, swaps: &mut usize) -> Result<bool> {
        let weights = self.best.weights();
        if *swaps == 0 || self.nearest.h >= weights.len() {
            return Ok(false);
        }
        let mut support: Vec<usize> = (0..weights.len()).filter(|&i| weights[i] > 0.0).collect();
        support.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        for dropped in support.into_iter().take(*swaps) {
            *swaps -= 1;
            let others = &mut self.nearest.members;
            others.copy_from_slice(self.best.members());
            others[dropped] = 0.0;
            let smaller = &mut self.spares[1];
            if smaller.enclose(
                rows,
                others,
                &self.best,
                SWAP_TOLERANCE,
                f64::INFINITY,
                self.control,
            )? {
                smaller.score(rows, &mut self.nearest.scores, self.control)?;
                self.nearest.mark(Some(dropped));
                if self.try_nearest(rows, true)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Encloses the rows last marked, and keeps them if that gains.
    fn try_nearest(&mut self, rows: &E::Rows<'_>, after_swap: bool) -> Result<bool> {
        let [next, smaller] = &mut self.spares;
        let warm = if after_swap { smaller } else { &self.best };
        let bar = self.best.objective() - E::least_gain(self.tolerance);
        let members = &self.nearest.members;
        let gains = next.enclose(rows, members, warm, self.tolerance, bar, self.control)?;
        if gains {
            std::mem::swap(&mut self.best, next);
        }
        Ok(gains)
    }
}

impl Descent<'_, Solved> {
    /// Converges among the rows near the boundary, and then takes one step on all.
    fn steps_near_boundary(&mut self, set: &Working) -> Result<bool> {
        let h = self.nearest.h;
        let reach = set.len() / ROWS_PER_REACH;
        let first = h.saturating_sub(reach);
        let end = (h + reach).min(set.len());
        self.best.score(set, &mut self.nearest.scores, self.control)?;
        let band = Working::alone(set.gather(&ranked_between(&self.nearest.scores, first, end)));
        let factor = self.best.subset.factor.clone();
        let start = Subset { members: Vec::new(), factor, objective: f64::INFINITY };
        let ahead = concentrate(&band, h - first, start, 0, self.tolerance, self.control)?;
        if ahead.objective >= self.best.objective() - self.tolerance {
            return Ok(false);
        }
        set.score(&ahead.factor, &mut self.nearest.scores, self.control)?;
        self.nearest.mark(None);
        self.try_nearest(set, false)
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
