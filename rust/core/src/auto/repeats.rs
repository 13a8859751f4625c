//! Repeats of one place: choosing a reference, registering all to it, and using their mean.

use rayon::prelude::*;

use super::clean::Noisy;
use super::denoiser::Denoiser;
use super::frames::{Opened, Run};
use super::mean::{Moved, Sides, Sum, mean_beside};
use super::shown::Shown;
use super::tissue::Tissue;
use crate::image::Source;
use crate::plane::{Plane, fill_holes, flat, flat_mut, spread_evenly};
use crate::register::{self, Motion, Shift};
use crate::{Error, Result};

/// The frames that a candidate for the reference is tried against.
const WITNESSES: usize = 5;
/// The candidates that are tried against them, after those with no anatomy.
const MOST_CANDIDATES: usize = 16;
/// A frame with under this share of the best witness's anatomy is a blink.
const BLINK: f32 = 0.4;

/// How repeated B-scans lie against one of them.
///
/// ```
/// use despeckle::{Registration, ndarray::Array3};
///
/// // A bright, wavy layer that sinks by five rows from each frame to the next.
/// let frames = Array3::from_shape_fn((3, 96, 128), |(k, y, x)| {
///     let depth = y as f32 - 5.0 * k as f32 - 40.0 - 6.0 * (x as f32 / 15.0).sin();
///     100.0 * (-depth * depth / 30.0).exp() + ((k + 7 * y * y + 3 * x * x * y) % 23) as f32
/// });
/// let registration = Registration::of(frames.view(), None)?;
/// assert_eq!(registration.shifts[2].as_ref().map(|shift| shift.down[64]), Some(5));
/// assert_eq!(registration.aligned(frames.view())?.dim(), frames.dim());
/// # Ok::<(), despeckle::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Registration {
    /// The frame that the others were registered to.
    pub reference: usize,
    /// One for each frame. `None` for a blink, a blank frame, or one that shows another place.
    pub shifts: Vec<Option<Shift>>,
}

pub(super) struct Repeats<'t, 'a> {
    source: &'a Source<'a>,
    tissue: &'t Tissue<'a>,
    motion: Motion,
    pub reference: Opened<'a>,
}

impl<'t, 'a> Repeats<'t, 'a> {
    /// With no `reference` given, takes the frame nearest the middle that most others match.
    /// `None` if no frame has speckle.
    pub fn new(
        source: &'a Source<'a>,
        tissue: &'t Tissue<'a>,
        motion: Motion,
        reference: Option<usize>,
    ) -> Result<Option<Self>> {
        let motion = motion.repeated();
        let reference = match reference {
            Some(index) => Some(Opened::new(tissue, index)?.ok_or_else(|| {
                Error::Values(format!(
                    "frame {index} is blank, so it cannot be the reference"
                ))
            })?),
            None => choose(source.frames, tissue, motion)?,
        };
        Ok(reference.map(|reference| Self {
            source,
            tissue,
            motion,
            reference,
        }))
    }

    /// Shows `visit` each frame that matches the reference, in order.
    pub fn each(
        &self,
        mut visit: impl FnMut(&Opened, &Shift) -> Result<()>,
    ) -> Result<Registration> {
        let own = &self.reference;
        let mut shifts = Vec::with_capacity(self.source.frames);
        for run in self.source.runs() {
            let moved = |index: usize| {
                let frame = if index == own.frame.index {
                    None
                } else {
                    Opened::new(self.tissue, index)?
                };
                let shift = frame.as_ref().and_then(|frame| {
                    register::between(own.shown.sketch(), frame.shown.sketch(), self.motion)
                });
                Ok((
                    frame,
                    shift.or_else(|| {
                        (index == own.frame.index).then(|| Shift::none(self.source.shape.1))
                    }),
                ))
            };
            for each in run.into_par_iter().map(moved).collect::<Vec<Result<_>>>() {
                let (frame, shift) = each?;
                shift
                    .iter()
                    .try_for_each(|shift| visit(frame.as_ref().unwrap_or(own), shift))?;
                shifts.push(shift);
            }
        }
        Ok(Registration {
            reference: own.frame.index,
            shifts,
        })
    }
}

