"""Validation of exercise answers, with diagnostic feedback."""

import html
import importlib
import re
import traceback
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Number, Real
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.plots import GREEN, GREY, RED

_STATUS_STYLES = {"correct": ("✓", GREEN), "wrong": ("✗", RED), "unattempted": ("…", GREY)}
_EXCEPTION_HINTS = {
    NameError: "It uses a name that is not defined: check the spelling, and run the cells above.",
    IndexError: "An index is out of range or not an integer, or an array has too few axes.",
    ArithmeticError: "Look for a division by zero, or an overflow.",
    np.linalg.LinAlgError: "A matrix is singular, or has the wrong shape.",
    ValueError: "Check that the shapes match, and that no if or max is given a whole array.",
    AttributeError: "It uses an attribute that does not exist: check the spelling and the type.",
    TypeError: "Check the arguments of each call, and that no array is used as one number.",
    Exception: "Go through that line step by step.",
}


class IncorrectAnswerError(Exception):
    """Error raised by a validator. Its message is the feedback shown to the learner."""


class _UnattemptedError(Exception):
    """Error raised when the answer, or its return value, is ``None`` or ``...``."""


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The status of an answer, and the feedback message."""

    status: Literal["correct", "wrong", "unattempted"]
    message: str

    def __repr__(self) -> str:
        return f"{_STATUS_STYLES[self.status][0]} {self.message}"

    def _repr_html_(self) -> str:
        style = f"border-left:4px solid {_STATUS_STYLES[self.status][1]};padding:0.4em 0.8em"
        return f"<div style='{style}'>{html.escape(repr(self))}</div>"


def check(exercise: str, answer: Any) -> CheckResult:
    """Validate ``answer`` for the exercise with an id such as ``"01.soft_threshold"``.

    An incorrect answer never raises, so Run All continues. ``...``, or a function that returns
    ``None``, has the status "unattempted".

    Examples
    --------
    >>> check("01.threshold_by_hand", ...)
    … Not attempted yet: replace the ... with your answer, and run the cell again.
    """
    validator = _get_validator(exercise)
    answer_type, _ = get_type_hints(validator).values()  # (parameter, return) annotations
    try:
        if _is_placeholder(answer):
            raise _UnattemptedError
        _require_type(answer, answer_type)
        with np.errstate(all="ignore"):  # the feedback reports NaN, so suppress the warning
            feedback = _run_validator(validator, answer, answer_type)
    except _UnattemptedError:
        message = "replace the ... with your answer, and run the cell again."
        if callable(answer):
            message = "your function returns nothing so far."
        return CheckResult("unattempted", f"Not attempted yet: {message}")
    except IncorrectAnswerError as error:
        return CheckResult("wrong", f"Not yet. {error}")
    return CheckResult("correct", f"Correct. {feedback}")


def is_close(actual: ArrayLike, expected: ArrayLike, tolerance: float = 1e-6) -> bool:
    """Return whether shapes match and values agree within ``tolerance * max(abs(expected))``."""
    actual = np.asarray(actual, dtype=float)
    expected = np.asarray(expected, dtype=float)
    atol = tolerance * (np.abs(expected).max() or 1.0)
    return actual.shape == expected.shape and bool(np.all(np.abs(actual - expected) <= atol))


def require_close(
    actual: ArrayLike,
    expected: ArrayLike,
    *known_errors: tuple[ArrayLike, str],
    case: str = "",
    tolerance: float = 1e-6,
    hint: str = "",
) -> None:
    """Raise ``IncorrectAnswerError`` unless ``actual`` is close to ``expected``.

    Each of ``known_errors`` pairs the result of a common error with its feedback. For any other
    value the message is ``hint`` if given (which does not reveal ``expected``), or else the entry
    with the largest error. ``case`` describes the input, as in "For y = 2".
    """
    if is_close(actual, expected, tolerance):
        return
    for value, diagnosis in known_errors:
        if is_close(actual, value, tolerance):
            raise IncorrectAnswerError(diagnosis)
    actual = np.asarray(actual, dtype=float)
    expected = np.asarray(expected, dtype=float)
    subject = f"{case}, your answer" if case else "Your answer"
    if actual.shape != expected.shape:
        raise IncorrectAnswerError(
            f"{subject} has shape {actual.shape}, but should have shape {expected.shape}."
        )
    if not np.isfinite(actual).all():
        raise IncorrectAnswerError(
            f"{subject} contains NaN or infinity: look for 0/0, or a power or log of zero."
        )
    if hint:
        raise IncorrectAnswerError(hint)
    index = np.unravel_index(np.abs(actual - expected).argmax(), actual.shape)
    location = f" at index {', '.join(map(str, index))}" if index else ""
    raise IncorrectAnswerError(
        f"{subject} is {actual[index]:.6g}{location}, but should be {expected[index]:.6g}."
    )


def _get_validator(exercise: str) -> Callable[[Any], str]:
    unknown_exercise_error = ValueError(
        f"exercise must be an exercise id; there is no exercise named {exercise!r}"
    )
    if not re.fullmatch(r"\d\d[a-z]?\.[a-z]\w*", exercise):
        raise unknown_exercise_error
    lesson, name = exercise.split(".")
    try:
        module = importlib.import_module(f"sparsekit_widgets.exercises.lesson{lesson}")
        validator: Callable[[Any], str] = getattr(module, name)
    except (ModuleNotFoundError, AttributeError) as error:
        raise unknown_exercise_error from error
    return validator


def _is_placeholder(answer: Any) -> bool:
    if isinstance(answer, tuple | list):
        return any(item is ... for item in answer)
    return answer is None or answer is ...


def _require_type(answer: Any, answer_type: Any) -> None:
    """Raise ``IncorrectAnswerError`` unless ``answer`` matches the annotation ``answer_type``."""
    received = _describe_value(answer)
    if get_origin(answer_type) is Callable:
        if not callable(answer):
            raise IncorrectAnswerError(
                f"You gave {received}. Give the function itself: its name, with no parentheses."
            )
    elif get_origin(answer_type) is tuple:
        expected_count = len(get_args(answer_type))
        if not (_is_sequence(answer) and len(answer) == expected_count):
            raise IncorrectAnswerError(
                f"You gave {received}. Give {expected_count} answers, with commas between them."
            )
        for item, item_type in zip(answer, get_args(answer_type), strict=True):
            _require_type(item, item_type)
    elif not _matches_type(answer, answer_type):
        raise IncorrectAnswerError(f"You gave {received}. Give {_describe_type(answer_type)}.")


def _run_validator(validator: Callable[[Any], str], answer: Any, answer_type: Any) -> str:
    """Return the validator's feedback; report a shape or type error as an incorrect answer."""
    results: list[Any] = []
    try:
        return validator(
            _wrap_answer_function(answer, get_args(answer_type)[-1], results)
            if callable(answer)
            else answer
        )
    except (TypeError, ValueError, IndexError) as error:
        subject = "Your function returned" if results else "You gave"
        received = _describe_value(results[-1] if results else answer)
        raise IncorrectAnswerError(
            f"{subject} {received}, which does not have the expected shape."
        ) from error


