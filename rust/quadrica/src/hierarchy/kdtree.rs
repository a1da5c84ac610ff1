//! Neighbours by a kd-tree whose nodes know their box and their lightest cluster.
//!
//! Slots are numbered in leaf order, so neighbours in space are neighbours in memory. A merge refits
//! only the boxes above the two leaves that it touches.

use pulp::Simd;

use super::centroids::Centroids;
use super::lanes::{Cheapest, lanes, tagged};
use super::reciprocal_nn::{Neighbour, Pair};
use crate::kernel::simd::{Aligned, arch};
use crate::{Control, Result};

/// Up to this many clusters are one leaf, since scanning them beats any pruning.
const LARGEST_LEAF: usize = 256;
/// The usual slots in a leaf. Boxes prune well in up to `FEW_COLUMNS` columns, and less in more, so
/// there leaves are larger.
const FEW_COLUMNS: usize = 2;
const SMALL_LEAF: usize = 32;
const LARGE_LEAF: usize = 64;
/// The doubles in the widest vector. A leaf is scanned in whole vectors.
const WIDEST_VECTOR: usize = 8;
/// A poor choice of column costs only some pruning, so about this many entries choose it.
const SPREAD_SAMPLE: usize = 16;
/// More depends on a large node's choice, so its sample's step is at most this many roots of its size.
const LONGEST_STEP_IN_ROOTS: usize = 4;
/// About this many clusters stay in cache while they are divided.
const IN_CACHE: usize = 1 << 15;
/// Enough cells for dividing them to outweigh handing half to another thread.
const CELLS_A_TASK: usize = 4096;
/// A task's queries times the square of the columns, with which a query's cost roughly grows; and
/// the fewest queries, which are about one leaf's.
const WORK_A_TASK: usize = 2048;
const FEWEST_QUERIES: usize = 32;
/// Rough cycles to bound a box and to scan a leaf, beyond their work for each coordinate.
const BOX_CYCLES: f64 = 25.0;
const LEAF_CYCLES: f64 = 30.0;
/// No tree of slots that are numbered in 32 bits is deeper.
const DEEPEST: usize = 32;
/// Where empty slots are put. Real coordinates are under 1e51.
const FAR: f64 = 1e100;

/// The slots in a leaf: a power of two, unless there is only one leaf.
fn leaf_size(clusters: usize, columns: usize) -> usize {
    let usual = if columns <= FEW_COLUMNS { SMALL_LEAF } else { LARGE_LEAF };
    if clusters <= LARGEST_LEAF.min(2 * usual * columns) {
        clusters.next_multiple_of(WIDEST_VECTOR)
    } else {
        usual
    }
}

/// The living slots, in the order of a kd-tree's leaves.
pub(super) fn spatial_order(clusters: &Centroids, control: Control) -> Result<Vec<u32>> {
    let mut keyed: Vec<u64> = clusters.alive().map(u64::from).collect();
    let leaf = leaf_size(keyed.len(), clusters.columns);
    divide(clusters, &mut keyed, leaf, control)?;
    Ok(keyed.into_iter().map(|entry| entry as u32).collect())
}

/// Entries hold a slot in their low half, and a sort key in their high half.
fn divide(clusters: &Centroids, entries: &mut [u64], leaf: usize, control: Control) -> Result<()> {
    if entries.len() <= leaf {
        return Ok(());
    }
    if entries.len() <= IN_CACHE && clusters.len() > 4 * IN_CACHE {
        // These rows are scattered through memory, and every level below reads them again.
        let slots: Vec<u32> = entries.iter().map(|&entry| entry as u32).collect();
        entries.iter_mut().zip(0..).for_each(|(entry, local)| *entry = local);
        divide(&clusters.reordered(&slots, control)?, entries, leaf, control)?;
        entries.iter_mut().for_each(|entry| *entry = slots[*entry as u32 as usize].into());
        return Ok(());
    }
    let center = |entry: u64| clusters.center(entry as u32 as usize);
    let pivot = center(entries[entries.len() / 2]);
    let widest = widest_column(clusters, entries, pivot);
    for entry in entries.iter_mut() {
        // The leading bits of a float order it, once those of negative ones are flipped.
        let bits = (center(*entry)[widest] - pivot[widest]).to_bits();
        let key = bits ^ ((bits as i64 >> 63) as u64 | 1 << 63);
        *entry = key >> 32 << 32 | *entry & u64::from(u32::MAX);
    }
    let half = entries.len().div_ceil(leaf).next_power_of_two() / 2 * leaf;
    entries.select_nth_unstable(half);
    let large = entries.len() * clusters.columns > CELLS_A_TASK;
    let (left, right) = entries.split_at_mut(half);
    let half = |entries| divide(clusters, entries, leaf, control);
    if large {
        control.map([left, right], half).map(drop)
    } else {
        half(left).and_then(|()| half(right))
    }
}

