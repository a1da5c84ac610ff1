//! Partitioned tables: the driver's line to them, and a worker's side of a pass.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use quadrica::distributed::{self as kernel, Partition};
use quadrica::{Error, Rows};

use crate::convert::{Array, Indices, Table, Vector, optional, raise};
use crate::run::Run;

/// A callable that makes one pass, or gives `None` to give up, and the size of a working set.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Line {
    make_pass: Py<PyAny>,
    budget: usize,
}

impl kernel::Table for Line {
    fn pass(&self, request: &[u8]) -> quadrica::Result<Vec<u8>> {
        let reply = Python::attach(|py| {
            self.make_pass.call1(py, (request,)).ok()?.extract::<PyBackedBytes>(py).ok()
        });
        reply.map(|reply| reply.to_vec()).ok_or(Error::Cancelled)
    }

    fn budget(&self) -> usize {
        self.budget
    }
}

/// `(table, labels, weights)` in memory, or a line to their partitions.
#[derive(FromPyObject)]
pub enum Data<'py> {
    InMemory(Table<'py>, Option<Indices<'py>>, Option<Vector<'py>>),
    Distributed(Line),
}

pub enum Place<'a> {
    InMemory { rows: Rows<'a>, labels: &'a [usize], weights: Option<&'a [f64]> },
    Distributed(&'a Line),
}

impl Data<'_> {
    pub fn place(&self) -> PyResult<Place<'_>> {
        Ok(match self {
            Self::InMemory(table, labels, weights) => Place::InMemory {
                rows: table.rows()?,
                labels: labels.as_ref().map_or(Ok(&[][..]), |labels| labels.as_slice())?,
                weights: optional(weights)?,
            },
            Self::Distributed(line) => Place::Distributed(line),
        })
    }
}

/// One value a row: an array, or what `held_values` turns into each partition's.
pub trait PerRow {
    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>>;
}

impl<T: numpy::Element> PerRow for Vec<T> {
    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Ok(self.into_pyarray(py).into_any())
    }
}

/// Where the partitions keep a value for each row, and how to read it.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Held {
    slot: usize,
    scale: f64,
    unweighted: bool,
    divisor: f64,
}

impl PerRow for kernel::Held {
    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let Self { slot, scale, unweighted, divisor } = self;
        Ok(Held { slot, scale, unweighted, divisor }.into_pyobject(py)?.into_any())
    }
}

#[pyfunction]
pub fn held_values<'py>(
    py: Python<'py>,
    held: Held,
    state: &[u8],
    rows: usize,
    weights: Option<Vector>,
) -> PyResult<Array<'py>> {
    let weights = optional(&weights)?;
    let Held { slot, scale, unweighted, divisor } = held;
    let held = kernel::Held { slot, scale, unweighted, divisor };
    Ok(py.detach(|| held.values(state, rows, weights)).map_err(raise)?.into_pyarray(py))
}

/// A partition's new state, and its reply.
#[pyfunction]
pub fn answer<'py>(
    py: Python<'py>,
    data: (Table, Option<Indices>, Option<Vector>),
    offset: u64,
    state: &[u8],
    request: &[u8],
    run: Run,
) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyBytes>)> {
    let labels = data.1.as_ref().map(|labels| labels.as_slice()).transpose()?;
    let partition = Partition { rows: data.0.rows()?, labels, weights: optional(&data.2)?, offset };
    let (state, reply) = run.go(py, 0.0, |control| partition.answer(state, request, control))?;
    Ok((PyBytes::new(py, &state), PyBytes::new(py, &reply)))
}

#[pyfunction]
pub fn merge_replies<'py>(
    py: Python<'py>,
    replies: Vec<PyBackedBytes>,
) -> PyResult<Bound<'py, PyBytes>> {
    let replies: Vec<&[u8]> = replies.iter().map(|reply| &**reply).collect();
    Ok(PyBytes::new(py, &py.detach(|| kernel::merge(&replies)).map_err(raise)?))
}
