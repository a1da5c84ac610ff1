//! Compact groups of rows that lie apart from the bulk.
//!
//! In the bulk's whitened coordinates, mean shift leads from a far row to the middle of any clump
//! around it. The clump is a group if a gap lies between it and the bulk. Under any density that
//! falls away from the centre, a slab nearer in holds at least as many rows for its width, so the
//! gap has a binomial p-value.

use nalgebra::{DMatrix, DVector};

use super::projection::Projection;
use crate::data::rows::Rows;
use crate::distributions::Distribution;
use crate::error::ensure_size;
use crate::quadratic_form::marginal::unless_gap;
use crate::{Control, Result};

/// The bulk is taken to end this many standard deviations out, in any one direction.
const BULK_EDGE: f64 = 2.5;
/// A group begins at least this far out, which leaves room for a gap.
const NEAREST_GROUP: f64 = 3.2;
/// The gap before a group runs from this share of its distance.
const GAP_FROM: f64 = 0.5;
/// The rows that mean shift starts from. They miss a group with a fifth of the far rows 1% of the time.
const SEEDS: usize = 20;
const MEAN_SHIFT_STEPS: usize = 3;
/// A group may be as wide as the bulk, at this p-value, and wider by this share of its distance.
const WIDTH_PVALUE: f64 = 0.001;
pub(super) const WIDTH_PER_DISTANCE: f64 = 0.5;
/// A group's edges leave out the first share of it, and its gap may hold the second.
const STRAGGLERS: f64 = 0.05;
const MOST_IN_GAP: f64 = 0.2;
/// A group is reported with this many rows and a gap of this p-value.
const LEAST_ROWS: usize = 3;
const REPORTED_AT: f64 = 0.05;
/// One with over this share of the rows needs this p-value, since it may be just a long tail.
const LARGE_SHARE: f64 = 0.1;
const LARGE_REPORTED_AT: f64 = 1e-3;
/// It is set aside, as outliers whatever the tail of the rest, with this share of the rows and a gap
/// of this p-value, if it begins this far out. A nearer one is just another kind of ordinary row.
pub(super) const NEAREST_ASIDE: f64 = 4.5;
const LEAST_SHARE_ASIDE: f64 = 0.01;
const SET_ASIDE_AT: f64 = 1e-4;

/// One group, in the bulk's whitened coordinates.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct Group {
    /// Its mean.
    pub center: Vec<f64>,
    /// Its rows are at least this far out in the direction of its centre.
    pub edge: f64,
    /// And within this squared distance of its centre.
    pub reach: f64,
    /// Whether all of its rows are outliers under the adapted test.
    pub is_set_aside: bool,
}

impl Group {
    fn around(center: Vec<f64>, width: f64) -> Self {
        let distance = norm(&center);
        let reach = width + (WIDTH_PER_DISTANCE * distance).powi(2);
        Self { center, edge: 0.5 * distance, reach, is_set_aside: false }
    }

    /// Each row's coordinate in the direction of the centre, and whether it is in the group.
    fn place(&self, far: &FarRows) -> (DVector<f64>, Vec<bool>) {
        let distance = norm(&self.center);
        let along = &far.white * (DVector::from_column_slice(&self.center) / distance);
        let holds = |(&along, &square): (&f64, &f64)| {
            along >= self.edge && square - distance * (2.0 * along - distance) <= self.reach
        };
        let members = along.iter().zip(&far.squares).map(holds).collect();
        (along, members)
    }
}

