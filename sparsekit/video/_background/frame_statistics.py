"""The contrast, black level and quantization of a frame, which set the units of the model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_GRID_SIZE = 32  # samples per axis
_MIN_SAMPLE_COUNT = 4
_MIN_CONTRAST = 1e-4


class FrameStatistics(NamedTuple):
    """Intensities are in units of the model's scale. The defaults describe a constant frame."""

    contrast: float = 1.0  # the interdecile range
    quantization_step: float = 0.0
    black_level: float = 0.0  # positive for fog or thermal video
    has_colour: bool = True


def measure_frame(frame: NDArray[Any], scale: float) -> FrameStatistics:
    """Measure a grid of samples, without those equal to a neighbour: letterbox, logo or padding."""
    row_step, column_step = (max(1, side // _GRID_SIZE) for side in frame.shape[:2])
    grid = np.ascontiguousarray(frame[::row_step, ::column_step].transpose(2, 0, 1), np.float64)
    inner = grid[:, 1:, 1:]
    is_textured = (inner != grid[:, :-1, 1:]).any(axis=0) & (inner != grid[:, 1:, :-1]).any(axis=0)
    samples = inner[:, is_textured] / scale
    if samples.shape[1] < _MIN_SAMPLE_COUNT:
        return FrameStatistics()
    intensities = np.sort(samples.mean(axis=0))
    decile_index = len(intensities) // 10
    lower_decile, upper_decile = intensities[decile_index], intensities[-1 - decile_index]
    contrast = float(upper_decile - lower_decile) + _MIN_CONTRAST
    steps = np.diff(np.sort(samples, axis=None))
    return FrameStatistics(
        contrast,
        float(steps[steps > 0].min(initial=upper_decile / 2)),
        max(float(lower_decile) - contrast / 2, 0.0),
        bool((samples != samples[0]).any()),
    )
