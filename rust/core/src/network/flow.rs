//! Taking blocks through the layers. Any thread computes any block whose inputs are ready.
//!
//! No thread waits for another, and a block's values do not depend on who makes it or when.

use std::sync::{Mutex, MutexGuard, RwLock};

use super::block::{Block, Scratch, filled};
use super::layers::Layer;
use super::pixels::Pixels;
use super::schedule::{Job, Schedule};
use super::stage::{Earlier, Stage, read};
use super::tiling::{Cells, Tiling};
use crate::{Monitor, Result};

struct Board<'a> {
    schedule: Schedule<'a>,
    idle_threads: usize,
}

struct Flow<'a, 'p> {
    layers: &'a [Layer],
    stages: &'a [Stage<'a>],
    pixels: &'a Pixels<'p>,
    board: Apart<Mutex<Board<'a>>>,
    monitor: &'a Monitor,
    share_of_block: f64,
}

/// On cache lines of its own, so that changing it does not take its neighbours from other cores.
#[repr(align(128))]
struct Apart<T>(T);

pub(super) fn run(
    layers: &[Layer],
    pixels: &Pixels,
    cells: &Cells,
    monitor: &Monitor,
    share: f64,
) -> Result<()> {
    let deepest = layers.iter().map(|layer| layer.step.level).max();
    let tilings: Vec<_> = (pixels.level..=deepest.unwrap_or(0))
        .map(|level| Tiling::new(cells, level))
        .collect();
    let stages = stages(layers, |level| {
        &tilings[level.unwrap_or(pixels.level) - pixels.level]
    });
    let threads = rayon::current_num_threads();
    let flow = Flow {
        layers,
        stages: &stages,
        pixels,
        board: Apart(Mutex::new(Board {
            schedule: Schedule::new(&stages, threads),
            idle_threads: threads - 1,
        })),
        monitor,
        share_of_block: share / stages[0].blocks.len() as f64,
    };
    rayon::scope(|scope| flow.work(scope));
    monitor.check()
}

/// `tiling` gives the tiles at a level or, with `None`, those of the pixels.
fn stages<'a>(layers: &[Layer], tiling: impl Fn(Option<usize>) -> &'a Tiling) -> Vec<Stage<'a>> {
    let layer = |stage: usize| layers.get(stage.wrapping_sub(1));
    let tiles = |stage: usize| tiling(layer(stage).map(|layer| layer.step.level));
    let adds = |stage: usize| Some(stage - layer(stage)?.step.adds?);
    let stage = |stage: usize| {
        let (tiling, blocks) = (tiles(stage), 0..tiles(stage).block_count());
        let needs = |block: usize| {
            layer(stage).map_or(0..0, |layer| {
                layer.needs(tiling.block(block), tiles(stage - 1))
            })
        };
        Stage {
            tiling,
            blocks: blocks.clone().map(|_| RwLock::default()).collect(),
            needs: blocks.map(needs).collect(),
            adds: adds(stage),
            added_by: (stage..=layers.len()).rfind(|&later| adds(later) == Some(stage)),
        }
    };
    (0..=layers.len()).map(stage).collect()
}

impl<'a> Flow<'a, '_> {
    fn board(&self) -> MutexGuard<'_, Board<'a>> {
        self.board.0.lock().expect("no holder panics")
    }

    /// Computes blocks until none is ready, and calls on an idle thread whenever two are.
    fn work<'s>(&'s self, scope: &rayon::Scope<'s>) {
        let thread = rayon::current_thread_index().expect("a scope runs in a pool");
        let mut board = self.board();
        board.schedule.arrive(thread);
        let mut scratch = board.schedule.spare(thread).scratch();
        while self.monitor.check().is_ok() {
            let Some(job) = board.schedule.take(thread) else {
                break;
            };
            if board.idle_threads > 0 && board.schedule.has_jobs() {
                board.idle_threads -= 1;
                scope.spawn(|scope| self.work(scope));
            }
            let groups = job
                .stage
                .checked_sub(1)
                .map_or(1, |input| self.layers[input].groups());
            let block = board.schedule.block(thread, groups);
            drop(board);
            self.compute(job, filled(block, groups), &mut scratch);
            board = self.board();
            board.schedule.finish(job, thread);
        }
        board.schedule.spare(thread).return_scratch(scratch);
        board.schedule.leave(thread);
        board.idle_threads += 1;
    }

    fn compute(&self, Job { stage, index, .. }: Job, mut block: Block, scratch: &mut Scratch) {
        let own = &self.stages[stage];
        let tiles = own.tiling.block(index);
        if let Some(input) = stage.checked_sub(1) {
            let layer = &self.layers[input];
            let earlier = Earlier::new(&self.stages[input], own.needs[index].clone());
            let channels = if input == 0 {
                self.pixels.channels()
            } else {
                layer.step.inputs
            };
            let added = own
                .adds
                .map(|added| read(&self.stages[added].blocks[index]));
            layer.apply(
                tiles,
                (&earlier, channels),
                added.as_deref(),
                scratch,
                &mut block,
            );
        } else {
            self.pixels.load(tiles, &mut block);
        }
        if stage == self.layers.len() {
            self.pixels.store(tiles, &block);
            // A cancelled call is noticed before the next block.
            let _ = self.monitor.advance(self.share_of_block);
        }
        *own.blocks[index].write().expect("no holder panics") = block;
    }
}
