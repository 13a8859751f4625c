//! Taking each frame of a call through the steps, alone or with the frames beside it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::clean::Noisy;
use super::denoiser::{Denoiser, Window};
use super::mean::Sides;
use super::shown::Shown;
use super::tissue::Tissue;
use crate::Result;
use crate::image::{Frame, Job, Region};
use crate::plane::Plane;
use crate::register::{self, Shift};

pub(super) struct Run<'a> {
    pub denoiser: &'a Denoiser,
    pub job: &'a Job<'a>,
    pub tissue: Tissue<'a>,
}

/// A frame that has speckle.
pub(super) struct Opened<'a> {
    pub frame: Frame<'a>,
    pub shown: Shown,
}

impl<'a> Opened<'a> {
    /// Ready to be registered. `None` for a frame with no speckle.
    pub fn new(tissue: &Tissue<'a>, index: usize) -> Result<Option<Self>> {
        Ok(tissue.frame(index)?.map(|(mut frame, root)| Self {
            shown: Shown::of(&mut frame, root).with_sketch(),
            frame,
        }))
    }
}

impl<'a> Run<'a> {
    pub fn new(denoiser: &'a Denoiser, job: &'a Job<'a>) -> Result<Self> {
        let tissue = Tissue::new(
            job.source(),
            denoiser.tissue(),
            denoiser.display,
            denoiser.speckle.as_ref(),
        )?;
        Ok(Self {
            denoiser,
            job,
            tissue,
        })
    }

    pub fn alone(&self, index: usize) -> Result<()> {
        let Some((mut frame, root)) = self.tissue.frame(index)? else {
            return self.job.skip_frame();
        };
        let mut shown = Shown::of(&mut frame, root);
        let plane = std::mem::take(&mut shown.plane);
        self.store(&frame, &shown, plane, Sides::none())
    }

    /// Works along the stack, opening each frame and registering each pair once.
    pub fn with_neighbours(&self, window: Window) -> Result<()> {
        let frames = self.job.source().frames;
        let mut open = BTreeMap::<usize, Option<Opened>>::new();
        let mut shifts = BTreeMap::<(usize, usize), Option<Shift>>::new();
        for run in self.job.source().runs() {
            let around = |index: usize| window.around(index, frames);
            let needed = around(run.start).start..around(run.end - 1).end;
            open.retain(|index, _| needed.contains(index));
            shifts.retain(|(first, _), _| needed.contains(first));

            let new: Vec<_> = needed.filter(|index| !open.contains_key(index)).collect();
            let opened = new
                .into_par_iter()
                .map(|index| Ok((index, Opened::new(&self.tissue, index)?)));
            open.extend(
                opened
                    .collect::<Vec<_>>()
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?,
            );
            let shown = |index: usize| Some(&open[&index].as_ref()?.shown);

            let pairs = run.clone().flat_map(|index| {
                around(index).map(move |other| (index.min(other), index.max(other)))
            });
            let new: BTreeSet<_> = pairs
                .filter(|pair| pair.0 != pair.1 && !shifts.contains_key(pair))
                .collect();
            let register = |(first, second): (usize, usize)| {
                register::between(
                    shown(first)?.sketch(),
                    shown(second)?.sketch(),
                    self.denoiser.motion(),
                )
            };
            shifts.par_extend(new.into_par_iter().map(|pair| (pair, register(pair))));

            run.into_par_iter().with_max_len(1).try_for_each(|index| {
                let Some(own) = &open[&index] else {
                    return self.job.skip_frame();
                };
                let moved = |other: usize| {
                    let shift = shifts
                        .get(&(index.min(other), index.max(other)))?
                        .as_ref()?;
                    Some((
                        shown(other)?,
                        if other > index {
                            shift.clone()
                        } else {
                            shift.inverse()
                        },
                    ))
                };
                let others: Vec<usize> = around(index).filter(|&other| other != index).collect();
                let before = others.partition_point(|&other| other < index);
                let split = before.clamp(
                    others.len().saturating_sub(window.side),
                    window.side.min(others.len()),
                );
                let [before, after] = [&others[..split], &others[split..]]
                    .map(|side| side.iter().copied().filter_map(moved).collect::<Vec<_>>());
                let sides = Sides::of(&own.shown, [&before, &after]);
                self.store(&own.frame, &own.shown, own.shown.plane.clone(), sides)
            })?;
        }
        Ok(())
    }

    /// Cleans `plane`, the displayed values of `frame`, into the output.
    pub fn store(&self, frame: &Frame, shown: &Shown, plane: Plane, sides: Sides) -> Result<()> {
        let source = self.job.source();
        let heights = &|| frame.read(&Region::whole(frame.shape()), shown.units);
        let noisy = Noisy {
            plane,
            live: &shown.live,
            curve: shown.curve,
            heights,
        };
        let clean =
            self.denoiser
                .clean(noisy, sides, (source.monitor, 1.0 / source.frames as f64))?;
        self.job.write(frame, 0, &clean, shown.units);
        Ok(())
    }
}
