//! The quadratic decision rule.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::convert::{Array, Grid, Table, grid, raise};
use crate::ellipsoid::Shape;
use crate::run::{Run, passes};

#[pyclass(frozen, module = "quadrica._core")]
pub struct QuadraticRule(quadrica::QuadraticRule);

#[pymethods]
impl QuadraticRule {
    #[new]
    fn new(
        shapes: Vec<PyRef<Shape>>,
        intercepts: Vec<f64>,
        columns: Vec<usize>,
        width: usize,
    ) -> PyResult<Self> {
        let ellipsoids: Vec<_> = shapes.iter().map(|shape| shape.0.clone()).collect();
        quadrica::QuadraticRule::new(&ellipsoids, &intercepts, &columns, width)
            .map(Self)
            .map_err(raise)
    }

    fn predict<'py>(&self, py: Python<'py>, table: Table, run: Run) -> PyResult<Array<'py, usize>> {
        let rows = table.rows()?;
        let work = passes(rows, self.0.classes());
        Ok(run.go(py, work, |control| self.0.predict(rows, control))?.into_pyarray(py))
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        table: Table,
        softmax: bool,
        run: Run,
    ) -> PyResult<Grid<'py>> {
        let (rows, classes) = (table.rows()?, self.0.classes());
        let values = run.go(py, passes(rows, classes), |control| match softmax {
            true => self.0.probabilities(rows, control),
            false => self.0.discriminants(rows, control),
        })?;
        Ok(grid(py, values, classes))
    }
}
