"""KeyboardInterrupt during a long LAPACK call.

Python handles a signal only between calls. A long call therefore runs on a worker thread while the
caller waits interruptibly. After an interrupt the call completes, and its result is discarded.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

_MIN_THREADED_MULTIPLICATIONS = 2e9  # about 0.1 s
_POLL_INTERVAL_SECONDS = 0.1  # on Windows, a wait with no timeout cannot be interrupted


def run_interruptibly[Result](factorize: Callable[[], Result], shape: tuple[int, ...]) -> Result:
    """Call ``factorize``, whose cost is that of factorizing a matrix of the given ``shape``."""
    if not _is_expensive(shape):
        return factorize()
    executor = ThreadPoolExecutor(1)
    future = executor.submit(factorize)
    executor.shutdown(wait=False)
    while not wait([future], timeout=_POLL_INTERVAL_SECONDS).done:
        pass
    return future.result()


def iterate_interruptibly[Result](
    steps: Iterator[Result], shape: tuple[int, ...]
) -> Iterator[Result]:
    """Iterate over ``steps``, each of which may factorize a matrix of the given ``shape``."""
    if not _is_expensive(shape):
        return steps
    return iter(lambda: run_interruptibly(lambda: next(steps, None), shape), None)


def _is_expensive(shape: tuple[int, ...]) -> bool:
    return min(shape) ** 2 * max(shape) >= _MIN_THREADED_MULTIPLICATIONS
