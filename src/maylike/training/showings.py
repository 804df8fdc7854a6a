"""A ranker for the card from a log's own `impression` events, replayed in the held-out periods."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from maylike.config import Config, Policy
from maylike.data.histories import Histories
from maylike.data.joining import joined, only
from maylike.data.lists import Choices
from maylike.errors import NothingToLearn
from maylike.kernels.arrays import Array, Bools, Doubles, Floats, Int32s, Int64s
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.opinions import (
    NO_OPINIONS,
    CardRanker,
    card_signals,
    with_rules,
)
from maylike.progress import Progress, part_of
from maylike.rankers import Ranker
from maylike.reading.actions import KNOWN_ACTIONS
from maylike.recommender import BATCH, Recommender
from maylike.training.clicks import Entries
from maylike.training.impressions import slot_power
from maylike.training.learners import LEAST_EXAMPLES, fit_ranker
from maylike.training.rehearsals import Period
from maylike.training.replay import Cut, Replay

IMPRESSION, CLICK = map(KNOWN_ACTIONS.index, ("impression", "click"))
# Slots past this one are seldom looked at, and are left out.
DEEPEST_SLOT = 30
# This share of the users judges the ranker, which must win by this many standard errors.
JUDGING_SHARE, LEAST_ERRORS = 0.3, 2


class _Period(NamedTuple):
    """Impressions that `recommender` has not seen. A list's values say what was clicked."""

    recommender: Recommender
    replay: Replay
    shown: Ragged


@dataclass
class Showings:
    """Gathers impressions period by period. It is true once it has met any, clicked or not.

    They are replayed last, since the card's ranker corrects the one learned from history.
    """

    config: Config
    impressions: int = 0
    periods: list[_Period] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.impressions > 0

    @property
    def clicked_cards(self) -> int:
        return sum(len(period.replay) for period in self.periods)

    def add(self, recommender: Recommender, period: Period) -> None:
        cut, room = period.cut, self.config.ranker.requests - self.clicked_cards
        most = math.ceil(max(room, 0) / len(period.shards))
        found = list(period.shards.map(partial(_clicked_cards, cut, most)))
        self.impressions += sum(impressions for impressions, _, _ in found)
        log = joined([log for _, log, _ in found])
        replay = Replay(log, np.concatenate([is_card for _, _, is_card in found]).nonzero()[0])
        if len(replay):
            rows, demands = _clicks(log)
            shown = log.shown.take(log.rows[replay.events])
            shown = shown.where(shown.ranks < DEEPEST_SLOT).distinct()
            pairs = log.rows[replay.events][shown.owners] << 32 | shown.keys
            clicked = np.isin(pairs, rows << 32 | demands)
            self.periods.append(_Period(recommender, replay, shown.with_values(clicked)))

    def ranker(self, from_history: Ranker | None, progress: Progress) -> tuple[CardRanker, str]:
        """The ranker and its description. `NothingToLearn` says why there is none."""
        if self.clicked_cards < LEAST_EXAMPLES:
            raise NothingToLearn(
                f"it needs {LEAST_EXAMPLES} replayed impressions with a click, "
                f"and the log gives {self.clicked_cards}"
            )
        report, policy = partial(progress, "Learning from impressions"), self.config.policy.plain()
        report(0)
        tasks = [
            _Period(replace(recommender, ranker=from_history), replay[span], shown.take(span))
            for recommender, replay, shown in self.periods
            for span in spans(len(replay), BATCH)
        ]
        entries = self._replayed(tasks, policy)
        owners = np.concatenate([period.replay.owners for period in self.periods])
        users = np.unique(owners, return_inverse=True)[1][entries.cards]
        draws = np.random.default_rng(self.config.seed).random(users.max() + 1)[users]
        is_judge = draws < JUDGING_SHARE

        def fitted(keep: Bools, step: int) -> Ranker | None:
            stops = draws > 0.9
            parts = entries.trials(keep & ~stops), entries.trials(keep & stops)
            return fit_ranker(*parts, self.config, part_of(report, step, 2), 1)

        gain = 0.0
        if (trial := fitted(~is_judge, 0)) is not None:
            on_cards, in_pools = self._rises(CardRanker.without_rules(trial), tasks, policy)
            # A click weighs the inverse of its slot's attention, so the old order gets no credit.
            weights = is_judge * entries.clicked / entries.looks
            helps = _in_errors(weights * on_cards, users) > LEAST_ERRORS
            # It has seen only what was shown, but will score every candidate.
            harms = _in_errors(weights * in_pools, users) < -1
            if helps and not harms:
                gain = float(np.average(on_cards, weights=weights))
        source = f"{self.clicked_cards:,} replayed impressions with a click"
        if not gain or (ranker := fitted(np.ones_like(is_judge), 1)) is None:
            raise NothingToLearn(f"learning from {source} did not clearly help on validation")
        described = f"{ranker.describe()}, from {source} (validation MRR {gain:+.3f})"
        return CardRanker.without_rules(ranker), described

    def _replayed(self, tasks: list[_Period], policy: Policy) -> Entries:
        found = in_parallel(partial(_signals, policy), tasks, self.config.threads)
        signals, scores = map(np.concatenate, zip(*found, strict=True))
        shown = Ragged.stack([period.shown for period in self.periods])
        clicked = shown.values[:, 0] > 0
        # Better items tend to get better slots, so an item is compared only with itself.
        peers = np.unique(shown.keys, return_inverse=True)[1]
        ranks = shown.ranks + 1.0
        looks = ranks ** -slot_power(ranks, clicked, peers)[0]
        return Entries(signals, scores, shown.owners, clicked, looks / looks.mean(), 1)

    def _rises(self, ranker: CardRanker, tasks: list[_Period], policy: Policy) -> Doubles:
        found = in_parallel(partial(_rises, ranker, policy), tasks, self.config.threads)
        return np.concatenate([*found], axis=1)


