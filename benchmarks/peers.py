"""RecTools, implicit and gensim as contenders, each as its documentation advises."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

# implicit runs its own threads, and is far slower if BLAS does too.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from contest import compete
from gensim.models import Word2Vec
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from rectools.dataset import Dataset, IdMap, Interactions
from rectools.models import ImplicitItemKNNWrapperModel
from scipy.sparse import csr_matrix

THREADS = len(os.sched_getaffinity(0))


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, usecols=["user", "item"], dtype=str)


class Peer(ABC):
    def __init__(self, task: Path) -> None:
        log = read(task / "train.csv.gz")
        self.filter_seen = not log.duplicated().any()
        self.items = pd.Index(log["item"].unique())
        self.fit(log)

    @abstractmethod
    def fit(self, log: pd.DataFrame) -> None: ...

    @abstractmethod
    def answer(self, events: pd.DataFrame, k: int) -> pd.DataFrame:
        """`events` hold known items only, with a weight that favours the recent."""

    def answer_all(self, task: Path, k: int, out: Path) -> None:
        self._answer(read(task / "history.csv.gz"), k).to_csv(out, index=False)

    def answer_one(self, history: list[str], k: int) -> object:
        return self._answer(pd.DataFrame({"user": "visitor", "item": history}), k)

    def _answer(self, events: pd.DataFrame, k: int) -> pd.DataFrame:
        events = events[self.items.get_indexer(events["item"]) >= 0]
        steps_ago = events.groupby("user").cumcount(ascending=False)
        return self.answer(events.assign(weight=1 / (1 + steps_ago)), k) if len(events) else events

    def _table(self, users: pd.Index, items: np.ndarray) -> pd.DataFrame:
        rows, ranks = np.indices(items.shape).reshape(2, -1)
        columns = {"user": users[rows], "rank": ranks + 1, "item": self.items[items.ravel()]}
        return pd.DataFrame(columns)


class ItemKNN(Peer):
    def fit(self, log: pd.DataFrame) -> None:
        self.item_map = IdMap(self.items.to_numpy())
        self.model = ImplicitItemKNNWrapperModel(CosineRecommender(K=100, num_threads=THREADS))
        self.model.fit(self._dataset(log.drop_duplicates().assign(weight=1)))

    def answer(self, events: pd.DataFrame, k: int) -> pd.DataFrame:
        users, dataset = events["user"].unique(), self._dataset(events)
        results = self.model.recommend(users, dataset, k, self.filter_seen)
        return results.rename(columns={"user_id": "user", "item_id": "item"})

    def _dataset(self, events: pd.DataFrame) -> Dataset:
        events = events.rename(columns={"user": "user_id", "item": "item_id"}).assign(datetime=0)
        user_map = IdMap.from_values(events["user_id"])
        interactions = Interactions.from_raw(events, user_map, self.item_map)
        return Dataset(user_map, self.item_map, interactions)


class ALS(Peer):
    def fit(self, log: pd.DataFrame) -> None:
        self.model = AlternatingLeastSquares(128, 0.1, alpha=40, random_state=0)
        self.model.fit(self._matrix(log.assign(weight=1))[1], show_progress=False)

    def answer(self, events: pd.DataFrame, k: int) -> pd.DataFrame:
        users, matrix = self._matrix(events)
        items, _ = self.model.recommend(
            np.arange(len(users)), matrix, k, self.filter_seen, recalculate_user=True
        )
        return self._table(users, items)

    def _matrix(self, events: pd.DataFrame) -> tuple[pd.Index, csr_matrix]:
        rows, users = pd.factorize(events["user"])
        cells = events["weight"], (rows, self.items.get_indexer(events["item"]))
        return users, csr_matrix(cells, (len(users), len(self.items)), np.float32)


class Gensim(Peer):
    """The neighbours of the last item."""

    def fit(self, log: pd.DataFrame) -> None:
        sequences = log.groupby("user", sort=False)["item"].agg(list).tolist()
        settings = {"vector_size": 64, "window": 3, "min_count": 1, "sample": 0, "epochs": 20}
        self.vectors = Word2Vec(sequences, sg=1, ns_exponent=0.5, workers=THREADS, **settings).wv
        self.items = pd.Index(self.vectors.index_to_key)

    def answer(self, events: pd.DataFrame, k: int) -> pd.DataFrame:
        last = events.drop_duplicates("user", keep="last")
        rows, sources = pd.factorize(last["item"])
        found = [[item for item, _ in self.vectors.most_similar(each, topn=k)] for each in sources]
        items = self.items.get_indexer(np.ravel(found)).reshape(len(sources), -1)
        return self._table(pd.Index(last["user"]), items[rows])


if __name__ == "__main__":
    compete({"RecTools ItemKNN": ItemKNN, "implicit ALS": ALS, "gensim": Gensim})
