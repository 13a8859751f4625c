//! `despeckle-bench NAME FRAMES ROWS COLUMNS < BYTES` prints a feature's best time in seconds.
//! `despeckle-bench floats` or `integers` prints the multiply-adds a second that all cores reach.

use std::error::Error;
use std::hint::black_box;
use std::io::Read;
use std::time::Instant;

use despeckle::baselines as local;
use despeckle::ndarray::Array3;
use despeckle::{Denoiser, Display, Filter, Registration, mpca, nonlocal, pcanet};
use fearless_simd::{Level, dispatch, prelude::*};

fn filter(name: &str) -> Option<Box<dyn Filter>> {
    Some(match name {
        "denoise_ultrasound" => Box::new(Denoiser::ultrasound()),
        "denoise_oct" => Box::new(Denoiser::oct()),
        "nlm" => Box::new(nonlocal::Nlm::default()),
        "obnlm" => Box::new(nonlocal::Obnlm::default()),
        "pcanet_nlm" => Box::new(pcanet::PcanetNlm::default()),
        "mpca" => Box::new(mpca::Mpca::default()),
        "lee" => Box::new(local::Lee::default()),
        "kuan" => Box::new(local::Kuan::default()),
        "frost" => Box::new(local::Frost::default()),
        "srad" => Box::new(local::Srad::default()),
        "squeeze_box" => Box::new(local::SqueezeBox::default()),
        "nlmls" => Box::new(local::Nlmls::default()),
        "complex_diffusion" => Box::new(local::ComplexDiffusion::default()),
        "bayesian" => Box::new(local::Bayesian::default()),
        "frame_average" => Box::new(local::FrameAverage::default()),
        "multiframe_wavelet" => Box::new(local::MultiframeWavelet::default()),
        "registered_average" => Box::new(local::RegisteredAverage::default()),
        "dncnn" => Box::new(local::Dncnn::default()),
        "pnlm" => Box::new(local::Pnlm::default()),
        "msbtd" => Box::new(local::Msbtd::default()),
        _ => return None,
    })
}

/// The best of as many runs as fit in half a second, and at least two.
fn best_time(mut work: impl FnMut() -> despeckle::Result<()>) -> despeckle::Result<f64> {
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.len() < 2 || begun.elapsed().as_secs_f64() < 0.5 {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}

const STEPS: usize = 10_000_000;

/// Returns how many multiply-adds it did, in enough separate chains to fill the pipelines.
#[inline(always)]
fn in_floats<S: Simd>(simd: S) -> usize {
    let factor = S::f32s::splat(simd, black_box(0.5));
    let mut chains = black_box([factor; 12]);
    for _ in 0..STEPS {
        for chain in &mut chains {
            *chain = chain.mul_add(factor, factor);
        }
    }
    black_box(chains).len() * STEPS * S::f32s::LEN
}

/// The same for pairs of 16-bit integers.
#[inline(always)]
fn in_integers<S: Simd>(simd: S) -> usize {
    let factor = S::i16s::splat(simd, black_box(3));
    let mut chains = black_box([S::i32s::splat(simd, 1); 12]);
    for _ in 0..STEPS {
        for chain in &mut chains {
            *chain += factor.pairwise_dot_product(chain.bitcast::<S::i16s>());
        }
    }
    black_box(chains).len() * STEPS * S::i16s::LEN
}

fn peak(numbers: &str) -> despeckle::Result<f64> {
    let mut count = 0;
    let seconds = best_time(|| {
        let counts = rayon::broadcast(|_| match numbers {
            "integers" => dispatch!(Level::new(), simd => in_integers(simd)),
            _ => dispatch!(Level::new(), simd => in_floats(simd)),
        });
        count = counts.iter().sum();
        Ok(())
    })?;
    Ok(count as f64 / seconds)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, frames, rows, columns] = &arguments[..] else {
        println!("{}", peak(&arguments.concat())?);
        return Ok(());
    };
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let image = Array3::from_shape_vec((frames.parse()?, rows.parse()?, columns.parse()?), bytes)?;
    let seconds = match (name.as_str(), filter(name)) {
        (_, Some(filter)) => best_time(|| (&&*filter).apply(image.view()).map(drop)),
        ("estimate_speckle", _) => {
            best_time(|| despeckle::estimate_speckle(image.view(), Display::Auto, true).map(drop))
        }
        ("tissue_mask", _) => best_time(|| despeckle::screen::tissue_mask(image.view()).map(drop)),
        ("register", _) => best_time(|| Registration::of(image.view(), None).map(drop)),
        _ => return Err(format!("no feature named {name}").into()),
    };
    println!("{}", seconds?);
    Ok(())
}
