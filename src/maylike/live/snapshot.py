"""One worker's copy of what the store says to serve, kept up to date without holding it up."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from maylike.experts.sessions import SessionNeighbours
from maylike.live import experiments
from maylike.live.changes import ALL, ITEMS, RULES, stocked
from maylike.live.experiments import Arm, Experiment
from maylike.live.versions import TOPIC as MODELS
from maylike.live.versions import Lineage, Versions
from maylike.model import Model
from maylike.store.contract import ERASED, Document, Surface

RETRY_SECONDS = 2

_TOPICS = (ITEMS, RULES, ERASED, MODELS, experiments.TOPIC)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to answer: the live model, or an experiment's arm."""

    version: str
    model: Model
    experiment: Experiment | None = None
    arm: Arm | None = None


@dataclass(frozen=True)
class Snapshot:
    """`models` are by version, with the store's items and rules as of `revision`."""

    revision: int
    models: Mapping[str, Model]
    live: Variant
    tests: Mapping[Surface, Experiment]
    arms: Mapping[tuple[str, str], Variant]

    def variant(self, surface: Surface, user: str | None) -> Variant:
        test = self.tests.get(surface)
        if test is None or user is None:
            return self.live
        return self.arms[test.name, test.arm_for(user).name]


class Mirror:
    """Erasures and withdrawn items count from the next `sync`. The rest is built by a thread.

    `warm` is given each new model before any request is.
    """

    def __init__(self, versions: Versions, warm: Callable[[Model], None]) -> None:
        self._versions = versions
        self._warm = warm
        self._changed = threading.Condition()
        self._documents: dict[str, dict[str, Document]] = defaultdict(dict)
        self._withdrawals: dict[str, int] = {}
        self._loaded: dict[str, Model] = {}
        self._wanted = 0
        self._is_closed = False
        self.revision = self._failures = 0
        # Items that are unavailable, and that `snapshot` may not yet know to be.
        self.withdrawn: tuple[str, ...] = ()
        # Why the latest changes are not in force, if they are not.
        self.fault: str | None = None
        self.sync()
        self._publish(self._built(None))
        threading.Thread(target=self._keep_building, name="mirror", daemon=True).start()

    def sync(self) -> int:
        """Learn of every change so far, and give the store's revision."""
        store = self._versions.store
        if (revision := store.revision()) <= self.revision:
            return revision
        documents = store.documents(_TOPICS, self.revision)
        with self._changed:
            for each in documents:
                self._note(each)
            self._forget([each.key for each in documents if each.topic == ERASED])
            self.withdrawn = tuple(self._withdrawals)
            self.revision = max(self.revision, revision)
            self._changed.notify_all()
        return revision

    def settle(self, seconds: float) -> bool:
        """Wait until every change so far is in force in this worker, and say whether it is."""
        self.sync()
        with self._changed:
            wanted = self._wanted
            failures = self._failures

            def is_over() -> bool:
                is_hopeless = self._is_closed or self._failures > failures
                return is_hopeless or self.snapshot.revision >= wanted

            self._changed.wait_for(is_over, seconds)
            return self.snapshot.revision >= wanted

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _note(self, document: Document) -> None:
        known = self._documents[document.topic]
        if document.key in known and known[document.key].revision >= document.revision:
            return
        known[document.key] = document
        if document.topic != ERASED:
            self._wanted = max(self._wanted, document.revision)
        if document.topic == ITEMS:
            self._withdrawals.pop(document.key, None)
            if document.value.get("available") is False:
                self._withdrawals[document.key] = document.revision

    def _forget(self, marks: list[str]) -> None:
        for model in self._loaded.values() if marks else ():
            if neighbours := model.recommender.expert(SessionNeighbours):
                neighbours.forget(model.encoder.hash_marks(map(bytes.fromhex, marks)))

    def _keep_building(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._is_closed or self._wanted > self.snapshot.revision
                )
                if self._is_closed:
                    return
            try:
                self._publish(self._built(self.snapshot))
            except Exception as error:
                if self.fault != str(error):
                    _log.exception("The latest changes cannot be applied yet")
                with self._changed:
                    self.fault = str(error)
                    self._failures += 1
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._is_closed, RETRY_SECONDS)

    def _publish(self, snapshot: Snapshot) -> None:
        with self._changed:
            self.snapshot = snapshot
            self.fault = None
            self._loaded = dict(snapshot.models)
            pending = self._withdrawals.items()
            self._withdrawals = {item: at for item, at in pending if at > snapshot.revision}
            self.withdrawn = tuple(self._withdrawals)
            self._changed.notify_all()

    def _built(self, old: Snapshot | None) -> Snapshot:
        with self._changed:
            revision = self._wanted
            documents = {topic: dict(self._documents[topic]) for topic in _TOPICS}

        def values(topic: str, after: int = 0) -> dict[str, Any]:
            changed = (each for each in documents[topic].values() if each.revision > after)
            return {each.key: each.value for each in changed if each.value is not None}

        live = Lineage.of(values(MODELS)).live
        tests = experiments.running(values(experiments.TOPIC))
        models = {}
        for name in {live, *(arm.model or live for test in tests.values() for arm in test.arms)}:
            before, after = (
                (old.models[name], old.revision)
                if old and name in old.models
                else (self._load(name), 0)
            )
            items = values(ITEMS, after)
            rules = values(RULES, after).get(ALL)
            models[name] = stocked(before, list(items.values()), rules)
            self._warm(models[name])
        arms = {}
        for test in tests.values():
            for arm in test.arms:
                model = _as_in(arm, models[arm.model or live])
                self._warm(model)
                arms[test.name, arm.name] = Variant(arm.model or live, model, test, arm)
        return Snapshot(revision, models, Variant(live, models[live]), tests, arms)

    def _load(self, name: str) -> Model:
        model = self._versions.load(name)
        with self._changed:
            self._loaded[name] = model
            self._forget(list(self._documents[ERASED]))
        return model


def _as_in(arm: Arm, model: Model) -> Model:
    changes: dict[str, Any] = {}
    if arm.ranker != "full":
        changes["card_ranker"] = None
    if arm.ranker == "pooled":
        changes |= dict.fromkeys(("ranker", "wide_ranker", "reranker"))
    if arm.without_rules or not arm.rules:
        rules = model.recommender.rules if arm.rules else ()
        changes["rules"] = tuple(rule for rule in rules if rule.id not in arm.without_rules)
    return replace(model, recommender=replace(model.recommender, **changes)) if changes else model
