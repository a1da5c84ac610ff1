//! A cache-sized block of rows stored by column, and the kernels that run on it.
//!
//! Vectors run across rows, so a row's result never depends on its neighbours, its position or the
//! input's layout. The Gram sum and the triangular solve each cost n²/2 multiply-adds a row.

use std::ops::Range;

use nalgebra::DMatrix;
use pulp::Simd;

use super::simd::{Aligned, Prefetch, arch, dot_with};

/// Rows times squared columns in the least task that repays handing it to a thread.
const TASK_WORK: usize = 1_500_000;
/// Enough tasks to balance the threads. Each may hold an n × n partial sum, so no more.
const MOST_TASKS: usize = 64;

/// The most rows in a tile.
pub(crate) const TILE: usize = 192;
/// Vectors that a kernel advances together.
const WIDE: usize = 2;
/// The most columns that it finds together. With [`WIDE`] that makes twelve sums, which with their
/// operands leave one of sixteen registers to spare.
const HIGH: usize = 6;
/// Rows that the widest instruction set advances together. Columns are padded to a multiple.
const STRIP: usize = WIDE * 8;

/// Up to [`TILE`] rows. Whoever fills a column zeroes its padding.
#[derive(Clone)]
pub(crate) struct Tile {
    cells: Aligned<f64>,
    stride: usize,
    len: usize,
    /// The addresses likely to be loaded next. Kernels fetch them while they compute.
    pub ahead: Vec<usize>,
}

/// Rows for one task: enough to repay a thread, and few enough n × n partial sums to hold.
pub(crate) fn task_rows(rows: usize, columns: usize) -> usize {
    let worth_a_thread = TASK_WORK / (columns + 8).pow(2);
    worth_a_thread.max(rows / MOST_TASKS).max(4 * columns).next_multiple_of(TILE)
}

impl Tile {
    /// Zeros, in `rows` rows or [`TILE`] if that is fewer.
    pub fn new(rows: usize, columns: usize) -> Self {
        let len = rows.min(TILE);
        // An odd number of lines spreads one row's cells over all cache sets.
        let lines = (len.next_multiple_of(STRIP) / 8) | 1;
        Self {
            cells: Aligned::filled(0.0, 8 * lines * columns),
            stride: 8 * lines,
            len,
            ahead: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn columns(&self) -> usize {
        self.cells.len() / self.stride
    }

    /// Readies the tile for `len` rows, and gives its cells with the step between columns.
    pub fn reset(&mut self, len: usize) -> (&mut [f64], usize) {
        self.len = len;
        let stride = self.stride;
        let padded = len.next_multiple_of(STRIP);
        let cells = &mut *self.cells;
        if padded > len {
            cells.chunks_exact_mut(stride).for_each(|column| column[len..padded].fill(0.0));
        }
        (cells, stride)
    }

    pub fn column(&self, j: usize) -> &[f64] {
        &self.cells[j * self.stride..][..self.len]
    }

    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        let stride = self.stride;
        let len = self.len;
        &mut self.cells[j * stride..][..len]
    }

    pub fn row(&self, i: usize) -> impl Iterator<Item = f64> {
        self.cells.chunks_exact(self.stride).map(move |column| column[i])
    }

    /// Columns `j` and `k`, for `j < k`.
    pub fn column_pair(&mut self, j: usize, k: usize) -> (&[f64], &mut [f64]) {
        let stride = self.stride;
        let len = self.len;
        let (before, after) = self.cells.split_at_mut(k * stride);
        (&before[j * stride..][..len], &mut after[..len])
    }

    /// Keeps the first `columns` columns.
    pub fn truncated(mut self, columns: usize) -> Self {
        self.cells.truncate(columns * self.stride);
        self
    }

    /// Becomes the rows at `picked` of a table that is held in full tiles. Ascending rows are fastest.
    pub fn gather(&mut self, table: &[Tile], picked: &[usize]) {
        let (cells, stride) = self.reset(picked.len());
        let mut first = 0;
        for run in picked.chunk_by(|a, b| a / TILE == b / TILE) {
            let source = &table[run[0] / TILE];
            let start = run[0] / TILE * TILE;
            let columns = source.cells.chunks_exact(source.stride);
            for (out, column) in cells.chunks_exact_mut(stride).zip(columns) {
                out[first..].iter_mut().zip(run).for_each(|(out, i)| *out = column[i - start]);
            }
            first += run.len();
        }
    }

    /// Becomes `source` with each row times its weight.
    pub fn weigh(&mut self, source: &Tile, weights: &[f64]) {
        weigh(self, source, weights);
    }

    /// Takes each column's weighted sum over `total` out of it, and leaves that in `mean`.
    pub fn center(&mut self, weights: &[f64], total: f64, mean: &mut [f64]) {
        center(self, weights, total, mean);
    }

    /// Adds `selfᵀ other` to the lower triangle of `sum`. The upper one is left undefined.
    pub fn add_gram(&self, other: &Tile, sum: &mut DMatrix<f64>) {
        gram(self, other, sum);
    }

    /// Replaces each row by its coordinates under `factor`.
    pub fn solve<'a>(&mut self, factor: impl Into<Trapezoid<'a>>) {
        solve(self, None, &factor.into());
    }

