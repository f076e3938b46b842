"""Accelerated proximal gradient descent, and the choice of its threshold from the data."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from sparsekit.lp._reconstruction.problem import Problem, Vector
from sparsekit.lp._reconstruction.wavelet_shrinkage import WaveletShrinkage
from sparsekit.lp._thresholding import gst_threshold

_MIN_RELATIVE_THRESHOLD = 1e-6  # the limit of single precision
_SATURATED_DF_RATIO = 0.8
_MIN_DF_GROWTH = 1.25  # since the first stages, as a ratio of odds


@dataclass(frozen=True)
class Settings:
    """The constants of the method. tools/calibrate_reconstruction.py fits them."""

    initial_threshold: float = 1.5  # relative to the RMS of the first gradient step
    threshold_ratio: float = 0.3  # between consecutive stages of the continuation
    stage_tolerance: float = 0.15  # of the stationarity ratio
    probe_scale: float = 0.3  # relative to the RMS prediction error
    min_improvement: float = 0.1  # of the prediction error in one stage
    lam_factor: float = 0.7  # the prediction error favours more smoothing than the image error
    coefficient_scale: float = 6.0  # relative to the RMS difference of adjacent pixels


class Iterate(NamedTuple):
    x: Vector
    lam: float
    p: float
    converged: bool = False


def _compute_squared_norm(vector: Vector) -> float:
    return float(np.vdot(vector, vector).real)


class _Fista:
    """One sequence of iterates, with step size 1."""

    def __init__(self, problem: Problem, shrinkage: WaveletShrinkage) -> None:
        self._problem = problem
        self._shrinkage = shrinkage
        self.x: Vector = np.zeros(problem.size, problem.dtype)
        self.extrapolated = self.x
        self.momentum = 0.0
        self._momentum_step_count = 0

    def advance(self, y: Vector, tau: float, p: float) -> float:
        """Take a step, and return its length relative to the change made by thresholding.

        At a fixed point the gradient step and the thresholding cancel, so this stationarity ratio
        is 0. Unlike the relative change of x, it does not become small when ``tau`` does.
        """
        gradient_update, x = self._compute_step(y, tau, p)
        step = x - self.extrapolated
        velocity = x - self.x
        if np.vdot(step, velocity).real < 0:  # adaptive restart (O'Donoghue and Candès, 2015)
            self._momentum_step_count = 0
        self.momentum = self._momentum_step_count / (self._momentum_step_count + 3)
        self._momentum_step_count += 1
        self._extrapolate(x, velocity, self.momentum)
        gradient_update -= x
        rounding_error = _MIN_RELATIVE_THRESHOLD**2 * _compute_squared_norm(x)
        excess = max(_compute_squared_norm(step) - rounding_error, 0)
        return math.sqrt(excess / (_compute_squared_norm(gradient_update) or 1))

    def advance_with_momentum(self, y: Vector, tau: float, momentum: float) -> None:
        """Take a step at p = 1 with the momentum of another sequence."""
        _, x = self._compute_step(y, tau, 1.0)
        self._extrapolate(x, x - self.x, momentum)

    def _compute_step(self, y: Vector, tau: float, p: float) -> tuple[Vector, Vector]:
        gradient_update = self._problem.apply_adjoint(
            y - self._problem.apply_forward(self.extrapolated)
        )
        gradient_update += self.extrapolated
        return gradient_update, self._shrinkage.apply(gradient_update, tau, p)

    def _extrapolate(self, x: Vector, velocity: Vector, momentum: float) -> None:
        velocity *= momentum
        velocity += x
        self.extrapolated = velocity
        self.x = x


class Solver:
    """Continuation at p = 1, where the problem is convex, and then refinement at ``p``."""

    def __init__(self, problem: Problem, wavelet: str, settings: Settings) -> None:
        self._problem = problem
        self._settings = settings
        self._shrinkage = WaveletShrinkage(problem.shape, problem.is_complex, wavelet)
        self._fista = _Fista(problem, self._shrinkage)
        first_step = problem.apply_adjoint(problem.y)
        self._image_scale = math.sqrt(_compute_squared_norm(first_step) / problem.size)

    def iterate(
        self, lam: float | None, p: float, strength: float, tol: float
    ) -> Iterator[Iterate]:
        """Yield every iterate until convergence. ``lam`` is selected if it is None."""
        if self._image_scale == 0:
            yield Iterate(self._fista.x, 0.0, p, converged=True)
            return
        if lam is None:
            selected_lam, saturated_lam = yield from self._select_l1_lam()
            factor = strength * self._settings.lam_factor * self._compute_lam_ratio(p)
            lam = factor * selected_lam
            stage_lam = factor * saturated_lam
        else:
            lam *= strength
            stage_lam = lam
            yield from self._run_continuation(lam, p)
        # Exact, redundant measurements select a lam near zero, at which convergence is very slow.
        while stage_lam * self._settings.threshold_ratio > lam:
            yield from self._run_refinement(stage_lam, p, tol, is_final=False)
            stage_lam *= self._settings.threshold_ratio
        yield from self._run_refinement(lam, p, tol, is_final=True)

    def _run_refinement(
        self, lam: float, p: float, tol: float, is_final: bool
    ) -> Iterator[Iterate]:
        tau = gst_threshold(lam, p)
        converged = False
        while not converged:
            converged = self._fista.advance(self._problem.y, tau, p) <= tol
            yield Iterate(self._fista.x, lam, p, converged and is_final)

    def _list_thresholds(self) -> Iterator[float]:
        relative_threshold = self._settings.initial_threshold
        while relative_threshold > _MIN_RELATIVE_THRESHOLD:
            yield relative_threshold * self._image_scale
            relative_threshold *= self._settings.threshold_ratio

    def _run_stage(self, tau: float) -> Iterator[Iterate]:
        for index in count():
            ratio = self._fista.advance(self._problem.y, tau, 1.0)
            yield Iterate(self._fista.x, tau, 1.0)
            if index > 0 and ratio <= self._settings.stage_tolerance:
                return

    def _run_continuation(self, lam: float, p: float) -> Iterator[Iterate]:
        for tau in self._list_thresholds():
            if tau * self._compute_lam_ratio(p) <= lam and self._fista.x.any():
                return
            yield from self._run_stage(tau)

    def _compute_lam_ratio(self, p: float) -> float:
        """Return the ``lam`` at ``p`` that penalizes a typical coefficient as 1 does at p = 1."""
        image = self._fista.x.reshape(self._problem.shape)
        energy = sum(_compute_squared_norm(np.diff(image, axis=axis)) for axis in range(image.ndim))
        magnitude = self._settings.coefficient_scale * math.sqrt(energy / image.size / image.ndim)
        return float(magnitude ** (1 - p))

    def _select_l1_lam(self) -> Generator[Iterate, None, tuple[float, float]]:
        """Lower the threshold until the generalized cross-validation (GCV) score stops decreasing.

        The score is ``RMS(y - A x) / (1 - df / m)``. The degrees of freedom ``df`` are the
        divergence of ``y -> A x``, which a second sequence on perturbed measurements estimates
        (Ramani, Blu and Unser, 2008). Return the best threshold, and the first at which ``df``
        was near its maximum.
        """
        problem = self._problem
        y = problem.y
        signs = np.random.default_rng(0).integers(2, size=y.view(np.float32).size) * 2 - 1
        probe = signs.astype(np.float32).view(y.dtype)
        probe /= math.sqrt(_compute_squared_norm(probe) / y.size)
        perturbed = _Fista(problem, self._shrinkage)
        amplitude = self._settings.probe_scale
        log_scores: list[float] = []
        min_df_odds = math.inf
        df_fractions: dict[float, float] = {}  # by threshold
        for tau in self._list_thresholds():
            perturbed_y = y + amplitude * probe
            for iterate in self._run_stage(tau):
                perturbed.advance_with_momentum(perturbed_y, tau, self._fista.momentum)
                yield iterate
            response = problem.apply_forward(perturbed.x - self._fista.x)
            df_fraction = float(np.vdot(probe, response).real) / amplitude / y.size
            residual = y - problem.apply_forward(self._fista.x)
            rms_residual = math.sqrt(_compute_squared_norm(residual) / y.size)
            df_fractions[tau] = df_fraction
            if df_fraction >= 1 or rms_residual == 0:
                break
            score = rms_residual / (1 - df_fraction)
            log_scores.append(math.log(score))
            df_odds = df_fraction / (1 - df_fraction)
            min_df_odds = min(min_df_odds, df_odds)
            # While the threshold removes every detail coefficient, df and the score are constant.
            has_details = len(log_scores) > 1 and df_odds > _MIN_DF_GROWTH * min_df_odds
            # As df approaches m, the unmeasured part of the image dominates the error, and a lower
            # threshold changes little. A fully measured image has no such part.
            min_improvement = (
                self._settings.min_improvement * df_odds if y.size < problem.size else 0
            )
            if has_details and log_scores[-2] - log_scores[-1] < min_improvement:
                stage_offset = _locate_minimum(log_scores) - (len(log_scores) - 1)
                tau *= self._settings.threshold_ratio**stage_offset
                break
            rescaling = self._settings.probe_scale * score / amplitude
            amplitude *= rescaling
            perturbed.x = self._fista.x + rescaling * (perturbed.x - self._fista.x)
            difference = perturbed.extrapolated - self._fista.extrapolated
            perturbed.extrapolated = self._fista.extrapolated + rescaling * difference
        min_fraction = _SATURATED_DF_RATIO * max(df_fractions.values())
        return tau, max((t for t, df in df_fractions.items() if df >= min_fraction), default=tau)


def _locate_minimum(scores: list[float]) -> float:
    """Return the fractional index of the minimum, from a parabola through three scores."""
    best_index = int(np.argmin(scores))
    centre = min(best_index, len(scores) - 2)
    if centre == 0:
        return best_index
    first, second, third = scores[centre - 1 : centre + 2]
    curvature = first - 2 * second + third
    return centre + min((first - third) / (2 * curvature), 2) if curvature > 0 else best_index
