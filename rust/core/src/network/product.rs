//! The one matrix product behind every layer: a row of a block, times a matrix of weights.

use fearless_simd::prelude::*;

use super::block::{LANES, Line, MOST_WORDS, TILES, Words};
use super::matrices::{Matrices, Precision};

/// One place in each tile of a block, ready to be multiplied.
pub(super) struct Product<'a> {
    matrices: &'a Matrices,
    words: &'a Words,
    unit: f32,
    /// The words that may differ from 0.
    depth: usize,
    tiles: usize,
}

#[expect(
    clippy::needless_range_loop,
    reason = "plain loops unroll into registers"
)]
impl<'a> Product<'a> {
    /// `line` gives a group of a tile's channels. Only the first `channels` may differ from 0, and
    /// only the first `tiles` are multiplied.
    #[inline(always)]
    pub fn new<'l, S: Simd>(
        simd: S,
        matrices: &'a Matrices,
        (channels, tiles): (usize, usize),
        words: &'a mut Words,
        line: impl Fn(usize, usize) -> &'l Line,
    ) -> Self {
        Self {
            unit: matrices.pack(simd, channels.div_ceil(LANES), line, words),
            depth: channels.min(matrices.depth),
            matrices,
            words,
            tiles,
        }
    }

    /// Hands `store` each vector of the result, with its group, tile and first lane.
    #[inline(always)]
    pub fn times<S: Simd>(
        &self,
        simd: S,
        matrix: usize,
        store: impl FnMut((usize, usize, usize), S::f32s),
    ) {
        // As many sums as the registers hold: 32 of 16 lanes, 16 of 8, 32 of 4 (NEON) or 16 of 4.
        match (S::f32s::LEN, self.matrices.outputs.div_ceil(S::f32s::LEN)) {
            (16, vectors) if vectors % 2 == 0 => self.in_parts::<S, 12, 2>(simd, matrix, store),
            (16, _) | (_, 1) => self.in_parts::<S, 12, 1>(simd, matrix, store),
            (8, _) => self.in_parts::<S, 6, 2>(simd, matrix, store),
            _ if cfg!(target_arch = "aarch64") => self.in_parts::<S, 6, 4>(simd, matrix, store),
            _ => self.in_parts::<S, 2, 4>(simd, matrix, store),
        }
    }

    /// Works on `TALL` tiles and `WIDE` vectors of outputs at a time.
    #[inline(always)]
    pub(super) fn in_parts<S: Simd, const TALL: usize, const WIDE: usize>(
        &self,
        simd: S,
        matrix: usize,
        mut store: impl FnMut((usize, usize, usize), S::f32s),
    ) {
        let groups = (WIDE * S::f32s::LEN).div_ceil(LANES);
        for first in (0..self.matrices.groups / groups).map(|at| at * groups) {
            let mut panels = [self.matrices.panel(matrix, first); WIDE];
            for wide in 1..WIDE {
                panels[wide] = self
                    .matrices
                    .panel(matrix, first + group_and_lane::<S>(wide).0);
            }
            for part in 0..self.tiles.div_ceil(TALL).min(TILES / TALL) {
                let sums = match self.matrices.precision {
                    Precision::Floats => self.sums::<S, TALL, WIDE, false>(simd, panels, part),
                    Precision::Integers => self.sums::<S, TALL, WIDE, true>(simd, panels, part),
                };
                for wide in 0..WIDE {
                    let (group, lane) = group_and_lane::<S>(wide);
                    for tile in 0..TALL {
                        store((first + group, part * TALL + tile, lane), sums[wide][tile]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn sums<S: Simd, const TALL: usize, const WIDE: usize, const IN_PAIRS: bool>(
        &self,
        simd: S,
        panels: [(&Line, &[Line]); WIDE],
        part: usize,
    ) -> [[S::f32s; TALL]; WIDE] {
        let (zero, values) = (
            S::f32s::splat(simd, 0.0),
            &self.words.as_chunks::<TALL>().0[part],
        );
        let mut sums = [[zero; TALL]; WIDE];
        let depth = self.depth.min(MOST_WORDS);
        let mut lines = [&[][..]; WIDE];
        for wide in 0..WIDE {
            lines[wide] = &panels[wide].1[..depth];
        }
        // One word a turn. Given more, the compiler reorders the integers' sums and spills them.
        for word in 0..depth {
            let mut weights = [zero; WIDE];
            for wide in 0..WIDE {
                weights[wide] = lines[wide][word].load(simd, group_and_lane::<S>(wide).1);
            }
            for tile in 0..TALL {
                let value = S::f32s::splat(simd, values[tile].0[word]);
                for wide in 0..WIDE {
                    sums[wide][tile] = if IN_PAIRS {
                        add_pairs::<S>(weights[wide], value, sums[wide][tile])
                    } else {
                        weights[wide].mul_add(value, sums[wide][tile])
                    };
                }
            }
        }
        if IN_PAIRS {
            for wide in 0..WIDE {
                let unit = panels[wide].0.load(simd, group_and_lane::<S>(wide).1) * self.unit;
                for sum in &mut sums[wide] {
                    *sum = sum.bitcast::<S::i32s>().to_float::<S::f32s>() * unit;
                }
            }
        }
        sums
    }
}

#[inline(always)]
fn group_and_lane<S: Simd>(vector: usize) -> (usize, usize) {
    let channel = vector * S::f32s::LEN;
    (channel / LANES, channel % LANES)
}

/// `mul_add` for words that hold two integers each, and sums that hold one.
#[inline(always)]
fn add_pairs<S: Simd>(weights: S::f32s, values: S::f32s, sums: S::f32s) -> S::f32s {
    let (weights, values): (S::i16s, S::i16s) = (weights.bitcast(), values.bitcast());
    (sums.bitcast::<S::i32s>() + weights.pairwise_dot_product(values)).bitcast()
}
