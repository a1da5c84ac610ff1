//! Robust estimates.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use quadrica::robust::{self as kernel, Criterion, Options};

use crate::convert::{Array, Indices, Table};
use crate::ellipsoid::Shape;
use crate::run::{Run, passes};

#[derive(IntoPyObject)]
pub struct Reweighted<'py> {
    support: Array<'py, usize>,
    ellipsoid: Shape,
    consistency: f64,
    on_subspace: usize,
}

impl<'py> Reweighted<'py> {
    fn new(py: Python<'py>, found: kernel::Reweighted) -> Self {
        let kernel::Reweighted { support, ellipsoid, consistency, on_subspace } = found;
        Self {
            support: support.into_pyarray(py),
            ellipsoid: Shape(ellipsoid),
            consistency,
            on_subspace,
        }
    }
}

#[derive(IntoPyObject)]
pub struct Robust<'py> {
    raw_support: Array<'py, usize>,
    raw: Shape,
    consistency: f64,
    objective: f64,
    starts: usize,
    agreeing: usize,
    exhaustive: bool,
    reweighted: Reweighted<'py>,
}

/// `options` is `(coverage, starts, seed)`.
#[pyfunction]
pub fn fit_robust<'py>(
    py: Python<'py>,
    table: Table,
    volume: bool,
    options: (f64, usize, u64),
    run: Run,
) -> PyResult<Robust<'py>> {
    let (rows, (coverage, starts, seed)) = (table.rows()?, options);
    let criterion = if volume { Criterion::Volume } else { Criterion::Determinant };
    let kernel::Robust {
        raw_support,
        raw,
        consistency,
        objective,
        starts,
        agreeing,
        exhaustive,
        reweighted,
    } = run.go(py, f64::INFINITY, |control| {
        kernel::fit(rows, criterion, Options { coverage, starts, seed }, control)
    })?;
    let (raw_support, reweighted) = (raw_support.into_pyarray(py), Reweighted::new(py, reweighted));
    Ok(Robust {
        raw_support,
        raw: Shape(raw),
        consistency,
        objective,
        starts,
        agreeing,
        exhaustive,
        reweighted,
    })
}

#[pyfunction]
pub fn reweight<'py>(
    py: Python<'py>,
    table: Table,
    start: Indices,
    run: Run,
) -> PyResult<Reweighted<'py>> {
    let (rows, start) = (table.rows()?, start.as_slice()?);
    Ok(Reweighted::new(
        py,
        run.go(py, passes(rows, 20), |control| kernel::reweight(rows, start, control))?,
    ))
}
