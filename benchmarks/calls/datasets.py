"""Benchmark inputs for each public function of ``sparsekit.datasets``."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.calls.timing import Call, compute_side_length
from sparsekit import datasets

rng = np.random.default_rng(2027)


def _make_image(n_pixels: int) -> np.ndarray:
    return rng.integers(
        256, size=(compute_side_length(n_pixels), compute_side_length(n_pixels), 3), dtype=np.uint8
    )


def _prepare_read_image(n_pixels: int) -> Callable[[], Any]:
    path = Path(tempfile.mkdtemp(), "image.jpg")
    atexit.register(shutil.rmtree, path.parent)
    Image.fromarray(_make_image(n_pixels)).save(path)
    return partial(datasets.read_image, path)


def _create_table_file(n_rows: int) -> Path:
    path = Path(tempfile.mkdtemp(), "table.csv")
    atexit.register(shutil.rmtree, path.parent)
    pd.DataFrame(np.random.default_rng(0).random((n_rows, 100))).add_prefix("x").to_csv(path)
    return path


def _prepare_read_table(n_rows: int) -> Callable[[], Any]:
    return partial(datasets.read_table, _create_table_file(n_rows))


def _prepare_read_column_names(n_rows: int) -> Callable[[], Any]:
    return partial(datasets.read_column_names, _create_table_file(n_rows))


def _prepare_write_table(n_rows: int) -> Callable[[], Any]:
    path = _create_table_file(n_rows)
    return partial(datasets.write_table, path, datasets.read_table(path), overwrite=True)


def _prepare_write_image(n_pixels: int) -> Callable[[], Any]:
    path = Path(tempfile.mkdtemp(), "image.png")
    image = _make_image(n_pixels)
    atexit.register(shutil.rmtree, path.parent)
    return partial(datasets.write_image, path, image / 1.1, like=image, overwrite=True)


def _make_generator_call(
    name: str, input_description: str, size: int, arguments: Callable[[int], dict[str, Any]]
) -> Call:
    """Describe a seeded generator call; ``arguments`` maps the input size to its arguments."""
    function = getattr(datasets, name)
    return Call(
        f"datasets.{name}",
        input_description,
        size,
        lambda n: partial(function, **arguments(n), random_state=1),
    )


def _make_loader_call(name: str, *arguments: str) -> Call:
    function = getattr(datasets, name)
    return Call(f"datasets.{name}", "from disk", None, lambda _: partial(function, *arguments))


def _make_region_arguments(n_pixels: int) -> dict[str, Any]:
    return {"height": compute_side_length(n_pixels), "width": compute_side_length(n_pixels)}


CALLS = [
    Call(
        "datasets.as_unit_image",
        "{} colour pixels",
        100_000,
        lambda n: partial(datasets.as_unit_image, _make_image(n)),
    ),
    Call("datasets.read_image", "a JPEG of {} pixels", 100_000, _prepare_read_image),
    Call("datasets.read_table", "{} rows of 100 numbers", 1000, _prepare_read_table),
    Call("datasets.read_column_names", "{} rows of 100 numbers", 1000, _prepare_read_column_names),
    Call("datasets.write_table", "{} rows of 100 numbers", 1000, _prepare_write_table),
    Call("datasets.write_image", "a PNG of {} pixels", 100_000, _prepare_write_image),
    _make_generator_call(
        "blur_image",
        "{} colour pixels",
        100_000,
        lambda n: {"image": _make_image(n), "kernel": np.eye(15), "sigma": 2},
    ),
    _make_generator_call(
        "damage_images",
        "{} images of 32×32",
        200,
        lambda n: {"images": rng.random((n, 32, 32)), "share": 0.3},
    ),
    _make_generator_call(
        "paint_regions",
        "{} pixels",
        100_000,
        lambda n: {"regions": datasets.make_regions(**_make_region_arguments(n), random_state=1)},
    ),
    _make_generator_call(
        "shake_camera",
        "{} frames of 60 points",
        1000,
        lambda n: {"tracks": rng.normal(size=(n, 60, 2))},
    ),
    _make_generator_call("make_bags", "{} bags", 1000, lambda n: {"n_bags": n}),
    _make_generator_call("make_body_tracks", "{} frames", 1000, lambda n: {"n_frames": n}),
    _make_generator_call("make_city", "{} days", 4, lambda n: {"n_days": n}),
    _make_generator_call("make_crossing", "{} objects", 2, lambda n: {"n_objects": n}),
    _make_generator_call("make_edit", "{} shots", 3, lambda n: {"n_shots": n}),
    _make_generator_call("make_face_tracks", "{} frames", 1000, lambda n: {"n_frames": n}),
    _make_generator_call("make_lit_faces", "{} people", 20, lambda n: {"n_people": n}),
    _make_generator_call("make_topics", "{} documents", 1000, lambda n: {"n_documents": n}),
    _make_generator_call("make_parts", "{} samples", 1000, lambda n: {"n_samples": n}),
    _make_generator_call("make_regions", "{} pixels", 40_000, _make_region_arguments),
    _make_generator_call("make_scene", "{} frames", 50, lambda n: {"n_frames": n}),
    _make_generator_call(
        "make_shake_kernel", "{} pixels", 225, lambda n: {"size": compute_side_length(n)}
    ),
    _make_generator_call("make_shape_tracks", "{} frames", 1000, lambda n: {"n_frames": n}),
    _make_generator_call("make_smiling_clip", "{} frames", 12, lambda n: {"n_frames": n}),
    _make_generator_call(
        "make_kspace_mask", "256 × {} samples", 256, lambda n: {"shape": (256, n)}
    ),
    _make_generator_call(
        "make_sparse_problem",
        "100 rows, {} columns",
        1000,
        lambda n: {"m": 100, "n": n, "n_nonzero": 20},
    ),
    _make_generator_call("make_watch_film", "{} clips", 6, lambda n: {"n_clips": n}),
    _make_loader_call("clip_path"),
    _make_loader_call("get_image_path"),
    *[_make_loader_call(name) for name in dir(datasets) if name.startswith("load_")],
    _make_loader_call("fetch_bags", "elephant"),
    *[_make_loader_call(n) for n in dir(datasets) if n.startswith("fetch_") and n != "fetch_bags"],
]
