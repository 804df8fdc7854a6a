"""The closed loop's questions, each answered over several marketplaces."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from scipy.stats import t as student

from maylike.evaluation.metrics import Z
from maylike.evaluation.rules import ALL_RULES, rule_report
from maylike.experiments.loop import LAST_DAY, LAUNCH, RETRAIN_EVERY, SLOTS, TYPES, Stage, rates
from maylike.model import Model
from maylike.progress import Progress
from maylike.rules.schema import TRAVEL_PACK
from maylike.simulate import World
from maylike.training.clicks import learn
from maylike.training.learners import KINDS

EXPLORE, JUDGED_IMPRESSIONS = 0.2, 100
# These rules meet a need that the history does not show. They are launched with too little
# confidence to be displayed on their own merits.
NEWCOMERS, TIMID = ("flight-home", "visitor-flight-home"), 0.001
# The pack is narrowed by device, and then by hour of day too, to make more rules.
NARROWINGS: tuple[list[dict[str, Any]], ...] = (
    [{}],
    [{"context": {"device": each}} for each in ("android", "ios", "desktop")],
    [
        {"context": {"device": each}, "hours": [hour, hour + 6]}
        for each in ("android", "ios", "desktop")
        for hour in range(0, 24, 6)
    ],
)
TREES = [{"trees": trees, "leaves": leaves} for trees, leaves in ((60, 4), (60, 12), (200, 8))]

Finding: TypeAlias = tuple[str, str, tuple[float, ...]]
_HEADERS = {
    "Cards": ("ranker, exploration", "click-through", "per entry", "bounce", "× hot words"),
    "Good new rules, in the last ten days": ("exploration", "shown on merit", "clicks"),
    "Rules' click rates": ("estimate", "mean", "true mean", "intervals that cover"),
    "Click-through as the rules grow": ("rules", "RankBoost", "tuned LambdaMART"),
}


def tables(
    seeds: int, events: int, progress: Progress
) -> list[tuple[str, tuple[str, ...], list[tuple[str, ...]]]]:
    """Titles, headers and rows. A cell is a mean over the seeds, with its 95% interval."""
    found: dict[str, dict[str, list[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        report = partial(progress, f"Marketplace {seed + 1} of {seeds}")
        report(0)
        for done, (title, row, values) in enumerate(
            _findings(Stage(World.draw(events, seed), seed)), 1
        ):
            found[title][row].append(values)
            report(done / 16)
    return [
        (
            title,
            header,
            [
                (row, *map(_interval, zip(*values, strict=True)))
                for row, values in found[title].items()
            ],
        )
        for title, header in _HEADERS.items()
    ]


def _interval(values: tuple[float, ...]) -> str:
    spread = student.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.3f} ±{spread:.3f}"


def _findings(stage: Stage) -> Iterator[Finding]:
    cards, newcomer, estimates, growth = _HEADERS
    pack = tomllib.loads(TRAVEL_PACK.read_text(encoding="utf-8"))["rule"]
    launched = {
        "rule": [rule | {"confidence": TIMID} if rule["id"] in NEWCOMERS else rule for rule in pack]
    }
    baseline = rates(stage.hot_words())
    yield cards, "Hot words", (*baseline, 1)
    for kind in reversed(KINDS):
        model = stage.trained(kind)
        for explore, label in ((0, "off"), (EXPLORE, "on")):
            shown, _ = stage.run(model.with_rules(launched), explore)
            found = rates(shown)
            yield cards, f"{kind}, {label}", (*found, found[0] / baseline[0])
            if kind == KINDS[0]:
                last = shown.filter(
                    pl.col("day") >= LAST_DAY - RETRAIN_EVERY, pl.col("explorer").is_null()
                )
                own = last.filter(
                    pl.col("rules").list.set_intersection(list(NEWCOMERS)).list.len() > 0
                )
                yield newcomer, label, (len(own), int(own["clicked"].sum()))
    for row, values in _estimates(stage, model.with_rules(launched), shown):
        yield estimates, row, values
    for narrowings in NARROWINGS:
        rules = [
            rule | {"id": f"{rule['id']}.{n}", "when": each | rule.get("when", {})}
            for rule in pack
            for n, each in enumerate(narrowings)
        ]
        yield growth, str(len(rules)), _duel(stage, model.with_rules({"rule": rules}))


def _estimates(
    stage: Stage, model: Model, shown: pl.DataFrame
) -> Iterator[tuple[str, tuple[float, ...]]]:
    """The truth is the simulator's own chance, for every target of every firing in every slot."""
    recommender, visits = model.recommender, stage.visits(LAUNCH, LAST_DAY)
    queries = model.batch(stage.events, visits.drop("visit", "day")).queries(np.arange(len(visits)))
    fired = recommender.fire(
        recommender.eligibility(queries, model.policy({"types": TYPES})), 2**31
    )
    assert fired is not None
    catalogue, names = (
        recommender.catalogue,
        pl.Series([rule.id for rule in recommender.rulebook.rules]),
    )
    targets = pl.DataFrame({"item": catalogue.ids, "type": catalogue.type_names})[fired.lists.keys]
    targets = targets.with_columns(visits["visit"][fired.lists.owners], rule=names[fired.rules])
    slots = targets.join(pl.DataFrame({"rank": range(1, SLOTS + 1)}), how="cross")
    by_visit = (
        slots.with_columns(truth=stage.world.chances(slots))
        .group_by("rule", "visit")
        .agg(pl.mean("truth"))
    )
    everything = by_visit.with_columns(rule=pl.lit(ALL_RULES))
    truths = pl.concat([by_visit, everything]).group_by("rule").agg(pl.mean("truth"))
    report = (
        rule_report(model, shown)
        .join(truths, "rule")
        .filter(pl.col("impressions") >= JUDGED_IMPRESSIONS)
    )

    seen, truth, is_all = pl.col("click_rate"), pl.col("truth"), pl.col("rule") == ALL_RULES
    margin = Z * (seen * (1 - seen) / pl.col("impressions")).sqrt()
    for scope, rows in (
        ("All rules", report.filter(is_all)),
        ("Each rule", report.filter(~is_all)),
    ):
        for name, value, low, high in (
            ("weighted", pl.col("unbiased_rate"), pl.col("low"), pl.col("high")),
            ("unweighted", seen, seen - margin, seen + margin),
        ):
            covered = truth.is_between(low, high).mean().alias("covered")
            yield f"{scope}, {name}", rows.select(value.mean(), truth.mean(), covered).row(0)


def _duel(stage: Stage, model: Model) -> tuple[float, float]:
    """Both learn from 40 days of cards. The next ten tune LambdaMART, and the last ten judge."""
    random, judged = np.random.default_rng(stage.seed), LAST_DAY - RETRAIN_EVERY
    tuned = judged - RETRAIN_EVERY
    shown = stage.serve(model, stage.visits(tuned - 4 * RETRAIN_EVERY, tuned), EXPLORE, random)

    def click_through(ranker: Model, day: int) -> float:
        return rates(
            stage.serve(
                ranker, stage.visits(day, day + RETRAIN_EVERY), 0, np.random.default_rng(day)
            )
        )[0]

    forests = (learn(model, shown, ranker={"kind": "lambdamart", **each}) for each in TREES)
    best = max(forests, key=lambda forest: click_through(forest, tuned))
    return click_through(learn(model, shown, ranker="rankboost"), judged), click_through(
        best, judged
    )
