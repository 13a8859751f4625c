//! Finding the tissue on a scanner's screen, from the picture alone.

mod bits;
mod flood;
mod fluid;
mod fundus;
mod ink;
mod outliers;
mod panels;
mod surround;
mod survey;

use ndarray::{ArrayD, Dimension};

use crate::image::Frame;
use crate::plane::flat;
use crate::{Error, Input, Result, Sample};
use bits::Bits;
use survey::Survey;

const RAW_LEVEL: u8 = 6;

/// The pixels that show B-mode tissue, in the input's shape without its channel axis.
///
/// It leaves out the blank surround, colour, and what the scanner drew: text, calipers, scales,
/// grey ramps and traces. Each frame is judged on its own, within the input's mask.
///
/// ```
/// use despeckle::ndarray::Array2;
///
/// let texture = |y: usize, x: usize| 100 + (y * x % 31) as u8;
/// let screen = Array2::from_shape_fn((80, 120), |(y, x)| if x < 20 { 0 } else { texture(y, x) });
/// let tissue = despeckle::screen::tissue_mask(screen.view())?;
/// assert!(!tissue[[40, 10]] && tissue[[40, 60]]);
/// # Ok::<(), despeckle::Error>(())
/// ```
///
/// # Errors
/// If the input's shape or mask is unusable, or a pixel in the mask is infinite.
pub fn tissue_mask<'a, T: Sample, D: Dimension>(
    input: impl Into<Input<'a, T, D>>,
) -> Result<ArrayD<bool>> {
    mask(&input.into(), Screen::Ultrasound)
}

pub(crate) fn mask<T: Sample, D: Dimension>(
    input: &Input<T, D>,
    screen: Screen,
) -> Result<ArrayD<bool>> {
    let shape = input.plain_shape();
    let mask = input.with_source(|source| {
        let (mut mask, size) = (Vec::new(), shape.iter().product());
        mask.try_reserve_exact(size)
            .map_err(|_| Error::Memory(size))?;
        for index in 0..source.frames {
            mask.extend_from_slice(flat(tissue(source.frame(index)?, screen)?.live()));
            source.monitor.advance(1.0 / source.frames as f64)?;
        }
        Ok(mask)
    })?;
    Ok(ArrayD::from_shape_vec(shape, mask).expect("one flag for each pixel"))
}

/// What a frame may hold beside tissue, a blank surround and outliers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Screen {
    Bare,
    /// Text, calipers, ramps, traces and spectra.
    Ultrasound,
    /// Text, and a picture of the fundus.
    Oct,
}

/// The frame with only its tissue live.
pub(crate) fn tissue(frame: Frame, screen: Screen) -> Result<Frame> {
    let frame = outliers::without_outliers(frame)?;
    let survey = Survey::of(&frame);
    let kept = match screen {
        Screen::Bare => in_bare(&survey),
        Screen::Ultrasound => in_ultrasound(&survey),
        Screen::Oct => in_oct(&survey),
    };
    if kept == survey.live {
        return Ok(frame);
    }
    drop(survey);
    frame.limited_to(kept.to_array())
}

fn in_bare(survey: &Survey) -> Bits {
    let blank = surround::blank(survey);
    fluid::with_dark_tissue(
        survey,
        &survey.live - &blank,
        &blank,
        &Bits::empty(blank.shape),
    )
}

fn in_ultrasound(survey: &Survey) -> Bits {
    let (blank, (lines, bars)) = rayon::join(
        || surround::with_hiss(survey, surround::blank(survey)),
        || (ink::ruled_lines(survey), panels::bars(survey)),
    );
    let body = &survey.live - &blank;
    if is_raw(survey, &blank, &body) {
        return body;
    }
    let ink = ink::find(survey, &body, &lines);
    if blank.is_empty() && ink.is_empty() && body.count() == survey.levels.len() {
        return body;
    }
    // Ringing goes first, because it can join a label to a scan.
    let ringing = surround::ringing(survey, &blank, &ink, &body);
    let (scans, drawn) = panels::scans(survey, &(&blank | &ringing), &ink, &bars, body - &ringing);
    fluid::with_dark_tissue(
        survey,
        scans - &ink,
        &blank,
        &(drawn | &ink.grown(surround::RINGING)),
    )
}

fn in_oct(survey: &Survey) -> Bits {
    let (blank, lines) = &rayon::join(|| surround::blank(survey), || ink::ruled_lines(survey));
    let body = &survey.live - blank;
    if is_raw(survey, blank, &body) {
        return body;
    }
    let fundus = fundus::find(survey, &body);
    let body = body - &fundus;
    let ink = ink::find(survey, &body, lines);
    let labels = panels::labels(survey, blank, &body);
    let drawn = panels::lettering(survey, blank, &ink, &body) | &labels | &fundus | &ink;
    fluid::with_dark_tissue(
        survey,
        body - &drawn,
        blank,
        &(drawn | &ink.grown(surround::RINGING)),
    )
}

/// A picture that is nearly all black without being blank is raw linear data, not a screen.
fn is_raw(survey: &Survey, blank: &Bits, body: &Bits) -> bool {
    blank.is_empty() && survey.median(body) <= RAW_LEVEL
}
