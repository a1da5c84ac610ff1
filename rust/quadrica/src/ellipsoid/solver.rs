//! The outer loop, which alone reads the full data.
//!
//! It whitens the data, solves a small pilot sample, and starts from the pilot's answer. Each round
//! then scores every row, stops if the certificate is good enough, and otherwise solves exactly for
//! the rows near the boundary. It holds two numbers a row and a bounded working set.

use super::dual::{Budget, Caps, Dual, Survey, fill};
use super::shape::Ellipsoid;
use super::working::{Lifted, Patience, Working, factorise, lifted_sum, part_tolerance, quota};
use crate::control::pieces;
use crate::error::{ensure_memory, ensure_range};
use crate::metric::Metric;
use crate::sample::Sample;
use crate::select::Greatest;
use crate::simd::sum;
use crate::tile::{TILE, Tile};
use crate::{Control, Error, Result, Rows, hull};

/// Ellipsoids are grown by this share, so that another machine's rounding leaves them feasible.
const MARGIN: f64 = 64.0 * f64::EPSILON;

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The duality gap to reach, in `ln det Q`: that is, the relative error in volume.
    pub tol: f64,
    /// The most rounds, each of which scores every row once.
    pub max_iter: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { tol: 1e-7, max_iter: 200 }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        ensure_range("tol", self.tol, self.tol > 0.0, "positive")?;
        ensure_range("max_iter", self.max_iter as f64, self.max_iter > 0, "1 or more")
    }
}

/// A fitted ellipsoid with its certificate. The ellipsoid is feasible even if it did not converge.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The ellipsoid.
    pub ellipsoid: Ellipsoid,
    /// The dual weight of each row. They sum to 1, and only rows at or past `threshold` have any.
    pub weights: Vec<f64>,
    /// The β that was given, or the one that a penalty amounts to.
    pub beta: f64,
    /// The value minimised: `-ln det Q`, or the penalised objective.
    pub objective: f64,
    /// The objective is at most this much above its minimum.
    pub gap: f64,
    /// The score at which the top 1 - β share begins.
    pub threshold: f64,
    /// The rounds taken.
    pub n_iter: usize,
    /// Whether the gap is within the tolerance.
    pub converged: bool,
}

pub(super) fn ensure_beta(beta: f64) -> Result<()> {
    ensure_range("beta", beta, (0.0..=1.0).contains(&beta), "between 0 and 1")
}

/// The smallest ellipsoid under which the top `1 - beta` share of the scores average its rank.
pub fn minimum_volume(
    rows: Rows,
    weights: Option<&[f64]>,
    beta: f64,
    options: Options,
    control: Control,
) -> Result<Fit> {
    Ok(path(rows, weights, &[beta], options, control)?.remove(0))
}

/// [`minimum_volume`] for each of `betas`, each started from its neighbour.
pub fn path(
    rows: Rows,
    weights: Option<&[f64]>,
    betas: &[f64],
    options: Options,
    control: Control,
) -> Result<Vec<Fit>> {
    betas.iter().copied().try_for_each(ensure_beta)?;
    options.check()?;
    let needed = rows.len() as f64 * (betas.len() + 2) as f64;
    ensure_memory(needed, || format!("{} fits to {} rows", betas.len(), rows.len()))?;
    let sample = Sample::new(rows, weights, control)?;
    let mut solver = Solver::on_all_columns(&sample, control)?;
    solver
        .path(betas, options, control, |fit| Ok(Fit { weights: sample.spread(fit.weights), ..fit }))
}

