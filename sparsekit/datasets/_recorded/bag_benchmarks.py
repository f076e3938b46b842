"""The five classic multiple-instance benchmarks."""

import numpy as np

from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_option
from sparsekit.datasets._download import BUNDLED_DATA_DIRECTORY, locate_file, make_github_url

#: The benchmarks' names, in the order of the published tables.
BAG_BENCHMARKS = ("elephant", "fox", "tiger", "musk1", "musk2")

_COREL = ("aaasss0636/em-dd", "80a588490ebe8ca6af2437c46cf6bab232947fe1", "training-data")
_MUSK = ("rosasalberto/mil", "a2c6414122da38dbfeea94d5a660e7306e2408aa", "mil/data/datasets/csv")
_SHA256 = {
    "elephant": "b871820b5df11ef9050e0c0ec73e3d4d95b3e59b64bac237ec115548a5024a13",
    "fox": "9c550a12a4417f99eb81ad6fd16506ab1772a18dcb5fcb2e7a555a99f07c7ad2",
    "tiger": "b37a443b25ed98089d86900db6dc3774ce4293e56c186337518e977ffff0b817",
    "musk2": "14040c8891369392f87f4ce8969a20657e615e40e042f02d1a2fe2cabab01717",
}


def load_musk1() -> tuple[list[Floats], Ints]:
    """Load Musk1: 92 molecules (47 positive), each a bag of its conformations.

    The data is bundled with sparsekit. Its bags are sorted by label, so shuffle your folds.

    Returns
    -------
    bags : list of 92 (n_i, 166) arrays
        Each has 2 to 40 instances.
    y : (92,) array
        The bag labels: 1 for musk and 0 otherwise.

    References
    ----------
    Dietterich, Lathrop and Lozano-Pérez, Artificial Intelligence 89, 1997. Used in lesson 16.

    Examples
    --------
    >>> bags, y = load_musk1()
    >>> len(bags), bags[0].shape, int(y.sum())
    (92, (4, 166), 47)
    """
    with np.load(BUNDLED_DATA_DIRECTORY / "musk1.npz") as file:
        instances = file["instances"].astype(np.float64)
        end_offsets = file["sizes"].cumsum()
        return np.split(instances, end_offsets[:-1]), file["labels"].astype(np.int64)


def fetch_bags(name: str) -> tuple[list[Floats], Ints]:
    """Load one of the ``BAG_BENCHMARKS``, downloaded on first use unless it is Musk1.

    Elephant, Fox and Tiger are 200 photographs each, as bags of segments with 230 features. Musk2
    is 102 molecules with up to 1,044 conformations each.

    Parameters
    ----------
    name : str
        The name of the benchmark.

    Returns
    -------
    bags : list of (n_i, d) arrays
        Sorted by label.
    y : (n_bags,) array
        The bag labels, 1 and 0.

    Raises
    ------
    DataUnavailableError
        If the file is not on disk and cannot be downloaded.

    References
    ----------
    Andrews, Tsochantaridis and Hofmann, NIPS 2002, for the photographs.

    Examples
    --------
    >>> len(fetch_bags("musk1")[0])
    92
    """
    if as_option(name, "name", BAG_BENCHMARKS) == "musk1":
        return load_musk1()
    from sparsekit.mil import read_bags  # deferred, to keep this module's import fast

    repository, commit, directory = _MUSK if name == "musk2" else _COREL
    file = "musk2.csv" if name == "musk2" else f"{name}_100x100_matlab.mat"
    url = make_github_url(repository, commit, f"{directory}/{file}")
    bags, labels = read_bags(locate_file(f"mil/{file}", url, _SHA256[name]))
    return bags, (labels > 0).astype(np.int64)
