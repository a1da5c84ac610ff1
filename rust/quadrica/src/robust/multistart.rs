//! The search over subsets: starts, nested subsamples, and enumeration.

use nalgebra::DMatrix;
use statrs::function::factorial::ln_binomial;

use super::c_step::{Subset, concentrate, exchange, ridged, shake};
use super::estimate::{Criterion, Options};
use super::mve_step::{self, enclose};
use super::split::Splitter;
use crate::control::pieces;
use crate::ellipsoid::dual::working::Working;
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// With no more subsets than this, every one is tried.
const FEW_SUBSETS: f64 = 3500.0;

/// The best subset, how many starts were made, and how many of them ended at it.
pub(super) struct Found {
    pub subset: Subset,
    pub starts: usize,
    pub agreeing: usize,
    pub exhaustive: bool,
}

pub(super) fn search(
    all: &Working,
    h: usize,
    criterion: Criterion,
    options: Options,
    control: Control,
) -> Result<Found> {
    let (m, n) = (all.len(), all.rank());
    if ln_binomial(m as u64, h as u64) < FEW_SUBSETS.ln() {
        return enumerate(all, h, criterion, control);
    }
    let (mut order, mut rng): (Vec<usize>, _) =
        ((0..m).collect(), fastrand::Rng::with_seed(options.seed));
    rng.shuffle(&mut order);
    let subsample = |from: usize, size: usize| {
        let mut picked: Vec<usize> =
            order.iter().cycle().skip(from % m).take(size).copied().collect();
        picked.sort_unstable();
        Working::alone(all.gather(&picked))
    };
    let share = |set: &Working| (h * set.len()).div_ceil(m).max(n + 1);
    let serial = control.serial();

    // Starts are spread over several subsamples, in case one has more than its share of outliers.
    let mut size = 80 + 12 * n;
    let small: Vec<Working> =
        (0..if 2 * size < m { 6 } else { 0 }).map(|k| subsample(k * size, size)).collect();
    let (sets, volume): (Vec<&Working>, _) = (
        if small.is_empty() { vec![all] } else { small.iter().collect() },
        criterion == Criterion::Volume,
    );
    let groups = control.map(
        pieces(0..options.starts, options.starts.div_ceil(12)).enumerate(),
        |(k, starts)| {
            let set = sets[k % sets.len()];
            let splitter = Splitter::new(set, serial)?;
            let run = |start: usize| {
                let mut rng = fastrand::Rng::with_seed(
                    options.seed ^ (start as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15),
                );
                let factor = if start % 16 == 7 {
                    let split = splitter.around(rng.usize(..set.len()));
                    ridged(&set.lifted(&splitter.majority(&split, None), serial)?)?.0
                } else {
                    elemental(set, &mut rng)?
                };
                let enclosing = volume && small.is_empty();
                let subset = concentrate(
                    set,
                    share(set),
                    &factor,
                    if enclosing { 1 + start % 2 } else { 2 },
                    serial,
                )?;
                Ok((
                    if enclosing {
                        mve_step::concentrate(set, h, subset, 0, 1e-2, serial)?
                    } else {
                        subset
                    },
                    1,
                ))
            };
            Ok(fittest(
                starts.map(run).collect::<Result<_>>()?,
                if small.is_empty() { 12 } else { 4 },
            ))
        },
    )?;
    let mut candidates = groups.concat();
    control.report(0.4);

    loop {
        size = if 12 * size < m { 6 * size } else { m };
        let part = (size < m).then(|| subsample(0, size));
        let (set, inner) =
            (part.as_ref().unwrap_or(all), if size > 20_000 { control } else { serial });
        let mut advance = |keep: usize, step: &(dyn Fn(Subset) -> Result<Subset> + Sync)| {
            let next = control.map(std::mem::take(&mut candidates), |(subset, count)| {
                Ok((step(subset)?, count))
            })?;
            candidates = fittest(next, keep);
            Ok(())
        };
        // As many are carried on as about the same work allows.
        let room = |rows: usize| (rows / size).clamp(if size <= 20_000 { 5 } else { 2 }, 60);
        if !(volume && small.is_empty()) {
            let keep = match () {
                () if size < m => room(24_000),
                () if volume => (5_000 / m).max(1),
                () if m > 50_000 => 1,
                () => room(24_000),
            };
            advance(keep, &|subset| concentrate(set, share(set), &subset.factor, 3, inner))?;
        }
        if size < m {
            advance(room(12_000), &|subset| {
                concentrate(set, share(set), &subset.factor, 6, inner)
            })?;
            continue;
        }
        if !volume {
            advance((8_000 / m).clamp(1, 60), &|subset| {
                concentrate(all, h, &subset.factor, 500, inner)
            })?;
            advance(1, &|subset| {
                if m <= 20_000 {
                    exchange(all, shake(all, subset, h, inner)?, h, inner)
                } else {
                    Ok(subset)
                }
            })?;
        } else if m > mve_step::MANY {
            // Each stage starts cold, and finer ones gain less than the sampling error.
            advance(1, &|subset| mve_step::concentrate(all, h, subset, 0, 1e-4, inner))?;
        } else {
            advance(if small.is_empty() { room(6_000) } else { 2 }, &|subset| {
                mve_step::concentrate(all, h, subset, 0, 1e-3, inner)
            })?;
            advance(1, &|subset| {
                mve_step::concentrate(
                    all,
                    h,
                    subset,
                    (15_000 / (m + 10 * n * n)).min(60),
                    1e-4,
                    inner,
                )
            })?;
            advance(1, &|subset| mve_step::concentrate(all, h, subset, 0, 1e-7, inner))?;
        }
        let (subset, agreeing) = candidates.remove(0);
        return Ok(Found { subset, starts: options.starts, agreeing, exhaustive: false });
    }
}

