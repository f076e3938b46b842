import numpy as np

from sparsekit import datasets, lp
from tests.contract.table import Case

PENALTY = {"lam": 2.0, "p": 0.5}
INVALID_EXPONENTS = [("p", -0.1), ("p", 1.1)]
INVALID_PENALTIES = [("lam", -1), ("lam", np.nan), ("lam", "1"), *INVALID_EXPONENTS]
INVALID_SOLVER_OPTIONS = [("method", "unknown"), ("max_iter", 0), ("tol", -1), ("max_memory", 1)]

rng = np.random.default_rng(0)
A = rng.integers(0, 10, (8, 12)).astype(float)
SYSTEM = {"A": A, "y": 9 * A[:, 1] + 14 * A[:, 7]}
WRONG_LENGTH_Y = ("y", np.ones(7))
DEGENERATE_SYSTEMS = [
    {"y": np.zeros(8)},
    {"A": [[2]], "y": [3]},
    {"A": np.ones((8, 3)), "y": np.ones(8)},
]
ZERO_MATRIX = {"A": np.zeros((8, 12))}

SAMPLES = {"X": A.T, "y": np.arange(12.0) % 3}


def wrap_coefficients(function):
    return lambda **arguments: function(**arguments).x


def wrap_final_step(function, field):
    return lambda **arguments: getattr([*function(**arguments)][-1], field)


def fit_and_predict(X, y, **options):
    return lp.LpRegression(**options).fit(X, y).predict(X)


def fit_and_score(X, y, **options):
    return lp.SparseRepresentationClassifier(**options).fit(X, y).decision_function(X)


