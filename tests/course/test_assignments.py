"""Tests of assignment generation and grading. For speed, mutation tests run without a kernel."""

import csv
import shutil
from copy import deepcopy
from pathlib import Path

import nbformat
import numpy as np
import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

import course
from sparsekit_widgets.launcher import copy_lessons
from tests.course.lessons import ROOT
from tools import assignments
from tools.assignments import SOURCE_DIRECTORY, read_notebook
from tools.website import project

SOLUTIONS = {path.name[:2]: path for path in sorted(SOURCE_DIRECTORY.glob("*.ipynb"))}
CODE_QUESTIONS = ["q3", "q4", "q5", "q6"]

# (question, substring of the solution, incorrect replacement).
SOLUTION_MUTATIONS = [
    ("a1-q3", "np.abs(A.T @ e).max()", "(A.T @ e).max()"),
    ("a1-q3", "max(lam, np.abs(A.T @ e).max())", "np.abs(A.T @ e).max()"),
    ("a1-q4", "np.abs(x).sum()", "x.sum()"),
    ("a1-q5", "np.sqrt(2 * max", "np.sqrt(max"),
    ("a1-q5", " * np.linalg.norm(A, axis=0)", ""),
    ("a1-q5", "max(duality_gap(A, y, x, lam), 1e-12)", "duality_gap(A, y, x, lam)"),
    ("a1-q6", "np.linalg.norm(A, 2)", "np.linalg.norm(A)"),
    ("a1-q6", "if screen:", "if True:"),
    ("a1-q6", "> tol", "> tol / 10"),
    ("a2-q3", "K * agree", "2 * K * agree"),
    ("a2-q3", " - log_weight.max()", ""),
    ("a2-q4", "score[1:] += votes[:-1]", "score += np.roll(votes, 1, axis=0)"),
    ("a2-q4", "score.max(axis=2, keepdims=True)", "score.max()"),
    ("a2-q5", "(0, 1):", "(1, 0):"),
    ("a2-q5", ".sum(axis=0) % 2", ".sum(axis=0) * 0"),
    ("a2-q6", "sweep >= n_burn", "sweep > n_burn"),
    ("a2-q6", "conditionals(log_phi, labels, K)", "np.eye(log_phi.shape[2])[labels]"),
    ("a3-q3", "np.where(sums > 0, sums, 1)", "sums"),
    ("a3-q3", "np.where(sums > 0, sums, 1)", "(sums + 1e-12)"),
    ("a3-q4", " / (w @ w)", ""),
    ("a3-q4", "X**2", "np.abs(X)"),
    ("a3-q5", "ordered > taus", "ordered > 0"),
    ("a3-q6", "S * Y.sum(axis=0)", "S"),
    ("a3-q6", "np.linalg.norm(W, 2)", "np.linalg.norm(W)"),
    ("a4-q3", "tracks.mean(axis=1, keepdims=True)", "tracks.mean(axis=(0, 1))"),
    ("a4-q3", "transpose(0, 2, 1)", "transpose(2, 0, 1)"),
    ("a4-q4", " - np.diag(a * b)", ""),
    ("a4-q4", "products + products.T", "2 * products"),
    ("a4-q5", "V * np.sqrt(d)", "V * d"),
    ("a4-q5", "if d.min() <= 0:", "d = np.abs(d)\n    if False:"),
    ("a4-q6", "U @ Vt @ S", "U @ np.diag([1, 1, np.linalg.det(U @ Vt)]) @ Vt @ S"),
    ("a4-q6", "S - S.mean(axis=1, keepdims=True)", "S"),
    ("a5-q3", "exponents.max(axis=1, keepdims=True)", "exponents.max()"),
    ("a5-q4", "np.logaddexp(0, S)", "np.log(1 + np.exp(S))"),
    ("a5-q4", "np.mean(", "np.sum("),
    ("a5-q5", "(F - S)", "F"),
    ("a5-q5", "(F - S)", "(1 - a) * F"),
    ("a5-q6", "if attend:", "if True:"),
    ("a5-q6", "rate * in_u", "rate * gradient(bags, y, w, b, u)[2]"),
]
# Correct answers that call a library instead of implementing the algorithm.
LIBRARY_CALL_ANSWERS = [
    (
        "a2-q3",
        "from sparsekit.mrf.reference import grid_sum_product as library_function",
        "library_function(np.exp(log_phi), np.exp(K * np.eye(log_phi.shape[2])), 9)[0]",
    ),
    ("a3-q4", "from scipy.linalg import qr", "qr(X, pivoting=True)[2][:r]"),
    ("a5-q3", "from scipy.special import softmax", "softmax(bags @ u, axis=1)"),
]


