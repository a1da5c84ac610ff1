//! FAST-MCD (Rousseeuw and Van Driessen, 1999): a multistart search for the best `h` of `m` rows.
//!
//! [C-steps](super::c_step) lead only to a local minimum, so the search makes many starts. It spends
//! little on each, and carries only the best on to more rows (the paper's selective iteration and
//! nested extensions). There are three stages:
//!
//! 1. [`Search::make_starts`]: each start is an elemental subset of `n + 1` random rows, given two
//!    C-steps on one of several small subsamples. A few starts come from a [split](super::split).
//! 2. [`Search::refine_on_subsample`]: the best take more C-steps on ever larger subsamples.
//! 3. [`Search::finish_mcd`] or [`Search::finish_mve`]: the last few converge on all the rows, and
//!    local search tries to better them. MVE changes here to [its own steps](super::mve_step).
//!
//! A small table has no subsamples: its starts use all the rows, and for MVE take MVE's steps at
//! once. A tiny one is [enumerated](super::exhaustive).
//!
//! A C-step on `k` rows costs `O(k n²)`. Each stage keeps only as many candidates as a fixed number
//! of rows pays for, so a large table costs a few dozen passes, whatever the number of starts.

use nalgebra::DMatrix;

use super::c_step::{Subset, TO_CONVERGENCE, concentrate, ridged_factor};
use super::estimate::{Criterion, Options};
use super::local_search::{exchange, perturb_size};
use super::split::Splitter;
use super::{exhaustive, mve_step};
use crate::control::pieces;
use crate::ellipsoid::dual::working::Working;
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// The first subsamples have this many rows, and `FIRST_ROWS_PER_COLUMN` more for each column, so
/// that half of one still determines a covariance well.
const FIRST_ROWS: usize = 80;
const FIRST_ROWS_PER_COLUMN: usize = 12;
/// Starts are spread over several subsamples, in case one has more than its share of outliers.
const FIRST_SUBSAMPLES: usize = 6;
/// Each later subsample is this many times the last, so all cost little beside the whole table.
const GROWTH: usize = 6;

/// The starts are cut into this many tasks. It is fixed, so that threads do not change the answer.
const BATCHES: usize = 12;
/// The candidates that a batch hands on. More are kept from a small table, where they are cheap.
const KEPT_PER_BATCH: usize = 4;
const KEPT_PER_BATCH_IF_SMALL: usize = 12;
/// One start in this many, at this place among them, comes from a split. Nearly any row of a
/// cluster finds its split, so few are needed.
const SPLIT_PERIOD: usize = 16;
const SPLIT_PHASE: usize = 7;
/// 2⁶⁴ over the golden ratio, whose multiples give the starts well separated seeds.
const SEED_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
/// The share of the progress bar that the starts take.
const PROGRESS_OF_STARTS: f64 = 0.4;

/// C-steps for a start. As the paper observes, two already tell good starts from bad.
const STARTING_STEPS: usize = 2;
/// On each larger set, all candidates take a few C-steps, and then the better ones take more.
const SCREENING_STEPS: usize = 3;
const REFINING_STEPS: usize = 6;

/// After each kind of step, as many candidates are kept as have this many rows between them. The
/// numbers fall as the steps that follow grow dearer.
const ROWS_AFTER_SCREENING: usize = 24_000;
const ROWS_AFTER_REFINING: usize = 12_000;
const ROWS_AFTER_CONVERGING: usize = 8_000;
const ROWS_BEFORE_ENCLOSING: usize = 5_000;
const ROWS_AFTER_ENCLOSING: usize = 6_000;
/// Bounds on that number. Local minima differ less on a large set, so fewer need be compared.
const MOST_KEPT: usize = 60;
const FEWEST_KEPT: usize = 5;
const FEWEST_KEPT_IF_LARGE: usize = 2;
/// Above this many rows a set is large: one C-step is worth several threads, and local search would
/// gain less than the sampling error.
const LARGE: usize = 20_000;
/// Above this many rows, only the best candidate is worth taking to convergence.
const VERY_LARGE: usize = 50_000;

