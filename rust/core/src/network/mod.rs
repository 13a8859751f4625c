//! Trained convolutional networks: their weights file, and running them on a frame.
//!
//! A frame is cut into tiles of 4 x 4 pixels at each of the network's scales, and only the tiles
//! over tissue exist. They flow through the layers in blocks, so no part is computed twice, and a
//! layer holds only the rows that later ones still need.

mod block;
mod design;
mod file;
mod flow;
mod layers;
mod matrices;
mod pixels;
mod product;
mod resample;
mod schedule;
mod stage;
mod strips;
#[cfg(test)]
mod tests;
mod tiling;
mod winograd;

use std::sync::{Arc, LazyLock, OnceLock};

use crate::plane::Plane;
use crate::{Monitor, Result};
use file::Weights;
use layers::Layer;
use matrices::Precision;
pub(crate) use tiling::Cells;

/// The trained parameters of the automatic denoisers. Clones share them.
///
/// Three are built into the crate. Others come from `despeckle train --network`.
#[derive(Clone)]
pub struct Network(Arc<Loaded>);

struct Loaded {
    file: std::borrow::Cow<'static, [u8]>,
    weights: Weights,
    /// The weights as the kernels take them, made when they are first run.
    layers: OnceLock<Vec<Layer>>,
}

/// A network that is part of the crate, read when it is first asked for.
macro_rules! built_in {
    ($file:literal) => {{
        static NETWORK: LazyLock<Network> = LazyLock::new(|| {
            let bytes = include_bytes!($file);
            Network::new(
                Weights::read(bytes).expect("the tests read it"),
                bytes.into(),
            )
        });
        NETWORK.clone()
    }};
}

impl Network {
    /// The built-in network for ultrasound.
    pub fn ultrasound() -> Self {
        built_in!("weights/ultrasound.safetensors")
    }

    /// The built-in network for OCT.
    pub fn oct() -> Self {
        built_in!("weights/oct.safetensors")
    }

    /// DnCNN (Zhang et al. 2017), trained on white speckle.
    pub fn dncnn() -> Self {
        built_in!("weights/dncnn.safetensors")
    }

    /// Reads a weights file of this or an earlier format version.
    ///
    /// # Errors
    /// [`Error::Model`](crate::Error::Model) if it is damaged, of a newer version, or no network.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self::new(Weights::read(bytes)?, bytes.to_vec().into()))
    }

    /// The contents of its weights file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.file
    }

    fn new(weights: Weights, file: std::borrow::Cow<'static, [u8]>) -> Self {
        Self(Arc::new(Loaded {
            file,
            weights,
            layers: OnceLock::new(),
        }))
    }

    /// Replaces `frame`, whose black is 0, by what the network makes of it within `cells`.
    ///
    /// `sides` are the frames before and after, registered to it. Outside `cells` and the frame,
    /// every layer sees zeros. The work counts as a `share` of the monitor's call.
    pub(crate) fn run(
        &self,
        frame: &mut Plane,
        sides: Option<[&Plane; 2]>,
        cells: &Cells,
        (monitor, share): (&Monitor, f64),
    ) -> Result<()> {
        let Loaded {
            weights, layers, ..
        } = &*self.0;
        // Not `get_or_init`: a thread that waits inside it for rayon could be handed another frame.
        let layers = layers.get().unwrap_or_else(|| {
            let made = layers::of(weights, Precision::chosen());
            layers.get_or_init(|| made)
        });
        let (design, columns) = (weights.design(), frame.ncols() as f64);
        strips::each(frame, design.reach(), |frame, seen, changed| {
            let share = share * changed.len() as f64 / columns;
            let pixels = pixels::Pixels::new(design, frame, sides, changed);
            flow::run(layers, &pixels, &cells.within(seen), monitor, share)
        })
    }
}

impl PartialEq for Network {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl std::fmt::Debug for Network {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Network({:?})", self.0.weights.design())
    }
}
