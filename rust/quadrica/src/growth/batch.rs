//! Many curves in one call.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Curve, Fitter, Settings};
use crate::control::pieces;
use crate::data::rows::Rows;
use crate::error::{ensure_memory, ensure_size};
use crate::{Control, Error, Result};

/// Many curves' readings, either one curve a row or all end to end in a single row.
#[derive(Clone, Copy, Debug)]
pub struct Curves<'a> {
    /// The times: of the shape of `y`, or one row that all curves share.
    pub t: Rows<'a>,
    /// The readings, with NaN in the gaps.
    pub y: Rows<'a>,
    /// The weights, shaped like `t` or like `y`.
    pub weights: Option<Rows<'a>>,
    /// If the curves are end to end: where each starts, and then where the last ends.
    pub bounds: Option<&'a [usize]>,
}

/// Calls `visit` with a fitter and each curve's `(t, y, weights)`, and collects `W` numbers for each.
/// Nothing else is kept, so the memory is that of the input and the output.
pub fn for_each_curve<const W: usize>(
    curves: Curves,
    settings: &Settings,
    control: Control,
    visit: impl Fn(&mut Fitter, &[f64], &[f64], Option<&[f64]>) -> [f64; W] + Sync,
) -> Result<Vec<[f64; W]>> {
    settings.check()?;
    let Curves { t, y, weights, bounds } = curves;
    for table in [Some(t), weights].into_iter().flatten() {
        ensure_size(
            "times and weights for each curve, one a reading",
            y.columns(),
            table.columns(),
        )?;
        ensure_size(
            "rows of times and weights, one a curve",
            y.len(),
            if table.len() == 1 { y.len() } else { table.len() },
        )?;
    }
    if bounds.is_some_and(|bounds| {
        y.len() != 1 || !bounds.is_sorted() || bounds.last() != Some(&y.columns())
    }) {
        return Err(Error::CurveBounds);
    }
    let count = bounds.map_or(y.len(), |bounds| bounds.len() - 1);
    ensure_memory(count as f64 * W as f64, || format!("the results for {count} curves"))?;
    let (mut out, step) = (vec![[0.0; W]; count], (count / 16).clamp(16, 1024));
    let done = AtomicUsize::new(0);
    control.map(pieces(0..count, step).zip(out.chunks_mut(step)), |(task, out)| {
        let (mut fitter, mut buffers) =
            (Fitter::new(settings)?.under(control), [const { Vec::new() }; 3]);
        for (curve, out) in task.clone().zip(out) {
            control.check()?;
            let span = bounds.map_or(0..y.columns(), |bounds| bounds[curve]..bounds[curve + 1]);
            let [first, second, third] = &mut buffers;
            let row = |table: Rows| if table.len() == 1 { 0 } else { curve };
            let weights = weights.map(|weights| weights.cells(row(weights), span.clone(), third));
            *out = visit(
                &mut fitter,
                t.cells(row(t), span.clone(), first),
                y.cells(row(y), span, second),
                weights,
            );
        }
        control.check()?;
        control.report(done.fetch_add(task.len(), Ordering::Relaxed) as f64 / count as f64);
        Ok(())
    })?;
    Ok(out)
}

/// The values at the times `t` of `count` curves, one curve after another.
pub fn values(
    count: usize,
    curve: impl Fn(usize) -> Curve + Sync,
    t: &[f64],
    control: Control,
) -> Result<Vec<f64>> {
    ensure_memory(count as f64 * t.len() as f64, || {
        format!("the values of {count} curves at {} times", t.len())
    })?;
    let (mut out, step) = (vec![0.0; count * t.len()], 1 << 16);
    control.map(pieces(0..out.len(), step).zip(out.chunks_mut(step)), |(task, mut out)| {
        let (mut row, mut at) = (task.start / t.len(), task.start % t.len());
        while let Some(run) =
            out.split_off_mut(..out.len().min(t.len() - at)).filter(|run| !run.is_empty())
        {
            curve(row).at_each(&t[at..], run);
            (row, at) = (row + 1, 0);
        }
        Ok(())
    })?;
    Ok(out)
}
