//! A small weighted sample that stands for all the rows. Its answer is the solver's start.

use super::dual::{Budget, Caps, fill};
use super::whitened::Whitened;
use super::working::{Point, Working};
use crate::control::pieces;
use crate::select::{Greatest, SCAN};
use crate::simd::sum;
use crate::{Control, Result};

pub(super) fn pilot_size(rows: usize, rank: usize) -> usize {
    (rows as f64).powf(2.0 / 3.0) as usize + 20 * (rank + 8)
}

/// It keeps its weights from one solve to the next, which is what warms a path.
pub(super) struct Pilot {
    pub rows: Vec<usize>,
    pub set: Working,
    /// How much of the sample's weight each row stands for.
    shares: Vec<f64>,
    scores: Vec<f64>,
}

impl Pilot {
    /// About `size` rows: the farthest, and others drawn with a chance that grows with their
    /// leverage. All of them, if there are not many more than that.
    pub fn draw(
        data: &Whitened,
        size: usize,
        scores: &mut [f64],
        control: Control,
    ) -> Result<Self> {
        let (sample, m, rank) = (data.sample, data.sample.len(), data.frame.rank() as f64);
        let (rows, mut shares): (Vec<usize>, Vec<f64>);
        if 2 * size >= m {
            (rows, shares) = (0..m).map(|i| (i, sample.weight(i))).unzip();
        } else {
            data.frame.score_members(sample.rows(), scores, control)?;
            let tasks = || pieces(0..m, SCAN.max(16 * size));
            let farthest = control.map(tasks(), |task| {
                let mut farthest = Greatest::new(size / 3);
                task.for_each(|i| farthest.offer(scores[i], i));
                Ok(farthest)
            })?;
            Greatest::among(&farthest).into_iter().for_each(|i| scores[i] = f64::INFINITY);
            let rate = size as f64 / (3.0 * rank * sample.total());
            let drawn = control.map(tasks(), |task| {
                let mut rng = fastrand::Rng::with_seed((size + task.start) as u64);
                // One draw in each unit of cumulative chance, which spreads them over sorted data.
                let (mut chance_so_far, mut mark, mut drawn) = (0.0, rng.f64(), Vec::new());
                for i in task {
                    let chance = rate * sample.weight(i) * (scores[i] + rank);
                    if chance >= 1.0 {
                        drawn.push((i, sample.weight(i)));
                        continue;
                    }
                    chance_so_far += chance;
                    if chance_so_far > mark {
                        drawn.push((i, sample.weight(i) / chance));
                        mark = mark.floor() + 1.0 + rng.f64();
                    }
                }
                Ok(drawn)
            })?;
            (rows, shares) = drawn.into_iter().flatten().unzip();
            let correction = sample.total() / sum(&shares);
            shares.iter_mut().for_each(|share| *share *= correction);
        }
        let set = Working::alone(data.gather(&rows, control)?);
        Ok(Self { rows, set, shares, scores: Vec::new() })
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
pub(super) fn shake(scores: &mut [f64], control: Control) -> Result<()> {
    control.map(scores.chunks_mut(SCAN).enumerate(), |(task, scores)| {
        let mut rng = fastrand::Rng::with_seed(task as u64);
        scores.iter_mut().for_each(|score| *score *= 1.0 + 0.01 * rng.f64());
        Ok(())
    })?;
    Ok(())
}
