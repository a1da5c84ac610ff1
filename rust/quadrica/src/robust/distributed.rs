//! Robust estimates of a [partitioned](crate::distributed) table.
//!
//! The search runs on a uniform sample, which is the whole table if that fits the working set. Its
//! answer is then concentrated and reweighted on all the rows. Both subsets stay with the partitions.
//! A pass makes one [boundary sweep](crate::distributed::boundary_sweep), whose sample pays for many
//! C-steps on the driver, so the passes are few however many rows there are.

use super::c_step::ridged_factor;
use super::estimate::{self, Criterion, Options, Robust};
use super::reweight::{Growing, Reweighted, grow, step_once};
use super::rounding::with_floor;
use crate::data::passes::RowPasses;
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::distributed::boundary_sweep::{BoundarySample, Sweeper, threshold};
use crate::distributed::driver::{DistributedRows, alone};
use crate::distributed::priority_sample::PrioritySample;
use crate::distributed::protocol::{Allowance, Among, Cut, Query, Update};
use crate::distributed::{Held, Table};
use crate::ellipsoid::distributed::enclose;
use crate::ellipsoid::dual::working::Working;
use crate::quadratic_form::affine_hull;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::mahalanobis::Metric;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::{Control, Result};

/// The slots of the `h` rows, of the rows kept, and of the enclosing ellipsoid's weights.
const RAW: usize = 0;
const KEPT: usize = 1;
const DUAL: usize = 2;
/// The most passes that concentrate. Each gains about the root of the sample's size, so few matter.
const CONCENTRATING_SWEEPS: usize = 6;
/// The most passes in all. The rest only move the threshold, until exactly `h` rows are inside.
const MOST_SWEEPS: usize = 16;
/// A sweep that lowers `ln det` by less than this is the last to concentrate.
const LEAST_GAIN_PER_SWEEP: f64 = 1e-6;
/// C-steps on a sweep's sample stop at a gain that may be rounding, or else at this guard.
const LEAST_GAIN_PER_STEP: f64 = 1e-10;
const MOST_STEPS_PER_SWEEP: usize = 100;
/// Scores are jittered by this share of their typical size, which breaks ties and little else.
const JITTER: f64 = 1e-6;
/// Reweighting starts at this share of the farthest score that the sample kept: well inside, so that
/// no part of a cluster that the sample left out comes in.
const STARTING_REACH: f64 = 0.8;
/// Partitions send this many times the rows wanted, so that chance seldom leaves the sample short.
const OVERSAMPLING: f64 = 1.1;
/// Keeps the sample's random numbers apart from those of the sweeps, whose seeds count from 1.
const SAMPLE_SEED_OFFSET: u64 = 1000;

/// See [`fit`](super::fit).
pub fn fit(
    table: &dyn Table,
    criterion: Criterion,
    options: Options,
    control: Control,
) -> Result<Robust<Held>> {
    options.check()?;
    alone(table, |link| {
        let all = DistributedRows::new(link, Among::default(), None)?;
        let sampled = uniform_sample(&all, options.seed)?;
        let sample = sampled.table()?;
        let mut found = estimate::fit(sample, criterion, options, control)?;
        if sample.len() == all.len() {
            return store_subsets(&all, found);
        }
        let h = options.rows_chosen(all.len(), sample.columns());
        let share = h as f64 / all.len() as f64;
        let (frame, on_hull) =
            frame_for_table(&all, sample, &mut found, criterion, options, control)?;
        let h = h.min(on_hull);

        let threshold = sample_quantile(&sampled, &frame, share, control)?;
        let start = Cut { threshold, ..inner_cut(&frame, h) };
        concentrate(&all, &frame, start, RAW, CONCENTRATING_SWEEPS, control)?;
        let raw = enclose(&marked(&all, RAW, None)?, criterion.beta(), DUAL, control.quiet())?;
        found.raw = with_floor(raw, sample);
        (found.objective, found.consistency) = criterion.assess(&found.raw, h, on_hull);

        let reweighted = if found.is_normal {
            reweight_from_sample(&all, &sampled, &found.reweighted, share, control)?
        } else {
            reweight_once(&all, sample, &found, control)?
        };
        Ok(found.with_subsets(Held::subset(RAW), reweighted))
    })
}

