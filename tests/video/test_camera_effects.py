import pickle

import numpy as np
import pytest
from scipy import ndimage

from sparsekit import datasets, metrics, video
from sparsekit.video._background.planes import MISSING
from sparsekit.video._background.registration import estimate_translation, translate_planes
from tests.video.test_background import BOX, SCENE, compute_masks, make_frames
from tools import camera_effects

EFFECTS = {
    "weak vibration": lambda clip: camera_effects.add_vibration(clip, 0.7, seed=41),
    "strong vibration": lambda clip: camera_effects.add_vibration(clip, 4, seed=42),
    "exposure": lambda clip: camera_effects.add_exposure_changes(clip, 1, seed=43),
    "infrared": lambda clip: camera_effects.add_infrared_switch(clip, 60, 110, seed=44),
    "night": lambda clip: camera_effects.add_low_light(clip, 0.01, 8, seed=45),
}


@pytest.mark.slow
@pytest.mark.parametrize("effect", EFFECTS)
def test_empty_scene_has_no_objects_under_camera_effect(effect):
    frames, _ = EFFECTS[effect](camera_effects.make_background_only_clip(150, 200, seed=40))
    fractions = compute_masks(video.BackgroundModel(), frames)[30:].mean(axis=(1, 2))
    assert np.count_nonzero(fractions > 0.05) <= 5
    assert video.track_objects(frames).empty


@pytest.mark.slow
@pytest.mark.parametrize("cell_size", [1, 2])
@pytest.mark.parametrize("effect", ["weak vibration", "strong vibration", "exposure"])
def test_background_model_detects_objects_under_camera_effect(effect, cell_size):
    frames, truth = EFFECTS[effect](datasets.make_scene(n_frames=120, random_state=46))
    predicted = compute_masks(video.BackgroundModel(cell_size=cell_size), frames)
    assert metrics.score_masks(truth[50:], predicted[50:]).f_measure > 0.85


@pytest.mark.parametrize("expected", [(0, 0), (0.5, -0.3), (-6.4, 9.2)])
def test_estimate_translation_recovers_shift_under_gain(expected):
    background = np.float32(ndimage.gaussian_filter(SCENE[..., 1], 0.7) / 255)
    frame = 0.7 * ndimage.shift(background, expected, mode="nearest")
    shift = np.zeros(2)
    zeros = np.zeros_like(background)
    estimate_translation(frame, background, zeros, zeros, 1e-4, 0.7, shift)
    np.testing.assert_allclose(shift, expected, atol=0.15)


@pytest.mark.parametrize("shift", [(0, 2), (-1.25, 0.5), (3.5, -2)])
def test_translate_planes_matches_bilinear_interpolation(shift):
    planes = np.random.default_rng(0).random((3, 12, 15), np.float32)
    translated = np.empty_like(planes)
    translate_planes(planes, np.array(shift, float), translated)
    expected = ndimage.shift(planes, [0, -shift[0], -shift[1]], order=1, cval=MISSING)
    np.testing.assert_allclose(translated, expected, atol=1e-6)


def test_background_model_reports_results_in_displaced_frame_coordinates():
    model = video.BackgroundModel()
    compute_masks(model, make_frames(40))
    mask = model.apply(np.roll(make_frames(1, has_box=True)[0], (3, -5), (0, 1)))
    truth = np.zeros(mask.shape, bool)
    truth[BOX] = True
    truth = np.roll(truth, (3, -5), (0, 1))
    assert metrics.score_masks(truth, mask).f_measure > 0.97
    assert metrics.score_masks(truth, model.surprise_ > 1).f_measure > 0.9
    in_view = np.s_[3:, :-5]  # the overlap of the shifted frame and the background
    assert np.abs(model.difference_[in_view][~truth[in_view]]).mean() < 2.5


@pytest.mark.parametrize("flash_frame_count", [1, 3])
def test_background_model_is_restored_after_saturating_flash(flash_frame_count):
    model = video.BackgroundModel()
    compute_masks(model, make_frames(40))
    flash = np.minimum(make_frames(flash_frame_count) * 3 + 80, 255)
    assert compute_masks(model, flash).mean() < 0.01
    model = pickle.loads(pickle.dumps(model))
    mask = model.apply(make_frames(1, has_box=True)[0])
    assert mask[BOX].mean() > 0.9
    assert mask.sum() < 1.1 * mask[BOX].size
    assert np.abs(model.background_ - SCENE).mean() < 2


def test_background_model_sensitivity_is_stable_under_skewed_noise():
    frames = 100 + np.random.default_rng(0).exponential(12, (300, 64, 96, 1)).repeat(3, axis=3)
    model = video.BackgroundModel()
    compute_masks(model, frames)
    # The mean squared Mahalanobis distance of one channel is near 1, and its threshold is above 2.
    assert 0.1 < model.surprise_.mean() < 0.5


def test_background_model_localizes_blurred_boundary():
    model = video.BackgroundModel()
    compute_masks(model, make_frames(40))
    truth = np.zeros(SCENE.shape[:2], bool)
    truth[BOX] = True
    coverage = ndimage.gaussian_filter(truth.astype(float), 1.5)[..., None]
    mask = model.apply((1 - coverage) * SCENE + coverage * [40, 90, 200])
    assert np.count_nonzero(model.surprise_ > 1) > 1.15 * truth.sum()
    assert metrics.score_masks(truth, mask).f_measure > 0.96
