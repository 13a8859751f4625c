//! A wide frame goes through the network in strips, since the rows in flight fill the memory.

use std::ops::Range;

use ndarray::{Zip, s};

use super::tiling::CELL;
use crate::Result;
use crate::plane::Plane;

/// No scanner's frame is wider, so only mosaics pay for the strips' overlap.
const WIDEST: usize = 2560;

/// Calls `run(frame, seen, changed)` for each strip. It may read the columns `seen`, which hold
/// the input, and replaces those `changed`. A result depends on `reach` columns to either side.
pub(super) fn each(
    frame: &mut Plane,
    reach: usize,
    mut run: impl FnMut(&mut Plane, Range<usize>, Range<usize>) -> Result<()>,
) -> Result<()> {
    let (columns, margin) = (frame.ncols(), reach.next_multiple_of(CELL));
    let count = columns.div_ceil(WIDEST.max(16 * margin));
    let width = columns.div_ceil(count).next_multiple_of(CELL);
    // The results that wait while their place holds the input for the next strip.
    let mut held = Plane::zeros((frame.nrows(), 0));
    for left in (0..columns).step_by(width) {
        let right = columns.min(left + width);
        let shared = if right < columns { margin } else { 0 };
        let mut next = frame.slice(s![.., right - shared..right]).to_owned();
        let first = left - held.ncols();
        run(frame, first..right + shared, left..right)?;
        frame.slice_mut(s![.., first..left]).assign(&held);
        Zip::from(frame.slice_mut(s![.., right - shared..right]))
            .and(&mut next)
            .for_each(std::mem::swap);
        held = next;
    }
    Ok(())
}
