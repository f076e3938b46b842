"""Dictionary learning."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning

from benchmarks.harness import Row, format_speedup, time_interleaved, time_once
from benchmarks.inverse_problems import Array, sample_patches
from sparsekit import datasets, lp

_LAM = 0.1
_BATCH_SIZE = 256


def _compute_objective(atoms: Array, X: Array) -> float:
    return float(lp.sparse_code(atoms.T, X.T, _LAM, 1).history[-1]) / len(X)


def time_dictionary_learning() -> Iterator[Row]:
    """Dictionary learning.

    8 × 8 patches of eight images of Set12 at p = 1 and λ = 0.1, in mini-batches of 256.
    `MiniBatchDictionaryLearning` makes one pass, with the solver shown. `lp.DictionaryLearning`
    runs until its objective on patches of three other images is as low, checked every 5 batches.
    """
    images = datasets.fetch_grey_images()
    held_out = sample_patches(images[8:], 3000)
    for atom_count, patch_count, solvers in [(100, 10_240, ("lars", "cd")), (256, 25_600, ("cd",))]:
        X = sample_patches(images[:8], patch_count)
        make_model = partial(lp.DictionaryLearning, atom_count, lam=_LAM, random_state=0)
        for solver in solvers:
            baseline = MiniBatchDictionaryLearning(
                atom_count,
                alpha=_LAM,
                fit_algorithm=solver,
                batch_size=_BATCH_SIZE,
                max_iter=1,
                random_state=0,
            )
            baseline_timing = time_once(partial(baseline.fit, X))
            target_objective = _compute_objective(baseline.components_, held_out)
            online_model = make_model()
            for batch in np.split(np.tile(X, (4, 1)), 4 * patch_count // (5 * _BATCH_SIZE)):
                if -online_model.partial_fit(batch).score(held_out) <= target_objective:
                    break
            samples = np.tile(X, (4, 1))[: online_model.n_samples_seen_]
            batches = np.split(samples, online_model.n_iter_ // 5)
            fit_stream = partial(_fit_stream, make_model, batches)
            timing = time_interleaved({"sparsekit": fit_stream})["sparsekit"]
            yield {
                "Atoms": str(atom_count),
                "scikit-learn's solver": solver,
                "scikit-learn": f"{baseline_timing}, objective {target_objective:.5f}",
                "sparsekit": f"{timing}, objective {-timing.result.score(held_out):.5f}",
                "Batches": f"{baseline.n_steps_} and {online_model.n_iter_}",
                "Speed-up": format_speedup(timing, baseline_timing, 3),
            }


def _fit_stream(
    make_model: partial[lp.DictionaryLearning], batches: list[Array]
) -> lp.DictionaryLearning:
    model = make_model()
    for batch in batches:
        model.partial_fit(batch)
    return model
