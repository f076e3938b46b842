"""Generate the student versions of the assignments, or grade submissions, with nbgrader.

python3 course.py assign DIRECTORY
python3 course.py grade SUBMISSIONS [--timeout SECONDS]
"""

import argparse
import csv
import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from copy import deepcopy
from itertools import count
from pathlib import Path

import nbformat
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbgrader.converters import Autograde, GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import determine_grade, is_grade, is_solution
from traitlets.config import Config

SOURCE_DIRECTORY = Path(__file__).resolve().parents[1] / "notebooks" / "assignments"
Row = dict[str, str | float]

# Errors in a submission are reported in its CSV row, so suppress nbgrader's tracebacks.
QUIET_LOGGER = logging.Logger("nbgrader", logging.CRITICAL)
FAILURE_MESSAGES = {
    DeadKernelError: "the kernel died: the code exits, crashes or runs out of memory",
    CellTimeoutError: "a cell ran out of time and could not be interrupted",
}


def get_cell_id(cell: NotebookNode) -> str:
    """Return an id such as a1-q3-hidden, from metadata or ``cell.id``: editors may drop either."""
    return str(cell.metadata.get("nbgrader", {}).get("grade_id") or cell.get("id", ""))


def get_question_id(cell: NotebookNode) -> str:
    return get_cell_id(cell).split("-")[1]


def read_notebook(path: Path) -> NotebookNode:
    notebook: NotebookNode = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    return notebook


class Autograder(Autograde):  # type: ignore[misc]
    """An ``Autograde`` that stores the exception of a failed notebook, which nbgrader only logs."""

    failure: Exception | None = None

    def convert_single_notebook(self, notebook_filename: str) -> None:
        try:
            super().convert_single_notebook(notebook_filename)
        except Exception as error:
            self.failure = error