/// The column of greatest variance in an evenly spaced sample of the entries.
#[inline(always)]
fn widest_column(clusters: &Centroids, entries: &[u64], pivot: &[f64]) -> usize {
    let longest_step = entries.len().isqrt() * LONGEST_STEP_IN_ROOTS;
    let step = (entries.len() / SPREAD_SAMPLE).max(2).min(longest_step);
    let mut widest = 0;
    let mut greatest = 0.0;
    for (j, pivot) in pivot.iter().enumerate() {
        let sample = entries
            .iter()
            .step_by(step)
            .map(|&entry| clusters.center(entry as u32 as usize)[j] - pivot);
        let (sum, squares) =
            sample.fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + x * x));
        let spread = squares - sum * sum / entries.len().div_ceil(step) as f64;
        if spread > greatest {
            widest = j;
            greatest = spread;
        }
    }
    widest
}

/// A complete binary tree over clusters in [`spatial_order`]. Node 1 is the root.
pub(super) struct KdTree {
    columns: usize,
    leaf_size: usize,
    first_leaf: usize,
    /// For each eight slots, each of their coordinates and then their `1/weight`. An empty slot is
    /// at [`FAR`], with 0 for that.
    leaves: Aligned<f64>,
    /// For each node, the low corner, the high corner and the greatest `1/weight`.
    boxes: Vec<f64>,
    dirty: Vec<usize>,
}

/// One query under way.
struct Probe<'a> {
    slot: usize,
    center: &'a [f64],
    /// `1/weight`.
    lightness: f64,
    best: Neighbour,
}

impl KdTree {
    pub fn new(clusters: &Centroids) -> Self {
        let n = clusters.columns;
        let leaf_size = leaf_size(clusters.len(), n);
        let used = clusters.len().div_ceil(leaf_size);
        let first_leaf = used.next_power_of_two();
        let empty = [vec![f64::INFINITY; n], vec![f64::NEG_INFINITY; n], vec![0.0]].concat();
        let leaves = Aligned::filled(0.0, used * leaf_size * (n + 1));
        let boxes = empty.repeat(2 * first_leaf);
        let mut tree = Self { columns: n, leaf_size, first_leaf, leaves, boxes, dirty: Vec::new() };
        (0..used * leaf_size).for_each(|slot| tree.store(clusters, slot));
        tree.dirty.extend(first_leaf..first_leaf + used);
        refit(&mut tree);
        tree
    }

    /// The leaf that holds a slot, and the slot's place in it.
    #[inline(always)]
    fn locate(&self, slot: usize) -> (usize, usize) {
        let size = self.leaf_size.next_power_of_two();
        (slot >> size.trailing_zeros(), slot & (size - 1))
    }

    #[inline(always)]
    fn store(&mut self, clusters: &Centroids, slot: usize) {
        let n = self.columns;
        let weight = clusters.weights.get(slot).copied().unwrap_or(0.0);
        let cells = &mut self.leaves[slot / 8 * 8 * (n + 1) + slot % 8..];
        for j in 0..n {
            cells[8 * j] = if weight > 0.0 { clusters.center(slot)[j] } else { FAR };
        }
        cells[8 * n] = if weight > 0.0 { weight.recip() } else { 0.0 };
    }

