"""Answer validators for lesson 08."""

from collections.abc import Callable

import numpy as np

from sparsekit_widgets.checker import require_close


def step_by_hand(answer: tuple[float, float]) -> str:
    chain_weight, lattice_weight = answer
    require_close(
        chain_weight,
        2,
        (np.log(2), "That is K′. The question asks for e^K′."),
        (18, "That is the weight of equal ends. Divide it by the weight of unequal ends."),
        tolerance=1e-2,
        hint="For the chain, put w = 4 and q = 3 into (w² + q − 1)/(2w + q − 2).",
    )
    require_close(
        lattice_weight,
        4,
        (2, "The chain is right. On the lattice there are two such paths."),
        tolerance=1e-2,
        hint="The chain is right. Weights of parallel paths multiply.",
    )
    return "You have found the lattice's fixed point for three labels: K* = ln 4."


def coupling_at(compute_effective_coupling: Callable[[int, float, int], float]) -> str:
    for n, coupling, q in [(3, 2.0, 4), (1, 0.7, 2), (5, 3.0, 8)]:
        psi = np.exp(coupling * np.eye(q))
        transfer = np.linalg.matrix_power(psi, n)
        next_transfer = transfer @ psi
        require_close(
            compute_effective_coupling(n, coupling, q),
            np.log(transfer[0, 0] / transfer[0, 1]),
            (transfer[0, 0] / transfer[0, 1], "That is e^K′. Take its logarithm."),
            (n * coupling, "psi ** n raises each entry. You need the matrix power."),
            (np.log(transfer[0, 0]), "Only the ratio of equal to unequal ends matters."),
            (
                np.log(next_transfer[0, 0] / next_transfer[0, 1]),
                "One edge too many: n = 1 must give K itself.",
            ),
            case=f"For n = {n}, K = {coupling:g} and q = {q}",
        )
    return "For large n it decays exponentially: a chain has a finite correlation length."


def noise_found(compute_sigma: Callable[[float, int], float]) -> str:
    for sigma, side in [(30.0, 16), (8.0, 3)]:
        require_close(
            compute_sigma(sigma, side),
            sigma / side,
            (sigma / side**2, "It is the variance that falls by side², not σ."),
            (sigma / np.sqrt(side), "A block has side² pixels."),
            (sigma, "Averaging cancels some of the noise."),
            hint="Find the variance of a mean of side² values, and take its root.",
        )
    return "That is why mrf.coarse_grain subsamples and does not average."


def star_weight(compute_weight: Callable[[list[int], float, int], float]) -> str:
    for neighbor_labels, coupling, q in [([0, 0, 1, 1], 1.0, 5), ([2, 0, 2, 2], 0.5, 4)]:
        terms = np.exp(coupling * np.bincount(neighbor_labels, minlength=q))
        require_close(
            compute_weight(neighbor_labels, coupling, q),
            terms.sum(),
            (terms[terms > 1].sum(), "The hidden pixel may also take a label that none has."),
            (
                terms[: max(neighbor_labels) + 1].sum(),
                "The hidden pixel may take any of the q labels.",
            ),
            (terms.max(), "That is its best label alone. Sum over all of them."),
            (np.log(terms.sum()), "That is the logarithm of the weight."),
            case=f"For the neighbours {neighbor_labels}, K = {coupling:g} and q = {q}",
        )
    return "It couples opposite neighbours as strongly as adjacent ones. The map omits those terms."


def coupling_from(invert_coupling: Callable[[int, float, int], float]) -> str:
    def compute_effective_coupling(n: int, coupling: float, q: int) -> float:
        transfer = np.linalg.matrix_power(np.exp(coupling * np.eye(q)), n)
        return float(np.log(transfer[0, 0] / transfer[0, 1]))

    for n, coupling, q in [(3, 2.0, 4), (7, 3.0, 8), (1, 0.5, 2)]:
        effective = compute_effective_coupling(n, coupling, q)
        require_close(
            invert_coupling(n, effective, q),
            coupling,
            (np.exp(coupling), "That is w = e^K. Take its logarithm."),
            (
                compute_effective_coupling(n, effective, q),
                "That is the forward map. To invert it, take the n-th root.",
            ),
            (
                n * effective,
                "Couplings do not divide along a chain. Find what is raised to the power n.",
            ),
            (
                2 * np.arctanh(np.tanh(effective / 2) ** (1 / n)),
                "That is right for two labels only.",
            ),
            case=f"For n = {n}, a far coupling of {effective:.4f} and q = {q}",
        )
    return "On a chain the inverse is exact, and no attracting fixed point erases the estimate."
