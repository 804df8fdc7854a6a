"""A live recommender: reads histories from a store, answers in batches, and logs each card."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from secrets import token_hex
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from maylike.config import Policy
from maylike.data.asking import Asked
from maylike.errors import InputError, MaylikeError
from maylike.live.answers import Answering, Outcome
from maylike.live.asks import (
    LONGEST_HISTORY,
    Answer,
    Ask,
    CardAsk,
    HistoryAsk,
    IntentAsk,
    Labels,
    SimilarAsk,
    Suggestions,
)
from maylike.live.clock import Clock, wall_clock
from maylike.live.journal import Journal
from maylike.live.playground import PlayAsk, play
from maylike.live.snapshot import Mirror, Snapshot, Variant
from maylike.live.versions import Versions
from maylike.model import Model
from maylike.reading.cells import as_id
from maylike.reading.live import check_sizes, read_live_events
from maylike.reading.records import LiveEvent, Record, read_history
from maylike.store.contract import Card, Surface

# The share of cards that get an insertion, unless the model's policy or the service names one.
EXPLORE = 0.05
_NEVER_FILTERED = "Candidates are re-ordered and never filtered: leave the options out."

type Batch = Sequence[dict[str, Any]]


class _Kind(NamedTuple):
    """Requests of one kind are answered together."""

    surface: Surface
    variant: Variant
    k: int
    options: tuple[tuple[str, Hashable], ...]
    is_untimed: bool


@dataclass
class _Task:
    ask: Ask
    asked: Asked
    place: int


class Engine:
    """One thread may `answer` while another is in `record`."""

    def __init__(
        self, versions: Versions, explore: float | None = None, clock: Clock = wall_clock
    ) -> None:
        self.versions = versions
        self.store = versions.store
        self.clock = clock
        self._explore = explore
        self._random = np.random.default_rng()
        self.mirror = Mirror(versions, _warm)
        self.journal = Journal(self.store, self.mirror)

    @property
    def model(self) -> Model:
        return self.mirror.snapshot.live.model

    def record(self, batches: Sequence[Batch]) -> list[list[bool] | InputError]:
        """Store batches of events in one commit. Each gets which were new, or why it is refused."""
        settings = self.model.config.data
        now = self.clock()
        read: list[list[LiveEvent] | InputError] = []
        for batch in batches:
            try:
                read.append(read_live_events(batch, settings, now))
            except InputError as error:
                read.append(error)
        events = [event for each in read if isinstance(each, list) for event in each]
        fresh = iter(self.store.append(events))
        return [[next(fresh) for _ in each] if isinstance(each, list) else each for each in read]

    def answer(self, asks: Sequence[Ask]) -> list[Answer | Exception]:
        """In order. A request that fails gets its error, and fails no other."""
        revision = self.mirror.sync()
        # In this order, since a newer snapshot is published before its withdrawals are dropped.
        withdrawn = self.mirror.withdrawn
        snapshot = self.mirror.snapshot
        now = self.clock()
        results = dict[int, Answer | Exception]()
        kinds: dict[_Kind, list[_Task]] = defaultdict(list)
        for place, (ask, stored) in enumerate(zip(asks, self._stored(asks), strict=True)):
            try:
                kind, asked = _read(ask, stored, snapshot, now)
                kinds[kind].append(_Task(ask, asked, place))
            except MaylikeError as error:
                results[place] = error

        pending = list(kinds.items())
        cards = []
        while pending:
            kind, tasks = pending.pop()
            try:
                outcomes = self._outcomes(kind, tasks, withdrawn)
            except Exception as error:
                if len(tasks) == 1:
                    results[tasks[0].place] = error
                else:
                    pending += [(kind, [task]) for task in tasks]
                continue
            for task, outcome in zip(tasks, outcomes, strict=True):
                results[task.place], card = _delivered(kind, task.asked.user, outcome, now)
                cards.append(card)
        self.journal.add(cards, revision)
        return [results[place] for place in range(len(asks))]

    def close(self) -> None:
        self.journal.flush()
        self.mirror.close()

    def _stored(self, asks: Sequence[Ask]) -> list[Sequence[Record]]:
        users = [
            str(ask.user).strip()
            if isinstance(ask, HistoryAsk) and ask.user is not None and not ask.history
            else ""
            for ask in asks
        ]
        found = iter(self.store.histories([user for user in users if user], LONGEST_HISTORY))
        return [next(found) if user else () for user in users]

    def _outcomes(self, kind: _Kind, tasks: list[_Task], withdrawn: Sequence[str]) -> list[Outcome]:
        model = kind.variant.model
        arm = kind.variant.arm
        asks: list[Any] = [task.ask for task in tasks]
        asked = [task.asked for task in tasks]
        is_static = bool(arm and arm.static)
        if kind.surface == "similar":
            return [Answering(model).similar(ask, withdrawn, is_static) for ask in asks]
        if kind.surface == "intent":
            return Answering(model).intents(asked, kind.k)
        if kind.surface == "rerank":
            if is_static:
                return [Answering(model).unchanged(ask.candidates, kind.k) for ask in asks]
            return Answering(model).reranked(asked, [ask.candidates for ask in asks], kind.k)
        policy = self._policy(kind, withdrawn)
        if arm and is_static:
            return Answering(model).hot_words(asked, kind.k, policy, arm.words)
        return Answering(model).cards(asked, kind.k, policy, self._random)

    def _policy(self, kind: _Kind, withdrawn: Sequence[str]) -> Policy:
        model = kind.variant.model
        arm = kind.variant.arm
        options = dict(kind.options)
        own = model.config.policy
        policy = model.policy(options)
        rates = (options.get("explore"), arm and arm.explore, self._explore, own.explore or EXPLORE)
        explore = next(rate for rate in rates if rate is not None)
        return replace(policy, explore=explore, exclude=(*policy.exclude, *withdrawn))


def _read(ask: Ask, stored: Sequence[Record], snapshot: Snapshot, now: int) -> tuple[_Kind, Asked]:
    user = None if ask.user is None else as_id(ask.user)
    if isinstance(ask, SimilarAsk):
        if ask.candidates and (ask.where or ask.unlike or ask.within_km):
            raise InputError(_NEVER_FILTERED)
        variant = snapshot.variant("similar", user)
        return _Kind("similar", variant, ask.k, (), False), Asked((), user, now, {})
    assert isinstance(ask, CardAsk | IntentAsk)
    surface: Surface = "intent"
    options: tuple[tuple[str, Hashable], ...] = ()
    if isinstance(ask, CardAsk):
        surface = "rerank" if ask.candidates else "card"
        options = ask.options
    if surface == "rerank" and any(value and name != "explore" for name, value in options):
        raise InputError(_NEVER_FILTERED)
    variant = snapshot.variant(surface, user)
    settings = variant.model.encoder.settings
    records = stored
    if ask.history:
        check_sizes(ask.history, "history")
        records = read_history(ask.history, settings)
    asked = Asked.read(records, user, ask.time, ask.context, settings)
    if ask.time is None:
        # A sender's clock may run ahead of ours.
        asked = asked._replace(time=max(asked.time, now))
    return _Kind(surface, variant, ask.k, options, asked.is_untimed), asked


def _delivered(kind: _Kind, user: str | None, outcome: Outcome, now: int) -> tuple[Answer, Card]:
    variant = kind.variant
    request = token_hex(12)
    test = variant.experiment.name if variant.experiment else None
    arm = variant.arm.name if variant.arm else None
    shown: Any = outcome.shown
    about: Any = {"request": request, "model": variant.version, "experiment": test, "arm": arm}
    is_intent = kind.surface == "intent"
    answer = Labels(labels=shown, **about) if is_intent else Suggestions(items=shown, **about)
    return answer, Card(request, user, now, kind.surface, variant.version, test, arm, *outcome[1:])


def _warm(model: Model) -> None:
    """Compile the kernels and fill the caches that requests will need."""
    recommender = model.recommender
    random = np.random.default_rng(0)
    items = [recommender.catalogue.ids[each] for each in recommender.by_popularity[:3].tolist()]
    now = wall_clock()
    timed = [Record("", item, "book", now, city="-", shown=tuple(items)) for item in items]
    for records in ([], [Record(None, item) for item in items], timed):
        asked = [Asked(records, "-", now, {})]
        Answering(model).reranked(asked, [items], 3)
        Answering(model).cards(asked, 3, replace(Policy(), explore=EXPLORE), random)
        if model.intent_model:
            Answering(model).intents(asked, 3)
    Answering(model).similar(SimilarAsk(item=items[0]), (), static=False)
    play(model, PlayAsk(history=tuple(items), k=3, candidates=tuple(items)), now)
