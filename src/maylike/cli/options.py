"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from maylike.config import Config, ConfigSource

EventFiles = Annotated[
    list[str],
    Argument(metavar="EVENTS...", help="CSV, Excel, Parquet or JSON files, globs, or a store."),
]
ModelFolder = Annotated[
    Path, Argument(metavar="MODEL", help="A folder that `train` or `embed` wrote.")
]
NewModel = Annotated[
    Path, Option("--out", metavar="MODEL", help="The folder to save the model in.")
]
NewItems = Annotated[
    str | None,
    Option("--items", metavar="FILE", help="New or changed items. They never change the model."),
]
RuleFile = Annotated[
    str | None, Option("--rules", metavar="FILE", help='Rules in TOML, or "travel" for the pack.')
]
Where = Annotated[str | None, Option(metavar="FILTER", help='Such as "price < 200".')]
Types = Annotated[
    str | None, Option(metavar="item,query,group", help="What to recommend. Default: item.")
]
Device = Annotated[
    str | None, Option(metavar="cpu|cuda", help="Where the vectors are trained. Default: cpu.")
]
ItemFile = Annotated[str | None, Option("--items", metavar="FILE", help="The item table.")]
LabelFile = Annotated[
    str | None,
    Option("--labels", metavar="FILE", help="For intent: user, label, and optionally time."),
]
LabelAttribute = Annotated[
    str | None,
    Option(metavar="COLUMN", help="For intent: the label is this of the item at a goal action."),
]
Goals = Annotated[
    list[str] | None,
    Option("--goal", metavar="ACTION", help="A goal action; may be repeated. Default: book."),
]
SequenceKind = Annotated[
    str | None,
    Option("--sequence", metavar="lstm|attention", help="Add a sequence model. Default: none."),
]
HistoryFiles = Annotated[
    list[str],
    Option("--events", metavar="FILE", help="The users' histories. They never change the model."),
]
User = Annotated[str | None, Option(metavar="ID", help="One user to answer for.")]
RequestFile = Annotated[
    str | None,
    Option("--requests", metavar="FILE", help="A table of requests: user, and optionally more."),
]
Time = Annotated[
    str | None,
    Option(metavar="WHEN", help="When --user asks; later events are unseen. Default: their last."),
]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, in TOML.")]
Count = Annotated[int, Option("-k", min=1, help="How many results a request gets.")]
Seed = Annotated[int | None, Option(help="Seeds every random choice. Default: 0.")]
Threads = Annotated[
    int | None, Option(help="Default: every core. With 1, the same input gives the same model.")
]
Engine = Annotated[
    str | None, Option(metavar="local|spark", help="What works through the log. Default: local.")
]
Master = Annotated[
    str | None, Option(metavar="URL", help="Spark's master, such as yarn. Implies --engine spark.")
]
SkipBadRows = Annotated[
    bool, Option("--skip-bad-rows", help="Leave out rows that cannot be read, and say how many.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text files, such as gbk. Default: utf-8.")
]
LogFormat = Annotated[
    str | None,
    Option("--format", metavar="NAME", help="Of the events, such as ga4. Default: recognised."),
]
ResultFile = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file. Default: print."),
]


def settings(
    source: ConfigSource | list[ConfigSource],
    skip_bad_rows: bool,
    encoding: str | None,
    log_format: str | None = None,
    **others: Any,
) -> Config:
    """The config, overridden by the flags that were given."""
    from maylike.config import read_config

    data = {"skip_bad_rows": skip_bad_rows or None, "encoding": encoding, "format": log_format}
    return read_config(source, data=data, **others)
