"""From a stream's messages to events, and to rejects for what cannot be read."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from maylike.errors import InputError
from maylike.reading.limits import LONGEST_SENT_TEXT
from maylike.reading.live import read_live_events, user_of
from maylike.reading.records import LiveEvent
from maylike.reading.settings import DataSettings
from maylike.store.contract import Reject


class Message(NamedTuple):
    """`place` is where it lies in the stream, and the same if it is delivered again."""

    place: str
    time: int
    value: Any


def read_messages(
    messages: Sequence[Message], settings: DataSettings, now: int
) -> tuple[list[LiveEvent], list[Reject]]:
    """Each value is JSON: an event, a list of them, or a body for `/v1/events`."""
    singles: list[Message] = []
    rejects = []
    for place, time, text in messages:
        try:
            value = json.loads(text or b"")
        except ValueError, RecursionError:
            rejects.append(Reject(now, place, "the message is not JSON."))
            continue
        if isinstance(value, dict) and value.keys() == {"events"}:
            value = value["events"]
        if isinstance(value, list):
            singles += [Message(f"{place}/{n}", time, each) for n, each in enumerate(value)]
        else:
            singles.append(Message(place, time, value))
    return _sifted(singles, settings, now, rejects), rejects


def _sifted(
    singles: Sequence[Message], settings: DataSettings, now: int, rejects: list[Reject]
) -> list[LiveEvent]:
    """One fault refuses a whole batch, so it is halved until the faults stand alone."""
    try:
        values = [single.value for single in singles]
        events = read_live_events(values, settings, now, [single.time for single in singles])
    except InputError as error:
        if half := len(singles) // 2:
            halves = singles[:half], singles[half:]
            return [event for each in halves for event in _sifted(each, settings, now, rejects)]
        rejects.append(_reject(singles[0], error, settings, now))
        return []
    return [
        event if event.id else LiveEvent(event.record, single.place, event.request, event.others)
        for event, single in zip(events, singles, strict=True)
    ]


def _reject(single: Message, error: InputError, settings: DataSettings, now: int) -> Reject:
    reason = str(error).removeprefix("events[0]: ").partition("\n")[0]
    if (user := user_of(single.value, settings)) is None:
        return Reject(now, single.place, reason)
    try:
        text = json.dumps(single.value, ensure_ascii=False)[:LONGEST_SENT_TEXT]
    except RecursionError:
        text = None
    return Reject(now, single.place, reason, user, text)
