//! Robust estimates.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use quadrica::Control;
use quadrica::robust::{self as kernel, Criterion, Options, distributed};

use crate::convert::{Array, Vector};
use crate::distributed::{Data, PerRow, Place};
use crate::quadratic_form::Ellipsoid;
use crate::run::{Run, passes};

/// An ellipsoid, the rows that it rests on, and the factor that makes it consistent.
#[derive(IntoPyObject)]
pub struct Estimate<'py>(Ellipsoid, Bound<'py, PyAny>, f64);

impl<'py> Estimate<'py> {
    fn new(py: Python<'py>, found: kernel::Reweighted<impl PerRow>) -> PyResult<Self> {
        Ok(Self(Ellipsoid(found.ellipsoid), found.support.into_python(py)?, found.consistency))
    }
}

#[derive(IntoPyObject)]
pub struct Robust<'py> {
    raw: Estimate<'py>,
    reweighted: Estimate<'py>,
    objective: f64,
    /// The starts made, those that agreed, and whether they were every subset.
    search: (usize, usize, bool),
}

impl<'py> Robust<'py> {
    fn new(py: Python<'py>, found: kernel::Robust<impl PerRow>) -> PyResult<Self> {
        Ok(Self {
            raw: Estimate(
                Ellipsoid(found.raw),
                found.raw_support.into_python(py)?,
                found.consistency,
            ),
            reweighted: Estimate::new(py, found.reweighted)?,
            objective: found.objective,
            search: (found.starts, found.agreeing, found.exhaustive),
        })
    }
}

/// `options` is `(coverage, starts, seed)`.
#[pyfunction]
pub fn fit_robust<'py>(
    py: Python<'py>,
    data: Data,
    volume: bool,
    options: (f64, usize, u64),
    run: Run,
) -> PyResult<Robust<'py>> {
    let options = Options { coverage: options.0, starts: options.1, seed: options.2 };
    let criterion = if volume { Criterion::Volume } else { Criterion::Determinant };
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
            Estimate::new(py, run.go(py, passes(rows, 20), grow)?)
        }
        Place::Distributed(line) => {
            let grow = |control: Control| distributed::reweight(line, &shape.0, control);
            Estimate::new(py, run.go(py, f64::INFINITY, grow)?)
        }
    }
}

/// `estimate` is the number of rows in it, and its rank.
#[pyfunction]
pub fn pvalues<'py>(
    py: Python<'py>,
    squares: Vector,
    members: Option<PyReadonlyArray1<bool>>,
    estimate: (usize, usize),
    run: Run,
) -> PyResult<Array<'py>> {
    let (squares, members) =
        (squares.as_slice()?, members.as_ref().map(|m| m.as_slice()).transpose()?);
    let found = run.go(py, 1500.0 * squares.len() as f64, |control| {
        kernel::pvalues(squares, members, estimate.0, estimate.1, control)
    })?;
    Ok(found.into_pyarray(py))
}
