//! Lower bounds on merge costs, from blocked single-precision matrix products.
//!
//! `|a - b|² = |a|² + |b|² - 2 a·b`, on centred data. The norms are shrunk by a bound on all the
//! rounding, so a pair that fails the screen is truly no cheaper than the bar.

use pulp::Simd;

use super::centroids::Centroids;
use crate::kernel::elementary::power_of_two;
use crate::kernel::simd::{Aligned, arch, dot};

/// Clusters side by side in a panel: two vectors of the widest instruction set.
const PANEL: usize = 32;
/// Queries that share one pass over a panel.
pub(super) const GROUP: usize = 6;
/// Coordinates under this are taken as 0, so that no product is subnormal.
const FLUSH: f64 = 1e-15;
/// Flushing moves a distance `D` by `d ≤ 2 FLUSH √n`, and `(D - d)² ≥ (1 - ε) D² - d²/ε`. This is
/// `d²/ε` for each column, with `4/ε` rounded up for single precision's ε.
const FLUSH_LOSS: f64 = 1e8 * FLUSH * FLUSH;
/// The origin is the median of at most this many clusters. It need only be among the bulk of them.
const MEDIAN_SAMPLE: usize = 63;
/// The unit of length is this share of the extent, which centres squares in single precision's range.
const UNIT_SHARE: f64 = 1e-8;
/// The greatest `1/weight`, and the least that it or a bar is taken as, so that their products are
/// neither infinite nor subnormal.
const MOST_LIGHTNESS: f64 = 1e16;
const LEAST_FACTOR: f64 = 1e-18;
/// Factors that take a bar, and a sum of two `1/weight`, past their rounding in single precision.
const BAR_MARGIN: f64 = 1.00001;
const LIGHTNESS_MARGIN: f64 = 1.000001;

/// The living clusters in single precision, packed without gaps.
pub(super) struct Screen {
    columns: usize,
    origin: Vec<f64>,
    length_unit: f64,
    weight_unit: f64,
    /// For each panel: each coordinate of its clusters, their shrunk norms, and their `1/weight`.
    panels: Aligned<f32>,
    slot_at: Vec<u32>,
    place_of: Vec<u32>,
}

/// What a scan does with the clusters that pass.
pub(super) trait Collector {
    /// Only costs under this are wanted.
    fn bar(&self) -> f64;
    fn offer(&mut self, slot: u32, lower_bound: f64);
}

