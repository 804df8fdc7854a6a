"""Skip-gram alone, on arrays."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from maylike.config import read_config
from maylike.embeddings.corpora import Corpora
from maylike.embeddings.corpus import Corpus
from maylike.embeddings.runs import Course, Epoch
from maylike.embeddings.schedule import Plan, learn
from maylike.embeddings.vectors import Vectors, directions
from maylike.errors import InputError
from maylike.kernels.arrays import Array, Floats
from maylike.kernels.ragged import Ragged

# Each number up to the highest gets a row.
HIGHEST_ITEM = 50_000_000


class Fitted(NamedTuple):
    """Row i of `vectors` is item i's: of length 1, or zeros if it had nothing to learn from."""

    vectors: Floats
    plan: Plan
    losses: tuple[Epoch, ...]


class SkipGram:
    """The keywords are the `[embedding]` settings."""

    def __init__(self, *, seed: int = 0, threads: int = 0, **settings: Any) -> None:
        self.config = read_config(seed=seed, threads=threads, embedding=settings)

    def fit(self, sequences: Sequence[Sequence[int]] | Array) -> Fitted:
        """`sequences` are lists of items, or the rows of a matrix. Items are numbered from 0."""
        settings = self.config.embedding
        if isinstance(sequences, np.ndarray) and sequences.ndim == 2:
            lengths, items = np.full(len(sequences), sequences.shape[1]), sequences.ravel()
        elif not (
            isinstance(sequences, Iterable) and all(isinstance(each, Sized) for each in sequences)
        ):
            raise InputError("Give a list of sequences, each a list of items.")
        else:
            lengths = np.array([len(each) for each in sequences])
            items = np.concatenate([each for each in sequences if len(each)] or [[]])
        is_numbered = items.dtype.kind in "iu" and items.size
        if not (is_numbered and 0 <= items.min() <= items.max() <= HIGHEST_ITEM):
            raise InputError(f"Give sequences of items, numbered from 0 to {HIGHEST_ITEM:,}.")
        corpus = Corpus.of_sequences(Ragged.of(lengths, items), settings, self.config.threads)
        markets = np.zeros(int(items.max()) + 1, np.int32)
        corpora = Corpora.kept([corpus], len(markets))
        course = Course(corpora, markets, None, Vectors.blank(settings.dim), self.config)
        if not course.counts.any():
            raise InputError("No sequence has two items that are common enough for min_count.")
        vectors, plan, losses = learn(course)
        units = directions(vectors.inputs, vectors.outputs, vectors.counts, settings)
        return Fitted(units[:, : settings.dim], plan, losses)
