//! What a partition keeps between passes: which rows are at their cap, or in a subset.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::protocol::decode;
use crate::Result;
use crate::error::ensure_size;
use crate::quadratic_form::kkt::Caps;

/// One row state for each slot that a fit has written to.
pub(super) type State = BTreeMap<usize, RowState>;

/// How full each row is, from 0 to 1. Few are in between.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct RowState {
    full: Vec<u64>,
    between: BTreeMap<usize, f64>,
}

impl RowState {
    pub fn new(rows: usize, full: bool) -> Self {
        Self { full: vec![u64::MAX * u64::from(full); rows / 64 + 1], between: BTreeMap::new() }
    }

    #[inline(always)]
    pub fn is_full(&self, row: usize) -> bool {
        self.full[row / 64] >> (row % 64) & 1 == 1
    }

    /// Fills each of some ascending rows that comes with `true`.
    #[inline(always)]
    pub fn fill(&mut self, rows: impl Iterator<Item = (usize, bool)>) {
        let mut at = 0;
        let mut word = 0;
        for (row, full) in rows {
            if row / 64 != at {
                self.full[at] |= word;
                at = row / 64;
                word = 0;
            }
            word |= u64::from(full) << (row % 64);
        }
        self.full[at] |= word;
    }

    pub fn clear(&mut self) {
        self.full.fill(0);
        self.between.clear();
    }

    pub fn set(&mut self, row: usize, fullness: f64) {
        self.full[row / 64] &= !(1 << (row % 64));
        self.fill([(row, fullness >= 1.0)].into_iter());
        self.between.remove(&row);
        if 0.0 < fullness && fullness < 1.0 {
            self.between.insert(row, fullness);
        }
    }

    /// The weights of some rows, of which row `i` is the partition's `source(i)`, ascending.
    #[inline(always)]
    pub fn weights(&self, source: impl Fn(usize) -> usize, caps: Caps, out: &mut [f64]) {
        if out.len().checked_sub(1).is_some_and(|last| source(last) == last) {
            // These are the partition's own first rows, and most words have few bits set.
            out.fill(0.0);
            for (out, (&(mut word), first)) in
                out.chunks_mut(64).zip(self.full.iter().zip((0..).step_by(64)))
            {
                while let Some(out) = out.get_mut(word.trailing_zeros() as usize) {
                    *out = caps.at(first + word.trailing_zeros() as usize);
                    word &= word - 1;
                }
            }
            self.between
                .range(..out.len())
                .for_each(|(&i, fullness)| out[i] = caps.at(i) * fullness);
            return;
        }
        let mut between = self.between.iter().map(|(&row, &fullness)| (row, fullness));
        let mut next = between.next().unwrap_or((usize::MAX, 0.0));
        for (i, out) in out.iter_mut().enumerate() {
            *out = select_unpredictable(self.is_full(source(i)), caps.at(i), 0.0);
            if source(i) == next.0 {
                *out = caps.at(i) * next.1;
                next = between.next().unwrap_or(next);
            }
        }
    }
}

/// Stands for one value a row that the partitions hold: dual weights, or 1 for a subset's members.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// Where the row states are, in a partition's state.
    pub slot: usize,
    /// A full row has this much for each unit of its weight, but never more than 1.
    pub scale: f64,
    /// Whether every positive sample weight counts as 1.
    pub unweighted: bool,
    /// What the values are then divided by.
    pub divisor: f64,
}

impl Held {
    pub(crate) fn subset(slot: usize) -> Self {
        Self { slot, scale: 1.0, unweighted: true, divisor: 1.0 }
    }

    /// The values for a partition of `rows` rows, from its last `state` and its sample weights.
    pub fn values(&self, state: &[u8], rows: usize, weights: Option<&[f64]>) -> Result<Vec<f64>> {
        let Some(row_state) = decode::<State>(state)?.remove(&self.slot) else {
            return Ok(vec![0.0; rows]);
        };
        ensure_size("words of row state", rows / 64 + 1, row_state.full.len())?;
        ensure_size("weights, one a row", rows, weights.map_or(rows, <[f64]>::len))?;
        let caps = Caps { shares: weights.filter(|_| !self.unweighted), scale: self.scale };
        let mut values = vec![0.0; rows];
        row_state.weights(|i| i, caps, &mut values);
        for (i, value) in values.iter_mut().enumerate() {
            *value = if weights.is_some_and(|w| w[i] == 0.0) { 0.0 } else { *value / self.divisor };
        }
        Ok(values)
    }
}
