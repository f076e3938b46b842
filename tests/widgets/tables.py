"""Tables and texts for the tests of the table widgets."""

import numpy as np
import pandas as pd

from sparsekit import datasets

_VOCABULARIES = (["goal", "striker", "referee", "pitch"], ["flour", "oven", "butter", "crème"])
TEXTS = [
    " and the ".join(np.random.default_rng(index).choice(_VOCABULARIES[index % 2], 12))
    for index in range(20)
]


def make_samples(row_count=40):
    """Return a table with an id, unique names, features of rank 4, and classes."""
    X, parts = datasets.make_parts(4, n_samples=row_count, random_state=0)
    ids = np.random.default_rng(0).permutation(row_count) * 37 + 1000
    table = pd.DataFrame(X).add_prefix("gene ")
    table.insert(0, "id", ids)
    table.insert(1, "name", [f"patient {number}" for number in ids])
    return table.assign(kind=np.array(list("abcd"))[parts])


def make_sensor_table():
    """Return two days of readings with day and hhmm columns and NaNs, and the complete speeds."""
    speeds = datasets.make_city(n_days=2, size=3, random_state=1).speeds
    times = pd.date_range("2012-03-01", periods=len(speeds), freq="5min")
    table = pd.DataFrame(speeds).add_prefix("s")
    table = table.mask(np.random.default_rng(0).random(speeds.shape) < 0.2)
    table.insert(0, "day", times.strftime("%Y%m%d"))
    table.insert(1, "hhmm", times.strftime("%H%M"))
    return table, speeds


def make_slides(numbers, labelled_numbers):
    """Return three instances per bag. Odd-numbered bags are positive, and have one witness."""
    rows = [
        (j + 9 * (n % 2) * (j == 0), j % 2, f"s{n}", ["well", "ill"][n % 2])
        for n in numbers
        for j in range(3)
    ]
    table = pd.DataFrame(rows, columns=["size", "shade", "bag", "label"])
    is_labelled = table["bag"].isin([f"s{n}" for n in labelled_numbers])
    return table.assign(label=table["label"].where(is_labelled))


def upload_table(explorer, name, table, **csv_options):
    explorer.upload(name, table.to_csv(index=False, **csv_options).encode())
    return explorer
