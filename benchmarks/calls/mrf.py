"""Every call of ``sparsekit.mrf``."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from skimage import data

from benchmarks.calls.timing import Call, compute_side_length
from sparsekit import datasets, mrf
from sparsekit._shared.types import Floats

rng = np.random.default_rng(2027)
_SPARSE_PRIOR = mrf.GeneralizedSparse(0.4, 0.5)


def _make_photograph(n_pixels: int, sigma: float = 0, mode: str = "RGB") -> Floats:
    original = Image.fromarray(data.immunohistochemistry()).convert(mode)
    image = np.array(original.resize((compute_side_length(n_pixels),) * 2))
    return np.asarray(image + rng.normal(0, sigma, image.shape))


def _make_graph_arguments(n_nodes: int) -> tuple[Any, ...]:
    """Return a random graph model with about two edges per node."""
    source_nodes, target_nodes = np.unique(
        np.sort(rng.integers(n_nodes, size=(2 * n_nodes, 2))), axis=0
    ).T
    edges = np.column_stack([source_nodes, target_nodes])[source_nodes != target_nodes]
    return rng.normal(size=(n_nodes, 4)), edges, 0.5 * np.eye(4)


def _make_chain_arguments(n_configurations: int) -> tuple[Any, ...]:
    n_nodes = round(np.log10(n_configurations))
    return rng.normal(size=(n_nodes, 10)), mrf.grid_edges(1, n_nodes), np.eye(10)


def _make_grid_arguments(prior: mrf.Prior, n_pixels: int) -> tuple[Any, ...]:
    return rng.normal(size=(compute_side_length(n_pixels), compute_side_length(n_pixels), 8)), prior


def _make_noisy_arguments(n_pixels: int) -> tuple[Any, ...]:
    return (_make_photograph(n_pixels, 20),)


def _make_clean_arguments(n_pixels: int) -> tuple[Any, ...]:
    return ([_make_photograph(n_pixels).astype(np.uint8)],)


def _make_marker_arguments(n_pixels: int) -> tuple[Any, ...]:
    image = _make_photograph(n_pixels)
    markers = np.zeros(image.shape[:2], int)
    side = len(image)
    markers[side // 4, : side // 3] = 1
    markers[side // 2 :, side // 3] = 2
    return image, markers


def _make_upsampling_arguments(n_pixels: int) -> tuple[Any, ...]:
    image = _make_photograph(n_pixels)
    return image, np.tri(*image[::4, ::4].shape[:2], dtype=int), 4


def _make_inpainting_arguments(n_pixels: int) -> tuple[Any, ...]:
    image = _make_photograph(n_pixels, mode="L")
    return image, rng.random(image.shape) < 0.7


def _make_call(
    name: str,
    description: str,
    size: int | None,
    make_arguments: Callable[[int], tuple[Any, ...]],
    **options: Any,
) -> Call:
    """Describe a call of ``mrf.<name>``. A ``_steps`` iterator is consumed to its end."""
    function = getattr(mrf, name)

    def consume_steps(*arguments: Any, **options: Any) -> Iterable[Any]:
        return deque(function(*arguments, **options), maxlen=1)

    call = consume_steps if name.endswith("_steps") else function
    return Call(
        f"mrf.{name}", description, size, lambda n: partial(call, *make_arguments(n), **options)
    )


def _make_calls_with_steps(name: str, *arguments: Any) -> list[Call]:
    return [_make_call(name, *arguments), _make_call(f"{name}_steps", *arguments)]


def _make_log_table_call(prior: mrf.Prior) -> Call:
    name = f"mrf.{type(prior).__name__}.log_table"
    return Call(
        name,
        "{} pairs",
        65_000,
        lambda n: partial(prior.log_table, np.arange(compute_side_length(n))),
    )


def _prepare_imputer(method: str, n_days: int, n_sensors: int) -> Callable[[], Any]:
    speeds, adjacency, _ = datasets.make_city(
        n_days=n_days, size=compute_side_length(n_sensors), random_state=7
    )
    incomplete = np.where(rng.random(speeds.shape) < 0.5, np.nan, speeds)
    return partial(getattr(mrf.GaussianFieldImputer(adjacency).fit(incomplete), method), incomplete)


def _make_imputer_calls(method: str) -> list[Call]:
    name = f"mrf.GaussianFieldImputer.{method}"
    return [
        Call(
            name,
            "{} days of 49 sensors, half missing",
            2,
            lambda n: _prepare_imputer(method, n, 49),
        ),
        Call(
            name, "a day of {} sensors, half missing", 36, lambda n: _prepare_imputer(method, 1, n)
        ),
    ]


CALLS = [
    *_make_calls_with_steps(
        "belief_propagation", "{} nodes of 4 states", 1000, _make_graph_arguments
    ),
    _make_call("exact_marginals", "{} configurations", 100_000, _make_chain_arguments),
    *_make_calls_with_steps(
        "grid_belief_propagation",
        "{} pixels, 8 labels",
        20_000,
        partial(_make_grid_arguments, mrf.Potts(0.6)),
    ),
    _make_call(
        "grid_belief_propagation",
        "{} pixels, 8 labels, Huber",
        20_000,
        partial(_make_grid_arguments, mrf.Huber(0.05, 2)),
    ),
    *_make_calls_with_steps(
        "grid_map", "{} pixels, 8 labels", 20_000, partial(_make_grid_arguments, mrf.Potts(0.6))
    ),
    _make_call("contrast_weights", "{} colour pixels", 100_000, _make_noisy_arguments),
    _make_call("segment_from_markers", "{} colour pixels", 100_000, _make_marker_arguments),
    _make_call(
        "upsample_labels", "{} colour pixels, stride 4", 100_000, _make_upsampling_arguments
    ),
    _make_call("potts_ordered_state", "8 labels", None, lambda _: (2, 8)),
    _make_log_table_call(mrf.TruncatedLinear(0.1, 5)),
    _make_call(
        "grid_edges",
        "{} pixels",
        100_000,
        lambda n: (compute_side_length(n), compute_side_length(n)),
    ),
    _make_log_table_call(mrf.Potts(1)),
    _make_log_table_call(mrf.Gaussian(0.1)),
    _make_log_table_call(mrf.Huber(0.1, 5)),
    _make_log_table_call(mrf.SaturatedQuadratic(0.1, 5)),
    _make_log_table_call(_SPARSE_PRIOR),
    _make_log_table_call(mrf.Tabulated(np.eye(256))),
    _make_call("pair_histogram", "{} colour pixels", 100_000, _make_clean_arguments),
    _make_call("learn_prior", "{} colour pixels", 100_000, _make_clean_arguments),
    _make_call(
        "prior_fit",
        "256 levels",
        None,
        lambda _: (_SPARSE_PRIOR, mrf.pair_histogram([data.camera()])),
    ),
    *_make_calls_with_steps("segment", "{} colour pixels", 100_000, _make_noisy_arguments),
    _make_call(
        "segment", "{} colour pixels, full EM", 20_000, _make_noisy_arguments, coarse_steps=0
    ),
    _make_call("coarse_grain", "{} colour pixels", 100_000, _make_noisy_arguments, n_steps=4),
    _make_call("potts_transition", "8 labels", None, lambda _: (8,)),
    _make_call("potts_agreement", "8 labels", None, lambda _: (1.5, 8)),
    _make_call("potts_coupling", "8 labels", None, lambda _: (0.9, 8)),
    _make_call("renormalize", "8 steps", None, lambda _: (1.5, 8, 8)),
    _make_call("inverse_renormalize", "8 steps", None, lambda _: (1.5, 8, 8)),
    _make_call("inpaint", "{} grey pixels, 70% missing", 100_000, _make_inpainting_arguments),
    _make_call(
        "inpaint",
        "{} grey pixels, sparse prior",
        4000,
        _make_inpainting_arguments,
        prior=_SPARSE_PRIOR,
    ),
    *_make_imputer_calls("fit"),
    *_make_imputer_calls("transform"),
    *_make_imputer_calls("variance"),
]
