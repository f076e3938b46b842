"""Helpers for saving an image widget's result at full size."""

import numpy as np
from scipy.stats import multivariate_normal

from sparsekit import datasets, mrf
from sparsekit_widgets.explorers._image import Array, ImageData
from sparsekit_widgets.explorers._stages import track_progress
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData

_STRIP_HEIGHT = 128
_SWEEP_COUNT = 8  # also the overlap of the strips, in rows


def get_full_image(image: ImageData, *, normalize: bool) -> Array:
    """Return the original, scaled to [0, 1] like the preview if ``normalize`` is true."""
    return datasets.as_unit_image(image.original) if normalize else image.original


def get_color_channels(image: Array) -> Array:
    """Return a view of shape (H, W, 1) or (H, W, 3), without the alpha channel."""
    channels = np.atleast_3d(image)
    return channels[..., : 3 if channels.shape[2] >= 3 else 1]


def get_intensity_scale(image: Array) -> float:
    """Return the intensity difference in ``image`` that equals 1 in its preview."""
    color = get_color_channels(image)
    extremes = np.array([[color.min(), color.max()]], image.dtype)
    low, high = datasets.as_unit_image(extremes)[0].tolist()
    return (float(color.max()) - float(color.min())) / (high - low) if high > low else 1.0


def write_result_image(
    output: OutputFiles, data: InputData[ImageData], suffix: str, image: Array, like: Array
) -> None:
    """Write ``image`` with the dtype and scale of ``like``, as PNG for 8- or 16-bit input."""
    extension = "png" if data.value.original.dtype in (np.uint8, np.uint16) else "tif"
    datasets.write_image(output.create_path(f"{data.stem}-{suffix}.{extension}"), image, like=like)


def write_label_values(output: OutputFiles, data: InputData[ImageData], labels: Array) -> str:
    """Write each pixel's label as its gray level, and return a note on the file."""
    path = output.create_path(f"{data.stem}-labels.png")
    datasets.write_image(path, labels.astype(np.uint8))
    return f"{path.name} holds the label values, so it looks black in an image viewer."


def describe_difference(
    image: ImageData, source: Array, restored: Array, preview_change: Array, cause: str
) -> str:
    """Compare ``restored - source`` at full size with the change that the preview shows."""
    if not image.is_reduced:
        return ""
    change = get_color_channels(restored[image.region] - source[image.region])
    difference = change / get_intensity_scale(source) - np.atleast_3d(preview_change)
    rms_difference = 255 * np.sqrt(np.mean(difference**2))
    return (
        f"The part on screen differs by {rms_difference:.1f} grey levels (RMS) in the file, "
        f"since {cause}."
    )


def export_segmentation(
    output: OutputFiles,
    data: InputData[ImageData],
    segmentation: mrf.Segmentation,
    *,
    is_coupling_fixed: bool = False,
) -> str:
    """Write the segments in their mean colors, and the label values."""
    image = data.value
    labels = segmentation.labels
    note = ""
    if image.is_reduced:
        step_count = 0 if is_coupling_fixed else 2 * int(np.log2(image.stride))
        label_count = max(len(segmentation.means), 2)
        coupling = mrf.inverse_renormalize(segmentation.coupling, label_count, step_count)
        labels = _label_full_image(image.original, segmentation, mrf.Potts(coupling))
        changed_fraction = np.mean(labels[image.region] != segmentation.labels)
        note = (
            "The model on screen has labelled every pixel, which changes "
            f"{changed_fraction:.0%} of the labels shown. "
        )
    palette = np.rint(255 * segmentation.means.clip(0, 1)).astype(np.uint8)
    colored = palette[labels] if palette.shape[1] == 3 else palette[labels, 0]
    like = image.original if image.original.dtype == np.uint8 else None  # for its color profile
    datasets.write_image(output.create_path(f"{data.stem}-segments.png"), colored, like=like)
    return note + write_label_values(output, data, labels)


def _label_full_image(image: Array, segmentation: mrf.Segmentation, prior: mrf.Potts) -> Array:
    """Run belief propagation with fixed Gaussians. Rerunning EM could change the classes."""
    colors = np.atleast_3d(datasets.as_unit_image(image))
    ridge = 1e-9 * np.eye(colors.shape[2])
    gaussians = [
        multivariate_normal(mean, covariance + ridge)
        for mean, covariance in zip(segmentation.means, segmentation.covariances, strict=True)
    ]
    labels = np.empty(colors.shape[:2], np.uint8)
    for top in track_progress(range(0, len(colors), _STRIP_HEIGHT)):
        overlap = min(top, _SWEEP_COUNT)
        strip = colors[top - overlap : top + _STRIP_HEIGHT + _SWEEP_COUNT]
        log_unary = np.dstack(
            [gaussian.logpdf(strip).reshape(strip.shape[:2]) for gaussian in gaussians]
        )
        *_, beliefs = mrf.grid_belief_propagation_steps(log_unary, prior, max_iter=_SWEEP_COUNT)
        marginals = beliefs.marginals[overlap : overlap + _STRIP_HEIGHT]
        labels[top : top + _STRIP_HEIGHT] = marginals.argmax(axis=2)
    return labels
