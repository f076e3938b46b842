"""Label encoding, class weights, inference of the positive class, and feature relevance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata

from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit._shared.validation import as_floats, as_number
from sparsekit.mil._bags import Bags, compute_starts
from sparsekit.mil._distance import InstanceScaler, match_prototypes
from sparsekit.mil._feature_ranges import FeatureRanges
from sparsekit.mil._sparse import screen_features, take_columns

type ClassWeight = str | Mapping[Any, float] | None

# Sample sizes for inferring the positive class.
_MAX_BAGS_PER_CLASS = 256
_MAX_PROTOTYPES = 256


def encode_labels(y: ArrayLike, n_bags: int) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes, and each bag's index into them."""
    labels = np.asarray(y)
    if labels.shape not in ((n_bags,), (n_bags, 1)):
        raise ValueError(f"y must have one label for each of {n_bags} bags; got {labels.shape}")
    try:
        classes, codes = np.unique(labels.ravel(), return_inverse=True)
    except TypeError as error:
        types = sorted({type(label).__name__ for label in labels.flat})
        raise ValueError(
            f"y must be all strings or all numbers, with no label missing; got types {types}"
        ) from error
    float_labels = [label for label in classes.tolist() if isinstance(label, float)]
    if not np.isfinite(float_labels).all():
        raise ValueError(f"y must be finite, without NaN or infinity; got classes {classes}")
    if classes.size > 2 and not all(label.is_integer() for label in float_labels):
        raise ValueError(
            f"y must contain class labels; got {classes.size} distinct continuous values"
        )
    if classes.size < 2:
        raise ValueError(f"y must contain at least two classes; got one class only: {classes[0]}")
    return classes, codes


def apply_sample_weight(
    sample_weight: ArrayLike, bags: Bags, classes: NDArray[Any], codes: Ints
) -> tuple[Bags, NDArray[Any], Ints]:
    """Return the weighted bags, their classes and their codes, without the bags of weight 0."""
    weights = as_floats(sample_weight, "sample_weight", ndim=1, non_negative=True)
    if weights.size != len(bags):
        raise ValueError(
            f"sample_weight must have one value for each of {len(bags)} bags; got {weights.size}"
        )
    is_kept = weights > 0
    kept_classes, codes = np.unique(codes[is_kept], return_inverse=True)
    if kept_classes.size < 2:
        raise ValueError(
            "sample_weight must be positive for bags of at least two classes; "
            f"got positive weights for {classes[kept_classes].tolist()}"
        )
    instances = (
        bags.instances if is_kept.all() else bags.instances[bags.repeat_per_instance(is_kept)]
    )
    frequencies = weights[is_kept] / min(1, weights[is_kept].mean())
    bags = Bags(instances, compute_starts(bags.sizes[is_kept]), frequencies)
    return bags, classes[kept_classes], codes


def compute_bag_weights(
    class_weight: ClassWeight, classes: NDArray[Any], codes: Ints, frequencies: Floats
) -> Floats:
    """Return the weight of each bag, normalized to mean 1."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        class_weight = dict(zip(classes.tolist(), 1 / np.bincount(codes, frequencies), strict=True))
    if not isinstance(class_weight, Mapping | None):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}")
    specified = class_weight or {}
    class_list = classes.tolist()
    # A cross-validation fold may lack a class, so extra keys are valid if every class has a key.
    if specified.keys() - set(class_list) and set(class_list) - specified.keys():
        raise ValueError(
            f"class_weight keys must be classes of y, {class_list}; got {list(specified)}"
        )
    per_class = [
        as_number(specified.get(c, 1), "class_weight", 0, exclude_low=True) for c in class_list
    ]
    weights = np.array(per_class)[codes] * frequencies
    return np.asarray(weights / weights.mean())


def select_positive_class(
    pos_label: Any, classes: NDArray[Any], codes: Ints, bags: Bags
) -> int | None:
    """Return the index of the positive class, or None if there are more than two classes."""
    class_list = classes.tolist()
    if pos_label is not None:
        if len(class_list) > 2 or pos_label not in class_list:
            raise ValueError(
                f"pos_label must be one of exactly two classes; got {pos_label!r} "
                f"with classes {class_list}"
            )
        return int(class_list.index(pos_label))
    if len(class_list) > 2:
        return None
    return _infer_positive_class(bags, codes) if isinstance(class_list[0], str) else 1


def _infer_positive_class(bags: Bags, codes: Ints) -> int:
    """Return the index of the class that better fits the multiple-instance assumption.

    Two kinds of max-pooled bag features are tested: extreme feature values, and similarity to a
    prototype. The class with the larger sum of best rank correlations is positive.
    """
    rng = np.random.default_rng(0)
    selected = rng.random(codes.size) < _MAX_BAGS_PER_CLASS / np.bincount(codes)[codes]
    bags = bags.subsample(np.where(selected, bags.sizes, 0), rng)
    positive = codes[selected].astype(np.float64)
    ranges = FeatureRanges.estimate(bags, positive)
    scaler = InstanceScaler(bags, ranges, np.ones(ranges.features.size), 1.0)
    prototypes = bags.subsample(1 + _MAX_PROTOTYPES // len(bags), rng).instances
    columns = take_columns(bags.instances, screen_features(bags, positive))
    extremes = np.hstack([bags.reduce_max(columns), bags.reduce_max(-columns)])
    asymmetry = 0.0
    for bag_features in (extremes, match_prototypes(scaler, bags, scaler.transform(prototypes))):
        ranks = rankdata(bag_features, axis=0) - (len(bags) + 1) / 2
        correlation = positive @ ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1)
        asymmetry += correlation.max() + correlation.min()
    return int(asymmetry >= 0)


def compute_relevance(table: Floats32, positive: Floats) -> Floats:
    """Return a score of each bag-level feature's association with the labels.

    The score is the number of bags times the squared correlation, which is about 1 for noise.
    """
    centred = table - table.mean(axis=0)
    labels = np.float32(positive - positive.mean())
    denominator = np.einsum("ij,ij->j", centred, centred) * np.float64(positive.var())
    return np.asarray((labels @ centred) ** 2 / (denominator + 1e-30))
