//! FAST-MCD (Rousseeuw and Van Driessen, 1999): a multistart search for the best `h` of `m` rows.
//!
//! [C-steps](super::c_step) lead only to a local minimum, so the search makes many starts. It spends
//! little on each, and carries only the best on to more rows (the paper's selective iteration and
//! nested extensions). There are three stages:
//!
//! 1. [`Search::make_starts`]: each [start](super::starts) is given one or two C-steps on one of
//!    several small subsamples.
//! 2. [`Search::refine_on_subsample`]: the best take more C-steps on ever larger subsamples.
//! 3. [`Search::finish_mcd`] or [`Search::finish_mve`]: the last few converge on all the rows, and
//!    local search tries to better them. MVE changes here to [its own steps](super::mve_step).
//!
//! A small table has no subsamples: its starts use all the rows, and for MVE take MVE's steps at
//! once. A tiny one is [enumerated](super::exhaustive). An [exact fit](super::exact_fit) has its own
//! search, and ends this one.
//!
//! A C-step on `k` rows costs `O(k n²)`. Each stage keeps only as many candidates as a fixed number
//! of rows pays for, so a large table costs a few dozen passes, whatever the number of starts.

use super::c_step::{LARGE, Subset, TO_CONVERGENCE, concentrate, resume};
use super::estimate::{Criterion, Options};
use super::local_search::{exchange, perturb_size};
use super::mve_step::LightDescent;
use super::{exact_fit, exhaustive, mve_step, starts};
use crate::control::pieces;
use crate::ellipsoid::dual::working::Working;
use crate::{Control, Result};

/// The first subsamples have this many rows, and `FIRST_ROWS_PER_COLUMN` more for each column, so
/// that half of one still determines a covariance well.
const FIRST_ROWS: usize = 120;
const FIRST_ROWS_PER_COLUMN: usize = 7;
/// Starts are spread over several subsamples, in case one has more than its share of outliers.
const FIRST_SUBSAMPLES: usize = 6;
/// Each later subsample is this many times the last, so all cost little beside the whole table.
const GROWTH: usize = 6;

/// The starts are cut into this many tasks. It is fixed, so that threads do not change the answer.
const BATCHES: usize = 12;
/// The candidates that a batch hands on. More are kept from a small table, where they are cheap.
const KEPT_PER_BATCH: usize = 3;
const KEPT_PER_BATCH_IF_SMALL: usize = 12;
/// The share of the progress bar that the starts take.
const PROGRESS_OF_STARTS: f64 = 0.4;

/// On each larger set, all candidates take one C-step. One in `SCREENED_SHARE` takes a few more, and
/// then the better ones take more again.
const SCREENED_SHARE: usize = 5;
const SCREENING_STEPS: usize = 2;
const REFINING_STEPS: usize = 6;

/// After each kind of step, as many candidates are kept as have this many rows between them. The
/// numbers fall as the steps that follow grow dearer.
const ROWS_AFTER_SCREENING: usize = 8_000;
const ROWS_AFTER_REFINING: usize = 6_000;
const ROWS_AFTER_CONVERGING: usize = 2_000;
const ROWS_BEFORE_ENCLOSING: usize = 5_000;
const ROWS_AFTER_ENCLOSING: usize = 6_000;
/// Bounds on that number. Local minima differ less on a large set, so fewer need be compared.
const MOST_KEPT: usize = 60;
const FEWEST_KEPT: usize = 5;
const FEWEST_KEPT_IF_LARGE: usize = 2;
/// Local search gains far less than the sampling error. It is left out on a large set, and where a
/// step's `m n²` is above this.
const MOST_LOCAL_WORK: usize = 4_000_000;
/// Above this many rows, only the best candidate is worth taking to convergence.
const VERY_LARGE: usize = 50_000;

