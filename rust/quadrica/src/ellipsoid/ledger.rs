//! The outer loop's ledger for rows in partitions. A round is one pass.
//!
//! The level that the certificate needs is not known before a pass, so the working set's own is
//! used. Any level gives a true bound, and near the optimum this one gives a tight one.
//!
//! A pilot leaves a share of the rows on the wrong side, which may be more than any working set.
//! Sweeps move those first. They blur the scores, by less each time, so that a rule can split rows
//! that are tied or all lie on one ellipsoid.

use super::rounds::{self, Form, Ledger, Problem, Progress, singular};
use super::solver::{Fit, Options};
use crate::dual::pilot::{Odds, Pilot, pilot_size};
use crate::dual::survey::{Budget, Caps, Survey, fill};
use crate::dual::working::{Lifted, Point, Working};
use crate::metric::Metric;
use crate::partitioned::Held;
use crate::partitioned::band::{Band, Sweeper};
use crate::partitioned::lottery::uniform;
use crate::partitioned::picks::Picks;
use crate::partitioned::protocol::{Among, Cut, Query, Tally, Update, garbled};
use crate::partitioned::remote::Remote;
use crate::simd::sum;
use crate::source::Source;
use crate::{Control, Error, Groups, Result, hull};

const MOST_SWEEPS: usize = 30;

struct Spread<'a> {
    rows: &'a Remote<'a>,
    frame: &'a Metric,
    slot: usize,
    /// The most rows in a working set.
    most: usize,
    level: f64,
    /// What the next pass must first do to the weights.
    update: Option<Update>,
    looks: u64,
    tally: Tally,
    picks: Option<Picks>,
}

/// Fits `rows`, whose own mean and covariance are `frame`, and leaves their weights in `slot`.
pub(super) fn solve(
    rows: &Remote,
    frame: &Metric,
    slot: usize,
    form: Form,
    options: Options,
    control: Control,
) -> Result<Fit<Held>> {
    let (lightest, heaviest) = rows.census.extremes;
    if let Some(beta) = form.enclosing(rows.total(), lightest).filter(|_| lightest < heaviest) {
        let plain = Remote::new(rows.link, Among { unweighted: true, ..rows.among }, None)?;
        let frame = hull::whitening(&plain, &frame.sorted_columns(), control)?;
        return Ok(Fit { beta, ..solve(&plain, &frame, slot, Form::Beta(1.0), options, control)? });
    }
    let most = rows.most().min(2 * pilot_size(rows.len(), frame.rank()).max(frame.rank().pow(2)));
    let (update, tally, picks) = (None, Tally::default(), None);
    let mut ledger = Spread { rows, frame, slot, most, level: 0.0, update, looks: 0, tally, picks };
    rounds::solve(&mut ledger, form, options, control)
}

fn caps(picks: &Picks, problem: Problem) -> Vec<f64> {
    picks.each(|row| (problem.scale * row.share).min(1.0))
}

fn level(set: &Working, point: &Point, control: Control) -> Result<f64> {
    let mut scores = vec![0.0; set.len()];
    set.score(&point.factor, &mut scores, control)?;
    Ok(set.dual(&set.weights, &scores).survey(control)?.level)
}

/// The set's weights, with those of identical rows moved to as few as can hold them. Weight that
/// is spread thinly would take many passes to move again.
fn packed(picks: &Picks, set: &Working, control: Control) -> Result<Vec<f64>> {
    let Groups { first, of_row } = Groups::of_rows(picks.table()?, control)?;
    let mut left = vec![0.0; first.len()];
    of_row.iter().zip(&set.weights).for_each(|(&group, weight)| left[group] += weight);
    let take = |(&group, &cap): (&usize, &f64)| {
        let taken = cap.min(left[group]);
        left[group] -= taken;
        taken
    };
    Ok(of_row.iter().zip(&set.caps).map(take).collect())
}

/// Makes all the weights sum to 1, if they must, by moving the level among the picked rows. Gives
/// whether those had the room.
fn balance(set: &mut Working, band: &Band, problem: Problem, control: Control) -> Result<bool> {
    set.budget = problem.budget;
    let Budget::Total(total) = problem.budget else { return Ok(true) };
    let wanted = total - band.held() + sum(&set.weights);
    let total = wanted.clamp(1e-3 * set.capacity(), 0.999 * set.capacity());
    set.budget = Budget::Total(total);
    set.weights.fill(0.0);
    let caps = Caps { shares: Some(&set.caps), scale: 1.0 };
    fill(&mut set.weights, &band.picks.each(|row| row.score), caps, total, control)?;
    Ok(total == wanted)
}

