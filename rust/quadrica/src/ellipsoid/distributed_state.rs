//! The outer loop's dual state for rows in partitions. A round is one pass.
//!
//! The threshold that the certificate needs is not known before a pass, so the working set's own is
//! used. Any threshold gives a true bound, and near the optimum this one gives a tight one.
//!
//! A pilot leaves a share of the rows on the wrong side, which may be more than any working set.
//! Sweeps move those first. They blur the scores, by less each time, so that a rule can split rows
//! that are tied or all lie on one ellipsoid.

use super::dual::pilot::{Pilot, pilot_size};
use super::dual::working::{Point, Working};
use super::rounds::{self, DualState, Form, Problem, Progress, singular};
use super::solver::{Fit, Options};
use crate::data::duplicates::Groups;
use crate::data::passes::RowPasses;
use crate::distributed::Held;
use crate::distributed::boundary_sweep::{BoundarySample, Sweeper};
use crate::distributed::driver::DistributedRows;
use crate::distributed::priority_draw::uniform;
use crate::distributed::priority_sample::PrioritySample;
use crate::distributed::protocol::{Among, Cut, Query, Tally, Update, garbled};
use crate::kernel::simd::sum;
use crate::moments::lifted::Lifted;
use crate::quadratic_form::affine_hull;
use crate::quadratic_form::kkt::{Budget, Caps, KktCheck, fill};
use crate::quadratic_form::leverage::LeverageSampling;
use crate::quadratic_form::mahalanobis::Metric;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::{Control, Error, Result};

const MOST_SWEEPS: usize = 30;

struct RegularizedCovariance<'a> {
    rows: &'a DistributedRows<'a>,
    frame: &'a Metric,
    slot: usize,
    /// The most rows in a working set.
    most: usize,
    threshold: f64,
    /// What the next pass must first do to the weights.
    update: Option<Update>,
    looks: u64,
    tally: Tally,
    sampled: Option<PrioritySample>,
}

/// Fits `rows`, whose own mean and covariance are `frame`, and leaves their weights in `slot`.
pub(super) fn solve(
    rows: &DistributedRows,
    frame: &Metric,
    slot: usize,
    form: Form,
    options: Options,
    control: Control,
) -> Result<Fit<Held>> {
    let (lightest, heaviest) = rows.census.extremes;
    if let Some(beta) = form.enclosing(rows.total(), lightest).filter(|_| lightest < heaviest) {
        let plain =
            DistributedRows::new(rows.link, Among { unweighted: true, ..rows.among }, None)?;
        let frame = affine_hull::whitening(&plain, &frame.sorted_columns(), control)?;
        return Ok(Fit { beta, ..solve(&plain, &frame, slot, Form::Beta(1.0), options, control)? });
    }
    let most = rows.most().min(2 * pilot_size(rows.len(), frame.rank()).max(frame.rank().pow(2)));
    let (update, tally, sampled) = (None, Tally::default(), None);
    let mut dual_state = RegularizedCovariance {
        rows,
        frame,
        slot,
        most,
        threshold: 0.0,
        update,
        looks: 0,
        tally,
        sampled,
    };
    rounds::solve(&mut dual_state, form, options, control)
}

fn caps(sampled: &PrioritySample, problem: Problem) -> Vec<f64> {
    sampled.each(|row| (problem.scale * row.share).min(1.0))
}

fn threshold(set: &Working, point: &Point, control: Control) -> Result<f64> {
    let mut scores = vec![0.0; set.len()];
    set.score(&point.factor, &mut scores, control)?;
    Ok(set.dual(&set.weights, &scores).check_kkt(control)?.threshold)
}

/// The set's weights, with those of identical rows moved to as few as can hold them. Weight that
/// is spread thinly would take many passes to move again.
fn packed(sampled: &PrioritySample, set: &Working, control: Control) -> Result<Vec<f64>> {
    let Groups { first, of_row } = Groups::of_rows(sampled.table()?, control)?;
    let mut left = vec![0.0; first.len()];
    of_row.iter().zip(&set.weights).for_each(|(&group, weight)| left[group] += weight);
    let take = |(&group, &cap): (&usize, &f64)| {
        let taken = cap.min(left[group]);
        left[group] -= taken;
        taken
    };
    Ok(of_row.iter().zip(&set.caps).map(take).collect())
}

/// Makes all the weights sum to 1, if they must, by moving the threshold among the picked rows.
/// Gives whether those had the room.
fn balance(
    set: &mut Working,
    boundary: &BoundarySample,
    problem: Problem,
    control: Control,
) -> Result<bool> {
    set.budget = problem.budget;
    let Budget::Total(total) = problem.budget else { return Ok(true) };
    let wanted = total - boundary.held() + sum(&set.weights);
    let total = wanted.clamp(1e-3 * set.capacity(), 0.999 * set.capacity());
    set.budget = Budget::Total(total);
    set.weights.fill(0.0);
    let caps = Caps { shares: Some(&set.caps), scale: 1.0 };
    fill(&mut set.weights, &boundary.sampled.each(|row| row.score), caps, total, control)?;
    Ok(total == wanted)
}

