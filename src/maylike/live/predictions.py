"""How predicted intents fare: against the goals that follow, and against the week before."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from maylike.live.attribution import DAY
from maylike.live.figures import Intent
from maylike.model import Model

PREDICTION_WINDOW = DAY
DRIFT_DAYS = 7
MOST_LABELS = 200
# With fewer users on either side, chance alone would look like drift.
FEWEST_FOR_DRIFT = 100


def predicted(predictions: pl.DataFrame) -> Intent:
    last = predictions.unique("person", keep="last").select(label=pl.col("labels").list.first())
    counts = last["label"].value_counts().sort("count", "label", descending=[True, False])
    labels = dict(counts.head(MOST_LABELS).iter_rows())
    if rest := last.height - sum(labels.values()):
        labels[""] = rest
    return Intent(predictions=predictions.height, labels=labels)


def judged(goals: pl.DataFrame, predictions: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Goal events that have a `label`, with its `rank` in the last prediction before each."""
    if not predictions:
        return goals.with_columns(rank=pl.lit(None, pl.Int64))
    found = goals.join_asof(
        pl.concat(predictions).select("person", "time", "labels"),
        on="time",
        by="person",
        tolerance=PREDICTION_WINDOW,
        # A prediction made at the goal's own time may have seen it.
        allow_exact_matches=False,
        check_sortedness=False,
    )
    labels = pl.col("labels")
    ranks = (
        pl.when(labels.list.get(place, null_on_oob=True) == pl.col("label")).then(place + 1)
        for place in range(3)
    )
    return found.with_columns(rank=pl.coalesce(*ranks, pl.when(labels.is_not_null()).then(0)))


def drift(labels: Mapping[str, int], before: Sequence[Mapping[str, int]]) -> float | None:
    """The total variation distance between a day's labels and those of earlier days together."""
    earlier = Counter[str]()
    for each in before:
        earlier.update(each)
    size = sum(labels.values())
    if min(size, earlier.total()) < FEWEST_FOR_DRIFT:
        return None
    total = earlier.total()
    return sum(max(count / size - earlier[label] / total, 0) for label, count in labels.items())


def item_labels(model: Model | None) -> pl.DataFrame:
    """Each `item` with its `label`. There are none unless the model names an attribute."""
    attribute = model.config.intent.attribute if model else ""
    if model is None or attribute not in model.recommender.catalogue.table:
        return pl.DataFrame(schema={"item": pl.String, "label": pl.String})
    catalogue = model.recommender.catalogue
    labels = catalogue.table[attribute]
    if labels.dtype == pl.List:
        labels = labels.list.first()
    elif labels.dtype.is_numeric():
        labels = labels.cast(pl.String).str.strip_suffix(".0")
    table = catalogue.table.select("item", label=labels.cast(pl.String))
    return table.filter(catalogue.is_item).drop_nulls()
