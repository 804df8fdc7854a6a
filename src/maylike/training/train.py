"""`maylike.train` and `maylike.embed`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from maylike.config import Config, ConfigSource, IntentSettings, read_config
from maylike.data.dataset import Dataset
from maylike.data.memory import remembered
from maylike.embeddings.runs import device_named
from maylike.errors import ConfigError, InputError, NothingToLearn
from maylike.experts import BUILT_IN, Expert, Lessons
from maylike.experts.vectors import RecentTaste
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent
from maylike.model import Model
from maylike.progress import Progress, silent
from maylike.rankers import learners_for
from maylike.reading.files import Source
from maylike.reading.labels import Labels, read_labels
from maylike.sequence.extra import require_training
from maylike.summary import Summary
from maylike.training.fit import fit
from maylike.training.rehearsals import recommender_of


def train(
    events: Source,
    items: Source | None = None,
    config: ConfigSource = None,
    *,
    labels: Source | None = None,
    experts: Sequence[type[Expert]] = (),
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """Learn a model from an event log and, if there is one, an item table: paths or frames.

    `config` is a TOML file or a mapping, and `settings` such as `seed=1` override it.
    With `labels`, or an `attribute` under `[intent]`, the model also predicts intent.
    `experts` are classes of your own, which join the built-in ones.
    """
    chosen = ready_config(config, settings, progress)
    given = None if labels is None else read_labels(labels, chosen.data)
    return train_whole(Dataset.read(events, items, chosen), given, chosen, experts, progress)


def train_whole(
    dataset: Dataset,
    given: Labels | None,
    chosen: Config,
    experts: Sequence[type[Expert]],
    progress: Progress,
) -> Model:
    """The card, and intent too if there are labels or the config names their attribute."""
    if given is None and not chosen.intent.attribute:
        if chosen.intent.goals != IntentSettings().goals:
            raise ConfigError(
                "A goal needs the attribute that is its label: add --label-attribute."
            )
        return train_on(dataset, chosen, experts, progress)
    examples = Examples.of(dataset, given, chosen)
    report = partial(progress, "Learning intent")
    intent_model, study = fit_intent(examples, dataset.catalogue, chosen, report=report)
    model = train_on(dataset, chosen, experts, progress)
    overview = replace(dataset.overview, notes=dataset.overview.notes + examples.notes)
    summary = replace(
        model.summary, log=overview, intent=replace(study, is_from_goals=given is None)
    )
    return replace(model, summary=summary, intent_model=intent_model)


def embed(
    events: Source,
    items: Source | None = None,
    config: ConfigSource = None,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """Learn only the items' vectors, for a model that answers by cosine alone.

    `settings` are those of `train`, or those under `[embedding]`, such as `dim=32`.
    """
    own = {name: settings.pop(name) for name in {*settings} - {*Config.__struct_fields__}}
    chosen = ready_config(read_config(config, **settings), {"embedding": own}, progress)
    dataset = Dataset.read(events, items, chosen, anonymous=True)
    lessons = Lessons(dataset.shards, dataset.catalogue, chosen)
    try:
        taste = RecentTaste.fit(lessons, partial(progress, "Learning vectors"))
    except NothingToLearn as cause:
        raise InputError(
            f"There is nothing to embed: {cause}. Use a longer log, or looser filters."
        ) from None
    recommender = recommender_of(lessons, (taste,), bool(chosen.repeats))
    summary = Summary(dataset.overview, taste.embedding.study)
    return Model(chosen, summary, dataset.encoder, recommender, None)


def ready_config(
    config: ConfigSource | list[ConfigSource], settings: dict[str, Any], progress: Progress
) -> Config:
    """The settings, checked against this machine before any time goes on reading."""
    chosen = read_config(config, **settings)
    device_named(chosen.embedding.device)
    learners_for(chosen.ranker.kind)
    if chosen.sequence.kind != "none":
        require_training()
    progress("Reading", 0)
    return chosen


def train_on(
    dataset: Dataset, config: Config, experts: Sequence[type[Expert]], progress: Progress
) -> Model:
    lessons = Lessons(dataset.shards, dataset.catalogue, config)
    fitted = fit(lessons, (*BUILT_IN, *experts), progress)
    recommender = fitted.recommender
    summary = Summary(
        dataset.overview,
        recommender.embedding.study if recommender.embedding else None,
        tuple(expert.name for expert in recommender.panel.experts),
        fitted.left_out,
        fitted.rankers,
        recommender.repeats,
        fitted.revisit_share,
    )
    return Model(config, summary, dataset.encoder, recommender, remembered(dataset.shards))
