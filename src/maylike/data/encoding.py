"""Turns validated events into `Histories`: a whole table, or the few records of one request."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from maylike.data.demands import NO_DEMAND, Demands, DemandType, demand_key
from maylike.data.histories import ANONYMOUS, Histories, Texts, session_openings
from maylike.kernels.arrays import Array, Int32s, Uint64s
from maylike.kernels.ragged import Ragged, offsets_of
from maylike.reading.actions import KNOWN_ACTIONS, action_weight
from maylike.reading.events import Events
from maylike.reading.records import Record
from maylike.reading.settings import DataSettings

# Search text can be personal, so a model learns only what several people have typed.
QUERY_MIN_USERS = 3


@dataclass(frozen=True)
class Encoder:
    """Numbers actions and users in the same way for training and for every later request."""

    settings: DataSettings
    actions: tuple[str, ...]
    user_key: bytes

    @staticmethod
    def fit(events: Events, settings: DataSettings, seed: int) -> "Encoder":
        others = set(events.table["action"].unique()) - set(KNOWN_ACTIONS)
        # Derived from the log, so that it repeats with the input and differs between logs.
        users = events.table["user"].head(100_000).unique().sort().str.join("\n").item()
        key = hashlib.blake2b(f"{seed}\n{users}".encode(), digest_size=16).digest()
        return Encoder(settings, (*KNOWN_ACTIONS, *sorted(others)), key)

    def hash_users(self, users: Iterable[str]) -> Uint64s:
        digests = (
            hashlib.blake2b(user.encode(), digest_size=8, key=self.user_key).digest()
            for user in users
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
            values = table[name].rank("dense") if name == "session" else table[name]
            return np.asarray(values.fill_null(missing).to_numpy(), dtype)[rows]

        # An event stands for its item; failing that, its query; failing that, its kind × market.
        acted_on = demands.encode(DemandType.ITEM, table["item"])
        for search in _searches(table).items():
            acted_on = np.where(acted_on == NO_DEMAND, demands.encode(*search), acted_on)
        names = table["action"].unique().to_list()
        action = table["action"].cast(pl.Enum(names)).to_physical().to_numpy()[rows]
        times = column("time", 0, np.int64)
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
            rows=rows,
            shown=encode_lists(table.get_column("shown", default=None), demands, len(rows)),
            context={name: Texts.of(table[name]) for name in events.context_columns},
            has_times=events.has_times,
        ), users

    def encode_one(
        self,
        records: Sequence[Record],
        user: str | None,
        demands: Demands,
        strangers: dict[str, int],
    ) -> Histories:
        """One history, as `encode` would give it, without the fixed costs of a table."""
        offsets = np.array([0, len(records)])
        actions = [record.action for record in records]
        times = np.array([record.time or 0 for record in records], np.int64)
        numbers: dict[str | None, int] = {None: -1}
        sessions = np.array(
            [numbers.setdefault(each.session, len(numbers)) for each in records], np.int64
        )
        shown = [demand_key(DemandType.ITEM, item) for each in records for item in each.shown]
        return Histories(
            offsets=offsets,
            users=np.array([ANONYMOUS], np.uint64) if user is None else self.hash_users([user]),
            demands=demands.encode_few((_key(each, demands) for each in records), strangers),
            actions=self._action_codes(actions),
            weights=self._weights(actions),
            times=times,
            opens_session=session_openings(offsets, times, sessions, self.idle_seconds),
            given_dwell=np.array([record.dwell for record in records], np.float32),
            rows=np.arange(len(records)),
            shown=Ragged.of(
                np.array([len(record.shown) for record in records], np.int64),
                demands.encode_few(shown, strangers),
            ),
            context={},
            has_times=bool(records) and records[0].time is not None,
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
        return np.array([action_weight(name, self.settings) for name in names], np.float32)


def with_items_of(table: pl.DataFrame, demands: Demands) -> Demands:
    """The index, extended by every item that a table acts on or lists."""
    for name in ("item", "shown", "candidates"):
        if name in table.columns:
            ids = table[name] if name == "item" else table[name].explode()
            demands = demands.extended(DemandType.ITEM, ids)
    return demands


def with_demands_of(events: Events, demands: Demands) -> Demands:
    """The index, extended by a log's items and by what enough of its users searched for."""
    demands = with_items_of(events.table, demands)
    for demand_type, names in _searches(events.table).items():
        searches = pl.DataFrame({"name": names, "user": events.table["user"]}).drop_nulls()
        users = searches.group_by("name", maintain_order=True).n_unique()
        demands = demands.extended(
            demand_type, users.filter(pl.col("user") >= QUERY_MIN_USERS)["name"]
        )
    return demands


def encode_lists(lists: pl.Series | None, demands: Demands, count: int) -> Ragged:
    if lists is None:
        return Ragged.empty(count)
    lengths = lists.list.len().fill_null(0)
    ids = lists.filter(lengths > 0).explode()
    return Ragged.of(lengths.to_numpy(), demands.encode(DemandType.ITEM, ids))


def _searches(table: pl.DataFrame) -> dict[DemandType, pl.Series]:
    """What each event with no item searched for."""
    names = {}
    if "query" in table.columns:
        names[DemandType.QUERY] = pl.col("query").str.to_lowercase()
    if {"kind", "market"} <= set(table.columns):
        names[DemandType.GROUP] = pl.col("market") + " " + pl.col("kind")
    no_item = pl.when(pl.col("item").is_null())
    return {kind: table.select(no_item.then(name)).to_series() for kind, name in names.items()}


def _key(record: Record, demands: Demands) -> str | None:
    if record.item is not None:
        return demand_key(DemandType.ITEM, record.item)
    searches = (
        record.query and demand_key(DemandType.QUERY, record.query.lower()),
        record.kind
        and record.market
        and demand_key(DemandType.GROUP, f"{record.market} {record.kind}"),
    )
    return next((key for key in searches if key and key in demands), None)
