"""Names for the array types. Kernels compile once per type, so callers keep to these."""

from typing import Any, TypeAlias

import numpy as np

Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Int32s: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
Int64s: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Uint64s: TypeAlias = np.ndarray[Any, np.dtype[np.uint64]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float32]]
Doubles: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
