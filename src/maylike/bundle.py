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
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from maylike.errors import ModelError
from maylike.kernels.arrays import Array

FORMAT = "maylike-model"
VERSION = 1
MANIFEST = "manifest.json"

_KIND = "#kind"
_PRIVATE = 0o700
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


def write(folder: Path, contents: object) -> None:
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


def read[Value](folder: Path, kind: type[Value], named: Mapping[type, Iterable[type]]) -> Value:
    """Open what `write` saved. `named` lists the classes that each abstract type may be."""
    arrays, contents = _open_manifest(folder)
    open_file = cache(partial(_open_file, folder, arrays))

    def attach(wanted: type, part: Any) -> Any:
        if wanted not in named:
            opened = open_file(part)
            return opened.to_series() if wanted is pl.Series else opened
        for choice in named[wanted]:
            if getattr(choice, "name", None) == part[_KIND]:
                return msgspec.convert(part, choice, dec_hook=attach)
        raise ModelError(
            f"The model in {folder} needs a class of its own, the {wanted.__name__.lower()} "
            f'"{part[_KIND]}". Open it from Python, with its class defined and, for an expert, '
            "given: maylike.load(folder, experts=[...])."
        )

    try:
        return msgspec.convert(contents, kind, dec_hook=attach)
    except msgspec.ValidationError as error:
        raise _damaged(folder, str(error)) from None


def peek(folder: Path) -> tuple[str, Any]:
    """A name that follows from a saved model's contents, and the contents without their arrays."""
    arrays, contents = _open_manifest(folder)
    return arrays.removeprefix("arrays-")[:12], contents


def _open_manifest(folder: Path) -> tuple[str, Any]:
    """The name of the arrays' folder, and the contents."""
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
        return f"arrays-{_digest(manifest)[:16]}", manifest["contents"]
    except OSError, ValueError, KeyError, TypeError, RecursionError:
        raise _damaged(folder, f"{MANIFEST} cannot be read") from None


def _open_file(folder: Path, arrays: str, name: str) -> Any:
    path = folder / arrays / name
    try:
        if not _FILE.fullmatch(name):
            raise FileNotFoundError
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != path.stem:
                raise _damaged(folder, f"{arrays}/{name} does not match its checksum")
    except FileNotFoundError:
        raise _damaged(folder, f"{arrays}/{name} is missing") from None
    except PermissionError:
        raise ModelError(
            f"Cannot read {path.parent}: a model is private to the account that saved it.\n"
            f"Its owner can share it with a group: chgrp -R GROUP {folder}; chmod -R g+rX {folder}"
        ) from None
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix == ".npy":
        # Copy-on-write, since Numba would compile every kernel again for read-only arrays.
        return np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))
    return pl.read_ipc(path.read_bytes())


def _damaged(folder: Path, problem: str) -> ModelError:
    return ModelError(f"The model in {folder} is damaged: {problem}. Restore it, or train again.")


def _digest(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()


def _is_replaceable(folder: Path) -> bool:
    """Empty, or a model, even a damaged one."""
    names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    return not names or any(_ARRAYS.fullmatch(name) for name in names)


def _plain(value: Any, store: Callable[[Any], str]) -> Any:
    """A value as JSON, in which each array or frame is the name that `store` gave it."""
    if isinstance(value, np.ndarray | pl.Series | pl.DataFrame):
        return store(value)
    if is_dataclass(value):
        kind = {_KIND: name} if (name := getattr(type(value), "name", None)) else {}
        return kind | {
            each.name: _plain(getattr(value, each.name), store) for each in fields(value)
        }
    if isinstance(value, Mapping):
        return {str(key): _plain(each, store) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(each, store) for each in value]
    try:
        return msgspec.to_builtins(value.item() if isinstance(value, np.generic) else value)
    except TypeError:
        raise ModelError(f"A model cannot hold a {type(value).__name__}: use arrays.") from None


def _store(files: Path, value: Array | pl.Series | pl.DataFrame) -> str:
    buffer = io.BytesIO()
    if isinstance(value, np.ndarray):
        np.save(buffer, value, allow_pickle=False)
    else:
        frame = value.to_frame() if isinstance(value, pl.Series) else value
        # The oldest layout has no string views, whose bytes depend on the frame's past.
        frame.rechunk().write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    suffix = "npy" if isinstance(value, np.ndarray) else "arrow"
    name = f"{hashlib.sha256(buffer.getbuffer()).hexdigest()}.{suffix}"
    if not (files / name).exists():
        _write_durably(files / name, buffer.getbuffer())
    return name


def _stage(staging: Path, contents: object) -> str:
    """Write a whole model, and return the name of its arrays' folder."""
    files = staging / "arrays"
    # The arrays hold users' histories.
    files.mkdir(_PRIVATE, parents=True)
    plain = _plain(contents, partial(_store, files))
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
    (folder / arrays).mkdir(_PRIVATE, exist_ok=True)
    if older:
        # Whoever was let in, such as a service's account, can read the new model too.
        before = older[0].stat()
        with suppress(PermissionError):
            # Only root may give a folder away.
            os.chown(folder / arrays, before.st_uid if os.geteuid() == 0 else -1, before.st_gid)
            shutil.copymode(older[0], folder / arrays)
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
