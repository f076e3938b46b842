"""Lesson 06: the neighbor differences that a prior predicts, against those of an image."""

from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from sparsekit import datasets, mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import (
    Array,
    ImageData,
    ImageExplorer,
    ImageSource,
    extract_preview,
)
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, legend_below

EXPONENTS = np.concatenate([np.arange(0.1, 0.6, 0.05), np.linspace(0.6, 2, 8)])
_TAIL_THRESHOLD = 60  # gray levels


def count_pairs(image: Array) -> mrf.PairHistogram:
    return mrf.pair_histogram([np.round(255 * image)])


@dataclass(frozen=True)
class PriorFit:
    alpha: float
    predicted: mrf.PairHistogram
    log_likelihood: float


def fit_prior(observed: mrf.PairHistogram, p: float, alpha_factor: float = 1) -> PriorFit:
    """Learn alpha for the exponent ``p``, multiply it by ``alpha_factor``, and score the prior."""
    learned = cast(mrf.GeneralizedSparse, mrf.learn_prior(observed, p=p))
    alpha = alpha_factor * learned.alpha
    predicted, log_likelihood = mrf.prior_fit(mrf.GeneralizedSparse(alpha, p), observed)
    return PriorFit(alpha, predicted, log_likelihood)


def compute_profile_likelihood(observed: mrf.PairHistogram) -> list[float]:
    return [fit_prior(observed, p).log_likelihood for p in EXPONENTS]


@dataclass(frozen=True)
class PriorResult:
    observed: mrf.PairHistogram
    profile: list[float]
    fit: PriorFit


class PriorExplorer(ImageExplorer[PriorResult]):
    """Vary p and alpha, and see how well the prior fits the image's neighbor differences.

    Parameters
    ----------
    image : array or path, optional

    Examples
    --------
    >>> PriorExplorer().set(p=2).readout
    'α = ...'
    """

    size = (9.0, 3.8)
    sample_name = "camera"
    max_preview_side = 2048
    crops_preview = True
    is_grayscale = True
    view_only = ("p", "strength")
    presets: ClassVar[Presets] = {
        "Gaussian": {"p": 2.0},
        "Frozen": {"p": 0.4, "strength": 1.6},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            p=controls.make_slider("exponent p", 1.0, 0.1, 2, 0.05),
            strength=controls.make_slider("α ÷ learnt α", 1.0, 0.2, 3, 0.05),
        )

    def build_figure(self, canvas: Canvas) -> None:
        image_axes, histogram_axes, profile_axes = canvas.figure.subplots(
            1, 3, width_ratios=[2, 3, 3]
        )
        image_axes.imshow(self.preview, cmap="gray", vmin=0, vmax=1, interpolation_stage="data")
        image_axes.set_axis_off()
        histogram_axes.set(
            title="Neighbours' differences", xlabel="|d| in grey levels", xlim=(-3, 130)
        )
        histogram_axes.set(ylabel="share of pairs", yscale="log", ylim=(1e-6, 1.5))
        self.observed_line = canvas.add_line(histogram_axes, ".", color=GREY, label="the picture")
        self.predicted_line = canvas.add_line(histogram_axes, color=BLUE, label="the prior")
        legend_below(histogram_axes)
        profile_axes.set(title="How well it fits", xlabel="exponent p", xlim=(0, 2.1))
        profile_axes.set_ylabel("log-likelihood per pixel")
        self._profile_axes = profile_axes
        self.profile_line = canvas.add_line(profile_axes, color=GREY, label="at the learnt α")
        self.fit_marker = canvas.add_line(
            profile_axes, "o", color=BLUE, markersize=8, label="yours"
        )
        legend_below(profile_axes)

    def run_stages(self, pipeline: Pipeline, data: ImageData, settings: Settings) -> PriorResult:
        observed = pipeline.call("observed", count_pairs, data.preview)
        profile = pipeline.call("profile", compute_profile_likelihood, observed)
        fit = pipeline.call("fit", fit_prior, observed, settings.p, alpha_factor=settings.strength)
        return PriorResult(observed, profile, fit)

    def draw(self, settings: Settings, result: PriorResult) -> str:
        fit = result.fit
        observed = result.observed.differences
        predicted = fit.predicted.differences
        differences = result.observed.values - result.observed.values[0]
        self.observed_line.set_data(differences, observed)
        self.predicted_line.set_data(differences, np.maximum(predicted, 1e-12))
        y_min = min(result.profile) - 0.3
        self.canvas.update_axes(self._profile_axes, ylim=(y_min - 0.03, max(result.profile) + 0.1))
        self.profile_line.set_data(EXPONENTS, result.profile)
        self.fit_marker.set_data([settings.p], [max(fit.log_likelihood, y_min)])
        summary = f"α = {fit.alpha:.3g}, log-likelihood {fit.log_likelihood:.2f}."
        if predicted[0] > 0.9:
            return f"{summary} Frozen: the prior expects nearly all neighbours to be equal."
        in_tail = differences > _TAIL_THRESHOLD
        return (
            f"{summary} Jumps of over {_TAIL_THRESHOLD} levels: the prior expects "
            f"{1e4 * predicted[in_tail].sum():.0f} in 10,000 pairs, and the picture has "
            f"{1e4 * observed[in_tail].sum():.0f}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: PriorResult,
    ) -> str:
        observed, fit = result.observed, result.fit
        note = ""
        if data.value.is_reduced:
            image = extract_preview(data.value.original, np.s_[:, :], grayscale=True)
            observed = count_pairs(image)
            fit = fit_prior(observed, settings.p, settings.strength)
            note = f"The table counts the whole image, for which α = {fit.alpha:.3g}."
        columns = {"picture": observed.differences, "prior": fit.predicted.differences}
        table = pd.DataFrame(columns, index=observed.values - observed.values[0])
        path = output.create_path(f"{data.stem}-differences.csv")
        datasets.write_table(path, table.rename_axis("difference"))
        return note
