"""Latency and memory of the widgets, the lessons and the first calls."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

import sparsekit_widgets
from benchmarks.harness import (
    Row,
    format_against_goal,
    format_bytes,
    format_duration,
    read_peak_memory,
    time_once,
)
from tests import browser
from tests.course.lessons import LESSONS
from tests.widgets.explorers import NAMES, get_extreme_values

_SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_CORE_WIDGETS = [
    f"{name}Explorer" for name in ("Threshold", "OWA", "BeliefPropagation", "INMF", "Rank")
]
_INTERACT_SOURCE = """
import ipywidgets, matplotlib.pyplot as plt, numpy as np
from skimage import data

x, image = np.linspace(0, 3, 600), data.camera()[::2, ::2] / 255

@ipywidgets.interact(p=(0.1, 1.0, 0.01))
def draw(p=0.5):
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6))
    left.plot(x, x**p)
    right.imshow(image**p, cmap="gray")
    plt.show()
"""
_SLIDER_FRACTIONS = 3 * (0.1, 0.9, 0.3, 0.7, 0.2, 0.8, 0.4, 1.0, 0.0)


def measure_widget_latency() -> Iterator[Row]:
    """Slider-to-frame latency of the five core widgets.

    In JupyterLab in headless Chromium, the median of up to 27 changes of the main slider.
    `ipywidgets.interact` redraws a curve and a 256x256 image. A widget that computes in the
    background is timed to its first new frame. The round trip to the kernel dominates the latency.
    """
    os.environ.update(_SINGLE_THREAD_ENVIRONMENT)
    sources = [
        _INTERACT_SOURCE,
        *(f"from sparsekit_widgets import {name}\n{name}()" for name in _CORE_WIDGETS),
    ]
    with tempfile.TemporaryDirectory() as directory:
        browser.write_notebook(Path(directory, "all.ipynb"), sources)
        with (
            browser.start_jupyter_lab(directory) as get_url,
            browser.open_notebook(get_url("all.ipynb")) as page,
        ):
            browser.run_all_cells(page)
            widgets = page.locator(".widget-interact, .sparsekit-explorer").all()
            latencies = [_measure_median_latency(widget) for widget in widgets]
    yield {"Widget": "`interact`", "Latency": format_duration(latencies[0])}
    for name, latency in zip(_CORE_WIDGETS, latencies[1:], strict=True):
        ratio = latencies[0] / latency
        speed_up = format_against_goal(f"{ratio:.2f}x", "5x", ratio >= 5)
        yield {"Widget": name, "Latency": format_duration(latency), "Speed-up": speed_up}


def _measure_median_latency(widget: Any) -> float:
    widget.scroll_into_view_if_needed()
    latencies = []
    for fraction in _SLIDER_FRACTIONS:
        widget.page.wait_for_timeout(250)
        latencies.append(browser.move_first_slider(widget, fraction))
        browser.wait_until_finished(widget)
    return statistics.median(filter(None, latencies)) / 1000


def measure_controls() -> Iterator[Row]:
    """Every control.

    Time in Python until the final frame, for each control set to each extreme value. In a notebook,
    a long job shows its progress and the next change cancels it.
    """
    for name in NAMES:
        widget_class = getattr(sparsekit_widgets, name)
        widget_class().close()
        construction = time_once(widget_class)
        explorer = construction.result
        seconds = {}
        for key, control in explorer.controls.items():
            values = [*get_extreme_values(control), control.value]
            changes = [partial(setattr, control, "value", value) for value in values]
            seconds[key] = max(time_once(change).seconds for change in changes)
        slowest_control = max(seconds, key=seconds.__getitem__)
        yield {
            "Widget": name,
            "Construction time": str(construction),
            "Main slider, maximum": format_duration(next(iter(seconds.values()))),
            "Slowest control": f"{slowest_control}: {format_duration(seconds[slowest_control])}",
        }


def measure_lessons() -> Iterator[Row]:
    """Lessons.

    Run All in a new kernel, including its startup, with a warm Numba cache as on Binder and with no
    research data. Goals: under 30 s and 1 GB.
    """
    for lesson in LESSONS:
        with tempfile.TemporaryDirectory() as directory:
            seconds, peak_bytes = _run_lesson(lesson, directory, compiled=True)
        yield {
            "Lesson": lesson.stem,
            "Time": _mark_missed_goal(seconds > 30, format_duration(seconds)),
            "Peak memory": _mark_missed_goal(peak_bytes > 1e9, format_bytes(peak_bytes)),
        }


def measure_first_figures() -> Iterator[Row]:
    """A lesson's first figure, with an empty Numba cache. The goal is 15 s."""
    for lesson in LESSONS:
        with tempfile.TemporaryDirectory() as directory:
            seconds, _ = _run_lesson(lesson, directory, compiled=False)
        yield {
            "Lesson": lesson.stem,
            "Time": _mark_missed_goal(seconds > 15, format_duration(seconds)),
        }


def _mark_missed_goal(is_missed: bool, text: str) -> str:
    return f"{text} **missed**" if is_missed else text


