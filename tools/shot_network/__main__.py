"""Train the MLP with which ``detect_shots`` scores a window of frames.

``python -m tools.shot_network`` writes ``sparsekit/video/_shots/network.json``, in about five
minutes. The training set is only the synthetic videos of ``training_videos.py``.
"""

import json
import warnings
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from sparsekit import video
from sparsekit._shared.types import Bools, Floats32
from sparsekit.video._shots import decoding
from sparsekit.video._shots.dc_images import standardize_images
from sparsekit.video._shots.features import Windows, extract_window_features
from tools.shot_network.training_videos import make_edited_video, make_single_shot, make_slides

Layers = list[tuple[Floats32, Floats32]]
_VIDEO_GENERATORS = [make_edited_video] * 800 + [make_single_shot] * 700 + [make_slides] * 150
_HIDDEN_LAYER_SIZES = (32, 16)
_NEGATIVE_SAMPLING_RATE = 0.15
_MIN_POSITIVE_IOU = 0.78
_MAX_NEGATIVE_IOU = 0.6
_HARD_NEGATIVE_CHANGE = 0.06  # short negative windows with more change are always kept
_CUT_WEIGHT = 5  # a gradual transition has about five positive windows, and a cut has one
_LEARNING_SCHEDULE = ((0.005, 25), (0.0005, 8))  # learning rate, epochs
_ENSEMBLE_SIZE = 3


def make_training_windows(seed: int) -> tuple[Windows, Bools]:
    """Return one video's positive windows and a sample of its negative ones, with their labels."""
    frames, transitions = _VIDEO_GENERATORS[seed](seed)
    images, crop = standardize_images(np.array(list(video.dc_images(frames))))
    windows = extract_window_features(images[:, *crop])
    transition_starts, transition_ends = np.array([*transitions, (-2, -1)]).T
    s, e = windows.s[:, None], windows.e[:, None]
    intersection = np.maximum(np.minimum(e, transition_ends) - np.maximum(s, transition_starts), 0)
    iou = (intersection / (e - s + transition_ends - transition_starts - intersection)).max(axis=1)
    is_sampled = np.random.default_rng(seed).random(len(iou)) < _NEGATIVE_SAMPLING_RATE
    is_short = windows.e - windows.s <= 2
    is_hard_negative = is_short & (windows.features["change"] > _HARD_NEGATIVE_CHANGE)
    is_positive = iou > _MIN_POSITIVE_IOU
    is_negative = (iou < _MAX_NEGATIVE_IOU) & (is_sampled | is_hard_negative)
    repeats = np.select([is_positive & is_short, is_positive | is_negative], [_CUT_WEIGHT, 1])
    indices = np.arange(len(repeats)).repeat(repeats)
    features = {name: values[indices] for name, values in windows.features.items()}
    return Windows(windows.s[indices], windows.e[indices], features), is_positive[indices]


def fit_network(features: Floats32, labels: Bools, seed: int) -> Layers:
    """Return each layer's weights and biases, with feature scaling folded into the first."""
    mean, scale = features.mean(axis=0), features.std(axis=0)
    network = MLPClassifier(
        _HIDDEN_LAYER_SIZES, alpha=0.1, batch_size=1024, warm_start=True, random_state=seed
    )
    for learning_rate, n_epochs in _LEARNING_SCHEDULE:
        network.set_params(learning_rate_init=learning_rate, max_iter=n_epochs)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit((features - mean) / scale, labels)
    (input_weights, biases), *later_layers = zip(network.coefs_, network.intercepts_, strict=True)
    return [(input_weights / scale[:, None], biases - mean / scale @ input_weights), *later_layers]


def average_networks(networks: list[Layers]) -> Layers:
    """Return one network that computes the mean log-odds of ``networks``, to reduce variance."""
    input_layers, hidden_layers, output_layers = zip(*networks, strict=True)
    n = len(networks)
    return [
        (np.hstack([w for w, _ in input_layers]), np.hstack([b for _, b in input_layers])),
        (block_diag(*[w for w, _ in hidden_layers]), np.hstack([b for _, b in hidden_layers])),
        (
            np.vstack([w for w, _ in output_layers]) / n,
            np.mean([b for _, b in output_layers], axis=0),
        ),
    ]


def save_network(layers: Layers, feature_names: list[str], path: Path) -> None:
    """Write ``layers`` as JSON, with the first layer's weights keyed by ``feature_names``."""
    rounded = [[array.astype(float).round(4).tolist() for array in layer] for layer in layers]
    (input_weights, input_biases), *later_layers = rounded
    network = {
        "input_weights": dict(zip(feature_names, input_weights, strict=True)),
        "input_biases": input_biases,
        "layers": [{"weights": weights, "biases": biases} for weights, biases in later_layers],
    }
    path.write_text(json.dumps(network) + "\n", encoding="utf-8")


def train_network(seeds: range, path: Path) -> None:
    """Train the ensemble on the videos with these ``seeds``, and write it to ``path``."""
    videos, video_labels = zip(*map(make_training_windows, seeds), strict=True)
    feature_names = sorted(videos[0].features)
    features = np.vstack([windows.stack_log_features(feature_names) for windows in videos])
    labels = np.hstack(video_labels)
    networks = [fit_network(features, labels, seed) for seed in range(_ENSEMBLE_SIZE)]
    save_network(average_networks(networks), feature_names, path)


if __name__ == "__main__":
    train_network(range(len(_VIDEO_GENERATORS)), Path(decoding.__file__).with_name("network.json"))
