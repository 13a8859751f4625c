//! k-means++ (Arthur and Vassilvitskii 2007) in the leading principal components of the blocks.

use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::moments::Moments;
use crate::linalg::{leading_axes, multiply};
use crate::plane::flat;

/// The leading principal components in which blocks are compared: one SIMD vector's worth.
const COMPONENTS: usize = 16;
/// Points are stored in packs, component by component, so that one vector spans many points.
const PACK: usize = 64;
type Pack = [[f32; PACK]; COMPONENTS];
type Point = [f32; COMPONENTS];

pub(crate) struct Clusters {
    /// `COMPONENTS` rows; those beyond the blocks' length are zero.
    axes: Array2<f32>,
    /// The projection of the samples' mean. Removing it keeps distances accurate.
    origin: Point,
    centres: Vec<Point>,
}

impl Clusters {
    /// Finds up to `count` (at most 65,536) clusters in the rows of `samples`, of which there is at
    /// least one. The result depends on nothing else.
    pub fn fit(samples: ArrayView2<f32>, count: usize, rounds: usize) -> Self {
        let moments =
            Moments::of(samples.slice(s![..;samples.nrows().div_ceil(16 * samples.ncols()), ..]));
        let kept = COMPONENTS.min(samples.ncols());
        let mut axes = Array2::zeros((COMPONENTS, samples.ncols()));
        axes.slice_mut(s![..kept, ..])
            .assign(&leading_axes(moments.covariance().view(), kept));
        let mean = moments.mean();
        let origin = std::array::from_fn(|k| axes.row(k).dot(&mean));
        let mut clusters = Self {
            axes,
            origin,
            centres: Vec::new(),
        };
        let batches: Vec<_> = samples.axis_chunks_iter(Axis(0), 4 * PACK).collect();
        let packs: Vec<Pack> = batches
            .par_iter()
            .flat_map_iter(|batch| clusters.project(batch.view()))
            .collect();
        clusters.centres = seed(&packs, samples.nrows(), count);
        for _ in 0..rounds {
            clusters.recentre(&packs, samples.nrows());
        }
        clusters
    }

    pub fn count(&self) -> usize {
        self.centres.len()
    }

    /// Writes the nearest cluster of each row of `blocks`.
    pub fn assign(&self, blocks: ArrayView2<f32>, labels: &mut [u16]) {
        for (pack, labels) in self.project(blocks).iter().zip(labels.chunks_mut(PACK)) {
            labels.copy_from_slice(&self.nearest(pack)[..labels.len()]);
        }
    }

    fn project(&self, blocks: ArrayView2<f32>) -> Vec<Pack> {
        let count = blocks.nrows();
        let mut scores = Array2::zeros((COMPONENTS, count));
        multiply(scores.view_mut(), self.axes.view(), blocks.t());
        let mut packs = vec![[[0.0; PACK]; COMPONENTS]; count.div_ceil(PACK)];
        vectorized!(
            for (k, scores) in flat(&scores).chunks_exact(count).enumerate() {
                for (pack, scores) in packs.iter_mut().zip(scores.chunks(PACK)) {
                    pack[k]
                        .iter_mut()
                        .zip(scores)
                        .for_each(|(to, score)| *to = score - self.origin[k]);
                }
            }
        );
        packs
    }

    fn nearest(&self, pack: &Pack) -> [u16; PACK] {
        vectorized!(simd => nearest(simd, pack, &self.centres))
    }

    /// One round of Lloyd's algorithm. A cluster that lost all its points keeps its centre.
    fn recentre(&mut self, packs: &[Pack], count: usize) {
        let labels: Vec<_> = packs
            .par_iter()
            .with_min_len(4)
            .map(|pack| self.nearest(pack))
            .collect();
        let mut totals = vec![(0.0, [0.0; COMPONENTS]); self.centres.len()];
        for (index, &label) in labels.as_flattened()[..count].iter().enumerate() {
            let (members, sum) = &mut totals[usize::from(label)];
            *members += 1.0;
            sum.iter_mut()
                .zip(point(packs, index))
                .for_each(|(sum, value)| *sum += value);
        }
        for (centre, (members, sum)) in self.centres.iter_mut().zip(totals) {
            if members > 0.0 {
                *centre = sum.map(|sum| sum / members);
            }
        }
    }
}

