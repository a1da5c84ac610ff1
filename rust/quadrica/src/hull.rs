//! The affine hull of a sample, as the metric in which it has mean 0 and covariance I.
//!
//! Ordinary data take one pass of moments and a Cholesky factorisation. A scatter matrix squares
//! both the condition number and the exponent, so data that turn out thin, flat, huge or tiny are
//! read again by a blockwise Householder QR, at about four times the cost.
//!
//! A column counts as dependent when what the others leave of it is no more than the rounding of
//! its own cells. No tolerance is absolute.

use nalgebra::{DMatrix, DVector};

use crate::control::pieces;
use crate::error::{ensure_memory, ensure_size};
use crate::factor::{Factor, power_of_two};
use crate::metric::{Metric, THIN};
use crate::moments::{Detail, Moments};
use crate::pivoted::Pivots;
use crate::sample::Sample;
use crate::simd::{add_scaled, dot, extremes};
use crate::tile::{TILE, Tile, task_rows};
use crate::{Control, Error, Result};

/// What rounding can leave of a dependent column with this mean and standard deviation.
pub(crate) fn noise(mean: f64, spread: f64, columns: usize) -> f64 {
    let relative = f64::EPSILON * (columns as f64).sqrt();
    (relative * (mean.abs() + 64.0 * spread)).max(f64::MIN_POSITIVE)
}

/// The sample's mean and 1/m covariance on `columns`, with the rank that they really have.
pub(crate) fn whitening(sample: &Sample, columns: &[usize], control: Control) -> Result<Metric> {
    if sample.len() > columns.len()
        && let Some(metric) =
            by_cholesky(&Moments::of(sample, columns, None, Detail::Covariances, control)?, columns)
    {
        return Ok(metric);
    }
    by_qr(sample, columns, control)
}

fn by_cholesky(moments: &Moments, columns: &[usize]) -> Option<Metric> {
    let (n, covariance) = (columns.len(), moments.covariance().into_full().ok()?);
    let in_range = |x: f64| (1e-200..1e200).contains(&x);
    if !(0..n)
        .all(|j| in_range(covariance[(j, j)]) && in_range(covariance[(j, j)] * moments.weight))
    {
        return None;
    }
    let noises: Vec<f64> = moments.origin.iter().map(|&origin| noise(origin, 0.0, n)).collect();
    let factor = clear_cholesky(&covariance, &noises, moments.offset.as_slice().to_vec())?;
    Some(Metric::new(columns.to_vec(), moments.origin.as_slice().to_vec(), factor))
}

/// For each column, a power of two near its largest distance from `origin`. Checks every cell.
pub(crate) fn units(
    sample: &Sample,
    columns: &[usize],
    origin: &[f64],
    control: Control,
) -> Result<Vec<f64>> {
    let (rows, n) = (sample.rows(), columns.len());
    let parts = control.map(pieces(0..rows.len(), task_rows(rows.len(), n)), |task| {
        let (mut tile, mut reach) = (Tile::new(task.len(), n), DVector::zeros(n));
        for range in pieces(task, TILE) {
            rows.load(range.clone(), columns, origin, &mut tile);
            let mut squares = dot(origin, origin);
            for (j, reach) in reach.iter_mut().enumerate() {
                let (low, high) = extremes(tile.column(j));
                *reach = high.max(-low).max(*reach);
                squares += dot(tile.column(j), tile.column(j));
            }
            if !squares.is_finite() {
                rows.check_range(range)?;
            }
        }
        Ok(reach)
    })?;
    let reach = parts.into_iter().reduce(|a, b| a.sup(&b)).expect("a sample has a row");
    Ok(reach.iter().map(|&reach| power_of_two(reach)).collect())
}

