from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pytest import approx
from scipy.special import expit
from skimage.metrics import peak_signal_noise_ratio

from despeckle import denoise_oct, estimate_speckle, simulate
from processes import both_ways

SHAPE = (160, 256)


def psnr(image, truth):
    return peak_signal_noise_ratio(truth, image.astype(float), data_range=255)


def layers(shift=(0, 0)):
    y, x = np.indices(SHAPE) - np.reshape(shift, (2, 1, 1))
    depth = y - 8 * np.sin(x / 30)
    steps = {40: 20, 60: -9, 100: 11, 112: -16}
    return sum(step * expit(2 * (depth - top)) for top, step in steps.items()) - 2


def scan(media):
    scenes = [simulate.scan_oct(medium, frames=1, seed=k) for k, medium in enumerate(media)]
    return np.stack([s.noisy.reshape(SHAPE) for s in scenes]), [s.truth for s in scenes]


def test_more_frames_give_less_error():
    frames, truth = simulate.oct_frames(seed=4, frames=13, shape=(256, 256))
    parts = (frames[6 - reach : 7 + reach] for reach in (0, 1, 6))
    scores = [psnr(denoise_oct(part, stack="repeats")[len(part) // 2], truth) for part in parts]
    assert scores[0] > psnr(frames[6], truth) + 14
    assert (np.diff(scores) > 0.5).all()


def test_each_frame_gains_and_stays_in_its_own_position():
    frames, truths = scan([layers(s) for s in [(6, -3), (-2.5, 2), (0, 0), (3.3, 0), (-9, 4)]])
    for frame, result, truth in zip(frames, denoise_oct(frames), truths, strict=True):
        assert psnr(result, truth) > psnr(denoise_oct(frame), truth)


@pytest.mark.parametrize("owner", [0, 2, 3])
@pytest.mark.parametrize(
    ("place", "change"), [(np.s_[72:84, 90:114], -12), (np.s_[73:80, 90:97], 14)]
)
def test_what_one_frame_holds_stays_there_alone(owner, place, change):
    media = [layers() for _ in range(5)]
    media[owner][place] += change
    frames, truths = scan(media)
    others = (owner + 1) % 5
    contrast = (truths[owner] - truths[others])[place].mean()
    shares = [(r - truths[others])[place].mean() / contrast for r in denoise_oct(frames)]
    assert shares.pop(owner) > 0.7
    assert max(map(abs, shares)) < 0.15


def test_unrelated_frames_are_as_good_as_alone():
    scenes = [simulate.oct_frames(seed=seed, frames=1, shape=(200, 256)) for seed in (5, 6, 7)]
    frames = np.stack([np.rot90(s.noisy[0], 2 * k) for k, s in enumerate(scenes)])
    for k, result in enumerate(denoise_oct(frames)):
        truth = np.rot90(scenes[k].truth, 2 * k)
        assert psnr(result, truth) > psnr(denoise_oct(frames[k]), truth) - 1.5


def test_identical_frames_are_not_trusted_more_than_one():
    frames, (truth,) = scan([layers()])
    assert psnr(denoise_oct(frames[[0] * 5])[2], truth) > psnr(denoise_oct(frames[0]), truth) - 3


def test_fusing_gives_the_middle_frames_view():
    frames, truths = scan([layers((shift, 0)) for shift in (4, -3, 0, 2, 7)])
    fused = denoise_oct(frames, fuse=True)
    assert (fused.shape, fused.dtype) == (SHAPE, frames.dtype)
    assert psnr(fused, truths[2]) > psnr(denoise_oct(frames[2]), truths[2]) + 2
    assert denoise_oct(np.stack([frames] * 3, axis=1), fuse=True, channel_axis=1).shape[0] == 3
    with pytest.raises(ValueError, match="only repeats"):
        denoise_oct(frames, fuse=True, stack="time")


def test_a_blank_frame_spoils_no_other():
    frames, truths = scan([layers()] * 5)
    frames[2] = 0
    result = denoise_oct(frames)
    assert not result[2].any()
    assert psnr(result[1], truths[1]) > psnr(denoise_oct(frames[1]), truths[1]) + 1
    # The same reference, but another order of the sum.
    parts = frames * 1.0, frames[[0, 3, 1, 4]] * 1.0
    fused = [both_ways(partial(denoise_oct, part, fuse=True)) for part in parts]
    assert abs(fused[0] - fused[1]).max() < 1e-3


def test_linear_intensity_keeps_its_scale():
    frames, _ = scan([layers()] * 3)
    intensity = 10 ** (frames / 60)
    result = denoise_oct(intensity)
    assert result[:, 70:90].mean() == approx(intensity[:, 70:90].mean(), rel=0.05)
    assert result[:, 72:88].std() < 0.2 * intensity[:, 72:88].std()


def test_a_part_with_its_halo_equals_the_whole_volume():
    volume = simulate.oct_frames(seed=5, frames=14, shape=(96, 96)).noisy
    whole, halo = denoise_oct(volume), 4
    speckle = estimate_speckle(volume, modality="oct")
    for index in (0, 1, 6, 13):
        first = max(index - halo, 0)
        part = denoise_oct(volume[first : index + halo + 1], speckle=speckle)
        assert_array_equal(part[index - first], whole[index])
