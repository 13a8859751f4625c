//! The caller's array with what goes with it, checked and brought to one axis order.

use ndarray::{Array2, ArrayView, ArrayView4, ArrayViewD, Axis, Dimension};

use super::sample::Sample;
use super::source::Source;
use crate::{Error, Monitor, Result, limits, simd_level};

/// An image of (rows, columns) or a stack of (frames, rows, columns), with its options.
///
/// Any view converts into one, so this is needed only for a mask, colour or a [`Monitor`].
#[derive(Debug, Clone)]
pub struct Input<'a, T, D: Dimension> {
    pub(super) pixels: ArrayView<'a, T, D>,
    mask: Option<ArrayViewD<'a, bool>>,
    pub(super) has_channels: bool,
    monitor: Option<&'a Monitor>,
}

impl<'a, T, D: Dimension> From<ArrayView<'a, T, D>> for Input<'a, T, D> {
    fn from(pixels: ArrayView<'a, T, D>) -> Self {
        Self {
            pixels,
            mask: None,
            has_channels: false,
            monitor: None,
        }
    }
}

impl<'a, T: Sample, D: Dimension> Input<'a, T, D> {
    /// Uses and changes only the pixels where `mask` is true. A 2-D mask applies to every frame.
    pub fn mask<M: Dimension>(self, mask: ArrayView<'a, bool, M>) -> Self {
        Self {
            mask: Some(mask.into_dyn()),
            ..self
        }
    }

    /// Declares a further, last axis of channels: grey, grey and alpha, RGB or RGBA.
    pub fn channels_last(self) -> Self {
        Self {
            has_channels: true,
            ..self
        }
    }

    /// Reports progress to `monitor`, and stops when it is cancelled.
    pub fn monitor(self, monitor: &'a Monitor) -> Self {
        Self {
            monitor: Some(monitor),
            ..self
        }
    }

    /// The input's shape without its channel axis.
    pub(crate) fn plain_shape(&self) -> &[usize] {
        let axes = self
            .pixels
            .ndim()
            .saturating_sub(usize::from(self.has_channels));
        &self.pixels.shape()[..axes]
    }

    /// Fails unless the input has an axis of frames, which it needs to be `treated` so.
    pub(crate) fn require_frames(&self, treated: &str) -> Result<()> {
        let shape = self.plain_shape().to_vec();
        let expected = format!("be (frames, rows, columns) to be {treated}");
        (shape.len() == 3).then_some(()).ok_or(Error::Shape {
            name: "the image",
            shape,
            expected,
        })
    }

    pub(crate) fn dimension(&self) -> D {
        self.pixels.raw_dim()
    }

    /// The pixels as (frames, rows, columns, channels).
    pub(crate) fn stack(&self) -> Result<ArrayView4<'a, T>> {
        let wrong = |expected: &str| Error::Shape {
            name: "the image",
            shape: self.pixels.shape().to_vec(),
            expected: expected.into(),
        };
        let mut view = self.pixels.clone().into_dyn();
        if !self.has_channels {
            view.insert_axis_inplace(Axis(view.ndim()));
        }
        if view.ndim() == 3 {
            view.insert_axis_inplace(Axis(0));
        }
        let view: ArrayView4<T> = view.into_dimensionality().map_err(|_| {
            wrong("be (rows, columns) or (frames, rows, columns), apart from a channel axis")
        })?;
        if view.is_empty() {
            return Err(wrong("not be empty"));
        }
        if view.dim().3 > 4 {
            return Err(wrong(
                "have 1 to 4 channels (grey, grey and alpha, RGB or RGBA)",
            ));
        }
        limits::check(view.dim().into())?;
        Ok(view)
    }

    /// Checks the input and lends it to `work` with the pixel type hidden.
    pub(crate) fn with_source<R>(&self, work: impl FnOnce(&Source) -> Result<R>) -> Result<R> {
        simd_level()?;
        crate::memory::keep_freed_planes();
        let pixels = self.stack()?;
        let (frames, rows, columns, channels) = pixels.dim();
        let fits = |mask: &ArrayViewD<bool>| {
            mask.shape() == [rows, columns] || mask.shape() == [frames, rows, columns]
        };
        if let Some(mask) = self.mask.as_ref().filter(|mask| !fits(mask)) {
            return Err(Error::Shape {
                name: "the mask",
                shape: mask.shape().to_vec(),
                expected: format!("be [{rows}, {columns}] or [{frames}, {rows}, {columns}]"),
            });
        }
        let mask = self
            .mask
            .as_ref()
            .and_then(|mask| mask.broadcast((frames, rows, columns)));
        let unwatched = Monitor::default();
        work(&Source {
            pixels: &pixels,
            mask: &|frame| match &mask {
                Some(mask) => mask
                    .index_axis(Axis(0), frame)
                    .as_standard_layout()
                    .into_owned(),
                None => Array2::from_elem((rows, columns), true),
            },
            frames,
            shape: (rows, columns),
            channels,
            monitor: self.monitor.unwrap_or(&unwatched),
        })
    }
}
