from dataclasses import astuple

import numpy as np

from sparsekit import datasets, mrf
from tests.contract.table import Case

rng = np.random.default_rng(0)
MODEL = {
    "log_unary": rng.integers(0, 3, (4, 3)).astype(float),
    "log_pairwise": np.eye(3),
}
CYCLE_GRAPH = {"edges": [[0, 1], [1, 2], [2, 3], [3, 0]]}  # not among the arrays: it may be empty
INVALID_MODELS = [
    ("edges", [[0, np.nan]]),
    ("edges", [[0, 4]]),
    ("edges", [[1, 1]]),
    ("edges", [[0, 1], [1, 0]]),
    ("edges", [[0, 1, 2]]),
    ("edges", [[0, 0.5]]),
    ("log_pairwise", np.eye(2)),
    ("log_pairwise", np.ones((3, 3, 3))),
]
DEGENERATE_MODELS = [{"edges": []}, {"log_unary": np.zeros((4, 1)), "log_pairwise": [[0]]}]
INVALID_ITERATION_OPTIONS = [("max_iter", 0), ("tol", -1), ("max_memory", 1)]
INVALID_PROPAGATION_OPTIONS = [*INVALID_ITERATION_OPTIONS, ("damping", 1), ("schedule", "random")]

SCENE = np.kron(rng.choice([60, 130, 200], (3, 4)), np.ones((10, 10)))
NOISY = np.round(SCENE + rng.normal(0, 10, SCENE.shape))
MASK = (rng.random(SCENE.shape) < 0.5).astype(float)
DEGENERATE_IMAGES = [
    {"image": image}
    for image in (
        np.zeros((9, 9)),
        np.full((20, 20, 3), 7),
        [[5]],
        NOISY[:1],
        NOISY[:, :1],
        NOISY[:2, :2],
        1e-150 * NOISY,
        1e150 * NOISY,
    )
]
SPARSE = mrf.GeneralizedSparse(0.4, 0.5)
HISTOGRAM = mrf.pair_histogram([NOISY], n_levels=8)
READINGS = rng.integers(20, 60, (12, 3)).astype(float)


def wrap_last_step(function, extract):
    return lambda **arguments: extract([*function(**arguments)][-1])


def wrap_call(function, extract):
    return lambda **arguments: extract(function(**arguments))


def get_marginals(beliefs):
    return beliefs.marginals, beliefs.log_partition


def fit_and_impute(X, **options):
    imputer = mrf.GaussianFieldImputer(**options).fit(X)
    incomplete = np.array(X, float)
    incomplete[0, 0] = np.nan
    return imputer.transform(X), imputer.transform(incomplete), imputer.variance(incomplete)


def make_prior_case(prior_class, options, invalid_arguments):
    def compute_table(values, **parameters):
        return prior_class(**parameters).log_table(values)

    arrays = {"values": np.array([0.0, 3, 200])}
    return Case(
        f"mrf.{prior_class.__name__}",
        compute_table,
        arrays,
        options,
        invalid_arguments,
        [{"values": [0]}],
    )


