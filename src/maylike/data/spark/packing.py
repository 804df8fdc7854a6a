"""Pickling that gives another process what a saved model would: no caches, and aligned rows."""

import copyreg
import io
import pickle
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numba.extending import is_jitted
from pyspark.cloudpickle import CloudPickler

from maylike.errors import SparkError
from maylike.kernels.arrays import Floats
from maylike.kernels.lanes import LINE, aligned_rows
from maylike.parts import Parts


def pack(value: object) -> bytes:
    file = io.BytesIO()
    _Packer(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def pack_without(value: object, kind: type) -> tuple[bytes, list[Any]]:
    """The value less its instances of `kind`, and those, which `unpack` needs back."""
    file = io.BytesIO()
    packer = _SortingPacker(file, kind)
    packer.dump(value)
    return file.getvalue(), [part for _, part in packer.apart.values()]


def unpack(data: bytes, apart: Sequence[Any] = ()) -> Any:
    try:
        return _Unpacker(data, apart).load()
    except ModuleNotFoundError as error:
        raise SparkError(
            f"Spark's executors cannot import {error.name}.\n"
            "Install it on each, or send it with sparkContext.addPyFile or --py-files."
        ) from None


class _Packer(CloudPickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _reduced_rows(value)
        if isinstance(value, Parts):
            # Work that closes over its `Lessons` holds their shards too, with no use for them.
            return type(None), ()
        if isinstance(value, cached_property):
            # Of a class that is sent whole, as one from a notebook is. Its lock cannot be.
            return cached_property, (value.func,), {"attrname": value.attrname}
        if is_jitted(value) and _is_importable(value):
            # Numba's own way sends the source, which each worker would compile again.
            return value.__qualname__
        if cached := _cached_names(value):
            state = {name: each for name, each in vars(value).items() if name not in cached}
            return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]
        return super().reducer_override(value)


class _SortingPacker(_Packer):
    def __init__(self, file: io.BytesIO, kind: type) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._kind = kind
        # Each instance after its number, by its `id`.
        self.apart: dict[int, tuple[int, Any]] = {}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is not self._kind:
            return None
        return self.apart.setdefault(id(value), (len(self.apart), value))[0]


class _Unpacker(pickle.Unpickler):
    def __init__(self, data: bytes, apart: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self._apart = apart

    def persistent_load(self, number: int) -> Any:
        return self._apart[number]


def _cached_names(value: object) -> list[str]:
    """Caches may be large, or hold what cannot be pickled, such as a search index."""
    return [
        name
        for name in getattr(value, "__dict__", ())
        if isinstance(getattr(type(value), name, None), cached_property)
    ]


def _is_importable(function: Any) -> bool:
    module = None if function.__module__ == "__main__" else sys.modules.get(function.__module__)
    return getattr(module, function.__qualname__, None) is function


def _reduced_rows(array: Any) -> Any:
    is_rows = array.dtype == np.float32 and array.ndim == 2 and array.flags.c_contiguous
    if is_rows and array.size and array.shape[1] % LINE == 0:
        return _aligned, (pickle.PickleBuffer(array), array.shape)
    return NotImplemented


def _aligned(data: bytes, shape: tuple[int, int]) -> Floats:
    rows = aligned_rows(*shape)
    rows[:] = np.frombuffer(data, np.float32).reshape(shape)
    return rows
