"""The catalogue's table, validated."""

from collections.abc import Container
from dataclasses import dataclass

import polars as pl

from maylike.reading.cells import column_lists, column_names, column_text, is_placeholder
from maylike.reading.files import Source
from maylike.reading.headers import ITEMS
from maylike.reading.notes import worded
from maylike.reading.numbers import parse_numbers, read_numbers, read_prices
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import counted
from maylike.reading.sources import read_table
from maylike.reading.tables import Table

FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "available", "in stock"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "unavailable", "sold out"], False),
    **dict.fromkeys(["in_stock", "instock"], True),
    **dict.fromkeys(["out of stock", "out_of_stock", "outofstock", "not available"], False),
    # As spreadsheets in other languages save them.
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "是"], True),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar", "否"], False),
}
# A postcode or a long id: as a number it would lose its leading zeros or its last digits.
_CODE = r"^(0[0-9]|[0-9]{16})"
_NUMBER_LIKE = r"^[\d\s.,'’eE+\u2212\p{Sc}%-]+$"
_ROW = "#row"


@dataclass(frozen=True)
class Items:
    """One row for each item. Each other attribute is Float64, String or List(String)."""

    table: pl.DataFrame
    notes: tuple[str, ...] = ()


def read_items(
    source: Source | Items,
    settings: DataSettings = DataSettings(),
    texts: Container[str] = (),
) -> Items:
    """The attributes named in `texts` stay text, even if all their values look like numbers."""
    if isinstance(source, Items):
        return source
    table = read_table(source, ITEMS, settings)
    table.require("item")
    columns = {"item": table.ids("item", required=True)}
    columns |= {name: table.text(name) for name in ("title", "kind", "market") if name in table}
    if "lat" in table:
        columns["lat"] = read_numbers(table, "lat", -90, 90)
    if "lon" in table:
        columns["lon"] = read_numbers(table, "lon", -180, 180)
    if "price" in table:
        columns["price"] = read_prices(table)
    if "available" in table:
        columns["available"] = _read_available(table)
    if "available_dates" in table:
        columns["available_dates"] = _read_date_ranges(table)
    columns |= {
        name: _read_attribute(table, name, name in texts) for name in table.others(ITEMS.columns)
    }
    return Items(_one_row_each(table, pl.DataFrame(columns)), worded(table.notes))


def text_columns(schema: pl.Schema) -> set[str]:
    return {name for name, kind in schema.items() if kind in (pl.String, pl.List)}


def _read_available(table: Table) -> pl.Series:
    given = table.text("available").str.to_lowercase()
    flags = given.replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)
    placeholders = is_placeholder(given)
    table.note_missing(placeholders, "available")
    unread = flags.is_null() & given.is_not_null() & ~placeholders
    table.reject(unread, "available", advice="Write true or false.")
    return flags


def _read_date_ranges(table: Table) -> pl.Series:
    ranges = table.id_lists("available_dates")
    first, last = date_bounds(pl.element())
    is_written = pl.element().str.contains(r"^(\d{4}-\d\d-\d\d)?\s*/\s*(\d{4}-\d\d-\d\d)?$")
    dates = first.is_not_null().cast(int) + last.is_not_null().cast(int)
    is_sound = (
        is_written
        & (dates == pl.element().str.count_matches(r"\d{4}"))
        & (first <= last).fill_null(True)
    )
    advice = "Write ranges as 2027-01-05/2027-03-01, joined by |. Either end may be left open."
    table.reject(
        ~ranges.list.eval(is_sound).list.all().fill_null(True), "available_dates", advice=advice
    )
    return ranges


def date_bounds(ranges: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The first and last day of each range, or null for an open end."""
    first, last = (
        ranges.str.extract(side).str.to_date("%Y-%m-%d", strict=False)
        for side in (r"^([\d-]+)", r"([\d-]+)$")
    )
    return first, last


def _read_attribute(table: Table, name: str, is_text: bool) -> pl.Series:
    given = table.frame[name]
    if given.dtype == pl.List:
        return column_lists(given)
    text = column_names(column_text(given))
    if text.str.contains("(?i)^(true|false)$").all():
        return text.str.to_lowercase()
    if text.str.contains("|", literal=True).any():
        table.reject_long_lists(text, name)
        return column_lists(text)
    placeholders = is_placeholder(text)
    values = text.filter(~placeholders).drop_nulls()
    # Only a column that may be numbers is asked for its decimal mark, as that can fail.
    may_be_numbers = values.str.contains(_NUMBER_LIKE) & ~values.str.contains(_CODE)
    if is_text or values.is_empty() or not may_be_numbers.all():
        return text
    numbers, unread = parse_numbers(table, name, units=[r"\p{Sc}|%"])
    if (unread & ~placeholders).any():
        return text
    table.note_missing(unread, name)
    # As a spreadsheet holds them, 15% is 0.15.
    return (numbers / 100).zip_with(text.str.ends_with("%").fill_null(False), numbers)


def _one_row_each(table: Table, items: pl.DataFrame) -> pl.DataFrame:
    if items["item"].n_unique() == items.height:
        return table.without_bad_rows(items)
    numbered = table.without_bad_rows(items.with_row_index(_ROW))
    distinct = numbered.unique(items.columns, keep="first", maintain_order=True)
    if repeats := numbered.height - distinct.height:
        table.notes.append(f"{counted(repeats, 'exact repeat')} of an item: counted once.")
    _reject_conflicts(table, distinct)
    return distinct.unique("item", keep="first", maintain_order=True).drop(_ROW)


def _reject_conflicts(table: Table, distinct: pl.DataFrame) -> None:
    later = distinct.filter(~pl.col("item").is_first_distinct())
    if later.is_empty():
        return
    first, second = distinct.filter(pl.col("item") == later["item"][0]).head(2).to_dicts()
    differing = next(name for name in first if name != _ROW and first[name] != second[name])
    rows = pl.int_range(table.frame.height, eager=True).is_in(later[_ROW].implode())
    advice = f'The first is at {table.place(first[_ROW])}, with another "{differing}".'
    table.reject(rows, "item", "a second, different row for {}", advice)
