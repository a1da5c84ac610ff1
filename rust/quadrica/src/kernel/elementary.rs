//! `exp` and `ln` without branches or tables, so that loops over them vectorise. Each is good to a
//! few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

/// Fused where the instruction set has it. Elsewhere `mul_add` would be a slow library call.
#[inline(always)]
fn fma<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if S::F64_LANES > 1 { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
pub(crate) fn at_least(x: f64, least: f64) -> f64 {
    if x > least { x } else { least }
}

/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// `e^x`, with `x` first clamped to ±600, which leaves room to multiply the result.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: f64) -> f64 {
    const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
    const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
    const INVERSE_FACTORIALS: [f64; 13] = {
        let mut terms = [1.0; 13];
        let mut k = 1;
        while k < 13 {
            terms[k] = terms[k - 1] / k as f64;
            k += 1;
        }
        terms
    };
    let x = -at_least(-at_least(x, -600.0), -600.0);
    let shifted = fma::<S>(x, LOG2_E, ROUNDER);
    let twos = shifted - ROUNDER;
    let r = fma::<S>(twos, -LN_2_LOW, fma::<S>(twos, -LN_2_HIGH, x));
    // Even and odd terms apart, to halve the chain of dependent steps.
    let square = r * r;
    let mut even = INVERSE_FACTORIALS[12];
    let mut odd = 0.0;
    for k in (0..6).rev() {
        even = fma::<S>(even, square, INVERSE_FACTORIALS[2 * k]);
        odd = if k == 5 {
            INVERSE_FACTORIALS[11]
        } else {
            fma::<S>(odd, square, INVERSE_FACTORIALS[2 * k + 1])
        };
    }
    f64::from_bits(fma::<S>(odd, r, even).to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// The logarithm of a positive, normal `x`.
#[inline(always)]
pub(crate) fn ln<S: Simd>(x: f64) -> f64 {
    // x = 2^twos · mantissa, with the mantissa between 1/√2 and √2.
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa =
        f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let twos = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 0.0;
    for k in (0..10).rev() {
        series = fma::<S>(series, s * s, 2.0 / f64::from(2 * k + 1));
    }
    fma::<S>(twos, LN_2, series * s)
}

/// A power of two near `magnitude`: dividing by it is exact, and keeps squares in range.
pub(crate) fn power_of_two(magnitude: f64) -> f64 {
    f64::from_bits(magnitude.max(f64::MIN_POSITIVE).to_bits() & (0x7ff << 52))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_match_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let x = (rng.f64() - 0.5) * 1200.0 * rng.f64().powi(8);
            for (exp, ln) in [
                (exp::<pulp::Scalar>(x), ln::<pulp::Scalar>(x.exp())),
                (exp::<pulp::Scalar256b>(x), ln::<pulp::Scalar256b>(x.exp())),
            ] {
                assert!((exp / x.exp() - 1.0).abs() < 1e-15);
                assert!((ln - x.exp().ln()).abs() <= 1e-15 * x.abs());
            }
        }
    }
}