fn choose<'a>(frames: usize, tissue: &Tissue<'a>, motion: Motion) -> Result<Option<Opened<'a>>> {
    let witnesses = spread_evenly(frames, WITNESSES)
        .collect::<Vec<_>>()
        .into_par_iter();
    let witnesses = witnesses.map(|index| {
        Ok(Opened::new(tissue, index)?.map(|opened| (index, opened.shown.into_sketch())))
    });
    let mut witnesses: Vec<_> = witnesses
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect();
    let least = BLINK
        * witnesses
            .iter()
            .filter(|(_, sketch)| sketch.has_structure())
            .map(|(_, sketch)| sketch.anatomy())
            .fold(f32::NEG_INFINITY, f32::max);
    witnesses.retain(|(_, sketch)| sketch.anatomy() >= least);

    let mut order: Vec<usize> = (0..frames).collect();
    order.sort_by_key(|index| index.abs_diff(frames / 2));
    let (mut best, mut tried) = (None::<(usize, Opened)>, 0);
    for index in order {
        let Some(candidate) =
            Opened::new(tissue, index)?.filter(|opened| opened.shown.sketch().anatomy() >= least)
        else {
            continue;
        };
        let agrees = |(other, sketch): &&(usize, _)| {
            *other == index || register::between(candidate.shown.sketch(), sketch, motion).is_some()
        };
        let votes = witnesses.par_iter().filter(agrees).count();
        if best.as_ref().is_none_or(|(most, _)| votes > *most) {
            best = Some((votes, candidate));
        }
        tried += 1;
        if 2 * votes >= witnesses.len() || tried == MOST_CANDIDATES {
            break;
        }
    }
    Ok(best.map(|(_, reference)| reference))
}

impl Repeats<'_, '_> {
    /// The mean of the repeats, cleaned, as heights of the reference.
    pub fn fused(&self, denoiser: &Denoiser) -> Result<(Plane, Registration)> {
        let (source, shown) = (self.source, &self.reference.shown);
        let (mut sum, curve) = (Sum::new(source.shape), shown.curve);
        let share = 1.0 / (source.frames + 2) as f64;
        let registration = self.each(|frame, shift| {
            // Linear data has a less noisy mean than its root.
            sum.add(&Moved::new(&frame.shown, shown, shift), Some(curve));
            source.monitor.advance(share)
        })?;
        let mut heights = &sum.totals / &sum.counts;
        drop(sum);
        for (height, &live) in flat_mut(&mut heights).iter_mut().zip(flat(&shown.live)) {
            *height += if live { 0.0 } else { f32::NAN };
        }
        let mut plane = pixelwise!(height = &heights => curve.capped(height));
        fill_holes(&mut plane);
        plane = register::without_rounding(&plane, registration.shifts.iter().flatten());
        let noisy = Noisy {
            plane,
            live: &shown.live,
            curve,
            heights: &|| heights.clone(),
        };
        Ok((
            denoiser.clean(noisy, Sides::none(), (source.monitor, 2.0 * share))?,
            registration,
        ))
    }
}

impl Run<'_> {
    /// Cleans each frame with two means beside it, each of half of the other repeats.
    pub fn with_repeats(&self, repeats: &Repeats) -> Result<()> {
        let reference = &repeats.reference.shown;
        let mut halves = [(); 2].map(|()| Sum::new(self.job.source().shape));
        let (mut count, mut half_of) = (0, vec![0; self.job.source().frames]);
        let Registration { shifts, .. } = repeats.each(|frame, shift| {
            (half_of[frame.frame.index], count) = (count % 2, count + 1);
            halves[half_of[frame.frame.index]]
                .add(&Moved::new(&frame.shown, reference, shift), None);
            Ok(())
        })?;
        self.job.each_frame(&|index| {
            let Some(shift) = shifts[index].as_ref().filter(|_| count > 1) else {
                return self.alone(index);
            };
            let (mut frame, root) = self.tissue.frame(index)?.expect("it was registered");
            let shown = Shown::of(&mut frame, root);
            let side = |half: usize| {
                let mut others = halves[half].clone();
                if half == half_of[index] {
                    others.remove(&Moved::new(&shown, reference, shift));
                }
                let (others, back) = (others.into_frame(reference), shift.inverse());
                mean_beside(
                    &shown,
                    &[Moved::new(reference, &shown, &back).applied_to(&others)],
                )
            };
            // Of two repeats, a frame's own half holds no other.
            let has_others =
                |&half: &usize| (count + 1 - half) / 2 > usize::from(half == half_of[index]);
            let sides = Sides::of_means((0..2).filter(has_others).map(side));
            self.store(&frame, &shown, shown.plane.clone(), sides)
        })
    }
}
