"""Copies events from a Kafka topic into a store."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from maylike.config import ConfigSource, read_config
from maylike.errors import ConfigError, StoreError, needing
from maylike.progress import silent
from maylike.reading.settings import DataSettings
from maylike.reading.times import quick_time
from maylike.store.contract import Store
from maylike.store.messages import Message, read_messages
from maylike.store.opening import DEFAULT_STORE, opened

with needing("kafka", "Reading from Kafka"):
    from confluent_kafka import Consumer, KafkaError, KafkaException

BATCH = 1000
# Seconds: the wait for a batch to fill, the pause before another try, and between like warnings.
GATHERING = 0.1
PAUSE = 0.5
QUIET = 60
_PREFIX = "MAYLIKE_KAFKA_"
_DEFAULTS = {
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 1000,
    "queued.max.messages.kbytes": 16_384,
    # Errors come through the callback, once each.
    "log_level": 0,
}
# Only offsets that were handed over are committed, and they are handed over once stored.
_FIXED = {"enable.auto.commit": True, "enable.auto.offset.store": False}
_REFUSALS = (
    KafkaError._AUTHENTICATION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
)


class Consumed(NamedTuple):
    added: int = 0
    known: int = 0
    set_aside: int = 0


def consume(
    brokers: str,
    topic: str,
    store: Store | str | Path = DEFAULT_STORE,
    config: ConfigSource = None,
    *,
    group: str = "maylike",
    kafka: Mapping[str, Any] | None = None,
    stop: Event | None = None,
    warn: Callable[[str], None] = silent,
) -> Consumed:
    """Run until `stop` is set.

    `kafka` holds librdkafka's settings. The environment may too: MAYLIKE_KAFKA_SASL_PASSWORD
    is `sasl.password`.
    """
    if not (brokers and topic and group):
        raise ConfigError("The brokers, the topic and the group cannot be blank.")
    run = _Run(read_config(config).data, stop or Event(), warn)
    own: dict[str, Any] = {"bootstrap.servers": brokers, "group.id": group}
    own |= {"error_cb": run.hear, "on_commit": run.hear_commit}
    try:
        consumer = Consumer(_DEFAULTS | _from_environment() | dict(kafka or {}) | _FIXED | own)
        with closing(consumer), opened(store, create=True) as target:
            consumer.subscribe([topic])
            return run.copy(consumer, target)
    except KafkaException as error:
        raise ConfigError(
            f"Kafka: {error.args[0].str().rstrip('.')}.\n"
            f"Check the topic, the group, and the settings in {_PREFIX}* variables."
        ) from None


def _from_environment() -> dict[str, str]:
    return {
        name.removeprefix(_PREFIX).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(_PREFIX)
    }


class _Run:
    def __init__(self, settings: DataSettings, stop: Event, warn: Callable[[str], None]) -> None:
        self._settings = settings
        self._stop = stop
        self._warn = warn
        self._warned: dict[object, float] = {}
        self._refusal: KafkaError | None = None

    def copy(self, consumer: Consumer, store: Store) -> Consumed:
        total = Consumed()
        while not self._stop.is_set():
            batch = []
            for message in consumer.consume(BATCH, GATHERING):
                if error := message.error():
                    self.hear(error)
                else:
                    batch.append(message)
            if self._refusal:
                raise KafkaException(self._refusal)
            if batch and (done := self._keep(batch, store)):
                total = Consumed(*map(sum, zip(total, done, strict=True)))
                for last in {(each.topic(), each.partition()): each for each in batch}.values():
                    # If the partition has gone to another consumer, that one reads these again.
                    with suppress(KafkaException):
                        consumer.store_offsets(last)
        return total

    def hear(self, error: KafkaError) -> None:
        if error.fatal() or error.code() in _REFUSALS:
            self._refusal = error
        else:
            self._warn_once(error.code(), f"Kafka: {error.str()}")

    def hear_commit(self, error: KafkaError | None, partitions: list[Any]) -> None:
        """A failed commit reaches no other callback, and would be noticed only as a replay."""
        for each in (error, *(partition.error for partition in partitions)):
            if each and each.code() != KafkaError._NO_OFFSET:
                self.hear(each)

    def _keep(self, batch: list[Any], store: Store) -> Consumed | None:
        """Waits for as long as the store is down. None if told to stop meanwhile."""
        now = time.time_ns() // 1000
        messages = [self._message(each, now) for each in batch]
        events, rejects = read_messages(messages, self._settings, now)
        while True:
            try:
                if rejects:
                    store.set_aside(rejects)
                added = sum(store.append(events))
                break
            except StoreError as error:
                self._warn_once("store", f"{str(error).splitlines()[0]} Trying again.")
                if self._stop.wait(PAUSE):
                    return None
        if rejects:
            self._warn_once("rejects", "Set unreadable messages aside: see `maylike rejects`.")
        return Consumed(added, len(events) - added, len(rejects))

    def _message(self, message: Any, now: int) -> Message:
        # A producer's clock may be unset, or fast.
        sent = min(quick_time(message.timestamp()[1], self._settings) or now, now)
        place = f"{message.topic()}/{message.partition()}/{message.offset()}"
        return Message(place, sent, message.value())

    def _warn_once(self, kind: object, text: str) -> None:
        if time.monotonic() >= self._warned.get(kind, 0):
            self._warned[kind] = time.monotonic() + QUIET
            self._warn(text)
