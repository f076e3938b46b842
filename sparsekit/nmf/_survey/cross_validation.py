"""The error of NMF on held-out entries, and its standard error."""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from sparsekit._shared.iteration import get_last, report_progress
from sparsekit._shared.normalization import replace_zeros_with_one
from sparsekit._shared.types import Floats, Ints
from sparsekit.nmf._batch.alternation import Iterate, alternate_updates
from sparsekit.nmf._batch.initialization import initialize_factors
from sparsekit.nmf._samples import Samples, compute_row_norms
from sparsekit.nmf._survey.folds import Fold, FoldSplitter

_MAX_ITER = 2000
_TOL = 1e-4
_KL_FLOOR = 0.01  # of the mean count; added to predictions, since 0 has infinite divergence


def cross_validate(
    samples: Samples,
    ranks: list[int],
    use_kl: bool,
    sparseness: float,
    seed: int,
    pool: Parallel,
    progress: bool,
) -> tuple[Floats, Floats]:
    """Return the results of ``score_fold``, summed over the folds."""
    splitter = FoldSplitter(samples, use_kl, np.random.default_rng(seed))
    scores = pool(
        delayed(score_fold)(splitter, index, ranks, use_kl, sparseness, seed)
        for index in report_progress(range(splitter.n_folds), progress, "folds")
    )
    losses, normalizers = zip(*scores, strict=True)
    return np.sum(losses, axis=0), np.sum(normalizers, axis=0)


def score_fold(
    splitter: FoldSplitter, index: int, ranks: list[int], use_kl: bool, sparseness: float, seed: int
) -> tuple[Floats, Floats]:
    """Fit each rank without fold ``index``, and score the predictions of its entries.

    Return the loss of each row, (n_ranks, m), and its normalizer, (m,): the sum of the row's
    held-out entries under KL, or else of their squares. Rows are in the folds' order.
    """
    fold = splitter.make_fold(index)
    effects = _fit_independence_model(fold)
    H, W = _initialize_fold(fold, effects, max(ranks), seed)
    normalizers = np.concatenate([(Y if use_kl else Y * Y).sum(axis=1) for Y in fold.test_values])
    floor = _KL_FLOOR * splitter.mean_value
    losses = np.empty((len(ranks), len(normalizers)))
    for rank, loss in zip(ranks, losses, strict=True):
        steps = alternate_updates(
            fold.training,
            H[:rank],
            W[:rank],
            use_kl=use_kl,
            use_multiplicative=False,
            sparseness=sparseness,
            max_iter=_MAX_ITER,
            tol=_TOL,
        )
        codes, components = _shrink_extrapolations(get_last(steps), fold, effects, use_kl)
        blocks = zip(fold.blocks.list_slices(), fold.test_values, fold.test_missing, strict=True)
        for (rows, columns), Y, missing in blocks:
            factors = codes[:, rows], components[:, columns]
            if use_kl:
                loss[rows] = _sum_divergences(Y, missing, *factors, floor)
            else:
                loss[rows] = normalizers[rows] + _sum_excess_squared_errors(Y, missing, *factors)
    return np.maximum(losses, 0), normalizers


