//! Text, calipers, lines and traces: thin bright strokes with edges too steep for an echo.
//!
//! The pulse is wider than it is long, so an echo may have a steep top but never steep sides.
//! Flat-lying strokes therefore need more evidence than upright ones.

use super::bits::Bits;
use super::flood::{Part, select_parts};
use super::survey::{ACROSS, Axis, DOWN, Place, Survey, between, level_at};
use crate::plane::row;

/// The widest stroke, in pixels.
const STROKE: usize = 6;
/// An edge of ink is at least this many levels high, and this many times the speckle's usual step.
const LEAST_STEP: u8 = 48;
const OVER_SPECKLE: f32 = 2.5;
/// Ink has to outshine most of the tissue to be read. The level asked of it lies in this range.
const LEAST_LEVEL: (u8, u8) = (112, 224);
/// Speckle that would ask for higher edges than this hides any ink.
const NOISE_STEP: u8 = 128;
/// A stroke is compared with the tissue that lies within this many pixels of it.
const HALO: usize = 3;
/// Each piece of white ink reaches this level, however thin it is. Grey ink is told by being even.
const OVER_GRAINS: u8 = 200;
/// A solid mark may be an echo up to this length: if it is narrow, and if it is round.
const SPOT: (usize, usize) = (8, 12);
/// The dots of a line are up to twice this far apart.
const DOT_REACH: usize = 8;
/// A ruled line runs exactly along a row or column for this far, which lets it be fainter.
const RULED: usize = 40;
const RULED_STEP: u8 = 20;

/// The ink, with a margin of one pixel for its soft edge or dark outline.
pub(super) fn find(survey: &Survey, body: &Bits, ruled_lines: &Bits) -> Bits {
    let (marks, upright) = marks(survey, body);
    let ink = figures(marks, upright) | ruled_lines;
    // White ink goes on where its edges cannot be seen, as over colour.
    let white = &ink & &survey.saturated & body;
    if white.is_empty() {
        return ink.grown(1);
    }
    let unseen = (survey.live.rim() | &ink).grown(2);
    (survey.equal.limited_to(&unseen).flood(&white) | &ink).grown(1)
}

/// The strokes that stand out from the tissue, and the upright ones among them.
fn marks(survey: &Survey, body: &Bits) -> (Bits, Bits) {
    let mut speckle: Vec<_> = body.corners((12, 12)).moved(5, 5).sample().collect();
    if speckle.is_empty() {
        speckle.extend(body.sample());
    }
    let steep = |(dy, dx): Axis| {
        let steps = speckle
            .iter()
            .map(|&place| survey.step(place, (2 * dy, 2 * dx)));
        ((OVER_SPECKLE * f32::from(level_at(steps, 0.75))) as u8).max(LEAST_STEP)
    };
    let level = level_at(speckle.iter().map(|&place| survey.levels[place]), 0.9).saturating_add(16);
    let bright = between(
        &survey.levels,
        level.clamp(LEAST_LEVEL.0, LEAST_LEVEL.1),
        255,
    );
    let upright = strokes(survey, ACROSS, steep(ACROSS), STROKE) & &bright;
    if upright.is_empty() || steep(ACROSS) > NOISE_STEP {
        return (Bits::empty(body.shape), Bits::empty(body.shape));
    }
    let lying = |width: usize| strokes(survey, DOWN, steep(DOWN), width) & &bright;
    let (thick, thin) = rayon::join(|| lying(STROKE) & &upright.grown(STROKE), || lying(2));
    let all = thick | &thin | &upright;
    let halos = all.grown(HALO);
    let around = (&halos - &all.grown(1)) & body;
    let marks = select_parts(&halos, |part| {
        part.touches(&upright) && stands_out(survey, part, &upright, &around)
    }) & &all;
    let marks = without_grains(survey, marks);
    let upright = upright & &marks;
    (marks, upright)
}

/// Takes out the tissue's bright grains that stood out only together with white ink beside them.
fn without_grains(survey: &Survey, marks: Bits) -> Bits {
    let white = &marks & &survey.saturated;
    if white.is_empty() {
        return marks;
    }
    let (beside, bright) = (
        white.grown(4 * HALO),
        between(&survey.levels, OVER_GRAINS, 255),
    );
    let even = &survey.equal.right | &survey.equal.below;
    select_parts(&marks, |part| {
        part.touches(&bright) || !part.touches(&beside) || 3 * part.count(&even) >= part.area()
    })
}

/// Letters, calipers, dotted lines and traces. A lone spot may be a wire or a calcification.
fn figures(marks: Bits, upright: Bits) -> Bits {
    if marks.is_empty() {
        return marks;
    }
    let shaped = select_parts(&marks.grown(1), |part| is_shaped(part, &marks, &upright));
    let dotted = select_parts(&upright.grown(DOT_REACH), |part| {
        let (height, width) = part.bounds().shape();
        height.max(width) >= 7 * DOT_REACH || part.touches(&shaped)
    });
    (dotted | &shaped) & &marks
}

