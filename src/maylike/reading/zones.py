"""A time that states its offset also says what the local time was."""

import re
from datetime import datetime

import polars as pl

_OFFSET = re.compile(r":\d\d(?:\.\d+)? ?([-+]\d\d):?(\d\d)$")


def stated_zone(time: object) -> str | None:
    """Such as "+08:00". UTC is how servers write any time, so it says nothing."""
    text = time.isoformat() if isinstance(time, datetime) else time
    found = _OFFSET.search(text) if isinstance(text, str) else None
    return f"{found[1]}:{found[2]}" if found and (int(found[1]) or int(found[2])) else None


def with_zones(table: pl.DataFrame) -> pl.DataFrame:
    """The table with a `timezone` made from its `utc_offset`, if it has none of its own."""
    if "utc_offset" not in table.columns or "timezone" in table.columns:
        return table
    zones = {
        minutes: "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
        for minutes in table["utc_offset"].drop_nulls().unique()
        if minutes
    }
    return table.with_columns(
        timezone=pl.col("utc_offset").replace_strict(zones, default=None, return_dtype=pl.String)
    )
