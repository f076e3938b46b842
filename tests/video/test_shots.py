import tracemalloc
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from skimage import data

from sparsekit import datasets, metrics, video
from sparsekit.video._shots.decoding import compute_log_odds, select_windows
from sparsekit.video._shots.features import extract_window_features
from tests.io.video_files import encode_video

A, B, C = (p[:288:6, :384:6] * 1.0 for p in (data.coffee(), data.astronaut(), data.chelsea()))
BLACK = 0 * A


def make_dissolve(a, b, n):
    return [(1 - f) * a + f * b for f in np.linspace(0, 1, n + 2)[1:-1]]


def make_wipe(a, b, n):
    return [np.where(np.arange(64)[:, None] < 64 * (t + 1) / (n + 1), b, a) for t in range(n)]


def detect_spans(frames):
    return [(t.start, t.end, t.effect) for t in video.detect_shots(frames)]


@pytest.mark.parametrize("start_frame", [1, 30, 1023, 1024, 1025, 1248, 1249, 1299])
def test_detect_shots_locates_cut_at_any_frame_index(start_frame):
    assert detect_spans([A] * start_frame + [B] * (1300 - start_frame)) == [
        (start_frame, start_frame, "cut")
    ]


@pytest.mark.parametrize("flash", [[BLACK + 255], [np.minimum(A + 120, 255)] * 2, [BLACK]])
def test_detect_shots_ignores_flash(flash):
    assert detect_spans([A] * 40 + flash + [A] * 40) == []


@pytest.mark.parametrize("length", [8, 30, 60])
@pytest.mark.parametrize("start_frame", [40, 1007])
@pytest.mark.parametrize("effect", ["dissolve", "wipe", "fade"])
def test_detect_shots_reports_gradual_transition_once(effect, length, start_frame):
    half_length = length // 2
    transition_frames = {
        "dissolve": make_dissolve(A, B, length),
        "wipe": make_wipe(A, B, length),
        "fade": [
            *make_dissolve(A, BLACK, half_length),
            BLACK,
            *make_dissolve(BLACK, B, half_length - 1),
        ],
    }[effect]
    [(start, end, detected)] = detect_spans([A] * start_frame + transition_frames + [B] * 250)
    assert detected == effect
    np.testing.assert_allclose(
        [start, end], [start_frame, start_frame + length - 1], atol=1 + length / 6
    )


def test_detect_shots_separates_consecutive_transitions():
    frames = [A] * 30 + make_dissolve(A, B, 20) + [B] + make_dissolve(B, C, 20) + [C] * 30
    assert metrics.score_transitions([(30, 49), (51, 70)], video.detect_shots(frames)) == (2, 0, 0)


