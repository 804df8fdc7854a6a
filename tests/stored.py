"""Events and cards for tests of a store."""

import numpy as np

from maylike.reading.records import LiveEvent, Record
from maylike.store.contract import Card, Entry

NOW = 1_750_000_000_000_000


def event(user, item, second=0, id=None, action="view", **details):
    record = Record(user, item, action, NOW + second * 1_000_000)
    return LiveEvent(record, id, **details)


def card(request, user, second=0, items="ab", width=0, **details):
    entries = [Entry(item, 1 / rank) for rank, item in enumerate(items, 1)]
    signals = np.arange(len(entries) * width, dtype=np.float32).tobytes()
    made = Card(request, user, NOW + second * 1_000_000, "card", "m1", None, None, entries)
    return made._replace(signals=signals, **details)


def items_of(store, user, limit=100):
    return [record.item for record in store.histories([user], limit)[0]]