CASES = [
    *(
        Case(
            f"lp.{operator.__name__}",
            operator,
            arrays={"y": np.array([[0.0, 2, 3], [7, 200, 255]])},
            options=PENALTY,
            invalid_arguments=INVALID_PENALTIES,
            degenerate=[
                {"y": [0, 0], "lam": 0},
                {"y": 3},
                {"y": [1e300]},
                *({"p": p} for p in exponents),
            ],
            any_shape=("y",),
        )
        for operator, exponents in [
            (lp.gst, (0, 1)),
            (lp.itm, (0, 1)),
            (lp.gst_by_table, (0, 1)),
            (lp.gst_closed_form, (2 / 3,)),
        ]
    ),
    Case(
        "lp.gst_threshold", lp.gst_threshold, options=PENALTY, invalid_arguments=INVALID_PENALTIES
    ),
    *(
        Case(
            name,
            call,
            arrays=SYSTEM,
            options=PENALTY,
            invalid_arguments=[
                *INVALID_PENALTIES,
                *INVALID_SOLVER_OPTIONS,
                WRONG_LENGTH_Y,
                ("x0", [1]),
                ("momentum", True),
                ("positive", "yes"),
                ("groups", [0, 1]),
            ],
            degenerate=[*DEGENERATE_SYSTEMS, ZERO_MATRIX, {"lam": 0}, {"lam": 1e300}, {"p": 0}],
        )
        for name, call in [
            ("lp.sparse_code", wrap_coefficients(lp.sparse_code)),
            ("lp.sparse_code_steps", wrap_final_step(lp.sparse_code_steps, "x")),
        ]
    ),
    Case(
        "lp.sparse_code_path",
        wrap_coefficients(lp.sparse_code_path),
        arrays={**SYSTEM, "lams": np.array([1.0, 30, 5])},
        invalid_arguments=[
            *INVALID_EXPONENTS,
            *INVALID_SOLVER_OPTIONS,
            WRONG_LENGTH_Y,
            ("lams", [-1]),
        ],
        degenerate=[{**system, "lams": None} for system in [*DEGENERATE_SYSTEMS, ZERO_MATRIX]],
    ),
    Case(
        "lp.max_lam",
        lp.max_lam,
        arrays=SYSTEM,
        invalid_arguments=[*INVALID_EXPONENTS, WRONG_LENGTH_Y],
        degenerate=[*DEGENERATE_SYSTEMS, ZERO_MATRIX],
    ),
    *(
        Case(
            name,
            call,
            arrays=SYSTEM,
            invalid_arguments=[
                *INVALID_EXPONENTS,
                *INVALID_SOLVER_OPTIONS,
                WRONG_LENGTH_Y,
                ("radius", -1),
            ],
            degenerate=[*DEGENERATE_SYSTEMS, {"radius": 1e9}, {"p": 0}, {"p": 1}],
        )
        for name, call in [
            ("lp.recover", wrap_coefficients(lp.recover)),
            ("lp.recover_steps", wrap_final_step(lp.recover_steps, "x")),
        ]
    ),
    *(
        Case(
            f"lp.{pursuit.__name__}",
            wrap_coefficients(pursuit),
            arrays=SYSTEM,
            options={count_parameter: 1},
            invalid_arguments=[
                WRONG_LENGTH_Y,
                (count_parameter, 0),
                (count_parameter, 1.5),
                ("n_jobs", 0),
                ("max_memory", 1),
            ],
            degenerate=[*DEGENERATE_SYSTEMS, ZERO_MATRIX, {count_parameter: 12}],
        )
        for pursuit, count_parameter in [(lp.omp, "n_nonzero"), (lp.matching_pursuit, "n_picks")]
    ),
    *(
        Case(
            name,
            call,
            arrays={"n_measurements": np.array([4.0, 10]), "n_nonzeros": np.array([1.0, 5])},
            options={"n": 12, "n_trials": 2, "random_state": 0},
            invalid_arguments=[
                *INVALID_EXPONENTS,
                ("n", 0),
                ("n_trials", 0),
                ("n_measurements", [0]),
                ("n_nonzeros", [13]),
                ("method", "unknown"),
                ("values", "large"),
                ("max_memory", 1),
            ],
            degenerate=[{"n": 1, "n_measurements": [1], "n_nonzeros": [0, 1]}],
        )
        for name, call in [
            ("lp.phase_diagram", lambda **arguments: lp.phase_diagram(**arguments).success),
            ("lp.phase_diagram_steps", wrap_final_step(lp.phase_diagram_steps, "success")),
        ]
    ),
    Case(
        "lp.LpRegression",
        fit_and_predict,
        arrays=SAMPLES,
        invalid_arguments=[
            *INVALID_PENALTIES,
            *INVALID_SOLVER_OPTIONS,
            ("fit_intercept", "no"),
            ("penalty_factor", [-1]),
            ("cv", 1),
        ],
        degenerate=[{"X": np.ones((12, 2))}, {"y": np.ones(12)}, {"X": [[1]], "y": [2]}],
    ),
    Case(
        "lp.SparseRepresentationClassifier",
        fit_and_score,
        arrays=SAMPLES,
        invalid_arguments=[
            *INVALID_EXPONENTS,
            ("q", 2),
            ("threshold", 0),
            ("max_iter", 0),
            ("max_memory", 1),
        ],
        degenerate=[{"X": np.zeros((12, 2))}, {"y": np.ones(12)}, {"X": [[1]], "y": [2]}],
    ),
    Case(
        "datasets.make_sparse_problem",
        datasets.make_sparse_problem,
        options={"m": 3, "n": 5, "n_nonzero": 2},
        invalid_arguments=[("m", 0), ("n_nonzero", 6), ("sigma", -1), ("values", "large")],
        degenerate=[{"m": 1, "n": 1, "n_nonzero": 0}],
    ),
    Case(
        "datasets.make_lit_faces",
        datasets.make_lit_faces,
        invalid_arguments=[("n_people", 0), ("n_lights", 0), ("size", 1)],
        degenerate=[{"n_people": 1, "n_lights": 1, "size": 2}],
    ),
    Case(
        "datasets.damage_images",
        datasets.damage_images,
        arrays={"images": A.reshape(2, 6, 8)},
        options={"share": 0.5, "random_state": 0},
        invalid_arguments=[("share", 2), ("kind", "unknown")],
        degenerate=[{"images": [[[0]]]}, *({"share": s, "kind": "block"} for s in (0, 1))],
    ),
]
TAKES_NO_DATA = {
    "lp.PhaseDiagram",
    "lp.Representation",
    "lp.SparseCode",
    "lp.SparseCodePath",
    "datasets.SparseProblem",
    "datasets.fetch_yale_faces",
}
