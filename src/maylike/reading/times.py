"""Times as microseconds since 1970 in UTC, from epoch numbers, ISO 8601 and typed columns."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from maylike.reading.cells import column_text, first_text, is_abridged, is_placeholder
from maylike.reading.dates import join_date_and_clock, respell_as_iso
from maylike.reading.settings import DataSettings
from maylike.reading.tables import Table

_SECOND = 1_000_000
_MINUTE = 60 * _SECOND
_DAY = 24 * 60 * _MINUTE
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# 1990 to 2100. The span is narrow enough that an epoch number fits it in one unit at most.
_EARLIEST = 631_152_000 * _SECOND
_LATEST = 4_102_444_800 * _SECOND
_SPAN = "A time must lie between 1990 and 2100."
# Microseconds in a second, a millisecond and a microsecond.
_SCALES = (_SECOND, 1000, 1)

_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-](0\d|1[0-4]):[0-5]\d)?)?", re.ASCII
)
_UNIFORM = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.(\d{9}|\d{6}|\d{3}))?(.*))?")
_OFFSET = re.compile(r" ?(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.ASCII)
_UTC_NAMES = ("Z", "UTC", "GMT", " UTC")

_NAMED_ZONE = r":\d\d( [AP]M)? ([A-Z]{1,3}[SDE]T|\w+/\w+)\b"


class Times(NamedTuple):
    instants: pl.Series
    # Minutes ahead of UTC, for the rows that state it; None if no row is away from UTC.
    offsets: pl.Series | None = None


def quick_time(value: Any, settings: DataSettings) -> int | None:
    """An ordinary time, without Polars. None leaves the verdict to `read_times`."""
    if type(value) is date:
        value = value.isoformat()
    if type(value) is str:
        if value.isascii() and value.isdigit() and len(value) < 20:
            value = int(value)
        elif _ISO.fullmatch(value):
            try:
                value = datetime.fromisoformat(value)
            except ValueError:
                return None
    if type(value) is int or type(value) is float:
        for scale in _SCALES:
            if _EARLIEST <= value * scale < _LATEST:
                return round(value * scale)
    # pandas' NaT is a datetime that differs from itself.
    elif isinstance(value, datetime) and value == value:
        if value.tzinfo is None:
            zone = UTC if settings.timezone == "UTC" else ZoneInfo(settings.timezone)
            value = datetime.combine(value, value.time(), zone)
        instant: int = (value - _EPOCH) // _MICROSECOND
        if _EARLIEST <= instant < _LATEST:
            return instant
    return None


def read_times(table: Table, column: str, *, required: bool = False) -> Times:
    if column == "time":
        join_date_and_clock(table)
    given = table.frame[column]
    if given.dtype == pl.Float32:
        advice = "A 32-bit float rounds a time by minutes: load the column as 64-bit."
        table.reject(given.is_not_nan(), column, advice=advice)
    if given.dtype in (pl.Datetime, pl.Date):
        instants, offsets = _from_typed(given, table.settings.timezone)
    else:
        instants, offsets = _from_untyped(table, given)

    table.reject((instants < _EARLIEST) | (instants >= _LATEST), column, advice=_SPAN)
    if instants.null_count() > (0 if required else given.null_count()):
        _reject_unread(table, column, instants.is_null(), required)
    if offsets is not None and not (offsets != 0).any():
        offsets = None
    return Times(instants.alias(column), offsets)


def _reject_unread(table: Table, column: str, unread: pl.Series, required: bool) -> None:
    text = column_text(table.frame[column].set(~unread, None))
    if required:
        table.reject(unread & text.is_null(), column, "no value")
    else:
        placeholders = is_placeholder(text)
        table.note_missing(placeholders, column)
        text = text.set(placeholders, None)
    advice = (
        f"{_SPAN} A number is read as epoch time, so a spreadsheet's serial numbers need a date "
        f"format. If the column holds no times, {table.layout.how_to_set(column, '')}."
    )
    table.reject(text.cast(pl.Float64, strict=False).is_finite(), column, advice=advice)
    advice = "Give the zone as an offset, or name it as timezone under [data] in the config."
    table.reject(text.str.contains(_NAMED_ZONE), column, advice=advice)
    table.reject(text.is_not_null(), column)


def _from_typed(given: pl.Series, timezone: str) -> Times:
    if getattr(given.dtype, "time_zone", None) is None:
        return Times(_localised(given.dt.epoch("us"), timezone))
    offsets = given.dt.base_utc_offset() + given.dt.dst_offset()
    return Times(given.dt.epoch("us"), offsets.dt.total_minutes().cast(pl.Int16))


def _from_untyped(table: Table, given: pl.Series) -> Times:
    """Each reader is slower than the one before, and sees only what that one left."""
    timezone = table.settings.timezone
    if given.dtype.is_float():
        given = given.fill_nan(None)
    elif not given.dtype.is_numeric():
        given = column_text(given)
        if uniform := _from_uniform_iso(given, timezone):
            return uniform
        instants = _scaled(given.cast(pl.Int64, strict=False))
        if instants.null_count() == given.null_count():
            return Times(instants)
        advice = "A spreadsheet has dropped its last digits: export the times again, in full."
        table.reject(is_abridged(given), given.name, advice=advice)
    instants, offsets = _from_epoch(given), None
    for respell in (False, True):
        if instants.null_count() == given.null_count():
            break
        text = column_text(given.set(instants.is_not_null(), None))
        if respell:
            instants = instants.fill_null(_from_epoch(_ungrouped(text)))
            text = text.set(instants.is_not_null(), None)
        more = _from_iso(respell_as_iso(table, text) if respell else text, timezone)
        instants = instants.fill_null(more.instants)
        if more.offsets is not None:
            offsets = more.offsets if offsets is None else offsets.fill_null(more.offsets)
    return Times(instants, offsets)


def _ungrouped(text: pl.Series) -> pl.Series:
    """Epoch numbers with grouped thousands or a decimal comma, written plainly."""
    grouped = text.str.extract(r"^(\d{1,3}(?:[,.\s'’]\d{3}){3,})$").str.replace_all(r"\D", "")
    return grouped.fill_null(text.str.extract(r"^(\d{9,},\d+)$").str.replace(",", "."))


def _from_epoch(given: pl.Series) -> pl.Series:
    whole = given.cast(pl.Int64, strict=False)
    if given.dtype.is_integer() or (given.dtype == pl.String and not whole.has_nulls()):
        return _scaled(whole)
    instants = _scaled(given.cast(pl.Float64, strict=False))
    # A float cannot hold nanoseconds exactly.
    return _scaled(whole).fill_null(instants) if given.dtype == pl.String else instants


def _scaled(numbers: pl.Series) -> pl.Series:
    if numbers.null_count() == len(numbers):
        return numbers.cast(pl.Int64)
    number = pl.col(numbers.name)
    units = [(_EARLIEST // scale, _LATEST // scale, number * scale) for scale in _SCALES]
    units.append((_EARLIEST * 1000, _LATEST * 1000, number // 1000))
    least, most = numbers.to_frame().select(least=number.min(), most=number.max()).row(0)
    for low, high, scaled in units:
        # Nearly always, one unit fits them all.
        if numbers.dtype == pl.Int64 and low <= least and most < high:
            return numbers.to_frame().select(scaled).to_series()
    instants = pl.coalesce(
        pl.when(number.is_between(low, high, closed="left")).then(scaled)
        for low, high, scaled in units
    )
    return numbers.to_frame().select(instants.round().cast(pl.Int64)).to_series()


def _from_uniform_iso(text: pl.Series, timezone: str) -> Times | None:
    """One pass for the usual column, in which every time has the first one's form and offset."""
    form = _UNIFORM.fullmatch(first_text(text))
    if not form:
        return None
    gap, fraction, zone = form.groups("")
    minutes = _offset_minutes(zone)
    if (zone and minutes is None) or text.str.len_bytes().min() != form.end():
        return None
    clock = f"{gap}%H:%M:%S" + (f".%{len(fraction)}f" if fraction else "") + zone if gap else ""
    instants = text.to_frame().select(_parse_clocks(pl.all(), f"%Y-%m-%d{clock}")).to_series()
    if instants.null_count() != text.null_count():
        return None
    if not minutes:
        return Times(instants if zone else _localised(instants, timezone))
    offsets = pl.select(pl.when(instants.is_not_null()).then(pl.lit(minutes, pl.Int16)))
    return Times(instants - minutes * _MINUTE, offsets.to_series())


