"""Tests that lessons and reference modules have identical source and cross-references."""

import inspect
import pkgutil
import re

import pytest

from tests.course.lessons import LESSONS, read_cells
from tools.reference_cells import REFERENCES, sync_reference_functions


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_lesson_matches_reference_source(lesson):
    for cell in read_cells(lesson):
        if cell.cell_type == "code":
            assert cell.source == sync_reference_functions(cell.source), (
                "run tools/refresh_lessons.py"
            )


def test_sync_reference_functions_replaces_outdated_source():
    synced = sync_reference_functions("x = 1\ndef chain_step(K, q):\n    return K\ny = 2")
    assert synced.startswith("x = 1\ndef chain_step(K: float")
    assert synced.endswith("# equation (1)\ny = 2")


@pytest.mark.parametrize("name", REFERENCES)
def test_reference_docstring_names_lesson_and_library_function(name):
    docstring = inspect.getdoc(REFERENCES[name])
    lesson_id = re.search(r"Lesson\s+(\d\d[a-z]?)", docstring)[1]
    assert any(lesson.name.startswith(f"{lesson_id}-") for lesson in LESSONS)
    assert callable(pkgutil.resolve_name(re.search(r"See Also\n-+\n(\S+)", docstring)[1]))
