"""What users turned out to want, validated."""

from dataclasses import dataclass

import polars as pl

from maylike.reading.files import Source
from maylike.reading.headers import LABELS
from maylike.reading.notes import worded
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import counted
from maylike.reading.sources import read_table
from maylike.reading.times import read_times


@dataclass(frozen=True)
class Labels:
    """The columns `user` and `label`, and `time` if every row has one. No two rows are equal."""

    table: pl.DataFrame
    notes: tuple[str, ...] = ()


def read_labels(source: Source | Labels, settings: DataSettings = DataSettings()) -> Labels:
    """Read and check labels. Like ids, they are text and come back unchanged."""
    if isinstance(source, Labels):
        return source
    table = read_table(source, LABELS, settings)
    for name in LABELS.required:
        table.require(name)
    if table.frame.schema["label"] == pl.Boolean:
        table.frame = table.frame.cast({"label": pl.String})
    columns = {name: table.ids(name, required=True) for name in LABELS.required}
    table.note_lookalikes(columns["label"])
    if "time" in table and table.frame["time"].count():
        # A label with no time among timed ones would be learned from what came after it.
        columns["time"] = read_times(table, "time", required=True).instants
    given = table.without_bad_rows(pl.DataFrame(columns))
    labels = given.unique(maintain_order=True)
    if repeats := len(given) - len(labels):
        table.notes.append(f"{counted(repeats, 'repeated label')}: counted once.")
    if rivals := len(labels) - labels.drop("label").n_unique():
        table.notes.append(
            f"{counted(rivals, 'label')} for a user who has another at the same time, or with no "
            "time: each is an example."
        )
    return Labels(labels, worded(table.notes))
