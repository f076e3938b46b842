import numpy as np
from scipy.ndimage import uniform_filter

from sparsekit import datasets, lp, metrics, mrf
from tests.contract.table import Case

rng = np.random.default_rng(0)
INVALID_PENALTIES = [("lam", -1), ("lam", np.nan), ("lam", "1"), ("p", -0.1), ("p", 1.1)]
INVALID_SOLVER_OPTIONS = [("max_iter", 0), ("tol", -1), ("max_memory", 1)]
SCENE = np.kron(rng.integers(40, 215, (4, 5)), np.ones((8, 8)))
BLURRED = np.round(uniform_filter(SCENE, 3) + rng.normal(0, 2, SCENE.shape))
BLUR = {"image": BLURRED, "kernel": np.ones((3, 3))}
INVALID_BLURS = [("kernel", [[1, -1]]), ("kernel", np.ones((40, 3))), ("image", np.ones((9, 9, 5)))]
DEGENERATE_BLURS = [
    {"image": np.zeros((5, 5))},
    {"image": np.full((3, 3, 3), 7)},
    {"image": [[5]], "kernel": [[1]]},
    {"image": [[1, 5, 2, 7]], "kernel": [[1, 1]]},
]
NOISY = np.round(SCENE + rng.normal(0, 10, SCENE.shape))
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
FIVE_CHANNELS = ("image", np.ones((9, 9, 5)))


def wrap_final_step(function, extract):
    return lambda **arguments: extract([*function(**arguments)][-1])


def wrap_result(function, extract):
    return lambda **arguments: extract(function(**arguments))


CASES = [
    *(
        Case(
            name,
            call,
            arrays=BLUR,
            invalid_arguments=[
                *INVALID_BLURS,
                *INVALID_PENALTIES,
                ("quality", "good"),
                ("sigma", -1),
                ("strength", 0),
                ("max_iter", 1),
                ("borders", "none"),
                ("max_memory", 1),
                ("channel_axis", 2),
            ],
            degenerate=[*DEGENERATE_BLURS, {"lam": 0}, {"sigma": 0}, {"lam": 1e30}, {"sigma": 1e9}],
            image="image",
            returns_image=True,
        )
        for name, call in [
            ("lp.deconvolve", lp.deconvolve),
            ("lp.deconvolve_steps", wrap_final_step(lp.deconvolve_steps, lambda step: step.image)),
        ]
    ),
    Case(
        "lp.estimate_blur_noise", lp.estimate_blur_noise, BLUR, {}, INVALID_BLURS, DEGENERATE_BLURS
    ),
    Case(
        "datasets.make_shake_kernel",
        datasets.make_shake_kernel,
        invalid_arguments=[("size", 0), ("random_state", -1)],
        degenerate=[{"size": 1}, {"size": 2}],
    ),
    Case(
        "datasets.blur_image",
        lambda **arguments: datasets.blur_image(**arguments)[0],
        arrays=BLUR,
        invalid_arguments=[*INVALID_BLURS, ("sigma", -1)],
        degenerate=DEGENERATE_BLURS,
        image="image",
        returns_image=True,
    ),
    Case(
        "metrics.aligned_psnr",
        metrics.aligned_psnr,
        arrays={"truth": SCENE, "image": BLURRED},
        options={"data_range": 255, "max_shift": 1, "border": 2},
        invalid_arguments=[
            ("image", SCENE[1:]),
            ("data_range", 0),
            ("max_shift", 3),
            ("border", 16),
        ],
    ),
    *(
        Case(
            f"lp.{call.__name__}",
            wrap(call, extract),
            arrays={"image": BLURRED},
            options={"size": 3},
            invalid_arguments=[FIVE_CHANNELS, ("size", 0), ("size", 30), ("p", 2)],
            degenerate=[{**arguments, "size": None} for arguments in DEGENERATE_IMAGES],
        )
        for call, wrap, extract in [
            (lp.estimate_kernel, wrap_result, np.asarray),
            (lp.estimate_kernel_steps, wrap_final_step, lambda step: step.kernel),
        ]
    ),
    Case(
        "mrf.measure_noise",
        wrap_result(mrf.measure_noise, lambda noise: (noise.spectrum, noise.gain)),
        arrays={"image": NOISY},
        invalid_arguments=[FIVE_CHANNELS, ("channel_axis", 2)],
        degenerate=DEGENERATE_IMAGES,
    ),
    Case("mrf.estimate_noise", mrf.estimate_noise, {"image": NOISY}, {}, [], DEGENERATE_IMAGES),
    *(
        Case(
            "mrf.denoise",
            mrf.denoise,
            arrays={"image": NOISY},
            options=options,
            invalid_arguments=[
                FIVE_CHANNELS,
                ("sigma", -1),
                ("prior", "sparse"),
                ("n_levels", 1),
                ("n_sweeps", 0),
                ("n_jobs", 0),
                ("method", "unknown"),
                ("channel_axis", 0),
                ("max_memory", 1),
            ],
            degenerate=[
                *DEGENERATE_IMAGES,
                *({**arguments, "sigma": 1} for arguments in DEGENERATE_IMAGES[:6]),
                *({"sigma": sigma} for sigma in (0, 1e-3, 300)),
            ],
            image="image",
            returns_image=True,
        )
        for options in [{}, {"method": "pairwise"}, {"n_levels": 32}]
    ),
    *(
        Case(
            f"mrf.{call.__name__}",
            wrap(call, lambda step: step.image),
            arrays={"image": NOISY},
            options={"method": method},
            invalid_arguments=[
                *INVALID_SOLVER_OPTIONS,
                FIVE_CHANNELS,
                ("sigma", -1),
                ("p", 0),
                ("n_levels", 300),
                ("method", "unknown"),
            ],
            degenerate=[
                *DEGENERATE_IMAGES,
                *({**arguments, "sigma": 1} for arguments in DEGENERATE_IMAGES[:6]),
                *({"sigma": sigma} for sigma in sigmas),
            ],
            image="image",
            returns_image=True,
        )
        for call, wrap, method, sigmas in [
            (mrf.denoise_em, wrap_result, "discrete", (0, 300)),
            (mrf.denoise_em_steps, wrap_final_step, "gaussian", (0, 1e-3, 1e9)),
        ]
    ),
]
TAKES_NO_DATA = {
    "lp.Deconvolution",
    "lp.KernelEstimate",
    "mrf.NoiseModel",
    "datasets.fetch_real_noise",
    "datasets.fetch_levin_kernels",
    "datasets.fetch_levin_photographs",
    "datasets.fetch_grey_images",
    "mrf.Restoration",
}
