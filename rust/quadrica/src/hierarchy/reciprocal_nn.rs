//! The merge loop: find neighbours, merge every reciprocal pair, and repeat.
//!
//! A cluster's neighbour stays its nearest until one of the two is merged. When a round changes
//! much, all clusters are swept for stale neighbours. When it changes little, only the chains from
//! the changed clusters are followed, so that a round costs what it changes.

use crate::{Control, Result};

/// A cluster's nearest neighbour, and the cost of merging with it. A space that likes batches may
/// put off some queries, by giving the cluster itself and a lower bound on the cost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Neighbour {
    pub slot: u32,
    pub cost: f64,
}

/// Two clusters to merge. The result takes the slot `kept`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub kept: u32,
    pub gone: u32,
    pub cost: f64,
}

/// A merge of two nodes. Leaves are numbered first, and then merges in the order made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Merge {
    pub nodes: [u32; 2],
    pub cost: f64,
}

/// Clusters in numbered slots, and a way to find their neighbours.
pub(super) trait Space {
    /// The neighbour of each of `queries`, which ascend.
    fn nearest(&mut self, queries: &[u32], control: Control) -> Result<Vec<Neighbour>>;

    /// Merges disjoint pairs, after choosing which slot of each to keep.
    fn merge(&mut self, pairs: &mut [Pair], control: Control) -> Result<()>;

    /// May renumber the `alive` clusters, and then gives the old slot of each.
    fn tidy(&mut self, _alive: usize, _control: Control) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }

    /// Whether queries are much cheaper in large batches.
    fn likes_batches(&self) -> bool {
        false
    }
}

const DEAD: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Slot {
    cost: f64,
    neighbour: u32,
    node: u32,
    /// The rounds in which the neighbour was found, and in which this cluster last changed.
    asked: u32,
    changed: u32,
}

struct Slots(Vec<Slot>);

impl Slots {
    #[inline(always)]
    fn at(&self, slot: u32) -> &Slot {
        &self.0[slot as usize]
    }

    #[inline(always)]
    fn is_fresh(&self, slot: u32) -> bool {
        let own = self.at(slot);
        (own.asked > own.changed.max(self.at(own.neighbour).changed)) & (own.neighbour != slot)
    }

    /// Pairs a cluster with its fresh neighbour, if it is also a nearest neighbour of that one.
    ///
    /// The other's last cost is a lower bound even when stale. Comparing costs, and not slots, makes
    /// them fall strictly along any chain, so that neither ties nor rounding can close a cycle.
    #[inline(always)]
    fn pair(&mut self, slot: u32, round: u32) -> Option<Pair> {
        let (own, other) = (self.at(slot), self.at(self.at(slot).neighbour));
        if !(self.is_fresh(slot) & (other.asked > other.changed) & (own.cost <= other.cost)) {
            return None;
        }
        let pair = Pair { kept: slot, gone: own.neighbour, cost: own.cost };
        self.0[pair.kept as usize].changed = round;
        self.0[pair.gone as usize].changed = round;
        Some(pair)
    }

    /// Slots in a new order, and the new number of each old one.
    fn renumbered(&self, order: &[u32]) -> (Self, Vec<u32>) {
        let mut new = vec![0; self.0.len()];
        order.iter().zip(0..).for_each(|(&old, slot)| new[old as usize] = slot);
        let moved = order.iter().map(|&old| {
            let slot = self.at(old);
            // A dead neighbour has no new number. Asking again costs at most a chance to pair.
            let asked = if self.at(slot.neighbour).changed == DEAD { 0 } else { slot.asked };
            Slot { neighbour: new[slot.neighbour as usize], asked, ..*slot }
        });
        (Self(moved.collect()), new)
    }
}

/// Fills `out` with the slots under `len` that are `wanted`, without a branch to mispredict.
fn gather(out: &mut Vec<u32>, len: usize, wanted: impl Fn(u32) -> bool) {
    out.resize(len + 1, 0);
    let mut count = 0;
    for slot in 0..len as u32 {
        out[count] = slot;
        count += usize::from(wanted(slot));
    }
    out.truncate(count);
}

/// Merges the clusters whose `nodes` are given down to one, adding to the `merges` among `leaves`.
pub(super) fn agglomerate(
    space: &mut impl Space,
    mut nodes: Vec<u32>,
    leaves: usize,
    merges: &mut Vec<Merge>,
    control: Control,
) -> Result<()> {
    if let Some(order) = space.tidy(nodes.len(), control)? {
        nodes = order.into_iter().map(|slot| nodes[slot as usize]).collect();
    }
    let unasked = |node| Slot { cost: 0.0, neighbour: 0, node, asked: 0, changed: 0 };
    let mut slots = Slots(nodes.into_iter().map(unasked).collect());
    let (mut alive, at_first) = (slots.0.len(), slots.0.len() as f64);
    let mut queries: Vec<u32> = (0..alive as u32).collect();
    let (mut pairs, mut next, mut unswept) = (Vec::new(), Vec::new(), 0);
    for round in 1.. {
        if alive < 2 {
            break;
        }
        if let Some(order) = space.tidy(alive, control)? {
            let new;
            (slots, new) = slots.renumbered(&order);
            let mut asked = vec![false; alive];
            queries.drain(..).for_each(|slot| asked[new[slot as usize] as usize] = true);
            gather(&mut queries, alive, |slot| asked[slot as usize]);
        }
        for (&slot, found) in queries.iter().zip(space.nearest(&queries, control)?) {
            let slot = &mut slots.0[slot as usize];
            (slot.neighbour, slot.cost, slot.asked) = (found.slot, found.cost, round);
        }

        pairs.clear();
        unswept += queries.len();
        let sweep = space.likes_batches() || 8 * unswept >= slots.0.len();
        if sweep {
            pairs.extend(queries.iter().filter_map(|&slot| slots.pair(slot, round)));
        }
        for &start in &queries {
            // One chain followed to its end is enough to make sure of progress.
            let needed = pairs.is_empty() && next.is_empty();
            if sweep && !needed {
                break;
            }
            let mut slot = start;
            for _ in 0..if needed { usize::MAX } else { 4 } {
                if !slots.is_fresh(slot) {
                    next.push(slot);
                    break;
                } else if let Some(pair) = slots.pair(slot, round) {
                    pairs.push(pair);
                    break;
                }
                slot = slots.at(slot).neighbour;
            }
        }

        space.merge(&mut pairs, control)?;
        for &Pair { kept, gone, cost } in &pairs {
            let nodes = [slots.at(kept).node, slots.at(gone).node];
            slots.0[kept as usize].node = (leaves + merges.len()) as u32;
            slots.0[gone as usize].changed = DEAD;
            merges.push(Merge { nodes, cost });
        }
        alive -= pairs.len();
        control.report(1.0 - alive as f64 / at_first);

        queries.clear();
        if sweep {
            unswept = 0;
            gather(&mut queries, slots.0.len(), |slot| {
                (slots.at(slot).changed != DEAD) & !slots.is_fresh(slot)
            });
        } else {
            queries.extend(pairs.iter().map(|pair| pair.kept));
            queries.extend(next.iter().filter(|&&slot| slots.at(slot).changed != DEAD));
            queries.sort_unstable();
            queries.dedup();
        }
        next.clear();
    }
    Ok(())
}
