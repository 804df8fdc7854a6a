"""Replayed requests as the rankers' examples."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from maylike.config import Config, DemandName, Policy
from maylike.data.lists import Choices
from maylike.data.queries import Queries
from maylike.kernels.arrays import Array, Bools, Floats
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.progress import Report
from maylike.rankers import Examples
from maylike.recommender import BATCH, Recommender
from maylike.reranking import slot_prior
from maylike.training.learners import Trials
from maylike.training.replay import Replay, as_bare_ids

# About this many of a request's candidates are kept as rivals to its target,
# each in proportion to its rank to this power.
RIVALS, LIST_RIVALS, RANK_POWER = 12, 30, -0.7
# The click that ends a session's search says the most about what was wanted.
FINAL_WEIGHT = 2
# One batch in this many is stripped to item ids, so that the ranker also suits such callers.
BARE_EVERY = 8

type Builder = Callable[[Replay, Queries, np.random.Generator], Trials]
_WIDE_TYPES: tuple[tuple[DemandName, ...], ...] = (
    ("item", "query", "group"), ("query", "group"), ("group",), ("query",),
)  # fmt: skip


def examples_from(replay: Replay, build: Builder, config: Config, report: Report) -> list[Trials]:
    def work(span: slice) -> Trials:
        part, random = replay[span], np.random.default_rng([config.seed, len(replay), span.start])
        is_bare = random.integers(BARE_EVERY) == 0
        return build(part, as_bare_ids(part.queries()) if is_bare else part.queries(), random)

    return list(in_parallel(work, spans(len(replay), BATCH), config.threads, report))


def open_examples(
    recommender: Recommender,
    policy: Policy,
    replay: Replay,
    queries: Queries,
    random: np.random.Generator,
) -> Trials:
    """A group for each request whose target is among its candidates."""
    candidates = recommender.gather(queries, policy)
    is_target = candidates.lists.keys == replay.targets[candidates.lists.owners]
    return _thinned(candidates.lists, candidates.prior, is_target, RIVALS, random)


def wide_examples(
    recommender: Recommender,
    policy: Policy,
    replay: Replay,
    queries: Queries,
    random: np.random.Generator,
) -> Trials:
    """Cards of queries and groups, alone or with items. An event also answers for its group."""
    types = _WIDE_TYPES[random.integers(len(_WIDE_TYPES))]
    candidates = recommender.gather(queries, msgspec.structs.replace(policy, types=types))
    lists, groups = candidates.lists, recommender.catalogue.groups_in(replay.log)[replay.events]
    is_target = (lists.keys == replay.targets[lists.owners]) | (lists.keys == groups[lists.owners])
    return _thinned(lists, candidates.prior, is_target, RIVALS, random)


def list_examples(
    recommender: Recommender,
    exposure: Floats,
    choices: Choices,
    replay: Replay,
    queries: Queries,
    random: np.random.Generator,
) -> Trials:
    """A group for each click, of the list that it was made on."""
    chosen = choices.events.searchsorted(replay.events)
    shown = choices[chosen].lists.distinct()
    signals = recommender.list_signals(queries, recommender.panel.judge(queries, shown), exposure)
    is_target = shown.keys == replay.targets[shown.owners]
    trials = _thinned(shown.with_values(signals), slot_prior(shown), is_target, LIST_RIVALS, random)
    weights = np.where(choices.is_final[chosen], FINAL_WEIGHT, 1).repeat(
        trials.examples.group_sizes
    )
    return trials._replace(examples=replace(trials.examples, weights=weights))


def _thinned(
    lists: Ragged, prior: Array, is_target: Bools, rivals: int, random: np.random.Generator
) -> Trials:
    """Each list's target, and some of its rivals.

    Strong rivals teach the most, so they are kept more often. Each row's offset, minus the
    log of its chance to be kept, cancels that bias: without it the ranker would learn to
    prefer the candidates that are rarely kept as rivals. The offset also holds the prior
    score, so the ranker learns only what to add to that.
    """
    owners = lists.owners
    answered = np.bincount(owners, is_target, lists.size) > 0
    shares = lists.with_values((1.0 + lists.ranks) ** RANK_POWER).normalised().values[:, 0]
    chances = np.where(lists.lengths[owners] <= rivals, 1, np.minimum(rivals * shares, 1))
    keep = answered[owners] & (is_target | (random.random(len(chances)) < chances))
    sizes = np.bincount(owners[keep], minlength=lists.size)[answered]
    offsets = prior[keep] - np.log(chances[keep])
    examples = Examples(lists.values[keep], is_target[keep], sizes, None, offsets)
    return Trials(examples, prior[keep], np.where(is_target, 1, 1 / chances)[keep])
