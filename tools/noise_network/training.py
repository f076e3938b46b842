"""The losses of the two networks, and their training with AdamW."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sparsekit._image.noise_features import BAND_MATRIX
from sparsekit._image.noise_network import (
    N_ESTIMATOR_OUTPUTS,
    QUANTILES,
    Array,
    Weights,
    run_controller,
    run_estimator,
)
from tools.noise_network.examples import Examples
from tools.noise_network.simulation import NOISE_KINDS

_BATCH_SIZE = 256
_LEARNING_RATE = 3e-3
_ESTIMATOR_HIDDEN_SIZES = (224, 112)
_CONTROLLER_HIDDEN_SIZES = (64, 32)
_MIN_INTERVAL_WIDTH = 0.1
_PRECISION_EXPONENT = 0.5
_GAIN_LOSS_WEIGHT = 0.7
_DEGRADATION_PENALTY = 0.3
_REMOVAL_COST = 0.25  # in nats of error, for removing the whole residual of the main pass
_MAX_PENALIZED_CHANGE = 30  # limits the influence of outliers
# Real camera images need stronger denoising than simulated ones. In steps between the candidate
# spectra; selected on PolyU.
_CAMERA_OFFSET = 0.8
_EPSILON = 1e-4
_MIN_ERROR = 0.01  # relative to the noisy image's
_BAND_WEIGHTS = np.sqrt(np.count_nonzero(BAND_MATRIX, axis=0), dtype=np.float32)
_BAND_WEIGHTS /= _BAND_WEIGHTS.sum()


class Schedule(NamedTuple):
    input_key: str
    n_epochs: int
    weight_decay: float
    input_noise: float  # regularizes; in standard deviations of each input


_ESTIMATOR_SCHEDULE = Schedule("features", n_epochs=70, weight_decay=0.1, input_noise=0.04)
_CONTROLLER_SCHEDULE = Schedule("embedding", n_epochs=30, weight_decay=0.2, input_noise=0.5)


def compute_estimation_losses(weights: Weights, batch: Examples) -> Array:
    """Return each plane's quantile loss on the spectrum, plus its errors in gain and JPEG noise."""
    estimate = run_estimator(weights, batch["features"])
    residuals = batch["log_band_power"][:, None] - estimate.log_variances
    levels = np.array(QUANTILES)[:, None]
    pinball_loss = jnp.maximum(levels * residuals, (levels - 1) * residuals)
    # Ambiguous images would dominate the gradient. A weight that depends only on the input does
    # not change the optimal quantiles.
    interval_width = (estimate.log_variances[:, -1] - estimate.log_variances[:, 0]) @ _BAND_WEIGHTS
    precision = jax.lax.stop_gradient(
        (jnp.maximum(interval_width, 0) + _MIN_INTERVAL_WIDTH) ** -_PRECISION_EXPONENT
    )
    spectrum_loss = precision * (pinball_loss.sum(axis=1) @ _BAND_WEIGHTS)

    fractions = batch["bin_fractions"]
    gains = jnp.einsum("pbk,pk->pb", batch["knot_weights"], jnp.exp(estimate.log_gains.clip(-9, 9)))
    gains /= jnp.sum(fractions * gains, axis=1, keepdims=True)
    # Weight a bin by its area and by its fraction of the noise power, which bright spots dominate.
    bin_weights = jnp.sqrt(fractions) + jnp.sqrt(fractions * batch["bin_gains"])
    gain_errors = jnp.abs(jnp.log(gains / batch["bin_gains"]))
    gain_loss = jnp.sum(bin_weights * gain_errors, axis=1) / bin_weights.sum(axis=1)

    jpeg_loss = jnp.abs(estimate.jpeg_fraction - batch["jpeg_fraction"])
    return spectrum_loss + _GAIN_LOSS_WEIGHT * gain_loss + jpeg_loss / 4


def compute_error_changes(weights: Weights, batch: Examples) -> Array:
    """Return the change of each plane's squared error, relative to that of the noisy image."""
    removed_power, correlation = _measure_removal(weights, batch)
    return removed_power - 2 * correlation  # |n - r|^2 - |n|^2


def _measure_removal(weights: Weights, batch: Examples) -> tuple[Array, Array]:
    """Return |r|^2 and <n, r> for the noise n and the blended residual r that is subtracted."""
    control = run_controller(weights, batch["embedding"])
    gram = jnp.einsum("pc,pcij->pij", control.candidate_weights, batch["gram"])
    products = jnp.einsum("pij,pj->pi", gram[:, :, 1:], control.pass_weights)
    return jnp.sum(products[:, 1:] * control.pass_weights, axis=1), products[:, 0]


