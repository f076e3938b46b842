"""Versioned pickles that do not depend on the library's private names.

A pickle of an estimator references only ``sparsekit.storage.create``. Its state is the format
number, the estimator's parameters and public attributes, and a flat mapping of arrays for its
private state. docs/storage.md lists those arrays. Every migration is in this file.
"""

import copyreg
import importlib
import pickle
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

FORMAT = 3

type State = dict[str, Any]

_ESTIMATORS: dict[str, type] = {}  # by "family.Class"


def register_estimator[Estimator: type](cls: Estimator) -> Estimator:
    """Make a public estimator class pickle in the current format, and load every earlier one.

    A class with private state lists those attributes in ``_private_attributes``, and converts them
    to and from a flat mapping in ``_export_state()`` and ``_import_state(state)``.
    """
    name = f"{cls.__module__.split('.')[1]}.{cls.__name__}"

    def get_state(estimator: Any) -> tuple[int, State, State]:
        attributes, arrays = _split_state(estimator)
        return FORMAT, attributes, arrays

    def set_state(estimator: Any, state: State | tuple[int, State, State]) -> None:
        if isinstance(state, dict):  # formats 1 and 2 stored the instance dictionary
            state = FORMAT, *_migrate_from_format_2(name, state)
        version, attributes, arrays = state
        _check_version(version, name)  # a subclass is not created through ``create``
        _restore_state(estimator, attributes, arrays)

    _ESTIMATORS[name] = cls
    cls.__getstate__ = get_state  # type: ignore[method-assign, assignment]
    cls.__setstate__ = set_state  # type: ignore[attr-defined]
    copyreg.pickle(cls, lambda estimator: (create, (FORMAT, name), get_state(estimator)))
    return cls


def create(version: int, name: str, *fields: Any) -> Any:
    """Return the empty object that a pickle then fills. The signature is part of the format."""
    _check_version(version, name)
    importlib.import_module(f"sparsekit.{name.partition('.')[0]}")
    cls: Any = _ESTIMATORS.get(name, _LegacyObject)
    return cls.__new__(cls, *fields)


def export_fitted_state(estimator: Any) -> State:
    """Return the fitted attributes and private arrays of an estimator nested in another."""
    attributes, arrays = _split_state(estimator)
    return {key: value for key, value in attributes.items() if key.endswith("_")} | arrays


def import_fitted_state(estimator: Any, state: State) -> None:
    """Restore the result of ``export_fitted_state`` into an unfitted estimator."""
    attributes = {key: value for key, value in state.items() if key.endswith("_")}
    _restore_state(estimator, attributes, {key: state[key] for key in state.keys() - attributes})


def _check_version(version: int, name: str) -> None:
    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"this {name} was saved in format {version} by a newer sparsekit, and this release "
            f"reads formats 1 to {FORMAT}: upgrade sparsekit"
        )


def _split_state(estimator: Any) -> tuple[State, State]:
    private_names = getattr(estimator, "_private_attributes", ())
    attributes = {key: value for key, value in vars(estimator).items() if key not in private_names}
    is_fitted = len(attributes) < len(vars(estimator))
    return attributes, estimator._export_state() if is_fitted else {}


def _restore_state(estimator: Any, attributes: State, arrays: State) -> None:
    import numpy as np  # importing sparsekit must not import NumPy

    vars(estimator).update(attributes)
    if arrays:
        # Compiled functions take writable arrays, and joblib may load read-only memory maps.
        estimator._import_state(
            {k: np.array(v) if isinstance(v, np.ndarray) else v for k, v in arrays.items()}
        )


# Format 2 stored private helper objects, each with its attributes or tuple fields.


class _LegacyObject:
    """Holds the data of a private object in a pickle of format 1 or 2, until it is migrated."""

    tuple_fields: tuple[Any, ...]

    def __new__(cls, *fields: Any) -> Any:
        instance = super().__new__(cls)
        instance.tuple_fields = fields
        return instance


def _migrate_from_format_2(name: str, state: State) -> tuple[State, State]:
    """Return the attributes and arrays of format 3. Each migration pops the private entries."""
    attributes = dict(state)
    if name == "mil.OWABoost" and repr(state["learners"]) == "('kernel', 'prototype', 'tree')":
        attributes["learners"] += ("linear",)  # the default is still every learner
    key, migrate = _FORMAT_2_MIGRATIONS.get(name, (None, None))
    return attributes, migrate(attributes) if migrate and key in attributes else {}


def _rename_attributes(prefix: str, old: Any, **old_names: str) -> State:
    """Return attributes of ``old`` under new keys. Each keyword maps a key to an attribute."""
    return {prefix + key: getattr(old, old_name) for key, old_name in old_names.items()}