def _run_lesson(lesson: Path, directory: str, *, compiled: bool) -> tuple[float, int]:
    """Return the seconds and peak bytes of a run, which stops at the first figure if uncompiled."""
    environment = os.environ | _SINGLE_THREAD_ENVIRONMENT | {"SPARSEKIT_DATA": directory}
    environment |= {} if compiled else {"NUMBA_CACHE_DIR": directory}
    notebook = nbformat.read(lesson, as_version=4)
    client = NotebookClient(notebook)
    start = time.perf_counter()
    with client.setup_kernel(env=environment, cwd=directory, stderr=subprocess.DEVNULL):
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
            outputs = cell.get("outputs", [])
            if not compiled and any("image/png" in output.get("data", {}) for output in outputs):
                break
        kernel_manager: Any = client.km
        return time.perf_counter() - start, read_peak_memory(kernel_manager.provisioner.pid)


_FIRST_CALLS_SCRIPT = """
import os, pathlib, sys, time
from tests.contract.table import load_cases

for case in load_cases()[0]:
    if case.name.startswith(sys.argv[1] + "."):
        if os.fork() == 0:
            start = time.perf_counter()
            case()
            print(time.perf_counter() - start, case.name, flush=True)
            os._exit(0)
        os.wait()
        for file in list(pathlib.Path(sys.argv[2]).rglob("*.nb[ic]")):
            file.unlink()
"""


def measure_first_calls() -> Iterator[Row]:
    """Imports and first calls.

    Each public function is called in a new process with an empty Numba cache (goal: under
    10 s). The cache persists on disk, and Binder's image includes it.
    """

    def run_python(*arguments: str, **environment: str) -> str:
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    def measure_import(module: str) -> str:
        script = f"import time; t = time.time(); import {module}; print(time.time() - t)"
        return format_duration(min(float(run_python("-c", script)) for _ in range(2)))

    yield {"Package": "sparsekit", "Import": measure_import("sparsekit")}
    for family in ("lp", "mrf", "nmf", "video", "motion", "mil"):
        cache_directory = tempfile.mkdtemp()
        lines = run_python(
            "-c", _FIRST_CALLS_SCRIPT, family, cache_directory, NUMBA_CACHE_DIR=cache_directory
        ).splitlines()
        shutil.rmtree(cache_directory)
        seconds, name = max((float(line.split()[0]), line.split()[1]) for line in lines)
        yield {
            "Package": f"sparsekit.{family}",
            "Import": measure_import(f"sparsekit.{family}"),
            "Slowest first call": _mark_missed_goal(
                seconds > 10, f"`{name}`: {format_duration(seconds)}"
            ),
        }


_MEMORY_LIMITED_SCRIPT = """
import os, resource, tempfile
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
import numpy as np
from skimage import data
from benchmarks.harness import format_bytes, read_peak_memory
from sparsekit import datasets, lp, mil, motion, mrf, nmf, video

def make_image():
    return np.tile(data.coffee(), (8, 7, 1))[:3000, :4000]

directory = tempfile.TemporaryDirectory()
os.chdir(directory.name)
try:
    {}
    print("ran in", format_bytes(read_peak_memory("self")))
except ValueError as error:
    print("rejected:", error)
"""
_LARGE_JOBS = {
    "deblur 12 megapixels": "lp.deconvolve(make_image(), np.eye(15))",
    "denoise 12 megapixels": "mrf.denoise(make_image(), sigma=10)",
    "segment 12 megapixels": "mrf.segment(make_image())",
    "upload, cut out and save 16 megapixels": (
        "import sparsekit_widgets; "
        "datasets.write_image('input.jpg', np.tile(data.coffee(), (9, 9, 1))[:3264, :4896]); "
        "strokes = [[1, 16, 50, 60, 950, 60], [2, 16, 480, 400, 480, 620]]; "
        "sparsekit_widgets.CutoutExplorer('input.jpg').set(strokes=strokes).save()"
    ),
    "background of 4K frames": (
        "list(map(video.BackgroundModel().apply, [make_image()[:2160, :3840]] * 3))"
    ),
    "cluster 80,000 frames of 60 points": (
        "motion.cluster_frames(datasets.make_shape_tracks(n_frames=80_000, random_state=0)[0])"
    ),
    "fit 240,000 instances of 100 features": (
        "mil.OWABoost().fit(*datasets.make_bags(24_000, n_features=100, random_state=0)[:2])"
    ),
    "segment 12 megapixels by full EM": "mrf.segment(make_image(), coarse_steps=0)",
    "survey the ranks of 30,000 samples": "nmf.survey_ranks(np.eye(30_000, 20), [2, 3])",
}


def run_under_memory_limit() -> Iterator[Row]:
    """Large jobs under a 2 GB memory limit.

    Each runs in a process with `RLIMIT_DATA` at 2 GB, and `MEM_LIMIT` set as on Binder. It must
    finish, or raise `ValueError` before it starts. Peak memory is that of the whole process.
    """
    environment = os.environ | _SINGLE_THREAD_ENVIRONMENT | {"MEM_LIMIT": str(2 * 10**9)}
    for name, job in _LARGE_JOBS.items():
        command = [sys.executable, "-c", _MEMORY_LIMITED_SCRIPT.format(job)]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        yield {
            "Job": name,
            "Outcome": process.stdout.strip() or f"**missed**: {process.stderr[-90:]!r}",
        }


TIMED = [
    measure_widget_latency,
    measure_controls,
    measure_lessons,
    measure_first_figures,
    measure_first_calls,
]
UNTIMED = [run_under_memory_limit]