class Course:
    """An nbgrader course in a temporary directory, so that nbgrader modifies no user file."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.templates: dict[str, NotebookNode] = {}
        self.student_ids = count()
        for source in sorted(SOURCE_DIRECTORY.glob("*.ipynb")):
            name = source.stem
            (root / "source" / name).mkdir(parents=True)
            shutil.copyfile(source, root / "source" / name / source.name)
            course_directory = CourseDirectory(root=str(root), assignment_id=name)
            try:
                GenerateAssignment(
                    course_directory, log=logging.Logger("nbgrader", logging.ERROR)
                ).start()
            except NbGraderException:
                sys.exit(f"nbgrader cannot generate the student version of {source}: see above.")
            self.templates[name] = read_notebook(root / "release" / name / source.name)

    def identify_assignment(self, notebook: NotebookNode) -> str:
        """Return the assignment that shares most cell ids with ``notebook``, or "" if none does."""
        cell_ids = set(map(get_cell_id, notebook.cells))
        shared_id_counts = {
            assignment: len(cell_ids.intersection(map(get_cell_id, template.cells)))
            for assignment, template in self.templates.items()
        }
        return (
            max(shared_id_counts, key=shared_id_counts.__getitem__)
            if any(shared_id_counts.values())
            else ""
        )

    def execute(self, assignment: str, notebook: NotebookNode, timeout: int) -> NotebookNode:
        """Return ``notebook`` after nbgrader has inserted the hidden tests and executed it."""
        student_id = str(next(self.student_ids))
        relative_path = Path(student_id, assignment, f"{assignment}.ipynb")
        (self.root / "submitted" / relative_path).parent.mkdir(parents=True)
        nbformat.write(notebook, self.root / "submitted" / relative_path)
        config = Config()
        config.Execute.update(timeout=timeout, extra_arguments=["--IPKernelApp.log_level=ERROR"])
        # Cell timings are unused, and nbclient records a timeout with the deprecated utcnow().
        config.Execute.record_timing = False
        # nbgrader otherwise scores any stderr output, such as a NumPy warning, as a failure.
        config.IgnorePattern.update(enabled=True, pattern="(?s).")
        course_directory = CourseDirectory(
            root=str(self.root), assignment_id=assignment, student_id=student_id
        )
        grader = Autograder(course_directory, config=config, log=QUIET_LOGGER, permissions=644)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Object of type .* not in session")  # from nbgrader
            grader.start()
        if grader.failure:
            raise grader.failure
        return read_notebook(self.root / "autograded" / relative_path)


def merge_submission(
    submitted: NotebookNode, template: NotebookNode
) -> tuple[NotebookNode, list[str]]:
    """Merge a submission's answers and added cells into ``template``; also return repair notes.

    Without this, deleting, moving or skipping a test cell would change nbgrader's score.
    """
    template_cells = {get_cell_id(cell): cell for cell in template.cells}
    submitted_sources: dict[str, str] = {}
    added_cells = defaultdict(list)
    previous_cell_id = next(iter(template_cells))
    for cell in submitted.cells:
        cell_id = get_cell_id(cell)
        if cell_id in template_cells and cell_id not in submitted_sources:
            submitted_sources[cell_id] = cell.source
            previous_cell_id = cell_id
        elif cell.source.strip() and (
            cell_id not in template_cells or is_solution(template_cells[cell_id])
        ):
            new_cell = getattr(nbformat.v4, f"new_{cell.cell_type}_cell")(cell.source)
            added_cells[previous_cell_id].append(new_cell)

    merged = deepcopy(template)
    edited_cell_ids = []
    cells = merged.cells
    merged.cells = []
    for cell_id, cell in zip(template_cells, cells, strict=True):
        if is_solution(cell):
            # Default to "": the stub would redefine a function that was moved to an earlier cell.
            cell.source = submitted_sources.get(cell_id, "")
        elif submitted_sources.get(cell_id, cell.source).split() != cell.source.split():
            edited_cell_ids.append(cell_id)
        merged.cells += [cell, *added_cells[cell_id]]
    # Embedded images, such as a scanned derivation, are stored as cell attachments.
    attachments_by_source = {
        cell.source: cell.attachments for cell in submitted.cells if "attachments" in cell
    }
    for cell in merged.cells:
        if cell.cell_type == "markdown" and cell.source in attachments_by_source:
            cell.attachments = attachments_by_source[cell.source]

    changes = {
        "edited cells restored": edited_cell_ids,
        "cells missing": [n for n in template_cells if n not in submitted_sources],
    }
    return merged, [
        f"{description}: {', '.join(cell_ids)}"
        for description, cell_ids in changes.items()
        if cell_ids
    ]


def compute_scores(executed: NotebookNode, template: NotebookNode) -> Row:
    """Return the score of each question, or "" for a written answer that needs manual grading."""
    # A written answer may be in an added cell, with the answer cell left unchanged.
    has_added_cells = len(executed.cells) > len(template.cells)
    stubs = {get_cell_id(cell): cell.source for cell in template.cells}
    scores: dict[str, float] = defaultdict(float)
    ungraded: Row = {}
    max_points = 0.0
    ungraded_points = 0.0
    for cell in filter(is_grade, executed.cells):
        score, points = determine_grade(cell)
        if not is_solution(cell):
            scores[get_question_id(cell)] += score
            max_points += points
        elif has_added_cells or cell.source != stubs[get_cell_id(cell)]:
            ungraded[get_question_id(cell)] = ""
            ungraded_points += points
        else:
            scores[get_question_id(cell)] = 0
    totals = {"automatic": sum(scores.values()), "out of": max_points, "waiting": ungraded_points}
    return {**totals, **scores, **ungraded}


def collect_errors(executed: NotebookNode) -> list[str]:
    """Describe the execution errors, excluding failed tests and unimplemented stubs."""
    locations_by_cause = defaultdict(list)
    for cell in executed.cells:
        for output in cell.get("outputs", []):
            error = output.get("ename")
            if error not in (None, "AssertionError", "NotImplementedError"):
                timed_out = error in ("CellTimeoutError", "KeyboardInterrupt")
                cause = "ran out of time" if timed_out else error
                locations_by_cause[cause].append(
                    get_question_id(cell) if "nbgrader" in cell.metadata else "own cell"
                )
    return [
        f"{cause} in {', '.join(dict.fromkeys(locations))}"
        for cause, locations in locations_by_cause.items()
    ]


def grade_file(course: Course, path: Path, timeout: int, output_path: Path) -> Row:
    """Grade ``path`` and save it, executed, to ``output_path``. Report any failure in "notes"."""
    assignment = next((name for name in course.templates if name in path.name.lower()), "")
    if ".ipynb" not in path.name.lower():
        return {"assignment": assignment, "notes": "not graded: not a notebook (unpack archives)"}
    failure_reason = "not a readable notebook"
    try:
        submitted = read_notebook(path)
        if not (identified := course.identify_assignment(submitted)):
            return {"assignment": assignment, "notes": "not graded: holds no cell of an assignment"}
        assignment = identified
        template = course.templates[identified]
        merged, notes = merge_submission(submitted, template)
        failure_reason = "could not be run"
        executed = course.execute(assignment, merged, timeout)
        row = compute_scores(executed, template)
        output_path.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(executed, output_path)
    except Exception as error:
        cause = FAILURE_MESSAGES.get(
            type(error), f"{failure_reason} ({type(error).__name__}: {error!s:.80})"
        )
        return {"assignment": assignment, "notes": f"not graded: {cause}"}
    return row | {"assignment": assignment, "notes": "; ".join(notes + collect_errors(executed))}


def find_submissions(directory: Path, assignments: list[str]) -> dict[str, list[Path]]:
    """Map each student to their files, by subdirectory name or by file name."""

    def is_visible(path: Path) -> bool:
        parts = path.relative_to(directory).parts
        return not any(part.startswith((".", "__MACOSX")) for part in parts)

    assignment_pattern = re.compile(
        rf"[ _-]*({'|'.join(map(re.escape, assignments))})( ?\(\d+\))?[ _-]*", re.I
    )
    files: dict[str, list[Path]] = defaultdict(list)
    for entry in filter(is_visible, sorted(directory.iterdir())):
        if entry.is_dir():
            descendants = [path for path in sorted(entry.rglob("*")) if is_visible(path)]
            descendants = [path for path in descendants if not path.is_dir()]
            notebooks = [path for path in descendants if ".ipynb" in path.name.lower()]
            files[entry.name] += notebooks or descendants
        else:
            stem = re.sub(r"(?i)\.ipynb.*|\.\w+$", "", entry.name)
            files[assignment_pattern.sub(" ", stem).strip() or stem].append(entry)
    return files


def grade_all_files(
    course: Course, submissions: Path, output_directory: Path, timeout: int
) -> list[Row]:
    """Return a row per file, plus a row per missing assignment that other students submitted."""
    rows: dict[str, list[Row]] = {}
    for student, paths in find_submissions(submissions, list(course.templates)).items():
        rows[student] = []
        for path in paths:
            file = path.relative_to(submissions)
            output_path = output_directory / "notebooks" / file
            if output_path.suffix != ".ipynb":
                output_path = output_path.with_name(f"{output_path.name}.ipynb")
            row = grade_file(course, path, timeout, output_path)
            rows[student].append(row | {"learner": student, "file": file.as_posix()})
            print(f"{file.as_posix()!r}: {row.get('automatic', '-')} {row['notes']}", flush=True)

    submitted_assignments = {
        row["assignment"] for student_rows in rows.values() for row in student_rows
    }
    # "" is an unidentified assignment; it gives each student a row if none was identified.
    expected_assignments = (submitted_assignments - {""}) or {""}
    all_rows = []
    for student, student_rows in rows.items():
        submission_counts = Counter(row["assignment"] for row in student_rows)
        for row in student_rows:
            if row["assignment"] and (n := submission_counts[row["assignment"]]) > 1:
                row["notes"] = f"one of {n} copies; {row['notes']}".rstrip("; ")
        for assignment in expected_assignments.difference(submission_counts):
            student_rows.append(
                {"learner": student, "assignment": assignment, "notes": "no notebook found"}
            )
        all_rows += sorted(student_rows, key=lambda row: str(row["assignment"]))
    return all_rows


def escape_csv_value(value: str | float) -> str | float:
    """Prefix an apostrophe to text that a spreadsheet parses as formula, number, bool or date."""
    if not isinstance(value, str):
        return int(value) if value == int(value) else value
    months = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    auto_converted_pattern = rf"[\W\d]|(true|false|({months})[a-z]*[\W\d]*\d)$"
    return f"'{value}" if re.match(auto_converted_pattern, value, re.I) else value


def create_output_directory(directory: Path) -> Path:
    """Create the first unused sibling of ``directory`` named NAME-graded, NAME-graded-2, ..."""
    names = (f"{directory.name}-graded" + (f"-{n}" if n > 1 else "") for n in count(1))
    output_directory = next(
        path for path in map(directory.with_name, names) if not os.path.lexists(path)
    )
    output_directory.mkdir()
    return output_directory


def grade_submissions(course: Course, submissions: Path, timeout: int) -> Path:
    """Grade ``submissions`` into a new sibling directory, and return the CSV file's path."""
    submissions = submissions.resolve()
    if not find_submissions(submissions, list(course.templates)):
        sys.exit(f"There is nothing to grade in {submissions}.")
    output_directory = create_output_directory(submissions)
    rows = grade_all_files(course, submissions, output_directory, timeout)
    cells = [
        cell for template in course.templates.values() for cell in filter(is_grade, template.cells)
    ]
    questions = dict.fromkeys(map(get_question_id, cells))
    columns = [
        "learner",
        "assignment",
        "automatic",
        "out of",
        "waiting",
        *questions,
        "notes",
        "file",
    ]
    csv_path = output_directory / "grades.csv"
    # Excel detects UTF-8 only with a byte-order mark.
    with csv_path.open("x", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(
            {key: escape_csv_value(value) for key, value in row.items()} for row in rows
        )
    n_with_notes = sum(bool(row["notes"]) for row in rows)
    print(f"Wrote {csv_path}: {len(rows)} rows, {n_with_notes} with a note to read.")
    return csv_path


def write_student_versions(course: Course, directory: Path) -> None:
    """Write the student versions to ``directory``, without overwriting existing files."""
    if (
        directory.resolve().is_relative_to(SOURCE_DIRECTORY)
        or directory.resolve() in SOURCE_DIRECTORY.parents
    ):
        sys.exit(f"{directory} overlaps the solutions directory. Choose another directory.")
    directory.mkdir(parents=True, exist_ok=True)
    for name, template in course.templates.items():
        path = directory / f"{name}.ipynb"
        if os.path.lexists(path):
            print(f"Kept {path}, which already exists: delete it to get a new copy.")
        else:
            nbformat.write(template, path)
            print(f"Created {path}")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python3 course.py")
    commands = parser.add_subparsers(dest="command", required=True)
    assign_parser = commands.add_parser(
        "assign", description="Write the student versions to DIRECTORY."
    )
    assign_parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    grade_parser = commands.add_parser(
        "grade", description="Execute submissions and write their scores."
    )
    grade_parser.add_argument("directory", type=Path, metavar="SUBMISSIONS")
    grade_parser.add_argument(
        "--timeout", type=int, default=30, help="seconds per cell (default 30)"
    )
    options = parser.parse_args(arguments)
    if options.command == "grade" and options.timeout < 1:
        grade_parser.error(f"--timeout must be at least 1; got {options.timeout}")
    if not any(SOURCE_DIRECTORY.glob("*.ipynb")):
        sys.exit(f"This copy of the course has no assignments in {SOURCE_DIRECTORY}.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        course = Course(Path(temporary_directory))
        try:
            if options.command == "assign":
                write_student_versions(course, options.directory)
            else:
                grade_submissions(course, options.directory, options.timeout)
        except OSError as error:
            sys.exit(f"{error.filename}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
