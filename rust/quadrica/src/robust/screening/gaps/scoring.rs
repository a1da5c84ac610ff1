//! Judging a row on the cells that it has: its p-value, and its group.

use nalgebra::{DMatrix, DVector};

use crate::data::rows::Rows;
use crate::error::ensure_size;
use crate::quadratic_form::marginal::Marginal;
use crate::robust::outlier_test::NormalNull;
use crate::robust::screening::groups::{NEAREST_ASIDE, WIDTH_PER_DISTANCE};
use crate::robust::screening::projection::coordinates;
use crate::robust::screening::{Group, Null, OutlierGroups, Seen, Test};
use crate::{Control, Result};

impl Test {
    pub(in crate::robust::screening) fn observed_pvalues(
        &self,
        rows: Rows,
        seen: Seen,
        control: Control,
    ) -> Result<Vec<f64>> {
        let marginals = self.projection.marginals(rows, control)?;
        let rank = self.projection.ellipsoid.rank();
        match self.null {
            // Its training rows were complete, so these are new.
            Null::Normal { rows, .. } => {
                NormalNull { rows, rank }.observed_pvalues(&marginals, None, control)
            }
            Null::Incomplete(ref null) => {
                let columns = &self.projection.columns;
                ensure_size("columns in the null", columns.len(), null.worth.by_column.len())?;
                let has = |i: usize, j: usize| !rows.get(i, columns[j]).is_nan();
                null.pvalues(&marginals, has, seen == Seen::Training, control)
            }
            Null::Pareto(tail) => {
                let pvalue = |row: &Marginal| match row.rank {
                    0 if row.square == 0.0 => 1.0,
                    _ => tail.pvalue(row.carried_to(rank)) / self.share,
                };
                Ok(marginals.iter().map(pvalue).collect())
            }
        }
    }
}

impl OutlierGroups {
    /// Gives each row that has a gap the number of the first group that holds it, if any does.
    pub(in crate::robust::screening) fn assign_incomplete(
        &self,
        rows: Rows,
        marginals: &[Marginal],
        numbers: &mut [Option<usize>],
        control: Control,
    ) -> Result<()> {
        let has_gap = |i: usize| self.bulk.columns.iter().any(|&j| rows.get(i, j).is_nan());
        for (number, group) in self.groups.iter().enumerate().rev() {
            let far = least_along(group).powi(2)..f64::INFINITY;
            let chosen: Vec<usize> = (0..rows.len())
                .filter(|&i| far.contains(&marginals[i].square) && has_gap(i))
                .collect();
            if chosen.is_empty() {
                continue;
            }
            let sources: Vec<usize> = chosen.iter().map(|&i| rows.source(i)).collect();
            let cells = coordinates(rows.select(&sources), &self.bulk.columns, &self.bulk.maps);
            let members = self.holds(group, &cells, control)?;
            let inside = chosen.into_iter().zip(members).filter(|&(_, is_member)| is_member);
            inside.for_each(|(i, _)| numbers[i] = Some(number));
        }
        Ok(())
    }

    /// The rule for complete rows, on the columns that each row has. There the group is nearer to the
    /// bulk, and its edge and its reach come in too. If it is not apart there, it holds no such row.
    fn holds(&self, group: &Group, cells: &DMatrix<f64>, control: Control) -> Result<Vec<bool>> {
        let bulk = &self.bulk.ellipsoid;
        let white = DVector::from_column_slice(&group.center);
        let shift = bulk.root().tr_mul(&white);
        let center = bulk.center() + &shift;
        let squares = |cell: &dyn Fn(usize, f64) -> f64| {
            let moved = cells.map_with_location(|_, j, x| if x.is_nan() { x } else { cell(j, x) });
            bulk.marginals((&moved).into(), control, |row| row.square)
        };
        let from_bulk = squares(&|_, x| x)?;
        let from_group = squares(&|j, x| x - shift[j])?;
        let between = squares(&|j, _| center[j])?;
        let is_member = |i: usize| {
            let distance = between[i].sqrt();
            let along = (from_bulk[i] + between[i] - from_group[i]) / (2.0 * distance);
            let edge = (group.edge * distance / white.norm()).max(least_along(group));
            let reach =
                group.reach - WIDTH_PER_DISTANCE.powi(2) * (white.norm_squared() - between[i]);
            distance >= edge && along >= edge && from_group[i] <= reach
        };
        Ok((0..cells.nrows()).map(is_member).collect())
    }
}

/// The edge comes in no nearer than this. Otherwise an ordinary row that lacks the columns which set
/// the group apart would be in it.
fn least_along(group: &Group) -> f64 {
    group.edge.min(NEAREST_ASIDE)
}
