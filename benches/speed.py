"""Time every feature beside its peer, through Rust, Python and the command line.

python benches/speed.py DATA [PART...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from skimage.metrics import structural_similarity
from skimage.restoration import denoise_nl_means

import despeckle
from common import (
    SCANNERS,
    best_times,
    duke_sets,
    duration,
    held_out_scans,
    opencv,
    opencv_multi,
    peak_megabytes,
    run_parts,
    table,
    white,
)
from despeckle import baselines, io, simulate
from despeckle._filters.registry import METHODS
from engines import engines, precision, products_per_pixel

ROOT = Path(__file__).parents[1]
PYTHON = [sys.executable, "-c"]
DESPECKLE = [sys.executable, "-m", "despeckle"]
RUST = ["cargo", "run", "--quiet", "--release", "--package", "despeckle-bench", "--"]
FIRST_CALLS = """
import sys, time, numpy
from despeckle import denoise_ultrasound
scan = numpy.load(sys.argv[1])
time.sleep(0.3)  # The threads of NumPy's BLAS spin for a while after it is imported.
for _ in range(6):
    start = time.perf_counter()
    denoise_ultrasound(scan)
    print(time.perf_counter() - start)
"""
#: Seconds beyond which an interface adds nothing worth timing.
SLOWEST = 2
OPENCV_LOOP = """
import sys, cv2
from pathlib import Path
Path(sys.argv[2]).mkdir()
for number, path in enumerate(Path(sys.argv[1]).rglob("*.png")):
    clean = cv2.fastNlMeansDenoising(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None, 15, 7, 17)
    cv2.imwrite(f"{sys.argv[2]}/{number}.png", clean)
"""


def command(*arguments):
    return partial(subprocess.run, arguments, check=True, stdout=subprocess.DEVNULL)


def each(denoise, images):
    return lambda: [denoise(image) for image in images]


def rust(*arguments, pixels=b""):
    return float(subprocess.check_output([*RUST, *map(str, arguments)], input=pixels, cwd=ROOT))


def contests(data):
    """The work, our call, the peer's name and its call."""
    auto, square, duke = despeckle.denoise_ultrasound, white(512), next(duke_sets(data))[0]
    plain, multi = "OpenCV NLM", ("OpenCV multi-frame NLM, 1 frame", partial(opencv_multi, duke))
    for scanner in SCANNERS:
        scans = held_out_scans(data, scanner)[:4]
        yield (
            f"`denoise_ultrasound`, 4 {scanner} scans",
            each(auto, scans),
            plain,
            each(opencv, scans),
        )
    tinted = [io.read(path).pixels for path in sorted(data.glob("ultrasound/carotid/*"))[:16:4]]
    greys = [cv2.cvtColor(scan, cv2.COLOR_RGB2GRAY) for scan in tinted]
    work = "`denoise_ultrasound`, the carotid scans as saved, in tinted RGB"
    yield work, each(auto, tinted), f"{plain} on their grey", each(opencv, greys)
    loop = io.read(data / "clips/lung.mp4").pixels[:40, ..., 0].copy()
    sweep = io.read(data / "sweeps/brain.tif").pixels
    for name, frames in (("lung loop", loop), ("brain sweep", sweep)):
        for neighbours in (0, 2):
            work = f"{name}, {len(frames)} frames, `neighbours={neighbours}`"
            yield work, partial(auto, frames, neighbours=neighbours), plain, each(opencv, frames)
    crop = held_out_scans(data, "breast")[0][150:278, 150:278].copy()
    for name, small in (("of a breast scan", crop), ("of white speckle", white(128))):
        work = f"`denoise_ultrasound`, 128 x 128 {name}"
        yield work, partial(auto, small), plain, partial(opencv, small)
    for name in ("denoise_oct", "mpca"):
        yield f"`{name}`, 5 Duke frames", partial(getattr(despeckle, name), duke), *multi
    for call in (despeckle.nlm, despeckle.obnlm, baselines.lee, baselines.kuan, baselines.frost):
        yield f"`{call.__name__}`", partial(call, square), plain, partial(opencv, square)
    peer = "scikit-image NLM", partial(denoise_nl_means, square.astype("f4"), 7, 8, 30.0)
    yield "`pcanet_nlm`", partial(despeckle.pcanet_nlm, square), *peer
    yield "`pcanet_nlm(components=8)`", partial(despeckle.pcanet_nlm, square, components=8), *peer
    pair, gaussian = (square, square.T.copy()), {"gaussian_weights": True}
    ssim = partial(structural_similarity, *pair, **gaussian)
    yield "`metrics.ssim`", partial(despeckle.metrics.ssim, *pair), "scikit-image", ssim