fn by_qr(sample: &Sample, columns: &[usize], control: Control) -> Result<Metric> {
    let (m, n) = (sample.len(), columns.len());
    let step = task_rows(m, n);
    let needed = (n * m.min(n)) as f64 * (m.div_ceil(step) + 3) as f64;
    ensure_memory(needed, || format!("the affine hull of {m} rows in {n} columns"))?;
    let origin = sample.anchor(columns);
    let units = units(sample, columns, &origin, control)?;
    // Rows are √w (x, 1), so that taking out the last column takes out the mean.
    let load = |range: std::ops::Range<usize>, tile: &mut Tile| {
        sample.rows().load(range.clone(), columns, &origin, tile);
        let mut roots = [0.0; TILE];
        let shares = sample.weights_in(range).iter().map(|w| w / sample.total());
        roots.iter_mut().zip(shares).for_each(|(root, share)| *root = share.sqrt());
        for (j, inverse) in units.iter().map(|unit| unit.recip()).enumerate() {
            tile.column_mut(j)
                .iter_mut()
                .zip(&roots)
                .for_each(|(x, root)| *x = *x * inverse * root);
        }
        let len = tile.len();
        tile.column_mut(n).copy_from_slice(&roots[..len]);
    };

    // Any matrix with the rows' Gram matrix will do: the rows themselves, if they are few.
    let mut stack = DMatrix::zeros(m.min(n + 1), n + 1);
    let mut tile = Tile::new(m, n + 1);
    if m <= n + 1 {
        for range in pieces(0..m, TILE) {
            load(range.clone(), &mut tile);
            for (j, mut column) in stack.column_iter_mut().enumerate() {
                column.as_mut_slice()[range.clone()].copy_from_slice(tile.column(j));
            }
        }
    } else {
        let parts = control.map(pieces(0..m, step), |task| {
            let (mut tile, mut triangle) = (tile.clone(), stack.clone());
            for range in pieces(task, TILE) {
                control.check()?;
                load(range, &mut tile);
                reflect_into(&mut triangle, &mut tile);
            }
            Ok(triangle)
        })?;
        for part in &parts {
            for range in pieces(0..n + 1, TILE) {
                control.check()?;
                tile.reset(range.len());
                for (j, column) in part.column_iter().enumerate() {
                    tile.column_mut(j).copy_from_slice(&column.as_slice()[range.clone()]);
                }
                reflect_into(&mut stack, &mut tile);
            }
        }
    }

    let height = stack.nrows();
    let (cells, ones) = stack.as_mut_slice().split_at_mut(n * height);
    let (mut offset, mut noises) = (vec![], vec![]);
    for (j, column) in cells.chunks_exact_mut(height).enumerate() {
        let mean = dot(column, ones) / dot(ones, ones);
        add_scaled(column, -mean, ones);
        offset.push(mean * units[j]);
        noises.push(noise(origin[j] + offset[j], dot(column, column).sqrt() * units[j], n));
    }
    let pivots =
        Pivots::gram_schmidt(cells, &units, m - 1, |j, left| left / noises[j], 1.0, control)?;
    Ok(pivots.into_metric(columns, &origin, &offset, &noises))
}

/// Updates an upper triangle so that its Gram matrix gains the tile's. The tile is used up.
fn reflect_into(triangle: &mut DMatrix<f64>, tile: &mut Tile) {
    let n = triangle.ncols();
    for j in 0..n {
        let (head, tail) = (triangle[(j, j)], dot(tile.column(j), tile.column(j)));
        // Columns are scaled to about 1, so this is far below their rounding.
        if tail < 1e-280 {
            continue;
        }
        let norm = (head * head + tail).sqrt().copysign(head);
        let lead = head + norm;
        for k in j + 1..n {
            let (reflector, column) = tile.column_pair(j, k);
            let along = (lead * triangle[(j, k)] + dot(reflector, column)) / (norm * lead);
            triangle[(j, k)] -= along * lead;
            add_scaled(column, -along, reflector);
        }
        triangle[(j, j)] = -norm;
    }
}

impl Pivots {
    fn into_metric(
        self,
        columns: &[usize],
        origin: &[f64],
        offset: &[f64],
        noise: &[f64],
    ) -> Metric {
        let order = [self.independent, self.dependent.clone()].concat();
        let upper = DMatrix::from_fn(self.rows.len(), order.len(), |k, j| self.rows[k][order[j]]);
        let arrange = |values: &[f64]| order.iter().map(|&j| values[j]).collect();
        // Powers of two survive being stored as reciprocals.
        let slack: Vec<f64> =
            self.dependent.iter().map(|&j| 8.0 * power_of_two(noise[j])).collect();
        let factor = Factor::new(upper, arrange(offset), &slack);
        Metric::new(order.iter().map(|&j| columns[j]).collect(), arrange(origin), factor)
    }
}