#[inline(always)]
fn point(packs: &[Pack], index: usize) -> Point {
    std::array::from_fn(|k| packs[index / PACK][k][index % PACK])
}

/// Draws each centre with a chance in proportion to its squared distance from those before it.
fn seed(packs: &[Pack], count: usize, centres: usize) -> Vec<Point> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut gaps = vec![[0.0; PACK]; packs.len()];
    gaps.as_flattened_mut()[..count].fill(f32::INFINITY);
    let mut totals = vec![0.0; packs.len()];
    let mut chosen = vec![point(packs, random.random_range(0..count))];
    while chosen.len() < centres {
        let latest = chosen[chosen.len() - 1];
        vectorized!(
            for ((pack, gaps), total) in packs.iter().zip(&mut gaps).zip(&mut totals) {
                let mut distances = [0.0f32; PACK];
                for (scores, centre) in pack.iter().zip(latest) {
                    distances
                        .iter_mut()
                        .zip(scores)
                        .for_each(|(sum, score)| *sum += (score - centre).powi(2));
                }
                gaps.iter_mut()
                    .zip(distances)
                    .for_each(|(gap, new)| *gap = if new < *gap { new } else { *gap });
                *total = crate::simd::sum_pairs(gaps, gaps, |gap, _| gap);
            }
        );
        let mut draw = |weights: &[f32]| {
            let mut left = random.random::<f32>() * weights.iter().sum::<f32>();
            weights
                .iter()
                .position(|weight| {
                    left -= weight;
                    left < 0.0
                })
                .or_else(|| weights.iter().rposition(|&weight| weight > 0.0))
        };
        // Nothing is drawn once every point is a centre.
        let Some(index) = draw(&totals).and_then(|pack| Some(pack * PACK + draw(&gaps[pack])?))
        else {
            break;
        };
        chosen.push(point(packs, index));
    }
    chosen
}

#[inline(always)]
fn nearest<S: Simd>(simd: S, pack: &Pack, centres: &[Point]) -> [u16; PACK] {
    const VECTORS: usize = 4;
    let lanes = S::f32s::LEN;
    let mut labels = [0.0; PACK];
    for start in (0..PACK).step_by(VECTORS * lanes) {
        let mut best = [S::f32s::splat(simd, f32::NEG_INFINITY); VECTORS];
        let mut winner = [S::f32s::splat(simd, 0.0); VECTORS];
        // Two centres at once give enough independent sums to keep the multipliers busy.
        for first in (0..centres.len()).step_by(2) {
            let pair = [first, (first + 1).min(centres.len() - 1)];
            let mut scores = [[S::f32s::splat(simd, 0.0); VECTORS]; 2];
            for k in 0..COMPONENTS {
                for (scores, &index) in scores.iter_mut().zip(&pair) {
                    for (v, score) in scores.iter_mut().enumerate() {
                        let values =
                            S::f32s::from_slice(simd, &pack[k][start + v * lanes..][..lanes]);
                        *score = values.mul_add(centres[index][k], *score);
                    }
                }
            }
            for (scores, index) in scores.into_iter().zip(pair) {
                let centre = fearless_simd::f32x16::from_slice(simd, &centres[index]);
                let half_norm = 0.5 * (centre * centre).reduce_sum();
                for v in 0..VECTORS {
                    let score = scores[v] - half_norm;
                    winner[v] = score
                        .simd_gt(best[v])
                        .select(S::f32s::splat(simd, index as f32), winner[v]);
                    best[v] = best[v].max(score);
                }
            }
        }
        for (v, winner) in winner.iter().enumerate() {
            winner.store_slice(&mut labels[start + v * lanes..][..lanes]);
        }
    }
    labels.map(|label| label as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separate_groups_get_separate_labels() {
        let value = |(i, j): (usize, usize)| {
            f32::from(j == i % 5) * 10.0 + ((i * 7 + j) % 11) as f32 * 0.01
        };
        let samples = Array2::from_shape_fn((203, 20), value);
        let mut labels = vec![0; 203];
        Clusters::fit(samples.view(), 5, 3).assign(samples.view(), &mut labels);
        for i in 0..203 {
            assert!((0..5).all(|group| (labels[i] == labels[group]) == (i % 5 == group)));
        }
    }

    #[test]
    fn identical_samples_make_one_cluster() {
        assert_eq!(Clusters::fit(Array2::ones((9, 4)).view(), 8, 2).count(), 1);
    }
}
