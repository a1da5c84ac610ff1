//! Threads, cancellation and progress.
//!
//! Work is cut into pieces whose bounds depend on the input's shape alone, and partial results are
//! combined in order. That is what makes every answer the same bits on any number of threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::{Error, Result};

/// How a call may run. The default uses the current rayon pool and is never cancelled.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    serial: bool,
    cancel: Option<&'a AtomicBool>,
    progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

impl<'a> Control<'a> {
    /// Stays on the calling thread, and never touches a rayon pool.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { serial: true, ..self }
    }

    /// Ends the call with [`Error::Cancelled`] soon after `flag` is raised.
    #[must_use]
    pub fn cancel_on(self, flag: &'a AtomicBool) -> Self {
        Self { cancel: Some(flag), ..self }
    }

    /// Calls `listener`, from any thread, with the estimated share of the work that is done.
    #[must_use]
    pub fn report_to(self, listener: &'a (dyn Fn(f64) + Sync)) -> Self {
        Self { progress: Some(listener), ..self }
    }

    /// For a sub-task whose progress is not the call's.
    pub(crate) fn quiet(self) -> Self {
        Self { progress: None, ..self }
    }

    pub(crate) fn report(&self, share: f64) {
        if let Some(listener) = self.progress {
            listener(share.clamp(0.0, 1.0));
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.cancel {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    pub(crate) fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.serial { (a(), b()) } else { rayon::join(a, b) }
    }

    /// Sorts items that are all different, so that there is only one right order.
    pub(crate) fn sort<T: Ord + Send>(&self, items: &mut [T]) -> Result<()> {
        if self.serial {
            items.sort_unstable()
        } else {
            items.par_sort_unstable()
        }
        self.check()
    }

    /// Runs `task` on each item. Results keep the items' order, and the first item's error wins.
    pub(crate) fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run = |item| self.check().and_then(|()| task(item));
        let items = items.into_iter();
        if self.serial || items.size_hint().1.is_some_and(|count| count < 2) {
            return items.map(run).collect();
        }
        let items: Vec<I> = items.collect();
        let results: Vec<_> = items.into_par_iter().with_max_len(1).map(run).collect();
        results.into_iter().collect()
    }
}

/// `range`, cut into consecutive pieces of `step`.
pub(crate) fn pieces(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(step).map(move |start| start..end.min(start + step))
}
