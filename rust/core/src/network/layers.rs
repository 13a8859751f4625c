//! A network's steps with their weights laid out for the kernels, and running one on a block.

use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::block::{AREA, Block, LANES, Line, Scratch, ZERO};
use super::design::{Action, Step};
use super::file::{Weights, widened};
use super::matrices::{Matrices, Precision};
use super::resample::{double, halve};
use super::stage::Earlier;
use super::tiling::{Tile, Tiling};
use super::winograd::{Convolution, PLACES, transformed_weights};

pub(super) struct Layer {
    pub step: Step,
    /// One for each place of a transform, or each pixel that doubling makes.
    matrices: Matrices,
}

pub(super) fn of(weights: &Weights, precision: Precision) -> Vec<Layer> {
    let steps = weights.steps().into_par_iter().with_max_len(1);
    let layer = |(step, tensor)| Layer {
        matrices: vectorized!(simd => laid_out(simd, &step, &widened(tensor), precision)),
        step,
    };
    steps.map(layer).collect()
}

#[inline(always)]
fn laid_out<S: Simd>(simd: S, step: &Step, tensor: &[f32], precision: Precision) -> Matrices {
    let (count, depth) = match step.action {
        Action::Convolve { .. } => (PLACES, step.inputs),
        Action::Halve => (1, 4 * step.inputs),
        Action::Double => (4, step.inputs),
    };
    // The first layer has too few inputs to gain from integers.
    let precision = if depth < LANES {
        Precision::Floats
    } else {
        precision
    };
    let mut matrices = Matrices::zeros(count, &sways(step, tensor, depth), step.outputs, precision);
    let mut panels = vec![ZERO; count * depth];
    for group in 0..step.outputs.div_ceil(LANES) {
        let line = |first: usize, per_output: usize| {
            let weight = |lane: usize| tensor.get(first + (group * LANES + lane) * per_output);
            Line(std::array::from_fn(|lane| {
                weight(lane).copied().unwrap_or(0.0)
            }))
        };
        for input in 0..step.inputs {
            match step.action {
                Action::Convolve { .. } => {
                    let taps = std::array::from_fn(|tap| line(9 * input + tap, 9 * step.inputs));
                    for (place, line) in transformed_weights(simd, &taps).into_iter().enumerate() {
                        line.store_array(&mut panels[place * depth + input].0);
                    }
                }
                Action::Halve => {
                    for pixel in 0..4 {
                        let channel = (input / LANES * 4 + pixel) * LANES + input % LANES;
                        panels[channel] = line(4 * input + pixel, depth);
                    }
                }
                Action::Double => {
                    for pixel in 0..4 {
                        panels[pixel * depth + input] = line(pixel * depth + input, 4 * depth);
                    }
                }
            }
        }
        for (matrix, panel) in panels.chunks_exact(depth).enumerate() {
            matrices.set_panel(simd, matrix, group, panel);
        }
    }
    matrices
}

/// The length of all weights from each of a product's inputs.
#[inline(always)]
fn sways(step: &Step, tensor: &[f32], depth: usize) -> Vec<f32> {
    let [_, inputs, height, width] = step.shape();
    let mut squares = vec![0.0; inputs * height * width];
    for weights in tensor.chunks_exact(squares.len()) {
        squares
            .iter_mut()
            .zip(weights)
            .for_each(|(sum, weight)| *sum += weight * weight);
    }
    let length = |input: usize| {
        squares[input * height * width..][..height * width]
            .iter()
            .sum::<f32>()
            .sqrt()
    };
    // Halving repeats each group of inputs for each of its pixels.
    (0..depth)
        .map(|at| length(at / (depth / inputs * LANES) * LANES + at % LANES))
        .collect()
}

impl Layer {
    pub fn groups(&self) -> usize {
        self.matrices.groups
    }

    /// The blocks of its input that a run of tiles is made from.
    pub fn needs(&self, tiles: &[Tile], input: &Tiling) -> Range<usize> {
        let ((top, left), (bottom, right)) = (tiles[0].place(), tiles[tiles.len() - 1].place());
        let (first, end) = match self.step.action {
            Action::Convolve { .. } => ((top - 1, left - 1), (bottom + 1, right + 2)),
            Action::Halve => ((2 * top, 2 * left), (2 * bottom + 1, 2 * right + 2)),
            Action::Double => ((top / 2, 0), (bottom / 2 + 1, 0)),
        };
        input.blocks_between(first, end)
    }

    /// Computes a block. Only the first `channels` of its input may differ from 0.
    pub fn apply(
        &self,
        tiles: &[Tile],
        (input, channels): (&Earlier, usize),
        added: Option<&Block>,
        scratch: &mut Scratch,
        output: &mut Block,
    ) {
        let matrices = &self.matrices;
        let weights = (matrices, channels.div_ceil(LANES));
        match self.step.action {
            Action::Convolve { relu } => {
                let convolution = Convolution {
                    matrices,
                    channels,
                    relu,
                    added,
                };
                vectorized!(simd => convolution.apply(simd, tiles, input, scratch, output));
            }
            Action::Halve => {
                vectorized!(simd => halve(simd, weights, tiles, input, scratch, output));
            }
            Action::Double => {
                let inputs = (input, added.expect("doubling adds a skip"));
                vectorized!(simd => double(simd, weights, tiles, inputs, scratch, output));
            }
        }
        for (slot, tile) in tiles
            .iter()
            .enumerate()
            .filter(|(_, tile)| tile.live != u16::MAX)
        {
            for group in output.iter_mut() {
                let outside = (0..AREA).filter(|at| tile.live >> at & 1 == 0);
                outside.for_each(|at| group[at][slot] = ZERO);
            }
        }
    }
}
