//! MCD, MVE and the outlier test through the crate's public surface, against brute force.

use nalgebra::DMatrix;
use quadrica::ellipsoid::minimum_volume;
use quadrica::robust::{Correction, Criterion, NormalNull, Options, Robust, discoveries, fit};
use quadrica::robust::{regularized, screening::wide};
use quadrica::{Control, Result};

const CRITERIA: [Criterion; 2] = [Criterion::Determinant, Criterion::Volume];

fn skewed(m: usize, n: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    DMatrix::from_fn(m, n, |_, _| -rng.f64().ln())
}

fn estimate(x: &DMatrix<f64>, criterion: Criterion) -> Result<Robust> {
    fit(x.into(), criterion, Options::default(), Control::default())
}

/// `ln det` of the 1/h covariance, or the sum of the logarithms of the enclosing semi-axes.
fn objective(x: &DMatrix<f64>, criterion: Criterion) -> f64 {
    if criterion == Criterion::Volume {
        let control = Control::default().serial();
        let enclosing = minimum_volume(x.into(), None, 1.0, Default::default(), control).unwrap();
        return enclosing.ellipsoid.axes(control).unwrap().lengths.iter().map(|l| l.ln()).sum();
    }
    let mean = x.row_mean();
    let centred = DMatrix::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] - mean[j]);
    (centred.tr_mul(&centred) / x.nrows() as f64).determinant().ln()
}

/// The least objective of any `h` rows.
fn brute_force(x: &DMatrix<f64>, h: usize, criterion: Criterion) -> f64 {
    let masks = (0_u32..1 << x.nrows()).filter(|mask| mask.count_ones() as usize == h);
    let rows = |mask: u32| (0..x.nrows()).filter(|i| mask >> i & 1 == 1).collect::<Vec<_>>();
    masks.map(|mask| objective(&x.select_rows(&rows(mask)), criterion)).fold(f64::MAX, f64::min)
}

#[test]
fn enumeration_and_the_multistart_search_reach_the_least_objective() -> Result<()> {
    for criterion in CRITERIA {
        for (m, n, exhaustive) in [(8, 1, true), (10, 3, true), (15, 2, false)] {
            let x = skewed(m, n, m as u64);
            let found = estimate(&x, criterion)?;
            let least = brute_force(&x, (m + n).div_ceil(2), criterion);
            let own = objective(&x.select_rows(&found.raw_support), criterion);
            assert_eq!(found.exhaustive, exhaustive);
            assert!((found.objective - least).abs() < 1e-6, "{criterion:?} on {m} by {n}");
            assert!((found.objective - own).abs() < 1e-6, "{criterion:?} on {m} by {n}");
        }
    }
    Ok(())
}

#[test]
fn rows_on_a_line_are_an_exact_fit() -> Result<()> {
    let mut cells: Vec<f64> = (0..15).flat_map(|i| [f64::from(i), 0.0]).collect();
    cells.extend([7.0, 100.0, 3.0, -50.0, 9.0, 40.0, 5.0, -80.0, 11.0, 60.0]);
    for criterion in CRITERIA {
        let found = estimate(&DMatrix::from_row_slice(20, 2, &cells), criterion)?.reweighted;
        assert_eq!(found.ellipsoid.rank(), 1);
        assert_eq!(found.ellipsoid.center()[1], 0.0);
        assert_eq!(found.support, (0..15).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn a_repeated_value_is_an_exact_fit() -> Result<()> {
    let x = DMatrix::from_row_slice(10, 1, &[2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 3.0, 5.0, 9.0]);
    for criterion in CRITERIA {
        let found = estimate(&x, criterion)?.reweighted;
        assert_eq!(found.ellipsoid.rank(), 0);
        assert_eq!(found.ellipsoid.center()[0], 2.0);
        assert_eq!(found.support, (0..7).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn units_do_not_change_the_distances() -> Result<()> {
    let x = skewed(60, 2, 1);
    let distances = |x: &DMatrix<f64>, criterion| {
        estimate(x, criterion)?.reweighted.ellipsoid.squared_distance(x.into(), Control::default())
    };
    for criterion in CRITERIA {
        let expected = distances(&x, criterion)?;
        for units in [[1e-5, 1e-5], [1e5, 1e-4]] {
            let scaled = DMatrix::from_fn(60, 2, |i, j| x[(i, j)] * units[j]);
            let found = distances(&scaled, criterion)?;
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9 * b));
        }
    }
    Ok(())
}

#[test]
fn the_step_up_rule_passes_over_a_pvalue_that_fails() -> Result<()> {
    // The thresholds are 0.01, 0.02, ..., 0.05: the second least fails, and the third passes.
    let pvalues = [0.9, 0.025, 0.001, 0.045, 0.028];
    assert_eq!(discoveries(&pvalues, 0.05), 3);
    assert_eq!(discoveries(&[0.03, 0.9], 0.05), 0);
    assert!((Correction::BenjaminiHochberg.threshold(&pvalues, 0.05)? - 0.03).abs() < 1e-16);
    assert_eq!(Correction::Bonferroni.threshold(&pvalues, 0.05)?, 0.01);
    assert_eq!(Correction::PerRow.threshold(&pvalues, 0.05)?, 0.05);
    assert!(Correction::PerRow.threshold(&pvalues, 1.0).is_err());
    Ok(())
}

#[test]
fn the_least_flagged_distance_is_exact() -> Result<()> {
    let null = NormalNull { rows: 30, rank: 2 };
    let least = null.least_flagged(0.01)?;
    let pvalues = null.pvalues(&[least.next_down(), least], None, Control::default())?;
    assert!(pvalues[0] > 0.01 && pvalues[1] <= 0.01);
    // In two columns the tail is (1 + square / (s + 1)) to the power of -(s - 2)/2.
    assert!((least - 31.0 * (0.01_f64.powf(-1.0 / 14.0) - 1.0)).abs() < 1e-10);
    Ok(())
}

#[test]
fn the_regularized_estimate_inverts_its_own_covariance() -> Result<()> {
    let control = Control::default();
    for (m, n) in [(12, 30), (40, 5)] {
        let table = skewed(m, n, 1);
        let scatter = regularized::fit((&table).into(), Default::default(), control)?.scatter;
        let correlation = scatter.correlation(&(0..n).collect::<Vec<_>>(), control)?;
        let inverse = correlation.try_inverse().unwrap();
        let center = scatter.center();
        let spreads = scatter.spreads();
        let scores = DMatrix::from_fn(m, n, |i, j| (table[(i, j)] - center[j]) / spreads[j]);
        let squares = scatter.squared_distance((&table).into(), control)?;
        for (row, square) in scores.row_iter().zip(squares) {
            assert!(((row * &inverse).dot(&row) / square - 1.0).abs() < 1e-9);
        }
    }
    Ok(())
}

#[test]
fn a_wide_screening_refuses_a_bad_start() {
    let table = skewed(6, 9, 2);
    for start in [&[0, 1, 2][..], &[0, 1, 2, 6], &[0, 1, 1, 2], &[]] {
        assert!(wide::screen((&table).into(), start, Control::default()).is_err());
    }
}
