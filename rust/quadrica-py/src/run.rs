//! Running a kernel without the GIL, while the calling thread watches for Ctrl-C.
//!
//! Each call borrows a pool to itself, so concurrent calls neither queue behind nor steal from one
//! another. rayon's global pool is never used, because it hangs in a forked child.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use quadrica::Control;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::raise;

/// Multiply-adds below which handing work to another thread costs more than it saves.
const SMALL: f64 = 4e6;
/// How often to look for Ctrl-C and move the bar: too short for a person to notice.
const POLL: Duration = Duration::from_millis(50);
/// Enough for a few concurrent callers, or thread counts, without hoarding threads.
const MOST_IDLE_POOLS: usize = 4;

/// Idle pools, and the process whose threads they are. Locked only under the GIL, which a thread
/// that forks holds, so a child never inherits the lock taken.
static IDLE: Mutex<(u32, Vec<ThreadPool>)> = Mutex::new((0, Vec::new()));

fn with_idle<T>(_: Python, act: impl FnOnce(&mut Vec<ThreadPool>) -> T) -> T {
    let (owner, pools) = &mut *IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    if std::mem::replace(owner, std::process::id()) != std::process::id() {
        // The parent's threads do not exist here, and dropping their pools would signal them.
        std::mem::forget(std::mem::take(pools));
    }
    act(pools)
}

/// How a call is to run, read from the attributes of Python's `Job`.
#[derive(FromPyObject)]
pub struct Run<'py> {
    threads: usize,
    /// Is called with the share of the work that is done.
    progress: Option<Bound<'py, PyAny>>,
}

impl Run<'_> {
    /// One thread, and no progress bar.
    pub fn single() -> Self {
        Self { threads: 1, progress: None }
    }

    /// Runs `kernel`, which does about `work` multiply-adds.
    pub fn go<T: Send>(
        &self,
        py: Python,
        work: f64,
        kernel: impl FnOnce(Control) -> quadrica::Result<T> + Send,
    ) -> PyResult<T> {
        if work < SMALL {
            return py.detach(|| kernel(Control::default().serial())).map_err(raise);
        }
        let pool = self.borrow_pool(py)?;
        let outcome = self.watch(py, &pool, kernel);
        with_idle(py, |pools| {
            pools.insert(0, pool);
            pools.truncate(MOST_IDLE_POOLS);
        });
        outcome
    }

    /// An idle pool of the right size, or else a new one.
    fn borrow_pool(&self, py: Python) -> PyResult<ThreadPool> {
        let idle = with_idle(py, |pools| {
            let at = pools.iter().position(|pool| pool.current_num_threads() == self.threads)?;
            Some(pools.remove(at))
        });
        idle.map_or_else(|| ThreadPoolBuilder::new().num_threads(self.threads).build(), Ok)
            .map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))
    }

    /// Runs `kernel` on `pool`, while this thread reports its progress and cancels it on Ctrl-C.
    fn watch<T: Send>(
        &self,
        py: Python,
        pool: &ThreadPool,
        kernel: impl FnOnce(Control) -> quadrica::Result<T> + Send,
    ) -> PyResult<T> {
        let cancel = AtomicBool::new(false);
        let share = AtomicU64::new(0);
        // The bits of floats that are not negative are in the same order as the floats.
        let listener = |done: f64| _ = share.fetch_max(done.max(0.0).abs().to_bits(), Relaxed);
        let control = Control::default().cancel_on(&cancel).report_to(&listener);
        let (sender, mut receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| _ = sender.send(kernel(control)));
            let mut interruption = None;
            loop {
                let receiver = &mut receiver;
                match py.detach(move || receiver.recv_timeout(POLL)) {
                    Ok(result) => return interruption.map_or_else(|| result.map_err(raise), Err),
                    // The kernel panicked, and leaving the scope passes that on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(raise(quadrica::Error::Cancelled));
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) if interruption.is_some() => {}
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        interruption = self.attend(py, f64::from_bits(share.load(Relaxed))).err();
                        cancel.store(interruption.is_some(), Relaxed);
                    }
                }
            }
        })
    }

    fn attend(&self, py: Python, share: f64) -> PyResult<()> {
        py.check_signals()?;
        self.progress.as_ref().map_or(Ok(()), |progress| progress.call1((share,)).map(drop))
    }
}

/// The multiply-adds in `passes` passes of a quadratic kernel over `rows`.
pub fn passes(rows: quadrica::Rows, passes: usize) -> f64 {
    rows.len() as f64 * ((rows.columns() + 8) as f64).powi(2) / 2.0 * passes as f64
}

/// The cores that this process may use, within its affinity mask and its container's quota.
#[pyfunction]
pub fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// threadpoolctl tells this library from others named `_core` by this symbol.
#[unsafe(no_mangle)]
extern "C" fn quadrica_threads() {}
