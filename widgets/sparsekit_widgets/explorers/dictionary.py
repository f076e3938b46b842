"""Lesson 04b: dictionary learning."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import skimage
from sklearn.feature_extraction.image import extract_patches_2d

from sparsekit import datasets, lp
from sparsekit_widgets import controls, plots
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import (
    Array,
    ImageData,
    ImageExplorer,
    ImageSource,
    compute_psnr,
    extract_preview,
)
from sparsekit_widgets.explorers._image_export import write_result_image
from sparsekit_widgets.explorers._stages import get_step
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline

_SIDE = 8  # of a patch, in pixels
_STEP_COUNT = 30
_BATCH_SIZE_RANGE = (32, 2500)  # the first steps are small, because the atoms then change fastest
_HELD_OUT_COUNT = 400


def sample_patches(image: Array) -> Array:
    """Return random patches in rows, each with its mean removed."""
    patches = extract_patches_2d(image, (_SIDE, _SIDE), max_patches=20_000, random_state=0)
    rows = np.random.default_rng(0).permutation(patches.reshape(len(patches), -1))
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))


@dataclass(frozen=True)
class Checkpoint:
    model: lp.DictionaryLearning
    objective: float  # on held-out patches


def learn_atoms(
    patches: Array, atom_count: int, threshold: float, p: float
) -> Iterator[Checkpoint]:
    """Yield a model with random atoms, and then the model after each batch of patches."""
    rng = np.random.default_rng(0)
    held_out, training = np.split(patches, [min(_HELD_OUT_COUNT, len(patches) // 2)])
    lam = (threshold / lp.gst_threshold(1, p)) ** (2 - p)
    model = lp.DictionaryLearning(atom_count, lam=lam, p=p, random_state=0)
    batch = rng.normal(0, threshold / 4, (atom_count, _SIDE**2))  # the first atoms are white noise
    for batch_size in np.geomspace(*_BATCH_SIZE_RANGE, _STEP_COUNT, dtype=int):
        model.partial_fit(batch)
        yield Checkpoint(copy.deepcopy(model), -model.score(held_out))
        batch = rng.choice(training, batch_size)


@dataclass(frozen=True)
class Approximation:
    image: Array
    mean_nonzero_count: float
    psnr: float


def approximate_image(image: Array, model: lp.DictionaryLearning) -> Approximation:
    """Replace each block of ``image`` by its mean plus its sparse approximation."""
    padded = np.pad(image, [(0, -length % _SIDE) for length in image.shape], "edge")
    nonzero_count = 0
    for strip in np.array_split(
        padded.reshape(-1, _SIDE, padded.shape[1]), padded.size // 10**6 + 1
    ):
        blocks = strip.reshape(len(strip), _SIDE, -1, _SIDE).swapaxes(1, 2)  # a view of `padded`
        means = blocks.mean(axis=(2, 3), keepdims=True)
        coefficients = model.transform((blocks - means).reshape(-1, _SIDE**2))
        blocks[:] = means + model.inverse_transform(coefficients).reshape(blocks.shape)
        nonzero_count += int(np.count_nonzero(coefficients))
    result = padded[: image.shape[0], : image.shape[1]]
    return Approximation(
        result, nonzero_count * _SIDE**2 / padded.size, compute_psnr(image, result)
    )


def tile_atoms(model: lp.DictionaryLearning) -> Array:
    """Return a mosaic of the atoms, each scaled so that 0 is mid-grey."""
    atoms = model.components_.reshape(-1, _SIDE, _SIDE)
    scaled = 0.5 + 0.5 * atoms / np.abs(atoms).max(axis=(1, 2), keepdims=True)
    return np.asarray(skimage.util.montage(scaled, fill=1, padding_width=1))


@dataclass(frozen=True)
class DictionaryResult:
    checkpoints: list[Checkpoint]
    mosaic: Array
    approximation: Approximation


class DictionaryExplorer(ImageExplorer[DictionaryResult]):
    """Learn a dictionary from an image's 8 × 8 patches, starting from random atoms.

    Parameters
    ----------
    image : array or path, optional
        It is converted to grayscale.

    Examples
    --------
    >>> DictionaryExplorer().set(step=1).readout
    '... non-zero coefficients per patch give ... dB. The atoms are still white noise.'
    """

    size = (9.0, 3.4)
    sample_name = "camera"
    sample_region = np.s_[50:306, 130:386]
    max_preview_side = 256
    min_preview_side = 16
    crops_preview = True
    is_grayscale = True
    view_only = ("step",)
    presets: ClassVar[Presets] = {
        "Random atoms": {"step": 1},
        "Undercomplete": {"atom_count": 16},
        "Threshold too small": {"threshold": 0.01},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            step=controls.Player("step", _STEP_COUNT, 1, _STEP_COUNT, interval=250),
            atom_count=controls.make_dropdown("atoms", [16, 36, 64, 100, 144, 256], 100),
            threshold=controls.make_log_slider("threshold τ", 0.15, 0.01, 1),
            p=controls.make_slider("exponent p", 1, 0, 1, 0.05),
        )

    def build_figure(self, canvas: Canvas) -> None:
        atom_axes, image_axes, self.objective_axes = canvas.figure.subplots(
            1, 3, width_ratios=[1, 1, 0.7]
        )
        self.atom_image = canvas.add_image(atom_axes, (100, 100), "Atoms")
        self.approximation_image = canvas.add_image(
            image_axes, self.preview.shape, "Sparse approximation"
        )
        self.objective_axes.set(
            title="Held-out objective",
            xlabel="step",
            ylabel="relative to random atoms",
            xlim=(0, _STEP_COUNT + 1),
            ylim=(0, 1.05),
        )
        self.objective_line = canvas.add_line(self.objective_axes, color=plots.BLUE)
        self.step_marker = canvas.add_line(self.objective_axes, "o", color=plots.RED)

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> DictionaryResult:
        patches = pipeline.call("patches", sample_patches, data.preview)
        checkpoints = pipeline.collect(
            "checkpoints",
            _STEP_COUNT,
            learn_atoms,
            patches,
            atom_count=settings.atom_count,
            threshold=settings.threshold,
            p=settings.p,
        )
        model = pipeline.call("checkpoint", get_step, checkpoints, settings.step).model
        mosaic = pipeline.call("mosaic", tile_atoms, model)
        approximation = pipeline.call("approximation", approximate_image, data.preview, model)
        return DictionaryResult(checkpoints, mosaic, approximation)

    def draw(self, settings: Settings, result: DictionaryResult) -> str:
        self.atom_image.set_data(result.mosaic)
        self.approximation_image.set_data(result.approximation.image)
        objectives = np.array([checkpoint.objective for checkpoint in result.checkpoints])
        objectives /= objectives[0] or 1
        step = min(settings.step, len(objectives))
        self.objective_line.set_data(np.arange(len(objectives)) + 1, objectives)
        self.step_marker.set_data([step], [objectives[step - 1]])
        return (
            f"{result.approximation.mean_nonzero_count:.1f} non-zero coefficients per patch give "
            f"{result.approximation.psnr:.1f} dB. {_get_hint(settings)}"
        ).strip()

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: DictionaryResult,
    ) -> str:
        model = result.checkpoints[-1].model
        np.save(output.create_path(f"{data.stem}-atoms.npy"), model.components_)
        datasets.write_image(output.create_path(f"{data.stem}-atoms.png"), tile_atoms(model))
        image = extract_preview(data.value.original, np.s_[:, :], grayscale=True)
        approximation = approximate_image(image, model).image
        write_result_image(output, data, "approximation", approximation, like=image)
        return "" if settings.step == _STEP_COUNT else "The files are from the last step."


def _get_hint(settings: Settings) -> str:
    if settings.step == 1:
        return "The atoms are still white noise."
    if settings.threshold < 0.03:
        return "Any atoms fit when many coefficients are allowed, so they change slowly."
    return ""
