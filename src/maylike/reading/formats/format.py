"""What an importer declares."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from maylike.reading.cells import first_text
from maylike.reading.formats.fields import Fields
from maylike.reading.headers import EVENTS, spelling_key

type Columns = dict[str, pl.Series]

# Lists that line up, for an event with several items: their ids, prices and displayed places.
ITEMS, PRICES, PLACES = "#items", "#prices", "#places"
# A number that orders the events of one session and instant.
STEP = "#step"
WORKING_COLUMNS = (ITEMS, PRICES, PLACES, STEP)


@dataclass(frozen=True)
class Format:
    """A mapping from a publisher's columns to ours. It sees any part of a file on its own.

    `events` and `items` give a value for each row, under any header that we recognise.
    """

    title: str
    events: Callable[[Fields], Columns]
    # A table is in this format if it has every header of one of these.
    marks: tuple[str, ...] = ()
    # Or if this says so of its headers.
    test: Callable[[list[str]], bool] | None = None
    # Our column -> the headers that it is read from. A table with items that has such a column
    # only under another header is an ordinary log, which the mapping would misread.
    sources: Mapping[str, str] = field(default_factory=dict)
    # The headers without which the format cannot be named. `a|b` is either.
    needs: str = ""
    # Our action -> the publisher's names for it, between commas.
    actions: Mapping[str, str] = field(default_factory=dict)
    # Where a rating is, for `dislike_below`.
    rating: str = ""
    blanks: tuple[str, ...] = ()
    # Whether the log holds all that happens on a site, much of which concerns no item.
    tracks_everything: bool = False
    items: Callable[[Fields], Columns] | None = None
    # What the summary says of the mapping.
    remark: str = ""

    def recognises(self, headers: Iterable[str]) -> bool:
        headers = list(headers)
        keys = set(map(spelling_key, headers))
        claimed = set(EVENTS.claims(headers, {}))
        if "item" in claimed and any(
            keys.isdisjoint(map(spelling_key, self.sources[column].split()))
            for column in claimed.intersection(self.sources)
        ):
            return False
        if any(keys.issuperset(map(spelling_key, mark.split())) for mark in self.marks):
            return True
        return self.test is not None and self.test(headers)

    def meaning(self, action: str) -> str:
        key = spelling_key(action)
        known = (ours for ours, names in self.actions.items() if key in _keys(names))
        return next(known, action)


def with_known_columns(columns: Columns, fields: Fields) -> Columns:
    """With those of the export's other columns that have a meaning, such as a query's additions."""
    given = {claim[0]: name for name in columns if (claim := EVENTS.claim(name, {}))}
    for header, values in fields.columns.items():
        claim = EVENTS.claim(header, {})
        if claim is None or claim[0] in ("user", "time", "action") or _holds_objects(values):
            continue
        if name := given.get(claim[0]):
            columns[name] = columns[name].fill_null(fields.text(header))
        else:
            columns[header] = values
    return columns


def _holds_objects(values: pl.Series) -> bool:
    return values.dtype == pl.Struct or first_text(values).startswith("{")


def _keys(names: str) -> Iterable[str]:
    return map(spelling_key, names.split(","))
