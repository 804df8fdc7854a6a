"""Turns rules' conditions and targets into bit masks and indexes, once for a catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from maylike.data.catalogue import Catalogue
from maylike.data.demands import DemandType
from maylike.data.filters import matching
from maylike.errors import InputError, MissingColumnError, suggestion
from maylike.kernels.arrays import Array, Bools, Floats, Int32s
from maylike.kernels.ragged import Ragged, group
from maylike.reading.actions import DEFAULT_WEIGHTS, KNOWN_ACTIONS, canonical_action
from maylike.reading.headers import plain_name
from maylike.reading.settings import DataSettings
from maylike.rules.firing import BY_CITY, BY_HOME, MOST_TARGETS, NO_KEY, ROW, Tables
from maylike.rules.schema import PLACEHOLDER, Rule, Target, Trigger, Words, fault, listed

# With no action named, any that shows interest will do, the marketplace's own included.
_ANY_INTEREST = (
    2**31 - 1 - sum(1 << n for n, weight in enumerate(DEFAULT_WEIGHTS.values()) if not weight)
)


@dataclass
class Compiler:
    """Rules that say the same thing share it. `by_appeal` orders every demand."""

    catalogue: Catalogue
    by_appeal: Int32s
    masks: dict[str, Bools] = field(default_factory=dict)
    conditions: dict[str, int] = field(default_factory=dict)
    joins: dict[object, tuple[int, Int32s, Int32s]] = field(default_factory=dict)
    starts: dict[object, int] = field(default_factory=dict)
    lists: list[Ragged] = field(default_factory=list)

    def row(self, rule: Rule) -> tuple[object, ...]:
        """A record of `ROW`. An optional rule raises `MissingColumnError` for a missing column."""
        trigger, target, at = rule.trigger or Trigger(), rule.target, "reason"
        try:
            self._need(*map(plain_name, PLACEHOLDER.findall(rule.reason)))
            at = "trigger.item"
            condition = self._condition(trigger.item)
            at, absent = "trigger.not_yet.item", trigger.not_yet
            absence = (
                (_bits(absent.action), self._condition(absent.item), absent.same_market)
                if absent
                else (0, 0, 0)
            )
            at = "target.item"
            self._mask(target.item)
            at = "target.within_km"
            self._need(*(("lat", "lon") if target.within_km else ()))
            at = "target.price"
            self._need(*(("price",) if target.price else ()))
            at = "target.market" if target.market else "target.same"
            key, lists = self._targets(target)
        except InputError as error:
            if rule.optional and isinstance(error, MissingColumnError):
                raise
            raise fault(rule.id, at, str(error)) from None
        sought = _bits(trigger.action), condition, trigger.at_least if rule.trigger else 0
        sign = {"lower": -1, "higher": 1, None: 0}[target.price]
        trip = [*(trigger.days_to_start or [np.nan] * 2), *(trigger.days_to_end or [np.nan] * 2)]
        measures = trigger.within_days, target.within_km or 0, sign, rule.confidence
        return *sought, *absence, key, lists, target.limit, *measures, trip

    def tables(self, rows: Sequence[tuple[object, ...]]) -> Tables:
        count = len(self.catalogue)
        bits = np.zeros((len(self.conditions) // 8 + 1, count), np.uint8)
        for where, number in self.conditions.items():
            bits[number >> 3] |= self.masks[where].view(np.uint8) << (number & 7)
        keys = np.array([of_trigger for _, of_trigger, _ in self.joins.values()], np.int32)
        return Tables(
            np.array(rows, ROW),
            bits.T.copy(),
            keys.reshape(-1, count),
            Ragged.stack([Ragged.empty(0, 5), *self.lists]),
            self._measures(),
            self.catalogue.codes("market"),
        )

    def _need(self, *columns: str) -> None:
        known = self.catalogue.table.columns
        for name in columns:
            if name not in known and name != "title":
                raise MissingColumnError(
                    f'the items have no column "{name}". {suggestion(name, known)}'
                )

    def _mask(self, where: str) -> Bools:
        if where not in self.masks:
            table = self.catalogue.table
            self.masks[where] = matching(table, where) if where else np.ones(len(table), np.bool_)
        return self.masks[where]

    def _condition(self, where: str) -> int:
        self._mask(where)
        return self.conditions.setdefault(where, len(self.conditions))

    def _measures(self) -> Floats:
        return np.column_stack([self.catalogue.places.points, self.catalogue.log_prices])

    def _join(self, target: Target) -> tuple[int, Int32s]:
        """Where a request finds its key, and each demand's key as a target, or -1."""
        markets, theirs = self.catalogue.markets, [plain_name(name) for name in listed(target.same)]
        if target.market in ("city", "home"):
            self._need("market")
            own = np.nan_to_num(markets.codes[:, 0], nan=-1).astype(np.int32)
            return BY_CITY if target.market == "city" else BY_HOME, own
        ours = theirs + ["market"] * bool(target.market)
        theirs += ["origin"] * bool(target.market)
        if not ours:
            return NO_KEY, np.zeros(len(self.catalogue), np.int32)
        if (name := (*ours, *theirs)) not in self.joins:
            self._need(*name)
            table = self.catalogue.table
            if several := [column for column in name if table.schema[column] == pl.List]:
                raise InputError(
                    f'"{several[0]}" holds several values for an item, so it cannot be joined on.'
                )
            texts = (
                table.select(pl.concat_str(each, separator="\x1f")).to_series()
                for each in (theirs, ours)
            )
            codes = (
                pl.concat(each.alias("") for each in texts)
                .rank("dense")
                .cast(pl.Int32)
                .fill_null(0)
                - 1
            )
            of_trigger, of_target = np.split(codes.to_numpy(), 2)
            self.joins[name] = len(self.joins), of_trigger, of_target
        number, _, own = self.joins[name]
        return number, own

    def _targets(self, target: Target) -> tuple[int, int]:
        key, own = self._join(target)
        name = target.type, target.item, key, bool(target.within_km), bool(target.price)
        if name not in self.starts:
            catalogue = self.catalogue
            passes = self._mask(target.item) & (own >= 0) & catalogue.offered
            passes &= catalogue.types == DemandType[target.type.upper()]
            members = self.by_appeal[passes[self.by_appeal]]
            values: Array = np.column_stack(
                [
                    catalogue.places.points[members],
                    catalogue.log_prices[members],
                    np.arange(len(members)),
                ]
            )
            if target.within_km:
                located = values[:, 0].argsort(kind="stable")[
                    : catalogue.places.known[members].sum()
                ]
                members, values = members[located], values[located]
            key_count = max(
                len(catalogue.markets.numbers),
                *(int(each[1].max()) + 1 for each in self.joins.values()),
                int(own.max()) + 1,
                1,
            )
            offsets, entries = group(own[members], key_count)
            lists = Ragged.of(np.diff(offsets), members[entries], values[entries])
            self.starts[name] = sum(each.size for each in self.lists)
            self.lists.append(
                lists
                if target.within_km or target.price
                else lists.where(lists.ranks <= MOST_TARGETS)
            )
        return key, self.starts[name]


def _bits(actions: Words) -> int:
    numbers = {
        KNOWN_ACTIONS.index(canonical_action(each, DataSettings())) for each in listed(actions)
    }
    return sum(1 << number for number in numbers) or _ANY_INTEREST
