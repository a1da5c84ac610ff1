//! Rousseeuw's robust estimates: the `h` rows with the smallest covariance determinant (MCD), or
//! with the smallest enclosing ellipsoid (MVE).
//!
//! Neither problem is convex. One search serves both: many small starts are concentrated on a small
//! subsample, and fewer and fewer of them on larger ones. Tiny data are enumerated. The `h` rows then
//! readmit every row that is not significantly far from them.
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
#[cfg(feature = "distributed")]
pub mod distributed;
mod estimate;
mod in_memory;
mod multistart;
mod mve_step;
mod reweight;
mod split;

pub use crate::distributions::pvalues;
pub use estimate::{Criterion, Options, Robust, fit};
pub use reweight::{Reweighted, nearest_half, reweight};
