//! Which block a thread computes next, and when a block's memory is let go.
//!
//! Later layers go first, so that a block is used while it is in cache. Each thread prefers its own
//! share of the frame's width and reuses its own memory, since cores need not share any cache.

use std::ops::Range;

use super::block::{Block, Spare};
use super::stage::Stage;

/// A stage may make so many blocks before the next one needs them, and one more for each two threads.
const AHEAD: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub stage: usize,
    pub index: usize,
    /// Where it lies across the frame, from 0 to 1.
    across: f32,
}

#[derive(Default)]
struct Progress {
    /// All blocks before this one have become jobs.
    offered: usize,
    /// The thread that made each block.
    makers: Vec<Option<u16>>,
    /// All blocks before this one are done.
    done: usize,
    /// All blocks before this one were let go.
    freed: usize,
}

pub(super) struct Schedule<'a> {
    stages: &'a [Stage<'a>],
    progress: Vec<Progress>,
    /// The most urgent is last: the first block of the latest stage.
    ready: Vec<Job>,
    /// The threads at work, in the order of their shares.
    working: Vec<usize>,
    /// One for each of the pool's threads that has worked.
    spares: Vec<Option<Spare>>,
}

impl<'a> Schedule<'a> {
    pub fn new(stages: &'a [Stage<'a>], threads: usize) -> Self {
        let progress = |stage: &Stage| Progress {
            makers: vec![None; stage.blocks.len()],
            ..Progress::default()
        };
        let mut schedule = Self {
            stages,
            progress: stages.iter().map(progress).collect(),
            ready: Vec::new(),
            working: Vec::new(),
            spares: (0..threads).map(|_| None).collect(),
        };
        schedule.offer(0);
        schedule
    }

    pub fn arrive(&mut self, thread: usize) {
        let rank = self.working.partition_point(|&other| other < thread);
        self.working.insert(rank, thread);
    }

    pub fn leave(&mut self, thread: usize) {
        self.working.retain(|&other| other != thread);
    }

    pub fn spare(&mut self, thread: usize) -> &mut Spare {
        self.spares[thread].get_or_insert_with(|| Spare::take(thread))
    }

    /// Spare groups: the thread's own or else another's, so that none hoards what others lack.
    pub fn block(&mut self, thread: usize, groups: usize) -> Block {
        let held = |thread: &usize| self.spares[*thread].as_ref().map_or(0, Spare::count);
        let mut threads = [thread].into_iter().chain(0..self.spares.len());
        let giver = threads.find(|other| held(other) >= groups);
        self.spare(giver.unwrap_or(thread)).block(groups)
    }

    pub fn has_jobs(&self) -> bool {
        !self.ready.is_empty()
    }

    /// The best job for a thread that has arrived.
    pub fn take(&mut self, thread: usize) -> Option<Job> {
        let rank = self.working.partition_point(|&other| other < thread);
        let is_own = |job: &Job| (job.across * self.working.len() as f32) as usize == rank;
        match self.ready.iter().rposition(is_own) {
            Some(own) => Some(self.ready.remove(own)),
            None => self.ready.pop(),
        }
    }

    /// Notes that a job is done, offers those that waited for it, and lets go of spent blocks.
    pub fn finish(&mut self, Job { stage, index, .. }: Job, thread: usize) {
        let progress = &mut self.progress[stage];
        progress.makers[index] = Some(thread as u16);
        if index > progress.done {
            return;
        }
        while matches!(progress.makers.get(progress.done), Some(Some(_))) {
            progress.done += 1;
        }
        let is_last = stage + 1 == self.stages.len();
        if !is_last {
            self.offer(stage + 1);
        }
        let used = [
            stage.checked_sub(1),
            self.stages[stage].adds,
            is_last.then_some(stage),
        ];
        used.into_iter().flatten().for_each(|used| self.free(used));
    }

    /// The blocks of a stage that the next stage's block is made from. `None` past its last.
    fn needed(&self, stage: usize, by: impl Fn(&Progress) -> usize) -> Option<&Range<usize>> {
        self.stages
            .get(stage + 1)?
            .needs
            .get(by(&self.progress[stage + 1]))
    }

    fn offer(&mut self, stage: usize) {
        // If a thread is held up, the others must not fill the memory with what comes before it.
        let wanted = self.needed(stage, |next| next.offered);
        let end = wanted.map_or(usize::MAX, |wanted| {
            wanted.end + AHEAD + self.spares.len() / 2
        });
        // What it adds lies upstream of its input at the same place, and so is done as well.
        let done = stage
            .checked_sub(1)
            .map_or(0, |input| self.progress[input].done);
        let (own, first) = (&self.stages[stage], self.progress[stage].offered);
        for index in (first..end.min(own.needs.len())).take_while(|&at| own.needs[at].end <= done) {
            let across = own.tiling.across(index);
            let place = self.ready.partition_point(|job| job.stage < stage);
            self.ready.insert(
                place,
                Job {
                    stage,
                    index,
                    across,
                },
            );
            self.progress[stage].offered += 1;
        }
        if stage > 0 && self.progress[stage].offered > first {
            self.offer(stage - 1);
        }
    }

    fn free(&mut self, stage: usize) {
        let done = |stage: usize| self.progress[stage].done;
        let needed = self.needed(stage, |next| next.done);
        let end = done(stage)
            .min(needed.map_or(usize::MAX, |needed| needed.start))
            .min(self.stages[stage].added_by.map_or(usize::MAX, done));
        for index in self.progress[stage].freed..end {
            let maker = self.progress[stage].makers[index].expect("it is done");
            let block = self.stages[stage].take(index);
            self.spare(usize::from(maker)).return_block(block);
            self.progress[stage].freed += 1;
        }
    }
}

impl Drop for Schedule<'_> {
    fn drop(&mut self) {
        for (thread, spare) in self.spares.drain(..).enumerate() {
            spare.into_iter().for_each(|spare| spare.keep(thread));
        }
    }
}
