"""A service's chores: figures, retention and retraining, each in a process beside the serving."""

import logging
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import inf
from pathlib import Path
from secrets import token_hex

from maylike.data.histories import DAY, SECOND
from maylike.errors import MaylikeError, StoreError
from maylike.kernels.threads import thread_count
from maylike.live.changes import stocked_from
from maylike.live.children import stand_back
from maylike.live.chores import CLAIM_SECONDS, EXPIRY, FIGURES, RETRAINING, Chore, chore, edit_chore
from maylike.live.clock import wall_clock
from maylike.live.retraining import retrain
from maylike.live.stats import digest
from maylike.live.versions import Versions
from maylike.model import load
from maylike.store import Store, open_store

TICK_SECONDS = 1
FIGURES_SECONDS = 60
EXPIRY_SECONDS = 3600

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """Unset, a service retrains only when asked, and keeps everything."""

    store: str
    models: Path | None = None
    retrain_hours: float | None = None
    keep_events_days: float | None = None
    keep_cards_days: float | None = None


@dataclass
class Upkeep:
    """Any number of machines may run it on one store, and each chore is done by one at a time."""

    plan: Plan
    store: Store
    _name: str = field(default_factory=lambda: token_hex(8))
    _stopping: threading.Event = field(default_factory=threading.Event)
    _pools: dict[str, ProcessPoolExecutor] = field(default_factory=dict)
    _running: dict[str, Future[str]] = field(default_factory=dict)

    def __enter__(self) -> None:
        self._thread = threading.Thread(target=self._run, name="upkeep", daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        for child in multiprocessing.active_children():
            child.terminate()
        for name in list(self._running):
            with suppress(StoreError):
                self._finish(name, "Interrupted, as the service stopped.")
        for pool in self._pools.values():
            pool.shutdown()

    def _run(self) -> None:
        plan = self.plan
        is_kept = plan.keep_events_days is None and plan.keep_cards_days is None
        chores: dict[str, tuple[Callable[[Plan], str], float]] = {
            FIGURES: (_renew_figures, FIGURES_SECONDS),
            EXPIRY: (_expire, inf if is_kept else EXPIRY_SECONDS),
            RETRAINING: (_retrain, 3600 * (plan.retrain_hours or inf)),
        }
        while not self._stopping.wait(TICK_SECONDS):
            for name, (work, seconds) in chores.items():
                # The store's failures are already in the log, from the requests that met them.
                with suppress(StoreError):
                    self._tend(name, work, seconds)

    def _tend(self, name: str, work: Callable[[Plan], str], seconds: float) -> None:
        now = wall_clock()
        state = chore(self.store, name)
        if (running := self._running.get(name)) is not None:
            if running.done():
                self._finish(name, _outcome(name, running))
            elif now - state.renewed > CLAIM_SECONDS * SECOND / 3:
                edit_chore(self.store, name, lambda state: setattr(state, "renewed", now))
            return

        def is_due(state: Chore) -> bool:
            last = state.started or (0 if name == EXPIRY else self._first_served)
            was_cut_short = state.holder is not None
            is_wanted = state.requested or was_cut_short or now - last >= seconds * SECOND
            return is_wanted and not state.is_running(now)

        def claim(state: Chore) -> None:
            if is_due(state):
                state.requested = False
                state.holder = self._name
                state.started = state.renewed = now

        if is_due(state) and edit_chore(self.store, name, claim).started == now:
            self._running[name] = self._submit(name, work)

    def _submit(self, name: str, work: Callable[[Plan], str]) -> Future[str]:
        # A process that is kept between runs may have been killed meanwhile.
        with suppress(KeyError, BrokenExecutor):
            return self._pools[name].submit(work, self.plan)
        spawning = multiprocessing.get_context("spawn")
        self._pools[name] = ProcessPoolExecutor(1, spawning, stand_back)
        return self._pools[name].submit(work, self.plan)

    @cached_property
    def _first_served(self) -> int:
        """Not this process's start, or a service that is often restarted would never retrain."""
        lineage = Versions.beside(self.store, self.plan.models).lineage()
        return lineage.named(lineage.live).added

    def _finish(self, name: str, outcome: str) -> None:
        def release(state: Chore) -> None:
            state.holder = None
            state.finished = wall_clock()
            state.outcome = outcome

        edit_chore(self.store, name, release)
        running = self._running.pop(name)
        # Only the frequent chore keeps its process, and only while that works.
        if name != FIGURES or not running.done() or running.exception():
            self._pools.pop(name).shutdown()
        if name == RETRAINING:
            _log.info("Retraining ended", extra={"outcome": outcome})


def _outcome(name: str, run: Future[str]) -> str:
    if (error := run.exception()) is None:
        return run.result()
    expected = isinstance(error, MaylikeError)
    _log.error(f"The chore {name} failed: {error}", exc_info=None if expected else error)
    return f"Failed: {error}"


def _retrain(plan: Plan) -> str:
    # Threads that wait on each other crawl if one of them shares a core with the serving.
    sparing = {"threads": max(thread_count(0) // 2, 1)}
    with open_store(plan.store) as store:
        return str(retrain(Versions.beside(store, plan.models), wall_clock(), sparing))


def _renew_figures(plan: Plan) -> str:
    with open_store(plan.store) as store:
        versions = Versions.beside(store, plan.models)
        live = _loaded(versions.folder / versions.lineage().live)
        digest(store, stocked_from(store, live), wall_clock())
    return "Done."


def _expire(plan: Plan) -> str:
    # The figures come first, since they outlive what they are made from.
    _renew_figures(plan)
    now = wall_clock()
    kept = (plan.keep_events_days, plan.keep_cards_days)
    with open_store(plan.store) as store:
        store.expire(*(None if days is None else now - int(days * DAY) for days in kept))
    return "Done."


_loaded = lru_cache(1)(load)
