"""The simulator's visitors, moved to the present, reacting to a live engine's cards."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from maylike.data.demands import GROUP_NAME
from maylike.data.histories import DAY, SECOND
from maylike.experiments.loop import EXPLORE, SLOTS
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
    def until(world: World, now: int) -> "Visitors":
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
        clock, random = _Clock(since), np.random.default_rng(0)
        with closing(Engine(versions, EXPLORE, clock)) as engine:
            for done, day in enumerate(days):
                report(done / len(days))
                cards = pl.concat(_card(engine, clock, visit) for visit in day.to_dicts())
                clicked, _ = self.world.react(cards, random)
                (outcome,) = engine.record([self._clicks(cards.filter(clicked).join(day, "visit"))])
                for failure in (outcome, engine.journal.flush()):
                    if isinstance(failure, Exception):
                        raise failure

    def _clicks(self, entries: pl.DataFrame) -> list[dict[str, Any]]:
        """A tap on a query or a group opens a search."""
        groups = self.world.marketplace.items.select("kind", "market").unique()
        named = groups.with_columns(item=GROUP_NAME, type=pl.lit("group"))
        is_item = pl.col("type") == "item"
        events = entries.join(named, ["type", "item"], "left").select(
            *("user", "request", "kind", "market", *_context_of(entries.columns)),
            time=pl.col("time") + CLICK_DELAY,
            action=pl.when(is_item).then(pl.lit("click")).otherwise(pl.lit("search")),
            item=pl.when(is_item).then("item"),
            query=pl.when(type="query").then("item"),
        )
        return events.to_dicts()


def _context_of(columns: list[str]) -> list[str]:
    return [name for name in columns if name in CONTEXT]


def _card(engine: Engine, clock: _Clock, visit: dict[str, Any]) -> pl.DataFrame:
    clock.now = visit["time"]
    # The store already has the user's later events, which naming the time keeps unseen.
    asked = {"user": visit["user"], "time": visit["time"]}
    context = {name: visit[name] for name in _context_of([*visit])}
    card_ask = CardAsk(**asked, context=context, k=SLOTS, types=("item", "query", "group"))
    card, intent = engine.answer([card_ask, IntentAsk(**asked)])
    for answer in (card, intent):
        if isinstance(answer, Exception):
            raise answer
    assert isinstance(card, Suggestions)
    rows = [
        (visit["visit"], rank, entry.type, entry.item, card.request)
        for rank, entry in enumerate(card.items, 1)
    ]
    return pl.DataFrame(rows, ["visit", "rank", "type", "item", "request"], orient="row")