/// The metric of a given centre and positive semi-definite covariance, by pivoted Cholesky.
pub(crate) fn of_covariance(center: &[f64], covariance: &DMatrix<f64>) -> Result<Metric> {
    let n = center.len();
    ensure_size("rows in covariance, one for each value in center", n, covariance.nrows())?;
    ensure_size("columns in covariance, one for each value in center", n, covariance.ncols())?;
    if let Some(j) = center.iter().position(|x| !x.is_finite()) {
        return Err(Error::Invalid(format!("center holds {} at position {j}", center[j])));
    }
    let spreads: Vec<f64> = (0..n).map(|j| covariance[(j, j)].abs().sqrt()).collect();
    let refuse = |cause: &str, i: usize, j: usize| {
        let value = covariance[(i, j)];
        Err(Error::Invalid(format!(
            "covariance is not {cause}: see {value} at row {i}, column {j}"
        )))
    };
    if let Some(at) = covariance.iter().position(|x| !x.is_finite()) {
        return refuse("finite", at % n, at / n);
    }
    let cells = || (0..n).flat_map(|j| (j..n).map(move |i| (i, j)));
    // Loose enough for a matrix that was computed in single precision.
    let exceeds = |x: f64, i: usize, j: usize| x.abs() > 1e-6 * spreads[i] * spreads[j];
    let skew = |&(i, j): &_| exceeds(covariance[(i, j)] - covariance[(j, i)], i, j);
    if let Some((i, j)) = cells().find(skew) {
        return refuse("symmetric", i, j);
    }
    let mut left = covariance * 0.5 + covariance.transpose() * 0.5;
    let pivots = dependence(&mut left, &vec![0.0; n]);
    let mut pairs =
        pivots.dependent.iter().flat_map(|&i| pivots.dependent.iter().map(move |&j| (i, j)));
    if let Some((i, j)) = pairs.find(|&(i, j)| exceeds(left[(i, j)], i, j)) {
        return refuse("positive semi-definite", i, j);
    }
    let noises: Vec<f64> =
        (0..n).map(|j| resolution(n) * spreads[j] + noise(center[j], 0.0, n)).collect();
    Ok(pivots.into_metric(&(0..n).collect::<Vec<_>>(), center, &vec![0.0; n], &noises))
}

/// The least share of a column's spread that a covariance can show to be independent of the others.
pub(crate) fn resolution(columns: usize) -> f64 {
    (16.0 * f64::EPSILON * columns as f64).sqrt()
}

/// The Cholesky factor, if every column plainly has a part of its own beyond its `noises`.
pub(crate) fn clear_cholesky(
    covariance: &DMatrix<f64>,
    noises: &[f64],
    offset: Vec<f64>,
) -> Option<Factor> {
    let factor = Factor::cholesky(covariance.clone(), offset)?;
    let clear = noises.iter().enumerate().all(|(j, noise)| factor.upper()[(j, j)] * THIN > *noise);
    (clear && factor.thinness() >= THIN).then_some(factor)
}

/// Pivoted Cholesky. What is `left` of the covariance at the end is among the dependent columns.
pub(crate) fn dependence(left: &mut DMatrix<f64>, noises: &[f64]) -> Pivots {
    let n = noises.len();
    let floors: Vec<f64> =
        (0..n).map(|j| resolution(n) * left[(j, j)].abs().sqrt() + noises[j]).collect();
    let mut pivots = Pivots::new(n);
    while let Some(pivot) = pivots.next(|j| left[(j, j)].max(0.0).sqrt() / floors[j], 1.0) {
        let mut row = vec![0.0; n];
        row[pivot] = left[(pivot, pivot)].sqrt();
        for &j in &pivots.dependent {
            row[j] = left[(j, pivot)] / row[pivot];
        }
        for &j in &pivots.dependent {
            add_scaled(left.column_mut(j).as_mut_slice(), -row[j], &row);
        }
        pivots.rows.push(row);
    }
    pivots
}

/// The metric of a mean, `origin + offset`, and a covariance. All but `origin` are in `units`.
pub(crate) fn of_moments(
    origin: &[f64],
    offset: &[f64],
    mut covariance: DMatrix<f64>,
    units: &[f64],
) -> Metric {
    let (n, columns): (_, Vec<usize>) = (origin.len(), (0..origin.len()).collect());
    let noises: Vec<f64> = (0..n).map(|j| noise(origin[j] / units[j], 0.0, n)).collect();
    if let Some(factor) = clear_cholesky(&covariance, &noises, offset.to_vec()) {
        return Metric::new(columns, origin.to_vec(), factor.in_units(units));
    }
    let real =
        |values: &[f64]| values.iter().zip(units).map(|(x, unit)| x * unit).collect::<Vec<_>>();
    let slack: Vec<f64> =
        (0..n).map(|j| resolution(n) * covariance[(j, j)].sqrt() + noises[j]).collect();
    let mut pivots = dependence(&mut covariance, &noises);
    pivots.rows.iter_mut().for_each(|row| *row = real(row));
    pivots.into_metric(&columns, origin, &real(offset), &real(&slack))
}
