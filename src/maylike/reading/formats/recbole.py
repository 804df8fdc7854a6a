"""RecBole's atomic files: `.inter` for events and `.item` for items."""

import re

import polars as pl

from maylike.reading.formats.fields import Fields
from maylike.reading.formats.format import Columns, Format
from maylike.reading.headers import EVENTS, plain_name

_TYPED = re.compile(r":(token|float)(_seq)?\s*$", re.IGNORECASE)


def _events(fields: Fields) -> Columns:
    columns = {name: values for name, values in fields.columns.items() if not _is(name, "_seq")}
    if "label" in fields and "action" not in EVENTS.match(columns, {}, "events"):
        # In click-through data, a label of 0 or -1 is an item that was shown and not clicked.
        is_ignored = fields.text("label").cast(pl.Float64, strict=False) <= 0
        columns["action"] = fields.nothing.set(is_ignored.fill_null(False), "impression")
    return columns


def _items(fields: Fields) -> Columns:
    columns = {name: v for name, v in fields.columns.items() if not _is(name, "float_seq")}
    sequences = [name for name in columns if _is(name, "token_seq")]
    titles = [name for name in sequences if re.search("(^|_)title$|^name$", plain_name(name))]
    for name in sequences:
        if name not in titles and columns[name].dtype == pl.String:
            columns[name] = _tokens(columns[name])
    if titles and "title" not in fields:
        columns["title"] = columns.pop(titles[0])
    return columns


def _is(header: str, kind: str) -> bool:
    return header.strip().lower().endswith(kind)


def _tokens(text: pl.Series) -> pl.Series:
    """Spaces separate tokens, but data sets whose tags have several words use commas."""
    phrases = text.str.replace_all(r"^'|'$|'?, '?", "|").str.split("|")
    has_phrases = text.str.contains("^'|, ")
    return pl.select(pl.when(has_phrases).then(phrases).otherwise(text.str.split(" "))).to_series()


RECBOLE = Format(
    "RecBole",
    _events,
    test=lambda headers: any(map(_TYPED.search, headers)),
    rating="rating",
    items=_items,
)
