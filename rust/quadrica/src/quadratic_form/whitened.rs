//! A sample read in its whitened coordinates `z`, which are computed as needed and never stored.

use super::mahalanobis::Metric;
use crate::control::pieces;
use crate::data::sample::Sample;
use crate::kernel::tile::{TILE, Tile};
use crate::moments::lifted::{Lifted, lifted_sum};
use crate::{Control, Result};

pub(crate) struct Whitened<'a> {
    pub sample: &'a Sample<'a>,
    /// The sample's own mean and covariance. All weighted moments are kept in its coordinates.
    pub frame: Metric,
}

impl Whitened<'_> {
    /// Fills `tile` with the rows `(z, 1)` at `picked`.
    fn lift(&self, picked: &[usize], tile: &mut Tile) {
        let rows = self.sample.rows();
        let mut sources = [0; TILE];
        sources.iter_mut().zip(picked).for_each(|(source, &i)| *source = rows.source(i));
        self.frame.whiten(rows.select(&sources[..picked.len()]), 0..picked.len(), tile);
        tile.column_mut(self.frame.rank()).fill(1.0);
    }

    /// The rows `(z, 1)` at `picked`.
    pub fn gather(&self, picked: &[usize], control: Control) -> Result<Vec<Tile>> {
        let n = self.frame.rank();
        let read = self.frame.columns().len();
        let tasks = control.map(picked.chunks(8 * TILE), |picked| {
            let tiles = picked.chunks(TILE).map(|picked| {
                let mut tile = Tile::new(picked.len(), read.max(n + 1));
                self.lift(picked, &mut tile);
                tile.truncated(n + 1)
            });
            Ok(tiles.collect::<Vec<_>>())
        })?;
        Ok(tasks.into_iter().flatten().collect())
    }

    /// The moments of all rows under `weights`. Only rows that have weight are read.
    pub fn lifted(&self, weights: &[f64], control: Control) -> Result<Lifted> {
        let n = self.frame.rank();
        let read = self.frame.columns().len();
        lifted_sum(weights.len(), n, control, |task, part| {
            let mut held = vec![0; task.len() + 1];
            let mut count = 0;
            for i in task {
                held[count] = i;
                count += usize::from(weights[i] > 0.0);
            }
            let mut tile = Tile::new(count, read.max(n + 1));
            let mut weighted = Tile::new(count, n + 1);
            let mut own = [0.0; TILE];
            for range in pieces(0..count, TILE) {
                own.iter_mut().zip(&held[range.clone()]).for_each(|(own, &i)| *own = weights[i]);
                self.lift(&held[range], &mut tile);
                weighted.weigh(&tile, &own);
                tile.add_gram(&weighted, part);
            }
        })
    }
}
