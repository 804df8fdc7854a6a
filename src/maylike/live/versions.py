"""The models that a store has served: copies in a folder, and which of them is live."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Any

import msgspec
from msgspec import Struct

from maylike import bundle
from maylike.errors import ConflictError, NotFoundError, suggestion
from maylike.live import experiments
from maylike.live.changes import ALL, RULES
from maylike.live.experiments import Experiment
from maylike.model import Model, load
from maylike.store.contract import Store

TOPIC = "models"
KEY = "all"
# Beside the live model and those in experiments, this many of the latest keep their folders.
KEPT = 5


class Verdict(Struct, frozen=True):
    """Two models' NDCG on the same requests, and the error of the difference."""

    passed: bool
    reason: str
    requests: int = 0
    candidate: float | None = None
    live: float | None = None
    error: float | None = None


class Version(Struct, frozen=True):
    name: str
    added: int
    origin: str
    verdict: Verdict | None = None


class Lineage(Struct):
    """`promoted` ends with the live version, and a rollback takes that off."""

    promoted: list[str] = []
    versions: dict[str, Version] = {}
    # Every model that `serve` has been started with.
    started_with: list[str] = []

    @staticmethod
    def of(documents: dict[str, Any]) -> Lineage:
        return msgspec.convert(documents.get(KEY, {}), Lineage)

    @property
    def live(self) -> str:
        if not self.promoted:
            raise NotFoundError("This store has no model yet. `maylike serve MODEL` gives it one.")
        return self.promoted[-1]

    @property
    def previous(self) -> str | None:
        return self.promoted[-2] if len(self.promoted) > 1 else None

    def latest_first(self) -> list[Version]:
        return sorted(self.versions.values(), key=lambda version: -version.added)

    def named(self, name: str) -> Version:
        if name not in self.versions:
            raise NotFoundError(f'There is no model "{name}". {suggestion(name, self.versions)}')
        return self.versions[name]


@dataclass(frozen=True)
class Versions:
    store: Store
    folder: Path

    @staticmethod
    def beside(store: Store, folder: str | Path | None) -> Versions:
        """By default in `maylike.db.models`, or for PostgreSQL in `maylike.models`."""
        default = "maylike.models" if "://" in store.name else f"{store.name}.models"
        return Versions(store, Path(folder or default).absolute())

    def lineage(self) -> Lineage:
        return Lineage.of(self.store.topic(TOPIC))

    def load(self, name: str) -> Model:
        return load(self.folder / name)

    def add(self, model: Model, origin: str, now: int, verdict: Verdict | None = None) -> Version:
        """Keep a copy, which nothing else can overwrite, and do not serve it yet."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        draft = self.folder / f".adding-{token_hex(8)}"
        try:
            model.save(draft)
            version = Version(bundle.peek(draft)[0], now, origin, verdict)
            # The name follows from the contents, so a folder that has it is the same model.
            if not (self.folder / version.name).exists():
                draft.rename(self.folder / version.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        standing = {} if verdict else self.lineage().versions
        if version.name not in standing:
            self._edit(lambda lineage: lineage.versions.update({version.name: version}))
        return version

    def start_with(self, model: Model, now: int, source: Path | None = None) -> None:
        """A model that is new to `serve` goes live. A restart undoes no promotion or rollback.

        It is known by its `source` folder, since a later release may write its copy differently.
        """
        name = self.add(model, "given", now).name
        known_as = name if source is None else bundle.peek(source)[0]

        def start(lineage: Lineage) -> None:
            if known_as not in lineage.started_with:
                lineage.started_with.append(known_as)
                _promote(lineage, name)

        self._edit(start)

    def promote(self, name: str, *, force: bool = False) -> Lineage:
        verdict = self.lineage().named(name).verdict
        if verdict and not (verdict.passed or force):
            raise ConflictError(f'"{name}" goes live only if forced. {verdict.reason}')
        return self._edit(lambda lineage: _promote(lineage, name))

    def roll_back(self) -> Lineage:
        def step_back(lineage: Lineage) -> None:
            if lineage.previous is None:
                raise ConflictError(f'No model came before "{lineage.live}", so it stays.')
            lineage.promoted.pop()

        return self._edit(step_back)

    def start_test(self, experiment: Experiment, now: int) -> Experiment:
        """Start an experiment, once each model and rule that it names is known to exist."""
        lineage = self.lineage()
        stored = self.store.topic(RULES).get(ALL)
        for arm in experiment.arms:
            if arm.model:
                lineage.named(arm.model)
            if arm.without_rules:
                own = bundle.peek(self.folder / (arm.model or lineage.live))[1]["recommender"]
                ids = [rule["id"] for rule in (own["rules"] if stored is None else stored)]
                if wrong := next((name for name in arm.without_rules if name not in ids), None):
                    raise NotFoundError(f'There is no rule "{wrong}". {suggestion(wrong, ids)}')
        return experiments.start_experiment(self.store, experiment, now)

    def prune(self) -> None:
        tests = experiments.running(self.store.topic(experiments.TOPIC)).values()
        tested = {arm.model for test in tests for arm in test.arms}
        dropped: list[str] = []

        def drop(lineage: Lineage) -> None:
            lineage.promoted[:] = lineage.promoted[-KEPT - 1 :]
            older = {version.name for version in lineage.latest_first()[KEPT:]}
            dropped[:] = older - tested - set(lineage.promoted)
            for name in dropped:
                del lineage.versions[name]

        self._edit(drop)
        for name in dropped:
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def _edit(self, change: Callable[[Lineage], object]) -> Lineage:
        def edited(found: dict[str, Any]) -> dict[str, Any]:
            lineage = Lineage.of(found)
            change(lineage)
            return {KEY: msgspec.to_builtins(lineage)}

        self.store.edit(TOPIC, [KEY], edited)
        return self.lineage()


def _promote(lineage: Lineage, name: str) -> None:
    if lineage.promoted[-1:] != [lineage.named(name).name]:
        lineage.promoted.append(name)
