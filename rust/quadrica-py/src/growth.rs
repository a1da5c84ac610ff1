//! Growth curves. A fit goes back as one row of numbers, laid out as `GROWTH_FIELDS` says.

use numpy::{IntoPyArray, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quadrica::growth::{
    self as kernel, Curve, Curves, Fit, Fitter, Model, Noise, Parameter, Settings,
};

use crate::convert::{Array, Grid, Indices, Matrix, Table, Vector, grid, optional, raise};
use crate::run::Run;

pub const FIELDS: [&str; 25] = [
    "status",
    "capacity",
    "rate",
    "midpoint",
    "baseline",
    "shape",
    "stderr capacity",
    "stderr rate",
    "stderr midpoint",
    "stderr baseline",
    "stderr shape",
    "rss",
    "aicc",
    "sigma",
    "freedom",
    "origin",
    "used",
    "missing",
    "anchor",
    "pace",
    "height",
    "growth",
    "slowing",
    "curve baseline",
    "curve shape",
];
/// The status of a curve in a batch whose readings were refused.
const REFUSED: f64 = 5.0;
/// A fit costs about this many multiply-adds a reading.
const COST: f64 = 1000.0;

type Row = [f64; FIELDS.len()];

fn row(fit: &Fit) -> Row {
    let mut row = [0.0; FIELDS.len()];
    row[0] = fit.status as u8 as f64;
    row[1..6].copy_from_slice(&fit.estimates.to_array());
    row[6..11].copy_from_slice(&fit.stderr.to_array());
    row[11..18].copy_from_slice(&[
        fit.rss,
        fit.aicc,
        fit.sigma,
        fit.dof,
        fit.origin,
        fit.used as f64,
        fit.missing as f64,
    ]);
    row[18..20].copy_from_slice(&[fit.curve.anchor, fit.curve.pace]);
    row[20..].copy_from_slice(&fit.curve.coordinates);
    row
}

/// `(model, noise, capacity, baseline)`, with the first two as positions in their enums.
#[derive(FromPyObject)]
pub struct Choices(usize, usize, Option<f64>, Option<f64>);

impl From<Choices> for Settings {
    fn from(Choices(model, noise, capacity, baseline): Choices) -> Self {
        let model = [Model::Logistic, Model::Gompertz, Model::Richards][model % 3];
        Self {
            model,
            noise: [Noise::Additive, Noise::Multiplicative, Noise::Counts][noise % 3],
            capacity,
            baseline,
        }
    }
}

/// `(t, y, weights)` of one curve.
#[derive(FromPyObject)]
pub struct Readings<'py>(Vector<'py>, Vector<'py>, Option<Vector<'py>>);

/// `(t, y, weights, bounds)` of many.
#[derive(FromPyObject)]
pub struct Batch<'py>(Table<'py>, Table<'py>, Option<Table<'py>>, Option<Indices<'py>>);

impl Batch<'_> {
    fn curves(&self) -> PyResult<(Curves<'_>, f64)> {
        let (weights, y) = (self.2.as_ref().map(Table::rows).transpose()?, self.1.rows()?);
        let bounds = self.3.as_ref().map(|bounds| bounds.as_slice()).transpose()?;
        Ok((
            Curves { t: self.0.rows()?, y, weights, bounds },
            COST * (y.len() * y.columns()) as f64,
        ))
    }
}

/// The fit's row, and the standard error of its value at the times `at`.
#[pyfunction]
pub fn fit_growth<'py>(
    py: Python<'py>,
    data: Readings,
    choices: Choices,
    at: Option<Vector>,
) -> PyResult<(Array<'py>, Option<Array<'py>>)> {
    let (t, y, weights, settings) =
        (data.0.as_slice()?, data.1.as_slice()?, optional(&data.2)?, choices.into());
    let fit = Run::single().go(py, COST * t.len() as f64, |control| {
        Fitter::new(&settings)?.under(control).fit(t, y, weights)
    })?;
    let stderr = optional(&at)?
        .map(|at| at.iter().map(|&t| fit.stderr_at(t)).collect::<Vec<_>>().into_pyarray(py));
    Ok((row(&fit).to_pyarray(py), stderr))
}

/// The fit's row, `m` both ways, and the regression's points.
#[pyfunction]
pub fn hotelling<'py>(
    py: Python<'py>,
    data: Readings,
    choices: Choices,
    m_times: Option<Vector>,
) -> PyResult<(Array<'py>, [f64; 2], [Array<'py>; 2])> {
    let (t, y, weights, m_times) =
        (data.0.as_slice()?, data.1.as_slice()?, optional(&data.2)?, optional(&m_times)?);
    let found = py
        .detach(|| Fitter::new(&choices.into())?.hotelling(t, y, weights, m_times))
        .map_err(raise)?;
    Ok((
        row(&found.fit).to_pyarray(py),
        [found.m_crossing, found.m_mean],
        [found.levels, found.growths].map(|points| points.into_pyarray(py)),
    ))
}

#[pyfunction]
pub fn fit_growth_batch<'py>(
    py: Python<'py>,
    batch: Batch,
    choices: Choices,
    hotelling: bool,
    run: Run,
) -> PyResult<Grid<'py>> {
    let ((curves, work), settings) = (batch.curves()?, choices.into());
    if hotelling {
        Fitter::new(&settings).and_then(|fitter| fitter.check_hotelling()).map_err(raise)?;
    }
    let refused = std::array::from_fn(|at| if at == 0 { REFUSED } else { f64::NAN });
    let rows = run.go(py, work, |control| {
        kernel::for_each_curve(curves, &settings, control, |fitter, t, y, weights| {
            let fit = if hotelling {
                fitter.hotelling(t, y, weights, None).map(|found| found.fit)
            } else {
                fitter.fit(t, y, weights)
            };
            fit.map_or(refused, |fit| row(&fit))
        })
    })?;
    Ok(grid(py, rows.into_flattened(), FIELDS.len()))
}

#[pyfunction]
pub fn growth_intervals<'py>(
    py: Python<'py>,
    batch: Batch,
    choices: Choices,
    parameter: usize,
    level: f64,
    run: Run,
) -> PyResult<Grid<'py>> {
    let ((curves, work), settings) = (batch.curves()?, choices.into());
    let ends = run.go(py, 30.0 * work, |control| {
        kernel::for_each_curve(curves, &settings, control, |fitter, t, y, weights| {
            fitter
                .interval(t, y, weights, Parameter::ALL[parameter % 5], level)
                .unwrap_or([f64::NAN; 2])
        })
    })?;
    Ok(grid(py, ends.into_flattened(), 2))
}

/// Each fit's curve at each time.
#[pyfunction]
pub fn growth_values<'py>(py: Python<'py>, rows: Matrix, t: Vector) -> PyResult<Array<'py>> {
    let (rows, t) = (rows.as_slice()?.as_chunks::<{ FIELDS.len() }>(), t.as_slice()?);
    if !rows.1.is_empty() {
        return Err(PyValueError::new_err("these are not rows of growth fits"));
    }
    let curve = |at: usize| {
        let [.., anchor, pace, a, b, c, d, e] = rows.0[at];
        Curve { anchor, pace, coordinates: [a, b, c, d, e] }
    };
    let (count, work) = (rows.0.len(), 20.0 * rows.0.len() as f64 * t.len() as f64);
    Ok(Run::single()
        .go(py, work, |control| kernel::values(count, curve, t, control))?
        .into_pyarray(py))
}
