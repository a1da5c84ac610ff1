//! How much to shrink: just enough to bound the condition number.

use nalgebra::DMatrix;

use super::standardize::Standardization;
use crate::linalg::columns::{centred, rows_at};
use crate::linalg::spectrum::gram_eigenvalues;
use crate::{Control, Result};

/// The paper's bound on the condition number of the standardised estimate.
pub(crate) const MAX_CONDITION: f64 = 50.0;
/// There is always this much, so that no subset is singular.
pub(super) const LEAST: f64 = 1e-6;
/// And this much times a column's share of tied pairs. A subset may hold only the "no" rows of a
/// yes/no column, and this leaves the "yes" rows two or three standard deviations from them.
const FOR_TIES: f64 = 0.05;
/// Up to this much, the paper counts every start as well conditioned.
const HARMLESS: f64 = 0.1;

/// The least shrinkage that these columns allow.
pub(crate) fn least_for(standardization: &Standardization) -> f64 {
    LEAST.max(FOR_TIES * standardization.tied_share)
}

/// The least `ρ` for which `ρ + (1 - ρ) λ` varies by at most `max_condition`, where `λ` runs over
/// these ascending eigenvalues, and over as many zeros as make up the `dimensions`.
pub(crate) fn bounding(eigenvalues: &[f64], dimensions: usize, max_condition: f64) -> f64 {
    let Some(largest) = eigenvalues.last() else { return 0.0 };
    let least = if eigenvalues.len() < dimensions { 0.0 } else { eigenvalues[0].max(0.0) };
    let excess = (largest - max_condition * least).max(0.0);
    excess / (excess + max_condition - 1.0)
}

/// The eigenvalues of the covariance of the rows in `subset`, times `consistency`.
pub(super) fn eigenvalues(
    table: &DMatrix<f64>,
    subset: &[usize],
    consistency: f64,
    control: Control,
) -> Result<Vec<f64>> {
    let (_, deviations) = centred(rows_at(table, subset));
    let factor = consistency / (subset.len() - 1) as f64;
    Ok(gram_eigenvalues(&deviations, control)?.iter().map(|value| factor * value).collect())
}

/// One shrinkage for all the starts, from what each needs. Those that need more hold outliers.
pub(super) fn shared(needs: &[f64]) -> f64 {
    let mut sorted = needs.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let lower_median = sorted[(sorted.len() - 1) / 2];
    sorted.into_iter().filter(|&need| need <= HARMLESS).fold(lower_median, f64::max)
}
