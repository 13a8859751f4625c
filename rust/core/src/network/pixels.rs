//! From a frame's pixels to the first layer's tiles, and from the last layer's back.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::block::{AREA, Block, SIDE, ZERO};
use super::design::Design;
use super::tiling::Tile;
use crate::plane::{Plane, flat, flat_mut};

/// The frame, which the result replaces. A tile is read long before it is written.
pub(super) struct Pixels<'a> {
    /// The rows of each row of tiles.
    bands: Vec<Mutex<&'a mut [f32]>>,
    sides: Option<[&'a [f32]; 2]>,
    columns: usize,
    /// The columns that the result replaces, from one cell's edge to another's or the frame's.
    changed: Range<usize>,
    /// How many times the frame is halved, 0 or 1. Halving turns 2 x 2 pixels into channels.
    pub level: usize,
}

impl<'a> Pixels<'a> {
    pub fn new(
        design: &Design,
        frame: &'a mut Plane,
        sides: Option<[&'a Plane; 2]>,
        changed: Range<usize>,
    ) -> Self {
        let (level, columns) = (design.first_level(), frame.ncols());
        let bands = flat_mut(frame).chunks_mut((SIDE << level) * columns);
        Self {
            bands: bands.map(Mutex::new).collect(),
            sides: sides.filter(|_| level > 0).map(|sides| sides.map(flat)),
            columns,
            changed,
            level,
        }
    }

    /// The channels that [`Self::load`] fills. Without neighbours, theirs are all 0.
    pub fn channels(&self) -> usize {
        (1 + 2 * usize::from(self.sides.is_some())) << (2 * self.level)
    }

    /// Gives the frame, then each neighbour less the frame. Past its borders, all are 0.
    pub fn load(&self, tiles: &[Tile], block: &mut Block) {
        let group = &mut *block[0];
        group.iter_mut().for_each(|row| row.fill(ZERO));
        self.each_pixel(
            tiles,
            &(0..self.columns),
            |value, at, (slot, pixel, channel)| {
                let line = &mut group[pixel][slot].0;
                line[channel] = *value;
                if let Some([before, after]) = self.sides {
                    (line[channel + 4], line[channel + 8]) =
                        (before[at] - *value, after[at] - *value);
                }
            },
        );
    }

    /// At half size a network gives the picture, and at full size the noise.
    pub fn store(&self, tiles: &[Tile], block: &Block) {
        let group = &*block[0];
        self.each_pixel(tiles, &self.changed, |value, _, (slot, pixel, channel)| {
            let result = group[pixel][slot].0[channel];
            *value = if self.level > 0 {
                result
            } else {
                *value - result
            };
        });
    }

    /// Visits each pixel in `columns` with its index in the frame, and its slot, place and channel.
    #[inline(always)]
    fn each_pixel(
        &self,
        tiles: &[Tile],
        columns: &Range<usize>,
        mut visit: impl FnMut(&mut f32, usize, (usize, usize, usize)),
    ) {
        if self.level == 0 {
            self.each_pixel_at::<0>(tiles, columns, &mut visit);
        } else {
            self.each_pixel_at::<1>(tiles, columns, &mut visit);
        }
    }

    #[inline(always)]
    fn each_pixel_at<const LEVEL: usize>(
        &self,
        tiles: &[Tile],
        columns: &Range<usize>,
        visit: &mut impl FnMut(&mut f32, usize, (usize, usize, usize)),
    ) {
        let (side, mut first_slot) = (SIDE << LEVEL, 0);
        for run in tiles.chunk_by(|a, b| a.row == b.row) {
            let top = usize::from(run[0].row) * side;
            let mut band = self.band(run[0]);
            let lines = band
                .iter_mut()
                .flat_map(|band| band.chunks_exact_mut(self.columns));
            for (y, line) in lines.enumerate() {
                for (slot, tile) in (first_slot..).zip(run) {
                    let left = usize::from(tile.column) * side;
                    if !columns.contains(&left) {
                        continue;
                    }
                    let mut part = |x: usize, value: &mut f32| {
                        let pixel = ((y >> LEVEL) * SIDE + (x >> LEVEL)) % AREA;
                        let channel = 2 * (y & LEVEL) + (x & LEVEL);
                        visit(
                            value,
                            (top + y) * self.columns + left + x,
                            (slot, pixel, channel),
                        );
                    };
                    // Whole tiles come apart from cut ones, so that their loop is unrolled.
                    match line.get_mut(left..left + side) {
                        Some(whole) => (0..side).for_each(|x| part(x, &mut whole[x])),
                        None => line
                            .iter_mut()
                            .skip(left)
                            .enumerate()
                            .for_each(|(x, value)| part(x, value)),
                    }
                }
            }
            first_slot += run.len();
        }
    }

    /// `None` for a tile in the part of a cell that lies below the frame.
    fn band(&self, tile: Tile) -> Option<MutexGuard<'_, &'a mut [f32]>> {
        let band = self.bands.get(usize::from(tile.row))?;
        Some(band.lock().expect("no holder panics"))
    }
}
