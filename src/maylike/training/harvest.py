"""Replays a held-out period, shard by shard, into examples for each of the rankers."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from maylike.config import Config
from maylike.data.histories import Histories
from maylike.data.lists import Choices
from maylike.kernels.arrays import Bools
from maylike.parts import Parts
from maylike.progress import Report, silent
from maylike.rankers import Ranker
from maylike.recommender import Recommender
from maylike.reranking import exposure_of
from maylike.training.examples import (
    Builder,
    examples_from,
    list_examples,
    open_examples,
    wide_examples,
)
from maylike.training.learners import Trials, fit_ranker
from maylike.training.rehearsals import Period
from maylike.training.replay import Cut, Replay

# The name by which a config leaves out the ranker for cards of items alone.
ITEM_RANKER = "ranker"
VALIDATION_SHARE = 0.08
# Queries and groups are far fewer than items, and need fewer requests.
WIDE_SHARE = 0.3


@dataclass(frozen=True)
class Pile:
    """One ranker's examples, from the requests that were `asked`."""

    asked: int = 0
    learning: tuple[Trials, ...] = ()
    checks: tuple[Trials, ...] = ()

    def __add__(self, other: Pile) -> Pile:
        return Pile(
            self.asked + other.asked, self.learning + other.learning, self.checks + other.checks
        )

    @property
    def answered(self) -> int:
        return sum(len(each.examples) for each in self.learning + self.checks)

    def ranker(self, config: Config, report: Report) -> Ranker | None:
        return fit_ranker([*self.learning], [*self.checks], config, report)


class Harvest(NamedTuple):
    """Examples of open requests, of displayed lists, and of cards with queries and groups."""

    requests: Pile = Pile()
    lists: Pile = Pile()
    wider: Pile = Pile()

    def after(
        self, period: Period, recommender: Recommender, config: Config, report: Report
    ) -> Harvest:
        """With the examples of one more period, as far as there is room."""
        shards, cut, is_item = period.shards, period.cut, recommender.catalogue.is_item
        shares = int(not config.leaves_out(ITEM_RANKER)), 1, 0 if is_item.all() else WIDE_SHARE
        open_room, list_room, wide_room = (
            math.ceil(max(int(share * config.ranker.requests) - pile.asked, 0) / len(shards))
            for share, pile in zip(shares, self, strict=True)
        )
        exposure, policy = exposure_of(period.past, len(is_item)), config.policy.plain()
        inner = shards.inner(report)

        def replayed(number: int, log: Histories) -> Harvest:
            # The same users are for validation in every period.
            draws = np.random.default_rng([config.seed, number]).random(len(log))
            random = np.random.default_rng([cut.seed, number])

            def pile(wanted: Bools, room: int, build: Builder, report: Report = silent) -> Pile:
                replay = Replay.sample(log, wanted, room, random)
                is_check = draws[replay.owners] < VALIDATION_SHARE
                learning = examples_from(replay[~is_check], build, config, report)
                checks = examples_from(replay[is_check], build, config, silent)
                return Pile(len(replay), tuple(learning), tuple(checks))

            choices, interests = Choices.of(log), cut.later(log) & log.shows_interest
            is_choice = np.bincount(choices.events, minlength=len(interests)) > 0
            targets = interests & is_item[log.demands]
            for_lists = partial(list_examples, recommender, exposure, choices)
            return Harvest(
                pile(targets, open_room, partial(open_examples, recommender, policy), inner),
                pile(targets & is_choice, list_room, for_lists),
                pile(interests, wide_room, partial(wide_examples, recommender, policy)),
            )

        harvest = self
        for done, more in enumerate(shards.numbered_map(replayed), start=1):
            harvest = Harvest(*map(Pile.__add__, harvest, more, strict=True))
            report(done / len(shards))
        return harvest


def open_replays(period: Period, is_item: Bools) -> Parts[Replay]:
    """A request for each later interest in an item."""
    return period.shards.map(partial(_open_replay, period.cut, is_item))


def _open_replay(cut: Cut, is_item: Bools, log: Histories) -> Replay:
    targets = cut.later(log) & log.shows_interest & is_item[log.demands]
    return Replay.sample(log, targets, len(targets), np.random.default_rng(cut.seed))
