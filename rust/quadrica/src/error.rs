//! Why a call was refused or abandoned. How a solve *ended* is a status in its result instead.

use std::path::Path;

use sysinfo::System;

use crate::cgroup;

/// The result of every fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// A refused or abandoned call. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A cell is NaN, infinite, or so large that differences overflow.
    #[error(
        "X holds {value:e} at row {row}, column {column}; values must be finite and within ±1e300"
    )]
    Cell {
        /// The cell's row.
        row: usize,
        /// The cell's column.
        column: usize,
        /// What it holds.
        value: f64,
    },
    /// A weight is negative, NaN or infinite.
    #[error("sample_weight holds {value} at row {row}; weights must be finite and not negative")]
    Weight {
        /// The weight's row.
        row: usize,
        /// The weight.
        value: f64,
    },
    /// A number is outside its range.
    #[error("{name} must be {expected}, got {value}")]
    Parameter {
        /// The argument.
        name: &'static str,
        /// Its range, in words.
        expected: &'static str,
        /// What was given.
        value: f64,
    },
    /// Two sizes that must agree do not.
    #[error("expected {expected} {what}, got {found}")]
    Size {
        /// What was counted.
        what: &'static str,
        /// The size required.
        expected: usize,
        /// The size given.
        found: usize,
    },
    /// The input as a whole admits no answer, for the reason given.
    #[error("{0}")]
    Invalid(String),
    /// The work would not fit in memory, and was not started.
    #[error("{what} would need {:.1} GB of memory, more than this process can have", .bytes / 1e9)]
    Memory {
        /// The work.
        what: String,
        /// What it needs.
        bytes: f64,
    },
    /// The caller's flag was raised: see [`Control::cancel_on`](crate::Control::cancel_on).
    #[error("cancelled")]
    Cancelled,
}

pub(crate) fn ensure_size(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        return Ok(());
    }
    Err(Error::Size { what, expected, found })
}

pub(crate) fn ensure_range(
    name: &'static str,
    value: f64,
    holds: bool,
    expected: &'static str,
) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Error::Parameter { name, expected, value })
}

/// Refuses work that needs more `f64`s than the machine, its control groups or `ulimit` allow.
pub(crate) fn ensure_memory(numbers: f64, what: impl FnOnce() -> String) -> Result<()> {
    let bytes = 8.0 * numbers;
    // Asking the system costs more than a job this small.
    if bytes < 2e8 {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    let limit = cgroup::memory_limit(Path::new("/")).unwrap_or(u64::MAX);
    let allowed = system.total_memory().min(limit);
    let mut probe = Vec::<u8>::new();
    if bytes <= allowed as f64 && probe.try_reserve_exact(bytes as usize).is_ok() {
        std::hint::black_box(&probe);
        return Ok(());
    }
    Err(Error::Memory { what: what(), bytes })
}