def get_cell(notebook, name):
    return next(cell for cell in notebook.cells if cell.id == name)


def mutate_solution(question, old, new):
    notebook = read_notebook(SOLUTIONS[question[:2]])
    answer = get_cell(notebook, f"{question}-code")
    assert old in answer.source
    answer.source = answer.source.replace(old, new)
    return notebook


def execute_definitions(notebook):
    namespace = {}
    for cell in notebook.cells:
        if cell.id.endswith(("setup-given", "-code")):
            exec(cell.source, namespace)
    return namespace


def run_tests(notebook, name):
    with np.errstate(all="ignore"):
        exec(
            get_cell(read_notebook(SOLUTIONS[name[:2]]), name).source, execute_definitions(notebook)
        )


def read_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def write_notebook(notebook, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(nbformat.v4.writes(notebook), encoding="utf-8")


def read_rows(csv_path):
    with csv_path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def nbgrader_course(tmp_path_factory):
    return assignments.Course(tmp_path_factory.mktemp("course"))


@pytest.fixture(scope="module")
def templates(nbgrader_course):
    return {name[:2]: template for name, template in nbgrader_course.templates.items()}


@pytest.fixture(scope="module")
def get_grades(nbgrader_course, templates, tmp_path_factory):
    """Grade a set of submissions once, and return a function from learner to CSV rows."""
    directory = tmp_path_factory.mktemp("term") / "student submissions"
    for number, path in enumerate(SOLUTIONS.values()):
        write_notebook(
            read_notebook(path), directory / "Zoë [right]" / "my work" / f"Untitled{number}.ipynb"
        )
    write_notebook(
        templates["a1"], directory / "Zoë [right]" / ".ipynb_checkpoints" / "Untitled0.ipynb"
    )
    write_notebook(templates["a4"], directory / f"empty_{SOLUTIONS['a4'].name}")

    incorrect = mutate_solution("a4-q6", "S - S.mean(axis=1, keepdims=True)", "S")
    incorrect.cells.remove(get_cell(incorrect, "a4-q6-hidden"))
    get_cell(incorrect, "a4-q3-tests").source = "assert False"
    get_cell(incorrect, "a4-q7-experiment").source = "open('stray.txt', 'w').write(undefined)"
    answer = get_cell(incorrect, "a4-q4-code")
    answer.source = answer.source.replace("    upper =", "    np.log(0)\n    upper =")  # warns
    write_notebook(incorrect, directory / "wrong.ipynb.json")

    (directory / "nothing").mkdir()
    (directory / "=1+1.zip").write_bytes(b"PK")
    (directory / "007").mkdir()
    (directory / "007" / SOLUTIONS["a1"].name).write_bytes(SOLUTIONS["a1"].read_bytes()[:900])
    (directory / "list.ipynb").write_text("[]")
    shutil.copy(ROOT / "notebooks" / "00-start-here.ipynb", directory / "lesson.ipynb")

    original_contents = read_directory(directory), read_directory(SOURCE_DIRECTORY)
    csv_path = assignments.grade_submissions(nbgrader_course, directory, timeout=300)
    assert (read_directory(directory), read_directory(SOURCE_DIRECTORY)) == original_contents
    assert (csv_path.parent / "notebooks" / "wrong.ipynb.json.ipynb").exists()
    return lambda learner: {
        row["assignment"][:2]: row for row in read_rows(csv_path) if row["learner"] == learner
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a1", "a2", "a3", "a4", "a5"])
def test_grade_gives_solution_full_score(get_grades, name):
    row = get_grades("Zoë [right]")[name]
    assert [row[key] for key in ("automatic", "out of", "waiting")] == ["50", "50", "50"]
    assert [row[f"q{n}"] for n in range(1, 9)] == ["", "", "10", "10", "15", "15", "", ""]
    # Only the cells with hidden tests differ between the solution and the student version.
    assert row["notes"] == "edited cells restored: " + ", ".join(
        f"{name}-{q}-hidden" for q in CODE_QUESTIONS
    )


@pytest.mark.slow
def test_grade_gives_empty_notebook_zero(get_grades):
    row = get_grades("empty")["a4"]
    assert {row[key] for key in ["automatic", "waiting", *(f"q{n}" for n in range(1, 9))]} == {"0"}
    assert row["notes"] == ""


@pytest.mark.slow
def test_grade_ignores_edited_and_deleted_test_cells(get_grades):
    row = get_grades("wrong")["a4"]
    assert [row[key] for key in ["automatic", *CODE_QUESTIONS]] == ["40", "10", "10", "15", "5"]
    for note in ("restored: a4-q3-tests", "cells missing: a4-q6-hidden", "NameError in q7"):
        assert note in row["notes"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "name", "cause"),
    [
        ("'007", "a1", "not a readable notebook"),
        ("list", "", "not a readable notebook"),
        ("'=1+1", "", "not a notebook"),
        ("lesson", "", "no cell of an assignment"),
        ("nothing", "a3", "no notebook found"),
        ("empty", "a5", "no notebook found"),
    ],
)
def test_grade_reports_cause_for_ungradable_submission(get_grades, learner, name, cause):
    row = get_grades(learner)[name]
    assert cause in row["notes"]
    assert row["automatic"] == ""


@pytest.mark.slow
def test_grade_continues_after_timeout_or_kernel_crash(tmp_path, monkeypatch):
    # An assignment with no imports, so that a short timeout is safe on a busy machine.
    minimal_notebook = read_notebook(SOLUTIONS["a1"])
    minimal_notebook.cells = [
        get_cell(minimal_notebook, f"a1-{q}-{kind}")
        for q in ("q3", "q4")
        for kind in ("code", "tests")
    ]
    for cell, source in zip(minimal_notebook.cells, ["", "f()", "", "assert x == 1"], strict=True):
        cell.source = source
    write_notebook(minimal_notebook, tmp_path / "sources" / "tiny.ipynb")
    monkeypatch.setattr(assignments, "SOURCE_DIRECTORY", tmp_path / "sources")
    minimal_notebook.cells[2].source = "x = 1"
    for file, body in {
        "crash": "os._exit(1)",
        "infinite_loop": "while True: time.sleep(0.1)",
    }.items():
        minimal_notebook.cells[0].source = f"import os, time\ndef f():\n    {body}"
        write_notebook(minimal_notebook, tmp_path / "in" / "ada" / f"{file}.ipynb")
    (tmp_path / "in-graded").mkdir()
    assignments.main(["grade", str(tmp_path / "in"), "--timeout", "3"])
    crashed_row, timed_out_row = read_rows(tmp_path / "in-graded-2" / "grades.csv")
    assert crashed_row["notes"].startswith("one of 2 copies; not graded: the kernel died")
    assert (timed_out_row["q3"], timed_out_row["q4"]) == ("0", "4")
    assert timed_out_row["notes"] == "one of 2 copies; ran out of time in q3"


@pytest.mark.parametrize("name", SOLUTIONS)
def test_assignment_tests_fail_on_stubs(templates, name):
    for tests in (f"{name}-{q}-{kind}" for q in CODE_QUESTIONS for kind in ("tests", "hidden")):
        with pytest.raises(NotImplementedError):
            run_tests(templates[name], tests)


@pytest.mark.parametrize(("question", "old", "new"), SOLUTION_MUTATIONS)
def test_hidden_tests_reject_mutated_solution(question, old, new):
    notebook = mutate_solution(question, old, new)
    with pytest.raises(AssertionError):
        run_tests(notebook, f"{question}-hidden")


@pytest.mark.parametrize(("question", "imports", "result"), LIBRARY_CALL_ANSWERS)
def test_assignment_tests_reject_library_calls(question, imports, result):
    notebook = mutate_solution(question, "### BEGIN SOLUTION", f"{imports}; return {result}")
    for kind in ("tests", "hidden"):
        with pytest.raises(AssertionError, match="NumPy alone"):
            run_tests(notebook, f"{question}-{kind}")


def test_merge_submission_keeps_added_cells(templates):
    template = templates["a1"]
    submitted = deepcopy(templates["a1"])
    stub = get_cell(submitted, "a1-q3-code")
    attachments = {"page.png": {"image/png": "AAAA"}}
    submitted.cells[submitted.cells.index(stub)] = nbformat.v4.new_code_cell("dual_point = 1")
    submitted.cells.insert(
        4, nbformat.v4.new_markdown_cell("![](page.png)", attachments=attachments)
    )
    get_cell(submitted, "a1-q4-code").update(metadata={}, source="duality_gap = 2")
    get_cell(submitted, "a1-q4-hidden").metadata.tags = ["skip-execution"]
    merged, notes = assignments.merge_submission(submitted, template)
    assert notes == ["cells missing: a1-q3-code"]
    assert merged.cells[4].attachments == attachments
    assert get_cell(merged, "a1-q3-code").source == ""
    assert "dual_point = 1" in [cell.source for cell in merged.cells]
    assert get_cell(merged, "a1-q4-code").source == "duality_gap = 2"
    assert get_cell(merged, "a1-q4-hidden") == get_cell(template, "a1-q4-hidden")
    assert assignments.compute_scores(merged, template)["waiting"] == 50


@pytest.mark.parametrize("name", ["=A1", "+1", "-1", "@x", "\t=1", "007", "1e5", "May 5", "TRUE"])
def test_escape_csv_value_prefixes_convertible_text(name):
    assert assignments.escape_csv_value(name) == f"'{name}"


def test_escape_csv_value_keeps_plain_text():
    names = ["Mary", "May", "s1234", "Émile", ""]
    assert list(map(assignments.escape_csv_value, names)) == names


def test_write_student_versions_strips_solutions_and_never_overwrites(nbgrader_course, tmp_path):
    assignments.write_student_versions(nbgrader_course, tmp_path)
    for path in SOLUTIONS.values():
        for solution_cell, student_cell in zip(
            read_notebook(path).cells, read_notebook(tmp_path / path.name).cells, strict=True
        ):
            assert not student_cell.get("outputs")
            if solution_cell.id.endswith("answer"):
                assert student_cell.source == "YOUR ANSWER HERE"
            elif solution_cell.id.endswith(("-code", "hidden", "experiment")):
                assert not any(
                    word in student_cell.source for word in ("return", "assert", "print(")
                )
    (tmp_path / SOLUTIONS["a1"].name).write_text("mine")
    original_contents = read_directory(tmp_path)
    assignments.write_student_versions(nbgrader_course, tmp_path)
    assert read_directory(tmp_path) == original_contents
    for directory in (SOURCE_DIRECTORY, SOURCE_DIRECTORY / "out", SOURCE_DIRECTORY.parent):
        with pytest.raises(SystemExit, match="solutions"):
            assignments.write_student_versions(nbgrader_course, directory)


@pytest.mark.slow
def test_assign_reports_missing_end_marker_and_writes_nothing(tmp_path, monkeypatch, capsys):
    write_notebook(
        mutate_solution("a1-q3", "### END SOLUTION", ""), tmp_path / "sources" / "edited.ipynb"
    )
    monkeypatch.setattr(assignments, "SOURCE_DIRECTORY", tmp_path / "sources")
    with pytest.raises(SystemExit, match=r"edited\.ipynb"):
        assignments.main(["assign", str(tmp_path / "out")])
    assert "no end solution statement" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_solutions_are_excluded_from_distributions_and_lessons(tmp_path):
    files = [*copy_lessons(tmp_path), *project.LESSONS]
    for builder in (WheelBuilder, SdistBuilder):
        packaged = [file.relative_path for file in builder(str(ROOT)).recurse_included_files()]
        assert any(name.endswith("01-thresholding.ipynb") for name in packaged)
        files += packaged
    private_files = {path.name for path in SOLUTIONS.values()} | {Path(__file__).name}
    assert not private_files & {Path(name).name for name in files}


@pytest.mark.parametrize("command", ["assign", "grade"])
def test_course_commands_resolve_paths_from_working_directory(command, tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(course, "install_project", calls.append)
    monkeypatch.setattr(
        course, "run_command", lambda *arguments, cwd: calls.append((*arguments[1:], cwd))
    )
    course.main([command, "here"])
    assert calls == ["course,teach", (Path(assignments.__file__), command, "here", Path.cwd())]
