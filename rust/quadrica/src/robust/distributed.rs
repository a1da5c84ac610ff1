//! Robust estimates of a [partitioned](crate::distributed) table.
//!
//! The search runs on a uniform sample, which is the whole table if that fits the working set. Its
//! answer is then concentrated and reweighted on all the rows. Both subsets stay with the partitions.

use super::c_step::ridged;
use super::estimate::{self, Criterion, Options, Robust};
use super::reweight::{Growing, Reweighted, grow};
use crate::data::passes::RowPasses;
use crate::data::sample::Sample;
use crate::distributed::boundary_sweep::{Sweeper, threshold};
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
/// The most passes that concentrate, and the most in all that settle on exactly `h` rows.
const SWEEPS: (usize, usize) = (6, 16);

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
        let (sampled, every) = (draw(&all, options.seed)?, all.columns());
        let (sample, h) = (sampled.table()?, options.rows_chosen(all.len(), every.len()));
        let mut found = estimate::fit(sample, criterion, options, control)?;
        if sample.len() == all.len() {
            for (slot, rows) in [(RAW, &found.raw_support), (KEPT, &found.reweighted.support)] {
                marked(
                    &all,
                    slot,
                    Some(Update::Assign(rows.iter().map(|&i| (i as u64, 1.0)).collect())),
                )?;
            }
            let reweighted = found.reweighted.clone().of(Held::subset(KEPT));
            return Ok(found.of(Held::subset(RAW), reweighted));
        }
        let (frame, on_hull) = loop {
            let chosen = Sample::of(sample, found.raw_support.clone(), None);
            let mut frame = affine_hull::whitening(&chosen, &every, control)?;
            chosen.admit_to(&mut frame, control)?;
            let on_hull = all.on_hull(&frame)?;
            if on_hull >= h || chosen.len() == sample.len() {
                break (frame, on_hull);
            }
            // The sample has an exact fit that the table lacks.
            let coverage = ((found.reweighted.on_subspace.max(chosen.len()) + 1) as f64
                / sample.len() as f64)
                .min(1.0);
            found = estimate::fit(sample, criterion, Options { coverage, ..options }, control)?;
        };
        let (h, share) = (h.min(on_hull), h as f64 / all.len() as f64);
        let start =
            Cut { threshold: quantile(&sampled, &frame, share, control)?, ..cut(&frame, h) };
        settle(&all, &frame, start, RAW, SWEEPS.0, control)?;
        found.raw = enclose(&marked(&all, RAW, None)?, criterion.beta(), DUAL, control.quiet())?;
        (found.objective, found.consistency) = criterion.assess(&found.raw, h, on_hull);

        // Growth starts well inside the rows that the sample kept, which leave out any cluster.
        let Reweighted { ellipsoid: Ellipsoid { metric }, support, .. } = &found.reweighted;
        let reach = |share| quantile(&sampled, metric, share, control);
        let kept = support.len() as f64 / sample.len() as f64;
        let cutoff = (0.8 * reach(kept)?).max(reach(share.min(kept))?);
        let inside = marked(&all, KEPT, Some(Update::Admit(metric.clone(), cutoff)))?;
        let reweighted = grow(&mut Marked { all: &all, inside }, &every, control)?;
        Ok(found.of(Held::subset(RAW), reweighted.of(Held::subset(KEPT))))
    })
}

/// [`reweight`](super::reweight), from the half of the rows that are nearest under `ellipsoid`.
pub fn reweight(
    table: &dyn Table,
    ellipsoid: &Ellipsoid,
    control: Control,
) -> Result<Reweighted<Held>> {
    alone(table, |link| {
        let (all, metric) =
            (DistributedRows::new(link, Among::default(), None)?, &ellipsoid.metric);
        let h = Options::default().rows_chosen(all.len(), ellipsoid.columns());
        settle(&all, metric, cut(metric, h), KEPT, 0, control)?;
        let inside = marked(&all, KEPT, None)?;
        Ok(grow(&mut Marked { all: &all, inside }, &all.columns(), control)?.of(Held::subset(KEPT)))
    })
}

fn draw(all: &DistributedRows, seed: u64) -> Result<PrioritySample> {
    let most = all.most();
    let bar = if all.len() > most { 1.1 * all.len() as f64 / most as f64 } else { 0.0 };
    let allowance = Allowance { rate: 1.0, bar, ..all.allowance(most, seed.wrapping_add(1000)) };
    Ok(all.rows(0, None, Query::Draw(allowance))?.0)
}

fn marked<'a>(
    all: &DistributedRows<'a>,
    slot: usize,
    update: Option<Update>,
) -> Result<DistributedRows<'a>> {
    DistributedRows::new(all.link, Among { marked: Some(slot), ..all.among }, update)
}

/// The score that this share of the picked rows do not exceed.
fn quantile(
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

/// A cut whose rows have a weight of 1 when there are `h`. Its blur only breaks ties.
fn cut(metric: &Metric, h: usize) -> Cut {
    let (threshold, scale) = (metric.rank() as f64, (h as f64).recip());
    Cut { metric: metric.clone(), threshold, blur: 1e-6 * (threshold + 1.0), outer: false, scale }
}

/// Concentrates for at most `steps` passes, and then leaves the `h` nearest rows in `slot`.
fn settle(
    all: &DistributedRows,
    frame: &Metric,
    mut cut: Cut,
    slot: usize,
    mut steps: usize,
    control: Control,
) -> Result<()> {
    let mut sweeper = Sweeper::new(all, frame, slot, all.most());
    for done in 0..SWEEPS.1 {
        let boundary = sweeper.sweep(&cut)?;
        let ((caps, total), settled) = (boundary.room(), done >= steps || frame.rank() == 0);
        if settled && (boundary.held() - 1.0).abs() < 0.5 * cut.scale {
            break;
        }
        let mut scores = boundary.sampled.each(|row| row.score);
        cut.threshold = threshold(&scores, &caps, total, false, control)?;
        if settled {
            continue;
        }
        let (mut set, mut objectives) = (Working::of_sweep(&boundary, frame, control)?, Vec::new());
        while objectives.len() < 100 {
            let inside = scores
                .iter()
                .zip(&caps)
                .map(|(&f, &cap)| if f <= cut.threshold { cap } else { 0.0 });
            set.weights = inside.collect();
            let Ok((factor, objective)) = ridged(&set.lifted(&set.weights, control)?) else {
                break;
            };
            if objectives.last().is_some_and(|&last| objective > last - 1e-10) {
                break;
            }
            objectives.push(objective);
            set.score(&factor, &mut scores, control)?;
            (cut.metric, cut.threshold) =
                (frame.then(&factor), threshold(&scores, &caps, total, false, control)?);
        }
        if objectives.first().zip(objectives.last()).is_none_or(|(first, last)| first - last < 1e-6)
        {
            steps = done;
        }
    }
    Ok(())
}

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
