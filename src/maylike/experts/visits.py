"""Interest by place: who went for what, and the cells that each visit counts in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maylike.data.histories import DAY, Histories, Texts
from maylike.data.profile import inferred_homes
from maylike.kernels.arrays import Int32s
from maylike.kernels.ragged import Ragged, group
from maylike.kernels.spread import spread

LEVELS = ("everywhere", "city", "residency", "home", "device")
# As shares of the log: the first is for proposing, and the second shows what is recent.
HALF_LIVES = (0.4, 0.1)
JOINT = "\x1f"


@dataclass(frozen=True)
class Visits:
    """A visit is a user's interest in a demand, once for a profile and a day.

    `by_demand` lists each demand's visits: a row of `profiles`, and a weight for each half-life.
    """

    profiles: pl.DataFrame
    by_demand: Ragged

    @staticmethod
    def of(log: Histories, whole: Histories, demand_count: int) -> Visits:
        """`log` is the interests of `whole`."""
        cities, homes, devices = (_latest(log, name) for name in ("city", "home", "device"))
        guesses = Texts.of_few(inferred_homes(whole)).take(log.owners)
        homes = Texts.joined([homes, guesses]).take(
            np.arange(len(homes.codes)) + len(homes.codes) * (homes.codes < 0)
        )
        columns = {"city": _lower(cities), "home": _lower(homes), "device": _lower(devices)}
        frame = pl.DataFrame({name: texts.codes for name, texts in columns.items()})
        distinct = frame.unique(maintain_order=True)
        numbered = frame.join(distinct.with_row_index(), [*columns], maintain_order="left")
        profile = numbered["index"].to_numpy()

        days = log.times // DAY if log.has_times else log.opens_session.cumsum()
        acts = pl.DataFrame([log.owners, log.demands, days, profile], orient="col")
        events = acts.hash_rows().is_first_distinct().to_numpy().nonzero()[0]
        offsets, order = group(log.demands[events], demand_count)
        events = events[order]
        weights = np.exp2(-log.ages[events, None] / np.array(HALF_LIVES, np.float32))
        profiles = pl.DataFrame(
            {
                name: Texts(distinct[name].to_numpy(), texts.values).column()
                for name, texts in columns.items()
            }
        )
        return Visits(profiles, Ragged.of(np.diff(offsets), profile[events], weights))

    def paths(self, cells: pl.Series) -> Int32s:
        """Each profile's cell at each level, or -1."""
        names = self.profiles.select(_cell_names()).select(pl.all().cast(pl.Enum(cells)))
        return names.select(pl.all().to_physical().cast(pl.Int32).fill_null(-1)).to_numpy()

    def counts(self, cells: pl.Series) -> Ragged:
        """For each demand, its summed weights in each cell."""
        paths = self.paths(cells)
        links = Ragged.of((paths >= 0).sum(axis=1), paths[paths >= 0], np.ones((paths >= 0).sum()))
        products = np.array([[span, 0] for span in range(len(HALF_LIVES))])
        return spread(self.by_demand, links, products).lists


def cells_of(profiles: pl.DataFrame) -> pl.Series:
    """The name of each cell that these profiles are in. The first is everywhere."""
    names = pl.concat([pl.Series([JOINT]), *profiles.select(_cell_names())])
    return names.drop_nulls().unique(maintain_order=True).alias("cell")


def _cell_names() -> list[pl.Expr]:
    """Null where a visit lacks what the level is about."""
    city, home, device = pl.col("city"), pl.col("home"), pl.col("device")
    role = (
        pl.when(city == home).then(pl.lit("residents")).when(city != home).then(pl.lit("visitors"))
    )
    keys = (
        [city],
        [city, role],
        [city, role, home],
        [city, role.fill_null(""), home.fill_null(""), device],
    )
    names = [pl.repeat(JOINT, pl.len()), *(pl.concat_str(key, separator=JOINT) for key in keys)]
    return [name.alias(level) for name, level in zip(names, LEVELS, strict=True)]


def _latest(log: Histories, name: str) -> Texts:
    """Each event's own value, or else its user's last before it."""
    own = log.texts(name).take(log.rows)
    stated = np.maximum.accumulate(np.where(own.codes >= 0, np.arange(len(own.codes)), -1))
    is_theirs = stated >= log.offsets[log.owners]
    return Texts(np.where(is_theirs, own.codes[stated], -1), own.values)


def _lower(texts: Texts) -> Texts:
    return Texts.of_few([*(value.lower() for value in texts.values), None]).take(texts.codes)
