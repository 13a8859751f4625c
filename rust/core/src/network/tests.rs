use fearless_simd::{Simd, prelude::*};
use ndarray::{Array2, Array3, Array4, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::block::{LANES, Line, Scratch, TILES};
use super::design::Action;
use super::file::widened;
use super::matrices::Matrices;
use super::product::Product;
use super::*;

/// The definition: whole planes of (channels, rows, columns), with zeros outside the cells.
fn plain(network: &Network, frames: [&Plane; 3], cells: &Array2<bool>) -> Plane {
    let (weights, (rows, columns)) = (&network.0.weights, frames[0].dim());
    let first = weights.design().first_level();
    let shape = |channels: usize, level: usize| {
        (
            channels,
            (16 * cells.nrows()) >> level,
            (16 * cells.ncols()) >> level,
        )
    };
    let masked = |mut planes: Array3<f32>, level: usize| {
        planes.indexed_iter_mut().for_each(|((_, y, x), value)| {
            *value *= f32::from(cells[((y << level) / 16, (x << level) / 16)])
        });
        planes
    };
    let input = Array3::from_shape_fn(
        shape(if first > 0 { 12 } else { 1 }, first),
        |(channel, y, x)| {
            let place = ((y << first) + channel / 2 % 2, (x << first) + channel % 2);
            let at = |frame: usize| frames[frame].get(place).copied().unwrap_or(0.0);
            if channel < 4 {
                at(0)
            } else {
                at(channel / 4) - at(0)
            }
        },
    );
    let mut outputs = vec![masked(input, first)];
    for (step, tensor) in weights.steps() {
        let (weights, input) = (
            Array4::from_shape_vec(step.shape(), widened(tensor)).unwrap(),
            &outputs[outputs.len() - 1],
        );
        let mut output = Array3::zeros(shape(step.outputs, step.level));
        let (_, height, width) = output.dim();
        let mut padded = Array3::zeros((step.inputs, input.dim().1 + 2, input.dim().2 + 2));
        let inside = s![.., 1..=input.dim().1, 1..=input.dim().2];
        padded.slice_mut(inside).assign(input);
        for ((to, from, y, x), &weight) in weights.indexed_iter() {
            match step.action {
                Action::Convolve { .. } => output
                    .slice_mut(s![to, .., ..])
                    .scaled_add(weight, &padded.slice(s![from, y..y + height, x..x + width])),
                Action::Halve => output
                    .slice_mut(s![to, .., ..])
                    .scaled_add(weight, &input.slice(s![from, y..;2, x..;2])),
                Action::Double => output
                    .slice_mut(s![to / 4, to / 2 % 2..;2, to % 2..;2])
                    .scaled_add(weight, &input.slice(s![from, .., ..])),
            }
        }
        if step.action == (Action::Convolve { relu: true }) {
            output.mapv_inplace(|value: f32| value.max(0.0));
        }
        if let Some(back) = step.adds {
            output += &outputs[outputs.len() - back];
        }
        outputs.push(masked(output, step.level));
    }
    let last = &outputs[outputs.len() - 1];
    Plane::from_shape_fn((rows, columns), |(y, x)| {
        match (cells[(y / 16, x / 16)], first) {
            (false, _) => frames[0][(y, x)],
            (true, 0) => frames[0][(y, x)] - last[(0, y, x)],
            (true, _) => last[(2 * (y % 2) + x % 2, y / 2, x / 2)],
        }
    })
}

#[test]
fn tiles_equal_whole_planes_whichever_cells_are_skipped() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (network, shape, share, has_sides) in [
        (Network::ultrasound(), (1, 1), 1.0, false),
        (Network::ultrasound(), (77, 213), 1.0, false),
        (Network::ultrasound(), (150, 99), 0.6, true),
        (Network::ultrasound(), (700, 19), 0.3, true),
        (Network::ultrasound(), (40, 40), 0.0, false),
        (Network::dncnn(), (23, 50), 0.7, false),
    ] {
        let [frame, before, after] =
            [(); 3].map(|()| Plane::from_shape_simple_fn(shape, || random.random()));
        let cells =
            Array2::from_shape_simple_fn((shape.0.div_ceil(16), shape.1.div_ceil(16)), || {
                random.random_bool(share)
            });
        let wanted =
            Array2::from_shape_fn(shape, |(y, x)| cells[(y / 16, x / 16)] && (y + x) % 16 == 0);
        let sides = has_sides.then_some([&before, &after]);
        let [before, after] = sides.unwrap_or([&frame; 2]);

        let expected = plain(&network, [&frame, before, after], &cells);
        for (precision, limit) in [(Precision::Floats, 1e-4), (Precision::Integers, 1e-3)] {
            let (mut result, weights) = (frame.clone(), &network.0.weights);
            let pixels = pixels::Pixels::new(weights.design(), &mut result, sides, 0..shape.1);
            let (layers, cells) = (layers::of(weights, precision), Cells::covering(&wanted));
            flow::run(&layers, &pixels, &cells, &Monitor::default(), 1.0).unwrap();
            let errors = (result - &expected).abs();
            assert!(
                errors.iter().all(|&error| error < limit),
                "{shape:?} {precision:?}"
            );
        }
    }
}

