"""What rules add to a request, on a simulated catalogue of 100,000 items."""

import random
import statistics
import tomllib
from itertools import count, islice

from contest import print_table, timed

import maylike
from maylike.rules.schema import TRAVEL_PACK
from maylike.simulate import travel

REQUESTS = 600


def rules(wanted: int, cities: list[str]) -> dict[str, object]:
    """The pack, then copies with their own price limits, of which most are for one home city."""
    pack = tomllib.loads(TRAVEL_PACK.read_text(encoding="utf-8"))["rule"]

    def copy(rule: dict, number: int) -> dict:
        target, when = rule["target"], rule.get("when", {})
        if number and "type" not in target:
            target = target | {"item": f"({target['item']}) and price < {300 + 50 * number}"}
        if number % 4:
            when = when | {"context": {"home": cities[number % len(cities)]}}
        return rule | {"id": f"{rule['id']}.{number}", "target": target, "when": when}

    return {"rule": list(islice((copy(rule, n) for n in count() for rule in pack), wanted))}


def main() -> None:
    market = travel(100_000, items=100_000)
    plain = maylike.train(
        market.events, market.items, ranker={"requests": 8000}, leave_out=["embedding"]
    )
    cities = market.events["home"].value_counts(sort=True)["home"].to_list()
    histories = [
        each.to_dicts() for each in market.events.drop("shown").partition_by("user")[:REQUESTS]
    ]
    built = {size: timed(plain.with_rules, rules(size, cities)) for size in (120, 1000)}
    models = {0: plain} | {size: model for size, (model, _) in built.items()}
    # Interleaved against the machine's drift, and shuffled, as a history's first asker finds the
    # processor's caches cold.
    order = random.Random(0)
    times = [
        {size: timed(models[size].recommend, each)[1] for size in order.sample([*models], 3)}
        for each in histories
    ]
    medians = {size: 1000 * statistics.median(row[size] for row in times) for size in models}
    rows = (
        (size, seconds, medians[size], medians[size] - medians[0])
        for size, (_, seconds) in built.items()
    )
    print_table(("Rules", "Compiling, s", "Median request, ms", "Added, ms"), rows)


if __name__ == "__main__":
    main()
