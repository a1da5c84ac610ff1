//! Robust estimates, and the outlier test.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use quadrica::Control;
use quadrica::robust::{self as kernel, NormalNull, Options, distributed};

use crate::convert::{Array, Vector, raise};
use crate::distributed::{Data, PerRow, Place};
use crate::quadratic_form::Ellipsoid;
use crate::run::{Run, passes};

#[pyclass(frozen, eq, from_py_object, module = "quadrica._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq)]
pub enum RobustCriterion {
    Determinant,
    Volume,
}

impl From<RobustCriterion> for kernel::Criterion {
    fn from(criterion: RobustCriterion) -> Self {
        match criterion {
            RobustCriterion::Determinant => Self::Determinant,
            RobustCriterion::Volume => Self::Volume,
        }
    }
}

#[pyclass(frozen, eq, from_py_object, module = "quadrica._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq)]
pub enum RobustModel {
    Auto,
    Normal,
}

impl From<RobustModel> for kernel::Model {
    fn from(model: RobustModel) -> Self {
        match model {
            RobustModel::Auto => Self::Auto,
            RobustModel::Normal => Self::Normal,
        }
    }
}

#[pyclass(frozen, eq, from_py_object, module = "quadrica._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Clone, Copy, PartialEq)]
pub enum Correction {
    PerRow,
    Bonferroni,
    BenjaminiHochberg,
}

impl From<Correction> for kernel::Correction {
    fn from(correction: Correction) -> Self {
        match correction {
            Correction::PerRow => Self::PerRow,
            Correction::Bonferroni => Self::Bonferroni,
            Correction::BenjaminiHochberg => Self::BenjaminiHochberg,
        }
    }
}

/// An ellipsoid, the rows that it rests on, and the factor that makes it consistent.
#[derive(IntoPyObject)]
pub struct Estimate<'py> {
    ellipsoid: Ellipsoid,
    support: Bound<'py, PyAny>,
    consistency: f64,
}

impl<'py> Estimate<'py> {
    fn new(py: Python<'py>, found: kernel::Reweighted<impl PerRow>) -> PyResult<Self> {
        Ok(Self {
            ellipsoid: Ellipsoid(found.ellipsoid),
            support: found.support.into_python(py)?,
            consistency: found.consistency,
        })
    }
}

#[derive(IntoPyObject)]
pub struct Robust<'py> {
    raw: Estimate<'py>,
    reweighted: Estimate<'py>,
    objective: f64,
    starts: usize,
    agreeing: usize,
    exhaustive: bool,
    is_normal: bool,
}

impl<'py> Robust<'py> {
    fn new(py: Python<'py>, found: kernel::Robust<impl PerRow>) -> PyResult<Self> {
        Ok(Self {
            raw: Estimate {
                ellipsoid: Ellipsoid(found.raw),
                support: found.raw_support.into_python(py)?,
                consistency: found.consistency,
            },
            reweighted: Estimate::new(py, found.reweighted)?,
            objective: found.objective,
            starts: found.starts,
            agreeing: found.agreeing,
            exhaustive: found.exhaustive,
            is_normal: found.is_normal,
        })
    }
}

/// The crate's [`Options`], by name.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Search {
    coverage: f64,
    starts: usize,
    seed: u64,
    model: RobustModel,
}

#[pyfunction]
pub fn fit_robust<'py>(
    py: Python<'py>,
    data: Data,
    criterion: RobustCriterion,
    search: Search,
    run: Run,
) -> PyResult<Robust<'py>> {
    let Search { coverage, starts, seed, model } = search;
    let options = Options { coverage, starts, seed, model: model.into() };
    let criterion = criterion.into();
    match data.place()? {
        Place::InMemory { rows, .. } => {
            let fit = |control: Control| kernel::fit(rows, criterion, options, control);
            Robust::new(py, run.go(py, f64::INFINITY, fit)?)
        }
        Place::Distributed(line) => {
            let fit = |control: Control| distributed::fit(line, criterion, options, control);
            Robust::new(py, run.go(py, f64::INFINITY, fit)?)
        }
    }
}

/// Reweighting costs about this many passes.
const REWEIGHTING_PASSES: usize = 20;
/// A p-value costs about this many multiply-adds.
const PVALUE_WORK: f64 = 1500.0;

/// Grows the half of the rows that are nearest under `shape`.
#[pyfunction]
pub fn reweight<'py>(
    py: Python<'py>,
    data: Data,
    shape: &Ellipsoid,
    run: Run,
) -> PyResult<Estimate<'py>> {
    match data.place()? {
        Place::InMemory { rows, .. } => {
            let grow = |control: Control| {
                kernel::reweight(rows, &kernel::nearest_half(rows, &shape.0, control)?, control)
            };
            Estimate::new(py, run.go(py, passes(rows, REWEIGHTING_PASSES), grow)?)
        }
        Place::Distributed(line) => {
            let grow = |control: Control| distributed::reweight(line, &shape.0, control);
            Estimate::new(py, run.go(py, f64::INFINITY, grow)?)
        }
    }
}

#[pyfunction]
#[pyo3(signature = (squares, members, run, *, rows, rank))]
pub fn pvalues<'py>(
    py: Python<'py>,
    squares: Vector,
    members: Option<PyReadonlyArray1<bool>>,
    run: Run,
    rows: usize,
    rank: usize,
) -> PyResult<Array<'py>> {
    let squares = squares.as_slice()?;
    let members = members.as_ref().map(|members| members.as_slice()).transpose()?;
    let found = run.go(py, PVALUE_WORK * squares.len() as f64, |control| {
        NormalNull { rows, rank }.pvalues(squares, members, control)
    })?;
    Ok(found.into_pyarray(py))
}

#[pyfunction]
#[pyo3(signature = (threshold, *, rows, rank))]
pub fn least_flagged(threshold: f64, rows: usize, rank: usize) -> PyResult<f64> {
    NormalNull { rows, rank }.least_flagged(threshold).map_err(raise)
}

#[pyfunction]
pub fn discoveries(py: Python, pvalues: Vector, alpha: f64) -> PyResult<usize> {
    let pvalues = pvalues.as_slice()?;
    Ok(py.detach(|| kernel::discoveries(pvalues, alpha)))
}

#[pyfunction]
#[pyo3(signature = (correction, alpha, *, tests, discoveries))]
pub fn flagging_threshold(
    correction: Correction,
    alpha: f64,
    tests: usize,
    discoveries: usize,
) -> PyResult<f64> {
    kernel::Correction::from(correction)
        .threshold_from_counts(tests, discoveries, alpha)
        .map_err(raise)
}
