"""The commands that need no data: simulate and demo."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import maylike
from maylike.cli import display
from maylike.cli.learning import show_evaluation

DEMO_EVENTS = 40_000


class World(StrEnum):
    TRAVEL = "travel"
    CARS = "cars"


def simulate(
    world: Annotated[World, Argument(help="The kind of marketplace.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the tables, as Parquet files.")],
    events: Annotated[int, Option(help="How many events to write.")] = 100_000,
    seed: Annotated[int, Option(help="The same seed gives the same marketplace.")] = 0,
) -> None:
    """Write a simulated marketplace: an event log, an item table and, for cars, labels."""
    from maylike.simulate import cars, travel

    market = {World.TRAVEL: travel, World.CARS: cars}[world](events, seed)
    market.write(out)
    sizes = f"{len(market.events):,} events and {len(market.items):,} items"
    display.show_lines([("Simulated", f"{sizes} of a {world} marketplace, in {out}")])
    if market.labels is not None:
        display.show_lines([("Labels", f"{len(market.labels):,}, in {out / 'labels.parquet'}")])


def loop(
    seeds: Annotated[
        int, Option(min=2, max=100, help="How many marketplaces to average over.")
    ] = 5,
    events: Annotated[int, Option(min=20_000, help="The size of each one's own log.")] = 40_000,
) -> None:
    """Let simulated visitors react to cards day after day, and compare the ways of making them."""
    from maylike.experiments.report import tables

    display.remark(
        "Everything here is simulated, and says nothing of how real visitors would react."
    )
    with display.progress_bars() as progress:
        found = tables(seeds, events, progress)
    for title, header, rows in found:
        display.out.print(f"\n{title} (simulated)\n")
        display.show_table(header, rows)


def demo() -> None:
    """Simulate a travel marketplace, train on it, evaluate, and show some cards."""
    import polars as pl

    from maylike.simulate import travel

    display.remark(
        "Everything here is simulated. The first run also compiles, which takes a while."
    )
    market = travel(DEMO_EVENTS)
    with display.progress_bars() as progress:
        evaluation = maylike.evaluate(market.events, market.items, progress=progress)
    model = evaluation.model.with_rules("travel")
    display.out.rule("Training, on the first 90% of a simulated log")
    display.show_lines(model.summary.lines())
    display.out.rule("Accuracy on the rest (simulated)")
    show_evaluation(evaluation)

    titles = market.items.select("item", "title")
    named = market.events.join(titles, "item", "left", maintain_order="left")
    recent = named.filter(pl.len().over("user").is_between(4, 6))["user"].unique(
        maintain_order=True
    )
    for user in recent.tail(2):
        history = named.filter(pl.col("user") == user)
        display.out.rule("You may like (a simulated visitor)")
        steps = history.select(pl.format("{} {}", "action", pl.coalesce("title", "query")))
        display.show_lines([("So far", step) for step in steps.to_series()])
        _show_card(model.recommend(history.drop("title"), k=5, types=["item", "group"]))
    display.out.rule("You may like (a new visitor)")
    _show_card(model.recommend([], k=3))
    display.out.print("\nNext, with your own log: maylike train events.csv --out model")


def _show_card(card: "list[maylike.Recommendation]") -> None:
    display.out.print()
    display.show_table(("recommended", "reason"), [(each.title, each.reason) for each in card])
