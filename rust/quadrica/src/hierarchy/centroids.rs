//! Clusters as centroids and weights, which is all that Ward's cost needs.

use super::reciprocal_nn::Pair;
use crate::kernel::simd::squared_distance;
use crate::{Control, Result};

/// The unit of length is this share of the data's extent. Large coordinates leave more room below
/// them for the squares of tiny differences.
pub(super) const UNIT_SHARE: f64 = 1e-50;
/// Enough scattered cells to outweigh handing them to a thread.
const CELLS_A_TASK: usize = 1 << 15;

/// One cluster a slot. An empty slot has weight 0.
pub(super) struct Centroids {
    pub columns: usize,
    pub centers: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Centroids {
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    #[inline(always)]
    pub fn center(&self, slot: usize) -> &[f64] {
        &self.centers[slot * self.columns..][..self.columns]
    }

    pub fn alive(&self) -> impl Iterator<Item = u32> {
        (0..self.len() as u32).filter(|&slot| self.weights[slot as usize] > 0.0)
    }

    /// The rise in the sum of squares if these two were merged.
    pub fn cost(&self, a: usize, b: usize) -> f64 {
        squared_distance(self.center(a), self.center(b))
            / (self.weights[a].recip() + self.weights[b].recip())
    }

    /// Keeps the heavier one's slot, since its centre moves less. Equal centres stay exactly equal.
    pub fn merge(&mut self, pair: &mut Pair) {
        if self.weights[pair.gone as usize] > self.weights[pair.kept as usize] {
            std::mem::swap(&mut pair.kept, &mut pair.gone);
        }
        let kept = pair.kept as usize;
        let gone = pair.gone as usize;
        let n = self.columns;
        let added = std::mem::take(&mut self.weights[gone]);
        self.weights[kept] += added;
        let share = added / self.weights[kept];
        let [own, other] = self
            .centers
            .get_disjoint_mut([kept * n..kept * n + n, gone * n..gone * n + n])
            .expect("a pair is two slots");
        own.iter_mut().zip(other).for_each(|(own, other)| *own += share * (*other - *own));
    }

    /// The clusters at `order`, in that order.
    pub fn reordered(&self, order: &[u32], control: Control) -> Result<Self> {
        let n = self.columns;
        let step = 1 + CELLS_A_TASK / self.columns;
        let mut centers = vec![0.0; order.len() * n];
        let mut weights = vec![0.0; order.len()];
        let tasks =
            order.chunks(step).zip(centers.chunks_mut(step * n).zip(weights.chunks_mut(step)));
        control.map(tasks, |(order, (centers, weights))| {
            for ((&slot, center), weight) in
                order.iter().zip(centers.chunks_exact_mut(n)).zip(weights)
            {
                match (center, self.center(slot as usize)) {
                    // A call to memcpy would keep the cache misses from overlapping.
                    ([x, y], old) => (*x, *y) = (old[0], old[1]),
                    (center, old) => center.copy_from_slice(old),
                }
                *weight = self.weights[slot as usize];
            }
            Ok(())
        })?;
        Ok(Self { columns: n, centers, weights })
    }
}
