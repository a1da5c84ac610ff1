//! The outlier test for tables with too few rows for their columns.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use quadrica::Rows;
use quadrica::robust::screening::wide as kernel;

use crate::convert::{Array, Grid, Table, grid, raise};
use crate::regularized::{FITTING_PRODUCTS, RegularizedScatter, products};
use crate::run::Run;

/// Judging rows costs about this many products with the principal axes, tails included.
const SCORING_PRODUCTS: usize = 20;

#[pyclass(frozen, module = "quadrica._core")]
pub struct WideTest(kernel::WideTest);

#[pymethods]
impl WideTest {
    /// The names of the crate's fields are the keys, and so are part of the file format.
    fn to_parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.0)?)
    }

    #[staticmethod]
    fn from_parts(parts: &Bound<PyAny>) -> PyResult<Self> {
        let test: kernel::WideTest = pythonize::depythonize(parts)?;
        test.check().map_err(raise)?;
        Ok(Self(test))
    }

    fn scatter(&self) -> RegularizedScatter {
        RegularizedScatter(self.0.scatter().clone())
    }

    fn pvalues<'py>(&self, py: Python<'py>, table: Table, run: Run) -> PyResult<Array<'py>> {
        let rows = table.rows()?;
        Ok(run.go(py, self.work(rows), |control| self.0.pvalues(rows, control))?.into_pyarray(py))
    }

    fn residuals<'py>(&self, py: Python<'py>, table: Table, run: Run) -> PyResult<Grid<'py>> {
        let rows = table.rows()?;
        let cells = run.go(py, self.work(rows), |control| self.0.residuals(rows, control))?;
        Ok(grid(py, cells, rows.columns()))
    }
}

impl WideTest {
    fn work(&self, rows: Rows) -> f64 {
        products(rows, self.0.scatter().shape.variances.len(), SCORING_PRODUCTS)
    }
}

#[derive(IntoPyObject)]
pub struct WideScreening<'py> {
    test: WideTest,
    core: Array<'py, usize>,
    squares: Array<'py>,
    pvalues: Array<'py>,
    unscored: Vec<usize>,
}

#[pyfunction]
pub fn screen_wide<'py>(
    py: Python<'py>,
    table: Table,
    start: Vec<usize>,
    run: Run,
) -> PyResult<WideScreening<'py>> {
    let rows = table.rows()?;
    let work = products(rows, rows.len(), FITTING_PRODUCTS);
    let found = run.go(py, work, |control| kernel::screen(rows, &start, control))?;
    Ok(WideScreening {
        test: WideTest(found.test),
        core: found.core.into_pyarray(py),
        squares: found.squares.into_pyarray(py),
        pvalues: found.pvalues.into_pyarray(py),
        unscored: found.unscored,
    })
}
