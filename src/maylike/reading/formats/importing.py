"""Which format a sheet is in, and the sheet in our terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import polars as pl

from maylike.errors import ConfigError, InputError, suggestion
from maylike.reading.formats.fields import Fields, slots
from maylike.reading.formats.format import ITEMS as ITEM_LISTS
from maylike.reading.formats.format import WORKING_COLUMNS, Columns, Format
from maylike.reading.formats.ga4 import GA4
from maylike.reading.formats.personalize import PERSONALIZE
from maylike.reading.formats.recbole import RECBOLE
from maylike.reading.formats.rows import RATING, event_rows
from maylike.reading.formats.segment import SEGMENT
from maylike.reading.formats.trivago import TRIVAGO
from maylike.reading.headers import EVENTS, HISTORY, ITEMS, Layout, spelling_key
from maylike.reading.polls import Polls
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, quoted

# The first that recognises a table reads it.
FORMATS: dict[str, Format] = {
    "recbole": RECBOLE,
    "ga4": GA4,
    "trivago": TRIVAGO,
    "personalize": PERSONALIZE,
    "segment": SEGMENT,
}
PLAIN = "plain"
_ROW = "#row"


@dataclass(frozen=True)
class _Mapped(Sheet):
    """`lines` holds each row's position in `source`, which knows where that is in the file."""

    source: Sheet = field(kw_only=True)

    def place(self, row: int) -> str:
        return self.source.place(row if self.lines is None else self.lines[row])


def imported(sheet: Sheet, layout: Layout, settings: DataSettings, polls: Polls) -> Sheet:
    """The sheet with headers that `layout` recognises. It may be any part of a file."""
    named = list(filter(None, map(spelling_key, sheet.headers)))
    # Matching the headers will refuse a repeated one.
    if not named or len(named) > len(set(named)):
        return sheet
    chosen: Mapping[str, str] = getattr(settings, layout.setting)
    publisher = _format_of(sheet, layout, settings, polls)
    if publisher is None and not chosen:
        return sheet
    fields = Fields(sheet, publisher.blanks if publisher else ())
    built = _built(fields, chosen)
    if publisher is None:
        return (
            _with_columns(sheet, _kept(fields.columns, built, layout) | built) if built else sheet
        )

    remark = f": {publisher.remark}" if publisher.remark and layout is not ITEMS else ""
    note = f"Read the {layout.noun} in the {publisher.title} format{remark}."
    sheet = replace(sheet, notes=[note, *sheet.notes])
    if layout is ITEMS and publisher.items:
        return _with_columns(sheet, publisher.items(fields) | built)
    return _events(sheet, fields, publisher, built, settings)


@lru_cache(maxsize=256)
def needs_importing(keys: frozenset[object], chosen: tuple[tuple[str, str], ...]) -> bool:
    """Whether events with these fields may be changed by `imported`."""
    headers = list(map(str, keys))
    paths = [path for _, header in chosen if header not in keys for path in slots(header)]
    paths += [header.partition(".")[0] for _, header in chosen if "." in header]
    is_built = not set(map(spelling_key, paths)).isdisjoint(map(spelling_key, headers))
    return is_built or bool(_recognising(headers))


def _recognising(headers: list[str]) -> list[str]:
    """The names of the formats that these headers could be in."""
    if _is_ours(headers):
        return []
    return [name for name, each in FORMATS.items() if each.recognises(headers)]


def _is_ours(headers: list[str]) -> bool:
    return "user" in headers and "item" in headers


def _format_of(sheet: Sheet, layout: Layout, settings: DataSettings, polls: Polls) -> Format | None:
    if settings.format not in (None, PLAIN, *FORMATS):
        advice = suggestion(settings.format or "", [*FORMATS, PLAIN])
        raise ConfigError(f"[data] format: there is no format {quoted(settings.format)}. {advice}")
    if settings.format == PLAIN or layout not in (EVENTS, HISTORY, ITEMS):
        return None
    if layout is ITEMS:
        return next((f for f in FORMATS.values() if f.items and f.recognises(sheet.headers)), None)
    if settings.format and layout is EVENTS and not _is_ours(sheet.headers):
        return _named(FORMATS[settings.format], sheet)
    # A stretch of JSON may lack the fields that show its format, so the whole file decides.
    names = polls.everything((sheet.file, "formats"), _recognising(sheet.headers))
    return next((each for name, each in FORMATS.items() if name in names), None)


def _named(publisher: Format, sheet: Sheet) -> Format:
    keys = set(map(spelling_key, sheet.headers))
    for need in publisher.needs.split():
        if keys.isdisjoint(map(spelling_key, need.split("|"))):
            raise InputError(
                f"{sheet.name}: there is no {' or '.join(map(quoted, need.split('|')))} column, "
                f"which the {publisher.title} format has.\nName another format, or none."
            )
    return publisher


def _built(fields: Fields, chosen: Mapping[str, str]) -> Columns:
    """The columns that the config names by a path or a template."""
    found = {
        header: fields.filled(header) if slots(header) else fields.value(header)
        for header in chosen.values()
        if slots(header) or header not in fields
    }
    return {header: values for header, values in found.items() if values is not None}


def _kept(columns: Columns, built: Columns, layout: Layout) -> Columns:
    """Without the columns that only served to fill a template."""
    used = {spelling_key(path) for header in built for path in slots(header)}
    return {
        header: values
        for header, values in columns.items()
        if spelling_key(header) not in used or layout.claim(header, {})
    }


def _with_columns(sheet: Sheet, columns: Columns) -> Sheet:
    frame = pl.DataFrame({str(at): values for at, values in enumerate(columns.values())})
    return replace(sheet, headers=list(columns), frame=frame)


def _events(
    sheet: Sheet, fields: Fields, publisher: Format, built: Columns, settings: DataSettings
) -> Sheet:
    columns = publisher.events(fields)
    working = {name: columns.pop(name) for name in WORKING_COLUMNS if name in columns}
    # The config may name a column that the mapping leaves out.
    named = set(map(spelling_key, settings.columns.values())) - set(map(spelling_key, columns))
    columns |= {name: c for name, c in fields.columns.items() if spelling_key(name) in named}
    columns = _kept(columns, built, EVENTS) | built

    headers = EVENTS.match(columns, settings.columns, sheet.name)
    ours = {name: columns[header] for name, header in headers.items()}
    if ITEM_LISTS in working and ours.get("item", fields.nothing).dtype == pl.List:
        working[ITEM_LISTS] = ours["item"]
        ours["item"] = fields.nothing
    if settings.dislike_below is not None and publisher.rating and publisher.rating in fields:
        working[RATING] = fields.text(publisher.rating)
    events = pl.DataFrame(ours | working).with_row_index(_ROW)
    notes: list[str] = []
    events = event_rows(events, publisher, settings, notes)

    kept = (each for each in events if each.name[0] != "#" and _tells(each, settings))
    result = _with_columns(sheet, {headers.get(each.name, each.name): each for each in kept})
    source = replace(sheet, frame=pl.DataFrame())
    result = replace(result, lines=events[_ROW], notes=[*sheet.notes, *notes])
    return _Mapped(**vars(result), source=source)


def _tells(column: pl.Series, settings: DataSettings) -> bool:
    """A column that the mapping found nothing for would only be reported as used."""
    return column.name in ("user", "item", "time", *settings.columns) or bool(column.count())
