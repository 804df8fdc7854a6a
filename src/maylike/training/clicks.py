"""`maylike.learn`: a ranker from the card's own impressions and clicks."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from maylike.batches import schema_of
from maylike.config import ConfigSource, read_config
from maylike.errors import InputError, NothingToLearn
from maylike.experts.transitions import smoothed
from maylike.kernels.arrays import Array, Bools, Doubles, Floats
from maylike.model import Model
from maylike.opinions import HISTORY_SHARE, CardRanker, Opinions, card_signals
from maylike.policy.exploration import correction_weights
from maylike.progress import Progress, silent
from maylike.rankers import Examples, learners_for
from maylike.reading.files import Source
from maylike.training.impressions import CardSource, attention, read_impressions
from maylike.training.learners import Trials, fit_ranker

LEAST_CLICKED_CARDS = 100
# A rule gets a column of its own once it has this many impressions, up to this many rules.
OWN_IMPRESSIONS, OWN_COLUMNS = 20, 256
# How many impressions' worth of evidence the overall click rate counts for.
SMOOTHING = 30
VALIDATION_SHARE = 0.15


class Entries(NamedTuple):
    """Displayed entries, card after card. `scores` are from history, and `looks` by slot."""

    signals: Floats
    scores: Floats
    cards: Array
    clicked: Bools
    looks: Doubles
    history_share: float
    weights: Doubles | None = None

    def trials(self, keep: Bools) -> list[Trials]:
        """The slot is in the offset, so the ranker learns only what the slot does not explain."""
        clicked = self.clicked[keep]
        looks = self.looks[keep]
        priors = self.history_share * self.scores[keep]
        sizes = np.unique(self.cards[keep], return_counts=True)[1]
        weights = None if self.weights is None else self.weights[keep]
        examples = Examples(self.signals[keep], clicked, sizes, weights, priors + np.log(looks))
        return [Trials(examples, priors, np.where(clicked, 1, looks))]


def learn(
    model: Model,
    cards: CardSource,
    events: Source | None = None,
    config: ConfigSource = None,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """A model whose order is corrected by what was clicked on its logged cards.

    It starts again from the ranker learned from history, so give it all the cards worth keeping.
    """
    chosen = read_config([model.config, config], **settings)
    learners = learners_for(chosen.ranker.kind)
    shown = read_impressions(replace(model, config=chosen), cards, events)
    if (shown["schema"] != schema_of(model.recommender)).any():
        raise InputError(
            "Some of these cards come from a model with other signals. Leave them out."
        )
    looks, clicked = attention(shown), shown["clicked"].to_numpy()
    backing = shown.select("rules", "rule_chances").with_row_index("row")
    backing = backing.filter(pl.col("rules").list.len() > 0).explode("rules", "rule_chances")
    record = backing.group_by("rules").len().sort("len", "rules", descending=[True, False])
    rows, numbers = (
        backing["row"].to_numpy().astype(np.int64),
        backing["rules"].cast(pl.Enum(record["rules"])).to_physical().to_numpy().astype(np.int32),
    )
    clicks, seen = (np.bincount(numbers, each[rows], len(record)) for each in (clicked, looks))
    rates = smoothed(
        clicks, seen, np.array(clicked.mean() if len(clicked) else 0), SMOOTHING
    ).astype(np.float32)
    own = min(int((record["len"] >= OWN_IMPRESSIONS).sum()), OWN_COLUMNS)

    scores, opinions = (
        shown["history_score"].to_numpy(),
        Opinions(rows, numbers, backing["rule_chances"].to_numpy()),
    )
    signals = card_signals(shown["signals"].to_numpy(), scores, opinions, rates, own)
    card = shown["request"].rle_id().to_numpy()
    # Only a card with a click has pairs to learn from, but a whole log-odds counts every row.
    counts_all = all(each.fitted.stands_alone for each in learners)
    is_usable = (np.bincount(card, clicked) > 0)[card] | counts_all
    entries = Entries(signals, scores, card, clicked, looks, HISTORY_SHARE, _weights(shown)[card])

    is_check = (shown["user"].hash(chosen.seed) % 100 < 100 * VALIDATION_SHARE).to_numpy()
    count = len(np.unique(card[clicked]))
    parts = entries.trials(is_usable & ~is_check), entries.trials(is_usable & is_check)
    ranker = (
        fit_ranker(*parts, chosen, partial(progress, "Learning from clicks"), 1)
        if count >= LEAST_CLICKED_CARDS
        else None
    )
    if ranker is None:
        raise NothingToLearn(
            f"Learning needs {LEAST_CLICKED_CARDS} cards with a click, and these have {count}."
        )
    is_trial = (
        ("rule:" + backing["rules"] == shown["explorer"].gather(rows)).fill_null(False).to_numpy()
    )
    tried = [np.bincount(numbers, each[rows] * is_trial, len(record)) for each in (clicked, looks)]
    learned = CardRanker(
        ranker,
        tuple(record["rules"]),
        np.bincount(numbers[is_trial], minlength=len(record)),
        rates,
        own,
        np.column_stack(tried).astype(np.float32),
    )
    described = f"{ranker.describe()}, from {card[-1] + 1:,} cards, {count:,} with a click"
    summary = replace(model.summary, rankers=model.summary.rankers | {"card ranker": described})
    return replace(
        model, summary=summary, recommender=replace(model.recommender, card_ranker=learned)
    )


def explorer_weights(shown: pl.DataFrame) -> dict[str, float]:
    """For each expert or rule, what undoes its having been drawn more or less often."""
    triggers = (
        shown["explorable"].explode().drop_nulls().alias("explorer").value_counts(name="triggers")
    )
    counts = triggers.join(shown["explorer"].drop_nulls().value_counts(name="samples"), "explorer")
    weights: Array = correction_weights(counts["triggers"].to_numpy(), counts["samples"].to_numpy())
    return dict(zip(counts["explorer"], weights.tolist(), strict=True))


def _weights(shown: pl.DataFrame) -> Doubles:
    """For each card: its explorer's weight, or 1."""
    explorers = shown.group_by("request", maintain_order=True).agg(pl.col("explorer").max())[
        "explorer"
    ]
    return (
        explorers.replace_strict(explorer_weights(shown), default=1.0, return_dtype=pl.Float64)
        .fill_null(1)
        .to_numpy()
    )
