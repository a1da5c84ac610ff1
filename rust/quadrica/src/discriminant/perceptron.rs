//! Rosenblatt's perceptron, with Kesler's construction for more than two classes.
//!
//! On `z = (1, x)`, a row that is wrong or on the boundary moves its own class's weights toward it
//! and its strongest rival's away. An epoch costs m n a weight vector. While one runs, another thread
//! counts the errors of the last one's weights, so that the best seen can be kept (Gallant's pocket).

use nalgebra::{DMatrix, DVector};
use pulp::Simd;

use super::functions::{LinearFunctions, ensure_finite_slopes};
use crate::control::pieces;
use crate::data::classes;
use crate::data::rows::Rows;
use crate::error::{ensure_memory, ensure_range, ensure_size};
use crate::kernel::simd::{Aligned, add_scaled_with, arch};
use crate::kernel::tile::{TILE, Tile};
use crate::moments::regularized::per_unit;
use crate::{Control, Error, Result};

/// Up to this many rows, the weights after every update are tried for the pocket.
const FEW_ROWS: usize = 256;

/// How far a wrong row moves the weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Correction {
    /// By the learning rate times the row.
    Fixed,
    /// By the least whole number of such steps that puts the row right.
    Absolute,
    /// By this multiple, above 0 and up to 2, of their distance from the row's hyperplane. A row on
    /// the boundary is at no distance, and gets a fixed step.
    Fractional(f64),
}

/// One row's visit.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The row.
    pub row: usize,
    /// With two classes, the function's value. With more, the own class's lead over its rival.
    pub value: f64,
    /// Whether the weights moved.
    pub updated: bool,
    /// The functions after the visit.
    pub functions: LinearFunctions,
}

/// Options for [`Perceptron::train`].
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The fixed step.
    pub learning_rate: f64,
    /// The rule.
    pub correction: Correction,
    /// Seeds a new order for each epoch. `None` keeps the order given.
    pub shuffle: Option<u64>,
    /// The most epochs.
    pub epochs: usize,
    /// Stop after this many epochs in a row that do not better the pocket. At 0 there is no pocket.
    pub patience: usize,
    /// Whether to record every visit.
    pub trace: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            learning_rate: 1.0,
            correction: Correction::Fixed,
            shuffle: None,
            epochs: 1000,
            patience: 10,
            trace: false,
        }
    }
}

/// A perceptron in training. It works on `(x - origin) / scales`.
#[derive(Clone, Debug)]
pub struct Perceptron {
    origin: DVector<f64>,
    scales: DVector<f64>,
    /// One column a function: its slopes, then its value at the origin.
    weights: DMatrix<f64>,
    pocket: Option<(usize, DMatrix<f64>)>,
    streak: usize,
    /// Whether a lead within rounding counts as none. Checking is slow, and seldom needed.
    wary: bool,
    /// The epochs begun so far.
    pub epochs: usize,
    /// Whether the present weights have got every row right in turn.
    pub converged: bool,
    /// The visits recorded.
    pub trace: Vec<Step>,
}

/// What a run over rows shares.
#[derive(Clone, Copy)]
struct Data<'a> {
    rows: Rows<'a>,
    labels: &'a [usize],
    origin: &'a DVector<f64>,
    scales: &'a DVector<f64>,
}

impl Perceptron {
    /// Starts from these functions, which it measures from their own origin.
    pub fn new(start: &LinearFunctions, scales: DVector<f64>) -> Result<Self> {
        let (n, count) = start.slopes.shape();
        [start.origin.len(), scales.len()]
            .into_iter()
            .try_for_each(|found| ensure_size("columns", n, found))?;
        ensure_size("starting values", count, start.values.len())?;
        ensure_room(2, count, n)?;
        let weights = DMatrix::from_fn(n + 1, count, |j, k| {
            if j < n { start.slopes[(j, k)] * scales[j] } else { start.values[k] }
        });
        ensure_finite_slopes(&DMatrix::from_fn(n, 1, |j, _| scales[j].recip()))?;
        if count == 0 || !weights.iter().chain(&start.origin).all(|x| x.is_finite()) {
            return Err(Error::StartingWeights);
        }
        let (origin, trace) = (start.origin.clone(), Vec::new());
        Ok(Self {
            origin,
            scales,
            weights,
            pocket: None,
            streak: 0,
            wary: false,
            epochs: 0,
            converged: false,
            trace,
        })
    }

