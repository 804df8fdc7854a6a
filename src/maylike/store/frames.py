"""Many rows of the log of events as a table, decoded by Polars and not one by one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import polars as pl

from maylike.reading.frames import column_of
from maylike.store.database import Row
from maylike.store.rows import decode_extra

# Senders may invent field names without end, and each would cost a cell in every row.
MOST_OTHERS = 128

_EVENT: dict[str, Any] = {
    **dict.fromkeys(["item", "action"], pl.String),
    "time": pl.Int64,
    **dict.fromkeys(["session", "id", "request", "query", "kind", "market"], pl.String),
    **dict.fromkeys(["starts", "ends"], pl.Int64),
    "dwell": pl.Float32,
    "shown": pl.List(pl.String),
    **dict.fromkeys(["city", "device", "home", "timezone"], pl.String),
}


def event_frame(rows: Sequence[Row]) -> pl.DataFrame:
    """From time, arrival, person, body and extra. A column that no event has is left out."""
    _, _, people, bodies, extras = zip(*rows, strict=True)
    table = pl.read_ndjson("\n".join(bodies).encode(), schema=_EVENT)
    table = table.with_columns(pl.col("action").fill_null("view"))
    filled = [each for each in table if each.name == "item" or each.null_count() < len(each)]
    return pl.DataFrame([users_of(people), *filled, *_others(extras)])


def whole_log(parts: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Parts of the events end to end."""
    types = log_types((p.collect_schema(), p.count().collect().row(0, named=True)) for p in parts)
    return pl.concat([pl.LazyFrame(schema=types), *(fitted(part, types) for part in parts)])


def log_types(parts: Iterable[tuple[pl.Schema, dict[str, int]]]) -> dict[str, Any]:
    """From each part's types and counts of values. A column whose type varies becomes text."""
    types: dict[str, Any] = {"user": pl.String, "item": pl.String, "action": pl.String}
    types["time"] = pl.Int64
    counts: Counter[str] = Counter()
    for schema, filled in parts:
        counts.update(filled)
        for name, dtype in schema.items():
            types[name] = dtype if types.get(name, dtype) == dtype else pl.String
    kept = {"user", *_EVENT, *_commonest(counts)}
    return {name: dtype for name, dtype in types.items() if name in kept}


def fitted(part: pl.LazyFrame, types: dict[str, Any]) -> pl.LazyFrame:
    own = part.select(pl.col(n).cast(types[n]) for n in part.collect_schema() if n in types)
    return pl.concat([pl.LazyFrame(schema=types), own], how="diagonal")


def users_of(people: Sequence[str | None]) -> pl.Series:
    return pl.Series("user", people, pl.String).str.json_decode(pl.String)


def _others(extras: Sequence[bytes | None]) -> list[pl.Series]:
    if not any(extras):
        return []
    others = [(extra and decode_extra(extra).others) or {} for extra in extras]
    names = _commonest(Counter(chain.from_iterable(others)))
    return [column_of([each.get(name) for each in others]).alias(name) for name in names]


def _commonest(counts: Counter[str]) -> list[str]:
    names = [name for name, _ in counts.most_common() if name != "user" and name not in _EVENT]
    return sorted(names[:MOST_OTHERS])
