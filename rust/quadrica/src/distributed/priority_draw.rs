//! Drawing a partition's share of a priority sample. Luck depends only on a seed and on a row's
//! position in the whole table, so a pass that is made again draws the same rows.

use std::ops::Range;

use super::priority_sample::{SampledRow, WANTED};
use super::protocol::Allowance;
use crate::control::pieces;
use crate::data::sample::Sample;
use crate::kernel::simd::arch;
use crate::kernel::tile::TILE;

/// A number in (0, 1], by MurmurHash3's finaliser, whose 32-bit products vectorise.
#[inline(always)]
pub(crate) fn uniform(position: u64, seed: u64) -> f64 {
    let stream = ((position >> 32) as u32).wrapping_add((seed as u32).wrapping_mul(0x9e37_79b9));
    let mut x = (position as u32).wrapping_mul(0x2c92_77b5) ^ stream.wrapping_mul(0x5f35_6495);
    x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    (f64::from((x ^ x >> 16) as i32) + 2_147_483_649.0) / 4_294_967_296.0
}

/// The rows of `sample`, in a partition that has `offset` rows before it.
#[derive(Clone, Copy)]
pub(super) struct Candidates<'a> {
    pub sample: &'a Sample<'a>,
    pub offset: u64,
}

/// Rows are favoured by how near their scores are to a threshold, down to a relative `grain`.
#[derive(Clone, Copy)]
pub(super) struct Proximity<'a> {
    pub scores: &'a [f64],
    pub threshold: f64,
    pub grain: f64,
}

impl Proximity<'_> {
    /// Scores change by shares of themselves, and seldom by more than a tenth.
    #[inline(always)]
    fn of(&self, score: f64) -> f64 {
        let apart = (score - self.threshold).abs();
        let size = (if score < self.threshold { score } else { self.threshold }).abs() + 1e-9;
        size * size / (apart * (size + 10.0 * apart) + self.grain * size * size)
    }
}

impl Candidates<'_> {
    #[inline(always)]
    fn position(&self, i: usize) -> u64 {
        self.offset + self.sample.rows().source(i) as u64
    }

    #[inline(always)]
    fn luck(&self, range: Range<usize>, seed: u64) -> [f64; TILE] {
        let (rows, mut positions) = (self.sample.rows(), [0; TILE]);
        positions
            .iter_mut()
            .zip(range)
            .for_each(|(at, i)| *at = self.offset + rows.source(i) as u64);
        let mut luck = [0.0; TILE];
        luck.iter_mut().zip(&positions).for_each(|(luck, &at)| *luck = uniform(at, seed));
        luck
    }

    /// Adds to each score up to `blur`, by a share that is the row's own for good.
    pub fn blur(&self, scores: &mut [f64], blur: f64) {
        add_blur(*self, scores, blur);
    }

    /// A row that is wanted for its own sake.
    pub fn wanted(&self, i: usize, seed: u64) -> SampledRow {
        let (position, share) = (self.position(i), self.sample.weight(i));
        let (importance, key) = (WANTED, WANTED / uniform(position, seed));
        SampledRow {
            position,
            share,
            weight: 0.0,
            score: 0.0,
            chance: 1.0,
            floor: 0.0,
            importance,
            key,
        }
    }

    /// The rows drawn, with their places in the sample, in no order.
    pub fn draw(
        &self,
        allowance: Allowance,
        proximity: Option<Proximity>,
    ) -> Vec<(SampledRow, usize)> {
        let Allowance { most, rate, mut bar, floor, typical, seed } = allowance;
        let quota = most.min((rate * self.sample.len() as f64).ceil() as usize);
        let trim = |keys: &mut Vec<(f64, usize)>, bar: &mut f64| {
            if keys.len() > quota {
                *bar = keys.select_nth_unstable_by(quota, |a, b| b.0.total_cmp(&a.0)).1.0;
                keys.truncate(quota);
            }
        };
        let (mut keys, mut lucky) = (Vec::new(), Vec::new());
        for range in pieces(0..if quota > 0 { self.sample.len() } else { 0 }, TILE) {
            let found = find_keys(*self, range.clone(), allowance, proximity);
            for (key, i) in found.into_iter().zip(range).filter(|&(key, _)| key > bar) {
                if key < WANTED { &mut keys } else { &mut lucky }.push((key, i));
            }
            if keys.len() > 2 * quota {
                trim(&mut keys, &mut bar);
            }
        }
        trim(&mut keys, &mut bar);
        let describe = |(key, i): (f64, usize)| {
            let (row, size) = (self.wanted(i, seed), self.sample.weight(i) / typical);
            let importance =
                size * proximity.map_or(1.0, |proximity| proximity.of(proximity.scores[i]));
            let chance = (importance / bar).max(floor * size).min(1.0);
            (SampledRow { chance, floor: floor * size, importance, key, ..row }, i)
        };
        keys.into_iter().chain(lucky).map(describe).collect()
    }
}

#[pulp::with_simd(add_blur = arch())]
#[inline(always)]
fn add_blur_with<'a, S: pulp::Simd>(
    _simd: S,
    rows: Candidates<'a>,
    scores: &'a mut [f64],
    blur: f64,
) {
    for (range, scores) in pieces(0..scores.len(), TILE).zip(scores.chunks_mut(TILE)) {
        scores.iter_mut().zip(&rows.luck(range, 0)).for_each(|(score, luck)| *score += blur * luck);
    }
}

/// One tile's keys. A row within the floor outranks all others, and one infinitely far has none.
#[pulp::with_simd(find_keys = arch())]
#[inline(always)]
fn find_keys_with<'a, S: pulp::Simd>(
    _simd: S,
    rows: Candidates<'a>,
    range: Range<usize>,
    allowance: Allowance,
    proximity: Option<Proximity<'a>>,
) -> [f64; TILE] {
    let (luck, mut keys) = (rows.luck(range.clone(), allowance.seed), [1.0; TILE]);
    if let Some(proximity) = proximity {
        keys.iter_mut()
            .zip(&proximity.scores[range.clone()])
            .for_each(|(key, &f)| *key = proximity.of(f));
    }
    let per_unit = allowance.typical.recip();
    for ((key, &luck), share) in keys.iter_mut().zip(&luck).zip(rows.sample.weights_in(range)) {
        let lucky = (luck < allowance.floor * share * per_unit) & (*key > 0.0);
        *key = (if lucky { WANTED } else { *key * share * per_unit }) / luck;
    }
    keys
}