/// Hands the partitions the subsets of a fit to the whole table.
fn store_subsets(all: &DistributedRows, found: Robust) -> Result<Robust<Held>> {
    for (slot, rows) in [(RAW, &found.raw_support), (KEPT, &found.reweighted.support)] {
        let members = rows.iter().map(|&i| (i as u64, 1.0)).collect();
        marked(all, slot, Some(Update::Assign(members)))?;
    }
    let reweighted = found.reweighted.clone().with_support(Held::subset(KEPT));
    Ok(found.with_subsets(Held::subset(RAW), reweighted))
}

/// The whitening of the sample's raw subset, and how many of the table's rows lie on its affine hull.
/// While the sample has an exact fit that the table lacks, `found` is fitted again to more rows.
fn frame_for_table(
    all: &DistributedRows,
    sample: Rows,
    found: &mut Robust,
    criterion: Criterion,
    options: Options,
    control: Control,
) -> Result<(Metric, usize)> {
    let h = options.rows_chosen(all.len(), sample.columns());
    loop {
        let chosen = Sample::of(sample, found.raw_support.clone(), None);
        let mut frame = affine_hull::whitening(&chosen, &all.columns(), control)?;
        chosen.admit_to(&mut frame, control)?;
        let on_hull = all.on_hull(&frame)?;
        if on_hull >= h || chosen.len() == sample.len() {
            return Ok((frame, on_hull));
        }
        let too_many_for_hull = found.reweighted.on_subspace.max(chosen.len()) + 1;
        let coverage = (too_many_for_hull as f64 / sample.len() as f64).min(1.0);
        *found = estimate::fit(sample, criterion, Options { coverage, ..options }, control)?;
    }
}

/// Reweights all the rows, from those well inside the sample's estimate, or `raw_share` if more.
fn reweight_from_sample(
    all: &DistributedRows,
    sampled: &PrioritySample,
    estimate: &Reweighted,
    raw_share: f64,
    control: Control,
) -> Result<Reweighted<Held>> {
    let metric = &estimate.ellipsoid.metric;
    let reach = |share| sample_quantile(sampled, metric, share, control);
    let kept_share = estimate.support.len() as f64 / sampled.rows.len() as f64;
    let cutoff = (STARTING_REACH * reach(kept_share)?).max(reach(raw_share.min(kept_share))?);
    grow_kept(all, Some(Update::Admit(metric.clone(), cutoff)), control)
}

/// One step from the raw subset or, if that holds a cluster, from the half of the rows that are
/// nearest under the sample's estimate.
fn reweight_once(
    all: &DistributedRows,
    sample: Rows,
    found: &Robust,
    control: Control,
) -> Result<Reweighted<Held>> {
    let mut slot = RAW;
    if !estimate::keeps_all(&found.reweighted, &found.raw_support) {
        slot = KEPT;
        keep_nearest_half(all, &found.reweighted.ellipsoid, control)?;
    }
    let inside = marked(all, slot, None)?;
    let estimate = step_once(&mut Marked { all, inside }, sample, control)?;
    Ok(estimate.with_support(Held::subset(KEPT)))
}

/// Leaves the half of the rows that are nearest under `ellipsoid` in the slot [`KEPT`].
fn keep_nearest_half(all: &DistributedRows, ellipsoid: &Ellipsoid, control: Control) -> Result<()> {
    let metric = &ellipsoid.metric;
    let h = Options::default().rows_chosen(all.len(), ellipsoid.columns());
    concentrate(all, metric, inner_cut(metric, h), KEPT, 0, control)
}

/// Reweights from the rows in the slot [`KEPT`], after any `update` of it.
fn grow_kept(
    all: &DistributedRows,
    update: Option<Update>,
    control: Control,
) -> Result<Reweighted<Held>> {
    let inside = marked(all, KEPT, update)?;
    let grown = grow(&mut Marked { all, inside }, &all.columns(), control)?;
    Ok(grown.with_support(Held::subset(KEPT)))
}

/// [`reweight`](super::reweight), from the half of the rows that are nearest under `ellipsoid`.
pub fn reweight(
    table: &dyn Table,
    ellipsoid: &Ellipsoid,
    control: Control,
) -> Result<Reweighted<Held>> {
    alone(table, |link| {
        let all = DistributedRows::new(link, Among::default(), None)?;
        keep_nearest_half(&all, ellipsoid, control)?;
        grow_kept(&all, None, control)
    })
}

/// As many rows as a working set holds, each with the same chance.
fn uniform_sample(all: &DistributedRows, seed: u64) -> Result<PrioritySample> {
    let most = all.most();
    let bar = if all.len() > most { OVERSAMPLING * all.len() as f64 / most as f64 } else { 0.0 };
    let allowance =
        Allowance { rate: 1.0, bar, ..all.allowance(most, seed.wrapping_add(SAMPLE_SEED_OFFSET)) };
    Ok(all.rows(0, None, Query::Draw(allowance))?.sampled)
}

