//! Dense linear algebra on row-major arrays. All of faer's use is here, and all of it is sequential.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::{evd, matmul};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The view must be contiguous in either order, as a transposed or row-sliced array is.
fn matrix<'a>(view: ArrayView2<'a, f32>) -> MatRef<'a, f32> {
    let (rows, columns) = view.dim();
    let values = view.to_slice_memory_order().expect("a contiguous matrix");
    if view.is_standard_layout() {
        MatRef::from_row_major_slice(values, rows, columns)
    } else {
        MatRef::from_column_major_slice(values, rows, columns)
    }
}

fn matrix_mut<'a>(view: ArrayViewMut2<'a, f32>) -> MatMut<'a, f32> {
    let (rows, columns) = view.dim();
    MatMut::from_row_major_slice_mut(
        view.into_slice().expect("a row-major matrix"),
        rows,
        columns,
    )
}

/// `target = a · b`
pub(crate) fn multiply(target: ArrayViewMut2<f32>, a: ArrayView2<f32>, b: ArrayView2<f32>) {
    matmul::matmul(
        matrix_mut(target),
        Accum::Replace,
        matrix(a),
        matrix(b),
        1.0,
        Par::Seq,
    );
}

/// Eigenvalues of a symmetric matrix from the largest down, and its eigenvectors as rows.
///
/// Each vector's largest entry is positive. A matrix that is not finite gets zeros and the identity.
pub(crate) fn eigen(symmetric: ArrayView2<f64>) -> (Vec<f64>, Array2<f32>) {
    let size = symmetric.nrows();
    let input = Mat::from_fn(size, size, |i, j| symmetric[[i, j]]);
    let (mut values, mut vectors) = (faer::diag::Diag::zeros(size), Mat::zeros(size, size));
    let wanted = evd::ComputeEigenvectors::Yes;
    let scratch = evd::self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, Default::default());
    let solved = evd::self_adjoint_evd(
        input.as_ref(),
        values.as_mut(),
        Some(vectors.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    );
    if solved.is_err() {
        return (vec![0.0; size], Array2::eye(size));
    }
    let mut axes = Array2::from_shape_fn((size, size), |(k, i)| vectors[(i, size - 1 - k)] as f32);
    for mut axis in axes.rows_mut() {
        let peak = axis.fold(
            0.0f32,
            |peak, &v| if v.abs() > peak.abs() { v } else { peak },
        );
        axis *= peak.signum();
    }
    ((0..size).rev().map(|k| values[k]).collect(), axes)
}

/// Close to the first `count` rows that [`eigen`] gives, by subspace iteration.
///
/// For a large matrix that is far cheaper. Rows whose eigenvalues are nearly equal stay mixed.
pub(crate) fn leading_axes(symmetric: ArrayView2<f64>, count: usize) -> Array2<f32> {
    const ROUNDS: usize = 6;
    let (size, width) = (symmetric.nrows(), 2 * count);
    if size <= 2 * width {
        return eigen(symmetric).1.slice_move(s![..count, ..]);
    }
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let matrix = Mat::from_fn(size, size, |i, j| symmetric[[i, j]]);
    let mut basis = Mat::from_fn(size, width, |_, _| random.random_range(-1.0..1.0));
    for _ in 0..ROUNDS {
        basis = (&matrix * &basis).qr().compute_thin_Q();
    }
    let small = basis.transpose() * (&matrix * &basis);
    let (_, turn) = eigen(Array2::from_shape_fn((width, width), |at| small[at]).view());
    let basis = Array2::from_shape_fn((width, size), |(k, i)| basis[(i, k)] as f32);
    turn.slice(s![..count, ..]).dot(&basis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leading_axes_match_the_full_decomposition() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for rank in [0, 3, 200] {
            let samples = Array2::from_shape_fn((rank, 90), |(k, _)| {
                0.7f64.powi(k as i32) * random.random_range(-1.0..1.0)
            });
            let scatter = samples.t().dot(&samples);
            let (leading, all) = (leading_axes(scatter.view(), 8), eigen(scatter.view()).1);
            assert!(leading.iter().all(|value| value.is_finite()));
            for k in 0..rank.min(8) {
                assert!(leading.row(k).dot(&all.row(k)).abs() > 0.9999, "{rank} {k}");
            }
        }
    }
}
