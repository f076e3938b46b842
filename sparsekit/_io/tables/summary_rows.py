"""Rows of totals or averages, which are detected only by their label."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from sparsekit._io.tables.cells import Cells
from sparsekit._io.tables.errors import TableError

type SummaryRows = Literal["error", "drop", "keep"]

SUMMARY_ROW_OPTIONS: tuple[SummaryRows, ...] = ("error", "drop", "keep")
_TOTAL_LABELS = frozenset(
    {"total", "totals", "grand total", "subtotal", "sub-total", "totale", "totaal", "gesamt"}
    | {"gesamtergebnis", "total général", "total general", "итого", "合計", "合计", "总计"}
)
# These are also valid class labels, so they identify a summary only if they occur once.
_STATISTIC_LABELS = frozenset(
    {"sum", "average", "avg", "mean", "median", "summe", "mittel", "mittelwert", "durchschnitt"}
    | {"somme", "moyenne", "suma", "promedio", "gemiddelde", "среднее", "平均"}
)


def handle_summary_rows(cells: Cells, label_columns: Collection[int], action: SummaryRows) -> None:
    """Reject or drop the rows that have a label such as Total in one of ``label_columns``."""
    if action == "keep":
        return
    for column in label_columns:
        labels = [label.casefold().rstrip(":") for label in cells.text.get(column, ())]
        summary_labels = {
            label
            for label in (_TOTAL_LABELS | _STATISTIC_LABELS).intersection(labels)
            if label in _TOTAL_LABELS or labels.count(label) == 1
        }
        if not summary_labels:
            continue
        is_summary = np.array([label in summary_labels for label in labels])
        if action == "error":
            location = cells.describe_cell(int(is_summary.argmax()), column)
            cause = f"{location}, which labels a summary of the other rows"
            hint = "pass summary_rows='drop', or summary_rows='keep' if it is data"
            raise TableError(cause, "summary_rows", hint, ("drop", "keep"))
        cells.select_rows(~is_summary)
