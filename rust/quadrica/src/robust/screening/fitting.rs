//! Deciding whether the normal test stands, and fitting the adapted one if it does not.

use nalgebra::DMatrix;

use super::adapted::{Adapted, Null, Test};
use super::bulk::Bulk;
use super::columns::{Range, Ties, Treatment};
use super::groups::OutlierGroups;
use super::normal_scores::{NormalScores, tied_variance};
use super::pareto::ParetoTail;
use super::projection::{Projection, coordinates};
use super::ranking;
use super::trimmed::Trimming;
use super::wild::ordinary_range;
use crate::data::rows::Rows;
use crate::error::ensure_size;
use crate::quadratic_form::ellipsoid::Ellipsoid;
use crate::robust::estimate::Model;
use crate::robust::rounding::sorted_column;
use crate::{Control, Result};

/// A longer table is sampled. This many rows fix a tail's index to about 1%.
pub const MOST_ROWS: usize = 20_000;
/// Rows off an exact fit are outliers if they are no more than this many, or this share. With more,
/// a column that is mostly one value is just that kind of column.
const FEW_ROWS: usize = 5;
const FEW_SHARE: f64 = 0.01;
/// The estimate in normal scores rests on this share of the rows. Their tails are short already.
const SCORES_COVERAGE: f64 = 0.95;
const SCORES_STEPS: usize = 4;
/// Its correlations are shrunk by the number of columns a row, and by at least this.
const LEAST_SHRINKAGE: f64 = 0.01;
/// The share of false flags that the distance in the columns as given may raise.
const AS_GIVEN_SHARE: f64 = 0.1;

/// What [`screen`] found.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct Screening {
    /// Compact groups of rows that lie apart from the bulk, if there are any.
    pub groups: Option<OutlierGroups>,
    /// What replaces the normal test, unless that stands.
    pub adaptation: Option<Adaptation>,
}

/// What replaces the normal test and its estimate.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct Adaptation {
    /// Gives p-values.
    pub test: Adapted,
    /// Ranks the rows, on all the columns as given.
    pub ellipsoid: Ellipsoid,
    /// The greatest squared distance of the rows that it rests on.
    pub reach: f64,
}

/// The rows of a table of `m` that [`screen`] reads: all, or one at random from each equal stretch.
pub fn sampled_rows(m: usize) -> Vec<usize> {
    let count = m.min(MOST_ROWS);
    let bound = |stretch: usize| (stretch as u128 * m as u128 / count as u128) as usize;
    let mut rng = fastrand::Rng::with_seed(0);
    (0..count).map(|stretch| rng.usize(bound(stretch)..bound(stretch + 1))).collect()
}

/// Screens `rows`, given the `core` that [`Model::Normal`] reweights to, and its number of rows.
/// Under that `model` it only looks for groups.
pub fn screen(
    rows: Rows,
    core: &Ellipsoid,
    support: usize,
    model: Model,
    control: Control,
) -> Result<Screening> {
    rows.ensure_not_empty()?;
    ensure_size("columns", core.columns(), rows.columns())?;
    let all: Vec<usize> = (0..rows.columns()).collect();
    let sampled = sampled_rows(rows.len());
    rows.select(&sampled).check(control)?;
    let cells = coordinates(rows.select(&sampled), &all, &[]);
    let sample = Rows::from(&cells);
    let core = Projection::as_given(all, core.clone());
    let ties = ties_of(sample);
    let varying = ties.iter().filter(|ties| ties.distinct > 1).count();
    let measured: Vec<usize> = (0..ties.len()).filter(|&j| ties[j].is_measurement()).collect();
    let is_all_measured = measured.len() == varying;
    let could_be_normal =
        is_all_measured || !has_lumps(&ties, &core.squared_distance(sample, control)?);
    let mut bulk = None;
    if model == Model::Normal || could_be_normal {
        let core = Bulk::new(sample, core, support, control)?;
        if model == Model::Normal || core.is_normal {
            return Ok(Screening { groups: core.groups, adaptation: None });
        }
        bulk = Some(core);
    }
    if !is_all_measured {
        bulk = Bulk::fit(sample, measured, control)?;
    }
    let adaptation = adapt(sample, &ties, bulk, control)?;
    Ok(Screening { groups: adaptation.test.groups.clone(), adaptation: Some(adaptation) })
}