    /// Becomes the coordinates under `factor` of `source`'s rows, less `origin` if that is given.
    pub fn solve_from<'a>(
        &mut self,
        source: &Tile,
        origin: Option<&[f64]>,
        factor: impl Into<Trapezoid<'a>>,
    ) {
        self.len = source.len;
        solve(self, Some(Input { tile: source, origin }), &factor.into());
    }

    /// `out[k] = intercepts[k] + row · slopes[k]` for each row, with the slopes end to end.
    pub fn linear(&self, slopes: &[f64], intercepts: &[f64], out: &mut [[f64; TILE]]) {
        linear(self, slopes, intercepts, out);
    }

    /// Each row's sum of squares over `columns`, times `scale`.
    pub fn squared_norms(&self, columns: Range<usize>, scale: f64, out: &mut [f64]) {
        squared_norms(self, columns, scale, out);
    }
}

#[pulp::with_simd(weigh = arch())]
#[inline(always)]
fn weigh_with<'a, S: Simd>(_simd: S, tile: &'a mut Tile, source: &'a Tile, weights: &'a [f64]) {
    let (cells, stride) = tile.reset(source.len);
    for (j, column) in cells.chunks_exact_mut(stride).enumerate() {
        for ((out, x), w) in column.iter_mut().zip(source.column(j)).zip(weights) {
            *out = x * w;
        }
    }
}

#[pulp::with_simd(center = arch())]
#[inline(always)]
fn center_with<'a, S: Simd>(
    simd: S,
    tile: &'a mut Tile,
    weights: &'a [f64],
    total: f64,
    mean: &'a mut [f64],
) {
    for (j, mean) in mean.iter_mut().enumerate() {
        let column = tile.column_mut(j);
        let shift = dot_with(simd, column, weights) / total;
        column.iter_mut().for_each(|x| *x -= shift);
        *mean = shift;
    }
}

#[inline(always)]
fn vectors<S: Simd>(tile: &Tile, j: usize, count: usize) -> &[S::f64s] {
    &S::as_simd_f64s(&tile.cells[j * tile.stride..]).0[..count]
}

/// Blocks at the edge repeat the last of the `n` columns, and drop what that adds.
#[inline(always)]
fn three_columns<S: Simd>(tile: &Tile, j: usize, n: usize, count: usize) -> [&[S::f64s]; 3] {
    let second = (j + 1).min(n - 1);
    let third = (j + 2).min(n - 1);
    [
        vectors::<S>(tile, j, count),
        vectors::<S>(tile, second, count),
        vectors::<S>(tile, third, count),
    ]
}

