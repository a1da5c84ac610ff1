//! Ward on rows of coordinates: preparing them, and choosing the neighbour search.

use super::brute_force::Products;
use super::centroids::{Centroids, UNIT_SHARE};
use super::dendrogram::{Dendrogram, ensure_leaves};
use super::dense::Square;
use super::kdtree::{KdTree, spatial_order};
use super::reciprocal_nn::{Merge, Neighbour, Pair, Space, agglomerate};
use crate::control::pieces;
use crate::data::duplicates::{Groups, seems_repetitive};
use crate::data::rows::Rows;
use crate::data::sample::check_weights;
use crate::error::{ensure_memory, ensure_range};
use crate::kernel::elementary::power_of_two;
use crate::{Control, Result};

/// A row of weight 0 gets this share of the least weight: too little to change any other merge.
const WEIGHTLESS_SHARE: f64 = 1.0 / (1u128 << 80) as f64;

/// Rows of weight 0 are brought within this many times the others' extent, to pull on no centroid.
const WEIGHTLESS_REACH: f64 = 1024.0;

/// Up to this many rows of several columns, a matrix of all costs beats any search.
const FEW: usize = 504;
/// In up to this many columns the kd-tree prunes so well that the matrix wins only up to
/// `FEW_A_COLUMN` rows for each, and identical rows pair off for less than hashing costs.
const NARROW: usize = 4;
const FEW_A_COLUMN: usize = 48;

/// The least ratio of two positive weights, so that costs stay in range.
const LEAST_WEIGHT_RATIO: f64 = 1e-100;
/// Enough cells to outweigh handing them to a thread.
const CELLS_A_TASK: usize = 1 << 16;
/// A kd-tree of up to this many slots is a single leaf, which rebuilding would not speed up.
const NOT_WORTH_REBUILDING: usize = 32;

/// How neighbours are found. Without ties, all give the same tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// The kd-tree for as long as trial queries show that it prunes well enough.
    #[default]
    Auto,
    /// The kd-tree.
    Tree,
    /// Blocked matrix products.
    Products,
}

/// How to build a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// How neighbours are found.
    pub search: Search,
}

/// Ward's tree of the rows. A row of weight 0 joins a nearby row at height 0.
pub fn ward(
    rows: Rows,
    weights: Option<&[f64]>,
    options: Options,
    control: Control,
) -> Result<Dendrogram> {
    let Options { search } = options;
    let m = rows.len();
    let n = rows.columns();
    rows.ensure_not_empty()?;
    ensure_leaves(m)?;
    ensure_memory(m as f64 * (3 * n + 16) as f64, || {
        format!("clustering {m} rows of {n} columns")
    })?;
    rows.check(control)?;
    let (mut own_weights, weight_unit, least) = scaled_weights(weights, m)?;

    let mut merges = Vec::with_capacity(m);
    let mut nodes: Vec<u32> = (0..m as u32).collect();
    let mut distinct = None;
    if search == Search::Products || (m > FEW && (n > NARROW || seems_repetitive(rows))) {
        distinct = Some(merge_identical(rows, &mut nodes, &mut own_weights, &mut merges, control)?);
    }
    // No number of weightless rows adds up to this.
    let counts = |i: usize| own_weights[i] > 0.5 * least;
    let kept = distinct.as_ref().map_or(rows, |first| rows.select(first));
    let (centers, unit) = scaled_centers(kept, counts, control)?;
    drop(distinct);

    let clusters = Centroids { columns: n, centers, weights: own_weights };
    let few = if n > NARROW { FEW } else { FEW_A_COLUMN * n };
    if search == Search::Auto && clusters.len() <= few {
        agglomerate(&mut Square::of_points(&clusters), nodes, m, &mut merges, control)?;
    } else {
        let mut points = Points { clusters, search, index: Index::None };
        agglomerate(&mut points, nodes, m, &mut merges, control)?;
    }
    let height = |cost: f64| (2.0 * cost).sqrt() * weight_unit.sqrt() * unit;
    Dendrogram::from_merges(merges, weights, height, control)
}

/// Merges identical rows, since a search would offer them all the same few partners. Leaves a node
/// and a weight for each distinct row, and gives the first row of each.
fn merge_identical(
    rows: Rows,
    nodes: &mut Vec<u32>,
    weights: &mut Vec<f64>,
    merges: &mut Vec<Merge>,
    control: Control,
) -> Result<Vec<usize>> {
    let Groups { first, of_row } = Groups::of_rows(rows, control)?;
    for (i, group) in of_row.into_iter().enumerate().filter(|&(i, group)| first[group] != i) {
        let node = std::mem::replace(&mut nodes[first[group]], (rows.len() + merges.len()) as u32);
        merges.push(Merge { nodes: [node, i as u32], cost: 0.0 });
        weights[first[group]] += weights[i];
    }
    *nodes = first.iter().map(|&i| nodes[i]).collect();
    *weights = first.iter().map(|&i| weights[i]).collect();
    Ok(first)
}

