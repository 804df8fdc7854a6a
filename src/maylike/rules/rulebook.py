"""Rules made ready for one catalogue."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.errors import ConfigError, MissingColumnError
from maylike.kernels.arrays import Bools, Floats, Int32s
from maylike.kernels.ragged import Ragged
from maylike.reading.headers import plain_name
from maylike.rules.firing import fire, first_passing
from maylike.rules.gates import Gates
from maylike.rules.schema import PLACEHOLDER, Rule
from maylike.rules.targets import Compiler


class Firings(NamedTuple):
    """Each request's targets and their chances, likeliest first. A demand may repeat.

    `triggered` is by request and rule, whether or not the rule then found a target.
    """

    lists: Ragged
    rules: Int32s
    causes: Int32s
    triggered: Bools


class Rulebook:
    """`skipped` gives the cause for each rule that the catalogue cannot support.

    `faults` are those of them that are not optional. A later catalogue or model can make one.
    """

    def __init__(
        self, rules: Sequence[Rule], catalogue: Catalogue, by_appeal: Int32s, zone: str
    ) -> None:
        compiler, rows = Compiler(catalogue, by_appeal), []
        self.rules, self.skipped, self._catalogue = list[Rule](), dict[str, str](), catalogue
        self.faults: dict[str, str] = {}
        for rule in (each for each in rules if each.enabled):
            try:
                rows.append(compiler.row(rule))
                self.rules.append(rule)
            except MissingColumnError as cause:
                self.skipped[rule.id] = str(cause)
            except ConfigError as cause:
                self.skipped[rule.id] = self.faults[rule.id] = str(cause)
        cited = {name for rule in self.rules for name in PLACEHOLDER.findall(rule.reason)}
        self._cited = {name: self._column(plain_name(name)) for name in cited}
        tables = compiler.tables(rows)
        self.confidences = tables.rules["confidence"].copy()
        self._limits = tables.rules["limit"].copy()
        self._gates = Gates(self.rules, zone, catalogue.markets.numbers)
        plain = tables._replace(rules=tables.rules.view(np.uint8), targets=tuple(tables.targets))  # type: ignore[arg-type]
        self._tables = *plain, catalogue.group_of, catalogue.types

    def fire(
        self, queries: Queries, passes: Callable[[Ragged], Bools], confidences: Floats, most: int
    ) -> Firings:
        """The `most` likeliest of the rules' first targets among those that pass."""
        past, gates = queries.histories, self._gates
        events = (
            past.offsets, past.demands, past.groups, past.actions, past.shows_interest,
            past.times, past.starts_in, past.ends_in,
        )  # fmt: skip
        fired = fire(self._tables, events, queries.times, gates.matrix, gates.rows(queries))
        passing = passes(Ragged(fired[0], fired[1], np.empty((len(fired[1]), 0), np.float32)))
        offsets, keys, chances, rules, causes = first_passing(
            fired, passing, self._limits, confidences, most
        )
        return Firings(Ragged(offsets, keys, chances), rules, causes, fired[-1])

    def explain(self, rule: int, cause: int) -> str:
        def value(match: re.Match[str]) -> str:
            found = self._cited[match[1]][cause]
            if found is None:
                return self._catalogue.titles[cause]
            if isinstance(found, float):
                return f"{found:g}"
            return ", ".join(found) if isinstance(found, list) else str(found)

        return PLACEHOLDER.sub(value, self.rules[rule].reason)

    def _column(self, name: str) -> list[Any]:
        return self._catalogue.titles if name == "title" else self._catalogue.table[name].to_list()
