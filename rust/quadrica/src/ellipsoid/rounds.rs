//! The outer loop, which alone asks for passes over the full data.
//!
//! It starts from a pilot sample's answer. Each round then scores every row, stops if the
//! certificate is good enough, and otherwise solves exactly for the rows near the boundary. The rows
//! and their weights are behind a [`DualState`], in memory or in partitions.

use super::dual::working::Patience;
use super::solver::{Fit, Options};
use crate::data::passes::RowPasses;
use crate::moments::lifted::{Lifted, factorise};
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::quadratic_form::kkt::{Budget, KktCheck};
use crate::quadratic_form::mahalanobis::Metric;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::{Control, Error, Result};

/// Ellipsoids are grown by this share, so that another machine's rounding leaves them feasible.
const MARGIN: f64 = 64.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub(super) enum Form {
    Beta(f64),
    Penalty(f64),
}

/// The dual problem, and how well to solve it.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    /// The cap on each unit of sample weight.
    pub scale: f64,
    pub budget: Budget,
    /// The Frank-Wolfe gap to reach.
    pub tolerance: f64,
}

impl Form {
    /// The cap on each unit of sample weight. Rows of rank 0 all have an even share.
    pub fn scale(self, total: f64, rank: usize) -> f64 {
        match self {
            _ if rank == 0 => total.recip(),
            Self::Beta(beta) => 1.0 / ((1.0 - beta) * total),
            Self::Penalty(penalty) => 2.0 * penalty / rank as f64,
        }
    }

    /// The β, if any one row could take all the weight. Sample weights then do not matter, and must
    /// be dropped so as not to hide a light row's direction.
    pub fn enclosing(self, total: f64, lightest: f64) -> Option<f64> {
        let Self::Beta(beta) = self else { return None };
        (self.scale(total, 1) * lightest >= 1.0).then_some(beta)
    }
}

/// How the solve has gone, for choosing the next working set.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// Grows while rounds gain little: ties and clusters can hide how many rows must move.
    pub quota_multiplier: usize,
    pub last_gap: f64,
}

/// Keeps the rows' dual weights. All moments are in the coordinates of [`DualState::frame`].
pub(super) trait DualState {
    type Weights;

    fn source(&self) -> &impl WhiteningPasses;

    /// The rows' own mean and covariance.
    fn frame(&self) -> &Metric;

    /// Puts every row at its cap. Gives the moments, if they are `wanted`.
    fn fill(&mut self, problem: Problem, wanted: bool, control: Control) -> Result<Option<Lifted>>;

    /// Sets feasible weights near the best, and gives their moments.
    fn start(&mut self, problem: Problem, control: Control) -> Result<Lifted>;

    /// Scores every row under `metric`, which is that of the present weights.
    fn check_kkt(
        &mut self,
        problem: Problem,
        metric: &Metric,
        control: Control,
    ) -> Result<KktCheck>;

    /// Solves for a working set chosen by the last KKT check, and gives the new moments.
    fn improve(
        &mut self,
        problem: Problem,
        kkt: &KktCheck,
        lifted: &Lifted,
        progress: Progress,
        control: Control,
    ) -> Result<Lifted>;

    /// The sum of the weights.
    fn held(&self) -> f64;

    /// The last KKT check's highest score among rows whose cap was clipped to 1, or 0.
    fn highest_clipped_score(&self, problem: Problem) -> f64;

    /// At least `Σ cap · max(score / growth - rank, 0)`, for a `growth` that holds the highest
    /// clipped row.
    fn penalty(&self, problem: Problem, growth: f64) -> f64;

    /// Hands the weights over, divided by `divisor`.
    fn close(&mut self, problem: Problem, divisor: f64) -> Self::Weights;
}

