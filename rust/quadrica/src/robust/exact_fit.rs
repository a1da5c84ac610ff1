//! Looking for `h` rows in one hyperplane, which is an exact fit.
//!
//! The determinant is 0 there, but C-steps may not arrive: a start must be almost free of other rows,
//! and a subsample may hold less than its share of the hyperplane. Even then, the ridge keeps a flat
//! subset's determinant above 0, so a compact one can outrank it. So two more searches are made, and
//! what they find is not ranked.
//!
//! - [`in_one_column`] counts the commonest value of each column. It cannot miss.
//! - [`in_hyperplane`] seeks the normal of an oblique hyperplane, as a direction along which many
//!   rows are at 0. [Projection pursuit](super::pursuit) improves many random directions, and the
//!   best are made exact by iteratively reweighted least squares. This can miss, as any quick method
//!   must: the problem is NP-hard (Khachiyan, 1995).

use nalgebra::{DMatrix, DVector};

use super::c_step::{Subset, concentrate, coordinates, ridged_factor};
use super::estimate::Options;
use super::pursuit::{Plan, pursue};
use super::split::Splitter;
use crate::control::pieces;
use crate::ellipsoid::dual::working::{Working, score_tiles};
use crate::kernel::selection::cutoff;
use crate::kernel::simd::{add_scaled, sum};
use crate::kernel::tile::{TILE, Tile};
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// C-steps that choose `h` rows within a hyperplane. The search is made again there, so few do.
const CHOOSING_STEPS: usize = 2;
/// Iterations of Tyler's estimate. It only conditions the pursuit, so it need not converge.
const TYLER_ITERATIONS: usize = 6;
/// For each hundred starts, the pursuit tries this many directions for each column. With many columns
/// it seldom succeeds, so there are at most `DIRECTION_WORK / n²`.
const DIRECTIONS_PER_COLUMN: usize = 3;
const DIRECTION_WORK: usize = 80_000;
/// The directions that advance together, as one task. The best of each block is made exact.
const BLOCK: usize = 32;
/// The blocks take these plans in turn.
const PLANS: [Plan; 3] = [Plan::CENTRAL, Plan::ASIDE, Plan::CENTRAL];
/// One split is tried for this many directions. Its sides may touch, so it takes many rounds.
const DIRECTIONS_PER_SPLIT: usize = 3;
const SPLIT_ROUNDS: usize = 10;
/// Reweighting takes its scale from this share of the rows that the hyperplane should hold, beyond
/// the `n + 1` that any can. So a subsample may hold much less than its share.
const TRUSTED_SHARE: f64 = 0.6;
/// Near a hyperplane the scale falls faster and faster. Reweighting gives up when `PATIENCE`
/// iterations have not brought its square under this share of the least so far.
const PROGRESS: f64 = 0.8;
const PATIENCE: usize = 3;
/// A row is in a hyperplane if its squared residual is under this share of its squared length. That
/// leaves the cells half their digits, and the caller tells what is flat from what is only thin.
const FLAT: f64 = 1e-16;
/// Normals are the same if their cosine is within this of 1.
const SAME_NORMAL: f64 = 1e-10;
/// Added to the weighted moments of rows whose plain moments are I, so that they have a factor.
const RIDGE: f64 = 1e-14;
/// Inverse iterations that find the thinnest direction of a subset.
const INVERSE_ITERATIONS: usize = 4;

/// `h` rows that share their value in one column, if there are so many.
pub(super) fn in_one_column(all: &Working, h: usize, control: Control) -> Result<Option<Subset>> {
    for j in 0..all.rank() {
        control.check()?;
        let values = || all.tiles.iter().flat_map(|tile| tile.column(j).iter().copied());
        let common = majority(values());
        if values().filter(|&value| value == common).count() >= h {
            let tied = values().enumerate().filter(|&(_, value)| value == common);
            let rows: Vec<usize> = tied.map(|(i, _)| i).collect();
            return choose_among(all, h, &rows, control).map(Some);
        }
    }
    Ok(None)
}

/// The value that over half of them have, if one does, by the vote of Boyer and Moore.
fn majority(values: impl Iterator<Item = f64>) -> f64 {
    let vote = |(leader, lead): (u64, isize), value: f64| {
        // Adding 0 makes the two zeros one.
        let bits = (value + 0.0).to_bits();
        let leader = std::hint::select_unpredictable(lead == 0, bits, leader);
        (leader, lead + 2 * isize::from(bits == leader) - 1)
    };
    f64::from_bits(values.fold((0, 0), vote).0)
}

