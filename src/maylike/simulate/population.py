"""Every crowd's hidden state, gathered under one numbering of people and plans."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from maylike.simulate.generation import Crowd
from maylike.simulate.hidden import People


@dataclass(frozen=True)
class Population:
    """Who the people are, what they planned and what they did. Days are local."""

    people: People
    plans: pl.DataFrame
    searches: pl.DataFrame  # in the order in which each person makes a day's searches
    bookings: pl.DataFrame  # made on day `booked`, and perhaps given up on day `cancelled`
    log: pl.DataFrame  # by person and then time

    @classmethod
    def gather(cls, crowds: list[Crowd]) -> Self:
        plans, searches, bookings = [], [], []
        people_so_far = plans_so_far = 0
        for crowd in crowds:
            renumbered = (
                pl.col("person") + people_so_far,
                pl.col("plan").cast(pl.Int64) + plans_so_far,
            )
            plans.append(crowd.plans.with_columns(renumbered))
            searches.append(crowd.searches.with_columns(renumbered))
            bookings.append(_bookings(crowd).with_columns(renumbered))
            people_so_far += len(crowd.people.home)
            plans_so_far += len(crowd.plans)
        traits = {
            trait.name: np.concatenate([getattr(crowd.people, trait.name) for crowd in crowds])
            for trait in fields(People)
        }
        log = pl.concat(crowd.log for crowd in crowds)
        return cls(
            People(**traits), pl.concat(plans), pl.concat(searches), pl.concat(bookings), log
        )

    def held(self, visits: pl.DataFrame) -> pl.DataFrame:
        """The bookings that stand as each visit opens, which is before that day's session."""
        day = pl.col("day")
        return (
            visits.select("visit", "person", "day")
            .join(self.bookings, on="person")
            .filter(day > pl.col("booked"), day <= pl.min_horizontal("ends", "cancelled"))
            .select("visit", "plan", "kind", "item")
        )


def _bookings(crowd: Crowd) -> pl.DataFrame:
    events = crowd.events
    cancellations = events.filter(action="cancel").select("plan", "item", cancelled="day")
    return (
        events.filter(action="book")
        .select("person", "plan", "kind", "item", booked="day")
        # A sight seen on the first day is still done with on the last.
        .join(crowd.plans.select("plan", "ends"), on="plan", maintain_order="left")
        .join(cancellations, on=["plan", "item"], how="left", maintain_order="left")
    )
