//! Which pixels of a colour frame show tissue, and how bright they are.

mod tint;

use super::source::Source;
use crate::plane::{row, spread_evenly};
use tint::Tint;

const SAMPLE_ROWS: usize = 40;
const SAMPLE_COLUMNS: usize = 128;

/// How one frame's channels encode brightness. Only frames of two or more channels have one.
pub(super) struct Palette {
    channels: usize,
    tint: Tint,
}

/// What a reader gets for the pixels that do not show tissue.
#[derive(Clone, Copy)]
pub(super) enum Colours {
    AsNan,
    /// Any value, since it knows them already. Telling them is most of the work.
    Known,
}

/// Calls a kernel that is compiled for the palette's channel count and for grey or a tint.
macro_rules! specialised {
    ($palette:expr, $kernel:ident($($argument:expr),*)) => {
        vectorized!(match ($palette.channels, $palette.tint.is_grey()) {
            (3, true) => $kernel::<3, false>(&$palette.tint, $($argument),*),
            (3, false) => $kernel::<3, true>(&$palette.tint, $($argument),*),
            (_, true) => $kernel::<4, false>(&$palette.tint, $($argument),*),
            (_, false) => $kernel::<4, true>(&$palette.tint, $($argument),*),
        })
    };
}

impl Palette {
    pub fn fit(source: &Source, frame: usize) -> Self {
        let channels = source.channels;
        let pairs = if channels < 3 {
            Vec::new()
        } else {
            sample_neighbours(source, frame)
        };
        Self {
            channels,
            tint: Tint::fit(&pairs),
        }
    }

    /// The brightness of each pixel of a row.
    pub fn brightness(&self, pixels: &[f64], target: &mut [f64], colours: Colours) {
        if self.channels < 3 {
            return target
                .iter_mut()
                .zip(pixels.iter().step_by(2))
                .for_each(|(to, &grey)| *to = grey);
        }
        match (colours, self.channels) {
            (Colours::AsNan, _) => specialised!(self, read_tissue(pixels, target)),
            (Colours::Known, 3) => vectorized!(read_luma::<3>(pixels, target)),
            (Colours::Known, _) => vectorized!(read_luma::<4>(pixels, target)),
        }
    }

    /// Gives each pixel of a row its new brightness. NaN, in either slice, means "leave as it is".
    pub fn paint(&self, brightness: &[f64], pixels: &mut [f64]) {
        if self.channels < 3 {
            let pixels = pixels.as_chunks_mut::<2>().0.iter_mut().zip(brightness);
            return pixels.for_each(|(pixel, &grey)| *pixel = [grey, f64::NAN]);
        }
        specialised!(self, paint_colours(brightness, pixels))
    }
}

#[inline(always)]
fn read_luma<const SIZE: usize>(pixels: &[f64], target: &mut [f64]) {
    for (pixel, target) in pixels.as_chunks::<SIZE>().0.iter().zip(target) {
        *target = tint::luma([pixel[0], pixel[1], pixel[2]]);
    }
}

#[inline(always)]
fn read_tissue<const SIZE: usize, const TINTED: bool>(
    tint: &Tint,
    pixels: &[f64],
    target: &mut [f64],
) {
    for (pixel, target) in pixels.as_chunks::<SIZE>().0.iter().zip(target) {
        *target = tint.brightness::<TINTED>([pixel[0], pixel[1], pixel[2]]);
    }
}

#[inline(always)]
fn paint_colours<const SIZE: usize, const TINTED: bool>(
    tint: &Tint,
    brightness: &[f64],
    pixels: &mut [f64],
) {
    for (pixel, &brightness) in pixels.as_chunks_mut::<SIZE>().0.iter_mut().zip(brightness) {
        let [red, green, blue] = [pixel[0], pixel[1], pixel[2]];
        *pixel = [f64::NAN; SIZE];
        // Grey goes faster without the branch.
        if !(TINTED && brightness.is_nan()) {
            pixel[..3].copy_from_slice(&tint.repainted::<TINTED>([red, green, blue], brightness));
        }
    }
}

/// A bounded sample of the finite pixels in the mask, each with its neighbour on the right.
///
/// A pixel without such a neighbour is paired with itself.
fn sample_neighbours(source: &Source, frame: usize) -> Vec<[[f64; 3]; 2]> {
    let (mask, (rows, columns)) = ((source.mask)(frame), source.shape);
    let rows: Vec<_> = (0..rows)
        .filter(|&y| row(&mask, y).contains(&true))
        .collect();
    let (mut line, mut pairs) = (vec![0.0; columns * source.channels], Vec::new());
    for y in spread_evenly(rows.len(), SAMPLE_ROWS).map(|index| rows[index]) {
        source.pixels.read_row(frame, y, 0..columns, &mut line);
        let mask = row(&mask, y);
        let colour = |x: usize| {
            let pixel: [f64; 3] = *line[x * source.channels..].first_chunk()?;
            (mask[x] && pixel.iter().all(|value| value.is_finite())).then_some(pixel)
        };
        let inside: Vec<_> = (0..columns).filter(|&x| mask[x]).collect();
        let picked = spread_evenly(inside.len(), SAMPLE_COLUMNS).map(|index| inside[index]);
        pairs.extend(
            picked.filter_map(|x| colour(x).map(|own| [own, colour(x + 1).unwrap_or(own)])),
        );
    }
    pairs
}
