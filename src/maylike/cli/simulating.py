"""The commands that need no data: simulate and loop."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maylike.cli import display


class World(StrEnum):
    TRAVEL = "travel"
    CARS = "cars"


def simulate(
    world: Annotated[World, Argument(help="The kind of marketplace.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the tables, as Parquet files.")],
    events: Annotated[int, Option(help="How many events to write.")] = 100_000,
    seed: Annotated[int, Option(help="The same seed gives the same marketplace.")] = 0,
    items: Annotated[
        int | None, Option(help="How many items there are.", show_default="grows with the log")
    ] = None,
) -> None:
    """Write a simulated marketplace: an event log, an item table and, for cars, labels."""
    from maylike.simulate import cars, write_travel

    if world == World.TRAVEL:
        rows = write_travel(out, events, seed, items=items)
    else:
        rows = cars(events, seed, items=items).write(out)
    sizes = f"{rows['events']:,} events and {rows['items']:,} items"
    display.show_lines([("Simulated", f"{sizes} of a {world} marketplace, in {out}")])
    if "labels" in rows:
        display.show_lines([("Labels", f"{rows['labels']:,}, in {out / 'labels.parquet'}")])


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
