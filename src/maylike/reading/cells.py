"""Any value as text, alone or by the column. Both forms give the same text."""

import json
import math
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

import msgspec
import numpy as np
import polars as pl

from maylike.errors import InputError
from maylike.reading.limits import LONGEST_ID

LIST_TYPES = (list, tuple, np.ndarray, pl.Series)
# From here on, a float cannot hold every whole number.
EXACT_FLOAT_LIMIT = 2**53
# How people and programs write "no value" among numbers and dates. Among ids these are ids.
_PLACEHOLDERS = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "--", "–", "—", "?"]
_PLACEHOLDERS += ["#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!", "<na>"]
# Around a value these are not part of it: spaces, padding, and what pasting leaves unseen.
BLANKS = (
    " \t\n\r\v\f\0\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u200b\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff"
)
# A spreadsheet saves a long number as it shows it, such as 1.23457E+15.
_ABRIDGED = r"^[1-9][.,][0-9]{1,5}E\+[1-9][0-9]$"


def as_id(value: object) -> str:
    """An id as text: 1, 1.0 and "1" are the same."""
    if isinstance(value, str):
        if len(value) > LONGEST_ID:
            raise InputError(f"An id is over the limit of {LONGEST_ID:,} characters.\nShorten it.")
        if text := cell_text(value):
            return text
    elif isinstance(value, float | np.floating):
        if abs(float(value)) < EXACT_FLOAT_LIMIT:
            return _float_text(float(value))
    elif not isinstance(value, (bool, np.bool_, Mapping, *LIST_TYPES)) and (
        other := cell_text(value)
    ):
        return other
    raise InputError(f"{value!r} is not an id.\nGive text or a whole number.")


def as_text(value: object) -> str | None:
    """A name or phrase as the tables hold it, or None for a missing one."""
    text = cell_text(value)
    if text is None or text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def cell_text(value: Any) -> str | None:
    if isinstance(value, str):
        # JavaScript cuts text in the middle of an emoji, and UTF-8 cannot hold the half.
        whole = value if value.isascii() else value.encode(errors="replace").decode()
        return whole.strip(BLANKS) or None
    if type(value) is int:
        return str(value)
    # A nested export has dozens of these in each row.
    if type(value) is dict:
        return cell_text(_json_text(value))
    # The names are those of pandas' missing values.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64):
        return cell_text(value.astype("datetime64[us]").item())
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else _float_text(float(value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _float_text(value.total_seconds())
    if isinstance(value, bytes):
        return cell_text(value.decode(errors="backslashreplace"))
    if isinstance(value, Mapping):
        return cell_text(_json_text(value))
    if isinstance(value, LIST_TYPES):
        return "|".join(filter(None, map(cell_text, value))) or None
    return str(value)


def _json_text(value: Mapping[Any, Any]) -> str:
    try:
        return msgspec.json.encode(value, enc_hook=str).decode()
    except UnicodeEncodeError, TypeError:
        # Half an emoji, or a key that JSON has no place for.
        named = {str(key): inner for key, inner in value.items()}
        return json.dumps(
            named, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True
        )


def _float_text(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < EXACT_FLOAT_LIMIT else repr(value)


def cell_list(value: Any) -> list[str]:
    """The parts of a list, or of text joined by `|`."""
    parts = value if isinstance(value, LIST_TYPES) else (cell_text(value) or "").split("|")
    return list(filter(None, map(cell_text, parts)))


def distinct(*parts: pl.Series) -> pl.Series:
    """The names, in order of first appearance.

    Columns of names are compared by 64-bit hashes, which is three times as fast. The chance that
    any two of a million names share one is 3 in 100 million.
    """
    names = pl.concat(parts)
    return names.gather(names.hash().arg_unique()).drop_nulls()


def trimmed(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars(BLANKS).replace("", None)


def has_blanks(text: pl.Series) -> bool:
    """Whether trimming would change anything. Few logs need it, and asking costs far less."""
    values = distinct(text)
    return not values.to_frame().select(trimmed(pl.all())).to_series().equals(values)


def column_text(column: pl.Series) -> pl.Series:
    """A column of any type as String. Text is returned as it is."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.String)
    if column.dtype.is_float():
        values = column.unique().drop_nulls()
        texts = pl.Series([cell_text(value) for value in values], dtype=pl.String)
        return column.replace_strict(values, texts, default=None, return_dtype=pl.String)
    if column.dtype in (pl.Datetime, pl.Date):
        return column.dt.to_string("iso:strict")
    return pl.Series(column.name, [cell_text(value) for value in column.to_list()], pl.String)


def column_lists(column: pl.Series) -> pl.Series:
    """A column of lists, or of text joined by `|`, as List(String)."""
    dtype = column.dtype
    if not isinstance(dtype, pl.List):
        column = column_text(column).str.split("|")
    elif dtype.inner.is_integer():
        column = column.cast(pl.List(pl.String))
    elif dtype.inner != pl.String:
        return lists_of(column.to_list()).alias(column.name)
    return column.list.eval(trimmed(pl.element())).list.drop_nulls()


def flattened(lists: pl.Series) -> pl.Series:
    """The entries of all the lists. By chunk, since Polars would first copy the chunks into one."""
    chunks = lists.get_chunks()
    return pl.concat(chunk.explode(empty_as_null=False, keep_nulls=False) for chunk in chunks)


def lists_of(values: Iterable[Any]) -> pl.Series:
    lists = [cell_list(v) if isinstance(v, LIST_TYPES) or cell_text(v) else None for v in values]
    return pl.Series(lists, dtype=pl.List(pl.String))


def column_names(text: pl.Series) -> pl.Series:
    """Text in which names that look the same are the same, as `as_text` makes them."""
    if text.str.len_bytes().sum() == text.str.len_chars().sum():
        return text
    return text.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)


def first_text(column: pl.Series) -> str:
    """The first value, as a sample of how the column is written."""
    return str(column.first(ignore_nulls=True) or "")


def is_abridged(text: pl.Series) -> pl.Series:
    """Which values are numbers whose last digits a spreadsheet has dropped."""
    # Long numbers are the rule in a column or absent from it, so a sample saves a slow pass.
    if text.gather_every(len(text) // 1000 + 1).str.contains(_ABRIDGED).any():
        return text.str.contains(_ABRIDGED)
    return pl.repeat(False, len(text), eager=True)


def is_placeholder(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(_PLACEHOLDERS).fill_null(False)
