"""The simulator's visitors, moved to the present, reacting to a live engine's cards."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from maylike.data.demands import GROUP_NAME
from maylike.data.histories import DAY, SECOND
from maylike.experiments.loop import EXPLORE, SLOTS, TYPES
from maylike.live.asks import CardAsk, IntentAsk, Suggestions
from maylike.live.engine import Engine
from maylike.live.versions import Versions
from maylike.progress import Report
from maylike.reading.headers import CONTEXT
from maylike.simulate import World

WEEK = 7 * DAY
CLICK_DELAY = 2 * SECOND
_INSTANT = pl.col("time").dt.epoch("us")


@dataclass
class _Clock:
    now: int

    def __call__(self) -> int:
        return self.now


@dataclass(frozen=True)
class Visitors:
    """A world's `events` and `visits` on today's calendar, less those that are yet to come."""

    world: World
    events: pl.DataFrame
    visits: pl.DataFrame

    @staticmethod
    def until(world: World, now: int) -> Visitors:
        # By whole weeks, since people behave differently at weekends.
        weeks = -((world.visits.select(_INSTANT.max()).item() - now) // WEEK)
        moved = pl.col("^(time|starts|ends)$") + pl.duration(weeks=weeks)
        return Visitors(
            world,
            world.marketplace.events.with_columns(moved).filter(_INSTANT.le(now)),
            world.visits.with_columns(moved).filter(_INSTANT.le(now - CLICK_DELAY)),
        )

    def events_before(self, instant: int) -> pl.DataFrame:
        return self.events.filter(_INSTANT.lt(instant))

    def visit(self, versions: Versions, since: int, report: Report) -> None:
        """Give each visit a card and a predicted intent, and store the clicks on the cards."""
        visits = self.visits.with_columns(_INSTANT).filter(pl.col("time") >= since)
        days = visits.partition_by("day")
        clock = _Clock(since)
        random = np.random.default_rng(0)
        with closing(Engine(versions, EXPLORE, clock)) as engine:
            for done, day in enumerate(days):
                report(done / len(days))
                cards = pl.concat(_card(engine, clock, visit) for visit in day.to_dicts())
                (outcome,) = engine.record([self.clicks_on(cards, day, random).to_dicts()])
                for failure in (outcome, engine.journal.flush()):
                    if isinstance(failure, Exception):
                        raise failure

    def clicks_on(
        self, cards: pl.DataFrame, visits: pl.DataFrame, random: np.random.Generator
    ) -> pl.DataFrame:
        """As events. A tap on a query or a group opens a search."""
        clicked, _ = self.world.react(cards, random)
        entries = cards.filter(clicked).join(visits, "visit", maintain_order="left")
        groups = self.world.marketplace.items.select("kind", "market").unique()
        named = groups.with_columns(item=GROUP_NAME, type=pl.lit("group"))
        is_item = pl.col("type") == "item"
        return entries.join(named, ["type", "item"], "left", maintain_order="left").select(
            *("user", "request", "kind", "market", *_context_of(entries.columns)),
            time=pl.col("time") + CLICK_DELAY,
            action=pl.when(is_item).then(pl.lit("click")).otherwise(pl.lit("search")),
            item=pl.when(is_item).then("item"),
            query=pl.when(type="query").then("item"),
        )


def _context_of(columns: list[str]) -> list[str]:
    return [name for name in columns if name in CONTEXT]


def card_ask(visit: dict[str, Any], time: int | None = None) -> CardAsk:
    context = {name: visit[name] for name in _context_of([*visit])}
    return CardAsk(user=visit["user"], time=time, context=context, k=SLOTS, types=TYPES)


def _card(engine: Engine, clock: _Clock, visit: dict[str, Any]) -> pl.DataFrame:
    clock.now = visit["time"]
    # The store already has the user's later events, which naming the time keeps unseen.
    asks = card_ask(visit, clock.now), IntentAsk(user=visit["user"], time=clock.now)
    card, intent = engine.answer(asks)
    for answer in (card, intent):
        if isinstance(answer, Exception):
            raise answer
    assert isinstance(card, Suggestions)
    return entries_of(visit, card)


def entries_of(visit: dict[str, Any], card: Suggestions) -> pl.DataFrame:
    rows = [
        (visit["visit"], rank, entry.type, entry.item, card.request)
        for rank, entry in enumerate(card.items, 1)
    ]
    return pl.DataFrame(rows, ["visit", "rank", "type", "item", "request"], orient="row")
