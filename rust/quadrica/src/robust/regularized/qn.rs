//! Rousseeuw and Croux's Qn (1993): the first quartile of the distances between a column's values.
//!
//! Qn is 0 once a quarter of the pairs tie, so here tied pairs are left out. The quartile is bracketed
//! by counting the pairs under a few guesses, each in one pass over the sorted values.

use std::hint::select_unpredictable;

/// Makes it consistent for normal data: `1 / (√2 Φ⁻¹(5/8))`.
const CONSISTENCY: f64 = 2.21914;
/// The factors that remove its bias for 2 to 12 values, which are those of R's robustbase.
const SMALL_SAMPLE: [f64; 11] = [
    0.399356, 0.99365, 0.51321, 0.84401, 0.6122, 0.85877, 0.66993, 0.87344, 0.72014, 0.88906,
    0.75743,
];
/// For more values it is divided by a polynomial in `1/m`, with these coefficients from the highest.
const ODD_BIAS: [f64; 5] = [0.0, -5.172, -2.1284, 1.60188, 1.0];
const EVEN_BIAS: [f64; 5] = [-77.0, 6.987, 1.9654, 3.67561, 1.0];
/// Values tie if they differ by no more than this share of the median, as `0.1 + 0.2` and `0.3` do.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// The first guess is this share of the interquartile range, which is right for normal data.
const SHARE_OF_IQR: f64 = 0.334;
/// If this many guesses have not closed the bracket, it is bisected.
const GUESSES: usize = 6;
/// The bracket is closed when it holds no more than this many pairs for each value.
const PAIRS_A_VALUE: u64 = 3;

/// Where a column lies, and how it spreads.
pub(super) struct Spread {
    pub median: f64,
    /// It is 0 only if the column is constant.
    pub qn: f64,
    /// The share of the pairs that tie.
    pub tied_share: f64,
}

impl Spread {
    /// From at least two values.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let sorted = sorted(values);
        let m = sorted.len();
        let median = sorted[(m - 1) / 2].midpoint(sorted[m / 2]);
        let tied = Cut::at(&sorted, ROUNDING * median.abs());
        let tied_share = tied.count as f64 / pairs(m) as f64;
        if tied.count == pairs(m) {
            return Self { median, qn: 0.0, tied_share };
        }
        let untied_rank = (pairs(m / 2 + 1) as f64 * (1.0 - tied_share)).ceil() as u64;
        let quartile = ranked_distance(&sorted, tied, tied.count + untied_rank);
        Self { median, qn: CONSISTENCY * unbiasing(m) * quartile, tied_share }
    }
}

/// Integers sort faster than floats do. This map keeps their order, and is its own inverse.
fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let mut keys: Vec<i64> = values.map(|value| flip(value.to_bits() as i64)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect()
}

fn pairs(m: usize) -> u64 {
    m as u64 * (m as u64 - 1) / 2
}

fn unbiasing(m: usize) -> f64 {
    let bias = if m % 2 == 1 { ODD_BIAS } else { EVEN_BIAS };
    let polynomial = || bias.iter().fold(0.0, |sum, term| sum / m as f64 + term);
    SMALL_SAMPLE.get(m - 2).copied().unwrap_or_else(|| polynomial().recip())
}

/// The distances between values, parted at a limit.
#[derive(Clone, Copy)]
struct Cut {
    /// How many are at or under it.
    count: u64,
    /// The greatest of those, or 0.
    below: f64,
    /// The least of the others.
    above: f64,
}

impl Cut {
    /// Which end of the window moves next cannot be predicted, so the loop does not branch on it.
    fn at(sorted: &[f64], limit: f64) -> Self {
        let mut cut = Self { count: 0, below: 0.0, above: f64::INFINITY };
        let mut first = 0;
        let mut last = 1;
        while last < sorted.len() {
            let distance = sorted[last] - sorted[first];
            let is_over = distance > limit;
            let over = select_unpredictable(is_over, distance, f64::INFINITY);
            let under = select_unpredictable(is_over, 0.0, distance);
            cut.above = if over < cut.above { over } else { cut.above };
            cut.below = if under > cut.below { under } else { cut.below };
            cut.count += select_unpredictable(is_over, 0, (last - first) as u64);
            first += usize::from(is_over);
            last += usize::from(!is_over);
        }
        cut
    }
}

/// The distance of this `rank`, counted from 1, which must be beyond those that are `tied`.
fn ranked_distance(sorted: &[f64], tied: Cut, rank: u64) -> f64 {
    let m = sorted.len();
    let few = PAIRS_A_VALUE * m as u64;
    let mut low = tied;
    let mut high = Cut { count: pairs(m), below: sorted[m - 1] - sorted[0], above: f64::INFINITY };
    let mut guess = SHARE_OF_IQR * (sorted[3 * m / 4] - sorted[m / 4]);
    let mut tries = 0;
    while high.count - low.count > few {
        if low.above == high.below {
            return low.above;
        }
        if tries >= GUESSES || !(low.above..high.below).contains(&guess) {
            guess = f64::from_bits(low.above.to_bits().midpoint(high.below.to_bits()));
        }
        let cut = Cut::at(sorted, guess);
        *(if cut.count < rank { &mut low } else { &mut high }) = cut;
        // Short distances are about evenly dense. Aim just past the rank, on the side that is open.
        let side = if rank - low.count > high.count - rank { -1.0 } else { 1.0 };
        let wanted = (rank - tied.count) as f64 + side * m as f64 / 2.0;
        guess *= wanted / (cut.count - tied.count) as f64;
        tries += 1;
    }
    let mut bracketed = distances_within(sorted, low.above, high.below);
    *bracketed.select_nth_unstable_by((rank - low.count - 1) as usize, f64::total_cmp).1
}

/// Those from `least`, which is positive, to `most`.
fn distances_within(sorted: &[f64], least: f64, most: f64) -> Vec<f64> {
    let mut found = Vec::with_capacity(PAIRS_A_VALUE as usize * sorted.len());
    let mut first = 0;
    for &value in sorted {
        while value - sorted[first] > most {
            first += 1;
        }
        let distances = sorted[first..].iter().map(|other| value - other);
        found.extend(distances.take_while(|&distance| distance >= least));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_matches_sorting_the_distances() {
        let mut rng = fastrand::Rng::with_seed(4);
        for (m, distinct) in [(2, 99), (3, 99), (9, 3), (40, 1 << 30), (60, 2), (101, 12)] {
            let values = sorted((0..m).map(|_| (f64::from(rng.u32(0..distinct)) - 1.0).powi(3)));
            let from = |i: usize| values[..i].iter().map(move |other| (i, other));
            let all = sorted((0..m).flat_map(from).map(|(i, other)| values[i] - other));
            let tied = Cut::at(&values, 0.0);
            assert_eq!(tied.count as usize, all.partition_point(|&distance| distance == 0.0));
            for rank in tied.count + 1..=pairs(m) {
                assert_eq!(ranked_distance(&values, tied, rank), all[rank as usize - 1]);
            }
        }
    }
}