def races(data):
    def rows():
        for work, ours, name, peer in contests(data):
            one, all_, theirs = best_times(partial(_on_one_thread, ours), ours, peer, budget=2)
            times = duration(all_), name, duration(theirs)
            yield work, *times, f"{theirs / all_:.1f}", f"{one / all_:.2f}"

    header = ["work", "time", "peer", "its time", "times as fast", "gain over one thread"]
    table(f"Races ({despeckle.simd_level()})", header, rows())


def duke(data):
    def ratio(frames):
        ours, peer = partial(despeckle.denoise_oct, frames), partial(opencv_multi, frames)
        own, theirs = best_times(ours, peer, budget=2)
        return theirs / own

    ratios = [ratio(frames) for frames, _ in duke_sets(data)]
    row = [f"{value:.1f}" for value in np.quantile(ratios, (0, 0.5, 1))]
    table("`denoise_oct` over OpenCV, on each Duke set", ["least", "median", "most"], [row])


def live(data):
    """A real sweep, played to and fro: in a screen of 640 x 480, and cut to fill all of one."""
    sweep = io.read(data / "sweeps/brain.tif").pixels
    rows, columns = sweep.shape[1:]
    middle = sweep[:, rows // 4 : -rows // 4, columns // 3 : -columns // 3]
    feeds = {
        "a sector": np.stack([cv2.resize(frame, (640, 480)) for frame in sweep]),
        "all tissue": np.pad(middle, ((0, 0), (0, 480), (0, 640)), "reflect")[:, :480, :640].copy(),
    }

    def row(name, frames):
        feed, times = despeckle.Live(), []
        for frame in [*frames, *frames[-2:0:-1]] * 8:
            start = time.perf_counter()
            feed(frame)
            times.append(time.perf_counter() - start)
        return name, f"{1 / np.mean(times):.0f}", *map(duration, np.quantile(times, (0.5, 0.99)))

    header = ["640 x 480", "frames a second", "median latency", "99th percentile"]
    table("A live feed", header, (row(*feed) for feed in feeds.items()))


def first_call(data):
    with tempfile.TemporaryDirectory() as work:
        np.save(file := Path(work) / "in.npy", held_out_scans(data, "fetal")[0])
        runs = [subprocess.check_output([*PYTHON, FIRST_CALLS, file]).split() for _ in range(9)]
    first, *later = np.median(np.array(runs, float), axis=0)
    table("A fetal scan", ["first call", "later calls"], [map(duration, (first, np.median(later)))])


def _on_one_thread(call):
    cores, despeckle._core.checks._CORES = despeckle._core.checks._CORES, 1
    call()
    despeckle._core.checks._CORES = cores


def avx2(data):
    if despeckle.simd_level() != "avx512":
        return
    capped = os.environ | {"DESPECKLE_SIMD": "avx2"}
    subprocess.run([sys.executable, __file__, data, "races"], env=capped, check=True)


def bm3d(data):
    from bm3d import bm3d as peer  # For non-commercial use only, so not a dependency.

    image = white(512)
    ours, theirs = best_times(
        partial(despeckle.denoise_ultrasound, image), partial(peer, image, 50)
    )
    row = duration(ours), duration(theirs), f"{theirs / ours:.0f}"
    table("White speckle, 512 x 512", ["`denoise_ultrasound`", "BM3D", "times as fast"], [row])


def interfaces(data):
    methods = {method.name: method for method in METHODS}
    names = [*reversed(methods), "estimate_speckle", "tissue_mask", "register"]
    scan = held_out_scans(data, "breast")[1]

    def row(name, work):
        method = methods.get(name)
        modality = method.modalities[0] if method else None
        is_stack = name == "register" or (modality == "oct" and method.uses != "frame")
        call = getattr(despeckle, name, None) or getattr(baselines, name)
        yield f"`{name}`"
        for shape in ((128, 128), (480, 640), (1200, 1600)):
            if is_stack:
                pixels = simulate.oct_frames(seed=100, shape=shape).noisy
            else:
                pixels = np.pad(scan[100:], ((0, 1200), (0, 1600)), "wrap")[: shape[0], : shape[1]]
            pixels = np.ascontiguousarray(pixels)
            times = [rust(name, *(1, *pixels.shape)[-3:], pixels=pixels.tobytes())]
            if times[0] > SLOWEST:
                yield f"{times[0] * 1e3:.0f}"
                continue
            times += best_times(partial(call, pixels), budget=0.3)
            if method:
                np.save(work / "in.npy", pixels)
                choice = "auto" if method.is_automatic else name.replace("_", "-")
                files = work / "in.npy", "-o", work / "out.npy", "--overwrite"
                times += best_times(
                    command(*DESPECKLE, modality, *files, "--method", choice), budget=0
                )
            yield " / ".join(f"{seconds * 1e3:.{int(seconds < 0.01)}f}" for seconds in times)

    with tempfile.TemporaryDirectory() as work:
        header = ["feature", "128 x 128", "480 x 640", "1200 x 1600"]
        rows = (list(row(name, Path(work))) for name in names)
        table("Milliseconds through Rust / Python / the command line", header, rows)


def scaling(data):
    scan, duke = held_out_scans(data, "breast")[1][100:400, :450], next(duke_sets(data))[0]
    ultrasound, retina = despeckle.denoise_ultrasound, despeckle.denoise_oct
    cases = {
        "`denoise_ultrasound`, 0.5 to 5.4 million pixels": (ultrasound, scan, (2, 2), (5, 8)),
        "`denoise_ultrasound`, 10 to 100 frames": (ultrasound, scan, (10, 1, 1), (100, 1, 1)),
        "`denoise_oct`, 0.4 to 4 million pixels": (retina, duke[2], (1, 1), (5, 2)),
        "`denoise_oct`, 5 to 50 frames": (retina, duke[:, :256], (1, 1, 1), (10, 1, 1)),
        "`denoise_oct`, 30 to 300 frames": (retina, duke[:, :128, :450], (6, 1, 1), (60, 1, 1)),
    }

    def rows():
        for work, (denoise, image, *repeats) in cases.items():
            small, large = best_times(*(partial(denoise, np.tile(image, r)) for r in repeats))
            yield work, duration(small), duration(large), f"{large / small:.1f}"

    table("Ten times the work", ["work", "small", "large", "times as long"], rows())


def memory(data):
    scan, duke = held_out_scans(data, "breast")[1][100:400, :450], next(duke_sets(data))[0]
    large, cine = np.tile(scan, (14, 10))[:4096, :4096], np.tile(scan, (2, 2))[:480, :640]
    retina = np.pad(duke, ((0, 0), (0, 46), (0, 0)), "reflect")[..., :768]
    cases = [("denoise_ultrasound", large), ("denoise_ultrasound", white(4096))]
    cases += [(name, large) for name in ("denoise_oct", "nlm", "obnlm", "pcanet_nlm", "mpca")]
    cases += [("denoise_ultrasound", np.tile(cine, (count, 1, 1))) for count in (100, 1000)]
    cases += [("denoise_oct", np.resize(retina, (count, 496, 768))) for count in (32, 256)]

    def rows(file):
        for name, pixels in cases:
            np.save(file, pixels)
            load = (
                f"import numpy, despeckle; f = despeckle.{name}; image = numpy.load({str(file)!r})"
            )
            copy, call = (peak_megabytes([*PYTHON, f"{load}; {c}"]) for c in ("+image", "f(image)"))
            whole = ""
            if name.startswith("denoise"):
                files = file, "-o", file.with_stem("out"), "--overwrite"
                whole = f"{peak_megabytes([*DESPECKLE, name.removeprefix('denoise_'), *files]):.0f}"
            yield f"`{name}`", " x ".join(map(str, pixels.shape)), f"{call - copy:.0f}", whole

    with tempfile.TemporaryDirectory() as work:
        header = ["call", "input", "beyond input and output", "the whole command"]
        table("Peak memory in MB", header, rows(Path(work) / "in.npy"))


def commands(data):
    def folder(*arguments):
        shutil.rmtree(output, ignore_errors=True)
        command(*arguments)()

    def train():
        despeckle.PCANet.fit(sorted(scans.rglob("*.png")))

    with tempfile.TemporaryDirectory() as work:
        scans, output = data / "ultrasound", Path(work) / "out"
        numpy = "`import numpy`", command(*PYTHON, "import numpy")
        loop = "OpenCV read, NLM, write", partial(folder, *PYTHON, OPENCV_LOOP, scans, output)
        images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in scans.rglob("*.png")]
        pairs = [
            ("`import despeckle`", command(*PYTHON, "import despeckle"), *numpy),
            (
                "the same, with a denoiser",
                command(*PYTHON, "from despeckle import denoise_oct"),
                *numpy,
            ),
            ("`despeckle --help`", command(*DESPECKLE, "--help"), *numpy),
            (
                f"`despeckle ultrasound`, {len(images)} PNG",
                partial(folder, *DESPECKLE, "ultrasound", scans, "-o", output),
                *loop,
            ),
            ("`PCANet.fit` on the same", train, "OpenCV NLM", each(opencv, images)),
        ]

        def rows():
            for work, ours, name, peer in pairs:
                ours, theirs = best_times(ours, peer, budget=2)
                yield work, duration(ours), name, duration(theirs), f"{ours / theirs:.2f}"

        table("Whole commands", ["work", "time", "peer", "its time", "times as long"], rows())


