//! The choice of instruction set at run time, and the arithmetic that kernels share.
//!
//! Whatever a dispatched body calls must be `#[inline(always)]`, or it is compiled for the baseline.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd};

use crate::Result;
use crate::error::require;

const NAMES: [&str; 5] = ["baseline", "neon", "sse4.2", "avx2", "avx512"];

static CHOICE: LazyLock<Result<(Level, &str)>> = LazyLock::new(|| {
    let cap = std::env::var("DESPECKLE_SIMD")
        .unwrap_or_default()
        .to_lowercase();
    let rank = |name: &str| NAMES.iter().position(|known| *known == name);
    let expected = format!("one of {}", NAMES.join(", "));
    require(
        cap.is_empty() || rank(&cap).is_some(),
        "DESPECKLE_SIMD",
        expected,
        &cap,
    )?;
    let best = Level::new();
    let offered = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        (best.as_avx512().map(Simd::level), "avx512"),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        (best.as_avx2().map(Level::Avx2), "avx2"),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        (best.as_sse4_2().map(Level::Sse4_2), "sse4.2"),
        #[cfg(target_arch = "aarch64")]
        (best.as_neon().map(Simd::level), "neon"),
    ];
    Ok(offered
        .into_iter()
        .filter(|(_, name)| cap.is_empty() || rank(name) <= rank(&cap))
        .find_map(|(level, name)| Some((level?, name)))
        .unwrap_or((Level::baseline(), "baseline")))
});

/// The instruction set in use: the best that the CPU has, capped by `DESPECKLE_SIMD`.
///
/// # Errors
/// If `DESPECKLE_SIMD` names no instruction set.
pub fn simd_level() -> Result<&'static str> {
    CHOICE.clone().map(|(_, name)| name)
}

#[inline]
pub(crate) fn level() -> Level {
    CHOICE
        .as_ref()
        .map_or(Level::baseline(), |&(level, _)| level)
}

/// Compiles a body once for each instruction set and runs the chosen one.
///
/// `vectorized!(simd => kernel(simd, ...))` hands over the token for explicit vectors;
/// `vectorized!(body)` leaves plain loops to the compiler.
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
    ($body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), _ => $body)
    };
}

/// Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
pub(crate) const ROUND: f32 = 12_582_912.0;

/// `e^x` to about 1e-6, in steps that vectorise. Saturates at `e^±80`; NaN stays NaN.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let whole = shifted - ROUND;
    let r = (x - whole * 0.693_359_4) + whole * 2.121_944_4e-4;
    let tail = 0.166_665_2 + r * (0.041_833_8 + r * 0.008_369_15);
    (1.0 + r * (1.0 + r * (0.499_997_5 + r * tail)))
        * f32::from_bits((shifted.to_bits() << 23).wrapping_add(1f32.to_bits()))
}

/// The natural logarithm of a positive normal number, in steps that vectorise. NaN stays NaN.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    let exponent = (x
        .to_bits()
        .wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32)
        >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let z = s * s;
    let series = s * (2.0 + z * (2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0))));
    if x.is_nan() {
        x
    } else {
        series + exponent as f32 * std::f32::consts::LN_2
    }
}

/// `x` to a power, with 0 for anything under 1e-30. NaN stays NaN.
#[inline(always)]
pub(crate) fn power(x: f32, exponent: f32) -> f32 {
    let raised = exp(exponent * ln(x));
    if x < 1e-30 { 0.0 } else { raised }
}

/// Sums `term` over two equally long slices, in an order that is the same on every CPU.
#[inline(always)]
pub(crate) fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    lanes.iter().sum::<f32>() + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        for x in (-7900..7900).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-6, "exp({x})");
            assert!(
                (ln(x.exp()) - x).abs() < 1e-6 * x.abs().max(1.0),
                "ln(exp({x}))"
            );
        }
        assert!(exp(f32::NAN).is_nan() && ln(f32::NAN).is_nan());
    }
}
