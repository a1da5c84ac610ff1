//! Quantiles against closed forms, and against the tails that they invert.

use std::f64::consts::PI;

use quadrica::distributions::Distribution::{Beta, ChiSquared, F, StudentT};

fn assert_close(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-9, "{found} is not {expected}");
}

#[test]
fn quantiles_match_closed_forms() {
    for tail in [1e-100, 1e-12, 0.025, 0.4, 0.9f64] {
        assert_close(ChiSquared { dof: 2.0 }.upper_quantile(tail), -2.0 * tail.ln());
        assert_close(StudentT { dof: 1.0 }.upper_quantile(tail), (PI * tail).tan().recip());
        assert_close(F { numerator: 2.0, denominator: 2.0 }.upper_quantile(tail), 1.0 / tail - 1.0);
        assert_close(Beta { a: 3.3, b: 1.0 }.quantile(tail), tail.powf(1.0 / 3.3));
    }
}

#[test]
fn quantiles_invert_tails() {
    for dof in [0.5, 1.0, 3.0, 7.7, 41.0, 1e4] {
        let laws = [ChiSquared { dof }, StudentT { dof }, F { numerator: 3.0, denominator: dof }];
        for law in laws {
            for probability in [1e-9, 0.01, 0.3, 0.5, 0.95] {
                assert_close(law.tail(law.upper_quantile(probability)), probability);
                assert_close(law.cdf(law.quantile(probability)), probability);
            }
        }
    }
}

#[test]
fn students_t_tends_to_the_normal() {
    assert_close(StudentT { dof: 1e15 }.upper_quantile(0.025), 1.959963984540054);
}

#[test]
fn the_ends_are_exact_and_nonsense_is_nan() {
    assert_eq!(ChiSquared { dof: 3.0 }.quantile(0.0), 0.0);
    assert_eq!(ChiSquared { dof: 3.0 }.quantile(1.0), f64::INFINITY);
    assert_eq!(Beta { a: 2.0, b: 3.0 }.quantile(1.0), 1.0);
    assert!(ChiSquared { dof: 0.0 }.quantile(0.5).is_nan());
    assert!(StudentT { dof: 3.0 }.quantile(1.5).is_nan());
}

#[test]
fn lower_quantiles_keep_their_digits_at_many_degrees_of_freedom() {
    for denominator in [1e11, 1e14] {
        for level in [1e-2, 0.3, 0.5] {
            for numerator in [1.0, 2.0, 5.0] {
                let limit = ChiSquared { dof: numerator }.quantile(level) / numerator;
                assert_close(F { numerator, denominator }.quantile(level), limit);
            }
        }
    }
}
