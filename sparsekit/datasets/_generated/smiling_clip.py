"""A synthetic video of a non-rigidly warped face, for point tracking."""

import numpy as np
from scipy.ndimage import map_coordinates
from skimage import color, data

from sparsekit._shared.types import Bools, Floats, Ints, Seed
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_generator, require_memory

_FRAME_SIZE = 128
_FACE_CENTER = 225 + 122j  # in scikit-image's astronaut, as x + iy
_EXPRESSION_FRAMES = 12
_NOISE_STD = 0.005
_WARP_BANDWIDTH = 300  # of the Gaussian radial basis functions, in squared pixels
# Control point -> displacement, for the corners of the mouth, the chin and the eyebrows.
_SMILE_DISPLACEMENTS = {
    -22 + 20j: -4 - 5j,
    19 + 22j: 4 - 5j,
    -2 + 38j: 3j,
    -21 - 30j: -3j,
    22 - 28j: -3j,
}


def make_smiling_clip(
    n_frames: int = 72, *, random_state: Seed = None, max_memory: float = DEFAULT_MAX_MEMORY
) -> tuple[Floats, Ints, Bools]:
    """Generate a video of a face that alternates between two expressions, with camera motion.

    Parameters
    ----------
    n_frames : int
        The number of frames.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    frames : (n_frames, 128, 128) array
        Greyscale frames in [0, 1], with Gaussian noise.
    smiling : (n_frames,) int array
        Either 0 or 1, changing every 12 frames.
    face : (128, 128) bool array
        The mask of the face in the first frame.

    Examples
    --------
    >>> make_smiling_clip(3, random_state=0)[0].shape
    (3, 128, 128)
    """
    n_frames = as_count(n_frames, "n_frames")
    require_memory(16 * n_frames * _FRAME_SIZE**2, max_memory, "lower n_frames")
    smiling = np.arange(n_frames) // _EXPRESSION_FRAMES % 2
    image = color.rgb2gray(data.astronaut())
    axis = np.arange(_FRAME_SIZE) - _FRAME_SIZE / 2
    pixels = axis + 1j * axis[:, None]
    frames = []
    for t, smile in enumerate(smiling):
        similarity = np.exp(0.08 * np.sin(0.23 * t) + 0.2j * np.sin(0.17 * t))
        coordinates = pixels * similarity + 7 * np.sin(0.3 * t) + 5j * np.sin(0.11 * t)
        displacement = sum(
            offset * np.exp(-(np.abs(coordinates - control_point) ** 2) / _WARP_BANDWIDTH)
            for control_point, offset in _SMILE_DISPLACEMENTS.items()
        )
        source = _FACE_CENTER + coordinates
        if smile:
            source -= displacement
        frames.append(map_coordinates(image, [source.imag, source.real], order=1))
    noise = as_generator(random_state).normal(scale=_NOISE_STD, size=np.shape(frames))
    face = (pixels.real / 42) ** 2 + (pixels.imag / 52) ** 2 < 1
    return np.clip(frames + noise, 0, 1), smiling, face
