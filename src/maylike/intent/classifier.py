"""Intent alone, on arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from maylike.config import read_config
from maylike.data.catalogue import Catalogue
from maylike.data.dataset import Dataset
from maylike.data.encoding import Encoder
from maylike.data.histories import ANONYMOUS, PER_EVENT, SECOND, Histories, session_openings
from maylike.data.queries import Queries
from maylike.errors import InputError
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent
from maylike.intent.model import IntentModel
from maylike.intent.numbering import Numbering
from maylike.kernels.arrays import Array, Doubles, Floats, Int64s
from maylike.kernels.ragged import offsets_of
from maylike.kernels.threads import in_parallel, spans
from maylike.reading.cells import as_id
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source
from maylike.reading.labels import Labels
from maylike.reading.records import Record
from maylike.reading.validator import LONGEST_DWELL

# Sequences are answered this many at a time, which keeps their logits in the processor's cache.
BATCH = 1024

# A list for each visitor, or the rows of a matrix.
type Lists = Sequence[Sequence[Any]] | Array


class IntentClassifier:
    """The keywords are the `[intent]` settings."""

    def __init__(self, *, seed: int = 0, threads: int = 0, **settings: Any) -> None:
        self.config = read_config(seed=seed, threads=threads, intent=settings)

    def fit(
        self,
        sequences: Lists,
        labels: Sequence[Any] | Array,
        *,
        dwell: Lists | None = None,
        times: Lists | None = None,
        items: Source | None = None,
    ) -> FittedClassifier:
        """`sequences` hold pages, oldest first, and `items` is a table of their attributes.

        `dwell` and `times` are in seconds, with a value for each page.
        """
        events, users = _Given.of(sequences, dwell, times).as_log()
        if np.ndim(labels) != 1 or len(labels) != len(users):
            raise InputError(f"Give one label for each of the {len(users):,} sequences.")
        if any(label is None for label in labels):
            raise InputError("Some labels are None. Leave those sequences out.")
        classes, numbers = np.unique(labels, return_inverse=True)
        names = pl.Series(
            [as_id(str(each) if isinstance(each, bool) else each) for each in classes.tolist()],
            dtype=pl.String,
        )
        given = Labels(pl.DataFrame({"user": users, "label": names.gather(numbers)}))
        dataset = Dataset.read(events, items, self.config)
        examples = Examples.of(dataset, given, self.config)
        model, _ = fit_intent(examples, dataset.catalogue, self.config)
        is_learned = names.is_in(model.labels)
        columns = np.array([model.labels.index(name) for name in names.filter(is_learned)])
        return FittedClassifier(
            classes[is_learned.to_numpy()],
            columns,
            model,
            dataset.encoder,
            dataset.catalogue,
            self.config.threads,
        )


@dataclass(frozen=True, repr=False)
class FittedClassifier:
    """`classes_` is sorted, and `columns` gives the model's number for each."""

    classes_: Array
    columns: Array
    model: IntentModel
    encoder: Encoder
    catalogue: Catalogue
    threads: int

    def predict_proba(
        self, sequences: Lists, *, dwell: Lists | None = None, times: Lists | None = None
    ) -> Floats:
        """A row for each sequence, and a column for each of `classes_`."""
        return self._answers(self.model.probabilities, sequences, dwell, times)[:, self.columns]

    def predict(
        self, sequences: Lists, *, dwell: Lists | None = None, times: Lists | None = None
    ) -> Array:
        return self.classes_[self.predict_proba(sequences, dwell=dwell, times=times).argmax(axis=1)]

    def transform(
        self, sequences: Lists, *, dwell: Lists | None = None, times: Lists | None = None
    ) -> Floats:
        """Each sequence's embedding."""
        return self._answers(self.model.vectors, sequences, dwell, times)

    def _answers(
        self,
        answer: Callable[[Queries], Floats],
        sequences: Lists,
        dwell: Lists | None,
        times: Lists | None,
    ) -> Floats:
        given = _Given.of(sequences, dwell, times)

        def answer_some(span: slice) -> Floats:
            return answer(self._queries(given.take(span)))

        tasks = spans(len(given.offsets) - 1, BATCH) or [slice(0, 0)]
        return np.concatenate(list(in_parallel(answer_some, tasks, self.threads)))

    def _queries(self, given: _Given) -> Queries:
        """With no table, which would cost more than the model does."""
        offsets, count = given.offsets, len(given.pages)
        instants = np.zeros(count, np.int64) if given.times is None else given.times
        events = {name: getattr(self._view, name).repeat(count) for name in (*PER_EVENT, "rows")}
        events["demands"], events["times"] = self._numbering.numbers(given.pages), instants
        events["opens_session"] = session_openings(
            offsets, instants, np.full(count, -1), self.encoder.idle_seconds
        )
        if given.dwell is not None:
            events["given_dwell"] = given.dwell.astype(np.float32)
        users = np.full(len(offsets) - 1, ANONYMOUS, np.uint64)
        has_times = given.times is not None
        log = replace(self._view, offsets=offsets, users=users, has_times=has_times, **events)
        # Intent counts time back from a history's last page, so a request needs none of its own.
        return Queries(log, np.zeros(len(log), np.int64), {})

    @cached_property
    def _view(self) -> Histories:
        """One view of some page, of which every event is a copy."""
        records = [Record(None, self.catalogue.ids[0])]
        return self.encoder.encode_few([records], [None], self.catalogue.demands, {})

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self.catalogue.ids, self.catalogue.is_item)


