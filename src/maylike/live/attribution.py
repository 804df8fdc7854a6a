"""Joins one day's logged cards to the clicks on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from maylike.kernels.ragged import ranges
from maylike.live.figures import RULE_PREFIX
from maylike.store.contract import Store
from maylike.training.clicked import NO_CLICK, demands_named

DAY = 86_400_000_000
# A later event that names a card is unattributed. A day's cards need only the next day's events.
CLICK_WINDOW = DAY

# Smaller than an id. It differs between releases of Polars, so it is never stored.
PERSON = pl.when(pl.col("user").is_not_null()).then(pl.col("user").hash())
IS_CLICK = pl.col("request").is_not_null() & ~pl.col("action").is_in(NO_CLICK)
_EVENT_TEXTS = ("user", "item", "action", "request", "query", "kind", "market")
_NO_EVENTS = pl.DataFrame(schema=dict.fromkeys(_EVENT_TEXTS, pl.String) | {"time": pl.Int64})
_CARD = ("person", "time", "surface", "experiment", "arm")
_ENTRY = ("request", "type", "item")
# An entry is to the credit of the source that gave its reason, and of each rule that backed it.
_SOURCES = pl.concat_list(
    pl.col("source").replace("", None), pl.col("rules").list.eval(RULE_PREFIX + pl.element())
)


class Shown(NamedTuple):
    """A day's cards, in narrow tables that are joined by `card`, a number."""

    # A row for each card, with its user, its arm and its counts.
    cards: pl.DataFrame
    # A row for each source that had something to offer a card.
    shares: pl.DataFrame
    # Each entry's rank, for the attention that slots get.
    slots: pl.DataFrame
    # Each rule's entries on cards where all its targets had a chance.
    chances: pl.DataFrame
    # What each click was on, and to whose credit.
    clicks: pl.DataFrame
    # The numbers of the events that were clicks.
    attributed: pl.DataFrame
    # The labels of each predicted intent, likeliest first.
    predictions: pl.DataFrame

    @property
    def first(self) -> int | None:
        """The earliest card's time."""
        return pl.concat([self.cards.select("time"), self.predictions.select("time")]).min().item()


def events_between(store: Store, since: int, until: int, first_number: int = 0) -> pl.DataFrame:
    """The columns that attribution reads, and a number for each `event`."""
    parts = (
        part.select(name for name in _NO_EVENTS.columns if name in part)
        for part in store.events(since, until)
    )
    events = pl.concat([_NO_EVENTS, *parts], how="diagonal_relaxed")
    return events.with_columns(person=PERSON, event=first_number + pl.int_range(pl.len()))


def attribute(
    parts: Iterable[pl.DataFrame], events: pl.DataFrame, members: pl.DataFrame
) -> Shown | None:
    """`parts` are from `Store.cards`, and `events` run to the end of their click windows."""
    clicks = events.filter(IS_CLICK).rename({"time": "clicked_at", "person": "clicker"})
    reactions = _Reactions(
        _ByRequest(demands_named(clicks, members, "request", "event", "clicker", "clicked_at")),
        _ByRequest(clicks.select("request", "event", "clicked_at")),
        _ByRequest(events.filter(action="impression").select("request").drop_nulls().unique()),
    )
    found = []
    count = 0
    for part in parts:
        found.append(reactions.on(part, first_card=count))
        count += part.height
    if not found:
        return None
    shown = Shown._make(pl.concat(tables) for tables in zip(*found, strict=True))
    # Decided for a whole surface, so that its arms are measured alike.
    is_seen = pl.col("reported") | pl.col("clicked") | ~pl.col("reported").any().over("surface")
    return shown._replace(cards=shown.cards.with_columns(seen=is_seen))


