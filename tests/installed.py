"""Smoke test that .ci/try-installs runs in a fresh environment without extras."""

import contextlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
    warnings.simplefilter("error", category)

import sparsekit  # noqa: E402
from sparsekit import datasets, lp, metrics, mil, motion, mrf, nmf, video  # noqa: E402
from sparsekit_widgets.launcher import copy_lessons  # noqa: E402

CHECKOUT = Path(__file__).parents[1]
PACKAGE = Path(sparsekit.__file__).parent

READ_ONLY_SCRIPT = """
import sparsekit
for name in sparsekit.__all__:
    getattr(sparsekit, name)
assert abs(sparsekit.lp.gst(2, 1, 0.5) - 1.605378) < 1e-6
assert len(sparsekit.datasets.load_musk1()[0]) == 92
"""


def check_package_contents():
    assert PACKAGE.is_relative_to(sys.prefix)
    assert (PACKAGE / "py.typed").exists()
    assert any((PACKAGE / "datasets" / "data" / "licenses").iterdir())
    assert not any(map(importlib.util.find_spec, ["jupyterlab", "ipywidgets", "matplotlib"]))
    copied_names = {path.name for path in copy_lessons(Path("lessons"))}
    assert copied_names == {path.name for path in CHECKOUT.glob("notebooks/*.ipynb")}
    assert copied_names
    launcher_result = subprocess.run(
        [Path(sys.prefix, "bin", "sparsekit-course")], capture_output=True
    )
    assert b"course extra" in launcher_result.stderr


def check_readme_example():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"(?s)```python\n(.*?)```", readme)
    variables = {}
    exec(example, variables)
    assert variables["masks"][-1].any()


def check_video_round_trip():
    source = datasets.clip_path("bunny")
    (clip,) = video.write_shots(source, pd.DataFrame({"first_frame": [5], "last_frame": 14}), ".")
    expected = np.array(list(video.read_frames(source, start=5, stop=15)), float)
    actual = np.array(list(video.read_frames(clip)), float)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).mean() < 4


def check_image_and_table_files():
    image = datasets.read_image(datasets.get_image_path("coins.png"))
    datasets.write_image("copy.tif", image, like=image)
    np.testing.assert_array_equal(datasets.read_image("copy.tif"), image)
    Path("table.csv").write_text("name,a,b\nx,1.5,2\ny,3,4\n")
    assert datasets.read_table("table.csv").to_numpy().tolist() == [[1.5, 2], [3, 4]]


def check_each_family():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(30, 60))
    coefficients = lp.sparse_code(A, A[:, 3] - A[:, 7], lam=0.1).x
    assert np.flatnonzero(coefficients).tolist() == [3, 7]

    clean = np.kron(np.eye(2), np.full((32, 32), 100.0))
    assert np.std(mrf.denoise(clean + rng.normal(0, 10, clean.shape)) - clean) < 5

    X = rng.random((60, 3)) @ rng.random((3, 12))
    model = nmf.NMF(3)
    assert np.abs(model.fit_transform(X) @ model.components_ - X).mean() < 0.02

    tracks, shapes = datasets.make_shape_tracks(random_state=0)
    assert metrics.clustering_error(shapes, motion.cluster_frames(tracks)) < 0.05

    bags, labels, _ = datasets.make_bags(60, random_state=0)
    assert mil.MIRealBoost().fit(bags, labels).score(bags, labels) > 0.8


def check_read_only_installation():
    # Root ignores permissions, so put a file at the path of each cache directory.
    for init_file in list(PACKAGE.rglob("__init__.py")):
        shutil.rmtree(init_file.with_name("__pycache__"), ignore_errors=True)
        init_file.with_name("__pycache__").touch()
    environment = os.environ | {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    subprocess.run([sys.executable, "-c", READ_ONLY_SCRIPT], env=environment, check=True)


def main():
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        check_package_contents()
        check_readme_example()
        check_video_round_trip()
        check_image_and_table_files()
        check_each_family()
        check_read_only_installation()
    print(f"the unpinned install works on Python {sys.version.split()[0]}")


if __name__ == "__main__":
    main()
