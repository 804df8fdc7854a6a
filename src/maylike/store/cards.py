"""A card as a row of its log, and many such rows as a table.

Entries are packed, so that reading them makes no Python object for each. Text in a packed record
is a place in the card's `words`, where the first stands for none.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from maylike.errors import InputError
from maylike.kernels.arrays import Array, Bools, Int64s
from maylike.store.contract import Card
from maylike.store.database import Row
from maylike.store.frames import users_of
from maylike.store.rows import as_json, identity

_TEXTS = ("type", "item", "source", "explorer")
_NUMBERS = {"score": "<f4", "propensity": "<f8", "inclusion": "<f8", "history_score": "<f4"}
_ENTRY = np.dtype([*((name, "<i4") for name in _TEXTS), *_NUMBERS.items(), ("rules", "<i4")])
# As many of these follow each other as an entry has `rules`.
_BACKING = np.dtype([("rules", "<i4"), ("rule_chances", "<f4"), ("rule_targets", "<i8")])
_HEADS: dict[str, Any] = {
    **dict.fromkeys(["request", "surface", "model", "experiment", "arm", "schema"], pl.String),
    "open": pl.Boolean,
}
_COLUMNS = (
    "request", "user", "time", "rank", "type", "item", "score", "propensity", "inclusion", "open",
    "explorer", "explorable", "rules", "rule_chances", "rule_targets", "history_score", "schema",
    "surface", "model", "experiment", "arm", "source",
)  # fmt: skip


class _Request(Struct, gc=False):
    request: str


class _Body(_Request, omit_defaults=True):
    surface: str
    model: str
    words: tuple[str | None, ...]
    entries: bytes
    backing: bytes = b""
    experiment: str | None = None
    arm: str | None = None
    open: bool = False
    explorable: tuple[str, ...] = ()
    schema: str = ""


def card_content(card: Card) -> Row:
    """The columns from `time` on."""
    if len(card.signals) % (4 * len(card.entries) or len(card.signals) + 1):
        raise InputError("A card's signals must hold a float32 row for each of its entries.")
    words: dict[str | None, int] = {None: 0}
    place = words.setdefault
    entries = [
        (
            place(entry.type, len(words)),
            place(entry.item, len(words)),
            place(entry.source, len(words)),
            place(entry.explorer, len(words)),
            entry.score,
            entry.propensity,
            entry.inclusion,
            entry.history_score,
            len(entry.rules),
        )
        for entry in card.entries
    ]
    backing = [
        (place(rule, len(words)), chance, targets)
        for entry in card.entries
        if entry.rules
        for rule, chance, targets in zip(
            entry.rules, entry.rule_chances, entry.rule_targets, strict=True
        )
    ]
    body = _Body(
        card.request,
        card.surface,
        card.model,
        tuple(words),
        np.array(entries, _ENTRY).tobytes(),
        np.array(backing, _BACKING).tobytes(),
        card.experiment,
        card.arm,
        card.open,
        tuple(card.explorable),
        card.schema,
    )
    return card.time, *identity(card.user), as_json(body).decode(), card.signals or None


def request_ids(rows: Sequence[Row]) -> pl.Series:
    """From time, arrival and body."""
    decode = msgspec.json.Decoder(_Request).decode
    return pl.Series("request", [decode(body).request for _, _, body in rows], pl.String)


def card_frames(rows: Sequence[Row], signals: bool) -> Iterator[pl.DataFrame]:
    """From time, arrival, person, body and, if wanted, signals: a part for each run of a width."""
    times, _, people, bodies, *extras = zip(*rows, strict=True)
    cards = list(map(msgspec.json.Decoder(_Body).decode, bodies))
    sizes = _lengths([card.entries for card in cards]) // _ENTRY.itemsize
    when = pl.Series("time", times, pl.Int64).cast(pl.Datetime("us", "UTC"))
    table = _table(cards, sizes, [users_of(people), when])
    if not signals:
        yield table
        return
    blocks = [block or b"" for block in extras[0]]
    heights = np.maximum(sizes, 1)
    widths = pl.Series(_lengths(blocks) // 4 // heights)
    # Cards without signals join their neighbours' part, with nulls.
    widths = widths.replace(0, None).forward_fill().backward_fill().fill_null(0)
    start = 0
    for width, run in groupby(widths):
        part = slice(start, start + len(list(run)))
        found = _signals(blocks[part], heights[part], width)
        yield table.slice(int(heights[:start].sum()), len(found)).with_columns(found)
        start = part.stop


def _table(cards: Sequence[_Body], sizes: Int64s, more: list[pl.Series]) -> pl.DataFrame:
    """A row for each entry, and one with no rank for an empty card."""
    heights = np.maximum(sizes, 1)
    owners = np.repeat(np.arange(len(cards)), heights)
    ranks = np.arange(len(owners)) - (heights.cumsum() - heights)[owners] + 1
    is_entry = sizes[owners] > 0

    entries, backing, rule_counts = _unpacked(cards, sizes)
    entries = entries.with_columns(rank=pl.Series(ranks[is_entry]))
    if not is_entry.all():
        entries = entries.select(pl.all().gather(_places(is_entry)))
    rules = np.zeros(len(owners), np.int64)
    rules[is_entry] = rule_counts

    explorable = [card.explorable for card in cards]
    sources = pl.Series("explorable", list(chain.from_iterable(explorable)), pl.String)
    on_first_entry = _lengths(explorable)[owners] * (ranks == 1)
    heads = [pl.Series(n, list(map(attrgetter(n), cards)), dtype) for n, dtype in _HEADS.items()]
    return (
        pl.DataFrame([*heads, *more])[owners]
        .hstack([*entries, *_lists(backing, rules), *_lists(sources.to_frame(), on_first_entry)])
        .select(_COLUMNS)
    )


def _unpacked(cards: Sequence[_Body], sizes: Int64s) -> tuple[pl.DataFrame, pl.DataFrame, Array]:
    """All the entries, all the rules that back them, and how many back each."""
    own_words = [card.words for card in cards]
    words = pl.Series(list(chain.from_iterable(own_words)), dtype=pl.String)
    word_counts = _lengths(own_words)
    firsts = (word_counts.cumsum() - word_counts).repeat(sizes)
    entries = np.frombuffer(b"".join([card.entries for card in cards]), _ENTRY)
    backing = np.frombuffer(b"".join([card.backing for card in cards]), _BACKING)
    texts = {name: words.gather(firsts + entries[name]) for name in _TEXTS}
    numbers = {name: entries[name].copy() for name in _NUMBERS}
    rules = {name: backing[name].copy() for name in ("rule_chances", "rule_targets")}
    ids = words.gather(firsts.repeat(entries["rules"]) + backing["rules"])
    return (
        pl.DataFrame({**texts, **numbers}, nan_to_null=True),
        pl.DataFrame({"rules": ids, **rules}),
        entries["rules"],
    )


def _lengths(values: Sequence[Sequence[Any]]) -> Int64s:
    return np.fromiter(map(len, values), np.int64, len(values))


def _lists(values: pl.DataFrame, lengths: Int64s) -> pl.DataFrame:
    """Each column cut into consecutive lists."""
    owners = pl.Series("owner", np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
    filled = values.with_columns(owners).group_by("owner", maintain_order=True).all().drop("owner")
    lists = pl.concat([values.clear().select(pl.all().implode()), filled], rechunk=True)
    return lists[(lengths > 0).cumsum() * (lengths > 0)]


def _places(is_filled: Bools) -> pl.Series:
    """What to gather, to spread values over the filled rows and leave nulls between."""
    return pl.Series(is_filled.cumsum() - 1).set(pl.Series(~is_filled), None)


def _signals(blocks: Sequence[bytes], heights: Int64s, width: int) -> pl.Series:
    has_row = np.repeat([bool(block) for block in blocks], heights)
    if not width:
        return pl.Series("signals", [None] * len(has_row), pl.Array(pl.Float32, 0))
    values = pl.Series("signals", np.frombuffer(b"".join(blocks), np.float32).reshape(-1, width))
    return values if has_row.all() else values.gather(_places(has_row))
