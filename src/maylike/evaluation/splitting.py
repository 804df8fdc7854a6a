"""One cut over all of a log's shards: the events before it, and requests from after it."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from maylike.config import Config
from maylike.data.demands import Demands
from maylike.data.encoding import Encoder
from maylike.data.histories import BOOK, Histories
from maylike.data.joining import Marked, some_times
from maylike.data.shards import Shards
from maylike.evaluation.bookings import MOST_BOOKINGS
from maylike.kernels.arrays import Bools, Int64s
from maylike.parts import Parts
from maylike.reading.actions import KNOWN_ACTIONS
from maylike.reading.events import Events
from maylike.training.replay import Cut, Replay


def split(log: Shards, share: float, config: Config) -> tuple[Cut, Shards]:
    """The cut, and what came before it. That is not yet numbered, so it owes the rest nothing."""
    times = some_times(log.tables.map(_times))
    cut = Cut.among(times, share, np.random.default_rng(config.seed))
    outliner = Encoder(config.data, KNOWN_ACTIONS, b"")
    return cut, replace(log, tables=log.tables.map(partial(_earlier, cut, outliner)))


def _times(table: pl.DataFrame) -> Int64s:
    return table["time"].to_numpy() if "time" in table else np.zeros(1, np.int64)


def _earlier(cut: Cut, outliner: Encoder, table: pl.DataFrame) -> pl.DataFrame:
    if cut.start is not None:
        return table.filter(pl.col("time") < cut.start)
    # Histories keep their shape under any index, so the cut falls here as in the model's encoding.
    bare = Events(table.select("user", "item", "action"))
    outline, _ = outliner.encode(bare, Demands.empty(), anonymous=True)
    return table[np.sort(outline.rows[~cut.later(outline)])]


class Questions(NamedTuple):
    """`later` and `bookings` mark events of the replay's log, which has only the users asked."""

    replay: Replay
    later: Bools
    bookings: Bools

    @staticmethod
    def drawn(shards: Parts[Histories], cut: Cut, is_item: Bools, most: int) -> Questions:
        """Each shard gives an equal share of the requests, and of the bookings."""
        room, booking_room = (math.ceil(each / len(shards)) for each in (most, MOST_BOOKINGS))

        def draw(number: int, log: Histories) -> Marked:
            later, random = cut.later(log), np.random.default_rng([cut.seed, number])
            interests = later & log.shows_interest
            is_asked = np.zeros_like(later)
            is_asked[Replay.sample(log, interests & is_item[log.demands], room, random).events] = 1
            bookings = interests & (log.actions == BOOK)
            bookings &= bookings.cumsum() <= booking_room
            return Marked.of(log, is_asked | bookings, is_asked, later, bookings)

        log, (is_asked, later, bookings) = Marked.gathered(shards.numbered_map(draw))
        events = np.random.default_rng(cut.seed).permutation(is_asked.nonzero()[0])
        return Questions(Replay(log, events[:most]), later, bookings)