/// Sun and Freund's form: minimises `-ln det Q + penalty · Σ wᵢ max(f(xᵢ) - 1, 0)` over the sets
/// `f ≤ 1`. The set is returned as an [`Ellipsoid`], whose scores are `rank` times these.
pub fn penalized(
    rows: Rows,
    weights: Option<&[f64]>,
    penalty: f64,
    options: Options,
    control: Control,
) -> Result<Fit> {
    options.check()?;
    let sample = Sample::new(rows, weights, control)?;
    let usable = penalty.is_finite() && penalty * sample.total() > 1e-100;
    ensure_range("penalty", penalty, usable, "finite and positive (above 1e-100 in total)")?;
    let fit = Solver::on_all_columns(&sample, control)?.solve(
        Form::Penalty(penalty),
        options,
        control,
    )?;
    Ok(Fit { weights: sample.spread(fit.weights), ..fit })
}

#[derive(Clone, Copy)]
enum Form {
    Beta(f64),
    Penalty(f64),
}

/// A sample of the rows that stands for them all, and keeps its weights from one solve to the next.
struct Pilot {
    rows: Vec<usize>,
    /// How much of the sample's weight each row stands for.
    shares: Vec<f64>,
    set: Working,
    scores: Vec<f64>,
}

/// Fits ellipsoids to one sample.
pub(crate) struct Solver<'a> {
    sample: &'a Sample<'a>,
    /// Gives the coordinates in which all weighted moments are kept.
    frame: Metric,
    scores: Vec<f64>,
    pilot: Option<Pilot>,
}

impl<'a> Solver<'a> {
    pub fn new(sample: &'a Sample<'a>, columns: &[usize], control: Control) -> Result<Self> {
        let frame = hull::whitening(sample, columns, control)?;
        Ok(Self { sample, frame, scores: vec![0.0; sample.len()], pilot: None })
    }

    fn on_all_columns(sample: &'a Sample<'a>, control: Control) -> Result<Self> {
        Self::new(sample, &(0..sample.rows().columns()).collect::<Vec<_>>(), control)
    }

    /// The sample's own mean and covariance.
    pub fn frame(&self) -> &Metric {
        &self.frame
    }

    /// What `keep` makes of the fit for each β, in the order given.
    pub fn path<T>(
        &mut self,
        betas: &[f64],
        options: Options,
        control: Control,
        mut keep: impl FnMut(Fit) -> Result<T>,
    ) -> Result<Vec<T>> {
        // As β falls the caps fall, so rows at their cap stay there and few become free.
        let mut order: Vec<usize> = (0..betas.len()).collect();
        order.sort_by(|&a, &b| betas[b].total_cmp(&betas[a]));
        let mut kept = Vec::new();
        for (done, at) in order.into_iter().enumerate() {
            let report = |share: f64| control.report((done as f64 + share) / betas.len() as f64);
            kept.push((
                at,
                keep(self.solve(Form::Beta(betas[at]), options, control.report_to(&report))?)?,
            ));
        }
        kept.sort_by_key(|&(at, _)| at);
        Ok(kept.into_iter().map(|(_, value)| value).collect())
    }