    /// The present functions.
    pub fn last(&self) -> LinearFunctions {
        functions(&self.origin, &self.scales, &self.weights)
    }

    /// The functions that got the fewest rows wrong, and how many.
    pub fn best(&self) -> Option<(LinearFunctions, usize)> {
        let (wrong, weights) = self.pocket.as_ref()?;
        Some((functions(&self.origin, &self.scales, weights), *wrong))
    }

    /// Trains until it converges or `training` says to stop. Further calls go on from there, and
    /// must be given the same rows.
    pub fn train(
        &mut self,
        rows: Rows,
        labels: &[usize],
        options: Options,
        control: Control,
    ) -> Result<()> {
        let Options { learning_rate: rate, correction, .. } = options;
        ensure_range("learning_rate", rate, rate > 0.0 && rate.is_finite(), "finite and positive")?;
        if let Correction::Fractional(fraction) = correction {
            ensure_range(
                "fraction",
                fraction,
                fraction > 0.0 && fraction <= 2.0,
                "above 0 and at most 2",
            )?;
        }
        classes::check_labels(rows, labels, self.weights.ncols().max(2))?;
        ensure_size("columns", self.origin.len(), rows.columns())?;
        let candidates = if rows.len() <= FEW_ROWS { rows.len() + 2 } else { 2 };
        ensure_room(candidates, self.weights.ncols(), rows.columns())?;
        if options.trace {
            let visits = rows.len() as f64 * options.epochs as f64;
            ensure_memory(visits * (2 * self.weights.len() + 24) as f64, || {
                format!("a trace of up to {visits} visits")
            })?;
        }
        let (origin, scales) = (self.origin.clone(), self.scales.clone());
        let data = Data { rows, labels, origin: &origin, scales: &scales };
        let (mut order, mut waiting, mut idle) = (Vec::new(), vec![self.weights.clone()], 0);
        for epoch in 0..options.epochs {
            if self.converged || idle >= options.patience.max(1) {
                break;
            }
            if let Some(seed) = options.shuffle {
                order = (0..rows.len()).collect();
                fastrand::Rng::with_seed(seed.wrapping_add(self.epochs as u64)).shuffle(&mut order);
            }
            self.epochs += 1;
            if options.patience == 0 {
                run_epoch(self, data, &order, options, control)?;
                continue;
            }
            let inner =
                if rows.len() * self.weights.len() < 50_000 { control.serial() } else { control };
            let (next, counts) = inner.join(
                || run_epoch(self, data, &order, options, control),
                || errors(data, &waiting, control),
            );
            idle = if self.keep_best(counts?, waiting) { 0 } else { idle + 1 };
            waiting = next?;
            // Predictions are summed in another order, which can undo a lead made of rounding.
            if self.converged && errors(data, std::slice::from_ref(&self.weights), control)?[0] > 0
            {
                (self.converged, self.streak, self.wary) = (false, 0, true);
            }
            control.report((epoch + 1) as f64 / options.epochs as f64);
        }
        if self.converged {
            self.pocket = Some((0, self.weights.clone()));
        } else if options.patience > 0 {
            self.keep_best(errors(data, &waiting, control)?, waiting);
        }
        self.best().map_or_else(|| self.last(), |best| best.0).checked().map(drop)
    }

    fn keep_best(&mut self, counts: Vec<usize>, candidates: Vec<DMatrix<f64>>) -> bool {
        let best = counts.into_iter().zip(candidates).min_by_key(|candidate| candidate.0);
        let better =
            best.filter(|best| self.pocket.as_ref().is_none_or(|pocket| best.0 < pocket.0));
        better.map(|best| self.pocket = Some(best)).is_some()
    }
}

