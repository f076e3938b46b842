import numpy as np

from sparsekit import datasets, metrics
from tests.contract.table import Case

CASES = [
    Case(
        "metrics.clustering_error",
        metrics.clustering_error,
        arrays={"truth": np.array([0.0, 0, 1, 2]), "labels": np.array([5.0, 5, 5, 1])},
        invalid_arguments=[("labels", [1, 2])],
        degenerate=[{"truth": [0], "labels": [0]}],
        error_names={"truth": "(truth|labels)"},
    ),
    Case(
        "datasets.as_unit_image",
        datasets.as_unit_image,
        arrays={"image": np.array([[0.0, 20, 255], [3, 4, 5]])},
        degenerate=[{"image": [[0]]}, {"image": [[-1.0]]}],
    ),
]
# Readers and writers take paths, and have their own tests on files.
TAKES_NO_DATA = {
    "datasets.DataUnavailableError",
    "datasets.read_image",
    "datasets.read_column_names",
    "datasets.read_table",
    "datasets.TableError",
    "datasets.TableWarning",
    "datasets.write_table",
    "datasets.write_image",
}
