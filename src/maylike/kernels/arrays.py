"""Names for the array types. Kernels compile once per type, so callers keep to these."""

from typing import Any

import numpy as np

type Bools = np.ndarray[Any, np.dtype[np.bool_]]
type Int32s = np.ndarray[Any, np.dtype[np.int32]]
type Int64s = np.ndarray[Any, np.dtype[np.int64]]
type Uint64s = np.ndarray[Any, np.dtype[np.uint64]]
type Floats = np.ndarray[Any, np.dtype[np.float32]]
type Doubles = np.ndarray[Any, np.dtype[np.float64]]
type Array = np.ndarray[Any, np.dtype[Any]]
