"""Sum-product, min-sum, EM and the renormalization map, in plain NumPy.

These implementations are for reading, and use the notation of lessons 05 to 08. They validate no
input, and each names the optimized function for the same task. Tanaka and colleagues apply these
methods to images; the formulas are our own derivation.
"""

import numpy as np
from scipy.optimize import brentq


def sum_product(
    phi: np.ndarray, edges: list[tuple[int, int]], psi: np.ndarray, n_sweeps: int = 50
) -> np.ndarray:
    """Compute each node's belief by loopy belief propagation. messages[i, j] goes from i to j.

    Parameters
    ----------
    phi : array (N, q)
        The unary potentials.
    edges : list of (int, int)
        Each edge once.
    psi : array (q, q)
        The pairwise potential, symmetric.
    n_sweeps : int
        The number of updates of every message.

    Returns
    -------
    array (N, q)
        The beliefs, which on a tree are the exact marginals.

    See Also
    --------
    sparsekit.mrf.belief_propagation : In logarithms, with damping and a stopping rule.

    References
    ----------
    Pearl, Probabilistic Reasoning in Intelligent Systems, 1988. Lesson 05 derives it.

    Examples
    --------
    >>> sum_product(np.array([[1.0, 0], [1, 1]]), [(0, 1)], np.array([[3, 1], [1, 3]]))[1]
    array([0.75, 0.25])
    """
    messages = {}
    for i, j in edges:
        messages[i, j] = messages[j, i] = np.ones(len(psi))

    def multiply_messages(i: int, exclude: int | None = None) -> np.ndarray:
        product = phi[i]
        for (sender, receiver), message in messages.items():
            if receiver == i and sender != exclude:
                product = product * message
        return product / product.sum()  # normalize to prevent overflow

    for _ in range(n_sweeps):
        for i, j in messages:
            messages[i, j] = multiply_messages(i, exclude=j) @ psi  # equation (2)
    return np.array([multiply_messages(i) for i in range(len(phi))])  # equation (3)


