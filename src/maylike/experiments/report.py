"""The closed loop's questions, each answered over several marketplaces."""

import multiprocessing
import signal
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t as student

from maylike.evaluation.metrics import Z
from maylike.evaluation.rules import ALL_RULES, rule_report
from maylike.experiments.discovery import discoveries
from maylike.experiments.loop import (
    EXPLORE,
    LAST_DAY,
    LAUNCH,
    RETRAIN_EVERY,
    Stage,
    rates,
    travel_pack,
)
from maylike.kernels.threads import thread_count
from maylike.model import Model
from maylike.progress import Progress
from maylike.simulate import World
from maylike.training.clicks import learn

# The default comes first.
KINDS = ("lambdamart", "rankboost", "bayes")
JUDGED_IMPRESSIONS = 100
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
TUNING_DAYS = 4

type Finding = tuple[str, str, tuple[float, ...]]
_HEADERS = {
    "Cards": ("ranker, exploration", "click-through", "per entry", "bounce", "× hot words"),
    "New rules, per 100 cards of the last ten days": (
        "rule, exploration", "true rate", "confidence", "entries added", "clicks added",
    ),
    "Rules' click rates": ("estimate", "mean", "true mean", "intervals that cover"),
    "Expected click-through as the rules grow": ("rules", "RankBoost", "tuned LambdaMART"),
}  # fmt: skip


def tables(
    seeds: int, events: int, progress: Progress
) -> list[tuple[str, tuple[str, ...], list[tuple[str, ...]]]]:
    """Titles, headers and rows. A cell is a mean over the seeds, with its 95% interval.

    Each core takes one marketplace and ranker at a time, so the figures do not depend on the cores.
    """
    found: dict[str, dict[str, list[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(list))
    tasks = [(kind, seed) for kind in KINDS for seed in range(seeds)]
    workers = min(thread_count(0), len(tasks))
    progress("Showing cards", 0)
    # Ctrl-C is for this process, which then ends the others.
    deaf = signal.SIGINT, signal.SIG_IGN
    with multiprocessing.get_context("spawn").Pool(workers, signal.signal, deaf) as pool:
        for done, findings in enumerate(pool.imap(partial(_worked, events), tasks), 1):
            for title, row, values in findings:
                found[title][row].append(values)
            progress("Showing cards", done / len(tasks))
    return [
        (title, header, [_row(name, values) for name, values in found[title].items()])
        for title, header in _HEADERS.items()
    ]


def _row(name: str, by_seed: list[tuple[float, ...]]) -> tuple[str, ...]:
    count = len(by_seed)
    spreads = student.ppf(0.975, count - 1) * np.std(by_seed, axis=0, ddof=1) / np.sqrt(count)
    cells = zip(np.mean(by_seed, axis=0), spreads, strict=True)
    return name, *(f"{mean:.3f} ±{spread:.3f}" for mean, spread in cells)


def _worked(events: int, task: tuple[str, int]) -> list[Finding]:
    kind, seed = task
    return list(_findings(Stage(World.draw(events, seed), seed), kind))


def _findings(stage: Stage, kind: str) -> Iterator[Finding]:
    """Every ranker's cards are compared. The other questions are put to the default one."""
    cards, newcomers, estimates, growth = _HEADERS
    is_default = kind == KINDS[0]
    baseline = rates(stage.hot_words())
    if is_default:
        yield cards, "Hot words", (*baseline, 1)
    model = stage.trained(kind).with_rules("travel")
    for explore, label in ((0, "off"), (EXPLORE, "on")):
        shown, _ = stage.run(model, explore, LAST_DAY)
        found = rates(shown)
        yield cards, f"{kind}, {label}", (*found, found[0] / baseline[0])
    if not is_default:
        return
    for row, values in _estimates(stage, model, shown):
        yield estimates, row, values
    for row, values in discoveries(stage, model):
        yield newcomers, row, values
    for narrowings in NARROWINGS:
        rules = [
            rule | {"id": f"{rule['id']}.{n}", "when": each | rule.get("when", {})}
            for rule in travel_pack()
            for n, each in enumerate(narrowings)
        ]
        yield growth, str(len(rules)), _duel(stage, model.with_rules({"rule": rules}))


def _estimates(
    stage: Stage, model: Model, shown: pl.DataFrame
) -> Iterator[tuple[str, tuple[float, ...]]]:
    """The truth is the simulator's own chance, for every target of every firing in every slot."""
    targets = stage.targets(model, stage.visits(LAUNCH, LAST_DAY))
    by_visit = targets.group_by("rule", "visit").agg(pl.mean("truth"))
    everything = by_visit.with_columns(rule=pl.lit(ALL_RULES))
    truths = pl.concat([by_visit, everything]).group_by("rule").agg(pl.mean("truth"))
    report = (
        rule_report(model, shown)
        .join(truths, "rule")
        .filter(pl.col("impressions") >= JUDGED_IMPRESSIONS)
    )

    seen = pl.col("click_rate")
    truth = pl.col("truth")
    is_all = pl.col("rule") == ALL_RULES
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
    """Both learn from 40 days of cards. The next few tune LambdaMART, and the last ten judge.

    True chances stand in for clicks, whose noise is far larger than the gap between the two.
    """
    random = np.random.default_rng(stage.seed)
    tuned = LAUNCH + 4 * RETRAIN_EVERY
    shown = stage.serve(model, stage.visits(LAUNCH, tuned), EXPLORE, random)

    def click_through(visits: pl.DataFrame, learned: Model) -> float:
        cards = stage.serve(learned, visits, 0, random)
        missed = cards.group_by("visit").agg((1 - pl.col("true_chance")).product().alias("chance"))
        return 1 - float(missed["chance"].to_numpy().mean())

    forests = (learn(model, shown, ranker={"kind": "lambdamart", **each}) for each in TREES)
    best = max(forests, key=partial(click_through, stage.visits(tuned, tuned + TUNING_DAYS)))
    judged = stage.visits(LAST_DAY - RETRAIN_EVERY, LAST_DAY)
    boosted = learn(model, shown, ranker="rankboost")
    return click_through(judged, boosted), click_through(judged, best)
