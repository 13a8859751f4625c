//! One frame of the input: which pixels count, their range, and reading them as planes.

use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use super::colour::{Colours, Palette};
use super::source::Source;
use super::units::Units;
use crate::plane::{Plane, band_rows, by_bands, flat, flat_mut, row, spread_evenly};
use crate::{Error, Result};

/// A rectangle inside a frame.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Region {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    pub fn whole(shape: (usize, usize)) -> Self {
        Self {
            rows: 0..shape.0,
            columns: 0..shape.1,
        }
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.columns.len())
    }

    /// This region with a margin, as far as it fits in a frame of this shape.
    pub fn grown(&self, margin: usize, shape: (usize, usize)) -> Self {
        let grow = |span: &Range<usize>, length: usize| {
            span.start.saturating_sub(margin)..(span.end + margin).min(length)
        };
        Self {
            rows: grow(&self.rows, shape.0),
            columns: grow(&self.columns, shape.1),
        }
    }
}

pub(crate) struct Frame<'a> {
    source: &'a Source<'a>,
    palette: Option<Palette>,
    pub index: usize,
    /// The pixels to use and change: inside the mask, not NaN and not coloured.
    live: Arc<Array2<bool>>,
    range: (f64, f64),
}

impl Source<'_> {
    /// Scans one frame for its valid pixels and their range.
    pub fn frame(&self, index: usize) -> Result<Frame<'_>> {
        self.monitor.check()?;
        Frame::open(self, index)
    }
}

impl<'a> Frame<'a> {
    fn open(source: &'a Source<'a>, index: usize) -> Result<Self> {
        let live = (source.mask)(index);
        let palette = (source.channels > 1).then(|| Palette::fit(source, index));
        let frame = Self {
            source,
            palette,
            index,
            live: Arc::default(),
            range: (0.0, 0.0),
        };
        frame.scanned(live, Colours::AsNan)
    }

    /// The same frame with `live`, a part of [`Self::live`], as the only pixels that count.
    pub fn limited_to(self, live: Array2<bool>) -> Result<Self> {
        self.scanned(live, Colours::Known)
    }

    /// Takes NaN out of `live`, and finds the range of the rest.
    fn scanned(self, mut live: Array2<bool>, colours: Colours) -> Result<Self> {
        let columns = self.shape().1;
        let band = band_rows(columns);
        let bands = flat_mut(&mut live)
            .par_chunks_mut(band * columns)
            .enumerate();
        let (low, high) = bands
            .map(|(index, live)| {
                let (mut values, mut scratch) = (vec![0.0; columns], Vec::new());
                let mut range = (i64::MAX, i64::MIN);
                for (y, live) in (index * band..).zip(live.chunks_exact_mut(columns)) {
                    self.brightness((y, 0..columns), colours, &mut values, &mut scratch);
                    range = vectorized!(drop_nan_and_widen(&values, live, range));
                }
                range
            })
            .reduce(|| (i64::MAX, i64::MIN), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let value = |key: i64| f64::from_bits(ordered(key) as u64);
        let range = if low <= high {
            (value(low), value(high))
        } else {
            (0.0, 0.0)
        };
        if range.0.is_infinite() || range.1.is_infinite() {
            return Err(Error::Infinite);
        }
        Ok(Self {
            live: Arc::new(live),
            range,
            ..self
        })
    }

    pub fn shape(&self) -> (usize, usize) {
        self.source.shape
    }

    pub fn live(&self) -> &Array2<bool> {
        &self.live
    }

    /// Takes a few pixels out without changing the range, and shares those that stay live.
    pub fn leave_out(&mut self, places: &[(usize, usize)]) -> Arc<Array2<bool>> {
        let live = Arc::make_mut(&mut self.live);
        places.iter().for_each(|&place| live[place] = false);
        Arc::clone(&self.live)
    }

    /// The least and greatest live value, or `None` if there are not two different ones.
    pub fn range(&self) -> Option<(f64, f64)> {
        (self.range.0 < self.range.1).then_some(self.range)
    }

    /// The least and greatest live value, which may be equal. `None` if no pixel is live.
    pub fn extremes(&self) -> Option<(f64, f64)> {
        flat(&self.live).contains(&true).then_some(self.range)
    }

    /// The same frame, free to take any value in `range`, as a mean of frames can.
    pub fn with_range(self, range: (f64, f64)) -> Self {
        Self { range, ..self }
    }

    /// Lets each frame take any value that one of them holds.
    pub fn share_range(frames: &mut [Self]) {
        let ranges = frames.iter().filter_map(Self::extremes);
        let joint = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        frames
            .iter_mut()
            .for_each(|frame| frame.range = joint.unwrap_or(frame.range));
    }

    /// One row in the caller's units, with NaN for the pixels that are not live.
    pub fn row(&self, y: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.shape().1];
        self.brightness(
            (y, 0..values.len()),
            Colours::Known,
            &mut values,
            &mut Vec::new(),
        );
        for (value, &live) in values.iter_mut().zip(row(&self.live, y)) {
            *value += if live { 0.0 } else { f64::NAN };
        }
        values
    }