def estimate_errors(losses: Floats, normalizers: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each rank's held-out error, its standard error, and its paired standard error.

    The error is ``sqrt(sum(losses) / sum(normalizers))``, and is paired with the smallest error
    of any rank. Rows are the sampling units, and the delta method linearizes the error.
    """
    total = normalizers.sum() or 1.0
    ratios = losses.sum(axis=1, keepdims=True) / total
    errors = np.sqrt(ratios)
    influences = (losses - ratios * normalizers) / replace_zeros_with_one(2 * total * errors)
    influences *= (len(normalizers) / (len(normalizers) - 1)) ** 0.5  # Bessel's correction
    paired_influences = influences - influences[errors.argmin()]
    return errors[:, 0], compute_row_norms(influences), compute_row_norms(paired_influences)


def _fit_independence_model(fold: Fold) -> tuple[Floats, Floats]:
    """Return row and column effects whose outer product approximates the training entries."""
    X = fold.training.values
    row_effects = X.sum(axis=1)
    column_effects = X.sum(axis=0)
    total = column_effects.sum()
    for rows, columns in fold.blocks.list_slices():
        row_effects[rows] /= max(total - column_effects[columns].sum(), 0) or 1.0
    total = row_effects.sum()
    for rows, columns in fold.blocks.list_slices():
        column_effects[columns] /= max(total - row_effects[rows].sum(), 0) or 1.0
    return row_effects, column_effects


def _initialize_fold(
    fold: Fold, effects: tuple[Floats, Floats], max_rank: int, seed: int
) -> tuple[Floats, Floats]:
    """Return NNDSVD factors, whose leading rows initialize any rank up to ``max_rank``.

    The held-out blocks are imputed from ``effects``. As zeros, their pattern would displace the
    weaker singular vectors.
    """
    X = fold.training.values
    U = (fold.indicators[0] * effects[0]).T
    V = fold.indicators[1] * effects[1]
    if sparse.issparse(X):
        imputed = aslinearoperator(X) + aslinearoperator(U) @ aslinearoperator(V)
    else:
        imputed = X + U @ V
    return initialize_factors(fold.training, max_rank, "svd", np.random.default_rng(seed), imputed)


def _shrink_extrapolations(
    fit: Iterate, fold: Fold, effects: tuple[Floats, Floats], use_kl: bool
) -> tuple[Floats, Floats]:
    """Return the H and W that predict the held-out blocks, with bounded variance.

    If a block holds out a component's dominant feature, the observed fraction f of its energy
    determines that component's codes, and their noise is amplified by ``sqrt((1 - f) / f)``. Such
    codes get the weight 2 f, which bounds the amplification by 1, or their Wiener gain if the fit
    is accurate enough for that to be larger. The remaining weight goes to the mean code of the
    other rows. A component that describes one dominant row is treated symmetrically.
    """
    power = 1 if use_kl else 2
    factors = fit.H, fit.W
    groups = fold.indicators
    block_energies = [
        factor**power @ group.T for factor, group in zip(factors, groups, strict=True)
    ]
    totals = [energy.sum(axis=1, keepdims=True) for energy in block_energies]
    signal = totals[0] * totals[1] - np.sum(
        block_energies[0] * block_energies[1], axis=1, keepdims=True
    )
    X = fold.training
    noise = fit.history[-1] * (2 * X.values.sum() if use_kl else X.norms @ X.norms)
    shrunk_factors = []
    for axis, (factor, group, effect) in enumerate(zip(factors, groups, effects, strict=True)):
        observed_fraction = 1 - block_energies[1 - axis] / replace_zeros_with_one(totals[1 - axis])
        wiener_gain = (
            observed_fraction * signal / replace_zeros_with_one(observed_fraction * signal + noise)
        )
        weights = np.clip(np.maximum(2 * observed_fraction, wiener_gain), 0, 1)  # (rank, n_blocks)
        if (weights == 1).all():
            shrunk_factors.append(factor)
            continue
        complement = 1 - group.T
        means = factor @ complement / replace_zeros_with_one(effect @ complement)
        shrunk_factors.append(weights @ group * factor + ((1 - weights) * means) @ group * effect)
    return shrunk_factors[0], shrunk_factors[1]


def _sum_excess_squared_errors(Y: Any, missing: Any, H: Floats, W: Floats) -> Floats:
    """Return ``|y - W'h|^2 - |y|^2`` for each row of Y, over its observed entries."""
    sums = np.vecdot(H.T, (W @ W.T @ H - 2 * (W @ Y.T)).T)
    if missing is not None:
        rows, columns = missing.nonzero()
        sums -= np.bincount(rows, _predict_entries(H, W, rows, columns) ** 2, len(sums))
    return np.asarray(sums)


def _sum_divergences(Y: Any, missing: Any, H: Floats, W: Floats, floor: float) -> Floats:
    """Return the divergence of ``W'h + floor`` from each row of Y, over its observed entries."""
    sums = W.sum(axis=1) @ H + floor * W.shape[1]
    if missing is not None:
        sums -= np.sum(H * (W @ missing.T), axis=0) + floor * missing.sum(axis=1)
    rows, columns = Y.nonzero()
    y = Y.data[Y.data > 0] if sparse.issparse(Y) else Y[rows, columns]
    log_ratios = np.log(y / (_predict_entries(H, W, rows, columns) + floor))
    return np.asarray(sums + np.bincount(rows, y * (log_ratios - 1), len(sums)))


def _predict_entries(H: Floats, W: Floats, rows: Ints, columns: Ints) -> Floats:
    predictions = np.zeros(len(rows))
    for h, w in zip(H, W, strict=True):
        predictions += h[rows] * w[columns]
    return predictions
