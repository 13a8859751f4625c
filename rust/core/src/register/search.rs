//! Finding the sideways shift, and with it each strip's shift in depth.

use super::path::{self, Peak, Scores, Tolls};
use super::shift::Motion;
use super::sketch::{GRAIN, STEP, STRIP, Sketch, WINDOW};
use crate::simd::sum_pairs;

/// Frames overlap by at least this share of their width.
const LEAST_OVERLAP: f32 = 0.5;
/// A path's tolls, in deviations of what chance adds to a strip's score.
const SLOPE_TOLL: f32 = 0.3;
const JUMP_TOLL: f32 = 4.0;
/// How many such deviations a sideways shift has to gain: one of a few pixels, and any other.
const NEAR_GAIN: f32 = 2.0;
const FAR_GAIN: f32 = 3.5;
/// Any two stretches of a retina fit about as well, so a far shift is told from the front: by a
/// correlation of at least this, which leads that of the best near shift by this.
const PROFILE: (f32, f32) = (0.55, 0.25);

/// The view from the front settles the last pixels of a sideways shift, up to so many.
const NUDGE: usize = 2;

pub(super) struct Pair<'a> {
    pub reference: &'a Sketch,
    pub moving: &'a Sketch,
    pub motion: Motion,
}

pub(super) struct Found {
    pub across: isize,
    /// The fraction of a pixel to add to that, where vessels' shadows tell it.
    pub rest_across: f32,
    /// For each strip, in rows of the fine picture.
    pub path: Vec<isize>,
    pub peaks: Vec<Peak>,
    /// The sum of products, as if all columns overlapped.
    score: f32,
}

