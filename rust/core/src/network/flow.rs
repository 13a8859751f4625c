//! Taking blocks through the layers. Any thread computes any block whose inputs are ready.
//!
//! Later layers go first, so that a block is used while it is in cache, and is soon let go. No
//! thread waits for another, and a block's values do not depend on who makes it or when.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, RwLock};

use super::block::{Block, Scratch, Spare, filled};
use super::layers::Layer;
use super::pixels::Pixels;
use super::stage::{Earlier, Stage, read};
use super::tiling::{Cells, Tiling};
use crate::{Monitor, Result};

/// For each thread, the blocks that a stage may make before the next one needs them.
const AHEAD: usize = 16;

#[derive(Default)]
struct Progress {
    started: usize,
    /// The blocks of the stage before that the next one to start needs.
    needs: usize,
    is_done: Vec<bool>,
    /// All blocks before this one are done.
    done: usize,
    /// All blocks before this one were let go.
    freed: usize,
}

struct Board {
    stages: Vec<Progress>,
    spare: Spare,
    idle_threads: usize,
}

struct Flow<'a, 'p> {
    layers: &'a [Layer],
    stages: Vec<Stage<'a>>,
    pixels: &'a Pixels<'p>,
    board: Mutex<Board>,
    monitor: &'a Monitor,
    share_of_block: f64,
    most_ahead: usize,
}

pub(super) fn run(
    layers: &[Layer],
    pixels: &Pixels,
    cells: &Cells,
    monitor: &Monitor,
    share: f64,
) -> Result<()> {
    let levels = || {
        [pixels.level]
            .into_iter()
            .chain(layers.iter().map(|layer| layer.step.level))
    };
    let tilings: Vec<_> = (pixels.level..=levels().max().unwrap_or(0))
        .map(|level| Tiling::new(cells, level))
        .collect();
    let stage = |(index, level): (usize, usize)| {
        let tiling = &tilings[level - pixels.level];
        let adds_it = |later: &usize| layers[later - 1].step.adds == Some(later - index);
        Stage {
            tiling,
            blocks: (0..tiling.block_count())
                .map(|_| RwLock::default())
                .collect(),
            added_by: (index + 1..=layers.len()).rfind(adds_it),
        }
    };
    let stages: Vec<_> = levels().enumerate().map(stage).collect();
    let progress = |stage: &Stage| Progress {
        is_done: vec![false; stage.blocks.len()],
        ..Progress::default()
    };
    let board = Board {
        stages: stages.iter().map(progress).collect(),
        spare: Spare::take(),
        idle_threads: rayon::current_num_threads() - 1,
    };
    let flow = Flow {
        layers,
        share_of_block: share / stages[0].blocks.len() as f64,
        most_ahead: AHEAD * rayon::current_num_threads(),
        stages,
        pixels,
        board: Mutex::new(board),
        monitor,
    };
    for (stage, progress) in flow.board().stages.iter_mut().enumerate() {
        progress.needs = flow.needs(stage, 0).end;
    }
    rayon::scope(|scope| flow.work(scope));
    std::mem::take(&mut flow.board().spare).keep();
    monitor.check()
}

impl Flow<'_, '_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().expect("no holder panics")
    }

    /// The blocks of the stage before that a block is made from. Past the last block, all of them.
    fn needs(&self, stage: usize, block: usize) -> Range<usize> {
        let Some(input) = stage.checked_sub(1) else {
            return 0..0;
        };
        let (own, before) = (&self.stages[stage], &self.stages[input]);
        if block >= own.blocks.len() {
            return before.blocks.len()..usize::MAX;
        }
        self.layers[input].needs(own.tiling.block(block), before.tiling)
    }

    fn is_ready(&self, board: &Board, stage: usize) -> bool {
        let Progress { started, needs, .. } = board.stages[stage];
        // If a thread is held up, the others must not fill the memory with what comes before it.
        let wanted = board
            .stages
            .get(stage + 1)
            .map_or(usize::MAX, |next| next.needs);
        if started.saturating_sub(wanted) >= self.most_ahead {
            return false;
        }
        let Some(input) = stage.checked_sub(1) else {
            return started < self.stages[0].blocks.len();
        };
        // What it adds lies upstream of its input at the same place, and so is done as well.
        needs <= board.stages[input].done
    }

    /// Computes blocks until none is ready, and calls on an idle thread whenever two are.
    fn work<'s>(&'s self, scope: &rayon::Scope<'s>) {
        let mut board = self.board();
        let mut scratch = board.spare.scratch();
        while self.monitor.check().is_ok() {
            let latest =
                |board: &Board| (0..self.stages.len()).rfind(|&at| self.is_ready(board, at));
            let Some(stage) = latest(&board) else { break };
            let index = board.stages[stage].started;
            board.stages[stage].started += 1;
            board.stages[stage].needs = self.needs(stage, index + 1).end;
            if board.idle_threads > 0 && latest(&board).is_some() {
                board.idle_threads -= 1;
                scope.spawn(|scope| self.work(scope));
            }
            let groups = stage
                .checked_sub(1)
                .map_or(1, |input| self.layers[input].groups());
            let block = board.spare.block(groups);
            drop(board);
            self.compute(stage, index, filled(block, groups), &mut scratch);
            board = self.board();
            self.finish(&mut board, stage, index);
        }
        board.spare.return_scratch(scratch);
        board.idle_threads += 1;
    }

    fn compute(&self, stage: usize, index: usize, mut block: Block, scratch: &mut Scratch) {
        let tiles = self.stages[stage].tiling.block(index);
        if let Some(input) = stage.checked_sub(1) {
            let layer = &self.layers[input];
            let earlier = Earlier::new(&self.stages[input], self.needs(stage, index));
            let channels = if input == 0 {
                self.pixels.channels()
            } else {
                layer.step.inputs
            };
            let added = layer
                .step
                .adds
                .map(|back| read(&self.stages[stage - back].blocks[index]));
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
        *self.stages[stage].blocks[index]
            .write()
            .expect("no holder panics") = block;
    }

    /// Notes that a block is done, and lets go of those that nothing needs any more.
    fn finish(&self, board: &mut Board, stage: usize, index: usize) {
        let progress = &mut board.stages[stage];
        progress.is_done[index] = true;
        while progress.is_done.get(progress.done) == Some(&true) {
            progress.done += 1;
        }
        let input = stage.checked_sub(1);
        let added = input
            .and_then(|input| self.layers[input].step.adds)
            .map(|back| stage - back);
        let last = (stage == self.layers.len()).then_some(stage);
        for used in [input, added, last].into_iter().flatten() {
            let done = |stage: usize| board.stages[stage].done;
            let next = if used < self.layers.len() {
                self.needs(used + 1, done(used + 1)).start
            } else {
                usize::MAX
            };
            let end = next
                .min(done(used))
                .min(self.stages[used].added_by.map_or(usize::MAX, done));
            while board.stages[used].freed < end {
                let block = &self.stages[used].blocks[board.stages[used].freed];
                board.spare.return_block(std::mem::take(
                    &mut block.write().expect("no holder panics"),
                ));
                board.stages[used].freed += 1;
            }
        }
    }
}