@pytest.mark.parametrize("speed", [2, 6, 12])
def test_detect_shots_ignores_fast_pan(speed):
    image = data.astronaut()[50:290:2]
    positions = np.clip(np.arange(-20, 20 + 350 // speed) * speed, 0, 350)
    assert detect_spans([image[:, x : x + 160] for x in positions]) == []


@pytest.mark.parametrize("speed", [10, 20])
def test_detect_shots_ignores_fast_tilt(speed):
    image = data.stereo_motorcycle()[0][:, 60:180]
    positions = np.clip(np.arange(-20, 20 + 340 // speed) * speed, 0, 340)
    assert detect_spans([image[y : y + 160] for y in positions]) == []


def test_detect_shots_ignores_illumination_change():
    assert detect_spans([A] * 30 + [0.5 * A] * 30 + make_dissolve(0.5 * A, A, 20) + [A] * 30) == []


def test_detect_shots_handles_blank_and_single_frames():
    assert detect_spans([BLACK] * 700 + [A] * 20) == [(700, 700, "cut")]
    assert detect_spans([BLACK + 50] * 20 + [BLACK + 200] * 20) == [(20, 20, "cut")]
    assert detect_spans([BLACK] * 20) == detect_spans([A]) == []
    assert video.key_frames([A]) == [video.KeyFrame(0, None, 1)]


def test_detect_shots_and_key_frames_report_file_timestamps(tmp_path):
    path = encode_video(tmp_path / "edit.mp4", np.array([A] * 50 + [B] * 25, np.uint8))
    table = pd.DataFrame(video.detect_shots(path))
    assert table[["start", "kind", "start_time"]].values.tolist() == [[50, "cut", 2.0]]
    assert [key_frame.time for key_frame in video.key_frames(path)] == pytest.approx(
        [0.0, 2.0], abs=0.01
    )


@pytest.mark.slow
def test_detect_shots_precision_and_recall_on_held_out_edits():
    score = metrics.Detections()
    for seed in range(3):
        frames, truth = datasets.make_edit(15, shape=(45, 60), random_state=seed)
        score += metrics.score_transitions(truth, video.detect_shots(frames))
    assert score.recall >= 0.92
    assert score.precision >= 0.9


def test_detect_shots_results_are_disjoint_and_nested_by_threshold():
    frames, _ = datasets.make_edit(22, shape=(15, 20), random_state=8)
    frames = frames[np.sort(np.random.default_rng(0).integers(len(frames), size=1400))]
    detected = [
        video.detect_shots(frames, threshold=threshold) for threshold in (0.02, 0.3, 0.6, 0.99)
    ]
    assert all(previous.end < current.start for previous, current in pairwise(detected[0]))
    assert all(set(superset) >= set(subset) for superset, subset in pairwise(detected))
    assert len(detected[0]) > len(detected[-1]) > 0


@pytest.mark.parametrize("seed", range(5))
def test_select_windows_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    s = rng.integers(20, size=9)
    gains = rng.random(9)
    e = s + rng.integers(1, 8, 9)

    def compute_total_gain(selected):
        is_disjoint = all(e[i] <= s[j] or e[j] <= s[i] for i, j in combinations(selected, 2))
        return gains[list(selected)].sum() * is_disjoint

    max_gain = max(
        compute_total_gain(selected) for n in range(10) for selected in combinations(range(9), n)
    )
    assert compute_total_gain(select_windows(s, e, gains)) == pytest.approx(max_gain)


def test_compute_log_odds_is_independent_of_feature_order():
    windows = extract_window_features(np.float32([A] * 10 + [B] * 10) / 255 + 1)
    reordered = windows._replace(features=dict(reversed(windows.features.items())))
    expected = compute_log_odds(windows)
    assert expected.min() < 0 < expected.max()
    np.testing.assert_array_equal(compute_log_odds(reordered), expected)


@pytest.mark.parametrize("overlay", ["logo", "banner", "white surround", "green surround"])
def test_detect_shots_is_robust_to_bright_overlay(overlay):
    frames, truth = datasets.make_edit(10, shape=(48, 64), random_state=5)
    frames = np.uint8(0.1 * frames)
    if overlay == "logo":
        frames[:, 1:5, 1:20] = 255
    elif overlay == "banner":
        frames[:, -9:-2, 5:] = np.random.default_rng(0).integers(256, size=(7, 59, 3))
    else:
        frames = np.pad(frames, [(0, 0), (15, 15), (30, 30), (0, 0)], constant_values=255)
        if overlay == "green surround":
            frames[..., ::2] %= 255
    score = metrics.score_transitions(truth, video.detect_shots(frames))
    assert score.misses + score.false_alarms <= (2 if overlay == "banner" else 1)


def test_detect_shots_uses_constant_memory():
    def measure_peak_memory(n_frames):
        tracemalloc.start()
        video.detect_shots(A[:10, :10] for _ in range(n_frames))
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(4400) < 1.05 * measure_peak_memory(2300)


def test_key_frames_skip_transitions_and_repeats():
    frames = [A] * 30 + make_dissolve(A, B, 30) + [B] * 30 + [BLACK + 255] + [C] * 30 + [A] * 30
    key_frames = video.key_frames(iter(frames))
    assert len(key_frames) == 3
    for key_frame, image in zip(key_frames, [A, B, C], strict=True):
        assert np.abs(frames[key_frame] - image).mean() < 2
    assert key_frames[0].n_frames == pytest.approx(60, abs=4)


PHOTOGRAPHS = data.astronaut(), data.coffee(), data.rocket(), data.immunohistochemistry()
IMAGES = np.array([photograph[100:220, 100:260] for photograph in PHOTOGRAPHS])
SLIDES = np.array(
    [
        np.where(data.page()[row : row + 100, left : left + 160] < 100, 0, 255)
        for row, left in [(0, 100), (60, 200), (90, 120), (20, 220)]
    ]
)


@pytest.mark.parametrize(
    "images",
    [
        IMAGES * 0.7 + 76,
        IMAGES * 0.3 + 178,
        IMAGES + 8000.0,
        IMAGES * 0.3 + [0, 60, 170],
        np.pad(IMAGES * 0.3 + 178, [(0, 0), (0, 0), (173, 173), (0, 0)]),
        SLIDES,
    ],
    ids=["contrast_70", "contrast_30", "offset", "colour_cast", "pillarbox", "slides"],
)
def test_key_frames_separate_low_contrast_images(images):
    key_frames = video.key_frames(image for image in images for _ in range(40))
    assert [(key_frame.frame // 40, key_frame.n_frames) for key_frame in key_frames] == [
        (i, 40) for i in range(4)
    ]


@pytest.mark.parametrize("n_blank", [20, 700])
@pytest.mark.parametrize("blank", [BLACK, BLACK + 255])
def test_key_frames_select_blank_frame_only_for_blank_video(blank, n_blank):
    key_frames = video.key_frames([blank] * n_blank + [A] * 20)
    assert [(key_frame.frame, key_frame.n_frames) for key_frame in key_frames] == [(n_blank, 20)]
    assert video.key_frames([blank] * n_blank) == [video.KeyFrame(0, None, n_blank)]


@pytest.mark.parametrize("bars", [(0, 173), (0, 180), (173, 0), (180, 0), (40, 80)])
def test_detect_shots_finds_cuts_in_letterboxed_video(bars):
    shots = (
        photograph[100:220, 100 + t : 260 + t] for photograph in PHOTOGRAPHS for t in range(40)
    )
    frames = (np.pad(frame, [(bars[0],) * 2, (bars[1],) * 2, (0, 0)]) for frame in shots)
    detected = detect_spans(frames)
    assert detected[:3] == [(t, t, "cut") for t in (40, 80, 120)]
    # With only four rows of cells, the pan may cause one false positive.
    assert len(detected) <= 3 + (bars[0] > 120)


def test_key_frames_cover_fast_pan():
    pan = [data.astronaut()[200:248, x : x + 64] * 1.0 for x in range(0, 240, 6)]
    key_frames = video.key_frames([A] * 30 + pan + [C] * 30)
    assert sum(key_frame.n_frames for key_frame in key_frames if 30 <= key_frame.frame < 70) >= 25


def test_dc_images_equal_block_means():
    frame = data.astronaut()[:45, :61]
    expected = frame[:44, :60].reshape(11, 4, 15, 4, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(next(video.dc_images([frame])), expected, rtol=1e-6)


def test_detect_shots_is_robust_to_intensity_offset():
    frames, truth = datasets.make_edit(6, shape=(48, 64), random_state=701)
    thermal = frames.astype(np.uint16) + 30_000
    assert metrics.score_transitions(truth, video.detect_shots(thermal)) == (5, 0, 0)


def test_detect_shots_ignores_noise_in_uniform_scene():
    rng = np.random.default_rng(0)
    assert video.detect_shots(200 + rng.normal(0, 2, (200, 48, 64))) == []
    assert video.detect_shots(200 + rng.integers(2, size=(200, 1, 1)) + np.zeros((48, 64))) == []


def test_detect_shots_ignores_incrementally_typed_text():
    page = np.full((300, 96, 128), 250, np.uint8)
    for t in range(300):
        line, letter_count = divmod(t, 30)
        page[t:, 10 + 8 * line : 13 + 8 * line, 10 : 10 + 3 * letter_count] = 30
    assert video.detect_shots(page) == []


def test_detect_shots_ignores_flicker_in_uniform_scene():
    rng = np.random.default_rng(0)
    frames = rng.normal(200, 1, (160, 120, 160, 3)) * rng.normal(1, 0.01, (160, 1, 1, 1))
    assert video.detect_shots(frames) == []


def test_detect_shots_handles_leading_black_frames_with_intensity_offset():
    images = [5000.0 + image[:120, :160] for image in (data.coffee(), data.astronaut())]
    frames = [0 * images[0]] * 5 + [images[0]] * 30 + [images[1]] * 30
    assert [cut.start for cut in video.detect_shots(frames)] == [5, 35]
