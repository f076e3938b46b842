"""The public image functions, since a lazy-loading stub can only import from its own package."""

from sparsekit._image.scaling import as_unit_image
from sparsekit._io.images.reading import read_image
from sparsekit._io.images.writing import write_image

__all__ = ["as_unit_image", "read_image", "write_image"]