/// A compact `h` of the rows at `rows`.
fn choose_among(all: &Working, h: usize, rows: &[usize], control: Control) -> Result<Subset> {
    let part = Working::alone(all.gather(rows));
    let chosen = concentrate(&part, h, &Factor::identity(all.rank()), CHOOSING_STEPS, control)?;
    let mut members = vec![0.0; all.len()];
    rows.iter().zip(&chosen.members).for_each(|(&i, &member)| members[i] = member);
    Ok(Subset { members, ..chosen })
}

/// `h` rows in a hyperplane, if one is found in `sample`. `rival` is the best
/// ellipsoid so far.
pub(super) fn in_hyperplane(
    all: &Working,
    h: usize,
    sample: &Working,
    rival: &Factor,
    options: Options,
    control: Control,
) -> Result<Option<Subset>> {
    let n = all.rank();
    let expected = (h * sample.len() / all.len()).max(n + 1);
    let trusted = n + 1 + (TRUSTED_SHARE * (expected - n - 1) as f64).ceil() as usize;
    let sphere = Sphere::new(sample, trusted, control.serial())?;
    let per_hundred = (DIRECTIONS_PER_COLUMN * n).min(DIRECTION_WORK / (n * n));
    let directions = (options.starts * per_hundred).div_ceil(100);
    let splits = 1 + directions / DIRECTIONS_PER_SPLIT;
    let rough = sphere.y.clone().cast::<f32>();
    let (from_subsets, pursued) = control.join(
        || sphere.normals_of_subsets(sample, rival, expected, splits),
        || {
            let blocks = pieces(0..directions, BLOCK).zip(PLANS.into_iter().cycle());
            control.map(blocks, |(block, plan)| {
                let mut rng = fastrand::Rng::with_seed(options.seed ^ block.start as u64);
                Ok(sphere.make_exact(pursue(&rough, block.len(), plan, &mut rng)))
            })
        },
    );
    let mut tried: Vec<DVector<f64>> = Vec::new();
    for normal in from_subsets?.into_iter().chain(pursued?).flatten() {
        if tried.iter().all(|other| 1.0 - other.dot(&normal).abs() > SAME_NORMAL) {
            let rows = sphere.rows_on(all, &normal);
            if rows.len() >= h {
                return choose_among(all, h, &rows, control).map(Some);
            }
            tried.push(normal);
        }
    }
    Ok(None)
}

/// Rows `(z, 1)`, each scaled to about the same length, in coordinates where their moments are I.
/// A hyperplane still holds the same rows, and neither far rows nor a tight core can dominate.
struct Sphere<'a> {
    whitening: Factor,
    /// The last coordinate of a row before it is scaled.
    constant: f64,
    y: DMatrix<f64>,
    /// The same in tiles.
    tiles: Vec<Tile>,
    /// How many rows set the scale of the residuals.
    trusted: usize,
    control: Control<'a>,
}

impl<'a> Sphere<'a> {
    /// By the iteration for Tyler's estimate of shape (1987).
    fn new(sample: &Working, trusted: usize, control: Control<'a>) -> Result<Self> {
        let n = sample.rank();
        let mut whitening = Factor::identity(n);
        let mut weights = vec![0.0; sample.len()];
        let mut total = 1.0;
        for _ in 0..TYLER_ITERATIONS {
            sample.score(&whitening, &mut weights, control)?;
            weights.iter_mut().for_each(|score| *score = (1.0 + total * *score).recip());
            total = sum(&weights);
            whitening = ridged_factor(&sample.lifted(&weights, control)?)?.0;
        }
        let constant = total.sqrt().recip();
        let mut tiles = coordinates(sample, &(0..sample.len()).collect::<Vec<_>>(), &whitening);
        for (tile, weights) in tiles.iter_mut().zip(weights.chunks(TILE)) {
            tile.column_mut(n).fill(constant);
            let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
            tile.weigh(&tile.clone(), &roots);
        }
        let y = DMatrix::from_fn(sample.len(), n + 1, |i, j| tiles[i / TILE].column(j)[i % TILE]);
        Ok(Self { whitening, constant, y, tiles, trusted, control })
    }

