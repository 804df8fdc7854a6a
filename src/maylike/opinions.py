"""How rules' opinions, and what the card has learned from its own clicks, join the score."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maylike.candidates import NOBODY, Candidates
from maylike.kernels.arrays import Array, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.rankers import Ranker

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
    return ranker.predict(signals) + prior * (not ranker.stands_alone)


def with_rules(
    candidates: Candidates, scores: Floats, opinions: Opinions, causes: Int32s, first_rule: int
) -> Floats:
    """Add each candidate's best rule's chance to the chance that its score stands for.

    That rule becomes its source, counted from `first_rule`, with the opinion's entry of `causes`,
    where it gave most of the chance, or where no expert proposed it.
    """
    credits = candidates.sources, candidates.causes
    return _with_rules(candidates.lists.offsets, scores, *opinions, causes, first_rule, *credits)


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
    def without_rules(ranker: Ranker) -> CardRanker:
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
    offsets: Int64s, scores: Floats, rows: Int64s, rules: Int32s, chances: Floats,
    rule_causes: Int32s, first_rule: int, sources: Int32s, causes: Int32s,
) -> Floats:  # fmt: skip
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
        shift = top + np.log(total)
        for row in range(offsets[query], offsets[query + 1]):
            merged[row], opinion = scores[row] - shift, credited[row]
            if opinion >= 0:
                own = np.exp(merged[row])
                merged[row] = np.log(own + chances[opinion])
                if chances[opinion] >= own or sources[row] == NOBODY:
                    sources[row], causes[row] = first_rule + rules[opinion], rule_causes[opinion]
    return merged