def _map_tuple_fields(prefix: str, old: Any, keys: str) -> State:
    """Return the fields of the named tuple ``old`` under the space-separated ``keys``."""
    return {prefix + key: value for key, value in zip(keys.split(), old.tuple_fields, strict=True)}


def _pack_arrays(name: str, arrays: Iterable[Any]) -> State:
    from sparsekit._shared.flat_state import pack_ragged

    return pack_ragged(name, list(arrays))


def _migrate_sparse_classifier(state: State) -> State:
    coder = state.pop("_coder")
    arrays = {"atom_classes": state.pop("_class_of")}
    return arrays | (
        _rename_attributes("robust/", coder, atoms="_atoms", ridge="_ridge") if coder else {}
    )


def _migrate_nmf_stream(state: State) -> State:
    old = state.pop("_stream")
    if hasattr(old, "sums"):
        return _rename_attributes(
            "micro_clusters/",
            old,
            sums="sums",
            sizes="sizes",
            gram="gram",
            first_indices="arrivals",
            cluster_sums="cluster_sums",
        )
    fields = "W S_yh S_hh G h l1_penalty smoothness_penalty totals"
    return _map_tuple_fields("stream/", old.state, fields) | _rename_attributes(
        "stream/", old, n_features="n_features", scale="unit"
    )


def _migrate_bag_classifier(state: State) -> State:
    import numpy as np

    models = state.pop("models_")
    arrays: State = {"n_models": len(models)}
    if columns := state.pop("_columns", None):
        arrays["feature_names"] = np.fromiter(columns, object)
    for index, model in enumerate(models):
        migrate = _migrate_ensemble if hasattr(model, "shares") else _migrate_additive_model
        arrays |= migrate(f"model_{index}/", model)
    return arrays


def _migrate_additive_model(prefix: str, old: Any) -> State:
    import numpy as np

    learners = [learner.tuple_fields for learner in old.learners]
    return (
        _rename_attributes(prefix, old, intercept="intercept", gamma="gamma")
        | {f"{prefix}features": np.array([feature for feature, _, _ in learners], np.int64)}
        | _pack_arrays(f"{prefix}bin_edges", (edges for _, edges, _ in learners))
        | _pack_arrays(f"{prefix}bin_values", (values for _, _, values in learners))
    )


def _migrate_ensemble(prefix: str, old: Any) -> State:
    import numpy as np

    arrays = _rename_attributes(
        prefix, old, weights="weights", intercept="intercept", importances="shares"
    )
    arrays[f"{prefix}learner_names"] = np.array(list(old.learners))
    for name, learner in old.learners.items():
        learner_prefix = f"{prefix}{name}/"
        if name == "tree":
            arrays |= _migrate_tree_learner(learner_prefix, learner)
            continue
        arrays |= _rename_attributes(
            learner_prefix, learner, coefficients="coefficients", intercepts="intercepts"
        )
        arrays |= _rename_attributes(
            f"{learner_prefix}scaler/",
            learner.space,
            features="_features",
            mean="_centre",
            inverse_std="_gain",
            weights="_scale",
        )
        if name == "kernel":
            arrays |= _rename_attributes(learner_prefix, learner, centres="centres", gamma="gamma")
        else:
            arrays |= _rename_attributes(
                learner_prefix, learner, prototypes="prototypes", negative_baseline="ordinary"
            )
            arrays |= _pack_arrays(f"{learner_prefix}selected", learner.asked)
    return arrays