/// Whether a part's upright strokes are crisp, and more than the tissue around them could produce.
fn stands_out(survey: &Survey, part: &Part, upright: &Bits, around: &Bits) -> bool {
    let (stroke, halo): (Vec<_>, Vec<_>) = (
        part.sample(upright).collect(),
        part.sample(around).collect(),
    );
    let at = |places: &[Place], rank, measure: &dyn Fn(Place) -> u8| {
        f32::from(level_at(places.iter().map(|&place| measure(place)), rank))
    };
    let level = |places: &[Place], rank| at(places, rank, &|place| survey.levels[place]);
    let slope = |distance| at(&stroke, 0.75, &|place| survey.slope(place, distance));
    let (height, peak, top) = (slope(2), level(&stroke, 0.6), level(&stroke, 0.98));
    // Ink reaches most of its height in one pixel, where an oblique echo takes several. The
    // smoothed edges of a large letter are a little softer, but its top is flat.
    let is_crisp = slope(1)
        >= height
            * if top - peak <= 0.08 * height {
                0.65
            } else {
                0.75
            };
    let is_even = peak >= 0.72 * top;
    let is_steeper = || height >= 8.0 * at(&halo, 0.5, &|place| survey.step(place, ACROSS));
    let is_brighter = || {
        let high = level(&halo, 0.9);
        peak - high >= 1.5 * (high - level(&halo, 0.5)) + 16.0
    };
    is_crisp && is_even && (is_steeper() || is_brighter())
}

/// Whether the marks in a part, which has a margin of 1, are more than a solid spot or a dash.
fn is_shaped(part: &Part, marks: &Bits, upright: &Bits) -> bool {
    let (height, width) = part.bounds().shape();
    let (height, width) = (height.saturating_sub(2), width.saturating_sub(2));
    let (long, short) = (height.max(width), height.min(width));
    let is_solid = 2 * part.count(marks) as usize >= height * width;
    let is_spot = is_solid && long <= (2 * short).clamp(SPOT.0, SPOT.1);
    height >= 5 && part.count(upright) >= 5 && !is_spot
}

pub(super) fn ruled_lines(survey: &Survey) -> Bits {
    ruled(survey, ACROSS) | &ruled(survey, DOWN)
}

/// Thin lines that cross `axis` dead straight.
fn ruled(survey: &Survey, axis: Axis) -> Bits {
    let thin = strokes(survey, axis, RULED_STEP, 2);
    if axis == ACROSS {
        return thin.opened((RULED, 1));
    }
    let lines = thin.opened((1, RULED));
    // The skin and fascia can be as straight, but not as even, and they fade in over two rows.
    select_parts(&lines, |part| {
        let levels = || part.sample(&lines).map(|place| survey.levels[place]);
        let edge = |place| survey.step(place, DOWN).max(survey.step(place, (-1, 0)));
        let height = level_at(part.sample(&lines).map(edge), 0.25);
        height >= LEAST_STEP && level_at(levels(), 0.8) - level_at(levels(), 0.2) <= height / 3
    })
}

/// The runs of up to `width` pixels along `axis` that rise and fall by more than `step`.
fn strokes(survey: &Survey, (dy, dx): Axis, step: u8, width: usize) -> Bits {
    let reach = |sign: isize| {
        let edges = above_neighbours(survey, (-sign * dy, -sign * dx), step);
        // An edge is two pixels deep, so the thinnest strokes need no smearing.
        edges.smeared(
            if dy == 0 {
                (1, width - 1)
            } else {
                (width - 1, 1)
            },
            sign,
        )
    };
    reach(1) & &reach(-1)
}

/// The pixels that are more than `step` brighter than a live pixel one or two `offset`s away.
fn above_neighbours(survey: &Survey, offset: (isize, isize), step: u8) -> Bits {
    let levels = &survey.levels;
    let (rows, columns) = levels.dim();
    Bits::by_rows(
        (rows, columns),
        #[inline(always)]
        move |y, flags| {
            flags.fill(0);
            for (dy, dx) in [offset, (2 * offset.0, 2 * offset.1)] {
                let other = y.wrapping_add_signed(dy);
                let [own_start, other_start] =
                    [-dx, dx].map(|start| (start.max(0) as usize).min(columns));
                if other < rows {
                    let pixels = row(levels, y)[own_start..]
                        .iter()
                        .zip(&row(levels, other)[other_start..]);
                    for (flag, (own, other)) in flags[own_start..].iter_mut().zip(pixels) {
                        // Level 0, which is not live, wraps round to the brightest.
                        *flag |= u8::from(own.saturating_sub(other.wrapping_sub(1)) > step);
                    }
                }
            }
        },
    )
}