/// MVE's ellipsoids are solved only as precisely as it takes to rank the candidates that are left.
const MVE_LIGHT_TOLERANCE: f64 = 2e-2;
const MVE_SCREENING_TOLERANCE: f64 = 1e-3;
const MVE_REFINING_TOLERANCE: f64 = 1e-4;
const MVE_FINAL_TOLERANCE: f64 = 1e-7;
/// Up to this many cells, the light solver is the faster. Its ranking is rough, so several of its
/// best are solved precisely.
const MOST_LIGHT_CELLS: usize = 10_000;
const LIGHT_FINALISTS: usize = 3;
/// The MVE candidates that try swaps, if subsamples have already ranked them.
const MVE_FINALISTS: usize = 2;
/// An MVE swap costs about `m + SWAP_ROWS_PER_ENTRY n²` rows of work: a pass and a solve. A
/// candidate may spend `SWAP_ROWS` on at most `MOST_SWAPS`.
const SWAP_ROWS_PER_ENTRY: usize = 10;
const SWAP_ROWS: usize = 15_000;
const MOST_SWAPS: usize = 60;

/// The best subset, how many starts were made, and how many of them ended at it.
pub(super) struct Found {
    pub subset: Subset,
    pub starts: usize,
    pub agreeing: usize,
    pub exhaustive: bool,
}

/// The best `h` of the rows that the search finds.
pub(super) fn search(
    all: &Working,
    h: usize,
    criterion: Criterion,
    options: Options,
    control: Control,
) -> Result<Found> {
    if exhaustive::is_affordable(all.len(), h) {
        return exhaustive::search(all, h, criterion, control);
    }
    let exact = |subset| Found { subset, starts: options.starts, agreeing: 1, exhaustive: false };
    if let Some(subset) = exact_fit::in_one_column(all, h, control)? {
        return Ok(exact(subset));
    }
    let mut shuffled: Vec<usize> = (0..all.len()).collect();
    fastrand::Rng::with_seed(options.seed).shuffle(&mut shuffled);
    let search = Search { all, h, criterion, options, shuffled, control };

    let mut candidates = search.make_starts()?;
    if let Some(subset) = search.look_for_exact_fit(&candidates)? {
        return Ok(exact(subset));
    }
    control.report(PROGRESS_OF_STARTS);
    let mut size = GROWTH * search.first_size();
    while search.is_worth_subsampling(size) {
        candidates = search.refine_on_subsample(candidates, size)?;
        size *= GROWTH;
    }
    let mut finalists = match criterion {
        Criterion::Determinant => search.finish_mcd(candidates)?,
        Criterion::Volume => search.finish_mve(candidates)?,
    };
    let Candidate { subset, agreeing } = finalists.remove(0);
    Ok(Found { subset, starts: options.starts, agreeing, exhaustive: false })
}

/// A subset, and the number of starts that have reached it.
#[derive(Clone)]
struct Candidate {
    subset: Subset,
    agreeing: usize,
}

/// What the stages share.
struct Search<'a> {
    all: &'a Working,
    h: usize,
    criterion: Criterion,
    options: Options,
    /// The rows in a random order. A subsample is a run of them.
    shuffled: Vec<usize>,
    control: Control<'a>,
}

