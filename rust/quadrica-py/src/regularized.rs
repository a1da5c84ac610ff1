//! The minimum regularized covariance determinant.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::prelude::*;
use quadrica::Rows;
use quadrica::robust::regularized::{self as kernel, Options};

use crate::convert::{Array, Grid, Table, raise};
use crate::run::Run;

/// A fit costs about this many products of the table with its principal axes.
pub const FITTING_PRODUCTS: usize = 200;

/// The multiply-adds in `count` products of the rows with this many `axes`.
pub fn products(rows: Rows, axes: usize, count: usize) -> f64 {
    (rows.len() * rows.columns()) as f64 * ((axes.min(rows.columns()) + 1) * count) as f64
}

#[pyclass(frozen, module = "quadrica._core")]
pub struct RegularizedScatter(pub kernel::Scatter);

#[pymethods]
impl RegularizedScatter {
    /// The names of the crate's fields are the keys, and so are part of the file format.
    fn to_parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.0)?)
    }

    #[staticmethod]
    fn from_parts(parts: &Bound<PyAny>) -> PyResult<Self> {
        let scatter: kernel::Scatter = pythonize::depythonize(parts)?;
        scatter.check().map_err(raise)?;
        Ok(Self(scatter))
    }

    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    #[getter]
    fn shrinkage(&self) -> f64 {
        self.0.shrinkage()
    }

    fn center<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.center().into_pyarray(py)
    }

    fn spreads<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.spreads().into_pyarray(py)
    }

    fn log_det(&self) -> f64 {
        self.0.log_det()
    }

    fn correlation<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<usize>,
        run: Run,
    ) -> PyResult<Grid<'py>> {
        let work = (columns.len() as f64).powi(2) * self.0.shape.variances.len() as f64;
        Ok(run.go(py, work, |control| self.0.correlation(&columns, control))?.to_pyarray(py))
    }

    fn squared_distance<'py>(
        &self,
        py: Python<'py>,
        table: Table,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let rows = table.rows()?;
        let work = products(rows, self.0.shape.variances.len(), 1);
        Ok(run.go(py, work, |control| self.0.squared_distance(rows, control))?.into_pyarray(py))
    }
}

#[derive(IntoPyObject)]
pub struct Regularized<'py> {
    scatter: RegularizedScatter,
    support: Array<'py, usize>,
    consistency: f64,
    starts: usize,
    agreeing: usize,
}

#[pyfunction]
#[pyo3(signature = (table, run, *, coverage, shrinkage, max_condition))]
pub fn fit_regularized<'py>(
    py: Python<'py>,
    table: Table,
    run: Run,
    coverage: f64,
    shrinkage: Option<f64>,
    max_condition: f64,
) -> PyResult<Regularized<'py>> {
    let rows = table.rows()?;
    let options = Options { coverage, shrinkage, max_condition };
    let work = products(rows, rows.len(), FITTING_PRODUCTS);
    let found = run.go(py, work, |control| kernel::fit(rows, options, control))?;
    Ok(Regularized {
        scatter: RegularizedScatter(found.scatter),
        support: found.support.into_pyarray(py),
        consistency: found.consistency,
        starts: found.starts,
        agreeing: found.agreeing,
    })
}