/// The rows in the subset at `slot`, after any `update` of it.
fn marked<'a>(
    all: &DistributedRows<'a>,
    slot: usize,
    update: Option<Update>,
) -> Result<DistributedRows<'a>> {
    DistributedRows::new(all.link, Among { marked: Some(slot), ..all.among }, update)
}

/// The score that this share of the sampled rows do not exceed.
fn sample_quantile(
    sampled: &PrioritySample,
    metric: &Metric,
    share: f64,
    control: Control,
) -> Result<f64> {
    let mut scores = vec![0.0; sampled.rows.len()];
    metric.score(sampled.table()?, &mut scores, control)?;
    let count = share * scores.len() as f64;
    scores.retain(|score| score.is_finite());
    threshold(&scores, &vec![1.0; scores.len()], count, false, control)
}

/// A cut that takes the nearest rows, whose weights sum to 1 when there are `h`.
fn inner_cut(metric: &Metric, h: usize) -> Cut {
    let threshold = metric.rank() as f64;
    let jitter = JITTER * (threshold + 1.0);
    Cut { metric: metric.clone(), threshold, jitter, outer: false, scale: (h as f64).recip() }
}

/// Concentrates for at most `sweeps` passes, and then leaves the `h` nearest rows in `slot`.
fn concentrate(
    all: &DistributedRows,
    frame: &Metric,
    mut cut: Cut,
    slot: usize,
    sweeps: usize,
    control: Control,
) -> Result<()> {
    let mut sweeper = Sweeper::new(all, frame, slot, all.most());
    let mut has_converged = frame.rank() == 0;
    for done in 0..MOST_SWEEPS {
        let boundary = sweeper.sweep(&cut)?;
        let is_shape_final = has_converged || done >= sweeps;
        let holds_h_rows = (boundary.held() - 1.0).abs() < 0.5 * cut.scale;
        if is_shape_final && holds_h_rows {
            break;
        }
        let (caps, total) = boundary.room();
        let scores = boundary.sampled.each(|row| row.score);
        cut.threshold = threshold(&scores, &caps, total, false, control)?;
        if !is_shape_final {
            let gain = c_steps_on_sample(&boundary, frame, scores, &mut cut, control)?;
            has_converged = gain < LEAST_GAIN_PER_SWEEP;
        }
    }
    Ok(())
}

/// Moves `cut` by C-steps on a sweep's sample, and gives the fall in `ln det` after the first.
fn c_steps_on_sample(
    boundary: &BoundarySample,
    frame: &Metric,
    mut scores: Vec<f64>,
    cut: &mut Cut,
    control: Control,
) -> Result<f64> {
    let (caps, total) = boundary.room();
    let mut set = Working::of_sweep(boundary, frame, control)?;
    let mut objectives: Vec<f64> = Vec::new();
    while objectives.len() < MOST_STEPS_PER_SWEEP {
        let weight = |(&score, &cap): (&f64, &f64)| if score <= cut.threshold { cap } else { 0.0 };
        set.weights = scores.iter().zip(&caps).map(weight).collect();
        let lifted = set.lifted(&set.weights, control)?;
        let Ok((factor, objective)) = ridged_factor(&lifted) else { break };
        if objectives.last().is_some_and(|&last| objective > last - LEAST_GAIN_PER_STEP) {
            break;
        }
        objectives.push(objective);
        set.score(&factor, &mut scores, control)?;
        cut.metric = frame.then(&factor);
        cut.threshold = threshold(&scores, &caps, total, false, control)?;
    }
    Ok(objectives.first().zip(objectives.last()).map_or(0.0, |(first, last)| first - last))
}

/// A growing subset that the partitions keep, in the slot [`KEPT`].
struct Marked<'a> {
    all: &'a DistributedRows<'a>,
    inside: DistributedRows<'a>,
}

impl Growing for Marked<'_> {
    fn inside(&self) -> &impl WhiteningPasses {
        &self.inside
    }

    fn score(&mut self, metric: &Metric, _: Control) -> Result<usize> {
        self.all.on_hull(metric)
    }

    fn admit(&mut self, metric: &Metric, cutoff: f64, _: Control) -> Result<()> {
        self.inside = marked(self.all, KEPT, Some(Update::Admit(metric.clone(), cutoff)))?;
        Ok(())
    }
}
