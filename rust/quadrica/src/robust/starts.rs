//! The starts of the [search](super::multistart), and their first steps.
//!
//! Most are FAST-MCD's elemental subsets of `n + 1` random rows. With many columns hardly any of
//! those is free of outliers, so some starts come from a [split](super::split), and some are balls
//! around a random row.

use std::collections::VecDeque;
use std::ops::Range;

use nalgebra::DMatrix;

use super::c_step::{Stepper, Subset, ridged_factor};
use super::mve_step::LightDescent;
use super::split::Splitter;
use crate::ellipsoid::dual::working::Working;
use crate::kernel::tile::TILE;
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// Of this many starts, one is a split and one is a ball, at these places among them. Nearly any
/// row of a cluster finds its split or its ball, so few are needed.
const PERIOD: usize = 16;
const SPLIT_PHASE: usize = 7;
const BALL_PHASE: usize = 11;
/// 2⁶⁴ over the golden ratio, whose multiples give the starts well separated seeds.
const SEED_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
/// After one C-step, an elemental start goes on only if it is in the best one part in this many of
/// the last `RANKED`.
const PARTS: usize = 3;
const RANKED: usize = 64;
/// MVE's ellipsoids are solved only as precisely as it takes to rank the starts.
const MVE_TOLERANCE: f64 = 5e-2;

/// Makes the starts of these numbers on `set`, and gives the subsets of those that promise well. Each
/// has had two C-steps, which as the paper observes already tell good starts from bad. With
/// `encloses`, they are taken on to local minima of the volume.
pub(super) fn make_batch(
    numbers: Range<usize>,
    set: &Working,
    h: usize,
    encloses: bool,
    seed: u64,
    control: Control,
) -> Result<Vec<Subset>> {
    let splitter = Splitter::new(set, control)?;
    let mut stepper = Stepper::new(set, h, control);
    let mut descent = encloses.then(|| LightDescent::new(set, h, MVE_TOLERANCE, control));
    let mut ranking = Ranking::default();
    let mut subsets = Vec::new();
    for number in numbers {
        let seed = seed ^ (number as u64 + 1).wrapping_mul(SEED_STRIDE);
        let mut rng = fastrand::Rng::with_seed(seed);
        match number % PERIOD {
            SPLIT_PHASE => {
                let side = splitter.majority(&splitter.around(rng.usize(..set.len())), None);
                stepper.start(&ridged_factor(&set.lifted(&side, control)?)?.0)?;
            }
            BALL_PHASE => stepper.start(&ball(set, rng.usize(..set.len())))?,
            _ => {
                stepper.start_from_rows(&elemental(set, &mut rng))?;
                if !ranking.admits(stepper.subset().objective) {
                    continue;
                }
            }
        }
        if let Some(descent) = &mut descent {
            // C-steps pull towards MCD's minima, so only every other start takes the second.
            stepper.descend(number % 2)?;
            subsets.push(descent.concentrate(stepper.subset().clone(), 0)?);
        } else {
            stepper.descend(1)?;
            subsets.push(stepper.subset().clone());
        }
    }
    Ok(subsets)
}

/// The latest objectives after one C-step.
#[derive(Default)]
struct Ranking(VecDeque<f64>);

impl Ranking {
    fn admits(&mut self, objective: f64) -> bool {
        let better = self.0.iter().filter(|&&other| other < objective).count();
        let is_promising = PARTS * better <= self.0.len();
        self.0.push_front(objective);
        self.0.truncate(RANKED);
        is_promising
    }
}

/// n + 1 rows at random: the fewer the rows, the likelier that all are good.
fn elemental(set: &Working, rng: &mut fastrand::Rng) -> Vec<usize> {
    let mut picked = Vec::with_capacity(set.rank() + 1);
    while picked.len() <= set.rank() {
        let row = rng.usize(..set.len());
        if !picked.contains(&row) {
            picked.push(row);
        }
    }
    picked
}

/// Distance from a row in the set's own coordinates, in which the columns have one spread.
fn ball(set: &Working, row: usize) -> Factor {
    let n = set.rank();
    let centre = set.tiles[row / TILE].row(row % TILE).take(n).collect();
    Factor::new(DMatrix::identity(n, n), centre, &[])
}
