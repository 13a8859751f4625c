//! The learned steps from one level to the next, on squares of 2 x 2 pixels.

use fearless_simd::prelude::*;

use super::block::{AREA, Block, LANES, SIDE, Scratch, TILES};
use super::matrices::Matrices;
use super::product::Product;
use super::stage::{Earlier, Found};
use super::tiling::Tile;

/// The pixels of a tile's top left square, and the first pixel of each of its four squares.
const SQUARE: [usize; 4] = [0, 1, SIDE, SIDE + 1];
const SQUARES: [usize; 4] = [0, 2, 2 * SIDE, 2 * SIDE + 2];

/// Makes one pixel from each square. Its four pixels count as further channels.
#[inline(always)]
pub(super) fn halve<S: Simd>(
    simd: S,
    (matrices, inputs): (&Matrices, usize),
    tiles: &[Tile],
    input: &Earlier,
    scratch: &mut Scratch,
    output: &mut Block,
) {
    let (_, places, words) = scratch.parts(inputs);
    // Each quarter of a tile comes from one finer tile.
    for (quarter, first) in (0..).zip(SQUARES) {
        let mut fine = [Found::NONE; TILES];
        for (fine, (row, column)) in fine.iter_mut().zip(tiles.iter().map(|tile| tile.place())) {
            *fine = input.tile((2 * row + quarter / 2, 2 * column + quarter % 2));
        }
        for (square, pixel) in SQUARES.into_iter().zip(SQUARE) {
            for (group, rows) in places.iter_mut().enumerate() {
                for (slot, fine) in fine.iter().enumerate() {
                    let (fine, at) = fine.group(group);
                    for (row, pixel) in rows.iter_mut().zip(SQUARE) {
                        row[slot] = fine[(square + pixel) % AREA][at];
                    }
                }
            }
            Product::new(
                simd,
                matrices,
                (4 * inputs * LANES, tiles.len()),
                words,
                #[inline(always)]
                |group, slot| &places[group / 4][group % 4][slot],
            )
            .times(
                simd,
                0,
                #[inline(always)]
                |(group, slot, lane), sum| {
                    output[group][(first + pixel) % AREA][slot].store::<S>(lane, sum);
                },
            );
        }
    }
}

/// Makes a square from each pixel, with a matrix for each of its four, and adds `added`.
#[inline(always)]
pub(super) fn double<S: Simd>(
    simd: S,
    (matrices, inputs): (&Matrices, usize),
    tiles: &[Tile],
    (input, added): (&Earlier, &Block),
    scratch: &mut Scratch,
    output: &mut Block,
) {
    let (_, places, words) = scratch.parts(inputs);
    let mut coarse = [(Found::NONE, 0); TILES];
    for (coarse, (row, column)) in coarse.iter_mut().zip(tiles.iter().map(|tile| tile.place())) {
        let first = SQUARES[(2 * (row & 1) + (column & 1)) as usize];
        *coarse = (input.tile((row / 2, column / 2)), first);
    }
    for (square, pixel) in SQUARES.into_iter().zip(SQUARE) {
        for (group, [row, ..]) in places.iter_mut().enumerate() {
            for (line, (coarse, first)) in row.iter_mut().zip(coarse) {
                let (coarse, at) = coarse.group(group);
                *line = coarse[(first + pixel) % AREA][at];
            }
        }
        let product = Product::new(
            simd,
            matrices,
            (inputs * LANES, tiles.len()),
            words,
            #[inline(always)]
            |group, slot| &places[group][0][slot],
        );
        for (matrix, pixel) in SQUARE.into_iter().enumerate() {
            let pixel = (square + pixel) % AREA;
            product.times(
                simd,
                matrix,
                #[inline(always)]
                |(group, slot, lane), sum| {
                    let sum = sum + added[group][pixel][slot].load(simd, lane);
                    output[group][pixel][slot].store::<S>(lane, sum);
                },
            );
        }
    }
}
