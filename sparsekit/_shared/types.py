"""Type aliases for arrays and random seeds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Floats32 = NDArray[np.float32]
type Numbers = NDArray[Any]  # float64 or complex128
type Ints = NDArray[np.int64]
type Bytes = NDArray[np.uint8]
type Bools = NDArray[np.bool_]
type Seed = int | np.random.Generator | np.random.RandomState | None
