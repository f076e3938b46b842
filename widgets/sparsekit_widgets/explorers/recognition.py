"""Lesson 04: sparse representation classification of corrupted images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import skimage
from numpy.typing import ArrayLike, NDArray
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from sparsekit import datasets, lp
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLACK, BLUE, GREY, ORANGE

MAX_TEST_IMAGES = 40
CORRUPTION_LEVELS = np.linspace(0, 0.9, 7)
_MAX_IMAGE_SIDE = 32
_MAX_IMAGE_COUNT = 1500
_SAMPLE_NAMES = ["generated faces", "digits"]
_CORRUPTION_KINDS = [("random pixels", "pixels"), ("a block", "block")]


def load_sample(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    if name == "digits":
        digits = load_digits()
        return skimage.transform.resize(digits.images[:300], (300, 24, 24)), digits.target[:300]
    return datasets.make_lit_faces(random_state=0)


def reduce_images(images: NDArray[Any], stride: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """Keep every ``stride``-th image, resized to ``shape``."""
    images = images[::stride]
    if images.shape[1:] == shape:
        return images
    return np.asarray(skimage.transform.resize(images, (len(images), *shape)))


@dataclass(frozen=True)
class Split:
    X_train: NDArray[Any]  # one flattened image per row, sorted by label
    y_train: NDArray[Any]
    test_images: NDArray[Any]
    y_test: NDArray[Any]
    test_indices: NDArray[Any]  # into the original data set


def split_images(images: NDArray[Any], labels: NDArray[Any], stride: int = 1) -> Split:
    """Hold out a sixth of ``images``, which correspond to ``labels[::stride]``."""
    images = images / (np.abs(images).max() or 1)
    labels = labels[::stride]
    order = np.random.default_rng(0).permutation(len(images))
    test, train = np.split(order, [min(-(-len(images) // 6), MAX_TEST_IMAGES)])
    train = train[np.argsort(labels[train], kind="stable")]
    X_train = images[train].reshape(len(train), -1)
    return Split(X_train, labels[train], images[test], labels[test], stride * test)


def fit_classifier(split: Split, p: float, q: float) -> lp.SparseRepresentationClassifier:
    return lp.SparseRepresentationClassifier(p=p, q=q).fit(split.X_train, split.y_train)


def corrupt_test_images(split: Split, fraction: float, kind: str) -> NDArray[Any]:
    corrupted = datasets.damage_images(split.test_images, fraction, kind=kind, random_state=0)
    return corrupted.reshape(len(corrupted), -1)


def generate_accuracies(
    model: lp.SparseRepresentationClassifier, split: Split, kind: str
) -> Iterator[tuple[float, float]]:
    """Yield the accuracy of ``model`` and of a nearest neighbor at each corruption level."""
    baseline = KNeighborsClassifier(1, metric="cosine").fit(split.X_train, split.y_train)
    for fraction in CORRUPTION_LEVELS:
        X_test = corrupt_test_images(split, fraction, kind)
        yield model.score(X_test, split.y_test), baseline.score(X_test, split.y_test)


@dataclass(frozen=True)
class Prediction:
    label: Any
    coefficients: NDArray[Any]
    reconstruction: NDArray[Any]
    error: NDArray[Any]


def classify_image(
    model: lp.SparseRepresentationClassifier, X_test: NDArray[Any], index: int
) -> Prediction:
    result = model.explain(X_test[[index]])
    return Prediction(result.labels[0], result.x[0], result.reconstruction[0], result.error[0])


@dataclass(frozen=True)
class RecognitionResult:
    split: Split
    model: lp.SparseRepresentationClassifier
    accuracies: list[tuple[float, float]]
    X_test: NDArray[Any]
    prediction: Prediction


class RecognitionExplorer(Explorer[Split | None, RecognitionResult]):
    """Corrupt an image, and decompose it into training images and a sparse error.

    Parameters
    ----------
    images, labels : arrays (N, H, W) and (N,), optional
        Your own grayscale images. A sixth of them, at most 40, form the test set, which is not
        corrupted until ``share`` is set.

    Examples
    --------
    >>> RecognitionExplorer().set(share=0.3).readout
    "Recognised as ..., which is right. ..."
    """

    size = (9.0, 4.2)
    view_only = ("share", "index")
    presets: ClassVar[Presets] = {
        "Convex: q = 1": {"q": 1.0},
        "A block in the way": {"kind": "block", "share": 0.35},
    }

    def __init__(self, images: ArrayLike | None = None, labels: ArrayLike | None = None) -> None:
        data: InputData[Split | None] = InputData(None)
        if images is not None or labels is not None:
            data = _load_images(images, labels)
        test_count = len(data.value.y_test) if data.value else MAX_TEST_IMAGES
        super().__init__(
            data,
            share=controls.make_slider("damaged", 0 if data.is_user_data else 0.6, 0, 0.9, 0.01),
            q=controls.make_slider("q (error)", 0.5, 0, 1, 0.1),
            p=controls.make_slider("p (code)", 1.0, 0, 1, 0.1),
            kind=controls.make_dropdown("damage", _CORRUPTION_KINDS),
            source=controls.make_dropdown("pictures", ["yours"] if data.value else _SAMPLE_NAMES),
            index=controls.make_int_slider("which picture", 0, 0, test_count - 1),
        )

    def build_figure(self, canvas: Canvas) -> None:
        top, bottom = canvas.figure.subfigures(2, 1, squeeze=False, height_ratios=[1, 1.75]).flat
        shape = self.data.value.test_images.shape[1:] if self.data.value else (24, 24)
        titles = ["What is seen, y", "= examples, Ax", "+ error, |e|", "Before the damage"]
        self.corrupted_image, self.reconstruction_image, self.error_image, self.original_image = (
            canvas.add_image(axes, shape, title)
            for axes, title in zip(top.subplots(1, 4), titles, strict=True)
        )
        coefficient_axes, accuracy_axes = bottom.subplots(1, 2)
        coefficient_axes.set(title="The code x", xlabel="known picture, class by class")
        coefficient_axes.set(ylabel="weight", ylim=(-1.05, 1.05))
        coefficient_axes.axhline(0, color=GREY, linewidth=0.5)
        self.other_class_stems = canvas.add_line(
            coefficient_axes, color=GREY, linewidth=1.2, label="other classes"
        )
        self.true_class_stems = canvas.add_line(
            coefficient_axes, color=BLUE, label="the true class"
        )
        coefficient_axes.legend(loc="lower right", ncols=2)
        self._coefficient_axes = coefficient_axes
        accuracy_axes.set(title="Over all the held-out pictures", xlabel="damaged share")
        accuracy_axes.set(ylabel="share recognised", xlim=(-0.02, 0.92), ylim=(0, 1.04))
        self.accuracy_line = canvas.add_line(accuracy_axes, "o-", color=BLUE, label="your p and q")
        self.baseline_line = canvas.add_line(
            accuracy_axes, "s--", color=ORANGE, label="nearest neighbour"
        )
        self.cursor_line = canvas.add_line(accuracy_axes, ":", color=BLACK, linewidth=1)
        accuracy_axes.legend(loc="center left")

    def run_stages(
        self, pipeline: Pipeline, data: Split | None, settings: Settings
    ) -> RecognitionResult:
        split = data
        if split is None:
            images, labels = pipeline.call("sample", load_sample, settings.source)
            split = pipeline.call("split", split_images, images, labels)
        kind = settings.kind
        model = pipeline.call("model", fit_classifier, split, p=settings.p, q=settings.q)
        accuracies = pipeline.collect(
            "accuracies", len(CORRUPTION_LEVELS), generate_accuracies, model, split, kind
        )
        X_test = pipeline.call("X_test", corrupt_test_images, split, settings.share, kind)
        prediction = pipeline.call("prediction", classify_image, model, X_test, settings.index)
        return RecognitionResult(split, model, accuracies, X_test, prediction)

    def draw(self, settings: Settings, result: RecognitionResult) -> str:
        prediction = result.prediction
        true_label = result.split.y_test[settings.index]
        original = result.split.test_images[settings.index]
        self.corrupted_image.set_data(result.X_test[settings.index].reshape(original.shape))
        self.reconstruction_image.set_data(prediction.reconstruction.reshape(original.shape))
        self.error_image.set_data(np.abs(prediction.error).reshape(original.shape))
        self.original_image.set_data(original)

        x = prediction.coefficients / (np.abs(prediction.coefficients).max() or 1)
        in_class = result.split.y_train == true_label
        for stems, mask in (self.true_class_stems, in_class), (self.other_class_stems, ~in_class):
            indices = np.flatnonzero(mask & (x != 0))
            stems.set_data(indices.repeat(3), np.outer(x[indices], [0, 1, np.nan]).ravel())
        self.canvas.update_axes(self._coefficient_axes, xlim=(-2, x.size + 1))
        accuracies, baseline_accuracies = np.transpose(result.accuracies)
        levels = CORRUPTION_LEVELS[: len(accuracies)]
        self.accuracy_line.set_data(levels, accuracies)
        self.baseline_line.set_data(levels, baseline_accuracies)
        self.cursor_line.set_data([settings.share] * 2, [0, 1.04])

        outcome = "which is right" if prediction.label == true_label else f"but it is {true_label}"
        class_fraction = np.abs(x[in_class]).sum() / (np.abs(x).sum() or 1)
        return (
            f"Recognised as {prediction.label}, {outcome}. The true class holds "
            f"{class_fraction:.0%} of the code's weight, and the error touches "
            f"{np.mean(prediction.error != 0):.0%} of the pixels."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[Split | None],
        settings: Settings,
        result: RecognitionResult,
    ) -> str:
        columns = {"label": result.split.y_test, "recognised": result.model.predict(result.X_test)}
        table = pd.DataFrame(columns, pd.Index(result.split.test_indices, name="picture"))
        datasets.write_table(output.create_path("recognised.csv"), table.sort_index())
        return ""


def _load_images(images: Any, labels: Any) -> InputData[Split | None]:
    pipeline = Pipeline()
    images = pipeline.add_input("images", datasets.damage_images(images, 0))  # a validated copy
    labels = pipeline.add_input("labels", np.asarray(labels))
    if labels.shape != images.shape[:1] or len(labels) < 2:
        raise ValueError(
            "labels must have one entry for each of at least 2 images; got "
            f"labels.shape={labels.shape} and images.shape={images.shape}"
        )
    stride = -(-len(images) // _MAX_IMAGE_COUNT)
    downsampling_factor = -(-max(images.shape[1:]) // _MAX_IMAGE_SIDE)
    note = ""
    if stride > 1 or downsampling_factor > 1:
        height, width = (-(-length // downsampling_factor) for length in images.shape[1:])
        images = pipeline.call("reduced", reduce_images, images, stride, (height, width))
        note = f"Reduced to {len(images)} pictures of {width}×{height}."
    split = pipeline.call("split", split_images, images, labels, stride)
    return InputData(split, pipeline, note=note, is_user_data=True)
