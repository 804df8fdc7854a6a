"""Turns what a caller asks into `Queries`: one request, or a table of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from maylike.config import Policy, refuse_unknown
from maylike.data.demands import Demands, DemandType, demand_key
from maylike.data.encoding import Encoder, encode_lists, with_items_of
from maylike.data.histories import DAY, Histories, Texts
from maylike.data.places import Places
from maylike.data.queries import HISTORY_LIMIT, Queries
from maylike.errors import InputError, problem_and_place
from maylike.kernels.arrays import Bools, Doubles, Floats, Int64s
from maylike.kernels.ragged import Ragged
from maylike.reading.cells import as_id, as_text
from maylike.reading.events import Events
from maylike.reading.headers import REQUESTS, plain_name
from maylike.reading.records import Record, as_time, read_history
from maylike.reading.requests import Requests
from maylike.reading.settings import DataSettings
from maylike.reading.zones import stated_zone


def checked_k(k: int) -> int:
    if isinstance(k, bool) or not isinstance(k, int | Integral) or k < 1:
        raise InputError(f"k is how many results to give, a whole number from 1, and not {k!r}.")
    return min(int(k), 2**31)


def checked_seed(seed: int | None) -> int | None:
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed is a whole number from 0, and not {seed!r}.")
    return seed


def one_list(demands: Demands, items: Iterable[Any], strangers: dict[str, int]) -> Ragged:
    """The distinct items, in order."""
    keys = dict.fromkeys(demand_key(DemandType.ITEM, as_id(item)) for item in items)
    return Ragged.of(np.array([len(keys)]), demands.encode_few(keys, strangers))


class Asked(NamedTuple):
    """One request, checked. `time` is 0 for none."""

    records: Sequence[Record]
    user: str | None
    time: int
    context: dict[str, str | None]

    @staticmethod
    def read(
        records: Sequence[Record],
        user: Any,
        time: Any,
        context: Mapping[str, Any] | None,
        settings: DataSettings,
    ) -> Asked:
        if user is None:
            user = next((record.user for record in records if record.user is not None), None)
        if time is None:
            instant = (records[-1].time or 0) if records else 0
        else:
            instant = as_time(time, settings)
            records = [each for each in records if each.time is None or each.time <= instant]
        given = {_context_name(str(key)): value for key, value in (context or {}).items()}
        for name in {"starts", "ends"} & {*given}:
            given[name] = as_text(given[name]) and as_time(given[name], settings)
        if zone := stated_zone(time):
            given.setdefault("timezone", zone)
        texts = {name: as_text(value) for name, value in given.items()}
        return Asked(
            records[-HISTORY_LIMIT:], None if user is None else as_id(user), instant, texts
        )

    @property
    def is_untimed(self) -> bool:
        return bool(self.records) and self.records[0].time is None


def ask_few(
    encoder: Encoder, demands: Demands, strangers: dict[str, int], requests: Sequence[Asked]
) -> Queries:
    """The requests must agree in `is_untimed`. New ids join `strangers`."""
    histories, users, times, contexts = zip(*requests, strict=True)
    context = {
        name: np.array([each.get(name) for each in contexts], object)
        for name in set().union(*contexts)
    }
    log = encoder.encode_few(histories, users, demands, strangers)
    return Queries(log, np.array(times), context)


def ask_one(
    encoder: Encoder,
    demands: Demands,
    strangers: dict[str, int],
    history: Any,
    user: Any,
    time: Any,
    context: Mapping[str, Any] | None,
) -> Queries:
    records = read_history(history, encoder.settings)
    asked = Asked.read(records, user, time, context, encoder.settings)
    return ask_few(encoder, demands, strangers, [asked])


def _context_name(key: str) -> str:
    claim = REQUESTS.claim(key, {})
    return claim[0] if claim else plain_name(key)


def request_days(queries: Queries) -> Doubles:
    """The first and last day that each request is about: its trip's, or else today, or NaN."""

    def instants(name: str, otherwise: Doubles) -> Doubles:
        given = queries.context.get(name)
        if given is None:
            return otherwise
        stated = np.array([np.nan if each is None else float(each) for each in given])
        return np.where(np.isnan(stated), otherwise, stated)

    first = instants("starts", np.where(queries.times > 0, queries.times, np.nan))
    return np.round(np.column_stack([first, instants("ends", first)]) / DAY - 0.4999)


