"""What people read on one visit, for how long, and how it changes their minds.

A visit is a few runs of pages, each with one motive and one subject.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.draws import Floats, Ints, happens, one_of_each_row, repeat_rows
from maylike.simulate.showroom.lineup import Lineup
from maylike.simulate.showroom.pages import Form, Pages
from maylike.simulate.showroom.shoppers import WHIM, Shoppers, price_fit


class Motive(IntEnum):
    RESEARCH = 0  # a series that they might buy
    DAYDREAM = 1
    BANNER = 2
    OWN_CAR = 3
    GUIDE = 4
    NEWS = 5
    RIVAL = 6  # follows a run of research


# The odds of each motive but RIVAL.
_IDLE_MOTIVES = np.array([1.5, 2.5, 2.0, 1.5, 0.3, 2.0])
_EARLY_MOTIVES = np.array([4.5, 1.2, 1.5, 0.3, 1.2, 0.8])
_LATE_MOTIVES = np.array([7.5, 0.6, 0.9, 0.4, 0.2, 0.5])
# The odds of configuration, price, review, video, article and forum pages.
_EARLY_FORMS = np.log([2.0, 1.0, 2.5, 2.5, 2.0, 1.0])
_LATE_FORMS = np.log([3.0, 3.0, 1.5, 0.8, 0.6, 2.5])
_OTHER_FORMS = {
    Motive.DAYDREAM: np.log([1.2, 0.4, 1.5, 5.0, 2.0, 0.7]),
    Motive.BANNER: np.log([0.8, 1.0, 0.7, 2.5, 4.0, 0.2]),
    Motive.OWN_CAR: np.log([0.2, 0.6, 0.3, 0.4, 0.5, 6.0]),
}
# How gripping a run is, from 0 to 1, where that does not depend on wanting to buy the car.
_FIXED_INTEREST = {Motive.DAYDREAM: 0.75, Motive.OWN_CAR: 0.5, Motive.GUIDE: 0.5, Motive.NEWS: 0.3}

_MEMORY = 0.93  # of a whim, from one visit to the next
_RIVAL_CHANCE = 0.3
_LEAD_CHANCE = 0.55  # on a visit when ready
_TAB_LEFT_OPEN = 0.025
_LONGEST_STAY = 1500


@dataclass
class Minds:
    """What changes between visits. A person's intention is their series of highest utility."""

    budget: Floats
    whim: Floats  # [person, series]


