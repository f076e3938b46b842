"""Fit the settings of ``lp.reconstruct_image``: ``python -m tools.calibrate_reconstruction``.

A coordinate search maximises the mean PSNR minus a penalty per doubling of the iteration count,
on nine operators and four noise levels. It uses only images that matplotlib and scikit-image
install. Copy the printed values to ``Settings`` in sparsekit/lp/_reconstruction/solver.py.
"""

import gzip
import inspect
import math
from collections import deque
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import matplotlib
import numpy as np
import skimage

from benchmarks.inverse_problems import (
    Array,
    compute_psnr,
    make_operators,
    simulate_measurements,
)
from sparsekit import lp
from sparsekit.lp._reconstruction.problem import Problem
from sparsekit.lp._reconstruction.solver import Settings, Solver

SHAPE = (96, 96)
SNRS_DB = (12, 24, 36, 60)
MAX_ITER = 600
DB_PER_DOUBLING = 0.25
MAX_PSNR = 60.0  # a smaller error is invisible, and must not outweigh the other cases
CANDIDATES = {
    "coefficient_scale": (1.5, 3.0, 6.0),
    "lam_factor": (0.5, 0.7, 1.0),
    "stage_tolerance": (0.1, 0.15, 0.2),
    "threshold_ratio": (0.2, 0.3, 0.4),
    "min_improvement": (0.03, 0.1, 0.2),
    "probe_scale": (0.15, 0.3, 0.5),
    "initial_threshold": (1.5, 3.0, 6.0),
}
DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(lp.reconstruct_image).parameters.items()
}


def load_training_images() -> list[Array]:
    with gzip.open(Path(matplotlib.get_data_path(), "sample_data", "s1045.ima.gz")) as file:
        mri_slice = np.frombuffer(file.read(), ">u2").reshape(256, 256)
    images = [
        mri_slice[60:156, 50:146],
        skimage.data.camera()[50:300, 100:350],
        skimage.data.shepp_logan_phantom(),
        mri_slice[24:232, 24:232],
        skimage.data.astronaut()[:256, 100:356, 1],
        skimage.data.coins()[:200, :200],
        skimage.data.camera()[100:132, 220:252],  # enlarged, so it has no fine detail
        skimage.data.brick()[:128, :128],
        skimage.data.chelsea()[:, 70:370, 1],
    ]
    return [skimage.transform.resize(image / image.max(), SHAPE) for image in images]


def make_cases() -> list[tuple[Problem, Array]]:
    images = cycle(load_training_images())
    cases: list[tuple[Problem, Array]] = []
    for operator in make_operators(SHAPE).values():
        for snr_db in SNRS_DB:
            truth, y = simulate_measurements(operator, next(images), snr_db, seed=len(cases))
            cases.append((Problem(operator, y, SHAPE, False, math.inf), truth))
    return cases


def score_settings(settings: Settings, cases: list[tuple[Problem, Array]]) -> float:
    scores = []
    for problem, truth in cases:
        solver = Solver(problem, DEFAULTS["wavelet"], settings)
        iterates = solver.iterate(None, DEFAULTS["p"], 1.0, DEFAULTS["tol"])
        numbered = enumerate(islice(iterates, MAX_ITER), start=1)
        iteration_count, final_step = deque(numbered, maxlen=1).pop()
        psnr = min(compute_psnr(truth, problem.restore_image(final_step.x)), MAX_PSNR)
        scores.append(psnr - DB_PER_DOUBLING * math.log2(iteration_count))
    return float(np.mean(scores))


def main() -> None:
    cases = make_cases()
    settings = Settings(**{name: values[1] for name, values in CANDIDATES.items()})
    scores: dict[Settings, float] = {}
    for name, values in 2 * list(CANDIDATES.items()):
        candidates = [replace(settings, **{name: value}) for value in values]
        scores |= {
            candidate: score_settings(candidate, cases)
            for candidate in candidates
            if candidate not in scores
        }
        settings = max(candidates, key=scores.__getitem__)
        print(name, values, [round(scores[candidate], 2) for candidate in candidates], flush=True)
    print(settings)


if __name__ == "__main__":
    main()