    /// About `count` values from all over the frame, as [`Self::row`] gives them.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = f64> {
        let (rows, columns) = self.shape();
        let lines = rows.min(count.isqrt());
        spread_evenly(rows, lines).flat_map(move |y| {
            let values = self.row(y);
            spread_evenly(columns, count / lines).map(move |x| values[x])
        })
    }

    /// Units in which the live pixels span 0 to 1.
    pub fn units(&self) -> Units {
        Units::spanning(self.range)
    }

    /// A region in working units, with NaN for the pixels that are not live.
    pub fn read(&self, region: &Region, units: Units) -> Plane {
        by_bands(region.shape(), |top, band, columns| {
            let (mut values, mut scratch) = (vec![0.0; columns], Vec::new());
            for (y, target) in (region.rows.start + top..).zip(band.chunks_exact_mut(columns)) {
                self.brightness(
                    (y, region.columns.clone()),
                    Colours::Known,
                    &mut values,
                    &mut scratch,
                );
                let live = &row(&self.live, y)[region.columns.clone()];
                vectorized!({
                    units.row_to_working(&values, target);
                    // A sum vectorises where a conditional store would not.
                    for (target, &live) in target.iter_mut().zip(live) {
                        *target += if live { 0.0 } else { f32::NAN };
                    }
                });
            }
        })
    }

    /// Turns a filtered row into the values to store, held inside the frame's own range.
    pub(super) fn encode_row(&self, y: usize, filtered: &[f32], units: Units, target: &mut [f64]) {
        let convert = |target: &mut [f64]| {
            vectorized!({
                let (low, high) = self.range;
                units.row_to_caller(filtered, target);
                for (target, &live) in target.iter_mut().zip(row(&self.live, y)) {
                    *target = target.clamp(low, high) + if live { 0.0 } else { f64::NAN };
                }
            })
        };
        let Some(palette) = &self.palette else {
            return convert(target);
        };
        let mut brightness = vec![0.0; filtered.len()];
        convert(&mut brightness);
        self.source
            .pixels
            .read_row(self.index, y, 0..filtered.len(), target);
        palette.paint(&brightness, target);
    }

    fn brightness(
        &self,
        (y, columns): (usize, Range<usize>),
        colours: Colours,
        target: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let Some(palette) = &self.palette else {
            return self.source.pixels.read_row(self.index, y, columns, target);
        };
        scratch.resize(columns.len() * self.source.channels, 0.0);
        self.source.pixels.read_row(self.index, y, columns, scratch);
        palette.brightness(scratch, target, colours);
    }
}

/// Maps a float's bits to an integer in the same order, and back. Integer extremes vectorise.
#[inline(always)]
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline(always)]
fn drop_nan_and_widen(
    values: &[f64],
    live: &mut [bool],
    (mut low, mut high): (i64, i64),
) -> (i64, i64) {
    for (value, live) in values.iter().zip(live) {
        *live &= !value.is_nan();
        let key = ordered(value.to_bits() as i64);
        low = low.min(if *live { key } else { i64::MAX });
        high = high.max(if *live { key } else { i64::MIN });
    }
    (low, high)
}