    /// Catches up with `clusters`, in which these pairs have been merged.
    pub fn update(&mut self, clusters: &Centroids, pairs: &[Pair]) {
        for slot in pairs.iter().flat_map(|pair| [pair.kept as usize, pair.gone as usize]) {
            self.store(clusters, slot);
            let node = self.first_leaf + self.locate(slot).0;
            if self.dirty.last() != Some(&node) {
                self.dirty.push(node);
            }
        }
        self.dirty.sort_unstable();
        self.dirty.dedup();
        refit(self);
    }

    pub fn nearest(
        &self,
        clusters: &Centroids,
        queries: &[u32],
        control: Control,
    ) -> Result<Vec<Neighbour>> {
        let mut found = vec![Neighbour { slot: 0, cost: f64::MAX }; queries.len()];
        let step = (WORK_A_TASK / (self.columns * self.columns)).max(FEWEST_QUERIES);
        control.map(queries.chunks(step).zip(found.chunks_mut(step)), |(queries, found)| {
            search(self, clusters, queries, found);
            Ok(())
        })?;
        Ok(found)
    }

    /// Whether a typical query costs fewer than about `cycles`, judged by trying some.
    pub fn is_faster_than(&self, cycles: f64, clusters: &Centroids) -> bool {
        const TRIALS: usize = 32;
        let n = self.columns as f64;
        let mut left = cycles * TRIALS as f64;
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..if self.first_leaf > 1 { TRIALS } else { 0 } {
            let found = &mut [Neighbour { slot: 0, cost: f64::MAX }];
            let [boxes, leaves] =
                search(self, clusters, &[rng.u32(..clusters.len() as u32)], found);
            left -= boxes as f64 * (BOX_CYCLES + n)
                + leaves as f64 * (LEAF_CYCLES + self.leaf_size as f64 * (n + 4.0) / 3.0);
            if left < 0.0 {
                return false;
            }
        }
        true
    }
}

/// Recomputes the boxes of the dirty leaves, and of the nodes above them until one stays the same.
#[pulp::with_simd(refit = arch())]
#[inline(always)]
#[allow(clippy::needless_lifetimes, reason = "the macro needs them named")]
fn refit_with<'a, S: Simd>(simd: S, tree: &'a mut KdTree) {
    let KdTree { columns: n, leaf_size, first_leaf, ref leaves, ref mut boxes, ref mut dirty } =
        *tree;
    let width = 2 * n + 1;
    while let Some(&first) = dirty.first() {
        let mut kept = 0;
        for at in 0..dirty.len() {
            let node = dirty[at];
            let mut changed = false;
            let (own, below) = boxes[node * width..].split_at_mut(width);
            let mut set =
                |k: usize, value: f64| changed |= std::mem::replace(&mut own[k], value) != value;
            if first >= first_leaf {
                let cells =
                    &leaves[(node - first_leaf) * leaf_size * (n + 1)..][..leaf_size * (n + 1)];
                for j in 0..=n {
                    let mut low = simd.splat_f64s(f64::INFINITY);
                    let mut high = simd.splat_f64s(f64::NEG_INFINITY);
                    for &x in cells
                        .chunks_exact(8 * (n + 1))
                        .flat_map(|eight| S::as_simd_f64s(&eight[8 * j..][..8]).0)
                    {
                        let present = simd.less_than_f64s(x, simd.splat_f64s(FAR));
                        low = simd.min_f64s(low, x);
                        high = simd.max_f64s(high, simd.select_f64s(present, x, high));
                    }
                    set(n + j, simd.reduce_max_f64s(high));
                    if j < n {
                        set(j, simd.reduce_min_f64s(low));
                    }
                }
            } else {
                let (left, right) = below[(node - 1) * width..][..2 * width].split_at(width);
                for (k, (&a, &b)) in left.iter().zip(right).enumerate() {
                    set(k, if (a < b) == (k < n) { a } else { b });
                }
            }
            if changed && node > 1 && (kept == 0 || dirty[kept - 1] != node / 2) {
                dirty[kept] = node / 2;
                kept += 1;
            }
        }
        dirty.truncate(kept);
    }
}

