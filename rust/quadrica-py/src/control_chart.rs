//! Hotelling's control chart.

use pyo3::prelude::*;
use quadrica::robust::HotellingChart;

use crate::convert::raise;
use crate::quadratic_form::Ellipsoid;

#[derive(IntoPyObject)]
pub struct Chart {
    ellipsoid: Ellipsoid,
    limit: f64,
    new_limit: f64,
}

#[pyfunction]
#[pyo3(signature = (gaussian, *, rows, alpha))]
pub fn hotelling_chart(gaussian: &Ellipsoid, rows: usize, alpha: f64) -> PyResult<Chart> {
    let HotellingChart { ellipsoid, limit, new_limit } =
        HotellingChart::of_gaussian(&gaussian.0, rows, alpha).map_err(raise)?;
    Ok(Chart { ellipsoid: Ellipsoid(ellipsoid), limit, new_limit })
}
