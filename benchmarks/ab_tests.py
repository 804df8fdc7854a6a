"""False alarms and power of the A/B statistics, on simulated tests that are looked at daily.

Users arrive over the days and may come back. They differ in how often they do, in how many cards
they see, and in how often they click.
"""

import argparse
from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from maylike.evaluation.online import Ratio, compare
from maylike.live.experiments import planned_users

DAYS = 20
CLICK_RATE = 0.15
LIFT = 0.1


def looks(
    random: np.random.Generator, users: int, lifts: Sequence[float], shares: Sequence[float]
) -> Iterator[list[Ratio]]:
    """Each arm's click-through so far, at the end of each day."""
    arms = random.choice(len(shares), users, p=np.array(shares) / sum(shares))
    rates = random.beta(1, 1 / CLICK_RATE - 1, users) * (1 + np.array(lifts))[arms]
    appetites = random.lognormal(0, 1, users)
    loyalties = random.beta(0.5, 6, users)
    cards, clicks = np.zeros((2, users))
    members = [np.flatnonzero(arms == arm) for arm in range(len(shares))]
    for day in range(DAYS):
        known, come = users * day // DAYS, users * (day + 1) // DAYS
        returning = np.flatnonzero(random.random(known) < loyalties[:known])
        present = np.append(returning, np.arange(known, come))
        shown = 1 + random.poisson(appetites[present])
        cards[present] += shown
        clicks[present] += random.binomial(shown, np.minimum(rates[present], 1))
        so_far = (each[: each.searchsorted(come)] for each in members)
        yield [Ratio.of(clicks[each], cards[each]) for each in so_far]


def plan(random: np.random.Generator, shares: Sequence[float]) -> int:
    """From the rate and the spread of an earlier test, as a user would."""
    *_, (pilot,) = looks(random, 200_000, [0], [1])
    return planned_users(pilot.rate, LIFT, spread=sqrt(pilot.variance * pilot.users), shares=shares)


def share_found(
    random: np.random.Generator, tests: int, users: int, lift: float, shares: Sequence[float]
) -> tuple[float, float]:
    """The share of tests that ever give a verdict, and that do at the last look.

    The last arm has the lift. With one, only the verdict that this arm is better counts.
    """
    lifts = [0.0] * (len(shares) - 1) + [lift]
    ever = at_last = 0
    for _ in range(tests):
        found = []
        for arms in looks(random, users, lifts, shares):
            findings = [each.finding for each in compare(arms, shares, users)]
            found.append(
                findings[-1] == "better" if lift else bool({"better", "worse"} & {*findings})
            )
        ever += any(found)
        at_last += found[-1]
    return ever / tests, at_last / tests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=1000)
    tests = parser.parse_args().tests
    random = np.random.default_rng(0)
    print("| Split | Planned users | False alarms | Lift found | Found at the last look |")
    print("|---|---|---|---|---|")
    for shares in ((50, 50), (90, 10), (34, 33, 33)):
        users = plan(random, shares)
        alarms, _ = share_found(random, tests, users, 0, shares)
        ever, at_last = share_found(random, tests, users, LIFT, shares)
        split = " : ".join(map(str, shares))
        print(f"| {split} | {users:,} | {alarms:.1%} | {ever:.1%} | {at_last:.1%} |", flush=True)


if __name__ == "__main__":
    main()
