"""A collection that may be too large for memory, and the few things that can be done with it.

Training is written once against `Parts`. One machine walks them, and Spark maps the same
functions over its partitions.
"""

import pickle
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from threading import Lock
from typing import Any

import numpy as np

from maylike.errors import InputError
from maylike.kernels.threads import in_parallel, thread_count
from maylike.progress import Report, silent

type Split[Part, Result] = Callable[[Part], Iterable[tuple[int, Result]]]

# Memory is this many parts' worth at most, however many cores there are.
MOST_AT_ONCE = 4
# A spool moves to disk past this many bytes.
SPOOL_MEMORY = 64 * 2**20


class Parts[Part](ABC):
    """Work may run in another process, or more than once, so it must change nothing."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Part]:
        """Bring the parts here, in order and a few at a time."""

    @abstractmethod
    def first(self) -> Part: ...

    @abstractmethod
    def numbered_map[Result](self, work: Callable[[int, Part], Result]) -> Parts[Result]:
        """As `map`, with each part's number."""

    @abstractmethod
    def stored(self) -> Parts[Part]:
        """The same parts, worked out once for several uses."""

    @abstractmethod
    def regrouped[Result](self, split: Split[Part, Result], count: int) -> Parts[list[Result]]:
        """`count` new parts. Each lists the pieces that `split` gave its number, in order."""

    def map[Result](self, work: Callable[[Part], Result]) -> Parts[Result]:
        """The work may wait until its results are used, and be done again for each use."""
        return self.numbered_map(lambda _, part: work(part))

    def head(self, count: int) -> Parts[Part]:
        """The first `count` parts, or all if there are no more."""
        if count >= len(self):
            return self
        kept = self.numbered_map(lambda number, part: [(number, part)] if number < count else [])
        return kept.regrouped(iter, count).map(lambda pieces: pieces[0])

    def inner(self, report: Report) -> Report:
        """What the work on a part may report its own progress to."""
        return silent

    def watched(self, report: Report) -> Parts[Part]:
        """The same parts. Each that is worked out in this process counts as progress."""
        return self

    def reduce(self, combine: Callable[[Part, Part], Part]) -> Part:
        """`combine` must be associative. Its first argument stands for the earlier parts."""
        return reduce(combine, self)

    def total[Result](self, count: Callable[[Part], Result]) -> Result:
        """The sum of each part's number, array or Counter, or of a tuple of them by position."""
        return self.map(count).reduce(_added)


def _added(one: Any, other: Any) -> Any:
    return tuple(map(_added, one, other, strict=True)) if isinstance(one, tuple) else one + other


@dataclass(frozen=True)
class LocalParts[Part](Parts[Part]):
    """Parts on this machine. A lone part is worked out at once and stays in memory."""

    count: int
    load: Callable[[int], Part]
    threads: int = 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Part]:
        workers = min(thread_count(self.threads), MOST_AT_ONCE)
        return in_parallel(self.load, range(self.count), workers)

    def first(self) -> Part:
        return self.load(0)

    def numbered_map[Result](self, work: Callable[[int, Part], Result]) -> LocalParts[Result]:
        if self.count == 1:
            return held(work(0, self.first()), threads=self.threads)
        return LocalParts(self.count, lambda number: work(number, self.load(number)), self.threads)

    def head(self, count: int) -> LocalParts[Part]:
        return replace(self, count=min(count, self.count))

    def inner(self, report: Report) -> Report:
        return report if self.count == 1 else silent

    def watched(self, report: Report) -> LocalParts[Part]:
        def counted(number: int, part: Part) -> Part:
            report((number + 1) / self.count)
            return part

        return self.numbered_map(counted)

    def stored(self) -> LocalParts[Part]:
        if self.count == 1:
            return self
        return self._regrouped(lambda number, part: [(number, part)], self.count, _only)

    def regrouped[Result](self, split: Split[Part, Result], count: int) -> LocalParts[list[Result]]:
        return self._regrouped(lambda _, part: split(part), count, list)

    def _regrouped(
        self, split: Callable[[int, Part], Iterable[tuple[int, Any]]], count: int, gather: Any
    ) -> LocalParts[Any]:
        spool = Spool()

        def scatter(source: int, part: Part) -> None:
            for number, piece in split(source, part):
                spool.add(number, piece, source)

        list(self.numbered_map(scatter))
        return LocalParts(count, lambda number: gather(spool.pieces(number)), self.threads)


def held[Part](*parts: Part, threads: int = 0) -> LocalParts[Part]:
    """Parts that are already in memory."""
    return LocalParts(len(parts), parts.__getitem__, threads)


def _only[Part](pieces: Iterator[Part]) -> Part:
    return next(pieces)


class Spool:
    """Pieces under numbers, in a temporary file that has no name and so outlives no process."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(SPOOL_MEMORY)  # noqa: SIM115
        self._places: dict[int, list[tuple[int, int, list[int]]]] = defaultdict(list)
        self._lock = Lock()
        weakref.finalize(self, self._file.close)

    def add(self, number: int, piece: object, turn: int = 0) -> None:
        """A number's pieces come back by `turn`, and then in the order of adding."""
        # Arrays stay out of the pickle, which would copy each on the way in and on the way out.
        arrays: list[pickle.PickleBuffer] = []
        data = pickle.dumps(piece, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        blocks = [memoryview(data), *(array.raw() for array in arrays)]
        with self._lock:
            try:
                self._places[number].append((turn, self._file.seek(0, 2), list(map(len, blocks))))
                self._file.writelines(blocks)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot write working files in {tempfile.gettempdir()}: {error.strerror}.\n"
                    "Make room there, or set TMPDIR to a folder on a larger disk."
                ) from None

    def pieces(self, number: int) -> Iterator[Any]:
        for _, start, sizes in sorted(self._places[number]):
            blocks = [np.empty(size, np.uint8).data for size in sizes]
            with self._lock:
                self._file.seek(start)
                for block in blocks:
                    self._file.readinto(block)
            yield pickle.loads(blocks[0], buffers=blocks[1:])
