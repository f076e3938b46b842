"""Answer validators for lesson 14."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def ranks(answer: tuple[int, int]) -> str:
    rank_3d, rank_planar = answer
    require_close(
        rank_3d,
        12,
        (16, "16 would be right before centring, which removes each frame's translation."),
        (8, "Each frame spans 2 dimensions, but as the head turns a shape's frames span more."),
        (3, "3 is for one shape. Each further shape adds dimensions of its own."),
        hint="For the solid head: how many rows has each shape's matrix S?",
    )
    require_close(
        rank_planar,
        8,
        (12, "The first is right. A flat drawing has no depth row in S."),
        (2, "The first is right. 2 is for one drawing, and there are four."),
        hint="The first is right. How many rows has S if the shape is flat?",
    )
    return "The number of frames never entered: more frames add rows, but no rank."


def same_plane(similarity_function: Callable[[ArrayLike, ArrayLike], float]) -> str:
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 8, 2))

    def compute_similarity(a: ArrayLike, b: ArrayLike, *, center: bool = True) -> float:
        frames = np.array([a, b])
        if center:
            frames -= frames.mean(axis=1, keepdims=True)
        basis_a, basis_b = np.linalg.qr(frames).Q
        return float(np.sum((basis_a.T @ basis_b) ** 2) / 2)

    second_frame_by_case = {
        "a frame and its affine image": a @ [[2, 1], [0, -1]] + 5,
        "two unrelated frames": b,
    }
    for case, second_frame in second_frame_by_case.items():
        expected = compute_similarity(a, second_frame)
        require_close(
            similarity_function(a, second_frame),
            expected,
            (2 * expected, "That is the sum of the two squared cosines. Take their mean."),
            (
                compute_similarity(a, second_frame, center=False),
                "A shift changes your answer. Centre each frame first.",
            ),
            (np.sqrt(expected / 2), "That is half the norm. Square the norm first."),
            (expected**2, "You squared it once more, as the affinity does. Stop one step earlier."),
            case=f"For {case}",
        )
    return "It is 1 for any affine image of a frame: that is why it is invariant to camera shake."


def count_rooms(estimate_n_clusters: Callable[[ArrayLike], int]) -> str:
    for cluster_sizes in ([12, 3, 4], [4, 4], [2, 3, 14, 3]):
        labels = np.random.default_rng(0).permutation(
            np.repeat(np.arange(len(cluster_sizes)), cluster_sizes)
        )
        affinity = np.where(labels[:, None] == labels, 1.0, 0.01)
        expected = len(cluster_sizes)
        require_close(
            estimate_n_clusters(affinity),
            expected,
            (
                expected - 1,
                "One too few: the eigengap at index 0 already has one eigenvalue before it.",
            ),
            (
                1,
                "The eigenvalues of C measure the blocks' sizes. Divide each row by its sum first.",
            ),
            (len(labels) - expected, "Sort the eigenvalues in descending order."),
            case=f"For shuffled blocks of {cluster_sizes} frames",
        )
    return "Dividing by the row sums gives every block an eigenvalue near 1, however small it is."


def assign_tracks(assign: Callable[[ArrayLike, ArrayLike], ArrayLike]) -> str:
    rng = np.random.default_rng(0)
    true_labels = np.arange(120) % 3
    motions = rng.normal(size=(3, 3, 5))
    offsets = 3 * rng.normal(size=(3, 5))
    X = np.einsum("ni,nij->nj", 3 * rng.normal(size=(120, 3)), motions[true_labels])
    X += offsets[true_labels] + rng.normal(0, 0.3, X.shape)
    initial_labels = np.where(np.arange(120) < 6, (true_labels + 1) % 3, true_labels)

    def assign_to_subspaces(n_axes: int = 3, *, center: bool = True) -> ArrayLike:
        residuals = []
        for body in range(3):
            centered = X - X[initial_labels == body].mean(axis=0) if center else X
            complement_basis = np.linalg.svd(centered[initial_labels == body]).Vh[n_axes:]
            residuals.append(np.linalg.norm(centered @ complement_basis.T, axis=1))
        return np.asarray(np.argmin(residuals, axis=0))

    require_close(
        assign(X, initial_labels),
        assign_to_subspaces(),
        (
            initial_labels,
            "These are the labels that you were given. Some tracks should change body.",
        ),
        (
            assign_to_subspaces(0),
            "That is the nearest mean, as in k-means. A body is a subspace through it.",
        ),
        (assign_to_subspaces(2), "You gave each body two dimensions. A 3-D body has three."),
        (assign_to_subspaces(4), "You gave each body four dimensions. Once centred, it has three."),
        (
            assign_to_subspaces(center=False),
            "A body's subspace passes through its mean, not through zero.",
        ),
        hint="Fit each body to its own tracks, then measure every track against that fit.",
    )
    return "Repeat this until no label changes, and you have the K-subspaces algorithm."
