//! How a layer's output lies in memory: blocks of tiles, with 16 channels to a cache line.

use std::sync::Mutex;

use fearless_simd::{f32x16, prelude::*};

/// Channels in a line.
pub(super) const LANES: usize = 16;
/// The most channels in a layer.
pub(super) const MOST_WIDTH: usize = 256;
/// Halving takes four pixels' channels. One more line spreads the tiles' words over the cache.
pub(super) const MOST_WORDS: usize = 4 * MOST_WIDTH + LANES;
/// Tiles in a block: a multiple of the rows that each instruction set's registers hold.
pub(super) const TILES: usize = 12;
/// Pixels along a tile's side.
pub(super) const SIDE: usize = 4;
/// The side of a tile with its border.
pub(super) const SPAN: usize = SIDE + 2;
/// Pixels in a tile.
pub(super) const AREA: usize = SIDE * SIDE;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Line(pub [f32; LANES]);

/// One place in each tile of a block: a matrix of tiles by channels.
pub(super) type Row = [Line; TILES];
/// Sixteen channels of a block's pixels.
pub(super) type Group = [Row; AREA];
/// All channels of a block's pixels.
pub(super) type Block = Vec<Box<Group>>;
/// Sixteen channels of a block's tiles side by side, with room for a border around each.
pub(super) type Strip = [[Line; TILES * SPAN]; SPAN];
/// One place in each tile, as a product takes it.
pub(super) type Words = [TileWords; TILES];

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct TileWords(pub [f32; MOST_WORDS]);

pub(super) const ZERO: Line = Line([0.0; LANES]);
/// What a layer sees where there is no tile.
pub(super) static NOTHING: Group = [[ZERO; TILES]; AREA];

/// Where a thread keeps a block while it works on it.
pub(super) struct Scratch {
    strips: Vec<Strip>,
    places: Vec<[Row; SPAN]>,
    words: Box<Words>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            strips: Vec::new(),
            places: Vec::new(),
            words: Box::new([TileWords([0.0; MOST_WORDS]); TILES]),
        }
    }
}

impl Scratch {
    /// A strip and a row of places for each of so many groups, and words. All hold old values.
    pub fn parts(&mut self, groups: usize) -> (&mut [Strip], &mut [[Row; SPAN]], &mut Words) {
        if self.strips.len() < groups {
            self.strips.resize(groups, [[ZERO; TILES * SPAN]; SPAN]);
            self.places.resize(groups, [[ZERO; TILES]; SPAN]);
        }
        (
            &mut self.strips[..groups],
            &mut self.places[..groups],
            &mut self.words,
        )
    }
}

/// Memory that is not in use. The last in comes out first, while it is still in cache.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Spare {
    groups: Vec<Box<Group>>,
    scratch: Option<Scratch>,
}

/// Fresh pages would cost a fifth of a call, so some memory is kept from one call to the next.
static KEPT: Mutex<Vec<(usize, Spare)>> = Mutex::new(Vec::new());
const MOST_KEPT_BYTES: usize = 64 << 20;

impl Spare {
    /// What an earlier call left, if possible on the same thread.
    ///
    /// The lock is never waited for, since a fork may have copied it.
    pub fn take(thread: usize) -> Self {
        let kept = KEPT.try_lock().ok().and_then(|mut kept| {
            let best = (0..kept.len()).max_by_key(|&at| kept[at].0 == thread)?;
            Some(kept.remove(best).1)
        });
        kept.unwrap_or_default()
    }

    pub fn keep(mut self, thread: usize) {
        if let Ok(mut kept) = KEPT.try_lock() {
            let held: usize = kept.iter().map(|(_, spare)| spare.count()).sum();
            let room = (MOST_KEPT_BYTES / size_of::<Group>()).saturating_sub(held);
            self.groups.truncate(room);
            kept.extend((!self.groups.is_empty()).then_some((thread, self)));
        }
    }

    pub fn count(&self) -> usize {
        self.groups.len()
    }

    /// Up to `groups` groups that hold old values. [`filled`] adds the rest, outside any lock.
    pub fn block(&mut self, groups: usize) -> Block {
        self.groups
            .split_off(self.groups.len().saturating_sub(groups))
    }

    pub fn return_block(&mut self, block: Block) {
        self.groups.extend(block);
    }

    pub fn scratch(&mut self) -> Scratch {
        self.scratch.take().unwrap_or_default()
    }

    pub fn return_scratch(&mut self, scratch: Scratch) {
        self.scratch = Some(scratch);
    }
}

pub(super) fn filled(mut block: Block, groups: usize) -> Block {
    block.resize_with(groups, || Box::new(NOTHING));
    block
}

impl Line {
    #[inline(always)]
    pub fn whole<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    /// One vector of its channels.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, lane: usize) -> S::f32s {
        S::f32s::from_slice(simd, &self.0[lane..lane + S::f32s::LEN])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, lane: usize, values: S::f32s) {
        values.store_slice(&mut self.0[lane..lane + S::f32s::LEN]);
    }
}
