//! Ward from distances alone, by the Lance-Williams recurrence on one condensed copy.
//!
//! Row `i` of the copy holds the costs to the later clusters. A whole round's merges, and a whole
//! round's queries, are done in one pass over the rows, so that no column is walked on its own.

use std::ops::Range;

use super::centroids::UNIT_SHARE;
use super::dendrogram::{Dendrogram, ensure_leaves};
use super::dense::Square;
use super::reciprocal_nn::{Neighbour, Pair, Space, agglomerate};
use crate::control::pieces;
use crate::data::rows::Cells;
use crate::error::{DistanceRule, ensure_memory, ensure_size};
use crate::kernel::elementary::power_of_two;
use crate::kernel::simd::extremes;
use crate::{Control, Error, Result};

/// The greatest distance, as for a coordinate.
const LARGEST: f64 = 1e300;
/// A round over fewer items is done sooner than another thread can wake.
const FEWEST_FOR_THREADS: usize = 2000;
/// A pass is cut into this many tasks, so that threads finish together, unless that leaves a task
/// fewer cells than repay handing it over: to copy, or to visit out of order in a round.
const TASKS: usize = 16;
const CELLS_TO_COPY: usize = 200_000;
const CELLS_TO_VISIT: usize = 20_000;
/// Symmetry is checked in strips of this many rows, whose columns stay in cache.
const STRIP: usize = 64;
/// What computing distances through dot products can leave, even in single precision: on the
/// diagonal, as a share of the largest; and between mirror images, as a share of one and of the
/// largest.
const DIAGONAL_SLACK: f64 = 1e-3;
const RELATIVE_ASYMMETRY: f64 = 1e-5;
const ABSOLUTE_ASYMMETRY: f64 = 1e-7;

/// Distances between `m` items, in either of SciPy's layouts.
#[derive(Clone, Copy, Debug)]
pub enum Distances<'a> {
    /// The upper triangle without the diagonal, one row after another.
    Condensed(Cells<'a>),
    /// The whole symmetric matrix.
    Square(Cells<'a>),
}

/// Ward's tree from distances. If they are Euclidean, it is the tree of the points.
pub fn ward_from_distances(distances: Distances, control: Control) -> Result<Dendrogram> {
    let (Distances::Condensed(cells) | Distances::Square(cells)) = distances;
    let square = matches!(distances, Distances::Square(_));
    match cells {
        Cells::F64(cells) => cluster(cells, square, control),
        Cells::F32(cells) => cluster(cells, square, control),
    }
}

fn cluster<T: Copy + Into<f64> + Sync>(
    cells: &[T],
    square: bool,
    control: Control,
) -> Result<Dendrogram> {
    let given = Given::new(cells, square)?;
    let m = given.items;
    let control = if m < FEWEST_FOR_THREADS { control.serial() } else { control };
    let largest = given.largest(control)?;
    if square {
        control.map(pieces(0..m, STRIP), |task| check_square(cells, m, task, largest))?;
    }

    let unit = power_of_two(largest * UNIT_SHARE);
    let inverse = unit.recip();
    let cost = |distance: T| (distance.into() * inverse).powi(2);
    let nodes = (0..m as u32).collect();
    let mut merges = Vec::with_capacity(m);
    if m <= Square::MOST {
        agglomerate(&mut given.dense(cost), nodes, m, &mut merges, control)?;
    } else {
        let mut costs = vec![0.0; pairs_among(m)];
        agglomerate(
            &mut given.condensed(&mut costs, cost, control)?,
            nodes,
            m,
            &mut merges,
            control,
        )?;
    }
    Dendrogram::from_merges(merges, None, |cost| cost.sqrt() * unit, control)
}

fn pairs_among(items: usize) -> usize {
    items * (items - 1) / 2
}

/// The caller's distances, in either layout.
struct Given<'a, T> {
    cells: &'a [T],
    square: bool,
    items: usize,
}

impl<'a, T: Copy + Into<f64> + Sync> Given<'a, T> {
    fn new(cells: &'a [T], square: bool) -> Result<Self> {
        let m = if square { cells.len().isqrt().max(1) } else { (2 * cells.len()).isqrt() + 1 };
        let expected = if square { m * m } else { pairs_among(m) };
        ensure_size("distances for a whole number of items", expected, cells.len())?;
        ensure_leaves(m)?;
        ensure_memory(pairs_among(m) as f64, || {
            format!("a copy of the distances between {m} items")
        })?;
        Ok(Self { cells, square, items: m })
    }

