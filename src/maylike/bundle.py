"""A model on disk: a folder with a JSON manifest and plain arrays, and nothing that runs.

    model/manifest.json
    model/arrays-<digest>/<checksum>.npy, .arrow

The manifest names its arrays' folder, so replacing that one file swaps the whole model.
"""

import hashlib
import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from maylike.errors import ModelError

Value = TypeVar("Value")

FORMAT = "maylike-model"
VERSION = 1
MANIFEST = "manifest.json"

_ARRAYS = re.compile(r"arrays-[0-9a-f]{16}")
_FILE = re.compile(r"[0-9a-f]{64}\.(npy|arrow)")


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would harm something that is not a model."""
    try:
        if not folder.exists() or (folder.is_dir() and _is_replaceable(folder)):
            nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise ModelError(
                    f"Cannot save the model in {folder}: {nearest} is not a writable folder."
                )
            return
    except OSError as error:
        raise ModelError(f"Cannot save the model in {folder}: {error.strerror}.") from None
    raise ModelError(f"{folder} exists and is not a maylike model. Choose a new or empty folder.")


def write(folder: Path, contents: dict[str, Any]) -> None:
    """Save dataclasses, arrays and frames. Until this returns, an older model stays whole."""
    check_destination(folder)
    is_new = not folder.exists()
    staging = (folder.absolute().parent if is_new else folder) / f".saving-{secrets.token_hex(8)}"
    try:
        arrays = _stage(staging, contents)
        if is_new:
            staging.rename(folder)
        else:
            _swap_in(staging, arrays, folder)
        _flush(staging.parent)
    except OSError as error:
        raise ModelError(f"Cannot save the model in {folder}: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@dataclass(frozen=True)
class Bundle:
    """A folder whose manifest has been checked. Each file is checked as it is opened."""

    folder: Path
    arrays: str
    contents: dict[str, Any]

    @staticmethod
    def open(folder: Path) -> "Bundle":
        if not (folder / MANIFEST).is_file():
            problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise ModelError(f"{folder} is not a model: {problem}. `maylike train` makes one.")
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format"] != FORMAT:
                raise ModelError(f"{folder} is not a maylike model. `maylike train` makes one.")
            if manifest["version"] > VERSION:
                raise ModelError(
                    f"{folder} was saved by a newer maylike, in format {manifest['version']}, and "
                    f"this one reads up to format {VERSION}. Upgrade maylike, or train again."
                )
            if manifest.pop("checksum") != _digest(manifest):
                raise _damaged(folder, f"{MANIFEST} does not match its checksum")
            return Bundle(folder, f"arrays-{_digest(manifest)[:16]}", manifest["contents"])
        except (OSError, ValueError, KeyError, TypeError):
            raise _damaged(folder, f"{MANIFEST} cannot be read") from None

    def reader(self) -> Callable[[Any, type[Value]], Value]:
        """A function that rebuilds a part of `contents` as a given type."""
        opened: dict[str, Any] = {}

        def attach(_: type, name: str) -> Any:
            if name not in opened:
                opened[name] = self._open_file(name)
            return opened[name]

        def read(part: Any, kind: type[Value]) -> Value:
            try:
                return msgspec.convert(part, kind, dec_hook=attach)
            except msgspec.ValidationError as error:
                raise _damaged(self.folder, str(error)) from None

        return read

    def _open_file(self, name: str) -> Any:
        path = self.folder / self.arrays / name
        if not (_FILE.fullmatch(name) and path.is_file()):
            raise _damaged(self.folder, f"{self.arrays}/{name} is missing")
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != path.stem:
                raise _damaged(self.folder, f"{self.arrays}/{name} does not match its checksum")
        if path.suffix == ".npy":
            # Copy-on-write, since Numba would compile every kernel again for read-only arrays.
            return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))
        frame = pl.read_ipc(path.read_bytes())
        return frame.to_series() if frame.columns == [""] else frame


def _damaged(folder: Path, problem: str) -> ModelError:
    return ModelError(f"The model in {folder} is damaged: {problem}. Restore it, or train again.")


def _digest(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _is_replaceable(folder: Path) -> bool:
    """Empty, or a model, even a damaged one."""
    names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    return not names or any(_ARRAYS.fullmatch(name) for name in names)


def _stage(staging: Path, contents: dict[str, Any]) -> str:
    """Write a whole model, and return the name of its arrays' folder."""
    files = staging / "arrays"
    files.mkdir(parents=True)

    def detach(value: Any) -> Any:
        buffer = io.BytesIO()
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            np.save(buffer, value, allow_pickle=False)
        elif isinstance(value, pl.Series | pl.DataFrame):
            frame = value.to_frame("") if isinstance(value, pl.Series) else value
            # The oldest layout has no string views, whose bytes depend on the frame's past.
            frame.rechunk().write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
        else:
            raise ModelError(f"A model cannot hold a {type(value).__name__}: use arrays.")
        suffix = "npy" if isinstance(value, np.ndarray) else "arrow"
        name = f"{hashlib.sha256(buffer.getbuffer()).hexdigest()}.{suffix}"
        if not (files / name).exists():
            _write_durably(files / name, buffer.getbuffer())
        return name

    plain = json.loads(msgspec.json.encode(contents, enc_hook=detach))
    manifest = {"format": FORMAT, "version": VERSION, "contents": plain}
    checksum = _digest(manifest)
    text = json.dumps({"checksum": checksum} | manifest, indent=1, ensure_ascii=False)
    _write_durably(staging / MANIFEST, text.encode())
    _flush(files)
    arrays = files.rename(staging / f"arrays-{checksum[:16]}").name
    _flush(staging)
    return arrays


def _swap_in(staging: Path, arrays: str, folder: Path) -> None:
    older = [path for path in folder.iterdir() if _ARRAYS.fullmatch(path.name)]
    (folder / arrays).mkdir(exist_ok=True)
    for path in (staging / arrays).iterdir():
        path.replace(folder / arrays / path.name)
    _flush(folder / arrays)
    (staging / MANIFEST).replace(folder / MANIFEST)
    _flush(folder)
    for path in older:
        if path.name != arrays:
            shutil.rmtree(path, ignore_errors=True)


def _write_durably(path: Path, data: bytes | memoryview) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _flush(folder: Path) -> None:
    """Make a folder's entries durable. Windows has no way to, and no need."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
