"""Over the wire, on librdkafka's test cluster, which listens on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import polars as pl
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from stored import NOW, items_of

from maylike.errors import ConfigError
from maylike.reading.settings import DataSettings
from maylike.store import open_store
from maylike.store.kafka import consume
from maylike.store.messages import Message, read_messages

# The group must soon forget a killed consumer. The test cluster takes 3 s to form a group.
QUICK = {
    "session.timeout.ms": "4000",
    "heartbeat.interval.ms": "200",
    "max.poll.interval.ms": "4000",
}


class Topic:
    def __init__(self):
        self.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self.producer.list_topics("events", timeout=10).brokers.values()
        self.brokers = f"{broker.host}:{broker.port}"

    def send(self, *values, partition=0):
        for value in values:
            text = value if isinstance(value, bytes | None) else json.dumps(value)
            self.producer.produce("events", text, partition=partition, timestamp=NOW // 1000)
        assert self.producer.flush(10) == 0

    def committed(self):
        options = {"bootstrap.servers": self.brokers, "group.id": "maylike"}
        with closing(Consumer(options)) as asker:
            found = asker.committed([TopicPartition("events", n) for n in range(4)], timeout=10)
        return sum(max(each.offset, 0) for each in found)

    @contextmanager
    def consumed_into(self, store, warnings):
        stop = Event()
        with ThreadPoolExecutor(1) as threads:
            options = {"kafka": QUICK, "stop": stop, "warn": warnings.append}
            try:
                yield threads.submit(consume, self.brokers, "events", store, **options)
            finally:
                stop.set()


@pytest.fixture
def topic():
    made = Topic()
    yield made
    made.producer.close()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_faults_are_set_aside_and_their_neighbours_kept():
    sound = {"user": "u", "item": "a"}
    values = [sound, [sound | {"id": "own"}, 7], {"events": [sound | {"time": NOW - 5}]}]
    values += [{"userId": 12, "item": "a", "dwell": "long"}, {"item": "a"}]
    texts = [*map(json.dumps, values), b"\xff{", None, b"[" * 100_000]
    messages = [Message(f"t/0/{n}", NOW - 1, text) for n, text in enumerate(texts)]
    events, rejects = read_messages(messages, DataSettings(), NOW)
    kept = [(each.id, NOW - each.record.time) for each in events]
    assert kept == [("t/0/0", 1), ("own", 1), ("t/0/2/0", 5)]
    found = {each.place: each[2:] for each in rejects}
    assert sorted(found) == [f"t/0/{n}" for n in ("1/1", 3, 4, 5, 6, 7)]
    assert found["t/0/3"] == ('cannot read "long" in column "dwell" (1 row).', "12", texts[3])
    assert found["t/0/4"] == ('there is no "user" field, or it has no value.', None, None)


def test_offsets_wait_for_a_store_that_is_down(topic, postgres):
    topic.send({"user": "u", "item": "a"}, b"not JSON", {"user": "u", "item": "b"})
    warnings = []
    with open_store(postgres.url) as store:
        postgres.stop()
        with topic.consumed_into(store, warnings) as stopped_early:
            wait_for(lambda: warnings)
        assert stopped_early.result() == (0, 0, 0)
        assert topic.committed() == 0

        with topic.consumed_into(store, warnings) as patient:
            wait_for(lambda: len(warnings) == 2)
            postgres.start()
            wait_for(lambda: items_of(store, "u") == ["a", "b"])
        assert patient.result() == (2, 0, 1)
        assert topic.committed() == 3
        assert "Trying again" in warnings[0]
        assert store.histories(["u"], 1)[0][0].time == NOW
        assert [each.place for each in store.rejects()] == ["events/0/1"]


def test_an_outage_longer_than_the_poll_interval_loses_and_doubles_nothing(topic, postgres):
    topic.send({"user": "u", "item": "a"})
    warnings = []
    with open_store(postgres.url) as store:
        postgres.stop()
        with topic.consumed_into(store, warnings) as consumed:
            wait_for(lambda: warnings)
            time.sleep(5.5)
            postgres.start()
            topic.send({"user": "u", "item": "b"})
            wait_for(lambda: items_of(store, "u") == ["a", "b"])
    assert consumed.result().added == topic.committed() == 2
    assert any("maximum poll interval" in each for each in warnings)


def test_a_killed_consumer_loses_and_doubles_nothing(topic, tmp_path):
    def send(numbers):
        for partition in range(4):
            values = ({"user": f"u{n % 50}", "item": str(n)} for n in numbers[partition::4])
            topic.send(*values, partition=partition)

    def stored():
        return [int(item) for part in store.events() for item in part["item"]]

    @contextmanager
    def consumer():
        # With no commit before the kill, the second consumer is sent everything again.
        settings = QUICK | {"auto.commit.interval.ms": "600000"}
        names = {f"MAYLIKE_KAFKA_{k.upper().replace('.', '_')}": v for k, v in settings.items()}
        line = ["-m", "maylike", "consume", "--brokers", topic.brokers, "--topic", "events"]
        options = {"cwd": tmp_path, "env": os.environ | names, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, *line], **options) as process:
            try:
                yield process
            finally:
                process.kill()

    with open_store(tmp_path / "maylike.db") as store:
        send(range(8000))
        with consumer():
            wait_for(lambda: items_of(store, "u0") or items_of(store, "u1"))
        before = len(stored())
        send(range(8000, 9000))
        with consumer() as process:
            wait_for(lambda: len(set(stored())) == 9000)
            process.send_signal(signal.SIGTERM)
            lines = process.communicate(timeout=30)[0].decode().splitlines()
        assert process.returncode == 0
        assert lines[0].split()[-1] == f"{9000 - before:,}"
        assert lines[1].split()[-1] != "0"
        assert sorted(stored()) == list(range(9000))
        assert pl.concat(store.events())["id"].n_unique() == 9000


def test_a_wrong_setting_is_named(topic, tmp_path, monkeypatch):
    monkeypatch.setenv("MAYLIKE_KAFKA_SASL_PASWORD", "hunter2")
    with pytest.raises(ConfigError, match=r"sasl\.pasword") as caught:
        consume(topic.brokers, "events", tmp_path / "s.db")
    assert "hunter2" not in str(caught.value)
