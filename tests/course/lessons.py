"""Helpers that read the saved lessons and their exercises."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
CHECK_PATTERN = re.compile(r'check\(\s*"(\d\d[a-z]?\.\w+)"')
SOLUTION_PATTERN = re.compile(r"<summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)


@cache
def read_cells(lesson):
    return nbformat.read(lesson, as_version=4).cells


def read_markdown(lesson):
    return "\n\n".join(cell.source for cell in read_cells(lesson) if cell.cell_type == "markdown")


def iter_exercises(lesson):
    """Yield ``(exercise id, exercise cell, solution cell)`` for each exercise in ``lesson``."""
    for cell, next_cell in pairwise(read_cells(lesson)):
        if cell.cell_type == "code" and (match := CHECK_PATTERN.search(cell.source)):
            yield match[1], cell, next_cell