/// Weights of at most 2, with none 0; the unit that they are in; and the least that was not 0.
fn scaled_weights(weights: Option<&[f64]>, m: usize) -> Result<(Vec<f64>, f64, f64)> {
    let Some(weights) = weights else { return Ok((vec![1.0; m], 1.0, 1.0)) };
    check_weights(weights, m)?;
    let unit = power_of_two(weights.iter().copied().fold(0.0, f64::max));
    let least = weights.iter().copied().filter(|&w| w > 0.0).fold(f64::MAX, f64::min) / unit;
    ensure_range(
        "the least positive weight over the greatest",
        least,
        least > LEAST_WEIGHT_RATIO,
        "above 1e-100",
    )?;
    Ok((
        weights
            .iter()
            .map(|&w| if w > 0.0 { w / unit } else { least * WEIGHTLESS_SHARE })
            .collect(),
        unit,
        least,
    ))
}

/// The rows, moved and scaled exactly so that centroids keep their digits and squares stay in range.
/// Only the rows that `counts` decide how.
fn scaled_centers(
    rows: Rows,
    counts: impl Fn(usize) -> bool + Sync,
    control: Control,
) -> Result<(Vec<f64>, f64)> {
    let n = rows.columns();
    let mut centers = vec![0.0; rows.len() * n];
    let step = 1 + CELLS_A_TASK / n;
    let spans = control.map(
        pieces(0..rows.len(), step).zip(centers.chunks_mut(step * n)),
        |(task, out)| {
            let mut spans = vec![(f64::INFINITY, f64::NEG_INFINITY); n];
            for (i, row) in task.zip(out.chunks_exact_mut(n)) {
                let counts = counts(i);
                for (j, (cell, span)) in row.iter_mut().zip(&mut spans).enumerate() {
                    *cell = rows.get(i, j);
                    if counts {
                        *span = (span.0.min(*cell), span.1.max(*cell));
                    }
                }
            }
            Ok(spans)
        },
    )?;
    let mut origin = Vec::with_capacity(n);
    let mut reach = 0.0f64;
    for j in 0..n {
        let (low, high) = spans
            .iter()
            .fold(spans[0][j], |all, span| (all.0.min(span[j].0), all.1.max(span[j].1)));
        // Numbers within a factor of two of each other subtract exactly.
        origin.push(if high - low <= low.abs().min(high.abs()) { low } else { 0.0 });
        reach = reach.max(high - origin[j]).max(origin[j] - low);
    }
    let unit = power_of_two(reach * UNIT_SHARE);
    let inverse = unit.recip();
    let bound = WEIGHTLESS_REACH * (reach * inverse);
    for row in centers.chunks_exact_mut(n) {
        row.iter_mut()
            .zip(&origin)
            .for_each(|(x, origin)| *x = ((*x - origin) * inverse).clamp(-bound, bound));
    }
    Ok((centers, unit))
}

enum Index {
    None,
    Tree(KdTree),
    Products(Products),
}

struct Points {
    clusters: Centroids,
    search: Search,
    index: Index,
}

impl Space for Points {
    fn nearest(&mut self, queries: &[u32], control: Control) -> Result<Vec<Neighbour>> {
        match &mut self.index {
            Index::Tree(tree) => tree.nearest(&self.clusters, queries, control),
            Index::Products(products) => products.nearest(&self.clusters, queries, control),
            Index::None => unreachable!("the loop tidies first"),
        }
    }

    fn merge(&mut self, pairs: &mut [Pair], control: Control) -> Result<()> {
        match &mut self.index {
            Index::Tree(tree) => {
                pairs.iter_mut().for_each(|pair| self.clusters.merge(pair));
                tree.update(&self.clusters, pairs);
                Ok(())
            }
            Index::Products(products) => products.merge(&mut self.clusters, pairs, control),
            Index::None => unreachable!("the loop tidies first"),
        }
    }

    /// Rebuilds the tree when two fifths of its slots are empty, and chooses the search again. Fewer clusters
    /// only favour the products more, so that choice is final.
    fn tidy(&mut self, alive: usize, control: Control) -> Result<Option<Vec<u32>>> {
        match self.index {
            Index::Tree(_)
                if 5 * alive > 3 * self.clusters.len()
                    || self.clusters.len() <= NOT_WORTH_REBUILDING =>
            {
                return Ok(None);
            }
            Index::Products(_) => return Ok(None),
            _ => self.index = Index::None,
        }
        let order = spatial_order(&self.clusters, control)?;
        self.clusters = self.clusters.reordered(&order, control)?;
        let tree = (self.search != Search::Products).then(|| KdTree::new(&self.clusters));
        let rival = Products::cycles(alive, self.clusters.columns);
        self.index = match tree.filter(|tree| {
            self.search == Search::Tree || tree.is_faster_than(rival, &self.clusters)
        }) {
            Some(tree) => Index::Tree(tree),
            None => Index::Products(Products::new(&self.clusters)),
        };
        Ok(Some(order))
    }

    fn likes_batches(&self) -> bool {
        matches!(self.index, Index::Products(_))
    }
}
