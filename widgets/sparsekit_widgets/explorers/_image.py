"""The base class of the widgets that work on one image."""

import math
import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets as ipw
import numpy as np
import skimage
import traitlets
from numpy.typing import ArrayLike, NDArray

from sparsekit import datasets
from sparsekit_widgets.base import Explorer
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline

type Array = NDArray[Any]
type ImageSource = ArrayLike | str | Path | None
type Region = tuple[slice, ...]


def load_sample_image(name: str, region: Region) -> Array:
    return np.asarray(getattr(skimage.data, name)()[region])


def extract_preview(image: Array, region: Region, grayscale: bool) -> Array:
    """Scale ``image`` to [0, 1] and index it. Averaging pixels would remove noise and blur."""
    preview = datasets.as_unit_image(image)[region].astype(float)
    return skimage.color.rgb2gray(preview) if grayscale and preview.ndim == 3 else preview


def compute_psnr(reference: Array, estimate: Array) -> float:
    """Return the peak signal-to-noise ratio in dB, for images in [0, 1]. It is at most 100."""
    return float(-10 * np.log10(np.mean((estimate - reference) ** 2) + 1e-10))


@dataclass(frozen=True)
class Scores:
    psnr_before: float
    psnr_after: float


def score_restoration(reference: Array, degraded: Array, restored: Array) -> Scores:
    return Scores(compute_psnr(reference, degraded), compute_psnr(reference, restored))


@dataclass(frozen=True)
class ImageData:
    """The ``original`` image, and the ``preview`` of ``original[region]``, scaled to [0, 1]."""

    original: Array
    preview: Array
    region: Region

    @property
    def stride(self) -> int:
        return self.region[0].step or 1

    @property
    def is_reduced(self) -> bool:
        return self.preview.shape[:2] != self.original.shape[:2]


class ImageExplorer[Result](Explorer[ImageData, Result]):
    """A widget that previews a center crop or a subsample of one image.

    A checkbox named ``damage`` enables the simulated degradation and its ``damage_controls``. It
    is off by default for the user's image.
    """

    accepts = "image/*,.tif,.tiff"
    sample_name: ClassVar[str]  # a function in skimage.data
    sample_region: ClassVar[Region] = np.s_[:, :]
    max_preview_side: ClassVar[int]
    min_preview_side: ClassVar[int] = 4
    crops_preview: ClassVar[bool] = False  # if False, the preview is subsampled
    is_grayscale: ClassVar[bool] = False
    damage_controls: ClassVar[tuple[str, ...]] = ()

    def __init__(self, image: ImageSource, **controls: ipw.ValueWidget) -> None:
        for name in self.damage_controls:
            source, target = (controls["damage"], "value"), (controls[name], "disabled")
            traitlets.dlink(source, target, operator.not_)
        super().__init__(self._load_image(image), **controls)

    @property
    def preview(self) -> Array:
        return self.data.value.preview

    @property
    def original(self) -> Array:
        """The full-size image in use: the latest upload, or else the constructor's argument."""
        return self.data.value.original

    @property
    def stride(self) -> int:
        """The factor by which the preview is subsampled."""
        return self.data.value.stride

    def load_file(self, path: Path) -> InputData[ImageData]:
        return self._load_image(path)

    def get_initial_values(self) -> dict[str, Any]:
        return {"damage": False} if self.data.is_user_data and "damage" in self.controls else {}

    def _load_image(self, source: ImageSource) -> InputData[ImageData]:
        pipeline = Pipeline()
        if source is None:
            stem = self.sample_name
            original = pipeline.call("original", load_sample_image, stem, self.sample_region)
        elif isinstance(source, str | Path):
            stem = Path(source).stem
            original = pipeline.call("original", datasets.read_image, source)
        else:
            stem = "picture"
            original = pipeline.add_input("original", np.asanyarray(source))
        region, note = self._select_region(np.atleast_2d(original).shape[:2])
        preview = pipeline.call("image", extract_preview, original, region, self.is_grayscale)
        if min(preview.shape[:2]) < self.min_preview_side:
            raise ValueError(
                f"the preview must have at least {self.min_preview_side} pixels in each direction; "
                f"got {preview.shape[1]}×{preview.shape[0]}"
            )
        value = ImageData(original, preview, region)
        return InputData(value, pipeline, stem, note, is_user_data=source is not None)

    def _select_region(self, shape: tuple[int, ...]) -> tuple[Region, str]:
        """Return the preview's index into an image of ``shape``, and a note that describes it."""
        height, width = shape
        side = self.max_preview_side
        if max(shape) <= side:
            return np.s_[:, :], ""
        suffix = f"of {width}×{height} is shown; Save works on all of it."
        if self.crops_preview:
            top, left = (max(length - side, 0) // 2 for length in shape)
            return np.s_[top : top + side, left : left + side], f"The middle {suffix}"
        stride = 2 ** math.ceil(math.log2(max(shape) / side))  # a power of 2, as in coarse_grain
        return np.s_[::stride, ::stride], f"One row and column in {stride} {suffix}"
