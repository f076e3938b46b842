"""Paths of the sample images that scikit-image installs."""

from functools import cache
from importlib import metadata
from pathlib import Path

from sparsekit._shared.validation import as_option

_IMAGE_SUFFIXES = (".gif", ".jpg", ".png", ".tif")


def get_image_path(name: str = "coffee.png") -> Path:
    """Return the path of a sample image that is installed with scikit-image.

    The lessons use it wherever you would give the path of your own image. It never downloads.

    Parameters
    ----------
    name : str
        The file name, such as "camera.png", "chelsea.png", "coins.png" or "rocket.jpg".

    Returns
    -------
    Path
        The file, for ``read_image``.

    Examples
    --------
    >>> get_image_path("rocket.jpg").is_file()
    True
    """
    paths = _list_sample_images()
    return paths[as_option(name, "name", paths)]


@cache
def _list_sample_images() -> dict[str, Path]:
    # The directory differs between scikit-image releases, so read the installation's manifest.
    return {
        file.name: Path(file.locate())
        for file in metadata.files("scikit-image") or ()
        if file.parent.name == "data" and file.suffix in _IMAGE_SUFFIXES
    }
