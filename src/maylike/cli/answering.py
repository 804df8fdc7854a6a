"""The commands that ask a model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import maylike
from maylike.cli import display, options
from maylike.errors import InputError

if TYPE_CHECKING:
    from maylike.data.inquiries import Inquiry
    from maylike.writing import Pieces

# What is printed of cards that were logged.
_LOGGED = ("user", "rank", "item", "score", "reason", "type", "request")


def recommend(
    model: options.ModelFolder,
    events: options.HistoryFiles,
    user: options.User = None,
    requests: options.RequestFile = None,
    every: Annotated[bool, Option("--all", help="One request for each user of the log.")] = False,
    time: options.Time = None,
    k: options.Count = 10,
    types: options.Types = None,
    where: options.Where = None,
    page: Annotated[int | None, Option(help="A later page, with no repeats.")] = None,
    rules: options.RuleFile = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="A [policy], in TOML.")] = None,
    explore: Annotated[
        float | None, Option(help="The share of cards that get an insertion.")
    ] = None,
    log: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the cards to this Parquet, to learn from."),
    ] = None,
    items: options.NewItems = None,
    out: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A .csv, .tsv, .parquet or .jsonl file; on Spark, also a folder. Default: print.",
        ),
    ] = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Recommend items for one user, or for a table of requests."""
    from maylike.cli.results import check_result_file, spark_writer
    from maylike.writing import CARDS, write_file

    if not every:
        check_whom(user, requests, time)
    elif (user, requests, time) != (None, None, None):
        raise InputError(
            "--all answers for every user, so leave out --user, --requests and --time."
        )
    check_result_file(log, [*events, requests, items], model, CARDS)
    if log is not None and log.exists():
        raise InputError(f"{log} exists, and logged cards cannot be made again. Name a new file.")
    reading = skip_bad_rows, encoding, threads, config, log_format
    loaded = with_rules(open_model(model, items, *reading, engine=engine, master=master), rules)
    write_folder = spark_writer(out, model, loaded.config)
    file = None if out is None or write_folder else Path(out)
    check_result_file(file, [*events, requests, items], model)
    inquiry = read_asked(loaded, events, user, requests, time)
    policy: dict[str, Any] = {
        "types": types and types.split(","),
        "where": where,
        "page": page,
        "explore": explore,
    }
    with display.progress_bars() as progress:
        results = loaded.recommend_parts(
            inquiry, k, logged=log is not None, progress=progress, **policy
        )
    if log is not None:
        write_file(results, log, CARDS)
        results = results.map(lambda cards: cards.select(_LOGGED))
    if write_folder:
        write_folder(results)
    else:
        _deliver(loaded, results, file)


def similar(
    model: options.ModelFolder,
    sources: Annotated[
        list[str] | None, Argument(metavar="[ITEM]...", help="Each gets a list of its own.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Every item that has a vector.")] = False,
    together: Annotated[bool, Option("--together", help="One list, like all the items.")] = False,
    unlike: Annotated[
        list[str] | None, Option(metavar="ITEM", help="Steer away from it. Implies --together.")
    ] = None,
    where: options.Where = None,
    within_km: Annotated[float | None, Option(metavar="KM", help="From the items.")] = None,
    k: options.Count = 10,
    items: options.NewItems = None,
    out: options.ResultFile = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Find the items most like an item, or like several."""
    import polars as pl

    from maylike.cli.results import check_result_file

    if bool(sources) == every or (every and (together or unlike)):
        raise InputError("Name one item or more, or pass --all with no --together or --unlike.")
    check_result_file(out, [items], model)
    loaded = open_model(model, items, skip_bad_rows, encoding, threads)
    if sources and (together or unlike):
        found = loaded.similar(sources, k, unlike=unlike or (), where=where, within_km=within_km)
        rows = [("|".join(sources), rank, *each[:2]) for rank, each in enumerate(found, 1)]
        schema = {"source": pl.String, "rank": pl.Int64, "item": pl.String, "score": pl.Float32}
        results = pl.DataFrame(rows, schema, orient="row")
    else:
        with display.progress_bars() as progress:
            results = loaded.similar_batch(
                sources or None, k, where=where, within_km=within_km, progress=progress
            )
    asked = int(loaded.recommender.catalogue.is_item.sum()) if every else len({*(sources or ())})
    if results.is_empty():
        _pass_on(["No other item passes the filter and the distance."])
    elif not (together or unlike) and (missing := asked - results["source"].n_unique()):
        _pass_on([f"{missing:,} of {asked:,} items have no vector, or no neighbour that passes."])
    _deliver(loaded, [results], out)


def vectors(
    model: options.ModelFolder,
    out: Annotated[
        Path, Option(metavar="FILE", help="A .parquet, or word2vec .txt or .bin, file.")
    ],
    events: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Export these users' vectors instead. It needs intent."),
    ] = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Export the items' vectors, or users' sequence embeddings."""
    from maylike.cli.results import check_result_file
    from maylike.data.engines import shards_of
    from maylike.writing import VECTORS, write_file

    check_result_file(out, events or [], model, VECTORS)
    loaded = open_model(model, None, skip_bad_rows, encoding, threads, log_format=log_format)
    if not events:
        loaded.export_vectors(out)
        return
    loaded.require_intent()
    inquiry = loaded.inquiry(shards_of(events, loaded.config))
    _pass_on(inquiry.notes)
    write_file(loaded.user_vector_parts(inquiry), out, VECTORS)


def check_whom(user: str | None, requests: str | None, time: str | None) -> None:
    if (user is None) == (requests is None):
        raise InputError("Say whom to answer for: either --user ID or --requests FILE.")
    if time is not None and user is None:
        raise InputError("--time goes with --user. A table of requests has its own time column.")


def read_asked(
    model: maylike.Model,
    events: list[str],
    user: str | None,
    requests: str | None,
    time: str | None,
) -> Inquiry:
    from maylike.reading.records import as_time

    settings, request = model.config.data, {"user": user}
    if time is not None:
        # Refused here, since a table would let a placeholder pass as no time.
        as_time(time, settings)
        request["time"] = time
    inquiry = model.inquiry(events, requests if user is None else [request])
    _pass_on(inquiry.notes)
    return inquiry


def open_model(
    folder: Path,
    items: str | None,
    skip_bad_rows: bool,
    encoding: str | None,
    threads: int | None,
    config: Path | None = None,
    log_format: str | None = None,
    **flags: Any,
) -> maylike.Model:
    from maylike.reading.items import read_items

    model = maylike.load(folder)
    chosen = options.settings(
        [model.config, config], skip_bad_rows, encoding, log_format, threads=threads, **flags
    )
    if items is None:
        return replace(model, config=chosen)
    listed = read_items(items, chosen.data)
    _pass_on(listed.notes)
    return replace(model, config=chosen).with_items(listed)


def with_rules(model: maylike.Model, rules: str | None) -> maylike.Model:
    if rules is None:
        return model
    model = model.with_rules(rules)
    if skipped := model.recommender.rulebook.skipped:
        _pass_on([f"{len(skipped)} optional rules lack their columns: see `maylike rules check`."])
    return model


def _pass_on(notes: Iterable[str]) -> None:
    for note in notes:
        display.remark(f"note: {note}")


def _deliver(model: maylike.Model, results: Pieces, out: Path | None) -> None:
    from maylike.cli.results import is_shown, write_results

    write_results(map(model.with_titles, results) if is_shown(out) else results, out)
