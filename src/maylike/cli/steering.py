"""The commands that look inside a model and steer it: explain, learn and rules."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import maylike
from maylike.cli import display, options
from maylike.cli.answering import open_model, with_rules
from maylike.cli.learning import make
from maylike.errors import InputError

rules = Typer(help="Check, try and measure rules.", no_args_is_help=True, rich_markup_mode=None)

Rules = Annotated[str, Argument(metavar="RULES", help='A TOML file, or "travel" for the pack.')]
Cards = Annotated[list[str], Argument(metavar="CARDS...", help="Files from `recommend --log`.")]
Clicks = Annotated[
    list[str] | None,
    Option(metavar="FILE", help="Events whose `request` names the card that led to them."),
]
# For each entry of a card, a terminal shows this many experts and features.
SHOWN = 5


def explain(
    model: options.ModelFolder,
    city: Annotated[str | None, Option(help="What its residents and its visitors want.")] = None,
    events: Annotated[list[str] | None, Option(metavar="FILE", help="The user's history.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Why this user gets their card.")] = None,
    time: Annotated[
        str | None, Option(help="When the user asks. Later events are not seen.")
    ] = None,
    k: options.Count = 10,
    types: options.Types = None,
    rule_file: options.RuleFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Show the strongest transitions, a city's top demands, or the making of one user's card."""
    import polars as pl

    from maylike.data.engines import shards_of

    if (user is None) != (events is None) or (user and city):
        raise InputError("Give --user with --events, or --city, or neither.")
    if time is not None and user is None:
        raise InputError("--time is when one user asks, so give --user and --events too.")
    loaded = open_model(model, None, skip_bad_rows, encoding, None, log_format=log_format)
    loaded = with_rules(loaded, rule_file)
    if events and user:
        log = shards_of(events, loaded.config, allow_empty=True, users=pl.Series([user]))
        history = pl.concat(log.tables.map(lambda table: table.filter(user=user)))
        tables = maylike.explain(
            loaded, history, k, user=user, time=time, types=types and types.split(",")
        )
        for name in ("opinions", "features"):
            tables[name] = tables[name].filter(pl.int_range(pl.len()).over("rank") < SHOWN)
    else:
        tables = maylike.explain(loaded, k=k, city=city)
    for name, table in tables.items():
        display.out.print(f"\n{name.capitalize()}\n", style="bold")
        display.show_table(table.columns, table.iter_rows())


def learn(
    model: options.ModelFolder,
    cards: Cards,
    out: options.NewModel,
    events: Clicks = None,
    config: options.ConfigFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Make a model that also learns from the clicks on logged cards."""
    loaded = maylike.load(model)
    chosen = options.settings([loaded.config, config], skip_bad_rows, encoding, log_format)
    make(partial(maylike.learn, loaded, cards, events, chosen), out)


@rules.command()
def check(
    rule_file: Rules,
    model: Annotated[
        Path | None, Option(help="Check the columns against this model's items.")
    ] = None,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Name the rule and the field at fault, if there is one."""
    import numpy as np

    from maylike.data.catalogue import Catalogue
    from maylike.reading.items import read_items
    from maylike.reading.sheets import counted
    from maylike.rules.rulebook import Rulebook
    from maylike.rules.schema import read_rules

    found = read_rules(rule_file)
    if model is None and items is None:
        unchecked = "Pass --items or --model to check their columns too."
        display.show_lines([("Sound", f"{counted(len(found), 'rule')}. {unchecked}")])
        return
    loaded = None if model is None else maylike.load(model)
    catalogue = Catalogue.empty() if loaded is None else loaded.recommender.catalogue
    if items is not None:
        own = None if loaded is None else loaded.config
        chosen = options.settings([own, config], skip_bad_rows, encoding)
        catalogue = catalogue.extended(catalogue.demands, read_items(items, chosen.data).table)
    book = Rulebook(found, catalogue, np.arange(len(catalogue), dtype=np.int32), "UTC")
    skipped = [("Skipped", f"{rule}: {cause}") for rule, cause in book.skipped.items()]
    display.show_lines([("Sound", counted(len(book.rules), "rule")), *skipped])


@rules.command("test")
def try_out(
    rule_file: Rules,
    events: options.EventFiles,
    model: Annotated[Path | None, Option(help="Take the items from this model.")] = None,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    out: options.ResultFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Show each rule's trigger rate, hit rate and a sample of its output, on a log."""
    from maylike.cli.results import check_result_file, write_results
    from maylike.experts import BUILT_IN

    check_result_file(out, [*events, items], model)
    if model is None:
        others = [kind.name for kind in BUILT_IN if kind.name != "popularity"]
        chosen = options.settings(config, skip_bad_rows, encoding, log_format)
        loaded = maylike.train(events, items, chosen, leave_out=others, ranker={"requests": 0})
        loaded = replace(loaded, config=chosen)
    else:
        loaded = open_model(model, items, skip_bad_rows, encoding, None, config, log_format)
    write_results(maylike.try_rules(with_rules(loaded, rule_file), events), out)


@rules.command()
def report(
    model: options.ModelFolder,
    cards: Cards,
    events: Clicks = None,
    out: options.ResultFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Show each rule's exposure and its unbiased click rate, from logged cards."""
    from maylike.cli.results import check_result_file, write_results

    check_result_file(out, [*cards, *(events or ())], model)
    loaded = open_model(model, None, skip_bad_rows, encoding, None, log_format=log_format)
    write_results(maylike.rule_report(loaded, cards, events), out)


@rules.command()
def pack() -> None:
    """Print the travel pack, to copy and edit."""
    from maylike.rules.schema import TRAVEL_PACK

    sys.stdout.buffer.write(TRAVEL_PACK.read_bytes())