    fn solve(&mut self, form: Form, options: Options, control: Control) -> Result<Fit> {
        let (sample, m, n) = (self.sample, self.sample.len(), self.frame.rank());
        let rank = n as f64;
        let (caps, budget) = match form {
            Form::Beta(beta) => (Caps::for_beta(sample, beta), Budget::Total(1.0)),
            Form::Penalty(penalty) => (
                Caps { shares: sample.weights(), scale: 2.0 * penalty / rank },
                Budget::Price(rank),
            ),
        };
        if caps.shares.is_some() && caps.never_bind() && matches!(form, Form::Beta(_)) {
            // The weights do not matter here, and must not hide a light row's direction.
            let (plain, columns) = (sample.unweighted(), self.frame.sorted_columns());
            let fit =
                Solver::new(&plain, &columns, control)?.solve(Form::Beta(1.0), options, control)?;
            return Ok(Fit { beta: if let Form::Beta(beta) = form { beta } else { 1.0 }, ..fit });
        }
        // An excess of `n (exp(2 tol/n) - 1)` is a gap of `tol`.
        let tolerance = options.tol * if let Form::Beta(_) = form { 1.9 } else { 0.9 };
        let settled = n == 0 || matches!(form, Form::Beta(0.0));
        let (mut weights, mut lifted) = if settled {
            let shares = Caps::for_beta(sample, 0.0);
            ((0..m).map(|i| shares.at(i)).collect(), Lifted::identity(n + 1, n + 1))
        } else {
            self.start(caps, budget, tolerance, control)?
        };

        let (mut patience, mut rng) = (Patience::default(), fastrand::Rng::with_seed(0));
        let (mut boldness, mut last_excess) = (1, f64::INFINITY);
        for n_iter in 1.. {
            let (metric, objective) = if settled {
                (self.frame.clone(), 0.0)
            } else {
                let factor = factorise(&lifted).ok_or_else(singular)?;
                (self.frame.then(&factor), factor.log_det() - rank * lifted[(n, n)])
            };
            metric.score_members(sample.rows(), &mut self.scores, control)?;
            let dual = Dual { scores: &self.scores, weights: &weights, caps, budget };
            let survey = dual.survey(control)?;
            control.report((survey.excess / rank).ln() / (tolerance / rank).ln());
            let done = settled || survey.excess <= tolerance || n_iter >= options.max_iter;
            if done || patience.exhausted(&survey, objective, 4) {
                let mut fit = self.certify(form, metric, weights, caps, &survey, control)?;
                (fit.n_iter, fit.converged) = (n_iter, fit.gap <= options.tol);
                return Ok(fit);
            }

            // Ties and clumps can hide how many rows must move. Slow progress gives them away.
            if survey.excess > 0.1 * last_excess {
                boldness = (4 * boldness).min(m);
            }
            last_excess = survey.excess;
            let most = (m.max(1 << 20) / (4 * (n + 8))).max(n * (n + 3) / 2);
            let wanted = (quota(&survey, n) + m / 1000).saturating_mul(boldness);
            let mut picked =
                dual.pick(&survey, wanted.min(most), pilot_size(m, n).min(most) / 2, &mut rng);
            if boldness > 1 {
                picked.extend((0..wanted.min(most)).map(|_| rng.usize(..m)));
                picked.sort_unstable();
                picked.dedup();
            }
            let mut part =
                Working::part_of(&dual, &lifted, &picked, self.gather(&picked, control)?, control)?;
            let goal = part_tolerance(&survey, tolerance, picked.len(), m);
            lifted = part.solve(goal, control)?.ok_or_else(singular)?.lifted;
            picked.iter().zip(part.weights).for_each(|(&i, weight)| weights[i] = weight);
        }
        unreachable!("max_iter ends the loop")
    }

    /// Feasible weights near the best, and their moments: the pilot's answer, carried to all rows.
    fn start(
        &mut self,
        caps: Caps,
        budget: Budget,
        tolerance: f64,
        control: Control,
    ) -> Result<(Vec<f64>, Lifted)> {
        let (m, n) = (self.sample.len(), self.frame.rank());
        let mut size = pilot_size(m, n);
        let (pilot, point) = loop {
            let mut pilot = match self.pilot.take() {
                Some(pilot) => pilot,
                None => self.draw_pilot(size, control)?,
            };
            let whole = pilot.rows.len() == m;
            pilot.restart(caps.scale, budget, control)?;
            // A sample's own error makes any closer solve a waste.
            let goal = if whole { 0.5 * tolerance } else { 3e-3 * n as f64 };
            match pilot.set.solve(goal, control)? {
                Some(point) => break (pilot, point),
                // By very bad luck the sample missed a direction.
                None if size < m => size *= 4,
                None => return Err(singular()),
            }
        };
        let pilot = self.pilot.insert(pilot);
        pilot.set.score(&point.factor, &mut pilot.scores, control)?;
        if pilot.rows.len() == m {
            return Ok((pilot.set.weights.clone(), point.lifted));
        }
        // Keeping the pilot's own rows in keeps the scatter from being singular.
        let mut weights = vec![0.0; m];
        for (&i, &weight) in pilot.rows.iter().zip(&pilot.set.weights) {
            weights[i] = caps.at(i).min(weight);
        }
        if caps.never_bind() {
            return Ok((weights, point.lifted));
        }
        let total = if let Budget::Total(total) = budget { total } else { point.lifted[(n, n)] };
        self.frame.then(&point.factor).score_members(
            self.sample.rows(),
            &mut self.scores,
            control,
        )?;
        fill(&mut weights, &self.scores, caps, total, control)?;
        let lifted = self.lifted(&weights, control)?;
        Ok((weights, lifted))
    }

