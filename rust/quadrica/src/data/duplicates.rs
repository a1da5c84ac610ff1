//! Finding identical rows, by hashing: linear time, and exact.

use hashbrown::HashTable;

use super::rows::Rows;
use crate::control::pieces;
use crate::kernel::order_statistics::SCAN;
use crate::{Control, Result};

/// Among 4√m rows, data whose rows all come in pairs show about this many repeats.
const LEAST_REPEATS: usize = 8;
/// The second look draws about this many rows or more, so that its share of repeats is steady.
const LEAST_DRAWN: usize = 4096;
/// It draws at least one row in this many, which costs little beside hashing them all.
const LONGEST_STEP: usize = 16;

/// Rows grouped by equality. Groups are numbered in order of first appearance.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Each group's first row.
    pub first: Vec<usize>,
    /// Each row's group.
    pub of_row: Vec<usize>,
}

/// Folds one word into a hash, by a full multiplication so that every bit counts.
#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Groups {
    /// Groups items of `width` bytes each, such as labels of any fixed-size type.
    pub fn of_items(
        bytes: &[u8],
        width: std::num::NonZero<usize>,
        control: Control,
    ) -> Result<Self> {
        let item = |i: usize| &bytes[i * width.get()..][..width.get()];
        let hash = |i| {
            let (words, tail) = item(i).as_chunks();
            let tail = tail.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
            words.iter().fold(mix(1, tail), |hash, word| mix(hash, u64::from_ne_bytes(*word)))
        };
        Self::by(bytes.len() / width, control, hash, |i, j| item(i) == item(j))
    }

    pub(crate) fn of_rows(rows: Rows, control: Control) -> Result<Self> {
        Self::by(rows.len(), control, |i| hash_row(rows, i), |i, j| same_row(rows, i, j))
    }

    /// Groups `0..len` by `same`, which must imply an equal `hash`.
    fn by(
        len: usize,
        control: Control,
        hash: impl Fn(usize) -> u64 + Sync,
        same: impl Fn(usize, usize) -> bool + Sync,
    ) -> Result<Self> {
        let mut of_row = vec![0; len];
        let tasks =
            control.map(pieces(0..len, SCAN).zip(of_row.chunks_mut(SCAN)), |(task, groups)| {
                let mut seen = Seen::default();
                task.zip(groups).for_each(|(i, group)| *group = seen.group(hash(i), i, &same));
                Ok(seen.first)
            })?;
        let mut seen = Seen::default();
        for (firsts, groups) in tasks.into_iter().zip(of_row.chunks_mut(SCAN)) {
            control.check()?;
            let renumbered: Vec<usize> =
                firsts.into_iter().map(|(hash, i)| seen.group(hash, i, &same)).collect();
            groups.iter_mut().for_each(|group| *group = renumbered[*group]);
        }
        Ok(Self { first: seen.first.into_iter().map(|(_, i)| i).collect(), of_row })
    }
}

#[derive(Default)]
struct Seen {
    table: HashTable<usize>,
    /// Each group's hash and first row.
    first: Vec<(u64, usize)>,
}

impl Seen {
    #[inline(always)]
    fn group(&mut self, hash: u64, row: usize, same: impl Fn(usize, usize) -> bool) -> usize {
        let first = &mut self.first;
        if let Some(&group) =
            self.table.find(hash, |&g| first[g].0 == hash && same(first[g].1, row))
        {
            return group;
        }
        first.push((hash, row));
        *self.table.insert_unique(hash, first.len() - 1, |&g| first[g].0).get()
    }
}

#[inline(always)]
fn hash_row(rows: Rows, i: usize) -> u64 {
    // Adding zero makes -0 and +0 the same bits.
    (0..rows.columns()).fold(1, |hash, j| mix(hash, (rows.get(i, j) + 0.0).to_bits()))
}

#[inline(always)]
fn same_row(rows: Rows, a: usize, b: usize) -> bool {
    (0..rows.columns()).all(|j| rows.get(a, j) == rows.get(b, j))
}

/// Whether most rows seem to be repeats, and of few enough values to hash quickly.
pub(crate) fn seems_repetitive(rows: Rows) -> bool {
    let m = rows.len();
    let mut rng = fastrand::Rng::with_seed(0);
    // The number of repeats among one row in every `step`, and the number drawn.
    let mut repeats = |step: usize| {
        let mut seen = Seen::default();
        for block in pieces(0..m, step) {
            let i = rng.usize(block);
            seen.group(hash_row(rows, i), i, |a, b| same_row(rows, a, b));
        }
        (m.div_ceil(step) - seen.first.len(), m.div_ceil(step))
    };
    // By the birthday effect, a few √m rows are enough to dismiss most data.
    if repeats(m.isqrt().div_ceil(4)).0 < LEAST_REPEATS {
        return false;
    }
    let (repeated, drawn) = repeats(m.div_ceil(LEAST_DRAWN).min(LONGEST_STEP));
    2 * repeated > drawn
}
