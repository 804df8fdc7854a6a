"""Labelled histories, each cut off before its label."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from maylike.config import Config
from maylike.data.dataset import Dataset
from maylike.data.histories import BOOK, Histories, Texts
from maylike.data.queries import Queries
from maylike.errors import ConfigError, InputError, suggestion
from maylike.intent.gathering import Gathered
from maylike.intent.weighing import EVENT_LIMIT
from maylike.kernels.arrays import Array, Bools, Int32s, Int64s
from maylike.reading.actions import canonical_action
from maylike.reading.cells import column_text
from maylike.reading.headers import ITEMS, plain_name
from maylike.reading.labels import Labels
from maylike.reading.sheets import counted, quoted

# Only the latest are learned from, so that a few busy users do not stand for everyone.
PER_USER, MOST_EXAMPLES = 20, 200_000
MOST_LABELS = 5_000
# A goal is learned from a history that ends within this many events before it.
LEAD_UP = 30


@dataclass(frozen=True)
class Examples:
    """Example i, oldest first, is history `owners[i]` of `log` up to but not including `ends[i]`.

    `is_usable` marks the events that pre-training may read: none from a user's first label on.
    `times` is None if the labels have none.
    """

    log: Histories
    is_usable: Bools
    owners: Int64s
    ends: Int64s
    times: Int64s | None
    labels: Int32s
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(dataset: Dataset, labels: Labels | None, config: Config) -> Examples:
        """From a table of labels, or else from the item attribute at each goal action."""
        goals = {canonical_action(each, config.data) for each in config.intent.goals}
        is_goal = partial(_is_goal, np.array([each in goals for each in dataset.encoder.actions]))
        gather = partial(Gathered.of, dataset.shards, budget=config.sample_events)
        if labels is None:
            some = gather(lambda log: np.bincount(log.owners, is_goal(log), len(log)) > 0)
            found = _at_goals(dataset, some.log, is_goal(some.log).nonzero()[0], config)
            return _checked(some.log, found, some.notes)
        hashes = dataset.encoder.hash_users(labels.table["user"].to_list())
        some = gather(lambda log: np.isin(log.users, hashes))
        table = labels.table.with_columns(hash=hashes).filter(some.has_room_for(hashes))
        found = _in_log(some.log, table, labels)
        giveaways = _giveaways(some.log.owners[is_goal(some.log)], found, config)
        notes = labels.notes + some.notes + _strangers(table, found) + giveaways
        return _checked(some.log, found, notes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, part: slice | Array) -> Examples:
        times = None if self.times is None else self.times[part]
        picked = {name: getattr(self, name)[part] for name in ("owners", "ends", "labels")}
        return replace(self, times=times, **picked)

    def queries(self) -> Queries:
        starts = np.maximum(self.log.offsets[self.owners], self.ends - EVENT_LIMIT)
        times = self.log.times[self.ends - 1] if self.times is None else self.times
        return Queries(self.log.windows(self.owners, starts, self.ends), times, {})

    def latest_users(self, share: float) -> Bools:
        """Mark all the examples of about `share` of the users: the latest with each label.

        Going by label copes with a file that is sorted by it, and leaves each some to learn from.
        """
        frame = pl.DataFrame({"owner": self.owners, "label": self.labels})
        lasts = frame.unique("owner", keep="last", maintain_order=True)
        after = pl.len() - pl.int_range(pl.len())
        is_late = ((after <= share * pl.len() + 0.5) & (after < pl.len())).over("label")
        return np.isin(self.owners, lasts.filter(is_late)["owner"].to_numpy())


def _in_log(log: Histories, hashed: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """The labels of users in the log, with the columns `owner, end, label` and perhaps `time`."""
    table = labels.table
    owners = pl.DataFrame({"hash": log.users, "owner": np.arange(len(log)), "end": log.offsets[1:]})
    found = hashed.join(owners, "hash", maintain_order="left")
    if found.is_empty():
        raise InputError(
            f"None of the {table['user'].n_unique():,} labelled users, such as "
            f"{quoted(table['user'][0])}, has an event. Give labels the same user ids as the log."
        )
    if "time" not in table.columns:
        return found
    if not log.has_times:
        raise InputError(
            "The labels have times and the events have none, so nothing tells which events came "
            "first. Give the events times, or leave out both the labels' times and later events."
        )
    # Histories are in time order, so ranking the instants makes one sorted key of both.
    _, ranks = np.unique(np.append(log.times, found["time"].to_numpy()), return_inverse=True)
    keys = np.append(log.owners, found["owner"].to_numpy()) * len(ranks) + ranks
    events, wanted = np.split(keys, [len(log.times)])
    return found.with_columns(end=events.searchsorted(wanted))


def _strangers(labels: pl.DataFrame, found: pl.DataFrame) -> tuple[str, ...]:
    absent = labels.join(found, "user", "anti", maintain_order="left")["user"]
    if absent.is_empty():
        return ()
    labelled = counted(len(absent), "label")
    return (f"{labelled} of users with no events, such as {quoted(absent[0])}: left out.",)


def _giveaways(with_goals: Int64s, found: pl.DataFrame, config: Config) -> tuple[str, ...]:
    reached = np.isin(found["owner"].to_numpy(), with_goals).sum()
    if "time" in found.columns or not reached:
        return ()
    return (
        f"The labels have no times, so whole histories count, and {reached:,} of those hold a "
        f"goal action ({', '.join(config.intent.goals)}). If it gives the label away, add times.",
    )


def _is_goal(by_action: Bools, log: Histories) -> Bools:
    is_cancelled = (log.actions == BOOK) & (log.weights > 0) & ~log.shows_interest
    return by_action[log.actions] & ~is_cancelled & (log.demands >= 0)


def _at_goals(dataset: Dataset, log: Histories, events: Int64s, config: Config) -> pl.DataFrame:
    values = _attribute(dataset, config)
    if not len(events):
        raise InputError(
            f"No event has a goal action ({', '.join(config.intent.goals)}). The log has: "
            f"{', '.join(list(dataset.overview.actions)[:20])}. Name one with --goal, or with "
            "goals under [intent] in the config."
        )
    labels = values.gather(log.demands[events])
    if values.name in ("kind", "market"):
        labels = values.gather(pl.Series(log.groups[events]).replace(-1, None)).fill_null(labels)
    found = pl.DataFrame({"owner": log.owners[events], "end": events, "label": labels})
    if log.has_times:
        # What shares the goal's instant, such as its confirmation page, is not before it.
        is_first = np.diff(log.times, prepend=-1) != 0
        is_first[log.offsets[:-1]] = True
        firsts = is_first.nonzero()[0][is_first.cumsum()[events] - 1]
        found = found.with_columns(end=firsts, time=log.times[events]).unique(maintain_order=True)
    if not found["label"].count():
        raise InputError(f'No item of a goal action has a value in the column "{values.name}".')
    # A stream of its own: the plain seed would repeat the draws of a simulator with the same one.
    random = np.random.default_rng([config.seed, 2])
    return found.with_columns(end=_earlier_ends(log, found, random))


def _earlier_ends(log: Histories, goals: pl.DataFrame, random: np.random.Generator) -> Int64s:
    """A moment at random on the way to each goal, since that is when a model is asked.

    Cut at the goal itself, it would learn little but the last page, and be far too sure earlier.
    """
    ends, first = goals["end"].to_numpy(), log.offsets[goals["owner"].to_numpy()]
    previous = goals.select(pl.col("end").shift().over("owner").fill_null(-1)).to_series()
    starts = np.maximum(np.maximum(first, previous.to_numpy() + 1), ends - LEAD_UP)
    return np.where(starts < ends, ends - random.integers(np.maximum(ends - starts, 1)), ends)


def _attribute(dataset: Dataset, config: Config) -> pl.Series:
    table = dataset.catalogue.table
    name = item_column(config.intent.attribute, config)
    if name not in table.columns:
        advice = suggestion(name, table.columns) if table.width > 1 else "Pass an item table."
        raise ConfigError(f'intent.attribute: the items have no column "{name}". {advice}')
    if table[name].dtype == pl.List:
        raise ConfigError(
            f'intent.attribute: items have several values in "{name}", and a label is one. '
            "Name another column, or give a table of labels."
        )
    return column_text(table[name]).alias(name)


def item_column(header: str, config: Config) -> str:
    """The name that a header of the item table has once it is read."""
    claim = ITEMS.claim(header, config.data.item_columns)
    return claim[0] if claim else plain_name(header)


def _checked(log: Histories, found: pl.DataFrame, notes: tuple[str, ...]) -> Examples:
    limits = log.offsets[1:].copy()
    np.minimum.at(limits, found["owner"].to_numpy(), found["end"].to_numpy())
    is_usable = np.arange(len(log.demands)) < limits[log.owners]

    labelled = found.drop_nulls("label").sort("time" if "time" in found else "end", "end", "label")
    pages = np.append(0, (log.weights * (log.demands >= 0) > 0).cumsum())
    starts = log.offsets[labelled["owner"].to_numpy()]
    preceded = labelled.filter(pages[labelled["end"].to_numpy()] > pages[starts])
    is_late = (pl.len() - pl.int_range(pl.len()) <= PER_USER).over("owner")
    kept = preceded.filter(is_late).tail(MOST_EXAMPLES)
    causes = {
        "on an item with no value": len(found) - len(labelled),
        "with no page before": len(labelled) - len(preceded),
        f"older than a user's {PER_USER} latest, or than the latest {MOST_EXAMPLES:,} of all": (
            len(preceded) - len(kept)
        ),
    }
    notes += tuple(
        f"{counted(count, 'label')} {cause}: left out." for cause, count in causes.items() if count
    )
    labels = Texts.of(kept["label"])
    _check_variety(labels.values, len(labelled))
    return Examples(
        log,
        is_usable,
        kept["owner"].to_numpy(),
        kept["end"].to_numpy(),
        kept["time"].to_numpy(writable=True) if "time" in kept else None,
        labels.codes,
        labels.values,
        notes,
    )


def _check_variety(names: tuple[str, ...], given: int) -> None:
    if not names:
        raise InputError(
            f"None of the {given:,} labels has a page before its time, so there is nothing to "
            "predict from. Check that labels and events use the same clock."
        )
    if len(names) == 1:
        raise InputError(
            f"Every user with events before their label has the label {quoted(names[0])}, so "
            "there is nothing to tell apart. Give examples of two labels or more."
        )
    if len(names) > MOST_LABELS:
        raise InputError(
            f"There are {len(names):,} different labels, and the limit is {MOST_LABELS:,}. "
            "Use a coarser label; `maylike recommend` predicts single items."
        )
