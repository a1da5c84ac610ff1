//! `quadrica._core`: converts arguments, releases the GIL and maps errors. The mathematics is in
//! the `quadrica` crate, and the checks that name Python arguments are in the Python package.

mod convert;
mod ellipsoid;
mod quadratic;
mod run;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::ellipsoid::{
        Shape, ellipsoid_path, fit_classifier, penalized_ellipsoid, select_betas,
    };
    #[pymodule_export]
    use crate::quadratic::QuadraticRule;
    #[pymodule_export]
    use crate::run::available_cores;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
