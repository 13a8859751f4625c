//! The colour map of a B-mode picture: the chroma that goes with each brightness.

use crate::plane::quantile;

/// Steps of brightness at which the tint is measured.
const KNOTS: usize = 17;
// The rest are shares of the picture's range of values.
/// Neighbours in tissue differ, but by less than this. Text and flat panels are not sampled.
const GENTLE: f32 = 0.15;
/// Darker pixels look grey under any tint.
const DARK: f32 = 0.1;
/// How far lossy coding and rounding move the chroma: at least and at most.
const CODING_ERROR: (f32, f32) = (0.015, 0.08);
/// A tint's chroma is as grainy as the tissue, so coding moves it further.
const TINTED_ERROR: f32 = 0.14;

/// The curve is least sure where it is bright, so there the tolerance is this share of brightness.
const BRIGHT_ERROR: f64 = 0.07;
/// Lossy coding gives a grain the chroma of its surroundings, which are about this much darker or
/// brighter.
const LAG: f64 = 0.08;

/// Brightness, and red and blue less green. Chroma is halved, so that no difference overflows.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Colour {
    luma: f64,
    chroma: [f64; 2],
}

impl Colour {
    #[inline(always)]
    fn new([red, green, blue]: [f64; 3]) -> Self {
        let chroma = [0.5 * red - 0.5 * green, 0.5 * blue - 0.5 * green];
        Self {
            luma: green + Self::luma_over_green(chroma),
            chroma,
        }
    }

    /// The weights of ITU-R BT.601, in a form that is exact for grey.
    #[inline(always)]
    fn luma_over_green(chroma: [f64; 2]) -> f64 {
        2.0 * 0.299 * chroma[0] + 2.0 * 0.114 * chroma[1]
    }

    #[inline(always)]
    fn channels(self) -> [f64; 3] {
        let green = self.luma - Self::luma_over_green(self.chroma);
        [
            green + 2.0 * self.chroma[0],
            green,
            green + 2.0 * self.chroma[1],
        ]
    }
}

/// A sampled colour in shares of the range.
#[derive(Clone, Copy)]
struct Shade {
    luma: f32,
    chroma: [f32; 2],
}

impl Shade {
    fn distance(&self, chroma: [f32; 2]) -> f32 {
        spread([0, 1].map(|k| f64::from(self.chroma[k] - chroma[k]))) as f32
    }

    /// How far it lies from a curve, at its own brightness.
    fn less(&self, curve: &[[f32; 2]; KNOTS]) -> Self {
        let expected = between_knots(curve, self.luma * (KNOTS - 1) as f32);
        Self {
            chroma: [0, 1].map(|k| self.chroma[k] - expected[k]),
            ..*self
        }
    }

    fn knot(&self) -> usize {
        ((self.luma * (KNOTS - 1) as f32 + 0.5) as usize).min(KNOTS - 1)
    }
}

/// A curve at a place among its knots. Past its ends it is level.
#[inline(always)]
fn between_knots(curve: &[[f32; 2]; KNOTS], place: f32) -> [f32; 2] {
    let place = place.clamp(0.0, (KNOTS - 1) as f32);
    let below = usize::from(place as u8).min(KNOTS - 2);
    let ([red, blue], above, share) = (curve[below], curve[below + 1], place - below as f32);
    [
        red + share * (above[0] - red),
        blue + share * (above[1] - blue),
    ]
}

/// The brightness of a pixel of tissue.
#[inline(always)]
pub(super) fn luma(pixel: [f64; 3]) -> f64 {
    Colour::new(pixel).luma
}

/// The largest difference between two channels.
#[inline(always)]
fn spread([red, blue]: [f64; 2]) -> f64 {
    0.5 * (red.abs() + blue.abs() + (red - blue).abs())
}

#[derive(Clone, Copy)]
pub(super) struct Tint {
    /// The least and greatest channel value in the sample.
    range: (f64, f64),
    /// Knots for each unit of half the brightness.
    knots_per_half: f64,
    /// The chroma at each knot, in shares of the range.
    curve: [[f32; 2]; KNOTS],
    /// How far from the curve a pixel of tissue may lie: at least, and as a share of its brightness.
    tolerance: (f64, f64),
}

