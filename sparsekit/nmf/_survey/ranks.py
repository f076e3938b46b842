"""Rank selection by entry-wise cross-validation and consensus clustering."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from sparsekit._shared.iteration import copy_signature, get_last, report_progress
from sparsekit._shared.normalization import replace_zeros_with_one
from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_floats,
    as_generator,
    as_n_jobs,
    require_memory,
)
from sparsekit.nmf._batch.alternation import alternate_updates
from sparsekit.nmf._batch.factorize import estimate_fit_bytes, normalize_factors
from sparsekit.nmf._batch.initialization import SINGULAR_VALUE_RTOL, initialize_factors
from sparsekit.nmf._options import Loss, check_kl_options, is_kl_loss
from sparsekit.nmf._samples import Samples, as_samples, as_sparseness, copy_aligned
from sparsekit.nmf._survey.consensus import compute_consensus
from sparsekit.nmf._survey.cross_validation import cross_validate, estimate_errors

_ERROR_ATOL = 1e-3  # held-out errors within this tolerance are tied, whatever their standard error
_RESTART_MAX_ITER = 2000
_RESTART_TOL = 1e-5


@dataclass(frozen=True)
class RankReport:
    """Consensus and error statistics at one rank. A run labels each sample by its largest code.

    The consensus C is the (m, m) matrix of the fraction of runs in which two samples have the same
    label. It is stored for s rows: all m, or a random ``max_consensus_rows`` if X has more.

    Attributes
    ----------
    rank : int
    consensus : (s, s) array, C among ``consensus_rows``
    consensus_rows : (s,) array, increasing row indices of X; the same at every rank
    labels : (m,) array
        The average-linkage tree of ``1 - consensus``, cut into at most ``rank`` clusters. Each
        other row joins the cluster with which it has the highest mean consensus.
    order : (s,) array, indices into ``consensus`` in the order of that tree's leaves
    cophenetic : the correlation of ``1 - consensus`` with distances in the tree; 1 is perfect
    dispersion : the mean of ``4 (C - 1/2)^2`` over all m rows; 1 when all runs agree
    silhouette : the mean silhouette of ``labels`` under the distance 1 - C, over all m rows
    sparseness : the mean Hoyer sparseness of the best run's codes
    error : ``|X - H W| / |X|`` of the best run; under KL, the root of the divergence per count
    held_out : the same error on held-out entries
    held_out_se : the standard error of ``held_out``, with rows as the sampling units
    excess_se : the paired standard error of ``held_out`` minus the survey's smallest ``held_out``
    gap : the ratio of singular value number ``rank`` of X to the next one

    Examples
    --------
    >>> survey_ranks(np.kron(np.eye(3), np.ones((2, 2))), [3]).reports[3].labels
    array([0, 0, 1, 1, 2, 2])
    """

    rank: int
    consensus: Floats
    consensus_rows: Ints
    labels: Ints
    order: Ints
    cophenetic: float
    dispersion: float
    silhouette: float
    sparseness: float
    error: float
    gap: float
    held_out: float
    held_out_se: float
    excess_se: float

    @property
    def score(self) -> float:
        """The product ``dispersion * log(gap)``: high for stable runs and a large spectral gap."""
        return self.dispersion * float(np.log(self.gap))


@dataclass(frozen=True)
class RankSurvey:
    """The result of ``survey_ranks``.

    Attributes
    ----------
    reports : dict
        Each rank's ``RankReport``.

    Examples
    --------
    >>> survey = survey_ranks(np.kron(np.eye(3), np.ones((2, 2))), [2, 3])
    >>> survey.best_rank, survey.to_table()["error"].round(2).tolist()
    (3, [0.58, 0.0])
    """

    reports: dict[int, RankReport]

    @property
    def best_rank(self) -> int:
        """The smallest rank whose ``held_out`` is within ``excess_se``, or 0.001, of the lowest."""
        min_error = min(report.held_out for report in self.reports.values())
        return min(
            rank
            for rank, report in self.reports.items()
            if report.held_out <= min_error + max(report.excess_se, _ERROR_ATOL)
        )

    def to_table(self) -> pd.DataFrame:
        """Return a table with one row per rank and one column per criterion.

        Returns
        -------
        DataFrame
            The numbers of each ``RankReport``.
        """
        columns = ["cophenetic", "dispersion", "silhouette", "sparseness", "error", "gap", "score"]
        table = pd.DataFrame(
            vars(report) | {"score": report.score} for report in self.reports.values()
        )
        return table.set_index("rank")[[*columns, "held_out", "held_out_se", "excess_se"]]


def survey_ranks(
    X: Any,
    ranks: Iterable[int],
    *,
    n_runs: int = 20,
    beta_loss: Loss = "frobenius",
    sparseness: float = 0.0,
    max_consensus_rows: int = 2000,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> RankSurvey:
    """Select the NMF rank by cross-validation, and measure the consensus of random restarts.

    ``best_rank`` is the smallest rank whose error on held-out entries is within one standard error
    of the minimum. A fold holds out 10% of the entries, and up to all ten folds are evaluated. The
    consensus statistics measure the stability of the clusters at each rank. Time and memory are
    linear in the number of non-zeros.

    Parameters
    ----------
    X : (m, n) array or SciPy sparse matrix
        Non-negative, with the samples to cluster in rows. NaN is a missing entry.
    ranks : iterable of int
        The ranks to try, from 2 to m.
    n_runs : int, at least 2
        Random restarts per rank. The consensus of a single run is trivial.
    beta_loss, sparseness : str, float
        As in ``factorize``.
    max_consensus_rows : int, at least 2
        The largest number of rows for which a consensus matrix and its tree are computed.
    random_state : int, Generator or None
        Seeds the initializations, the folds and the choice of those rows.
    n_jobs : int, optional
        Workers for joblib. The result does not depend on it.
    progress : bool
        Show a progress bar.
    max_memory : float
        Memory limit in bytes, for the factors, the labels and the consensus matrices.

    Returns
    -------
    RankSurvey
        A report for each rank, and ``best_rank``.

    References
    ----------
    Brunet, Tamayo, Golub and Mesirov, PNAS 2004; Kim and Park, Bioinformatics 2007; Wold,
    Technometrics 1978 (held-out entries). Taught in lessons 13 and 13b.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> X, _ = datasets.make_parts(n_parts=4, random_state=0)
    >>> survey_ranks(X, range(2, 7), n_runs=10).best_rank
    4
    """
    steps = _start_survey(
        X,
        ranks,
        n_runs=n_runs,
        beta_loss=beta_loss,
        sparseness=sparseness,
        max_consensus_rows=max_consensus_rows,
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
        max_memory=max_memory,
    )
    return get_last(steps)


@copy_signature(survey_ranks)
def survey_ranks_steps(**arguments: Any) -> Iterator[RankSurvey]:
    """Run ``survey_ranks`` one rank at a time.

    Parameters
    ----------
    X, ranks, n_runs, beta_loss, sparseness, max_consensus_rows, random_state, n_jobs, max_memory
        As in ``survey_ranks``.

    Returns
    -------
    iterator of RankSurvey
        The survey so far, after each rank. The first step also cross-validates every rank.

    Examples
    --------
    >>> [list(survey.reports) for survey in survey_ranks_steps(np.eye(4), [2, 3])]
    [[2], [2, 3]]
    """
    return _start_survey(**arguments, progress=False)


def _start_survey(
    X: Any,
    ranks: Iterable[int],
    *,
    n_runs: int,
    beta_loss: Loss,
    sparseness: float,
    max_consensus_rows: int,
    random_state: Seed,
    n_jobs: int | None,
    progress: bool,
    max_memory: float,
) -> Iterator[RankSurvey]:
    """Validate the arguments, and return the generator of partial surveys."""
    samples = as_samples(X)
    n_samples = samples.values.shape[0]
    if n_samples < 2:
        raise ValueError(f"X must have at least two rows; got {n_samples}")
    requested = ranks if isinstance(ranks, Iterable) else ()
    candidates = sorted({as_count(rank, "each of ranks", 2, n_samples) for rank in requested})
    if not candidates:
        raise ValueError(f"ranks must be a non-empty iterable, such as range(2, 8); got {ranks!r}")
    n_runs = as_count(n_runs, "n_runs", 2)
    use_kl = is_kl_loss(beta_loss)
    sparseness = as_sparseness(sparseness)
    if use_kl:
        check_kl_options(sparseness=sparseness)
    n_consensus_rows = min(n_samples, as_count(max_consensus_rows, "max_consensus_rows", 2))
    n_values = (
        n_consensus_rows * (n_consensus_rows * (len(candidates) + 4) + n_runs * candidates[-1])
        + n_samples * (6 * n_runs + 4 * len(candidates))
        + n_runs**2
    )
    require_memory(
        8 * n_values + estimate_fit_bytes(samples, candidates[-1]),
        max_memory,
        "lower max_consensus_rows, n_runs or ranks",
    )
    seed = int(as_generator(random_state).integers(2**31))
    pool = Parallel(as_n_jobs(n_jobs))

    def iterate_ranks() -> Iterator[RankSurvey]:
        losses, normalizers = cross_validate(
            samples, candidates, use_kl, sparseness, seed, pool, progress
        )
        consensus_rows = np.sort(
            np.random.default_rng(seed).choice(n_samples, n_consensus_rows, replace=False)
        )
        aligned = samples
        if not sparse.issparse(samples.values):
            aligned = replace(samples, values=copy_aligned(samples.values))
        spectral_gaps = _compute_spectral_gaps(samples, candidates[-1], seed)
        reports: list[RankReport] = []
        for index, rank in enumerate(report_progress(candidates, progress, "ranks")):
            runs = pool(
                delayed(_run_restart)(aligned, rank, use_kl, sparseness, [seed, rank, run])
                for run in range(n_runs)
            )
            best_run = min(runs, key=lambda run: run.objective)
            consensus = compute_consensus(
                np.column_stack([run.labels for run in runs]), rank, consensus_rows
            )
            errors, standard_errors, excess_ses = estimate_errors(losses[: index + 1], normalizers)
            report = RankReport(
                rank=rank,
                **consensus._asdict(),
                sparseness=best_run.sparseness,
                error=best_run.error,
                gap=float(spectral_gaps[rank - 1]),
                held_out=float(errors[index]),
                held_out_se=float(standard_errors[index]),
                excess_se=0.0,
            )
            reports = [  # the new rank may have the smallest error
                replace(rank_report, excess_se=float(excess_se))
                for rank_report, excess_se in zip([*reports, report], excess_ses, strict=True)
            ]
            yield RankSurvey({rank_report.rank: rank_report for rank_report in reports})

    return iterate_ranks()


def hoyer_sparseness(codes: ArrayLike) -> Floats:
    """Compute Hoyer's sparseness: 1 for a single non-zero entry, 0 if all entries are equal.

    ``(sqrt(r) - |h|_1 / |h|_2) / (sqrt(r) - 1)`` along the last axis, of length r. A code that is
    all zero, or has only one entry, scores 1.

    Parameters
    ----------
    codes : (..., r) array
        One code, or one code per row.

    Returns
    -------
    (...) array
        From 0 to 1.

    References
    ----------
    Hoyer, JMLR 2004. Taught in lesson 13.

    Examples
    --------
    >>> hoyer_sparseness([[0, 0, 0, 5], [2, 2, 2, 2], [3, 4, 0, 0]]).round(2)
    array([1. , 0. , 0.6])
    """
    magnitudes = np.abs(np.atleast_1d(as_floats(codes, "codes")))
    magnitudes /= replace_zeros_with_one(magnitudes.max(axis=-1, keepdims=True))
    l1_l2_ratio = magnitudes.sum(axis=-1) / np.maximum(np.linalg.norm(magnitudes, axis=-1), 1)
    max_ratio = np.sqrt(magnitudes.shape[-1])
    return np.asarray(np.clip(1 - (l1_l2_ratio - 1) / (max_ratio - 1 or 1), 0, 1))


class _Restart(NamedTuple):
    """The summary statistics of one random restart."""

    labels: Ints
    objective: float
    error: float
    sparseness: float


def _run_restart(
    samples: Samples, rank: int, use_kl: bool, sparseness: float, seed: list[int]
) -> _Restart:
    steps = alternate_updates(
        samples,
        *initialize_factors(samples, rank, "random", np.random.default_rng(seed)),
        use_kl=use_kl,
        use_multiplicative=False,
        sparseness=sparseness,
        max_iter=_RESTART_MAX_ITER,
        tol=_RESTART_TOL,
    )
    result = normalize_factors(get_last(steps))
    objective = float(result.history[-1])
    norms = samples.norms
    penalty = 2 * sparseness * norms @ result.codes.sum(axis=1) / samples.scale
    return _Restart(
        labels=result.codes.argmax(axis=1),
        objective=objective,
        error=max(objective - float(penalty / (norms @ norms or 1.0)), 0.0) ** 0.5,
        sparseness=float(hoyer_sparseness(result.codes).mean()),
    )


def _compute_spectral_gaps(samples: Samples, n_gaps: int, seed: int) -> Floats:
    """Return the ratios of consecutive singular values, or 1 beyond the numerical rank."""
    n_singular_values = min(n_gaps + 1, *samples.values.shape)
    singular_values = randomized_svd(
        samples.values, n_singular_values, n_iter=3, random_state=seed
    )[1]
    singular_values = np.maximum(singular_values, SINGULAR_VALUE_RTOL * singular_values[0] or 1.0)
    singular_values = np.pad(singular_values, (0, n_gaps + 1 - n_singular_values), mode="edge")
    return np.asarray(singular_values[:-1] / singular_values[1:])