def _compute_control_losses(weights: Weights, batch: Examples) -> Array:
    """Return the log error of the whole image, with a penalty if the plane's error increased."""
    change = compute_error_changes(weights, batch)
    error = jnp.maximum(1 + change + batch["other_planes_change"], 0) + _MIN_ERROR
    # The penalty is linear, so under uncertainty the optimal blend weight is between 0 and 1.
    degradation = change.clip(0, _MAX_PENALIZED_CHANGE)
    # Penalize removal: on dense texture the error reduction is small and sigma is uncertain.
    removed_power, _ = _measure_removal(weights, batch)
    removed_fraction = jnp.sqrt(removed_power / (batch["gram"][:, 1, 1, 1] + _EPSILON) + _EPSILON)
    removal_cost = _REMOVAL_COST * batch["gram"][:, 0, 0, 0] * removed_fraction.clip(max=1)
    removal_cost *= batch["noise_kind"] == list(NOISE_KINDS).index("white")
    return jnp.log(error) + _DEGRADATION_PENALTY * degradation + removal_cost


def _offset_camera_examples(examples: Examples) -> Examples:
    """Give each candidate spectrum of a camera example the errors of a weaker one."""
    gram = examples["gram"]
    indices = np.arange(gram.shape[1])
    positions = np.maximum(indices - _CAMERA_OFFSET, 0)
    interpolation = (1 - np.abs(positions[:, None] - indices)).clip(0).astype(np.float32)
    is_camera = examples["noise_kind"] == list(NOISE_KINDS).index("camera")
    shifted = gram.copy()
    shifted[is_camera] = np.einsum("cd,pdij->pcij", interpolation, gram[is_camera])
    return examples | {"gram": shifted}


def train_estimator(examples: Examples) -> Weights:
    rng = np.random.default_rng(0)
    sizes = (*_ESTIMATOR_HIDDEN_SIZES, N_ESTIMATOR_OUTPUTS)
    constants, weights = _initialize_perceptron(rng, "estimator", examples["features"], sizes)

    def compute_loss(weights: Weights, batch: Examples) -> Array:
        losses = compute_estimation_losses(constants | weights, batch)
        return jnp.mean(losses / jnp.sqrt(batch["n_planes"]))

    return constants | _minimize_loss(compute_loss, weights, examples, _ESTIMATOR_SCHEDULE)


def train_controller(examples: Examples, white_pass_weights: Array) -> Weights:
    rng = np.random.default_rng(0)
    sizes = (*_CONTROLLER_HIDDEN_SIZES, 1 + len(white_pass_weights))
    constants, weights = _initialize_perceptron(rng, "controller", examples["embedding"], sizes)
    constants["white_pass_weights"] = white_pass_weights
    examples = _offset_camera_examples(examples)

    def compute_loss(weights: Weights, batch: Examples) -> Array:
        return jnp.mean(_compute_control_losses(constants | weights, batch))

    return constants | _minimize_loss(compute_loss, weights, examples, _CONTROLLER_SCHEDULE)


def _initialize_perceptron(
    rng: np.random.Generator, prefix: str, inputs: Array, sizes: tuple[int, ...]
) -> tuple[Weights, Weights]:
    """Return the constants that standardize ``inputs``, and the initial trainable weights."""
    n_inputs = inputs.shape[1]
    n_first, n_second, n_outputs = sizes
    constants = {"input_mean": inputs.mean(axis=0), "input_std": inputs.std(axis=0) + 0.01}
    weights = {
        "first": rng.normal(0, n_inputs**-0.5, (n_inputs, n_first)),
        "first_bias": np.zeros(n_first),
        "second": rng.normal(0, n_first**-0.5, (n_first, n_second)),
        "second_bias": np.zeros(n_second),
        "output": np.zeros((n_second, n_outputs)),
        "output_bias": np.zeros(n_outputs),
        "skip": np.zeros((n_inputs, n_outputs)),
    }
    return (
        {f"{prefix}.{name}": round_to_float16(array) for name, array in constants.items()},
        {f"{prefix}.{name}": round_to_float16(array) for name, array in weights.items()},
    )


def round_to_float16(array: Array) -> Array:
    """Round ``array`` to the values that the weights file stores."""
    return np.asarray(array).astype(np.float16).astype(np.float32)


def _minimize_loss(
    compute_loss: Callable[[Weights, Examples], Array],
    weights: Weights,
    examples: Examples,
    schedule: Schedule,
) -> Weights:
    """Run AdamW with a learning rate that decays to zero."""
    input_key, n_epochs, weight_decay, input_noise = schedule
    rng = np.random.default_rng(1)
    n_rows = len(examples[input_key])
    n_steps = n_epochs * n_rows // _BATCH_SIZE
    learning_rate = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, n_steps // 20, n_steps)
    optimizer = optax.chain(
        optax.clip_by_global_norm(1), optax.adamw(learning_rate, weight_decay=weight_decay)
    )

    def update_weights(weights: Weights, state: Any, batch: Examples) -> tuple[Weights, Any]:
        updates, state = optimizer.update(jax.grad(compute_loss)(weights, batch), state, weights)
        return optax.apply_updates(weights, updates), state

    compiled_update = jax.jit(update_weights)
    state = optimizer.init(weights)
    noise_std = input_noise * examples[input_key].std(axis=0)
    for _ in range(n_steps):
        rows = rng.integers(n_rows, size=_BATCH_SIZE)
        batch = {key: array[rows] for key, array in examples.items()}
        batch[input_key] += noise_std * rng.standard_normal(batch[input_key].shape, np.float32)
        weights, state = compiled_update(weights, state, batch)
    return {name: round_to_float16(array) for name, array in weights.items()}
