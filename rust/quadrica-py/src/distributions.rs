//! Quantiles for Python's plots.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use quadrica::distributions::Distribution;

use crate::convert::{Array, Vector};

/// The value that chi-squared exceeds with each of these chances.
#[pyfunction]
pub fn chi_squared_upper_quantiles<'py>(
    py: Python<'py>,
    dof: f64,
    tails: Vector,
) -> PyResult<Array<'py>> {
    let tails = tails.as_slice()?;
    let law = Distribution::ChiSquared { dof };
    let quantiles: Vec<f64> =
        py.detach(|| tails.iter().map(|&tail| law.upper_quantile(tail)).collect());
    Ok(quantiles.into_pyarray(py))
}
