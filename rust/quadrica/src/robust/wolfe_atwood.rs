//! Enclosing ellipsoids of a small set, by the algorithm of Wolfe (1970) and Atwood (1973).
//!
//! Each iteration moves the dual weight of one row: up for the farthest member, or down for the
//! nearest row that has any. That changes the inverse moments by rank one, so all the leverages
//! follow in `O(m n)`, with no factorisation and no new memory. It converges only linearly, which
//! suits a search that solves thousands of tiny problems roughly, each close to the last.
//!
//! The rows are `y = (z, 1)`, with `d = n + 1` entries. A row's *leverage* is `yᵀ M⁻¹ y`, where
//! `M = Σ λ y yᵀ`. The weights `λ` need not sum to 1. At the optimum no member's leverage, times that
//! sum, is above `d`.

use std::hint::select_unpredictable;

use pulp::Simd;

use super::c_step::{Subset, ridged_factor};
use super::mve_step::Enclosure;
use crate::ellipsoid::dual::working::Working;
use crate::kernel::selection::cutoff;
use crate::kernel::simd::{Aligned, arch};
use crate::kernel::tile::{TILE, Tile};
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// Rows are padded to a multiple of the widest vector.
const PADDING: usize = 8;
/// Coordinates are clamped to this, so that products of leverages cannot overflow.
const FARTHEST: f64 = 1e30;
/// A cold start begins with this times the identity for `M`. It is too little to matter at the
/// tolerances used, and its inverse costs only half the digits.
const SEED_MOMENT: f64 = 1e-8;
/// Members are flat if none is farther than the root of this from the span of the first few.
const FLAT: f64 = 1e-6;
/// To take out a row that leaves less of the determinant than this would cost too many digits.
const LEAST_LEFT: f64 = 1e-3;
/// A guard against cycling by rounding.
const MOST_ITERATIONS_PER_ENTRY: usize = 200;
/// The lower bound takes a logarithm, so it is looked at only once in this many iterations.
const BOUND_PERIOD: usize = 4;
/// The low bits of a leverage that are replaced by its row's number, so that one maximum gives both.
const ROW_BITS: u64 = (1 << 20) - 1;

/// A set's rows `y`, in coordinates in which the first members are round.
pub(super) struct Design<'a> {
    set: &'a Working,
    /// The rows with their padding.
    len: usize,
    by_row: Vec<f64>,
    /// The same in strips of one vector's rows, each strip by column.
    by_strip: Aligned<f64>,
    lanes: usize,
    numbers: Aligned<u64>,
    /// `ln det` of the covariance that has become the identity.
    log_det: f64,
    /// Scratch.
    z: Vec<Tile>,
    squares: Vec<f64>,
}

impl<'a> Design<'a> {
    pub fn new(set: &'a Working) -> Self {
        let len = set.len().next_multiple_of(PADDING);
        let n = set.rank();
        assert!(len as u64 <= ROW_BITS);
        let mut numbers = Aligned::filled(0, len);
        numbers.iter_mut().zip(0..).for_each(|(number, row)| *number = row);
        Self {
            set,
            len,
            by_row: vec![1.0; len * (n + 1)],
            by_strip: Aligned::filled(1.0, len * (n + 1)),
            lanes: lanes(),
            numbers,
            log_det: 0.0,
            z: set.tiles.clone(),
            squares: vec![0.0; set.len()],
        }
    }

    /// Takes the coordinates of `factor`, scaled so that `h` rows are within the unit ball. It gives
    /// the rows' scores under `factor`.
    pub fn centre_on(&mut self, factor: &Factor, h: usize) -> &[f64] {
        let n = self.set.rank();
        let tiles = self.z.iter_mut().zip(&self.set.tiles);
        for ((z, tile), squares) in tiles.zip(self.squares.chunks_mut(TILE)) {
            z.solve_from(tile, None, factor);
            z.squared_norms(0..n, 1.0, squares);
        }
        let edge = cutoff(&self.squares, h, &mut Vec::new()).max(FARTHEST.recip());
        let scale = edge.sqrt().recip();
        for (first, z) in (0..).step_by(TILE).zip(&self.z) {
            for j in 0..n {
                for (i, cell) in (first..).zip(z.column(j)) {
                    let y = (cell * scale).clamp(-FARTHEST, FARTHEST);
                    let lane = i & (self.lanes - 1);
                    self.by_row[i * (n + 1) + j] = y;
                    self.by_strip[(i - lane) * (n + 1) + j * self.lanes + lane] = y;
                }
            }
        }
        self.log_det = factor.log_det() + n as f64 * edge.ln();
        &self.squares
    }
}

