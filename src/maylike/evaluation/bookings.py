"""The booked listing's rank by cosine to the clicks that came before it."""

from dataclasses import dataclass

import numpy as np

from maylike.data.histories import BOOK, Histories
from maylike.data.lists import Choices
from maylike.evaluation.metrics import Estimate, mean_over_users, target_ranks
from maylike.kernels.arrays import Bools, Int64s
from maylike.kernels.ragged import Ragged, group, ranges
from maylike.kernels.threads import spans
from maylike.recommender import Recommender

CLICKS_BACK = 10
MOST_BOOKINGS, MOST_RIVALS = 5000, 2000


@dataclass(frozen=True)
class BookedRank:
    """`share` is how much of the other candidates stands above the booking: 0.5 is chance."""

    mean_rank: float
    mean_candidates: float
    share: Estimate
    bookings: int

    def __str__(self) -> str:
        return (
            f"By cosine to each earlier click, {self.bookings:,} booked listings rank "
            f"{self.mean_rank:.1f} on average among {self.mean_candidates:.0f}."
        )


def booked_rank(recommender: Recommender, log: Histories, later: Bools) -> BookedRank | None:
    """The candidates are the list that the listing was chosen from, or else its kind and market.

    A click on the booked listing itself is not asked, and a listing with no vector comes last.
    """
    if (embedding := recommender.embedding) is None:
        return None
    bookings = (later & log.shows_interest & (log.actions == BOOK)).nonzero()[0][:MOST_BOOKINGS]
    starts = np.maximum(log.offsets[log.owners[bookings]], bookings - CLICKS_BACK)
    offsets, clicks = ranges(starts, bookings)
    owners = np.arange(len(bookings)).repeat(np.diff(offsets))
    usable = log.shows_interest[clicks] & embedding.has(log.demands[clicks])
    usable &= log.demands[clicks] != log.demands[bookings][owners]
    clicks, owners = clicks[usable], owners[usable]
    if not len(clicks):
        return None

    rivals, ranks, sizes = _candidates(recommender, log, bookings), [], []
    for span in spans(len(clicks), 1024):
        lists, sources = rivals.take(owners[span]), log.demands[clicks[span]]
        lists = lists.where(lists.keys != sources[lists.owners])
        cosines = embedding.index.products(embedding.units[sources], lists)
        scored = lists.with_values(np.where(embedding.has(lists.keys), cosines, -2))
        above, tied = target_ranks(scored, log.demands[bookings[owners[span]]])
        ranks.append(above + (tied + 1) / 2)
        sizes.append(lists.lengths)
    rank, size = np.concatenate(ranks), np.concatenate(sizes)
    _, users = np.unique(log.owners[clicks], return_inverse=True)
    share = mean_over_users((rank - 1) / np.maximum(size - 1, 1), users)
    return BookedRank(float(rank.mean()), float(size.mean()), share, len(np.unique(owners)))


def _candidates(recommender: Recommender, log: Histories, bookings: Int64s) -> Ragged:
    catalogue, booked = recommender.catalogue, log.demands[bookings]
    kinds = np.where(catalogue.is_item, catalogue.codes("kind"), -1).astype(np.int64)
    _, groups = np.unique(kinds << 32 | catalogue.codes("market"), return_inverse=True)
    offsets, members = group(groups.astype(np.int32), groups.max() + 1)
    alike = Ragged.of(np.diff(offsets), members)
    alike = alike.where(alike.ranks < MOST_RIVALS)

    # The latest choice at or before each booking, if it was that user's and of that listing.
    choices = Choices.of(log)
    latest = choices.events.searchsorted(bookings, "right") - 1
    events = np.append(choices.events, 0)[latest]
    was_chosen = (latest >= 0) & (log.owners[events] == log.owners[bookings])
    was_chosen &= log.demands[events] == booked
    pick = np.where(
        was_chosen, alike.size + was_chosen.cumsum() - 1, groups.take(booked, mode="clip")
    )
    lists = Ragged.stack([alike, choices[latest[was_chosen]].lists]).take(pick)
    return lists.joined(Ragged.of(np.ones_like(bookings), booked)).distinct()
