"""maylike as a contender."""

from functools import partial
from pathlib import Path
from typing import Any

from contest import compete

from maylike import train

COUNTS_ONLY = {
    "leave_out": ["second_hop", "sessions", "embedding", "attributes"],
    "ranker": {"requests": 0},
}


class Maylike:
    def __init__(self, task: Path, **settings: Any) -> None:
        items = task / "items.csv.gz"
        listed = items if items.exists() else None
        self.model = train(task / "train.csv.gz", listed, **settings)

    def answer_all(self, task: Path, k: int, out: Path) -> None:
        results = self.model.recommend_batch(task / "history.csv.gz", task / "requests.csv.gz", k)
        results.write_csv(out)

    def answer_one(self, history: list[str], k: int) -> object:
        return self.model.recommend(history, k)


if __name__ == "__main__":
    compete({"maylike": Maylike, "maylike, counts only": partial(Maylike, **COUNTS_ONLY)})