fn norm(vector: &[f64]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

/// Some of a table's rows, in the bulk's whitened coordinates.
struct FarRows {
    /// Their positions in the table.
    positions: Vec<usize>,
    white: DMatrix<f64>,
    squares: Vec<f64>,
}

impl FarRows {
    /// Those at least `distance` out, but on the bulk's hull.
    fn beyond(distance: f64, rows: Rows, bulk: &Projection, squares: &[f64]) -> Self {
        let far = distance * distance..f64::INFINITY;
        let positions: Vec<usize> =
            (0..rows.len()).filter(|&i| far.contains(&squares[i])).collect();
        let sources: Vec<usize> = positions.iter().map(|&i| rows.source(i)).collect();
        let squares = positions.iter().map(|&i| squares[i]).collect();
        Self { positions, white: bulk.whitened(rows.select(&sources)), squares }
    }
}

/// The groups, and the bulk whose coordinates they are in.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize, serde::Serialize))]
pub struct OutlierGroups {
    /// The bulk.
    pub bulk: Projection,
    /// Those that are set aside and then the others, each largest first.
    pub groups: Vec<Group>,
}

impl OutlierGroups {
    /// `None` if there are none. `squares` are the rows' squared distances from the `bulk`.
    pub(super) fn find(
        rows: Rows,
        bulk: &Projection,
        squares: &[f64],
        control: Control,
    ) -> Result<Option<Self>> {
        let law = Distribution::ChiSquared { dof: bulk.ellipsoid.rank() as f64 };
        let width = law.upper_quantile(WIDTH_PVALUE);
        let is_seed = |square: f64| square > width && square.is_finite();
        if squares.iter().filter(|&&square| is_seed(square)).count() < LEAST_ROWS {
            return Ok(None);
        }
        let far = FarRows::beyond(BULK_EDGE, rows, bulk, squares);
        let all = 0..far.squares.len();
        let mut untried: Vec<usize> = all.clone().filter(|&i| is_seed(far.squares[i])).collect();
        let mut is_taken = vec![false; all.len()];
        let mut found: Vec<(usize, Group)> = Vec::new();
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..SEEDS {
            control.check()?;
            let Some(&seed) = rng.choice(&untried) else { break };
            untried.retain(|&i| i != seed);
            let group = mean_shift(&far, seed, width);
            let (along, members) = group.place(&far);
            if all.clone().any(|i| members[i] && is_taken[i]) {
                continue;
            }
            let inside = all.clone().filter(|&i| members[i]).map(|i| along[i]).collect();
            let loose = all.clone().filter(|&i| !is_taken[i]).map(|i| along[i]);
            if let Some(sized) = beyond_a_gap(group, inside, loose, rows.len()) {
                is_taken.iter_mut().zip(&members).for_each(|(taken, member)| *taken |= member);
                untried.retain(|&i| !members[i]);
                found.push(sized);
            }
        }
        found.sort_by_key(|(size, group)| std::cmp::Reverse((group.is_set_aside, *size)));
        let groups: Vec<Group> = found.into_iter().map(|(_, group)| group).collect();
        Ok((!groups.is_empty()).then(|| Self { bulk: bulk.clone(), groups }))
    }

    /// The group that each row lies in, if any.
    pub fn assign(&self, rows: Rows, control: Control) -> Result<Vec<Option<usize>>> {
        self.bulk.check(rows.columns())?;
        for group in &self.groups {
            ensure_size("coordinates of a group", self.bulk.ellipsoid.rank(), group.center.len())?;
        }
        if let Some(squares) = unless_gap(self.bulk.squared_distance(rows, control))? {
            return Ok(self.assign_complete(rows, &squares));
        }
        let marginals = self.bulk.marginals(rows, control)?;
        let squares: Vec<f64> = marginals.iter().map(|row| row.square).collect();
        let mut numbers = self.assign_complete(rows, &squares);
        self.assign_incomplete(rows, &marginals, &mut numbers, control)?;
        Ok(numbers)
    }

    /// A row with a gap has NaN for its coordinates, and so is in no group here.
    fn assign_complete(&self, rows: Rows, squares: &[f64]) -> Vec<Option<usize>> {
        let nearest = self.groups.iter().map(|group| group.edge).fold(f64::INFINITY, f64::min);
        let far = FarRows::beyond(nearest, rows, &self.bulk, squares);
        let mut numbers = vec![None; rows.len()];
        for (number, group) in self.groups.iter().enumerate().rev() {
            let (_, members) = group.place(&far);
            let inside = far.positions.iter().zip(members).filter(|&(_, member)| member);
            inside.for_each(|(&i, _)| numbers[i] = Some(number));
        }
        numbers
    }

    /// Only the groups that consist of rows that are set aside already.
    pub(super) fn within(
        self,
        rows: Rows,
        is_aside: &[bool],
        control: Control,
    ) -> Result<Option<Self>> {
        let mut is_within = vec![true; self.groups.len()];
        for (number, &is_aside) in self.assign(rows, control)?.into_iter().zip(is_aside) {
            number.into_iter().for_each(|number| is_within[number] &= is_aside);
        }
        let kept = self.groups.into_iter().zip(is_within).filter(|&(_, is_within)| is_within);
        let groups: Vec<Group> =
            kept.map(|(group, _)| Group { is_set_aside: true, ..group }).collect();
        Ok((!groups.is_empty()).then_some(Self { groups, ..self }))
    }

    /// Whether each row lies in a group that is set aside.
    pub(super) fn set_aside(&self, rows: Rows, control: Control) -> Result<Vec<bool>> {
        let is_aside = |number: Option<usize>| number.is_some_and(|k| self.groups[k].is_set_aside);
        Ok(self.assign(rows, control)?.into_iter().map(is_aside).collect())
    }
}

fn mean_shift(far: &FarRows, seed: usize, width: f64) -> Group {
    let mut group = Group::around(far.white.row(seed).iter().copied().collect(), width);
    for _ in 0..MEAN_SHIFT_STEPS {
        let (_, members) = group.place(far);
        let weights = DVector::from_iterator(members.len(), members.into_iter().map(f64::from));
        let count = weights.sum();
        if count <= 1.0 {
            break;
        }
        group = Group::around((far.white.tr_mul(&weights) / count).data.into(), width);
    }
    group
}

/// The group and its size, if a gap lies before it. `inside` and `loose` have the coordinates in its
/// direction of its own rows and of all far rows that are in no group yet, among `total` rows.
fn beyond_a_gap(
    group: Group,
    mut inside: Vec<f64>,
    loose: impl Iterator<Item = f64>,
    total: usize,
) -> Option<(usize, Group)> {
    let size = inside.len();
    if size < LEAST_ROWS {
        return None;
    }
    inside.sort_unstable_by(f64::total_cmp);
    let stragglers = (STRAGGLERS * size as f64) as usize;
    let near = inside[stragglers];
    let depth = (inside[size - 1 - stragglers] - near).max(1.0);
    let gap = BULK_EDGE.max(GAP_FROM * near)..near;
    let in_gap = loose.filter(|along| gap.contains(along)).count();
    if near < NEAREST_GROUP || in_gap as f64 > MOST_IN_GAP * size as f64 {
        return None;
    }
    // One of the group's rows only marks where it begins.
    let counts =
        Distribution::Beta { a: (size - 2 * stragglers - 1) as f64, b: in_gap as f64 + 1.0 };
    let pvalue = counts.cdf(depth / (depth + gap.end - gap.start));
    let is_set_aside = near >= NEAREST_ASIDE
        && pvalue <= SET_ASIDE_AT
        && size as f64 >= LEAST_SHARE_ASIDE * total as f64;
    let edge = gap.start.midpoint(gap.end).min(inside[0]);
    (pvalue
        <= if size as f64 > LARGE_SHARE * total as f64 { LARGE_REPORTED_AT } else { REPORTED_AT })
    .then_some((size, Group { edge, is_set_aside, ..group }))
}