/// The numbers in a vector, which is a power of two.
#[pulp::with_simd(lanes = arch())]
#[inline(always)]
fn lanes_with<S: Simd>(_simd: S) -> usize {
    S::F64_LANES
}

/// Weights on some members, with all that follows from them.
pub(super) struct Iterate {
    /// The rows without their padding.
    rows: usize,
    members: Aligned<f64>,
    weights: Aligned<f64>,
    leverages: Aligned<f64>,
    /// `M⁻¹`, and `M⁻¹ y` for the row that last moved.
    inverse: Vec<f64>,
    direction: Vec<f64>,
    total: f64,
    /// `ln det M`, but for the factor `growth`, which saves a logarithm in each iteration.
    log_det: f64,
    growth: f64,
    objective: f64,
}

/// The member of greatest leverage, and the weighted row of least.
#[derive(Clone, Copy)]
struct Extremes {
    farthest: usize,
    nearest: usize,
}

impl Iterate {
    /// One with no weights, from which a solve starts cold.
    pub fn new(design: &Design) -> Self {
        let d = design.set.rank() + 1;
        Self {
            rows: design.set.len(),
            members: Aligned::filled(0.0, design.len),
            weights: Aligned::filled(0.0, design.len),
            leverages: Aligned::filled(0.0, design.len),
            inverse: vec![0.0; d * d],
            direction: vec![0.0; d],
            total: 0.0,
            log_det: 0.0,
            growth: 1.0,
            objective: f64::INFINITY,
        }
    }

    /// The members and their ellipsoid, in the set's own coordinates.
    pub fn subset(&self, design: &Design, control: Control) -> Result<Subset> {
        let factor = ridged_factor(&design.set.lifted(self.weights(), control)?)?.0;
        Ok(Subset { members: self.members().to_vec(), factor, objective: self.objective })
    }

    fn copy_weights(&mut self, other: &Self) {
        self.weights.copy_from_slice(&other.weights);
        self.leverages.copy_from_slice(&other.leverages);
        self.inverse.copy_from_slice(&other.inverse);
        self.total = other.total;
        self.log_det = other.log_det;
        self.growth = other.growth;
    }

    /// Adds `change` to a row's weight, by the formula of Sherman and Morrison.
    #[inline(always)]
    fn shift<S: Simd>(&mut self, simd: S, design: &Design, d: usize, row: usize, change: f64) {
        let growth = 1.0 + change * self.leverages[row];
        let scale = change / growth;
        self.growth *= growth;
        self.total += change;
        self.weights[row] += change;
        let direction = &mut self.direction[..d];
        let inverse = &mut self.inverse[..d * d];
        let y = &design.by_row[row * d..][..d];
        for j in 0..d {
            direction[j] =
                inverse[j * d..][..d].iter().zip(y).fold(-0.0, |sum, (a, b)| sum + a * b);
        }
        for j in 0..d {
            let factor = scale * direction[j];
            let line = inverse[j * d..][..d].iter_mut().zip(&*direction);
            line.for_each(|(cell, entry)| *cell -= factor * entry);
        }
        let strips = S::as_simd_f64s(&design.by_strip).0.chunks_exact(d);
        for (leverage, strip) in S::as_mut_simd_f64s(&mut self.leverages).0.iter_mut().zip(strips) {
            let mut cross = simd.splat_f64s(0.0);
            for (&entry, &y) in direction.iter().zip(strip) {
                cross = simd.mul_add_e_f64s(simd.splat_f64s(entry), y, cross);
            }
            let square = simd.mul_f64s(cross, cross);
            *leverage = simd.negate_mul_add_e_f64s(simd.splat_f64s(scale), square, *leverage);
        }
    }