impl Spread<'_> {
    /// The picked rows as themselves, beside the rest of the rows whose moments are `lifted`.
    fn working(
        &self,
        picks: &Picks,
        lifted: &Lifted,
        problem: Problem,
        control: Control,
    ) -> Result<Working> {
        let weights = picks.each(|row| row.weight);
        let mut set =
            Working::beside(picks.tiles(self.frame, control)?, &weights, lifted, control)?;
        set.budget = problem.budget.part(sum(&weights));
        (set.caps, set.weights) = (caps(picks, problem), weights);
        Ok(set)
    }

    /// A working set answers for all the rows that are tied with its own, so it is solved finely.
    fn tolerance(&self, problem: Problem) -> f64 {
        0.3 * problem.tolerance * (self.most as f64 / self.rows.len() as f64).min(1.0)
    }

    /// Takes the weights of a solved set of picked rows for the next pass to write.
    fn adopt(
        &mut self,
        picks: &Picks,
        set: &Working,
        point: Point,
        control: Control,
    ) -> Result<Lifted> {
        let weights = packed(picks, set, control)?;
        let rows = picks.rows.iter().zip(&weights).zip(&set.caps);
        let moved = rows.filter(|((row, weight), _)| row.weight != **weight);
        let changes = moved.map(|((row, weight), cap)| (row.position, weight / cap));
        (self.update, self.level) =
            (Some(Update::Assign(changes.collect())), level(set, &point, control)?);
        Ok(point.lifted)
    }

    /// From the pilot's `set`, sweeps until a working set can hold the rows that must still move.
    fn sweep(
        &mut self,
        mut picks: Picks,
        mut set: Working,
        problem: Problem,
        control: Control,
    ) -> Result<Lifted> {
        let (rows, frame) = (self.rows, self.frame);
        let mut sweeper = Sweeper::new(rows, frame, self.slot, self.most);
        // The weight of as many average rows as a rule may get wrong.
        let slip =
            (problem.scale * rows.total() / rows.len() as f64 * self.most as f64 / 100.0).min(1e-2);
        let solve = |set: &mut Working, picks: &Picks, blur: f64| {
            set.set_bias(picks.each(|row| blur * uniform(row.position, 0)), 0.0);
            set.solve(if blur > 0.0 { blur * slip * slip } else { 1e-7 }, control)
        };
        let (mut blur, mut noise) = (0.02 * frame.rank() as f64, 0f64);
        let mut point = solve(&mut set, &picks, blur)?.ok_or_else(singular)?;
        for done in 0..MOST_SWEEPS {
            if done > 3 && done % 2 == 0 && done < 12 {
                // Sweeps that do not settle have too noisy a sample.
                self.most *= 2;
                sweeper = Sweeper::new(rows, frame, self.slot, self.most);
            }
            let (metric, level) = (frame.then(&point.factor), level(&set, &point, control)?);
            let band =
                sweeper.sweep(&Cut { metric, level, blur, outer: true, scale: problem.scale })?;
            let mut next = band.working(frame, control)?;
            let before = next.weights.clone();
            balance(&mut next, &band, problem, control)?;
            // A blur finer than the rule's error would let one tie hide its neighbours from the sample.
            let error = if let Budget::Total(_) = set.budget {
                noise.max((band.held() - 1.0).abs())
            } else {
                noise
            };
            let finer = (0.1 * frame.rank() as f64 * error).clamp(blur / 30.0, blur).max(1e-9);
            let Some(better) = solve(&mut next, &band.picks, finer)? else {
                // The rule missed a direction. A coarser one takes in more rows.
                blur *= 10.0;
                point = solve(&mut set, &picks, blur)?.ok_or_else(singular)?;
                continue;
            };
            let moves =
                || next.weights.iter().zip(&before).map(|(now, before)| (now - before).abs());
            let moving: f64 = moves().zip(caps(&band.picks, problem)).map(|(x, cap)| x / cap).sum();
            let variances =
                moves().zip(&band.picks.rows).map(|(x, row)| x * x * (1.0 - row.chance));
            noise = variances.sum::<f64>().sqrt();
            if moving <= self.most as f64 / 16.0 {
                let mut exact = self.working(&band.picks, &band.lifted, problem, control)?;
                if balance(&mut exact, &band, problem, control)?
                    && let Some(point) = exact.solve(self.tolerance(problem), control)?
                {
                    // A blur that is wider than a clump hides that its rows are still to be sorted.
                    let hoped = solve(&mut next.clone(), &band.picks, 0.0)?;
                    if finer <= 1e-6
                        || hoped.is_none_or(|hoped| hoped.objective < point.objective + 1e-6)
                    {
                        return self.adopt(&band.picks, &exact, point, control);
                    }
                }
            }
            (picks, set, point, blur) = (band.picks, next, better, finer);
        }
        Err(Error::Invalid("no start was found within the working set; raise its size".into()))
    }
}