def _clicked_cards(cut: Cut, most: int, log: Histories) -> tuple[int, Histories, Bools]:
    """The number of later impressions, the users of some with a click, and a mark on those."""
    is_card = cut.later(log) & (log.actions == IMPRESSION) & (log.shown.lengths[log.rows] > 1)
    # Only a card with a click has pairs to learn from.
    wanted = is_card & np.isin(log.rows, _clicks(log)[0]) if is_card.any() else is_card
    replay = Replay.sample(log, wanted, most, np.random.default_rng(cut.seed))
    keep = (np.bincount(replay.owners, minlength=len(log)) > 0)[log.owners]
    is_chosen = np.bincount(replay.events, minlength=len(keep)) > 0
    return int(is_card.sum()), only(log, keep), is_chosen[keep]


def _clicks(log: Histories) -> tuple[Int64s, Int32s]:
    """For each click on a list: the row of the log that showed it, and the item."""
    if log.cards is not None:
        interests = log.interests
        return log.cards[interests.rows], interests.demands
    choices = Choices.of(log)
    # A view of a listed item may have come about in any other way.
    choices = choices[log.actions[choices.events] == CLICK]
    return choices.rows, log.demands[choices.events]


def _pools(policy: Policy, period: _Period) -> tuple[Ragged, Floats, Int64s]:
    """The candidates that a request would have, their scores, and each displayed entry's row."""
    recommender, replay, shown = period
    queries = replay.queries()
    eligibility = recommender.eligibility(queries, policy)
    candidates, rows = recommender.panel.gather(queries, eligibility, recommender.pool_size, shown)
    lists = candidates.lists
    scores = with_rules(
        candidates, recommender.score(candidates), NO_OPINIONS, NO_OPINIONS.rules, 0
    )
    return lists, scores, rows


def _signals(policy: Policy, period: _Period) -> tuple[Floats, Floats]:
    lists, scores, rows = _pools(policy, period)
    return card_signals(lists.values[rows], scores[rows], NO_OPINIONS, np.empty(0), 0), scores[rows]


def _rises(ranker: CardRanker, policy: Policy, period: _Period) -> Doubles:
    """What each displayed entry gains in reciprocal rank: on its card, and among all candidates."""
    lists, before, rows = _pools(policy, period)
    after = ranker.score(lists.values, before, NO_OPINIONS)
    cards = lists.owners
    on_cards = 1 / _ranks(cards[rows], after[rows]) - 1 / _ranks(cards[rows], before[rows])
    in_pools = 1 / _ranks(cards, after) - 1 / _ranks(cards, before)
    return np.stack([on_cards, in_pools[rows]])


def _in_errors(values: Doubles, users: Int64s) -> float:
    """Their sum over its standard error, where users are independent."""
    by_user = np.bincount(users, values)
    return float(by_user.sum() / max(np.linalg.norm(by_user), 1e-9))


def _ranks(cards: Array, scores: Floats) -> Doubles:
    """From 1 on each card. Entries that tie share their mean rank, whatever their slots."""
    table = pl.DataFrame({"card": cards, "score": scores})
    return table.select(pl.col("score").rank(descending=True).over("card")).to_series().to_numpy()
