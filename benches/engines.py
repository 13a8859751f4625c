"""The network beside the engines that could run it instead. Parts of speed.py."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import despeckle
from common import SCANNERS, best_times, duke_sets, duration, held_out_scans, table, white
from despeckle import baselines

SHAPE = (544, 800)
NETWORKS = {"ultrasound": despeckle.Network.default, "dncnn": despeckle.Network.dncnn}
RUN_PICKLED = """
import pickle, sys
pickle.dump([call() for call in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def in_onnx_runtime(module, frames):
    import onnxruntime
    import torch

    with tempfile.TemporaryDirectory() as work:
        path = Path(work) / "network.onnx"
        torch.onnx.export(module, (frames,), path, external_data=False, verbose=False)
        options = onnxruntime.SessionOptions()
        # Its idle threads would spin while the others are timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options)
    return partial(session.run, None, {session.get_inputs()[0].name: frames.numpy()})


def in_pytorch(module, frames, dtype):
    import torch

    layout = {"dtype": dtype, "memory_format": torch.channels_last}
    return partial(torch.inference_mode()(module.to(**layout)), frames.to(**layout))


def engines(data):
    """Our whole call, on a frame that is all tissue, against the others' bare network."""
    import torch

    from despeckle.torch import to_module

    image = white(SHAPE[1])[: SHAPE[0]]
    frames = torch.tensor(image / np.float32(255)).expand(1, 3, *SHAPE).contiguous()
    # Without instructions for it, bfloat16 is emulated and many times slower.
    dtypes = [torch.float32, *[torch.bfloat16] * torch.ops.mkldnn._is_mkldnn_bf16_supported()]
    ours = {
        "ultrasound": partial(despeckle.denoise_ultrasound, image, screen=False),
        "dncnn": partial(baselines.dncnn, image),
    }

    def rows():
        for name, call in ours.items():
            network = NETWORKS[name]()
            peers = {"ONNX Runtime": in_onnx_runtime(to_module(network).eval(), frames)}
            for dtype in dtypes:
                label = f"PyTorch, {str(dtype).removeprefix('torch.')}"
                peers[label] = in_pytorch(to_module(network), frames, dtype)
            for peer, other in peers.items():
                own, theirs = best_times(call, other, budget=3)
                times = duration(own), peer, duration(theirs)
                yield f"`{call.func.__name__}`", *times, f"{theirs / own:.1f}"

    header = ["call", "time", "engine", "its time", "times as fast"]
    table(f"The network, {SHAPE[1]} x {SHAPE[0]}", header, rows())


def precision(data):
    """This CPU's kernels against the baseline's, which multiply in floats."""
    scans = [scan for scanner in SCANNERS for scan in held_out_scans(data, scanner)[:4]]
    cases = {
        "16 real scans": (despeckle.denoise_ultrasound, scans),
        "white speckle": (despeckle.denoise_ultrasound, [white(512)]),
        "5 Duke frames": (despeckle.denoise_oct, [next(duke_sets(data))[0]]),
        "white speckle, 256 x 256": (baselines.dncnn, [white(256)]),
    }

    def row(name, denoise, images):
        calls = [partial(denoise, image.astype(np.float32)) for image in images]
        exact = subprocess.check_output(
            [sys.executable, "-c", RUN_PICKLED],
            input=pickle.dumps(calls),
            env=os.environ | {"DESPECKLE_SIMD": "baseline"},
        )
        pairs = zip(calls, pickle.loads(exact), strict=True)
        errors = np.concatenate([abs(call() - floats).ravel() for call, floats in pairs])
        return f"`{denoise.__name__}`", name, f"{errors.mean():.3f}", f"{errors.max():.2f}"

    header = ["call", "input", "mean", "greatest"]
    rows = (row(name, *case) for name, case in cases.items())
    table("Grey levels of 255 between integers and floats", header, rows)


def products_per_pixel(name):
    """The multiply-adds that the kernels do: Winograd's method needs a quarter for 3 x 3."""
    import torch

    from despeckle.torch import to_module

    module, side, counts = to_module(NETWORKS[name]()), 32, []

    def count(layer, inputs, output):
        share = 1 / 4 if layer.kernel_size == (3, 3) else 1
        counts.append(share * layer.weight.numel() * output[0, 0].numel() / side**2)

    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(count)
    module(torch.zeros(1, 3, side, side))
    return sum(counts)
