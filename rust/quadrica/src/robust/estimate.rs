//! From rows to a robust estimate, by way of any exact fit.

use nalgebra::DMatrix;

use super::c_step::RIDGE;
use super::multistart::{Found, search};
use super::reweight::{Reweighted, chi_squared, consistency, reweight};
use super::split::main_body;
use crate::control::pieces;
use crate::data::rows::Rows;
use crate::data::sample::Sample;
use crate::ellipsoid::dual::working::Working;
use crate::ellipsoid::{self, Ellipsoid};
use crate::error::{ensure_memory, ensure_range};
use crate::kernel::tile::{TILE, Tile};
use crate::linalg::triangular::Factor;
use crate::quadratic_form::affine_hull;
use crate::quadratic_form::mahalanobis::Metric;
use crate::quadratic_form::passes::WhiteningPasses;
use crate::{Control, Error, Result};

/// What the chosen rows minimise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// The determinant of their covariance: MCD.
    Determinant,
    /// The volume of the smallest ellipsoid around them: MVE.
    Volume,
}

/// How many rows to choose, and how hard to look.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The least share of the rows. There are never fewer than `(m + n + 1)/2`, the most robust.
    pub coverage: f64,
    /// The number of starts.
    pub starts: usize,
    /// Seeds them.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { coverage: 0.5, starts: 500, seed: 0 }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        ensure_range(
            "coverage",
            self.coverage,
            (0.5..=1.0).contains(&self.coverage),
            "from 0.5 to 1",
        )?;
        ensure_range(
            "starts",
            self.starts as f64,
            (1..=10_000_000).contains(&self.starts),
            "from 1 to 10,000,000",
        )
    }

    /// `h`, for `m` rows of `n` columns.
    pub(super) fn rows_chosen(&self, m: usize, n: usize) -> usize {
        (m + n).div_ceil(2).max((self.coverage * m as f64 - 1e-9).ceil() as usize)
    }
}

impl Criterion {
    /// The β of the chosen rows' own ellipsoid.
    pub(super) fn beta(self) -> f64 {
        f64::from(u8::from(self == Self::Volume))
    }

    /// The objective and the consistency factor of `raw`, which is fitted to `h` of `among` rows.
    pub(super) fn assess(self, raw: &Ellipsoid, h: usize, among: usize) -> (f64, f64) {
        let (rank, share) = (raw.rank() as f64, h as f64 / among as f64);
        match self {
            Self::Determinant => (-2.0 * raw.log_det_q(), consistency(raw.rank(), share)),
            // The edge, at a score of `rank`, is taken to be at that share of normal rows.
            Self::Volume => (
                0.5 * rank * rank.max(1.0).ln() - raw.log_det_q(),
                rank.max(1.0) / chi_squared(raw.rank().max(1), share.min(1.0 - 0.5 / h as f64)),
            ),
        }
    }
}

/// A robust estimate. If the ellipsoids are flat it is an exact fit: the `h` rows lie in a subspace.
#[derive(Clone, Debug)]
pub struct Robust<Subset = Vec<usize>> {
    /// The `h` rows, ascending.
    pub raw_support: Subset,
    /// Their mean and 1/h covariance, or the smallest ellipsoid around them.
    pub raw: Ellipsoid,
    /// What the raw covariance is multiplied by to be consistent for normal data.
    pub consistency: f64,
    /// `ln det` of the raw covariance for MCD, and the sum of the logarithms of the semi-axes for
    /// MVE. For an exact fit it is taken within the subspace.
    pub objective: f64,
    /// The number of starts, or of subsets if all were tried.
    pub starts: usize,
    /// How many of the starts were seen to end at these rows.
    pub agreeing: usize,
    /// Whether every subset was tried.
    pub exhaustive: bool,
    /// The estimate from all the rows that are not outliers.
    pub reweighted: Reweighted<Subset>,
}

impl Robust {
    #[cfg(feature = "distributed")]
    pub(super) fn of<New>(self, raw_support: New, reweighted: Reweighted<New>) -> Robust<New> {
        let Self { raw, consistency, objective, starts, agreeing, exhaustive, .. } = self;
        Robust {
            raw_support,
            raw,
            consistency,
            objective,
            starts,
            agreeing,
            exhaustive,
            reweighted,
        }
    }
}

