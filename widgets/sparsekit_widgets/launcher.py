"""The ``sparsekit-course`` command: copy the lessons to a directory, and open the first."""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

FIRST_LESSON = "00-start-here.ipynb"
SERVER_OPTIONS = [
    "--FileContentsManager.pre_save_hook=sparsekit_widgets.saving.keep_still_pictures"
]
# -P keeps a learner's file in the working directory from shadowing a module.
PRECOMPILE_COMMAND = [sys.executable, "-P", "-m", "sparsekit.precompile"]
_PRECOMPILE_NICENESS = 10


def list_lessons() -> list[Path]:
    """Return the paths of the installed lessons, in order."""
    package_directory = Path(__file__).parent
    # A wheel includes the lessons; an editable install leaves them in the checkout.
    lesson_directory = (
        package_directory / "lessons"
        if (package_directory / "lessons").is_dir()
        else package_directory / "../../notebooks"
    )
    return sorted(lesson_directory.glob("*.ipynb"))


def copy_lessons(directory: Path) -> list[Path]:
    """Copy the lessons that ``directory`` lacks, and return the new files."""
    directory.mkdir(parents=True, exist_ok=True)
    missing_lessons = [
        lesson for lesson in list_lessons() if not os.path.lexists(directory / lesson.name)
    ]
    return [shutil.copyfile(lesson, directory / lesson.name) for lesson in missing_lessons]


def find_outdated_lessons(directory: Path) -> list[str]:
    """Return the names of the lessons in ``directory`` that were copied from another edition."""
    names = []
    for lesson in list_lessons():
        with suppress(OSError, ValueError, KeyError, TypeError):  # the copy is not a notebook
            if _read_edition(directory / lesson.name) != _read_edition(lesson):
                names.append(lesson.name)
    return names


def _read_edition(lesson: Path) -> object:
    return json.loads(lesson.read_bytes())["metadata"].get("sparsekit_edition")


@contextmanager
def precompile_in_background() -> Iterator[subprocess.Popen[bytes]]:
    """Fill numba's cache from a low-priority process, which is terminated on exit."""
    # A new session does not receive SIGINT, after which JupyterLab may keep running.
    with subprocess.Popen(
        PRECOMPILE_COMMAND, stdout=subprocess.DEVNULL, start_new_session=True
    ) as process:
        if hasattr(os, "setpriority"):
            os.setpriority(os.PRIO_PROCESS, process.pid, max(os.nice(0), _PRECOMPILE_NICENESS))
        try:
            yield process
        finally:
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="sparsekit-course",
        usage="%(prog)s [DIRECTORY] [JupyterLab options]",
        description="Copy the lessons into DIRECTORY and open them. No file is ever overwritten.",
    )
    parser.add_argument("directory", nargs="?", type=Path, default="sparsekit-lessons")
    # Everything from the first option on is JupyterLab's: 9999 in --port 9999 is not a directory.
    launcher_arguments = list(
        takewhile(lambda a: a in ("-h", "--help") or a[:1] != "-", sys.argv[1:])
    )
    directory = parser.parse_args(launcher_arguments).directory
    if not all(map(importlib.util.find_spec, ["jupyterlab", "ipywidgets", "matplotlib"])):
        sys.exit("The lessons need the course extra. In the checkout: pip install '.[course]'")
    try:
        copied_paths = copy_lessons(directory)
    except OSError as error:
        sys.exit(f"The lessons cannot be copied to {directory}: {error.strerror}")
    print(
        f"The lessons are in {directory.resolve()} ({len(copied_paths)} newly copied).", flush=True
    )
    if names := find_outdated_lessons(directory):
        print("These have a newer edition than your copy:", *names, sep="\n  ")
        print("To get one, rename or move your copy, and run this command again.", flush=True)
    with precompile_in_background():
        open_jupyter_lab(directory, sys.argv[1 + len(launcher_arguments) :])


def open_jupyter_lab(directory: Path, options: list[str]) -> None:
    from jupyterlab.labapp import LabApp

    os.chdir(directory)
    # The browser opens FIRST_LESSON; the logged server URL redirects to default_url.
    LabApp.launch_instance(
        [FIRST_LESSON, f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}", *SERVER_OPTIONS, *options]
    )
