//! Gaussian estimates and discriminants.

use nalgebra::DMatrix;
use numpy::{IntoPyArray, ToPyArray};
use pyo3::prelude::*;
use quadrica::discriminant::{
    self as kernel, Correction, LinearFunctions, Method, Shrinkage, descent, perceptron,
};

use crate::convert::{Array, Grid, Indices, Matrix, Table, Vector, grid, optional, raise};
use crate::moments::ClassMoments;
use crate::quadratic_form::Ellipsoid;
use crate::run::Run;

/// `(origin, slopes with one row a function, values at the origin)`.
#[derive(FromPyObject)]
pub struct Functions<'py>(Vector<'py>, Matrix<'py>, Vector<'py>);
type Arrays<'py> = (Array<'py>, Grid<'py>, Array<'py>);

impl Functions<'_> {
    pub fn owned(&self) -> PyResult<LinearFunctions> {
        let by_row = self.1.as_array();
        let slopes = DMatrix::from_iterator(by_row.ncols(), by_row.nrows(), by_row.iter().copied());
        Ok(LinearFunctions {
            origin: self.0.as_array().to_vec().into(),
            slopes,
            values: self.2.as_array().to_vec().into(),
        })
    }
}

fn arrays(py: Python<'_>, functions: LinearFunctions) -> Arrays<'_> {
    let LinearFunctions { origin, slopes, values } = functions;
    (
        origin.as_slice().to_pyarray(py),
        grid(py, slopes.data.into(), origin.len()),
        values.as_slice().to_pyarray(py),
    )
}

/// `None`, a share, or any string for automatic.
#[derive(FromPyObject)]
pub enum Share {
    Fixed(Option<f64>),
    Auto(#[allow(dead_code, reason = "only its type matters")] String),
}

impl From<Share> for Shrinkage {
    fn from(share: Share) -> Self {
        match share {
            Share::Fixed(share) => share.map_or(Self::None, Self::Fixed),
            Share::Auto(_) => Self::Auto,
        }
    }
}

/// The multiply-adds in factorising one covariance for each of `count` classes.
fn factorising(summary: &ClassMoments, count: usize) -> f64 {
    (summary.0.units().len() as f64 + 8.0).powi(3) * count as f64
}

#[derive(IntoPyObject)]
pub struct Model<'py> {
    functions: Arrays<'py>,
    columns: Vec<usize>,
    separating: Vec<usize>,
    shrinkage: f64,
}

impl<'py> Model<'py> {
    fn new(py: Python<'py>, (functions, treatment): (LinearFunctions, kernel::Treatment)) -> Self {
        let kernel::Treatment { columns, separating, shrinkage } = treatment;
        Self { functions: arrays(py, functions), columns, separating, shrinkage }
    }
}

#[derive(IntoPyObject)]
pub struct Linear<'py> {
    model: Model<'py>,
    priors: Array<'py>,
    scalings: Grid<'py>,
    ratios: Array<'py>,
    wilks_lambda: f64,
}

#[pyfunction]
pub fn linear<'py>(
    py: Python<'py>,
    summary: &ClassMoments,
    priors: Option<Vec<f64>>,
    shrinkage: Share,
    run: Run,
) -> PyResult<Linear<'py>> {
    let kernel::Linear { functions, priors, scalings, ratios, wilks_lambda, treatment } =
        run.go(py, factorising(summary, 1), |_| {
            kernel::linear(&summary.0, priors.as_deref(), shrinkage.into())
        })?;
    let (model, scalings) = (Model::new(py, (functions, treatment)), scalings.to_pyarray(py));
    Ok(Linear {
        model,
        priors: priors.into_pyarray(py),
        scalings,
        ratios: ratios.into_pyarray(py),
        wilks_lambda,
    })
}

#[pyfunction]
pub fn pooled_ellipsoid(
    py: Python,
    summary: &ClassMoments,
    shrinkage: Share,
) -> PyResult<Ellipsoid> {
    py.detach(|| kernel::pooled_ellipsoid(&summary.0, shrinkage.into()))
        .map(Ellipsoid)
        .map_err(raise)
}

#[pyfunction]
pub fn fisher<'py>(
    py: Python<'py>,
    summary: &ClassMoments,
    k: Option<[f64; 2]>,
) -> PyResult<Model<'py>> {
    Ok(Model::new(py, py.detach(|| kernel::fisher(&summary.0, k)).map_err(raise)?))
}

#[pyfunction]
pub fn least_squares<'py>(
    py: Python<'py>,
    summary: &ClassMoments,
    alpha: f64,
) -> PyResult<Model<'py>> {
    Ok(Model::new(py, py.detach(|| kernel::least_squares(&summary.0, alpha)).map_err(raise)?))
}

