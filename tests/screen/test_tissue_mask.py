import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from pydicom import examples
from scipy import ndimage

from despeckle import simulate, tissue_mask

SHAPE = (360, 520)


def speckle(seed=10, grain=(1.0, 2.5)):
    return (0.7 * simulate.bmode(seed=seed, grain=grain, shape=SHAPE).noisy).astype(np.uint8)


def fan():
    y, x = np.indices(SHAPE)
    y, x = y + 30, x - SHAPE[1] // 2
    return (np.hypot(y, x) > 60) & (np.hypot(y, x) < 330) & (abs(np.arctan2(x, y)) < 0.55)


def text(pen):
    pen.text((215, 120), "LIVER 3.2 cm", 255, ImageFont.load_default(15))
    pen.text((8, 8), "C5-2  MI 0.9\nGain 60", 255, ImageFont.load_default(13))


def calipers(pen):
    for x, y in ((200, 200), (320, 240)):
        pen.line((x - 5, y, x + 5, y), 255)
        pen.line((x, y - 5, x, y + 5), 255)
    for step in range(2, 19):
        x, y = 200 + 6 * step, 200 + 2 * step
        pen.rectangle((x, y, x + 1, y + 1), 255)


def box(pen):
    pen.rectangle((190, 150, 330, 230), outline=230)


def scale(pen):
    pen.line((490, 30, 490, 300), 160)
    for y in range(30, 301, 30):
        pen.line((482, y, 490, y), 160)


def ramp(pen):
    for step in range(128):
        pen.line((20, 100 + step, 34, 100 + step), 255 - 2 * step)


def ecg(pen):
    beats = [(x, 290 + 4 * np.sin(x / 6) - 35 * (x % 80 == 40)) for x in range(60, 460, 2)]
    pen.line(beats, 255)


def drawing(*painters):
    layer = Image.new("L", SHAPE[::-1])
    for paint in painters:
        paint(ImageDraw.Draw(layer))
    return np.array(layer)


def screen(*painters):
    return np.maximum(speckle() * fan(), drawing(*painters))


def jpeg(image, quality):
    stored = io.BytesIO()
    Image.fromarray(image).save(stored, "JPEG", quality=quality)
    return np.array(Image.open(stored))


@pytest.mark.parametrize("ground", [0, 16, 90, 255])
def test_a_surround_of_any_value_is_left_out(ground):
    found = tissue_mask(np.where(fan(), speckle(), ground).astype(np.uint8))
    assert not found[~fan()].any()
    assert found[ndimage.binary_erosion(fan())].all()


@pytest.mark.parametrize("painter", [text, calipers, box, scale, ramp, ecg])
@pytest.mark.parametrize("quality", [None, 75])
def test_overlays_are_left_out_and_the_tissue_around_them_is_not(painter, quality):
    image, drawn = screen(painter), drawing(painter)
    found = tissue_mask(jpeg(image, quality) if quality else image)
    assert found[drawn > 150].mean() <= (0.02 if quality else 0.005)
    assert not found[~ndimage.binary_dilation(fan(), iterations=10)].any()
    clear = fan() & ~ndimage.binary_dilation(drawn > 0, iterations=4)
    assert found[clear].mean() > 0.99


def test_a_surround_with_analogue_hiss_is_left_out():
    hiss = np.random.default_rng(0).integers(23, 26, SHAPE)
    found = tissue_mask(np.where(fan(), speckle(), hiss).astype(np.uint8))
    assert found[~fan()].mean() < 0.001
    assert found[fan()].mean() > 0.999


def test_dim_labels_beside_a_real_loop_are_left_out():
    found = tissue_mask(examples.ybr_color.pixel_array)
    assert not found[:, :, 302:].any()
    assert found[:, 40:70, 150:190].mean() > 0.99


def test_a_spectrum_under_the_scan_is_left_out_but_a_second_scan_is_not():
    image = np.zeros(SHAPE, np.uint8)
    image[10:170, 150:370] = speckle()[10:170, 150:370]
    y, x = np.indices(SHAPE)
    beats = (y < 340) & (340 - y < 50 + 80 * np.sin(x / 25) ** 8) & (x > 20) & (x < 500)
    found = tissue_mask(np.where(beats, speckle(11, grain=(2.0, 0.7)), image))
    assert found[10:170, 150:370].all()
    assert not found[170:].any()
    assert tissue_mask(np.where(beats, speckle(11), image))[beats].mean() > 0.99


