"""Fit the forgetting exponent of dictionary learning: ``python -m tools.fit_dictionary_learning``.

It minimises the mean log objective on held-out patches, for a short and a long fit to two images.
"""

import numpy as np
import skimage
from sklearn.feature_extraction.image import extract_patches_2d

from sparsekit import lp
from sparsekit.lp._estimators import dictionary_learning

EXPONENTS = (1.0, 4.0, 8.0, 16.0, 32.0, 64.0)


def main() -> None:
    scores = np.zeros(len(EXPONENTS))
    for image, atom_count in [(skimage.data.coins(), 96), (skimage.data.chelsea()[..., 1], 192)]:
        patches = extract_patches_2d(image, (8, 8), max_patches=22_000, random_state=0)
        X = patches.reshape(-1, 64) - patches.mean(axis=(1, 2))[:, None]
        for index, exponent in enumerate(EXPONENTS):
            dictionary_learning.FORGETTING_EXPONENT = exponent
            for max_iter in (30, 150):
                model = lp.DictionaryLearning(atom_count, max_iter=max_iter, random_state=0)
                scores[index] += np.log(-model.fit(X[2000:]).score(X[:2000])) / 4
    print(dict(zip(EXPONENTS, (scores - scores.min()).round(4).tolist(), strict=True)))
    print("FORGETTING_EXPONENT =", EXPONENTS[scores.argmin()])


if __name__ == "__main__":
    main()
