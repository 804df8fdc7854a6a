"""`maylike.train` and `maylike.check`."""

from collections.abc import Sequence
from typing import Any

from maylike.config import Config, ConfigSource, read_config
from maylike.data.dataset import Dataset
from maylike.data.overview import Overview
from maylike.experts import BUILT_IN, Expert, Lessons
from maylike.model import Model
from maylike.progress import Progress, silent
from maylike.reading.files import Source
from maylike.summary import Summary
from maylike.training.fit import fit


def check(
    events: Source, items: Source | None = None, config: ConfigSource = None, **settings: Any
) -> Overview:
    """Read a log as `train` would, and say what it holds, enables and has wrong."""
    chosen = read_config(config, **settings)
    return Dataset.read(events, items, chosen.data, chosen.seed).overview


def train(
    events: Source,
    items: Source | None = None,
    config: ConfigSource = None,
    *,
    experts: Sequence[type[Expert]] = (),
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """Learn a model from an event log and, if there is one, an item table: paths or frames.

    `config` is a TOML file or a mapping, and `settings` such as `seed=1` override it.
    `experts` are classes of your own, which join the built-in ones.
    """
    chosen = read_config(config, **settings)
    progress("Reading", 0)
    dataset = Dataset.read(events, items, chosen.data, chosen.seed)
    progress("Reading", 1)
    return train_on(dataset, chosen, experts, progress)


def train_on(
    dataset: Dataset, config: Config, experts: Sequence[type[Expert]], progress: Progress
) -> Model:
    lessons = Lessons(dataset.log, dataset.catalogue, config)
    fitted = fit(lessons, (*BUILT_IN, *experts), progress)
    recommender = fitted.recommender
    summary = Summary(
        dataset.overview,
        tuple(expert.name for expert in recommender.panel.experts),
        fitted.left_out,
        None if recommender.ranker is None else recommender.ranker.describe(),
        fitted.example_count,
        recommender.repeats,
        fitted.revisit_share,
    )
    return Model(config, summary, dataset.encoder, recommender)
