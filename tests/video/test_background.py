import pickle

import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from sklearn.base import clone

from sparsekit import datasets, metrics, video
from sparsekit._image.blocks import compute_block_means, split_by_dtype
from sparsekit._nmf_core.online_updates import OnlineState, UpdateOptions, update_components
from sparsekit.video._background import tile_nmf
from sparsekit.video._background.planes import INTENSITY_OFFSET, convert_to_planes
from sparsekit.video._background.static_regions import _label_foreground
from sparsekit.video._masks.mask_inference import smooth_mask
from tests.io.video_files import encode_video

SCENE = data.coffee()[::5, ::5] * 0.8 + 10
BOX = np.s_[20:45, 50:80]


def make_frames(n_frames, *, has_box=False, gain=1.0):
    rng = np.random.default_rng(n_frames)
    scene = SCENE.copy()
    if has_box:
        scene[BOX] = 40, 90, 200
    return np.abs(gain * scene + rng.normal(0, 1.5, (n_frames, *scene.shape)))


def compute_masks(model, frames):
    return np.array([model.apply(frame) for frame in frames])


@pytest.mark.parametrize("method", ["robust", "plain"])
def test_background_model_absorbs_stopped_object_and_its_ghost(method):
    model = video.BackgroundModel(1, method=method)
    assert not compute_masks(model, make_frames(60)).any()
    for has_box in (True, False):
        predicted = compute_masks(model, make_frames(110, has_box=has_box))
        assert predicted[3][BOX].mean() > 0.9
        assert not predicted[-1].any()
        assert np.abs(model.difference_).mean() < 2.5  # the noise alone gives 1.2


def test_background_model_absorbs_object_after_stationary_timeout():
    model = video.BackgroundModel(patience=15)
    compute_masks(model, make_frames(40))
    predicted = compute_masks(model, make_frames(30, has_box=True))[:, 30, 60]
    assert predicted[:15].all()
    assert not predicted[17:].any()


@pytest.mark.parametrize("start_frame", range(44, 48))
def test_background_model_timeout_overshoots_by_at_most_a_quarter(start_frame):
    model = video.BackgroundModel(patience=16)
    compute_masks(model, make_frames(start_frame))
    predicted = compute_masks(model, make_frames(30, has_box=True))[:, 30, 60]
    assert 16 <= np.count_nonzero(predicted) - 1 <= 20


def test_background_model_removes_ghost_of_initial_object():
    assert not compute_masks(
        video.BackgroundModel(), [*make_frames(5, has_box=True), *make_frames(20)]
    )[15:].any()


@pytest.mark.parametrize("gain", [0.3, 1.2, np.linspace(0.6, 1.1, 120)[:, None]])
def test_background_model_is_robust_to_illumination_change(gain):
    model = video.BackgroundModel()
    foreground_fractions = compute_masks(
        model, [*make_frames(40), *make_frames(10, gain=gain)]
    ).mean(axis=(1, 2))
    assert (
        np.count_nonzero(foreground_fractions) <= np.ndim(gain) // 2
    )  # a non-uniform gain may cause false positives in one frame
    assert model.apply(make_frames(1, has_box=True, gain=gain)[0])[BOX].mean() > 0.9


@pytest.mark.parametrize("kind", ["still", "clouds", "water", "leaves"])
def test_background_model_f_measure_on_dynamic_backgrounds(kind):
    frames, truth = datasets.make_scene(kind, n_frames=100, random_state=77)
    predicted = compute_masks(video.BackgroundModel(), frames)
    min_f_measure = {"still": 0.97, "clouds": 0.99, "water": 0.84, "leaves": 0.87}[kind]
    assert metrics.score_masks(truth[50:], predicted[50:]).f_measure > min_f_measure


def test_background_model_ignores_black_frames():
    black = np.zeros((10, *SCENE.shape))
    model = video.BackgroundModel()
    assert not compute_masks(model, [*black, *make_frames(30), *black]).any()
    assert not model.background_.any()
    assert model.apply(make_frames(1, has_box=True)[0])[BOX].mean() > 0.9


def make_moving_square_frames():
    frames = data.immunohistochemistry()[None, :120, :160].repeat(110, axis=0)
    truth = np.zeros(frames.shape[:3], bool)
    for t in range(60):
        truth[50 + t, 50:70, 2 * t : 2 * t + 20] = True
    frames[truth] = 200, 30, 30
    return np.abs(frames + np.random.default_rng(0).normal(0, 2, frames.shape)), truth