def grid_sum_product(
    phi: np.ndarray, psi: np.ndarray, n_sweeps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Run sum-product on a grid; return the pixel beliefs and the mean pairwise belief.

    Parameters
    ----------
    phi : array (H, W, q)
        The unary potentials.
    psi : array (q, q)
        The pairwise potential, symmetric.
    n_sweeps : int
        The number of updates of every message.

    Returns
    -------
    beliefs : array (H, W, q)
        For each pixel.
    pairs : array (q, q)
        The belief in each pair of states, averaged over the edges. EM learns the prior from it.

    See Also
    --------
    sparsekit.mrf.grid_belief_propagation : Compiled, a row at a time.

    References
    ----------
    Lesson 05 derives it.

    Examples
    --------
    >>> beliefs, _ = grid_sum_product(np.array([[[1.0, 0], [1, 1]]]), 1 + 2 * np.eye(2), 1)
    >>> beliefs[0, 1]
    array([0.75, 0.25])
    """
    incoming = np.ones((4, *phi.shape))  # each pixel's messages from above, below, left and right
    # For each direction: the pixels at the two ends of its edges, and where their messages go.
    directions = [(np.s_[:-1, :], np.s_[1:, :], 0, 1), (np.s_[:, :-1], np.s_[:, 1:], 2, 3)]

    def multiply_messages(exclude: list[int]) -> np.ndarray:
        product = phi * np.delete(incoming, exclude, axis=0).prod(axis=0)
        return product / product.sum(axis=2, keepdims=True)

    for _ in range(n_sweeps):
        for first, second, forward, back in directions:
            incoming[forward][second] = multiply_messages([back])[first] @ psi
            incoming[back][first] = multiply_messages([forward])[second] @ psi
    pairs = np.zeros(psi.shape)
    for first, second, forward, back in directions:
        a = multiply_messages([back])[first].reshape(-1, len(psi))
        b = multiply_messages([forward])[second].reshape(-1, len(psi))
        pairs += psi * (a.T @ (b / np.sum(a @ psi * b, axis=1, keepdims=True)))
    return multiply_messages([]), pairs / pairs.sum()


def viterbi(D: np.ndarray, V: np.ndarray) -> tuple[np.ndarray, float]:
    """Find the minimum-energy labels of a chain, and their energy.

    Parameters
    ----------
    D : array (N, q)
        The cost of each label at each node.
    V : array (q, q)
        The cost of each pair of neighbouring labels.

    Returns
    -------
    labels : int array (N,)
        The MAP labelling.
    energy : float
        Its energy.

    See Also
    --------
    sparsekit.mrf.grid_map : For grids.

    References
    ----------
    Viterbi, IEEE Transactions on Information Theory 13, 1967. Lesson 05b derives it.

    Examples
    --------
    >>> viterbi(np.array([[0, 3], [2, 1], [0, 2], [4, 0]]), 2 - 2 * np.eye(2))
    (array([0, 0, 0, 1]), 4.0)
    """
    best, backpointers = D[0], []
    for costs in D[1:]:
        path_costs = best[:, None] + V  # from each label to each label
        backpointers.append(path_costs.argmin(axis=0))
        best = costs + path_costs.min(axis=0)  # equation (2)
    labels = [best.argmin()]
    for pointers in reversed(backpointers):
        labels.append(pointers[labels[-1]])
    return np.array(labels[::-1]), float(best.min())


def tree_reweighted(D: np.ndarray, V: np.ndarray, n_iter: int) -> tuple[np.ndarray, float]:
    """Find low-energy labels of a grid, and a lower bound on the minimum energy, by TRW-S.

    Parameters
    ----------
    D : array (H, W, q)
        The cost of each label at each pixel.
    V : array (q, q)
        The cost of each pair of neighbouring labels: symmetric, and at least 0.
    n_iter : int
        Iterations, each a pass forwards and a pass back.

    Returns
    -------
    labels : int array (H, W)
        Each pixel's label of lowest belief.
    bound : float
        No labelling has less energy.

    See Also
    --------
    sparsekit.mrf.grid_map : Compiled, with edge weights, momentum and labels read in order.

    References
    ----------
    Kolmogorov, IEEE TPAMI 28(10), 2006. Lesson 05b derives it.

    Examples
    --------
    >>> tree_reweighted(np.array([[[0, 3], [2, 1], [0, 2]]]), 2 - 2 * np.eye(2), 5)[0]
    array([[0, 0, 0]])
    """
    height, width, _ = D.shape
    # Each pixel's messages from above and from the left; and from below and from the right.
    forward, backward = np.zeros((2, 2, *D.shape))
    for _ in range(2 * n_iter):
        bound = 0.0
        for i, j in np.ndindex(height, width):
            belief = D[i, j] + forward[:, i, j].sum(axis=0) + backward[:, i, j].sum(axis=0)
            for axis, (row, column) in enumerate([(i + 1, j), (i, j + 1)]):
                cavity = belief / 2 - backward[axis, i, j]  # equation (4)
                bound += cavity.min()
                if row < height and column < width:
                    forward[axis, row, column] = np.min(cavity[:, None] + V, axis=0) - cavity.min()
        # Rotate the grid by 180 degrees, so that the same loop runs the backward pass.
        D, forward, backward = (D[::-1, ::-1], backward[:, ::-1, ::-1], forward[:, ::-1, ::-1])
    return np.argmin(D + forward.sum(axis=0) + backward.sum(axis=0), axis=2), bound


def expected_roughness(alpha: float, p: float, levels: np.ndarray) -> float:
    """Compute the mean of |d|^p under the prior exp(-alpha |d|^p), on an infinite grid.

    Parameters
    ----------
    alpha, p : float
        The prior's strength and exponent.
    levels : array (q,)
        The gray levels that a pixel may take.

    Returns
    -------
    float
        The expected sufficient statistic u(alpha) on an infinite grid, in Bethe's approximation.

    See Also
    --------
    sparsekit.mrf.learn_prior : Solves u(alpha) = the mean of |d|^p in clean images.

    References
    ----------
    Tanaka and colleagues, J. Phys. Soc. Jpn. 81, 114802, 2012. Lesson 06 derives it.

    Examples
    --------
    >>> round(expected_roughness(0.05, 1, np.arange(256)))
    10
    """
    f = np.abs(levels[:, None] - levels) ** p
    psi = np.exp(-alpha * f)
    message = psi[len(levels) // 2]  # any unimodal initial message works
    for _ in range(60):
        message = psi @ message**3
        message /= message.max()
    pairs = psi * np.outer(message**3, message**3)  # cavity, edge, cavity
    return float(np.sum(pairs * f) / np.sum(pairs))


def em_denoise(
    y: np.ndarray, levels: np.ndarray, p: float, alpha: float, sigma: float, n_steps: int = 10
) -> tuple[np.ndarray, float, float]:
    """Estimate alpha and sigma from the noisy image by EM, and return its posterior mean.

    Parameters
    ----------
    y : array (H, W)
        The noisy image.
    levels : array (q,)
        The gray levels that a pixel may take, at most about sigma apart.
    p : float
        The prior's exponent.
    alpha, sigma : float
        The initial prior strength and noise level.
    n_steps : int
        Steps of EM.

    Returns
    -------
    x : array (H, W)
        The posterior mean.
    alpha, sigma : float
        As learnt.

    See Also
    --------
    sparsekit.mrf.denoise_em : Compiled, with warm starts and a stopping rule.

    References
    ----------
    Tanaka and colleagues, J. Phys. Soc. Jpn. 81, 114802, 2012. Lesson 06 derives it.

    Examples
    --------
    >>> y = 4 + 7 * np.tri(32) + np.random.default_rng(0).normal(size=(32, 32))
    >>> round(em_denoise(y, np.arange(16), p=0.5, alpha=1, sigma=2)[2])
    1
    """
    f = np.abs(levels[:, None] - levels) ** p
    squares = (y[..., None] - levels) ** 2
    for _ in range(n_steps):
        phi = np.exp(-squares / (2 * sigma**2))
        beliefs, pairs = grid_sum_product(phi, np.exp(-alpha * f), n_sweeps=4)  # the E-step
        sigma = np.sqrt(np.sum(beliefs * squares) / y.size)  # the M-step
        u = np.sum(pairs * f)
        alpha = brentq(lambda a, u: expected_roughness(a, p, levels) - u, 0, 4 * alpha, args=(u,))
    return beliefs @ levels, alpha, sigma


def em_segment(y: np.ndarray, labels: np.ndarray, K: float, n_steps: int = 20) -> np.ndarray:
    """Improve a labelling by EM, with a Gaussian for each label and a Potts prior of coupling K.

    Parameters
    ----------
    y : array (H, W, 3)
        The image.
    labels : int array (H, W)
        The initial labels, numbered from 0.
    K : float
        The fixed coupling.
    n_steps : int
        Steps of EM.

    Returns
    -------
    int array (H, W)
        Each pixel's label of largest belief, the MPM estimate.

    See Also
    --------
    sparsekit.mrf.segment : Includes the initialization, and estimates K too.

    References
    ----------
    Tanaka and colleagues, J. Phys. Soc. Jpn. 83, 124002, 2014. Lesson 07 derives it.

    Examples
    --------
    >>> halves = np.indices((20, 20))[1] // 10
    >>> y = halves[..., None] + np.random.default_rng(0).normal(0, 0.5, (20, 20, 3))
    >>> bool(np.mean(em_segment(y, 1 * (y[..., 0] > 0.5), K=1.5) == halves) > 0.98)
    True
    """
    pixels, q = y.reshape(-1, y.shape[2]), labels.max() + 1
    beliefs = np.eye(q)[labels]  # one-hot initial beliefs
    phi = np.empty(beliefs.shape)
    for _ in range(n_steps):
        for k in range(q):  # the M-step, equation (2)
            weights = beliefs[..., k].ravel()
            mean = np.average(pixels, axis=0, weights=weights)
            covariance = np.atleast_2d(np.cov(pixels.T, aweights=weights, bias=True))
            distance = np.sum((y - mean) @ np.linalg.inv(covariance) * (y - mean), axis=2)
            phi[..., k] = np.exp(-distance / 2) / np.sqrt(np.linalg.det(covariance))
        beliefs, _pairs = grid_sum_product(phi, np.exp(K * np.eye(q)), n_sweeps=8)  # the E-step
    return beliefs.argmax(axis=2)


def chain_step(K: float, q: int) -> float:
    """Compute the Potts coupling between two pixels after summing out the pixel between them.

    Parameters
    ----------
    K : float
        The coupling of each of the two bonds.
    q : int
        The number of labels.

    Returns
    -------
    float
        The coupling of the one bond that replaces them. It is exact.

    See Also
    --------
    sparsekit.mrf.renormalize : Twice this, for the lattice.

    References
    ----------
    Lesson 08 derives it.

    Examples
    --------
    >>> round(float(np.exp(chain_step(np.log(3), q=2))), 3)
    1.667
    """
    w = np.exp(K)
    return np.log((w**2 + q - 1) / (2 * w + q - 2))  # equation (1)


def lattice_step(K: float, q: int) -> float:
    """Apply the renormalization map: two paths of two bonds join each pair of remaining pixels.

    Parameters
    ----------
    K : float
        The coupling on the fine lattice.
    q : int
        The number of labels.

    Returns
    -------
    float
        The coupling among half of the pixels, in the Migdal-Kadanoff approximation.

    See Also
    --------
    sparsekit.mrf.renormalize : Any number of steps, with no overflow.

    References
    ----------
    Tanaka, Kataoka, Yasuda and Ohzeki, J. Phys. Soc. Jpn. 84, 045001, 2015. Lesson 08 derives it.

    Examples
    --------
    >>> round(float(lattice_step(1.0, q=8)), 3)
    0.459
    """
    return 2 * chain_step(K, q)  # equation (2)


def inverse_step(K: float, q: int) -> float:
    """Compute the fine coupling that lattice_step maps to K.

    Parameters
    ----------
    K : float
        The coupling on the coarse lattice.
    q : int
        The number of labels.

    Returns
    -------
    float
        The coupling among twice as many pixels.

    See Also
    --------
    sparsekit.mrf.inverse_renormalize : Any number of steps, with no overflow.

    References
    ----------
    Tanaka, Kataoka, Yasuda and Ohzeki, J. Phys. Soc. Jpn. 84, 045001, 2015. Lesson 08 derives it.

    Examples
    --------
    >>> round(float(inverse_step(lattice_step(1.3, q=8), q=8)), 9)
    1.3
    """
    t = np.exp(K / 2)
    return np.log(t + np.sqrt((t - 1) * (t + q - 1)))  # equation (3)
