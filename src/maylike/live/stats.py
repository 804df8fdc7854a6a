"""Keeps a store's figures as documents with no user in them, and reads them back."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from maylike.errors import InputError
from maylike.live import experiments
from maylike.live.attribution import CLICK_WINDOW, DAY
from maylike.live.bookings import BOOKING_WINDOW, cancelled_by, receipts
from maylike.live.figures import Day, ExperimentResult, Stats
from maylike.live.outcomes import Outcomes, with_outcomes
from maylike.live.predictions import DRIFT_DAYS, drift
from maylike.live.sweep import Swept, day_name, sweep
from maylike.live.tallies import summed
from maylike.live.trials import before_any_user
from maylike.model import Model
from maylike.store.contract import Store

MOST_DAYS = 400
# For this many days after its own, a day's cards can still be credited with bookings.
OPEN_DAYS = (CLICK_WINDOW + BOOKING_WINDOW) // DAY
# A pass that read more rows than this waits, for some microseconds a row, before it is repeated.
FREE_ROWS = 50_000
REST_PER_ROW = 1000

# Each day has two topics of its own, so that a reader fetches only what it shows.
_STATS = "stats"
_RESULTS = "results"
_OUTCOMES = "outcomes"
_PROGRESS = "progress"
_VALUE = "value"
_FIRSTS = "firsts"


class _Pass(Struct):
    time: int = 0
    size: int = 0

    def is_due(self, now: int) -> bool:
        return abs(now - self.time) >= (self.size - FREE_ROWS) * REST_PER_ROW


class _Progress(Struct):
    """Days from `first_day` to before `open_day` have settled."""

    first_day: int
    open_day: int
    with_model: bool
    # The latest pass through all the open days and experiments, and the latest through today.
    whole: _Pass
    latest: _Pass


def digest(store: Store, model: Model | None, now: int, *, thorough: bool = False) -> bool:
    """Bring the figures up to `now`, and say whether anything was read.

    On a busy store a call may renew only today's figures, or none, unless it is `thorough`.
    With no model, groups and labels are unknown, so figures that were made with one are left.
    """
    today = now // DAY
    last = _progress(store)
    if last and last.with_model and model is None:
        return False
    frozen = {name for name, result in store.topic(_RESULTS).items() if result["frozen"]}
    tests = experiments.experiments_in(store.topic(experiments.TOPIC))
    tests = [each for each in tests if each.name not in frozen]

    if last and not (thorough or last.whole.is_due(now) or last.whole.time // DAY < today):
        if not last.latest.is_due(now):
            return False
        young = [each for each in tests if (each.started or 0) // DAY >= today - 1]
        swept = sweep(store, model, today, young, now)
        _keep(store, swept, swept.days, now)
        progress = msgspec.structs.replace(last, latest=_Pass(now, swept.size))
    else:
        oldest = _oldest_card(store)
        first_day = open_day = today if oldest is None else min(oldest // DAY, today)
        # Cards from before the first day that was digested, or a first model, reopen every day.
        if last and first_day >= last.first_day and last.with_model == (model is not None):
            first_day = last.first_day
            open_day = min(last.open_day, today)
        swept = sweep(store, model, open_day, tests, now)
        _keep(store, swept, _intact(store, swept.days, oldest, today), now)
        whole = _Pass(now, swept.size)
        latest = _Pass(now, last.latest.size if last else 0)
        progress = _Progress(
            first_day, max(today - OPEN_DAYS, first_day), model is not None, whole, latest
        )
    # Last, so that a pass which is cut short is made again.
    store.put(_STATS, {_PROGRESS: msgspec.to_builtins(progress)})
    return True


def read_stats(store: Store, days: int = 30) -> Stats:
    """The `days` that end with the latest digest, and every experiment."""
    if not 1 <= days <= MOST_DAYS:
        raise InputError(f"Cannot show {days:,} days. Ask for 1 to {MOST_DAYS}.")
    results = store.topic(_RESULTS)
    tests = []
    for experiment in experiments.experiments_in(store.topic(experiments.TOPIC)):
        if experiment.name in results:
            tests.append(msgspec.convert(results[experiment.name], ExperimentResult))
            # It may have been stopped since.
            tests[-1].experiment = experiment
        else:
            tests.append(before_any_user(experiment))
    progress = _progress(store)
    shown = _days(store, progress, days) if progress else []
    as_of = progress.latest.time if progress else None
    return Stats(as_of=as_of, period=summed(shown), days=shown, experiments=tests)


def read_brief_stats(store: Store, days: int) -> Stats:
    """With experts and rules in the period alone, as they are most of each day's bulk."""
    return _brief(store, store.revision(), days)


