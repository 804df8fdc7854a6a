"""The three rankers on MQ2008's five folds, and RankBoost's speed on a large made-up table."""

import argparse
import gzip
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from contest import print_table, timed

from maylike.rankers import Examples, LambdaMART, Learner, RankBoost, Ranker, SubjectiveBayes

PARTS = 5
# Each fold takes the setting with the best MAP on its own validation part.
GRIDS: dict[str, list[Learner]] = {
    "RankBoost": [RankBoost(rounds, bins) for bins in (16, 64, 255) for rounds in (30, 100, 300)],
    "LambdaMART": [
        LambdaMART(trees, leaves, threads=1) for leaves in (4, 8, 32) for trees in (30, 100, 250)
    ],
    "Subjective Bayes": [
        SubjectiveBayes(bins, smoothing) for bins in (4, 16, 64) for smoothing in (5, 50, 500)
    ],
}
DEFAULTS = RankBoost(), LambdaMART(threads=1), SubjectiveBayes()


def read_part(path: Path) -> Examples:
    """Dense svmlight, with each query's rows together."""
    with gzip.open(path, "rt") as file:
        lines = [line.partition("#")[0].split() for line in file]
    features = [[float(cell.partition(":")[2]) for cell in line[2:]] for line in lines]
    queries = np.array([line[1] for line in lines])
    starts = np.flatnonzero(np.append(True, queries[1:] != queries[:-1]))
    labels = [int(line[0]) for line in lines]
    return Examples.checked(features, labels, np.diff(starts, append=len(lines)), None)


def mean_average_precision(ranker: Ranker, part: Examples) -> float:
    """A query with nothing relevant scores 0. Ties fall at random, so file order cannot help."""
    owners = np.arange(len(part)).repeat(part.group_sizes)
    lots = np.random.default_rng(0).random(len(owners))
    relevant = part.labels[np.lexsort((lots, -ranker.predict(part.features), owners))] > 0
    precisions = []
    for hits in np.split(relevant, part.group_sizes.cumsum()[:-1]):
        ranks = np.flatnonzero(hits) + 1
        precisions.append((np.arange(1, len(ranks) + 1) / ranks).mean() if len(ranks) else 0)
    return float(np.mean(precisions))


def five_folds(name: str, learners: Sequence[Learner], parts: list[Examples], stop: bool) -> list:
    scores = []
    for fold in range(PARTS):
        *training, validation, test = parts[fold:] + parts[:fold]
        joined = Examples.joined(training)
        fitted = [each.learn(joined, validation if stop else None) for each in learners]
        checked = [mean_average_precision(each, validation) for each in fitted]
        scores.append(mean_average_precision(fitted[np.argmax(checked)], test))
    settings = "defaults" if stop else "tuned"
    return [name, settings, *(f"{each:.4f}" for each in (*scores, np.mean(scores)))]


def accuracy(folder: Path) -> None:
    parts = [read_part(folder / f"S{number + 1}.txt.gz") for number in range(PARTS)]
    rows = (
        five_folds(name, learners, parts, stop)
        for (name, grid), default in zip(GRIDS.items(), DEFAULTS, strict=True)
        for learners, stop in (([default], True), (grid, False))
    )
    folds = (f"Fold {fold + 1}" for fold in range(PARTS))
    print_table(("Ranker", "Settings", *folds, "Mean test MAP"), rows)


def made_up(rows: int, width: int) -> Examples:
    """Requests of 20 rows with one click each, and a tenth of the values missing."""
    random = np.random.default_rng(0)
    features = random.standard_normal((rows - rows % 20, width), np.float32)
    worth = features @ random.normal(0, 0.3, width).astype(np.float32)
    worth = (worth + random.gumbel(size=len(worth))).reshape(-1, 20)
    features[random.random(features.shape, np.float32) < 0.1] = np.nan
    labels = worth == worth.max(axis=1, keepdims=True)
    return Examples(features, labels.ravel(), np.full(len(worth), 20))


def speed(rows: int) -> None:
    small, scoring = made_up(20_000, 70), []
    # These fits also compile the kernels, which the large one then does not pay for.
    for learner in DEFAULTS:
        ranker = learner.learn(small)
        calls = (timed(ranker.predict, small.features[:160])[1] for _ in range(1000))
        scoring.append((ranker.describe(), round(1e6 * statistics.median(calls))))
    print_table(("Ranker", "Score 160 × 70, µs"), scoring)
    ranker, seconds = timed(RankBoost(rounds=300).learn, made_up(rows, 50))
    print_table(("Ranker", f"Fit {rows:,} × 50, s"), [(ranker.describe(), seconds)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="holds S1.txt.gz to S5.txt.gz")
    parser.add_argument("--speed", nargs="?", type=int, const=1_000_000, metavar="ROWS")
    given = parser.parse_args()
    if not (given.folder or given.speed):
        parser.error("give the MQ2008 folder, or --speed")
    if given.folder:
        accuracy(given.folder)
    if given.speed:
        speed(given.speed)


if __name__ == "__main__":
    main()
