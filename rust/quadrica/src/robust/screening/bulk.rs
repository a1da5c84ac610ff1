//! The bulk of a sample: its robust estimate, the groups apart from it, and whether it is normal.

use super::adapted::{Null, Test};
use super::groups::OutlierGroups;
use super::projection::{Projection, coordinates};
use crate::data::rows::Rows;
use crate::robust::estimate::{self, Criterion, Model, Options};
use crate::robust::normality::{BEYOND_CUTOFF, cutoff, is_contradicted};
use crate::robust::reweight::hotelling;
use crate::{Control, Result};

/// The starts of a search on some of the columns. It only has to find the bulk.
const STARTS: usize = 100;
/// More far rows than this share, and this many more, are too many to be outliers...
const MANY_SHARE: f64 = 0.11;
const MANY_BEYOND_SHARE: f64 = 1.25;
/// ...if they trail off from the bulk: out to this multiple of its radius they are, on a logarithmic
/// scale, at least this share as dense as between their quartiles.
const TRAILING_RADIUS: f64 = 1.35;
const TRAILING_DENSITY: f64 = 1.0 / 3.0;

pub(super) struct Bulk {
    pub projection: Projection,
    /// The number of rows in the estimate.
    pub support: usize,
    /// The sample's squared distances.
    pub squares: Vec<f64>,
    pub groups: Option<OutlierGroups>,
    pub is_normal: bool,
}

impl Bulk {
    pub fn new(
        sample: Rows,
        projection: Projection,
        support: usize,
        control: Control,
    ) -> Result<Self> {
        let squares = projection.squared_distance(sample, control)?;
        let cells = coordinates(sample, &projection.columns, &[]);
        let (groups, is_contradicted) = control.join(
            || OutlierGroups::find(sample, &projection, &squares, control),
            || is_contradicted((&cells).into(), &projection.ellipsoid, support, control),
        );
        let mut bulk = Self { projection, support, squares, groups: groups?, is_normal: false };
        bulk.is_normal = !is_contradicted? && !bulk.trails_off(sample, control)?;
        Ok(bulk)
    }

    /// By a search of its own on these `columns`, if there are any.
    pub fn fit(sample: Rows, columns: Vec<usize>, control: Control) -> Result<Option<Self>> {
        if columns.is_empty() {
            return Ok(None);
        }
        let cells = coordinates(sample, &columns, &[]);
        let options = Options { starts: STARTS, model: Model::Normal, ..Options::default() };
        let found =
            estimate::fit((&cells).into(), Criterion::Determinant, options, control.quiet())?;
        let projection = Projection::as_given(columns, found.reweighted.ellipsoid);
        Self::new(sample, projection, found.reweighted.support.len(), control).map(Some)
    }

    /// Whether the estimate is only the densest part of one wide cloud: many rows lie beyond it, in
    /// no group, and with no gap before them.
    fn trails_off(&self, sample: Rows, control: Control) -> Result<bool> {
        let rank = self.projection.ellipsoid.rank();
        if rank == 0 || self.support <= rank {
            return Ok(false);
        }
        let edge = cutoff(rank);
        let numbers = match &self.groups {
            Some(groups) => groups.assign(sample, control)?,
            None => vec![None; sample.len()],
        };
        let loose = self.squares.iter().zip(numbers).filter(|(_, number)| number.is_none());
        let far = loose.filter(|&(&square, _)| square > edge && square.is_finite());
        let mut logs: Vec<f64> = far.map(|(square, _)| 0.5 * (square / edge).ln()).collect();
        let count = logs.len();
        if count as f64 <= MANY_SHARE * sample.len() as f64 + MANY_BEYOND_SHARE {
            return Ok(false);
        }
        logs.sort_unstable_by(f64::total_cmp);
        // In a small sample, a row outside the estimate is farther than one like it inside.
        let outside_edge = hotelling(self.support, rank, BEYOND_CUTOFF);
        let width = TRAILING_RADIUS.ln();
        let shell = width + 0.5 * (outside_edge / edge).ln();
        let trailing = logs.partition_point(|&log| log <= shell) as f64 / width;
        let typical = 0.5 * count as f64 / (logs[3 * count / 4] - logs[count / 4]).max(width);
        // If rows are repeated, the estimate rests on fewer than it seems to, and is far too tight.
        let are_repeated = 2 * logs.chunk_by(|a, b| a == b).count() <= count;
        Ok(trailing >= TRAILING_DENSITY * typical || are_repeated)
    }

    /// The normal test, for a bulk that was fitted to the sample itself.
    pub fn normal_test(mut self) -> Test {
        let reach = *self.squares.select_nth_unstable_by(self.support - 1, f64::total_cmp).1;
        let null = Null::Normal { rows: self.support, reach };
        Test { projection: self.projection, null, share: 1.0 }
    }
}
