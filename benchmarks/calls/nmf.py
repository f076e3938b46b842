"""Every call of ``sparsekit.nmf``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.calls.timing import Call
from sparsekit import datasets, nmf
from sparsekit._shared.types import Floats

_MATRIX_DESCRIPTION = "{} rows of 200, rank 6"
_ESTIMATORS: dict[str, Callable[[], Any]] = {
    "NMF": partial(nmf.NMF, 6),
    "IncrementalNMF": partial(nmf.IncrementalNMF, 6),
    "CompetitiveNMF": nmf.CompetitiveNMF,
}


def _make_matrix(n_rows: int) -> Floats:
    return datasets.make_parts(6, n_samples=n_rows, n_features=200, random_state=2027)[0]


def _prepare_function(function: Callable[..., Any], n_rows: int) -> Callable[[], Any]:
    return partial(function, _make_matrix(n_rows))


def _prepare_method(estimator: str, method: str, n_rows: int) -> Callable[[], Any]:
    X = _make_matrix(n_rows)
    model = _ESTIMATORS[estimator]().fit(X)
    argument = model.transform(X) if method == "inverse_transform" else X
    return partial(getattr(model, method), argument)


def _prepare_partial_fit(estimator: str, n_rows: int) -> Callable[[], Any]:
    X = _make_matrix(n_rows)

    def fit_rows() -> None:
        model = _ESTIMATORS[estimator]()
        for row in X:
            model.partial_fit(row[None])

    return fit_rows


def _prepare_kl_fit(n_rows: int) -> Callable[[], Any]:
    rng = np.random.default_rng(2027)
    topics = rng.dirichlet(np.full(2000, 0.05), 6)
    counts = rng.multinomial(50, topics[rng.integers(6, size=n_rows)])
    return partial(nmf.NMF(6, beta_loss="kullback-leibler").fit, sparse.csr_array(counts))


def _make_method_call(estimator: str, method: str) -> Call:
    return Call(
        f"nmf.{estimator}.{method}",
        _MATRIX_DESCRIPTION,
        1000,
        partial(_prepare_method, estimator, method),
    )


CALLS = [
    Call(
        "nmf.factorize",
        _MATRIX_DESCRIPTION,
        1000,
        partial(_prepare_function, partial(nmf.factorize, n_components=6)),
    ),
    *[_make_method_call("NMF", name) for name in ("fit", "transform", "inverse_transform")],
    Call("nmf.NMF.fit", "{} sparse rows of 2,000 counts, rank 6, KL", 1000, _prepare_kl_fit),
    *[_make_method_call("IncrementalNMF", name) for name in ("fit", "transform")],
    *[_make_method_call("CompetitiveNMF", name) for name in ("fit", "predict", "transform")],
    *[
        Call(
            f"nmf.{name}.partial_fit",
            "{} calls of one row",
            300,
            partial(_prepare_partial_fit, name),
        )
        for name in ("IncrementalNMF", "CompetitiveNMF")
    ],
    Call(
        "nmf.survey_ranks",
        "{} rows of 200, ranks 2 to 7, 5 runs",
        100,
        partial(_prepare_function, partial(nmf.survey_ranks, ranks=range(2, 8), n_runs=5)),
    ),
    Call(
        "nmf.hoyer_sparseness",
        "{} codes of 200",
        1000,
        partial(_prepare_function, nmf.hoyer_sparseness),
    ),
]
