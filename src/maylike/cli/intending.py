"""The command that predicts intent."""

from typing import Annotated

from typer import Option

from maylike.cli import display, options
from maylike.cli.answering import check_whom, open_model, read_asked


def intent(
    model: options.ModelFolder,
    events: options.HistoryFiles,
    user: options.User = None,
    requests: options.RequestFile = None,
    time: options.Time = None,
    k: options.Count = 5,
    reasons: Annotated[
        bool, Option("--reasons", help="Add the pages that weighed most, as a terminal does.")
    ] = False,
    items: options.NewItems = None,
    out: options.ResultFile = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Predict which label one user, or each of a table of requests, is heading for."""
    from maylike.cli.results import check_result_file, is_shown, write_results

    check_whom(user, requests, time)
    check_result_file(out, [*events, requests, items], model)
    loaded = open_model(model, items, skip_bad_rows, encoding, threads, log_format=log_format)
    loaded.require_intent()
    inquiry = read_asked(loaded, events, user, requests, time)
    with display.progress_bars() as progress:
        results = loaded.intent_parts(
            inquiry, k, reasons=reasons or is_shown(out), informed=True, progress=progress
        )
    firsts = results.map(lambda rows: rows.filter(rank=1))
    asked, informed = firsts.total(lambda rows: (len(rows), int(rows["informed"].sum())))
    if informed < asked:
        display.remark(
            f"note: {asked - informed:,} of {asked:,} requests have no known page in "
            "their history, and get the labels' shares among all visitors."
        )
    write_results(results.map(lambda rows: rows.drop("informed")), out)
