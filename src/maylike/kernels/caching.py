"""Where compiled kernels are kept between runs."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import config
from numba.core.caching import FunctionCache


class KernelCache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, signature: Any, target: Any) -> tuple[Any, ...]:
        # Numba watches only a kernel's own file, and pip leaves the cache behind. So after an
        # upgrade, a kernel would still run the old release's helpers.
        return (*super()._index_key(signature, target), *_installed_files())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk costs only the next start's time.
        with suppress(OSError):
            super().save_overload(signature, compiled)


def cache_for(function: Callable[..., Any]) -> KernelCache:
    """In the first of Numba's usual places that is writable, or else in a temporary folder."""
    try:
        return KernelCache(function)
    except RuntimeError:
        config.CACHE_DIR = str(_private_folder())
        return KernelCache(function)


@cache
def _installed_files() -> list[str]:
    """A digest of the installer's list of our files and their checksums. A checkout has none."""
    records = Path(__file__).parents[2].glob("maylike-*.dist-info/RECORD")
    return sorted(hashlib.sha256(record.read_bytes()).hexdigest() for record in records)


def _private_folder() -> Path:
    """Cached kernels are code that we run, so nobody else may be able to write there."""
    folder = Path(tempfile.gettempdir(), f"maylike-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise PermissionError(f"{folder} is not private")
    return folder
