"""Every call of ``sparsekit.lp``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import skimage

from benchmarks.calls.timing import Call
from benchmarks.inverse_problems import make_fourier_operator, sample_patches, simulate_measurements
from sparsekit import datasets, lp
from sparsekit._shared.types import Floats

PreparedCall = Callable[[], Any]
rng = np.random.default_rng(3141)


def _prepare_thresholding(operator: Callable[..., Floats], n_values: int) -> PreparedCall:
    return partial(operator, rng.normal(0, 3, n_values), 1.0, 0.5)


def _make_system(n_entries: int, sigma: float = 0.01) -> tuple[Floats, Floats]:
    """Return a row-major m × 4m matrix and the measurements of a signal with m / 8 non-zeros."""
    m = round((n_entries / 4) ** 0.5)
    A, y, _ = datasets.make_sparse_problem(m, 4 * m, m // 8, sigma=sigma, random_state=rng)
    return np.ascontiguousarray(A), y


def _prepare_solver(function: Callable[..., Any], n_entries: int, **options: Any) -> PreparedCall:
    return partial(function, *_make_system(n_entries), **options)


def _prepare_pursuit(function: Callable[..., Any], n_entries: int) -> PreparedCall:
    A, y = _make_system(n_entries)
    return partial(function, A, y, y.size // 8)


def _prepare_batch(function: Callable[..., Any], n_signals: int, **options: Any) -> PreparedCall:
    A = datasets.make_sparse_problem(64, 256, 0, random_state=rng).A
    coefficients = rng.standard_normal((256, n_signals)) * (rng.random((256, n_signals)) < 1 / 40)
    return partial(function, A, A @ coefficients + rng.normal(0, 0.01, (64, n_signals)), **options)


def _prepare_sparse_matrix(n: int) -> PreparedCall:
    A = (
        scipy.sparse.random_array((n // 4, n), density=40 / n, rng=rng, data_sampler=_sample_normal)
        / 3
    )
    x = rng.standard_normal(n) * (rng.random(n) < 0.02)
    return partial(lp.sparse_code, A, A @ x, 0.01)


def _sample_normal(size: int) -> Floats:
    return rng.standard_normal(size)


def _prepare_recover(n_entries: int, p: float, sigma: float = 0.0) -> PreparedCall:
    A, y = _make_system(n_entries, sigma)
    return partial(lp.recover, A, y, p, radius=sigma * y.size**0.5)


def _prepare_reconstruction(pixel_count: int) -> PreparedCall:
    shape = (32 * round(pixel_count**0.5 / 32),) * 2
    operator = make_fourier_operator(datasets.make_kspace_mask(shape, random_state=rng))
    image = skimage.transform.resize(skimage.data.moon(), shape)
    return partial(
        lp.reconstruct_image, operator, simulate_measurements(operator, image, 40)[1], shape
    )


def _prepare_dictionary(method: str, p: float, n_patches: int) -> PreparedCall:
    X = sample_patches([skimage.data.camera()], n_patches)
    model = lp.DictionaryLearning(128, p=p, max_iter=20, random_state=0).fit(X)
    return partial(getattr(model, method), X)


def _prepare_phase_diagram(n_trials: int) -> PreparedCall:
    return partial(lp.phase_diagram, 80, [20, 40], [5, 20], n_trials=n_trials // 4)


def _prepare_regression(method: str, m: int, n: int) -> PreparedCall:
    X = rng.standard_normal((m, n))
    y = X[:, :10].sum(axis=1) + rng.standard_normal(m)
    model = lp.LpRegression().fit(X, y)
    return partial(model.fit, X, y) if method == "fit" else partial(model.predict, X)


def _make_faces(n_subjects: int) -> tuple[Floats, Any]:
    faces, labels = datasets.make_lit_faces(n_subjects, 10, random_state=rng)
    return faces.reshape(len(faces), -1), labels


def _prepare_classifier_fit(n_faces: int) -> PreparedCall:
    return partial(lp.SparseRepresentationClassifier().fit, *_make_faces(n_faces // 10))


def _prepare_classifier_prediction(
    method: str, n_faces: int, q: float | None = 0.5
) -> PreparedCall:
    train_faces, labels = _make_faces(20)
    test_faces = train_faces[rng.integers(len(train_faces), size=n_faces)] + rng.normal(
        0, 0.02, (n_faces, 576)
    )
    model = lp.SparseRepresentationClassifier(q=q).fit(train_faces, labels)
    return partial(getattr(model, method), test_faces)


_THRESHOLD_OPERATORS = (lp.gst, lp.itm, lp.gst_by_table, lp.gst_closed_form)
_ALTERNATIVE_METHODS = {
    0.5: ("gisa", "irls", "irl1"),
    1.0: ("fista", "admm", "homotopy", "interior_point"),
}
_MATRIX_DESCRIPTION = "A of {} entries"
_BATCH_DESCRIPTION = "{} signals, A 64 × 256"
_CLASSIFIER_NAME = "lp.SparseRepresentationClassifier"

CALLS = [
    *(
        Call(f"lp.{f.__name__}", "{} values", 100_000, partial(_prepare_thresholding, f))
        for f in _THRESHOLD_OPERATORS
    ),
    Call("lp.gst_threshold", "", None, lambda _: partial(lp.gst_threshold, 1.0, 0.5)),
    Call("lp.max_lam", _MATRIX_DESCRIPTION, 400_000, partial(_prepare_solver, lp.max_lam)),
    Call(
        "lp.sparse_code",
        _MATRIX_DESCRIPTION,
        400_000,
        partial(_prepare_solver, lp.sparse_code, lam=0.005),
    ),
    *(
        Call(
            "lp.sparse_code",
            f'{_MATRIX_DESCRIPTION}, p = {p:g}, "{method}"',
            20_000,
            partial(_prepare_solver, lp.sparse_code, lam=0.03, p=p, method=method),
        )
        for p, methods in _ALTERNATIVE_METHODS.items()
        for method in methods
    ),
    *(
        Call(
            "lp.sparse_code",
            f"{_BATCH_DESCRIPTION}, p = {p:g}",
            200,
            partial(_prepare_batch, lp.sparse_code, lam=lam, p=p),
        )
        for p, lam in [(0.5, 0.008), (1, 0.03)]
    ),
    Call("lp.sparse_code", "sparse A of {} columns", 2000, _prepare_sparse_matrix),
    Call(
        "lp.sparse_code_path",
        _MATRIX_DESCRIPTION,
        100_000,
        partial(_prepare_solver, lp.sparse_code_path),
    ),
    Call("lp.omp", _MATRIX_DESCRIPTION, 400_000, partial(_prepare_pursuit, lp.omp)),
    Call("lp.omp", _BATCH_DESCRIPTION, 1000, partial(_prepare_batch, lp.omp, n_nonzero=8)),
    Call(
        "lp.matching_pursuit",
        _MATRIX_DESCRIPTION,
        400_000,
        partial(_prepare_pursuit, lp.matching_pursuit),
    ),
    Call("lp.recover", _MATRIX_DESCRIPTION, 100_000, partial(_prepare_recover, p=0.5)),
    Call(
        "lp.recover",
        f"{_MATRIX_DESCRIPTION}, noisy",
        100_000,
        partial(_prepare_recover, p=0.5, sigma=0.01),
    ),
    Call("lp.recover", f"{_MATRIX_DESCRIPTION}, p = 1", 100_000, partial(_prepare_recover, p=1)),
    Call(
        "lp.reconstruct_image", "{} pixels, a quarter of k-space", 16_384, _prepare_reconstruction
    ),
    *(
        Call(
            f"lp.DictionaryLearning.{method}",
            f"{{}} patches, 128 atoms, p = {p:g}",
            1000,
            partial(_prepare_dictionary, method, p),
        )
        for method in ("fit", "partial_fit", "transform")
        for p in (1, 0.5)
    ),
    Call("lp.phase_diagram", "{} trials, 80 unknowns", 20, _prepare_phase_diagram),
    Call(
        "lp.LpRegression.fit",
        "{} samples, 100 features",
        2000,
        partial(_prepare_regression, "fit", n=100),
    ),
    Call(
        "lp.LpRegression.fit",
        "200 samples, {} features",
        1000,
        partial(_prepare_regression, "fit", 200),
    ),
    Call(
        "lp.LpRegression.predict",
        "{} samples, 100 features",
        2000,
        partial(_prepare_regression, "predict", n=100),
    ),
    Call(f"{_CLASSIFIER_NAME}.fit", "{} faces of 576 pixels", 200, _prepare_classifier_fit),
    *(
        Call(
            f"{_CLASSIFIER_NAME}.{method}",
            "{} faces, 200 training faces",
            20,
            partial(_prepare_classifier_prediction, method),
        )
        for method in ("predict", "decision_function", "explain")
    ),
    Call(
        f"{_CLASSIFIER_NAME}.predict",
        "{} faces, 200 training faces, no error term",
        20,
        partial(_prepare_classifier_prediction, "predict", q=None),
    ),
]