CASES = [
    Case(
        "mrf.exact_marginals",
        wrap_call(mrf.exact_marginals, get_marginals),
        MODEL,
        CYCLE_GRAPH,
        INVALID_MODELS,
    ),
    *(
        Case(
            f"mrf.{call.__name__}",
            wrap(call, get_marginals),
            MODEL,
            CYCLE_GRAPH,
            invalid_arguments,
            DEGENERATE_MODELS,
        )
        for call, wrap in [
            (mrf.belief_propagation, wrap_call),
            (mrf.belief_propagation_steps, wrap_last_step),
        ]
        for invalid_arguments in [INVALID_MODELS + INVALID_PROPAGATION_OPTIONS]
    ),
    *(
        Case(
            f"mrf.{call.__name__}",
            wrap(call, get_marginals),
            arrays={"log_unary": rng.integers(0, 4, (4, 5, 3)).astype(float)},
            options={"prior": mrf.Potts(0.5)},
            invalid_arguments=[
                *INVALID_PROPAGATION_OPTIONS,
                ("prior", 0.5),
                ("prior", mrf.Tabulated(np.eye(2))),
            ],
            degenerate=[{"log_unary": np.zeros(s)} for s in [(1, 1, 1), (3, 3, 1), (3, 3, 2)]],
        )
        for call, wrap in [
            (mrf.grid_belief_propagation, wrap_call),
            (mrf.grid_belief_propagation_steps, wrap_last_step),
        ]
    ),
    *(
        Case(
            f"mrf.{call.__name__}",
            wrap(call, lambda result: (result.labels, result.energy, result.lower_bound)),
            arrays={"log_unary": rng.integers(0, 9, (4, 5, 3)).astype(float)},
            options={"prior": mrf.Potts(0.7)},
            invalid_arguments=[
                *INVALID_ITERATION_OPTIONS,
                ("prior", 0.5),
                ("prior", mrf.Tabulated(np.where(np.eye(3), 0, -np.inf))),
                ("weights", np.ones((4, 5))),
                ("weights", (np.ones((3, 5)), np.ones((4, 4)))),
                ("weights", (-np.ones((4, 4)), np.ones((3, 5)))),
                ("weights", (np.full((4, 4), np.nan), np.ones((3, 5)))),
            ],
            degenerate=[
                *({"log_unary": np.zeros(s)} for s in [(1, 1, 1), (3, 3, 1), (3, 1, 2)]),
                {"prior": mrf.Potts(0)},
                {"weights": (np.zeros((4, 4)), np.zeros((3, 5)))},
            ],
        )
        for call, wrap in [(mrf.grid_map, wrap_call), (mrf.grid_map_steps, wrap_last_step)]
    ),
    Case("mrf.contrast_weights", mrf.contrast_weights, {"image": NOISY}, {}, [], DEGENERATE_IMAGES),
    Case(
        "mrf.upsample_labels",
        mrf.upsample_labels,
        arrays={"image": NOISY, "labels": np.tri(10, 14)},
        options={"stride": 3},
        invalid_arguments=[
            ("labels", np.tri(10, 13)),
            ("stride", 0),
            ("coupling", -1),
            ("channel_axis", 5),
        ],
        degenerate=[
            {"image": 0 * NOISY},
            {"image": [[1]], "labels": [[1]]},
            {"labels": np.ones((10, 14))},
            {"coupling": 0},
        ],
    ),
    Case(
        "mrf.segment_from_markers",
        mrf.segment_from_markers,
        arrays={"image": NOISY, "markers": np.eye(30, 40, 3) + 2 * np.eye(30, 40, -20)},
        invalid_arguments=[
            ("markers", np.eye(30, 40)),
            ("markers", np.tri(40, 30) + 1),
            ("markers", np.tri(30, 40) - 1),
            ("coupling", -1),
            ("pull", -1),
            ("channel_axis", 5),
            ("max_memory", 1),
        ],
        degenerate=[
            {"image": 0 * NOISY},
            {"image": [[1, 1]], "markers": [[1, 2]]},
            {"markers": np.tri(30, 40) + 1},
            {"coupling": 0, "pull": 0},
        ],
        image="image",
    ),
    Case(
        "mrf.potts_ordered_state",
        mrf.potts_ordered_state,
        options={"tilt": 2, "n_labels": 8},
        invalid_arguments=[("tilt", 0.5), ("n_labels", 1)],
        degenerate=[{"tilt": 1}, {"tilt": 1e20}],
    ),
    make_prior_case(mrf.TruncatedLinear, {"alpha": 1, "threshold": 2}, [("threshold", 0)]),
    Case("mrf.grid_edges", mrf.grid_edges, {}, {"height": 2, "width": 3}, [("height", 0)]),
    make_prior_case(mrf.Potts, {"coupling": 1}, [("coupling", np.inf), ("coupling", "1")]),
    make_prior_case(mrf.Gaussian, {"alpha": 1}, [("alpha", -1)]),
    make_prior_case(mrf.Huber, {"alpha": 1, "threshold": 2}, [("alpha", -1), ("threshold", 0)]),
    make_prior_case(mrf.SaturatedQuadratic, {"alpha": 1, "threshold": 2}, [("threshold", 0)]),
    make_prior_case(mrf.GeneralizedSparse, {"alpha": 1, "p": 0.5}, [("alpha", np.nan), ("p", 3)]),
    Case(
        "mrf.Tabulated",
        lambda **arguments: mrf.Tabulated(**arguments).log_table([0, 5]),
        arrays={"log_pairwise": np.eye(2), "values": np.array([1.0, 4])},
        invalid_arguments=[("log_pairwise", np.ones((2, 3))), ("values", [4, 1]), ("values", [1])],
    ),
    *(
        Case(
            f"mrf.{call.__name__}",
            wrap_call(call, extract),
            arrays={"images": [NOISY, SCENE]},
            invalid_arguments=[
                ("n_levels", 1),
                ("images", []),
                ("images", 3),
                ("images", [[[1]]]),
                *invalid_arguments,
            ],
            degenerate=[{"images": [np.zeros((3, 3))]}, {"images": [[[0, 1]]]}, {"n_levels": 2}],
        )
        for call, extract, invalid_arguments in [
            (mrf.pair_histogram, astuple, []),
            (mrf.learn_prior, lambda prior: (prior.alpha, prior.p), [("p", 0), ("method", "x")]),
        ]
    ),
    Case(
        "mrf.prior_fit",
        wrap_call(mrf.prior_fit, lambda fit: (fit[0].shares, fit[1])),
        options={"prior": SPARSE, "seen": HISTOGRAM},
        invalid_arguments=[
            ("prior", 1),
            ("seen", NOISY),
            ("prior", mrf.Tabulated(np.tri(2), [0, 255])),
        ],
        degenerate=[{"prior": mrf.Gaussian(1e9)}],
    ),
    *(
        Case(
            name,
            call,
            arrays={"image": NOISY},
            options={"n_labels": 3},
            invalid_arguments=[
                *INVALID_ITERATION_OPTIONS,
                ("n_labels", 0),
                ("coarse_steps", -2),
                ("coupling", -1),
                ("start", "best"),
                ("channel_axis", 2),
                ("random_state", -1),
            ],
            degenerate=[*DEGENERATE_IMAGES, {"n_labels": 1}, {"n_labels": 64}, {"coupling": 12}],
            image="image",
        )
        for name, call in [
            ("mrf.segment", mrf.segment),
            ("mrf.segment_steps", wrap_last_step(mrf.segment_steps, lambda step: step.labels)),
        ]
    ),
    Case(
        "mrf.inpaint",
        mrf.inpaint,
        arrays={"image": NOISY, "mask": MASK * (np.arange(40) % 39 > 0)},
        invalid_arguments=[
            ("image", np.ones((*SCENE.shape, 5))),
            ("mask", np.ones(SCENE.shape)),
            ("mask", MASK[1:]),
            ("tension", 2),
            ("channel_axis", 3),
            ("n_levels", 8),
            ("n_sweeps", 5),
            ("tol", 0),
            ("prior", 1),
            ("max_memory", 1),
        ],
        degenerate=[
            {"mask": 0 * MASK},
            {"image": 0 * NOISY},
            {"prior": SPARSE},
            {"image": [[1]], "mask": [[0]]},
            {"image": [[1], [0], [3]], "mask": [[0], [1], [0]]},
        ],
        image="image",
        returns_image=True,
    ),
    Case(
        "mrf.GaussianFieldImputer",
        fit_and_impute,
        arrays={"X": READINGS, "adjacency": np.eye(3, k=1)},
        invalid_arguments=[
            ("adjacency", np.ones((2, 2))),
            ("adjacency", -np.ones((3, 3))),
            ("method", "unknown"),
            ("time_correlation", 1),
            ("X", np.nan * READINGS),
            ("max_memory", 1),
        ],
        degenerate=[
            {"X": 0 * READINGS},
            {"X": READINGS[:1]},
            {"adjacency": np.zeros((3, 3)), "method": "published"},
            {"X": [[1]], "adjacency": None},
        ],
        allows_nan=("X",),
    ),
    Case("mrf.potts_transition", mrf.potts_transition, {}, {"n_labels": 2}, [("n_labels", 1)]),
    Case(
        "mrf.potts_coupling",
        mrf.potts_coupling,
        options={"agreement": 0.5, "n_labels": 8},
        invalid_arguments=[("agreement", 1), ("n_labels", 1)],
        degenerate=[{"agreement": 1e-9}, {"agreement": 1 - 1e-15}],
    ),
    *(
        Case(
            f"mrf.{call.__name__}",
            call,
            options={"coupling": 1.5, "n_labels": 8},
            invalid_arguments=[("coupling", -1), ("n_labels", 1)],
            degenerate=[{"coupling": 0}, {"coupling": 1e4}, {"n_labels": 2}],
        )
        for call in (mrf.potts_agreement, mrf.renormalize, mrf.inverse_renormalize)
    ),
    Case(
        "mrf.coarse_grain",
        mrf.coarse_grain,
        arrays={"image": NOISY},
        options={"n_steps": 2},
        invalid_arguments=[("n_steps", 3), ("n_steps", -2)],
        degenerate=[*DEGENERATE_IMAGES, {"n_steps": 64}],
        image="image",
        returns_image=True,
    ),
    Case(
        "datasets.make_regions",
        datasets.make_regions,
        invalid_arguments=[("n_labels", 0), ("height", 0)],
        degenerate=[{"height": 1, "width": 1}],
    ),
    Case(
        "datasets.paint_regions",
        datasets.paint_regions,
        arrays={"regions": SCENE},
        options={"random_state": 0},
        invalid_arguments=[("sigma", -1)],
    ),
    Case(
        "datasets.make_city",
        datasets.make_city,
        options={"n_days": 1, "size": 2},
        invalid_arguments=[("n_days", 0), ("size", 1)],
    ),
]
TAKES_NO_DATA = {
    "datasets.Traffic",
    "datasets.fetch_bsds",
    "datasets.fetch_cutouts",
    "datasets.fetch_los_loop",
    "datasets.fetch_stereo_pair",
    "mrf.Beliefs",
    "mrf.DifferencePrior",
    "mrf.Labelling",
    "mrf.PairHistogram",
    "mrf.Prior",
    "mrf.Segmentation",
}
