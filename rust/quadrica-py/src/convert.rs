//! NumPy arrays as kernel views, results as NumPy arrays, and errors as exceptions.

use std::ops::Deref;

use nalgebra::DMatrix;
use numpy::ndarray::{Array2, Dimension, Ix1, Ix2};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray1, PyArray2, PyReadonlyArray, PyReadonlyArray2};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use quadrica::{Cells, Error, Rows};

pyo3::import_exception!(quadrica._errors, TooLargeError);
pyo3::import_exception!(quadrica._errors, CellError);

pub type Vector<'py> = Aligned<'py, f64, Ix1>;
pub type Matrix<'py> = Aligned<'py, f64, Ix2>;
pub type Indices<'py> = Aligned<'py, usize, Ix1>;

/// An array that is copied if it is misaligned, as one read from a socket or a packed file may be.
pub struct Aligned<'py, T: Element, D: Dimension>(PyReadonlyArray<'py, T, D>);

impl<'py, T: Element, D: Dimension> FromPyObject<'_, 'py> for Aligned<'py, T, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArray<T, D>>()?;
        if array.is_aligned() {
            return Ok(Self(array.try_readonly()?));
        }
        Ok(Self(array.call_method0("copy")?.extract()?))
    }
}

impl<'py, T: Element, D: Dimension> Deref for Aligned<'py, T, D> {
    type Target = PyReadonlyArray<'py, T, D>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A contiguous table, in either order and either precision.
pub enum Table<'py> {
    Double(Matrix<'py>),
    Single(PyReadonlyArray2<'py, f32>),
}

impl<'py> FromPyObject<'_, 'py> for Table<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyArray2<f32>>() {
            Ok(single) => Ok(Self::Single(single.try_readonly()?)),
            Err(_) => Ok(Self::Double(object.extract()?)),
        }
    }
}

impl Table<'_> {
    pub fn cells(&self) -> PyResult<Cells<'_>> {
        Ok(match self {
            Self::Double(array) => array.as_slice()?.into(),
            Self::Single(array) => array.as_slice()?.into(),
        })
    }

    pub fn rows(&self) -> PyResult<Rows<'_>> {
        match self {
            Self::Double(array) => rows_of(array),
            Self::Single(array) => rows_of(array),
        }
    }
}

fn rows_of<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Rows<'a>>
where
    &'a [T]: Into<Cells<'a>>,
{
    let view = if array.is_c_contiguous() { Rows::row_major::<T> } else { Rows::column_major::<T> };
    view(array.as_slice()?, array.shape()[0], array.shape()[1]).map_err(raise)
}

pub fn optional<'a>(vector: &'a Option<Vector>) -> PyResult<Option<&'a [f64]>> {
    Ok(vector.as_ref().map(|vector| vector.as_slice()).transpose()?)
}

pub fn owned(matrix: &Matrix) -> DMatrix<f64> {
    let array = matrix.as_array();
    DMatrix::from_fn(array.nrows(), array.ncols(), |i, j| array[(i, j)])
}

pub type Array<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub type Grid<'py> = Bound<'py, PyArray2<f64>>;

/// Values stored one row after another, as a table, without a copy.
pub fn grid(py: Python<'_>, values: Vec<f64>, columns: usize) -> Grid<'_> {
    let shape = (values.len() / columns, columns);
    Array2::from_shape_vec(shape, values).expect("kernels return whole rows").into_pyarray(py)
}

/// The one place where a kernel's error becomes an exception.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Memory { .. } => TooLargeError::new_err(error.to_string()),
        Error::Cell { column, .. } => CellError::new_err((error.to_string(), column)),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
