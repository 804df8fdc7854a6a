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
    import polars as pl


def recommend(
    model: options.ModelFolder,
    events: Annotated[
        list[str],
        Option(metavar="FILE", help="The users' histories. They never change the model."),
    ],
    user: Annotated[str | None, Option(metavar="ID", help="One user to answer for.")] = None,
    requests: Annotated[
        str | None, Option(metavar="FILE", help="A table of requests: user, and optionally more.")
    ] = None,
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
    out: options.ResultFile = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Recommend items for one user, or for a table of requests."""
    from maylike.cli.results import check_result_file
    from maylike.reading.events import read_events
    from maylike.reading.requests import read_requests
    from maylike.writing import CARDS, write_file

    if (user is None) == (requests is None):
        raise InputError("Say whom to recommend for: either --user ID or --requests FILE.")
    check_result_file(out, [*events, requests, items], model)
    check_result_file(log, [*events, requests, items], model, CARDS)
    if log is not None and log.exists():
        raise InputError(f"{log} exists, and logged cards cannot be made again. Name a new file.")
    loaded = with_rules(_open(model, items, skip_bad_rows, encoding, threads, config), rules)
    histories = read_events(events, loaded.config.data, allow_empty=True)
    asked = read_requests(requests or [{"user": user}], loaded.config.data)
    _pass_on(histories.notes + asked.notes)
    policy: dict[str, Any] = {
        "types": types and types.split(","),
        "where": where,
        "page": page,
        "explore": explore,
    }
    with display.progress_bars() as progress:
        results = loaded.recommend_batch(
            histories, asked, k, logged=log is not None, progress=progress, **policy
        )
    if log is not None:
        write_file(results, log, CARDS)
        results = results.select("user", "rank", "item", "score", "reason", "type", "request")
    _deliver(loaded, results, out)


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
    loaded = _open(model, items, skip_bad_rows, encoding, threads)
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
    _deliver(loaded, results, out)


def vectors(
    model: options.ModelFolder,
    out: Annotated[
        Path, Option(metavar="FILE", help="A .parquet, or word2vec .txt or .bin, file.")
    ],
) -> None:
    """Export the items' vectors."""
    from maylike.cli.results import check_result_file
    from maylike.writing import VECTORS

    check_result_file(out, [], model, VECTORS)
    maylike.load(model).export_vectors(out)


def _open(
    folder: Path,
    items: str | None,
    skip_bad_rows: bool,
    encoding: str | None,
    threads: int | None,
    config: Path | None = None,
) -> "maylike.Model":
    from maylike.reading.items import read_items

    model = maylike.load(folder)
    chosen = options.settings([model.config, config], skip_bad_rows, encoding, threads=threads)
    if items is None:
        return replace(model, config=chosen)
    listed = read_items(items, chosen.data)
    _pass_on(listed.notes)
    return replace(model, config=chosen).with_items(listed)


def with_rules(model: "maylike.Model", rules: str | None) -> "maylike.Model":
    if rules is None:
        return model
    model = model.with_rules(rules)
    if skipped := model.recommender.rulebook.skipped:
        _pass_on([f"{len(skipped)} optional rules lack their columns: see `maylike rules check`."])
    return model


def _pass_on(notes: Iterable[str]) -> None:
    for note in notes:
        display.remark(f"note: {note}")


def _deliver(model: "maylike.Model", results: "pl.DataFrame", out: Path | None) -> None:
    from maylike.cli.results import is_shown, write_results

    write_results(model.with_titles(results) if is_shown(out) else results, out)
