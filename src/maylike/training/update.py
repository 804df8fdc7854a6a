"""`maylike.update`: a model that goes on from another, in a fraction of a training's time."""

from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from maylike.config import Config, ConfigSource
from maylike.data.dataset import Dataset
from maylike.data.filters import Selection
from maylike.data.histories import DAY, Histories
from maylike.data.joining import some_times
from maylike.data.memory import remembered, with_memory
from maylike.data.shards import Shards
from maylike.embeddings.embedding import Embedding
from maylike.errors import ConfigError, InputError, ModelError, NoRowsError
from maylike.experts import Lessons
from maylike.kernels.arrays import Bools
from maylike.model import Model
from maylike.parts import Parts
from maylike.progress import Progress, silent
from maylike.reading.files import Source
from maylike.reading.items import Items, read_items
from maylike.recommender import Recommender
from maylike.reranking import exposure_of
from maylike.summary import Drift
from maylike.training.rehearsals import unranked
from maylike.training.train import ready_config

# With no times, this share of the log stands for the recent days.
RECENT_SHARE = 0.25
# An update is refused if more than this share of the model's events would cease to count.
MOST_DROPPED = 0.1
# The window ends at this quantile of the times, so that a mistyped date cannot move it.
_LATEST = 0.999
_CHECKED_ITEMS, _CHECKED_NEIGHBOURS = 500, 10
# The stored vectors have no meaning under other values of these.
_FIXED = {
    "embedding": ("dim", "evidence", "add_outputs", "attributes", "exponent", "epochs"),
    "sequence": ("kind", "dim", "length"),
    "intent": ("dim", "dwell", "recency"),
}


