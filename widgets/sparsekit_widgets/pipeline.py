"""Call a widget's stage functions, cache their results and record the calls."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparsekit_widgets.worker import report_progress

type CallKind = Literal["input", "call", "collect", "iterate"]

# Python interns these, so their identity does not show which stage returned them.
_INTERNED_TYPES = (type(None), int, str, np.bool_)


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """A recorded call, ``name = function(*arguments)``, and its value.

    ``arguments`` holds source expressions. ``key`` identifies the computation: the function,
    those expressions, and the keys of the calls that they refer to.
    """

    name: str
    kind: CallKind
    function: Callable[..., Any] | None
    arguments: tuple[str, ...]
    key: object
    value: Any = None

    @cached_property
    def expressions(self) -> dict[int, str]:
        """Source expressions for the value and its fields, keyed by object id."""
        pairs = list(_walk_fields(self.name, self.value))
        return dict(reversed(pairs))  # the outermost expression takes precedence


def get_fields(value: Any) -> dict[str, Any]:
    """Return the public fields of a dataclass or a named tuple; other values have none."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = getattr(value, "_fields", []) if isinstance(value, tuple) else []
    return {name: getattr(value, name) for name in names if not name.startswith("_")}


def _walk_fields(expression: str, value: Any) -> Iterator[tuple[int, str]]:
    if isinstance(value, _INTERNED_TYPES):
        return
    yield id(value), expression
    if fields := get_fields(value):
        for name, field in fields.items():
            yield from _walk_fields(f"{expression}.{name}", field)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _walk_fields(f"{expression}[{index}]", item)


class StageCache:
    """Cache the first and the latest call for each name, so that Reset is a cache hit."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[Call, ...]] = {}

    def get_calls(self, name: str) -> tuple[Call, ...]:
        return self._calls.get(name, ())

    def add(self, call: Call) -> None:
        self._calls[call.name] = (*self.get_calls(call.name)[:1], call)


class Pipeline:
    """A sequence of recorded calls.

    Each argument of a stage must be a literal (a number, string, path, slice or range, or a list,
    tuple or dict of arguments), or the value of an earlier call, or a field or tuple item of one.
    A stage must be a deterministic module-level function that does not modify its arguments.

    Attributes
    ----------
    calls : dict of str to Call
    is_partial : bool
        Whether one of the values is the partial result of an iteration that is still running.
    """

    def __init__(self, cache: StageCache | None = None) -> None:
        self.calls: dict[str, Call] = {}
        self.is_partial = False
        self._cache = cache or StageCache()
        self._replayed_calls: Mapping[str, Call] = {}

    def branch(self, cache: StageCache, replay: Pipeline | None = None) -> Pipeline:
        """Return a continuation of this pipeline that reuses the matching calls of ``replay``."""
        pipeline = Pipeline(cache)
        pipeline.calls = dict(self.calls)
        if replay is not None:
            pipeline._replayed_calls = replay.calls
            pipeline.is_partial = replay.is_partial
        return pipeline

    def add_input[Value](self, name: str, value: Value) -> Value:
        """Record an in-memory ``value``. The generated code loads it from a file."""
        self._record(Call(name, "input", None, (), object(), value))
        return value

    def call[**P, Value](
        self, name: str, function: Callable[P, Value], /, *args: P.args, **kwargs: P.kwargs
    ) -> Value:
        """Evaluate and record ``name = function(*args, **kwargs)``."""
        call = self._describe_call(name, "call", function, args, kwargs)
        return self._evaluate(call, lambda: function(*args, **kwargs))

    def collect[**P, Item](
        self,
        name: str,
        expected_count: int | None,
        function: Callable[P, Iterable[Item]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> list[Item]:
        """Return all items that ``function`` yields, drawing the partial list meanwhile.

        ``expected_count`` scales the progress bar. The stages after this one run on the kernel's
        thread for each partial result, so they must be fast.
        """
        call = self._describe_call(name, "collect", function, args, kwargs)

        def collect_items() -> list[Item]:
            items: list[Item] = []
            snapshot = partial(self._take_snapshot, call, items.copy)
            for item in report_progress(function(*args, **kwargs), "", expected_count, snapshot):
                items.append(item)  # not extend: each snapshot must include the latest item
            return items

        return self._evaluate(call, collect_items)

    def iterate[**P, Item](
        self,
        name: str,
        expected_count: int | None,
        function: Callable[P, Iterable[Item]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Item:
        """Return the last item that ``function`` yields. Otherwise the same as ``collect``."""
        call = self._describe_call(name, "iterate", function, args, kwargs)

        def get_last_item() -> Item:
            last_item_buffer: list[Item] = []
            snapshot = partial(self._take_snapshot, call, lambda: last_item_buffer[0])
            for item in report_progress(function(*args, **kwargs), "", expected_count, snapshot):
                last_item_buffer[:] = [item]
            return last_item_buffer[0]

        return self._evaluate(call, get_last_item)

    def _evaluate[Value](self, call: Call, compute: Callable[[], Value]) -> Value:
        candidates = (self._replayed_calls.get(call.name), *self._cache.get_calls(call.name))
        completed = next((other for other in candidates if other and other.key == call.key), None)
        if completed is None:
            completed = dataclasses.replace(call, value=compute())
            if not self.is_partial:
                self._cache.add(completed)
        self._record(completed)
        value: Value = completed.value
        return value

    def _record(self, call: Call) -> None:
        if call.name in self.calls:
            raise ValueError(f"name must be unique within a pipeline; got {call.name!r} twice")
        self.calls[call.name] = call

    def _take_snapshot(self, call: Call, get_value: Callable[[], Any]) -> Pipeline:
        snapshot = self.branch(self._cache)
        snapshot._record(dataclasses.replace(call, value=get_value()))
        snapshot.is_partial = True
        return snapshot

    def _describe_call(
        self,
        name: str,
        kind: CallKind,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
    ) -> Call:
        dependencies: list[object] = []
        arguments = (
            *(self._format_argument(value, dependencies) for value in args),
            *(
                f"{key}={self._format_argument(value, dependencies)}"
                for key, value in kwargs.items()
            ),
        )
        return Call(name, kind, function, arguments, (kind, function, arguments, dependencies))

    def _format_argument(self, value: Any, dependencies: list[object]) -> str:
        """Return an expression for ``value``, and append the keys of the calls that it uses."""
        for call in self.calls.values():
            if expression := call.expressions.get(id(value)):
                dependencies.append(call.key)
                return expression
        format_item = partial(self._format_argument, dependencies=dependencies)
        match value:
            case np.generic():
                return format_item(value.item())
            case float() if not np.isfinite(value):
                return f"float('{value}')"
            case None | int() | float() | str() | slice() | range():
                return repr(value)
            case Path():
                return repr(value.as_posix())
            case list():
                return f"[{', '.join(map(format_item, value))}]"
            case tuple() if type(value) is tuple:
                return f"({', '.join(map(format_item, value))}{',' if len(value) == 1 else ''})"
            case dict():
                items = (f"{format_item(key)}: {format_item(item)}" for key, item in value.items())
                return f"{{{', '.join(items)}}}"
        raise TypeError(
            "a stage argument must be a literal, or the value of an earlier stage or one of its "
            f"fields; got an unrecorded {type(value).__name__}"
        )
