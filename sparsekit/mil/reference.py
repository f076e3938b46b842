"""OWA, MIRealBoost and MILBoost, as published and in plain NumPy.

These reference implementations use the notation of lessons 15 and 15b: z holds the instances, F
their scores and P the bag probabilities. They do not validate input, and each names its optimized
equivalent.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit


def owa(values: np.ndarray, gamma: float) -> float:
    """Compute the ordered weighted average of the values under the quantifier Q(t) = t^gamma.

    Parameters
    ----------
    values : array (n,)
        One bag's values, in any order.
    gamma : float
        From 0, the maximum, through 1, the mean, to infinity, the minimum.

    Returns
    -------
    float
        The average.

    See Also
    --------
    sparsekit.mil.owa : Many bags at once, and quantifiers by name.

    References
    ----------
    Yager, IEEE Transactions on Systems, Man and Cybernetics 18, 1988. Lesson 15 derives it.

    Examples
    --------
    >>> round(owa(np.array([0.9, 0.6, 0.5, 0.1]), gamma=0.5), 4)
    0.6671
    """
    n = len(values)
    Q = (np.arange(n + 1) / n) ** gamma
    Q[0] = 0  # NumPy evaluates 0 ** 0 as 1, but Q(0) must be 0
    weights = np.diff(Q)  # equation (3)
    return float(weights @ np.sort(values)[::-1])  # equation (2)


def mirealboost(
    bags: list[np.ndarray], y: np.ndarray, aggregate: Callable[[np.ndarray], float], n_rounds: int
) -> Iterator[np.ndarray]:
    """Yield the instances' log-odds after each round of MIRealBoost.

    The algorithm follows the authors' outline. The 32 bins and their smoothing are our choices.

    Parameters
    ----------
    bags : list of array (n_i, d)
        With no constant feature.
    y : int array
        Each bag's label, 0 or 1.
    aggregate : callable
        Maps instance probabilities to a bag probability, such as an OWA or noisy-OR.
    n_rounds : int
        At most d, since no feature is used twice.

    Yields
    ------
    array
        The log-odds F of all training instances, concatenated. The paper's score is F / 2.

    See Also
    --------
    sparsekit.mil.MIRealBoost : The compiled estimator, which also predicts new bags.

    References
    ----------
    Hajimirsadeghi and Mori, ICPR 2012; Friedman, Hastie and Tibshirani, Annals of Statistics 28,
    2000. Lesson 15b derives it.

    Examples
    --------
    >>> bags = [np.array([[0.0], [9]]), np.array([[0.0], [1]])]
    >>> int(next(mirealboost(bags, np.array([1, 0]), max, 1)).argmax())
    1
    """
    z = np.vstack(bags)
    sizes = [len(bag) for bag in bags]
    n_bins = 32
    pseudocount = 1e-3 / n_bins
    scaled = (z - z.min(axis=0)) / np.ptp(z, axis=0)
    bins = np.minimum(n_bins * scaled, n_bins - 1).astype(int)
    instance_labels = np.repeat(y, sizes)

    def fit_weak_learner(k: int, w: np.ndarray) -> np.ndarray:
        bandwidth = n_bins * 1.06 * scaled[:, k].std() / (len(z) / 2) ** 0.2  # Silverman's rule
        kde = np.exp(-((np.subtract.outer(range(n_bins), range(n_bins)) / bandwidth) ** 2) / 2)
        kde /= kde.sum(axis=0)
        H_neg = kde @ np.bincount(bins[:, k], np.where(instance_labels == 0, w, 0), n_bins)
        H_pos = kde @ np.bincount(bins[:, k], np.where(instance_labels == 1, w, 0), n_bins)
        return np.log((H_pos + pseudocount) / (H_neg + pseudocount))[bins[:, k]]

    def compute_likelihood(F: np.ndarray) -> np.ndarray:
        P = np.array([aggregate(pi) for pi in np.split(expit(F), np.cumsum(sizes)[:-1])])
        return np.maximum(np.where(y, P, 1 - P), 1e-12)

    F = np.zeros(len(z))
    w = np.ones(len(z))
    unused = set(range(z.shape[1]))
    for _ in range(n_rounds):
        candidates = {k: F + fit_weak_learner(k, w / w.sum()) for k in unused}
        best = max(unused, key=lambda k: np.log(compute_likelihood(candidates[k])).sum())
        unused.remove(best)
        F = candidates[best]
        w = np.repeat(np.sqrt(1 / compute_likelihood(F) - 1), sizes)  # equation (6)
        yield F


def milboost(bags: list[np.ndarray], y: np.ndarray, n_rounds: int) -> Iterator[np.ndarray]:
    """Yield the instances' log-odds after each round of MILBoost: stumps under noisy-OR.

    Parameters
    ----------
    bags : list of array (n_i, d)
        The training bags.
    y : int array
        Each bag's label, 0 or 1.
    n_rounds : int
        The number of stumps.

    Yields
    ------
    array
        The log-odds F of all training instances, concatenated.

    See Also
    --------
    sparsekit.mil.MILBoost : The estimator on binned features, which also predicts new bags.

    References
    ----------
    Viola, Platt and Zhang, NIPS 2005. Lesson 15b derives it.

    Examples
    --------
    >>> bags = [np.array([[0.0], [9]]), np.array([[0.0], [1]])]
    >>> int(next(milboost(bags, np.array([1, 0]), 1)).argmax())
    1
    """
    z = np.vstack(bags)
    sizes = [len(bag) for bag in bags]
    bag_index = np.repeat(range(len(bags)), sizes)
    stumps = np.array([np.where(column > t, 1, -1) for column in z.T for t in set(column)])

    def noisy_or(F: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.bincount(bag_index, np.logaddexp(0, F)))  # 1 - product of (1 - pi)

    def compute_loss(step: float, stump: np.ndarray) -> float:
        P = noisy_or(F + step * stump)
        return -np.log(np.maximum(np.where(y, P, 1 - P), 1e-12)).sum()

    F = np.full(len(z), -np.log(np.median(sizes)))  # a bag of median size starts near P = 0.6
    for _ in range(n_rounds):
        w = expit(F) * (y / noisy_or(F) - 1)[bag_index]  # the log-likelihood's gradient in F, (7)
        stump = stumps[np.abs(stumps @ w).argmax()]
        F = F + minimize_scalar(compute_loss, bounds=(-4, 4), args=(stump,)).x * stump
        yield F
