"""Synthetic Lambertian faces under varying illumination."""

import numpy as np
from scipy import ndimage

from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_generator, require_memory

_SUBJECT_VARIATION = 0.09  # relative standard deviation of each entry of _FEATURES
_LIGHT_SLOPE_STD = 0.8
# Columns: centre x, centre y, radius x, radius y, surface height, relative albedo reduction.
_FEATURES = np.array(
    [
        [0.0, 0.0, 0.95, 1.3, 1.0, 0.0],  # head
        [0.0, 0.1, 0.13, 0.3, 0.22, 0.0],  # nose
        [-0.42, -0.3, 0.2, 0.11, -0.06, 0.7],  # eyes
        [0.42, -0.3, 0.2, 0.11, -0.06, 0.7],
        [-0.42, -0.6, 0.28, 0.07, 0.03, 0.5],  # brows
        [0.42, -0.6, 0.28, 0.07, 0.03, 0.5],
        [0.0, 0.62, 0.33, 0.08, 0.03, 0.6],  # mouth
    ]
)


def make_lit_faces(
    n_people: int = 20,
    n_lights: int = 12,
    size: int = 24,
    *,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Floats, Ints]:
    """Render Lambertian faces under random lighting: ``albedo * max(normal . light, 0)``.

    As with real faces, illumination changes an image more than identity does, and each subject's
    images lie close to a low-dimensional subspace.

    Parameters
    ----------
    n_people : int
        The number of subjects.
    n_lights : int
        The number of images per subject.
    size : int
        The height and width of an image.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    images : array (n_people * n_lights, size, size)
        Intensities in [0, 1], grouped by subject.
    labels : int array
        The subject index of each image.

    Examples
    --------
    >>> images, labels = make_lit_faces(2, 3, random_state=0)
    >>> images.shape, labels
    ((6, 24, 24), array([0, 0, 0, 1, 1, 1]))
    """
    n_people = as_count(n_people, "n_people")
    n_lights = as_count(n_lights, "n_lights")
    size = as_count(size, "size", 2)
    require_memory(
        8 * size**2 * ((2 * n_people + 1) * n_lights + 3 * len(_FEATURES)),
        max_memory,
        "lower n_people, n_lights or size",
    )
    rng = as_generator(random_state)
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    images = []
    for _ in range(n_people):
        features = _FEATURES * rng.normal(1, _SUBJECT_VARIATION, _FEATURES.shape)
        center_x, center_y, radius_x, radius_y, height, absorption = features.T[..., None, None]
        gaussians = np.exp(-(((x - center_x) / radius_x) ** 2) - ((y - center_y) / radius_y) ** 2)
        texture = ndimage.gaussian_filter(rng.standard_normal((size, size)), size / 24)
        albedo = np.clip(0.85 * np.prod(1 - absorption * gaussians, axis=0) + 0.15 * texture, 0, 1)
        gradients = np.gradient(np.sum(height * gaussians, axis=0), 2 / (size - 1))
        normals = np.array([-gradients[0], -gradients[1], np.ones((size, size))])
        light_directions = np.column_stack(
            [rng.normal(0, _LIGHT_SLOPE_STD, (n_lights, 2)), np.ones(n_lights)]
        )
        light_directions /= np.linalg.norm(light_directions, axis=1, keepdims=True)
        shading = np.tensordot(light_directions, normals / np.linalg.norm(normals, axis=0), 1)
        images.append(albedo * np.maximum(shading, 0))
    return np.concatenate(images), np.repeat(np.arange(n_people), n_lights)