    /// The farthest rows, and others drawn with a chance that grows with their leverage.
    fn draw_pilot(&mut self, size: usize, control: Control) -> Result<Pilot> {
        let (sample, m, rank) = (self.sample, self.sample.len(), self.frame.rank() as f64);
        let weight = |i: usize| sample.weights().map_or(1.0, |weights| weights[i]);
        let (mut rows, mut shares): (Vec<usize>, Vec<f64>);
        if 2 * size >= m {
            (rows, shares) = (0..m).map(|i| (i, weight(i))).unzip();
        } else {
            self.frame.score_members(sample.rows(), &mut self.scores, control)?;
            let mut farthest = Greatest::new(size / 3);
            self.scores.iter().enumerate().for_each(|(i, &score)| farthest.offer(score, i));
            farthest.rows().for_each(|i| self.scores[i] = f64::INFINITY);
            let rate = size as f64 / (3.0 * rank * sample.total());
            let mut rng = fastrand::Rng::with_seed(size as u64);
            // One draw in each unit of cumulative chance, which also spreads them over sorted data.
            let (mut chance_so_far, mut mark) = (0.0, rng.f64());
            (rows, shares) = (Vec::new(), Vec::new());
            for (i, score) in self.scores.iter().enumerate() {
                let chance = rate * weight(i) * (score + rank);
                if chance >= 1.0 {
                    rows.push(i);
                    shares.push(weight(i));
                    continue;
                }
                chance_so_far += chance;
                if chance_so_far > mark {
                    rows.push(i);
                    shares.push(weight(i) / chance);
                    mark = mark.floor() + 1.0 + rng.f64();
                }
            }
            let correction = sample.total() / sum(&shares);
            shares.iter_mut().for_each(|share| *share *= correction);
        }
        let set = Working::alone(self.gather(&rows, control)?);
        Ok(Pilot { rows, shares, set, scores: Vec::new() })
    }

    /// Fills `tile` with the rows `(z, 1)` at `picked`.
    fn lift(&self, picked: &[usize], tile: &mut Tile) {
        let (rows, mut sources) = (self.sample.rows(), [0; TILE]);
        sources.iter_mut().zip(picked).for_each(|(source, &i)| *source = rows.source(i));
        self.frame.whiten(rows.select(&sources[..picked.len()]), 0..picked.len(), tile);
        tile.column_mut(self.frame.rank()).fill(1.0);
    }

    fn gather(&self, picked: &[usize], control: Control) -> Result<Vec<Tile>> {
        let (n, read) = (self.frame.rank(), self.frame.columns().len());
        let tasks = control.map(picked.chunks(8 * TILE), |picked| {
            let tiles = picked.chunks(TILE).map(|picked| {
                let mut tile = Tile::new(picked.len(), read.max(n + 1));
                self.lift(picked, &mut tile);
                tile.truncated(n + 1)
            });
            Ok(tiles.collect::<Vec<_>>())
        })?;
        Ok(tasks.into_iter().flatten().collect())
    }