impl Search<'_> {
    /// Stage 1: makes every start, and keeps the best of each batch.
    fn make_starts(&self) -> Result<Vec<Candidate>> {
        let size = self.first_size();
        let count = if self.is_small() { 0 } else { FIRST_SUBSAMPLES };
        let subsamples: Vec<Working> = (0..count).map(|k| self.subsample(k * size, size)).collect();
        let keep = if self.is_small() { KEPT_PER_BATCH_IF_SMALL } else { KEPT_PER_BATCH };
        let batches = pieces(0..self.options.starts, self.options.starts.div_ceil(BATCHES));
        let kept = self.control.map(batches.enumerate(), |(batch, numbers)| {
            let set = subsamples.get(batch % FIRST_SUBSAMPLES).unwrap_or(self.all);
            let encloses = self.criterion == Criterion::Volume && self.is_small();
            let h = self.h_within(set);
            let serial = self.control.serial();
            let subsets = starts::make_batch(numbers, set, h, encloses, self.options.seed, serial)?;
            let candidates = subsets.into_iter().map(|subset| Candidate { subset, agreeing: 1 });
            Ok(best_distinct(candidates.collect(), keep))
        })?;
        Ok(kept.concat())
    }

    /// A subset in a hyperplane, which the starts may have missed.
    fn look_for_exact_fit(&self, found: &[Candidate]) -> Result<Option<Subset>> {
        let size = if self.is_small() { self.all.len() } else { self.first_size() };
        let best = found.iter().min_by(|a, b| a.subset.objective.total_cmp(&b.subset.objective));
        let rival = &best.expect("there is a start").subset.factor;
        let sample = self.subsample(0, size);
        let Self { all, h, options, control, .. } = *self;
        exact_fit::in_hyperplane(all, h, &sample, rival, options, control)
    }

    /// Stage 2: C-steps on a subsample of `size` rows, which drop candidates as they go.
    fn refine_on_subsample(&self, found: Vec<Candidate>, size: usize) -> Result<Vec<Candidate>> {
        let set = self.subsample(0, size);
        let screened = self.screen(found, &set, affordable(ROWS_AFTER_SCREENING, size))?;
        self.resume(screened, &set, REFINING_STEPS, affordable(ROWS_AFTER_REFINING, size))
    }

    /// Stage 3 for MCD: C-steps on all the rows until they converge, and then local search.
    fn finish_mcd(&self, found: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let m = self.all.len();
        let keep = if m > VERY_LARGE { 1 } else { affordable(ROWS_AFTER_SCREENING, m) };
        let screened = self.screen(found, self.all, keep)?;
        let keep = (ROWS_AFTER_CONVERGING / m).clamp(1, MOST_KEPT);
        let converged = self.resume(screened, self.all, TO_CONVERGENCE, keep)?;
        if m > LARGE || m * self.all.rank().pow(2) > MOST_LOCAL_WORK {
            return Ok(converged);
        }
        self.advance(converged, 1, |subset| {
            let subset = perturb_size(self.all, subset, self.h, self.control)?;
            exchange(self.all, subset, self.h, self.control.serial())
        })
    }

    /// Stage 3 for MVE: its own steps on all the rows, ever more precisely for ever fewer candidates.
    fn finish_mve(&self, mut found: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let m = self.all.len();
        let n = self.all.rank();
        let swaps = (SWAP_ROWS / (m + SWAP_ROWS_PER_ENTRY * n * n)).min(MOST_SWAPS);
        if self.is_small() {
            found = best_distinct(found, affordable(ROWS_AFTER_ENCLOSING, m));
            found = self.light_steps(found, swaps, LIGHT_FINALISTS)?;
            return self.mve_steps(found, 0, MVE_FINAL_TOLERANCE, 1);
        }
        found = self.screen(found, self.all, (ROWS_BEFORE_ENCLOSING / m).max(1))?;
        if m > mve_step::MANY_ROWS {
            // Each round starts cold, and finer ones gain less than the sampling error.
            return self.mve_steps(found, 0, MVE_REFINING_TOLERANCE, 1);
        }
        if m * n <= MOST_LIGHT_CELLS {
            found = self.light_steps(found, 0, MVE_FINALISTS)?;
            found = self.light_steps(found, swaps, LIGHT_FINALISTS)?;
        } else {
            found = self.mve_steps(found, 0, MVE_SCREENING_TOLERANCE, MVE_FINALISTS)?;
            found = self.mve_steps(found, swaps, MVE_REFINING_TOLERANCE, 1)?;
        }
        self.mve_steps(found, 0, MVE_FINAL_TOLERANCE, 1)
    }

    /// Brings candidates to `set` and keeps the best `keep`. The worse ones go after only one step.
    fn screen(&self, found: Vec<Candidate>, set: &Working, keep: usize) -> Result<Vec<Candidate>> {
        let promising = (found.len() / SCREENED_SHARE).max(keep);
        let arrived = self.advance(found, promising, |subset| {
            concentrate(set, self.h_within(set), &subset.factor, 1, self.control_within(set))
        })?;
        self.resume(arrived, set, SCREENING_STEPS, keep)
    }

    /// Gives each candidate, a subset of `set`, at most `steps` C-steps. It keeps the best `keep`.
    fn resume(
        &self,
        candidates: Vec<Candidate>,
        set: &Working,
        steps: usize,
        keep: usize,
    ) -> Result<Vec<Candidate>> {
        self.advance(candidates, keep, |subset| {
            resume(set, self.h_within(set), subset.members, steps, self.control_within(set))
        })
    }

    /// Takes each candidate to a local minimum of the volume, and keeps the best `keep`.
    fn mve_steps(
        &self,
        candidates: Vec<Candidate>,
        swaps: usize,
        tolerance: f64,
        keep: usize,
    ) -> Result<Vec<Candidate>> {
        let control = self.control_within(self.all);
        self.advance(candidates, keep, |subset| {
            mve_step::concentrate(self.all, self.h, subset, swaps, tolerance, control)
        })
    }

    /// [`Self::mve_steps`] by the light solver.
    fn light_steps(
        &self,
        found: Vec<Candidate>,
        swaps: usize,
        keep: usize,
    ) -> Result<Vec<Candidate>> {
        let serial = self.control.serial();
        self.advance(found, keep, |subset| {
            LightDescent::new(self.all, self.h, MVE_LIGHT_TOLERANCE, serial)
                .concentrate(subset, swaps)
        })
    }

    /// Improves the candidates side by side, and keeps the best `keep`.
    fn advance(
        &self,
        candidates: Vec<Candidate>,
        keep: usize,
        improve: impl Fn(Subset) -> Result<Subset> + Sync,
    ) -> Result<Vec<Candidate>> {
        let improved = self.control.map(candidates, |Candidate { subset, agreeing }| {
            Ok(Candidate { subset: improve(subset)?, agreeing })
        })?;
        Ok(best_distinct(improved, keep))
    }

    fn first_size(&self) -> usize {
        FIRST_ROWS + FIRST_ROWS_PER_COLUMN * self.all.rank()
    }

    /// A subsample of half the rows or more would save too little.
    fn is_worth_subsampling(&self, size: usize) -> bool {
        2 * size < self.all.len()
    }

    /// Whether even the starts use all the rows.
    fn is_small(&self) -> bool {
        !self.is_worth_subsampling(self.first_size())
    }

    /// `size` of the shuffled rows, from the one at `first`, wrapping round at the end.
    fn subsample(&self, first: usize, size: usize) -> Working {
        let run = self.shuffled.iter().cycle().skip(first % self.all.len()).take(size);
        let mut picked: Vec<usize> = run.copied().collect();
        picked.sort_unstable();
        Working::alone(self.all.gather(&picked))
    }

    /// The same share of `set` as `h` is of all the rows.
    fn h_within(&self, set: &Working) -> usize {
        (self.h * set.len()).div_ceil(self.all.len()).max(self.all.rank() + 1)
    }

    /// How the steps of one candidate may run on `set`.
    fn control_within(&self, set: &Working) -> Control<'_> {
        if set.len() > LARGE { self.control } else { self.control.serial() }
    }
}

/// How many candidates of `size` rows each are paid for by `rows` rows of work.
fn affordable(rows: usize, size: usize) -> usize {
    let fewest = if size > LARGE { FEWEST_KEPT_IF_LARGE } else { FEWEST_KEPT };
    (rows / size).clamp(fewest, MOST_KEPT)
}

/// The best `keep` different subsets, best first. Equal ones pool their starts.
fn best_distinct(mut candidates: Vec<Candidate>, keep: usize) -> Vec<Candidate> {
    candidates.sort_by(|a, b| a.subset.objective.total_cmp(&b.subset.objective));
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        match kept.iter().position(|other| other.subset.members == candidate.subset.members) {
            Some(at) => kept[at].agreeing += candidate.agreeing,
            None if kept.len() < keep => kept.push(candidate),
            None => {}
        }
    }
    kept
}