fn ties_of(rows: Rows) -> Vec<Ties> {
    (0..rows.columns()).map(|j| Ties::of(rows, j)).collect()
}

/// Whether some column is filled with one value, other than by an exact fit that only a few rows miss,
/// or every column has few values, so that its levels would pass for groups.
fn has_lumps(ties: &[Ties], squares: &[f64]) -> bool {
    let off = squares.iter().filter(|square| square.is_infinite()).count();
    let are_all_scales = ties.iter().all(|ties| ties.has_few_values);
    let few = FEW_ROWS.max((FEW_SHARE * squares.len() as f64) as usize);
    let excused = if off <= few { off } else { 0 };
    (are_all_scales && off == 0)
        || ties.iter().any(|ties| ties.minority.is_some_and(|others| others > excused))
}

/// The sample without the rows that are set aside.
struct Rest {
    /// The positions of its rows in the sample.
    kept: Vec<usize>,
    cells: DMatrix<f64>,
    /// Each column in order.
    sorted: Vec<Vec<f64>>,
    ties: Vec<Ties>,
}

impl Rest {
    /// `sorted` has the sample's own columns in order.
    fn new(
        sample: Rows,
        is_aside: &[bool],
        sorted: Vec<Vec<f64>>,
        control: Control,
    ) -> Result<Self> {
        let kept: Vec<usize> = (0..sample.len()).filter(|&i| !is_aside[i]).collect();
        let all: Vec<usize> = (0..sample.columns()).collect();
        let cells = coordinates(sample.select(&kept), &all, &[]);
        let is_whole = kept.len() == sample.len();
        let sorted = if is_whole { sorted } else { sorted_columns((&cells).into(), control)? };
        Ok(Self { kept, sorted, ties: ties_of((&cells).into()), cells })
    }
}

fn sorted_columns(rows: Rows, control: Control) -> Result<Vec<Vec<f64>>> {
    control.map(0..rows.columns(), |j| Ok(sorted_column(rows, j)))
}

fn adapt(sample: Rows, ties: &[Ties], bulk: Option<Bulk>, control: Control) -> Result<Adaptation> {
    let mut groups = bulk.as_ref().and_then(|bulk| bulk.groups.clone());
    let mut is_aside = match &groups {
        Some(groups) => groups.set_aside(sample, control)?,
        None => vec![false; sample.len()],
    };
    let sorted = sorted_columns(sample, control)?;
    let mut ranges: Vec<Range> =
        (0..ties.len()).filter_map(|j| ordinary_range(j, &sorted[j], ties[j])).collect();
    let has_wild_rows = set_wild_rows_aside(sample, &mut ranges, &mut is_aside);
    let rest = Rest::new(sample, &is_aside, sorted, control)?;
    let (scored, left_out): (Vec<usize>, Vec<usize>) =
        (0..sample.columns()).partition(|&j| rest.ties[j].distinct > 2);
    ranges.extend(left_out.iter().map(|&j| Range::of(sample, j)));
    let (tests, squares) = fit_tests(&rest, bulk, scored, control)?;
    let treatments = (0..sample.columns()).map(|j| treatment(j, &rest, &tests)).collect();
    let (ellipsoid, reach) = ranking::fit(&rest.cells, &rest.sorted, squares, control)?;
    if has_wild_rows {
        groups = groups_among(sample, &is_aside, &ellipsoid, control)?.or(groups);
    }
    Ok(Adaptation { test: Adapted { treatments, tests, ranges, groups }, ellipsoid, reach })
}

/// Marks the rows outside the `ranges`, and says whether any was not yet marked. If that would be
/// most of the table, its values are not wild, and the ranges are dropped.
fn set_wild_rows_aside(sample: Rows, ranges: &mut Vec<Range>, is_aside: &mut [bool]) -> bool {
    let is_wild = |i| ranges.iter().any(|range| range.excludes(sample.get(i, range.column)));
    let wild: Vec<usize> = (0..sample.len()).filter(|&i| !is_aside[i] && is_wild(i)).collect();
    let marked = is_aside.iter().filter(|&&is_aside| is_aside).count();
    if 2 * (marked + wild.len()) >= sample.len() {
        ranges.clear();
        return false;
    }
    wild.iter().for_each(|&i| is_aside[i] = true);
    !wild.is_empty()
}