def _migrate_tree_learner(prefix: str, old: Any) -> State:
    trees = [tree for trees_in_round in old.groves for tree in trees_in_round]
    pooling = old.summarise
    baseline = old.ordinary
    if not hasattr(pooling, "gamma"):
        # Format 1 had three pooled statistics. Its trees never split on the two that were added.
        pooling.gamma = 1.0
        baseline = baseline.take(range(baseline.size // 3 * 5), mode="wrap")
    return (
        _rename_attributes(prefix, old, bag_size="ordinary_size", intercept="prior")
        | {f"{prefix}negative_baseline": baseline, f"{prefix}n_rounds": len(old.groves)}
        | _pack_arrays(f"{prefix}node_links", (links for links, _ in trees))
        | _pack_arrays(f"{prefix}node_values", (values for _, values in trees))
        | _rename_attributes(
            f"{prefix}pooling/",
            pooling,
            features="_features",
            offset="_origin",
            inverse_range="_gain",
            gamma="gamma",
        )
    )


def _migrate_tiled_model(old: Any) -> State:
    """Convert the per-tile background and scatter to planes, and the floor to frame statistics."""
    import numpy as np

    fields = "W S_yh S_hh G h totals pixel_indices tile_indices cell_size y background scatter"
    tiles = _map_tuple_fields("", old.tiles, fields)
    tile, index = np.moveaxis(tiles["tile_indices"], 2, 0)
    background = np.moveaxis(tiles["background"][tile, :, index], 2, 0).copy()
    scatter = tiles["scatter"][tile[::4], :, index[::4] % tiles["scatter"].shape[2]]
    noise_variance, _, black_level, outlier_scale = old._floor.tuple_fields
    contrast = (outlier_scale / 3) ** 0.5 / 0.1  # these two lines invert the formulas of format 2
    quantization_step = max(noise_variance - (0.022 * contrast) ** 2, 0.0) ** 0.5
    return {f"tiles/{key}": tiles[key] for key in fields.split()[:6]} | {
        "cell_size": tiles["cell_size"],
        "background": background,
        "stored_background": background,
        "scatter": np.moveaxis(scatter, 2, 0).copy(),
        "tone_change_frames": 0,
        "regions/foreground_counts": np.zeros(tile.size, np.uint8),
        "saturation": np.inf,
        "shift": np.zeros(2),
        "noise_variance": 0.0,
        "statistics/contrast": contrast,
        "statistics/quantization_step": quantization_step,
        "statistics/black_level": black_level,
        "statistics/has_colour": old._has_colour,
    }


def _migrate_background_model(state: State) -> State:
    old = state.pop("_model")
    arrays = {"last_frame": state.pop("_frame")}
    if old is None:  # every frame so far was black
        return arrays
    if hasattr(old, "_nmf"):
        arrays |= {f"plain/nmf/{k}": value for k, value in export_fitted_state(old._nmf).items()}
        return arrays | _rename_attributes("plain/", old, background="_fit", score="surprise")
    arrays |= {f"robust/{key}": value for key, value in _migrate_tiled_model(old).items()}
    arrays |= _rename_attributes(
        "robust/regions/", old._regions, centroids="_centre", start_frames="_since"
    )
    if old._detail:
        arrays |= _rename_attributes(
            "robust/refiner/", old._detail, n_frames="_n_frames", texture="texture"
        )
    return arrays | _rename_attributes(
        "robust/",
        old,
        scale="unit",
        n_frames="age",
        distances="_z",
        field="_field",
        gain_drift="_drift",
        threshold="_limit",
    )


# For each estimator: an attribute that only a fitted one has, and the migration.
_FORMAT_2_MIGRATIONS: dict[str, tuple[str, Callable[[State], State]]] = {
    "lp.SparseRepresentationClassifier": ("_class_of", _migrate_sparse_classifier),
    "mil.MILBoost": ("models_", _migrate_bag_classifier),
    "mil.MIRealBoost": ("models_", _migrate_bag_classifier),
    "mil.OWABoost": ("models_", _migrate_bag_classifier),
    "nmf.CompetitiveNMF": ("_stream", _migrate_nmf_stream),
    "nmf.IncrementalNMF": ("_stream", _migrate_nmf_stream),
    "video.BackgroundModel": ("_frame", _migrate_background_model),
}

# Format 1 referenced classes in these modules. No source file may take one of their names.
_FORMAT_1_MODULES = {
    "lp": "_classifier _regression _robust_coding",
    "mrf": "_imputer",
    "nmf": "_competitive _incremental _nmf _stream _stream_kernels",
    "mil": "_binned _kernel_learner _owa_boost _prototype_learner _published _space _summaries "
    "_tree_learner",
}


def install_format_1_importer() -> None:
    """Let ``pickle`` import the modules that format 1 referenced."""
    sys.meta_path.append(_Format1Importer())


class _Format1Importer:
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        family, _dot, module = name.removeprefix("sparsekit.").partition(".")
        is_format_1 = (
            name.startswith("sparsekit.") and module in _FORMAT_1_MODULES.get(family, "").split()
        )
        return ModuleSpec(name, self) if is_format_1 else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        family = module.__name__.split(".")[1]

        def get_class(class_name: str) -> type:
            if class_name.startswith("__"):
                raise AttributeError(class_name)
            name = f"{family}.{class_name}"
            return _make_format_1_class(name) if name in _ESTIMATORS else _LegacyObject

        module.__getattr__ = get_class  # type: ignore[method-assign]


def _make_format_1_class(name: str) -> type:
    """Return a subclass whose instance becomes the estimator once its state is migrated."""
    cls: Any = _ESTIMATORS[name]

    def set_state(estimator: Any, state: State) -> None:
        estimator.__class__ = cls
        state = (cls.__init__.__kwdefaults__ or {}) | state  # parameters added since format 1
        if name == "mrf.GaussianFieldImputer" and "mean_" in state:
            state["district_size_"] = None  # its variances were exact for any number of sensors
        if name == "nmf.NMF" and state["method"] == "hals":
            state["method"] = "auto"
        estimator.__setstate__(state)

    return type(cls.__name__, (cls,), {"__setstate__": set_state})
