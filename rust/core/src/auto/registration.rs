//! Registration on its own, for other methods and for the caller.

use ndarray::{Array, Axis, Dimension, RemoveAxis};

use super::repeats::{Registration, Repeats};
use super::tissue::Tissue;
use crate::error::within;
use crate::image::Source;
use crate::register::{Motion, Shift};
use crate::screen::Screen;
use crate::{Display, Input, Result, Sample};

impl Registration {
    /// Registers a stack of (frames, rows, columns) to `reference`: by default the middle frame or,
    /// if most others do not match that, the nearest one that they do.
    pub fn of<'a, T: Sample, D: Dimension>(
        input: impl Into<Input<'a, T, D>>,
        reference: Option<usize>,
    ) -> Result<Self> {
        let input = input.into();
        input.require_frames("registered")?;
        input.with_source(|source| Self::of_source(source, reference, 1.0))
    }

    /// The work counts as a `share` of the call.
    pub(crate) fn of_source<'a>(
        source: &'a Source<'a>,
        reference: Option<usize>,
        share: f64,
    ) -> Result<Self> {
        within("reference", reference.unwrap_or(0), 0..=source.frames - 1)?;
        let tissue = Tissue::new(source, Screen::Oct, Display::Auto, None)?;
        let Some(repeats) = Repeats::new(source, &tissue, Motion::Columns, reference)? else {
            return Ok(Self::still(source));
        };
        repeats.each(|_, _| source.monitor.advance(share / source.frames as f64))
    }

    /// For frames with no speckle, which nothing moves.
    pub(super) fn still(source: &Source) -> Self {
        let shifts = vec![Some(Shift::none(source.shape.1)); source.frames];
        Self {
            reference: source.frames / 2,
            shifts,
        }
    }

    /// The frames that match, in order, each moved onto the reference by whole pixels.
    ///
    /// The reference's own pixels stand in where a frame shows nothing, or other anatomy.
    pub fn aligned<'a, T: Sample, D: RemoveAxis>(
        &self,
        input: impl Into<Input<'a, T, D>>,
    ) -> Result<Array<T, D>> {
        let input = input.into();
        input.require_frames("aligned")?;
        let stack = input.stack()?;
        let (frames, rows, columns, channels) = stack.dim();
        let fits = |shift: &Shift| shift.down.len() == columns && shift.matched.len() == columns;
        if frames != self.shifts.len()
            || self.reference >= frames
            || !self.shifts.iter().flatten().all(fits)
        {
            return Err(crate::Error::Values(
                "these are not the frames that were registered".into(),
            ));
        }
        let frame = |index: usize| stack.index_axis(Axis(0), index);
        let kept = || {
            self.shifts
                .iter()
                .enumerate()
                .filter_map(|(index, shift)| Some((index, shift.as_ref()?)))
        };
        let mut values = crate::image::copies(
            kept().map(|_| frame(self.reference)),
            rows * columns * channels * kept().count(),
            &crate::Monitor::default(),
        )?;
        for (target, (index, shift)) in values
            .chunks_exact_mut(rows * columns * channels)
            .zip(kept())
        {
            let source = frame(index);
            let source = source.as_standard_layout();
            let source = source.as_slice().expect("it is in standard layout");
            for span in shift.spans(0..rows, rows) {
                let samples =
                    |span: std::ops::Range<usize>| span.start * channels..span.end * channels;
                target[samples(span.reference)].copy_from_slice(&source[samples(span.moving)]);
            }
        }
        let mut shape = input.dimension();
        shape[0] = kept().count();
        Ok(Array::from_shape_vec(shape, values).expect("a copy for each frame that is kept"))
    }
}