impl RegularizedCovariance<'_> {
    /// The picked rows as themselves, beside the rest of the rows whose moments are `lifted`.
    fn working(
        &self,
        sampled: &PrioritySample,
        lifted: &Lifted,
        problem: Problem,
        control: Control,
    ) -> Result<Working> {
        let weights = sampled.each(|row| row.weight);
        let mut set =
            Working::beside(sampled.tiles(self.frame, control)?, &weights, lifted, control)?;
        set.budget = problem.budget.part(sum(&weights));
        (set.caps, set.weights) = (caps(sampled, problem), weights);
        Ok(set)
    }

    /// A working set answers for all the rows that are tied with its own, so it is solved finely.
    fn tolerance(&self, problem: Problem) -> f64 {
        0.3 * problem.tolerance * (self.most as f64 / self.rows.len() as f64).min(1.0)
    }

    /// Takes the weights of a solved set of picked rows for the next pass to write.
    fn adopt(
        &mut self,
        sampled: &PrioritySample,
        set: &Working,
        point: Point,
        control: Control,
    ) -> Result<Lifted> {
        let weights = packed(sampled, set, control)?;
        let rows = sampled.rows.iter().zip(&weights).zip(&set.caps);
        let moved = rows.filter(|((row, weight), _)| row.weight != **weight);
        let changes = moved.map(|((row, weight), cap)| (row.position, weight / cap));
        (self.update, self.threshold) =
            (Some(Update::Assign(changes.collect())), threshold(set, &point, control)?);
        Ok(point.lifted)
    }

    /// From the pilot's `set`, sweeps until a working set can hold the rows that must still move.
    fn sweep(
        &mut self,
        mut sampled: PrioritySample,
        mut set: Working,
        problem: Problem,
        control: Control,
    ) -> Result<Lifted> {
        let (rows, frame) = (self.rows, self.frame);
        let mut sweeper = Sweeper::new(rows, frame, self.slot, self.most);
        // The weight of as many average rows as a rule may get wrong.
        let slip =
            (problem.scale * rows.total() / rows.len() as f64 * self.most as f64 / 100.0).min(1e-2);
        let solve = |set: &mut Working, sampled: &PrioritySample, blur: f64| {
            set.set_bias(sampled.each(|row| blur * uniform(row.position, 0)), 0.0);
            set.solve(if blur > 0.0 { blur * slip * slip } else { 1e-7 }, control)
        };
        let (mut blur, mut noise) = (0.02 * frame.rank() as f64, 0f64);
        let mut point = solve(&mut set, &sampled, blur)?.ok_or_else(singular)?;
        for done in 0..MOST_SWEEPS {
            if done > 3 && done % 2 == 0 && done < 12 {
                // Sweeps that do not settle have too noisy a sample.
                self.most *= 2;
                sweeper = Sweeper::new(rows, frame, self.slot, self.most);
            }
            let (metric, threshold) =
                (frame.then(&point.factor), threshold(&set, &point, control)?);
            let boundary = sweeper.sweep(&Cut {
                metric,
                threshold,
                blur,
                outer: true,
                scale: problem.scale,
            })?;
            let mut next = Working::of_sweep(&boundary, frame, control)?;
            let before = next.weights.clone();
            balance(&mut next, &boundary, problem, control)?;
            // A blur finer than the rule's error would let one tie hide its neighbours from the sample.
            let error = if let Budget::Total(_) = set.budget {
                noise.max((boundary.held() - 1.0).abs())
            } else {
                noise
            };
            let finer = (0.1 * frame.rank() as f64 * error).clamp(blur / 30.0, blur).max(1e-9);
            let Some(better) = solve(&mut next, &boundary.sampled, finer)? else {
                // The rule missed a direction. A coarser one takes in more rows.
                blur *= 10.0;
                point = solve(&mut set, &sampled, blur)?.ok_or_else(singular)?;
                continue;
            };
            let moves =
                || next.weights.iter().zip(&before).map(|(now, before)| (now - before).abs());
            let moving: f64 =
                moves().zip(caps(&boundary.sampled, problem)).map(|(x, cap)| x / cap).sum();
            let variances =
                moves().zip(&boundary.sampled.rows).map(|(x, row)| x * x * (1.0 - row.chance));
            noise = variances.sum::<f64>().sqrt();
            if moving <= self.most as f64 / 16.0 {
                let mut exact =
                    self.working(&boundary.sampled, &boundary.lifted, problem, control)?;
                if balance(&mut exact, &boundary, problem, control)?
                    && let Some(point) = exact.solve(self.tolerance(problem), control)?
                {
                    // A blur that is wider than a cluster hides that its rows are still to be
                    // sorted.
                    let hoped = solve(&mut next.clone(), &boundary.sampled, 0.0)?;
                    if finer <= 1e-6
                        || hoped.is_none_or(|hoped| hoped.objective < point.objective + 1e-6)
                    {
                        return self.adopt(&boundary.sampled, &exact, point, control);
                    }
                }
            }
            (sampled, set, point, blur) = (boundary.sampled, next, better, finer);
        }
        Err(Error::WorkingSetTooSmall)
    }
}

