"""Tests of each exercise's validator on the solution, incorrect answers and the placeholder."""

import importlib
import re
from fractions import Fraction

import numpy as np
import pytest

import sparsekit
from sparsekit_widgets import check
from tests.course.lessons import LESSONS, SOLUTION_PATTERN, iter_exercises

EXERCISES = {name: cells for lesson in LESSONS for name, *cells in iter_exercises(lesson)}


def run_check_cell(source):
    """Execute ``source`` with only the lesson's imports defined, and return its check result."""
    results = []
    namespace = {"np": np, "check": lambda *arguments: results.append(check(*arguments))}
    namespace |= {
        name: getattr(sparsekit, name) for name in sparsekit.__all__ if f"{name}." in source
    }
    exec(source, namespace)
    (result,) = results
    return result


@pytest.mark.parametrize("name", EXERCISES)
def test_check_reports_placeholder_as_unattempted(name):
    exercise_cell, _ = EXERCISES[name]
    assert run_check_cell(exercise_cell.source).status == "unattempted"


@pytest.mark.parametrize("name", EXERCISES)
def test_check_accepts_published_solution(name):
    _, solution_cell = EXERCISES[name]
    assert "<summary>Hint</summary>" in solution_cell.source
    solution = SOLUTION_PATTERN.search(solution_cell.source)[1]
    assert f'"{name}"' in solution
    result = run_check_cell(solution)
    assert result.status == "correct", result.message


@pytest.mark.parametrize("name", EXERCISES)
def test_check_diagnoses_known_errors(name):
    lesson, exercise = name.split(".")
    wrong_answers = importlib.import_module(
        f"tests.course.wrong_answers.lesson{lesson}"
    ).WRONG_ANSWERS[exercise]
    assert wrong_answers
    for answer, expected_feedback in wrong_answers:
        result = check(name, answer)
        assert result.status == "wrong"
        assert expected_feedback in result.message


def make_constant_function(value):
    return lambda *_: value


def make_raising_function(error):
    def raise_error(*_):
        raise error

    return raise_error


INVALID_VALUES = [
    *("words", "12", b"12", np.nan, 1j, object(), {}, {"a": 1}, {1, 2}, [], ["a", "b"], [None, 1]),
    *([[1], [2, 3]], [-7.5] * 11, np.full((2, 3, 5), -7.5), np.zeros((0, 2)), np.array(["a", "b"])),
]
ERRORS = [ZeroDivisionError, KeyError, NameError, ValueError, RecursionError, StopIteration]
RAW_EXCEPTION_PATTERN = re.compile(
    r"Error|not callable|unpack|convert|broadcast|operand|iterable|inhomog|leaked"
)


@pytest.mark.parametrize("name", EXERCISES)
def test_check_rejects_invalid_types_without_raw_exception_text(name):
    functions = [
        *map(make_constant_function, INVALID_VALUES),
        *(make_raising_function(error("leaked")) for error in ERRORS),
    ]
    for answer in [*INVALID_VALUES, *functions, lambda: 1]:
        result = check(name, answer)
        assert result.status == "wrong"
        assert not RAW_EXCEPTION_PATTERN.search(result.message), result.message
    assert check(name, None).status == "unattempted"
    assert re.search(
        "returns nothing|gave a function", check(name, make_constant_function(None)).message
    )


@pytest.mark.parametrize(
    ("name", "answer", "expected_feedback"),
    [
        ("01.soft_threshold", [1, 2], "a list of length 2. Give the function itself"),
        ("01.soft_threshold", lambda y: y, "in this order: an array of shape (6,); the number 1.0"),
        ("01.soft_threshold", lambda y, lam: y[9], "y[9]"),
        ("01.soft_threshold", lambda y, lam: y[:2], "should have shape (6,)"),
        ("01.threshold_by_hand", 4, "Give 2 answers"),
        ("01.threshold_by_hand", ("4", "6"), "You gave text"),
        ("02.coherence", lambda A: A, "should return one real number"),
    ],
)
def test_check_feedback_names_the_error(name, answer, expected_feedback):
    assert expected_feedback in check(name, answer).message


def test_check_accepts_any_sequence_type():
    for answer in ([4, 6], np.array([4.0, 6.0]), (np.float32(4), Fraction(12, 2))):
        assert check("01.threshold_by_hand", answer).status == "correct"


def test_check_raises_for_unknown_exercise():
    with pytest.raises(ValueError, match="no exercise"):
        check("01.nothing", 1)


def test_message_by_hand_accepts_rounded_probabilities():
    assert check("05.message_by_hand", (0.49, 0.51)).status == "correct"


def test_psi_from_pairs_is_scale_invariant():
    def compute_scaled_psi(pairs, degree):
        return 2 * pairs / np.outer(pairs.sum(0), pairs.sum(0)) ** (1 - 1 / degree)

    assert check("06.psi_from_pairs", compute_scaled_psi).status == "correct"
