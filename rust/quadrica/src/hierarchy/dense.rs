//! Every cost in one square matrix, for inputs small enough that it stays in cache.

use pulp::Simd;

use super::centroids::Centroids;
use super::lanes::{Cheapest, MOST_LANES, lanes};
use super::reciprocal_nn::{Neighbour, Pair, Space};
use crate::kernel::simd::{Aligned, arch};
use crate::{Control, Result};

/// Stands for no neighbour. It is above every cost, and the recurrence leaves it finite.
const NEVER: f64 = 1e250;

pub(super) struct Square {
    stride: usize,
    costs: Aligned<f64>,
    /// 0 for an empty slot.
    weights: Aligned<f64>,
    alive: Vec<u32>,
    len: usize,
}

impl Square {
    /// The most clusters whose padded rows have a lane each.
    pub const MOST: usize = MOST_LANES - 8;

    /// `fill` writes the costs from one cluster to all. Costs must be under 1e150.
    pub fn new(weights: &[f64], mut fill: impl FnMut(usize, &mut [f64])) -> Self {
        // An odd number of cache lines keeps a column from landing in few cache sets.
        let len = weights.len();
        let stride = 8 * (weights.len().div_ceil(8) | 1);
        let costs = Aligned::filled(NEVER, len * stride);
        let alive = (0..len as u32).collect();
        let mut square = Self { stride, costs, weights: Aligned::filled(0.0, stride), alive, len };
        square.weights[..len].copy_from_slice(weights);
        for (i, row) in square.costs.chunks_exact_mut(stride).enumerate() {
            fill(i, &mut row[..len]);
            row[i] = NEVER;
        }
        square
    }

    pub fn of_points(clusters: &Centroids) -> Self {
        let m = clusters.len();
        let n = clusters.columns;
        let mut blocks = Aligned::filled(0.0, m.next_multiple_of(BLOCK) * n);
        for i in 0..m {
            let cells = blocks[i / BLOCK * BLOCK * n + i % BLOCK..].iter_mut().step_by(BLOCK);
            cells.zip(clusters.center(i)).for_each(|(cell, x)| *cell = *x);
        }
        let lightness: Vec<f64> = clusters.weights.iter().map(|weight| weight.recip()).collect();
        let even = lightness.iter().all(|&x| x == 1.0);
        Self::new(&clusters.weights, |i, row| {
            half_squares(&blocks, clusters.center(i), row);
            if !even {
                row.iter_mut()
                    .zip(&lightness)
                    .for_each(|(cost, other)| *cost /= 0.5 * (lightness[i] + other));
            }
        })
    }
}

/// The points whose distances are summed at once: four vectors of the widest instruction set.
const BLOCK: usize = 32;

/// Half the squared distance from `center` to each point, where the points are held by coordinate
/// in blocks.
#[pulp::with_simd(half_squares = arch())]
#[inline(always)]
fn half_squares_with<'a, S: Simd>(
    simd: S,
    blocks: &'a [f64],
    center: &'a [f64],
    out: &'a mut [f64],
) {
    for (block, out) in blocks.chunks_exact(BLOCK * center.len()).zip(out.chunks_mut(BLOCK)) {
        let mut sums = [simd.splat_f64s(0.0); BLOCK];
        for (theirs, &x) in block.as_chunks::<BLOCK>().0.iter().zip(center) {
            for (sum, &theirs) in sums.iter_mut().zip(S::as_simd_f64s(theirs).0) {
                let difference = simd.sub_f64s(theirs, simd.splat_f64s(x));
                *sum = simd.mul_add_e_f64s(difference, difference, *sum);
            }
        }
        let mut halves = [0.0; BLOCK];
        for (half, sum) in S::as_mut_simd_f64s(&mut halves).0.iter_mut().zip(sums) {
            *half = simd.mul_f64s(sum, simd.splat_f64s(0.5));
        }
        match out.first_chunk_mut() {
            Some(whole) => *whole = halves,
            None => out.copy_from_slice(&halves[..out.len()]),
        }
    }
}

#[pulp::with_simd(row_minima = arch())]
#[inline(always)]
fn row_minima_with<'a, S: Simd>(simd: S, square: &'a Square, queries: &'a [u32]) -> Vec<Neighbour> {
    let mut found = Vec::with_capacity(queries.len());
    for &query in queries {
        let row = &square.costs[query as usize * square.stride..][..square.len.next_multiple_of(8)];
        let mut cheapest = Cheapest::new(simd, query as usize);
        let width = 8 / S::F64_LANES;
        for (costs, lanes) in
            S::as_simd_f64s(row).0.chunks_exact(width).zip(lanes::<S>().chunks_exact(width))
        {
            for v in 0..width {
                cheapest.offer(v, costs[v], lanes[v]);
            }
        }
        let slot = cheapest.lane();
        found.push(Neighbour { slot: slot as u32, cost: row[slot] });
    }
    found
}

#[pulp::with_simd(merge_rows = arch())]
#[inline(always)]
fn merge_rows_with<'a, S: Simd>(_simd: S, square: &'a mut Square, pairs: &'a [Pair]) {
    let Square { stride, len, ref mut costs, ref mut weights, ref mut alive } = *square;
    let costs = &mut **costs;
    let weights = &mut **weights;
    let len = len.next_multiple_of(8);
    for pair in pairs {
        let kept = pair.kept as usize;
        let gone = pair.gone as usize;
        let rows = [kept * stride..kept * stride + len, gone * stride..gone * stride + len];
        let [own, other] = costs.get_disjoint_mut(rows).expect("a pair is two slots");
        let both = [weights[kept], weights[gone]];
        for ((cost, &other), &third) in own.iter_mut().zip(&*other).zip(&*weights) {
            *cost = super::condensed::lance_williams(both, pair.cost, third, [*cost, other]);
        }
        own[kept] = NEVER;
        own[gone] = NEVER;
        weights[kept] = both[0] + both[1];
        weights[gone] = 0.0;
        alive.remove(alive.partition_point(|&slot| slot < pair.gone));
        for &slot in &*alive {
            let cost = costs[kept * stride + slot as usize];
            let row = &mut costs[slot as usize * stride..];
            row[kept] = cost;
            row[gone] = NEVER;
        }
    }
}

impl Space for Square {
    fn nearest(&mut self, queries: &[u32], _: Control) -> Result<Vec<Neighbour>> {
        Ok(row_minima(self, queries))
    }

    fn merge(&mut self, pairs: &mut [Pair], control: Control) -> Result<()> {
        merge_rows(self, pairs);
        control.check()
    }
}
