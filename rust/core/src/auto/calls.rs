//! What a caller can ask of the automatic denoiser.

use ndarray::{Array, ArrayD, Axis, Dimension, RemoveAxis, s};

use super::denoiser::Denoiser;
use super::frames::Run;
use super::repeats::{Registration, Repeats};
use super::tissue;
use crate::error::require;
use crate::image::transform_from;
use crate::noise::{Display, Speckle};
use crate::{Filter, Input, Job, Result, Sample};

impl Denoiser {
    /// Measures the speckle in what this denoiser takes for tissue.
    pub fn measure<'a, T: Sample, D: Dimension>(
        &self,
        input: impl Into<Input<'a, T, D>>,
    ) -> Result<Speckle> {
        input
            .into()
            .with_source(|source| tissue::measure(source, self.tissue(), self.display))
    }

    /// The pixels that this denoiser takes for tissue, in the input's shape without its channels.
    pub fn tissue_mask<'a, T: Sample, D: Dimension>(
        &self,
        input: impl Into<Input<'a, T, D>>,
    ) -> Result<ArrayD<bool>> {
        crate::screen::mask(&input.into(), self.tissue())
    }

    /// Registers repeats, and returns what they share as one frame in the reference's position.
    ///
    /// Frames that do not match are left out. The reference is chosen as by [`Registration::of`].
    pub fn fuse<'a, T: Sample, D: RemoveAxis>(
        &self,
        input: impl Into<Input<'a, T, D>>,
    ) -> Result<Array<T, D::Smaller>> {
        Ok(self.fuse_and_report(input)?.0)
    }

    /// Like [`Self::fuse`], with how the frames were registered.
    pub fn fuse_and_report<'a, T: Sample, D: RemoveAxis>(
        &self,
        input: impl Into<Input<'a, T, D>>,
    ) -> Result<(Array<T, D::Smaller>, Registration)> {
        let input = input.into();
        self.check()?;
        input.require_frames("fused")?;
        require(
            self.neighbours.is_none(),
            "neighbours",
            "unset when all frames are fused",
            self.neighbours.unwrap_or(0),
        )?;
        let stack = input.stack()?;
        let (values, registration) = input.with_source(|source| {
            let tissue =
                tissue::Tissue::new(source, self.tissue(), self.display, self.speckle.as_ref())?;
            let repeats = Repeats::new(source, &tissue, self.motion(), None)?;
            let fused = repeats
                .as_ref()
                .map(|repeats| repeats.fused(self))
                .transpose()?;
            let (clean, registration) = fused.unzip();
            let registration = registration.unwrap_or_else(|| Registration::still(source));
            let initial = stack.slice(s![
                registration.reference..=registration.reference,
                ..,
                ..,
                ..
            ]);
            let values = transform_from(source, initial, &|job| {
                if let Some((repeats, clean)) = repeats
                    .as_ref()
                    .zip(clean.as_ref())
                    .filter(|_| self.strength > 0.0)
                {
                    job.write_into(
                        0,
                        &repeats.reference.frame,
                        0,
                        clean,
                        repeats.reference.shown.units,
                    );
                }
                Ok(())
            })?;
            Ok((values, registration))
        })?;
        let shape = input.dimension().remove_axis(Axis(0));
        Ok((
            Array::from_shape_vec(shape, values).expect("a copy of one frame"),
            registration,
        ))
    }
}

impl Filter for Denoiser {
    fn run(&self, job: &Job) -> Result<()> {
        self.check()?;
        let source = job.source();
        if self.strength == 0.0 {
            return job.each_frame(&|index| source.frame(index).map(drop));
        }
        let run = Run::new(self, job)?;
        match self.window() {
            _ if source.frames == 1 => run.alone(0),
            Some(window) if window.side == 0 => job.each_frame(&|index| run.alone(index)),
            Some(window) => run.with_neighbours(window),
            None => Repeats::new(source, &run.tissue, self.motion(), None)?
                .map_or(Ok(()), |repeats| run.with_repeats(&repeats)),
        }
    }
}

/// Measures the speckle in the tissue of an image, or of [`sample_frames`](crate::sample_frames) of a stack.
///
/// With `screen`, an ultrasound screen's text, calipers and traces are left out. A blank surround
/// always is.
pub fn estimate_speckle<'a, T: Sample, D: Dimension>(
    input: impl Into<Input<'a, T, D>>,
    display: Display,
    screen: bool,
) -> Result<Speckle> {
    Denoiser {
        display,
        screen,
        ..Denoiser::ultrasound()
    }
    .measure(input)
}
