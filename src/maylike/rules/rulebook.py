"""Rules made ready for one catalogue."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.histories import BOOK
from maylike.data.profile import profiles_of
from maylike.data.queries import Queries
from maylike.errors import MissingColumnError
from maylike.kernels.arrays import Bools, Int32s, Int64s
from maylike.kernels.ragged import Ragged
from maylike.reading.headers import plain_name
from maylike.rules.firing import MOST_TARGETS, Moments, Tables, fire, moments
from maylike.rules.gates import Gates
from maylike.rules.schema import PLACEHOLDER, Rule
from maylike.rules.targets import Compiler


class Firings(NamedTuple):
    """Each request's targets and their chances, rule by rule, so a demand may repeat.

    `triggered` is by request and rule, whether or not the rule then found a target.
    """

    lists: Ragged
    rules: Int32s
    causes: Int32s
    triggered: Bools

    def pick(self, offsets: Int64s, entries: Int64s) -> "Firings":
        return Firings(
            self.lists.pick(offsets, entries),
            self.rules[entries],
            self.causes[entries],
            self.triggered,
        )


class Rulebook:
    """`skipped` gives the cause for each optional rule that the catalogue cannot support."""

    def __init__(
        self, rules: Sequence[Rule], catalogue: Catalogue, by_appeal: Int32s, zone: str
    ) -> None:
        compiler, rows = Compiler(catalogue, by_appeal), []
        self.rules, self.skipped, self._catalogue = list[Rule](), dict[str, str](), catalogue
        for rule in rules:
            try:
                rows.append(compiler.row(rule))
                self.rules.append(rule)
            except MissingColumnError as cause:
                self.skipped[rule.id] = str(cause)
        self._tables, self._gates = compiler.tables(rows), Gates(self.rules, zone)

    def fire(self, queries: Queries, passes: Callable[[Ragged], Bools]) -> Firings:
        """Each rule's first targets among those that pass."""
        firings = self._fire(queries, self._tables)
        if passes(firings.lists).all():
            return firings
        firings = self._fire(queries, self._deep_tables)
        entries = passes(firings.lists).nonzero()[0]
        runs = firings.lists.owners[entries] << 32 | firings.rules[entries]
        places, rules = (
            np.arange(len(runs)) - runs.searchsorted(runs),
            self._tables.rules[firings.rules[entries]],
        )
        firings.lists.values[entries, 0] = rules["confidence"].astype(np.float64) / (1 + places)
        entries = entries[places < rules["limit"]]
        return firings.pick(entries.searchsorted(firings.lists.offsets), entries)

    @cached_property
    def _deep_tables(self) -> Tables:
        rules = self._tables.rules.copy()
        rules["limit"] = MOST_TARGETS
        return self._tables._replace(rules=rules)

    def _fire(self, queries: Queries, tables: Tables) -> Firings:
        past, catalogue = queries.histories, self._catalogue
        # A cancellation may be a trigger, and the booking that it undid may not.
        counts = past.shows_interest | (past.actions != BOOK)
        events = past.offsets, past.demands, catalogue.groups_in(past), past.actions, counts
        clocks = past.times, past.starts_in, past.ends_in, queries.times
        recent = Moments(past.offsets, *moments(*events, *clocks, catalogue.types))
        numbers, profiles = catalogue.markets.numbers, queries.once(profiles_of)
        places = [
            [numbers.get(name, -1) for name in pair]
            for pair in zip(profiles.cities, profiles.homes, strict=True)
        ]
        gates = (
            self._gates.matrix,
            self._gates.rows(queries),
            np.array(places, np.int32).reshape(-1, 2),
        )
        offsets, keys, chances, rules, causes, triggered = fire(tables, recent, *gates)
        return Firings(Ragged(offsets, keys, chances), rules, causes, triggered)

    def explain(self, rule: int, cause: int) -> str:
        def value(name: str) -> str:
            found = None if name == "title" else self._catalogue.table[name][cause]
            if found is None:
                return self._catalogue.titles[cause]
            return (
                f"{found:g}"
                if isinstance(found, float)
                else found
                if isinstance(found, str)
                else ", ".join(map(str, np.ravel(found)))
            )

        return PLACEHOLDER.sub(lambda match: value(plain_name(match[1])), self.rules[rule].reason)
