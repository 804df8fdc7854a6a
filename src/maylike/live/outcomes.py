"""What came of a day's cards later on: bookings, and goals that prove predictions right or wrong.

Each is kept under a receipt, so that a cancellation can take it out of a day that has settled.
"""

from collections import Counter
from collections.abc import Collection

import msgspec
from msgspec import Struct

from maylike.live.figures import Day
from maylike.store.contract import Surface


class Credit(Struct, array_like=True):
    """A booking, and the card and the sources that it is attributed to."""

    receipt: str
    surface: Surface
    experiment: str | None
    arm: str | None
    sources: list[str] | None


class Goal(Struct, array_like=True):
    """`rank` is its label's in the prediction before it: 0 below the third, None with none."""

    receipt: str
    rank: int | None


class Outcomes(Struct):
    credits: list[Credit] = []
    goals: list[Goal] = []

    def without(self, receipts: Collection[str]) -> Outcomes:
        return Outcomes(
            [each for each in self.credits if each.receipt not in receipts],
            [each for each in self.goals if each.receipt not in receipts],
        )


def with_outcomes(day: Day, outcomes: Outcomes) -> Day:
    """The day with these outcomes in place of any that it had."""
    counts = Counter[tuple[str | None, ...]]()
    for credit in outcomes.credits:
        counts[credit.surface,] += 1
        counts[credit.surface, credit.experiment, credit.arm] += 1
        counts.update((credit.surface, source) for source in credit.sources or ())
    fields = msgspec.to_builtins(day)
    fields["total"]["bookings"] = len(outcomes.credits)
    for row in (*fields["surfaces"], *fields["arms"], *fields["sources"]):
        key = (row[name] for name in ("surface", "experiment", "arm", "source") if name in row)
        row["bookings"] = counts[tuple(key)]
    if fields["intent"]:
        ranks = [goal.rank for goal in outcomes.goals if goal.rank is not None]
        fields["intent"] |= {
            "goals": len(outcomes.goals),
            "predicted": len(ranks),
            "right": ranks.count(1),
            "right_in_three": len(ranks) - ranks.count(0),
        }
    return msgspec.convert(fields, Day)
