"""Many rows of a log as a table, decoded by Polars and not one by one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from maylike.kernels.arrays import Bools, Int64s
from maylike.reading.frames import column_of
from maylike.store.database import Row
from maylike.store.rows import ENTRY_BLANKS, CardBody, decode_cards, decode_extra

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
    cards = decode_cards("\n".join(bodies))
    sizes = np.array([card.size for card in cards])
    when = pl.Series("time", times, pl.Int64).cast(pl.Datetime("us", "UTC"))
    table = _entries(cards, sizes, [_users(people), when])
    if not signals:
        yield table
        return
    blocks = [block or b"" for block in extras[0]]
    heights = np.maximum(sizes, 1)
    widths = pl.Series(np.array(list(map(len, blocks))) // 4 // heights)
    # Cards without signals join their neighbours' part, with nulls.
    widths = widths.replace(0, None).forward_fill().backward_fill().fill_null(0)
    start = 0
    for width, run in groupby(widths):
        part = slice(start, start + len(list(run)))
        found = _signals(blocks[part], heights[part], width)
        yield table.slice(int(heights[:start].sum()), len(found)).with_columns(found)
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


def _entries(cards: Sequence[CardBody], sizes: Int64s, more: list[pl.Series]) -> pl.DataFrame:
    heads = [pl.Series(n, list(map(attrgetter(n), cards)), dtype) for n, dtype in _CARD.items()]
    heights = np.maximum(sizes, 1)
    owners = np.repeat(np.arange(len(cards)), heights)
    ranks = np.arange(len(owners)) - (heights.cumsum() - heights)[owners] + 1
    is_entry = sizes[owners] > 0

    entries = pl.DataFrame([_entry_column(cards, name, int(sizes.sum())) for name in _ENTRY])
    entries = entries.with_columns(rank=pl.Series(ranks[is_entry]))
    if not is_entry.all():
        entries = entries.select(pl.all().gather(_places(is_entry)))
    explorable = _lists([card.explorable for card in cards], pl.String)
    return (
        pl.DataFrame([*heads, *more])[owners]
        .hstack(entries)
        .with_columns(explorable=explorable.gather(_places(ranks == 1)))
        .with_columns(pl.col(pl.List).fill_null([]))
        .select(_CARD_COLUMNS)
    )


def _entry_column(cards: Sequence[CardBody], name: str, height: int) -> pl.Series:
    dtype, blank = _ENTRY[name], ENTRY_BLANKS[name]
    given = [card.columns.get(name) for card in cards]
    if not any(given):
        return pl.Series(name, [blank], dtype).new_from_index(0, height)
    values: list[Any] = []
    for card, column in zip(cards, given, strict=True):
        values += column or [blank] * card.size
    if isinstance(dtype, pl.List):
        return _lists(values, dtype.inner).alias(name)
    return pl.Series(name, values, dtype, strict=False)


def _lists(lists: Sequence[Sequence[Any]], dtype: Any) -> pl.Series:
    """Null for an empty one. Polars would make a series of each list on the way."""
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    values = pl.Series(list(chain.from_iterable(lists)), dtype=dtype, strict=False)
    flat = pl.DataFrame({"owner": np.repeat(np.arange(len(lists)), lengths), "value": values})
    grouped = flat.group_by("owner", maintain_order=True).all()["value"]
    return grouped.gather(_places(lengths > 0))


def _places(is_filled: Bools) -> pl.Series:
    """What to gather, to spread values over the filled rows and leave nulls between."""
    return pl.Series(is_filled.cumsum() - 1).set(pl.Series(~is_filled), None)


def _signals(blocks: Sequence[bytes], heights: Int64s, width: int) -> pl.Series:
    has_row = np.repeat([bool(block) for block in blocks], heights)
    if not width:
        return pl.Series("signals", [None] * len(has_row), pl.Array(pl.Float32, 0))
    values = pl.Series("signals", np.frombuffer(b"".join(blocks), np.float32).reshape(-1, width))
    return values if has_row.all() else values.gather(_places(has_row))
