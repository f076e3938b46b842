"""The Potts model on an infinite square lattice, in the Bethe approximation.

All messages are equal: uniform in the disordered phase, and ``(t, 1, ..., 1)`` with an order
parameter (tilt) t > 1 in the ordered phase. Both cases have closed forms.
"""

import math

from scipy.optimize import brentq, minimize_scalar

from sparsekit._shared.validation import as_count, as_number

_MAX_LOG_TILT = 64.0  # the agreement rounds to 1 well below this


def potts_transition(n_labels: int) -> float:
    """Return the transition coupling ``K = ln(1 + sqrt(q - 1))`` of the q-state Potts model.

    This is the Bethe approximation; the exact value is ``ln(1 + sqrt(q))``. Taught in lesson 07.

    Parameters
    ----------
    n_labels : int, at least 2
        The number of labels, q.

    Returns
    -------
    float
        The coupling at which the ordered and the disordered state have equal free energy.

    Examples
    --------
    >>> round(potts_transition(8), 4)
    1.2936
    """
    return math.log1p(math.sqrt(as_count(n_labels, "n_labels", 2) - 1))


def potts_agreement(coupling: float, n_labels: int) -> float:
    """Compute the probability that two neighbours have equal labels under the Potts prior.

    It is ``e^K / (e^K + q - 1)`` below ``potts_transition``, where it is discontinuous for q > 2.
    That is the Bethe approximation: on the square lattice the transition is first order for q > 4.

    Parameters
    ----------
    coupling : float, at least 0
        The coupling K.
    n_labels : int, at least 2
        The number of labels, q.

    Returns
    -------
    float
        The agreement of the state with the lowest free energy.

    Examples
    --------
    >>> round(potts_agreement(1.293, 8), 2), round(potts_agreement(1.294, 8), 2)
    (0.34, 0.81)
    """
    q = as_count(n_labels, "n_labels", 2)
    k = min(as_number(coupling, "coupling", 0), _MAX_LOG_TILT / 2)
    if k <= _compute_ordered_state(math.log(q - 1) / 2, q)[0]:  # the transition
        return 1 / (1 + (q - 1) * math.exp(-k))
    log_t = brentq(
        lambda log_t: _compute_ordered_state(log_t, q)[0] - k, math.log(q - 1) / 2, k + 1
    )
    return _compute_ordered_state(log_t, q)[1]


def potts_ordered_state(tilt: float, n_labels: int) -> tuple[float, float]:
    """Compute the Bethe fixed point whose messages are ``(tilt, 1, ..., 1)``, stable or not.

    Tilts from 1 upwards trace the whole ordered branch, which leaves the disordered one at a tilt
    of 1. Neither the coupling nor, for many labels, the agreement is monotone along it.

    Parameters
    ----------
    tilt : float, at least 1
        The order parameter.
    n_labels : int, at least 2
        The number of labels, q.

    Returns
    -------
    coupling : float
        The K for which those messages are a fixed point.
    agreement : float
        The fraction of equal neighbours there.

    Examples
    --------
    >>> [round(potts_ordered_state(t, 8)[1], 3) for t in (1, 1.2, 1.5)]
    [0.417, 0.394, 0.437]
    """
    log_t = math.log(as_number(tilt, "tilt", 1, math.exp(_MAX_LOG_TILT)))
    return _compute_ordered_state(log_t, as_count(n_labels, "n_labels", 2))


def potts_coupling(agreement: float, n_labels: int) -> float:
    """Find the coupling K that gives this fraction of equal neighbours: the M-step of ``segment``.

    Of all the states with this agreement, stable or not, the one of greatest entropy is taken.
    This is conditional maximisation of entropy, which is defined even inside the discontinuity of
    ``potts_agreement``. K is not monotone in the agreement, and for large q it has a downward jump
    where the entropy of the ordered branch exceeds that of the disordered one.

    Parameters
    ----------
    agreement : float in (0, 1)
        The fraction of edges whose labels are equal.
    n_labels : int, at least 2
        The number of labels, q.

    Returns
    -------
    float
        K, which is negative if ``agreement`` is below the chance level, 1 / q.

    References
    ----------
    Tanaka, Kataoka, Yasuda, Waizumi and Hsu, J. Phys. Soc. Jpn. 83, 124002, 2014. Lesson 07.

    Examples
    --------
    >>> [round(potts_coupling(a, 8), 4) for a in (0.3, 0.5, 0.7, 0.9)]
    [1.0986, 1.2809, 1.2563, 1.3834]
    """
    a = as_number(agreement, "agreement", 0, 1, exclude_low=True, exclude_high=True)
    q = as_count(n_labels, "n_labels", 2)
    disordered_coupling = math.log(a * (q - 1) / (1 - a))
    # Before its turning point, the ordered branch has less entropy than the disordered one.
    turning_point = minimize_scalar(
        lambda log_t: _compute_ordered_state(log_t, q)[1], bounds=(0, math.log(q))
    )
    if a <= turning_point.fun:
        return disordered_coupling
    log_t = brentq(
        lambda log_t: _compute_ordered_state(log_t, q)[1] - a, turning_point.x, _MAX_LOG_TILT
    )
    states = [(disordered_coupling, 1.0), (_compute_ordered_state(log_t, q)[0], math.exp(log_t))]
    return max(states, key=lambda state: _compute_log_partition(q, *state) - 2 * state[0] * a)[0]


def _compute_ordered_state(log_t: float, q: int) -> tuple[float, float]:
    """Return the coupling at which ``(t, 1, ..., 1)`` is a fixed point, and the agreement."""
    t = math.exp(log_t)
    w = t + (t + q - 1) / (t * (t + 1))
    equal_weight = w * (t**6 + q - 1)
    return math.log(w), equal_weight / (equal_weight + (q - 1) * (2 * t**3 + q - 2))


def _compute_log_partition(q: int, coupling: float, t: float) -> float:
    """Return the Bethe ``ln Z`` per pixel. Subtracting ``2 K agreement`` gives the entropy."""
    edge_normalizer = (t**3 + q - 1) ** 2 + math.expm1(coupling) * (t**6 + q - 1)
    return 2 * math.log(edge_normalizer) - 3 * math.log(t**4 + q - 1)
