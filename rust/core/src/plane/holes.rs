//! Smooth stand-ins for the pixels that the network must not see.

use rayon::prelude::*;

use super::base::{Plane, band_rows, flat, flat_mut, row};

/// The side of the squares whose means are spread into a hole.
const SQUARE: usize = 4;

/// Replaces each NaN by a mean of the nearest valid pixels, the wider the further off they are.
///
/// A mirror would double the grains at a hole's edge, which then pass for spots. A plane with no
/// valid pixel becomes 0.
pub(crate) fn fill_holes(plane: &mut Plane) {
    let (rows, columns) = plane.dim();
    let shape = (rows.div_ceil(SQUARE), columns.div_ceil(SQUARE));
    let counts = totals(plane, shape, |value| f32::from(!value.is_nan()));
    if flat(&counts)
        .iter()
        .map(|&count| count as usize)
        .sum::<usize>()
        == plane.len()
    {
        return;
    }
    let wide = || {
        let sums = totals(
            plane,
            shape,
            |value| if value.is_nan() { 0.0 } else { value },
        );
        let means = spread(&sums, &counts);
        by_rows!((shape.0, columns), |y, target| stretch::<SQUARE>(
            row(&means, y),
            target
        ))
    };
    let (wide, narrow) = rayon::join(wide, || narrow_holes(plane, &counts));
    let band = band_rows(columns);
    let bands = flat_mut(plane).par_chunks_mut(band * columns).enumerate();
    bands.for_each(|(index, lines)| {
        vectorized!(
            for (y, line) in (index * band..).zip(lines.chunks_exact_mut(columns)) {
                let (above, below, share) = between::<SQUARE>(y, shape.0);
                for (value, (a, b)) in line
                    .iter_mut()
                    .zip(row(&wide, above).iter().zip(row(&wide, below)))
                {
                    *value = if value.is_nan() {
                        a + share * (b - a)
                    } else {
                        *value
                    };
                }
            }
        )
    });
    narrow
        .into_iter()
        .for_each(|(place, value)| plane[place] = value);
}

#[inline(always)]
fn totals(plane: &Plane, shape: (usize, usize), term: impl Fn(f32) -> f32 + Sync) -> Plane {
    by_rows!(shape, |y, target| {
        let mut sums = vec![[0.0; SQUARE]; shape.1];
        for y in SQUARE * y..plane.nrows().min(SQUARE * y + SQUARE) {
            sums.as_flattened_mut()
                .iter_mut()
                .zip(row(plane, y))
                .for_each(|(sum, &value)| *sum += term(value));
        }
        target
            .iter_mut()
            .zip(sums)
            .for_each(|(total, sums)| *total = sums.iter().sum());
    })
}

/// Means for the holes that have most of their eight neighbours, since speckle spans pixels.
fn narrow_holes(plane: &Plane, counts: &Plane) -> Vec<((usize, usize), f32)> {
    let is_mostly_valid =
        |count: f32| (SQUARE * SQUARE / 2..SQUARE * SQUARE).contains(&(count as usize));
    let squares = counts
        .indexed_iter()
        .filter(|&(_, &count)| is_mostly_valid(count));
    let places = squares.flat_map(|((y, x), _)| {
        (0..SQUARE * SQUARE).map(move |at| (SQUARE * y + at / SQUARE, SQUARE * x + at % SQUARE))
    });
    let mean = |(y, x): (usize, usize)| {
        let around = (0..9).filter_map(|at| {
            plane.get(((y + at / 3).wrapping_sub(1), (x + at % 3).wrapping_sub(1)))
        });
        let (sum, count) = around
            .filter(|value| !value.is_nan())
            .fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
        (count > 4).then_some(((y, x), sum / count as f32))
    };
    places
        .filter(|&place| plane.get(place).is_some_and(|value| value.is_nan()))
        .filter_map(mean)
        .collect()
}

/// Each square's mean, or where it has no pixels, that of a picture of half the size.
fn spread(sums: &Plane, counts: &Plane) -> Plane {
    let (rows, columns) = sums.dim();
    if sums.len() == 1 {
        return sums / counts[(0, 0)].max(1.0);
    }
    let halved = |plane: &Plane| {
        let mut half = Plane::zeros((rows.div_ceil(2), columns.div_ceil(2)));
        for y in 0..rows {
            let target = &mut flat_mut(&mut half)[y / 2 * columns.div_ceil(2)..];
            target
                .iter_mut()
                .zip(row(plane, y).chunks(2))
                .for_each(|(sum, pair)| *sum += pair.iter().sum::<f32>());
        }
        half
    };
    let coarse = spread(&halved(sums), &halved(counts));
    let wide = by_rows!((coarse.nrows(), columns), |y, target| stretch::<2>(
        row(&coarse, y),
        target
    ));
    by_rows!(sums.dim(), |y, target| {
        let (above, below, share) = between::<2>(y, wide.nrows());
        let own = row(sums, y).iter().zip(row(counts, y));
        for ((target, (sum, count)), (a, b)) in target
            .iter_mut()
            .zip(own)
            .zip(row(&wide, above).iter().zip(row(&wide, below)))
        {
            // The wider mean counts as two more pixels, which steadies a square that has few.
            *target = (sum + 2.0 * (a + share * (b - a))) / (count + 2.0);
        }
    })
}

/// The two coarse indices that a fine one lies between, and the second's share.
#[inline(always)]
fn between<const FACTOR: usize>(index: usize, length: usize) -> (usize, usize, f32) {
    let place = index + FACTOR / 2;
    let share = ((place % FACTOR) as f32 + 0.5) / FACTOR as f32;
    (
        (place / FACTOR).saturating_sub(1),
        (place / FACTOR).min(length - 1),
        share,
    )
}

#[inline(always)]
fn stretch<const FACTOR: usize>(source: &[f32], target: &mut [f32]) {
    for (x, target) in target.iter_mut().enumerate() {
        let (left, right, share) = between::<FACTOR>(x, source.len());
        *target = source[left] + share * (source[right] - source[left]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_take_the_level_beside_them() {
        let level = |x: usize| if x < 60 { 1.0 } else { 5.0 };
        let is_hole =
            |y: usize, x: usize| (20..30).contains(&y) && x % 100 < 15 || (y, x) == (3, 61);
        let mut plane =
            Plane::from_shape_fn(
                (45, 123),
                |(y, x)| if is_hole(y, x) { f32::NAN } else { level(x) },
            );
        fill_holes(&mut plane);
        assert!(
            plane
                .indexed_iter()
                .all(|((_, x), value)| (value - level(x)).abs() < 0.05)
        );
    }

    #[test]
    fn a_plane_of_holes_becomes_0() {
        let mut plane = Plane::from_elem((5, 9), f32::NAN);
        fill_holes(&mut plane);
        assert_eq!(plane, Plane::zeros((5, 9)));
    }
}
