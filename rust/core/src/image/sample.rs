//! The pixel types that the filters take, and rows of them as `f64`.

use std::ops::Range;
use std::sync::Mutex;

use ndarray::{ArrayView4, s};
use rayon::prelude::*;

use crate::plane::band_rows;

/// A pixel type: any of Rust's integers up to 64 bits, `f32` or `f64`.
pub trait Sample: Copy + Send + Sync + 'static {
    /// The value as `f64`.
    fn to_f64(self) -> f64;
    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

macro_rules! samples {
    (|$value:ident| $nearest:expr; $($type:ty),*) => {$(
        impl Sample for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn from_f64($value: f64) -> Self {
                $nearest as $type
            }
        }
    )*};
}
/// Adding this rounds to a whole number and leaves it in the low bits. A cast would not vectorise.
const ROUND: f64 = (3u64 << 51) as f64;
samples!(|value| (value.clamp(Self::MIN.into(), Self::MAX.into()) + ROUND).to_bits(); u8, u16, u32, i8, i16, i32);
samples!(|value| value.round_ties_even(); u64, i64);
samples!(|value| value; f32, f64);

/// Hides the pixel type, so that the filters are compiled once.
pub(crate) trait ReadRows: Sync {
    /// Copies part of a row, with each pixel's channels side by side.
    fn read_row(&self, frame: usize, y: usize, columns: Range<usize>, target: &mut [f64]);
}

impl<T: Sample> ReadRows for ArrayView4<'_, T> {
    fn read_row(&self, frame: usize, y: usize, columns: Range<usize>, target: &mut [f64]) {
        let (_, rows, width, channels) = self.dim();
        if let Some(all) = self.as_slice() {
            let values = &all[((frame * rows + y) * width + columns.start) * channels..];
            vectorized!(
                target
                    .iter_mut()
                    .zip(values)
                    .for_each(|(to, from)| *to = from.to_f64())
            );
        } else {
            let values = self.slice(s![frame, y, columns, ..]);
            target
                .iter_mut()
                .zip(values)
                .for_each(|(to, from)| *to = from.to_f64());
        }
    }
}

pub(crate) type FillRow<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);

pub(crate) trait WriteRows: Sync {
    /// Stores what `fill(y, row)` gives for each row, but for NaN, which keeps the stored value.
    fn write_rows(&self, frame: usize, rows: Range<usize>, fill: FillRow);
}

/// The result under construction. Each frame has one writer, so its lock is never contended.
pub(crate) struct Output<'a, T> {
    pub frames: Vec<Mutex<&'a mut [T]>>,
    pub row_length: usize,
}

impl<T: Sample> WriteRows for Output<'_, T> {
    fn write_rows(&self, frame: usize, rows: Range<usize>, fill: FillRow) {
        let (length, band) = (self.row_length, band_rows(self.row_length));
        let mut frame = self.frames[frame].lock().expect("no writer panics");
        let bands = frame[rows.start * length..rows.end * length].par_chunks_mut(band * length);
        bands.enumerate().for_each(|(index, stored)| {
            let mut values = vec![0.0; length];
            for (y, stored) in (rows.start + index * band..).zip(stored.chunks_exact_mut(length)) {
                fill(y, &mut values);
                vectorized!(for (stored, &value) in stored.iter_mut().zip(&values) {
                    *stored = if value.is_nan() {
                        *stored
                    } else {
                        T::from_f64(value)
                    };
                });
            }
        });
    }
}
