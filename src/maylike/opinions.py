"""How rules' opinions, and what the card has learned from its own clicks, join the score."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.rankers import Evidence, Ranker

# How much of the score from history a card's ranker starts from.
HISTORY_SHARE = 0.5
POOLED_SIGNALS = ("history.score", "rules.confidence", "rules.count", "rules.click_rate")


class Opinions(NamedTuple):
    """Sparse: rule `rules[i]` gives the candidate in row `rows[i]` the chance `chances[i]`."""

    rows: Int64s
    rules: Int32s
    chances: Floats


NO_OPINIONS = Opinions(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))


def scored(ranker: Ranker | None, signals: Floats, prior: Floats) -> Floats:
    if ranker is None:
        return prior
    # Subjective Bayes weighs all the evidence itself.
    return ranker.predict(signals) + prior * (not isinstance(ranker, Evidence))


def with_rules(
    offsets: Int64s, scores: Floats, opinions: Opinions, is_orphan: Bools
) -> tuple[Floats, Int64s]:
    """Add each candidate's best rule's chance to the chance that its score stands for.

    Also gives the opinion that accounts for most of a candidate's score, or for all of an
    orphan's, which no expert proposed; else -1.
    """
    return _with_rules(offsets, scores, opinions.rows, opinions.chances, is_orphan)


@dataclass(frozen=True)
class CardRanker:
    """Learned from impressions. It has a record of `rule_ids`, and a column for the first few.

    `impressions` counts the times that exploration inserted each rule's targets, and `trials` holds
    their clicks and looks. What the ranker chose to show says nothing of what it passed over.
    """

    ranker: Ranker
    rule_ids: tuple[str, ...]
    impressions: Int64s
    click_rates: Floats
    own_columns: int
    trials: Floats
    history_share: float = HISTORY_SHARE
    items_only: bool = False

    @staticmethod
    def without_rules(ranker: Ranker) -> "CardRanker":
        """From impressions with no rules and no exploration: it keeps all of the old score."""
        no_rates = np.empty(0, np.float32)
        no_trials = np.empty((0, 2), np.float32)
        return CardRanker(ranker, (), np.empty(0, np.int64), no_rates, 0, no_trials, 1.0, True)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.rule_ids)}

    def score(self, signals: Floats, scores: Floats, opinions: Opinions) -> Floats:
        """`opinions` name rules by their place in `rule_ids`, and a newer rule by -1."""
        rows = card_signals(signals, scores, opinions, self.click_rates, self.own_columns)
        return scored(self.ranker, rows, self.history_share * scores)


def card_signals(
    signals: Floats, scores: Floats, opinions: Opinions, rates: Array, own_columns: int
) -> Floats:
    """The experts' signals, `POOLED_SIGNALS`, and a column for each of the first rules."""
    added = np.full((len(signals), len(POOLED_SIGNALS) + own_columns), np.nan, np.float32)
    added[:, 0], added[:, 2] = scores, np.bincount(opinions.rows, minlength=len(signals))
    np.fmax.at(added[:, 1], opinions.rows, opinions.chances)
    np.fmax.at(added[:, 3], opinions.rows, np.append(rates, np.nan)[opinions.rules])
    own = (opinions.rules >= 0) & (opinions.rules < own_columns)
    added[opinions.rows[own], len(POOLED_SIGNALS) + opinions.rules[own]] = opinions.chances[own]
    return np.concatenate([signals, added], axis=1)


@kernel
def _with_rules(
    offsets: Int64s, scores: Floats, rows: Int64s, chances: Floats, is_orphan: Bools
) -> tuple[Floats, Int64s]:
    merged, credited = np.empty_like(scores), np.full(len(scores), -1, np.int64)
    for opinion in range(len(rows)):
        best = credited[rows[opinion]]
        if best < 0 or chances[opinion] > chances[best]:
            credited[rows[opinion]] = opinion
    for query in range(len(offsets) - 1):
        top, total = -np.inf, 0.0
        for row in range(offsets[query], offsets[query + 1]):
            top = max(top, scores[row])
        for row in range(offsets[query], offsets[query + 1]):
            total += np.exp(np.float32(scores[row] - top))
        for row in range(offsets[query], offsets[query + 1]):
            merged[row] = scores[row] - top - np.log(total)
            if credited[row] >= 0:
                own, chance = np.exp(merged[row]), chances[credited[row]]
                merged[row], credited[row] = (
                    np.log(own + chance),
                    credited[row] if chance >= own or is_orphan[row] else -1,
                )
    return merged, credited
