"""Many rows of a log as a table, decoded by Polars and not one by one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
import polars as pl

from maylike.reading.frames import column_of
from maylike.store.database import Row
from maylike.store.rows import decode_extra

# Senders may invent field names without end, and each would cost a cell in every row.
MOST_OTHERS = 128

_TEXTS = pl.List(pl.String)
_EVENT: dict[str, Any] = {
    **dict.fromkeys(["item", "action"], pl.String),
    "time": pl.Int64,
    **dict.fromkeys(["session", "id", "request", "query", "kind", "market"], pl.String),
    **dict.fromkeys(["starts", "ends"], pl.Int64),
    "dwell": pl.Float32,
    "shown": _TEXTS,
    **dict.fromkeys(["city", "device", "home", "timezone"], pl.String),
}
_ENTRY: dict[str, Any] = {
    **dict.fromkeys(["type", "item", "source", "explorer"], pl.String),
    "score": pl.Float32,
    **dict.fromkeys(["propensity", "inclusion"], pl.Float64),
    "history_score": pl.Float32,
    "rules": _TEXTS,
    "rule_chances": pl.List(pl.Float32),
    "rule_targets": pl.List(pl.Int64),
}
_CARD: dict[str, Any] = {
    **dict.fromkeys(["request", "surface", "model", "experiment", "arm", "schema"], pl.String),
    "open": pl.Boolean,
    "explorable": _TEXTS,
    "entries": pl.List(pl.Struct(_ENTRY)),
}
_CARD_COLUMNS = (
    "request", "user", "time", "rank", "type", "item", "score", "propensity", "inclusion", "open",
    "explorer", "explorable", "rules", "rule_chances", "rule_targets", "history_score", "schema",
    "surface", "model", "experiment", "arm", "source",
)  # fmt: skip


def event_frame(rows: Sequence[Row]) -> pl.DataFrame:
    """From time, arrival, person, body and extra. A column that no event has is left out."""
    _, _, people, bodies, extras = zip(*rows, strict=True)
    table = _decoded(bodies, _EVENT).with_columns(pl.col("action").fill_null("view"))
    filled = [each for each in table if each.name == "item" or each.null_count() < len(each)]
    return pl.DataFrame([_users(people), *filled, *_others(extras)])


def whole_log(parts: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Parts of the events end to end. A column whose type varies becomes text."""
    types: dict[str, Any] = {"user": pl.String, "item": pl.String, "action": pl.String}
    types["time"] = pl.Int64
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.count().collect().row(0, named=True))
        for name, dtype in part.collect_schema().items():
            types[name] = dtype if types.get(name, dtype) == dtype else pl.String
    kept = {"user", *_EVENT, *_commonest(counts)}
    types = {name: dtype for name, dtype in types.items() if name in kept}
    fitted = [
        part.select(pl.col(n).cast(types[n]) for n in part.collect_schema() if n in types)
        for part in parts
    ]
    return pl.concat([pl.LazyFrame(schema=types), *fitted], how="diagonal")


def request_ids(rows: Sequence[Row]) -> pl.Series:
    """From time, arrival and body."""
    return _decoded((body for _, _, body in rows), {"request": pl.String})["request"]


def card_frames(rows: Sequence[Row], signals: bool) -> Iterator[pl.DataFrame]:
    """From time, arrival, person, body and, if wanted, signals: a part for each run of a width."""
    times, _, people, bodies, *extras = zip(*rows, strict=True)
    cards = _decoded(bodies, _CARD).with_columns(
        _users(people), pl.Series("time", times, pl.Int64).cast(pl.Datetime("us", "UTC"))
    )
    if not signals:
        yield _entries(cards)
        return
    blocks = [block or b"" for block in extras[0]]
    counts = cards["entries"].list.len().to_numpy()
    widths = pl.Series(np.array(list(map(len, blocks))) // 4 // np.maximum(counts, 1))
    # Cards without signals join their neighbours' part, with nulls.
    widths = widths.replace(0, None).forward_fill().backward_fill().fill_null(0)
    start = 0
    for width, run in groupby(widths):
        part = slice(start, start + len(list(run)))
        yield _entries(cards[part]).with_columns(_signals(blocks[part], counts[part], width))
        start = part.stop


def _decoded(bodies: Iterable[str], schema: dict[str, Any]) -> pl.DataFrame:
    return pl.read_ndjson("\n".join(bodies).encode(), schema=schema)


def _users(people: Sequence[str | None]) -> pl.Series:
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


def _entries(cards: pl.DataFrame) -> pl.DataFrame:
    ranks = pl.int_ranges(1, pl.col("entries").list.len() + 1)
    table = cards.with_columns(rank=ranks).explode("entries", "rank", empty_as_null=True)
    is_entry = pl.col("rank").is_not_null()
    defaults = {"type": "item", "source": "", "propensity": 1, "inclusion": 1}
    return (
        table.unnest("entries")
        .with_columns(
            *(pl.when(is_entry).then(pl.col(n).fill_null(d)) for n, d in defaults.items()),
            pl.col("rules", "rule_chances", "rule_targets").fill_null([]),
            pl.when(pl.col("rank") == 1).then("explorable").fill_null([]),
            pl.col("open").fill_null(False),
            pl.col("schema").fill_null(""),
        )
        .select(_CARD_COLUMNS)
    )


def _signals(blocks: Sequence[bytes], counts: Any, width: int) -> pl.Series:
    has_row = np.repeat([bool(block) for block in blocks], np.maximum(counts, 1))
    if not width:
        return pl.Series("signals", [None] * len(has_row), pl.Array(pl.Float32, 0))
    values = pl.Series("signals", np.frombuffer(b"".join(blocks), np.float32).reshape(-1, width))
    if has_row.all():
        return values
    return values.gather(pl.Series(has_row.cumsum() - 1).set(pl.Series(~has_row), None))