    #[inline(always)]
    fn extremes<S: Simd>(&self, simd: S, design: &Design) -> Extremes {
        let zero = simd.splat_f64s(0.0);
        let most = simd.splat_f64s(f64::MAX);
        let mut high = zero;
        let mut low = most;
        let leverages = S::as_simd_f64s(&self.leverages).0;
        let numbers = S::as_simd_u64s(&design.numbers).0;
        let roles = S::as_simd_f64s(&self.members).0.iter().zip(S::as_simd_f64s(&self.weights).0);
        for ((&leverage, &number), (&member, &weight)) in leverages.iter().zip(numbers).zip(roles) {
            let bits =
                simd.and_u64s(simd.transmute_u64s_f64s(leverage), simd.splat_u64s(!ROW_BITS));
            let key = simd.transmute_f64s_u64s(simd.or_u64s(bits, number));
            high = simd
                .max_f64s(high, simd.select_f64s(simd.greater_than_f64s(member, zero), key, zero));
            low = simd
                .min_f64s(low, simd.select_f64s(simd.greater_than_f64s(weight, zero), key, most));
        }
        let row = |key: f64| ((key.to_bits() & ROW_BITS) as usize).min(self.rows - 1);
        Extremes {
            farthest: row(simd.reduce_max_f64s(high)),
            nearest: row(simd.reduce_min_f64s(low)),
        }
    }

    /// Takes the weight from rows that are no longer members, unless the others would not span.
    #[inline(always)]
    fn start_warm<S: Simd>(&mut self, simd: S, design: &Design, d: usize) -> Option<()> {
        for row in 0..self.rows {
            if (self.weights[row] > 0.0) & (self.members[row] == 0.0) {
                if 1.0 - self.weights[row] * self.leverages[row] < LEAST_LEFT {
                    return None;
                }
                self.shift(simd, design, d, row, -self.weights[row]);
            }
        }
        Some(())
    }

    /// Gives equal weights to `d` members, each the farthest from the span of those before it, much
    /// as Kumar and Yıldırım (2005) do. It fails if the members are flat.
    #[inline(always)]
    fn start_cold<S: Simd>(&mut self, simd: S, design: &Design, d: usize) -> Option<()> {
        self.weights.fill(0.0);
        self.inverse.fill(0.0);
        self.inverse.iter_mut().step_by(d + 1).for_each(|cell| *cell = SEED_MOMENT.recip());
        for (leverage, y) in self.leverages.iter_mut().zip(design.by_row.chunks_exact(d)) {
            *leverage = y.iter().map(|y| y * y).sum::<f64>() * SEED_MOMENT.recip();
        }
        self.total = 0.0;
        self.log_det = d as f64 * SEED_MOMENT.ln();
        self.growth = 1.0;
        for _ in 0..d {
            let farthest = self.extremes(simd, design).farthest;
            if SEED_MOMENT * self.leverages[farthest] < FLAT {
                return None;
            }
            self.shift(simd, design, d, farthest, 1.0);
            self.dual_objective(design);
        }
        Some(())
    }

    /// `ln det` of the weighted covariance, which no enclosing ellipsoid's is below.
    #[inline(always)]
    fn dual_objective(&mut self, design: &Design) -> f64 {
        self.log_det += std::mem::replace(&mut self.growth, 1.0).ln();
        design.log_det + self.log_det - self.direction.len() as f64 * self.total.ln()
    }
}

/// Iterates until the gap is within `tolerance`. It fails once the objective cannot be under `bar`.
#[pulp::with_simd(solve = arch())]
#[inline(always)]
fn solve_with<'a, 'b, S: Simd>(
    simd: S,
    iterate: &'a mut Iterate,
    design: &'a Design<'b>,
    tolerance: f64,
    bar: f64,
) -> Option<()> {
    // Where the number of entries is a constant, the short loops over them are unrolled.
    match iterate.direction.len() {
        3 => iterate_with(simd, iterate, design, 3, tolerance, bar),
        4 => iterate_with(simd, iterate, design, 4, tolerance, bar),
        5 => iterate_with(simd, iterate, design, 5, tolerance, bar),
        6 => iterate_with(simd, iterate, design, 6, tolerance, bar),
        entries => iterate_with(simd, iterate, design, entries, tolerance, bar),
    }
}

