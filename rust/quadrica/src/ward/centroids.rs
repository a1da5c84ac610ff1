//! Clusters as centroids and weights, which is all that Ward's cost needs.

use super::rounds::Pair;
use crate::simd::squared_distance;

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
        let (kept, gone, n) = (pair.kept as usize, pair.gone as usize, self.columns);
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
    pub fn reordered(&self, order: &[u32]) -> Self {
        let mut centers = Vec::with_capacity(order.len() * self.columns);
        order.iter().for_each(|&slot| centers.extend(self.center(slot as usize).iter().copied()));
        let weights = order.iter().map(|&slot| self.weights[slot as usize]).collect();
        Self { columns: self.columns, centers, weights }
    }
}