def _wrap_answer_function(
    function: Callable[..., Any], answer_type: Any, results: list[Any]
) -> Callable[..., Any]:
    """Wrap ``function`` to copy its arguments, check its result and convert its exceptions."""

    def call_answer(*arguments: Any) -> Any:
        try:
            value = function(*deepcopy(arguments))
        except Exception as error:
            raise IncorrectAnswerError(_describe_exception(error, arguments)) from error
        if _is_placeholder(value):
            raise _UnattemptedError
        if isinstance(value, np.ndarray):
            value = np.real_if_close(value, tol=1e6)  # drop inverse FFT rounding error
            if np.iscomplexobj(value):
                raise IncorrectAnswerError(
                    "Those are complex numbers. Is it a spectrum? Apply the inverse FFT."
                )
        if not _matches_type(value, answer_type):
            received = _describe_value(value)
            expected = _describe_type(answer_type)
            raise IncorrectAnswerError(
                f"Your function returned {received}. It should return {expected}."
            )
        results.append(value)
        return value

    return call_answer


def _describe_exception(error: Exception, arguments: tuple[Any, ...]) -> str:
    """Return feedback with the line that raised ``error``, the arguments and a hint."""
    argument_descriptions = "; ".join(map(_describe_value, arguments))
    _, *frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return f"Your function must take these arguments, in this order: {argument_descriptions}."
    line = f" at `{frames[0].line}`" if frames[0].line else ""
    hints = (
        hint
        for exception_type, hint in _EXCEPTION_HINTS.items()
        if isinstance(error, exception_type)
    )
    return (
        f"Your function failed{line} when it was given: {argument_descriptions}. {next(hints)} "
        "To see Python's own message, call it in a new cell with such input."
    )


def _matches_type(value: Any, answer_type: Any) -> bool:
    """Return whether ``value`` is a real scalar (for int or float) or a non-empty real array."""
    try:
        array = np.asarray(value)
    except ValueError:  # ragged sequence
        return False
    if array.dtype == object and all(isinstance(entry, Real) for entry in array.flat):
        array = array.astype(float)  # such as Fraction entries
    is_numeric = array.dtype.kind in "biuf"
    return is_numeric and (array.ndim == 0 if answer_type in (int, float) else array.size > 0)


def _describe_type(answer_type: Any) -> str:
    return (
        "one real number" if answer_type in (int, float) else "real numbers, as a list or an array"
    )


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _describe_value(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    if callable(value):
        return "a function"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of length {len(value)}"
    if isinstance(value, np.ndarray | Number | np.generic):
        if np.iscomplexobj(np.asarray(value)):
            return "complex numbers"
        shape = np.asarray(value).shape
        return f"an array of shape {shape}" if shape else f"the number {value}"
    return "nothing" if value is None else f"a value of type {type(value).__name__}"