    /// The hyperplanes, if any, that grow from subsets. If the rows off a hyperplane are compact,
    /// `rival` holds them, and what it leaves out is in the hyperplane. If they are to one side of it,
    /// one of `splits` may part them from it.
    fn normals_of_subsets(
        &self,
        sample: &Working,
        rival: &Factor,
        h: usize,
        splits: usize,
    ) -> Result<Vec<Option<DVector<f64>>>> {
        let inside = concentrate(sample, h, rival, 1, self.control)?.members;
        let splitter = Splitter::new(sample, self.control)?;
        let side = splitter.majority(&splitter.clearest(splits, SPLIT_ROUNDS), None);
        let others = |members: &[f64]| members.iter().map(|member| 1.0 - member).collect();
        let subsets = [others(&inside), others(&side), inside, side];
        Ok(subsets.iter().map(|members| self.make_exact(self.thinnest(members)?)).collect())
    }

    /// The direction in which `members` vary least.
    fn thinnest(&self, members: &[f64]) -> Option<DVector<f64>> {
        let factor = self.factor(members)?;
        let start = DVector::repeat(self.y.ncols(), 1.0);
        (0..INVERSE_ITERATIONS).try_fold(start, |normal, _| inverse_iteration(&factor, &normal))
    }

    /// Reweights the rows by their residuals until the trusted ones are in a hyperplane, and gives
    /// its normal. As in a C-step, each row's residual is taken as if the row were left out.
    fn make_exact(&self, mut normal: DVector<f64>) -> Option<DVector<f64>> {
        let rows = self.y.nrows();
        let mut z = Tile::new(rows, self.y.ncols());
        let mut leverages = vec![0.0; rows];
        let mut weights = vec![0.0; rows];
        let mut least = f64::INFINITY;
        let mut idle = 0;
        // A cancelled call is ended by the next check that can give an error.
        while idle < PATIENCE && self.control.check().is_ok() {
            let mut squares = vec![0.0; rows];
            let columns = self.y.as_slice().chunks_exact(rows);
            columns
                .zip(&normal)
                .for_each(|(column, &scale)| add_scaled(&mut squares, scale, column));
            for ((residual, weight), leverage) in squares.iter_mut().zip(&weights).zip(&leverages) {
                *residual = (*residual / (1.0 - weight * leverage)).powi(2);
            }
            let scale = cutoff(&squares, self.trusted, &mut Vec::new()).max(f64::MIN_POSITIVE);
            idle = if scale < PROGRESS * least { 0 } else { idle + 1 };
            least = least.min(scale);
            weights.iter_mut().zip(&squares).for_each(|(u, square)| *u = scale / (scale + square));
            let factor = self.factor(&weights)?;
            score_tiles(&self.tiles, &factor, &mut z, &mut leverages);
            normal = inverse_iteration(&factor, &normal)?;
            // The squared residuals add up to 1.
            if scale * (rows as f64) < FLAT {
                return Some(normal);
            }
        }
        None
    }

    /// The Cholesky factor of the rows' weighted moments.
    fn factor(&self, weights: &[f64]) -> Option<Factor> {
        let d = self.y.ncols();
        let mut moments = DMatrix::from_diagonal_element(d, d, RIDGE);
        let mut weighted = Tile::new(weights.len(), d);
        for (tile, weights) in self.tiles.iter().zip(weights.chunks(TILE)) {
            weighted.weigh(tile, weights);
            tile.add_gram(&weighted, &mut moments);
        }
        let mut factor = Factor::identity(d);
        factor.refit(|i, j| moments[(i, j)], |_| 0.0).map(|()| factor)
    }

    /// The rows of `all` that are in the hyperplane.
    fn rows_on(&self, all: &Working, normal: &DVector<f64>) -> Vec<usize> {
        let n = all.rank();
        let mut z = Tile::new(all.len(), n);
        let mut residuals = [[0.0; TILE]];
        let mut squares = [0.0; TILE];
        let mut rows = Vec::new();
        for (at, tile) in all.tiles.iter().enumerate() {
            z.solve_from(tile, None, &self.whitening);
            z.squared_norms(0..n, 1.0, &mut squares[..tile.len()]);
            z.linear(&normal.as_slice()[..n], &[normal[n] * self.constant], &mut residuals);
            let length = |i: usize| squares[i] + self.constant.powi(2);
            let on = (0..tile.len()).filter(|&i| residuals[0][i].powi(2) < FLAT * length(i));
            rows.extend(on.map(|i| at * TILE + i));
        }
        rows
    }
}

/// `normal`, moved towards the least eigenvector of the matrix that has this factor.
fn inverse_iteration(factor: &Factor, normal: &DVector<f64>) -> Option<DVector<f64>> {
    let half = factor.upper().tr_solve_upper_triangular(normal)?;
    factor.upper().solve_upper_triangular(&half)?.try_normalize(0.0)
}
