//! Counting the errors of candidates for Gallant's pocket: m n multiply-adds a weight vector.

use nalgebra::DMatrix;
use pulp::Simd;

use super::{Data, functions};
use crate::control::pieces;
use crate::kernel::simd::arch;
use crate::kernel::tile::{TILE, Tile};
use crate::{Control, Result};

/// A task's tiles hold about this many columns in all, which is enough to repay handing it over.
const COLUMNS_PER_TASK: usize = 1024;

/// How many rows each of `candidates` gets wrong or leaves on the boundary.
pub(super) fn errors(
    data: Data,
    candidates: &[DMatrix<f64>],
    control: Control,
) -> Result<Vec<usize>> {
    let Data { rows, labels, origin, scales } = data;
    let n = rows.columns();
    let count = candidates[0].ncols();
    let all: Vec<_> = candidates.iter().map(|weights| functions(origin, scales, weights)).collect();
    let slopes: Vec<f64> = all.iter().flat_map(|one| one.slopes.iter().copied()).collect();
    let values: Vec<f64> = all.iter().flat_map(|one| one.values.iter().copied()).collect();
    let columns: Vec<usize> = (0..n).collect();
    let parts = control.map(pieces(0..rows.len(), TILE * (1 + COLUMNS_PER_TASK / n)), |task| {
        let mut tile = Tile::new(task.len(), n);
        let mut out = vec![[0.0; TILE]; values.len()];
        let mut wrong = vec![0; candidates.len()];
        for range in pieces(task, TILE) {
            rows.load(range.clone(), &columns, origin.as_slice(), &mut tile);
            tile.linear(&slopes, &values, &mut out);
            for (wrong, out) in wrong.iter_mut().zip(out.chunks_exact(count)) {
                *wrong += count_wrong(out, &labels[range.clone()]);
            }
        }
        Ok(wrong)
    })?;
    Ok((0..candidates.len()).map(|at| parts.iter().map(|part| part[at]).sum()).collect())
}

#[pulp::with_simd(count_wrong = arch())]
#[inline(always)]
fn count_wrong_with<'a, S: Simd>(
    _simd: S,
    values: &'a [[f64; TILE]],
    labels: &'a [usize],
) -> usize {
    use std::hint::select_unpredictable as select;
    // With two classes, the first one's function is zero.
    let first = usize::from(values.len() == 1);
    let mut own = [0.0; TILE];
    let mut rival = [f64::NEG_INFINITY; TILE];
    rival
        .iter_mut()
        .zip(labels)
        .for_each(|(rival, &label)| *rival = select(first & label == 1, 0.0, *rival));
    for (class, values) in (first..).zip(values) {
        for (((own, rival), &value), &label) in
            own.iter_mut().zip(&mut rival).zip(values).zip(labels)
        {
            *own = select(label == class, value, *own);
            *rival = select((label != class) & (value > *rival), value, *rival);
        }
    }
    labels.len()
        - own.iter().zip(&rival).take(labels.len()).filter(|(own, rival)| own > rival).count()
}