class _Given(NamedTuple):
    """Sequences end to end, each in time order. `pages` are not yet checked as ids."""

    offsets: Int64s
    pages: list[str]
    dwell: Doubles | None
    times: Int64s | None

    @staticmethod
    def of(sequences: Lists, dwell: Lists | None, times: Lists | None) -> _Given:
        lengths = _lengths(sequences, "sequences")
        offsets, pages = offsets_of(lengths), _pages(sequences)
        stays = None if dwell is None else _seconds(dwell, lengths, "dwell")
        if stays is not None and ((stays < 0) | (stays > LONGEST_DWELL)).any():
            raise InputError(f"dwell must be between 0 and {LONGEST_DWELL:,} seconds.")
        if times is None:
            return _Given(offsets, pages, stays, None)
        # Unlike a log's, these times may count from any origin.
        seconds = _seconds(times, lengths, "times")
        if not (np.abs(seconds) < 2**62 / SECOND).all():
            raise InputError("times must be finite numbers of seconds.")
        instants = (seconds * SECOND).astype(np.int64)
        order = np.lexsort((instants, np.arange(len(lengths)).repeat(lengths)))
        stays = None if stays is None else stays[order]
        return _Given(offsets, [pages[event] for event in order.tolist()], stays, instants[order])

    def take(self, span: slice) -> _Given:
        offsets = self.offsets[span.start : span.stop + 1]
        events = slice(offsets[0], offsets[-1])
        dwell = None if self.dwell is None else self.dwell[events]
        times = None if self.times is None else self.times[events]
        return _Given(offsets - offsets[0], self.pages[events], dwell, times)

    def as_log(self) -> tuple[Events, pl.Series]:
        """A log in which each sequence is a user, and those users."""
        users = pl.Series("user", np.arange(len(self.offsets) - 1)).cast(pl.String)
        ids = {page: as_id(page) for page in dict.fromkeys(self.pages)}
        columns = {
            "user": users.gather(np.arange(len(users)).repeat(np.diff(self.offsets))),
            "item": pl.Series(list(map(ids.get, self.pages)), dtype=pl.String),
        }
        if self.dwell is not None:
            columns["dwell"] = pl.Series(self.dwell, nan_to_null=True)
        events = read_events(pl.DataFrame(columns), allow_empty=True)
        if self.times is None:
            return events, users
        timed = events.table.with_columns(time=self.times)
        return Events(timed.sort("time", maintain_order=True)), users


def _pages(sequences: Lists) -> list[str]:
    rows = sequences.tolist() if isinstance(sequences, np.ndarray) else sequences
    pages = list(chain.from_iterable(rows))
    kinds = set(map(type, pages))
    return pages if kinds <= {str} else list(map(str if kinds <= {str, int} else as_id, pages))


def _lengths(lists: Lists, name: str) -> Array:
    try:
        if not any(issubclass(kind, str) for kind in set(map(type, lists))):
            return np.fromiter(map(len, lists), np.int64)
    except TypeError:
        pass
    raise InputError(f"{name} must hold a list for each visitor.")


def _seconds(lists: Lists, lengths: Array, name: str) -> Array:
    if not np.array_equal(_lengths(lists, name), lengths):
        raise InputError(f"{name} must have a value for each page of each sequence.")
    try:
        return np.array([value for each in lists for value in each], np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers of seconds.") from None