/// The best `keep` different subsets, each with the number of starts that reached it.
fn fittest(mut candidates: Vec<(Subset, usize)>, keep: usize) -> Vec<(Subset, usize)> {
    candidates.sort_by(|a, b| a.0.objective.total_cmp(&b.0.objective));
    let mut kept: Vec<(Subset, usize)> = Vec::new();
    for (subset, count) in candidates {
        match kept.iter().position(|other| other.0.members == subset.members) {
            Some(at) => kept[at].1 += count,
            None if kept.len() < keep => kept.push((subset, count)),
            None => {}
        }
    }
    kept
}

/// The ellipsoid of n + 1 rows at random: the fewer the rows, the likelier that all are good.
fn elemental(set: &Working, rng: &mut fastrand::Rng) -> Result<Factor> {
    let mut picked = Vec::new();
    while picked.len() <= set.rank() {
        let row = rng.usize(..set.len());
        if !picked.contains(&row) {
            picked.push(row);
        }
    }
    let mut lifted = DMatrix::zeros(picked.len(), picked.len());
    set.gather(&picked).iter().for_each(|tile| tile.add_gram(tile, &mut lifted));
    Ok(ridged(&lifted)?.0)
}

fn enumerate(all: &Working, h: usize, criterion: Criterion, control: Control) -> Result<Found> {
    let (m, mut subsets) = (all.len(), Vec::new());
    // The rows left out, in rising order.
    let mut out: Vec<usize> = (0..m - h).collect();
    loop {
        let mut members = vec![1.0; m];
        out.iter().for_each(|&i| members[i] = 0.0);
        let (factor, objective) = ridged(&all.lifted(&members, control)?)?;
        subsets.push((objective, out.clone(), factor));
        let Some(at) = (0..out.len()).rfind(|&at| out[at] < h + at) else { break };
        let first = out[at] + 1;
        out[at..].iter_mut().zip(first..).for_each(|(row, next)| *row = next);
    }
    subsets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (starts, mut best) = (subsets.len(), None::<Subset>);
    // No enclosing ellipsoid is smaller than the covariance's, so the rest need not be enclosed.
    for (objective, out, factor) in subsets {
        if best.as_ref().is_some_and(|best| objective >= best.objective) {
            break;
        }
        let members = (0..m).map(|i| f64::from(u8::from(!out.contains(&i)))).collect();
        let mut subset = Subset { members, factor, objective };
        if criterion == Criterion::Volume
            && let Some(found) =
                enclose(all, subset.members.clone(), &subset.factor, None, 1e-8, control)?
        {
            subset = found.subset;
        }
        best = best.filter(|best| best.objective <= subset.objective).or(Some(subset));
    }
    Ok(Found {
        subset: best.expect("there is a subset"),
        starts,
        agreeing: starts,
        exhaustive: true,
    })
}