@pytest.mark.parametrize("offset", [1000, 4000, 30_000])
def test_background_model_is_invariant_to_intensity_offset(offset):
    frames, truth = make_moving_square_frames()
    predicted = compute_masks(video.BackgroundModel(), (frames[..., 1] + offset).astype(np.uint16))
    assert metrics.score_masks(truth[30:], predicted[30:]).f_measure > 0.95


def test_background_model_handles_low_contrast_with_offset():
    frames, truth = datasets.make_scene(n_frames=100, random_state=3)
    predicted = compute_masks(video.BackgroundModel(), frames[..., 1] + np.uint16(3000))
    assert metrics.score_masks(truth[50:], predicted[50:]).f_measure > 0.9


def test_background_model_is_robust_to_strong_noise():
    frames, truth = datasets.make_scene(n_frames=100, random_state=3)
    noisy = np.clip(np.random.default_rng(0).normal(frames, 20), 0, 255)
    predicted = compute_masks(video.BackgroundModel(), noisy)
    assert metrics.score_masks(truth[50:], predicted[50:]).f_measure > 0.75


def test_background_model_finds_no_foreground_in_uniform_noisy_scene():
    frames = np.random.default_rng(0).normal(200, 2, (60, 80, 120))
    assert not compute_masks(video.BackgroundModel(), frames).any()


def test_background_model_is_scale_invariant_on_dark_compressed_video(tmp_path):
    frames, truth = make_moving_square_frames()
    path = encode_video(tmp_path / "dark.mp4", (frames * 0.1).astype(np.uint8))
    dark = np.array(list(video.read_frames(path)))
    predicted = compute_masks(video.BackgroundModel(), dark)
    assert metrics.score_masks(truth[55:], predicted[55:]).f_measure > 0.75
    assert np.mean(compute_masks(video.BackgroundModel(), dark / 255) != predicted) < 1e-4


def test_background_model_ignores_quantization_flicker():
    flicker = np.random.default_rng(0).random((60, 10, 15)) < 0.01  # simulates codec blocks
    frames = np.round(SCENE[..., 0] / 40)[..., None] + flicker.repeat(8, 1).repeat(8, 2)[..., None]
    frames = frames.repeat(3, axis=3)
    frames[-1, *BOX] = 12, 0, 0
    predicted = compute_masks(video.BackgroundModel(), frames)
    assert not predicted[30:-1].any()
    assert predicted[-1][BOX].mean() > 0.9


@pytest.mark.parametrize("channels", [slice(3), 1])
def test_background_model_keeps_edges_and_texture_of_large_frames(channels):
    scene = np.tile(data.immunohistochemistry(), (2, 3, 1))[:721, :1283, channels]
    model = video.BackgroundModel(max_memory=50e6)  # cell_size=1 would need 170 MB
    assert not compute_masks(model, [scene] * 30).any()
    truth = np.zeros(scene.shape[:2], bool)
    truth[301:350, 500:602] = truth[100:108, 200:208] = truth[-40:, -40:] = True
    frame = scene.copy()
    frame[truth] = 0
    predicted = model.apply(frame)
    assert np.count_nonzero(predicted != truth) < 0.01 * truth.sum()
    assert predicted[100:108, 200:208].mean() > 0.8
    assert np.abs(model.background_ - scene).mean() < 0.5
    np.testing.assert_allclose(model.background_ + model.difference_, frame, atol=1e-3)
    assert model.surprise_[320, 550] > 1 > model.surprise_[500, 550]


def test_background_model_detects_object_on_black_background():
    frames = np.zeros((30, 48, 64))
    for t in range(20, 30):
        frames[t, 10:22, 3 * t - 55 : 3 * t - 43] = 200
    assert (
        metrics.score_masks(frames, compute_masks(video.BackgroundModel(), frames)).f_measure > 0.9
    )


@pytest.mark.parametrize("method", ["robust", "plain"])
def test_background_model_is_unaffected_by_invalid_frames_and_pickling(method):
    frames = [*make_frames(20), *make_frames(3, has_box=True)]
    uninterrupted, interrupted = (
        video.BackgroundModel(method=method),
        video.BackgroundModel(method=method),
    )
    expected = compute_masks(uninterrupted, frames)
    compute_masks(interrupted, frames[:15])
    for invalid, message in [
        (SCENE[1:], "shape"),
        (SCENE[..., 0], "shape"),
        (-SCENE, "non-negative"),
    ]:
        with pytest.raises(ValueError, match=f"frame must .*{message}"):
            interrupted.apply(invalid)
    interrupted = pickle.loads(pickle.dumps(interrupted))
    np.testing.assert_array_equal(compute_masks(interrupted, frames[15:]), expected[15:])
    np.testing.assert_array_equal(interrupted.background_, uninterrupted.background_)
    np.testing.assert_allclose(
        interrupted.background_ + interrupted.difference_, frames[-1], atol=1e-3
    )


