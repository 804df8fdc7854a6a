"""The figures that `read_stats` gives. docs/experiments.md defines each.

A rate is a fraction, or None where nothing was counted. Times are microseconds since 1970, and
days are ISO dates, both in UTC.
"""

from typing import Literal

from msgspec import Struct, field

from maylike.evaluation.online import Finding, WeightedClicks
from maylike.live.experiments import Experiment, Metric
from maylike.store.contract import Surface

RULE_PREFIX = "rule:"
COUNTS = (
    "cards", "clicked_cards", "entries", "clicked_entries", "users", "visits", "bounces",
    "bookings",
)  # fmt: skip


def _rate(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


class Rates(Struct, kw_only=True):
    """The rates are always worked out from the counts."""

    cards: int = 0
    clicked_cards: int = 0
    entries: int = 0
    clicked_entries: int = 0
    # Outside an experiment's result, a user counts once on each day.
    users: int = 0
    visits: int = 0
    bounces: int = 0
    bookings: int = 0
    click_through: float | None = None
    entry_click_through: float | None = None
    bounce: float | None = None
    conversion: float | None = None

    def __post_init__(self) -> None:
        self.click_through = _rate(self.clicked_cards, self.cards)
        self.entry_click_through = _rate(self.clicked_entries, self.entries)
        self.bounce = _rate(self.bounces, self.visits)
        self.conversion = _rate(self.bookings, self.users)


class SurfaceRates(Rates, kw_only=True):
    surface: Surface
    # Above `cards` where the app says which were seen.
    returned: int = 0


class ArmRates(Rates, kw_only=True):
    surface: Surface
    experiment: str
    arm: str


class Interval(Struct):
    value: float
    low: float
    high: float


class SourceRates(Rates, kw_only=True):
    """The entries that an expert gave the reason for, or that a rule backed."""

    surface: Surface
    # An expert's name, or "rule:" and a rule's id.
    source: str
    # The surface's cards but for a static arm's, and those for which it had something to offer.
    surface_cards: int = 0
    triggered: int = 0
    # The entries that exploration inserted for it.
    explored: int = 0
    clicked_explored: int = 0
    weighted: WeightedClicks | None = None
    kind: Literal["expert", "rule"] = "expert"
    trigger_rate: float | None = None
    explored_rate: float | None = None
    unbiased_rate: Interval | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.kind = "rule" if self.source.startswith(RULE_PREFIX) else "expert"
        self.trigger_rate = _rate(self.triggered, self.surface_cards)
        self.explored_rate = _rate(self.clicked_explored, self.explored)
        if self.weighted:
            self.unbiased_rate = Interval(*self.weighted.estimate())


class Intent(Struct, kw_only=True):
    predictions: int = 0
    # How many users were last given each label as their likeliest. The rarest share the name "".
    labels: dict[str, int] = {}
    # Goal events with a label; those that followed a prediction; those that it got right.
    goals: int = 0
    predicted: int = 0
    right: int = 0
    right_in_three: int = 0
    accuracy: float | None = None
    accuracy_in_three: float | None = None
    # The share of `labels` that would have to change to match the week before.
    drift: float | None = None

    def __post_init__(self) -> None:
        self.accuracy = _rate(self.right, self.predicted)
        self.accuracy_in_three = _rate(self.right_in_three, self.predicted)


class Period(Struct, kw_only=True):
    total: Rates = field(default_factory=Rates)
    surfaces: list[SurfaceRates] = []
    arms: list[ArmRates] = []
    sources: list[SourceRates] = []
    unattributed_clicks: int = 0


class Day(Period, kw_only=True):
    day: str
    intent: Intent | None = None


class Effect(Struct, kw_only=True):
    """One metric of an arm against the control's. Each interval is None until it can be trusted."""

    finding: Finding
    difference: Interval | None = None
    lift: Interval | None = None


class ArmResult(Rates, kw_only=True):
    arm: str
    # Each rate's standard error times the root of the users: what `planned_users` takes.
    spreads: dict[Metric, float] = {}
    # The control has none.
    effects: dict[Metric, Effect] = {}


class ExperimentResult(Struct, kw_only=True):
    experiment: Experiment
    # Both are about the primary metric.
    finding: Finding
    verdict: str
    arms: list[ArmResult]
    users: int = 0
    # Those who saw more than one arm, as after a merge. They count for the first.
    crossed_users: int = 0
    split_chance: float | None = None
    # The time of the earliest card that the store still had.
    first_card: int | None = None
    as_of: int | None = None
    frozen: bool = False


class Stats(Struct, kw_only=True):
    """`period` sums `days`, which run from the oldest with no gaps. Experiments are whole."""

    as_of: int | None
    period: Period
    days: list[Day]
    experiments: list[ExperimentResult]
