//! The C-step of FAST-MCD (Rousseeuw and Van Driessen, 1999).
//!
//! Given a mean and a covariance, take the `h` rows of least Mahalanobis distance and refit to them.
//! That never raises the determinant, so repeating it ends at a local minimum. Here a row's *score*
//! is its squared distance under the subset's scatter.
//!
//! Plain C-steps stop early, because a member pulls the estimate towards itself and so looks nearer
//! than it is. A step here first scores each member as if it were left out. That makes, all at once,
//! the swaps that Hawkins (1994) would make one by one. If the determinant does not fall, the step
//! is tried again with less of that correction, and at last with none.
//!
//! A step costs `O(m n²)` to score the rows. Only those that change sides are summed again.

use nalgebra::DMatrix;
use pulp::Simd;

use crate::ellipsoid::dual::working::{Working, score_tiles};
pub(super) use crate::kernel::selection::mark_nearest;
use crate::kernel::selection::{between, cutoff, differing};
use crate::kernel::simd::arch;
use crate::kernel::tile::{TILE, Tile};
use crate::linalg::triangular::Factor;
use crate::moments::lifted::Lifted;
use crate::{Control, Error, Result};

/// Added to each variance, in the frame's units and its own, so that a flat subset still ranks rows.
pub(super) const RIDGE: f64 = 1e-13;
/// A smaller fall in `ln det` may be rounding, and to follow it could cycle.
pub(super) const LEAST_GAIN: f64 = 1e-12;
/// A limit on the steps that is there only as a guard: they converge long before it.
pub(super) const TO_CONVERGENCE: usize = 500;
/// Only a run of this many steps repays gathering the rows near the boundary.
pub(super) const LONG_RUN: usize = 9;
/// The rows taken on each side of the boundary: this many for each that has just crossed it, and
/// `LEAST_REACH` more. That leaves room for the crossings of several more steps.
const REACH_PER_CROSSING: usize = 6;
const LEAST_REACH: usize = 24;
/// The set must be this many times the reach, or the boundary's steps would save too little.
const ROWS_PER_REACH: usize = 8;
/// The shares of a member's own pull that are taken out of its score, in the order tried.
const CORRECTIONS: [f64; 3] = [1.0, 0.5, 0.0];
/// A leverage is at most 1, where the row left out would be infinitely far. It is capped below that.
const MOST_LEVERAGE: f64 = 0.99;
/// Sums are made afresh once they fall by this factor, since rows taken out leave their rounding.
const MOST_SHRINKAGE: f64 = 4.0;
/// Above this many rows a set is large: one C-step is worth several threads.
pub(super) const LARGE: usize = 20_000;
/// On a large set, threads sum all the rows sooner than one can gather a share of 1 in this many.
const ROWS_PER_CHANGE: usize = 4;

/// A subset and the ellipsoid that it leads to.
#[derive(Clone)]
pub(super) struct Subset {
    /// 1 for each member and 0 for the other rows.
    pub members: Vec<f64>,
    pub factor: Factor,
    /// `ln det` of the ellipsoid's covariance.
    pub objective: f64,
}

/// The Cholesky factor of a subset's scatter, and `ln det` of its covariance.
pub(super) fn ridged_factor(lifted: &Lifted) -> Result<(Factor, f64)> {
    let mut factor = Factor::identity(lifted.nrows() - 1);
    let objective = refit(&mut factor, lifted)?;
    Ok((factor, objective))
}

/// [`ridged_factor`], in place.
fn refit(factor: &mut Factor, lifted: &Lifted) -> Result<f64> {
    let n = factor.rank();
    let cells = lifted.as_slice();
    let moment = |i: usize, j: usize| cells[j * (n + 1) + i];
    let count = moment(n, n);
    let share = count.recip();
    let mean = |j: usize| moment(n, j) * share;
    let scatter = |i: usize, j: usize| {
        let ridge = if i == j { RIDGE * (count + moment(j, j).abs()) } else { 0.0 };
        moment(i, j) + ridge - moment(n, j) * mean(i)
    };
    factor.refit(scatter, mean).ok_or(Error::SubsetOverflow)?;
    Ok(factor.log_det() - n as f64 * count.ln())
}

/// Takes from 1 to `steps` C-steps from `factor`.
pub(super) fn concentrate(
    set: &Working,
    h: usize,
    factor: &Factor,
    steps: usize,
    control: Control,
) -> Result<Subset> {
    let mut stepper = Stepper::new(set, h, control);
    stepper.start(factor)?;
    stepper.descend(steps - 1)?;
    Ok(stepper.now.subset)
}

