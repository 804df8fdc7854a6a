"""An experiment's result, from what each of its users did since they first saw an arm."""

from collections.abc import Sequence
from math import sqrt

import polars as pl

from maylike.evaluation.metrics import Estimate
from maylike.evaluation.online import Finding, Ratio, compare, split_chance
from maylike.live.experiments import Experiment, Metric
from maylike.live.figures import COUNTS, ArmResult, Effect, ExperimentResult, Interval
from maylike.live.tallies import TALLY

# A user with more cards weighs as one with this many, so that a bot cannot decide a test.
HEAVIEST_USER = 200
METRIC_NAMES: dict[Metric, str] = {
    "click_through": "click-through",
    "conversion": "conversion",
    "bounce": "bounce rate",
}
_SUMS = [name for name in TALLY if name != "users"]
_NOBODY = pl.DataFrame(
    schema={"person": pl.UInt64, "time": pl.Int64, "arm": pl.String, "crossed": pl.Boolean}
    | dict.fromkeys(_SUMS, pl.Int64)
)


class Trial:
    """Gathers an experiment's days into a row for each user.

    A user counts for the first arm that they saw, whatever they see after a merge. To leave such
    users out would favour the arm that makes fewer people sign in.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._end = experiment.stopped or 2**62
        self._users = _NOBODY

    def add(self, cards: pl.DataFrame) -> None:
        """The next day's cards, seen or not: whether one is seen may depend on the arm."""
        own = cards.filter(
            pl.col("person").is_not_null(),
            pl.col("time") <= self._end,
            pl.col("arm").is_in([arm.name for arm in self.experiment.arms]),
            experiment=self.experiment.name,
            surface=self.experiment.surface,
        )
        first = pl.first("time", "arm")
        crossed = pl.col("arm").n_unique() > 1
        day = own.sort("time", "card").group_by("person").agg(first, crossed=crossed, **TALLY)
        both = pl.concat([self._users, day.select(_NOBODY.columns)], how="vertical_relaxed")
        self._users = both.group_by("person").agg(
            first, (crossed | pl.col("crossed").any()).alias("crossed"), pl.sum(*_SUMS)
        )

    def result(self, bookings: pl.DataFrame) -> ExperimentResult:
        """All of a user's `bookings` count, since an arm that gets clicks gets attributions too."""
        experiment = self.experiment
        later = bookings.select("person", booked_at="time").join(self._users, "person")
        later = later.filter(pl.col("booked_at").is_between("time", self._end))
        users = self._users.join(later.group_by("person").len("bookings"), "person", "left")
        users = users.with_columns(pl.col("bookings").fill_null(0), users=1)
        groups = [users.filter(arm=arm.name) for arm in experiment.arms]
        arms = [
            ArmResult(arm=arm.name, **own.select(COUNTS).sum().row(0, named=True))
            for arm, own in zip(experiment.arms, groups, strict=True)
        ]
        shares = [arm.share for arm in experiment.arms]
        for metric in METRIC_NAMES:
            ratios = [_ratio(own, metric) for own in groups]
            for arm, ratio in zip(arms, ratios, strict=True):
                if ratio.users > 1:
                    arm.spreads[metric] = sqrt(ratio.variance * ratio.users)
            found = compare(
                ratios, shares, experiment.planned_users, lower_is_better=metric == "bounce"
            )
            for arm, each in zip(arms[1:], found, strict=True):
                arm.effects[metric] = Effect(
                    finding=each.finding,
                    difference=_interval(each.difference),
                    lift=_interval(each.lift),
                )
        finding = _overall([arm.effects[experiment.metric].finding for arm in arms[1:]])
        return ExperimentResult(
            experiment=experiment,
            finding=finding,
            verdict=_verdict(experiment, finding, arms),
            arms=arms,
            users=users.height,
            crossed_users=int(users["crossed"].sum()),
            split_chance=split_chance([arm.users for arm in arms], shares),
            first_card=users.select(pl.min("time")).item(),
        )


def before_any_user(experiment: Experiment) -> ExperimentResult:
    control, *others = experiment.arms
    effects = dict.fromkeys(METRIC_NAMES, Effect(finding="too_early"))
    arms = [
        ArmResult(arm=control.name),
        *(ArmResult(arm=each.name, effects=effects) for each in others),
    ]
    return ExperimentResult(
        experiment=experiment,
        finding="too_early",
        verdict=_verdict(experiment, "too_early", arms),
        arms=arms,
    )


def _ratio(users: pl.DataFrame, metric: Metric) -> Ratio:
    top, bottom = {
        "click_through": ("clicked_cards", "cards"),
        "conversion": ("bookings", "users"),
        "bounce": ("bounces", "visits"),
    }[metric]
    weights = (HEAVIEST_USER / users[bottom]).clip(upper_bound=1)
    return Ratio.of(users[top] * weights, users[bottom] * weights)


def _interval(estimate: Estimate | None) -> Interval | None:
    return None if estimate is None else Interval(*estimate)


def _overall(findings: Sequence[Finding]) -> Finding:
    in_order: tuple[Finding, ...] = ("mismatch", "better", "worse", "too_early", "no_difference")
    return min(findings, key=in_order.index)


def _verdict(experiment: Experiment, finding: Finding, arms: Sequence[ArmResult]) -> str:
    control, *others = arms
    metric = METRIC_NAMES[experiment.metric]
    if finding == "mismatch":
        split = ", ".join(f"{arm.users:,} in {arm.arm}" for arm in arms)
        return (
            f"No verdict: the split of users ({split}) is too far from the plan to be chance. "
            "Look for requests that fail, or go unlogged, in one arm."
        )
    users = sum(arm.users for arm in arms)
    if finding == "too_early":
        opening = "Stopped too early to tell" if experiment.stopped else "Too early to tell"
        if users >= experiment.planned_users:
            return f"{opening}: an arm has too few users, or too few of them differ in {metric}."
        return f"{opening}: {users:,} of the {experiment.planned_users:,} planned users have come."
    sentences = []
    for arm in others:
        effect = arm.effects[experiment.metric]
        if effect.finding in ("better", "worse"):
            sentences.append(f"{arm.arm} is {effect.finding} than {control.arm}: {metric}")
        elif effect.finding == "no_difference":
            sentences.append(f"No clear difference between {arm.arm} and {control.arm}: {metric}")
        else:
            continue
        sentences[-1] += f" {described(effect)}."
    return " ".join(sentences)


def described(effect: Effect) -> str:
    """The lift with its interval, or else the difference."""
    if lift := effect.lift:
        return f"{lift.value:+.1%} ({lift.low:+.1%} to {lift.high:+.1%})"
    if change := effect.difference:
        value, low, high = (100 * each for each in (change.value, change.low, change.high))
        return f"{value:+.2f} points ({low:+.2f} to {high:+.2f})"
    return effect.finding.replace("_", " ")
