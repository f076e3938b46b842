"""A background thread that runs one cancellable job at a time."""

import asyncio
import operator
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple

import sparsekit

_FIRST_REPORT_SECONDS = 0.025  # a faster job reports only its final result, to avoid flicker
_REPORT_INTERVAL_SECONDS = 0.15
_HALF_PROGRESS_COUNT = 20  # iterations at which a loop of unknown length reports 50%


class Progress(NamedTuple):
    """The completed fraction of a job, and its partial or final result if it has one."""

    fraction: float
    result: Any = None


type Job = Callable[[], Any]
type ProgressCallback = Callable[[Progress | Exception], None]

_listener: ContextVar[Callable[[Progress], None]] = ContextVar("listener", default=lambda _: None)


def report_progress[Item](
    items: Iterable[Item],
    desc: str = "",
    total: int | None = None,
    get_partial_result: Callable[[], Any] = lambda: None,
) -> Iterator[Item]:
    """Yield ``items`` like tqdm. After each, report progress, or raise if the job is cancelled."""
    total = total or operator.length_hint(items)
    for count, item in enumerate(items, 1):
        yield item
        denominator = total + 1 if count <= total else count + _HALF_PROGRESS_COUNT
        _listener.get()(Progress(count / denominator, get_partial_result()))


def _run_with_listener[Result](
    job: Callable[[], Result], listener: Callable[[Progress], None]
) -> Result:
    _listener.set(listener)
    sparsekit.progress_bar.set(report_progress)
    return job()


class Worker:
    """Run one job at a time. A new job cancels the previous one at its next progress report."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run[Result](self, job: Callable[[], Result]) -> Result:
        """Run ``job`` on the calling thread, after the cancelled background job has stopped."""
        self.cancel()
        barrier = self._executor.submit(int)
        while not wait([barrier], timeout=0.1).done:  # Windows cannot interrupt an untimed wait
            pass
        return copy_context().run(_run_with_listener, job, lambda _: None)

    def start(self, job: Job, callback: ProgressCallback, loop: asyncio.AbstractEventLoop) -> None:
        """Run ``job`` in the background, and call ``callback`` on ``loop``.

        Unless the job is cancelled, the last call passes an exception or ``Progress(1, result)``.
        """
        self.cancel()
        cancelled = self._cancelled = threading.Event()
        delivered = threading.Event()
        delivered.set()
        next_report_time = time.monotonic() + _FIRST_REPORT_SECONDS

        def deliver_update(update: Progress | Exception) -> None:
            if not cancelled.is_set():
                callback(update)
            delivered.set()

        def throttle_progress(progress: Progress) -> None:
            nonlocal next_report_time
            if cancelled.is_set():
                raise CancelledError
            if time.monotonic() > next_report_time and delivered.is_set():
                delivered.clear()
                loop.call_soon_threadsafe(deliver_update, progress)
                next_report_time = time.monotonic() + _REPORT_INTERVAL_SECONDS

        def run_job() -> None:
            if cancelled.is_set():
                return
            outcome: Progress | Exception
            try:
                outcome = Progress(1.0, _run_with_listener(job, throttle_progress))
            except Exception as error:
                outcome = error
            if not cancelled.is_set():
                loop.call_soon_threadsafe(deliver_update, outcome)

        self._executor.submit(run_job)
