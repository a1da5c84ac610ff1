//! Screening a table with gaps. A gap is a NaN.
//!
//! 1. [`completed`] fills the sample's gaps with draws, so that it looks as the whole table would.
//! 2. The usual robust fit and screening read that, and so choose the tests and find the groups.
//! 3. [`screen_with_gaps`] fits each test's null again, to the observed cells alone.
//!
//! No drawn value enters a row's distance: every row is judged on the cells that it has.
//!
//! ```
//! use quadrica::robust::screening::{Seen, completed, screen_with_gaps};
//! use quadrica::robust::{Criterion, Model, Options, fit};
//! use quadrica::{Control, Rows};
//!
//! let mut cells: Vec<f64> = (0..300).map(|i| f64::from(i * i).sin()).collect();
//! cells.iter_mut().step_by(7).for_each(|cell| *cell = f64::NAN);
//! cells[22] = 50.0;
//! let rows = Rows::row_major(&cells, 100, 3)?;
//! let control = Control::default();
//! let filled = completed(rows, control)?;
//! let options = Options { model: Model::Normal, ..Options::default() };
//! let core = fit((&filled).into(), Criterion::Determinant, options, control)?.reweighted;
//! let size = core.support.len();
//! let found = screen_with_gaps(rows, (&filled).into(), &core.ellipsoid, size, Model::Auto, control)?;
//! let test = found.adaptation.expect("rows with gaps always have one").test;
//! let pvalues = test.pvalues(rows, Seen::Training, control)?;
//! assert_eq!((0..100).filter(|&i| pvalues[i] < 0.05 / 100.0).collect::<Vec<_>>(), [7]);
//! # Ok::<(), quadrica::Error>(())
//! ```

mod completion;
mod fitting;
mod null;
mod reweight;
mod scoring;
mod worth;

pub use completion::completed;
pub use fitting::screen_with_gaps;
pub use null::IncompleteNull;
pub use worth::Worth;