@dataclass(frozen=True)
class Site:
    lineup: Lineup
    pages: Pages

    def read(
        self, random: Generator, shoppers: Shoppers, minds: Minds, visits: pl.DataFrame
    ) -> pl.DataFrame:
        """The events of visits by distinct people, in order. It updates their `minds`."""
        person, day = visits["person"].to_numpy(), visits["day"].to_numpy()
        _drift(random, minds, person)
        utility = (
            shoppers.taste[person]
            + minds.whim[person]
            + price_fit(self.lineup, minds.budget[person])
            + self.lineup.unlaunched(day)
        )
        runs = self._runs(random, shoppers, visits.with_row_index("visit"), utility)
        runs = self._with_rivals(random, runs)

        visit, motive, subject = (runs[name].to_numpy() for name in ("visit", "motive", "subject"))
        # Reading about a car can win a person over or put them off. Familiarity helps a little.
        weighed = np.isin(motive, [Motive.RESEARCH, Motive.RIVAL, Motive.BANNER])
        impression = random.normal(0.1, 0.4, len(runs)) * weighed
        np.add.at(minds.whim, (person[visit], subject), impression)
        np.add.at(utility, (visit, subject), impression)
        interest = np.exp(0.4 * (utility[visit, subject] - utility.max(axis=1)[visit]))
        for each, fixed in _FIXED_INTEREST.items():
            interest[motive == each] = fixed

        views = self._views(random, shoppers, runs.with_columns(interest=interest))
        events = pl.concat([views, *self._leads(random, shoppers, visits, utility)])
        return events.sort("person", maintain_order=True)

    def _runs(
        self, random: Generator, shoppers: Shoppers, visits: pl.DataFrame, utility: Floats
    ) -> pl.DataFrame:
        runs = visits[repeat_rows(random.geometric(0.55, len(visits)))]
        visit, person, day, stage = (
            runs[name].to_numpy() for name in ("visit", "person", "day", "stage")
        )
        odds = np.where(
            shoppers.buying[person, None],
            _blend(_EARLY_MOTIVES, _LATE_MOTIVES, stage),
            _IDLE_MOTIVES,
        )
        odds[:, Motive.DAYDREAM] *= shoppers.dreaminess[person]
        motive = one_of_each_row(random, np.log(odds))

        unlaunched = self.lineup.unlaunched(day)
        # A long list narrows to a short one.
        focus = 0.6 + 0.8 * stage
        # A banner works best on those whom the car might suit.
        banners = self.lineup.promotion[day.clip(0)] + 0.15 * utility[visit]
        subjects = {
            Motive.RESEARCH: one_of_each_row(random, focus[:, None] * utility[visit]),
            Motive.DAYDREAM: np.where(
                happens(random, 0.6, len(runs)),
                shoppers.dream[person],
                one_of_each_row(random, self.lineup.glamour + unlaunched),
            ),
            Motive.BANNER: one_of_each_row(random, banners),
            Motive.OWN_CAR: shoppers.owned[person],
            Motive.GUIDE: shoppers.need[person],
        }
        subject = np.select([motive == each for each in subjects], list(subjects.values()))
        return runs.with_columns(motive=motive, subject=subject).with_row_index("run")

    def _with_rivals(self, random: Generator, runs: pl.DataFrame) -> pl.DataFrame:
        """After some research, people follow a comparison to the other car in it."""
        curious = runs.filter(
            pl.col("motive") == Motive.RESEARCH, happens(random, _RIVAL_CHANCE, len(runs))
        )
        comparison = self._pick(random, Form.COMPARISON, curious)
        rivals = curious.with_columns(
            motive=Motive.RIVAL, subject=self.pages.rival[comparison], bridge=comparison
        )
        return pl.concat([runs, rivals], how="diagonal_relaxed").sort("run", maintain_order=True)

    def _views(self, random: Generator, shoppers: Shoppers, runs: pl.DataFrame) -> pl.DataFrame:
        run = repeat_rows(random.geometric(1 / (1.1 + 2 * runs["interest"].to_numpy())))
        views = runs[run]
        person, motive, stage = (views[name].to_numpy() for name in ("person", "motive", "stage"))
        odds = _blend(_EARLY_FORMS, _LATE_FORMS, stage)
        for each, forms in _OTHER_FORMS.items():
            odds[motive == each] = forms
        form = one_of_each_row(random, odds + shoppers.habits[person])
        form[motive == Motive.GUIDE] = Form.GUIDE
        form[motive == Motive.NEWS] = Form.NEWS
        page = self._pick(random, form, views)
        # The others reach the rival by a link at the side of a page.
        compares = (motive == Motive.RIVAL) & (np.diff(run, prepend=-1) > 0)
        compares &= happens(random, 0.6, len(run))
        page[compares] = views["bridge"].filter(compares).to_numpy()
        return self._stays(random, shoppers, views, page, views["interest"].to_numpy())

    def _leads(
        self, random: Generator, shoppers: Shoppers, visits: pl.DataFrame, utility: Floats
    ) -> list[pl.DataFrame]:
        """A visit may end on a price page, asking for a quote: mostly for the favourite."""
        asks = happens(random, _LEAD_CHANCE * visits["stage"].to_numpy() ** 6, len(visits))
        asking = visits.filter(asks).with_columns(
            subject=one_of_each_row(random, 2.5 * utility[asks])
        )
        page = self._pick(random, Form.PRICE, asking)
        views = self._stays(random, shoppers, asking, page, np.ones(len(page)))
        return [views, views.with_columns(lead=True, dwell=pl.lit(None, pl.Float64))]

    def _pick(self, random: Generator, form: Form | Ints, rows: pl.DataFrame) -> Ints:
        forms = np.broadcast_to(form, len(rows))
        return self.pages.pick(random, forms, rows["subject"].to_numpy(), rows["day"].to_numpy())

    def _stays(
        self,
        random: Generator,
        shoppers: Shoppers,
        rows: pl.DataFrame,
        page: Ints,
        interest: Floats,
    ) -> pl.DataFrame:
        count = len(rows)
        pace = shoppers.pace[rows["person"].to_numpy()]
        dwell = self.pages.seconds[page] * random.lognormal(pace + interest - 0.6, 0.7)
        bounces = happens(random, 0.3 - 0.22 * interest, count)
        dwell = np.where(bounces, random.uniform(1, 6, count), dwell)
        dwell += happens(random, _TAB_LEFT_OPEN, count) * random.uniform(300, _LONGEST_STAY, count)
        return rows.select("person", "day").with_columns(
            page=page, dwell=dwell.clip(1, _LONGEST_STAY), lead=False
        )


def _drift(random: Generator, minds: Minds, person: Ints) -> None:
    """Between visits there are test drives and talks at home, and budgets creep up."""
    whim = minds.whim[person]
    news = random.normal(0, WHIM * np.sqrt(1 - _MEMORY**2), whim.shape)
    minds.whim[person] = _MEMORY * whim + news
    minds.budget[person] += random.normal(0.01, 0.03, len(person))


def _blend(early: Floats, late: Floats, stage: Floats) -> Floats:
    """One row for each stage."""
    return early + stage[:, None] * (late - early)
