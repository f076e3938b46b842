"""Record a release's compatibility fixtures: ``python -m tests.released.record DIRECTORY``.

Run it once for each release, in a checkout of that release. A recorded format never changes.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import nbformat
import pandas as pd

from tests.course import lessons
from tests.released.estimators import compute_outputs, fit_estimators
from tests.released.interface import INTERFACES, list_public_names
from tools import assignments


def record_pickles(directory):
    for name, model, X in fit_estimators():
        (directory / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected = compute_outputs(model, X)
        if isinstance(X, pd.DataFrame):  # a fixture must not depend on pandas' pickle format
            X = X.to_dict("list")
        (directory / f"{name}.answers").write_bytes(pickle.dumps((X, expected), protocol=4))


def record_assignments(directory):
    """Write each student assignment with the reference solutions in its code cells."""
    directory.mkdir()
    with tempfile.TemporaryDirectory() as course_directory:
        templates = assignments.Course(Path(course_directory)).templates
    for name, notebook in templates.items():
        source = assignments.read_notebook(assignments.SOURCE_DIRECTORY / f"{name}.ipynb")
        for cell, solution in zip(notebook.cells, source.cells, strict=True):
            if cell.id.endswith("-code"):
                cell.source = solution.source
        nbformat.write(notebook, directory / f"{name}.ipynb")


def list_lesson_code():
    return {
        path.name: [cell.source for cell in lessons.read_cells(path) if cell.cell_type == "code"]
        for path in lessons.LESSONS
    }


def list_exercise_ids():
    return {
        path.name: sorted(name for name, *_ in lessons.iter_exercises(path))
        for path in lessons.LESSONS
    }


def main(directory):
    directory.mkdir()
    record_pickles(directory)
    record_assignments(directory / "assignments")
    listings = {
        "names": list_public_names,
        "lessons": list_exercise_ids,
        "lesson_code": list_lesson_code,
        **INTERFACES,
    }
    for name, list_entries in listings.items():
        rows = [f"{json.dumps(key)}: {json.dumps(row)}" for key, row in list_entries().items()]
        (directory / f"{name}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
