//! Classical multivariate analysis: exact, independent of units, and fast.
//!
//! Data go in as [`Rows`], a view of a slice or of a nalgebra matrix. A [`Control`] says how a call
//! may use threads and how to stop it. Answers are the same bits on any number of threads.
//!
//! ```
//! use quadrica::ellipsoid::{Options, minimum_volume};
//! use quadrica::{Control, Rows};
//!
//! let square = [0.0, 0.0, 2.0, 0.0, 0.0, 2.0, 2.0, 2.0, 1.0, 1.5];
//! let rows = Rows::row_major(&square, 5, 2)?;
//! let fit = minimum_volume(rows, None, 1.0, Options::default(), Control::default())?;
//! assert!((fit.ellipsoid.axes(Control::default())?.lengths[0] - 2f64.sqrt()).abs() < 1e-6);
//! # Ok::<(), quadrica::Error>(())
//! ```
#![warn(missing_docs)]

mod cgroup;
mod classes;
mod control;
mod decision;
pub mod discriminant;
mod distinct;
mod dual;
pub mod ellipsoid;
mod error;
mod factor;
pub mod growth;
mod hull;
mod metric;
mod moments;
pub mod partitioned;
mod pivoted;
mod pool;
pub mod robust;
mod rows;
mod sample;
mod scatter;
mod select;
mod shape;
mod simd;
mod source;
mod stack;
mod summary;
mod tile;
pub mod ward;

pub use control::Control;
pub use decision::DecisionRule;
pub use distinct::Groups;
pub use error::{Error, Result};
pub use metric::MetricParts;
pub use moments::{Detail, Moments};
pub use rows::{Cells, Rows};
pub use scatter::Scatter;
pub use summary::Summary;
