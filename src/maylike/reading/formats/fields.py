"""A sheet's values by path, however its export nests or flattens them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce

import msgspec
import polars as pl

from maylike.reading.cells import column_text, trimmed
from maylike.reading.headers import spelling_key
from maylike.reading.sheets import Sheet

_SLOT = re.compile(r"\{([^{}]+?)(?::0(\d))?\}")
# GA4's lists of keys and values.
_PAIRS = ("event_params", "user_properties")
_MOST_PATHS = 200
_TYPED_VALUES = ("string_value", "int_value", "double_value", "float_value")


class Fields:
    """`device.category` is a field of a struct, a key of JSON text, or the column of that name.

    `blanks` are the export's ways of writing that there is no value.
    """

    def __init__(self, sheet: Sheet, blanks: tuple[str, ...] = ()) -> None:
        self.columns = dict(zip(sheet.headers, sheet.frame, strict=False))
        self.nothing = pl.repeat(None, sheet.frame.height, dtype=pl.String, eager=True)
        self._blanks = list(blanks)
        self._found: dict[str, pl.Series | None] = {}
        self._spelled = {spelling_key(name): column for name, column in self.columns.items()}

    def __contains__(self, header: str) -> bool:
        return spelling_key(header) in self._spelled

    def without(self, *headers: str) -> dict[str, pl.Series]:
        """The other columns, as they are."""
        unwanted = set(map(spelling_key, headers))
        return {name: c for name, c in self.columns.items() if spelling_key(name) not in unwanted}

    def paths(self) -> list[str]:
        """Those of the columns, and of the fields that the first rows' objects have."""
        found: list[str] = []
        waiting = list(filter(None, self.columns))
        while waiting and len(found) < _MOST_PATHS:
            path = waiting.pop(0)
            keys = _keys(self.text(path).drop_nulls().head(200))
            waiting += [f"{path}.{key}" for key in keys if "." not in key]
            found += [] if keys else [path]
        return found

    def find(self, path: str) -> pl.Series | None:
        """The values at a path. A path through a list gives a list."""
        if path in self:
            return self._spelled[spelling_key(path)]
        if path not in self._found:
            above, _, key = path.rpartition(".")
            parent = self.find(above) if above else None
            self._found[path] = None if parent is None else self._member(parent, above, key)
        return self._found[path]

    def text(self, *paths: str) -> pl.Series:
        """For each row, the value at the first of the paths that has one. A list is no value."""
        found = (column for column in self._all(paths) if column.dtype != pl.List)
        texts = (column_text(column).to_frame("text") for column in found)
        return first_of(self.nothing, *(t.select(self._clean(pl.all())).to_series() for t in texts))

    def lists(self, *paths: str) -> pl.Series:
        """The first of the paths that gives a list of text. Its gaps stay, so lists line up."""
        lists = (column for column in self._all(paths) if _is_flat_list(column.dtype))
        texts = (c.cast(pl.List(pl.String)).list.eval(self._clean(pl.element())) for c in lists)
        filled = (each.set(each.list.drop_nulls().list.len() == 0, None) for each in texts)
        return first_of(self.nothing.cast(pl.List(pl.String)), *filled)

    def value(self, path: str) -> pl.Series | None:
        """Text, or lists of it. None if the path is not there."""
        if (found := self.find(path)) is None:
            return None
        return self.lists(path) if found.dtype == pl.List else self.text(path)

    def filled(self, template: str) -> pl.Series | None:
        """Text such as `{year}-{month:02}`, for each row. None if a path is not there."""
        parts: list[pl.Expr] = []
        end = 0
        for slot in _SLOT.finditer(template):
            if self.find(slot[1]) is None:
                return None
            value = self.text(slot[1]).str.zfill(int(slot[2] or 0))
            parts += [pl.lit(template[end : slot.start()]), pl.lit(value)]
            end = slot.end()
        return pl.select(pl.concat_str(*parts, pl.lit(template[end:]))).to_series()

    def _all(self, paths: Iterable[str]) -> list[pl.Series]:
        return [column for path in paths if (column := self.find(path)) is not None]

    def _clean(self, text: pl.Expr) -> pl.Expr:
        text = trimmed(text)
        return pl.when(~text.is_in(self._blanks)).then(text) if self._blanks else text

    def _member(self, parent: pl.Series, path: str, key: str) -> pl.Series | None:
        if parent.dtype == pl.String and parent.str.starts_with("[").any():
            parent = self._found[path] = self._spelled[spelling_key(path)] = _json_lists(parent)
        if not isinstance(parent.dtype, pl.List):
            return _field(parent, key)
        if path.endswith(_PAIRS) and key != "key":
            keys = self.find(f"{path}.key")
            return None if keys is None else _entry(parent, keys, key)
        member = _field_of(pl.element(), parent.dtype.inner, key)
        return None if member is None else parent.list.eval(member)


def slots(template: str) -> list[str]:
    """The paths that a template names. A plain header has none."""
    return [slot[1] for slot in _SLOT.finditer(template)]


def first_of(*columns: pl.Series) -> pl.Series:
    return reduce(pl.Series.fill_null, columns)


def _is_flat_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List) and not dtype.inner.is_nested()


def _keys(texts: pl.Series) -> list[str]:
    keys: dict[str, object] = {}
    for text in texts.filter(texts.str.starts_with("{")):
        with suppress(msgspec.DecodeError, RecursionError):
            keys |= msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    return list(keys)


def _field(parent: pl.Series, key: str) -> pl.Series | None:
    member = _field_of(pl.all(), parent.dtype, key)
    return None if member is None else parent.to_frame().select(member).to_series()


def _field_of(value: pl.Expr, dtype: object, key: str) -> pl.Expr | None:
    if isinstance(dtype, pl.Struct):
        return value.struct.field(key) if key in dtype.to_schema() else None
    if dtype == pl.String and re.fullmatch(r"[^'\\]+", key):
        return value.str.json_path_match(f"$['{key}']")
    return None


def _entry(pairs: pl.Series, keys: pl.Series, key: str) -> pl.Series | None:
    """From a list of {key, value}, in which BigQuery gives a value one field for each type."""
    position = keys.list.eval((pl.element() == key).arg_true()).list.first()
    value = _field(pairs.list.get(position), "value")
    if value is None:
        return None
    typed = (_field(value, name) for name in _TYPED_VALUES)
    return first_of(*[column_text(each) for each in typed if each is not None] or [value])


def _json_lists(text: pl.Series) -> pl.Series:
    """A warehouse keeps an array as JSON text. Polars decodes that only if all types agree."""

    def parts(cell: str | None) -> list[str] | None:
        with suppress(msgspec.DecodeError, RecursionError):
            raws = msgspec.json.decode(cell or "null", type=list[msgspec.Raw] | None)
            return None if raws is None else [bytes(raw).decode() for raw in raws]
        return None

    return pl.Series(list(map(parts, text)), dtype=pl.List(pl.String))