/// Answers `queries`, and counts the boxes and leaves that it looked at.
#[pulp::with_simd(search = arch())]
#[inline(always)]
fn search_with<'a, S: Simd>(
    simd: S,
    tree: &'a KdTree,
    clusters: &'a Centroids,
    queries: &'a [u32],
    found: &'a mut [Neighbour],
) -> [usize; 2] {
    match tree.columns {
        1 => Searcher::<S, 1>::new(simd, tree).run(clusters, queries, found),
        2 => Searcher::<S, 2>::new(simd, tree).run(clusters, queries, found),
        3 => Searcher::<S, 3>::new(simd, tree).run(clusters, queries, found),
        4 => Searcher::<S, 4>::new(simd, tree).run(clusters, queries, found),
        _ => Searcher::<S, 0>::new(simd, tree).run(clusters, queries, found),
    }
}

/// `N` is the number of columns if it is known when compiling, and otherwise 0.
struct Searcher<'a, S: Simd, const N: usize> {
    simd: S,
    tree: &'a KdTree,
    costs: [f64; LARGEST_LEAF],
    /// How many boxes, and how many leaves, have been looked at.
    visits: [usize; 2],
}

impl<'a, S: Simd, const N: usize> Searcher<'a, S, N> {
    #[inline(always)]
    fn new(simd: S, tree: &'a KdTree) -> Self {
        Self { simd, tree, costs: [0.0; LARGEST_LEAF], visits: [0; 2] }
    }

    #[inline(always)]
    fn columns(&self) -> usize {
        if N > 0 { N } else { self.tree.columns }
    }

    #[inline(always)]
    fn bounds(&self, node: usize) -> (&'a [f64], &'a [f64], f64) {
        let n = self.columns();
        let cells = &self.tree.boxes[node * (2 * n + 1)..][..2 * n + 1];
        (&cells[..n], &cells[n..2 * n], cells[2 * n])
    }

    /// The least cost between a node's clusters and any in this box that are no lighter than this.
    #[inline(always)]
    fn least_cost(&mut self, node: usize, (low, high, lightness): (&[f64], &[f64], f64)) -> f64 {
        self.visits[0] += 1;
        let simd = self.simd;
        let n = self.columns();
        let (their_low, their_high, theirs) = self.bounds(node);
        let low = &low[..n];
        let high = &high[..n];
        let whole = if N > 0 { 0 } else { n / S::F64_LANES };
        let mut squares = 0.0;
        if whole > 0 {
            let mut sum = simd.splat_f64s(0.0);
            let zero = simd.splat_f64s(0.0);
            let ours = S::as_simd_f64s(low).0.iter().zip(S::as_simd_f64s(high).0);
            let others = S::as_simd_f64s(their_low).0.iter().zip(S::as_simd_f64s(their_high).0);
            for ((&low, &high), (&their_low, &their_high)) in ours.zip(others) {
                let gap =
                    simd.max_f64s(simd.sub_f64s(their_low, high), simd.sub_f64s(low, their_high));
                let gap = simd.max_f64s(gap, zero);
                sum = simd.mul_add_e_f64s(gap, gap, sum);
            }
            squares = simd.reduce_sum_f64s(sum);
        }
        for j in whole * S::F64_LANES..n {
            let greater = |a: f64, b: f64| if a > b { a } else { b };
            squares +=
                greater(greater(their_low[j] - high[j], low[j] - their_high[j]), 0.0).powi(2);
        }
        squares / (lightness + theirs)
    }

