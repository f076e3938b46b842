import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data, transform

from sparsekit import motion
from sparsekit._image.lucas_kanade import PADDING, refine_displacements
from sparsekit.motion._pyramid import build_pyramid, crop_padding

IMAGE = data.camera()[60:300, 120:400] / 255


def pad_columns(image):
    return np.pad(image, [(0, 0), (PADDING, PADDING)], mode="edge")


@pytest.mark.parametrize("shape", [(21, 30), (20, 31)])
def test_build_pyramid_matches_binomial_filter(shape):
    image = np.random.default_rng(0).random(shape, np.float32)
    taps = np.array([1, 4, 6, 4, 1]) / 16
    expected = ndimage.convolve(image, np.outer(taps, taps), mode="nearest")[::2, ::2]
    fine, coarse = build_pyramid(image[..., None], 1.0, 5)
    np.testing.assert_array_equal(crop_padding(fine), image)
    np.testing.assert_allclose(coarse, pad_columns(expected), atol=1e-6)


@pytest.mark.parametrize("window", [11, 15, 17, 35])
def test_refine_displacements_matches_naive_lucas_kanade(window):
    previous_frame = ndimage.gaussian_filter(data.grass()[:240, :280] / 255, 1.5).astype(np.float32)
    next_frame = ndimage.shift(previous_frame, (0.7, -1.2), mode="nearest")
    near_border = [[110, 3], [130, 236], [3, 60], [276, 100]]
    points = np.vstack([motion.track_points([previous_frame], n_points=10)[0], near_border]) + 0.3
    displacements = np.zeros_like(points)
    refine_displacements(
        pad_columns(previous_frame), pad_columns(next_frame), points, displacements, window
    )
    for point, displacement in zip(points, displacements, strict=True):
        grid = np.indices((window, window)).reshape(2, -1) - window // 2 + point[::-1, None]
        grid = grid[:, ((grid.T >= 1) & (np.subtract(IMAGE.shape, 2) > grid.T)).all(axis=1)]
        template, *gradient = (
            ndimage.map_coordinates(a, grid, order=1)
            for a in (previous_frame, *np.gradient(previous_frame))
        )
        d = np.zeros(2)
        for _ in range(30):
            warped = ndimage.map_coordinates(next_frame, grid + d[:, None], order=1, mode="nearest")
            d += np.linalg.lstsq(np.transpose(gradient), template - warped)[0]
        np.testing.assert_allclose(displacement, d[::-1], atol=0.01)


@pytest.mark.parametrize("shift", [(0.4, -0.3), (11.6, 7.2)])
def test_track_points_recovers_similarity_transform(shift):
    warp = transform.SimilarityTransform(scale=1.004, rotation=0.004, translation=shift)
    initial_points, final_points = motion.track_points(
        [IMAGE, transform.warp(IMAGE, warp.inverse, order=3, mode="edge")]
    )
    assert len(initial_points) > 130
    assert np.mean(np.hypot(*(final_points - warp(initial_points)).T)) < 0.04


def test_track_points_respects_region_and_loses_occluded_points():
    occluded = IMAGE.copy()
    occluded[:, :140] = np.random.default_rng(0).random((240, 140))
    region = np.zeros(IMAGE.shape)
    region[:120] = 1
    initial_points, _, final_points = motion.track_points(
        [IMAGE, occluded, IMAGE], region=region, keep_lost=True
    )
    is_lost = np.isnan(final_points[:, 0])
    assert initial_points[:, 1].max() < 120
    assert is_lost[initial_points[:, 0] < 130].mean() > 0.98
    assert is_lost[initial_points[:, 0] > 170].mean() < 0.02


def test_track_points_warns_when_all_points_are_lost():
    with pytest.warns(UserWarning, match="lost by frame 2"):
        assert motion.track_points([IMAGE, IMAGE, 0 * IMAGE]).shape == (3, 0, 2)


@pytest.mark.parametrize("frame", [np.zeros((40, 40)), np.full((40, 40), 7), [[1]]])
def test_track_points_finds_no_corners_in_constant_frame(frame):
    assert motion.track_points([frame, frame]).shape == (2, 0, 2)


def test_track_points_reads_image_directory(tmp_path):
    frames = [data.camera()[t : t + 90, 200:300] for t in (100, 102, 104)]
    for number, frame in zip((9, 10, 11), frames, strict=True):
        Image.fromarray(frame).save(tmp_path / f"{number}.png")
    np.testing.assert_allclose(
        motion.track_points(tmp_path), motion.track_points(frames), atol=1e-3
    )


def test_find_new_tracks_object_that_enters_the_image():
    frames = np.tile(IMAGE, (30, 1, 2))
    for t, frame in enumerate(frames):
        frame[20:90, 200 + 5 * t : 270 + 5 * t] = data.grass()[:70, :70] / 255
    frames = frames[:, :, 280:]
    tracks = motion.track_points(frames, find_new=True)
    is_moving = np.nanmedian(np.diff(tracks[..., 0], axis=0), axis=0) > 4
    assert is_moving.sum() > 30
    assert np.isnan(tracks[0, is_moving]).all()
    labels = motion.cluster_points(tracks)
    assert np.mean((labels != np.bincount(labels[~is_moving]).argmax()) == is_moving) > 0.95
