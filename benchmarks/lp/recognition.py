"""Face recognition."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.harness import Row, format_against_goal
from sparsekit import datasets, lp

_GOALS = {"Clean": 0.96, "70% noise": 0.9}


def evaluate_face_recognition() -> Iterator[Row]:
    """Recognition on Extended Yale B.

    Raw 32 × 32 pixels, about 32 training images per subject, and 600 test images. Corrupted pixels
    are uniform noise from 0 to 255. The classifier's thresholds were tuned on another split of the
    same images.
    """
    faces, labels = datasets.fetch_yale_faces()
    train_faces, test_faces, train_labels, test_labels = train_test_split(
        faces, labels, train_size=38 * 32, test_size=600, stratify=labels, random_state=74
    )
    test_sets = {
        "Clean": test_faces,
        "70% noise": datasets.damage_images(test_faces, 0.7, random_state=74),
        "40% occlusion": datasets.damage_images(test_faces, 0.4, kind="block", random_state=74),
    }
    models = {"Nearest neighbour, cosine distance": KNeighborsClassifier(1, metric="cosine")}
    for p, q in [(1, None), (0.5, None), (1, 1), (0.5, 0.5), (1, 0.5)]:
        name = f"SRC, p = {p}" + ("" if q is None else f", q = {q}")
        models[name] = lp.SparseRepresentationClassifier(p, q)
    for name, model in models.items():
        model.fit(train_faces.reshape(-1, 1024), train_labels)
        row = {"Method": name}
        for condition, images in test_sets.items():
            accuracy = float(np.mean(model.predict(images.reshape(-1, 1024)) == test_labels))
            row[condition] = f"{accuracy:.1%}"
            if name == "SRC, p = 1, q = 0.5" and condition in _GOALS:
                row[condition] = format_against_goal(
                    row[condition], f"{_GOALS[condition]:.0%}", accuracy >= _GOALS[condition]
                )
        yield row
