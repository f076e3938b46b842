"""Every call that denoises or deblurs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from skimage import data, transform

from benchmarks.calls.timing import Call, compute_side_length
from sparsekit import datasets, lp, mrf

PreparedCall = Callable[[], Any]
rng = np.random.default_rng(3141)


def _prepare_deblurring(
    function: Callable[..., Any], n_pixels: int, **options: Any
) -> PreparedCall:
    side = compute_side_length(n_pixels)
    kernel = datasets.make_shake_kernel(17, random_state=rng)
    scene = transform.resize(data.coins(), (side + 16, side + 16))
    blurred, _ = datasets.blur_image(scene, kernel, sigma=0.01, random_state=rng)
    return partial(function, blurred, kernel, **options)


def _prepare_kernel_estimation(n_pixels: int) -> PreparedCall:
    return _prepare_deblurring(lambda blurred, _: lp.estimate_kernel(blurred), n_pixels)


def _make_denoising_call(name: str, description: str, size: int, **options: Any) -> Call:
    def prepare(n_pixels: int) -> PreparedCall:
        scene = transform.resize(data.immunohistochemistry(), (compute_side_length(n_pixels),) * 2)
        scene = scene if "colour" in description else scene[..., 1]
        return partial(getattr(mrf, name), rng.normal(scene, 0.08), **options)

    return Call(f"mrf.{name}", description, size, prepare)


CALLS = [
    Call("lp.deconvolve", "{} pixels", 100_000, partial(_prepare_deblurring, lp.deconvolve)),
    Call(
        "lp.deconvolve",
        '{} pixels, "best"',
        50_000,
        partial(_prepare_deblurring, lp.deconvolve, quality="best"),
    ),
    Call(
        "lp.estimate_blur_noise",
        "{} pixels",
        100_000,
        partial(_prepare_deblurring, lp.estimate_blur_noise),
    ),
    Call("lp.estimate_kernel", "{} pixels", 40_000, _prepare_kernel_estimation),
    _make_denoising_call("measure_noise", "{} colour pixels", 100_000),
    _make_denoising_call("denoise", "{} grey pixels, pairwise", 20_000, method="pairwise"),
    _make_denoising_call("estimate_noise", "{} colour pixels", 100_000),
    _make_denoising_call("denoise", "{} colour pixels", 50_000),
    _make_denoising_call("denoise", "{} grey pixels, 32 levels", 20_000, n_levels=32),
    _make_denoising_call("denoise_em", "{} grey pixels", 4000),
    _make_denoising_call("denoise_em", "{} grey pixels, Gaussian", 20_000, method="gaussian"),
]
