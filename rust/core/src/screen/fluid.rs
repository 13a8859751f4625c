//! What is black or nearly so, yet lies in the scan: fluid, shadows, and tissue that fades out.
//!
//! Left out, it would leave raw islands and a false border where the filtering stops.

use super::bits::Bits;
use super::flood::{Part, select_parts};
use super::panels::{SLIVER, is_crisp};
use super::surround::RINGING;
use super::survey::{Survey, between, level_at};

/// Stray echoes are at most this many levels above the tissue's black.
const FAINT: u8 = 64;
/// They belong to a scan that comes this near, also by way of each other.
const REACH: usize = 16;
const HOPS: usize = 3;
/// A thin, crisp piece that is wider than this is a trace.
const TRACE: usize = 48;
/// A flat area counts as black up to this many levels above the tissue's darkest.
const BLACK: u8 = 8;
/// A square of this side fits in a scan.
const CORE: usize = 20;

/// The scans with the echoes around them and the black between them, but nothing that is `drawn`.
pub(super) fn with_dark_tissue(survey: &Survey, scans: Bits, blank: &Bits, drawn: &Bits) -> Bits {
    let rest = &survey.live - &scans - drawn;
    if rest.is_empty() || scans.is_empty() {
        return scans;
    }
    let (mut walls, black) = rayon::join(|| walls(&scans), || black(survey, &scans, blank));
    let ((echoes, faint), crisp_edge) = rayon::join(
        || {
            echoes(
                survey,
                (&rest - blank, &scans - &walls),
                &walls,
                blank,
                black,
            )
        },
        || {
            let lit = between(&survey.levels, black.saturating_add(FAINT / 2), 255);
            ((&walls & &lit).opened((SLIVER, SLIVER)) & &rest.grown(2)).grown(2 * RINGING)
        },
    );
    // Beside a crisp edge, what is faint is the ringing of lossy coding.
    let faint = faint - &crisp_edge;
    for _ in 0..if faint.is_empty() { 0 } else { HOPS } {
        walls = (walls.grown(REACH) & &faint) | &walls;
    }
    // No scan lies above the hollow of a convex probe, nor above the gap between two scans.
    let ([above, below], [left, right]) = rayon::join(
        || walls.shadows_down_and_up(),
        || walls.shadows_right_and_left(),
    );
    let walled = (&left & &right) | &((left | &right) & &below);
    let dark = between(&survey.levels, 1, black.saturating_add(BLACK)) & &rest;
    let within = (walled & &above & &(&dark | &echoes)) | &walls;
    let kept = scans | &walls | &(&within & &echoes) | &within.opened((SLIVER, SLIVER));
    // A crack of black that is left out would show as a line in the smoothed tissue.
    let cracks =
        kept.grown(SLIVER / 2) - &(&rest - &kept).opened((SLIVER, SLIVER)).grown(2 * SLIVER);
    (cracks & &dark) | &kept
}

/// The level of the tissue's black.
fn black(survey: &Survey, scans: &Bits, blank: &Bits) -> u8 {
    let black = level_at(scans.sample().map(|place| survey.levels[place]), 0.02);
    if blank.is_empty() {
        black
    } else {
        black.min(survey.median(blank))
    }
}

/// The scans that may claim the black around them, as an icon that passed for one must not.
fn walls(scans: &Bits) -> Bits {
    let cores = scans.corners((CORE, CORE));
    if cores.is_empty() {
        return scans.clone();
    }
    select_parts(scans, |part| part.touches(&cores))
}

/// The stray pieces and small scans that are no traces, and the faint ones among them.
fn echoes(
    survey: &Survey,
    (stray, small): (Bits, Bits),
    walls: &Bits,
    blank: &Bits,
    black: u8,
) -> (Bits, Bits) {
    let thick = stray.corners((SLIVER, SLIVER));
    let is_trace = |part: &Part| {
        part.bounds().columns.len() > TRACE && is_crisp(survey, part) && !part.touches(&thick)
    };
    let (echoes, (near, shore)) = rayon::join(
        || select_parts(&(small | &stray), |part| !is_trace(part)),
        || (walls.grown(REACH) & &thick, blank.grown(1)),
    );
    let bright = between(&survey.levels, black.saturating_add(FAINT), 255);
    let faint = select_parts(&echoes, |part| {
        !part.touches(&bright) || (part.touches(&near) && fades_out(survey, part, &shore, black))
    });
    (echoes, faint)
}

/// Whether a part is soft and dim at most of its shore, though the fan's edge may cut it crisply.
fn fades_out(survey: &Survey, part: &Part, shore: &Bits, black: u8) -> bool {
    let heights = |set| {
        part.sample(set)
            .map(|place| survey.levels[place].saturating_sub(black))
    };
    let top = level_at(heights(&survey.live), 0.8);
    let slopes = part
        .sample(&survey.live)
        .map(|place| survey.slope(place, 1));
    part.touches(shore)
        && level_at(heights(shore), 0.5) < top / 4
        && level_at(slopes, 0.8) < top / 2
}
