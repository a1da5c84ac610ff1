//! Each column less its median, over its Qn: the coordinates in which shrinkage has no units.

use nalgebra::DMatrix;

use super::qn::Spread;
use crate::control::pieces;
use crate::data::rows::Rows;
use crate::robust::frame::FARTHEST;
use crate::{Control, Result};

/// Enough cells to repay handing their columns to a thread.
const CELLS_A_TASK: usize = 1 << 13;

/// The origin and unit of each column.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct Standardization {
    /// The medians.
    pub origins: Vec<f64>,
    /// Qn, over the pairs of values that do not tie. A constant column has 0, and is left out.
    pub units: Vec<f64>,
    /// The greatest share of tied pairs in a column that is not constant.
    pub tied_share: f64,
}

impl Standardization {
    /// From at least two rows.
    pub(crate) fn fit(rows: Rows, control: Control) -> Result<Self> {
        let spread = |j: usize| Spread::of((0..rows.len()).map(|i| rows.get(i, j)));
        let tasks = pieces(0..rows.columns(), CELLS_A_TASK.div_ceil(rows.len()));
        let tasks = control.map(tasks, |task| Ok(task.map(spread).collect::<Vec<_>>()))?;
        let spreads = || tasks.iter().flatten();
        let varying = spreads().filter(|spread| spread.qn > 0.0);
        Ok(Self {
            origins: spreads().map(|spread| spread.median).collect(),
            units: spreads().map(|spread| spread.qn).collect(),
            tied_share: varying.map(|spread| spread.tied_share).fold(0.0, f64::max),
        })
    }

    /// The columns that are not constant.
    pub fn varying(&self) -> impl Iterator<Item = usize> {
        (0..self.units.len()).filter(|&j| self.units[j] > 0.0)
    }

    /// The standardised cells of the [`varying`](Self::varying) columns.
    pub(crate) fn apply(&self, rows: Rows) -> DMatrix<f64> {
        let columns = self.varying().count();
        let mut cells = Vec::with_capacity(rows.len() * columns);
        for j in self.varying() {
            let scores =
                (0..rows.len()).map(|i| (rows.get(i, j) - self.origins[j]) / self.units[j]);
            cells.extend(scores.map(|score| score.clamp(-FARTHEST, FARTHEST)));
        }
        DMatrix::from_vec(rows.len(), columns, cells)
    }
}
