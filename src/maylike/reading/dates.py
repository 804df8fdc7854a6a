"""Dates as people write them, such as 4 Mar 2026 or 3/4/2026 5:06 PM, rewritten as ISO 8601."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import polars as pl

from maylike.errors import InputError
from maylike.reading.cells import column_text, first_text
from maylike.reading.polls import DoubtError
from maylike.reading.sheets import counted
from maylike.reading.tables import Table

_PARTS = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?(?<day>[^:]+?)"
    r"(?:[T ,]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r" ?(?<half>[AP]M)? ?(?<zone>[A-Z+-].*)?)?$"
)
_COMPACT = r"^([0-9]{4})([0-9]{2})([0-9]{2})"
_ORDINARY = r"^[0-9/.-]+([T ][0-9]{1,2}:[0-9:.]+( [AP]M)?)?$"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
# Each turns a rarer spelling, in capitals, into one that `_PARTS` fits. The order matters.
_REWRITES = {
    r"^'|\p{Cf}": "",
    r"\p{Pd}|\u2212": "-",
    r"\s+(AT\s+)?": " ",
    # 14th, Sept, a.m., and a zone's name after its offset.
    r"([0-9])(ST|ND|RD|TH)\b": "$1",
    r"\bSEPT\b": "SEP",
    r"([AP])\. ?M\.?": "${1}M",
    r"(:[0-9.]+ ?(?:GMT)?[+-][0-9:]{4,5}) ?(\(.*\)|\[.*\]|[A-Z]+)$": "$1",
    # 10时05分, 10h05, 10.05.00, _10-05-00 and 10 AM.
    r"([0-9]{1,2}) ?[时時点H] ?([0-9]{2})分?(?:([0-9]{2})秒)?$": "$1:$2:$3",
    r":$": "",
    r"([0-9][ T])([0-9]{1,2})\.([0-9]{2})((?:\.[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AP]M)?)$": "$1$2:$3$4",
    r"([ T][0-9]{1,2}:[0-9]{2})\.([0-9]{2})": "$1:$2",
    r"[_T ]([0-9]{2})-([0-9]{2})-([0-9]{2})$": " $1:$2:$3",
    r" ([0-9]{1,2}) ?([AP]M)\b": " $1:00 $2",
    rf"(?:上午|午前|오전) ?({_CLOCK})": " $1 AM",
    rf"(?:下午|午後|오후) ?({_CLOCK})": " $1 PM",
    # Nothing, or a colon, between the day and the clock; and 14MAR2026.
    rf"(?:(日)|([0-9]{{4}}):)({_CLOCK})": "$1$2 $3",
    r"^([0-9]{1,2})([A-Z]{3})([0-9]{2})": "$1-$2-$3",
    # The clock before the year, as Unix writes it, or before the day.
    rf"^([A-Z, ]+ [0-9]{{1,2}}) ({_CLOCK}(?: [^ ]+)?) ([0-9]{{4}})$": "$1 $3 $2",
    rf"^({_CLOCK}(?: ?[AP]M)?),? (.+)$": "$2 $1",
}
# Days once their punctuation has become hyphens.
_CERTAIN = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")
_DAY_FIRST = ("%d-%m-%Y", "%d-%m-%y")
_MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")


def join_date_and_clock(table: Table) -> None:
    """Where `time` holds only the time of day, put the `date` column in front of it."""
    name = next((name for name in ("date", "event_date", "day") if name in table), None)
    if name and re.match(r"\d\d?:\d\d", first_text(table.frame["time"])):
        days = column_text(table.frame[name]).str.replace(r"[T ]0?0:00(:00(\.0+)?)?$", "")
        joined = days + " " + column_text(table.frame["time"])
        table.frame = table.frame.with_columns(time=joined).drop(name)
        table.notes.append(f'Read "{name}" and "time" together as time.')


def respell_as_iso(table: Table, text: pl.Series) -> pl.Series:
    """The text in the form 2026-03-04T05:06:07.0+08:00, or null where it is not a date."""
    spelled = (
        text.str.normalize("NFKC")
        .str.to_uppercase()
        .str.replace(_COMPACT + "[T _]?([0-9]{2})([0-9]{2})([0-9]{2})", "$1-$2-$3 $4:$5:$6")
        .str.replace(_COMPACT + "[T _]?([0-9]{2})([0-9]{2})$", "$1-$2-$3 $4:$5")
        .str.replace(_COMPACT + "( |$)", "$1-$2-$3$4")
    )
    if not spelled.str.contains(_ORDINARY).all():
        for pattern, plainer in _REWRITES.items():
            spelled = spelled.str.replace_all(pattern, plainer)
    parts = spelled.str.extract_groups(_PARTS).struct.unnest()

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
        pl.col("zone").fill_null("").replace(_zone_names(table.settings.timezone)),
    )
    return parts.select(iso.alias(text.name)).to_series()


def _zone_names(timezone: str) -> dict[str, str]:
    """CST is three zones, so only the names that the configured zone goes by have a meaning."""
    if timezone == "UTC":
        return {}
    seasons = (datetime(2025, month, 1, tzinfo=ZoneInfo(timezone)) for month in (1, 7))
    names = {day.strftime("%Z"): day.strftime("%z") for day in seasons}
    return {name: names[name] for name in names if name not in ("UTC", "GMT")} | {
        timezone.upper(): ""
    }


def _iso_days(table: Table, days: pl.Series) -> pl.Series:
    # A log spans few days, so each is parsed once.
    distinct = days.unique().drop_nulls()
    plain = distinct.str.replace_all(r"[-/., 年月日년월일]+", "-").str.strip_chars("-")
    day_first, month_first = _parse(plain, _DAY_FIRST), _parse(plain, _MONTH_FIRST)

    is_day_first = table.settings.day_first
    if is_day_first is None:
        surplus = _surplus(table, days, distinct, day_first, month_first)
        doubtful = distinct.filter(day_first != month_first)
        if surplus == 0 and not doubtful.is_empty():
            rows = days.is_in(doubtful.implode())
            problem = table.describe(rows, days.name, "cannot tell the day from the month of {}")
            raise DoubtError(
                f"{problem} ({counted(int(rows.sum()), 'row')}).\n"
                "Set day_first to true or false under [data] in the config."
            )
        is_day_first = surplus > 0
        _refuse_year_first(table, days, plain, day_first if is_day_first else month_first)
        if surplus:
            # The table's other dates are written the same way, though none may show it.
            table.settings = msgspec.structs.replace(table.settings, day_first=is_day_first)

    dates = _parse(plain, _CERTAIN).fill_null(day_first if is_day_first else month_first)
    return days.replace_strict(
        distinct, dates.cast(pl.String), default=None, return_dtype=pl.String
    )


def _surplus(
    table: Table, days: pl.Series, distinct: pl.Series, day_first: pl.Series, month_first: pl.Series
) -> int:
    """1 if more of the log's rows need the day first than the month, -1 if fewer do, or else 0."""
    votes = {
        order: days.is_in(distinct.filter(ours.is_not_null() & theirs.is_null()).implode()).sum()
        for order, ours, theirs in ((1, day_first, month_first), (-1, month_first, day_first))
    }
    return sum(table.polls.commonest(("day first", days.name), votes))


def _refuse_year_first(table: Table, days: pl.Series, plain: pl.Series, dates: pl.Series) -> None:
    """26/03/14, 26/03/15 and so on are days in a row, not one day in each of many years."""
    if dates.count() < 2 or not plain.str.contains(r"^\d\d-\d\d?-\d\d?$").all():
        return
    year_first = _parse(plain, ("%y-%m-%d",))
    if not year_first.has_nulls() and year_first.dt.year().n_unique() < dates.dt.year().n_unique():
        problem = table.describe(days.is_not_null(), days.name, "cannot tell the year of {}")
        raise InputError(
            f"{problem}.\nWrite years with four digits or, if the year comes last, set day_first "
            "to true or false under [data] in the config."
        )


def _parse(days: pl.Series, patterns: tuple[str, ...]) -> pl.Series:
    attempts = (pl.col(days.name).str.to_date(pattern, strict=False) for pattern in patterns)
    # %Y also accepts two digits, and reads them as a year of the first century.
    dates = pl.coalesce(pl.when(attempt.dt.year() >= 1000).then(attempt) for attempt in attempts)
    return days.to_frame().select(dates).to_series()
