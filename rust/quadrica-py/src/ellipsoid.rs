//! Ellipsoids, their solvers and their classifier. Results go back as dictionaries of named fields.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quadrica::MetricParts;
use quadrica::ellipsoid::{self as kernel, Ellipsoid, Fold, Options, Rule, distributed};

use crate::convert::{Array, Grid, Indices, Matrix, Table, Vector, owned, raise};
use crate::distributed::{Data, PerRow, Place};
use crate::run::{Run, passes};

/// A solve costs about this many passes over small data.
const SOLVE: usize = 30;

#[pyclass(frozen, module = "quadrica._core")]
pub struct Shape(pub Ellipsoid);

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Parts<M> {
    columns: Vec<usize>,
    origin: Vec<f64>,
    maps: Vec<(M, Vec<f64>)>,
    slack: Vec<f64>,
    scale: f64,
}

#[pymethods]
impl Shape {
    #[new]
    fn new(py: Python, center: Vector, covariance: Matrix) -> PyResult<Self> {
        let (center, covariance) = (center.as_slice()?, owned(&covariance));
        py.detach(|| Ellipsoid::new(center, &covariance)).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn from_parts(parts: Parts<Matrix>) -> PyResult<Self> {
        let Parts { columns, origin, maps, slack, scale } = parts;
        let maps = maps.into_iter().map(|(upper, offset)| (owned(&upper), offset)).collect();
        Ellipsoid::from_parts(MetricParts { columns, origin, maps, slack, scale })
            .map(Self)
            .map_err(raise)
    }

    fn to_parts<'py>(&self, py: Python<'py>) -> Parts<Grid<'py>> {
        let MetricParts { columns, origin, maps, slack, scale } = self.0.to_parts();
        let maps = maps.into_iter().map(|(upper, offset)| (upper.to_pyarray(py), offset)).collect();
        Parts { columns, origin, maps, slack, scale }
    }

    #[getter]
    fn columns(&self) -> usize {
        self.0.columns()
    }

    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn center<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.center().as_slice().to_pyarray(py)
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Grid<'py>> {
        Ok(py.detach(|| self.0.covariance()).map_err(raise)?.to_pyarray(py))
    }

    fn axes<'py>(&self, py: Python<'py>, run: Run) -> PyResult<(Array<'py>, Grid<'py>)> {
        let work = 30.0 * self.0.columns() as f64 * (self.0.rank() as f64).powi(2);
        let axes = run.go(py, work, |control| self.0.axes(control))?;
        Ok((axes.lengths.into_pyarray(py), axes.directions.to_pyarray(py)))
    }

    fn root<'py>(&self, py: Python<'py>) -> Grid<'py> {
        self.0.root().to_pyarray(py)
    }

    fn log_det_q(&self, py: Python) -> f64 {
        py.detach(|| self.0.log_det_q())
    }

    fn squared_distance<'py>(
        &self,
        py: Python<'py>,
        table: Table,
        run: Run,
    ) -> PyResult<Array<'py>> {
        let rows = table.rows()?;
        let scores =
            run.go(py, passes(rows, 1), |control| self.0.squared_distance(rows, control))?;
        Ok(scores.into_pyarray(py))
    }

    fn log_likelihood(&self, py: Python, data: Data, beta: f64, run: Run) -> PyResult<f64> {
        match data.place()? {
            Place::InMemory { rows, weights, .. } => run.go(py, passes(rows, 2), |control| {
                self.0.log_likelihood(rows, weights, beta, control)
            }),
            Place::Distributed(line) => run.go(py, f64::INFINITY, |control| {
                distributed::log_likelihood(line, &self.0, beta, control)
            }),
        }
    }
}

/// `(tol, max_iter)`.
#[derive(FromPyObject)]
pub struct Stop(f64, usize);

impl From<Stop> for Options {
    fn from(Stop(tol, max_iter): Stop) -> Self {
        Self { tol, max_iter }
    }
}

#[derive(IntoPyObject)]
pub struct Fit<'py> {
    ellipsoid: Shape,
    weights: Bound<'py, PyAny>,
    beta: f64,
    objective: f64,
    gap: f64,
    threshold: f64,
    n_iter: usize,
    converged: bool,
}

impl<'py> Fit<'py> {
    fn new(py: Python<'py>, fit: kernel::Fit<impl PerRow>) -> PyResult<Self> {
        let kernel::Fit { ellipsoid, weights, beta, objective, gap, threshold, n_iter, converged } =
            fit;
        let (ellipsoid, weights) = (Shape(ellipsoid), weights.into_python(py)?);
        Ok(Self { ellipsoid, weights, beta, objective, gap, threshold, n_iter, converged })
    }
}

