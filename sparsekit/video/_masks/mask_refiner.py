"""Full-resolution refinement of a mask that was computed on downsampled cells."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sparsekit._image.blocks import BytesOrFloats, split_by_dtype
from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Bools, Bytes, Floats, Floats32, Ints
from sparsekit.video._background.planes import f32, u64

_TEXTURE_REFRESH_FRAMES = 32  # period of the round-robin texture update
_NEIGHBOURHOOD_SIZE = 3 * 3
_MIN_RESIDUAL_RATIO = 1 / 3  # of a foreground boundary pixel to the largest neighbouring cell


class MaskRefiner:
    """The background's high-frequency texture: each pixel minus the mean of its cell."""

    def __init__(self, shape: tuple[int, ...], cell_size: int) -> None:
        self._cell_size = cell_size
        self._n_frames = 0
        self.texture = np.zeros(shape, np.float32)

    def refine_mask(
        self,
        frame: NDArray[Any],
        scale: float,
        y: Floats32,
        b: Floats32,
        cell_mask: Bools,
        shift: Floats,
    ) -> Bools:
        """Return the pixel mask for ``cell_mask``, and update the texture outside it.

        ``shift`` is the frame's translation from the planes y and b, in cells.
        """
        cell_size = self._cell_size
        padded = np.pad(cell_mask.view(np.uint8), 1, "edge")
        vertical_sums = padded[:-2] + padded[1:-1] + padded[2:]
        foreground_counts = vertical_sums[:, :-2] + vertical_sums[:, 1:-1] + vertical_sums[:, 2:]
        period = _TEXTURE_REFRESH_FRAMES if self._n_frames else 1
        is_selected = foreground_counts > 0
        is_selected[self._n_frames % period :: period] = True
        cells = np.flatnonzero(is_selected)
        offset = round(cell_size * shift[0]), round(cell_size * shift[1])
        mask = np.zeros(frame.shape[:2], np.bool_)
        _refine_cells(
            split_by_dtype(frame.ravel()),
            1 / scale,
            y,
            b,
            cell_size,
            offset,
            foreground_counts,
            cells,
            self.texture,
            mask,
        )
        # Replicate the mask into the margins that no cell covers.
        for oriented_mask, start, n_cells in zip(
            (mask, mask.T), offset, cell_mask.shape, strict=True
        ):
            stop = min(start + cell_size * n_cells, len(oriented_mask))
            oriented_mask[stop:] = oriented_mask[stop - 1]
            oriented_mask[: max(start, 0)] = oriented_mask[max(start, 0)]
        self._n_frames += 1
        return mask

    def upsample(self, image: NDArray[Any]) -> NDArray[Any]:
        """Upsample an image of cells to the frame size, by nearest neighbour."""
        for axis in (0, 1):
            cells = np.arange(self.texture.shape[axis]) // self._cell_size
            image = image.take(cells, axis, mode="clip")
        return image

    def export_state(self) -> FlatState:
        return {"n_frames": self._n_frames, "texture": self.texture}

    @classmethod
    def from_state(cls, state: FlatState, cell_size: int) -> Self:
        self = cls(state["texture"].shape, cell_size)
        self._n_frames = state["n_frames"]
        self.texture = state["texture"]
        return self


@jit_compile
def _refine_cells(
    frame: BytesOrFloats,
    inverse_scale: float,
    y: Floats32,
    b: Floats32,
    size: int,
    offset: tuple[int, int],
    foreground_counts: Bytes,
    cells: Ints,
    texture: Floats32,
    mask: Bools,
) -> None:
    """Classify the pixels of foreground ``cells``, and update the texture of background ones.

    ``frame`` is flattened. ``foreground_counts`` is over the 3x3 neighbourhood of each cell.
    """
    height, width, n_channels = texture.shape
    dv, du = offset
    as_bytes, as_floats = frame
    texture_values, labels = texture.ravel(), mask.ravel()
    stride = u64(n_channels)
    green, blue = u64(n_channels // 2), u64(n_channels - 1)  # offsets, which are 0 for grey
    for cell in cells:
        row, column = divmod(cell, foreground_counts.shape[1])
        foreground_count = foreground_counts[row, column]
        is_interior = foreground_count == _NEIGHBOURHOOD_SIZE
        threshold = 0.0
        if foreground_count and not is_interior:
            threshold = _MIN_RESIDUAL_RATIO**2 * _compute_max_squared_residual(y, b, row, column)
        means = b if foreground_count else y
        m_r, m_g, m_b = means[0, row, column], means[1, row, column], means[2, row, column]
        left, right = max(column * size, -du), min((column + 1) * size, width - du)
        for v in range(max(row * size, -dv), min((row + 1) * size, height - dv)):
            for u in range(left, right):
                pixel = u64((v + dv) * width + u + du)
                if is_interior:
                    labels[pixel] = True
                    continue
                i, j = stride * pixel, stride * u64(v * width + u)
                if as_bytes.size:
                    colour = (
                        float(as_bytes[i]),
                        float(as_bytes[i + green]),
                        float(as_bytes[i + blue]),
                    )
                else:
                    colour = as_floats[i], as_floats[i + green], as_floats[i + blue]
                e_r = f32(inverse_scale * colour[0]) - m_r
                e_g = f32(inverse_scale * colour[1]) - m_g
                e_b = f32(inverse_scale * colour[2]) - m_b
                if foreground_count:
                    e_r -= texture_values[j]
                    e_g -= texture_values[j + green]
                    e_b -= texture_values[j + blue]
                    labels[pixel] = e_r * e_r + e_g * e_g + e_b * e_b >= threshold
                else:
                    texture_values[j], texture_values[j + green], texture_values[j + blue] = (
                        e_r,
                        e_g,
                        e_b,
                    )


@jit_inline
def _compute_max_squared_residual(y: Floats32, b: Floats32, row: int, column: int) -> Any:
    maximum = f32(0)
    for v in range(max(row - 1, 0), min(row + 2, y.shape[1])):
        for u in range(max(column - 1, 0), min(column + 2, y.shape[2])):
            squared_residual = f32(0)
            for c in range(3):
                residual = y[c, u64(v), u64(u)] - b[c, u64(v), u64(u)]
                squared_residual += residual * residual
            maximum = max(maximum, squared_residual)
    return maximum
