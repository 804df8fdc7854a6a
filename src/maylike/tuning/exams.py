"""Scores a config: train on what came before a period of the log, and replay that period."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.dataset import Dataset
from maylike.data.histories import Histories
from maylike.errors import InputError, NothingToLearn
from maylike.evaluation.evaluate import REQUESTS
from maylike.evaluation.intent_exam import IntentExam
from maylike.evaluation.metrics import gains, target_ranks
from maylike.experts import BUILT_IN, Lessons
from maylike.experts.vectors import RecentTaste
from maylike.intent.examples import Examples
from maylike.kernels.arrays import Array, Doubles
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.parts import held
from maylike.progress import Progress
from maylike.reading.labels import Labels
from maylike.recommender import BATCH
from maylike.similarity import Similarity
from maylike.training.fit import fit
from maylike.training.replay import Replay, later_events

PERIOD_SHARE = 0.15
# With fewer in a period, no gain could be told from noise.
LEAST_USERS = 30


class Exam(Protocol):
    """The same requests for every config. `users` says whose each is."""

    @property
    def users(self) -> Array: ...

    def marks(self, config: Config, progress: Progress) -> Doubles:
        """A figure from 0 to 1 for each request. Higher is better."""


class Exams(NamedTuple):
    """The search sees only `validation`. `held_out` comes later in the log."""

    validation: Exam
    held_out: Exam
    metric: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Period:
    past: Histories
    catalogue: Catalogue
    replay: Replay
    k: int

    @property
    def users(self) -> Array:
        return self.replay.owners

    def _lessons(self, config: Config) -> Lessons:
        return Lessons(held(self.past, threads=config.threads), self.catalogue, config)

    def _ndcg(
        self, answer: Callable[[Replay], Ragged], config: Config, progress: Progress
    ) -> Doubles:
        def judge(span: slice) -> Doubles:
            part = self.replay[span]
            return gains(*target_ranks(answer(part), part.targets), self.k)["ndcg"]

        tasks, report = spans(len(self.replay), BATCH), partial(progress, "Testing")
        with threadpool_limits(1, "blas"):
            return np.concatenate(list(in_parallel(judge, tasks, config.threads, report)))


class CardExam(_Period):
    """Is the next item high on the card?"""

    def marks(self, config: Config, progress: Progress) -> Doubles:
        recommender = fit(self._lessons(config), BUILT_IN, progress).recommender
        policy = config.policy.plain()

        def answer(part: Replay) -> Ragged:
            draft = recommender.draft(part.queries(), self.k, policy, None)
            return draft.candidates.lists.with_values(draft.scores)

        return self._ndcg(answer, config, progress)


class SimilarExam(_Period):
    """Is the next item among the nearest to the one before it?"""

    def marks(self, config: Config, progress: Progress) -> Doubles:
        try:
            taste = RecentTaste.fit(self._lessons(config), partial(progress, "Learning vectors"))
        except NothingToLearn as cause:
            raise InputError(f"There are no vectors to tune: {cause}. Use a longer log.") from None
        similarity = Similarity(self.catalogue, taste.embedding, None)

        def answer(part: Replay) -> Ragged:
            sources = part.log.demands[part.events - 1]
            like = Ragged.of(np.ones(len(sources), np.int64), sources)
            lists = similarity.find(like, Ragged.empty(like.size), self.k, None, None).lists
            return lists.where(taste.embedding.has(sources)[lists.owners])

        return self._ndcg(answer, config, progress)


def replay_exams(
    kind: type[CardExam | SimilarExam], dataset: Dataset, config: Config, k: int
) -> Exams:
    """The last period of the log is held out, and the one before it is for validation."""
    random, log, catalogue = np.random.default_rng(config.seed), dataset.log, dataset.catalogue
    exams = []
    for _ in range(2):
        later = later_events(log, PERIOD_SHARE, random)
        on_item = log.shows_interest & catalogue.is_item[log.demands]
        if kind is SimilarExam:
            steps = log.where(on_item)
            moves = ~steps.opens_session & (steps.demands != np.roll(steps.demands, 1))
            replay = Replay.sample(steps, later[on_item] & moves, REQUESTS, random)
        else:
            replay = Replay.sample(log, later & on_item, REQUESTS, random)
        _check_users(replay.owners)
        log = log.without(later)
        if not (on_item & ~later).any():
            raise InputError("Only the end of the log shows interest in items. Use a longer log.")
        exams.append(kind(log, catalogue, replay, k))
    held_out, validation = exams
    return Exams(validation, held_out, f"NDCG@{k}")


def intent_exams(dataset: Dataset, labels: Labels | None, config: Config) -> Exams:
    """The same two periods, of the labels and not of the events."""
    examples = Examples.of(dataset, labels, config)
    held_out = IntentExam.of(examples, dataset.catalogue, PERIOD_SHARE)
    _check_users(held_out.users)
    validation = IntentExam.of(held_out.past, dataset.catalogue, PERIOD_SHARE)
    _check_users(validation.users)
    return Exams(validation, held_out, "reciprocal rank", examples.notes)


def _check_users(users: Array) -> None:
    if (count := len(np.unique(users))) < LEAST_USERS:
        raise InputError(
            f"There is too little to tune on: each of two late periods needs {LEAST_USERS} users "
            f"to ask about, and one has {count}. Use the defaults, or a longer log."
        )