@pytest.mark.parametrize("seed", [10, 11])
def test_a_picture_of_tissue_alone_loses_no_pixel(seed):
    images = [simulate.shapes(sigma=sigma, seed=seed).noisy for sigma in (1, 3, 6)]
    for grain in ((0.7, 1.2), (1.0, 2.5), (1.8, 4.5)):
        for display in ("log", "linear"):
            images.append(simulate.bmode(seed=seed, grain=grain, display=display).noisy)
    images.append(simulate.oct_frames(seed=seed, frames=2).noisy)
    assert [int((~tissue_mask(image)).sum()) for image in images] == [0] * len(images)


@pytest.mark.parametrize(
    ("radii", "gain"), [((6.5, 10.5), 0.4), ((2, 3), 2), ((1.5, 20), 0.5), ((12, 70), 9)]
)
def test_lesions_foci_and_saturated_bone_are_tissue(radii, gain):
    y, x = np.indices(SHAPE)
    inside = ((y - 180) / radii[0]) ** 2 + ((x - 260) / radii[1]) ** 2 < 1
    image = screen(scale)
    marked = np.where(inside, np.clip(float(gain) * image, 0, 255), image).astype(np.uint8)
    assert tissue_mask(marked)[ndimage.binary_dilation(inside, iterations=3)].all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 2), (5, 64), (13, 65), (2, 9, 9)])
def test_tiny_images_are_tissue(shape):
    found = tissue_mask(np.random.default_rng(0).random(shape))
    assert found.shape == shape
    assert found.all()


def test_type_scale_and_threads_change_nothing():
    image = screen(text, calipers, ramp, ecg)
    expected = tissue_mask(image, threads=1)
    for twin in (image.astype(np.uint16) * 257, image / 255, image * 1e-12, image - 1e6):
        assert np.array_equal(tissue_mask(twin, threads=3), expected)
    assert np.array_equal(tissue_mask(np.dstack([image] * 3)), expected)


def test_masked_pixels_have_no_influence():
    image = screen(text, calipers).astype(float)
    mask = np.ones(SHAPE, bool)
    mask[100:160, 240:300] = False
    expected = tissue_mask(image, mask=mask)
    assert not expected[~mask].any()
    assert np.array_equal(tissue_mask(np.where(mask, image, np.inf), mask=mask), expected)
    assert np.array_equal(tissue_mask(np.where(mask, image, np.nan)), expected)


def test_separate_regions_of_a_mask_are_all_tissue():
    mask = np.zeros(SHAPE, bool)
    mask[20:120, 20:200] = mask[200:210, 50:60] = mask[250:340, 300:400] = True
    for image in (speckle(), simulate.shapes(seed=10, shape=SHAPE).noisy):
        assert np.array_equal(tissue_mask(image, mask=mask), mask)


def test_each_frame_is_judged_on_its_own():
    frames = np.stack([screen(text), screen(calipers)])
    assert np.array_equal(tissue_mask(frames), [tissue_mask(frame) for frame in frames])


def test_a_real_screen_with_power_doppler():
    image = examples.jpeg2k.pixel_array
    found = tissue_mask(image)
    assert not found[np.ptp(image, axis=-1) > 0].any()
    assert not found[:100].any()
    assert not found[345:].any()
    assert found[300:330, 60:580].mean() > 0.99
    assert found[140:300, 80:560][(image[140:300, 80:560] == 255).all(axis=-1)].mean() < 0.01


def test_bright_grains_beside_a_white_box_are_tissue():
    image = examples.jpeg2k.pixel_array[110:330, 60:580]
    found = tissue_mask(examples.jpeg2k.pixel_array)[110:330, 60:580]
    box = ndimage.binary_dilation(image.min(axis=-1) >= 250, np.ones((5, 5)))
    assert (~found & ~box & (np.ptp(image, axis=-1) == 0)).sum() < 20


def test_a_bright_island_that_the_fans_edge_cuts_is_tissue():
    y, x = np.indices(SHAPE)
    island = np.exp(-((np.hypot(y - 220, x - 411) / 10) ** 2))
    echo = np.clip((197 - y) / 15, 0, 1) + 0.8 * island
    picture = np.rint(np.maximum(speckle(grain=(2, 4)) * echo - 8, 0) * fan()).astype("u1")
    assert tissue_mask(picture)[(island > 0.3) & fan()].mean() > 0.95
