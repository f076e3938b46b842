"""Two short videos bundled with the package."""

from pathlib import Path

from sparsekit._shared.validation import as_option
from sparsekit.datasets._download import BUNDLED_DATA_DIRECTORY


def clip_path(name: str = "square") -> Path:
    """Return the path of a bundled video, for ``video.read_frames``.

    Parameters
    ----------
    name : "square" or "bunny"
        People crossing a square (static camera, 795 frames of 320x240 at 10 frames per second), or
        one shot of Big Buck Bunny (132 frames of 320x180; Blender Foundation, CC BY 3.0).

    Returns
    -------
    Path
        The MP4 file.

    Examples
    --------
    >>> clip_path("bunny").name
    'bunny.mp4'
    """
    return BUNDLED_DATA_DIRECTORY / f"{as_option(name, 'name', ('square', 'bunny'))}.mp4"
