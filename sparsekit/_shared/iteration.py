"""Running step generators to completion.

An iterative method is written once, as ``name_steps(...)``, which yields its result after every
step. A widget draws the steps; the function ``name(...)`` passes them to
``run_until_converged``.
"""

import functools
import inspect
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from typing import Any, Protocol

from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm


class Step(Protocol):
    """The fields that the result of every iterative method has."""

    @property
    def n_iter(self) -> int: ...

    @property
    def converged(self) -> bool: ...


DEFAULT_HINT = "raise max_iter"
# The progress bar for ``progress=True``. An application may set any callable with tqdm's signature.
progress_bar: ContextVar[Callable[..., Iterable[Any]]] = ContextVar("progress_bar", default=tqdm)


def report_progress[Item](
    items: Iterable[Item], progress: bool, description: str, total: int | None = None
) -> Iterable[Item]:
    """Return ``items``, wrapped in a progress bar if ``progress`` is true."""
    return progress_bar.get()(items, desc=description, total=total) if progress else items


def get_last[Item](steps: Iterable[Item]) -> Item:
    """Return the final step, keeping no earlier one in memory."""
    return deque(steps, maxlen=1)[0]


def run_until_converged[Result: Step](
    steps: Iterable[Result], method: str, *, hint: str = DEFAULT_HINT, progress: bool = False
) -> Result:
    """Return the final step, with a ``ConvergenceWarning`` if it has not converged."""
    result = get_last(report_progress(steps, progress, method))
    if not result.converged:
        message = f"{method} did not converge in {result.n_iter} iterations; {hint}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


def copy_signature[**Parameters, Result](
    source: Callable[Parameters, object], exclude: Collection[str] = ("progress",)
) -> Callable[[Callable[..., Result]], Callable[Parameters, Result]]:
    """Give a ``name_steps`` function the parameters and defaults of ``source``, except ``exclude``.

    The decorated function receives every argument by keyword, with the defaults applied.
    """
    parameters = [p for p in inspect.signature(source).parameters.values() if p.name not in exclude]

    def decorate(function: Callable[..., Result]) -> Callable[Parameters, Result]:
        signature = inspect.signature(function).replace(parameters=parameters)

        @functools.wraps(function)
        def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{function.__name__}() {error}") from None
            bound.apply_defaults()
            return function(**bound.arguments)

        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate
