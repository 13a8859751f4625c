from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose
from pydicom import examples

from despeckle import Network, baselines, denoise_ultrasound, simulate
from despeckle.torch import Despeckle, to_module, to_network
from processes import ROUNDING, both_ways

SCANS = np.stack([simulate.bmode(seed=seed, shape=(83, 117)).noisy for seed in (50, 51)])
BATCH = torch.tensor(SCANS[:, None] / 255, dtype=torch.float32)


@pytest.mark.parametrize("strength", [0, 0.4, 1])
def test_a_batch_matches_the_core(strength):
    expected = both_ways(partial(denoise_ultrasound, SCANS / 255, screen=False, strength=strength))
    assert_allclose(Despeckle(strength=strength)(BATCH)[:, 0], expected, atol=1e-4)


def test_a_real_screen_matches_within_a_grey_level():
    screen = np.pad(examples.jpeg2k.pixel_array[110:330, 110:500].min(axis=-1), 40)
    result = Despeckle()(torch.tensor(screen))
    assert result.dtype == torch.uint8
    assert abs(result.numpy() * 1.0 - denoise_ultrasound(screen, screen=False)).mean() < 1


def test_dncnn_matches_the_core():
    result = Despeckle(model=Network.dncnn())(BATCH[0, 0])
    assert_allclose(result, both_ways(partial(baselines.dncnn, SCANS[0] / 255)), atol=2e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int16])
def test_the_dtype_and_scale_are_kept(dtype):
    result = Despeckle()((255 * BATCH - 100).to(dtype))
    assert result.dtype == dtype
    assert (result.float() + 100 - 255 * Despeckle()(BATCH)).abs().mean() < 0.5


def test_a_blank_picture_stays_and_gradients_pass():
    batch = torch.cat([BATCH, torch.full_like(BATCH[:1], 0.3)]).requires_grad_()
    result = Despeckle()(batch)
    result.sum().backward()
    assert torch.equal(result[2], batch[2]) and batch.grad.isfinite().all() and batch.grad[0].any()
    assert not any(weight.requires_grad for weight in Despeckle().parameters())


def test_bad_input_is_refused():
    for images, cause in [
        (SCANS, "must be a tensor"),
        (BATCH > 0.5, "integers or floats"),
        (BATCH[0, 0, 0], "rows, columns"),
        (BATCH * torch.nan, "NaN"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            Despeckle()(images)
    with pytest.raises(ValueError, match="strength"):
        Despeckle(strength=2)


@pytest.mark.filterwarnings("ignore")
def test_it_exports_to_onnx_for_any_size(tmp_path):
    free = torch.export.Dim.DYNAMIC
    path = tmp_path / "despeckle.onnx"
    torch.onnx.export(
        Despeckle().eval(), (BATCH,), path, dynamic_shapes=[{0: free, 2: free, 3: free}]
    )
    other = torch.cat([BATCH, BATCH[:1]])[..., 3:67, 10:]
    (result,) = onnxruntime.InferenceSession(path).run(None, {"images": other.numpy()})
    assert_allclose(result, Despeckle()(other), atol=1e-4)


@pytest.mark.parametrize("network", [Network.default(), Network.dncnn()], ids=repr)
def test_weights_pass_through_pytorch_unchanged(network):
    again = to_network(to_module(network))
    assert_allclose(
        denoise_ultrasound(SCANS, model=again), denoise_ultrasound(SCANS, model=network)
    )


@torch.no_grad()
def test_channels_of_very_different_sizes_lose_no_precision():
    module = to_module(Network.default())
    for block in (module.encode[0][0], module.decode[0][0]):
        for channels, gain in ((slice(0, 4), 256), (slice(4, 8), 1 / 256)):
            block.first.weight[channels] *= gain
            block.second.weight[:, channels] /= gain
    result = denoise_ultrasound(SCANS / 255, model=to_network(module))
    assert_allclose(result, denoise_ultrasound(SCANS / 255), atol=ROUNDING)
