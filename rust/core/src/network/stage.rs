//! A layer's output while it is made, and reading the part of it that the next layer needs.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::{RwLock, RwLockReadGuard};

use super::block::{Block, Group, NOTHING, TILES};
use super::tiling::Tiling;

/// Stage 0 loads the pixels, and stage `k` is the output of layer `k - 1`.
pub(super) struct Stage<'a> {
    pub tiling: &'a Tiling,
    pub blocks: Vec<RwLock<Block>>,
    /// For each block, those of the stage before that it is made from.
    pub needs: Vec<Range<usize>>,
    /// The earlier stage whose blocks it adds to its own.
    pub adds: Option<usize>,
    /// The last stage that adds this one's blocks to its own.
    pub added_by: Option<usize>,
}

impl Stage<'_> {
    pub fn take(&self, index: usize) -> Block {
        std::mem::take(&mut self.blocks[index].write().expect("no holder panics"))
    }
}

pub(super) fn read(block: &RwLock<Block>) -> RwLockReadGuard<'_, Block> {
    block.read().expect("no holder panics")
}

/// The blocks of a layer's input that one block is made from, each locked when it is first read.
pub(super) struct Earlier<'a> {
    stage: &'a Stage<'a>,
    first: usize,
    opened: Vec<OnceCell<RwLockReadGuard<'a, Block>>>,
}

/// A tile's block, which is empty if there is no such tile, and its slot there.
#[derive(Clone, Copy)]
pub(super) struct Found<'a>(&'a [Box<Group>], usize);

impl<'a> Earlier<'a> {
    pub fn new(stage: &'a Stage, blocks: Range<usize>) -> Self {
        Self {
            stage,
            first: blocks.start,
            opened: blocks.map(|_| OnceCell::new()).collect(),
        }
    }

    #[inline(always)]
    pub fn tile(&self, place: (isize, isize)) -> Found<'_> {
        let Some(number) = self.stage.tiling.number(place) else {
            return Found::NONE;
        };
        let index = number / TILES;
        let block = self.opened[index - self.first].get_or_init(|| read(&self.stage.blocks[index]));
        Found(block, number % TILES)
    }
}

impl<'a> Found<'a> {
    pub const NONE: Self = Self(&[], 0);

    /// Sixteen of its channels, and its slot among the tiles there.
    #[inline(always)]
    pub fn group(self, index: usize) -> (&'a Group, usize) {
        (
            self.0.get(index).map_or(&NOTHING, |group| group),
            self.1.min(TILES - 1),
        )
    }
}