impl Tint {
    /// Learns from pairs of neighbouring pixels.
    pub fn fit(pixels: &[[[f64; 3]; 2]]) -> Self {
        let values = pixels.iter().flat_map(|&[own, _]| own);
        let range = values.fold((f64::MAX, f64::MIN), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        let half_range = 0.5 * range.1 - 0.5 * range.0;
        let mut tint = Self {
            range,
            knots_per_half: 0.0,
            curve: [[0.0; 2]; KNOTS],
            tolerance: (0.0, 0.0),
        };
        if !half_range.is_normal() || half_range < 0.0 {
            return tint;
        }
        let pairs: Vec<_> = pixels.iter().map(|pair| pair.map(Colour::new)).collect();
        let shade = |colour: &Colour| Shade {
            luma: ((0.5 * colour.luma - 0.5 * range.0) / half_range) as f32,
            chroma: colour.chroma.map(|chroma| (chroma / half_range) as f32),
        };
        let is_texture = |[own, next]: &&[Colour; 2]| {
            own != next && (0.5 * own.luma - 0.5 * next.luma).abs() < f64::from(GENTLE) * half_range
        };
        let shades: Vec<_> = pairs
            .iter()
            .filter(is_texture)
            .map(|[own, _]| shade(own))
            .collect();
        let curve = trace_curve(&shades);
        if let Some(curve) = curve {
            tint.curve = curve;
            tint.knots_per_half = (KNOTS - 1) as f64 / half_range;
        }

        let errors = pairs
            .iter()
            .filter(is_texture)
            .map(|[own, _]| (tint.error::<true>(*own) / half_range) as f32);
        let (near, far): (Vec<_>, Vec<_>) = errors.partition(|&error| error <= CODING_ERROR.1);
        // In a lossless picture, nearly all that is not exactly grey is plainly coloured.
        let faint = near.iter().filter(|&&error| error > 0.0).count();
        if curve.is_some() || 2 * faint >= far.len().min(near.len() / 4) {
            let (times, most) = if curve.is_some() {
                (4.0, TINTED_ERROR)
            } else {
                (3.0, CODING_ERROR.1)
            };
            let tolerance = (times * quantile(near, 0.8)).max(CODING_ERROR.0).min(most);
            tint.tolerance = (f64::from(tolerance) * half_range, BRIGHT_ERROR);
        }
        tint
    }

    pub fn is_grey(&self) -> bool {
        self.knots_per_half == 0.0
    }

    /// NaN for a pixel that is off the curve. An infinite channel gives infinity.
    #[inline(always)]
    pub fn brightness<const TINTED: bool>(&self, pixel: [f64; 3]) -> f64 {
        let colour = Colour::new(pixel);
        let half_luma = 0.5 * colour.luma - 0.5 * self.range.0;
        let tolerance = self.tolerance.0.max(self.tolerance.1 * half_luma);
        let lag = LAG * self.range.1 - LAG * self.range.0;
        let fits = |luma: f64| self.error::<TINTED>(Colour { luma, ..colour }) <= tolerance;
        let is_tissue =
            fits(colour.luma) || TINTED && (fits(colour.luma - lag) || fits(colour.luma + lag));
        let luma = if is_tissue { colour.luma } else { f64::NAN };
        let size = 0.25 * pixel[0].abs() + 0.25 * pixel[1].abs() + 0.25 * pixel[2].abs();
        if size == f64::INFINITY { size } else { luma }
    }

    /// Moves a pixel along the curve to a new brightness, without leaving the picture's range.
    #[inline(always)]
    pub fn repainted<const TINTED: bool>(&self, pixel: [f64; 3], luma: f64) -> [f64; 3] {
        let old = Colour::new(pixel);
        let (from, to) = (
            self.chroma_at::<TINTED>(old.luma),
            self.chroma_at::<TINTED>(luma),
        );
        let chroma = [
            old.chroma[0] + (to[0] - from[0]),
            old.chroma[1] + (to[1] - from[1]),
        ];
        let (low, high) = (self.range.0.min(luma), self.range.1.max(luma));
        let mut painted = Colour { luma, chroma }.channels();
        for (value, own) in painted.iter_mut().zip(pixel) {
            let (low, high) = (low.min(own), high.max(own));
            *value = if *value < low {
                low
            } else if *value > high {
                high
            } else {
                *value
            };
        }
        painted
    }

    #[inline(always)]
    fn error<const TINTED: bool>(&self, colour: Colour) -> f64 {
        let expected = self.chroma_at::<TINTED>(colour.luma);
        spread([
            colour.chroma[0] - expected[0],
            colour.chroma[1] - expected[1],
        ])
    }

    #[inline(always)]
    fn chroma_at<const TINTED: bool>(&self, luma: f64) -> [f64; 2] {
        if !TINTED {
            return [0.0; 2];
        }
        let (low, high) = (0.5 * self.range.0, 0.5 * self.range.1);
        let place = ((0.5 * luma - low) * self.knots_per_half) as f32;
        let [red, blue] = between_knots(&self.curve, place);
        [
            f64::from(red) * (high - low),
            f64::from(blue) * (high - low),
        ]
    }
}

/// Follows the commonest colours from the commonest brightness down to black and up to white.
///
/// Doppler may outnumber tissue at some brightness, but it does not continue the tissue's curve.
fn trace_curve(shades: &[Shade]) -> Option<[[f32; 2]; KNOTS]> {
    let has_grey = |darkest: f32, one_in: usize| {
        let lit = shades.iter().filter(|shade| shade.luma > darkest);
        let grey = lit
            .clone()
            .filter(|shade| shade.distance([0.0; 2]) < 0.7 * CODING_ERROR.0);
        one_in * grey.count() >= lit.count()
    };
    if has_grey(DARK, 5) {
        return None;
    }
    let mut bins = vec![Vec::new(); KNOTS];
    shades
        .iter()
        .for_each(|shade| bins[shade.knot()].push(*shade));
    let median = |shades: &[Shade]| {
        [0, 1].map(|k| quantile(shades.iter().map(|shade| shade.chroma[k]), 0.5))
    };
    let first_lit = (DARK * KNOTS as f32).round() as usize;
    let start = (first_lit..KNOTS).max_by_key(|&knot| bins[knot].len())?;
    let mut curve = [median(&bins[start]); KNOTS];
    // A pure hue is Doppler, unless there is no grey tissue under it, not even dim.
    let commonest = Colour {
        luma: quantile(bins[start].iter().map(|shade| shade.luma), 0.5).into(),
        chroma: curve[start].map(|chroma| 0.5 * f64::from(chroma)),
    };
    let [red, green, blue] = commonest.channels();
    if red.min(green).min(blue) < 0.08 * red.max(green).max(blue) && has_grey(DARK / 4.0, 20) {
        return None;
    }
    let mut settle = |knot: usize, from: usize| {
        // With nothing to go by, the curve heads for black at one end and runs level at the other.
        let share = (knot as f32 / from as f32).min(1.0);
        let onwards = curve[from].map(|chroma| chroma * knot as f32 / from as f32);
        let near = |shade: &&Shade| {
            shade.distance(curve[from]) < CODING_ERROR.1
                || shade.distance(onwards) < 0.5 * CODING_ERROR.1
        };
        let near: Vec<_> = bins[knot].iter().filter(near).copied().collect();
        curve[knot] = if near.is_empty() {
            curve[from].map(|chroma| share * chroma)
        } else {
            median(&near)
        };
    };
    (0..start).rev().for_each(|knot| settle(knot, knot + 1));
    (start + 1..KNOTS).for_each(|knot| settle(knot, knot - 1));
    // Where the curve is steep, a knot's own shades lie more to one side of it than the other.
    for _ in 0..3 {
        curve = std::array::from_fn(|knot| {
            let misses = bins[knot].iter().map(|shade| shade.less(&curve));
            let misses: Vec<_> = misses
                .filter(|miss| miss.distance([0.0; 2]) < 0.5 * CODING_ERROR.1)
                .collect();
            let miss = if misses.is_empty() {
                [0.0; 2]
            } else {
                median(&misses)
            };
            [0, 1].map(|k| curve[knot][k] + miss[k])
        });
    }
    Some(curve)
}
