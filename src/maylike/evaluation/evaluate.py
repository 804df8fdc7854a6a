"""`maylike.evaluate`: train on the earlier part of a log, and replay the rest as requests."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from maylike.config import Config, ConfigSource, Policy
from maylike.data.asking import checked_k
from maylike.data.bots import people_in
from maylike.data.census import Names
from maylike.data.dataset import Dataset
from maylike.data.demands import DemandType
from maylike.data.engines import shards_of
from maylike.data.overview import Overview
from maylike.data.queries import Queries
from maylike.errors import InputError
from maylike.evaluation.bookings import BookedRank, booked_rank
from maylike.evaluation.intent import IntentEvaluation, evaluate_intent
from maylike.evaluation.metrics import (
    MODEL,
    Estimate,
    coverage,
    figures_frame,
    figures_html,
    figures_text,
    gains,
    mean_over_users,
    target_ranks,
)
from maylike.evaluation.sitting import Sitting, Tallies
from maylike.evaluation.splitting import Questions, split
from maylike.experts import Expert
from maylike.experts.popularity import Popularity
from maylike.kernels.arrays import Array, Doubles
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.model import Model
from maylike.progress import Progress, Report, silent
from maylike.reading.events import Events
from maylike.reading.files import Source
from maylike.reading.items import read_items
from maylike.recommender import BATCH, Recommender
from maylike.training.replay import Replay
from maylike.training.train import ready_config, train_on

TEST_SHARE = 0.1
REQUESTS = 30_000


@dataclass(frozen=True)
class Evaluation:
    """`figures[method][metric]`, where the methods are the model and each expert alone.

    `candidate_recall` is how often the target reached the ranker. `model` saw no test event.
    `intent` is None unless there were labels.
    """

    figures: dict[str, dict[str, Estimate]]
    candidate_recall: Estimate
    k: int
    requests: int
    users: int
    split: str
    model: Model
    booked: BookedRank | None
    sitting: Sitting = field(compare=False)
    intent: IntentEvaluation | None = None

    def to_frame(self) -> pl.DataFrame:
        """The columns `method, metric, value, low, high`."""
        others = {MODEL: {"candidate_recall": self.candidate_recall}}
        if self.booked:
            others["embedding"] = {"booked_rank_share": self.booked.share}
        intent = [self.intent.to_frame()] if self.intent else []
        return pl.concat([figures_frame(self.figures), figures_frame(others), *intent])

    def caption(self) -> str:
        return (
            f"The next item of {self.requests:,} requests by {self.users:,} users, {self.split}; "
            f"top {self.k}, with 95% intervals. Candidate recall: {self.candidate_recall}."
        ) + (f" {self.booked}" if self.booked else "")

    def __str__(self) -> str:
        card = f"{figures_text(self.figures)}\n{self.caption()}"
        return f"{card}\n\n{self.intent}" if self.intent else card

    __repr__ = __str__

    def _repr_html_(self) -> str:
        card = figures_html(self.figures, self.caption())
        return card + self.intent._repr_html_() if self.intent else card


def evaluate(
    events: Source,
    items: Source | None = None,
    config: ConfigSource = None,
    *,
    labels: Source | None = None,
    k: int = 10,
    experts: Sequence[type[Expert]] = (),
    progress: Progress = silent,
    **settings: Any,
) -> Evaluation:
    """Measure how well the next item is predicted, and with labels the intent too.

    The arguments are those of `train`.
    """
    chosen, k = ready_config(config, settings, progress), checked_k(k)
    whole = people_in(shards_of(events, chosen))
    listed = None if items is None else read_items(items, chosen.data)
    intent = None
    if labels is not None or chosen.intent.attribute:
        intent = evaluate_intent(whole, listed, chosen, labels=labels, progress=progress)

    names = whole.tables.map(Names.of).reduce(Names.merged)
    cut, earlier = split(whole, TEST_SHARE, chosen)
    if not 0 < earlier.tables.total(len) < names.actions.total():
        raise _too_small(names)
    model = train_on(Dataset.read(earlier, listed, chosen), chosen, experts, progress)

    recommender, encoder = model.recommender, model.encoder
    named = pl.concat([names.items, names.listed])
    demands = recommender.catalogue.demands.extended(DemandType.ITEM, named)
    is_item = demands.are(DemandType.ITEM)
    shards = whole.tables.map(lambda table: encoder.encode(Events(table), demands)[0]).stored()
    replay, later, bookings = Questions.drawn(shards, cut, is_item, REQUESTS)
    if not len(replay):
        raise _too_small(names)
    _, users = np.unique(replay.owners, return_inverse=True)
    report = partial(progress, "Testing")
    figures, recall, hits = _measure(recommender, replay, users, k, chosen, report)
    overview = replace(
        Overview.of(names, shards, recommender.catalogue, model.summary.log.notes),
        items=int(is_item.sum()),
    )
    tallies = Tallies.of(shards, cut, len(demands))
    sitting = Sitting(overview, demands, tallies, later, replay, chosen.policy.plain(), users, hits)
    booked = booked_rank(recommender, replay.log, bookings)
    how = "after one cut in time" if replay.log.has_times else "from the last users and last events"
    user_count = int(users.max()) + 1
    return Evaluation(
        figures, recall, k, len(replay), user_count, how, model, booked, sitting, intent
    )


def _too_small(names: Names) -> InputError:
    return InputError(
        f"These {names.actions.total():,} events cannot be cut into an earlier part to train on "
        "and a later part with items to predict. Evaluate on a longer log."
    )


def _answers(
    recommender: Recommender, queries: Queries, k: int, policy: Policy
) -> dict[str, Ragged]:
    """Each method's scored items, under the same rules of eligibility."""
    draft = recommender.draft(queries, k, policy, None)
    answers = {MODEL: draft.candidates.lists.with_values(draft.scores)}
    eligibility = recommender.eligibility(queries, policy)
    for expert in recommender.panel.experts:
        lists = queries.once(expert.propose).lists
        answers[expert.name] = lists.where(eligibility.passes(lists))
    # Unlike its expert's short list, this fills the card whatever is barred.
    popular = eligibility.filling(k)
    answers[Popularity.name] = popular.where(eligibility.passes(popular))
    return answers


def _measure(
    recommender: Recommender, replay: Replay, users: Array, k: int, config: Config, report: Report
) -> tuple[dict[str, dict[str, Estimate]], Estimate, dict[str, Doubles]]:
    """Each method's figures, the candidates' recall, and each method's hit on each request."""
    policy = config.policy.plain()

    def judge(span: slice) -> dict[str, tuple[Doubles, Doubles, Ragged]]:
        part, verdicts = replay[span], {}
        for method, scored in _answers(recommender, part.queries(), k, policy).items():
            cards = scored.with_values(scored.values[:, 0]).top(k)
            verdicts[method] = (*target_ranks(scored, part.targets), cards)
        return verdicts

    batches = list(in_parallel(judge, spans(len(replay), BATCH), config.threads, report))
    item_count = int(recommender.catalogue.recommendable.sum())
    figures, hits = {}, {}
    for method in batches[0]:
        above, tied, cards = zip(*(batch[method] for batch in batches), strict=True)
        earned = gains(np.concatenate(above), np.concatenate(tied), min(k, max(item_count, 1)))
        hits[method] = earned["hit_rate"]
        figures[method] = {name: mean_over_users(values, users) for name, values in earned.items()}
        figures[method]["coverage"] = coverage(Ragged.stack(cards), users, item_count, config.seed)
    reached = np.isfinite(np.concatenate([batch[MODEL][0] for batch in batches]))
    return figures, mean_over_users(reached, users), hits
