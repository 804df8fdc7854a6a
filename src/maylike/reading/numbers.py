"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or $1 234."""

import polars as pl

from maylike.errors import InputError
from maylike.reading.cells import column_text, is_placeholder
from maylike.reading.sheets import counted
from maylike.reading.tables import Table

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|元|円"


def read_numbers(table: Table, column: str, lowest: float, highest: float) -> pl.Series:
    """Float64. A value that is out of range, or is neither a number nor "n/a", is a bad row."""
    numbers, unread = parse_numbers(table, column)
    if unread.any():
        placeholders = is_placeholder(column_text(table.frame[column]))
        table.note_missing(placeholders, column)
        table.reject(unread & ~placeholders, column, advice="Write a plain number.")
    advice = f"It must be between {lowest:,} and {highest:,}."
    table.reject((numbers < lowest) | (numbers > highest), column, "{} is out of range", advice)
    return numbers


def read_prices(table: Table) -> pl.Series:
    """Float64. "On request" is common, and no reason to lose the row, so it is only reported."""
    prices, unread = parse_numbers(table, "price", unit=_CURRENCY)
    table.note_missing(unread, "price")
    return prices


def parse_numbers(table: Table, column: str, unit: str = "") -> tuple[pl.Series, pl.Series]:
    """The column's finite numbers, and a mask of the values that are something else.

    `unit` is a pattern for what may stand before or after a number.
    """
    given = table.frame[column]
    if given.dtype.is_numeric():
        given = numbers = given.cast(pl.Float64).fill_nan(None)
    else:
        given = column_text(given)
        numbers = given.cast(pl.Float64, strict=False)
        plain = numbers.null_count() == given.null_count()
        if not plain or table.settings.decimal_comma or _has_semicolons(table):
            numbers = _parse_written(table, _without_unit(given.str.normalize("NFKC"), unit))
    numbers = numbers.set(~numbers.is_finite(), None)
    return numbers, numbers.is_null() & given.is_not_null()


def _has_semicolons(table: Table) -> bool:
    """Spreadsheets separate with semicolons where the comma is taken as the decimal mark."""
    return any(sheet.separator == ";" for sheet in table.sheets)


def _without_unit(text: pl.Series, unit: str) -> pl.Series:
    """Amounts in different currencies do not compare, so only the commonest unit is removed."""
    if not unit:
        return text
    units = text.filter(text.str.contains("[0-9]")).str.extract(f"({unit})").drop_nulls()
    if units.is_empty():
        return text
    commonest = units.mode().sort()[0]
    return text.str.strip_prefix(commonest).str.strip_suffix(commonest).str.strip_chars()


def _parse_written(table: Table, text: pl.Series) -> pl.Series:
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    with_point, with_comma = _parse_with(text, ".", ","), _parse_with(text, ",", ".")
    doubtful = with_point != with_comma
    if doubtful.any() and _has_decimal_comma(table, doubtful, with_point, with_comma):
        return with_comma.fill_null(with_point)
    return with_point.fill_null(with_comma)


def _parse_with(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    group = f"[{thousands} '’]"
    whole = rf"(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    fits = text.str.contains(rf"^[+-]?{whole}([{decimal}]\d*)?([eE][+-]?\d+)?$")
    plain = text.str.replace_all(group, "").str.replace(decimal, ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~fits, None)


def _has_decimal_comma(
    table: Table, doubtful: pl.Series, with_point: pl.Series, with_comma: pl.Series
) -> bool:
    """Settle values such as 1,234 by the setting, or else by the rest of their column."""
    if table.settings.decimal_comma is not None:
        return table.settings.decimal_comma
    some_need_comma = (with_point.is_null() & with_comma.is_not_null()).any()
    some_need_point = (with_comma.is_null() & with_point.is_not_null()).any()
    if some_need_comma != some_need_point:
        return some_need_comma

    problem = table.describe(doubtful, with_point.name, "cannot tell the decimal mark of {}")
    problem += f" ({counted(int(doubtful.sum()), 'row')})"
    if some_need_comma or _has_semicolons(table):
        raise InputError(
            f"{problem}.\nSet decimal_comma to true or false under [data] in the config."
        )
    table.notes.append(f"{problem}: taken to be the point, as decimal_comma is not set.")
    return False