/// Takes at most `steps` more C-steps from `h` members.
pub(super) fn resume(
    set: &Working,
    h: usize,
    members: Vec<f64>,
    steps: usize,
    control: Control,
) -> Result<Subset> {
    let mut stepper = Stepper::new(set, h, control);
    stepper.now.subset.members = members;
    stepper.now.sum_afresh(set, control)?;
    stepper.descend(steps)?;
    Ok(stepper.now.subset)
}

/// A subset with its moments.
#[derive(Clone)]
struct State {
    subset: Subset,
    lifted: Lifted,
    /// The greatest that each diagonal entry has been since the moments were last summed afresh.
    peaks: Vec<f64>,
}

impl State {
    fn note_peaks(&mut self) {
        let lifted = &self.lifted;
        self.peaks.iter_mut().enumerate().for_each(|(j, peak)| *peak = peak.max(lifted[(j, j)]));
    }

    /// Whether the moments' rounding is still far below the ridge.
    fn is_precise(&self) -> bool {
        let n = self.subset.factor.rank();
        let size = |j: usize| self.lifted[(n, n)] + self.lifted[(j, j)];
        self.peaks.iter().enumerate().all(|(j, &peak)| peak <= MOST_SHRINKAGE * size(j))
    }

    fn sum_afresh(&mut self, set: &Working, control: Control) -> Result<()> {
        self.lifted = set.lifted(&self.subset.members, control)?;
        self.peaks.fill(0.0);
        self.note_peaks();
        self.refit()
    }

    fn refit(&mut self) -> Result<()> {
        self.subset.objective = refit(&mut self.subset.factor, &self.lifted)?;
        Ok(())
    }
}

/// Takes C-steps on one set. It keeps its memory from one run to the next.
pub(super) struct Stepper<'a> {
    set: &'a Working,
    h: usize,
    control: Control<'a>,
    now: State,
    next: State,
    scores: Vec<f64>,
    /// The scores, with the members' own pull taken out.
    corrected: Vec<f64>,
    keys: Vec<u64>,
    changed: Vec<usize>,
    /// 1 for each changed row that enters, and -1 for each that leaves.
    signs: Vec<f64>,
    rows: Tile,
    signed_rows: Tile,
}

impl<'a> Stepper<'a> {
    pub fn new(set: &'a Working, h: usize, control: Control<'a>) -> Self {
        let m = set.len();
        let n = set.rank();
        let subset =
            Subset { members: vec![0.0; m], factor: Factor::identity(n), objective: f64::INFINITY };
        let state = State { subset, lifted: DMatrix::zeros(n + 1, n + 1), peaks: vec![0.0; n] };
        Self {
            set,
            h,
            control,
            now: state.clone(),
            next: state,
            scores: vec![0.0; m],
            corrected: vec![0.0; m],
            keys: Vec::new(),
            changed: Vec::new(),
            signs: Vec::new(),
            rows: Tile::new(m, n + 1),
            signed_rows: Tile::new(m, n + 1),
        }
    }

    pub fn subset(&self) -> &Subset {
        &self.now.subset
    }

    /// Takes one C-step from `factor`.
    pub fn start(&mut self, factor: &Factor) -> Result<()> {
        self.now.subset.factor.clone_from(factor);
        self.first_step()
    }

    /// Takes one C-step from the ellipsoid of the rows at `picked`.
    pub fn start_from_rows(&mut self, picked: &[usize]) -> Result<()> {
        self.now.lifted.fill(0.0);
        for picked in picked.chunks(TILE) {
            self.rows.gather(&self.set.tiles, picked);
            self.rows.add_gram(&self.rows, &mut self.now.lifted);
        }
        self.now.refit()?;
        self.first_step()
    }

    fn first_step(&mut self) -> Result<()> {
        self.now.subset.members.fill(0.0);
        self.now.lifted.fill(0.0);
        self.now.peaks.fill(0.0);
        self.score()?;
        self.propose(0.0)?;
        std::mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }

    /// Takes at most `steps` more.
    pub fn descend(&mut self, steps: usize) -> Result<()> {
        let mut level = 0;
        for _ in 0..steps {
            self.score()?;
            let Some(entered) = self.step(&mut level)? else { break };
            if steps >= LONG_RUN
                && let Some(movable) = self.near_boundary(entered)
            {
                self.descend_among(&movable, steps)?;
            }
        }
        Ok(())
    }

    fn score(&mut self) -> Result<()> {
        let factor = &self.now.subset.factor;
        if self.set.len() > LARGE {
            return self.set.score(factor, &mut self.scores, self.control);
        }
        score_tiles(&self.set.tiles, factor, &mut self.rows, &mut self.scores);
        self.control.check()
    }

