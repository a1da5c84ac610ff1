//! One subset of a working set, and Rousseeuw and Van Driessen's concentration of its determinant.

use crate::ellipsoid::dual::working::Working;
use crate::kernel::simd::dot;
use crate::kernel::tile::{TILE, Tile};
use crate::linalg::triangular::Factor;
use crate::moments::lifted::{Lifted, factorise};
use crate::{Control, Error, Result};

/// Added to each variance, in the frame's units and its own, so that a flat subset still ranks rows.
pub(super) const RIDGE: f64 = 1e-13;

/// A subset and the ellipsoid that it leads to.
#[derive(Clone)]
pub(super) struct Subset {
    /// 1 for each member and 0 for the other rows.
    pub members: Vec<f64>,
    pub factor: Factor,
    /// `ln det` of the ellipsoid's covariance.
    pub objective: f64,
}

/// The factor of a subset's scatter, and `ln det` of its covariance.
pub(super) fn ridged(lifted: &Lifted) -> Result<(Factor, f64)> {
    let (mut lifted, n) = (lifted.clone(), lifted.nrows() - 1);
    let count = lifted[(n, n)];
    (0..n).for_each(|j| lifted[(j, j)] += RIDGE * (count + lifted[(j, j)].abs()));
    let factor = factorise(&lifted).ok_or(Error::SubsetOverflow)?;
    let objective = factor.log_det() - n as f64 * count.ln();
    Ok((factor, objective))
}

/// The score of the row of this `rank`, counted from 0. `keys` is scratch.
fn ranked(scores: &[f64], rank: usize, keys: &mut Vec<u64>) -> f64 {
    keys.clear();
    keys.extend(scores.iter().map(|score| score.to_bits()));
    f64::from_bits(*keys.select_nth_unstable(rank).1)
}

/// RowState the `count` rows of least score, taking tied ones in order. Gives how many came in.
pub(super) fn mark_nearest(
    scores: &[f64],
    count: usize,
    members: &mut [f64],
    keys: &mut Vec<u64>,
) -> usize {
    let bar = ranked(scores, count - 1, keys);
    let (mut tied, mut entered) =
        (keys[..count].iter().filter(|&&key| key == bar.to_bits()).count(), 0);
    for (member, &score) in members.iter_mut().zip(scores) {
        let mut inside = score < bar;
        if score == bar && tied > 0 {
            (inside, tied) = (true, tied - 1);
        }
        entered += usize::from(inside & (*member == 0.0));
        *member = f64::from(u8::from(inside));
    }
    entered
}

/// Takes the `h` rows nearest under `factor`, refits, and repeats, at most `steps` times. No step
/// raises the determinant.
pub(super) fn concentrate(
    set: &Working,
    h: usize,
    factor: &Factor,
    steps: usize,
    control: Control,
) -> Result<Subset> {
    let (mut scores, mut keys) = (vec![0.0; set.len()], Vec::new());
    let mut subset =
        Subset { members: vec![0.0; set.len()], factor: factor.clone(), objective: f64::INFINITY };
    for _ in 0..steps {
        set.score(&subset.factor, &mut scores, control)?;
        let entered = mark_nearest(&scores, h, &mut subset.members, &mut keys);
        if entered == 0 {
            break;
        }
        let (lifted, before, reach) =
            (set.lifted(&subset.members, control)?, subset.objective, 6 * entered + 24);
        (subset.factor, subset.objective) = ridged(&lifted)?;
        if subset.objective > before - 1e-12 {
            break;
        }
        // Once few rows change sides, the next steps involve only those near the edge.
        if steps > 8 && 8 * reach < set.len() && reach < h.min(set.len() - h) {
            keys[..h].select_nth_unstable(h - reach);
            keys[h..].select_nth_unstable(reach);
            let edge = f64::from_bits(keys[h - reach])..=f64::from_bits(keys[h + reach]);
            let boundary: Vec<usize> =
                (0..set.len()).filter(|&i| edge.contains(&scores[i])).collect();
            if 2 * boundary.len() < set.len() {
                let own: Vec<f64> = boundary.iter().map(|&i| subset.members[i]).collect();
                let part = Working::beside(set.gather(&boundary), &own, &lifted, control)?;
                let found = concentrate(
                    &part,
                    own.iter().sum::<f64>() as usize,
                    &subset.factor,
                    steps,
                    control,
                )?;
                boundary
                    .iter()
                    .zip(found.members)
                    .for_each(|(&i, member)| subset.members[i] = member);
                (subset.factor, subset.objective) = (found.factor, found.objective);
            }
        }
    }
    Ok(subset)
}

/// Concentrates on a few more or fewer rows and then on `h` again, keeping what is better. Among
/// many rows the objective has many shallow minima, and that steps over them.
pub(super) fn shake(set: &Working, mut best: Subset, h: usize, control: Control) -> Result<Subset> {
    for percent in [101, 99, 103, 97] {
        let other = (h * percent / 100).clamp(set.rank() + 1, set.len());
        if other != h {
            let moved = concentrate(set, other, &best.factor, 9, control)?;
            let back = concentrate(set, h, &moved.factor, 500, control)?;
            best = if back.objective < best.objective - 1e-12 { back } else { best };
        }
    }
    Ok(best)
}

/// The rows at `picked` in the coordinates of `factor`.
pub(super) fn coordinates(set: &Working, picked: &[usize], factor: &Factor) -> Vec<Tile> {
    let mut tiles = set.gather(picked);
    tiles.iter_mut().for_each(|tile| tile.solve(factor));
    tiles
}

/// Hawkins's refinement: swaps a member for another row while that lowers the determinant, which
/// it can do where concentration has stopped.
pub(super) fn exchange(
    set: &Working,
    mut subset: Subset,
    h: usize,
    control: Control,
) -> Result<Subset> {
    let (mut scores, n, lift) = (vec![0.0; set.len()], set.rank(), (h as f64).recip());
    loop {
        set.score(&subset.factor, &mut scores, control)?;
        let edge = |side: f64| {
            let mut rows: Vec<usize> =
                (0..set.len()).filter(|&i| subset.members[i] == side).collect();
            if rows.len() > 16 {
                rows.select_nth_unstable_by_key(16, |&i| {
                    scores[i].to_bits() ^ if side > 0.0 { u64::MAX } else { 0 }
                });
                rows.truncate(16);
            }
            let tiles = coordinates(set, &rows, &subset.factor);
            let row =
                |slot: usize| tiles[slot / TILE].row(slot % TILE).take(n).collect::<Vec<f64>>();
            rows.iter().enumerate().map(|(slot, &i)| (i, row(slot))).collect::<Vec<_>>()
        };
        let (leaving, entering) = (edge(1.0), edge(0.0));
        let swaps = leaving.iter().flat_map(|(i, a)| {
            let ratio = |j: usize, b: &[f64]| {
                (1.0 - scores[*i] - lift) * (1.0 + scores[j] + lift) + (dot(a, b) + lift).powi(2)
            };
            entering.iter().map(move |(j, b)| (ratio(*j, b), *i, *j)).collect::<Vec<_>>()
        });
        let Some((_, i, j)) =
            swaps.filter(|swap| swap.0 < 1.0 - 1e-10).min_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return Ok(subset);
        };
        let mut members = subset.members.clone();
        members.swap(i, j);
        let (factor, objective) = ridged(&set.lifted(&members, control)?)?;
        if objective > subset.objective - 1e-12 {
            return Ok(subset);
        }
        subset = concentrate(set, h, &factor, 500, control)?;
    }
}
