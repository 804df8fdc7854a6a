"""One pass through a store's days, which holds one day's cards and two days' events at a time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import polars as pl
from msgspec.structs import asdict

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.live.attribution import DAY, IS_CLICK, Shown, attribute, events_between
from maylike.live.bookings import BOOKING_WINDOW, credited, paired, receipts
from maylike.live.experiments import Experiment
from maylike.live.figures import Day, ExperimentResult, Intent, Period
from maylike.live.outcomes import Credit, Goal, Outcomes
from maylike.live.predictions import Labeller, judged, predicted
from maylike.live.tallies import tallied, with_visits
from maylike.live.trials import Trial
from maylike.model import Model
from maylike.store.contract import Store
from maylike.training.clicked import group_members


class Counted(NamedTuple):
    """A day's figures before its outcomes, and the times of the earliest rows behind them."""

    figures: Day
    first_card: int | None
    first_event: int | None


class Swept(NamedTuple):
    """Days are numbered from 1970."""

    days: dict[int, Counted]
    outcomes: dict[int, Outcomes]
    results: list[ExperimentResult]
    # The users who cancelled a booking from before the pass.
    late_cancellers: list[str]
    # How many cards and events were read.
    size: int


def day_name(day: int) -> str:
    return (date(1970, 1, 1) + timedelta(day)).isoformat()


def sweep(
    store: Store, model: Model | None, first_day: int, experiments: Sequence[Experiment], now: int
) -> Swept:
    """The figures of each day from `first_day` to `now`, and of each experiment from its start."""
    reader = _Reader(model, first_day, experiments)
    # Clicks and goals after midnight belong to the cards of the day before.
    start = min([first_day - 1, *((each.started or 0) // DAY for each in experiments)])
    events = events_between(store, start * DAY, (start + 1) * DAY)
    count = events.height
    for day in range(start, now // DAY + 1):
        end, next_end = (min((day + step) * DAY, now + 1) for step in (1, 2))
        next_events = events_between(store, end, next_end, first_number=count)
        count += next_events.height
        both = pl.concat([events, next_events])
        reader.add(day, attribute(store.cards(day * DAY, end), both, reader.members), events, both)
        events = next_events
    return reader.finished(count)


class _Reader:
    """What one day hands on to the next."""

    def __init__(
        self, model: Model | None, first_day: int, experiments: Sequence[Experiment]
    ) -> None:
        config = model.config if model else Config()
        catalogue = model.recommender.catalogue if model else Catalogue.empty()
        self.members = group_members(catalogue)
        self._labeller = Labeller(config, catalogue)
        self._idle = int(config.data.session_minutes * 60e6)
        self._first_day = first_day
        self._trials = [Trial(each) for each in experiments]
        self._days: dict[int, Counted] = {}
        self._card_count = 0
        # Of the latest days only.
        self._clicks: dict[int, pl.DataFrame] = {}
        self._attributed: dict[int, pl.DataFrame] = {}
        self._predictions: dict[int, pl.DataFrame] = {}
        # These are few, and wait until every cancellation is known.
        self._deals: list[pl.DataFrame] = []
        self._credits: list[pl.DataFrame] = []
        self._goals: list[pl.DataFrame] = []

    def add(self, day: int, shown: Shown | None, events: pl.DataFrame, ahead: pl.DataFrame) -> None:
        """`events` are the day's, and `ahead` has the next day's too."""
        deals = events.filter(pl.col("action").is_in(["book", "cancel"]))
        self._deals.append(deals.select("user", "item", "action", "time", "person", "event"))
        period = Period()
        if shown:
            cards = with_visits(shown.cards, ahead, self._idle)
            self._card_count += cards.height + shown.predictions.height
            for trial in self._trials:
                trial.add(cards)
            self._clicks[day] = shown.clicks
            self._attributed[day] = shown.attributed
            self._predictions[day] = shown.predictions
            if day >= self._first_day:
                period = tallied(shown._replace(cards=cards.filter("seen")), cards)
        self._clicks.pop(day - 2 - BOOKING_WINDOW // DAY, None)
        self._attributed.pop(day - 2, None)
        self._predictions.pop(day - 2, None)
        if day < self._first_day:
            return

        if self._clicks:
            clicks = pl.concat(self._clicks.values())
            self._credits.append(credited(deals.filter(action="book"), clicks, self.members))
        strays = events.filter(IS_CLICK)
        for known in self._attributed.values():
            strays = strays.join(known, "event", "anti")
        period.unattributed_clicks = strays.height
        figures = Day(**asdict(period), day=day_name(day), intent=self._intent(day, events))
        if shown or strays.height or figures.intent:
            first_card = shown.first if shown else None
            self._days[day] = Counted(figures, first_card, events.select(pl.min("time")).item())

    def _intent(self, day: int, events: pl.DataFrame) -> Intent | None:
        goals = self._labeller.goals(events)
        ranked = judged(goals, list(self._predictions.values()))
        self._goals.append(ranked.select("event", "item", "time", "rank"))
        if day in self._predictions and self._predictions[day].height:
            return predicted(self._predictions[day])
        return Intent() if goals.height else None

    def finished(self, event_count: int) -> Swept:
        deals = paired(pl.concat(self._deals))
        cancelled = deals.filter("paired", action="book")
        outcomes = defaultdict[int, Outcomes](Outcomes)
        for part in self._credits:
            standing = part.join(cancelled, "event", "anti").sort("event")
            rows = standing.select("day", "surface", "experiment", "arm", "sources").iter_rows()
            for receipt, (day, *whose) in zip(receipts(standing), rows, strict=True):
                outcomes[day].credits.append(Credit(receipt, *whose))
        for part in self._goals:
            standing = part.join(cancelled, "event", "anti").sort("event")
            rows = standing.select("time", "rank").iter_rows()
            for receipt, (time, rank) in zip(receipts(standing), rows, strict=True):
                outcomes[time // DAY].goals.append(Goal(receipt, rank))
        unpaired = deals.filter(paired=False)
        return Swept(
            self._days,
            {day: outcomes[day] for day in self._days},
            [trial.result(unpaired.filter(action="book")) for trial in self._trials],
            unpaired.filter(action="cancel")["user"].unique().to_list(),
            self._card_count + event_count,
        )