    /// Takes the first step that gains, with [`CORRECTIONS`] from the one at `level` on. It gives how
    /// many rows entered.
    fn step(&mut self, level: &mut usize) -> Result<Option<usize>> {
        while let Some(&correction) = CORRECTIONS.get(*level) {
            let entered = self.propose(correction)?;
            if entered == 0 {
                break;
            }
            if self.next.subset.objective < self.now.subset.objective - LEAST_GAIN {
                std::mem::swap(&mut self.now, &mut self.next);
                return Ok(Some(entered));
            }
            *level += 1;
        }
        Ok(None)
    }

    /// Fits `next` to the nearest rows, if any of them are new, and gives how many are.
    fn propose(&mut self, correction: f64) -> Result<usize> {
        let n = self.set.rank();
        let members = &self.now.subset.members;
        let mean_shift = self.now.lifted[(n, n)].max(1.0).recip();
        correct(&self.scores, members, correction, mean_shift, &mut self.corrected);
        self.next.subset.members.copy_from_slice(members);
        let entered =
            mark_nearest(&self.corrected, self.h, &mut self.next.subset.members, &mut self.keys);
        if entered == 0 {
            return Ok(0);
        }
        let m = self.set.len();
        if m <= LARGE || 2 * entered * ROWS_PER_CHANGE < m {
            self.update_moments();
            if self.next.is_precise() && self.next.refit().is_ok() {
                return Ok(entered);
            }
        }
        self.next.sum_afresh(self.set, self.control)?;
        Ok(entered)
    }

    /// Finds `next`'s moments from `now`'s, by adding the rows that enter and taking out those that leave.
    fn update_moments(&mut self) {
        let Self { now, next, changed, signs, .. } = self;
        differing(&now.subset.members, &next.subset.members, changed);
        signs.clear();
        signs.extend(changed.iter().map(|&i| 2.0 * next.subset.members[i] - 1.0));
        next.lifted.as_mut_slice().copy_from_slice(now.lifted.as_slice());
        next.peaks.copy_from_slice(&now.peaks);
        for (picked, signs) in changed.chunks(TILE).zip(signs.chunks(TILE)) {
            self.rows.gather(&self.set.tiles, picked);
            self.signed_rows.weigh(&self.rows, signs);
            self.rows.add_gram(&self.signed_rows, &mut next.lifted);
        }
        next.note_peaks();
    }

    /// The rows that may cross the boundary next, if they are few, given that `entered` just did.
    fn near_boundary(&mut self, entered: usize) -> Option<Vec<usize>> {
        let m = self.set.len();
        let reach = REACH_PER_CROSSING * entered + LEAST_REACH;
        if ROWS_PER_REACH * reach >= m || reach >= self.h.min(m - self.h) {
            return None;
        }
        let low = cutoff(&self.corrected, self.h - reach, &mut self.keys);
        let high = cutoff(&self.corrected, self.h + reach, &mut self.keys);
        let movable = between(&self.corrected, low, high);
        // Ties can put most of the rows in the band.
        (2 * movable.len() < m).then_some(movable)
    }

    /// C-steps in which only the rows at `movable` may change sides.
    fn descend_among(&mut self, movable: &[usize], steps: usize) -> Result<()> {
        let now = &mut self.now;
        let members: Vec<f64> = movable.iter().map(|&i| now.subset.members[i]).collect();
        let count = members.iter().sum::<f64>() as usize;
        let part = Working::beside(self.set.gather(movable), &members, &now.lifted, self.control)?;
        let mut inner = Stepper::new(&part, count, self.control);
        let all_members = std::mem::replace(&mut now.subset.members, members);
        std::mem::swap(now, &mut inner.now);
        inner.descend(steps)?;
        *now = inner.now;
        let moved = std::mem::replace(&mut now.subset.members, all_members);
        movable.iter().zip(moved).for_each(|(&i, member)| now.subset.members[i] = member);
        Ok(())
    }
}

/// Left out, a member of leverage `l` would have `l / (1 - l)`. A leverage is a score and
/// `mean_shift`, which is one over the number of members.
#[pulp::with_simd(correct = arch())]
#[inline(always)]
fn correct_with<'a, S: Simd>(
    _simd: S,
    scores: &'a [f64],
    members: &'a [f64],
    correction: f64,
    mean_shift: f64,
    corrected: &'a mut [f64],
) {
    if correction == 0.0 {
        return corrected.copy_from_slice(scores);
    }
    for ((corrected, score), member) in corrected.iter_mut().zip(scores).zip(members) {
        let leverage = score + mean_shift;
        let capped = if leverage < MOST_LEVERAGE { leverage } else { MOST_LEVERAGE };
        *corrected = leverage / (1.0 - correction * member * capped);
    }
}

/// The rows at `picked` in the coordinates of `factor`.
pub(super) fn coordinates(set: &Working, picked: &[usize], factor: &Factor) -> Vec<Tile> {
    let mut tiles = set.gather(picked);
    tiles.iter_mut().for_each(|tile| tile.solve(factor));
    tiles
}
