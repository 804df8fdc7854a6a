"""The commands that ask a model."""

from dataclasses import replace
from typing import Annotated

from typer import Option

import maylike
from maylike.cli import display, options
from maylike.errors import InputError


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
    out: options.ResultFile = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Recommend items for one user, or for a table of requests."""
    from maylike.cli.results import check_result_file, write_results
    from maylike.reading.events import read_events
    from maylike.reading.requests import read_requests

    if (user is None) == (requests is None):
        raise InputError("Say whom to recommend for: either --user ID or --requests FILE.")
    check_result_file(out, [*events, requests])
    loaded = maylike.load(model)
    chosen = options.settings(loaded.config, skip_bad_rows, encoding, threads=threads)
    log = read_events(events, chosen.data, allow_empty=True)
    asked = read_requests(requests or [{"user": user}], chosen.data)
    for note in log.notes + asked.notes:
        display.remark(f"note: {note}")
    with display.progress_bars() as progress:
        results = replace(loaded, config=chosen).recommend_batch(log, asked, k, progress=progress)
    if out is None and display.out.is_terminal:
        results = loaded.with_titles(results)
    write_results(results, out)
