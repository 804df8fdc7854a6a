"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or $1 234."""

import math
from collections.abc import Iterable
from functools import partial, reduce

import polars as pl

from maylike.reading.cells import column_text, is_placeholder
from maylike.reading.polls import DoubtError
from maylike.reading.sheets import counted
from maylike.reading.tables import Table

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|[元円원]|RM|Rp\.?|Rs\.?|Fr\.?|Ft|Kč|TL|"
    r"(?i:usd|eur(?:os?)?|gbp|cny|rmb|dollars?|kr|zł|lei|руб|грн|лв)\.?"  # noqa: RUF001
)
# Such as "/night". 起 is "from".
_RATE = r"(?:/ ?|\bper )\pL+$|起$"
# The columns whose numbers show which decimal mark a table has.
_MEASURES = ("lat", "lon", "price", "dwell")


def read_numbers(table: Table, column: str, lowest: float, highest: float) -> pl.Series:
    """Float64. A value that is out of range, or is neither a number nor "n/a", is a bad row."""
    numbers, unread = parse_numbers(table, column, largest=max(-lowest, highest))
    if unread.any():
        text = column_text(table.frame[column])
        numbers = numbers.fill_null(_measured(text, column))
        placeholders = is_placeholder(text)
        table.note_missing(placeholders, column)
        unread &= numbers.is_null() & ~placeholders
        table.reject(unread, column, advice="Write a plain number.")
    advice = f"It must be between {lowest:,} and {highest:,}."
    table.reject((numbers < lowest) | (numbers > highest), column, "{} is out of range", advice)
    return numbers


def _measured(text: pl.Series, column: str) -> pl.Series:
    """Degrees such as 8.54° W, and seconds such as 0:01:30."""
    if column in ("lat", "lon"):
        sides = "NS" if column == "lat" else "EW"
        pattern = rf"^(?<size>-?\d+(?:[.,]\d+)?) ?[°º]? ?(?<side>[{sides}])?$"
        size, side = text.str.extract_groups(pattern).struct.unnest()
        degrees = size.str.replace(",", ".").cast(pl.Float64, strict=False)
        return (-degrees.abs()).zip_with(side.eq_missing(sides[1]), degrees)
    clock = text.str.extract_groups(r"^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$").struct.unnest()
    hours, minutes, seconds = clock.cast(pl.Float64, strict=False)
    return hours * 3600 + minutes * 60 + seconds


def read_prices(table: Table) -> pl.Series:
    """Float64. "On request" is common, and no reason to lose the row, so it is only reported."""
    prices, unread = parse_numbers(table, "price", units=(_RATE, _CURRENCY))
    table.note_missing(unread, "price")
    return prices


def parse_numbers(
    table: Table, column: str, units: Iterable[str] = (), largest: float = math.inf
) -> tuple[pl.Series, pl.Series]:
    """The column's finite numbers, and a mask of the values that are something else.

    `units` are patterns for what may stand before or after a number, from the outside in.
    """
    given = table.frame[column]
    if given.dtype.is_numeric():
        given = numbers = given.cast(pl.Float64).fill_nan(None)
    else:
        given = column_text(given)
        numbers = given.cast(pl.Float64, strict=False)
        is_written = numbers.null_count() > given.null_count()
        is_written = table.polls.anywhere(("written", column), is_written)
        if _may_group_by_points(table, column) or is_written:
            text = reduce(partial(_without_unit, table), units, given.str.normalize("NFKC"))
            numbers = _parse_written(table, text, largest)
    numbers = numbers.set(~numbers.is_finite(), None)
    return numbers, numbers.is_null() & given.is_not_null()


def _may_group_by_points(table: Table, column: str) -> bool:
    if table.settings.decimal_comma is not None:
        return table.settings.decimal_comma
    return _has_semicolons(table) or _others_show_comma(table, column)


def _others_show_comma(table: Table, column: str) -> bool:
    """A point would prove less, as latitudes keep theirs among prices such as 1.200."""
    others = (table.frame[name] for name in _MEASURES if name != column and name in table)
    is_shown = any(
        text.head(1000).str.contains(r"^-?\d+,(\d{1,2}|\d{4,})$").any()
        for text in others
        if text.dtype == pl.String
    )
    return table.polls.anywhere(("comma beside", column), is_shown)


def _has_semicolons(table: Table) -> bool:
    """Spreadsheets separate with semicolons where the comma is taken as the decimal mark."""
    return table.polls.anywhere("semicolons", any(s.separator == ";" for s in table.sheets))


def _without_unit(table: Table, text: pl.Series, unit: str) -> pl.Series:
    """Amounts in different currencies do not compare, so only the commonest unit is removed."""
    units = text.filter(text.str.contains("[0-9]")).str.extract(f"({unit})").drop_nulls()
    if units.is_empty():
        return text
    commonest = table.polls.commonest((text.name, unit), dict(units.value_counts().rows()))[0]
    mark = pl.escape_regex(commonest)
    return text.str.replace(rf"^([-+]?){mark} *", "$1").str.replace(rf" *{mark}$", "")


def _parse_written(table: Table, text: pl.Series, largest: float) -> pl.Series:
    # A price such as 12,- has no cents.
    text = text.str.replace("^[\N{MINUS SIGN}–]", "-").str.replace(r"(\d[.,])[-–—]+$", "${1}00")
    with_point, with_comma = _parse_with(text, ".", ","), _parse_with(text, ",", ".")
    if largest < 1000:
        # A latitude has no thousands.
        return with_point.set(with_point.abs() > with_comma.abs(), None).fill_null(with_comma)
    doubtful = with_point != with_comma
    if _has_decimal_comma(table, doubtful, with_point, with_comma):
        return with_comma.fill_null(with_point)
    return with_point.fill_null(with_comma)


def _parse_with(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    group = f"[{thousands} '’]"
    # In India, the groups above the last have two digits.
    whole = rf"(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"
    fits = text.str.contains(rf"^[+-]?{whole}([{decimal}]\d*)?([eE][+-]?\d+)?$")
    plain = text.str.replace_all(group, "").str.replace(decimal, ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(~fits, None)


def _has_decimal_comma(
    table: Table, doubtful: pl.Series, with_point: pl.Series, with_comma: pl.Series
) -> bool:
    """Settle values such as 1,234 by the setting, or else by the rest of their table."""
    if table.settings.decimal_comma is not None:
        return table.settings.decimal_comma
    some_need_comma = (with_point.is_null() & with_comma.is_not_null()).any()
    some_need_point = (with_comma.is_null() & with_point.is_not_null()).any()
    some_need_comma = table.polls.anywhere(("needs comma", with_point.name), some_need_comma)
    some_need_point = table.polls.anywhere(("needs point", with_point.name), some_need_point)
    if some_need_comma != some_need_point or not doubtful.any():
        return some_need_comma
    if not some_need_comma and _others_show_comma(table, with_point.name):
        return True

    problem = "cannot tell the decimal mark of {}"
    if some_need_comma or _has_semicolons(table):
        raise DoubtError(
            f"{table.describe(doubtful, with_point.name, problem)} "
            f"({counted(int(doubtful.sum()), 'row')}).\n"
            "Set decimal_comma to true or false under [data] in the config."
        )
    outcome = "taken to be the point, as decimal_comma is not set"
    table.note(doubtful, with_point.name, problem, outcome)
    return False
