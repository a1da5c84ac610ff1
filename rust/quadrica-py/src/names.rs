//! The crate's enums, by the names that Python's users give their variants.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

pub trait Names: Copy + 'static {
    const NAMES: &[(&str, Self)];
}

/// A variant that was passed by name. Any other name is refused.
#[derive(Clone, Copy)]
pub struct Named<T>(pub T);

impl<'py, T: Names> FromPyObject<'_, 'py> for Named<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let given: PyBackedStr = object.extract()?;
        let found = T::NAMES.iter().find(|(name, _)| *name == &*given);
        found.map(|&(_, variant)| Self(variant)).ok_or_else(|| {
            let names: Vec<&str> = T::NAMES.iter().map(|&(name, _)| name).collect();
            PyValueError::new_err(format!("expected one of {names:?}, got {:?}", &*given))
        })
    }
}
