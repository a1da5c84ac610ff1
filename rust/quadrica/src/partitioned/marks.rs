//! What a partition keeps between passes: which rows are at their cap, or in a subset.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::protocol::decode;
use crate::Result;
use crate::ellipsoid::dual::Caps;
use crate::error::ensure_size;

/// One set of marks for each slot that a fit has written to.
pub(super) type State = BTreeMap<usize, Marks>;

/// How full each row is, from 0 to 1. Few are in between.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Marks {
    full: Vec<u8>,
    between: BTreeMap<usize, f64>,
}

impl Marks {
    pub fn new(rows: usize, full: bool) -> Self {
        Self { full: vec![u8::MAX * u8::from(full); rows.div_ceil(8)], between: BTreeMap::new() }
    }

    #[inline(always)]
    pub fn is_full(&self, row: usize) -> bool {
        self.full[row / 8] >> (row % 8) & 1 == 1
    }

    #[inline(always)]
    pub fn fill_if(&mut self, row: usize, full: bool) {
        self.full[row / 8] |= u8::from(full) << (row % 8);
    }

    pub fn set(&mut self, row: usize, fullness: f64) {
        self.full[row / 8] &= !(1 << (row % 8));
        self.fill_if(row, fullness >= 1.0);
        self.between.remove(&row);
        if 0.0 < fullness && fullness < 1.0 {
            self.between.insert(row, fullness);
        }
    }

    /// The weights of `len` rows, of which row `i` is the partition's `source(i)`, ascending.
    #[inline(always)]
    pub fn weights(&self, len: usize, source: impl Fn(usize) -> usize, caps: Caps) -> Vec<f64> {
        let mut between = self.between.iter().peekable();
        let weight = |i| {
            let fullness = between.next_if(|&(&row, _)| row == source(i)).map(|pair| *pair.1);
            caps.at(i) * fullness.unwrap_or(f64::from(u8::from(self.is_full(source(i)))))
        };
        (0..len).map(weight).collect()
    }
}

/// Stands for one value a row that the partitions hold: dual weights, or 1 for a subset's members.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// Where the marks are, in a partition's state.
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
        let Some(marks) = decode::<State>(state)?.remove(&self.slot) else {
            return Ok(vec![0.0; rows]);
        };
        ensure_size("bytes of marks", rows.div_ceil(8), marks.full.len())?;
        ensure_size(
            "values in sample_weight, one a row",
            rows,
            weights.map_or(rows, <[f64]>::len),
        )?;
        let caps = Caps { shares: weights.filter(|_| !self.unweighted), scale: self.scale };
        let mut values = marks.weights(rows, |i| i, caps);
        for (i, value) in values.iter_mut().enumerate() {
            *value = if weights.is_some_and(|w| w[i] == 0.0) { 0.0 } else { *value / self.divisor };
        }
        Ok(values)
    }
}
