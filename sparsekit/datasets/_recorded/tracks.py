"""Point tracks from real video."""

import numpy as np
from scipy.io import loadmat

from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_option
from sparsekit.datasets._download import (
    BUNDLED_DATA_DIRECTORY,
    locate_file,
    make_github_url,
    read_archive_member,
)

_HOPKINS = (
    "AlexWufan/Robust-Subspace-Segmentation-By-Low-Rank-Representation",
    "6ee4e123af2c847bfc58730b73647c39aab26e0a",
)
_FACES = (
    "ZarijaTrtovic/Grammatical-Facial-Expressions---Classification",
    "1e445b81d541924b7d533253d4ccd5f791ff9034",
)
_FACES_SHA256 = {
    "yn_question": (
        "f6eb138bd47b0122ec75094550424f092ee9c1037a9e13a7d8e9b8975720587c",
        "fb60cafbc6d0c2803022b8bdea75b1570ba45202799b9ae5a99db4e6acc05bf8",
    ),
    "wh_question": (
        "0bf32ce2fdab10309d56ca0d07137ad86e33006f6f305d3210cd42dd9daa90b4",
        "42e05282b81ac2f867fc846e35e7e821af543c812e695f2c8657c33013bf1a1c",
    ),
    "negative": (
        "e68c0165f612ea7637f2146eade81eff6c51becaa5ac5f5616dba58c1f4ca103",
        "c92dad388dea99961d5f82338ec56af3e13ddff95e472f55a6dbd9820d989db8",
    ),
    "doubt_question": (
        "ebbd66bcb8970dea0c775ea95e2bd13d55dd7e87b1382a015a45ccb8b8c62ae6",
        "13d8bd9fe15454d4d51f5a627d9faf20e65d75b8150cbe2abf2b664a6e22936a",
    ),
}


def load_carphone_tracks() -> tuple[Floats, Ints]:
    """Load the bundled tracks of 94 points on a talking face, over 72 frames.

    Returns
    -------
    tracks : (72, 94, 2) array
        Image coordinates in pixels.
    mouth_open : (72,) int array
        Model-labelled: 1 for wide open, 0 for not, -1 for unsure.

    Examples
    --------
    >>> load_carphone_tracks()[0].shape
    (72, 94, 2)
    """
    with np.load(BUNDLED_DATA_DIRECTORY / "carphone_tracks.npz") as file:
        return file["tracks"].astype(np.float64), file["mouth_open"].astype(np.int64)


def fetch_hopkins155(*, more: bool = False) -> dict[str, tuple[Floats, Ints]]:
    """Load 27 sequences of Hopkins155 (Tron and Vidal, 2007), with two or three motions each.

    Parameters
    ----------
    more : bool
        Return 44 other sequences instead, to which no constant of the library was fitted.

    Returns
    -------
    dict
        For each name, the tracks (F, N, 2) in pixels, and each point's motion label.

    Examples
    --------
    >>> fetch_hopkins155()["cars1"][0].shape
    (20, 307, 2)
    """
    directory = "hopkins155-more/" if as_option(more, "more", [False, True]) else "hopkins155/"
    sequences = {}
    for sha256, path in np.loadtxt(BUNDLED_DATA_DIRECTORY / "hopkins155-sha256.txt", str).tolist():
        if not path.startswith(directory):
            continue
        name = path.removeprefix(directory).removesuffix("_truth.mat")
        url = make_github_url(*_HOPKINS, f"data/Hopkins155/{name}/{name}_truth.mat")
        file = loadmat(locate_file(path, url, sha256))
        sequences[name] = file["y"][:2].T.astype(np.float64), file["s"].ravel().astype(np.int64) - 1
    return sequences


def fetch_face_landmarks() -> dict[str, tuple[Floats, Ints]]:
    """Load facial landmarks from four sign language recordings (Freitas, Barbosa and Peres, 2014).

    Returns
    -------
    dict
        For each name, the tracks (F, 100, 2) in pixels, and 1 for each frame in which the authors'
        annotator labelled the expression.

    Examples
    --------
    >>> fetch_face_landmarks()["negative"][0].shape
    (1124, 100, 2)
    """

    def read_lines(file: str, sha256: str) -> list[str]:
        url = make_github_url(*_FACES, f"grammatical_facial_expression/{file}")
        return (
            read_archive_member("face-landmarks/gfe.zip", file, url, sha256).decode().splitlines()
        )

    recordings = {}
    for name, (points_sha256, targets_sha256) in _FACES_SHA256.items():
        table = np.loadtxt(read_lines(f"a_{name}_datapoints.txt", points_sha256), skiprows=1)
        labels = np.loadtxt(read_lines(f"a_{name}_targets.txt", targets_sha256), dtype=np.int64)
        recordings[name] = table[:, 1:].reshape(-1, 100, 3)[..., :2], labels
    return recordings
