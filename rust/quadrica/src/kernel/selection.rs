//! Choosing the rows of least score, by counting in place of partitioning.
//!
//! To count the scores under a cutoff takes a few vector operations and no branch, and interpolation
//! finds the right cutoff in about seven counts. That is several times faster than quickselect,
//! which is left to deal with ties. Scores are not negative, so their bits are in the same order as
//! they are, and serve as their logarithms.

use pulp::Simd;

use super::simd::arch;

/// The counts that are tried. If they all fail, scores are probably tied at the cutoff.
const MOST_COUNTS: usize = 20;
/// At the density of their middle, bell-shaped values would fill this many mean absolute deviations.
const SPAN_IN_DEVIATIONS: f64 = 3.0;
/// The centre and spread of the scores are only a first guess, so this many scores are enough.
const GUIDING_SCORES: usize = 256;

/// Makes members of the `count` rows of least score, taking tied ones in order, and gives how many
/// are new. `keys` is scratch.
pub(crate) fn mark_nearest(
    scores: &[f64],
    count: usize,
    members: &mut [f64],
    keys: &mut Vec<u64>,
) -> usize {
    if let Some(cutoff) = separator(scores, count) {
        return mark_up_to(scores, cutoff, members);
    }
    let cutoff = quickselect(scores, count, keys);
    let mut tied = keys[..count].iter().filter(|&&key| key == cutoff.to_bits()).count();
    let mut entered = 0;
    for (member, &score) in members.iter_mut().zip(scores) {
        let takes_tie = (score == cutoff) & (tied > 0);
        let inside = (score < cutoff) | takes_tie;
        tied -= usize::from(takes_tie);
        entered += usize::from(inside & (*member == 0.0));
        *member = f64::from(u8::from(inside));
    }
    entered
}

/// A value from the `count`th least score up to, but not at, the next greater one.
pub(crate) fn cutoff(scores: &[f64], count: usize, keys: &mut Vec<u64>) -> f64 {
    separator(scores, count).unwrap_or_else(|| quickselect(scores, count, keys))
}

/// The `count`th least score. It leaves the scores' bits in `keys`, with the `count` least in front.
fn quickselect(scores: &[f64], count: usize, keys: &mut Vec<u64>) -> f64 {
    keys.clear();
    keys.extend(scores.iter().map(|score| score.to_bits()));
    f64::from_bits(*keys.select_nth_unstable(count - 1).1)
}

#[pulp::with_simd(mark_up_to = arch())]
#[inline(always)]
fn mark_up_to_with<'a, S: Simd>(
    _simd: S,
    scores: &'a [f64],
    cutoff: f64,
    members: &'a mut [f64],
) -> usize {
    let mut entered = 0;
    for (member, &score) in members.iter_mut().zip(scores) {
        let inside = if score <= cutoff { 1.0 } else { 0.0 };
        entered += usize::from(inside > *member);
        *member = inside;
    }
    entered
}

/// Sets `rows` to the positions at which `a` and `b` differ.
#[pulp::with_simd(differing = arch())]
#[inline(always)]
pub(crate) fn differing_with<'a, S: Simd>(
    _simd: S,
    a: &'a [f64],
    b: &'a [f64],
    rows: &'a mut Vec<usize>,
) {
    positions(a, b, |a, b| a != b, rows);
}

/// The positions of the scores from `low` to `high`.
#[allow(clippy::needless_lifetimes, reason = "the macro needs them named")]
#[pulp::with_simd(between = arch())]
#[inline(always)]
pub(crate) fn between_with<'a, S: Simd>(
    _simd: S,
    scores: &'a [f64],
    low: f64,
    high: f64,
) -> Vec<usize> {
    let mut rows = Vec::new();
    positions(scores, scores, |a, _| (low <= a) & (a <= high), &mut rows);
    rows
}