class _ByRequest:
    """Rows that can be joined to a part of the day's cards without a scan of them all."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows.sort(pl.col("request").hash())
        self._keys = self._rows["request"].hash().to_numpy()

    def joined(self, cards: pl.DataFrame) -> pl.DataFrame:
        wanted = cards["request"].hash().unique().to_numpy()
        _, near = ranges(self._keys.searchsorted(wanted), self._keys.searchsorted(wanted, "right"))
        return self._rows[near].join(cards, "request")


@dataclass(frozen=True)
class _Reactions:
    """The events that name cards: what clicks were on, the clicks, and the requests seen."""

    demands: _ByRequest
    clicks: _ByRequest
    impressions: _ByRequest

    def on(self, part: pl.DataFrame, first_card: int) -> Shown:
        item = pl.col("item")
        rows = part.with_columns(
            card=first_card + pl.col("request").rle_id().cast(pl.Int64),
            person=PERSON,
            time=pl.col("time").dt.epoch("us"),
            # Fixed hot words are shown as they were written.
            item=pl.when(type="query").then(item.str.to_lowercase()).otherwise(item),
            sources=_SOURCES.list.drop_nulls().list.unique(maintain_order=True),
        )
        heads = rows.filter(pl.col("card").is_first_distinct()).select("request", "card", *_CARD)
        in_time = pl.col("clicked_at") <= pl.col("time") + CLICK_WINDOW
        clicks = self.clicks.joined(heads).filter(in_time)
        named = self.demands.joined(heads).filter(in_time)

        is_intent = pl.col("surface") == "intent"
        predictions = rows.filter(is_intent, item.is_not_null(), pl.col("person").is_not_null())
        entries = rows.filter(~is_intent, pl.col("rank").is_not_null()).join(
            named.select(_ENTRY).unique().with_columns(clicked=True), _ENTRY, "left"
        )
        entries = entries.with_columns(pl.col("clicked").fill_null(False))
        counts = entries.group_by("card").agg(entries=pl.len(), clicked_entries=pl.sum("clicked"))
        cards = heads.filter(~is_intent).join(counts, "card", "left")
        return Shown(
            cards.select(
                "card",
                *_CARD,
                pl.col("entries", "clicked_entries").fill_null(0),
                clicked=pl.col("card").is_in(clicks["card"].implode()),
                reported=pl.col("card").is_in(self.impressions.joined(heads)["card"].implode()),
            ),
            _shares(entries),
            entries.filter(surface="card").select(
                "card", "rank", "clicked", explorer=pl.col("explorer").cast(pl.Categorical)
            ),
            _chances(entries),
            _credits(named.filter(~is_intent), entries),
            clicks.select("event"),
            predictions.group_by("card", maintain_order=True).agg(
                pl.first("person", "time"), labels=item.sort_by("rank").head(3)
            ),
        )


def _shares(entries: pl.DataFrame) -> pl.DataFrame:
    credited = entries.select("card", "clicked", "explorer", source="sources").explode("source")
    explored = pl.col("explorer").eq_missing(pl.col("source"))
    on_card = credited.select(
        "card",
        "source",
        entries=True,
        clicked_entries="clicked",
        explored=explored,
        clicked_explored=explored & pl.col("clicked"),
    )
    offered = entries.select("card", source="explorable").explode("source")
    rows = pl.concat([on_card, offered], how="diagonal").drop_nulls("source")
    return rows.group_by("card", pl.col("source").cast(pl.Categorical)).sum()


def _chances(entries: pl.DataFrame) -> pl.DataFrame:
    backed = entries.filter("open", pl.col("rules").list.len() > 0, surface="card")
    return backed.explode("rules", "rule_targets").select(
        "card",
        "rank",
        "clicked",
        source=(RULE_PREFIX + pl.col("rules")).cast(pl.Categorical),
        weight=1 / (pl.col("inclusion").cast(pl.Float64) * pl.col("rule_targets")),
    )


def _credits(named: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """A click is on its item, and on its group only if that was an entry."""
    own = entries.filter("clicked").select(*_ENTRY, "sources").unique(_ENTRY)
    clicks = named.join(own, _ENTRY, "left").with_columns(is_entry=pl.col("sources").is_not_null())
    clicks = clicks.filter((pl.col("type") == "item") | pl.col("is_entry"))
    return clicks.select(
        "type", "item", "clicked_at", "is_entry", "surface", "experiment", "arm", "sources",
        person="clicker", day=pl.col("time") // DAY,
    )  # fmt: skip
