//! The outer loop, which alone reads the full data.
//!
//! It whitens the data, solves a small pilot sample, and starts from the pilot's answer. Each round
//! then scores every row, stops if the certificate is good enough, and otherwise solves exactly for
//! the rows near the boundary. It holds two numbers a row and a bounded working set.

use super::dual::{Budget, Caps, Dual, Quotas, Survey, fill};
use super::pilot::{Pilot, pilot_size, shake};
use super::shape::Ellipsoid;
use super::whitened::Whitened;
use super::working::{Lifted, Patience, Working, factorise, part_tolerance, quota};
use crate::error::{ensure_memory, ensure_range};
use crate::metric::Metric;
use crate::sample::Sample;
use crate::simd::sum;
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
    let sample = Sample::new(rows, weights, control)?.merged_if_repetitive(control)?;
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
    let sample = Sample::new(rows, weights, control)?.merged_if_repetitive(control)?;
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

/// Fits ellipsoids to one sample.
pub(crate) struct Solver<'a> {
    data: Whitened<'a>,
    scores: Vec<f64>,
    pilot: Option<Pilot>,
}

impl<'a> Solver<'a> {
    pub fn new(sample: &'a Sample<'a>, columns: &[usize], control: Control) -> Result<Self> {
        let frame = hull::whitening(sample, columns, control)?;
        Ok(Self { data: Whitened { sample, frame }, scores: vec![0.0; sample.len()], pilot: None })
    }

    fn on_all_columns(sample: &'a Sample<'a>, control: Control) -> Result<Self> {
        Self::new(sample, &(0..sample.rows().columns()).collect::<Vec<_>>(), control)
    }

    /// The sample's own mean and covariance.
    pub fn frame(&self) -> &Metric {
        &self.data.frame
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
        let (sample, m, n) = (self.data.sample, self.data.sample.len(), self.data.frame.rank());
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
            let (plain, columns) = (sample.unweighted(), self.data.frame.sorted_columns());
            let fit =
                Solver::new(&plain, &columns, control)?.solve(Form::Beta(1.0), options, control)?;
            return Ok(Fit { beta: if let Form::Beta(beta) = form { beta } else { 1.0 }, ..fit });
        }
        // An excess of `n (exp(2 tol/n) - 1)` is a gap of `tol`.
        let tolerance = options.tol * if let Form::Beta(_) = form { 1.9 } else { 0.9 };
        let settled = n == 0 || matches!(form, Form::Beta(0.0));
        let frame_is_answer = settled && !self.data.frame.is_thin();
        let (mut weights, mut lifted) = if settled {
            let shares = Caps::for_beta(sample, 0.0);
            let weights: Vec<f64> = (0..m).map(|i| shares.at(i)).collect();
            let lifted = if frame_is_answer {
                Lifted::zeros(0, 0)
            } else {
                self.data.lifted(&weights, control)?
            };
            (weights, lifted)
        } else {
            self.start(caps, budget, tolerance, control)?
        };

        let (mut patience, mut rng) = (Patience::default(), fastrand::Rng::with_seed(0));
        let (mut boldness, mut last_excess) = (1, f64::INFINITY);
        for n_iter in 1.. {
            let (metric, objective) = if frame_is_answer {
                (self.data.frame.clone(), 0.0)
            } else {
                let factor = factorise(&lifted).ok_or_else(singular)?;
                (self.data.frame.then(&factor), factor.log_det() - rank * lifted[(n, n)])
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
            let most = (m.max(1 << 20) / (4 * (n + 8))).max(n * (n + 3) / 2);
            let wanted = (quota(&survey, n) + m / 1000).saturating_mul(boldness);
            let quotas = Quotas {
                free: 4 * most,
                each_bound: wanted.min(most),
                lottery: pilot_size(m, n).min(most) / 2,
            };
            let mut picked = dual.pick(&survey, quotas, rng.u64(..), control)?;
            if boldness > 1 {
                picked.extend((0..wanted.min(most)).map(|_| rng.usize(..m)));
                picked.sort_unstable();
                picked.dedup();
            }
            let mut part = Working::part_of(
                &dual,
                &lifted,
                &picked,
                self.data.gather(&picked, control)?,
                control,
            )?;
            let goal = part_tolerance(&survey, last_excess, tolerance, picked.len(), m);
            last_excess = survey.excess;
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
        let (m, n) = (self.data.sample.len(), self.data.frame.rank());
        let mut size = pilot_size(m, n);
        let (pilot, point) = loop {
            let mut pilot = match self.pilot.take() {
                Some(pilot) => pilot,
                None => Pilot::draw(&self.data, size, &mut self.scores, control)?,
            };
            let whole = pilot.rows.len() == m;
            // A sample's own error makes any closer solve a waste.
            let goal = if whole { 0.5 * tolerance } else { 1e-2 * n as f64 };
            match pilot.solve(caps.scale, budget, goal, control)? {
                Some(point) => break (pilot, point),
                // By very bad luck the sample missed a direction.
                None if size < m => size *= 4,
                None => return Err(singular()),
            }
        };
        let pilot = self.pilot.insert(pilot);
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
        self.data.frame.then(&point.factor).score_members(
            self.data.sample.rows(),
            &mut self.scores,
            control,
        )?;
        shake(&mut self.scores, control)?;
        fill(&mut weights, &self.scores, caps, total, control)?;
        let lifted = self.data.lifted(&weights, control)?;
        Ok((weights, lifted))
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
                beta = (1.0 - total / (caps.scale * self.data.sample.total())).clamp(0.0, 1.0);
                (threshold, shift) = (rank, 0.5 * (penalty + rank * rank.ln()));
                gap = 0.5 * (rank * growth.ln() + penalty - rank * (1.0 - total));
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
        }
        let mut metric = metric.scaled(growth.recip());
        metric.admit(self.data.sample.rows(), &mut self.scores, control)?;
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

fn singular() -> Error {
    Error::Invalid(
        "the weights span so many orders of magnitude that the scatter is singular".into(),
    )
}