/// Tests 64 pairs at once into the bits of a word, so that only those that pass cost a branch.
#[inline(always)]
fn positions(a: &[f64], b: &[f64], passes: impl Fn(f64, f64) -> bool, rows: &mut Vec<usize>) {
    rows.clear();
    for (block, (a, b)) in a.chunks(64).zip(b.chunks(64)).enumerate() {
        let mut word = 0;
        for (bit, (&a, &b)) in a.iter().zip(b).enumerate() {
            word |= u64::from(passes(a, b)) << bit;
        }
        rows.extend((0..word.count_ones()).map(|_| {
            let bit = word.trailing_zeros() as usize;
            word &= word - 1;
            64 * block + bit
        }));
    }
}

/// A cutoff that was tried, as its bits, and how many more scores it holds than are wanted.
#[derive(Clone, Copy)]
struct Probe {
    at: f64,
    excess: f64,
}

/// A value that exactly `count` scores are at or under, if one is found quickly.
#[allow(clippy::needless_lifetimes, reason = "the macro needs them named")]
#[pulp::with_simd(separator = arch())]
#[inline(always)]
fn separator_with<'a, S: Simd>(simd: S, scores: &'a [f64], count: usize) -> Option<f64> {
    let len = scores.len() as f64;
    let (centre, deviation) = centre_and_deviation(&scores[..scores.len().min(GUIDING_SCORES)]);
    let mut gap = SPAN_IN_DEVIATIONS * deviation / len;
    let mut at = centre + gap * (count as f64 - 0.5 * len);
    let mut under: Option<Probe> = None;
    let mut over: Option<Probe> = None;
    for _ in 0..MOST_COUNTS {
        let cutoff = f64::from_bits((at as u64).min(f64::MAX.to_bits()));
        let excess = count_up_to(simd, scores, cutoff) - count as f64;
        if excess == 0.0 {
            return Some(cutoff);
        }
        *(if excess < 0.0 { &mut under } else { &mut over }) = Some(Probe { at, excess });
        if let (Some(under), Some(over)) = (under, over) {
            at = under.at - under.excess * (over.at - under.at) / (over.excess - under.excess);
        } else {
            at -= gap * excess;
            gap *= 2.0;
        }
    }
    None
}

/// The mean of the scores' bits, and their mean absolute deviation.
#[inline(always)]
fn centre_and_deviation(scores: &[f64]) -> (f64, f64) {
    // The low bits are dropped, so that the sums cannot overflow.
    let high_bits = || scores.iter().map(|score| (score.to_bits() >> 16) as i64);
    let share = (scores.len() as f64).recip();
    let centre = high_bits().sum::<i64>() as f64 * share;
    let deviations = high_bits().map(|bits| (bits - centre as i64).abs());
    (65536.0 * centre, 65536.0 * share * deviations.sum::<i64>() as f64)
}

#[inline(always)]
fn count_up_to<S: Simd>(simd: S, scores: &[f64], cutoff: f64) -> f64 {
    let (vectors, tail) = S::as_simd_f64s(scores);
    let mut counts = simd.splat_u64s(0);
    for &vector in vectors {
        let is_under = simd.less_than_or_equal_f64s(vector, simd.splat_f64s(cutoff));
        counts = simd.select_u64s(is_under, simd.add_u64s(counts, simd.splat_u64s(1)), counts);
    }
    let whole: u64 = bytemuck::cast_slice::<_, u64>(&[counts]).iter().sum();
    (whole as usize + tail.iter().filter(|&&score| score <= cutoff).count()) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_are_those_of_a_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(4);
        for (len, distinct) in [(1, 1), (9, 3), (40, 1 << 30), (333, 50), (5000, 1 << 30)] {
            let mut scores: Vec<f64> =
                (0..len).map(|_| f64::from(rng.u32(0..distinct)).powi(7)).collect();
            scores[len / 2] = f64::INFINITY;
            let mut order: Vec<usize> = (0..len).collect();
            order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
            let mut members = vec![0.0; len];
            let mut before = 0;
            for count in [1, len.div_ceil(3), len.div_ceil(2), len] {
                let entered = mark_nearest(&scores, count, &mut members, &mut Vec::new());
                assert_eq!(entered, count - before);
                assert!(
                    order.iter().enumerate().all(|(at, &i)| (members[i] > 0.0) == (at < count))
                );
                before = count;
            }
        }
    }
}
