"""How rules do: on a log before they are launched, and on the card afterwards."""

import math

import numpy as np
import polars as pl

from maylike.data.bots import people_in
from maylike.data.encoding import with_items_of
from maylike.data.engines import shards_of
from maylike.data.joining import sampled
from maylike.errors import InputError
from maylike.evaluation.metrics import Estimate, Z
from maylike.evaluation.offpolicy import weighted_rate
from maylike.kernels.ragged import Ragged, ranges
from maylike.kernels.threads import in_parallel, spans
from maylike.model import Model
from maylike.reading.events import Events
from maylike.reading.files import Source
from maylike.recommender import BATCH
from maylike.training.impressions import CardSource, attention, read_impressions
from maylike.training.replay import Replay

REQUESTS = 30_000
# A target is a hit if it, or a member of it, is among this many of the user's next events.
NEXT_EVENTS = 5
ALL_RULES = "(all rules)"


def try_rules(model: Model, events: Source | Events) -> pl.DataFrame:
    """Replay a log: how often each of a model's rules is set off, finds a target, and is right."""
    recommender, people = model.recommender, people_in(shards_of(events, model.config))
    table = Events(pl.concat(sampled(people.tables, model.config)))
    catalogue, rules = recommender.catalogue, recommender.rulebook.rules
    log, _ = model.encoder.encode(table, with_items_of(table.table, catalogue.demands))
    replay = Replay.sample(
        log, log.shows_interest, REQUESTS, np.random.default_rng(model.config.seed)
    )
    if not (len(replay) and rules):
        raise InputError("There is nothing to try: it takes rules, and events that show interest.")
    policy, groups = model.policy({"types": ["item", "query", "group"]}), catalogue.groups_in(log)

    def trial(span: slice) -> tuple[np.ndarray, pl.DataFrame]:
        part = replay[span]
        firings = recommender.fire(recommender.eligibility(part.queries(), policy), 2**31)
        assert firings is not None
        offsets, coming = ranges(
            part.events, np.minimum(part.events + NEXT_EVENTS, log.offsets[part.owners + 1])
        )
        wanted = [
            Ragged.of(np.diff(offsets), each[coming]).where(log.shows_interest[coming])
            for each in (log.demands, groups)
        ]
        columns = {
            "request": span.start + firings.lists.owners,
            "rule": firings.rules,
            "target": firings.lists.keys,
            "cause": firings.causes,
        }
        return firings.triggered.sum(axis=0), pl.DataFrame(
            columns | {"hit": wanted[0].joined(wanted[1]).holds(firings.lists)}
        )

    triggered, fired = zip(
        *in_parallel(trial, spans(len(replay), BATCH), model.config.threads), strict=True
    )
    cards = (
        pl.concat(fired)
        .group_by("rule", "request", maintain_order=True)
        .agg(pl.col("hit").any(), pl.first("target", "cause"))
    )
    found = (
        cards.group_by("rule")
        .agg(pl.len(), pl.mean("hit"), pl.first("target", "cause"))
        .rows_by_key("rule", unique=True)
    )
    rows = []
    for number, (rule, count) in enumerate(zip(rules, np.sum(triggered, axis=0), strict=True)):
        answered, hits, target, cause = found.get(number, (0, None, None, None))
        sample = (
            answered
            and f"{catalogue.titles[target]}: {recommender.rulebook.explain(number, cause)}"
        )
        rows.append((rule.id, count / len(replay), answered, hits, sample or None))
    schema = {
        "rule": pl.String,
        "trigger_rate": pl.Float64,
        "requests_answered": pl.Int64,
        "hit_rate": pl.Float64,
        "sample": pl.String,
    }
    return pl.DataFrame(rows, schema, orient="row")


def rule_report(model: Model, cards: CardSource, events: Source | None = None) -> pl.DataFrame:
    """Each rule's impressions, its click rate as seen, and that rate freed of the ranker's choices.

    The unbiased rate is what any one of its targets would get in a random slot, wherever the rule
    fires. It leaves out cards without exploration, and those where a cap blocked a target.
    """
    shown = read_impressions(model, cards, events)
    shown = shown.drop("signals").with_columns(looks=attention(shown), steeper=attention(shown, Z))
    backed = shown.filter(pl.col("rules").list.len() > 0).explode("rules", "rule_targets")
    rows = []
    by_rule = backed.sort("rules").partition_by("rules", as_dict=True)
    for (rule,), own in (by_rule | {(ALL_RULES,): backed} if by_rule else {}).items():
        fair = own.filter("open")
        unbiased = _unbiased_rate(fair) if len(fair) else (None,) * 3
        explored = (own["explorer"] == "rule:" + own["rules"]).sum()
        rows.append((rule, len(own), explored, own["clicked"].mean(), *unbiased))
    counts, rates = (
        dict.fromkeys(("impressions", "explored"), pl.Int64),
        dict.fromkeys(("click_rate", "unbiased_rate", "low", "high"), pl.Float64),
    )
    return pl.DataFrame(rows, {"rule": pl.String} | counts | rates, orient="row")


def _unbiased_rate(entries: pl.DataFrame) -> Estimate:
    """Its interval also holds the doubt about attention, which matters for a rule on top."""
    weights = 1 / (entries["inclusion"] * entries["rule_targets"])
    # An entry that several rules back is still one draw.
    draws = (
        entries.with_columns(weight=weights)
        .group_by("request", "rank", maintain_order=True)
        .agg(pl.sum("weight"), pl.first("clicked", "user", "looks", "steeper"))
    )
    columns = draws["weight"], draws["clicked"], draws["user"].rank("dense")
    rate, low, high = weighted_rate(*columns, draws["looks"])
    shift = weighted_rate(*columns, draws["steeper"]).value - rate
    return Estimate(
        rate,
        max(rate - math.hypot(rate - low, shift), 0),
        min(rate + math.hypot(high - rate, shift), 1),
    )
