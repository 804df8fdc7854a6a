"""Where compiled kernels are kept between runs, and under what names.

Numba's own cache misses a change to a helper in another file. It also numbers a kernel's variants
as they come, so two processes that compile at once can each be left with the other's code.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from inspect import iscode, isfunction, unwrap
from numbers import Number
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from numba import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

# It holds the options that every kernel is compiled with.
_OPTIONS_FILE = str(Path(__file__).with_name("jit.py"))


class _Packing(CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, compiled: Any) -> Any:
        # Each helper has an environment of Python objects, nearly always empty. To load one,
        # Numba imports its module, and for any of NumPy's functions SciPy's linear algebra too.
        *packed, environments = super().reduce(compiled)
        return *packed, tuple(each for each in environments if each.consts)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Each variant has files of its own, named for all that went into it."""

    _impl_class = _Packing

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._turn_to(signature, context.codegen())
        # Numba's own method first imports all of its compiler, and SciPy's linear algebra with it.
        # Code that is already compiled needs only the runtime.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._turn_to(signature, compiled.codegen)
        # A full disk costs only the next start's time.
        with suppress(OSError):
            super().save_overload(signature, compiled)

    def _turn_to(self, signature: Any, codegen: Any) -> None:
        made_from = [signature, codegen.magic_tuple(), _file_digest(_OPTIONS_FILE)]
        made_from += [*_field_names(signature), *_sources(self._py_func, set())]
        name = f"{self._impl.filename_base}-{_digest(repr(made_from).encode())}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, None)


def cache_for(function: Callable[..., Any]) -> KernelCache:
    """In the first of Numba's usual places that is writable, or else in a temporary folder."""
    try:
        return KernelCache(function)
    except RuntimeError:
        config.CACHE_DIR = str(_private_folder())
        return KernelCache(function)


def _field_names(kinds: Any) -> Iterator[object]:
    """A named tuple's type is printed without them."""
    for kind in kinds:
        yield getattr(kind, "fields", ())
        yield from _field_names(getattr(kind, "types", ()))


def _sources(used: Any, seen: set[Any]) -> Iterator[object]:
    """A constant's value, or a function's file with the sources of all that it names."""
    if isinstance(used, Number | str | np.dtype):
        yield used
    elif isinstance(used, np.ndarray):
        yield used.dtype, used.shape, _digest(used.tobytes())
    elif isinstance(used, tuple):
        yield getattr(used, "_fields", len(used))
        for each in used:
            yield from _sources(each, seen)
    elif isinstance(used, type):
        yield getattr(used, "_fields", used.__name__)
    elif callable(used) and isfunction(function := unwrap(used)) and function not in seen:
        seen.add(function)
        yield _file_digest(function.__code__.co_filename)
        named = [function.__globals__.get(name) for name in _names(function.__code__)]
        yield from _sources((function.__defaults__, *named), seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(iscode, code.co_consts):
        yield from _names(inner)


@cache
def _file_digest(path: str) -> str:
    return _digest(Path(path).read_bytes())


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=8).hexdigest()


def _private_folder() -> Path:
    """Cached kernels are code that we run, so nobody else may be able to write there."""
    folder = Path(tempfile.gettempdir(), f"maylike-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise PermissionError(f"{folder} is not private")
    return folder
