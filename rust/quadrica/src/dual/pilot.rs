//! A small weighted sample that stands for all the rows. Its answer is the solver's start.

use super::survey::{Budget, Caps, fill};
use super::whitened::Whitened;
use super::working::{Point, Working};
use crate::control::pieces;
use crate::select::{Greatest, SCAN};
use crate::simd::sum;
use crate::source::Source;
use crate::tile::Tile;
use crate::{Control, Result};

pub(crate) fn pilot_size(rows: usize, rank: usize) -> usize {
    (rows as f64).powf(2.0 / 3.0) as usize + 20 * (rank + 8)
}

/// It keeps its weights from one solve to the next, which is what warms a path.
pub(crate) struct Pilot {
    pub set: Working,
    /// How much of the sample's weight each row stands for.
    shares: Vec<f64>,
    scores: Vec<f64>,
}

/// Which rows a pilot takes: the `farthest`, and others with a chance of `rate` times their weight
/// and their leverage.
#[derive(Clone, Copy, serde::Deserialize, serde::Serialize)]
pub(crate) struct Odds {
    pub farthest: usize,
    pub rate: f64,
    pub seed: usize,
}

impl Odds {
    /// For about `size` rows, or all of them if there are not many more than that.
    pub(crate) fn of(size: usize, source: &impl Source, rank: usize) -> Option<Self> {
        let rate = size as f64 / (3.0 * rank as f64 * source.total());
        (2 * size < source.len()).then_some(Self { farthest: size / 3, rate, seed: size })
    }

    /// The rows drawn, each with the chance that it had.
    pub fn draw(
        odds: Option<Self>,
        data: &Whitened,
        scores: &mut [f64],
        control: Control,
    ) -> Result<Vec<(usize, f64)>> {
        let (sample, m, rank) = (data.sample, data.sample.len(), data.frame.rank() as f64);
        let Some(Self { farthest, rate, seed }) = odds else {
            return Ok((0..m).map(|i| (i, 1.0)).collect());
        };
        data.frame.score_members(sample.rows(), scores, control)?;
        let tasks = || pieces(0..m, SCAN.max(48 * farthest));
        let farthest = control.map(tasks(), |task| {
            let mut farthest = Greatest::new(farthest);
            task.for_each(|i| farthest.offer(scores[i], i));
            Ok(farthest)
        })?;
        Greatest::among(&farthest).into_iter().for_each(|i| scores[i] = f64::INFINITY);
        let drawn = control.map(tasks(), |task| {
            let mut rng = fastrand::Rng::with_seed((seed + task.start) as u64);
            // One draw in each unit of cumulative chance, which spreads them over sorted data.
            let (mut chance_so_far, mut mark, mut drawn) = (0.0, rng.f64(), Vec::new());
            for i in task {
                let chance = rate * sample.weight(i) * (scores[i] + rank);
                if chance >= 1.0 {
                    drawn.push((i, 1.0));
                    continue;
                }
                chance_so_far += chance;
                if chance_so_far > mark {
                    drawn.push((i, chance));
                    mark = mark.floor() + 1.0 + rng.f64();
                }
            }
            Ok(drawn)
        })?;
        Ok(drawn.concat())
    }
}

impl Pilot {
    /// From whitened rows, each standing for its part of `shares`, of this `total` weight.
    pub fn new(tiles: Vec<Tile>, mut shares: Vec<f64>, total: f64) -> Self {
        let correction = total / sum(&shares);
        shares.iter_mut().for_each(|share| *share *= correction);
        Self { set: Working::alone(tiles), shares, scores: Vec::new() }
    }

    /// Solves for caps of `scale` a unit of weight. Gives `None` if the rows miss a direction.
    pub fn solve(
        &mut self,
        scale: f64,
        budget: Budget,
        tolerance: f64,
        control: Control,
    ) -> Result<Option<Point>> {
        let (caps, set) = (Caps { shares: Some(&self.shares), scale }, &mut self.set);
        set.budget = budget;
        set.caps = (0..set.len()).map(|i| caps.at(i)).collect();
        if self.scores.is_empty() {
            self.scores = vec![0.0; set.len()];
            // Weights in proportion to the shares have a scatter near the identity.
            let fullness = sum(&self.shares).recip().min(scale);
            set.weights = self.shares.iter().map(|share| share * fullness).collect();
        } else {
            set.weights
                .iter_mut()
                .zip(&set.caps)
                .for_each(|(weight, cap)| *weight = weight.min(*cap));
            fill(&mut set.weights, &self.scores, caps, 1.0, control)?;
        }
        let Some(point) = set.solve(tolerance, control)? else { return Ok(None) };
        set.score(&point.factor, &mut self.scores, control)?;
        Ok(Some(point))
    }
}

/// Adds noise of about a pilot's error to its scores, each by 1%.
///
/// Where many rows score alike, as on a sphere, ranking them by that error would choose a lopsided
/// set. Shaken, they are chosen evenly.
pub(crate) fn shake(scores: &mut [f64], control: Control) -> Result<()> {
    control.map(scores.chunks_mut(SCAN).enumerate(), |(task, scores)| {
        let mut rng = fastrand::Rng::with_seed(task as u64);
        scores.iter_mut().for_each(|score| *score *= 1.0 + 0.01 * rng.f64());
        Ok(())
    })?;
    Ok(())
}