#[pulp::with_simd(gram = arch())]
#[inline(always)]
fn gram_with<'a, S: Simd>(simd: S, a: &'a Tile, b: &'a Tile, sum: &'a mut DMatrix<f64>) {
    let n = sum.nrows();
    let count = a.len.div_ceil(S::F64_LANES);
    let sum = sum.as_mut_slice();
    let mut ahead = Prefetch::new(&a.ahead, n.div_ceil(3) * (n.div_ceil(3) + 1) / 2);
    for k in (0..n).step_by(3) {
        let right = three_columns::<S>(b, k, n, count);
        for j in (k..n).step_by(3) {
            ahead.advance();
            let left = three_columns::<S>(a, j, n, count);
            let mut block = [[simd.splat_f64s(0.0); 3]; 3];
            for i in 0..count {
                for (block, right) in block.iter_mut().zip(right) {
                    for (cell, left) in block.iter_mut().zip(left) {
                        *cell = simd.mul_add_e_f64s(left[i], right[i], *cell);
                    }
                }
            }
            for (q, block) in block.into_iter().enumerate() {
                for (p, cell) in block.into_iter().enumerate() {
                    if j + p < n && k + q < n {
                        sum[(k + q) * n + j + p] += simd.reduce_sum_f64s(cell);
                    }
                }
            }
        }
    }
}

/// The height of the next panel. Even panels are faster, since a low one waits on its few sums.
#[inline(always)]
fn panel_height(left: usize) -> usize {
    if left <= 2 * HIGH { if left <= HIGH { left } else { left.div_ceil(2) } } else { HIGH }
}

#[derive(Clone, Copy)]
struct Input<'a> {
    tile: &'a Tile,
    origin: Option<&'a [f64]>,
}

#[pulp::with_simd(solve = arch())]
#[inline(always)]
fn solve_with<'a, S: Simd>(
    simd: S,
    tile: &'a mut Tile,
    source: Option<Input<'a>>,
    factor: &'a Trapezoid<'a>,
) {
    if tile.len <= S::F64_LANES {
        substitute::<S, 1>(simd, tile, source, factor);
    } else {
        substitute::<S, WIDE>(simd, tile, source, factor);
    }
}

#[inline(always)]
fn substitute<S: Simd, const W: usize>(
    simd: S,
    tile: &mut Tile,
    source: Option<Input>,
    factor: &Trapezoid,
) {
    let rank = factor.upper.nrows();
    let n = factor.upper.ncols();
    let strips = tile.len.div_ceil(W * S::F64_LANES);
    let mut addresses = std::mem::take(&mut tile.ahead);
    let mut ahead = Prefetch::new(&addresses, strips * n.div_ceil(HIGH));
    for strip in 0..strips {
        let mut j = 0;
        while j < n {
            ahead.advance();
            // A panel lies wholly among the coordinates or wholly among the residuals.
            let height = panel_height(if j < rank { rank } else { n } - j);
            match height {
                6 => panel::<S, 6, W>(simd, tile, source, factor, j, strip * W),
                5 => panel::<S, 5, W>(simd, tile, source, factor, j, strip * W),
                4 => panel::<S, 4, W>(simd, tile, source, factor, j, strip * W),
                3 => panel::<S, 3, W>(simd, tile, source, factor, j, strip * W),
                2 => panel::<S, 2, W>(simd, tile, source, factor, j, strip * W),
                _ => panel::<S, 1, W>(simd, tile, source, factor, j, strip * W),
            }
            j += height;
        }
    }
    addresses.clear();
    tile.ahead = addresses;
}

/// Takes from each of `H` sums one strip of the tile's first `count` columns, each times its entry
/// in that sum's column of `coefficients`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "k also addresses the tile")]
fn subtract_products<S: Simd, const H: usize, const W: usize>(
    simd: S,
    sums: &mut [[S::f64s; W]; H],
    tile: &Tile,
    at: usize,
    coefficients: &[f64],
    count: usize,
) {
    let cells = S::as_simd_f64s(&tile.cells).0;
    let stride = tile.stride / S::F64_LANES;
    let mut columns = [coefficients; H];
    for (h, column) in columns.iter_mut().enumerate() {
        *column = &coefficients[h * (coefficients.len() / H)..][..count];
    }
    assert!(at + W <= stride && count * stride <= cells.len());
    for k in 0..count {
        // SAFETY: k < count, so the assertion above bounds the range. Checking it here instead
        // spills the twelve sums out of their registers.
        let z = unsafe { cells.get_unchecked(k * stride + at..k * stride + at + W) };
        for h in 0..H {
            let coefficient = simd.splat_f64s(columns[h][k]);
            for v in 0..W {
                sums[h][v] = simd.negate_mul_add_e_f64s(coefficient, z[v], sums[h][v]);
            }
        }
    }
}

