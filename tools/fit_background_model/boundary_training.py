"""Training of the boundary network, on the masks that the current hyperparameters give."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from sparsekit import video
from sparsekit._shared.types import Floats32
from sparsekit.video._background.tiled_model import translate_image
from sparsekit.video._masks.boundary import HIDDEN_UNIT_COUNT, MAX_TRIM_DEPTH, BoundaryNetwork
from tools.fit_background_model.training_clips import LabelledClip

_EDGES_PER_WEIGHT = 4000
_EPOCH_COUNT = 30
# Removing a true positive lowers F by (2 - F) / F times what removing a false positive adds.
_TYPICAL_F_MEASURE = 0.87
_TRUE_POSITIVE_COST = (2 - _TYPICAL_F_MEASURE) / _TYPICAL_F_MEASURE


def train_boundary_network(clips: list[LabelledClip]) -> BoundaryNetwork:
    """Regress the gain in F-measure of relabelling each pixel on the profile of its edge."""
    rng = np.random.default_rng(0)
    examples = [_sample_edges(clip, rng) for clip in clips]
    features, gains = map(np.vstack, zip(*examples, strict=True))
    regressor = MLPRegressor(
        hidden_layer_sizes=(HIDDEN_UNIT_COUNT,),
        batch_size=512,
        learning_rate_init=0.005,
        max_iter=_EPOCH_COUNT,
        random_state=0,
        warm_start=True,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor.fit(features, gains)
        # A smaller step removes the gradient noise from the final weights.
        regressor.set_params(learning_rate_init=0.0005, max_iter=_EPOCH_COUNT // 4)
        regressor.fit(features, gains)
    # Rounding removes subnormal weights, which are slow to multiply.
    hidden_weights, output_weights = (weights.round(5) for weights in regressor.coefs_)
    hidden_biases, output_biases = regressor.intercepts_
    return BoundaryNetwork(hidden_weights, hidden_biases, output_weights.T.copy(), output_biases)


def _sample_edges(clip: LabelledClip, rng: np.random.Generator) -> tuple[Floats32, Floats32]:
    """Return the features and the gains of random edges of the untrimmed masks, one per row."""
    model = video.BackgroundModel()
    for frame in clip.frames[: -len(clip.truth)]:
        model.apply(frame)
    depths = np.arange(-1, MAX_TRIM_DEPTH)
    features, gains = [], []
    for frame, truth in zip(clip.frames[-len(clip.truth) :], clip.truth, strict=True):
        model.apply(frame)
        tiled_model = model._model
        profiles = tiled_model.extract_boundary_profiles(tiled_model._field > 0)
        row, column, dv, du, _ = profiles.edges.T[..., None]
        registered_truth = translate_image(truth, -tiled_model._shift)
        is_object = registered_truth[row + depths * dv, column + depths * du]
        features.append(profiles.features.T)
        removal_gains = np.where(is_object, -_TRUE_POSITIVE_COST, 1)
        gains.append(np.where(depths < 0, -removal_gains, removal_gains))
    edge_count = sum(map(len, gains))
    rows = rng.permutation(edge_count)[: round(clip.weight * _EDGES_PER_WEIGHT)]
    return np.vstack(features)[rows], np.vstack(gains)[rows].astype(np.float32)
