//! Testing each row against the normal distribution of the rest.
//!
//! [`NormalNull`] turns squared Mahalanobis distances into p-values, by Wilks's beta law for the rows
//! that the estimate rests on and by Hotelling's F for any other. [`Correction`] then gives the
//! p-value at or under which a row is flagged. Both cost `O(m)`, but for a sort of the small p-values.
//!
//! ```
//! use quadrica::robust::{Correction, Criterion, NormalNull, Options, fit};
//! use quadrica::{Control, Rows};
//!
//! let rows = Rows::row_major(&[1.0, 1.2, 0.9, 1.1, 0.7, 1.4, 500.0], 7, 1)?;
//! let control = Control::default();
//! let core = fit(rows, Criterion::Determinant, Options::default(), control)?.reweighted;
//! let null = NormalNull { rows: core.support.len(), rank: core.ellipsoid.rank() };
//! let members: Vec<bool> = (0..7).map(|i| core.support.contains(&i)).collect();
//! let squares = core.ellipsoid.squared_distance(rows, control)?;
//! let pvalues = null.pvalues(&squares, Some(&members), control)?;
//! let threshold = Correction::BenjaminiHochberg.threshold(&pvalues, 0.05)?;
//! assert_eq!(pvalues.iter().position(|&p| p <= threshold), Some(6));
//! # Ok::<(), quadrica::Error>(())
//! ```

use crate::distributions;
use crate::error::{ensure_range, ensure_size};
use crate::quadratic_form::marginal::Marginal;
use crate::{Control, Result};

/// The law of squared distances from the mean and 1/s covariance of `s` normal rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NormalNull {
    /// `s`, the number of rows in the estimate. It must be above the rank.
    pub rows: usize,
    /// The rank of their covariance.
    pub rank: usize,
}

impl NormalNull {
    /// The p-value of each squared distance. `members` marks the rows that are in the estimate, and
    /// without it every row is new.
    pub fn pvalues(
        self,
        squares: &[f64],
        members: Option<&[bool]>,
        control: Control,
    ) -> Result<Vec<f64>> {
        distributions::pvalues(squares, members, self.rows, self.rank, control)
    }

    /// The same for rows with gaps, each of which has its own degrees of freedom.
    pub fn observed_pvalues(
        self,
        marginals: &[Marginal],
        members: Option<&[bool]>,
        control: Control,
    ) -> Result<Vec<f64>> {
        let m = marginals.len();
        ensure_size("members, one a distance", m, members.map_or(m, <[bool]>::len))?;
        let mut by_rank = vec![Vec::new(); self.rank + 1];
        marginals.iter().enumerate().for_each(|(i, row)| by_rank[row.rank.min(self.rank)].push(i));
        let mut pvalues = vec![0.0; m];
        for (rank, chosen) in by_rank.iter().enumerate().filter(|(_, chosen)| !chosen.is_empty()) {
            let squares: Vec<f64> = chosen.iter().map(|&i| marginals[i].square).collect();
            let members = members.map(|all| chosen.iter().map(|&i| all[i]).collect::<Vec<_>>());
            let found = Self { rank, ..self }.pvalues(&squares, members.as_deref(), control)?;
            chosen.iter().zip(found).for_each(|(&i, pvalue)| pvalues[i] = pvalue);
        }
        Ok(pvalues)
    }

    /// The least squared distance of a new row whose p-value is at most `threshold`, to the last
    /// bit, or infinity. Comparing with it flags the same rows as p-values would, at less cost.
    pub fn least_flagged(self, threshold: f64) -> Result<f64> {
        // The bits of floats that are not negative are in the same order as the floats.
        let mut low = 0;
        let mut high = f64::INFINITY.to_bits();
        while low < high {
            let middle = low.midpoint(high);
            let square = f64::from_bits(middle);
            if self.pvalues(&[square], None, Control::default().serial())?[0] <= threshold {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Ok(f64::from_bits(low))
    }
}

/// What `alpha` bounds when many rows are tested at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correction {
    /// The chance of a false flag, for each row.
    PerRow,
    /// The chance of any false flag.
    Bonferroni,
    /// The expected share of false flags among all flags (Benjamini and Hochberg, 1995).
    BenjaminiHochberg,
}

impl Correction {
    /// The p-value at or under which a row is flagged.
    pub fn threshold(self, pvalues: &[f64], alpha: f64) -> Result<f64> {
        let found = if self == Self::BenjaminiHochberg { discoveries(pvalues, alpha) } else { 0 };
        self.threshold_from_counts(pvalues.len(), found, alpha)
    }

    /// The same, for p-values that are not in memory. Only Benjamini and Hochberg's rule reads the
    /// number of [`discoveries`], and with none its threshold is Bonferroni's.
    pub fn threshold_from_counts(
        self,
        tests: usize,
        discoveries: usize,
        alpha: f64,
    ) -> Result<f64> {
        ensure_range("alpha", alpha, 0.0 < alpha && alpha < 1.0, "between 0 and 1")?;
        ensure_range("the number of tests", tests as f64, tests > 0, "at least 1")?;
        Ok(match self {
            Self::PerRow => alpha,
            Self::Bonferroni => alpha / tests as f64,
            Self::BenjaminiHochberg => alpha / tests as f64 * discoveries.max(1) as f64,
        })
    }
}

/// Benjamini and Hochberg's step-up rule: the largest `k` such that `k` of the `m` p-values are at
/// most `k alpha / m`, or 0.
pub fn discoveries(pvalues: &[f64], alpha: f64) -> usize {
    let step = alpha / pvalues.len() as f64;
    let mut small: Vec<f64> = pvalues.iter().copied().filter(|&p| p <= alpha).collect();
    small.sort_unstable_by(f64::total_cmp);
    (1..=small.len()).rfind(|&k| small[k - 1] <= step * k as f64).unwrap_or(0)
}
