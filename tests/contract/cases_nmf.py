import numpy as np

from sparsekit import datasets, nmf
from tests.contract.table import Case

X = np.random.default_rng(0).integers(0, 20, (12, 8)).astype(float)
DEGENERATE_INPUTS = [{"X": 0 * X}, {"X": 0 * X + 7}, {"X": [[3]]}, {"X": X[:1]}, {"X": X[:, :1]}]
INVALID_INPUTS = [("X", -X), ("X", X[0]), ("max_memory", 10)]
INVALID_OPTIONS = [
    ("n_components", 0),
    ("sparseness", 1),
    ("method", "mu"),
    ("max_iter", 0),
    ("tol", -1),
]
INVALID_BATCH_ARGUMENTS = [
    *INVALID_INPUTS,
    *INVALID_OPTIONS,
    ("init", "best"),
    ("random_state", "x"),
    ("beta_loss", "kl"),
]
ALLOW_NAN = {"allows_nan": ("X",)}
SURVEY = {
    **ALLOW_NAN,
    "arrays": {"X": X},
    "options": {"ranks": [2, 3], "n_runs": 2},
    "invalid_arguments": [
        *INVALID_INPUTS,
        ("n_runs", 1),
        ("max_consensus_rows", 1),
        ("ranks", []),
        ("ranks", 3),
        ("ranks", [1]),
        ("ranks", [13]),
    ],
    "degenerate": [{"X": 0 * X}, {"X": 0 * X + 7}, {"X": X[:, :1]}, {"X": X[:3]}],
}


def make_fit_transform(estimator):
    return lambda X, **options: estimator(**options).fit_transform(X)


CASES = [
    Case(
        "nmf.NMF",
        make_fit_transform(nmf.NMF),
        {"X": X},
        invalid_arguments=INVALID_BATCH_ARGUMENTS,
        degenerate=DEGENERATE_INPUTS,
        **ALLOW_NAN,
    ),
    Case(
        "nmf.NMF",
        make_fit_transform(nmf.NMF),
        {"X": X},
        {"beta_loss": "kullback-leibler"},
        [*INVALID_BATCH_ARGUMENTS, ("method", "hals"), ("sparseness", 0.1)],
        DEGENERATE_INPUTS,
        **ALLOW_NAN,
    ),
    Case(
        "nmf.IncrementalNMF",
        make_fit_transform(nmf.IncrementalNMF),
        {"X": X},
        invalid_arguments=[
            *INVALID_INPUTS,
            *INVALID_OPTIONS,
            ("forgetting", 1.1),
            ("smoothness", -1),
        ],
        degenerate=[*DEGENERATE_INPUTS, {"forgetting": 1}, {"sparseness": 0.99}],
    ),
    Case(
        "nmf.IncrementalNMF",
        make_fit_transform(nmf.IncrementalNMF),
        {"X": X},
        {"beta_loss": "kullback-leibler"},
        [
            *INVALID_INPUTS,
            *INVALID_OPTIONS,
            ("beta_loss", "kl"),
            ("sparseness", 0.1),
            ("smoothness", 0.1),
        ],
        [*DEGENERATE_INPUTS, {"forgetting": 1}, {"forgetting": 0}],
    ),
    Case(
        "nmf.CompetitiveNMF",
        make_fit_transform(nmf.CompetitiveNMF),
        {"X": X},
        invalid_arguments=[
            *INVALID_INPUTS,
            ("max_error", 0),
            ("max_distance", 2),
            ("max_components", 0),
        ],
        degenerate=DEGENERATE_INPUTS,
    ),
    Case(
        "nmf.factorize",
        lambda **arguments: nmf.factorize(**arguments).codes,
        {"X": X},
        {"n_components": 3},
        INVALID_BATCH_ARGUMENTS,
        DEGENERATE_INPUTS,
        **ALLOW_NAN,
    ),
    Case(
        "nmf.factorize_steps",
        lambda **arguments: next(nmf.factorize_steps(**arguments)).codes,
        {"X": X},
        {"n_components": 3, "method": "multiplicative"},
        INVALID_BATCH_ARGUMENTS,
        DEGENERATE_INPUTS,
        **ALLOW_NAN,
    ),
    Case(
        "nmf.survey_ranks", lambda **arguments: nmf.survey_ranks(**arguments).to_table(), **SURVEY
    ),
    Case(
        "nmf.survey_ranks_steps",
        lambda **arguments: [survey.to_table() for survey in nmf.survey_ranks_steps(**arguments)],
        **SURVEY,
    ),
    Case(
        "nmf.hoyer_sparseness",
        nmf.hoyer_sparseness,
        {"codes": X},
        degenerate=[{"codes": [0, 0]}, {"codes": [[2]]}],
        any_shape=("codes",),
    ),
    Case(
        "datasets.make_topics",
        datasets.make_topics,
        invalid_arguments=[("n_topics", 0), ("n_documents", 2), ("n_words", 0), ("length", -1)],
        degenerate=[{"n_topics": 1, "n_documents": 1, "n_words": 1}, {"length": 0}],
    ),
    Case(
        "datasets.make_parts",
        datasets.make_parts,
        invalid_arguments=[("n_parts", 0), ("n_samples", 2), ("noise", -1), ("mixing", 2)],
        degenerate=[{"n_parts": 1, "n_samples": 1, "n_features": 1}],
    ),
]
TAKES_NO_DATA = {
    "nmf.Factorization",
    "nmf.RankReport",
    "nmf.RankSurvey",
    "datasets.load_leukaemia",
    "datasets.fetch_news_counts",
}
