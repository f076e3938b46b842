from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler

from sparsekit import datasets, mil
from tests.contract.table import Case

rng = np.random.default_rng(0)
LABELS = np.arange(12.0) % 2
BAGS = [rng.integers(0, 9, (2 + i % 3, 3)) + 5.0 * label for i, label in enumerate(LABELS)]
INVALID_QUANTIFIERS = ["several", -1, np.nan, None]
INVALID_FIT_ARGUMENTS = [
    ("X", np.ones((12, 3))),
    ("X", []),
    ("X", [*BAGS[:-1], np.ones((2, 4))]),
    ("X", [*BAGS[:-1], np.ones((0, 3))]),
    ("y", np.ones(12)),
    ("y", LABELS[1:]),
    ("y", np.linspace(0, 1, 12)),
    ("sample_weight", LABELS),
    ("sample_weight", np.ones(11)),
    ("sample_weight", -np.ones(12)),
    ("sample_weight", np.full(12, np.nan)),
    ("n_rounds", 0),
    ("class_weight", "even"),
    ("class_weight", {0: -1}),
    ("class_weight", {"cat": 2}),
    ("pos_label", 7),
    ("max_memory", 1),
]
DEGENERATE_FIT_ARGUMENTS = [
    {"X": [np.zeros((2, 3))] * 12},
    {"X": [bag[:1, :1] for bag in BAGS]},
    {"X": BAGS[:2], "y": LABELS[:2]},
    {"X": BAGS[:3], "y": [0, 1, 2]},
    {"y": np.arange(12) == 0},
    {"sample_weight": 10.0 ** np.arange(-12, 12, 2)},
    {"sample_weight": 1e-30 + LABELS},
    {"X": [bag * 1e300 for bag in BAGS]},
    {"X": [bag * 1e-290 for bag in BAGS]},
]


def make_fit_predict(estimator):
    def fit_predict(X, y, sample_weight=None, **options):
        model = estimator(**options).fit(X, y, sample_weight)
        return model.decision_function(X), model.predict_proba(X), model.instance_scores(X)

    return fit_predict


def list_invalid_quantifiers(name):
    return [(name, value) for value in INVALID_QUANTIFIERS]


CASES = [
    *(
        Case(
            "mil.owa",
            mil.owa,
            {"values": values},
            {"quantifier": "some"},
            list_invalid_quantifiers("quantifier"),
            [{"values": [0]}, {"values": 3}, {"quantifier": np.inf}, {"quantifier": 0}],
            any_shape=any_shape,
        )
        for values, any_shape in [
            (BAGS[2], ("values",)),
            ([bag[:, 0] for bag in BAGS], ("values",)),
        ]
    ),
    Case(
        "mil.noisy_or",
        mil.noisy_or,
        {"probabilities": np.array([[0.0, 1.0], [0.0, 0.0]])},
        invalid_arguments=[("probabilities", [1.5]), ("probabilities", [[0.5], [-0.1, 0.2]])],
        degenerate=[{"probabilities": [1]}, {"probabilities": 0}],
        any_shape=("probabilities",),
    ),
    Case(
        "mil.quantify",
        mil.quantify,
        {"share": np.array([0.0, 1.0])},
        {"quantifier": "few"},
        [("share", [2]), *list_invalid_quantifiers("quantifier")],
        any_shape=("share",),
    ),
    Case(
        "mil.owa_weights",
        mil.owa_weights,
        options={"n": 4, "quantifier": "most"},
        invalid_arguments=[
            ("n", 0),
            ("n", 2.5),
            ("n", 10**12),
            *list_invalid_quantifiers("quantifier"),
        ],
        degenerate=[{"n": 1}],
    ),
    Case(
        "mil.orness",
        mil.orness,
        {"weights": np.array([3.0, 1.0, 0.0])},
        invalid_arguments=[("weights", [0, 0]), ("weights", [2, -1]), ("n", 4)],
        degenerate=[{"weights": [1]}],
    ),
    Case(
        "mil.exponent_for_orness",
        mil.exponent_for_orness,
        options={"orness": 0.3},
        invalid_arguments=[("orness", 1.1), ("orness", np.nan)],
    ),
    *(
        Case(
            f"mil.{model.__name__}",
            make_fit_predict(model),
            {"X": BAGS, "y": LABELS},
            {"n_rounds": 4},
            INVALID_FIT_ARGUMENTS + invalid_parameters,
            DEGENERATE_FIT_ARGUMENTS,
        )
        for model, invalid_parameters in {
            mil.MIRealBoost: [
                *list_invalid_quantifiers("aggregator"),
                ("random_state", -1),
                ("calibrate", "isotonic"),
            ],
            mil.MILBoost: [("learning_rate", 0)],
            mil.OWABoost: [
                *list_invalid_quantifiers("aggregator"),
                ("learners", ()),
                ("learners", ["tree", "net"]),
                ("kernel_width", 0),
                ("random_state", -1),
            ],
        }.items()
    ),
    Case(
        "mil.InstanceTransformer",
        lambda X, y, transformer: mil.InstanceTransformer(transformer).fit_transform(X, y),
        options={"X": BAGS, "y": LABELS, "transformer": StandardScaler()},
        invalid_arguments=[*INVALID_FIT_ARGUMENTS[:3], ("y", LABELS[1:]), ("transformer", "pca")],
        degenerate=DEGENERATE_FIT_ARGUMENTS[:2],
    ),
    Case(
        "mil.read_bags",
        mil.read_bags,
        options={"path": Path(__file__).with_name("bags.csv")},
        invalid_arguments=[
            ("path", 3),
            ("bag", "slide"),
            ("label", 9),
            ("ignore", "depth"),
            ("decimal", ";"),
            ("header", "first"),
            ("sheet", "Sheet1"),
            ("summary_rows", "skip"),
            ("encoding", "unknown"),
            ("max_memory", 1),
        ],
        degenerate=[{"ignore": "height"}],
    ),
    Case(
        "datasets.make_bags",
        datasets.make_bags,
        options={"random_state": 0},
        invalid_arguments=[
            ("n_bags", 1),
            ("n_bags", 10**10),
            ("bag_size", 0),
            ("bag_size", (5, 2)),
            ("share", 2),
            ("separation", np.nan),
            ("positive_bags", 1),
        ],
        degenerate=[{"n_bags": 2, "bag_size": 1, "n_features": 1, "spread": 0}],
    ),
    Case("datasets.fetch_bags", datasets.fetch_bags, invalid_arguments=[("name", "lion")]),
]
TAKES_NO_DATA = ["mil.BagClassifier", "datasets.load_musk1"]
