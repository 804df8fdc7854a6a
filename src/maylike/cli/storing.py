"""The commands that fill a store and empty it."""

import signal
from pathlib import Path
from threading import Event, Thread
from typing import Annotated

from typer import Option

from maylike.cli import display, options

StoreLocation = Annotated[
    str,
    Option(
        "--store",
        metavar="PATH_OR_URL",
        envvar="MAYLIKE_STORE",
        help="An SQLite file, or a postgresql:// URL.",
    ),
]
DEFAULT_STORE = "maylike.db"


def import_events(
    events: options.EventFiles,
    store: StoreLocation = DEFAULT_STORE,
    config: options.ConfigFile = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="The time for a log that has none.")
    ] = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Add a log to a store. Running it twice doubles nothing."""
    from maylike.store import transfer

    chosen = options.settings(config, skip_bad_rows, encoding, log_format)
    with display.progress_bars() as progress:
        done = transfer.import_events(events, store, chosen, at=at, progress=progress)
    for note in done.notes:
        display.remark(f"note: {note}")
    display.show_lines([("Added", f"{done.added:,}"), ("Had before", f"{done.known:,}")])


def export(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    store: StoreLocation = DEFAULT_STORE,
    since: Annotated[str | None, Option(metavar="TIME", help="The first moment, in UTC.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="The end, not included.")] = None,
) -> None:
    """Write a store's events and logged cards as Parquet."""
    from maylike.store import transfer

    counts = transfer.export(store, out, since=since, until=until)
    display.show_lines([("Wrote", f"{path}: {rows:,} rows") for path, rows in counts.items()])


def consume(
    brokers: Annotated[str, Option(metavar="HOST:PORT,...", help="Where Kafka is.")],
    topic: Annotated[str, Option(metavar="NAME", help="Its messages are events, in JSON.")],
    group: Annotated[str, Option(metavar="NAME", help="Its members share the topic.")] = "maylike",
    store: StoreLocation = DEFAULT_STORE,
    config: options.ConfigFile = None,
) -> None:
    """Copy events from Kafka into a store, until stopped.

    Give librdkafka's settings as variables, such as MAYLIKE_KAFKA_SASL_PASSWORD.
    """
    from maylike.store import kafka

    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # A handler may interrupt the code that holds the event's lock, so it must not take it.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    done = kafka.consume(brokers, topic, store, config, group=group, stop=stop, warn=display.remark)
    labels = ("Added", "Had before", "Set aside")
    display.show_lines([(label, f"{count:,}") for label, count in zip(labels, done, strict=True)])


def rejects(store: StoreLocation = DEFAULT_STORE, out: options.ResultFile = None) -> None:
    """Show the latest messages that `consume` could not read, and why."""
    import polars as pl

    from maylike.cli.results import check_result_file, write_results
    from maylike.store.contract import Reject
    from maylike.store.opening import open_store

    with open_store(store, create=False) as source:
        rows = source.rejects()
    check_result_file(out, [store])
    schema = dict.fromkeys(Reject._fields, pl.String) | {"time": pl.Datetime("us", "UTC")}
    write_results(pl.DataFrame(rows, schema, orient="row"), out)
