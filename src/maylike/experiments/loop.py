"""A closed loop: simulated visitors react to cards day after day, and the rankers learn."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from maylike.config import DemandName, read_toml
from maylike.errors import NothingToLearn
from maylike.model import Model
from maylike.reading.events import Events, read_events
from maylike.rules.schema import TRAVEL_PACK
from maylike.simulate import World
from maylike.training.clicks import learn
from maylike.training.train import train

LAUNCH = 60
LAST_DAY = 120
RETRAIN_EVERY = 10
SLOTS = 5
TYPES: tuple[DemandName, ...] = ("item", "query", "group")
EXPLORE = 0.2


def travel_pack() -> list[dict[str, Any]]:
    return list(read_toml(TRAVEL_PACK)["rule"])


@dataclass(frozen=True)
class Stage:
    """One marketplace. Its first 60 days are history, and the card runs on the next 60.

    With `only_away`, only people who are away from home get cards.
    """

    world: World
    seed: int
    only_away: bool = False

    @cached_property
    def events(self) -> Events:
        return read_events(self.world.marketplace.events)

    @cached_property
    def history(self) -> pl.DataFrame:
        launch = self.world.visits.filter(pl.col("day") >= LAUNCH)["time"].min()
        return self.world.marketplace.events.filter(pl.col("time") < launch)

    def visits(self, first: int, stop: int) -> pl.DataFrame:
        visits = self.world.visits.filter(pl.col("day").is_between(first, stop, "left"))
        return visits.filter(pl.col("city") != pl.col("home")) if self.only_away else visits

    def trained(self, kind: str) -> Model:
        items = self.world.marketplace.items
        return train(
            self.history.drop("shown"),
            items,
            seed=self.seed,
            threads=1,
            # Its cards mix in queries and groups, which have a ranker of their own.
            leave_out=["ranker"],
            ranker={"kind": kind, "requests": 12_000},
        )

    def hot_words(self) -> pl.DataFrame:
        """Everybody gets the commonest searches from before the launch."""
        counts = self.history["query"].drop_nulls().str.to_lowercase().alias("item").value_counts()
        words = counts.sort("count", "item", descending=True).head(SLOTS).with_row_index("rank", 1)
        cards = (
            self.visits(LAUNCH, LAST_DAY)
            .select("visit", "user", "day")
            .join(words, how="cross", maintain_order="left_right")
        )
        return self._reacted(
            cards.with_columns(type=pl.lit("query")), np.random.default_rng(self.seed)
        )

    def run(self, model: Model, explore: float, stop: int) -> tuple[pl.DataFrame, Model]:
        """Every card that was shown before day `stop`, and the model for the days after it."""
        random = np.random.default_rng(self.seed)
        shown = list[pl.DataFrame]()
        current = model
        for day in range(LAUNCH, stop, RETRAIN_EVERY):
            visits = self.visits(day, day + RETRAIN_EVERY)
            shown.append(self.serve(current, visits, explore, random))
            if day + RETRAIN_EVERY < LAST_DAY:
                with suppress(NothingToLearn):
                    current = learn(model, shown)
        return pl.concat(shown), current

    def targets(self, model: Model, visits: pl.DataFrame) -> pl.DataFrame:
        """Every target of every firing. `truth` is its chance of a click in a random slot."""
        recommender = model.recommender
        catalogue = model.recommender.catalogue
        batch = model.batch(self.events, visits.drop("visit", "day"))
        queries = batch.queries(np.arange(len(visits)))
        eligibility = recommender.eligibility(queries, model.policy({"types": TYPES}))
        fired = recommender.fire(eligibility, 2**31)
        assert fired is not None
        names = pl.Series([rule.id for rule in recommender.rulebook.rules])
        demands = pl.DataFrame({"item": catalogue.ids, "type": catalogue.type_names})
        targets = demands[fired.lists.keys].with_columns(
            visits["visit"][fired.lists.owners],
            rule=names[fired.rules],
            confidence=fired.lists.values[:, 0],
        )
        by_slot = [self.world.chances(targets.with_columns(rank=n + 1)) for n in range(SLOTS)]
        return targets.with_columns(truth=np.mean(by_slot, axis=0))

    def serve(
        self, model: Model, visits: pl.DataFrame, explore: float, random: np.random.Generator
    ) -> pl.DataFrame:
        options: dict[str, Any] = {
            "types": TYPES,
            "explore": explore,
            "seed": int(random.integers(2**32)),
        }
        cards = model.recommend_batch(
            self.events, visits.drop("visit", "day"), SLOTS, logged=True, **options
        )
        asked = cards["request"].str.extract(r"-(\d+)$").cast(pl.Int64)
        return self._reacted(cards.hstack(visits.select("visit", "day")[asked]), random)

    def _reacted(self, cards: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
        clicked, bounced = self.world.react(cards, random)
        seen = cards.with_columns(clicked=clicked, true_chance=self.world.chances(cards))
        return seen.join(bounced, "visit", maintain_order="left")


def rates(cards: pl.DataFrame) -> tuple[float, float, float]:
    """The click-through rate of cards and of their entries, and the bounce rate."""
    visits = cards.group_by("visit").agg(pl.col("clicked").any(), pl.first("bounced"))
    return (
        *visits.select("clicked").mean().row(0),
        *cards.select("clicked").mean().row(0),
        *visits.select("bounced").mean().row(0),
    )