    /// The moments of all rows under `weights`. Only rows that have weight are read.
    fn lifted(&self, weights: &[f64], control: Control) -> Result<Lifted> {
        let (n, read) = (self.frame.rank(), self.frame.columns().len());
        lifted_sum(weights.len(), n, control, |task, part| {
            let (mut held, mut count) = (vec![0; task.len() + 1], 0);
            for i in task {
                held[count] = i;
                count += usize::from(weights[i] > 0.0);
            }
            let (mut tile, mut weighted) =
                (Tile::new(count, read.max(n + 1)), Tile::new(count, n + 1));
            let mut own = [0.0; TILE];
            for range in pieces(0..count, TILE) {
                own.iter_mut().zip(&held[range.clone()]).for_each(|(own, &i)| *own = weights[i]);
                self.lift(&held[range], &mut tile);
                weighted.weigh(&tile, &own);
                tile.add_gram(&weighted, part);
            }
        })
    }

    /// Scales the metric to the feasible ellipsoid, and measures the gap to the dual's bound.
    fn certify(
        &mut self,
        form: Form,
        metric: Metric,
        mut weights: Vec<f64>,
        caps: Caps,
        survey: &Survey,
        control: Control,
    ) -> Result<Fit> {
        let (rank, total) = (metric.rank() as f64, sum(&weights));
        let scored =
            || self.scores.iter().enumerate().map(|(i, score)| (caps.unclipped(i), *score));
        let (beta, growth, threshold, shift, gap);
        match form {
            _ if rank == 0.0 => {
                beta = if let Form::Beta(given) = form { given } else { 0.0 };
                (growth, threshold, shift, gap) = (1.0, 0.0, 0.0, 0.0);
            }
            Form::Beta(given) => {
                (beta, growth) = (given, survey.tail_mean() / rank * (1.0 + MARGIN));
                (threshold, shift) = (survey.level / growth, 0.0);
                gap = 0.5 * rank * (growth * total).ln();
            }
            Form::Penalty(_) => {
                // A row whose cap was clipped costs more outside than growing to hold it does.
                let dearest = scored().filter(|&(cap, _)| cap >= 1.0).map(|(_, score)| score);
                growth = dearest.fold(rank, f64::max) / rank * (1.0 + MARGIN);
                let outside = scored().filter(|&(_, score)| score > rank * growth);
                let penalty: f64 = outside.map(|(cap, score)| cap * (score / growth - rank)).sum();
                beta = (1.0 - total / (caps.scale * self.sample.total())).clamp(0.0, 1.0);
                (threshold, shift) = (rank, 0.5 * (penalty + rank * rank.ln()));
                gap = 0.5 * (rank * growth.ln() + penalty - rank * (1.0 - total));
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
        }
        let mut metric = metric.scaled(growth.recip());
        metric.admit(self.sample.rows(), &mut self.scores, control)?;
        let ellipsoid = Ellipsoid { metric };
        let objective = shift - ellipsoid.log_det_q();
        Ok(Fit {
            ellipsoid,
            weights,
            beta,
            objective,
            gap: gap.max(0.0),
            threshold,
            n_iter: 0,
            converged: false,
        })
    }
}

impl Pilot {
    /// Sets the caps, and feasible weights: the last solve's if there was one, else even ones.
    fn restart(&mut self, scale: f64, budget: Budget, control: Control) -> Result<()> {
        let (caps, set) = (Caps { shares: Some(&self.shares), scale }, &mut self.set);
        set.budget = budget;
        set.caps = (0..set.len()).map(|i| caps.at(i)).collect();
        if self.scores.is_empty() {
            self.scores = vec![0.0; set.len()];
            // Weights in proportion to the shares have a scatter near the identity.
            let fullness = sum(&self.shares).recip().min(scale);
            set.weights = self.shares.iter().map(|share| share * fullness).collect();
            return Ok(());
        }
        set.weights.iter_mut().zip(&set.caps).for_each(|(weight, cap)| *weight = weight.min(*cap));
        fill(&mut set.weights, &self.scores, caps, 1.0, control)
    }
}

fn pilot_size(rows: usize, rank: usize) -> usize {
    (rows as f64).powf(2.0 / 3.0) as usize + 20 * (rank + 8)
}

fn singular() -> Error {
    Error::Invalid(
        "the weights span so many orders of magnitude that the scatter is singular".into(),
    )
}