/// The groups that the rows set aside form in all the columns, of which the bulk spans only some.
fn groups_among(
    sample: Rows,
    is_aside: &[bool],
    ranking: &Ellipsoid,
    control: Control,
) -> Result<Option<OutlierGroups>> {
    let all = Projection::as_given((0..sample.columns()).collect(), ranking.clone());
    let mut squares = all.squared_distance(sample, control)?;
    // The others are put at the centre, so that no group is sought among them.
    (0..sample.len()).filter(|&i| !is_aside[i]).for_each(|i| squares[i] = 0.0);
    match OutlierGroups::find(sample, &all, &squares, control)? {
        Some(found) => found.within(sample, is_aside, control),
        None => Ok(None),
    }
}

/// The tests on the `scored` columns, and the rows' squared distances under the first.
fn fit_tests(
    rest: &Rest,
    bulk: Option<Bulk>,
    scored: Vec<usize>,
    control: Control,
) -> Result<(Vec<Test>, Vec<f64>)> {
    if scored.is_empty() {
        return Ok((Vec::new(), vec![0.0; rest.kept.len()]));
    }
    let mut as_given = None;
    if let Some(bulk) = bulk {
        let squares: Vec<f64> = rest.kept.iter().map(|&i| bulk.squares[i]).collect();
        if bulk.is_normal && bulk.projection.columns == scored {
            return Ok((vec![bulk.normal_test()], squares));
        }
        as_given = Some(pareto_test(&squares, bulk.support, bulk.projection, AS_GIVEN_SHARE));
    }
    let share = 1.0 - as_given.as_ref().map_or(0.0, |test| test.share);
    let (projection, squares) = in_normal_scores(rest, scored, control)?;
    let support = (SCORES_COVERAGE * squares.len() as f64).ceil() as usize;
    let tests = std::iter::once(pareto_test(&squares, support, projection, share)).chain(as_given);
    Ok((tests.collect(), squares))
}

fn treatment(column: usize, rest: &Rest, tests: &[Test]) -> Treatment {
    let ties = rest.ties[column];
    let mut maps =
        tests.iter().flat_map(|test| test.projection.columns.iter().zip(&test.projection.maps));
    let by_map =
        maps.find(|&(&j, _)| j == column).map(|(_, map)| map.treatment(ties, rest.kept.len()));
    ties.treatment().or(by_map).unwrap_or(Treatment::AsGiven)
}

fn pareto_test(squares: &[f64], support: usize, projection: Projection, share: f64) -> Test {
    let tail = ParetoTail::fit(&held_out(squares, support), projection.ellipsoid.rank());
    Test { projection, null: Null::Pareto(tail), share }
}

/// The squared distances, in no order, with each of the `support` nearest as it would be from an
/// estimate without that row (Sherman and Morrison). With few rows a column, a row in the estimate
/// is much nearer than one like it that is not, which would make outliers of all the others.
pub(super) fn held_out(squares: &[f64], support: usize) -> Vec<f64> {
    let mut squares = squares.to_vec();
    let members = support.min(squares.len());
    squares.select_nth_unstable_by(members - 1, f64::total_cmp);
    let s = support as f64;
    for square in &mut squares[..members] {
        *square *= s / (s - 1.0 - *square).max(1.0);
    }
    squares
}

/// A trimmed estimate in the normal scores of `columns`, and the rows' squared distances from it.
fn in_normal_scores(
    rest: &Rest,
    columns: Vec<usize>,
    control: Control,
) -> Result<(Projection, Vec<f64>)> {
    let Rest { cells, sorted, .. } = rest;
    let maps: Vec<NormalScores> = columns.iter().map(|&j| NormalScores::fit(&sorted[j])).collect();
    let scores = coordinates(cells.into(), &columns, &maps);
    let floors: Vec<f64> = columns.iter().map(|&j| tied_variance(&sorted[j])).collect();
    let crowding = columns.len() as f64 / cells.nrows() as f64;
    let shrinkage = LEAST_SHRINKAGE.max(crowding);
    let trimming =
        Trimming { coverage: SCORES_COVERAGE, floors: &floors, shrinkage, steps: SCORES_STEPS };
    let lengths = scores.component_mul(&scores).column_sum().data.into();
    let trimmed = trimming.fit(&scores, lengths, control)?;
    Ok((Projection { columns, maps, ellipsoid: trimmed.ellipsoid() }, trimmed.squares))
}