@pytest.mark.slow
def test_background_model_is_stable_over_10000_frames():
    frames = make_frames(50)[:, :16, :16]
    model = video.BackgroundModel()
    for t in range(10_000):
        model.apply(frames[t % 50] * (1 + 0.5 * np.sin(t / 99)))
    assert not model.apply(frames[0]).any()
    assert np.abs(model.background_ - SCENE[:16, :16]).mean() < 1


@pytest.mark.parametrize("speed", [0.25, 1])
def test_background_model_does_not_absorb_elongated_slow_moving_object(speed):
    n_frames = round(210 / speed)
    frames = make_frames(40 + n_frames)
    truth = np.zeros(frames.shape[:3], bool)
    for t in range(n_frames):
        truth[40 + t, 30:50, max(round(speed * t) - 80, 0) : round(speed * t)] = True
    frames[truth] = 40, 90, 200
    predicted = compute_masks(video.BackgroundModel(patience=25), frames)
    assert metrics.score_masks(truth, predicted).f_measure > 0.97
    assert not predicted[-1].any()


def test_background_model_removes_ghost_before_stationary_timeout():
    model = video.BackgroundModel(patience=500)
    assert not compute_masks(model, [*make_frames(100, has_box=True), *make_frames(20)])[-1].any()


def add_overlay(frames, kind):
    frames = frames.copy()
    white = 255 if frames.dtype == np.uint8 else 65_535
    if kind == "time stamp":
        frames[:, :16] = 0
        digits = np.random.default_rng(0).random((len(frames) // 10, 4, 30)) < 0.4
        frames[:, 4:12, 10:70][digits.repeat(10, 0).repeat(2, 1).repeat(2, 2)] = white
    elif kind == "logo":
        frames[:, 2:16, 2:60] = white
    else:
        frames[:, :16] = frames[:, -16:] = white * (kind == "white bars")
    return frames


@pytest.mark.parametrize("kind", ["black bars", "white bars", "logo", "time stamp"])
@pytest.mark.parametrize("condition", ["thermal", "fog", "dark"])
def test_background_model_is_unaffected_outside_overlay(condition, kind):
    frames, truth = make_moving_square_frames()
    frames = {
        "thermal": np.uint16(7000 + 1.5 * frames[..., 1]),
        "fog": np.uint8(170 + 0.15 * frames),
        "dark": np.uint8(0.15 * frames),
    }[condition]
    predicted = compute_masks(video.BackgroundModel(), add_overlay(frames, kind))
    assert metrics.score_masks(truth[30:, 20:-20], predicted[30:, 20:-20]).f_measure > 0.93


def test_background_model_clone_keeps_parameters_and_resets_state():
    model = video.BackgroundModel(3, threshold=2, patience=9)
    expected = compute_masks(model, [*make_frames(20), *make_frames(3, has_box=True)])
    cloned = clone(model)
    assert (cloned.get_params(), cloned.n_frames_) == (model.get_params(), 0)
    np.testing.assert_array_equal(
        compute_masks(cloned, [*make_frames(20), *make_frames(3, has_box=True)]), expected
    )
    assert not cloned.set_params(threshold=1e5).apply(make_frames(1, has_box=True)[0]).any()


def test_foreground_score_is_squared_mahalanobis_distance():
    rng = np.random.default_rng(0)
    model = video.BackgroundModel(forgetting=0.01)
    noise_axis, orthogonal_axis = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
    for _ in range(150):
        model.apply(120 + 15 * rng.standard_normal((32, 32, 1)) * noise_axis)
    frame = 120 + 15 * rng.standard_normal((32, 32, 1)) * noise_axis
    frame[5, 5], frame[15, 15], frame[25, 25] = 120 + np.array(
        [30 * noise_axis, 30 * orthogonal_axis, 60 * orthogonal_axis]
    )
    model.apply(frame)
    in_distribution, outlier, double_outlier = model.surprise_.diagonal()[5::10]
    assert in_distribution < 1 < outlier
    assert double_outlier / outlier == pytest.approx(4, rel=0.1)


def test_smooth_mask_converges_to_mean_field_fixed_point():
    noise = np.random.default_rng(0).standard_normal((40, 50))
    z = np.float32(np.exp(9 * ndimage.gaussian_filter(noise, 3) + noise / 2))
    field = np.zeros((40, 50), np.float32)
    smooth_mask(
        z,
        threshold=1.0,
        max_background_evidence=1.0,
        spatial_coupling=0.4,
        temporal_coupling=0.0,
        force_threshold=np.inf,
        field=field,
    )
    fixed_point = np.clip((z - 1) / (z + 1) + 0.4 * ndimage.uniform_filter(field), -1, 1)
    np.testing.assert_allclose(field[1:-1, 1:-1], fixed_point[1:-1, 1:-1], atol=1e-3)


def test_background_model_detects_object_on_bimodal_background():
    leaf, sky, purple = np.array([[30, 110, 20], [200, 200, 220], [130, 50, 140]])
    is_leaf = np.random.default_rng(0).random((150, 64, 96, 1)) < 0.5
    frames = np.where(is_leaf, leaf, sky)
    frames[-1, *BOX] = purple
    predicted = compute_masks(video.BackgroundModel(), frames)
    assert predicted[40:-1].mean() < 1e-3
    assert predicted[-1][BOX].mean() > 0.9


@pytest.mark.parametrize(("height", "width"), [(3, 3), (40, 2)])
def test_background_model_detects_high_contrast_object_of_one_cell(height, width):
    rng = np.random.default_rng(0)
    model = video.BackgroundModel(cell_size=3)
    scene = data.coffee()[:120, :180] * 0.5 + 20
    for t in range(40):
        truth = np.zeros(scene.shape[:2], bool)
        truth[50 : 50 + height, 4 * t : 4 * t + width] = t >= 34
        mask = model.apply(scene + 90 * truth[..., None] + rng.normal(0, 2, scene.shape))
        assert t < 34 or np.sum(mask != truth) <= 0.25 * truth.sum()


@pytest.mark.slow
@pytest.mark.research_data
def test_background_model_f_measure_on_grey_canoe_regression():
    frames, truth = datasets.fetch_foreground("canoe")
    model = video.BackgroundModel()
    predicted = np.array([model.apply(frame.mean(axis=2)) for frame in frames])[-len(truth) :]
    assert metrics.score_masks(truth, predicted).f_measure > 0.30  # OpenCV's KNN scores 0.31


@pytest.mark.slow
@pytest.mark.research_data
@pytest.mark.parametrize(
    ("name", "min_f_measure"), [("highway", 0.89), ("canoe", 0.86), ("campus", 0.70)]
)
def test_background_model_f_measure_on_labelled_videos_regression(name, min_f_measure):
    frames, truth = datasets.fetch_foreground(name)
    predicted = compute_masks(video.BackgroundModel(), frames)[-len(truth) :]
    assert metrics.score_masks(truth, predicted).f_measure > min_f_measure


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 70), (37, 45)])
@pytest.mark.parametrize("density", [0, 0.03, 0.85, 1])
def test_label_foreground_matches_scipy(shape, density):
    mask = np.random.default_rng(0).random(shape) < density
    np.testing.assert_array_equal(_label_foreground(mask), ndimage.label(mask)[0][mask] - 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize("cell_size", [1, 2, 7])
def test_convert_to_planes_matches_block_means(dtype, n_channels, cell_size):
    frame = np.random.default_rng(0).uniform(0, 255, (23, 51, n_channels)).astype(dtype)
    means = compute_block_means(frame, cell_size, cell_size).transpose(2, 0, 1)
    planes = np.empty((3, *means.shape[1:]), np.float32)
    maximum = convert_to_planes(split_by_dtype(frame), cell_size, 200.0, planes)
    expected = np.broadcast_to(means / 200 + INTENSITY_OFFSET, planes.shape)
    np.testing.assert_allclose(planes, expected, rtol=1e-5)
    assert maximum == planes.max()


@pytest.mark.parametrize("code", [(0.7, 1.2), (0, 1), (1, 0)])
def test_fused_rank_two_update_matches_update_components(code):
    rng = np.random.default_rng(0)
    y, b = rng.random((2, 3, 20, 64), np.float32)
    field = rng.choice(np.float32([-1, 0.5]), (20, 64))
    actual, expected = (tile_nmf.create_tiles(b, 2, 5.0) for _ in range(2))
    states = []
    for tiles in (actual, expected):
        tiles.h[:] = code
        tiles.S_hh[:] *= np.outer(code, code)  # a zero code gives an unused component
        W, S_yh, S_hh, G, h, totals, pixel_indices = (array[1] for array in tiles)
        states.append(OnlineState(W, S_yh, S_hh, G, h, np.zeros(2), np.zeros(2), totals))
    inpainted = np.where(field > -1, b, y).reshape(3, -1).take(pixel_indices.ravel(), axis=1)
    tile_nmf._update_rank_two_tile(states[0], pixel_indices, y, b, field, 0.8)
    update_components(states[1], UpdateOptions(0.2), None, inpainted, h, np.zeros(2), 0.8)
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_array, expected_array, rtol=1e-5, atol=1e-6)
