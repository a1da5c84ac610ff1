//! Ward from distances alone, by the Lance-Williams recurrence on one condensed copy.
//!
//! Row `i` of the copy holds the costs to the later clusters. A whole round's merges, and a whole
//! round's queries, are done in one pass over the rows, so that no column is walked on its own.

use std::ops::Range;

use super::dendrogram::{Dendrogram, ensure_leaves};
use super::dense::Square;
use super::reciprocal_nn::{Neighbour, Pair, Space, agglomerate};
use crate::control::pieces;
use crate::data::rows::Cells;
use crate::error::{DistanceRule, ensure_memory, ensure_size};
use crate::kernel::elementary::power_of_two;
use crate::kernel::simd::extremes;
use crate::{Control, Error, Result};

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
    let m = if square { cells.len().isqrt().max(1) } else { (2 * cells.len()).isqrt() + 1 };
    let pairs = m * (m - 1) / 2;
    ensure_size(
        "distances for a whole number of items",
        if square { m * m } else { pairs },
        cells.len(),
    )?;
    ensure_leaves(m)?;
    ensure_memory(pairs as f64, || format!("a copy of the distances between {m} items"))?;
    let later = |i: usize| {
        &cells[if square { i * m + i + 1 } else { pairs - (m - i) * (m - i - 1) / 2 }..]
            [..m - i - 1]
    };

    // A round over fewer items is done sooner than another thread can wake.
    let (step, control) = (task_rows(m), if m < 2000 { control.serial() } else { control });
    let largest = control.map(pieces(0..m, step), |task| {
        let mut largest = 0;
        for i in task {
            // Negative numbers and NaN have greater bits than any distance.
            let bits = |x: &T| ((*x).into() + 0.0).to_bits();
            largest = later(i).iter().map(bits).fold(largest, u64::max);
            if let Some(at) = later(i)
                .iter()
                .take_while(|_| largest > 1e300f64.to_bits())
                .position(|x| bits(x) > 1e300f64.to_bits())
            {
                return Err(refusal(later(i)[at].into(), i, i + 1 + at, DistanceRule::Range));
            }
        }
        Ok(largest)
    })?;
    let largest = f64::from_bits(largest.into_iter().fold(0, u64::max));
    if square {
        control.map(pieces(0..m, 64), |task| check_square(cells, m, task, largest))?;
    }

    let (unit, mut merges) = (power_of_two(largest * 1e-50), Vec::with_capacity(m));
    let (inverse, height) = (unit.recip(), |cost: f64| cost.sqrt() * unit);
    let cost = |distance: T| (distance.into() * inverse).powi(2);
    if m <= Square::MOST {
        let mut square = Square::new(&vec![1.0; m], |i, row| {
            let mut at = i.wrapping_sub(usize::from(!square));
            for (j, out) in row[..i].iter_mut().enumerate() {
                (*out, at) = (cost(cells[at]), at + if square { m } else { m - j - 2 });
            }
            row[i + 1..]
                .iter_mut()
                .zip(later(i))
                .for_each(|(out, &distance)| *out = cost(distance));
        });
        agglomerate(&mut square, (0..m as u32).collect(), m, &mut merges, control)?;
        return Dendrogram::from_merges(merges, None, height, control);
    }
    let mut costs = vec![0.0; pairs];
    let (mut rows, mut rest) = (Vec::with_capacity(m), &mut costs[..]);
    rows.extend((0..m).map(|i| rest.split_off_mut(..m - i - 1).expect("the rows tile the copy")));
    control.map(pieces(0..m, step).zip(rows.chunks_mut(step)), |(task, rows)| {
        for (i, row) in task.zip(rows) {
            row.iter_mut().zip(later(i)).for_each(|(out, &distance)| *out = cost(distance));
        }
        Ok(())
    })?;
    let mut matrix = Matrix { rows, weights: vec![1.0; m], masks: vec![0.0; m] };
    agglomerate(&mut matrix, (0..m as u32).collect(), m, &mut merges, control)?;
    Dendrogram::from_merges(merges, None, height, control)
}

fn task_rows(m: usize) -> usize {
    m.div_ceil(16).max(200_000 / m)
}

