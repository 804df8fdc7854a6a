"""How predicted intents fare: against the goals that follow, and against the week before."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.intent.examples import item_column
from maylike.live.attribution import DAY
from maylike.live.figures import Intent
from maylike.reading.actions import canonical_action
from maylike.reading.cells import column_text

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


class Labeller:
    """Finds goal events and their labels. There are none unless the model names an attribute."""

    def __init__(self, config: Config, catalogue: Catalogue) -> None:
        self._actions = [canonical_action(each, config.data) for each in config.intent.goals]
        self._column = config.intent.attribute and item_column(config.intent.attribute, config)
        # A label is one value.
        items = catalogue.table.select(~pl.selectors.list()).filter(catalogue.is_item)
        values = items.get_column(self._column, default=items["item"].clear(items.height))
        self._labels = items.select("item", label=column_text(values))

    def goals(self, events: pl.DataFrame) -> pl.DataFrame:
        goals = events.filter(pl.col("action").is_in(self._actions))
        goals = goals.join(self._labels, "item", "left", maintain_order="left")
        if self._column in ("kind", "market"):
            # An event's own trip overrides its item's.
            goals = goals.with_columns(label=pl.coalesce(self._column, "label"))
        return goals.drop_nulls("label")