/// The MCD or MVE estimate.
pub fn fit(rows: Rows, criterion: Criterion, options: Options, control: Control) -> Result<Robust> {
    let (m, n) = (rows.len(), rows.columns());
    rows.ensure_not_empty()?;
    options.check()?;
    rows.check(control)?;
    if m < n + 2 {
        return Err(Error::TooFewRows { rows: m, columns: n, needed: n + 2 });
    }
    ensure_memory((m * (n + 12) + 200 * n * n) as f64, || {
        format!("a robust fit to {m} rows of {n} columns")
    })?;
    let h = options.rows_chosen(m, n);

    // Each pass either narrows the rows to a subspace, or finds a frame that thin rows are round in.
    let (every, mut among): (Vec<usize>, Vec<usize>) = ((0..n).collect(), (0..m).collect());
    let (mut frame, mut reframed) = (robust_frame(rows), false);
    let (support, found, all) = loop {
        let all = framed(rows.select(&among), &frame, control)?;
        let found = search(&all, h, criterion, options, control)?;
        let support: Vec<usize> = among
            .iter()
            .zip(&found.subset.members)
            .filter(|pair| *pair.1 > 0.0)
            .map(|pair| *pair.0)
            .collect();
        let factor = &found.subset.factor;
        let ridged = factor.thinness() < 1e3 * RIDGE.sqrt()
            || (0..factor.rank()).any(|j| factor.upper()[(j, j)].powi(2) < 1e6 * RIDGE * h as f64);
        if !ridged {
            break (support, found, all);
        }
        let chosen = Sample::of(rows, support.clone(), None);
        let mut own = affine_hull::whitening(&chosen, &every, control)?;
        if own.rank() == 0 || (own.rank() >= frame.rank() && std::mem::replace(&mut reframed, true))
        {
            break (support, found, all);
        }
        let mut scores = vec![0.0; m];
        chosen.admit_to(&mut own, control)?;
        own.score(rows, &mut scores, control)?;
        among = (0..m).filter(|&i| scores[i].is_finite()).collect();
        frame = own;
    };

    let chosen = Sample::of(rows, support.clone(), None);
    let raw = ellipsoid::Solver::new(&chosen, &every, control)?
        .path(&[criterion.beta()], Default::default(), control.quiet(), |fit| Ok(fit.ellipsoid))?
        .remove(0);
    let (objective, consistency) = criterion.assess(&raw, h, among.len());
    let mut reweighted = reweight(rows, &support, control)?;
    if raw.rank() == all.rank() {
        reweighted = without_clusters(rows, &among, &all, h, reweighted, control)?;
    }
    let Found { starts, agreeing, exhaustive, .. } = found;
    Ok(Robust {
        raw_support: support,
        raw,
        consistency,
        objective,
        starts,
        agreeing,
        exhaustive,
        reweighted,
    })
}

/// Looks for a cluster that the `h` rows took in, and if the main body grows without it, takes that.
/// `all` holds the rows at `among`.
fn without_clusters(
    rows: Rows,
    among: &[usize],
    all: &Working,
    h: usize,
    mut best: Reweighted,
    control: Control,
) -> Result<Reweighted> {
    for everything in [true, false, false] {
        let mut is_in = vec![false; rows.len()];
        best.support.iter().for_each(|&i| is_in[i] = true);
        let seen: Vec<usize> =
            (0..among.len()).filter(|&at| everything || is_in[among[at]]).collect();
        let Some(body) = main_body(all, &seen, control)? else { continue };
        let cut_off = (0..among.len()).filter(|&at| body[at] == 0.0 && is_in[among[at]]).count();
        let start: Vec<usize> = (0..among.len())
            .filter(|&at| body[at] > 0.0 && is_in[among[at]] | (best.support.len() - cut_off < h))
            .map(|at| among[at])
            .collect();
        if cut_off > 1 && start.len() >= h {
            let grown = reweight(rows, &start, control)?;
            let dropped = best.support.len() - grown.support.iter().filter(|&&i| is_in[i]).count();
            if 2 * dropped > cut_off && grown.ellipsoid.rank() == best.ellipsoid.rank() {
                best = grown;
            }
        }
    }
    Ok(best)
}

/// Each column less its median, over its median deviation, which no outlier can distort.
fn robust_frame(rows: Rows) -> Metric {
    let (n, step) = (rows.columns(), rows.len().div_ceil(1001));
    let (mut origin, mut upper) = (vec![0.0; n], DMatrix::zeros(n, n));
    for j in 0..n {
        let mut values: Vec<f64> = (0..rows.len()).step_by(step).map(|i| rows.get(i, j)).collect();
        let median =
            |values: &mut [f64]| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        origin[j] = median(&mut values);
        let mut deviations: Vec<f64> =
            values.iter().map(|x| (x - origin[j]).abs()).filter(|&d| d > 0.0).collect();
        if deviations.is_empty() {
            deviations.push(
                (0..rows.len())
                    .map(|i| (rows.get(i, j) - origin[j]).abs())
                    .fold(f64::MIN_POSITIVE, f64::max),
            );
        }
        upper[(j, j)] = median(&mut deviations);
    }
    Metric::new((0..n).collect(), origin, Factor::new(upper, vec![0.0; n], &[]))
}

/// The rows `(z, 1)` in the frame's coordinates, with the farthest brought in so that squares fit.
fn framed(rows: Rows, frame: &Metric, control: Control) -> Result<Working> {
    let (rank, read) = (frame.rank(), frame.columns().len());
    let tasks = control.map(pieces(0..rows.len(), 16 * TILE), |task| {
        let tiles = pieces(task, TILE).map(|range| {
            let mut tile = Tile::new(range.len(), read + 1);
            frame.whiten(rows, range, &mut tile);
            for j in 0..rank {
                tile.column_mut(j)
                    .iter_mut()
                    .for_each(|z| *z = if z.is_nan() { 1e60 } else { z.clamp(-1e60, 1e60) });
            }
            tile.column_mut(rank).fill(1.0);
            tile.reset(tile.len());
            tile.truncated(rank + 1)
        });
        Ok(tiles.collect::<Vec<_>>())
    })?;
    Ok(Working::alone(tasks.into_iter().flatten().collect()))
}
