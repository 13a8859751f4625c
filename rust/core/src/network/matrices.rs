//! The two sides of a product as words: floats, or pairs of 16-bit integers.
//!
//! x86 multiplies and adds such a pair in about the time of one float. Each side is scaled by its
//! length as a vector, so that no sum can leave 32 bits (by Cauchy and Schwarz).

use fearless_simd::{f32x8, f32x16, prelude::*, u32x8};

use super::block::{LANES, Line, TILES, Words, ZERO};
use crate::simd::ROUND;

/// The words that a group of channels takes as integers: each holds channels `k` and `k + PAIRS`.
const PAIRS: usize = LANES / 2;
/// The greatest size of a weight as an integer, and the greatest length of a tile's values.
const GREATEST: f32 = 32_760.0;
/// The greatest length of the weights to one output, with room for their rounding.
const LONGEST_WEIGHTS: f32 = 65_000.0;
/// No squared length counts as less, which keeps the scales and their products normal numbers.
const TINY: f32 = 1e-24;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Precision {
    Floats,
    Integers,
}

impl Precision {
    /// For the instruction set in use. NEON multiplies no more integers than floats, and the
    /// baseline is there to compare the others with.
    pub fn chosen() -> Self {
        match crate::simd_level() {
            Ok("baseline" | "neon") | Err(_) => Self::Floats,
            Ok(_) => Self::Integers,
        }
    }
}

/// Matrices of one shape, from all of a layer's input channels to all its output channels.
pub(super) struct Matrices {
    pub precision: Precision,
    pub outputs: usize,
    /// The groups that the outputs fill.
    pub groups: usize,
    /// The words that the input channels take.
    pub depth: usize,
    /// For each matrix and each group of outputs, a line of units and then one for each word.
    lines: Vec<Line>,
    /// How much each input counts. As integers, values are multiplied by it and weights divided,
    /// so that a channel of large values and small weights does not swamp the others.
    sways: Vec<Line>,
}

impl Matrices {
    /// `sways` holds the size of each input's weights.
    pub fn zeros(count: usize, sways: &[f32], outputs: usize, precision: Precision) -> Self {
        let inputs = sways.len();
        let depth = match precision {
            Precision::Floats => inputs,
            Precision::Integers => inputs / 2,
        };
        let groups = outputs.div_ceil(LANES);
        Self {
            precision,
            outputs,
            groups,
            depth,
            lines: vec![ZERO; count * groups * (depth + 1)],
            sways: sways
                .as_chunks()
                .0
                .iter()
                .map(|sways| Line(sways.map(|sway| sway.max(TINY.sqrt()))))
                .collect(),
        }
    }

    /// For one group of a matrix's outputs: what an integer weight of 1 stands for, and the words.
    #[inline(always)]
    pub fn panel(&self, matrix: usize, group: usize) -> (&Line, &[Line]) {
        let panel = &self.lines[self.start(matrix, group)..][..self.depth + 1];
        (&panel[0], &panel[1..])
    }

    /// Sets a panel, from a line of weights for each input channel.
    #[inline(always)]
    pub fn set_panel<S: Simd>(&mut self, simd: S, matrix: usize, group: usize, weights: &[Line]) {
        let start = self.start(matrix, group);
        let (units, lines) = self.lines[start..][..self.depth + 1].split_at_mut(1);
        if self.precision == Precision::Floats {
            return lines.copy_from_slice(weights);
        }
        let [mut sum, mut peak] = [f32x16::splat(simd, TINY); 2];
        let relief = |channel: usize| self.sways[channel / LANES].0[channel % LANES].recip();
        for (channel, line) in weights.iter().enumerate() {
            let weights = line.whole(simd) * relief(channel);
            let square = weights * weights;
            (sum, peak) = (sum + square, peak.max(square));
        }
        let unit = (sum.sqrt() / LONGEST_WEIGHTS).max(peak.sqrt() / GREATEST);
        unit.store_array(&mut units[0].0);
        let scale = unit.recip();
        for (word, line) in lines.iter_mut().enumerate() {
            let channel = word / PAIRS * LANES + word % PAIRS;
            let low = rounded(simd, &weights[channel], scale * relief(channel));
            let high = rounded(
                simd,
                &weights[channel + PAIRS],
                scale * relief(channel + PAIRS),
            );
            let words = paired(low.0, high.0).combine(paired(low.1, high.1));
            words.store_array(&mut line.0);
        }
    }

    /// Turns so many groups of each tile's channels into words. `line` gives a tile's group.
    ///
    /// Returns what an integer of 1 stands for. The tiles share it, which costs little precision.
    #[inline(always)]
    pub fn pack<'a, S: Simd>(
        &self,
        simd: S,
        groups: usize,
        line: impl Fn(usize, usize) -> &'a Line,
        words: &mut Words,
    ) -> f32 {
        if self.precision == Precision::Floats {
            for group in 0..groups {
                for (tile, words) in words.iter_mut().enumerate() {
                    words.0.as_chunks_mut().0[group] = line(group, tile).0;
                }
            }
            return 1.0;
        }
        // The greatest square in each lane bounds every tile's length, without a sum across lanes.
        let mut peaks = f32x16::splat(simd, TINY);
        for part in 0..TILES / 4 {
            let mut squares = [f32x16::splat(simd, 0.0); 4];
            for (group, sways) in self.sways[..groups].iter().enumerate() {
                let sways = sways.whole(simd);
                for (tile, sum) in squares.iter_mut().enumerate() {
                    let values = line(group, 4 * part + tile).whole(simd) * sways;
                    *sum = values.mul_add(values, *sum);
                }
            }
            peaks = peaks.max(squares[0].max(squares[1]).max(squares[2].max(squares[3])));
        }
        let length = peaks.reduce_sum().sqrt();
        for (group, sways) in self.sways[..groups].iter().enumerate() {
            let scale = sways.whole(simd) * (GREATEST / length);
            for (tile, words) in words.iter_mut().enumerate() {
                let (low, high) = rounded(simd, line(group, tile), scale);
                paired(low, high).store_array(&mut words.0.as_chunks_mut().0[group]);
            }
        }
        length * GREATEST.recip()
    }

    #[inline(always)]
    fn start(&self, matrix: usize, group: usize) -> usize {
        (matrix * self.groups + group) * (self.depth + 1)
    }
}

/// The two halves of a line, scaled, with the nearest integers in their low bits.
#[inline(always)]
fn rounded<S: Simd>(simd: S, line: &Line, scale: f32x16<S>) -> (f32x8<S>, f32x8<S>) {
    line.whole(simd).mul_add(scale, ROUND).split()
}

#[inline(always)]
fn paired<S: Simd>(low: f32x8<S>, high: f32x8<S>) -> f32x8<S> {
    let (low, high): (u32x8<S>, u32x8<S>) = (low.bitcast(), high.bitcast());
    ((low & 0xffff) | (high << 16)).bitcast()
}
