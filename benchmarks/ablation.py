"""Changes one ingredient of the embedding at a time, and measures on the log's last fifth."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from cold_start import successors
from contest import print_table
from neighbours import hit_rate

import maylike
from maylike.config import read_config
from maylike.data.encoding import with_items_of
from maylike.evaluation.bookings import booked_rank
from maylike.reading.events import read_events

K, SEEDS = 10, 3
CHANGES = {
    "Defaults": {},
    "No booking as context": {"booking_weight": 0},
    "No skipped negatives": {"skipped": 0},
    "No action weights": {"weighted": False},
    "No attributes": {"attributes": False},
    "No output vectors added": {"add_outputs": False},
    "No evidence coordinate": {"evidence": 0},
    "No L2": {"l2": 0},
    "With 40% same-market negatives": {"market_share": 0.4},
    "With a dwell filter of 3 s": {"min_dwell": 3},
    "With a limit of 30 clicks a day": {"max_daily_clicks": 30},
    "With a window of 30 minutes": {"minutes": 30},
    "With a minimum count of 10": {"min_count": 10},
    "The `homestay` preset": {"preset": "homestay"},
}


def measure(path: str, items: str | None, data: dict[str, object]) -> Iterator[tuple[str, ...]]:
    events = read_events(path, read_config(data=data).data)
    cut = int(0.8 * len(events.table))
    earlier, pairs = replace(events, table=events.table[:cut]), successors(events.table[cut:])
    for name, change in CHANGES.items():
        figures = []
        for seed in range(SEEDS):
            model = maylike.embed(earlier, items, seed=seed, threads=1, data=data, **change)
            demands = with_items_of(events.table, model.recommender.catalogue.demands)
            log, _ = model.encoder.encode(events, demands)
            booked = booked_rank(model.recommender, log, log.rows >= cut)
            figures.append((hit_rate(pairs, model.similar_batch(k=K)), booked.mean_rank))
        (rate, rank), errors = (
            np.mean(figures, axis=0),
            np.std(figures, axis=0) / np.sqrt(SEEDS - 1),
        )
        yield name, f"{rate:.3f} ±{2 * errors[0]:.3f}", f"{rank:.2f} ±{2 * errors[1]:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events")
    parser.add_argument("--items")
    parser.add_argument("--booking", metavar="ACTION", help="an action that stands for a booking")
    given = parser.parse_args()
    data = {"actions": {given.booking: "book"}} if given.booking else {}
    header = "", f"Next item, hit rate@{K}", "Booked listing's rank"
    print_table(header, measure(given.events, given.items, data))


if __name__ == "__main__":
    main()