impl Ledger for Spread<'_> {
    type Weights = Held;

    fn source(&self) -> &impl Source {
        self.rows
    }

    fn frame(&self) -> &Metric {
        self.frame
    }

    fn fill(&mut self, problem: Problem, wanted: bool, _: Control) -> Result<Option<Lifted>> {
        (self.update, self.most) = (Some(Update::Fill), 0);
        let cut = Cut {
            metric: self.frame.clone(),
            level: -1.0,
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
            let (frame, odds) = (self.frame.clone(), Odds::of(size, rows, n));
            let picks =
                rows.rows(self.slot, None, Query::Pilot { frame, odds, rows: rows.len() })?.0;
            // Rows with room for all the weight make a feasible start as they are.
            let suffices = odds.is_none() || sum(&caps(&picks, problem)) >= 2.0;
            let shares =
                picks.each(|row| if suffices { row.share } else { row.share / row.chance });
            let total = if suffices { sum(&shares) } else { rows.total() };
            let mut pilot = Pilot::new(picks.tiles(self.frame, control)?, shares, total);
            let goal = if suffices { self.tolerance(problem) } else { 1e-2 * n as f64 };
            match pilot.solve(problem.scale, problem.budget, goal, control)? {
                Some(point) if suffices => return self.adopt(&picks, &pilot.set, point, control),
                Some(_) => return self.sweep(picks, pilot.set, problem, control),
                None => {}
            }
        }
        Err(singular())
    }

    fn survey(&mut self, problem: Problem, metric: &Metric, _: Control) -> Result<Survey> {
        self.looks += 1;
        let (level, priced) = (self.level, matches!(problem.budget, Budget::Price(_)));
        let (metric, scale, wide) = (metric.clone(), problem.scale, self.looks > 1);
        let allowance = self.rows.allowance(self.most, 100 + self.looks);
        let query = Query::Look { metric, level, scale, priced, wide, allowance };
        let (picks, _, tally) = self.rows.rows(self.slot, self.update.take(), query)?;
        (self.picks, self.tally) = (Some(picks), tally.ok_or_else(garbled)?);

        let Tally { rise, fall, tail, peak, trough, free, misplaced, .. } = self.tally;
        // The weight can rise to the highest score with room, but there is only 1 of it.
        let gain = if priced { rise } else { rise.min((peak - level).max(0.0)) };
        let (excess, mean) = (gain + fall, level + tail - rise + gain);
        let (mean, level) = match scale * self.rows.census.extremes.0 >= 1.0 && !priced {
            true => (peak, peak),
            false => (mean, level.max(trough)),
        };
        Ok(Survey { level, excess, tail: mean - level, floor: level, free, misplaced })
    }

    fn improve(
        &mut self,
        problem: Problem,
        _: &Survey,
        lifted: &Lifted,
        _: Progress,
        control: Control,
    ) -> Result<Lifted> {
        let picks = self.picks.take().expect("a survey came first");
        let mut set = self.working(&picks, lifted, problem, control)?;
        let point = set.solve(self.tolerance(problem), control)?.ok_or_else(singular)?;
        self.adopt(&picks, &set, point, control)
    }

    fn held(&self) -> f64 {
        self.tally.held
    }

    fn dearest(&self, _: Problem) -> f64 {
        self.tally.dearest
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
