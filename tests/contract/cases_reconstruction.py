import numpy as np

from sparsekit import datasets, lp
from tests.contract.table import Case

OPERATOR = np.random.default_rng(0).integers(0, 3, (20, 30)).astype(float)
MEASUREMENTS = OPERATOR @ np.repeat([0.0, 4, 1], 10)


def get_final_image(**arguments):
    return [*lp.reconstruct_image_steps(**arguments)][-1].image


def fit_and_reconstruct(X, **options):
    model = lp.DictionaryLearning(**{"n_components": 6, "max_iter": 5, "random_state": 0} | options)
    return model.inverse_transform(model.fit(X).partial_fit(X).transform(X))


CASES = [
    *(
        Case(
            "lp.DictionaryLearning",
            fit_and_reconstruct,
            arrays={"X": OPERATOR},
            options={"p": p},
            invalid_arguments=[
                ("n_components", 0),
                ("lam", 0),
                ("lam", "cv"),
                ("p", 2),
                ("batch_size", 0),
                ("max_iter", 0),
                ("tol", -1),
                ("random_state", -1),
            ],
            degenerate=[
                {"X": np.zeros((3, 2))},
                {"X": np.ones((9, 4))},
                {"X": [[2]]},
                {"X": 1e-100 * OPERATOR},
                {"X": 1e100 * OPERATOR},
                {"lam": 1e30},
                {"n_components": 1},
            ],
        )
        for p in (1, 0.5)
    ),
    *(
        Case(
            name,
            call,
            arrays={"operator": OPERATOR, "y": MEASUREMENTS},
            options={"shape": (6, 5)},
            invalid_arguments=[
                ("y", MEASUREMENTS[1:]),
                ("shape", (5, 5)),
                ("shape", (30,)),
                ("shape", 30),
                ("shape", (-6, -5)),
                ("operator", "fft"),
                ("p", 1.1),
                ("lam", 0),
                ("strength", 0),
                ("wavelet", "db4"),
                ("max_iter", 0),
                ("tol", -1),
                ("max_memory", 1),
            ],
            degenerate=[
                {"y": np.zeros(20)},
                {"y": 1e150 * MEASUREMENTS},
                {"y": 1e-150 * MEASUREMENTS},
                {"operator": np.zeros((20, 30))},
                {"operator": np.ones((20, 30))},
                {"operator": [[2]], "y": [3], "shape": (1, 1)},
                {"operator": OPERATOR[:1], "y": [3]},
                {"shape": (1, 30)},
                {"shape": (30, 1)},
                {"shape": (2, 3, 5)},
                {"lam": 1e30},
                {"lam": 1e-30},
                {"p": 0},
            ],
        )
        for name, call in [
            ("lp.reconstruct_image", lp.reconstruct_image),
            ("lp.reconstruct_image_steps", get_final_image),
        ]
    ),
    Case(
        "datasets.make_kspace_mask",
        datasets.make_kspace_mask,
        options={"shape": (6, 5)},
        invalid_arguments=[
            ("shape", 6),
            ("shape", (10**6, 10**6)),
            ("shape", (0, 5)),
            ("fraction", 0),
            ("pattern", "spiral"),
        ],
        degenerate=[{"shape": (1, 1)}, {"fraction": 1}, {"fraction": 1e-9, "pattern": "regular"}],
    ),
]
TAKES_NO_DATA = {
    "lp.Reconstruction",
    "datasets.fetch_brain_mri",
    "datasets.fetch_multicoil_kspace",
}
