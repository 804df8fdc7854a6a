"""Settings that would let a log be read, or be read better, written as TOML."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from maylike.reading.actions import KNOWN_ACTIONS, canonical_action
from maylike.reading.cells import trimmed
from maylike.reading.files import Source, read_sheets
from maylike.reading.formats import guessing
from maylike.reading.formats.fields import Fields, slots
from maylike.reading.formats.importing import imported
from maylike.reading.headers import EVENTS, ITEMS, Layout, spelling_key
from maylike.reading.polls import Polls
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet

SAMPLE_ROWS = 20_000
_NO_ROWS = Sheet("", [], pl.DataFrame())


@dataclass
class Advice:
    """`needed` only supplies what reading requires, and `best` all else that was found too."""

    needed: DataSettings
    best: DataSettings
    # Our column -> the headers that came next after the guess.
    doubts: dict[str, list[str]] = field(default_factory=dict)

    def toml(self, settings: DataSettings) -> str:
        """A whole `[data]` section, so that it can replace the user's own."""
        usual = msgspec.structs.asdict(DataSettings())
        own = msgspec.structs.asdict(settings).items()
        lines = [f"{name} = {_written(value)}" for name, value in own if value != usual[name]]
        lines += [
            f"# If that is not the {column}, try {' or '.join(map(_written, others))}."
            for column, others in self.doubts.items()
            if others
        ]
        return "\n".join(["[data]", *lines])


def _written(value: Any) -> str:
    if not isinstance(value, dict):
        text = json.dumps(value, ensure_ascii=False)
        # A terminal would act on these, and TOML refuses some.
        return re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)
    keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _written(key) for key in value)
    pairs = (f"{key} = {_written(each)}" for key, each in zip(keys, value.values(), strict=True))
    return f"{{ {', '.join(pairs)} }}"


def advise(events: Source, items: Source | None, settings: DataSettings) -> Advice:
    """Guesses from the first rows of the first file. The caller tries them on the whole log."""
    sample = _Sample(events, EVENTS, settings)
    advice = Advice(settings, settings)
    found = dict(sample.rivals)

    def guess(column: str, ranked: list[str]) -> None:
        if ranked:
            found[column] = ranked
            sample.take(ranked[0])

    if sample.lacks("time"):
        guess("time", guessing.times(sample.spare))
    elif days := sample.headers.get("time"):
        joined = guessing.with_clock(days, sample.known["time"], sample.spare)
        guess("time", [joined] if joined else [])
    if sample.lacks("action"):
        guess("action", guessing.actions(sample.spare, settings))
    if sample.lacks("session"):
        guess("session", guessing.sessions(sample.spare))
    if sample.lacks("user"):
        people = guessing.users(sample.spare)
        has_sessions = "session" in found or "session" in sample.known
        guess("user", list(filter(guessing.names_people, people)) if has_sessions else people)
    if sample.lacks("item"):
        guess("item", guessing.items(sample.spare))

    best = {column: found[column][0] for column in EVENTS.columns if column in found}
    required = {"item", "user" if "user" in best else "session", *sample.rivals}
    needed = {column: header for column, header in best.items() if column in required}
    values = sample.known | {column: sample.values(header) for column, header in best.items()}
    item_columns = settings.item_columns | _item_columns(items, values.get("item"), settings)
    advice.doubts = {
        column: _next_best(found[column], sample) for column in ("user", "item") if column in found
    }
    advice.needed = replace(settings, columns=settings.columns | needed, item_columns=item_columns)
    advice.best = replace(
        advice.needed,
        columns=settings.columns | best,
        actions=settings.actions | _actions(values.get("action"), settings),
    )
    return advice


def _next_best(ranked: list[str], sample: _Sample) -> list[str]:
    fewest = sample.values(ranked[0]).n_unique() / 4
    return [header for header in ranked[1:3] if sample.values(header).n_unique() >= fewest]


def _actions(given: pl.Series | None, settings: DataSettings) -> dict[str, str]:
    """Meanings for the unknown actions that the config says nothing of."""
    if given is None:
        return {}
    weighed = set(map(spelling_key, settings.weights))
    return {
        name: meaning
        for name in given.drop_nulls().unique().sort().head(100)
        if canonical_action(name, settings) not in KNOWN_ACTIONS
        and spelling_key(name) not in weighed
        and (meaning := guessing.meaning(name, settings))
    }


def _item_columns(
    items: Source | None, ids: pl.Series | None, settings: DataSettings
) -> dict[str, str]:
    """The column that holds most of the log's items."""
    if items is None or ids is None:
        return {}
    sample = _Sample(items, ITEMS, settings)
    if "item" in sample.rivals:
        options = {header: sample.values(header) for header in sample.rivals["item"]}
    else:
        options = sample.spare if sample.lacks("item") else {}
    shared = {
        name: ids.is_in(values.implode()).sum()
        for name, values in options.items()
        if values.n_unique() > len(values) / 2
    }
    return {"item": max(shared, key=shared.__getitem__)} if any(shared.values()) else {}


class _Sample:
    """A table's first rows as text: the `known` columns, and the `spare` ones by header or path."""

    def __init__(self, source: Source, layout: Layout, settings: DataSettings) -> None:
        sheets = read_sheets(source, layout, settings, SAMPLE_ROWS)
        raw = next((sheet for sheet in sheets if sheet.frame.height), _NO_ROWS)
        self._chosen: dict[str, str] = getattr(settings, layout.setting)
        self._fields = Fields(_head(raw))
        ours = Fields(_head(imported(_head(raw), layout, settings, Polls())))

        tied = {
            column: [header for rank, header in rivals if rank == min(rivals)[0]]
            for column, rivals in layout.claims(ours.columns, self._chosen).items()
        }
        # Headers with an equal claim, the most varied first.
        self.rivals = {
            column: sorted(headers, key=lambda header: -ours.text(header).n_unique())
            for column, headers in tied.items()
            if len(headers) > 1
        }
        self.known = {column: ours.text(headers[0]) for column, headers in tied.items()}
        self.headers = {column: h[0] for column, h in tied.items() if h[0] in self._fields}
        is_mapped = ours.columns.keys() != self._fields.columns.keys()
        self.spare = {
            path: values
            for path in self._fields.paths()
            if path not in self.headers.values() and (values := self._fields.text(path)).count()
            # An importer has dealt with the columns that it left out, though not with their fields.
            if path in ours or not is_mapped or guessing.names_things(path)
        }

    def lacks(self, column: str) -> bool:
        if column in self._chosen or column in self.rivals:
            return False
        return column not in self.known or not self.known[column].count()

    def values(self, header: str) -> pl.Series:
        return self._fields.text(header)

    def take(self, header: str) -> None:
        for path in slots(header) or [header]:
            self.spare.pop(path, None)


def _head(sheet: Sheet) -> Sheet:
    """Without the empty rows, which would make every column seem to have gaps."""
    frame = sheet.frame.head(SAMPLE_ROWS)
    if frame.width:
        text = frame.with_columns(trimmed(pl.col(pl.String)))
        frame = text.filter(pl.any_horizontal(pl.all().is_not_null()))
    return Sheet(sheet.name, sheet.headers, frame)
