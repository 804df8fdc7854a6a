"""A batch of requests, validated."""

from dataclasses import dataclass

import polars as pl

from maylike.reading.files import Source
from maylike.reading.headers import REQUESTS
from maylike.reading.notes import worded
from maylike.reading.settings import DataSettings
from maylike.reading.sources import read_table
from maylike.reading.times import read_times
from maylike.reading.zones import with_zones

_NOT_CONTEXT = ("user", "time", "candidates")


@dataclass(frozen=True)
class Requests:
    """One row for each request, in the order given. `time` and `candidates` may be null."""

    table: pl.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def context_columns(self) -> tuple[str, ...]:
        return tuple(column for column in self.table.columns if column not in _NOT_CONTEXT)


def read_requests(
    source: Source | Requests,
    settings: DataSettings = DataSettings(),
) -> Requests:
    """Read and check requests. A header with no rows is a batch of none."""
    if isinstance(source, Requests):
        return source
    table = read_table(source, REQUESTS, settings)
    table.require("user")
    columns = {"user": table.ids("user", required=True)}
    if "time" in table:
        columns["time"], offsets = read_times(table, "time")
        if offsets is not None and "timezone" not in table:
            columns["timezone"] = with_zones(offsets.to_frame("utc_offset"))["timezone"]
    if "candidates" in table:
        columns["candidates"] = table.id_lists("candidates")
    columns |= {name: table.text(name) for name in table.others(_NOT_CONTEXT)}
    for name in {"starts", "ends"} & {*columns}:
        columns[name] = read_times(table, name).instants.cast(pl.String)
    requests = table.without_bad_rows(pl.DataFrame(columns), allow_empty=table.frame.is_empty())
    return Requests(requests, worded(table.notes))
