//! Concentrating the smallest enclosing ellipsoid of a subset, with the exact ellipsoid solver.

use super::c_step::{Subset, coordinates, mark_nearest};
use crate::ellipsoid::dual::working::Working;
use crate::kernel::simd::{extremes, sum};
use crate::linalg::triangular::Factor;
use crate::quadratic_form::kkt::Budget;
use crate::{Control, Result};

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
    let (picked, n): (Vec<usize>, _) =
        ((0..set.len()).filter(|&i| members[i] > 0.0).collect(), set.rank());
    let mut part = Working::alone(coordinates(set, &picked, near));
    (part.caps, part.budget) = (vec![1.0; picked.len()], Budget::Total(1.0));
    part.weights = picked.iter().map(|&i| weights.map_or(1.0, |weights| weights[i])).collect();
    // Those that are left may not span the space.
    if part.weights.iter().filter(|&&weight| weight > 0.0).count() <= 2 * n {
        let share = 0.2 / picked.len() as f64;
        part.weights.iter_mut().for_each(|weight| *weight += share);
    }
    let total = sum(&part.weights);
    part.weights.iter_mut().for_each(|weight| *weight /= total);
    let Some(point) = part.solve(tolerance, control)? else { return Ok(None) };
    let mut scores = vec![0.0; picked.len()];
    part.score(&point.factor, &mut scores, control)?;
    let objective =
        near.log_det() + point.objective + n as f64 * (extremes(&scores).1 / n as f64).ln();
    let mut weights = vec![0.0; set.len()];
    picked.iter().zip(part.weights).for_each(|(&i, weight)| weights[i] = weight);
    Ok(Some(Enclosure {
        subset: Subset { members, factor: near.then(&point.factor), objective },
        weights,
    }))
}

/// With more rows than this, steps are taken among those near the edge.
pub(super) const MANY: usize = 12_000;

/// Concentrates the eighth of the rows that are nearest the edge of `from`. Among many rows a step
/// moves the edge very little, so the others would only be scored again and again.
fn at_the_edge(
    set: &Working,
    h: usize,
    from: &Subset,
    tolerance: f64,
    control: Control,
) -> Result<Subset> {
    let (mut scores, reach) = (vec![0.0; set.len()], set.len() / 16);
    set.score(&from.factor, &mut scores, control)?;
    let (first, end) = (h.saturating_sub(reach), (h + reach).min(set.len()));
    let mut order: Vec<(u64, usize)> =
        scores.iter().map(|score| score.to_bits()).zip(0..).collect();
    order.select_nth_unstable(end - 1);
    order[..end].select_nth_unstable(first);
    let mut boundary: Vec<usize> = order[first..end].iter().map(|pair| pair.1).collect();
    boundary.sort_unstable();
    let start =
        Subset { members: Vec::new(), factor: from.factor.clone(), objective: f64::INFINITY };
    concentrate(&Working::alone(set.gather(&boundary)), h - first, start, 0, tolerance, control)
}

/// Encloses the `h` rows nearest under `start`, and repeats. Where that stops, it tries up to
/// `tries` times to give up a row that holds the ellipsoid out for the nearest one outside.
pub(super) fn concentrate(
    set: &Working,
    h: usize,
    start: Subset,
    mut tries: usize,
    tolerance: f64,
    control: Control,
) -> Result<Subset> {
    let (mut scores, mut keys) = (vec![0.0; set.len()], Vec::new());
    let mut nearest = |factor: &Factor, barred: Option<usize>| {
        let mut members = vec![0.0; set.len()];
        set.score(factor, &mut scores, control)?;
        barred.into_iter().for_each(|i| scores[i] = f64::INFINITY);
        mark_nearest(&scores, h, &mut members, &mut keys);
        Ok(members)
    };
    let Some(mut best) =
        enclose(set, nearest(&start.factor, None)?, &start.factor, None, tolerance, control)?
    else {
        return Ok(start);
    };
    let from = |at: &Enclosure, members| {
        enclose(set, members, &at.subset.factor, Some(&at.weights), tolerance, control)
    };
    'descent: loop {
        let bar = best.subset.objective - tolerance;
        if set.len() > MANY {
            let ahead = at_the_edge(set, h, &best.subset, tolerance, control)?;
            if ahead.objective < bar
                && let Some(next) = from(&best, nearest(&ahead.factor, None)?)?
                && next.subset.objective < bar
            {
                best = next;
                continue;
            }
            return Ok(best.subset);
        }
        let members = nearest(&best.subset.factor, None)?;
        if members != best.subset.members
            && let Some(next) = from(&best, members)?.filter(|next| next.subset.objective < bar)
        {
            best = next;
            continue;
        }
        let mut holding: Vec<usize> =
            (0..set.len()).filter(|&i| best.weights[i] > 0.0 && h < set.len()).collect();
        holding.sort_by(|&a, &b| best.weights[b].total_cmp(&best.weights[a]));
        for i in holding.into_iter().take(tries) {
            tries -= 1;
            let mut without = best.subset.members.clone();
            without[i] = 0.0;
            let Some(smaller) = from(&best, without)? else { continue };
            let refilled = from(&smaller, nearest(&smaller.subset.factor, Some(i))?)?;
            if let Some(next) = refilled.filter(|next| next.subset.objective < bar) {
                best = next;
                continue 'descent;
            }
        }
        return Ok(best.subset);
    }
}
