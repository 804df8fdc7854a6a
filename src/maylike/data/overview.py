"""What a log holds, what that makes possible, and what is odd about it."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from maylike.data.bots import quantile
from maylike.data.catalogue import Catalogue
from maylike.data.census import Names
from maylike.data.demands import DemandType
from maylike.data.histories import SECOND, Histories
from maylike.data.joining import Extent
from maylike.parts import Parts
from maylike.reading.events import Events
from maylike.reading.headers import CONTEXT
from maylike.web.tables import html_table


class Described(ABC):
    """Prints as labelled sentences, and in a notebook as a table of them."""

    @abstractmethod
    def lines(self) -> list[tuple[str, str]]: ...

    def __repr__(self) -> str:
        return "\n".join(f"{label + ':':<12}{text}" for label, text in self.lines())

    def _repr_html_(self) -> str:
        return html_table((), self.lines())


@dataclass(frozen=True, repr=False)
class Overview(Described):
    events: int
    users: int
    items: int
    sessions: int
    median_history: float
    period: tuple[str, str] | None
    actions: dict[str, int]
    used: tuple[str, ...]
    missing: tuple[str, ...]
    notes: tuple[str, ...]

    @staticmethod
    def of(
        names: Names, shards: Parts[Histories], catalogue: Catalogue, notes: tuple[str, ...]
    ) -> Overview:
        lengths, sessions = shards.total(_tallied)
        values, users = np.array(sorted(lengths.items())).T
        events, first, last = Extent.of(shards)
        return Overview(
            events,
            int(users.sum()),
            int(catalogue.is_item.sum()),
            sessions,
            float(quantile(values, users, 0.5)),
            (_day(first), _day(last)) if "time" in names.columns else None,
            dict(sorted(names.actions.items(), key=lambda pair: (-pair[1], pair[0]))),
            *_abilities(names, catalogue),
            notes,
        )

    def sizes(self) -> list[tuple[str, str]]:
        when = "from {} to {}".format(*self.period) if self.period else "with no times"
        actions = ", ".join(f"{action} {count:,}" for action, count in self.actions.items())
        return [
            ("Events", f"{self.events:,} {when} ({actions})"),
            (
                "Users",
                f"{self.users:,} in {self.sessions:,} sessions, "
                f"with a median of {self.median_history:g} events each",
            ),
            ("Items", f"{self.items:,}"),
        ]

    def remarks(self) -> list[tuple[str, str]]:
        return [
            *(("Uses", text) for text in self.used),
            *(("Without", text) for text in self.missing),
            *(("Note", text) for text in self.notes),
        ]

    def lines(self) -> list[tuple[str, str]]:
        return self.sizes() + self.remarks()


def _tallied(log: Histories) -> tuple[Counter[int], int]:
    """How many histories have each length, and how many sessions there are."""
    return Counter(log.lengths.tolist()), int(log.opens_session.sum())


def _day(instant: int) -> str:
    return datetime.fromtimestamp(instant / SECOND, UTC).date().isoformat()


def _abilities(names: Names, catalogue: Catalogue) -> tuple[tuple[str, ...], tuple[str, ...]]:
    columns = names.columns
    used, missing = [], []
    if "time" in columns:
        used.append("time: transitions within a session and within days, and one cut in time")
        used.append(
            "session: as given" if "session" in columns else "session: derived from idle time"
        )
        used.append(
            "dwell: as given" if "dwell" in columns else "dwell: derived from the next event"
        )
    else:
        missing.append("time: row order is each user's order, and horizons count steps")
        used += [f"{name}: as given" for name in ("session", "dwell") if name in columns]
    if len(names.actions) > 1:
        used.append("action: stronger actions weigh more, and disliked items stay away")
    else:
        missing.append("different actions: every event weighs the same")
    if searches := int(catalogue.demands.are(DemandType.QUERY).sum()):
        used.append(f"searches: {searches:,} that several users made lead on to items")
    if groups := int(catalogue.demands.are(DemandType.GROUP).sum()):
        used.append(f"groups: {groups:,} pairs of a kind and a market")
    if place := [name for name in ("city", "home", "device") if name in columns]:
        used.append(
            f"{', '.join(place)}: " + ("popularity by place" if "city" in place else "for rules")
        )
    context = Events(pl.DataFrame(schema=columns)).context_columns
    if others := [name for name in context if name not in CONTEXT]:
        missing.append(f"a use for {', '.join(others)}: only rules read other context")
    if attributes := [name for name in catalogue.table.columns if name != "item"]:
        used.append(f"item table: {', '.join(attributes)}")
    else:
        missing.append("an item table: reasons show ids, and only items with events are known")
    return tuple(used), tuple(missing)
