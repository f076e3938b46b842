"""Stage functions and helpers that several widgets share."""

from collections.abc import Iterable, Sequence

import sparsekit


def track_progress[Item](items: Iterable[Item], total: int | None = None) -> Iterable[Item]:
    """Wrap ``items`` in a progress bar. In a widget, the job can be cancelled after each item."""
    return sparsekit.progress_bar.get()(items, total=total)


def get_step[Step](steps: Sequence[Step], number: int) -> Step:
    """Return step ``number``, counted from 1, or the last step if there are fewer."""
    return steps[min(number, len(steps)) - 1]