/// MVE's ellipsoids are solved only as precisely as it takes to rank the candidates that are left.
const MVE_STARTING_TOLERANCE: f64 = 1e-2;
const MVE_SCREENING_TOLERANCE: f64 = 1e-3;
const MVE_REFINING_TOLERANCE: f64 = 1e-4;
const MVE_FINAL_TOLERANCE: f64 = 1e-7;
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
    let mut shuffled: Vec<usize> = (0..all.len()).collect();
    fastrand::Rng::with_seed(options.seed).shuffle(&mut shuffled);
    let search = Search { all, h, criterion, options, shuffled, control };

    let mut candidates = search.make_starts()?;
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
        let kept = self.control.map(batches.enumerate(), |(batch, starts)| {
            let set = subsamples.get(batch % FIRST_SUBSAMPLES).unwrap_or(self.all);
            let splitter = Splitter::new(set, self.control.serial())?;
            let candidates = starts.map(|start| {
                Ok(Candidate { subset: self.make_start(start, set, &splitter)?, agreeing: 1 })
            });
            Ok(best_distinct(candidates.collect::<Result<_>>()?, keep))
        })?;
        Ok(kept.concat())
    }

    /// The start of this number, after its first steps on `set`.
    fn make_start(&self, start: usize, set: &Working, splitter: &Splitter) -> Result<Subset> {
        let serial = self.control.serial();
        let seed = self.options.seed ^ (start as u64 + 1).wrapping_mul(SEED_STRIDE);
        let mut rng = fastrand::Rng::with_seed(seed);
        let factor = if start % SPLIT_PERIOD == SPLIT_PHASE {
            let split = splitter.around(rng.usize(..set.len()));
            ridged_factor(&set.lifted(&splitter.majority(&split, None), serial)?)?.0
        } else {
            elemental(set, &mut rng)?
        };
        if self.criterion == Criterion::Volume && self.is_small() {
            // C-steps pull towards MCD's minima, so every other start takes one fewer.
            let steps = 1 + start % STARTING_STEPS;
            let subset = concentrate(set, self.h_within(set), &factor, steps, serial)?;
            return mve_step::concentrate(set, self.h, subset, 0, MVE_STARTING_TOLERANCE, serial);
        }
        concentrate(set, self.h_within(set), &factor, STARTING_STEPS, serial)
    }

    /// Stage 2: two rounds of C-steps on a subsample of `size` rows, each of which drops candidates.
    fn refine_on_subsample(&self, found: Vec<Candidate>, size: usize) -> Result<Vec<Candidate>> {
        let set = self.subsample(0, size);
        let keep = affordable(ROWS_AFTER_SCREENING, size);
        let screened = self.c_steps(found, &set, SCREENING_STEPS, keep)?;
        self.c_steps(screened, &set, REFINING_STEPS, affordable(ROWS_AFTER_REFINING, size))
    }

    /// Stage 3 for MCD: C-steps on all the rows until they converge, and then local search.
    fn finish_mcd(&self, found: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let m = self.all.len();
        let keep = if m > VERY_LARGE { 1 } else { affordable(ROWS_AFTER_SCREENING, m) };
        let screened = self.c_steps(found, self.all, SCREENING_STEPS, keep)?;
        let keep = (ROWS_AFTER_CONVERGING / m).clamp(1, MOST_KEPT);
        let converged = self.c_steps(screened, self.all, TO_CONVERGENCE, keep)?;
        if m > LARGE {
            return Ok(converged);
        }
        let serial = self.control.serial();
        self.advance(converged, 1, |subset| {
            exchange(self.all, perturb_size(self.all, subset, self.h, serial)?, self.h, serial)
        })
    }

    /// Stage 3 for MVE: its own steps on all the rows, ever more precisely for ever fewer candidates.
    fn finish_mve(&self, mut found: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let m = self.all.len();
        let n = self.all.rank();
        if !self.is_small() {
            let keep = (ROWS_BEFORE_ENCLOSING / m).max(1);
            found = self.c_steps(found, self.all, SCREENING_STEPS, keep)?;
        }
        if m > mve_step::MANY_ROWS {
            // Each round starts cold, and finer ones gain less than the sampling error.
            return self.mve_steps(found, 0, MVE_REFINING_TOLERANCE, 1);
        }
        let keep =
            if self.is_small() { affordable(ROWS_AFTER_ENCLOSING, m) } else { MVE_FINALISTS };
        let finalists = self.mve_steps(found, 0, MVE_SCREENING_TOLERANCE, keep)?;
        let swaps = (SWAP_ROWS / (m + SWAP_ROWS_PER_ENTRY * n * n)).min(MOST_SWAPS);
        let best = self.mve_steps(finalists, swaps, MVE_REFINING_TOLERANCE, 1)?;
        self.mve_steps(best, 0, MVE_FINAL_TOLERANCE, 1)
    }

    /// Gives each candidate at most `steps` C-steps on `set`, and keeps the best `keep`.
    fn c_steps(
        &self,
        candidates: Vec<Candidate>,
        set: &Working,
        steps: usize,
        keep: usize,
    ) -> Result<Vec<Candidate>> {
        self.advance(candidates, keep, |subset| {
            concentrate(set, self.h_within(set), &subset.factor, steps, self.control_within(set))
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
    Ok(ridged_factor(&lifted)?.0)
}