def request_points(queries: Queries, near: tuple[float, float] | None) -> Floats:
    """Where each request's distances are from: `near`, or else its own `lat` and `lon`."""
    try:
        degrees = (
            [np.full(len(queries), each) for each in near]
            if near
            else [
                np.array([float(each) for each in queries.context[name]]) for name in ("lat", "lon")
            ]
        )
    except KeyError, TypeError, ValueError:
        raise InputError(
            "within_km needs near=(lat, lon), or a lat and lon in each request."
        ) from None
    return Places.at(*degrees).points


def policy_with(policy: Policy, overrides: Mapping[str, Any]) -> Policy:
    """The policy under a request's keywords. None is unset, and a lone word is a list of one."""
    given = {name: value for name, value in overrides.items() if value is not None}
    if not given:
        return policy
    refuse_unknown(given, Policy, "request", noun="option")
    for name in {"types", "allowed", "exclude"} & {*given}:
        several = isinstance(given[name], Iterable) and not isinstance(given[name], str)
        given[name] = [as_id(each) for each in (given[name] if several else [given[name]])]
    if isinstance(given.get("pins"), Mapping):
        given["pins"] = {as_id(item): slot for item, slot in given["pins"].items()}
    try:
        return msgspec.convert(msgspec.structs.asdict(policy) | given, Policy)
    except msgspec.ValidationError as error:
        problem, place = problem_and_place(error)
        raise InputError(f'request: cannot use "{place}". {problem}.') from None


@dataclass(frozen=True)
class Batch:
    """Many requests over one log. Request i sees history `histories[i]` up to event `ends[i]`.

    `demands` extends the model's index with the items that only this batch names.
    """

    requests: pl.DataFrame
    demands: Demands
    log: Histories
    histories: Int64s
    ends: Int64s
    times: Int64s
    context: Mapping[str, Texts]
    candidates: Ragged
    has_candidates: Bools

    @staticmethod
    def of(encoder: Encoder, demands: Demands, events: Events, requests: Requests) -> Batch:
        asked = requests.table
        relevant = events.table.filter(pl.col("user").is_in(asked["user"].implode()))
        demands = with_items_of(asked, with_items_of(relevant, demands))
        log, users = encoder.encode(Events(relevant), demands, also=asked["user"])
        numbered = users.to_frame().with_row_index()
        found = asked.select("user").join(numbered, "user", maintain_order="left")
        histories = found["index"].to_numpy().astype(np.int64)

        starts, ends = log.offsets[histories], log.offsets[histories + 1]
        times = np.where(ends > starts, np.append(log.times, 0)[ends - 1], 0)
        if "time" in asked.columns:
            times = asked["time"].fill_null(pl.Series(times)).to_numpy(writable=True)
            if log.has_times:
                ends = _first_after(log.times, starts, ends, times)
        lists = asked.get_column("candidates", default=None)
        if lists is not None:
            lists = lists.list.unique(maintain_order=True)
        return Batch(
            asked,
            demands,
            log,
            histories,
            ends,
            times,
            {name: Texts.of(asked[name]) for name in requests.context_columns},
            encode_lists(lists, demands, len(asked)),
            np.zeros(len(asked), np.bool_) if lists is None else lists.is_not_null().to_numpy(),
        )

    def queries(self, requests: Int64s) -> Queries:
        context = {name: texts.at(requests) for name, texts in self.context.items()}
        where = self.histories[requests], self.ends[requests]
        return Queries.before(self.log, *where, self.times[requests], context)


def _first_after(times: Int64s, lows: Int64s, highs: Int64s, instants: Int64s) -> Int64s:
    """A binary search in each range of `times` at once."""
    while (searching := lows < highs).any():
        middles = (lows + highs) // 2
        is_seen = times.take(middles, mode="clip") <= instants
        lows = np.where(searching & is_seen, middles + 1, lows)
        highs = np.where(searching & ~is_seen, middles, highs)
    return lows