impl Pair<'_> {
    pub fn best(&self) -> Found {
        let columns = self.reference.shape.1;
        let reach = |columns: usize| ((1.0 - LEAST_OVERLAP) * columns as f32) as isize;
        let coarse_columns = self.reference.coarse.count;
        let width = columns as f32 / coarse_columns as f32;
        // Every second shift is enough here, since the fine search climbs on from it.
        let shifts =
            (-reach(coarse_columns) / 2..=reach(coarse_columns) / 2).map(|shift| 2 * shift);
        let coarse: Vec<_> = shifts.map(|shift| (shift, self.coarse(shift))).collect();
        let fine = |across: isize| {
            let nearest = coarse
                .iter()
                .min_by_key(|(shift, _)| (*shift as f32 * width - across as f32).abs() as usize);
            self.fine(across, &nearest.expect("0 is among the shifts").1.0)
        };
        let scores: Vec<f32> = coarse.iter().map(|(_, (_, score))| *score).collect();
        let by_shape = (coarse[path::greatest(&scores)].0 as f32 * width) as isize;

        let still = fine(0);
        let samples = self.reference.strip_samples() * self.reference.strips() as f32;
        let chance = (1.0 - still.score / samples).clamp(0.02, 1.0) * (GRAIN * samples).sqrt();
        let merit = |found: &Found| {
            let distance = (found.across.abs() as f32 / STRIP as f32).min(1.0);
            let toll = NEAR_GAIN + (FAR_GAIN - NEAR_GAIN) * distance;
            // Further off, lost overlap counts, or a shift that moves a blink out of view would win.
            let apart = found.across.unsigned_abs();
            let lost =
                (apart + STRIP).min(2 * apart.saturating_sub(2 * STRIP)) as f32 / columns as f32;
            found.score * (1.0 - lost)
                - if found.across == 0 {
                    0.0
                } else {
                    toll * chance
                }
        };
        let climb = |mut found: Found, mut step: isize| {
            while step > 0 {
                let beside = [found.across - step, found.across + step].into_iter();
                let tried = beside
                    .filter(|across| across.abs() <= reach(columns))
                    .map(fine);
                let better = tried.filter(|other| other.score > found.score);
                match better.max_by(|a, b| a.score.total_cmp(&b.score)) {
                    Some(better) => found = better,
                    None => step /= 2,
                }
            }
            found
        };
        let likeness = self.profile_correlations(reach(columns));
        let likeness_at = |found: &Found| likeness[(found.across + reach(columns)) as usize];
        let by_shadows = climb(fine(path::greatest(&likeness) as isize - reach(columns)), 1);
        let near = (by_shadows.across.abs() > 1).then(|| climb(fine(0), STEP as isize / 2));
        let far = (by_shape != 0).then(|| climb(fine(by_shape), STRIP as isize));
        let better = |best: Found, other: Found| {
            if merit(&other) > merit(&best) {
                other
            } else {
                best
            }
        };
        let best = [near, far].into_iter().flatten().fold(still, better);
        let is_plain = likeness_at(&by_shadows) > PROFILE.0.max(likeness_at(&best) + PROFILE.1);
        let best = if is_plain && self.motion != Motion::Rigid {
            by_shadows
        } else {
            better(best, by_shadows)
        };
        if self.motion != Motion::Repeated {
            return best;
        }
        let likeness = Scores {
            first: -reach(columns),
            values: likeness,
        };
        settled(best, &likeness, fine)
    }

    /// For each sideways shift, how alike the views from the front are, in which vessels stand out.
    fn profile_correlations(&self, reach: isize) -> Vec<f32> {
        let (own, other) = (&self.reference.profile, &self.moving.profile);
        let correlation = |across: isize| {
            let (own, other) = (
                &own[(-across).max(0) as usize..],
                &other[across.max(0) as usize..],
            );
            let length = own.len().min(other.len());
            let dot = |a: &[f32], b: &[f32]| {
                vectorized!(sum_pairs(&a[..length], &b[..length], |a, b| a * b))
            };
            // A short overlap correlates more by chance.
            let share = length as f32 / self.reference.profile.len() as f32;
            dot(own, other) / (dot(own, own) * dot(other, other)).sqrt().max(1e-20)
                * share.powf(0.25)
        };
        (-reach..=reach).map(correlation).collect()
    }

    /// The best path over all shifts in depth, in rows of the coarse picture, and its score.
    fn coarse(&self, across: isize) -> (Vec<isize>, f32) {
        let (own, other) = (&self.reference.coarse, &self.moving.coarse);
        let first = -(own.rows as isize);
        let strip = |x: usize| {
            let mut values = vec![0.0; (2 * own.rows).next_multiple_of(WINDOW)];
            let to = x.wrapping_add_signed(across);
            if to < other.count {
                vectorized!(simd => own.correlate(simd, (x, other, to), first, &mut values));
            }
            Scores { first, values }
        };
        let strips: Vec<_> = (0..own.count).map(strip).collect();
        // Averaging has left little speckle, so here the tolls stand against anatomy that changed.
        let (path, peaks, paid) = self.follow(&strips, 0.25 * own.rows as f32);
        (
            path,
            peaks.iter().map(|peak| peak.score).sum::<f32>() - paid,
        )
    }

    /// The best path near a coarse one.
    fn fine(&self, across: isize, coarse: &[isize]) -> Found {
        let (reference, moving) = (self.reference, self.moving);
        let scale = reference.fine.rows as f32 / reference.coarse.rows as f32;
        let margin = (scale as isize + 2).max(WINDOW as isize / 2 - 3);
        let strip = |strip: usize| {
            // A step may lie a coarse column to either side of where that search put it.
            let place = |x: usize| x * coarse.len() / reference.shape.1;
            let around = place(strip * STRIP).saturating_sub(1)
                ..(place((strip + 1) * STRIP) + 2).min(coarse.len());
            let shifts = coarse[around]
                .iter()
                .map(|&shift| (shift as f32 * scale).round() as isize);
            let (least, most) = shifts.fold((isize::MAX, isize::MIN), |(least, most), shift| {
                (least.min(shift), most.max(shift))
            });
            let length = ((most - least + 2 * margin + 1) as usize).next_multiple_of(WINDOW);
            let (first, mut values) = ((least + most - length as isize) / 2 + 1, vec![0.0; length]);
            for x in reference.strip(strip) {
                let to = x.wrapping_add_signed(across);
                if to < moving.shape.1 {
                    vectorized!(simd => reference.fine.correlate(simd, (x, &moving.fine, to), first, &mut values));
                }
            }
            Scores { first, values }
        };
        let strips: Vec<_> = (0..reference.strips()).map(strip).collect();
        let noise = 1.0 - 0.5 * (reference.anatomy() + moving.anatomy()).clamp(0.0, 1.6);
        let (path, peaks, paid) =
            self.follow(&strips, noise * (GRAIN * reference.strip_samples()).sqrt());
        // Without the outermost strips, all near shifts are judged on the same columns.
        let edge = usize::from(peaks.len() >= 6);
        let inner = edge..peaks.len() - edge;
        let products = peaks[inner.clone()]
            .iter()
            .map(|peak| peak.score)
            .sum::<f32>()
            - paid;
        let columns = || inner.clone().flat_map(|strip| reference.strip(strip));
        let overlapping = columns().filter(|x| x.wrapping_add_signed(across) < moving.shape.1);
        let score =
            products * (peaks.len() * STRIP / STEP) as f32 / overlapping.count().max(1) as f32;
        Found {
            across,
            rest_across: 0.0,
            path,
            peaks,
            score,
        }
    }

    /// Returns the path, its peaks and the tolls paid, given what chance adds to a strip's score.
    fn follow(&self, strips: &[Scores], chance: f32) -> (Vec<isize>, Vec<Peak>, f32) {
        if self.motion == Motion::Rigid {
            let mut values = vec![0.0; strips[0].values.len()];
            for strip in strips {
                values
                    .iter_mut()
                    .zip(&strip.values)
                    .for_each(|(mean, score)| *mean += score / strips.len() as f32);
            }
            let shift = strips[0].first + path::greatest(&values) as isize;
            let peak = Scores {
                values,
                ..strips[0]
            }
            .peak(shift);
            return (vec![shift; strips.len()], vec![peak; strips.len()], 0.0);
        }
        let (path, paid) = path::best(
            strips,
            Tolls {
                slope: SLOPE_TOLL * chance,
                jump: JUMP_TOLL * chance,
            },
        );
        let peaks = strips
            .iter()
            .zip(&path)
            .map(|(strip, &shift)| strip.peak(shift))
            .collect();
        (path, peaks, paid)
    }
}

/// Settles the last pixels of a sideways shift, and its fraction, by the views from the front.
fn settled(found: Found, likeness: &Scores, fine: impl Fn(isize) -> Found) -> Found {
    let across = found.across + nudge(&likeness.values, (found.across - likeness.first) as usize);
    let best = if across == found.across {
        found
    } else {
        fine(across)
    };
    let peak = likeness.peak(across);
    let rest_across = if peak.score > PROFILE.0 {
        (peak.shift - across as f32).clamp(-0.5, 0.5)
    } else {
        0.0
    };
    Found {
        rest_across,
        ..best
    }
}

/// The step from `start` to the best correlation nearby, if that gains more than chance would.
///
/// Layers fit about as well a pixel to either side, but the edges of vessels' shadows do not.
fn nudge(likeness: &[f32], start: usize) -> isize {
    let first = start.saturating_sub(NUDGE);
    let peak = first + path::greatest(&likeness[first..likeness.len().min(start + NUDGE + 1)]);
    let step = peak as isize - start as isize;
    let chance = step.abs() as f32 * (1.0 - likeness[peak]) / (likeness.len() as f32).sqrt();
    if likeness[peak] - likeness[start] > chance {
        step
    } else {
        0
    }
}
