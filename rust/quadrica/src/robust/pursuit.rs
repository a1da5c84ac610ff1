//! Projection pursuit (Friedman and Tukey, 1974) for a hyperplane that holds many of the rows.
//!
//! The rows `y` end in a constant, and have moments I. A unit normal `w` gives them residuals
//! `r = y · w`, and climbs the kernel density of those at 0. A block of normals climbs together, by
//! two matrix products a step, which is `O(k n)` for each on `k` rows. The result is only a start,
//! so single precision is enough.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use nalgebra::{DMatrix, DVector};
use pulp::Simd;

use crate::kernel::simd::arch;

/// By this many steps, most of the normals that will find a hyperplane are near it.
const STEPS: usize = 24;
/// A step's length, in units of the one that could never overshoot.
const OVER_RELAXATION: f32 = 2.0;
/// A hyperplane that is held aside is let go after this share of the steps.
const HELD_SHARE: f32 = 0.9;

/// Where to look. The kernel narrows from the first width to the last, since a wide one sees far and
/// a narrow one sharply. Widths are in units of the root mean square residual.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    first_width: f32,
    last_width: f32,
    /// The standard deviations from the mean at which the hyperplane is held.
    aside: Option<f32>,
}

impl Plan {
    /// For other rows on both sides of the hyperplane.
    pub const CENTRAL: Self = Self { first_width: 1.5, last_width: 0.4, aside: None };
    /// For other rows on one side, which leave the hyperplane nearly a standard deviation from the
    /// mean. A free one would slide to the middle before it had found its direction.
    pub const ASIDE: Self = Self { first_width: 0.8, last_width: 0.3, aside: Some(0.8) };
}

/// Of `count` random normals, after each has climbed, the one with the most rows near 0.
pub(super) fn pursue(
    y: &DMatrix<f32>,
    count: usize,
    plan: Plan,
    rng: &mut fastrand::Rng,
) -> DVector<f64> {
    let (rows, d) = y.shape();
    let y = MatRef::from_column_major_slice(y.as_slice(), rows, d);
    let mut normals: Vec<f32> = (0..d * count).map(|_| rng.f32() - 0.5).collect();
    let mut residuals = vec![0.0; rows * count];
    let mut densities = vec![0.0; count];
    for step in 0..STEPS {
        let progress = step as f32 / (STEPS - 1) as f32;
        let width = plan.first_width * (plan.last_width / plan.first_width).powf(progress);
        let aside = plan.aside.filter(|_| progress < HELD_SHARE);
        normals.chunks_exact_mut(d).for_each(|normal| constrain(normal, aside));
        let normals = MatMut::from_column_major_slice_mut(&mut normals, d, count);
        let out = MatMut::from_column_major_slice_mut(&mut residuals, rows, count);
        matmul(out, Accum::Replace, y, normals.as_ref(), 1.0, Par::Seq);
        for (density, residuals) in densities.iter_mut().zip(residuals.chunks_exact_mut(rows)) {
            *density = pull(residuals, rows as f32 / (width * width));
        }
        let pulls = MatRef::from_column_major_slice(&residuals, rows, count);
        matmul(normals, Accum::Add, y.transpose(), pulls, -1.0, Par::Seq);
    }
    let best = (0..count).max_by(|&a, &b| densities[a].total_cmp(&densities[b])).unwrap_or(0);
    DVector::from_column_slice(&normals[best * d..][..d]).cast().normalize()
}

/// Gives `normal` a length of 1, and its hyperplane the distance `aside` from the mean.
fn constrain(normal: &mut [f32], aside: Option<f32>) {
    let length = |vector: &[f32]| vector.iter().map(|entry| entry * entry).sum::<f32>().sqrt();
    if let (Some(aside), [direction @ .., constant]) = (aside, &mut *normal) {
        *constant = aside * length(direction);
    }
    let scale = length(normal).recip();
    normal.iter_mut().for_each(|entry| *entry *= scale);
}

/// Gives the sum of the kernel `1 / (1 + sharpness r²)` over the residuals `r`, and replaces each by
/// its part in the step that raises that sum.
#[allow(clippy::needless_lifetimes, reason = "the macro needs them named")]
#[pulp::with_simd(pull = arch())]
#[inline(always)]
fn pull_with<'a, S: Simd>(simd: S, residuals: &'a mut [f32], sharpness: f32) -> f32 {
    let one = simd.splat_f32s(1.0);
    let sharpness = simd.splat_f32s(sharpness);
    let mut density = simd.splat_f32s(0.0);
    let mut curvature = density;
    let len = residuals.len() as f32;
    let (vectors, tail) = S::as_mut_simd_f32s(residuals);
    let mut last = [simd.partial_load_f32s(tail)];
    for residual in vectors.iter_mut().chain(&mut last) {
        let square = simd.mul_f32s(*residual, *residual);
        let kernel = simd.div_f32s(one, simd.mul_add_e_f32s(square, sharpness, one));
        let weight = simd.mul_f32s(kernel, kernel);
        density = simd.add_f32s(density, kernel);
        curvature = simd.add_f32s(curvature, weight);
        *residual = simd.mul_f32s(*residual, weight);
    }
    simd.partial_store_f32s(tail, last[0]);
    // The last vector is padded with residuals of 0, each of which added 1 to both sums.
    let padding = (S::F32_LANES - tail.len()) as f32;
    let step = OVER_RELAXATION * len / (simd.reduce_sum_f32s(curvature) - padding);
    residuals.iter_mut().for_each(|residual| *residual *= step);
    simd.reduce_sum_f32s(density) - padding
}
