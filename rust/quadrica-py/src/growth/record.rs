//! A fit as one element of a structured NumPy array, so that a batch's columns are views of it.

use numpy::{Element, PyArrayDescr};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use quadrica::growth::{Curve, Fit, Noise, Parameters, Status};

/// Each status's name and meaning; `None` is a curve whose readings were refused. A record holds a
/// position in this list, and so do saved files, so the order is fixed.
pub const STATUSES: [(&str, Option<Status>); 6] = [
    ("ok", Some(Status::Ok)),
    ("unsaturated", Some(Status::Unsaturated)),
    ("no_growth", Some(Status::NoGrowth)),
    ("too_few_points", Some(Status::TooFewPoints)),
    ("not_converged", Some(Status::NotConverged)),
    ("bad_input", None),
];

fn code(status: Option<Status>) -> i64 {
    STATUSES.iter().position(|&(_, known)| known == status).expect("every status is listed") as i64
}

/// Declares the struct and its NumPy type from one list of fields.
macro_rules! record {
    (integers: $($integer:ident),*; floats: $($float:ident),*;) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Record {
            $($integer: i64,)*
            $($float: f64,)*
        }

        const FIELDS: &[(&str, &str)] =
            &[$((stringify!($integer), "i8"),)* $((stringify!($float), "f8"),)*];

        const BLANK: Record = Record { $($integer: 0,)* $($float: f64::NAN,)* };
    };
}

record! {
    integers: status, used, missing;
    floats: capacity, rate, midpoint, baseline, shape,
        capacity_stderr, rate_stderr, midpoint_stderr, baseline_stderr, shape_stderr,
        rss, aicc, sigma, dof, origin,
        reference_time, time_scale,
        height, relative_growth, deceleration, curve_baseline, curve_shape;
}

// SAFETY: the struct and the dtype have the same fields in the same order. Each is a plain number of
// eight bytes, so neither has padding, and any bits are a valid record.
unsafe impl Element for Record {
    const IS_COPY: bool = true;

    fn get_dtype(py: Python<'_>) -> Bound<'_, PyArrayDescr> {
        static DTYPE: PyOnceLock<Py<PyArrayDescr>> = PyOnceLock::new();
        let describe = || PyArrayDescr::new(py, FIELDS).expect("the fields are valid").unbind();
        DTYPE.get_or_init(py, describe).bind(py).clone()
    }

    fn clone_ref(&self, _: Python<'_>) -> Self {
        *self
    }
}

impl From<&Fit> for Record {
    fn from(fit: &Fit) -> Self {
        let [height, relative_growth, deceleration, curve_baseline, curve_shape] =
            fit.curve.coordinates;
        Self {
            status: code(Some(fit.status)),
            used: fit.used as i64,
            missing: fit.missing as i64,
            capacity: fit.estimates.capacity,
            rate: fit.estimates.rate,
            midpoint: fit.estimates.midpoint,
            baseline: fit.estimates.baseline,
            shape: fit.estimates.shape,
            capacity_stderr: fit.stderr.capacity,
            rate_stderr: fit.stderr.rate,
            midpoint_stderr: fit.stderr.midpoint,
            baseline_stderr: fit.stderr.baseline,
            shape_stderr: fit.stderr.shape,
            rss: fit.rss,
            aicc: fit.aicc,
            sigma: fit.sigma,
            dof: fit.dof,
            origin: fit.origin,
            reference_time: fit.curve.reference_time,
            time_scale: fit.curve.time_scale,
            height,
            relative_growth,
            deceleration,
            curve_baseline,
            curve_shape,
        }
    }
}

impl Record {
    pub fn refused() -> Self {
        Self { status: code(None), ..BLANK }
    }

    pub fn curve(&self) -> Curve {
        Curve {
            reference_time: self.reference_time,
            time_scale: self.time_scale,
            coordinates: [
                self.height,
                self.relative_growth,
                self.deceleration,
                self.curve_baseline,
                self.curve_shape,
            ],
        }
    }

    /// The fit, but for its covariance. Refused readings count as too few.
    #[inline]
    pub fn fit(&self, noise: Noise) -> Fit {
        let status = STATUSES.get(self.status as usize).and_then(|&(_, status)| status);
        Fit {
            status: status.unwrap_or(Status::TooFewPoints),
            estimates: Parameters {
                capacity: self.capacity,
                rate: self.rate,
                midpoint: self.midpoint,
                baseline: self.baseline,
                shape: self.shape,
            },
            stderr: Parameters {
                capacity: self.capacity_stderr,
                rate: self.rate_stderr,
                midpoint: self.midpoint_stderr,
                baseline: self.baseline_stderr,
                shape: self.shape_stderr,
            },
            curve: self.curve(),
            rss: self.rss,
            aicc: self.aicc,
            sigma: self.sigma,
            dof: self.dof,
            origin: self.origin,
            used: self.used as usize,
            missing: self.missing as usize,
            noise,
            covariance: None,
        }
    }
}
