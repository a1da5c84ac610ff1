//! Scores for single cells, sorted into pools whose tails are alike.
//!
//! A column is too short to show its own tail, but many columns together are not. Those that are
//! clearly skewed pool their long sides, and their short sides; the others pool both sides.
//! But where most columns are skewed, the others may only have hidden it, and join the long sides.

use nalgebra::DMatrix;

use crate::linalg::columns::{columns_of, row_sums};

/// The mean absolute value of a standard normal variable: `√(2/π)`.
const MEAN_ABSOLUTE: f64 = 0.797_884_560_802_865_4;
/// The variance of the skewness of `m` normal values is about this over `m`.
const SKEWNESS_VARIANCE: f64 = 6.0;

pub(super) const POOLS: usize = 3;
const LONG: usize = 0;
const SHORT: usize = 1;
const SYMMETRIC: usize = 2;

/// How one column's cells are scored.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
enum Skew {
    /// The column is not a measurement, so no single cell of it is an outlier.
    Unscored,
    /// It is skewed by less than a standard error.
    Unclear,
    Left,
    Right,
}

/// In a normal column the skewness is independent of the mean and the variance, so a new cell's score
/// has Student's law whichever pool it goes to.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub(super) struct CellScoring {
    /// For each column, what turns a new cell's deviation from the mean into a `t` score.
    pub weights: Vec<f64>,
    skews: Vec<Skew>,
    is_mostly_skewed: bool,
}

impl CellScoring {
    /// From centred columns that are not constant, and whether each is a measurement. A fit to part
    /// of some rows has the same pools as that to the `whole`.
    pub fn fit(
        deviations: &DMatrix<f64>,
        is_measurement: impl Iterator<Item = bool>,
        whole: Option<&Self>,
    ) -> Self {
        let m = deviations.nrows() as f64;
        let describe = |(column, is_measurement): (&[f64], bool)| {
            let variance = column.iter().map(|x| x * x).sum::<f64>() / m;
            let skewness = column.iter().map(|x| x * x * x).sum::<f64>() / m / variance.powf(1.5);
            let skew = match skewness {
                _ if !is_measurement => Skew::Unscored,
                _ if skewness * skewness < SKEWNESS_VARIANCE / m => Skew::Unclear,
                ..0.0 => Skew::Left,
                _ => Skew::Right,
            };
            ((variance * (m + 1.0) / (m - 1.0)).sqrt().recip(), skew)
        };
        let (weights, skews): (Vec<f64>, Vec<Skew>) =
            columns_of(deviations).zip(is_measurement).map(describe).unzip();
        let skewed = skews.iter().filter(|skew| matches!(skew, Skew::Left | Skew::Right)).count();
        let unclear = skews.iter().filter(|skew| matches!(skew, Skew::Unclear)).count();
        let is_mostly_skewed = whole.map_or(skewed > unclear, |whole| whole.is_mostly_skewed);
        Self { weights, skews, is_mostly_skewed }
    }

    /// The pools of a column's cells under its mean, and over it.
    fn pools(&self, skew: Skew) -> Option<[usize; 2]> {
        match skew {
            Skew::Unscored => None,
            Skew::Unclear if self.is_mostly_skewed => Some([LONG, LONG]),
            Skew::Unclear => Some([SYMMETRIC, SYMMETRIC]),
            Skew::Left => Some([LONG, SHORT]),
            Skew::Right => Some([SHORT, LONG]),
        }
    }

    /// The pool of a cell that is this far from the mean of column `j`.
    pub fn pool(&self, j: usize, deviation: f64) -> Option<usize> {
        self.pools(self.skews[j]).map(|pools| pools[usize::from(deviation > 0.0)])
    }

    pub fn is_sound(&self, columns: usize) -> bool {
        self.weights.len() == columns
            && self.skews.len() == columns
            && self.weights.iter().all(|weight| weight.is_finite())
    }

    /// How many sides of columns each pool has.
    pub fn sides(&self) -> [usize; POOLS] {
        let mut sides = [0; POOLS];
        self.skews
            .iter()
            .filter_map(|&skew| self.pools(skew))
            .flatten()
            .for_each(|pool| sides[pool] += 1);
        sides
    }

    /// Calls `visit` with the row, the pool and the absolute score of each cell. A score is reduced
    /// if the rest of its row is far out too: such a row is for the other tests to judge.
    pub fn each_score(&self, deviations: &DMatrix<f64>, mut visit: impl FnMut(usize, usize, f64)) {
        let score = |j: usize, deviation: f64| match self.skews[j] {
            Skew::Unscored => 0.0,
            _ => deviation.abs() * self.weights[j],
        };
        let totals = row_sums(deviations, score);
        let scored = self.skews.iter().filter_map(|&skew| self.pools(skew)).count();
        let usual_total = MEAN_ABSOLUTE * (scored.max(2) - 1) as f64;
        for (j, column) in columns_of(deviations).enumerate() {
            for (i, &deviation) in column.iter().enumerate() {
                let Some(pool) = self.pool(j, deviation) else { continue };
                let own = score(j, deviation);
                let rest = (totals[i] - own) / usual_total;
                visit(i, pool, own / rest.max(1.0));
            }
        }
    }
}
