//! Finding a cluster of outliers by the direction that splits it from the rest.
//!
//! With many columns, hardly any random subset misses a large cluster. And a tight one can shrink a
//! subset so much that the true minimum includes it. But among whitened rows, the direction of any
//! row of the cluster shows it, and two-means along that direction settles on it. This is projection
//! pursuit, and one direction costs `O(k n)` on `k` rows.

use nalgebra::{DMatrix, DVector};

use super::c_step::{coordinates, ridged_factor};
use crate::ellipsoid::dual::working::Working;
use crate::kernel::simd::{add_scaled, dot, sum};
use crate::linalg::triangular::Factor;
use crate::{Control, Result};

/// Rounds of two-means. A split that is plain enough to matter has settled by then.
const TWO_MEANS_ROUNDS: usize = 3;
/// A cluster is looked for among this many rows, and `SAMPLE_ROWS_PER_COLUMN` more for each column:
/// enough that chance alone gives no clear split.
const SAMPLE_ROWS: usize = 200;
const SAMPLE_ROWS_PER_COLUMN: usize = 20;
/// The rows whose directions are tried. They miss a cluster of a tenth of the rows 1.5% of the time.
const DIRECTIONS: usize = 40;
/// The clarity that means two groups. Halving a normal law gives 2/π, and a uniform one 3/4.
const CLEAR: f64 = 0.8;

/// Rows in coordinates in which they have mean 0 and scatter I.
pub(super) struct Splitter {
    whitening: Factor,
    z: DMatrix<f64>,
}

/// A hyperplane, and the share of the variance across it that lies between its two sides.
pub(super) struct Split {
    direction: DVector<f64>,
    threshold: f64,
    pub clarity: f64,
}

fn whitened(set: &Working, whitening: &Factor) -> DMatrix<f64> {
    let tiles = coordinates(set, &(0..set.len()).collect::<Vec<_>>(), whitening);
    let mut cells = Vec::with_capacity(set.len() * set.rank());
    for j in 0..set.rank() {
        tiles.iter().for_each(|tile| cells.extend_from_slice(tile.column(j)));
    }
    DMatrix::from_vec(set.len(), set.rank(), cells)
}

/// Each row's coordinate along `direction`.
fn along(z: &DMatrix<f64>, direction: &DVector<f64>) -> Vec<f64> {
    let mut along = vec![0.0; z.nrows()];
    let columns = z.as_slice().chunks_exact(z.nrows());
    columns.zip(direction).for_each(|(column, &scale)| add_scaled(&mut along, scale, column));
    along
}

impl Splitter {
    pub fn new(set: &Working, control: Control) -> Result<Self> {
        let whitening = ridged_factor(&set.lifted(&vec![1.0; set.len()], control)?)?.0;
        Ok(Self { z: whitened(set, &whitening), whitening })
    }

    /// The split that grows from one row.
    pub fn around(&self, row: usize) -> Split {
        self.grow(row, TWO_MEANS_ROUNDS)
    }

    fn grow(&self, row: usize, rounds: usize) -> Split {
        let direction = self.z.row(row).transpose();
        let len = self.z.nrows() as f64;
        let mut split =
            Split { threshold: 0.5 * direction.norm_squared(), direction, clarity: 0.0 };
        for _ in 0..rounds {
            let mut beyond = along(&self.z, &split.direction);
            beyond.iter_mut().for_each(|x| *x = if *x > split.threshold { 1.0 } else { 0.0 });
            let count = sum(&beyond);
            let columns = self.z.as_slice().chunks_exact(beyond.len());
            let direction = DVector::from_vec(columns.map(|z| dot(z, &beyond)).collect());
            if count == 0.0 || count == len {
                break;
            }
            // The two sides' means along the direction are its square over `count`, and minus that
            // over the rest.
            let square = direction.norm_squared();
            let rest = len - count;
            split = Split {
                direction,
                threshold: 0.5 * square * (1.0 / count - 1.0 / rest),
                clarity: square * len / (count * rest),
            };
        }
        split
    }

    /// The clearest of the splits that grow for `rounds` from each of the first `count` rows.
    pub fn clearest(&self, count: usize, rounds: usize) -> Split {
        let splits = (0..self.z.nrows().min(count)).map(|row| self.grow(row, rounds));
        splits.max_by(|a, b| a.clarity.total_cmp(&b.clarity)).expect("there is a row")
    }

    /// 1 for each row of `set` on the split's more populous side, and 0 for the others.
    pub fn majority(&self, split: &Split, set: Option<&Working>) -> Vec<f64> {
        let along = set.map_or_else(
            || along(&self.z, &split.direction),
            |set| along(&whitened(set, &self.whitening), &split.direction),
        );
        let most = 2 * along.iter().filter(|&&x| x > split.threshold).count() > along.len();
        along.iter().map(|&x| f64::from(u8::from((x > split.threshold) == most))).collect()
    }
}

/// The main body of the rows, if those at `among` plainly fall into two groups.
pub(super) fn main_body(
    all: &Working,
    among: &[usize],
    control: Control,
) -> Result<Option<Vec<f64>>> {
    let mut sample = among.to_vec();
    let mut rng = fastrand::Rng::with_seed(0);
    let size = sample.len().min(SAMPLE_ROWS + SAMPLE_ROWS_PER_COLUMN * all.rank());
    (0..size).for_each(|at| sample.swap(at, rng.usize(at..among.len())));
    let splitter = Splitter::new(&Working::alone(all.gather(&sample[..size])), control)?;
    let split = splitter.clearest(DIRECTIONS, TWO_MEANS_ROUNDS);
    Ok((split.clarity > CLEAR).then(|| splitter.majority(&split, Some(all))))
}
