"""Intent alone, on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from maylike.config import read_config
from maylike.data.asking import Batch
from maylike.data.catalogue import Catalogue
from maylike.data.dataset import Dataset
from maylike.data.encoding import Encoder
from maylike.data.histories import SECOND
from maylike.data.queries import Queries
from maylike.errors import InputError
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent
from maylike.intent.model import IntentModel
from maylike.kernels.arrays import Array, Floats
from maylike.reading.cells import as_id
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source
from maylike.reading.labels import Labels
from maylike.reading.requests import Requests

# A list for each visitor, or the rows of a matrix.
Lists: TypeAlias = Sequence[Sequence[Any]] | Array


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
    ) -> "FittedClassifier":
        """`sequences` hold pages, oldest first, and `items` is a table of their attributes.

        `dwell` and `times` are in seconds, with a value for each page.
        """
        events, users = _events(sequences, dwell, times)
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
            classes[is_learned.to_numpy()], columns, model, dataset.encoder, dataset.catalogue
        )


@dataclass(frozen=True, repr=False)
class FittedClassifier:
    """`classes_` is sorted, and `columns` gives the model's number for each."""

    classes_: Array
    columns: Array
    model: IntentModel
    encoder: Encoder
    catalogue: Catalogue

    def predict_proba(
        self, sequences: Lists, *, dwell: Lists | None = None, times: Lists | None = None
    ) -> Floats:
        """A row for each sequence, and a column for each of `classes_`."""
        return self.model.probabilities(self._queries(sequences, dwell, times))[:, self.columns]

    def predict(
        self, sequences: Lists, *, dwell: Lists | None = None, times: Lists | None = None
    ) -> Array:
        return self.classes_[self.predict_proba(sequences, dwell=dwell, times=times).argmax(axis=1)]

    def transform(
        self, sequences: Lists, *, dwell: Lists | None = None, times: Lists | None = None
    ) -> Floats:
        """Each sequence's embedding."""
        return self.model.vectors(self._queries(sequences, dwell, times))

    def _queries(self, sequences: Lists, dwell: Lists | None, times: Lists | None) -> Queries:
        events, users = _events(sequences, dwell, times)
        batch = Batch.of(self.encoder, self.catalogue.demands, events, Requests(users.to_frame()))
        return batch.queries(np.arange(len(users)))


def _events(sequences: Lists, dwell: Lists | None, times: Lists | None) -> tuple[Events, pl.Series]:
    """A log in which each sequence is a user, and those users."""
    lengths = _lengths(sequences, "sequences")
    users = pl.Series("user", np.arange(len(lengths))).cast(pl.String)
    columns = {
        "user": users.gather(np.arange(len(lengths)).repeat(lengths)),
        "item": pl.Series([as_id(page) for each in sequences for page in each], dtype=pl.String),
    }
    if dwell is not None:
        columns["dwell"] = pl.Series(_seconds(dwell, lengths, "dwell"), nan_to_null=True)
    events = read_events(pl.DataFrame(columns), allow_empty=True)
    if times is None:
        return events, users
    # Unlike a log's, these times may count from any origin.
    seconds = _seconds(times, lengths, "times")
    if not (np.abs(seconds) < 2**62 / SECOND).all():
        raise InputError("times must be finite numbers of seconds.")
    timed = events.table.with_columns(time=(seconds * SECOND).astype(np.int64))
    return Events(timed.sort("time", maintain_order=True)), users


def _lengths(lists: Lists, name: str) -> Array:
    try:
        if not any(isinstance(each, str) for each in lists):
            return np.array([len(each) for each in lists], np.int64)
    except TypeError:
        pass
    raise InputError(f"{name} must hold a list for each visitor.")


def _seconds(lists: Lists, lengths: Array, name: str) -> Array:
    if not np.array_equal(_lengths(lists, name), lengths):
        raise InputError(f"{name} must have a value for each page of each sequence.")
    try:
        return np.array([value for each in lists for value in each], np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers of seconds.") from None
