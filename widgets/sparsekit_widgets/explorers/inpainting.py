"""Lesson 09: image inpainting."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from matplotlib.colors import to_rgb

from sparsekit import mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._drawing import (
    DrawingExplorer,
    StrokePad,
    Strokes,
    rasterize_strokes,
)
from sparsekit_widgets.explorers._image import (
    Array,
    ImageData,
    ImageSource,
    Scores,
    score_restoration,
)
from sparsekit_widgets.explorers._image_export import write_result_image
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE

_TENSIONS = [
    ("the likeliest", "auto"),
    ("0: a plate", 0.0),
    ("0.1", 0.1),
    ("0.5", 0.5),
    ("1: a film", 1.0),
]


def make_mask(
    shape: tuple[int, ...], strokes: Strokes, missing_fraction: float, block_size: int
) -> Array:
    """Mark the strokes, and a random ``missing_fraction`` of square blocks, as missing."""
    mask = rasterize_strokes(strokes, shape) > 0
    if missing_fraction == 0:
        return mask
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    block_counts = [-(-length // block_size) for length in mask.shape]
    is_missing = np.random.default_rng(0).random(block_counts) < missing_fraction
    is_missing[0, 0] = False  # at least one block must be observed
    return np.asarray(mask | is_missing[rows // block_size, columns // block_size])


def score_inpainting(image: Array, mask: Array, inpainted: Array) -> Scores:
    """Compare the inpainting with a baseline that fills in the mean of the observed pixels."""
    baseline = image.copy()
    baseline[mask] = image[~mask].mean(axis=0)
    return score_restoration(image, baseline, inpainted)


@dataclass(frozen=True)
class InpaintingResult:
    mask: Array
    inpainted: Array
    scores: Scores


class InpaintingExplorer(DrawingExplorer[InpaintingResult]):
    """Paint holes in an image, or remove a random fraction of it, and inpaint them.

    Parameters
    ----------
    image : array or path, optional
        Only the painted pixels are missing from it, unless ``missing`` is set as well.

    Examples
    --------
    >>> InpaintingExplorer().set(missing=0.5).readout
    'From 50% of the pixels: ... dB...'
    """

    size = (9.0, 3.3)
    sample_name = "camera"
    sample_region = np.s_[50:274, 140:364]
    max_preview_side = 400
    view_only = ("width",)
    presets: ClassVar[Presets] = {
        "Only what I paint": {"missing": 0.0, "strokes": [[1, 40, 100, 850, 250, 600, 200, 200]]},
        "Film": {"missing": 0.95, "tension": 1.0},
        "Plate": {"missing": 0.95, "tension": 0.0},
        "Wide holes": {"missing": 0.2, "block": 24},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            missing=controls.make_slider("share missing", 0.8, 0, 0.99, 0.01),
            block=controls.make_int_slider("gap width", 1, 1, 32),
            tension=controls.make_dropdown("tension", _TENSIONS),
            width=controls.make_int_slider("brush width", 40, 10, 200, 10),
            strokes=StrokePad(colors=[BLUE]),
        )

    def build_figure(self, canvas: Canvas) -> None:
        self.drawing_axes, inpainted_axes, error_axes = canvas.figure.subplots(1, 3)
        shape = self.preview.shape
        self.masked_image = canvas.add_image(
            self.drawing_axes, shape, "What is left: paint holes here"
        )
        self.inpainted_image = canvas.add_image(inpainted_axes, shape, "Filled in")
        self.error_image = canvas.add_image(
            error_axes, shape, "Difference from the original, to 0.3", vmax=0.3, cmap="magma"
        )

    def get_initial_values(self) -> dict[str, Any]:
        return {"missing": 0.0, "strokes": []} if self.data.is_user_data else {}

    def get_preset_values(self, label: str) -> dict[str, Any]:
        values = super().get_preset_values(label)
        if label in self.presets and self.pad.value:  # do not overwrite the user's strokes
            values.pop("strokes", None)
        return values

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> InpaintingResult:
        image = data.preview
        mask = pipeline.call(
            "mask", make_mask, image.shape, settings.strokes, settings.missing, settings.block
        )
        inpainted = pipeline.call(
            "inpainted", mrf.inpaint, image, mask, tension=_get_tension(settings), progress=True
        )
        scores = pipeline.call("scores", score_inpainting, image, mask, inpainted)
        return InpaintingResult(mask, inpainted, scores)

    def draw(self, settings: Settings, result: InpaintingResult) -> str:
        mask = result.mask
        masked = np.where(mask[..., None], to_rgb(BLUE), np.atleast_3d(self.preview))
        self.masked_image.set_data(masked)
        self.inpainted_image.set_data(result.inpainted)
        errors = np.atleast_3d(np.abs(result.inpainted - self.preview))
        self.error_image.set_data(errors.mean(axis=2))
        if not mask.any():
            return "Nothing is missing yet: paint a hole on the left."
        if self.data.is_user_data and not settings.missing:  # painted pixels are not ground truth
            return f"{mask.mean():.1%} of the pixels are painted out and filled in."
        return (
            f"From {1 - mask.mean():.0%} of the pixels: {result.scores.psnr_after:.1f} dB, where "
            f"filling with their mean gives {result.scores.psnr_before:.1f} dB. Look where the "
            "errors lie."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: InpaintingResult,
    ) -> str:
        image = data.value
        # Scaling the blocks by the stride reproduces the random mask on screen.
        block_size = settings.block * image.stride
        mask = make_mask(image.original.shape, settings.strokes, settings.missing, block_size)
        inpainted = mrf.inpaint(image.original, mask, tension=_get_tension(settings), progress=True)
        write_result_image(output, data, "filled", inpainted, like=image.original)
        if not image.is_reduced:
            return ""
        return f"The holes are {image.stride} times as wide in pixels, and are filled at full size."


def _get_tension(settings: Settings) -> float | None:
    return None if settings.tension == "auto" else float(settings.tension)
