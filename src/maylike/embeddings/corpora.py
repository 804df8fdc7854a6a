"""The corpus of each shard of a log, kept on this machine for epochs to walk."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from maylike.config import EmbeddingSettings
from maylike.data.histories import Histories
from maylike.embeddings.corpus import Corpus, usable_counts
from maylike.embeddings.samples import BLOCK
from maylike.kernels.arrays import Bools, Int64s
from maylike.kernels.ragged import offsets_of
from maylike.parts import Parts, Spool

# Past this many usable events, whole shards are left out. Each is a fair sample of users.
MOST_EVENTS = 250_000_000


@dataclass(frozen=True)
class Corpora:
    """Blocks are numbered through all the corpora, and `starts` divides the numbers among them.

    `counts` is how many events of each item have anything to learn from. `ingredients` names the
    optional parts that any corpus has.
    """

    load: Callable[[int], Corpus]
    starts: Int64s
    events: int
    counts: Int64s
    ingredients: frozenset[str]

    @staticmethod
    def of(
        shards: Parts[Histories], is_item: Bools, settings: EmbeddingSettings
    ) -> tuple[Corpora, dict[str, int]]:
        """The corpora, and how many events each filter dropped."""
        counts, dropped = shards.total(lambda log: usable_counts(log, is_item, settings))
        is_common = counts >= max(settings.min_count, 1)
        dropped += Counter({"rare items": int(counts[~is_common].sum())})
        usable = int(counts[is_common].sum())
        wanted = math.ceil(len(shards) * MOST_EVENTS / max(usable, 1))

        def corpus(number: int, log: Histories) -> Corpus | None:
            return Corpus.of(log, is_item, is_common, settings) if number < wanted else None

        made = (each for each in shards.numbered_map(corpus) if each is not None)
        corpora = Corpora.kept(made, len(is_item))
        return corpora, dict(dropped)

    @staticmethod
    def kept(corpora: Iterable[Corpus], item_count: int) -> Corpora:
        """The first stays in memory, and any others wait in a spool."""
        first, spool = list[Corpus](), Spool()
        sizes, counts, ingredients = [], np.zeros(item_count, np.int64), set[str]()
        for number, corpus in enumerate(corpora):
            if number:
                spool.add(number, corpus)
            else:
                first.append(corpus)
            sizes.append(len(corpus.items))
            counts += corpus.counts(item_count)
            ingredients |= corpus.ingredients()

        def load(number: int) -> Corpus:
            return next(spool.pieces(number)) if number else first[0]

        starts = offsets_of(-(-np.array(sizes) // BLOCK))
        return Corpora(load, starts, sum(sizes), counts, frozenset(ingredients))

    def shuffled(self, random: np.random.Generator) -> Int64s:
        """Every block, corpus by corpus, so that the first few need only one corpus read."""
        sizes = np.diff(self.starts)
        within = np.concatenate([random.permutation(size) for size in sizes])
        return within + self.starts[:-1].repeat(sizes)

    def walk(self, blocks: Int64s) -> Iterator[tuple[Corpus, Int64s]]:
        """Each corpus that has any of the blocks, as they first come.

        Its blocks keep their order, and are numbered within it.
        """
        owners = self.starts.searchsorted(blocks, "right") - 1
        numbers, firsts = np.unique(owners, return_index=True)
        for number in numbers[firsts.argsort()].tolist():
            yield self.load(number), blocks[owners == number] - self.starts[number]