def _parse_clocks(text: pl.Expr, pattern: str) -> pl.Expr:
    return text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.epoch("us")


def _from_iso(text: pl.Series, timezone: str) -> Times:
    """Times that begin 2026-03-04T05:06:07.

    Polars parses a fixed width six times faster than it does fractions and offsets, so those
    are cut off and read apart.
    """
    gap = " " if first_text(text)[10:11] == " " else "T"
    whole = pl.col(text.name)
    rest = whole.str.slice(19)
    zone = rest.str.strip_chars_start(".0123456789")
    fraction = rest.str.strip_suffix(zone).str.head(7)
    # Without its colons in place, the cut could fall inside a fraction or an offset.
    head = pl.when(whole.str.slice(16, 1) == ":").then(whole.str.head(19))
    seconds = _parse_clocks(head, f"%Y-%m-%d{gap}%H:%M:%S")

    part = fraction.cast(pl.Float64, strict=False)
    part = pl.when(fraction == "").then(0).when(part < 1).then((part * _SECOND).round())
    clocks, zones = text.to_frame().select(clock=seconds + part.cast(pl.Int64), zone=zone)
    stated = {name: _offset_minutes(name) for name in zones.unique().drop_nulls()}
    minutes = zones.replace_strict(stated, default=None, return_dtype=pl.Int64)
    instants = clocks - minutes * _MINUTE
    if "" in stated:
        instants = _localised(clocks, timezone).zip_with(zones == "", instants)
    if not any(name and name not in _UTC_NAMES for name in stated):
        return Times(instants)
    # "Z" fixes the instant but says nothing of the visitor's own clock.
    offsets = minutes.set(zones.is_in(_UTC_NAMES) | instants.is_null(), None)
    return Times(instants, offsets.cast(pl.Int16))


def _offset_minutes(zone: str) -> int | None:
    if zone in _UTC_NAMES:
        return 0
    if match := _OFFSET.fullmatch(zone):
        sign, hours, minutes = match.groups("0")
        return int(f"{sign}1") * (60 * int(hours) + int(minutes))
    return None


def _localised(clocks: pl.Series, timezone: str) -> pl.Series:
    """Instants for readings of the zone's clock.

    In an hour that a change of clocks repeats or skips, the offset from before it applies.
    """
    if timezone == "UTC":
        return clocks

    def instants(readings: pl.Series) -> pl.Series:
        naive = readings.cast(pl.Datetime("us"))
        aware = naive.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        return aware.dt.epoch("us")

    found = instants(clocks)
    if found.null_count() > clocks.null_count():
        return found.fill_null(instants(clocks - _DAY) + _DAY)
    return found
