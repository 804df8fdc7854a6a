"""Small logs with known structure, and short ways to encode them."""

from itertools import pairwise

import numpy as np
import polars as pl

from maylike.config import read_config
from maylike.data.asking import ask_one
from maylike.data.dataset import Dataset
from maylike.experts import Lessons
from maylike.kernels.ragged import Ragged

START, DAY = 1_700_000_000, 86_400


def walks(*histories):
    """One user for each string of space-separated items."""
    rows = [(f"u{user}", item) for user, text in enumerate(histories) for item in text.split()]
    return pl.DataFrame(rows, ["user", "item"], orient="row")


def ring(users=1500, items=60, length=5, seed=0):
    """Each user steps around a ring, so the next item is always one or two ahead."""
    random = np.random.default_rng(seed)
    steps = random.choice([1, 2], (users, length), p=[0.8, 0.2]).cumsum(axis=1)
    return _timed((random.integers(items, size=(users, 1)) + steps) % items)


def noise(users=1500, items=200, length=5, seed=0):
    return _timed(np.random.default_rng(seed).integers(items, size=(users, length)))


def _timed(items):
    users, steps = np.indices(items.shape)
    columns = {"user": users, "item": items, "time": START + 600 * users + 20 * steps}
    frame = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    return frame.with_columns(pl.format("u{}", "user"), pl.format("i{}", "item"))


class Studied:
    """A log as the experts get it, with ids in and out."""

    def __init__(self, events, items=None, **settings):
        self.config = read_config(threads=1, **settings)
        self.dataset = Dataset.read(events, items, self.config)
        self.log, self.catalogue = self.dataset.log, self.dataset.catalogue
        self.lessons = Lessons(self.dataset.shards, self.catalogue, self.config)

    def index(self, item):
        return self.catalogue.ids.index(item)

    def ask(self, history, user=None):
        return ask_one(self.dataset.encoder, self.catalogue.demands, {}, history, user, None, None)

    def proposed(self, kind, history, user=None):
        """An expert's confidence by item, highest first."""
        lists = self.lessons.fitted(kind).propose(self.ask(history, user)).lists.top(10_000)
        return {self.catalogue.ids[key]: float(row[0]) for key, row in zip(*lists[1:], strict=True)}


def ragged(lists):
    """From a list of {key: value} dicts."""
    keys = np.array([key for each in lists for key in each], np.int32)
    values = np.array([value for each in lists for value in each.values()], np.float32)
    return Ragged.of(np.array([len(each) for each in lists], np.int64), keys, values)


def dicts(lists):
    entries = list(zip(lists.keys.tolist(), lists.values[:, 0].tolist(), strict=True))
    return [dict(entries[start:stop]) for start, stop in pairwise(lists.offsets)]


def items_of(card):
    return [each.item for each in card]


def towns(users=2500, seed=0):
    """Visitors who browse one type of stay in one town, and the table of those 240 stays.

    Item "t2-villa-7" is in town 2. Towns are 110 km apart, and a stay's number sets its price.
    """
    random, types = np.random.default_rng(seed), ("villa", "hostel")
    rows = [
        (f"t{town}-{kind}-{n}", f"t{town}", kind, town + n / 1000, 10.0, 50.0 + 10 * n)
        for town in range(6)
        for kind in types
        for n in range(20)
    ]
    items = pl.DataFrame(rows, ["item", "market", "type", "lat", "lon", "price"], orient="row")
    log = _timed(random.integers(12, size=(users, 1)) * 20 + random.integers(20, size=(users, 5)))
    return log.with_columns(item=items["item"].gather(log["item"].str.slice(1).cast(int))), items


def groups_of(card):
    """The towns and types of some of those stays."""
    return {each.item.rpartition("-")[0] for each in card}
