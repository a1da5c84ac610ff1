//! Rousseeuw's robust estimates: the `h` rows with the smallest covariance determinant (MCD), or
//! with the smallest enclosing ellipsoid (MVE).
//!
//! Neither problem is convex. One search, FAST-MCD, serves both: many small starts take C-steps on a
//! small subsample, and fewer and fewer of them on larger ones. Tiny data are enumerated. Reweighting
//! then readmits every row that is not significantly far from the `h` rows, and [`NormalNull`] and
//! [`Correction`] test each row against the result.
//!
//! ```
//! use quadrica::robust::{Criterion, Options, fit};
//! use quadrica::{Control, Rows};
//!
//! let rows = Rows::row_major(&[1.0, 1.2, 0.9, 1.1, 0.7, 1.4, 500.0], 7, 1)?;
//! let found = fit(rows, Criterion::Determinant, Options::default(), Control::default())?;
//! assert_eq!(found.reweighted.support, [0, 1, 2, 3, 4, 5]);
//! # Ok::<(), quadrica::Error>(())
//! ```

mod c_step;
mod control_chart;
#[cfg(feature = "distributed")]
pub mod distributed;
mod estimate;
mod exact_fit;
mod exhaustive;
mod frame;
mod in_memory;
mod local_search;
mod multistart;
mod mve_step;
mod normality;
mod outlier_test;
mod pursuit;
pub mod regularized;
mod reweight;
mod rounding;
pub mod screening;
mod split;
mod starts;
mod wolfe_atwood;

pub use control_chart::HotellingChart;
pub use estimate::{Criterion, Model, Options, Robust, fit};
pub use outlier_test::{Correction, NormalNull, discoveries};
pub use reweight::{Reweighted, nearest_half, reweight};
