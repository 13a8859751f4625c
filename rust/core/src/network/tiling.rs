//! Which tiles exist at each of the network's scales, and their order.

use std::ops::Range;

use ndarray::Array2;

use super::block::{AREA, SIDE, TILES};

/// The side of the squares of a frame that the network either works on or skips.
pub(super) const CELL: usize = 16;

/// True for each square of [`CELL`] pixels that the network works on.
pub(crate) struct Cells(Array2<bool>);

impl Cells {
    pub fn all((rows, columns): (usize, usize)) -> Self {
        Self(Array2::from_elem(
            (rows.div_ceil(CELL), columns.div_ceil(CELL)),
            true,
        ))
    }

    /// The cells that hold a pixel of `wanted`.
    pub fn covering(wanted: &Array2<bool>) -> Self {
        let mut cells = Self::all(wanted.dim()).0;
        let mut any = vec![false; wanted.ncols()];
        let bands = crate::plane::flat(wanted).chunks(CELL * wanted.ncols());
        for (mut cells, band) in cells.rows_mut().into_iter().zip(bands) {
            any.fill(false);
            for line in band.chunks_exact(any.len()) {
                any.iter_mut().zip(line).for_each(|(any, &own)| *any |= own);
            }
            for (cell, any) in cells.iter_mut().zip(any.chunks(CELL)) {
                *cell = any.contains(&true);
            }
        }
        Self(cells)
    }

    /// Those that lie in some columns of the frame, which start at a cell's edge.
    pub(super) fn within(&self, columns: Range<usize>) -> Self {
        let is_in = |(y, x)| self.0[(y, x)] && columns.contains(&(x * CELL));
        Self(Array2::from_shape_fn(self.0.dim(), is_in))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub row: u16,
    pub column: u16,
    /// A bit for each of its pixels that lies in a cell.
    pub live: u16,
}

impl Tile {
    pub fn place(self) -> (isize, isize) {
        (self.row as isize, self.column as isize)
    }
}

/// The tiles of a frame that is so many times halved, row by row.
pub(super) struct Tiling {
    tiles: Vec<Tile>,
    rows: isize,
    columns: isize,
    /// For each place in the grid and one more, how many tiles come before it.
    before: Vec<u32>,
}

impl Tiling {
    pub fn new(Cells(cells): &Cells, level: usize) -> Self {
        let per_cell = CELL >> level;
        let count = |cells: usize| (cells * per_cell).div_ceil(SIDE);
        let (rows, columns) = (count(cells.nrows()), count(cells.ncols()));
        let is_live = |y: usize, x: usize| {
            cells.get(((y << level) / CELL, (x << level) / CELL)) == Some(&true)
        };
        let (mut tiles, mut before) = (Vec::new(), Vec::with_capacity(rows * columns + 1));
        for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |at| (row, at))) {
            let bit = |at: usize| is_live(SIDE * row + at / SIDE, SIDE * column + at % SIDE);
            let live = if per_cell >= SIDE {
                u16::MAX * u16::from(bit(0))
            } else {
                (0..AREA).map(|at| u16::from(bit(at)) << at).sum()
            };
            before.push(tiles.len() as u32);
            let (row, column) = (row as u16, column as u16);
            tiles.extend((live != 0).then_some(Tile { row, column, live }));
        }
        before.push(tiles.len() as u32);
        Self {
            tiles,
            rows: rows as isize,
            columns: columns as isize,
            before,
        }
    }

    pub fn block_count(&self) -> usize {
        self.tiles.len().div_ceil(TILES)
    }

    pub fn block(&self, index: usize) -> &[Tile] {
        &self.tiles[index * TILES..self.tiles.len().min((index + 1) * TILES)]
    }

    /// The share of its row's tiles that come before a block's middle one.
    pub fn across(&self, block: usize) -> f32 {
        let number = (block * TILES + TILES / 2).min(self.tiles.len() - 1);
        let start = usize::from(self.tiles[number].row) * self.columns as usize;
        let (first, end) = (
            self.before[start],
            self.before[start + self.columns as usize],
        );
        (number as u32 - first) as f32 / (end - first) as f32
    }

    /// The number of the tile at a place in the grid, if there is one.
    #[inline(always)]
    pub fn number(&self, (row, column): (isize, isize)) -> Option<usize> {
        let inside = (0..self.rows).contains(&row) && (0..self.columns).contains(&column);
        let at = inside.then_some((row * self.columns + column) as usize)?;
        (self.before[at] < self.before[at + 1]).then_some(self.before[at] as usize)
    }

    /// The blocks that hold the tiles from one place in the grid up to another, which is left out.
    pub fn blocks_between(&self, first: (isize, isize), end: (isize, isize)) -> Range<usize> {
        let before = |(row, column): (isize, isize)| {
            let at = row * self.columns + column.clamp(0, self.columns);
            self.before[at.clamp(0, self.rows * self.columns) as usize] as usize
        };
        before(first) / TILES..before(end).div_ceil(TILES)
    }
}
