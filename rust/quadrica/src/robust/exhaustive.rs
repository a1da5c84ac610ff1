//! The exact MCD and MVE of a tiny table, by trying all `C(m, h)` subsets, each in `O(m n²)`.

use statrs::function::factorial::ln_binomial;

use super::c_step::{Subset, ridged_factor};
use super::estimate::Criterion;
use super::multistart::Found;
use super::mve_step::enclose;
use crate::ellipsoid::dual::working::Working;
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// Trying this many subsets costs about what the default multistart search does.
const FEW_SUBSETS: f64 = 3500.0;
/// Ellipsoids are solved so precisely that only a tie can be ranked wrongly.
const TOLERANCE: f64 = 1e-8;

pub(super) fn is_affordable(m: usize, h: usize) -> bool {
    ln_binomial(m as u64, h as u64) < FEW_SUBSETS.ln()
}

/// A subset, stored by the few rows that it leaves out.
struct Trial {
    left_out: Vec<usize>,
    factor: Factor,
    objective: f64,
}

pub(super) fn search(
    all: &Working,
    h: usize,
    criterion: Criterion,
    control: Control,
) -> Result<Found> {
    let trials = by_determinant(all, h, control)?;
    let count = trials.len();
    let mut best: Option<Subset> = None;
    for Trial { left_out, factor, objective } in trials {
        // No enclosing ellipsoid is smaller than the covariance's, so the rest cannot win.
        if best.as_ref().is_some_and(|best| objective >= best.objective) {
            break;
        }
        let mut subset = Subset { members: all_but(&left_out, all.len()), factor, objective };
        if criterion == Criterion::Volume
            && let Some(enclosure) =
                enclose(all, subset.members.clone(), &subset.factor, None, TOLERANCE, control)?
        {
            subset = enclosure.subset;
        }
        best = best.filter(|best| best.objective <= subset.objective).or(Some(subset));
    }
    let subset = best.expect("there is a subset");
    Ok(Found { subset, starts: count, agreeing: count, exhaustive: true })
}

/// Every subset of `h` rows, from the least covariance determinant to the greatest.
fn by_determinant(all: &Working, h: usize, control: Control) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    let mut left_out: Vec<usize> = (0..all.len() - h).collect();
    loop {
        let lifted = all.lifted(&all_but(&left_out, all.len()), control)?;
        let (factor, objective) = ridged_factor(&lifted)?;
        trials.push(Trial { left_out: left_out.clone(), factor, objective });
        // The next combination in lexicographic order.
        let Some(at) = (0..left_out.len()).rfind(|&at| left_out[at] < h + at) else { break };
        let first = left_out[at] + 1;
        left_out[at..].iter_mut().zip(first..).for_each(|(row, next)| *row = next);
    }
    trials.sort_by(|a, b| a.objective.total_cmp(&b.objective));
    Ok(trials)
}

fn all_but(left_out: &[usize], m: usize) -> Vec<f64> {
    let mut members = vec![1.0; m];
    left_out.iter().for_each(|&i| members[i] = 0.0);
    members
}