#[pulp::with_simd(linear = arch())]
#[inline(always)]
fn linear_with<'a, S: Simd>(
    simd: S,
    tile: &'a Tile,
    slopes: &'a [f64],
    intercepts: &'a [f64],
    out: &'a mut [[f64; TILE]],
) {
    let strips = tile.len.div_ceil(WIDE * S::F64_LANES);
    let n = slopes.len() / out.len();
    let mut ahead = Prefetch::new(&tile.ahead, strips * out.len().div_ceil(HIGH));
    let mut first = 0;
    while first < out.len() {
        let panel = first..first + panel_height(out.len() - first);
        let slopes = &slopes[panel.start * n..panel.end * n];
        let intercepts = &intercepts[panel.clone()];
        first = panel.end;
        let out = &mut out[panel];
        for at in (0..strips * WIDE).step_by(WIDE) {
            ahead.advance();
            match out.len() {
                6 => linear_panel::<S, 6>(simd, tile, slopes, intercepts, at, out),
                5 => linear_panel::<S, 5>(simd, tile, slopes, intercepts, at, out),
                4 => linear_panel::<S, 4>(simd, tile, slopes, intercepts, at, out),
                3 => linear_panel::<S, 3>(simd, tile, slopes, intercepts, at, out),
                2 => linear_panel::<S, 2>(simd, tile, slopes, intercepts, at, out),
                _ => linear_panel::<S, 1>(simd, tile, slopes, intercepts, at, out),
            }
        }
    }
}

#[inline(always)]
fn linear_panel<S: Simd, const H: usize>(
    simd: S,
    tile: &Tile,
    slopes: &[f64],
    intercepts: &[f64],
    at: usize,
    out: &mut [[f64; TILE]],
) {
    let mut sums = [[simd.splat_f64s(0.0); WIDE]; H];
    subtract_products(simd, &mut sums, tile, at, slopes, slopes.len() / H);
    for h in 0..H {
        let out = &mut S::as_mut_simd_f64s(&mut out[h]).0[at..at + WIDE];
        for v in 0..WIDE {
            out[v] = simd.sub_f64s(simd.splat_f64s(intercepts[h]), sums[h][v]);
        }
    }
}

/// Forward substitution for columns `j..j + H` of one strip of rows, held in registers.
#[inline(always)]
fn panel<S: Simd, const H: usize, const W: usize>(
    simd: S,
    tile: &mut Tile,
    source: Option<Input>,
    factor: &Trapezoid,
    j: usize,
    at: usize,
) {
    let rank = factor.upper.nrows();
    let known = j.min(rank);
    let stride = tile.stride / S::F64_LANES;
    let upper = &factor.upper.as_slice()[j * rank..][..H * rank];
    let offsets = &factor.offset[j..j + H];
    let inverses = &factor.inverse_diagonal[j..j + H];
    let mut sums = [[simd.splat_f64s(0.0); W]; H];
    for h in 0..H {
        let start = &vectors::<S>(source.map_or(&*tile, |source| source.tile), j + h, at + W)[at..];
        let origin = simd.splat_f64s(
            source.and_then(|source| source.origin).map_or(0.0, |origin| origin[j + h]),
        );
        for v in 0..W {
            sums[h][v] =
                simd.sub_f64s(simd.sub_f64s(start[v], origin), simd.splat_f64s(offsets[h]));
        }
    }
    subtract_products(simd, &mut sums, tile, at, upper, known);
    let cells = S::as_mut_simd_f64s(&mut tile.cells).0;
    for h in 0..H {
        let out = &mut cells[(j + h) * stride + at..][..W];
        for v in 0..W {
            out[v] = simd.mul_f64s(sums[h][v], simd.splat_f64s(inverses[h]));
        }
        if j < rank {
            for later in h + 1..H {
                let coefficient = simd.splat_f64s(upper[later * rank + j + h]);
                for v in 0..W {
                    sums[later][v] =
                        simd.negate_mul_add_e_f64s(coefficient, out[v], sums[later][v]);
                }
            }
        }
    }
}

