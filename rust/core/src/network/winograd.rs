//! 3 x 3 convolutions by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray 2016).
//!
//! A tile with its border has 36 pixels. In their transform the convolution is one matrix product
//! for each, which is a quarter of the multiplications. A block is transformed down its columns
//! first. Each of the six rows that result then goes across, through its products and back while
//! it is in the nearest cache.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::block::{Block, LANES, Line, Row, SIDE, SPAN, Scratch, Strip, TILES};
use super::matrices::Matrices;
use super::product::Product;
use super::stage::Earlier;
use super::tiling::Tile;

pub(super) const PLACES: usize = SPAN * SPAN;
/// The transform evaluates at 0, ±A, ±B and infinity. These halve the rounding errors of 1 and 2.
const B: f32 = 1.5;
const A: f32 = 1.0 / B;

/// The transform of 3 x 3 weights, for 16 output channels at once.
#[inline(always)]
pub(super) fn transformed_weights<S: Simd>(simd: S, taps: &[Line; 9]) -> [f32x16<S>; PLACES] {
    #[inline(always)]
    fn spread<S: Simd>([first, middle, last]: [f32x16<S>; 3]) -> [f32x16<S>; SPAN] {
        let mut spread = [first, first, first, first, first, last];
        for (at, (point, other)) in [(A, B), (B, A)].into_iter().enumerate() {
            let gain = 0.5 / (point * (point * point - other * other));
            let (even, odd) = (last.mul_add(point * point, first), middle * point);
            (spread[2 * at + 1], spread[2 * at + 2]) = ((even + odd) * gain, (even - odd) * gain);
        }
        spread
    }
    let mut all = [taps[0].whole(simd); PLACES];
    let mut rows = [[all[0]; SPAN]; 3];
    for (row, [left, middle, right]) in rows.iter_mut().zip(taps.as_chunks().0) {
        *row = spread([left.whole(simd), middle.whole(simd), right.whole(simd)]);
    }
    for x in 0..SPAN {
        let column = spread([rows[0][x], rows[1][x], rows[2][x]]);
        for y in 0..SPAN {
            all[y * SPAN + x] = column[y];
        }
    }
    all
}

#[inline(always)]
fn forward<S: Simd>(d: [S::f32s; SPAN]) -> [S::f32s; SPAN] {
    let (even_a, odd_a) = (d[2].mul_add(-B * B, d[4]), d[1].mul_add(-B * B, d[3]));
    let (even_b, odd_b) = (d[2].mul_add(-A * A, d[4]), d[1].mul_add(-A * A, d[3]));
    [
        d[2].mul_add(-A * A - B * B, d[0] + d[4]),
        odd_a.mul_add(A, even_a),
        odd_a.mul_add(-A, even_a),
        odd_b.mul_add(B, even_b),
        odd_b.mul_add(-B, even_b),
        d[3].mul_add(-A * A - B * B, d[1] + d[5]),
    ]
}

#[inline(always)]
fn backward<S: Simd>(m: [S::f32s; SPAN]) -> [S::f32s; SIDE] {
    let (sum_a, gap_a) = (m[1] + m[2], m[1] - m[2]);
    let (sum_b, gap_b) = (m[3] + m[4], m[3] - m[4]);
    [
        sum_a.mul_add(B, sum_b.mul_add(A, m[0])),
        gap_a + gap_b,
        sum_a.mul_add(A, sum_b * B),
        gap_a.mul_add(A * A, gap_b.mul_add(B * B, m[5])),
    ]
}

/// Runs a body for the first lane of each vector that holds some of so many channels.
macro_rules! each_vector {
    ($lane:ident in $channels:expr => $body:block) => {
        for vector in 0..LANES / S::f32s::LEN {
            let $lane = vector * S::f32s::LEN;
            if vector == 0 || $lane < $channels $body
        }
    };
}

/// An array of `SPAN` values. Closures and iterators would keep them out of the registers.
macro_rules! span {
    ($at:ident => $value:expr) => {
        span!($at => $value; 0 1 2 3 4 5)
    };
    ($at:ident => $value:expr; $($each:literal)*) => {
        [$({ let $at: usize = $each; $value }),*]
    };
}

pub(super) struct Convolution<'a> {
    pub matrices: &'a Matrices,
    /// The input channels that may differ from 0.
    pub channels: usize,
    pub relu: bool,
    pub added: Option<&'a Block>,
}

