"""Re-orders shown lists by a sequence network, and by the mean of the last five clicks.

With no task folder, it simulates a travel site and asks about the clicks in its last fifth.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from contest import lists_by_user, print_table

import maylike
from maylike.data.demands import DemandType, demand_key
from maylike.data.encoding import with_items_of
from maylike.data.lists import Choices
from maylike.data.queries import Queries
from maylike.evaluation.metrics import gains, mean_over_users, target_ranks
from maylike.kernels.arrays import Int32s, Int64s
from maylike.kernels.ragged import Ragged
from maylike.reading.events import Events, read_events
from maylike.simulate import travel
from maylike.training.replay import Replay

MOST_CLICKS, LONGEST_LIST = 10_000, 100


class Clicks(NamedTuple):
    queries: Queries
    shown: Ragged
    targets: Int32s
    users: Int64s


def clicks_of_task(task: Path, model: maylike.Model) -> Clicks:
    batch = model.batch(task / "history.csv.gz", task / "requests.csv.gz")
    answers, requests = lists_by_user(task / "targets.csv.gz"), np.arange(len(batch.requests))
    keys = (demand_key(DemandType.ITEM, answers[user][0]) for user in batch.requests["user"])
    targets = batch.demands.encode_few(keys, {})
    return Clicks(batch.queries(requests), batch.candidates, targets, batch.histories)


def clicks_after(events: Events, cut: int, model: maylike.Model) -> Clicks:
    demands = with_items_of(events.table, model.recommender.catalogue.demands)
    log, _ = model.encoder.encode(events, demands)
    choices = Choices.of(log)
    later = (log.rows[choices.events] >= cut).nonzero()[0]
    choices = choices[np.sort(np.random.default_rng(0).permutation(later)[:MOST_CLICKS])]
    replay = Replay(log, choices.events)
    return Clicks(replay.queries(), choices.lists.distinct(), replay.targets, replay.owners)


def figures(clicks: Clicks, scored: Ragged) -> list[object]:
    """MRR for all clicks, and for those on an item that is new to a visitor with a history."""
    reciprocals = gains(*target_ranks(scored, clicks.targets), LONGEST_LIST)["mrr"]
    seen, ones = clicks.queries.seen, np.ones(len(clicks.targets), np.int64)
    is_novel = (seen.lengths > 0) & ~seen.holds(Ragged.of(ones, clicks.targets))
    return [
        mean_over_users(reciprocals[kept], np.unique(clicks.users[kept], return_inverse=True)[1])
        for kept in (ones > 0, is_novel)
    ]


def rows_for(model: maylike.Model, clicks: Clicks) -> Iterator[list[object]]:
    recommender, kind = model.recommender, model.config.sequence.kind
    queries, shown = clicks.queries, clicks.shown
    candidates = recommender.panel.judge(queries, shown)
    signals = recommender.list_signals(queries, candidates, recommender.reranker.exposure)
    columns = [*candidates.columns, *recommender.reranker.signals]

    def ordered_by(signal: str) -> Ragged:
        """Items on which it has no opinion come last, in the order shown."""
        values = signals[:, columns.index(signal)]
        return shown.with_values(np.where(np.isnan(values), -1000 - shown.ranks, values))

    ranked = recommender.rerank(queries, shown, LONGEST_LIST).lists
    if kind == "none":
        orders = {
            "The order shown": shown.with_values(-shown.ranks),
            "The mean of the last five clicks, alone": ordered_by("list.clicks_cosine"),
            "The list ranker, which reads that mean": ranked,
        }
    else:
        orders = {
            f"`{kind}`, alone": ordered_by("sequence.logit"),
            f"The list ranker, with `{kind}` too": ranked,
        }
    return ([name, *figures(clicks, scored)] for name, scored in orders.items())


def measure(task: Path | None, simulated: int) -> Iterator[list[object]]:
    if task:
        training, items = task / "train.csv.gz", next(task.glob("items.*"), None)
        clicks_for = partial(clicks_of_task, task)
    else:
        market, cut = travel(simulated), int(0.8 * simulated)
        events = read_events(market.events)
        training, items = replace(events, table=events.table[:cut]), market.items
        clicks_for = partial(clicks_after, events, cut)
    for kind in ("none", "attention", "lstm"):
        model = maylike.train(training, items, sequence=kind, threads=1)
        yield from rows_for(model, clicks_for(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, nargs="?", help="a folder whose requests have lists")
    parser.add_argument("--events", type=int, default=100_000, help="how many to simulate")
    given = parser.parse_args()
    header = given.task.name if given.task else "Simulated travel", "MRR", "MRR, new items"
    print_table(header, measure(given.task, given.events))


if __name__ == "__main__":
    main()
