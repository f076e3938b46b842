"""Instances from the svmlight dialect whose lines start with instance:bag:label."""

import io
import re

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from sparsekit._io.bags.grouping import Instances, check_cells
from sparsekit._io.bags.memory import densify_matrix
from sparsekit._io.tables.errors import TableError

_ROW = re.compile(r"[^\s:]+:([^\s:]+):([^\s:]+)((?:\s+\d{1,9}:[-+]?[\d.]+(?:[eE][-+]?\d+)?)*)")


def read_svmlight(text: str, labelled: bool, max_memory: float) -> Instances:
    """Parse the ids and labels here, and the feature vectors with scikit-learn."""
    rows = {}
    for line_number, line in enumerate(text.split("\n"), start=1):
        if content := line.partition("#")[0].strip():
            if not (match := _ROW.fullmatch(content)):
                raise TableError(
                    f"line {line_number} is not instance:bag:label 1:value 2:value ..."
                )
            rows[line_number] = match.groups()
    if not rows:
        raise TableError("the file contains only comments")
    table = pd.DataFrame(rows.values(), pd.Index(rows, name="line"), ["bag", "label", "features"])
    standard_text = "".join(f"0{vector}\n" for vector in table["features"])
    try:
        matrix, _ = load_svmlight_file(io.BytesIO(standard_text.encode()))
    except ValueError as error:
        raise TableError(f"the file has an invalid feature vector ({error})") from error
    features = densify_matrix(matrix, max_memory)
    check_cells(table["features"], ~np.isfinite(features).all(axis=1), "which is not finite")
    labels = table["label"] if labelled else None
    return Instances(features, table[["bag"]], labels, has_instance_labels=True)
