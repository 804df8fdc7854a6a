"""Dates as people write them, such as 4 Mar 2026 or 3/4/2026 5:06 PM, rewritten as ISO 8601."""

import re

import msgspec
import polars as pl

from maylike.errors import InputError
from maylike.reading.cells import column_text, first_text
from maylike.reading.sheets import counted
from maylike.reading.tables import Table

_PARTS = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?(?<day>[^:]+?)"
    r"(?:[T ,]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r" ?(?<half>[AP]M)? ?(?<zone>[A-Z+-].*)?)?$"
)
_COMPACT = r"^([0-9]{4})([0-9]{2})([0-9]{2})"
# Days once their punctuation has become hyphens.
_CERTAIN = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")
_DAY_FIRST = ("%d-%m-%Y", "%d-%m-%y")
_MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")


def join_date_and_clock(table: Table) -> None:
    """Where `time` holds only the time of day, put the `date` column in front of it."""
    if "date" in table and re.match(r"\d\d?:\d\d", first_text(table.frame["time"])):
        joined = column_text(table.frame["date"]) + " " + column_text(table.frame["time"])
        table.frame = table.frame.with_columns(time=joined).drop("date")
        table.notes.append('Read "date" and "time" together as time.')


def respell_as_iso(table: Table, text: pl.Series) -> pl.Series:
    """The text in the form 2026-03-04T05:06:07.0+08:00, or null where it is not a date."""
    spelled = (
        pl.col(text.name)
        .str.normalize("NFKC")
        .str.to_uppercase()
        .str.replace(_COMPACT + "T?([0-9]{2})([0-9]{2})([0-9]{2})", "$1-$2-$3 $4:$5:$6")
        .str.replace(_COMPACT + "( |$)", "$1-$2-$3$4")
    )
    parts = text.to_frame().select(spelled.str.extract_groups(_PARTS).struct.unnest())

    hour, half = pl.col("hour").cast(pl.Int32).fill_null(0), pl.col("half")
    hour = (
        pl.when(half == "AM")
        .then(hour % 12)
        .when(half == "PM")
        .then(hour % 12 + 12)
        .otherwise(hour)
    )
    iso = pl.format(
        "{}T{}:{}:{}.{}{}",
        _iso_days(table, parts["day"].alias(text.name)),
        hour.cast(pl.String).str.zfill(2),
        pl.col("minute").fill_null("00"),
        pl.col("second").fill_null("00"),
        pl.col("fraction").fill_null("0"),
        pl.col("zone").fill_null(""),
    )
    return parts.select(iso.alias(text.name)).to_series()


def _iso_days(table: Table, days: pl.Series) -> pl.Series:
    # A log spans few days, so each is parsed once.
    distinct = days.unique().drop_nulls()
    plain = distinct.str.replace_all(r"[-/., 年月日]+", "-").str.strip_chars("-")
    day_first, month_first = _parse(plain, _DAY_FIRST), _parse(plain, _MONTH_FIRST)

    is_day_first = table.settings.day_first
    if is_day_first is None:
        surplus = month_first.null_count() - day_first.null_count()
        doubtful = distinct.filter(day_first != month_first)
        if surplus == 0 and not doubtful.is_empty():
            rows = days.is_in(doubtful.implode())
            problem = table.describe(rows, days.name, "cannot tell the day from the month of {}")
            raise InputError(
                f"{problem} ({counted(int(rows.sum()), 'row')}).\n"
                "Set day_first to true or false under [data] in the config."
            )
        is_day_first = surplus > 0
        if surplus:
            # The table's other dates are written the same way, though none may show it.
            table.settings = msgspec.structs.replace(table.settings, day_first=is_day_first)

    dates = _parse(plain, _CERTAIN).fill_null(day_first if is_day_first else month_first)
    return days.replace_strict(
        distinct, dates.cast(pl.String), default=None, return_dtype=pl.String
    )


def _parse(days: pl.Series, patterns: tuple[str, ...]) -> pl.Series:
    attempts = (pl.col(days.name).str.to_date(pattern, strict=False) for pattern in patterns)
    # %Y also accepts two digits, and reads them as a year of the first century.
    dates = pl.coalesce(pl.when(attempt.dt.year() >= 1000).then(attempt) for attempt in attempts)
    return days.to_frame().select(dates).to_series()
