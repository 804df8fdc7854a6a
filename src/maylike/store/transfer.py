"""Whole logs into a store, and out of it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import polars as pl

from maylike.config import ConfigSource, read_config
from maylike.errors import InputError
from maylike.parts import Spool
from maylike.progress import Progress, silent
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source
from maylike.reading.frames import packed, unpacked
from maylike.reading.live import live_events_of
from maylike.reading.records import as_time
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import StoredSheet
from maylike.store.contract import Store
from maylike.store.frames import fitted, log_types, whole_log
from maylike.store.opening import DEFAULT_STORE, opened

# Events in each transaction of an import: few enough that a running service hardly waits.
IMPORT_STEP = 5000
# And in a store that has never been served. A commit writes each page that it touched, and a few
# thousand users touch most of the index.
UNSERVED_STEP = 50_000


class Imported(NamedTuple):
    """`known` events were in the store already."""

    added: int
    known: int
    notes: tuple[str, ...]


def import_events(
    events: Source | Events,
    store: Store | str | Path = DEFAULT_STORE,
    config: ConfigSource = None,
    *,
    at: Any = None,
    progress: Progress = silent,
) -> Imported:
    """Add a log to a store. Running it again, whole or after an interruption, doubles nothing.

    `at` is the time to give the events of a log that has none.
    """
    settings = read_config(config).data
    log = read_events(events, settings, cards="any")
    table = _with_ids(_with_times(log, at, settings))
    added = done = 0
    with opened(store, create=True) as target:
        while done < table.height:
            part = table.slice(done, IMPORT_STEP if target.revision() else UNSERVED_STEP)
            added += sum(target.append(live_events_of(part)))
            done += part.height
            progress("Importing", done / table.height)
    return Imported(added, table.height - added, log.notes)


def _with_times(log: Events, at: Any, settings: DataSettings) -> pl.DataFrame:
    if log.has_times and at is not None:
        raise InputError("These events have times of their own.\nLeave out --at.")
    if not log.has_times and at is None:
        raise InputError(
            "These events have no times, which a store needs to order them among its others.\n"
            "Add a time column, or date them all, in row order, as in --at 2026-01-31."
        )
    if log.has_times:
        return log.table
    return log.table.with_columns(time=pl.lit(as_time(at, settings), pl.Int64))


def _with_ids(table: pl.DataFrame) -> pl.DataFrame:
    """An event with no id gets one from its time, and from how many just like it came before.

    It needs no more, since a resend must also match in user, item and action.
    """
    if "id" not in table.columns:
        table = table.with_columns(id=pl.lit(None, pl.String))
    query = ["query"] if "query" in table.columns else []
    repeats = pl.int_range(pl.len()).over("user", "item", "action", "time", "id", *query)
    made = pl.concat_str(
        pl.lit("import"), "time", repeats, *query, separator="/", ignore_nulls=True
    )
    return table.with_columns(pl.col("id").fill_null(made))


def stored_sheets(location: str | Path) -> Iterator[StoredSheet]:
    """A store's events in pieces. Their columns are known only after the last, so they wait."""
    with opened(location, create=False) as store:
        spool = Spool()
        outlines = []
        for number, part in enumerate(store.events()):
            spool.add(number, packed(part))
            outlines.append((part.schema, part.count().row(0, named=True)))
        types = log_types(outlines)
        cards = [pl.Series(dtype=pl.UInt64)]
        if "request" in types:
            cards += (requests.hash() for requests in store.requests())
        name = store.name
    yield StoredSheet(name, list(types), pl.DataFrame(schema=types), cards=pl.concat(cards))
    start = 0
    for number in range(len(outlines)):
        frame = fitted(unpacked(next(spool.pieces(number))).lazy(), types).collect()
        yield StoredSheet(name, frame.columns, frame, start=start)
        start += frame.height


def export(
    store: Store | str | Path, out: str | Path, *, since: Any = None, until: Any = None
) -> dict[Path, int]:
    """Write a store's events and cards to a new folder, and give each file's count of rows.

    Cards whose signals have another width than the first's go to cards-2.parquet, and so on.
    """
    folder = Path(out)
    span = [None if time is None else as_time(time, DataSettings()) for time in (since, until)]
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty.\nGive --out a new folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (
            opened(store, create=False) as source,
            TemporaryDirectory(prefix=".export-", dir=folder.resolve().parent) as work,
        ):
            draft = Path(work, "draft")
            draft.mkdir(0o700)
            counts = {}
            for name, table in _tables(source, Path(work), *span).items():
                table.sink_parquet(draft / name)
                counts[folder / name] = _scan(draft / name).select(pl.len()).collect().item()
            draft.replace(folder.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror or error}.") from None
    return counts


def _tables(
    store: Store, work: Path, since: int | None, until: int | None
) -> dict[str, pl.LazyFrame]:
    """A file's columns are known only after its last part, so the parts wait on disk."""
    events = whole_log(_spilled(store.events(since, until), work / "events"))
    times = pl.col("^(time|starts|ends)$").cast(pl.Datetime("us", "UTC"))
    tables = {"events.parquet": events.with_columns(times)}

    parts = map(_without_blank_signals, store.cards(since, until, signals=True))
    cards = _spilled(parts, work / "cards")
    kinds = [part.collect_schema().get("signals") for part in cards]
    widths = list(dict.fromkeys(kind for kind in kinds if kind is not None))
    files: dict[str, list[pl.LazyFrame]] = {}
    for part, kind in zip(cards, kinds, strict=True):
        number = 0 if kind is None else widths.index(kind)
        files.setdefault(f"cards{f'-{number + 1}' if number else ''}.parquet", []).append(part)
    return tables | {name: pl.concat(parts, how="diagonal") for name, parts in files.items()}


def _without_blank_signals(cards: pl.DataFrame) -> pl.DataFrame:
    return cards if cards["signals"].count() else cards.drop("signals")


def _spilled(parts: Iterable[pl.DataFrame], stem: Path) -> list[pl.LazyFrame]:
    scans = []
    for number, part in enumerate(parts):
        path = stem.with_suffix(f".{number}")
        part.write_parquet(path, compression="lz4")
        scans.append(_scan(path))
    return scans


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False)
