"""The two ways in which we call Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from numba import njit
from numba.core.registry import CPUDispatcher

from maylike.kernels.caching import cache_for

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL. Indexes are not checked."""
    compiled = njit(**_OPTIONS)(function)
    # With no writable cache folder, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        compiled._cache = cache_for(function)
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """A named part of a kernel. It cannot allocate, and so pays for no reference counting."""
    options = {"nopython": True, "forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, _Step(function, targetoptions=_OPTIONS | options))


class _Step(CPUDispatcher):  # type: ignore[misc]
    """Compiled for kernels alone, which takes less time. Python runs its source instead."""

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.py_func(*arguments, **named)
