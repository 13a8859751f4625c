//! The two kinds of network, as lists of steps.

use std::collections::HashMap;

use super::block::{LANES, MOST_WIDTH};

/// The frame, and one before and after it.
pub(super) const FRAMES: usize = 3;
const MOST_BLOCKS: usize = 32;
/// The coarsest level's pixel must fit in a cell.
const MOST_LEVELS: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Design {
    /// Levels at a half, a quarter and so on of the frame's size, each with so many channels and
    /// residual blocks.
    UNet {
        widths: Vec<usize>,
        blocks: Vec<usize>,
    },
    /// So many hidden layers at full size, which predict the noise.
    DnCnn { width: usize, depth: usize },
}

/// What a step does to the output of the one before. It may add an earlier step's output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Action {
    Convolve {
        relu: bool,
    },
    /// A 2 x 2 convolution with a stride of 2.
    Halve,
    /// A 1 x 1 convolution, whose channels are then spread over 2 x 2 pixels.
    Double,
}

#[derive(Debug)]
pub(super) struct Step {
    /// Its tensor in the weights file.
    pub name: String,
    pub action: Action,
    pub inputs: usize,
    pub outputs: usize,
    /// Its output is this many times halved.
    pub level: usize,
    /// How many steps back lies the output that it adds.
    pub adds: Option<usize>,
}

impl Step {
    /// The tensor's shape, as PyTorch has it.
    pub fn shape(&self) -> [usize; 4] {
        match self.action {
            Action::Convolve { .. } => [self.outputs, self.inputs, 3, 3],
            Action::Halve => [self.outputs, self.inputs, 2, 2],
            Action::Double => [4 * self.outputs, self.inputs, 1, 1],
        }
    }
}

impl Design {
    /// `None` if the metadata describes no network that the kernels can run.
    pub fn from_metadata(metadata: &HashMap<String, String>) -> Option<Self> {
        let list = |key: &str| -> Option<Vec<usize>> {
            let numbers = metadata.get(key)?.split(',');
            numbers.map(|number| number.parse().ok()).collect()
        };
        let (widths, blocks) = (list("widths")?, list("blocks")?);
        let fits =
            |width: &usize| (LANES..=MOST_WIDTH).contains(width) && width.is_multiple_of(LANES);
        let is_usable = widths.len() == blocks.len()
            && widths.len() <= MOST_LEVELS
            && widths.iter().all(fits)
            && blocks.iter().all(|count| (1..=MOST_BLOCKS).contains(count));
        match (metadata.get("design")?.as_str(), &widths[..], &blocks[..]) {
            _ if !is_usable => None,
            ("unet", ..) => Some(Self::UNet { widths, blocks }),
            ("dncnn", &[width], &[depth]) => Some(Self::DnCnn { width, depth }),
            _ => None,
        }
    }

    /// How many times the frame is halved before the first step.
    pub fn first_level(&self) -> usize {
        usize::from(matches!(self, Self::UNet { .. }))
    }

    /// How many pixels away the input can still affect a result.
    pub fn reach(&self) -> usize {
        let reach = |step: &Step| match step.action {
            Action::Convolve { .. } | Action::Double => 1 << step.level,
            Action::Halve => 0,
        };
        self.steps().iter().map(reach).sum()
    }

    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Steps(Vec::new());
        let (plain, relu) = (
            Action::Convolve { relu: false },
            Action::Convolve { relu: true },
        );
        match self {
            &Self::DnCnn { width, depth } => {
                steps.push("layers.0".into(), relu, (1, width), 0, None);
                for index in 1..depth {
                    steps.push(format!("layers.{index}"), relu, (width, width), 0, None);
                }
                steps.push(format!("layers.{depth}"), plain, (width, 1), 0, None);
            }
            Self::UNet { widths, blocks } => {
                let stage = |steps: &mut Steps, name: &str, index: usize| {
                    let (channels, level) = ((widths[index], widths[index]), index + 1);
                    for block in 0..blocks[index] {
                        let name = |half: &str| format!("{name}.{index}.{block}.{half}");
                        steps.push(name("first"), relu, channels, level, None);
                        steps.push(name("second"), plain, channels, level, Some(2));
                    }
                };
                let (deepest, mut skips) = (widths.len() - 1, Vec::new());
                steps.push("head".into(), plain, (4 * FRAMES, widths[0]), 1, None);
                for index in 0..deepest {
                    stage(&mut steps, "encode", index);
                    skips.push(steps.0.len() - 1);
                    let channels = (widths[index], widths[index + 1]);
                    steps.push(
                        format!("down.{index}"),
                        Action::Halve,
                        channels,
                        index + 2,
                        None,
                    );
                }
                stage(&mut steps, "encode", deepest);
                for index in (0..deepest).rev() {
                    let channels = (widths[index + 1], widths[index]);
                    let skip = Some(steps.0.len() - skips[index]);
                    steps.push(
                        format!("up.{index}"),
                        Action::Double,
                        channels,
                        index + 1,
                        skip,
                    );
                    stage(&mut steps, "decode", index);
                }
                steps.push("tail".into(), plain, (widths[0], 4), 1, None);
            }
        }
        steps.0
    }
}

struct Steps(Vec<Step>);

impl Steps {
    fn push(
        &mut self,
        name: String,
        action: Action,
        (inputs, outputs): (usize, usize),
        level: usize,
        adds: Option<usize>,
    ) {
        self.0.push(Step {
            name: name + ".weight",
            action,
            inputs,
            outputs,
            level,
            adds,
        });
    }
}
