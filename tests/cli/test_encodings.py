from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

from maylike.cli.app import app

# Here `events` and `items` are counts.
SIMULATING = ("simulate", "loop")


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


def test_every_command_that_reads_a_table_takes_an_encoding():
    for command in commands(get_command(app)):
        names = {parameter.name for parameter in command.params}
        if names & {"events", "items"} and command.name not in SIMULATING:
            assert {"encoding", "skip_bad_rows"} <= names, command.name


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("explain model --events events.csv --user 三亚", "gbk"),
        ("rules check travel --items items.csv", "gbk"),
        ("rules test travel events.csv --items items.csv", "utf-16"),
        ("rules test travel events.csv --items items.csv --model model", "gbk"),
    ],
)
def test_another_encoding_gives_the_same_result(run, travel_model, small_market, line, encoding):
    travel_model.save("model")
    small_market.write(Path())
    events = pl.read_parquet("events.parquet").select("user", "item", "action", "time").head(300)
    tables = {
        "events.csv": events.with_columns(pl.col("user").replace(events["user"][0], "三亚")),
        "items.csv": pl.read_parquet("items.parquet").select(
            "item", "kind", "market", region=pl.lit("海南")
        ),
    }
    for name, table in tables.items():
        table.write_csv(name)
    clean = run(line)
    for name, table in tables.items():
        Path(name).write_bytes(table.write_csv().encode(encoding))
    assert "--encoding" in run(line).err
    assert (clean.code, clean.out) == run(f"{line} --encoding {encoding}")[:2]
    assert clean.code == 0