fn refusal(value: f64, row: usize, column: usize, rule: DistanceRule) -> Error {
    Error::Distance { row, column, value, rule }
}

/// Allows what computing the distances through dot products can leave, even in single precision.
fn check_square<T: Copy + Into<f64>>(
    cells: &[T],
    m: usize,
    rows: Range<usize>,
    largest: f64,
) -> Result<()> {
    let at = |i: usize, j: usize| cells[i * m + j].into();
    if let Some(i) = rows.clone().find(|&i| !(0.0..=1e-3 * largest).contains(&at(i, i))) {
        return Err(refusal(at(i, i), i, i, DistanceRule::ZeroDiagonal));
    }
    for j in rows.start..m {
        for i in rows.start..rows.end.min(j) {
            let (upper, lower) = (at(i, j), at(j, i));
            if !(0.0..=1e-5 * upper + 1e-7 * largest).contains(&(upper - lower).abs())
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
pub(super) fn recurrence(weights: [f64; 2], cost: f64, third: f64, to_third: [f64; 2]) -> f64 {
    ((weights[0] + third) * to_third[0] + (weights[1] + third) * to_third[1] - third * cost)
        / (weights[0] + weights[1] + third)
}

impl Space for Matrix<'_> {
    fn nearest(&mut self, queries: &[u32], control: Control) -> Result<Vec<Neighbour>> {
        let m = self.rows.len();
        let step = m.div_ceil(16).max(20_000 / queries.len());
        let parts = control.map(pieces(0..m, step), |task| {
            let (mut costs, mut slots) =
                (vec![f64::INFINITY; queries.len()], vec![0; queries.len()]);
            let (mut next, mut masked) =
                (queries.partition_point(|&q| (q as usize) < task.start), Vec::new());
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
                        (costs[next], slots[next]) = (least, (i + 1 + at) as u32);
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
            (pair.gone, pair.kept) = (pair.gone.min(pair.kept), pair.gone.max(pair.kept))
        });
        pairs.sort_unstable_by_key(|pair| pair.kept);
        let weights = &self.weights;
        let ends = |pair: &Pair| (pair.gone as usize, pair.kept as usize);
        let gone_rows: Vec<&[f64]> =
            pairs.iter().map(|pair| &*std::mem::take(&mut self.rows[pair.gone as usize])).collect();
        let m = weights.len();
        let step = m.div_ceil(16).max(20_000 / pairs.len());
        control.map(pieces(0..m, step).zip(self.rows.chunks_mut(step)), |(task, rows)| {
            for (g, row) in task.zip(rows).filter(|(g, row)| weights[*g] > 0.0 && !row.is_empty()) {
                let first = pairs.partition_point(|pair| (pair.kept as usize) <= g);
                let own = first.checked_sub(1).filter(|&p| pairs[p].kept as usize == g);
                let mut weight = weights[g];
                if let Some(p) = own {
                    // First this row's own merge, against every later cluster as it was.
                    let (gone, both) =
                        (pairs[p].gone as usize, [weights[pairs[p].gone as usize], weight]);
                    for ((cost, &other), &third) in
                        row.iter_mut().zip(&gone_rows[p][g - gone..]).zip(&weights[g + 1..])
                    {
                        *cost = recurrence(both, pairs[p].cost, third, [other, *cost]);
                    }
                    weight += both[0];
                }
                for (pair, gone_row) in pairs[first..].iter().zip(&gone_rows[first..]) {
                    let (i, j) = ends(pair);
                    let to_gone = match own {
                        _ if i > g => row[i - g - 1],
                        None => gone_row[g - i - 1],
                        Some(p) => {
                            let h = pairs[p].gone as usize;
                            let between =
                                if h < i { gone_rows[p][i - h - 1] } else { gone_row[h - i - 1] };
                            recurrence(
                                [weights[h], weights[g]],
                                pairs[p].cost,
                                weights[i],
                                [between, gone_row[g - i - 1]],
                            )
                        }
                    };
                    row[j - g - 1] = recurrence(
                        [weights[i], weights[j]],
                        pair.cost,
                        weight,
                        [to_gone, row[j - g - 1]],
                    );
                }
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
