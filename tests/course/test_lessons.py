"""Tests of the saved lessons' structure. nbval tests their execution."""

import json
import re

import nbformat
import pytest

from tests.course.lessons import LESSONS, iter_exercises, read_cells, read_markdown
from tools.refresh_lessons import compute_edition

parametrize_lessons = pytest.mark.parametrize(
    "lesson", LESSONS, ids=[path.stem for path in LESSONS]
)


@parametrize_lessons
def test_lesson_is_saved_with_static_outputs(lesson):
    text = lesson.read_text(encoding="utf-8")
    assert lesson.stat().st_size < 1_000_000
    assert "image/png" in text or "image/jpeg" in text
    assert "widget-view" not in text
    assert "widgets" not in json.loads(text)["metadata"]
    for cell in read_cells(lesson):
        if cell.cell_type == "code":
            assert cell.execution_count
            assert all(output.get("name") != "stderr" for output in cell.outputs)


@parametrize_lessons
def test_lesson_links_resolve(lesson):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+\.\w+)", read_markdown(lesson))
    # Only the lessons directory is distributed, so links must stay inside it. The exception is
    # lesson 00's glossary link, for which the lesson gives an alternative.
    glossary = {"../docs/glossary.md"} if lesson == LESSONS[0] else set()
    assert set(targets) <= {other.name for other in LESSONS} | glossary
    index = LESSONS.index(lesson)
    for neighbour in LESSONS[max(index - 1, 0) : index + 2]:
        assert neighbour == lesson or neighbour.name in targets


@pytest.mark.parametrize("lesson", LESSONS[1:], ids=lambda path: path.stem)
def test_lesson_has_at_least_three_exercises(lesson):
    assert len(list(iter_exercises(lesson))) >= 3


@parametrize_lessons
def test_lesson_code_has_no_assert_statement(lesson):
    code = "\n".join(cell.source for cell in read_cells(lesson) if cell.cell_type == "code")
    assert not re.search(r"(?m)^\s*assert ", code)


@parametrize_lessons
def test_lesson_answers_follow_numbered_questions(lesson):
    for preceding_text in read_markdown(lesson).split("<summary>What you should have seen")[:-1]:
        assert re.search(r"(?m)^1\. ", preceding_text.split("</details>")[-1])


@pytest.mark.parametrize("lesson_id", ["04", "09", "13b", "14", "16"])
def test_last_lesson_of_part_has_later_work_section(lesson_id):
    (lesson,) = (path for path in LESSONS if path.name.startswith(f"{lesson_id}-"))
    assert "## Since then" in read_markdown(lesson)


@parametrize_lessons
def test_lesson_edition_matches_source_hash(lesson):
    """The launcher compares this hash; tools/refresh_lessons.py updates it."""
    notebook = nbformat.read(lesson, as_version=4)
    assert notebook.metadata.get("sparsekit_edition") == compute_edition(notebook)
