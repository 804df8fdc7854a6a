"""Cards and events written by hand into a store. Times are in days from `START`."""

from itertools import count

from maylike.live.attribution import DAY
from maylike.live.stats import digest, read_stats
from maylike.reading.records import LiveEvent, Record
from maylike.store.contract import Card, Entry

# 2026-01-01
START = 20_454 * DAY
MINUTE = 1 / 1440


def at(days):
    return START + round(days * DAY)


class Traffic:
    """Writes in one batch, when the figures are asked for."""

    def __init__(self, store, model=None):
        self.store, self.model = store, model
        self._numbers, self._cards, self._events = count(), [], []

    def card(self, user, days, *entries, surface="card", test=None, arm=None, **more):
        request = f"r{next(self._numbers)}"
        slots = [Entry(each, 1.0, "hot") if isinstance(each, str) else each for each in entries]
        self._cards.append(Card(request, user, at(days), surface, "v1", test, arm, slots, **more))
        return request

    def event(self, user, days, action, item=None, request=None, **more):
        record = Record(user, item, action, at(days), **more)
        self._events.append(LiveEvent(record, request=request))

    def write(self):
        assert self.store.log(self._cards, self.store.revision())
        self.store.append(self._events)
        self._cards, self._events = [], []

    def stats(self, days):
        self.write()
        digest(self.store, self.model, at(days))
        return read_stats(self.store, 100)
