//! Telling the scans on a screen from what stands beside them: text, ramps, icons and spectra.

use super::bits::Bits;
use super::flood::{Links, Part, select_parts};
use super::surround::RINGING;
use super::survey::{ACROSS, DOWN, Survey, between, level_at};

/// A square of this side without ink fits in a scan, and in no ramp, icon or line of text.
const SCAN: usize = 40;
/// Nothing thinner than this is worth filtering on its own.
pub(super) const SLIVER: usize = 4;
/// The least area of a layer of tissue that is too thin to hold that square.
const LAYER: u32 = 1500;
/// Ringing mostly stays within this many levels of the surround.
const FAINT: u8 = 10;
const LIT: u8 = 32;

/// The parts of `body` that show tissue, and the ramps and lettering beside them.
pub(super) fn scans(
    survey: &Survey,
    blank: &Bits,
    ink: &Bits,
    bars: &Bits,
    body: Bits,
) -> (Bits, Bits) {
    let body = body - bars;
    // Dark tissue has a few even patches too, but a ramp is bright at one end.
    let ramps = || (bars & &between(&survey.levels, LIT, 255)).grown(SCAN / 2) & bars;
    let (lettering, (cores, ramps, drawn)) = rayon::join(
        || lettering(survey, blank, ink, &body),
        || {
            (
                cores(&(&body - &ink.grown(RINGING))),
                ramps(),
                (bars | ink).grown(2),
            )
        },
    );
    let (body, beside) = (body - &lettering, ramps | &lettering);
    let Some(cores) = cores else {
        return (body, beside);
    };
    let (joined, (thick, shore)) = rayon::join(
        // Coloured lines and flow cut a scan into pieces, which still belong together.
        || (body.opened((8, 8)).grown(3) - &survey.live) | &body,
        || (body.corners((SLIVER, SLIVER)), blank.grown(1)),
    );
    let mut first_scan_ends = None;
    let is_scan = |part: &Part| {
        if !part.touches(&thick) {
            return false;
        }
        let rows = part.bounds().rows;
        if first_scan_ends.is_some_and(|end| rows.start >= end)
            && part.touches(&shore)
            && uprightness(survey, part) > 1.15
        {
            return false;
        }
        if part.touches(&cores) {
            first_scan_ends =
                first_scan_ends.or_else(|| (uprightness(survey, part) < 0.85).then_some(rows.end));
            return true;
        }
        if is_ramp(survey, part) {
            return false;
        }
        // Clipped black can cut a layer, such as the skin, off from the rest of a scan.
        let is_layer = || {
            part.area() >= LAYER
                && 4 * part.count(&drawn) < part.area()
                && uprightness(survey, part) < 0.6
        };
        !part.touches(&shore) || !(part.touches(&drawn) || is_crisp(survey, part)) || is_layer()
    };
    (select_parts(&joined, is_scan) & &body, beside)
}

/// The small, bright, crisp pieces that stand alone on the surround, such as dim or soft letters.
pub(super) fn labels(survey: &Survey, blank: &Bits, body: &Bits) -> Bits {
    let Some(cores) = cores(body).filter(|_| !blank.is_empty()) else {
        return Bits::empty(body.shape);
    };
    let shore = blank.grown(1);
    select_parts(body, |part| {
        !part.touches(&cores)
            && part.area() < LAYER
            && part.touches(&shore)
            && contrast(survey, part) >= 2 * LIT
            && is_crisp(survey, part)
    })
}

/// Where the squares fit that mark a scan. A small picture has smaller ones.
fn cores(clear: &Bits) -> Option<Bits> {
    let mut corners = [SCAN, SCAN / 2, SCAN / 4]
        .into_iter()
        .map(|side| clear.corners((side, side)));
    corners.find(|cores| !cores.is_empty())
}

/// Text that stands on the surround, with the ringing that may join it to a scan.
pub(super) fn lettering(survey: &Survey, blank: &Bits, ink: &Bits, body: &Bits) -> Bits {
    let mut near_ink = ink.grown(RINGING) & body;
    let tissue = (body - &near_ink).opened((12, 12)).grown(RINGING + 1);
    near_ink = near_ink - &tissue;
    let (paper, shore, ground) = (&near_ink - ink, blank.grown(1), survey.median(blank));
    let is_bare = |part: &Part| {
        let marks = part
            .sample(&paper)
            .map(|place| survey.levels[place].abs_diff(ground));
        2 * part.count(&paper) < part.area() || level_at(marks, 0.5) <= FAINT
    };
    select_parts(&near_ink, |part| part.touches(&shore) && is_bare(part))
}

/// Grey ramps and shaded bars, whose value changes in one direction only.
pub(super) fn bars(survey: &Survey) -> Bits {
    let Links { right, below } = &survey.equal;
    let along = |links: &Bits, size: (usize, usize), link: (usize, usize)| {
        links
            .corners(size)
            .rectangles((size.0 + link.0, size.1 + link.1))
    };
    let bars = along(right, (48, 7), (0, 1))
        | &along(right, (6, 64), (0, 1))
        | &along(below, (7, 48), (1, 0));
    bars - &survey.equal.squares(7) - &survey.saturated
}

/// Whether a part spans many levels but is even along its rows, as a ramp is after lossy coding.
fn is_ramp(survey: &Survey, part: &Part) -> bool {
    let steps = part
        .sample(&survey.live)
        .map(|place| survey.step(place, (0, 2)));
    level_at(steps, 0.6) <= 1 && contrast(survey, part) >= 64
}

fn contrast(survey: &Survey, part: &Part) -> u8 {
    let levels = || part.sample(&survey.live).map(|place| survey.levels[place]);
    levels().max().unwrap_or(0) - levels().min().unwrap_or(0)
}

/// Whether a part's edges rise at once to its full height. Stray echoes fade in.
pub(super) fn is_crisp(survey: &Survey, part: &Part) -> bool {
    let steepest = part
        .sample(&survey.live)
        .map(|place| survey.slope(place, 1))
        .max()
        .unwrap_or(0);
    steepest >= contrast(survey, part) / 3
}

/// Steps across over steps down: below 1 for speckle, which lies flat, above 1 for a spectrum.
fn uprightness(survey: &Survey, part: &Part) -> f32 {
    let steps = |axis| {
        part.sample(&survey.live)
            .map(|place| f32::from(survey.step(place, axis)))
            .sum::<f32>()
    };
    steps(ACROSS) / steps(DOWN)
}
