//! The C-step of FAST-MCD (Rousseeuw and Van Driessen, 1999).
//!
//! Given a mean and a covariance, take the `h` rows of least Mahalanobis distance and refit to them.
//! That never raises the determinant, so repeating it ends at a local minimum. A step costs
//! `O(m n²)`, with a selection in place of a sort. Here a row's *score* is its squared distance under
//! the subset's scatter.

use crate::ellipsoid::dual::working::Working;
use crate::kernel::tile::Tile;
use crate::linalg::triangular::Factor;
use crate::moments::lifted::{Lifted, factorise};
use crate::{Control, Error, Result};

/// Added to each variance, in the frame's units and its own, so that a flat subset still ranks rows.
pub(super) const RIDGE: f64 = 1e-13;
/// A smaller fall in `ln det` may be rounding, and to follow it could cycle.
pub(super) const LEAST_GAIN: f64 = 1e-12;
/// A limit on the steps that is there only as a guard: they converge long before it.
pub(super) const TO_CONVERGENCE: usize = 500;
/// Only a run of this many steps repays gathering the rows near the boundary.
pub(super) const LONG_RUN: usize = 9;
/// The rows taken on each side of the boundary: this many for each that has just crossed it, and
/// `LEAST_REACH` more. That leaves room for the crossings of several more steps.
const REACH_PER_CROSSING: usize = 6;
const LEAST_REACH: usize = 24;
/// The set must be this many times the reach, or the boundary's steps would save too little.
const ROWS_PER_REACH: usize = 8;

/// A subset and the ellipsoid that it leads to.
#[derive(Clone)]
pub(super) struct Subset {
    /// 1 for each member and 0 for the other rows.
    pub members: Vec<f64>,
    pub factor: Factor,
    /// `ln det` of the ellipsoid's covariance.
    pub objective: f64,
}

/// The Cholesky factor of a subset's scatter, and `ln det` of its covariance.
pub(super) fn ridged_factor(lifted: &Lifted) -> Result<(Factor, f64)> {
    let n = lifted.nrows() - 1;
    let count = lifted[(n, n)];
    let mut lifted = lifted.clone();
    (0..n).for_each(|j| lifted[(j, j)] += RIDGE * (count + lifted[(j, j)].abs()));
    let factor = factorise(&lifted).ok_or(Error::SubsetOverflow)?;
    let objective = factor.log_det() - n as f64 * count.ln();
    Ok((factor, objective))
}

/// Makes members of the `count` rows of least score, taking tied ones in order, and gives how many
/// are new. It leaves the scores' bits in `keys`, with the `count` least in front.
pub(super) fn mark_nearest(
    scores: &[f64],
    count: usize,
    members: &mut [f64],
    keys: &mut Vec<u64>,
) -> usize {
    // The bits of floats that are not negative are in the same order as the floats.
    keys.clear();
    keys.extend(scores.iter().map(|score| score.to_bits()));
    let cutoff = f64::from_bits(*keys.select_nth_unstable(count - 1).1);
    let mut tied = keys[..count].iter().filter(|&&key| key == cutoff.to_bits()).count();
    let mut entered = 0;
    for (member, &score) in members.iter_mut().zip(scores) {
        let mut inside = score < cutoff;
        if score == cutoff && tied > 0 {
            inside = true;
            tied -= 1;
        }
        entered += usize::from(inside & (*member == 0.0));
        *member = f64::from(u8::from(inside));
    }
    entered
}

/// Takes at most `steps` C-steps from `factor`.
pub(super) fn concentrate(
    set: &Working,
    h: usize,
    factor: &Factor,
    steps: usize,
    control: Control,
) -> Result<Subset> {
    let mut scores = vec![0.0; set.len()];
    let mut keys = Vec::new();
    let mut subset =
        Subset { members: vec![0.0; set.len()], factor: factor.clone(), objective: f64::INFINITY };
    for _ in 0..steps {
        set.score(&subset.factor, &mut scores, control)?;
        let entered = mark_nearest(&scores, h, &mut subset.members, &mut keys);
        if entered == 0 {
            break;
        }
        let before = subset.objective;
        let lifted = set.lifted(&subset.members, control)?;
        (subset.factor, subset.objective) = ridged_factor(&lifted)?;
        if subset.objective > before - LEAST_GAIN {
            break;
        }
        if steps >= LONG_RUN
            && let Some(boundary) = near_boundary(&scores, &mut keys, h, entered)
        {
            concentrate_among(set, &boundary, &mut subset, &lifted, steps, control)?;
        }
    }
    Ok(subset)
}

/// The rows that may cross the boundary next, if they are few, given that `entered` just did.
/// `keys` is as [`mark_nearest`] left it.
fn near_boundary(scores: &[f64], keys: &mut [u64], h: usize, entered: usize) -> Option<Vec<usize>> {
    let m = scores.len();
    let reach = REACH_PER_CROSSING * entered + LEAST_REACH;
    if ROWS_PER_REACH * reach >= m || reach >= h.min(m - h) {
        return None;
    }
    keys[..h].select_nth_unstable(h - reach);
    keys[h..].select_nth_unstable(reach);
    let band = f64::from_bits(keys[h - reach])..=f64::from_bits(keys[h + reach]);
    let boundary: Vec<usize> = (0..m).filter(|&i| band.contains(&scores[i])).collect();
    // Ties can put most of the rows in the band.
    (2 * boundary.len() < m).then_some(boundary)
}

/// C-steps in which only the rows at `movable` may change sides. `lifted` is the subset's moments.
fn concentrate_among(
    set: &Working,
    movable: &[usize],
    subset: &mut Subset,
    lifted: &Lifted,
    steps: usize,
    control: Control,
) -> Result<()> {
    let members: Vec<f64> = movable.iter().map(|&i| subset.members[i]).collect();
    let count = members.iter().sum::<f64>() as usize;
    let part = Working::beside(set.gather(movable), &members, lifted, control)?;
    let found = concentrate(&part, count, &subset.factor, steps, control)?;
    movable.iter().zip(found.members).for_each(|(&i, member)| subset.members[i] = member);
    subset.factor = found.factor;
    subset.objective = found.objective;
    Ok(())
}

/// The rows at `picked` in the coordinates of `factor`.
pub(super) fn coordinates(set: &Working, picked: &[usize], factor: &Factor) -> Vec<Tile> {
    let mut tiles = set.gather(picked);
    tiles.iter_mut().for_each(|tile| tile.solve(factor));
    tiles
}