    #[inline(always)]
    fn scan(&mut self, leaf: usize, probe: &mut Probe) {
        self.visits[1] += 1;
        let simd = self.simd;
        let n = self.columns();
        let size = self.tree.leaf_size;
        let cells = S::as_simd_f64s(&self.tree.leaves[leaf * size * (n + 1)..][..size * (n + 1)]).0;
        let count = size / S::F64_LANES;
        let costs = &mut S::as_mut_simd_f64s(&mut self.costs).0[..count];
        let (home, own_lane) = self.tree.locate(probe.slot);
        let never = simd.splat_f64s(f64::MAX);
        let center = &probe.center[..n];
        let width = 8 / S::F64_LANES;
        let mut fixed = [0.0; N];
        // A local copy can stay in registers while the costs are stored.
        fixed.copy_from_slice(&center[..N]);
        let center = if N > 0 { &fixed[..] } else { center };
        let own_lightness = simd.splat_f64s(probe.lightness);
        let own = simd.splat_f64s(if leaf == home { tagged(own_lane) } else { 0.0 });
        let mut cheapest = Cheapest::new(simd, own_lane);
        let eights = cells.chunks_exact(width * (n + 1)).zip(lanes::<S>().chunks_exact(width));
        for ((cells, lanes), costs) in eights.zip(costs.chunks_exact_mut(width)) {
            let mut squares = [simd.splat_f64s(0.0); 8];
            for (theirs, &x) in cells.chunks_exact(width).zip(center) {
                for (squares, &theirs) in squares.iter_mut().zip(theirs) {
                    let difference = simd.sub_f64s(theirs, simd.splat_f64s(x));
                    *squares = simd.mul_add_e_f64s(difference, difference, *squares);
                }
            }
            for v in 0..width {
                let cost =
                    simd.div_f64s(squares[v], simd.add_f64s(cells[n * width + v], own_lightness));
                costs[v] = simd.select_f64s(simd.equal_f64s(lanes[v], own), never, cost);
                cheapest.offer(v, costs[v], lanes[v]);
            }
        }
        let lane = cheapest.lane();
        let found = Neighbour { slot: (leaf * size + lane) as u32, cost: self.costs[lane] };
        probe.best =
            std::hint::select_unpredictable(found.cost < probe.best.cost, found, probe.best);
    }

    /// Branch and bound under `root`, nearer child first. The `stack` holds nodes and their bounds.
    #[inline(always)]
    fn descend(&mut self, root: usize, probe: &mut Probe, stack: &mut [(usize, f64); DEEPEST + 2]) {
        let first_leaf = self.tree.first_leaf;
        let point = (probe.center, probe.center, probe.lightness);
        stack[0] = (root, self.least_cost(root, point));
        let mut height = usize::from(stack[0].1 < probe.best.cost);
        while height > 0 {
            height -= 1;
            let (node, cost) = stack[height];
            if cost >= probe.best.cost {
                continue;
            }
            if node >= first_leaf {
                self.scan(node - first_leaf, probe);
                continue;
            }
            let costs = [self.least_cost(2 * node, point), self.least_cost(2 * node + 1, point)];
            let near = usize::from(costs[1] < costs[0]);
            for side in [1 - near, near] {
                stack[height] = (2 * node + side, costs[side]);
                height += usize::from(costs[side] < probe.best.cost);
            }
        }
    }

    #[inline(always)]
    fn run(mut self, clusters: &Centroids, queries: &[u32], found: &mut [Neighbour]) -> [usize; 2] {
        let tree = self.tree;
        let probe = |slot: u32, best| {
            let slot = slot as usize;
            Probe {
                slot,
                center: clusters.center(slot),
                lightness: clusters.weights[slot].recip(),
                best,
            }
        };
        let mut uncles = [(0, 0.0); DEEPEST];
        let mut stack = [(0, 0.0); DEEPEST + 2];
        let mut found = found;
        for group in
            queries.chunk_by(|&a, &b| tree.locate(a as usize).0 == tree.locate(b as usize).0)
        {
            let home = tree.locate(group[0] as usize).0;
            let answers = found.split_off_mut(..group.len()).expect("each query has an answer");
            let mut worst = 0.0f64;
            for (&slot, answer) in group.iter().zip(answers.iter_mut()) {
                let mut probe = probe(slot, *answer);
                self.scan(home, &mut probe);
                *answer = probe.best;
                worst = worst.max(probe.best.cost);
            }
            // The rest of the tree is the siblings of the leaf's ancestors. Most are too far from
            // the whole leaf, and are dismissed once for all its queries.
            let mut node = tree.first_leaf + home;
            let mut count = 0;
            let own = self.bounds(node);
            while node > 1 {
                uncles[count] = (node ^ 1, self.least_cost(node ^ 1, own));
                count += usize::from(uncles[count].1 < worst);
                node /= 2;
            }
            for (&slot, answer) in group.iter().zip(answers) {
                let mut probe = probe(slot, *answer);
                for &(uncle, _) in &uncles[..count] {
                    self.descend(uncle, &mut probe, &mut stack);
                }
                *answer = probe.best;
            }
        }
        self.visits
    }
}