@lru_cache(maxsize=4)
def _brief(store: Store, revision: int, days: int) -> Stats:
    stats = read_stats(store, days)
    for day in stats.days:
        day.sources = []
    return stats


def _days(store: Store, progress: _Progress, count: int) -> list[Day]:
    end = progress.latest.time // DAY + 1
    numbers = range(max(end - count - DRIFT_DAYS, progress.first_day), end)
    stored = _by_day(store, _STATS, numbers, _VALUE)
    days = [msgspec.convert(stored.get(each, {"day": day_name(each)}), Day) for each in numbers]
    for place, day in enumerate(days):
        if day.intent:
            before = days[max(place - DRIFT_DAYS, 0) : place]
            day.intent.drift = drift(
                day.intent.labels, [e.intent.labels for e in before if e.intent]
            )
    return days[-count:]


def _progress(store: Store) -> _Progress | None:
    return msgspec.convert(store.topic(_STATS).get(_PROGRESS), _Progress | None)


def _oldest_card(store: Store) -> int | None:
    return next((part["time"].dt.epoch("us")[0] for part in store.cards()), None)


def _intact(store: Store, days: Collection[int], oldest_card: int | None, today: int) -> list[int]:
    """The days from which retention has taken nothing since they were last counted."""
    oldest = (oldest_card, next((part["time"][0] for part in store.events()), None))
    cut = {
        day
        for day, firsts in _by_day(store, _STATS, days, _FIRSTS).items()
        for first, left in zip(firsts, oldest, strict=True)
        if first is not None and (left is None or left > first)
    }
    return [day for day in days if day not in cut or day == today]


def _keep(store: Store, swept: Swept, days: Collection[int], now: int) -> None:
    for day in days:
        figures, *firsts = swept.days[day]
        _put_day(store, day, figures, swept.outcomes[day], {_FIRSTS: firsts})
    _take_back(store, cancelled_by(store, swept.late_cancellers, now))
    for result in swept.results:
        stopped = result.experiment.stopped
        result.as_of = now
        result.frozen = stopped is not None and now >= stopped + CLICK_WINDOW
    if swept.results:
        values = {each.experiment.name: msgspec.to_builtins(each) for each in swept.results}
        store.put(_RESULTS, values)


def _take_back(store: Store, cancelled: pl.DataFrame) -> None:
    """Remove bookings from the days that they were counted in, without reading those again."""
    undone = set(receipts(cancelled))
    days = {time // DAY - back for time in cancelled["time"] for back in range(OPEN_DAYS + 1)}
    for day, fields in _by_day(store, _OUTCOMES, days, _VALUE).items():
        outcomes = msgspec.convert(fields, Outcomes)
        if (standing := outcomes.without(undone)) != outcomes:
            figures = msgspec.convert(store.topic(_topic(_STATS, day))[_VALUE], Day)
            _put_day(store, day, figures, standing, {})


def _put_day(
    store: Store, day: int, figures: Day, outcomes: Outcomes, more: Mapping[str, Any]
) -> None:
    for kind, values in (
        (_STATS, {_VALUE: with_outcomes(figures, outcomes), **more}),
        (_OUTCOMES, {_VALUE: outcomes}),
    ):
        plain = msgspec.json.decode(msgspec.json.encode(values))
        stored = store.topic(_topic(kind, day))
        # Each write makes every worker look for changes.
        if stored | plain != stored:
            store.put(_topic(kind, day), plain)


def _topic(kind: str, day: int) -> str:
    return f"{kind}/{day_name(day)}"


def _by_day(store: Store, kind: str, days: Collection[int], key: str) -> dict[int, Any]:
    topics = {_topic(kind, day): day for day in days}
    found = store.documents(list(topics)) if topics else []
    return {topics[each.topic]: each.value for each in found if each.key == key}