#[pulp::with_simd(squared_norms = arch())]
#[inline(always)]
fn squared_norms_with<'a, S: Simd>(
    simd: S,
    tile: &'a Tile,
    columns: Range<usize>,
    scale: f64,
    out: &'a mut [f64],
) {
    let columns = &tile.cells[columns.start * tile.stride..columns.end * tile.stride];
    for (strip, out) in out.chunks_mut(WIDE * S::F64_LANES).enumerate() {
        let mut sums = [simd.splat_f64s(0.0); WIDE];
        for column in columns.chunks_exact(tile.stride) {
            let z = &S::as_simd_f64s(column).0[strip * WIDE..][..WIDE];
            for v in 0..WIDE {
                sums[v] = simd.mul_add_e_f64s(z[v], z[v], sums[v]);
            }
        }
        for sum in &mut sums {
            *sum = simd.mul_f64s(*sum, simd.splat_f64s(scale));
        }
        let norms: &[f64] = bytemuck::cast_slice(&sums);
        // The whole strip has a constant length, and so needs no call to memcpy.
        match out.len() == norms.len() {
            true => out.copy_from_slice(norms),
            false => out.iter_mut().zip(norms).for_each(|(out, norm)| *out = *norm),
        }
    }
}

/// What forward substitution needs to solve `Uᵀ z = x - offset`, for an upper trapezoid `U`.
pub(crate) struct Trapezoid<'a> {
    pub upper: &'a DMatrix<f64>,
    pub offset: &'a [f64],
    pub inverse_diagonal: &'a [f64],
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both kernels against plain matrix algebra, at a vector width that the machine need not have.
    fn matches_matrix_algebra<S: Simd>(simd: S) {
        let mut rng = fastrand::Rng::with_seed(1);
        for (m, n) in [(1, 1), (7, 3), (25, 6), (100, 13), (TILE, 8)] {
            let x = DMatrix::from_fn(m, n, |_, _| rng.f64() - 0.5);
            let mut tile = Tile::new(m, n);
            (0..n).for_each(|j| tile.column_mut(j).copy_from_slice(x.column(j).as_slice()));

            let mut sum = DMatrix::zeros(n, n);
            gram_with(simd, &tile, &tile, &mut sum);
            assert!((sum.lower_triangle() - x.tr_mul(&x).lower_triangle()).amax() < 1e-12);

            let upper =
                DMatrix::from_fn(n, n, |_, _| rng.f64()).upper_triangle() + DMatrix::identity(n, n);
            let z = upper.tr_solve_upper_triangular(&x.add_scalar(-0.25).transpose()).unwrap();
            let inverse_diagonal: Vec<f64> = (0..n).map(|j| 1.0 / upper[(j, j)]).collect();
            let factor = Trapezoid {
                upper: &upper,
                offset: &vec![0.25; n],
                inverse_diagonal: &inverse_diagonal,
            };
            solve_with(simd, &mut tile, None, &factor);
            let mut norms = vec![0.0; m];
            squared_norms_with(simd, &tile, 0..n, 2.0, &mut norms);
            for (norm, z) in norms.iter().zip(z.column_iter()) {
                assert!((norm - 2.0 * z.norm_squared()).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn kernels_are_right_at_every_vector_width() {
        matches_matrix_algebra(pulp::Scalar);
        matches_matrix_algebra(pulp::Scalar128b);
        matches_matrix_algebra(pulp::Scalar256b);
        matches_matrix_algebra(pulp::Scalar512b);
    }
}
