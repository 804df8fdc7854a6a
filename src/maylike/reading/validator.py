"""The one validator of events, whatever they came from and however many they are."""

from functools import partial

import polars as pl

from maylike.reading.actions import (
    KNOWN_ACTIONS,
    action_weight,
    canonical_action,
    is_page_view,
    needs_item,
)
from maylike.reading.cells import column_text, distinct
from maylike.reading.headers import CONTEXT, EVENTS
from maylike.reading.notes import Tally
from maylike.reading.numbers import read_numbers, read_prices
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import counted, quoted
from maylike.reading.tables import Table
from maylike.reading.times import read_times

# A year, in seconds.
LONGEST_DWELL = 31_536_000
NOT_CONTEXT = {*EVENTS.columns, "utc_offset"} - {*CONTEXT}
_ORDER = (
    "user", "item", "action", "time", "utc_offset", "session", "id", "request", "query", "kind",
    "market", "origin", "starts", "ends", "dwell", "price", "shown",
)  # fmt: skip
_ITEMLESS_ADVICE = "If that action has no item, set its weight to 0 under [data] in the config."


def column_order(name: str) -> tuple[int, str]:
    """Ours first, and then the context by name."""
    return _ORDER.index(name) if name in _ORDER else len(_ORDER), name


def event_columns(table: Table, users: pl.Series) -> dict[str, pl.Series]:
    """Each column in its final type, with the rows as given."""
    actions = _read_actions(table)
    columns = {"user": users, "item": _read_items(table, actions), "action": actions}
    columns |= _read_when(table) | _read_details(table)
    return columns | {name: table.text(name) for name in table.others(NOT_CONTEXT)}


def _read_actions(table: Table) -> pl.Series:
    if "action" not in table:
        return pl.repeat("view", table.frame.height, dtype=pl.String, eager=True)
    given = _with_visits(table, table.text("action"))
    meanings = {text: canonical_action(text, table.settings) for text in distinct(given)}
    unknown = frozenset(meanings.values()).difference(KNOWN_ACTIONS)
    table.notes.append(Tally("actions", unknown, partial(_unknown_actions, table.settings)))
    if changed := {text: meaning for text, meaning in meanings.items() if text != meaning}:
        given = given.replace(changed)
    return given.fill_null("view") if given.has_nulls() else given


def _unknown_actions(settings: DataSettings, names: frozenset[str]) -> str:
    listed = [f"{quoted(n)} (weight {action_weight(n, settings):g})" for n in sorted(names)[:8]]
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return (
        f"Kept {counted(len(names), 'unknown action')}: {', '.join(listed)}{more}. "
        "The actions and weights under [data] in the config can give each a meaning."
    )


def _with_visits(table: Table, actions: pl.Series) -> pl.Series:
    """A page view with no item is a visit. But a log with no column of items lacks one."""
    if "item" not in table:
        bare = pl.repeat(table.layout is not EVENTS, len(actions), eager=True)
    else:
        bare = column_text(table.frame["item"]).is_null()
    pages = list(filter(is_page_view, distinct(actions.filter(bare))))
    return actions.set(bare & actions.is_in(pages).fill_null(False), "visit") if pages else actions


def _read_items(table: Table, actions: pl.Series) -> pl.Series:
    items = table.ids("item") if "item" in table else actions.clear(len(actions))
    bare = distinct(actions.filter(items.is_null()))
    needy = [action for action in bare if needs_item(action, table.settings)]
    if "item" not in table and (needy or items.is_empty()):
        table.require("item")
    if needy:
        advice = "" if needy[0] in KNOWN_ACTIONS else _ITEMLESS_ADVICE
        rows = items.is_null() & actions.is_in(needy)
        table.reject(rows, "item", f"a {quoted(needy[0])} event has no value", advice, "itemless")
    return items


def _read_when(table: Table) -> dict[str, pl.Series]:
    given = table.frame.get_column("time", default=pl.Series())
    if not table.polls.anywhere("times", given.count() > 0):
        if len(given):
            table.notes.append("The time column is empty, so row order is the only order.")
        if table.frame.height or "time" not in table:
            return {}
    # Events with and without times have no common order.
    table.require("time")
    instants, offsets = read_times(table, "time", required=True)
    # The table of an `Events` can be read again.
    if offsets is None and table.frame.schema.get("utc_offset") == pl.Int16:
        offsets = table.frame["utc_offset"]
    elif "utc_offset" in table:
        table.notes.append('The column "utc_offset" is not used: offsets belong in the times.')
    if offsets is None:
        return {"time": instants}
    # UTC is how servers write any time, so it says nothing.
    return {"time": instants, "utc_offset": offsets.replace(0, None)}


def _read_details(table: Table) -> dict[str, pl.Series]:
    columns = {name: table.ids(name) for name in ("session", "id", "request") if name in table}
    columns |= {n: table.text(n) for n in ("query", "kind", "market", "origin") if n in table}
    columns |= {n: read_times(table, n).instants for n in ("starts", "ends") if n in table}
    if "dwell" in table:
        columns["dwell"] = read_numbers(table, "dwell", 0, LONGEST_DWELL).cast(pl.Float32)
    if "price" in table:
        columns["price"] = read_prices(table)
    if "shown" in table:
        shown = table.id_lists("shown")
        columns["shown"] = shown.set(shown.list.len() == 0, None)
    return columns