#[pyfunction]
pub fn gaussian(py: Python, summary: &ClassMoments) -> PyResult<(Ellipsoid, bool)> {
    let kernel::Gaussian { ellipsoid, is_rough } =
        py.detach(|| kernel::gaussian(&summary.0)).map_err(raise)?;
    Ok((Ellipsoid(ellipsoid), is_rough))
}

#[derive(IntoPyObject)]
pub struct Quadratic {
    ellipsoids: Vec<Ellipsoid>,
    intercepts: Vec<f64>,
    priors: Vec<f64>,
    shrinkage: Vec<f64>,
    ranks: Vec<usize>,
    pooling: Vec<f64>,
    columns: Vec<usize>,
    separating: Vec<usize>,
}

#[pyfunction]
pub fn quadratic(
    py: Python,
    summary: &ClassMoments,
    priors: Option<Vec<f64>>,
    shrinkage: Share,
    run: Run,
) -> PyResult<Quadratic> {
    let work = factorising(summary, summary.0.classes().len());
    let kernel::Quadratic {
        ellipsoids,
        intercepts,
        priors,
        shrinkage,
        ranks,
        pooling,
        treatment,
        ..
    } = run.go(py, work, |control| {
        kernel::quadratic(&summary.0, priors.as_deref(), shrinkage.into(), control)
    })?;
    let ellipsoids = ellipsoids.into_iter().map(Ellipsoid).collect();
    let kernel::Treatment { columns, separating, .. } = treatment;
    Ok(Quadratic { ellipsoids, intercepts, priors, shrinkage, ranks, pooling, columns, separating })
}

/// `schedule` is `(alpha, learning_rate, tol, max_iter)`, and `online` adds the seed of a shuffle.
#[pyfunction]
pub fn descend<'py>(
    py: Python<'py>,
    summary: &ClassMoments,
    online: Option<(Table, Indices, Option<Vector>, Option<u64>)>,
    start: Option<Functions>,
    schedule: (f64, Option<f64>, f64, usize),
    run: Run,
) -> PyResult<(Model<'py>, Array<'py>, bool)> {
    let method = match &online {
        Some((table, labels, weights, shuffle)) => Method::Online {
            rows: table.rows()?,
            labels: labels.as_slice()?,
            weights: optional(weights)?,
            shuffle: *shuffle,
        },
        None => Method::Batch,
    };
    let (start, (alpha, learning_rate, tol, max_iter)) =
        (start.map(|start| start.owned()).transpose()?, schedule);
    let options = descent::Options { alpha, learning_rate, tol, max_iter };
    let kernel::Descent { functions, treatment, losses, converged } =
        run.go(py, f64::INFINITY, |control| {
            kernel::descend(&summary.0, method, start.as_ref(), options, control)
        })?;
    Ok((Model::new(py, (functions, treatment)), losses.into_pyarray(py), converged))
}

#[pyclass(module = "quadrica._core")]
pub struct Perceptron(kernel::Perceptron);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    learning_rate: f64,
    correction: String,
    fraction: f64,
    shuffle: Option<u64>,
    epochs: usize,
    patience: usize,
    trace: bool,
}

#[pymethods]
impl Perceptron {
    #[new]
    fn new(start: Functions, scales: Vec<f64>) -> PyResult<Self> {
        kernel::Perceptron::new(&start.owned()?, scales.into()).map(Self).map_err(raise)
    }

    fn train(
        &mut self,
        py: Python,
        table: Table,
        labels: Indices,
        settings: Settings,
        run: Run,
    ) -> PyResult<()> {
        let Settings { learning_rate, correction, fraction, shuffle, epochs, patience, trace } =
            settings;
        let correction = match correction.as_str() {
            "absolute" => Correction::Absolute,
            "fractional" => Correction::Fractional(fraction),
            _ => Correction::Fixed,
        };
        let options =
            perceptron::Options { learning_rate, correction, shuffle, epochs, patience, trace };
        let (rows, labels) = (table.rows()?, labels.as_slice()?);
        let work = 10.0 * epochs as f64 * (rows.len() * (rows.columns() + 8)) as f64;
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

    fn last<'py>(&self, py: Python<'py>) -> Arrays<'py> {
        arrays(py, self.0.last())
    }

    fn best<'py>(&self, py: Python<'py>) -> Option<(Arrays<'py>, usize)> {
        self.0.best().map(|(functions, wrong)| (arrays(py, functions), wrong))
    }

    /// For each visit: the row, its value, whether it moved the weights, then all the slopes and
    /// all the values at the origin.
    fn trace<'py>(&self, py: Python<'py>) -> Array<'py> {
        let cells = self.0.trace.iter().flat_map(|step| {
            let weights = step.functions.slopes.iter().chain(&step.functions.values).copied();
            [step.row as f64, step.value, f64::from(step.updated)].into_iter().chain(weights)
        });
        cells.collect::<Vec<f64>>().into_pyarray(py)
    }
}