#[expect(
    clippy::needless_range_loop,
    reason = "plain loops unroll into registers"
)]
impl Convolution<'_> {
    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        tiles: &[Tile],
        input: &Earlier,
        scratch: &mut Scratch,
        output: &mut Block,
    ) {
        let (inputs, outputs) = (self.channels.div_ceil(LANES), output.len());
        let groups = inputs.max(outputs);
        let (strips, places, words) = scratch.parts(groups);
        let starts = self.down(simd, tiles, input, &mut strips[..inputs]);
        for y in 0..SPAN {
            for (strip, places) in strips[..inputs].iter().zip(&mut *places) {
                self.across(simd, (&strip[y], &starts), places);
            }
            for x in 0..SPAN {
                let size = (self.channels, tiles.len());
                let product = Product::new(
                    simd,
                    self.matrices,
                    size,
                    words,
                    #[inline(always)]
                    |group, tile| &places[group][x][tile],
                );
                product.times(
                    simd,
                    y * SPAN + x,
                    #[inline(always)]
                    |(group, tile, lane), sum| places[group][x][tile].store::<S>(lane, sum),
                );
            }
            for (strip, places) in strips[..outputs].iter_mut().zip(&*places) {
                self.back_across(simd, places, &mut strip[y]);
            }
        }
        self.back_down(simd, strips, output);
    }

    /// Transforms each column once, though tiles share two. Returns where each tile's six start.
    #[inline(always)]
    fn down<S: Simd>(
        &self,
        simd: S,
        tiles: &[Tile],
        input: &Earlier,
        strips: &mut [Strip],
    ) -> [usize; TILES] {
        let (mut starts, mut slot, mut at) = ([0; TILES], 0, 0);
        for run in tiles.chunk_by(|a, b| (a.row, a.column + 1) == (b.row, b.column)) {
            let (row, first) = run[0].place();
            self.columns(simd, input, (row, first - 1), SIDE - 1..SIDE, strips, at);
            for tile in run {
                self.columns(simd, input, tile.place(), 0..SIDE, strips, at + 1);
                (starts[slot], slot, at) = (at, slot + 1, at + SIDE);
            }
            let after = (row, first + run.len() as isize);
            self.columns(simd, input, after, 0..1, strips, at + 1);
            at += 2;
        }
        starts
    }

    /// Transforms some columns of a tile, with a pixel above and below, into the strips from `at`.
    #[inline(always)]
    fn columns<S: Simd>(
        &self,
        simd: S,
        input: &Earlier,
        (row, column): (isize, isize),
        columns: Range<usize>,
        strips: &mut [Strip],
        at: usize,
    ) {
        let above = input.tile((row - 1, column));
        let (own, below) = (input.tile((row, column)), input.tile((row + 1, column)));
        for (group, strip) in strips.iter_mut().enumerate() {
            let (above, own, below) = (above.group(group), own.group(group), below.group(group));
            let tiles = [above, own, own, own, own, below];
            for x in columns.clone() {
                each_vector!(lane in self.channels => {
                    let values = forward::<S>(span!(y => {
                        let (pixels, slot) = tiles[y];
                        pixels[(y + SIDE - 1) % SIDE * SIDE + x][slot].load(simd, lane)
                    }));
                    for y in 0..SPAN {
                        strip[y][at + x - columns.start].store::<S>(lane, values[y]);
                    }
                });
            }
        }
    }

    /// Transforms a row of a strip into six places.
    #[inline(always)]
    fn across<S: Simd>(
        &self,
        simd: S,
        (line, starts): (&[Line], &[usize; TILES]),
        places: &mut [Row; SPAN],
    ) {
        // A slot with no tile repeats the first, so that nothing stale sets the integers' scale.
        for (slot, &start) in starts.iter().enumerate() {
            let columns = &line[start..start + SPAN];
            each_vector!(lane in self.channels => {
                let values = forward::<S>(span!(x => columns[x].load(simd, lane)));
                for x in 0..SPAN {
                    places[x][slot].store::<S>(lane, values[x]);
                }
            });
        }
    }

    #[inline(always)]
    fn back_across<S: Simd>(&self, simd: S, places: &[Row; SPAN], line: &mut [Line]) {
        let outputs = self.matrices.outputs;
        for slot in 0..TILES {
            each_vector!(lane in outputs => {
                let values = backward::<S>(span!(x => places[x][slot].load(simd, lane)));
                for x in 0..SIDE {
                    line[slot * SIDE + x].store::<S>(lane, values[x]);
                }
            });
        }
    }

    #[inline(always)]
    fn back_down<S: Simd>(&self, simd: S, strips: &[Strip], output: &mut Block) {
        let outputs = self.matrices.outputs;
        let least = S::f32s::splat(simd, if self.relu { 0.0 } else { f32::NEG_INFINITY });
        for (group, (strip, output)) in strips.iter().zip(output).enumerate() {
            let (output, added) = (&mut **output, self.added.map(|block| &*block[group]));
            for at in 0..TILES * SIDE {
                let (slot, x) = (at / SIDE, at % SIDE);
                each_vector!(lane in outputs => {
                    let values = backward::<S>(span!(y => strip[y][at].load(simd, lane)));
                    for y in 0..SIDE {
                        let value = match added {
                            Some(added) => values[y] + added[y * SIDE + x][slot].load(simd, lane),
                            None => least.max(values[y]),
                        };
                        output[y * SIDE + x][slot].store::<S>(lane, value);
                    }
                });
            }
        }
    }
}