def update(
    model: Model,
    events: Source | Shards,
    items: Source | None = None,
    config: ConfigSource = None,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> Model:
    """A new model that also knows these events and items. They may overlap the model's own.

    The vectors are fine-tuned on the recent events and a sequence network on the new ones, the
    other experts are counted again, and the rankers are kept. `config` and `settings` override
    the model's own. A table with no events, as a quiet day gives, takes in only the items.
    """
    chosen = ready_config([model.config, config], settings, progress)
    _check_fixed(model.config, chosen)
    old = model.recommender
    if chosen.repeats is not None:
        old = replace(old, repeats=chosen.repeats)
    known = replace(model.encoder, settings=chosen.data), old.catalogue
    listed = None if items is None else read_items(items, chosen.data)
    try:
        dataset = Dataset.read(events, listed, chosen, known, anonymous=model.memory is None)
    except NoRowsError:
        same = replace(model, config=chosen, encoder=known[0], recommender=old)
        return _after_no_events(same, listed)
    marked = _marked(model, dataset).stored()
    shards, is_new = marked.map(lambda pair: pair[0]), marked.map(lambda pair: pair[1])

    counted, added = is_new.total(lambda marks: (len(marks), int(marks.sum())))
    dropped = _dropped(model, dataset.overview.events, counted, added)
    if dropped > MOST_DROPPED * _counted(model) and not chosen.update.forget:
        raise InputError(
            f"This update would forget {dropped:,} of the model's {_counted(model):,} events, "
            "since a model remembers only its latest.\nGive it the whole log, or set "
            "forget = true under [update] in the config."
        )

    guides = {type(expert): expert for expert in old.panel.experts}
    times = some_times(shards.map(lambda log: log.times))
    since = int(np.quantile(times, _LATEST, method="lower")) - int(chosen.update.days * DAY)
    recent = marked.map(partial(_recent, since, model.memory is not None)).stored()
    lessons = Lessons(shards, dataset.catalogue, chosen, guides, recent, is_new)
    fresh, lost = unranked(
        lessons, list(guides), old.repeats, partial(progress, "Updating experts")
    )
    if lost:
        name, cause = next(iter(lost.items()))
        raise ModelError(f'An update cannot do without the expert "{name}" ({cause}). Train again.')
    reranker = old.reranker and replace(
        old.reranker, exposure=exposure_of(shards, len(fresh.catalogue))
    )
    panel = replace(fresh.panel, trust=old.panel.trust)
    recommender = replace(
        old,
        catalogue=fresh.catalogue,
        panel=panel,
        by_popularity=fresh.by_popularity,
        reranker=reranker,
    )

    new_items = _item_count(recommender) - _item_count(old)
    drift = Drift(added, new_items, *_movement(old.embedding, fresh.embedding), counted, dropped)
    summary = replace(model.summary, log=dataset.overview, drift=drift)
    memory = None if model.memory is None else remembered(shards)
    intent_model = model.intent_model and model.intent_model.adapted(fresh.catalogue)
    return Model(chosen, summary, dataset.encoder, recommender, memory, intent_model)


def _after_no_events(model: Model, items: Items | None) -> Model:
    later = model if items is None else model.with_items(items)
    new_items = _item_count(later.recommender) - _item_count(model.recommender)
    drift = Drift(0, new_items, 0, None, None, _counted(model), 0)
    return replace(later, summary=replace(model.summary, drift=drift))


def _item_count(recommender: Recommender) -> int:
    return int(recommender.catalogue.is_item.sum())


def _check_fixed(old: Config, new: Config) -> None:
    for section, names in _FIXED.items():
        before, after = (msgspec.structs.asdict(getattr(each, section)) for each in (old, new))
        if changed := [name for name in names if before[name] != after[name]]:
            raise ConfigError(f'An update cannot change "{section}.{changed[0]}". Train again.')


def _counted(model: Model) -> int:
    return model.summary.drift.counted if model.summary.drift else model.summary.log.events


def _dropped(model: Model, given: int, counted: int, added: int) -> int:
    """How many of the model's events are neither remembered nor given again."""
    if (memory := model.memory) is None:
        return 0
    repeated = given + len(memory.demands) - counted
    # Without exact times forgotten events pass for new, so the remembered ones show a whole log.
    if given >= _counted(model) and 2 * repeated > len(memory.demands):
        return 0
    return max(_counted(model) - (counted - added), 0)


def _marked(model: Model, dataset: Dataset) -> Parts[tuple[Histories, Bools]]:
    """All that there is to learn from, and which of its events are new to the model."""
    memory = model.memory
    if memory is None:
        return dataset.shards.map(lambda log: (log, np.ones(len(log.demands), np.bool_)))
    marked = with_memory(memory, dataset.shards, dataset.encoder.idle_seconds)
    if not (memory.has_times and 0 < len(memory.times) < _counted(model)):
        return marked
    # Shards are forgotten up to slightly different times, all well before this one.
    middle = np.quantile(memory.times, 0.5, method="lower")
    return marked.map(lambda pair: (pair[0], pair[1] & (pair[0].times >= middle)))


def _recent(since: int, remembers: bool, marked: tuple[Histories, Bools]) -> Histories:
    log, is_new = marked
    if log.has_times:
        return log.where((log.times >= since) | (is_new & remembers))
    # A user's earlier events are the context of their new ones.
    is_active = np.bincount(log.owners, is_new, len(log)) > 0
    return log.where(is_active[log.owners] | (log.ages < RECENT_SHARE))


def _movement(
    old: Embedding | None, new: Embedding | None
) -> tuple[int, float | None, float | None]:
    if old is None or new is None:
        return 0, None, None
    before, after = old.units, new.units[: len(old.units)]
    tuned = (old.known & (before != after).any(axis=1)).nonzero()[0]
    tuned = tuned[new.vectors.counts.take(tuned, mode="clip") > 0]
    if not len(tuned):
        return 0, None, None
    checked = tuned[:: -(-len(tuned) // _CHECKED_ITEMS)]
    lists = [
        each.index.nearest(each.units[checked], _CHECKED_NEIGHBOURS + 1, Selection(each.known), 0)
        for each in (old, new)
    ]
    then, now = (each.where(each.keys != checked[each.owners]) for each in lists)
    cosine = np.einsum("ij,ij->i", before, after)[tuned].mean()
    return len(tuned), float(cosine), float((now.find(then) >= 0).sum() / max(len(then.keys), 1))
