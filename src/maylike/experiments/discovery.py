"""Two rules are launched with far too little confidence. Does the card find the good one?

They were picked on marketplace 100, which is not reported. The field was the travel pack, and a
rule for travellers for each type and tag of attraction. Of those that fire on a tenth of the
visits, and of whose targets a card with no rules shows under a quarter, these have the highest and
the lowest true chance of a click.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from maylike.experiments.loop import EXPLORE, LAST_DAY, RETRAIN_EVERY, Stage, travel_pack
from maylike.model import Model
from maylike.simulate import World

TIMID = 0.001
NEWCOMERS: dict[str, dict[str, Any]] = {
    "Good": {
        "id": "visitor-walking-tours",
        "reason": "See the city on foot",
        "target": {"item": "type = 'walking tour'", "market": "city"},
    },
    "Bad": {
        "id": "visitor-flight-home",
        "reason": "Flights home",
        "target": {"type": "group", "item": "kind = 'flight'", "market": "home"},
    },
}
# A rule is inserted on about one card in fifty, and it takes ten clicks or so to tell its worth.
TRAFFIC = 4


def discoveries(stage: Stage, model: Model) -> Iterator[tuple[str, tuple[float, ...]]]:
    """For each newcomer: its true rate, its last confidence, and what it adds to 100 last cards.

    What it adds, in entries and in expected clicks, is measured by taking it away again.
    """
    market = stage.world.marketplace
    # The same seed and number of items give the same catalogue, so the model suits this crowd too.
    crowd = World.draw(TRAFFIC * len(market.events), stage.seed, items=len(market.items))
    busy = Stage(crowd, stage.seed, only_away=True)
    rules = {rule["id"]: rule for rule in travel_pack()}
    for rule in NEWCOMERS.values():
        rules[rule["id"]] = rule | {"confidence": TIMID, "when": {"resident": False}}
    visits = busy.visits(LAST_DAY - RETRAIN_EVERY, LAST_DAY)

    def served(learned: Model, without: str = "") -> pl.DataFrame:
        kept = [rule for name, rule in rules.items() if name != without]
        return busy.serve(learned.with_rules({"rule": kept}), visits, 0, np.random.default_rng(0))

    launched = model.with_rules({"rule": [*rules.values()]})
    found = {}
    for explore in (0, EXPLORE):
        _, learned = busy.run(launched, explore, LAST_DAY - RETRAIN_EVERY)
        cards = served(learned)
        targets = busy.targets(learned, visits)
        for name, rule in NEWCOMERS.items():
            own = targets.filter(rule=rule["id"])
            otherwise = served(learned, without=rule["id"])
            entries = _count_of(own, cards) - _count_of(own, otherwise)
            clicks = float(cards["true_chance"].sum()) - float(otherwise["true_chance"].sum())
            known = own.select(pl.mean("truth"), pl.max("confidence")).row(0)
            found[name, explore] = np.append(known, 100 * np.array([entries, clicks]) / len(visits))
    for name in NEWCOMERS:
        off = found[name, 0]
        on = found[name, EXPLORE]
        for label, values in (("off", off), ("on", on), ("on less off", on - off)):
            yield f"{name}, {label}", tuple(values.tolist())


def _count_of(targets: pl.DataFrame, cards: pl.DataFrame) -> int:
    return len(cards.join(targets, ["visit", "type", "item"], "semi"))
