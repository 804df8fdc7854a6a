"""Crashes, full disks, locks and restarts, and what erasure leaves on disk."""

import os
import resource
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import pytest
from stored import NOW, card, event, items_of

from maylike.errors import StoreError
from maylike.store import open_store, sqlite
from maylike.store import postgres as postgres_store
from maylike.store.contract import Reject

# Appends without end, reads, and prints the number of each batch once it is acknowledged.
WRITER = """
import itertools, sys
from stored import event
from maylike.store import open_store
store = open_store(sys.argv[1])
for batch in itertools.count():
    store.append([event(f"{sys.argv[2]}{n}", str(batch), id=str(n)) for n in range(50)])
    store.histories(["a1"], 5)
    print(batch, flush=True)
"""


@contextmanager
def writer(location, name):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [sys.executable, "-c", WRITER, str(location), name]
    options = {"env": os.environ | {"PYTHONPATH": paths}, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "maylike.db"


@pytest.fixture
def impatient(monkeypatch):
    for module in (sqlite, postgres_store):
        monkeypatch.setattr(module, "PATIENCE", 0.2)


def bytes_in(folder):
    """Read by another process: closing the file here would drop this one's locks on it."""
    return subprocess.check_output(["find", folder, "-type", "f", "-exec", "cat", "{}", "+"])


def run_sql(location, statement):
    if location.startswith("postgresql"):
        with psycopg.connect(location, autocommit=True, options="-c search_path=maylike") as other:
            other.execute(statement)
    else:
        with closing(sqlite3.connect(location, isolation_level=None)) as other:
            other.execute(statement)


def test_first_opens_at_once_make_one_store(location):
    def open_and_append(number):
        with open_store(location) as store:
            store.append([event("u", str(number))])
            return len(items_of(store, "u"))

    with ThreadPoolExecutor(8) as threads:
        assert max(threads.map(open_and_append, range(8))) == 8


def test_a_newer_schema_is_refused(store, location):
    run_sql(location, "UPDATE maylike SET version = 2")
    with pytest.raises(StoreError, match=r"version 2.*\nUpgrade"):
        open_store(location)


def test_only_create_makes_a_store(location):
    with pytest.raises(StoreError, match="no store"):
        open_store(location, create=False)


def test_another_programs_file_is_refused_and_left_alone(path):
    run_sql(str(path), "CREATE TABLE orders (id)")
    path.with_name("events.csv").write_text("user,item\n" * 100)
    before = bytes_in(path.parent)
    with pytest.raises(StoreError, match="another program's"):
        open_store(path)
    with pytest.raises(StoreError, match="not a database"):
        open_store(path.with_name("events.csv"))
    with pytest.raises(StoreError, match="its folder"):
        open_store(path.parent / "absent" / "s.db")
    assert bytes_in(path.parent) == before


def test_a_database_that_cannot_hold_every_id_is_refused(postgres):
    run_sql(postgres.url, "CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(StoreError, match="ENCODING 'UTF8'"):
        open_store(f"{postgres.url}&dbname=latin")


def test_the_files_are_private(path):
    with open_store(path) as store:
        store.append([event("u", "a")])
        assert [stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir()] == [0o600] * 4


def test_two_writers_take_turns_and_a_kill_loses_nothing_acknowledged(store, location):
    with writer(location, "a") as first, writer(location, "b") as second:
        for _ in range(40):
            assert first.stdout.readline()
            assert second.stdout.readline()
        first.kill()
        second.kill()
        acknowledged = [40 + len(each.stdout.readlines()) for each in (first, second)]
    log = pl.concat(store.events())
    for name, count in zip("ab", acknowledged, strict=True):
        batches = log.filter(pl.col("user").str.starts_with(name))["item"].value_counts()
        assert len(batches) in (count, count + 1)
        assert set(batches["count"]) == {50}
    # Once both are under way, neither keeps the lock for long.
    turns = log["user"].str.head(1).rle().struct["len"][1:-1]
    assert turns.median() <= 4 * 50
    assert store.append([event("a0", "0", id="0"), event("c", "0")]) == [False, True]


def test_the_write_ahead_log_stays_short_between_busy_writers(path, monkeypatch):
    monkeypatch.setattr(sqlite, "LONGEST_WAL", 1 << 18)
    with open_store(path) as store, ThreadPoolExecutor(2) as threads:

        def write(number):
            store.log([card(str(number), "u", width=5000)], 0)
            return Path(f"{path}-wal").stat().st_size

        assert max(threads.map(write, range(300))) < 3 << 20 < path.stat().st_size / 2


@pytest.mark.usefixtures("impatient")
def test_no_checkpoint_runs_beside_a_writer(path, monkeypatch):
    with open_store(path) as store, closing(sqlite3.connect(path)) as other:
        store.append([event("<ann>", "a")])
        monkeypatch.setattr(sqlite, "LONGEST_WAL", 0)
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            store.append([event("u", "b")])
        assert b"<ann>" not in bytes_in(path)


@pytest.mark.usefixtures("impatient")
def test_a_locked_store_is_read_but_refuses_writes_in_time(location):
    if location.startswith("postgresql"):
        connect, lock = psycopg.connect, f"SELECT pg_advisory_lock({postgres_store.WRITE_LOCK})"
    else:
        connect, lock = sqlite3.connect, "BEGIN EXCLUSIVE"
    with open_store(location) as store:
        store.append([event("u", "a")])
        with closing(connect(location)) as other:
            other.execute(lock)
            started = time.monotonic()
            with pytest.raises(StoreError, match=r"locked for 0\.2 seconds"):
                store.append([event("u", "b")])
            assert time.monotonic() - started < 3
            assert items_of(store, "u") == ["a"]
        store.append([event("u", "c")])
        assert items_of(store, "u") == ["a", "c"]


def test_a_disk_that_takes_no_more_refuses_whole_batches_until_it_does(path):
    batch = [event("u", "x" * 200, id=str(number)) for number in range(5000)]
    with open_store(path) as store:
        store.append([event("u", "a")])
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
        try:
            with pytest.raises(StoreError, match="space"):
                store.append(batch)
            assert items_of(store, "u") == ["a"]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert all(store.append(batch))


def test_a_restarted_server_keeps_what_it_acknowledged(postgres):
    with open_store(postgres.url) as store:
        store.append([event("u", "a")])
        postgres.stop()
        for call in (store.revision, lambda: store.append([event("u", "b")])):
            with pytest.raises(StoreError, match="server is up"):
                call()
        postgres.start()
        store.append([event("u", "c")])
        # A restart between two calls fails neither.
        postgres.stop("fast")
        postgres.start()
        assert items_of(store, "u") == ["a", "c"]


def fill(store, users):
    """Everything of user 7 holds "<7>", in rows of many sizes and out of time order."""
    random = np.random.default_rng(0)
    for batch in range(12):
        marks = [f"<{number}>" for number in random.integers(users, size=500)]
        seconds = (batch * 100 + random.integers(300, size=500)).tolist()
        events = [
            event(mark, mark * (1 + n % 40), seconds[n], f"{mark}{batch}.{n}", others={mark: mark})
            for n, mark in enumerate(marks)
        ]
        store.append(events)
        store.log([card(m, m, seconds[0], [m * 99] * (batch % 12)) for m in marks[:250]], 0)
        store.set_aside([Reject(NOW + 10**10, f"{batch}/{m}", m, m, m) for m in marks[:150]])


def test_erased_users_leave_no_trace_in_the_files_while_others_work(path):
    with open_store(path) as store:
        fill(store, 120)
        for number in range(0, 40, 2):
            store.merge(f"<{number}>", f"<{number + 1}>")
            store.append([event(f"<{number}>", "late", 900)])
        store.expire(NOW + 700 * 10**6, NOW + 1000 * 10**6)
        with writer(path, "a") as other:
            assert other.stdout.readline()
            for number in [*range(1, 40, 2), *range(40, 100)]:
                assert store.erase(f"<{number}>") > 0
            left = bytes_in(path.parent)
    assert [n for n in range(120) if f"<{n}>".encode() in left] == list(range(100, 120))


def test_expired_rows_give_their_space_to_new_ones(path):
    with open_store(path) as store:
        sizes = []
        for day in range(4):
            store.log([card(str(n), "u", day, width=100) for n in range(6000)], 0)
            store.expire(None, NOW + day * 10**6 + 1)
            with closing(sqlite3.connect(path)) as other:
                sizes.append(other.execute("PRAGMA page_count").fetchone()[0])
    assert sizes[3] < 1.05 * sizes[1]


@pytest.mark.usefixtures("impatient")
def test_an_erasure_that_a_long_reader_holds_up_says_so(path):
    with open_store(path) as store:
        store.append([event("<ann>", "a")])
        with closing(sqlite3.connect(path, isolation_level=None)) as backup:
            backup.execute("BEGIN")
            backup.execute("SELECT * FROM events").fetchall()
            with pytest.raises(StoreError, match="Erase the user again"):
                store.erase("<ann>")
        assert store.erase("<ann>") == 0
        assert b"<ann>" not in bytes_in(path.parent)


def test_a_full_vacuum_clears_an_erased_user_from_postgresqls_tables(postgres):
    with open_store(postgres.url) as store:
        for user in ("<ann>", "<bob>"):
            store.append([event(user, user, id=str(n)) for n in range(20)])
            store.log([card(user, user)], 0)
        run_sql(postgres.url, "ANALYZE events, cards")
        store.erase("<ann>")
    run_sql(postgres.url, "VACUUM FULL events, cards, rejects, aliases")
    run_sql(postgres.url, "CHECKPOINT")
    with psycopg.connect(postgres.url) as other:
        query = "SELECT oid FROM pg_database WHERE datname = current_database()"
        left = bytes_in(postgres.data / "base" / str(other.execute(query).fetchone()[0]))
    assert b"<bob>" in left
    assert b"<ann>" not in left
