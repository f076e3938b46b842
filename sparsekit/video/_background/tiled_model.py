"""The robust background model: ``frame(x + shift) = clip(tone(W h)) + e``, with a Potts mask."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sparsekit._image.blocks import split_by_dtype
from sparsekit._nmf_core.online_updates import UpdateOptions
from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.types import Bools, Floats, Floats32, Ints
from sparsekit.video._background import registration, residuals, tile_nmf, tone
from sparsekit.video._background.frame_statistics import FrameStatistics, measure_frame
from sparsekit.video._background.planes import BAND_HEIGHT, INTENSITY_OFFSET, convert_to_planes
from sparsekit.video._background.sensor_noise import estimate_noise_covariance
from sparsekit.video._background.static_regions import StaticRegionDetector
from sparsekit.video._masks import mask_inference
from sparsekit.video._masks.boundary import (
    BoundaryNetwork,
    Profiles,
    extract_profiles,
    move_edges,
)
from sparsekit.video._masks.mask_refiner import MaskRefiner

HYPERPARAMETERS_PATH = Path(__file__).with_name("hyperparameters.json")
_WARMUP_FRAMES = 20  # during warm-up every tile is updated, and foreground also trains the scatter
_UPDATE_STRIDE = 2  # after warm-up, each frame updates one tile and one row in this many
_FORCE_FOREGROUND_FACTOR = 16  # a cell above this multiple of the threshold is foreground
_STATISTICS_REFRESH_FRAMES = 16
_MAX_GAIN_DRIFT = 0.1  # a larger change of brightness also refreshes the frame statistics
_BRIGHTNESS_GRID_STEP = 16
_TONE_COMMIT_FRAMES = 4  # a shorter change of tone, such as a flash, leaves the model unchanged
_REGION_CHECK_FRAMES = 16
_WARMUP_REGION_CHECK_FRAMES = 4
_SATURATION_RTOL = 1e-5  # covers the rounding of float32
_STORED_ATTRIBUTES = {  # by the keys of docs/storage.md
    "scale": "_scale",
    "n_frames": "_n_frames",
    "cell_size": "_cell_size",
    "background": "_b",
    "stored_background": "_stored_b",
    "tone_change_frames": "_tone_change_frames",
    "gain_drift": "_gain_drift",
    "saturation": "_saturation",
    "shift": "_shift",
    "scatter": "_C",
    "noise_variance": "_noise_variance",
    "distances": "_z",
    "threshold": "_threshold",
    "field": "_field",
}


class Hyperparameters(NamedTuple):
    """``python -m tools.fit_background_model`` writes these to ``HYPERPARAMETERS_PATH``."""

    threshold: float  # squared Mahalanobis distance at which the unary term is 0
    max_background_evidence: float  # clips the unary term: object parts can match the scene
    spatial_coupling: float  # Potts coupling to the mean of the 3x3 neighbourhood
    temporal_coupling: float  # coupling to the same pixel in the previous frame
    noise_std: float  # minimum residual standard deviation, relative to the contrast
    noise_gain: float  # multiplier of the noise variance measured in the current frame
    brightness_std: float  # relative standard deviation of the local brightness
    position_std: float  # minimum registration error, in pixels
    position_gain: float  # multiplier of the position variance measured in the current frame
    outlier_std: float  # scale of the IRLS weights, relative to the contrast
    code_prior_weight: float  # see RobustFitOptions
    foreground_weight: float  # see RobustFitOptions
    degrees_of_freedom: float  # of the residual's Student t distribution
    min_foreground_rate: float  # relative learning rate of the scatter at foreground pixels


class TiledModel:
    """The model state, in the background's coordinates and divided by the first frame's maximum."""

    hyperparameters = Hyperparameters(**json.loads(HYPERPARAMETERS_PATH.read_bytes()))
    boundary_network = BoundaryNetwork.load_weights()

    def __init__(
        self, first_frame: NDArray[Any], scale: float, rank: int, n_frames: int, cell_size: int
    ) -> None:
        """Initialize the background to ``first_frame``, with the weight of ``n_frames`` frames."""
        height, width = first_frame.shape[0] // cell_size, first_frame.shape[1] // cell_size
        self._scale = scale
        self._n_frames = n_frames
        self._cell_size = cell_size
        self._regions = StaticRegionDetector(height * width)
        self._refiner = MaskRefiner(first_frame.shape, cell_size) if cell_size > 1 else None
        self._z, self._field = allocate_aligned((2, height, width), -1, np.float32)
        self._y, self._buffer, self._b = allocate_aligned((3, 3, height, width), 0, np.float32)
        self._load_frame(first_frame)
        self._b[:] = self._y
        self._tiles = tile_nmf.create_tiles(self._y, rank, n_frames + 1.0)
        self._statistics = measure_frame(first_frame, scale)
        self._shift = np.zeros(2)
        self._gain_drift = 1.0
        self._tone_change_frames = 0
        self._stored_b = self._b  # differs from b while a change of tone is not stored
        self._noise_variance = 0.0
        # Initialize the noise variance from differences of adjacent pixels. In grey frames the
        # channels are perfectly correlated, so the covariances get the same value.
        self._C = allocate_aligned((6, -(-height // BAND_HEIGHT), width), 0, np.float32)
        differences = np.diff(self._y.ravel(), append=self._y.flat[-1])
        self._C[: 3 if self._statistics.has_colour else None] = 2 * np.median(differences**2)

    def apply(
        self, frame: NDArray[Any], forgetting: float, threshold: float, timeout: int
    ) -> Bools:
        params = self.hyperparameters
        self._n_frames += 1
        self._load_frame(frame)
        samples, gain = tone.sample_colours(self._y, self._b, self._field, self._saturation)
        position_variance = self._register_frame(gain)
        if self._shift.any() or self._b is not self._stored_b:  # the samples are stale
            self._b = self._stored_b
            samples, gain = tone.sample_colours(self._y, self._b, self._field, self._saturation)
        previous_C = self._C
        tiles, C = self._compensate_tone(frame, samples, gain)
        options = tile_nmf.RobustFitOptions(
            outlier_scale=3 * (params.outlier_std * self._statistics.contrast) ** 2,
            prior_weight=params.code_prior_weight,
            foreground_weight=params.foreground_weight,
            saturation=self._saturation,
        )
        predicted_brightness = gain * self._measure_brightness()
        tile_nmf.fit_background(tiles, self._y, C, self._field, options, self._b)
        if C is previous_C:
            # The gain is biased on skewed residuals, and that error must not accumulate.
            self._gain_drift *= self._measure_brightness() / predicted_brightness
        mask = self._compute_mask(C, position_variance, threshold)
        if not self._tone_change_frames:
            self._update_model(forgetting)
            self._absorb_static_regions(mask, timeout)
        if self._refiner:
            return self._refiner.refine_mask(
                frame, self._scale, self._y, self._b, mask, self._shift
            )
        move_edges(self.boundary_network, self.extract_boundary_profiles(mask), mask)
        return translate_image(mask, self._shift)

    def extract_boundary_profiles(self, mask: Bools) -> Profiles:
        return extract_profiles(mask, self._y, self._b, self._z, self._threshold)

    def compute_background(self, shape: tuple[int, ...]) -> Floats:
        b = np.moveaxis(self._b[: 3 if shape[2:] else 1], 0, 2)
        b = self._refiner.upsample(b) + self._refiner.texture if self._refiner else b
        b = np.clip(b, INTENSITY_OFFSET, self._saturation, dtype=np.float64) - INTENSITY_OFFSET
        if self._shift.any():
            b = ndimage.shift(b, [*self._cell_size * self._shift, 0], order=1, mode="nearest")
        return np.asarray(self._scale * b.reshape(shape))

    def sample_background(self, pixels: Ints, shape: tuple[int, ...]) -> Floats:
        """Return the background at flat indices of the frame, with the shift rounded to pixels."""
        height, width, n_channels = shape
        if self._shift.any():
            dv, du = np.rint(self._cell_size * self._shift).astype(np.int64)
            rows, columns = np.divmod(pixels, width)
            pixels = np.ravel_multi_index((rows - dv, columns - du), (height, width), mode="clip")
        cells = pixels
        if self._refiner:
            rows, columns = np.divmod(pixels, width)
            coordinates = rows // self._cell_size, columns // self._cell_size
            cells = np.ravel_multi_index(coordinates, self._z.shape, mode="clip")
        b = np.moveaxis(self._b[:n_channels].reshape(n_channels, -1).take(cells, axis=1), 0, -1)
        if self._refiner:
            b = b + self._refiner.texture.reshape(-1, n_channels).take(pixels, axis=0)
        return np.ascontiguousarray(b - INTENSITY_OFFSET, np.float64) * self._scale

    @property
    def score(self) -> Floats:
        score = translate_image(self._z.astype(np.float64) / self._threshold, self._shift)
        return self._refiner.upsample(score) if self._refiner else score

    def _load_frame(self, frame: NDArray[Any]) -> None:
        max_value = convert_to_planes(split_by_dtype(frame), self._cell_size, self._scale, self._y)
        # The saturation level is unknown, but it is at least the largest value.
        self._saturation = max_value * (1 - _SATURATION_RTOL)

    def _get_noise_variance(self) -> float:
        """Return the minimum residual variance, which covers model error and quantization."""
        contrast, quantization_step, *_ = self._statistics
        return (self.hyperparameters.noise_std * contrast) ** 2 + quantization_step**2

    def _measure_brightness(self) -> float:
        sample = self._b[1, ::_BRIGHTNESS_GRID_STEP, ::_BRIGHTNESS_GRID_STEP]
        return float(sample.sum() + INTENSITY_OFFSET)

    def _register_frame(self, gain: float) -> float:
        """Translate y to the background's coordinates, and return the position variance."""
        position_variance = registration.estimate_translation(
            self._y[1],
            self._b[1],
            self._C[1],
            self._field,
            self._get_noise_variance(),
            gain,
            self._shift,
        )
        if self._shift.any():
            registration.translate_planes(self._y, self._shift, self._buffer)
            self._y, self._buffer = self._buffer, self._y
        return position_variance

    def _compensate_tone(
        self, frame: NDArray[Any], samples: Floats32, gain: float
    ) -> tuple[tile_nmf.Tiles, Floats32]:
        """Return the tiles and scatter under the frame's tone, and store a persistent change."""
        noise_std = (self._get_noise_variance() + self._noise_variance) ** 0.5
        curve = None
        if tone.has_tone_bias(samples, gain, self._saturation, noise_std):
            curve = tone.fit_tone_curve(samples, gain, self._saturation, noise_std)
        if curve is None:
            self._tone_change_frames = 0
            self._tiles.h[:] *= gain
            self._gain_drift *= gain
            is_refresh_frame = self._n_frames % _STATISTICS_REFRESH_FRAMES == 0
            if is_refresh_frame or abs(self._gain_drift - 1) > _MAX_GAIN_DRIFT:
                self._statistics = measure_frame(frame, self._scale)
                self._C *= self._gain_drift**2
                self._gain_drift = 1.0
            return self._tiles, self._C
        self._statistics = measure_frame(frame, self._scale)
        factors, error_variances = tone.evaluate_tone_curve(curve, self._b)
        tiles = tile_nmf.scale_pixels(self._tiles, factors)
        C = allocate_aligned(self._C.shape, 0, np.float32)
        C[:] = self._C
        np.maximum(C[:3], error_variances[::BAND_HEIGHT], out=C[:3])
        self._tone_change_frames = (self._tone_change_frames + 1) % _TONE_COMMIT_FRAMES
        if self._tone_change_frames:
            self._b = allocate_aligned(self._b.shape, 0, np.float32)
        else:
            self._tiles, self._C = tiles, C
        return tiles, C

    def _compute_mask(self, C: Floats32, position_variance: float, threshold: float) -> Bools:
        params = self.hyperparameters
        sensor_covariance = estimate_noise_covariance(self._y, self._b, self._field)
        self._noise_variance = float(sensor_covariance[:3].sum()) / 3
        floor = residuals.CovarianceFloor(
            noise=self._get_noise_variance(),
            sensor=params.noise_gain * sensor_covariance,
            brightness=params.brightness_std**2,
            position=(params.position_std / self._cell_size) ** 2
            + params.position_gain * position_variance,
            black_level=self._statistics.black_level,
        )
        residuals.compute_mahalanobis(self._y, self._b, C, floor, self._z)
        # Chi-squared tails are equal (4.6%) at 8 with three channels and at 4 with one.
        self._threshold = threshold * params.threshold / (1 if self._statistics.has_colour else 2)
        mask_inference.smooth_mask(
            self._z,
            self._threshold,
            params.max_background_evidence,
            params.spatial_coupling,
            params.temporal_coupling,
            _FORCE_FOREGROUND_FACTOR * self._threshold if self._refiner else np.inf,
            self._field,
        )
        return np.asarray(self._field > 0)

    def _update_model(self, forgetting: float) -> None:
        """Update a subset of the tiles and of the scatter's rows, with compounded forgetting."""
        stride = 1 if self._n_frames < _WARMUP_FRAMES else _UPDATE_STRIDE
        selection = self._n_frames % stride, stride
        options = UpdateOptions(forgetting=1 - (1 - forgetting) ** stride)
        tile_nmf.update_tiles(self._tiles, selection, options, self._y, self._b, self._field)
        learning_rate = 1 / float(self._tiles.totals.max())
        foreground_rate = 1 / (1 + (self._n_frames / _WARMUP_FRAMES) ** 2)
        residuals.update_scatter(
            self._y,
            self._b,
            self._z,
            self._field,
            selection,
            learning_rate,
            max(self.hyperparameters.min_foreground_rate, foreground_rate),
            self.hyperparameters.degrees_of_freedom,
            self._C,
        )

    def _absorb_static_regions(self, mask: Bools, timeout: int) -> None:
        is_warming_up = self._n_frames <= 2 * _WARMUP_FRAMES
        max_period = _WARMUP_REGION_CHECK_FRAMES if is_warming_up else _REGION_CHECK_FRAMES
        self._regions.accumulate_mask(mask)
        if self._n_frames % min(1 + timeout // 4, max_period):
            return
        absorbed = self._regions.find_absorbed_pixels(
            mask, self._n_frames, timeout, self._get_colours
        )
        if absorbed.any():
            tile_nmf.absorb_pixels(self._tiles, self._y, absorbed)

    def _get_colours(self, pixels: Ints) -> Floats32:
        return np.array([planes.reshape(3, -1).take(pixels, 1).T for planes in (self._y, self._b)])

    def export_state(self) -> FlatState:
        tile_state = self._tiles._asdict()
        del tile_state["pixel_indices"]
        return {
            **{key: getattr(self, attribute) for key, attribute in _STORED_ATTRIBUTES.items()},
            **add_prefix("tiles", tile_state),
            **add_prefix("statistics", self._statistics._asdict()),
            **add_prefix("regions", self._regions.export_state()),
            **add_prefix("refiner", self._refiner.export_state() if self._refiner else {}),
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        for key, attribute in _STORED_ATTRIBUTES.items():
            setattr(self, attribute, state[key])
        if not self._tone_change_frames:
            self._stored_b = self._b
        self._y, self._buffer = np.empty((2, *self._b.shape), np.float32)
        pixel_indices = tile_nmf.make_tile_layout(*self._z.shape)
        self._tiles = tile_nmf.Tiles(**select_prefix("tiles", state), pixel_indices=pixel_indices)
        self._statistics = FrameStatistics(**select_prefix("statistics", state))
        self._regions = StaticRegionDetector.from_state(select_prefix("regions", state))
        refiner_state = select_prefix("refiner", state)
        self._refiner = (
            MaskRefiner.from_state(refiner_state, self._cell_size) if refiner_state else None
        )
        return self


def translate_image(image: NDArray[Any], shift: Floats) -> NDArray[Any]:
    """Translate ``image`` by the rounded ``shift``, replicating its border."""
    for axis, offset in enumerate(map(round, shift.tolist())):
        if offset:
            image = image.take(np.arange(image.shape[axis]) - offset, axis, mode="clip")
    return image
