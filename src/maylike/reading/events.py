"""The event log, validated."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from maylike.reading.accounts import with_accounts
from maylike.reading.actions import (
    KNOWN_ACTIONS,
    action_weight,
    canonical_action,
    is_page_view,
    needs_item,
)
from maylike.reading.cells import column_text
from maylike.reading.files import Source, StoredSheet
from maylike.reading.headers import CONTEXT, EVENTS
from maylike.reading.numbers import read_numbers, read_prices
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import counted, quoted
from maylike.reading.sources import read_table
from maylike.reading.tables import Table
from maylike.reading.times import read_times

# A year, in seconds.
LONGEST_DWELL = 31_536_000
_NOT_CONTEXT = {*EVENTS.columns, "utc_offset"} - {*CONTEXT}
_SHEET = "#sheet"
_ITEMLESS_ADVICE = "If that action has no item, set its weight to 0 under [data] in the config."


@dataclass(frozen=True)
class Events:
    """A log in time order, or in row order if it has no times.

    `table` always has `user`, `item` and `action`, and the other columns where the source did.
    Times are Int64 microseconds in UTC. `notes` tell the user what reading it involved.
    """

    table: pl.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def has_times(self) -> bool:
        return "time" in self.table.columns

    @property
    def context_columns(self) -> tuple[str, ...]:
        return tuple(column for column in self.table.columns if column not in _NOT_CONTEXT)


def read_events(
    source: Source | Events,
    settings: DataSettings = DataSettings(),
    *,
    allow_empty: bool = False,
    cards: pl.Series | Literal["any"] | None = None,
) -> Events:
    """Read and check a log, from files, frames or a store.

    `allow_empty` accepts a header with no rows.
    `cards` are the ids of requests that were logged elsewhere. With "any", all are believed.
    """
    if isinstance(source, Events):
        return source
    table = read_table(source, EVENTS, settings)
    table.require("user")
    # A history file may lack a column that the model's log had, but in a log that is a slip.
    if not allow_empty and not all(isinstance(sheet, StoredSheet) for sheet in table.sheets):
        for column, header in settings.columns.items():
            if header and column in EVENTS.columns and column not in table:
                table.require(column)
    return check_events(
        table, table.ids("user", required=True), allow_empty=allow_empty, cards=cards
    )


def check_events(
    table: Table,
    users: pl.Series,
    *,
    allow_empty: bool,
    cards: pl.Series | Literal["any"] | None = None,
) -> Events:
    columns = event_columns(table, users)
    if "time" in columns and len(table.sheets) > 1:
        columns[_SHEET] = table.sheet_numbers()

    events = table.without_bad_rows(pl.DataFrame(columns), allow_empty=allow_empty)
    if "time" in columns:
        events = _in_time_order(events, [sheet.name for sheet in table.sheets])
    events = with_accounts(events, table.notes)
    if "id" in columns:
        events = _without_resent(events, table.notes)
    if "request" in columns and not isinstance(cards, str):
        logged = [sheet.cards for sheet in table.sheets if isinstance(sheet, StoredSheet)]
        logged += [] if cards is None else [cards]
        events = _without_unknown_requests(events, logged, table.notes)
    return Events(events, tuple(table.notes))


def event_columns(table: Table, users: pl.Series) -> dict[str, pl.Series]:
    """Each column in its final type, with the rows as given."""
    actions = _read_actions(table)
    columns = {"user": users, "item": _read_items(table, actions), "action": actions}
    columns |= _read_when(table) | _read_details(table)
    return columns | {name: table.text(name) for name in table.others(_NOT_CONTEXT)}


def _read_actions(table: Table) -> pl.Series:
    if "action" not in table:
        return pl.repeat("view", table.frame.height, dtype=pl.String, eager=True)
    given = _with_visits(table, table.text("action"))
    meanings = {
        text: canonical_action(text, table.settings) for text in given.unique().drop_nulls()
    }
    if unknown := sorted(set(meanings.values()) - set(KNOWN_ACTIONS)):
        listed = [
            f"{quoted(name)} (weight {action_weight(name, table.settings):g})" for name in unknown
        ]
        more = f" and {len(listed) - 8:,} more" if len(listed) > 8 else ""
        table.notes.append(
            f"Kept {counted(len(unknown), 'unknown action')}: {', '.join(listed[:8])}{more}. "
            "The actions and weights under [data] in the config can give each a meaning."
        )
    if changed := {text: meaning for text, meaning in meanings.items() if text != meaning}:
        given = given.replace(changed)
    return given.fill_null("view") if given.has_nulls() else given


def _with_visits(table: Table, actions: pl.Series) -> pl.Series:
    """A page view with no item is a visit. But a log with no column of items lacks one."""
    if "item" not in table:
        bare = pl.repeat(table.layout is not EVENTS, len(actions), eager=True)
    else:
        bare = column_text(table.frame["item"]).is_null()
    pages = list(filter(is_page_view, actions.filter(bare).unique().drop_nulls()))
    return actions.set(bare & actions.is_in(pages).fill_null(False), "visit") if pages else actions


def _read_items(table: Table, actions: pl.Series) -> pl.Series:
    items = table.ids("item") if "item" in table else actions.clear(len(actions))
    bare = actions.filter(items.is_null()).unique(maintain_order=True)
    needy = [action for action in bare if needs_item(action, table.settings)]
    if "item" not in table and (needy or items.is_empty()):
        table.require("item")
    if needy:
        advice = "" if needy[0] in KNOWN_ACTIONS else _ITEMLESS_ADVICE
        rows = items.is_null() & actions.is_in(needy)
        table.reject(rows, "item", f"a {quoted(needy[0])} event has no value", advice)
    return items


def _read_when(table: Table) -> dict[str, pl.Series]:
    if "time" not in table:
        return {}
    if 0 < table.frame["time"].null_count() == table.frame.height:
        table.notes.append("The time column is empty, so row order is the only order.")
        return {}
    # Events with and without times have no common order.
    table.require("time")
    instants, offsets = read_times(table, "time", required=True)
    # The table of an `Events` can be read again.
    if offsets is None and table.frame.schema.get("utc_offset") == pl.Int16:
        offsets = table.frame["utc_offset"]
    elif "utc_offset" in table:
        table.notes.append('The column "utc_offset" is not used: offsets belong in the times.')
    return {"time": instants} if offsets is None else {"time": instants, "utc_offset": offsets}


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


def _in_time_order(events: pl.DataFrame, sheet_names: list[str]) -> pl.DataFrame:
    if _SHEET in events.columns:
        # A tie across files goes to the file that starts first, whichever was given first.
        sheets = events.partition_by(_SHEET) or [events]
        if len(sheets) > 1:
            sheets.sort(key=lambda s: (s["time"].min(), s["time"].max(), sheet_names[s[_SHEET][0]]))
        events = pl.concat(sheets).drop(_SHEET)
    return events if events["time"].is_sorted() else events.sort("time", maintain_order=True)


def _without_resent(events: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Exports often number each file's rows from 1, so an id alone does not prove a resend."""
    if events["id"].drop_nulls().n_unique() == events["id"].count():
        return events
    is_first = pl.struct("id", "user", "item", "action").is_first_distinct()
    kept = events.filter(is_first | pl.col("id").is_null())
    if resent := events.height - kept.height:
        notes.append(f"{counted(resent, 'resent event')} with an id already seen: counted once.")
    if shared := kept["id"].count() - kept["id"].drop_nulls().n_unique():
        notes.append(f"{counted(shared, 'event')} with the id of a different event: kept.")
    return kept


def _without_unknown_requests(
    events: pl.DataFrame, cards: list[pl.Series], notes: list[str]
) -> pl.DataFrame:
    requests = events["request"]
    known = pl.concat([requests.filter(events["action"] == "impression"), *cards])
    unknown = ~requests.is_in(known.implode())
    if not unknown.any():
        return events
    notes.append(
        f"{counted(int(unknown.sum()), 'event')} from a request that no impression carries, "
        f"such as {quoted(requests.filter(unknown)[0])}: kept, unattributed."
    )
    return events.with_columns(requests.set(unknown, None))
