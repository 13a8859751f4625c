//! Step 2: a frame's tissue as displayed values, with a black of 0 and no holes.

use std::sync::Arc;

use ndarray::Array2;

use super::hot::hot_pixels;
use crate::image::{Frame, Region, Units};
use crate::plane::{Plane, fill_holes, flat, quantile, spread_evenly, update};
use crate::register::Sketch;
use crate::simd::power;

/// The share of the tissue that may be brighter than white.
const OVER_WHITE: f32 = 0.002;
/// For each pixel that clipping made 0, about this many lie under the floor that was taken off.
const FLOOR_RANK: f32 = 0.4;
const SAMPLE: usize = 2048;
/// The network sees nothing brighter than this many times white, or its errors would swamp tissue.
const CEILING: f32 = 8.0;

/// From a frame's heights above black, in [`Units`], to displayed values and back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Curve {
    pub root: f32,
    /// What lies under the black of linear data: its least value, or a noise floor.
    pedestal: f32,
    /// The pedestal, displayed.
    black: f32,
    /// What makes white 1.
    gain: f32,
}

impl Curve {
    #[inline(always)]
    pub fn shown(self, height: f32) -> f32 {
        let rooted = if self.root == 1.0 {
            height
        } else {
            power(height + self.pedestal, self.root)
        };
        self.gain * (rooted - self.black)
    }

    #[inline(always)]
    pub fn height(self, shown: f32) -> f32 {
        let rooted = shown / self.gain + self.black;
        if self.root == 1.0 {
            rooted
        } else {
            power(rooted, self.root.recip()) - self.pedestal
        }
    }

    /// What the network is given of a height. The rest passes it by.
    #[inline(always)]
    pub fn capped(self, height: f32) -> f32 {
        let shown = self.shown(height);
        if shown > CEILING { CEILING } else { shown }
    }

    /// The greatest height that the network is given whole.
    pub fn ceiling(self) -> f32 {
        self.height(CEILING)
    }

    /// Where there is no echo, as a height.
    pub fn zero(self) -> f32 {
        -self.pedestal
    }
}

pub(super) struct Shown {
    /// Displayed values, with stand-ins where it is not `live`.
    pub plane: Plane,
    pub live: Arc<Array2<bool>>,
    pub curve: Curve,
    pub units: Units,
    sketch: Option<Sketch>,
}

impl Shown {
    /// Hot pixels are taken out of `frame`.
    pub fn of(frame: &mut Frame, root: f32) -> Self {
        let units = frame.units();
        let mut plane = frame.read(&Region::whole(frame.shape()), units);
        let picked = || spread_evenly(plane.len(), SAMPLE).map(|index| flat(&plane)[index]);
        let sample: Vec<f32> = picked().filter(|&height| height > 0.0).collect();
        let level = |rank: f32| {
            if sample.len() < 32 {
                1.0
            } else {
                quantile(sample.iter().copied(), rank)
            }
        };
        // An offset far above the speckle was added by a converter, and says nothing of the echo.
        let offset = (-units.to_working(0.0)).clamp(0.0, level(0.5));
        // Zeros tell that a noise floor was taken off. What is left of it is the dimmest of the rest.
        let zeros = picked().filter(|&height| height == 0.0).count();
        let floor = || level((FLOOR_RANK * zeros as f32 / sample.len() as f32).min(0.5));
        let pedestal = match (root < 1.0, zeros > 1) {
            (false, _) => 0.0,
            (true, false) => offset,
            (true, true) => offset + floor(),
        };
        let mut curve = Curve {
            root,
            pedestal,
            black: 0.0,
            gain: 1.0,
        };
        curve.black = curve.shown(0.0);
        curve.gain = curve.shown(level(1.0 - OVER_WHITE)).max(1e-12).recip();
        update(
            &mut plane,
            #[inline(always)]
            move |height| curve.capped(height),
        );

        let hot = hot_pixels(&plane);
        hot.iter().for_each(|&place| plane[place] = f32::NAN);
        let live = frame.leave_out(&hot);
        fill_holes(&mut plane);
        Self {
            plane,
            live,
            curve,
            units,
            sketch: None,
        }
    }

    /// The same, ready to be registered.
    pub fn with_sketch(self) -> Self {
        Self {
            sketch: Sketch::new(&self.plane, &self.live).into(),
            ..self
        }
    }

    /// Other values in the same position and on the same levels.
    pub fn with_values(&self, plane: Plane, live: Array2<bool>) -> Self {
        Self {
            plane,
            live: Arc::new(live),
            sketch: None,
            ..*self
        }
    }

    pub fn into_sketch(self) -> Sketch {
        self.sketch
            .expect("frames that are registered have a sketch")
    }

    pub fn sketch(&self) -> &Sketch {
        self.sketch
            .as_ref()
            .expect("frames that are registered have a sketch")
    }
}
