//! Decision rules.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::convert::{Array, Grid, Table, grid, raise};
use crate::discriminant::Functions;
use crate::quadratic_form::Ellipsoid;
use crate::run::Run;

#[pyclass(frozen, module = "quadrica._core")]
pub struct DecisionRule(quadrica::DecisionRule);

#[pymethods]
impl DecisionRule {
    #[staticmethod]
    /// With `classify`, one function stands for two classes.
    fn linear(functions: Functions, classify: bool) -> PyResult<Self> {
        let functions = functions.owned()?;
        let rule = match classify {
            true => functions.rule(),
            false => quadrica::DecisionRule::linear(
                functions.origin.data.into(),
                functions.slopes,
                functions.values.data.into(),
            ),
        };
        rule.map(Self).map_err(raise)
    }

    #[staticmethod]
    fn nearest(centers: Table) -> PyResult<Self> {
        quadrica::DecisionRule::nearest(centers.rows()?).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn quadratic(
        shapes: Vec<PyRef<Ellipsoid>>,
        intercepts: Vec<f64>,
        columns: Vec<usize>,
        width: usize,
    ) -> PyResult<Self> {
        let ellipsoids: Vec<_> = shapes.iter().map(|shape| shape.0.clone()).collect();
        quadrica::DecisionRule::quadratic(&ellipsoids, &intercepts, &columns, width)
            .map(Self)
            .map_err(raise)
    }

    fn predict<'py>(&self, py: Python<'py>, table: Table, run: Run) -> PyResult<Array<'py, usize>> {
        let rows = table.rows()?;
        let work = rows.len() as f64 * self.0.cost() as f64;
        Ok(run.go(py, work, |control| self.0.predict(rows, control))?.into_pyarray(py))
    }

    fn values<'py>(
        &self,
        py: Python<'py>,
        table: Table,
        form: &str,
        run: Run,
    ) -> PyResult<Grid<'py>> {
        let rows = table.rows()?;
        let values =
            run.go(py, rows.len() as f64 * self.0.cost() as f64, |control| match form {
                "softmax" => self.0.probabilities(rows, control),
                "log softmax" => self.0.log_probabilities(rows, control),
                "squared" => self.0.squares(rows, control),
                _ => self.0.discriminants(rows, control),
            })?;
        Ok(grid(py, values, self.0.classes()))
    }
}
