"""A file's bytes as they come: unpacked, as UTF-8, and cut at the ends of lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from maylike.errors import InputError
from maylike.reading.limits import LONGEST_LINE, check_expansion, check_whole

# Bytes read at a time. It is less than the longest line, so none can hide within a chunk.
CHUNK = 2**20
# Bytes scanned at a time: few enough to stay in the processor's cache.
STRETCH = 2**18
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
)


class Block(NamedTuple):
    """Text in UTF-8, with the number of its first line and its count of line feeds."""

    line: int
    data: bytes
    feeds: int


@contextmanager
def opening(name: str) -> Iterator[None]:
    """Around the reading of a file that may be damaged."""
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{name}: cannot open the file: {reason}.\n"
            "Check that it is complete and readable, and that its name ends as its format does."
        ) from None


def _unzip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if len(names) != 1:
        raise ValueError(f"the archive holds {len(names)} files, not one")
    return archive.open(names[0])


UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
    ".zst": zstd.open,
}


def read_chunks(path: Path, size: int = CHUNK, *, is_held: bool = False) -> Iterator[bytes]:
    """`is_held` says that all of the file will be in memory at once."""
    name = str(path)
    unpack = UNPACKERS.get(path.suffix.lower())
    if unpack is _unzip:
        check_archive(path, is_held=is_held)
    with opening(name), path.open("rb") as file, unpack(file) if unpack else file as stream:
        if is_held:
            check_whole(path.stat().st_size, name)
        total = 0
        while chunk := stream.read(size):
            total += len(chunk)
            if unpack and file.seekable():
                check_expansion(total, file.tell(), name)
            if is_held:
                check_whole(total, name)
            yield chunk


def check_archive(path: Path, *, is_held: bool) -> None:
    """By the sizes that a zip file declares. Other faults are for its reader to word."""
    try:
        size = path.stat().st_size
        with zipfile.ZipFile(path) as archive:
            total = sum(member.file_size for member in archive.infolist())
    except OSError:
        return
    except zipfile.BadZipFile:
        total = size
    check_expansion(total, size, str(path))
    if is_held:
        check_whole(total, str(path))


def decoded(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[Block]:
    """The text, with no byte-order mark, and with every kind of line end as a line feed."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, is_start = 1, True
    for chunk in chain(chunks, [b""]):
        try:
            data = decoder.decode(chunk, final=not chunk).encode()
        except UnicodeError as error:
            line += getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{name}, line {line}: the text is not {encoding}.\n"
                "Save the file as UTF-8, or name its encoding, as in --encoding cp1252, gbk or "
                'utf-16 (encoding = "cp1252" under [data] in the config).'
            ) from None
        if is_start and data:
            data, is_start = data.removeprefix(codecs.BOM_UTF8), False
        block = Block(line, data, count_of(b"\n", data))
        line += block.feeds
        yield block


def count_of(mark: bytes, data: bytes) -> int:
    """Several times as fast as `data.count`, and other threads run meanwhile."""
    codes = np.frombuffer(data, np.uint8)
    stretches = (codes[start : start + STRETCH] for start in range(0, len(codes), STRETCH))
    return sum(int(np.count_nonzero(stretch == mark[0])) for stretch in stretches)


def whole_lines(text: Iterable[Block], name: str, size: int) -> Iterator[Block]:
    """Blocks of about `size` bytes. Each ends in a line feed."""
    waiting: list[bytes | memoryview] = []
    line, feeds, held, unended = 1, 0, 0, 0
    for first_line, data, more in text:
        if unended + (data.find(b"\n") if more else len(data)) > LONGEST_LINE:
            raise InputError(
                f"{name}, line {first_line}: the line is longer than {LONGEST_LINE // 10**6} MB, "
                "which is the limit.\nCheck that the file is a table, with a row on each line."
            )
        end = data.rfind(b"\n") + 1
        unended = len(data) - end + (0 if more else unended)
        feeds += more
        held += len(data)
        if held < size or not more:
            waiting.append(data)
            continue
        block = Block(line, b"".join([*waiting, memoryview(data)[:end]]), feeds)
        waiting = [data[end:]]
        line, feeds, held = line + feeds, 0, unended
        yield block
    if held:
        yield Block(line, b"".join([*waiting, b"\n" if unended else b""]), feeds + bool(unended))
