"""Turns validated events into `Histories`: a whole table, or the records of a few requests."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import polars as pl

from maylike.config import Config
from maylike.data.census import Names
from maylike.data.demands import GROUP_NAME, NO_DEMAND, Demands, DemandType, demand_key
from maylike.data.histories import ANONYMOUS, DAY, Histories, Texts, session_openings
from maylike.kernels.arrays import Array, Int32s, Int64s, Uint64s
from maylike.kernels.ragged import Ragged, offsets_of
from maylike.reading.actions import KNOWN_ACTIONS, action_weight
from maylike.reading.cells import flattened
from maylike.reading.events import Events
from maylike.reading.headers import CONTEXT
from maylike.reading.marks import mark_of
from maylike.reading.records import Record
from maylike.reading.settings import DataSettings
from maylike.reading.zones import with_zones


@dataclass(frozen=True)
class Encoder:
    """Numbers actions and users in the same way for training and for every later request."""

    settings: DataSettings
    actions: tuple[str, ...]
    user_key: bytes

    @staticmethod
    def fit(names: Names, config: Config) -> Encoder:
        others = set(names.actions) - set(KNOWN_ACTIONS)
        key = hashlib.blake2b(b"%d" % config.seed, digest_size=16, key=names.fingerprint).digest()
        return Encoder(config.data, (*KNOWN_ACTIONS, *sorted(others)), key)

    def hash_users(self, users: Iterable[str]) -> Uint64s:
        return self.hash_marks(map(mark_of, users))

    def hash_marks(self, marks: Iterable[bytes]) -> Uint64s:
        digests = (
            hashlib.blake2b(each, digest_size=8, key=self.user_key).digest() for each in marks
        )
        return np.frombuffer(b"".join(digests), "<u8").copy()

    def encode(
        self,
        events: Events,
        demands: Demands,
        also: pl.Series | None = None,
        anonymous: bool = False,
    ) -> tuple[Histories, pl.Series]:
        """Each user's history, in order of first appearance, and the users' ids.

        Users in `also` who have no events follow, with empty histories.
        """
        events = Events(with_zones(events.table))
        table = events.table
        by_user = table.select("user").with_row_index().group_by("user", maintain_order=True).all()
        rows = by_user["index"].explode().drop_nulls().to_numpy().astype(np.int64)
        users = by_user["user"]
        if also is not None:
            users = pl.concat([users, also]).unique(maintain_order=True)
        lengths = by_user["index"].list.len().extend_constant(0, len(users) - len(by_user))
        offsets = offsets_of(lengths.to_numpy())

        def column(name: str, missing: float, dtype: type) -> Array:
            if name not in table.columns:
                return np.full(len(rows), missing, dtype)
            return np.asarray(table[name].fill_null(missing).to_numpy(), dtype)[rows]

        def days_to(name: str) -> Array:
            if name not in table.columns or not events.has_times:
                return np.full(len(rows), np.nan, np.float32)
            return ((table[name] - table["time"]) / DAY).to_numpy().astype(np.float32)[rows]

        # An event stands for its item; failing that, its query; failing that, its kind × market.
        acted_on = demands.encode(DemandType.ITEM, table["item"])
        groups = np.full(len(rows), NO_DEMAND, np.int32)
        if {"kind", "market"} <= set(table.columns):
            groups = demands.encode(DemandType.GROUP, table.select(GROUP_NAME).to_series())
        if "query" in table.columns:
            searched = demands.encode(DemandType.QUERY, table["query"].str.to_lowercase())
            acted_on = np.where(acted_on == NO_DEMAND, searched, acted_on)
        acted_on = np.where(acted_on == NO_DEMAND, groups, acted_on)
        names = table["action"].unique().to_list()
        action = table["action"].cast(pl.Enum(names)).to_physical().to_numpy()[rows]
        times = column("time", 0, np.int64)
        if "session" in table.columns:
            # Only neighbours are compared, so a hash will do for a number.
            hashes = pl.when(pl.col("session").is_not_null()).then(pl.col("session").hash() // 2)
            table = table.with_columns(hashes.cast(pl.Int64))
        sessions = column("session", -1, np.int64)
        return Histories(
            offsets=offsets,
            users=np.full(len(users), ANONYMOUS, np.uint64)
            if anonymous
            else self.hash_users(users.to_list()),
            demands=acted_on[rows],
            actions=self._action_codes(names)[action],
            weights=self._weights(names)[action],
            times=times,
            opens_session=session_openings(offsets, times, sessions, self.idle_seconds),
            given_dwell=column("dwell", np.nan, np.float32),
            groups=groups[rows],
            starts_in=days_to("starts"),
            ends_in=days_to("ends"),
            rows=rows,
            shown=encode_lists(table.get_column("shown", default=None), demands, len(rows)),
            context={name: Texts.of(table[name]) for name in events.context_columns},
            has_times=events.has_times,
            cards=_cards(table),
        ), users

    def encode_few(
        self,
        histories: Sequence[Sequence[Record]],
        users: Sequence[str | None],
        demands: Demands,
        strangers: dict[str, int],
    ) -> Histories:
        """As `encode`, without the fixed costs of a table. All have times, or none has."""
        offsets = np.array([0, *accumulate(map(len, histories))])
        records = [record for history in histories for record in history]
        count, hashes = len(records), np.full(len(users), ANONYMOUS, np.uint64)
        if named := [place for place, user in enumerate(users) if user is not None]:
            hashes[named] = self.hash_users(user for user in users if user is not None)
        # By column, since most are empty and then cost nothing.
        given = {
            name: values
            for name, values in zip(Record._fields, zip(*records, strict=True), strict=False)
            if values.count(Record._field_defaults[name]) < count
        }
        actions = given.get("action", ("view",) * count)
        times = np.array(given["time"], np.int64) if "time" in given else np.zeros(count, np.int64)
        numbers: dict[str | None, int] = {None: -1}
        sessions = [numbers.setdefault(each.session, len(numbers)) for each in records]
        opens = session_openings(offsets, times, np.array(sessions, np.int64), self.idle_seconds)
        unknown, groups = np.full(count, np.nan, np.float32), np.full(count, NO_DEMAND, np.int32)
        if "market" in given:
            groups = demands.encode_few((_group(each, demands) for each in records), strangers)

        def days_to(name: str) -> Array:
            if name not in given:
                return unknown
            return np.array(list(map(_days_to, given[name], records, strict=True)), np.float32)

        acted_on = demands.encode_few([_key(each, demands) for each in records], strangers)
        shown = Ragged.empty(count)
        if lists := given.get("shown"):
            keys = [demand_key(DemandType.ITEM, item) for each in lists for item in each]
            shown = Ragged.of(np.array(list(map(len, lists))), demands.encode_few(keys, strangers))
        return Histories(
            offsets=offsets,
            users=hashes,
            demands=acted_on,
            actions=self._action_codes(actions),
            weights=self._weights(actions),
            times=times,
            opens_session=opens,
            given_dwell=np.array(given["dwell"], np.float32) if "dwell" in given else unknown,
            groups=groups,
            starts_in=days_to("starts"),
            ends_in=days_to("ends"),
            rows=np.arange(count),
            shown=shown,
            context={name: Texts.of_few(given[name]) for name in CONTEXT if name in given},
            has_times="time" in given,
        )

    @property
    def idle_seconds(self) -> float:
        return 60.0 * self.settings.session_minutes

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {action: code for code, action in enumerate(self.actions)}

    def _action_codes(self, names: Sequence[str]) -> Int32s:
        """An action that training never saw counts as the first, a view."""
        return np.array([self._codes.get(name, 0) for name in names], np.int32)

    def _weights(self, names: Sequence[str]) -> Array:
        weights = {name: action_weight(name, self.settings) for name in set(names)}
        return np.array([weights[name] for name in names], np.float32)


def with_items_of(table: pl.DataFrame, demands: Demands) -> Demands:
    """The index, extended by every item that a table acts on or lists."""
    for name in ("item", "shown", "candidates"):
        if name in table.columns and len(table):
            ids = table[name] if name == "item" else table[name].explode()
            demands = demands.extended(DemandType.ITEM, ids)
    return demands


def encode_lists(lists: pl.Series | None, demands: Demands, count: int) -> Ragged:
    if lists is None:
        return Ragged.empty(count)
    lengths = lists.list.len().fill_null(0)
    return Ragged.of(lengths.to_numpy(), demands.encode(DemandType.ITEM, flattened(lists)))


def _cards(table: pl.DataFrame) -> Int64s | None:
    """For each row, the first list that was shown under its `request`. None if no click has one."""
    if not {"request", "shown"} <= {*table.columns}:
        return None
    events = table.select("request", "action", "shown").with_row_index("row")
    lists = events.filter(action="impression").drop_nulls().unique("request", keep="first")
    joined = events.join(
        lists.select("request", card="row"), "request", "left", maintain_order="left"
    )
    if not joined.filter(pl.col("action") != "impression")["card"].count():
        return None
    return joined["card"].cast(pl.Int64).fill_null(-1).to_numpy()


def _key(record: Record, demands: Demands) -> str | None:
    if record.item is not None:
        return demand_key(DemandType.ITEM, record.item)
    query = record.query and demand_key(DemandType.QUERY, record.query.lower())
    return query if query and query in demands else _group(record, demands)


def _group(record: Record, demands: Demands) -> str | None:
    key = (
        record.kind
        and record.market
        and demand_key(DemandType.GROUP, f"{record.market} {record.kind}")
    )
    return key if key and key in demands else None


def _days_to(date: int | None, record: Record) -> float | None:
    return (date - record.time) / DAY if date and record.time else None
