#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

// Each group uses only those above it.
mod error;
pub mod limits;
mod memory;
mod monitor;
#[macro_use]
mod simd;

#[macro_use]
mod plane;
mod image;
mod linalg;

mod network;
mod noise;
mod patches;
mod register;
pub mod screen;

pub mod metrics;
pub mod mpca;
pub mod nonlocal;
pub mod pcanet;
pub mod simulate;

mod auto;
pub mod baselines;

pub use auto::{Denoiser, Live, Modality, Registration, Stack, estimate_speckle};
pub use error::{Error, Result};
pub(crate) use image::Job;
pub use image::{Filter, Input, Sample};
pub use monitor::Monitor;
pub use ndarray;
pub use network::Network;
pub use noise::{Curve, Display, Speckle, sample_frames};
pub use register::Shift;
pub use simd::simd_level;