    /// The distances from item `i` to the later ones.
    fn later(&self, i: usize) -> &'a [T] {
        let m = self.items;
        let start = if self.square { i * m + i + 1 } else { pairs_among(m) - pairs_among(m - i) };
        &self.cells[start..][..m - i - 1]
    }

    /// The largest distance, or an error for the first that is out of range.
    fn largest(&self, control: Control) -> Result<f64> {
        // Negative numbers and NaN have greater bits than any distance.
        let bits = |x: &T| ((*x).into() + 0.0).to_bits();
        let largest = control.map(pieces(0..self.items, task_rows(self.items)), |task| {
            let mut largest = 0;
            for i in task {
                let later = self.later(i);
                largest = later.iter().map(bits).fold(largest, u64::max);
                if largest > LARGEST.to_bits() {
                    let at = later
                        .iter()
                        .position(|x| bits(x) > LARGEST.to_bits())
                        .expect("the largest is in this row");
                    return Err(refusal(later[at].into(), i, i + 1 + at, DistanceRule::Range));
                }
            }
            Ok(largest)
        })?;
        Ok(f64::from_bits(largest.into_iter().fold(0, u64::max)))
    }

    fn dense(&self, cost: impl Fn(T) -> f64) -> Square {
        let Self { cells, square, items: m } = *self;
        Square::new(&vec![1.0; m], |i, row| {
            // Down column `i` of the upper triangle, and then along its row.
            let mut at = i.wrapping_sub(usize::from(!square));
            for (j, out) in row[..i].iter_mut().enumerate() {
                *out = cost(cells[at]);
                at += if square { m } else { m - j - 2 };
            }
            row[i + 1..]
                .iter_mut()
                .zip(self.later(i))
                .for_each(|(out, &distance)| *out = cost(distance));
        })
    }

    fn condensed<'b>(
        &self,
        mut costs: &'b mut [f64],
        cost: impl Fn(T) -> f64 + Sync,
        control: Control,
    ) -> Result<Matrix<'b>> {
        let m = self.items;
        let step = task_rows(m);
        let mut rows: Vec<_> = (0..m)
            .map(|i| costs.split_off_mut(..m - i - 1).expect("the rows tile the copy"))
            .collect();
        control.map(pieces(0..m, step).zip(rows.chunks_mut(step)), |(task, rows)| {
            for (i, row) in task.zip(rows) {
                row.iter_mut()
                    .zip(self.later(i))
                    .for_each(|(out, &distance)| *out = cost(distance));
            }
            Ok(())
        })?;
        Ok(Matrix { rows, weights: vec![1.0; m], masks: vec![0.0; m] })
    }
}

fn task_rows(m: usize) -> usize {
    m.div_ceil(TASKS).max(CELLS_TO_COPY / m)
}

fn refusal(value: f64, row: usize, column: usize, rule: DistanceRule) -> Error {
    Error::Distance { row, column, value, rule }
}

/// Checks that these `rows` have a zero diagonal and mirror their columns.
fn check_square<T: Copy + Into<f64>>(
    cells: &[T],
    m: usize,
    rows: Range<usize>,
    largest: f64,
) -> Result<()> {
    let at = |i: usize, j: usize| cells[i * m + j].into();
    if let Some(i) = rows.clone().find(|&i| !(0.0..=DIAGONAL_SLACK * largest).contains(&at(i, i))) {
        return Err(refusal(at(i, i), i, i, DistanceRule::ZeroDiagonal));
    }
    for j in rows.start..m {
        for i in rows.start..rows.end.min(j) {
            let upper = at(i, j);
            let lower = at(j, i);
            if !(0.0..=RELATIVE_ASYMMETRY * upper + ABSOLUTE_ASYMMETRY * largest)
                .contains(&(upper - lower).abs())
                || lower < 0.0
            {
                return Err(refusal(lower, j, i, DistanceRule::Symmetry { mirror: upper }));
            }
        }
    }
    Ok(())
}

/// Squared heights, which obey the same recurrence as the costs.
struct Matrix<'a> {
    rows: Vec<&'a mut [f64]>,
    /// 0 for an empty slot.
    weights: Vec<f64>,
    /// Infinite for an empty slot and otherwise 0, to be added to a row.
    masks: Vec<f64>,
}

/// The cost from the union of two clusters, merged at `cost`, to a third.
#[inline(always)]
pub(super) fn lance_williams(weights: [f64; 2], cost: f64, third: f64, to_third: [f64; 2]) -> f64 {
    ((weights[0] + third) * to_third[0] + (weights[1] + third) * to_third[1] - third * cost)
        / (weights[0] + weights[1] + third)
}