def peak(data):
    """Only the products of the equations count, with each pair of pixels weighed once."""
    image, pairs, features = white(512), 144, 49 * (12 + 144)
    weigh = 2 * 7 + 4  # The separable patch sum, and the sums of both pixels.
    per_pixel = {
        "PCANet.transform": (despeckle.PCANet.default().transform, features),
        "pcanet_nlm": (despeckle.pcanet_nlm, 2 * (features + pairs * (144 + weigh))),
        "nlm": (despeckle.nlm, pairs * (1 + weigh)),
        "denoise_ultrasound": (despeckle.denoise_ultrasound, products_per_pixel("ultrasound")),
        "dncnn": (baselines.dncnn, products_per_pixel("dncnn")),
    }
    limits = {numbers: rust(numbers) for numbers in ("floats", "integers")}
    in_integers = ("denoise_ultrasound", "dncnn") if despeckle.simd_level() != "neon" else ()

    def rows():
        for name, (call, count) in per_pixel.items():
            rate = count * image.size / best_times(partial(call, image))[0]
            numbers = "integers" if name in in_integers else "floats"
            limit = f"{limits[numbers] / 1e9:.0f} in {numbers}"
            yield f"`{name}`", f"{rate / 1e9:.0f}", limit, f"{rate / limits[numbers]:.0%}"

    header = ["white speckle, 512 x 512", "G multiply-adds a second", "the CPU's peak", "share"]
    table("Share of the peak", header, rows())


if __name__ == "__main__":
    parts = [races, duke, avx2, engines, precision, live, first_call, bm3d]
    run_parts([*parts, interfaces, scaling, memory, commands, peak], __doc__)