#[inline(always)]
fn iterate_with<S: Simd>(
    simd: S,
    iterate: &mut Iterate,
    design: &Design,
    entries: usize,
    tolerance: f64,
    bar: f64,
) -> Option<()> {
    if iterate.total == 0.0 || iterate.start_warm(simd, design, entries).is_none() {
        iterate.start_cold(simd, design, entries)?;
    }
    let d = entries as f64;
    let mut extremes = iterate.extremes(simd, design);
    for iteration in 0..MOST_ITERATIONS_PER_ENTRY * entries {
        let above = iterate.total * iterate.leverages[extremes.farthest] - d;
        let below = d - iterate.total * iterate.leverages[extremes.nearest];
        if above <= tolerance {
            break;
        }
        if iteration % BOUND_PERIOD == BOUND_PERIOD - 1 && iterate.dual_objective(design) >= bar {
            return None;
        }
        let row = select_unpredictable(above > below, extremes.farthest, extremes.nearest);
        let leverage = iterate.leverages[row];
        let best_change = (iterate.total * leverage - d) / ((d - 1.0) * leverage);
        let change = best_change.max(-iterate.weights[row]);
        iterate.shift(simd, design, entries, row, change);
        extremes = iterate.extremes(simd, design);
    }
    iterate.objective = iterate.dual_objective(design);
    (iterate.objective < bar).then_some(())
}

impl Enclosure for Iterate {
    type Rows<'a> = Design<'a>;

    /// The objective here is the dual's, whose error is about the square of the gap.
    fn least_gain(tolerance: f64) -> f64 {
        tolerance * tolerance
    }

    fn members(&self) -> &[f64] {
        &self.members[..self.rows]
    }

    fn weights(&self) -> &[f64] {
        &self.weights[..self.rows]
    }

    fn objective(&self) -> f64 {
        self.objective
    }

    fn score(&self, _: &Design, scores: &mut [f64], _: Control) -> Result<()> {
        scores.copy_from_slice(&self.leverages[..self.rows]);
        Ok(())
    }

    fn enclose(
        &mut self,
        design: &Design,
        members: &[f64],
        warm: &Self,
        tolerance: f64,
        bar: f64,
        control: Control,
    ) -> Result<bool> {
        control.check()?;
        self.copy_weights(warm);
        self.members[..self.rows].copy_from_slice(members);
        Ok(solve(self, design, tolerance, bar).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::robust::mve_step::enclose;

    #[test]
    fn cold_and_warm_solves_match_the_general_solver() -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(5);
        let control = Control::default();
        for (m, n) in [(9, 1), (40, 3), (61, 5), (150, 9)] {
            let mut tile = Tile::new(m, n + 1);
            (0..n).for_each(|j| tile.column_mut(j).fill_with(|| rng.f64().ln()));
            tile.column_mut(n).fill(1.0);
            let set = Working::alone(vec![tile]);
            let frame = Factor::identity(n);
            let mut design = Design::new(&set);
            design.centre_on(&frame, m / 2);
            let mut last = Iterate::new(&design);
            for left_out in 0..3 {
                let members: Vec<f64> = (0..m).map(|i| f64::from(i % 3 != left_out)).collect();
                let exact = enclose(&set, members.clone(), &frame, None, 1e-9, control)?;
                let least = exact.expect("the members span").objective();
                let mut next = Iterate::new(&design);
                assert!(!next.enclose(&design, &members, &last, 1e-4, least - 1e-3, control)?);
                assert!(next.enclose(&design, &members, &last, 1e-4, f64::INFINITY, control)?);
                assert!((next.objective() - least).abs() < 1e-4, "{m} by {n}");
                last = next;
            }
        }
        Ok(())
    }
}