#[pyfunction]
pub fn ellipsoid_path<'py>(
    py: Python<'py>,
    data: Data,
    betas: Vec<f64>,
    stop: Stop,
    run: Run,
) -> PyResult<Vec<Fit<'py>>> {
    match data.place()? {
        Place::InMemory { rows, weights, .. } => {
            let fits = run.go(py, passes(rows, SOLVE * betas.len()), |control| {
                kernel::path(rows, weights, &betas, stop.into(), control)
            })?;
            fits.into_iter().map(|fit| Fit::new(py, fit)).collect()
        }
        Place::Distributed(line) => {
            let fits = run.go(py, f64::INFINITY, |control| {
                distributed::path(line, &betas, stop.into(), control)
            })?;
            fits.into_iter().map(|fit| Fit::new(py, fit)).collect()
        }
    }
}

#[pyfunction]
pub fn penalized_ellipsoid<'py>(
    py: Python<'py>,
    data: Data,
    penalty: f64,
    stop: Stop,
    run: Run,
) -> PyResult<Fit<'py>> {
    match data.place()? {
        Place::InMemory { rows, weights, .. } => {
            let fit = run.go(py, passes(rows, SOLVE), |control| {
                kernel::penalized(rows, weights, penalty, stop.into(), control)
            })?;
            Fit::new(py, fit)
        }
        Place::Distributed(line) => {
            let fit = run.go(py, f64::INFINITY, |control| {
                distributed::penalized(line, penalty, stop.into(), control)
            })?;
            Fit::new(py, fit)
        }
    }
}

fn rule_named(name: &str) -> PyResult<Rule> {
    match name {
        "bayes" => Ok(Rule::Bayes),
        "likelihood" => Ok(Rule::Likelihood),
        "mahalanobis" => Ok(Rule::Mahalanobis),
        _ => Err(PyValueError::new_err(format!("unknown rule {name:?}"))),
    }
}

#[derive(IntoPyObject)]
struct ClassFit {
    ellipsoid: Shape,
    weight: f64,
    rank: usize,
    shrinkage: f64,
    gap: f64,
    n_iter: usize,
}

#[derive(IntoPyObject)]
pub struct Classifier {
    classes: Vec<ClassFit>,
    intercepts: Vec<f64>,
    columns: Vec<usize>,
}

#[pyfunction]
pub fn fit_classifier(
    py: Python,
    data: Data,
    betas: Vec<f64>,
    rule: &str,
    stop: Stop,
    run: Run,
) -> PyResult<Classifier> {
    let rule = rule_named(rule)?;
    let kernel::Classifier { classes, intercepts, columns, .. } = match data.place()? {
        Place::InMemory { rows, labels, weights } => run.go(py, passes(rows, SOLVE), |control| {
            kernel::fit_classifier(rows, labels, weights, &betas, rule, stop.into(), control)
        }),
        Place::Distributed(line) => run.go(py, f64::INFINITY, |control| {
            distributed::fit_classifier(line, &betas, rule, stop.into(), control)
        }),
    }?;
    let classes = classes.into_iter().map(|class| {
        let kernel::ClassFit { ellipsoid, weight, rank, shrinkage, gap, n_iter } = class;
        ClassFit { ellipsoid: Shape(ellipsoid), weight, rank, shrinkage, gap, n_iter }
    });
    Ok(Classifier { classes: classes.collect(), intercepts, columns })
}

#[derive(IntoPyObject)]
pub struct Selection<'py> {
    choice: Vec<usize>,
    wrong: usize,
    tested: usize,
    exhaustive: bool,
    errors: Array<'py, usize>,
    gap: f64,
}

#[pyfunction]
pub fn select_betas<'py>(
    py: Python<'py>,
    data: (Table, Indices, Vec<(Indices, Indices)>),
    betas: Vec<f64>,
    rule: &str,
    stop: Stop,
    run: Run,
) -> PyResult<Selection<'py>> {
    let (rows, labels, rule) = (data.0.rows()?, data.1.as_slice()?, rule_named(rule)?);
    let folds = data
        .2
        .iter()
        .map(|(train, test)| Ok(Fold { train: train.as_slice()?, test: test.as_slice()? }));
    let folds = folds.collect::<PyResult<Vec<_>>>()?;
    // Even on few rows the grid can be large, so the search never counts as small.
    let kernel::Selection { choice, wrong, tested, exhaustive, errors, gap } =
        run.go(py, f64::INFINITY, |control| {
            kernel::select_betas(rows, labels, &folds, &betas, rule, stop.into(), control)
        })?;
    Ok(Selection { choice, wrong, tested, exhaustive, errors: errors.into_pyarray(py), gap })
}