/// `values` of (tiles, inputs) times `weights` of (inputs, 64), `TALL` tiles at a time.
#[inline(always)]
fn product<S: Simd, const TALL: usize, const WIDE: usize>(
    simd: S,
    (values, weights): (&Plane, &Plane),
    precision: Precision,
) -> Plane {
    let lines = |plane: &Plane| {
        Array2::from_shape_fn((plane.ncols() / LANES, plane.nrows()), |(group, row)| {
            Line(std::array::from_fn(|lane| {
                plane[(row, group * LANES + lane)]
            }))
        })
    };
    let sways = weights
        .map_axis(Axis(1), |row| row.dot(&row).sqrt())
        .to_vec();
    let mut matrices = Matrices::zeros(1, &sways, weights.ncols(), precision);
    for (group, panel) in lines(weights).rows().into_iter().enumerate() {
        matrices.set_panel(simd, 0, group, &panel.to_vec());
    }
    let (lines, mut scratch) = (lines(values), Scratch::default());
    let (size, words) = ((values.ncols(), TILES), scratch.parts(0).2);
    let mut result = Plane::zeros((TILES, weights.ncols()));
    Product::new(simd, &matrices, size, words, |group, tile| {
        &lines[(group, tile)]
    })
    .in_parts::<S, TALL, WIDE>(simd, 0, |(group, tile, lane), sums| {
        for (at, &sum) in sums.as_slice().iter().enumerate() {
            result[(tile, group * LANES + lane + at)] = sum;
        }
    });
    result
}

/// Each instruction set has its own shape of product, and all must work on any CPU.
#[test]
fn every_shape_of_product_gives_the_same_bits() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let [values, weights] = [(TILES, 48), (48, 64)]
        .map(|shape| Plane::from_shape_simple_fn(shape, || random.random_range(-1.0..1.0)));
    for (precision, limit) in [(Precision::Floats, 1e-5), (Precision::Integers, 2e-3)] {
        let sides = (&values, &weights);
        let (tall, short) = vectorized!(simd => (
            product::<_, 12, 4>(simd, sides, precision),
            product::<_, 2, 4>(simd, sides, precision),
        ));
        assert_eq!(tall, short);
        let errors = (tall - values.dot(&weights)).abs();
        assert!(errors.iter().all(|&error| error < limit), "{precision:?}");
    }
}

/// A sum is greatest where the values and the weights point the same way.
#[test]
fn no_sum_of_integers_overflows() {
    for (inputs, used, size) in [
        (16, 1, 1.0),
        (16, 4, -1e9),
        (96, 96, 1e-9),
        (1024, 1024, 3.0),
    ] {
        let value = |input: usize| if input < used { size } else { 0.0 };
        let values = Plane::from_shape_fn((TILES, inputs), |(_, input)| value(input));
        let weights = Plane::from_shape_fn((inputs, 64), |(input, _)| {
            value(input).signum() * f32::from(input < used)
        });
        let sides = (&values, &weights);
        let sums = vectorized!(simd => product::<_, 6, 4>(simd, sides, Precision::Integers));
        let expected = used as f32 * f32::abs(size);
        assert!(
            sums.iter().all(|sum| (sum / expected - 1.0).abs() < 1e-3),
            "{inputs} {used}"
        );
    }
}

#[test]
fn strips_equal_the_whole_frame() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for (network, shape) in [(Network::oct(), (20, 5301)), (Network::dncnn(), (3, 2561))] {
        let (design, cells) = (network.0.weights.design(), Cells::all(shape));
        let layers = layers::of(&network.0.weights, Precision::Floats);
        let [mut whole, side] =
            [(); 2].map(|()| Plane::from_shape_simple_fn(shape, || random.random()));
        let mut runs = 0;
        let mut run = |frame: &mut Plane, seen, changed| {
            runs += 1;
            let pixels = pixels::Pixels::new(design, frame, Some([&side; 2]), changed);
            flow::run(
                &layers,
                &pixels,
                &cells.within(seen),
                &Monitor::default(),
                1.0,
            )
        };
        let mut in_strips = whole.clone();
        strips::each(&mut in_strips, design.reach(), &mut run).unwrap();
        run(&mut whole, 0..shape.1, 0..shape.1).unwrap();
        assert!(runs > 2 && (whole - in_strips).abs().iter().all(|&error| error < 1e-5));
    }
}
