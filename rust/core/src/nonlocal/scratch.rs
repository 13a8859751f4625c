//! Working memory for tiles: rows of a fixed length that start on a cache line.

use std::sync::Mutex;

use fearless_simd::prelude::*;

use crate::plane::{Plane, copy_reflected, reflect, row};
use crate::simd::ROUND;

/// Values in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 16;
/// Values in a row of a tile. An odd number of lines spreads a column over all of the cache's sets.
pub(crate) const PITCH: usize = 9 * LINE;

/// A reusable buffer. What it holds from earlier use is finite, and otherwise arbitrary.
#[derive(Default)]
pub(crate) struct Buffer(Vec<f32>);

impl Buffer {
    pub fn take(&mut self, length: usize) -> &mut [f32] {
        if self.0.len() < length + LINE {
            self.0 = vec![0.0; length + LINE];
        }
        let start = self.0.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        &mut self.0[start..start + length]
    }
}

/// Lends scratch space to parallel tasks, so that there is only as much as there are threads.
#[derive(Default)]
pub(crate) struct Pool<T>(Mutex<Vec<T>>);

impl<T: Default> Pool<T> {
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let idle = || self.0.lock().expect("no holder panics");
        let mut scratch = idle().pop().unwrap_or_default();
        let result = work(&mut scratch);
        idle().push(scratch);
        result
    }
}

/// A rectangle of the plane, which is taken to be mirrored without end.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Area {
    pub top: isize,
    pub left: isize,
    pub rows: usize,
    pub columns: usize,
}

impl Area {
    pub fn whole((rows, columns): (usize, usize)) -> Self {
        Self {
            top: 0,
            left: 0,
            rows,
            columns,
        }
    }

    /// Splits into tiles no larger than (rows, columns): even in height, and `columns` wide but for
    /// the last.
    pub fn tiles(self, largest: (usize, usize)) -> Vec<Self> {
        let bands = self.rows.div_ceil(largest.0);
        let band = |k: usize| {
            let (top, bottom) = (k * self.rows / bands, (k + 1) * self.rows / bands);
            (0..self.columns).step_by(largest.1).map(move |left| Self {
                top: self.top + top as isize,
                left: self.left + left as isize,
                rows: bottom - top,
                columns: largest.1.min(self.columns - left),
            })
        };
        (0..bands).flat_map(band).collect()
    }

    pub fn grown(self, rows: usize, columns: usize) -> Self {
        Self {
            top: self.top - rows as isize,
            left: self.left - columns as isize,
            rows: self.rows + 2 * rows,
            columns: self.columns + 2 * columns,
        }
    }

    /// Copies this part of `plane` into rows that lie `pitch` apart.
    pub fn stage(self, plane: &Plane, target: &mut [f32], pitch: usize) {
        for (y, line) in (self.top..).zip(target.chunks_mut(pitch).take(self.rows)) {
            let source = row(plane, reflect(y, plane.nrows()));
            copy_reflected(source, self.left, &mut line[..self.columns]);
        }
    }
}

/// Compiles a hot loop as a function of its own, where it has all the registers to itself.
macro_rules! apart {
    ($simd:ident, $body:expr) => {
        $crate::nonlocal::scratch::call_apart(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use apart;

#[inline(never)]
pub(crate) fn call_apart<S: Simd>(simd: S, body: impl FnOnce()) {
    simd.vectorize(body)
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..][..S::f32s::LEN])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(vector: S::f32s, values: &mut [f32], at: usize) {
    vector.store_slice(&mut values[at..][..S::f32s::LEN]);
}

/// Asks for the cache line at `at` to be fetched. It may lie past the end.
#[inline(always)]
pub(crate) fn prefetch(values: &[f32], at: usize) {
    let _address = values.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this hint, and it neither reads nor faults at any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// Whether there are 32 vector registers and not 16.
#[inline(always)]
pub(crate) fn many_registers<S: Simd>() -> bool {
    S::f32s::LEN == LINE || cfg!(target_arch = "aarch64")
}

/// `2^x` to 1e-4, with `x` held from -40 to 0 so that no product of a weight, or its square, is subnormal.
#[inline(always)]
pub(crate) fn weight<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let x = x.max(-40.0).min(0.0);
    let shifted = x + ROUND;
    let rest = x - (shifted - ROUND);
    let slope = S::f32s::splat(simd, 0.055_008_93).mul_add(rest, 0.242_210_96);
    let power = slope.mul_add(rest, 0.693_282_9).mul_add(rest, 1.0);
    S::f32s::from_bits(power.to_bits() + (shifted.to_bits() << 23))
}
