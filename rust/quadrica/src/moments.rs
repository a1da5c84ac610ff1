//! Weight, mean and covariance in one pass: m n²/2 multiply-adds.
//!
//! Each tile is centred on its own mean while it is in cache, and tiles are merged by the pairwise
//! update of Chan, Golub and LeVeque. Means are kept as offsets from one row of the data, so their
//! accuracy does not depend on how far the data sit from zero.

use nalgebra::{DMatrix, DVector};

use crate::control::pieces;
use crate::error::ensure_memory;
use crate::sample::Sample;
use crate::simd::{add_scaled, sum};
use crate::tile::{TILE, Tile, task_rows};
use crate::{Control, Result};

/// The first two moments of weighted rows.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    pub weight: f64,
    /// The mean is `origin + offset`.
    pub origin: Vec<f64>,
    pub offset: DVector<f64>,
    /// `Σ w (x - mean)(x - mean)ᵀ`.
    pub scatter: DMatrix<f64>,
}

impl Moments {
    fn empty(origin: &[f64]) -> Self {
        let n = origin.len();
        let (offset, scatter) = (DVector::zeros(n), DMatrix::zeros(n, n));
        Self { weight: 0.0, origin: origin.to_vec(), offset, scatter }
    }

    /// The moments of `columns`. Bad cells, and squares that overflow, show as a scatter that is
    /// not finite.
    pub fn of(sample: &Sample, columns: &[usize], control: Control) -> Result<Self> {
        let (m, n) = (sample.len(), columns.len());
        let step = task_rows(m, n);
        let needed = (n as f64).powi(2) * (m.div_ceil(step) + 2) as f64;
        ensure_memory(needed, || format!("the covariance of {n} columns"))?;
        let (rows, origin) = (sample.rows(), sample.anchor(columns));
        let parts = control.map(pieces(0..m, step), |task| {
            let mut part = Self::empty(&origin);
            let mut tile = Tile::new(task.len(), n);
            let mut weighted = sample.weights().map(|_| tile.clone());
            let mut mean = DVector::zeros(n);
            for range in pieces(task, TILE) {
                control.check()?;
                rows.load(range.clone(), columns, &origin, &mut tile);
                let weights = sample.weights_in(range);
                let weight = sum(weights);
                tile.center(weights, weight, mean.as_mut_slice());
                if let Some(weighted) = &mut weighted {
                    weighted.weigh(&tile, weights);
                }
                tile.add_gram(weighted.as_ref().unwrap_or(&tile), &mut part.scatter);
                part.absorb_mean(weight, &mut mean);
            }
            Ok(part)
        })?;
        let mut all = parts.into_iter().reduce(Self::merge).expect("a sample has a row");
        all.scatter.fill_upper_triangle_with_lower_triangle();
        Ok(all)
    }

    /// Counts `weight` more at the offset `mean`, which is used up. Updates the lower triangle.
    fn absorb_mean(&mut self, weight: f64, mean: &mut DVector<f64>) {
        let (n, share) = (mean.len(), weight / (self.weight + weight));
        *mean -= &self.offset;
        for (j, column) in self.scatter.as_mut_slice().chunks_exact_mut(n.max(1)).enumerate() {
            add_scaled(&mut column[j..], self.weight * share * mean[j], &mean.as_slice()[j..]);
        }
        self.offset.axpy(share, mean, 1.0);
        self.weight += weight;
    }

    /// The moments of both sets of rows.
    fn merge(mut self, mut other: Self) -> Self {
        for (j, offset) in other.offset.iter_mut().enumerate() {
            *offset += other.origin[j] - self.origin[j];
        }
        self.scatter += other.scatter;
        self.absorb_mean(other.weight, &mut other.offset);
        self
    }

    /// The maximum-likelihood covariance.
    pub fn covariance(&self) -> DMatrix<f64> {
        &self.scatter / self.weight
    }
}
