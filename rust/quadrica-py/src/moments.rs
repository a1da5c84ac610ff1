//! Moments by class, and the encoding of labels that goes before them.

use std::num::NonZero;

use nalgebra::DVector;
use numpy::{IntoPyArray, PyReadonlyArray1, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use quadrica::{Detail, Groups, Moments, Scatter};

use crate::convert::{Array, Grid, Indices, Matrix, Table, Vector, optional, owned, raise};
use crate::run::{Run, passes};

#[pyclass(frozen, module = "quadrica._core")]
pub struct ClassMoments(pub quadrica::ClassMoments);

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Class<M> {
    weight: f64,
    origin: Vec<f64>,
    offset: Vec<f64>,
    form: String,
    scatter: M,
}

#[pymethods]
impl ClassMoments {
    /// Without `labels`, all rows are one class.
    #[new]
    fn new(
        py: Python,
        data: (Table, Option<Indices>, Option<Vector>),
        classes: usize,
        keep: &str,
        run: Run,
    ) -> PyResult<Self> {
        let (rows, weights) = (data.0.rows()?, optional(&data.2)?);
        let labels = data.1.as_ref().map(|labels| labels.as_slice()).transpose()?;
        let detail = if keep == "variances" { Detail::Variances } else { Detail::Covariances };
        let summary = run.go(py, passes(rows, 2), |control| {
            let summary = match labels {
                Some(labels) => quadrica::ClassMoments::by_class(
                    rows, labels, classes, weights, detail, control,
                )?,
                None => quadrica::ClassMoments::of(rows, weights, detail, control)?,
            };
            if keep == "pooled" { summary.pooled() } else { Ok(summary) }
        })?;
        Ok(Self(summary))
    }

    #[staticmethod]
    fn from_parts(units: Vec<f64>, classes: Vec<Class<Matrix>>) -> PyResult<Self> {
        let convert = |Class { weight, origin, offset, form, scatter }| {
            let scatter = match (String::as_str(&form), owned(&scatter)) {
                ("full", matrix) => Scatter::Full(matrix),
                ("root", root) => Scatter::Root(root),
                ("diagonal", column) => {
                    Scatter::Diagonal(DVector::from_column_slice(column.as_slice()))
                }
                _ => {
                    return Err(PyValueError::new_err(format!("unknown form of scatter {form:?}")));
                }
            };
            Ok(Moments { weight, origin: Vec::into(origin), offset: Vec::into(offset), scatter })
        };
        let classes = classes.into_iter().map(convert).collect::<PyResult<_>>()?;
        quadrica::ClassMoments::new(units.into(), classes).map(Self).map_err(raise)
    }

    fn to_parts<'py>(&self, py: Python<'py>) -> (Vec<f64>, Vec<Class<Grid<'py>>>) {
        let convert = |class: &Moments| {
            let (form, scatter) = match &class.scatter {
                Scatter::Full(matrix) => ("full", matrix.to_pyarray(py)),
                Scatter::Root(root) => ("root", root.to_pyarray(py)),
                Scatter::Diagonal(diagonal) => ("diagonal", diagonal.to_pyarray(py)),
            };
            let (origin, offset) =
                (class.origin.as_slice().to_vec(), class.offset.as_slice().to_vec());
            Class { weight: class.weight, origin, offset, form: form.into(), scatter }
        };
        (self.0.units().as_slice().to_vec(), self.0.classes().iter().map(convert).collect())
    }

    fn normalised(&self) -> Self {
        Self(self.0.clone().normalised())
    }

    fn merged(&self, py: Python, other: &Self, pool: bool) -> PyResult<Self> {
        let merged = py.detach(|| {
            self.0.merged(&other.0).and_then(|all| if pool { all.pooled() } else { Ok(all) })
        });
        merged.map(Self).map_err(raise)
    }

    fn weights<'py>(&self, py: Python<'py>) -> Array<'py> {
        self.0.weights().into_pyarray(py)
    }

    fn means<'py>(&self, py: Python<'py>) -> Grid<'py> {
        self.0.means().transpose().to_pyarray(py)
    }

    /// The mean and standard deviation of all classes together, and the pooled one within them.
    fn spreads<'py>(&self, py: Python<'py>) -> PyResult<[Array<'py>; 3]> {
        let (units, total) = (self.0.units(), self.0.total().map_err(raise)?);
        let within: DVector<f64> =
            self.0.classes().iter().map(|class| class.scatter.diagonal()).sum();
        let deviation =
            |squares: DVector<f64>| squares.map(|x| (x / total.weight).sqrt()).component_mul(units);
        let mean = &total.origin + total.offset.component_mul(units);
        Ok([mean, deviation(total.scatter.diagonal()), deviation(within)]
            .map(|values| values.as_slice().to_pyarray(py)))
    }
}

/// The position of the first item of each distinct value, and each item's number among those.
#[pyfunction]
pub fn group_items<'py>(
    bytes: PyReadonlyArray1<'py, u8>,
    width: NonZero<usize>,
    run: Run,
) -> PyResult<(Vec<usize>, Array<'py, usize>)> {
    let (py, bytes) = (bytes.py(), bytes.as_slice()?);
    let Groups { first, of_row } =
        run.go(py, 10.0 * bytes.len() as f64, |control| Groups::of_items(bytes, width, control))?;
    Ok((first, of_row.into_pyarray(py)))
}
