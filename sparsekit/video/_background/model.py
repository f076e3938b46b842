"""Background subtraction for a fixed camera."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from sparsekit._io.video.frames import validate_frame
from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.nmf import IncrementalNMF
from sparsekit.storage import export_fitted_state, import_fitted_state, register_estimator
from sparsekit.video._background.tiled_model import TiledModel

_PLAIN_THRESHOLD = 0.2  # of the frame's mean brightness
_MAX_CELLS = 2**17  # about 480x270; a larger model does not fit in the CPU cache


@register_estimator
@dataclass(eq=False, repr=False)
class BackgroundModel(BaseEstimator):
    """Background subtraction by robust per-tile incremental NMF, with Potts smoothing of the mask.

    The default fits each 32x32 tile by IRLS, models each pixel's residual by a Student t
    distribution with a running scatter matrix, and smooths the mask by mean field. It compensates
    for camera vibration, sensor gain, and global changes of tone and colour, including clipping.
    ``BackgroundModel(method="plain")`` is the published model: one incremental NMF of the frame.

    The default excludes foreground pixels from the update, needs no object-free frame for
    initialization, and converges in about 30 frames. It downsamples a large frame to square cells
    and refines the mask boundary at full resolution. Every result has the size of the frames.

    Parameters
    ----------
    n_components : int
        The rank: the number of basis images, such as illumination conditions.
    method : "robust" or "plain"
        "plain" updates from every pixel and applies a fixed threshold to the residual.
    forgetting : float in [0, 1]
        The forgetting factor. The background adapts within about ``1 / forgetting`` frames.
    threshold : float above 0
        A multiplier of the detection threshold on the squared residual.
    patience : int
        The stationary timeout: the number of frames, to within 25%, after which a stopped object
        is absorbed into the background. Ghosts are absorbed sooner. "plain" ignores it.
    cell_size : int, optional
        The downsampling factor. The default is the smallest that gives at most about 480x270
        cells: 4 for 1080p. A low-contrast object must span four cells. "plain" ignores it.
    max_memory : float
        Memory limit in bytes. The model takes about 140 bytes per cell and 20 per pixel.

    Attributes
    ----------
    background_, difference_ : (H, W) or (H, W, 3) arrays on the scale of the frames
        The background estimate and the residual. Their sum is the last frame.
    surprise_ : (H, W) array
        The foreground score before smoothing: the squared Mahalanobis distance (for "plain", the
        squared residual) divided by the detection threshold.
    n_frames_ : int
        The number of frames processed.

    References
    ----------
    Bucak, Gunsel and Gursoy, 2007, for the plain model; the rest is ours. Taught in lesson 11.

    Examples
    --------
    >>> scene = np.random.default_rng(0).uniform(50, 150, (40, 60))
    >>> model = BackgroundModel()
    >>> any(model.apply(gain * scene).any() for gain in [1] * 20 + [0.5] * 5)
    False
    >>> scene[10:20, 30:40] = 255
    >>> model.apply(scene)[15, [15, 35]]
    array([False,  True])
    """

    n_components: int = 2
    _: KW_ONLY
    method: Literal["robust", "plain"] = "robust"
    forgetting: float = 0.04
    threshold: float = 1.0
    patience: int = 50
    cell_size: int | None = None
    max_memory: float = DEFAULT_MAX_MEMORY

    n_frames_ = 0

    def apply(self, frame: ArrayLike) -> Bools:
        """Update the model with the next frame, and return its foreground mask.

        Parameters
        ----------
        frame : array (H, W), (H, W, 3) or (H, W, 4)
            Non-negative, on any scale, and of the same shape as the previous frames. An invalid
            frame leaves the model unchanged.

        Returns
        -------
        bool array (H, W)
            True on the foreground. A black frame has none.
        """
        shape = self._frame.shape if self.n_frames_ else None
        pixels = validate_frame(frame, "frame", shape, non_negative=True)
        forgetting = as_number(self.forgetting, "forgetting", 0, 1)
        threshold = as_number(self.threshold, "threshold", 1e-6, 1e6)
        timeout = as_count(self.patience, "patience")
        dtype = np.uint8 if pixels.dtype == np.uint8 else np.float64
        is_black = not (pixels[len(pixels) // 2].any() or pixels.any())
        if not self.n_frames_ or self._model is None:
            self._model: Any = self._create_model(pixels, is_black)
        if not self.n_frames_ or self._frame.dtype != dtype:
            self._frame: NDArray[Any] = np.empty(pixels.shape, dtype)
        self._frame[:] = pixels  # reuse the buffer: allocation would take a third of the time
        self.n_frames_ += 1
        if is_black:
            return np.zeros(pixels.shape[:2], np.bool_)
        return np.asarray(self._model.apply(self._frame, forgetting, threshold, timeout))

    @property
    def background_(self) -> Floats:
        """The background estimate for the last frame."""
        frame = self._get_last_frame()
        return np.asarray(self._model.compute_background(frame.shape) if frame.any() else frame)

    @property
    def difference_(self) -> Floats:
        """The last frame minus its background."""
        return self._get_last_frame() - self.background_

    @property
    def surprise_(self) -> Floats:
        """The foreground score of each pixel of the last frame."""
        frame = self._get_last_frame()
        return np.array(self._model.score if frame.any() else np.zeros(frame.shape[:2]))

    def _create_model(
        self, pixels: NDArray[Any], is_black: bool
    ) -> TiledModel | _PlainModel | None:
        rank = as_count(self.n_components, "n_components", high=64)
        height, width, _ = pixels.shape
        if self.cell_size is None:
            cell_size = math.ceil(math.sqrt(height * width / _MAX_CELLS))
        else:
            cell_size = as_count(self.cell_size, "cell_size")
        is_plain = as_option(self.method, "method", ("robust", "plain")) == "plain"
        cell_size = 1 if is_plain else min(cell_size, height, width)
        n_bytes = height * width / cell_size**2 * 24 * (4 + rank)
        if cell_size > 1:
            n_bytes += 8 * pixels.size
        require_memory(n_bytes, self.max_memory, "use smaller frames")
        if is_black:
            return None
        if is_plain:
            return _PlainModel(rank)
        scale = float(pixels.max())
        # A mostly black frame after black frames is an object on a black background.
        if self.n_frames_ and np.count_nonzero(pixels) < pixels.size / 4:
            return TiledModel(np.zeros_like(pixels), scale, rank, self.n_frames_, cell_size)
        return TiledModel(pixels, scale, rank, 0, cell_size)

    def _get_last_frame(self) -> Floats:
        if not self.n_frames_:
            raise NotFittedError("BackgroundModel has processed 0 frames; call apply first")
        return np.array(self._frame[..., 0] if self._frame.shape[2] == 1 else self._frame, float)

    _private_attributes = ("_frame", "_model")

    def _export_state(self) -> FlatState:
        state = {"last_frame": self._frame}
        if self._model is not None:
            prefix = "plain" if isinstance(self._model, _PlainModel) else "robust"
            state |= add_prefix(prefix, self._model.export_state())
        return state

    def _import_state(self, state: FlatState) -> None:
        self._frame = state["last_frame"]
        self._model = None  # until a frame is not black
        if robust_state := select_prefix("robust", state):
            self._model = TiledModel.from_state(robust_state)
        elif plain_state := select_prefix("plain", state):
            self._model = _PlainModel.from_state(plain_state)


def sample_background(model: BackgroundModel, pixels: Ints) -> Floats:
    """Return the colours of ``model.background_`` at flat indices, without computing all of it."""
    return np.asarray(model._model.sample_background(pixels, model._frame.shape))


class _PlainModel:
    """One incremental NMF of the whole frame."""

    def __init__(self, rank: int) -> None:
        self._nmf = IncrementalNMF(rank)

    def apply(self, frame: NDArray[Any], forgetting: float, threshold: float, _: int) -> Bools:
        self._nmf.forgetting = forgetting
        self._nmf.partial_fit(frame.reshape(1, -1))
        self._background = (self._nmf.codes_ @ self._nmf.components_).reshape(frame.shape)
        # The lower bound keeps the threshold above the noise in a dark scene.
        level = max(float(self._background.mean()), float(frame.max()) / 4)
        normalized_residual = (frame - self._background) / (
            _PLAIN_THRESHOLD * level * threshold**0.5
        )
        self.score = (
            np.einsum("ijc,ijc->ij", normalized_residual, normalized_residual) / frame.shape[2]
        )
        return np.asarray(self.score > 1)

    def compute_background(self, shape: tuple[int, ...]) -> Floats:
        return np.array(self._background).reshape(shape)

    def sample_background(self, pixels: Ints, shape: tuple[int, ...]) -> Floats:
        return np.asarray(self._background.reshape(-1, shape[2])[pixels])

    def export_state(self) -> FlatState:
        nmf_state = add_prefix("nmf", export_fitted_state(self._nmf))
        return {"background": self._background, "score": self.score, **nmf_state}

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls(rank=state["nmf/codes_"].shape[1])
        import_fitted_state(self._nmf, select_prefix("nmf", state))
        self._background = state["background"]
        self.score = state["score"]
        return self