/// Each candidate for the pocket is held in several forms, and scored on a tile of rows.
fn ensure_room(candidates: usize, count: usize, n: usize) -> Result<()> {
    ensure_memory((4 * candidates * count) as f64 * (n + TILE) as f64, || {
        format!("{count} weight vectors of {n} columns")
    })
}

fn functions(
    origin: &DVector<f64>,
    scales: &DVector<f64>,
    weights: &DMatrix<f64>,
) -> LinearFunctions {
    let n = origin.len();
    LinearFunctions {
        origin: origin.clone(),
        slopes: per_unit(weights.rows(0, n).into(), scales),
        values: weights.row(n).transpose(),
    }
}

/// How many rows each of `candidates` gets wrong or leaves on the boundary.
fn errors(data: Data, candidates: &[DMatrix<f64>], control: Control) -> Result<Vec<usize>> {
    let Data { rows, labels, origin, scales } = data;
    let (n, count) = (rows.columns(), candidates[0].ncols());
    let all: Vec<_> = candidates.iter().map(|weights| functions(origin, scales, weights)).collect();
    let slopes: Vec<f64> = all.iter().flat_map(|one| one.slopes.iter().copied()).collect();
    let values: Vec<f64> = all.iter().flat_map(|one| one.values.iter().copied()).collect();
    let columns: Vec<usize> = (0..n).collect();
    let parts = control.map(pieces(0..rows.len(), TILE * (1 + 1024 / n)), |task| {
        let (mut tile, mut out) = (Tile::new(task.len(), n), vec![[0.0; TILE]; values.len()]);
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
    let (mut own, mut rival) = ([0.0; TILE], [f64::NEG_INFINITY; TILE]);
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

/// One pass, in `order` if that is not empty. Gives the weights that are worth trying for the
/// pocket: the last, their average over the pass, and on few rows every one in between.
#[pulp::with_simd(run_epoch = arch())]
#[inline(always)]
fn run_epoch_with<'a, S: Simd>(
    simd: S,
    state: &'a mut Perceptron,
    data: Data<'a>,
    order: &'a [usize],
    options: Options,
    control: Control<'a>,
) -> Result<Vec<DMatrix<f64>>> {
    let Data { rows, labels, origin, scales } = data;
    let (m, n, count) = (rows.len(), rows.columns(), state.weights.ncols());
    let width = (n + 1).next_multiple_of(S::F64_LANES);
    let [mut center, mut inverse, mut one] = [(); 3].map(|()| vec![0.0; width]);
    (0..n).for_each(|j| (center[j], inverse[j]) = (origin[j], scales[j].recip()));
    one[n] = 1.0;
    let [mut weights, mut lagged] = [count, count].map(|count| Aligned::filled(0.0, count * width));
    (0..count).for_each(|k| {
        weights[k * width..][..=n].copy_from_slice(state.weights.column(k).as_slice())
    });
    let unpadded = |weights: &[f64]| DMatrix::from_fn(n + 1, count, |j, k| weights[k * width + j]);
    // Rows are standardised a batch ahead of their use, so that no load waits for its own store.
    const BATCH: usize = 32;
    let (mut batch, mut candidates, mut visited) =
        (Aligned::filled(0.0, BATCH * width), Vec::new(), 0.0);
    let mut values = vec![0.0; count];
    'epoch: for places in pieces(0..m, BATCH) {
        control.check()?;
        let row_at = |place: usize| order.get(place).copied().unwrap_or(place);
        for (place, z) in places.clone().zip(batch.chunks_exact_mut(width)) {
            let Some(x) = rows.run(row_at(place), width) else {
                rows.standardise(row_at(place), &center, &inverse, &mut z[..n]);
                z[n] = 1.0;
                continue;
            };
            // The cells past the row's end are multiplied by zero.
            let constants = S::as_simd_f64s(&center)
                .0
                .iter()
                .zip(S::as_simd_f64s(&inverse).0)
                .zip(S::as_simd_f64s(&one).0);
            for ((z, &x), ((&center, &inverse), &one)) in
                S::as_mut_simd_f64s(z).0.iter_mut().zip(S::as_simd_f64s(x).0).zip(constants)
            {
                *z = simd.mul_add_e_f64s(simd.sub_f64s(x, center), inverse, one);
            }
        }
        for (place, z) in places.zip(batch.chunks_exact(width)) {
            let row = row_at(place);
            rows.prefetch(row_at((place + 2 * BATCH).min(m - 1)));
            let (label, mut rival) = (labels[row], (i64::MIN, 0));
            let sign = [-1.0, 1.0][label & 1];
            let (value, mut lead) = if count == 1 {
                let value = padded_dot(simd, &weights, z);
                (value, value * sign)
            } else {
                for ((k, value), weights) in
                    values.iter_mut().enumerate().zip(weights.chunks_exact(width))
                {
                    *value = padded_dot(simd, weights, z);
                    // Integers that order as the floats do can be compared without a branch.
                    let bits = value.to_bits() as i64;
                    let key = bits ^ ((bits >> 63) as u64 >> 1) as i64;
                    rival = std::hint::select_unpredictable(
                        (k != label) & (key > rival.0),
                        (key, k),
                        rival,
                    );
                }
                (values[label] - values[rival.1], values[label] - values[rival.1])
            };
            if !lead.is_finite() {
                rows.check(control.serial())?;
                return Err(Error::PerceptronOverflow);
            }
            if state.wary && lead.abs() <= rounding(&weights, z) {
                lead = 0.0;
            }
            state.streak += 1;
            if lead <= 0.0 {
                // The steps that would put the row on the boundary.
                let reach = match options.correction {
                    Correction::Fixed => 0.0,
                    _ => -lead / (padded_dot(simd, z, z) * count.min(2) as f64),
                };
                let size = match options.correction {
                    Correction::Absolute => {
                        options.learning_rate * (reach / options.learning_rate + 1.0).floor()
                    }
                    Correction::Fractional(fraction) if lead < 0.0 => fraction * reach,
                    _ => options.learning_rate,
                };
                let moves = if count == 1 {
                    [(0, size * sign), (0, 0.0)]
                } else {
                    [(label, size), (rival.1, -size)]
                };
                for &(k, size) in &moves[..count.min(2)] {
                    add_scaled_with(simd, &mut weights[k * width..][..width], size, z);
                    add_scaled_with(simd, &mut lagged[k * width..][..width], size * visited, z);
                }
                state.streak = 0;
                if m <= FEW_ROWS {
                    candidates.push(unpadded(&weights));
                }
            }
            visited += 1.0;
            if options.trace {
                let functions = functions(origin, scales, &unpadded(&weights));
                state.trace.push(Step { row, value, updated: lead <= 0.0, functions });
            }
            // In a new order, a streak proves nothing until it covers this whole epoch.
            if state.streak >= m && (order.is_empty() || visited == m as f64) {
                state.converged = true;
                break 'epoch;
            }
        }
    }
    state.weights = unpadded(&weights);
    candidates.extend([state.weights.clone(), &state.weights - unpadded(&lagged) / visited]);
    Ok(candidates)
}

/// A bound on the rounding in any lead at `z`.
#[cold]
fn rounding(weights: &[f64], z: &[f64]) -> f64 {
    let terms: f64 = weights.iter().zip(z.iter().cycle()).map(|(w, z)| (w * z).abs()).sum();
    4.0 * z.len() as f64 * f64::EPSILON * terms
}

/// The dot product of whole vectors, over the shorter slice.
#[inline(always)]
fn padded_dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sum = simd.splat_f64s(0.0);
    for (&a, &b) in S::as_simd_f64s(a).0.iter().zip(S::as_simd_f64s(b).0) {
        sum = simd.mul_add_e_f64s(a, b, sum);
    }
    simd.reduce_sum_f64s(sum)
}