/// Applies a round's merges to the `row` of cluster `g`. The `pairs` ascend by their kept slot, and
/// `gone_rows` and `weights` are as they were before the round.
#[inline(always)]
fn merge_in_row(g: usize, row: &mut [f64], pairs: &[Pair], gone_rows: &[&[f64]], weights: &[f64]) {
    let first = pairs.partition_point(|pair| (pair.kept as usize) <= g);
    let own = first.checked_sub(1).filter(|&p| pairs[p].kept as usize == g);
    let mut weight = weights[g];
    if let Some(p) = own {
        // First this row's own merge, against every later cluster as it was.
        let gone = pairs[p].gone as usize;
        let both = [weights[gone], weight];
        for ((cost, &other), &third) in
            row.iter_mut().zip(&gone_rows[p][g - gone..]).zip(&weights[g + 1..])
        {
            *cost = lance_williams(both, pairs[p].cost, third, [other, *cost]);
        }
        weight += both[0];
    }
    for (pair, gone_row) in pairs[first..].iter().zip(&gone_rows[first..]) {
        let i = pair.gone as usize;
        let j = pair.kept as usize;
        let to_gone = match own {
            _ if i > g => row[i - g - 1],
            None => gone_row[g - i - 1],
            Some(p) => {
                let h = pairs[p].gone as usize;
                let between = if h < i { gone_rows[p][i - h - 1] } else { gone_row[h - i - 1] };
                lance_williams(
                    [weights[h], weights[g]],
                    pairs[p].cost,
                    weights[i],
                    [between, gone_row[g - i - 1]],
                )
            }
        };
        row[j - g - 1] =
            lance_williams([weights[i], weights[j]], pair.cost, weight, [to_gone, row[j - g - 1]]);
    }
}

impl Space for Matrix<'_> {
    fn nearest(&mut self, queries: &[u32], control: Control) -> Result<Vec<Neighbour>> {
        let m = self.rows.len();
        let step = m.div_ceil(TASKS).max(CELLS_TO_VISIT / queries.len());
        let parts = control.map(pieces(0..m, step), |task| {
            let mut costs = vec![f64::INFINITY; queries.len()];
            let mut slots = vec![0; queries.len()];
            let mut next = queries.partition_point(|&q| (q as usize) < task.start);
            let mut masked = Vec::new();
            for i in task.filter(|&i| self.weights[i] > 0.0) {
                let row = &*self.rows[i];
                if queries.get(next) == Some(&(i as u32)) {
                    masked.clear();
                    masked.extend(
                        row.iter().zip(&self.masks[i + 1..]).map(|(cost, mask)| cost + mask),
                    );
                    let least = extremes(&masked).0;
                    // Ties go to the later neighbour or the earlier by turns, so that they pair off.
                    if least < costs[next]
                        || least == costs[next] && i % 2 == 0 && least.is_finite()
                    {
                        let at =
                            masked.iter().position(|&cost| cost == least).expect("it is the least");
                        costs[next] = least;
                        slots[next] = (i + 1 + at) as u32;
                    }
                    next += 1;
                }
                for ((&query, cost), slot) in
                    queries[next..].iter().zip(&mut costs[next..]).zip(&mut slots[next..])
                {
                    let own = row[query as usize - i - 1];
                    *slot = std::hint::select_unpredictable(own <= *cost, i as u32, *slot);
                    *cost = if own < *cost { own } else { *cost };
                }
            }
            Ok((costs, slots))
        })?;
        let best = |q: usize| {
            let offers = parts
                .iter()
                .rev()
                .map(|(costs, slots)| Neighbour { slot: slots[q], cost: costs[q] });
            offers.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("there is a row")
        };
        Ok((0..queries.len()).map(best).collect())
    }

    /// Keeps the later slot, so that the earlier one's row is only read.
    fn merge(&mut self, pairs: &mut [Pair], control: Control) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        pairs.iter_mut().for_each(|pair| {
            if pair.gone > pair.kept {
                std::mem::swap(&mut pair.gone, &mut pair.kept);
            }
        });
        pairs.sort_unstable_by_key(|pair| pair.kept);
        let weights = &self.weights;
        let ends = |pair: &Pair| (pair.gone as usize, pair.kept as usize);
        let gone_rows: Vec<&[f64]> =
            pairs.iter().map(|pair| &*std::mem::take(&mut self.rows[pair.gone as usize])).collect();
        let m = weights.len();
        let step = m.div_ceil(TASKS).max(CELLS_TO_VISIT / pairs.len());
        control.map(pieces(0..m, step).zip(self.rows.chunks_mut(step)), |(task, rows)| {
            for (g, row) in task.zip(rows).filter(|(g, row)| weights[*g] > 0.0 && !row.is_empty()) {
                merge_in_row(g, row, pairs, &gone_rows, weights);
            }
            Ok(())
        })?;
        for (gone, kept) in pairs.iter().map(ends) {
            self.weights[kept] += std::mem::take(&mut self.weights[gone]);
            self.masks[gone] = f64::INFINITY;
        }
        Ok(())
    }
}
