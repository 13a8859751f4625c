"""The core's network against its definition in NumPy, and the weights file."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from despeckle import Network, PCANet, baselines, denoise_oct, denoise_ultrasound, simulate
from processes import both_ways

VERSION_1 = Path(__file__).parents[2] / "rust/core/tests/api/version1.safetensors"


def parts(network):
    contents = bytes(network)
    start = 8 + int.from_bytes(contents[:8], "little")
    return json.loads(contents[8:start]), contents[start:]


def joined(header, values):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + values


def weights_of(network):
    header, values = parts(network)
    return {
        name.removesuffix(".weight"): np.frombuffer(values[slice(*entry["data_offsets"])], "<f2")
        .reshape(entry["shape"])
        .astype(float)
        for name, entry in header.items()
        if name != "__metadata__"
    }


def convolve(planes, weights, stride=1):
    size, margin = weights.shape[-1], (weights.shape[-1] - 1) // 2
    padded = np.pad(planes, ((0, 0), (margin, margin), (margin, margin)))
    windows = sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]
    return np.tensordot(weights, windows, ((1, 2, 3), (0, 3, 4)))


def spread(planes):
    _, rows, columns = planes.shape
    squares = planes.reshape(-1, 2, 2, rows, columns).transpose(0, 3, 1, 4, 2)
    return squares.reshape(-1, 2 * rows, 2 * columns)


def unet(weights, frames):
    def stage(name, planes):
        for block in sorted({key.rsplit(".", 1)[0] for key in weights if key.startswith(name)}):
            hidden = convolve(planes, weights[f"{block}.first"]).clip(0)
            planes = planes + convolve(hidden, weights[f"{block}.second"])
        return planes

    def level(index, planes):
        planes = stage(f"encode.{index}.", planes)
        if f"down.{index}" not in weights:
            return planes
        coarse = level(index + 1, convolve(planes, weights[f"down.{index}"], 2))
        return stage(f"decode.{index}.", planes + spread(convolve(coarse, weights[f"up.{index}"])))

    frames = [frames[0], frames[1] - frames[0], frames[2] - frames[0]]
    planes = np.stack([frame[y::2, x::2] for frame in frames for y in (0, 1) for x in (0, 1)])
    return spread(convolve(level(0, convolve(planes, weights["head"])), weights["tail"]))[0]


def dncnn(weights, frames):
    planes = frames[:1]
    for index in range(len(weights)):
        planes = convolve(planes.clip(0), weights[f"layers.{index}"])
    return frames[0] - planes[0]


def by_definition(run, network, frames):
    (rows, columns), black = frames[0].shape, frames[0].min()
    padded = np.pad(np.array(frames) - black, ((0, 0), (0, -rows % 16), (0, -columns % 16)))
    clean = run(weights_of(network), padded)[:rows, :columns] + black
    return clean.clip(black, frames[0].max())


def scan(shape, seed=20):
    return simulate.bmode(seed=seed, shape=shape).noisy.astype(float)


@pytest.mark.parametrize("shape", [(64, 64), (83, 117), (700, 50)])
@pytest.mark.parametrize("model", [Network.default(), Network.load(VERSION_1)], ids=repr)
def test_a_lone_frame_equals_the_definition(shape, model):
    image = scan(shape)
    expected = by_definition(unet, model, [image] * 3)
    assert_allclose(both_ways(partial(denoise_ultrasound, image, model=model)), expected, atol=0.01)


def test_neighbours_equal_the_definition():
    # Turning a frame of plain tissue round gives new speckle, and keeps its levels.
    middle = simulate.scan_bmode(np.zeros((48, 70)), seed=21).noisy.astype(float)
    frames = np.stack([middle[::-1], middle, middle[::-1, ::-1]])
    expected = by_definition(unet, Network.default(), frames[[1, 0, 2]])
    assert abs(denoise_ultrasound(frames, neighbours=1)[1] - expected).mean() < 0.3
    assert abs(denoise_ultrasound(frames, neighbours=0)[1] - expected).mean() > 0.6


def test_dncnn_equals_the_definition():
    image = simulate.shapes(sigma=3, seed=20, shape=(37, 52)).noisy.astype(float)
    expected = by_definition(dncnn, Network.dncnn(), [image])
    assert_allclose(both_ways(partial(baselines.dncnn, image)), expected, atol=0.02)


def test_a_far_part_of_a_large_frame_equals_its_own_crop():
    image = np.tile(scan((256, 256)), (6, 5))
    whole, part = (
        both_ways(partial(denoise_ultrasound, each)) for each in (image, image[768:1280, 512:1024])
    )
    assert_allclose(whole[912:1136, 656:880], part[144:-144, 144:-144], atol=0.01)


@pytest.mark.parametrize("denoise", [denoise_ultrasound, denoise_oct, baselines.dncnn])
def test_a_model_is_taken_as_an_object_or_a_path(denoise, tmp_path):
    image, model = scan((40, 50)), Network.load(VERSION_1)
    model.save(tmp_path / "own.safetensors")
    result = denoise(image, model=tmp_path / "own.safetensors")
    assert_array_equal(result, denoise(image, model=pickle.loads(pickle.dumps(model))))
    assert (result != denoise(image)).any()
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "own.safetensors")
    with pytest.raises(TypeError, match="model must be a Network"):
        denoise(image, model=3)


def test_a_bank_is_pointed_to_pcanet_nlm(tmp_path):
    PCANet.default().save(tmp_path / "bank")
    for bank in (PCANet.default(), tmp_path / "bank"):
        with pytest.raises((TypeError, ValueError), match="pcanet_nlm"):
            denoise_ultrasound(scan((40, 50)), model=bank)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("version", "2", 'format version "2"'),
        ("format", "pt", "does not name it as a network"),
        ("design", "resnet", "no design"),
        ("widths", "16,1600000", "no design"),
        ("widths", "16,32", "is not float16 of shape"),
        ("blocks", "1,2", "tensors for"),
        ("crc32", "00000000", "checksum"),
    ],
)
def test_altered_metadata_is_refused(key, value, cause):
    header, values = parts(Network.load(VERSION_1))
    header["__metadata__"][key] = value
    with pytest.raises(ValueError, match=cause):
        Network.from_bytes(joined(header, values))


def test_a_damaged_file_is_refused_by_name(tmp_path):
    whole = VERSION_1.read_bytes()
    flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
    for contents in (b"", b"text", whole[:100], whole[:-2], whole + b"\0", flipped):
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(ValueError, match=r"bad: not a usable despeckle model"):
            Network.load(tmp_path / "bad")
