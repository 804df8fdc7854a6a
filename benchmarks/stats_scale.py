"""The cost of digesting a store of simulated cards, and of reading its figures."""

import argparse
import resource
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from maylike.live.attribution import DAY
from maylike.live.experiments import Arm, Experiment, start_experiment
from maylike.live.stats import digest, read_stats
from maylike.reading.records import LiveEvent, Record
from maylike.store import Store, open_store
from maylike.store.contract import Card, Entry

START = 20_454 * DAY
RULES, EXPERTS, ITEMS, SLOTS, BATCH = 120, 10, 100_000, 10, 5000


def entry(item: int) -> Entry:
    if item % 4:
        return Entry(f"i{item}", 1.0, f"expert{item % EXPERTS}")
    rule = str(item // 4 % RULES)
    return Entry(
        f"i{item}", 1.0, f"rule:{rule}", rules=[rule], rule_chances=[0.1], rule_targets=[3]
    )


def fill(store: Store, count: int, days: int) -> None:
    """One card in six is clicked, and one click in ten is booked. The arms are alike."""
    random = np.random.default_rng(0)
    entries = list(map(entry, range(ITEMS)))
    test = start_experiment(store, Experiment(name="same", arms=(Arm("a"), Arm("b"))), START)
    for first in range(0, count, BATCH):
        cards, events = [], []
        for number in range(first, min(first + BATCH, count)):
            user, request = f"u{random.integers(count // 4)}", f"r{number}"
            when = START + number * days * DAY // count
            shown = [entries[each] for each in random.integers(ITEMS, size=SLOTS)]
            arm = test.arm_for(user).name
            cards.append(Card(request, user, when, "card", "v1", test.name, arm, shown, True))
            if random.random() < 1 / 6:
                click = Record(user, shown[0].item, "click", when + 10**7)
                events.append(LiveEvent(click, request=request))
                if random.random() < 0.1:
                    events.append(LiveEvent(click._replace(action="book", time=when + DAY // 2)))
        store.log(cards, store.revision())
        store.append(events)


def timed(name: str, work: Callable[[], object]) -> None:
    before = time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{name}: {time.process_time() - before:.3f} s of CPU, {peak:,.0f} MB at most", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="Filled if it does not exist.")
    parser.add_argument("--cards", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=30)
    given = parser.parse_args()
    is_new, now = not given.store.exists(), START + given.days * DAY - 10**9
    with open_store(given.store) as store:
        if is_new:
            timed("Filling", lambda: fill(store, given.cards, given.days))
        timed("A whole digest", lambda: digest(store, None, now, thorough=True))
        timed("A minute later", lambda: digest(store, None, now + 60 * 10**6))
        timed("Reading", lambda: read_stats(store, given.days))


if __name__ == "__main__":
    main()
