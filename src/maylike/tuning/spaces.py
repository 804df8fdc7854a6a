"""The values that a search tries for each setting."""

from collections.abc import Collection, Mapping
from functools import reduce
from typing import Any

from maylike.config import Config, read_config
from maylike.data.dataset import Dataset
from maylike.data.histories import BOOK

# Each setting's values, in rising order, under a name such as "ranker.trees".
type Space = Mapping[str, tuple[Any, ...]]
type Choice = Mapping[str, Any]

# The exponent and the epochs are absent, since training chooses those itself.
SIMILAR: Space = {
    "embedding.dim": (32, 64, 128),
    "embedding.window": (1, 2, 3, 5, 8),
    "embedding.negatives": (3, 5, 10, 20),
    "embedding.learning_rate": (0.1, 0.2, 0.3, 0.5),
    "embedding.l2": (0.0, 0.01, 0.03, 0.1),
    "embedding.evidence": (0.0, 0.4, 0.8, 1.2, 1.6),
    "embedding.attributes": (False, True),
    "embedding.market_share": (0.0, 0.25, 0.5, 1.0),
    "embedding.booking_weight": (0.0, 2.0, 5.0, 10.0),
    "embedding.skipped": (0, 4, 8, 16),
}
# The vectors are one voice of many on a card, so only their weightiest settings are worth a trial.
CARD: Space = {
    "ranker.trees": (60, 125, 250, 500),
    "ranker.leaves": (4, 8, 12, 20, 32),
    "ranker.learning_rate": (0.02, 0.04, 0.08, 0.15),
    "ranker.candidates": (80, 160, 320),
    **{name: SIMILAR[name] for name in ("embedding.dim", "embedding.window", "embedding.l2")},
}
# Training itself chooses the cap on dwell and the half-lives.
INTENT: Space = {
    "intent.dim": (16, 32, 64, 128),
    "intent.dwell": (False, True),
    "intent.recency": (False, True),
}


def value_of(config: Config, name: str) -> Any:
    return reduce(getattr, name.split("."), config)


def with_choice(config: Config, choice: Choice) -> Config:
    sections: dict[str, dict[str, Any]] = {}
    for name, value in choice.items():
        section, setting = name.split(".")
        sections.setdefault(section, {})[setting] = value
    return read_config([config, sections])


def open_part(space: Space, start: Config, closed: Collection[str]) -> Space:
    """The settings that are not `closed`, each with its starting value among the others."""
    return {
        name: tuple(sorted({value_of(start, name), *values}))
        for name, values in space.items()
        if name not in closed
    }


def idle_settings(dataset: Dataset, config: Config) -> set[str]:
    """Those that can change nothing here, and would only blur the search."""
    log, catalogue, ranker = dataset.log, dataset.catalogue, config.ranker
    grows_trees = ranker.requests > 0 and ranker.kind in ("lambdamart", "auto")
    matters = {
        "embedding.attributes": len(catalogue.traits.held.keys) > 0,
        "embedding.market_share": catalogue.codes("market").any(),
        "embedding.booking_weight": (log.actions == BOOK).any(),
        "embedding.skipped": len(log.shown.keys) > 0,
        "intent.dwell": (log.dwell >= 0).any(),
        "ranker.trees": ranker.requests > 0 and ranker.kind != "bayes",
        "ranker.leaves": grows_trees,
        "ranker.learning_rate": grows_trees,
    }
    return {name for name, does in matters.items() if not does}