impl Screen {
    pub fn new(clusters: &Centroids) -> Self {
        let m = clusters.len();
        let n = clusters.columns;
        // A median, so that outliers do not make every other norm large.
        let median = |j: usize| {
            let mut sample: Vec<f64> =
                (0..m).step_by(m.div_ceil(MEDIAN_SAMPLE)).map(|i| clusters.center(i)[j]).collect();
            let middle = sample.len() / 2;
            *sample.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        let origin: Vec<f64> = (0..n).map(median).collect();
        let reach = (0..m)
            .flat_map(|i| clusters.center(i).iter().zip(&origin))
            .fold(0.0, |most: f64, (x, o)| most.max((x - o).abs()));
        let lightest = clusters.weights.iter().copied().fold(f64::MAX, f64::min);
        let total = clusters.weights.iter().sum::<f64>();
        let mut screen = Self {
            columns: n,
            origin,
            length_unit: power_of_two(reach * UNIT_SHARE),
            weight_unit: power_of_two(
                (lightest.sqrt() * total.sqrt()).min(lightest * MOST_LIGHTNESS),
            ),
            panels: Aligned::filled(f32::INFINITY, m.next_multiple_of(PANEL) * (n + 2)),
            slot_at: (0..m as u32).collect(),
            place_of: (0..m as u32).collect(),
        };
        (0..m).for_each(|slot| screen.store(clusters, slot));
        screen
    }

    /// Where the numbers of the cluster at `place` are.
    fn cells(&self, place: usize) -> impl Iterator<Item = usize> + use<> {
        let first = place / PANEL * PANEL * (self.columns + 2) + place % PANEL;
        (0..self.columns + 2).map(move |j| first + j * PANEL)
    }

    /// Twice what rounding the inputs and every term of a sum can add up to.
    fn rounding(&self) -> f64 {
        (self.columns + 16) as f64 * f64::from(f32::EPSILON)
    }

    pub fn store(&mut self, clusters: &Centroids, slot: usize) {
        let inverse = self.length_unit.recip();
        let mut values: Vec<f64> = clusters
            .center(slot)
            .iter()
            .zip(&self.origin)
            .map(|(x, o)| (x - o) * inverse)
            .collect();
        let flushed = FLUSH_LOSS * self.columns as f64;
        let norm = dot(&values, &values) * (1.0 - self.rounding()) - flushed;
        values.iter_mut().for_each(|x| *x = if x.abs() < FLUSH { 0.0 } else { *x });
        values.extend([norm, (self.weight_unit / clusters.weights[slot]).max(LEAST_FACTOR)]);
        for (cell, value) in self.cells(self.place_of[slot] as usize).zip(values) {
            self.panels[cell] = value as f32;
        }
    }

    pub fn remove(&mut self, slot: usize) {
        let place = self.place_of[slot] as usize;
        let last = self.slot_at.len() - 1;
        for (to, from) in self.cells(place).zip(self.cells(last)) {
            self.panels[to] = std::mem::replace(&mut self.panels[from], f32::INFINITY);
        }
        self.place_of[self.slot_at[last] as usize] = place as u32;
        self.slot_at.swap_remove(place);
    }

    /// Offers each query's collector every other cluster that might cost less than its bar.
    pub fn scan<C: Collector>(&self, queries: &[u32], collectors: &mut [C]) {
        scan(self, queries, collectors);
    }
}

#[pulp::with_simd(scan = arch())]
#[inline(always)]
fn scan_with<'a, S: Simd, C: Collector>(
    simd: S,
    screen: &'a Screen,
    queries: &'a [u32],
    collectors: &'a mut [C],
) {
    let n = screen.columns;
    let len = screen.slot_at.len();
    let lanes = S::F32_LANES;
    let cost_unit = screen.length_unit * screen.length_unit * screen.weight_unit;
    // A bar, raised past its rounding, and the limit that it sets for one query.
    let raise = BAR_MARGIN / cost_unit;
    let single = |bar: f64, norm: f32, lightness: f32| {
        let bar =
            if bar > 0.0 { (bar * raise).max(LEAST_FACTOR) as f32 } else { f32::NEG_INFINITY };
        [bar, bar * lightness - norm]
    };
    // For each group of queries: -2 × each coordinate, then norms and 1/weights.
    let mut groups = vec![[1.0f32; GROUP]; queries.len().div_ceil(GROUP) * (n + 2)];
    let mut bars = vec![[[f32::NEG_INFINITY; GROUP]; 2]; queries.len().div_ceil(GROUP)];
    for (q, &slot) in queries.iter().enumerate() {
        for (j, cell) in screen.cells(screen.place_of[slot as usize] as usize).enumerate() {
            groups[q / GROUP * (n + 2) + j][q % GROUP] =
                screen.panels[cell] * if j < n { -2.0 } else { 1.0 };
        }
        let own = &groups[q / GROUP * (n + 2) + n..];
        let [bars, limits] = &mut bars[q / GROUP];
        [bars[q % GROUP], limits[q % GROUP]] =
            single(collectors[q].bar(), own[0][q % GROUP], own[1][q % GROUP]);
    }
    // Nearby places hold nearby clusters, so starting among them lowers the bars soonest.
    let panels = len.div_ceil(PANEL);
    let home = screen.place_of[queries[0] as usize] as usize / PANEL;
    let mut spilled = [[simd.splat_f32s(0.0); 2]; GROUP];
    for panel in (home..panels).chain((0..home).rev()) {
        let cells = S::as_simd_f32s(&screen.panels[panel * PANEL * (n + 2)..][..PANEL * (n + 2)]).0;
        let (coordinates, rest) = cells.split_at(n * (PANEL / lanes));
        for at in (0..PANEL / lanes).step_by(2) {
            let norms = &rest[at..at + 2];
            let lightness = &rest[PANEL / lanes + at..][..2];
            for (g, (group, bars)) in groups.chunks_exact(n + 2).zip(&mut bars).enumerate() {
                let mut sums = [[norms[0], norms[1]]; GROUP];
                for (theirs, ours) in coordinates.chunks_exact(PANEL / lanes).zip(group) {
                    let first = theirs[at];
                    let second = theirs[at + 1];
                    for (sums, &ours) in sums.iter_mut().zip(ours) {
                        sums[0] = simd.mul_add_e_f32s(simd.splat_f32s(ours), first, sums[0]);
                        sums[1] = simd.mul_add_e_f32s(simd.splat_f32s(ours), second, sums[1]);
                    }
                }
                // A pair passes if sum - bar/w' < bar/w - norm. Empty places give NaN or ∞.
                let mut passed = 0u32;
                for q in 0..GROUP {
                    let bar = simd.splat_f32s(bars[0][q]);
                    let limit = simd.splat_f32s(bars[1][q]);
                    let first = simd.less_than_f32s(
                        simd.negate_mul_add_e_f32s(bar, lightness[0], sums[q][0]),
                        limit,
                    );
                    let second = simd.less_than_f32s(
                        simd.negate_mul_add_e_f32s(bar, lightness[1], sums[q][1]),
                        limit,
                    );
                    passed |=
                        u32::from(simd.first_true_m32s(simd.or_m32s(first, second)) < lanes) << q;
                    spilled[q] = sums[q];
                }
                for q in set_bits(passed) {
                    let sums: &[f32] = bytemuck::cast_slice(&spilled[q]);
                    let lightness: &[f32] = bytemuck::cast_slice(lightness);
                    let passes =
                        |k: usize| u32::from(sums[k] - bars[0][q] * lightness[k] < bars[1][q]) << k;
                    let query = queries[g * GROUP + q];
                    let collector = &mut collectors[g * GROUP + q];
                    let own_norm = group[n][q];
                    let own_lightness = group[n + 1][q];
                    for k in set_bits((0..2 * lanes).fold(0, |hits, k| hits | passes(k))) {
                        let slot = screen.slot_at.get(panel * PANEL + at * lanes + k);
                        if let Some(&slot) = slot.filter(|&&slot| slot != query) {
                            let squares = (f64::from(sums[k]) + f64::from(own_norm)).max(0.0);
                            let lightness =
                                f64::from(lightness[k] + own_lightness) * LIGHTNESS_MARGIN;
                            collector.offer(slot, squares / lightness * cost_unit);
                        }
                    }
                    [bars[0][q], bars[1][q]] = single(collector.bar(), own_norm, own_lightness);
                }
            }
        }
    }
}

fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
