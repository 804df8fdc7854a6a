"""What each chart shows, as plain data for the page's script to draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maylike.evaluation.metrics import MODEL, Estimate
from maylike.evaluation.sitting import Sitting
from maylike.evaluation.slices import Slice, bands_of
from maylike.model import Model

# A `kind` that assets/report.js knows, `labels`, and `series` that each have a value for each.
type Chart = dict[str, Any]

MOST_COLUMNS = 120


def activity(sitting: Sitting) -> Chart | None:
    """Events over time, on each side of the cut. None with no times, or within one day."""
    days, later = np.array([*sitting.tallies.days]).T
    events = np.array([*sitting.tallies.days.values()])
    if not np.ptp(days):
        return None
    step = int(np.ptp(days)) // MOST_COLUMNS + 1
    columns = (days - days.min()) // step
    starts = days.min() + step * np.arange(columns.max() + 1)
    earlier, tested = (np.bincount(columns, events * (later == side)) for side in range(2))
    return {
        "kind": "counts",
        "labels": starts.astype("datetime64[D]").astype(str).tolist(),
        "period": "day" if step == 1 else f"{step} days",
        "series": [
            {"name": name, "values": counts.astype(np.int64).tolist()}
            for name, counts in (("Trained on", earlier), ("Tested on", tested))
        ],
    }


def lengths(sitting: Sitting) -> Chart:
    sizes, counts = np.array([*sitting.tallies.lengths.items()]).T
    bands = bands_of(sizes)
    users = {name: int(counts[wanted].sum()) for name, wanted in bands.items() if name != "0"}
    series = {"name": "Users", "values": [*users.values()]}
    return {"kind": "counts", "labels": [*users], "series": [series]}


def ranking(figures: Mapping[str, Mapping[str, Estimate]], metric: str) -> Chart:
    methods = sorted(figures, key=lambda name: (name != MODEL, -figures[name][metric].value))
    series = _rates(metric.replace("_", " "), [figures[name][metric] for name in methods])
    return {"kind": "ranking", "labels": methods, "series": [series]}


def sliced(slices: Sequence[Slice], methods: Sequence[str]) -> Chart | None:
    """None if no slice has enough users."""
    if not (measured := [each for each in slices if each.hit_rates]):
        return None
    return {
        "kind": "rates",
        "labels": [each.name for each in measured],
        "series": [_rates(name, [each.hit_rates[name] for each in measured]) for name in methods],
    }


def loss_curves(model: Model) -> dict[str, Chart]:
    """By title, for each part that has been measured at two steps or more."""
    recommender, curves = model.recommender, {}
    if study := model.summary.embedding:
        training = [each.training for each in study.losses]
        checked = [each.validation for each in study.losses]
        curves["Embedding"] = _curve("Epoch", {"Validation": checked, "Training": training})
    rankers = {
        "Ranker": recommender.ranker,
        "Ranker for queries and groups": recommender.wide_ranker,
        "Ranker for lists": recommender.reranker.ranker if recommender.reranker else None,
        "Ranker from clicks": recommender.card_ranker.ranker if recommender.card_ranker else None,
    }
    for title, ranker in rankers.items():
        if ranker is not None:
            curves[title] = _curve("Round", {"Validation": ranker.losses})
    return {title: curve for title, curve in curves.items() if len(curve["labels"]) > 1}


def _curve(step: str, losses: Mapping[str, Sequence[float | None]]) -> Chart:
    series = [
        {"name": name, "values": [loss and round(loss, 4) for loss in values]}
        for name, values in losses.items()
        if any(loss is not None for loss in values)
    ]
    steps = list(range(1, max(map(len, losses.values())) + 1))
    return {"kind": "losses", "step": step, "labels": steps, "series": series}


def _rates(name: str, estimates: Sequence[Estimate]) -> dict[str, Any]:
    values, lows, highs = np.round(estimates, 4).T.tolist()
    return {"name": name, "values": values, "lows": lows, "highs": highs}