impl DualState for RegularizedCovariance<'_> {
    type Weights = Held;

    fn source(&self) -> &impl WhiteningPasses {
        self.rows
    }

    fn frame(&self) -> &Metric {
        self.frame
    }

    fn fill(&mut self, problem: Problem, wanted: bool, _: Control) -> Result<Option<Lifted>> {
        (self.update, self.most) = (Some(Update::Fill), 0);
        let cut = Cut {
            metric: self.frame.clone(),
            threshold: -1.0,
            blur: 0.0,
            outer: true,
            scale: problem.scale,
        };
        wanted
            .then(|| Ok(Sweeper::new(self.rows, self.frame, self.slot, 0).sweep(&cut)?.lifted))
            .transpose()
    }

    fn start(&mut self, problem: Problem, control: Control) -> Result<Lifted> {
        let (rows, n) = (self.rows, self.frame.rank());
        // A short tail is found sooner by a pilot that has room for it than by sweeps.
        let tail = (rows.len() as f64 / (problem.scale * rows.total())) as usize;
        let size = (if tail <= self.most { 3 * tail } else { 0 }).max(self.most / 2);
        // A draw can miss a direction, by very bad luck.
        for size in [size, 2 * size, 8 * size] {
            let (frame, sampling) = (self.frame.clone(), LeverageSampling::of(size, rows, n));
            let sampled = rows
                .rows(self.slot, None, Query::LeverageSample { frame, sampling, rows: rows.len() })?
                .0;
            // Rows with room for all the weight make a feasible start as they are.
            let suffices = sampling.is_none() || sum(&caps(&sampled, problem)) >= 2.0;
            let shares =
                sampled.each(|row| if suffices { row.share } else { row.share / row.chance });
            let total = if suffices { sum(&shares) } else { rows.total() };
            let mut pilot = Pilot::new(sampled.tiles(self.frame, control)?, shares, total);
            let goal = if suffices { self.tolerance(problem) } else { 1e-2 * n as f64 };
            match pilot.solve(problem.scale, problem.budget, goal, control)? {
                Some(point) if suffices => return self.adopt(&sampled, &pilot.set, point, control),
                Some(_) => return self.sweep(sampled, pilot.set, problem, control),
                None => {}
            }
        }
        Err(singular())
    }

    fn check_kkt(&mut self, problem: Problem, metric: &Metric, _: Control) -> Result<KktCheck> {
        self.looks += 1;
        let (threshold, priced) = (self.threshold, matches!(problem.budget, Budget::Price(_)));
        let (metric, scale, wide) = (metric.clone(), problem.scale, self.looks > 1);
        let allowance = self.rows.allowance(self.most, 100 + self.looks);
        let query = Query::CheckKkt { metric, threshold, scale, priced, wide, allowance };
        let (sampled, _, tally) = self.rows.rows(self.slot, self.update.take(), query)?;
        (self.sampled, self.tally) = (Some(sampled), tally.ok_or_else(garbled)?);

        let Tally { rise, fall, tail, peak, trough, free, misplaced, .. } = self.tally;
        // The weight can rise to the highest score with room, but there is only 1 of it.
        let gain = if priced { rise } else { rise.min((peak - threshold).max(0.0)) };
        let (frank_wolfe_gap, mean) = (gain + fall, threshold + tail - rise + gain);
        let (mean, threshold) = match scale * self.rows.census.extremes.0 >= 1.0 && !priced {
            true => (peak, peak),
            false => (mean, threshold.max(trough)),
        };
        Ok(KktCheck {
            threshold,
            frank_wolfe_gap,
            tail: mean - threshold,
            floor: threshold,
            free,
            misplaced,
        })
    }

    fn improve(
        &mut self,
        problem: Problem,
        _: &KktCheck,
        lifted: &Lifted,
        _: Progress,
        control: Control,
    ) -> Result<Lifted> {
        let sampled = self.sampled.take().expect("a KKT check came first");
        let mut set = self.working(&sampled, lifted, problem, control)?;
        let point = set.solve(self.tolerance(problem), control)?.ok_or_else(singular)?;
        self.adopt(&sampled, &set, point, control)
    }

    fn held(&self) -> f64 {
        self.tally.held
    }

    fn highest_clipped_score(&self, _: Problem) -> f64 {
        self.tally.highest_clipped_score
    }

    fn penalty(&self, _: Problem, growth: f64) -> f64 {
        self.tally.penalty / growth
    }

    fn close(&mut self, problem: Problem, divisor: f64) -> Held {
        Held {
            slot: self.slot,
            scale: problem.scale,
            unweighted: self.rows.among.unweighted,
            divisor,
        }
    }
}