pub(super) fn solve<L: DualState>(
    dual_state: &mut L,
    form: Form,
    options: Options,
    control: Control,
) -> Result<Fit<L::Weights>> {
    let (m, n) = (dual_state.source().len(), dual_state.frame().rank());
    let rank = n as f64;
    // A Frank-Wolfe gap of `n (exp(2 tol/n) - 1)` is a duality gap of `tol`.
    let (budget, tolerance) = match form {
        Form::Beta(_) => (Budget::Total(1.0), 1.9 * options.tol),
        Form::Penalty(_) => (Budget::Price(rank), 0.9 * options.tol),
    };
    let problem = Problem { scale: form.scale(dual_state.source().total(), n), budget, tolerance };
    let settled = n == 0 || matches!(form, Form::Beta(0.0));
    // Without moments, the frame is the answer.
    let mut lifted = if settled {
        dual_state.fill(problem, dual_state.frame().is_thin(), control)?
    } else {
        Some(dual_state.start(problem, control)?)
    };

    let mut patience = Patience::default();
    let mut progress = Progress { quota_multiplier: 1, last_gap: f64::INFINITY };
    for n_iter in 1.. {
        let (metric, objective) = match &lifted {
            None => (dual_state.frame().clone(), 0.0),
            Some(lifted) => {
                let factor = factorise(lifted).ok_or_else(singular)?;
                (dual_state.frame().then(&factor), factor.log_det() - rank * lifted[(n, n)])
            }
        };
        let kkt = dual_state.check_kkt(problem, &metric, control)?;
        control.report((kkt.frank_wolfe_gap / rank).ln() / (tolerance / rank).ln());
        let done = settled || kkt.frank_wolfe_gap <= tolerance || n_iter >= options.max_iter;
        let Some(now) = lifted.filter(|_| !done && !patience.exhausted(&kkt, objective, 4)) else {
            let fit = certify(dual_state, form, problem, metric, &kkt, control)?;
            return Ok(Fit { n_iter, converged: fit.gap <= options.tol, ..fit });
        };
        if kkt.frank_wolfe_gap > 0.1 * progress.last_gap {
            progress.quota_multiplier = (4 * progress.quota_multiplier).min(m);
        }
        lifted = Some(dual_state.improve(problem, &kkt, &now, progress, control)?);
        progress.last_gap = kkt.frank_wolfe_gap;
    }
    unreachable!("max_iter ends the loop")
}

/// Scales the metric to the feasible ellipsoid, and measures the gap to the dual's bound.
fn certify<L: DualState>(
    dual_state: &mut L,
    form: Form,
    problem: Problem,
    metric: Metric,
    kkt: &KktCheck,
    control: Control,
) -> Result<Fit<L::Weights>> {
    let (rank, held, mut divisor) = (metric.rank() as f64, dual_state.held(), 1.0);
    let (beta, growth, threshold, shift, gap);
    match form {
        _ if rank == 0.0 => {
            beta = if let Form::Beta(given) = form { given } else { 0.0 };
            (growth, threshold, shift, gap) = (1.0, 0.0, 0.0, 0.0);
        }
        Form::Beta(given) => {
            (beta, growth) = (given, kkt.cvar() / rank * (1.0 + MARGIN));
            (threshold, shift) = (kkt.threshold / growth, 0.0);
            gap = 0.5 * rank * (growth * held).ln();
        }
        Form::Penalty(_) => {
            // A row whose cap was clipped costs more outside than growing to hold it does.
            growth = dual_state.highest_clipped_score(problem).max(rank) / rank * (1.0 + MARGIN);
            let penalty = dual_state.penalty(problem, growth);
            beta = (1.0 - held / (problem.scale * dual_state.source().total())).clamp(0.0, 1.0);
            (threshold, shift, divisor) = (rank, 0.5 * (penalty + rank * rank.ln()), held);
            gap = 0.5 * (rank * growth.ln() + penalty - rank * (1.0 - held));
        }
    }
    let mut metric = metric.scaled(growth.recip());
    dual_state.source().admit_to(&mut metric, control)?;
    let ellipsoid = Ellipsoid { metric };
    let (objective, weights) = (shift - ellipsoid.log_det_q(), dual_state.close(problem, divisor));
    let gap = gap.max(0.0);
    Ok(Fit { ellipsoid, weights, beta, objective, gap, threshold, n_iter: 0, converged: false })
}

pub(super) fn singular() -> Error {
    Error::SingularWeights
}
