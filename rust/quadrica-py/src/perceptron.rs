//! The perceptron in training.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods};
use pyo3::prelude::*;
use quadrica::discriminant::perceptron as kernel;

use crate::convert::{Array, Grid, Indices, Table, grid, raise};
use crate::discriminant::LinearFunctions;
use crate::run::Run;

/// A visit to a row is serial, so it takes about as long as this many multiply-adds a column in a tile.
const VISIT_COST: f64 = 10.0;

#[pyclass(frozen, from_py_object, module = "quadrica._core")]
#[derive(Clone, Copy)]
pub struct PerceptronCorrection(kernel::Correction);

#[pymethods]
impl PerceptronCorrection {
    #[classattr]
    const FIXED: Self = Self(kernel::Correction::Fixed);
    #[classattr]
    const ABSOLUTE: Self = Self(kernel::Correction::Absolute);

    #[staticmethod]
    fn fractional(fraction: f64) -> Self {
        Self(kernel::Correction::Fractional(fraction))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    learning_rate: f64,
    correction: PerceptronCorrection,
    shuffle: Option<u64>,
    epochs: usize,
    patience: usize,
    trace: bool,
}

#[derive(IntoPyObject)]
struct Pocket {
    functions: LinearFunctions,
    errors: usize,
}

/// One entry for each visit to a row.
#[derive(IntoPyObject)]
struct Trace<'py> {
    row: Array<'py, usize>,
    value: Array<'py>,
    updated: Array<'py, bool>,
    slopes: Bound<'py, PyArray3<f64>>,
    origin_values: Grid<'py>,
}

#[pyclass(module = "quadrica._core")]
pub struct Perceptron(kernel::Perceptron);

#[pymethods]
impl Perceptron {
    #[new]
    fn new(start: &LinearFunctions, scales: Vec<f64>) -> PyResult<Self> {
        kernel::Perceptron::new(&start.0, scales.into()).map(Self).map_err(raise)
    }

    fn train(
        &mut self,
        py: Python,
        table: Table,
        labels: Indices,
        options: Options,
        run: Run,
    ) -> PyResult<()> {
        let Options {
            learning_rate,
            correction: PerceptronCorrection(correction),
            shuffle,
            epochs,
            patience,
            trace,
        } = options;
        let options =
            kernel::Options { learning_rate, correction, shuffle, epochs, patience, trace };
        let rows = table.rows()?;
        let labels = labels.as_slice()?;
        let work = VISIT_COST * epochs as f64 * (rows.len() * (rows.columns() + 8)) as f64;
        run.go(py, work, |control| self.0.train(rows, labels, options, control))
    }

    #[getter]
    fn epochs(&self) -> usize {
        self.0.epochs
    }

    #[getter]
    fn converged(&self) -> bool {
        self.0.converged
    }

    fn last(&self) -> LinearFunctions {
        LinearFunctions(self.0.last())
    }

    fn best(&self) -> Option<Pocket> {
        let (functions, errors) = self.0.best()?;
        Some(Pocket { functions: LinearFunctions(functions), errors })
    }

    fn trace<'py>(&self, py: Python<'py>) -> PyResult<Trace<'py>> {
        let steps = &self.0.trace;
        let (columns, count) = self.0.last().slopes.shape();
        let slopes: Vec<f64> =
            steps.iter().flat_map(|step| &step.functions.slopes).copied().collect();
        let values = steps.iter().flat_map(|step| &step.functions.values).copied().collect();
        Ok(Trace {
            row: Vec::from_iter(steps.iter().map(|step| step.row)).into_pyarray(py),
            value: Vec::from_iter(steps.iter().map(|step| step.value)).into_pyarray(py),
            updated: Vec::from_iter(steps.iter().map(|step| step.updated)).into_pyarray(py),
            slopes: slopes.into_pyarray(py).reshape([steps.len(), count, columns])?,
            origin_values: grid(py, values, count),
        })
    }
}
