"""Measures intent on a task folder with labels, or on simulated cars beside the baselines."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from commands import cost
from contest import lists_by_user, print_table, timed

import maylike
from maylike.evaluation.metrics import calibration_error
from maylike.simulate import cars

FIGURES = ("Top 1", "Top 5", "Calibration error", "Train, s", "Train, MB", "One, ms")


def measure(task: Path, folder: Path, sequence: str) -> list[object]:
    tables = "--items", task / "items.csv.gz", "--labels", task / "labels.csv.gz"
    training = cost(
        "train", task / "train.csv.gz", *tables, "--sequence", sequence, "--out", folder
    )
    model, history = maylike.load(folder), task / "history.csv.gz"
    targets = pl.read_csv(task / "targets.csv.gz", infer_schema=False)
    answers = model.intent_batch(history, targets.select("user"), 5)

    shape = len(targets), -1
    is_right = answers["label"].to_numpy().reshape(shape) == targets["label"].to_numpy()[:, None]
    ranks = np.where(is_right.any(axis=1), is_right.argmax(axis=1), -1)
    probabilities = answers["probability"].to_numpy().reshape(shape)
    error = calibration_error(probabilities, ranks, np.arange(len(targets)), 0)
    seconds = [timed(model.intent, pages)[1] for pages in lists_by_user(history).values()]
    accuracy = (f"{share:.4f}" for share in ((ranks == 0).mean(), (ranks >= 0).mean()))
    return [sequence, *accuracy, str(error), *training, 1000 * statistics.median(seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("task", nargs="?", type=Path, help="a task folder that also has labels")
    source.add_argument("--cars", type=int, metavar="EVENTS", help="simulate this many instead")
    parser.add_argument("--sequence", choices=("none", "lstm", "attention"), default="none")
    given = parser.parse_args()
    if given.cars:
        site = cars(given.cars)
        tables = site.events, site.items
        print(maylike.evaluate_intent(*tables, labels=site.labels, sequence=given.sequence))
        return
    with tempfile.TemporaryDirectory() as scratch:
        row = measure(given.task, Path(scratch, "model"), given.sequence)
    print_table((f"{given.task.name}: sequence model", *FIGURES), [row])


if __name__ == "__main__":
    main()
