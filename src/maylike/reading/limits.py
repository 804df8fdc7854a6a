"""The limits on what is read, each declared once. docs/limits.md lists them."""

from collections.abc import Sized
from itertools import chain
from typing import Any

from maylike.errors import InputError

# In files, frames and Python's own values. Lengths of text are in characters.
LONGEST_ID = 2048
LONGEST_CELL = 4_000_000
LONGEST_LIST = 100_000
MOST_COLUMNS = 2000
DEEPEST_NESTING = 32
LONGEST_HISTORY = 100_000

# Over HTTP and from Kafka, where one sender's event must not hold up the others.
LONGEST_SENT_ID = 256
LONGEST_SENT_TEXT = 2048
LONGEST_SENT_LIST = 1000
MOST_SENT_FIELDS = 64
DEEPEST_SENT_NESTING = 3

# In files, in bytes.
LONGEST_LINE = LONGEST_CELL
LARGEST_WHOLE = 2_000_000_000
# Past its first bytes, a compressed file may grow by this factor.
FREE_EXPANSION = 16_000_000
MOST_EXPANSION = 250
# In a workbook's sheet, from A1 to its farthest cell.
MOST_SHEET_CELLS = 100_000_000

_NESTS = (dict, list, tuple)


def check_columns(columns: Sized, name: str) -> None:
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"{name}: there are more than {MOST_COLUMNS:,} columns, which is the limit.\n"
            "Leave out those that say nothing of users or items."
        )


def check_history(events: int) -> None:
    if events > LONGEST_HISTORY:
        raise InputError(
            f"A history may have {LONGEST_HISTORY:,} events, and this has more.\n"
            "Give the latest: a request reads only those."
        )


def check_list(entries: int, name: str) -> None:
    if entries > LONGEST_LIST:
        raise InputError(
            f"{name}: a list is over the limit of {LONGEST_LIST:,} entries.\nShorten it."
        )


def check_expansion(size: int, packed: int, name: str) -> None:
    if size > FREE_EXPANSION + MOST_EXPANSION * packed:
        raise InputError(
            f"{name}: the file unpacks to more than {MOST_EXPANSION} times its size, which is "
            "the limit.\nIf it really is a table, save it as uncompressed text."
        )


def check_whole(size: int, name: str) -> None:
    if size > LARGEST_WHOLE:
        raise InputError(
            f"{name}: the file is over the limit of {LARGEST_WHOLE // 10**9} GB for one that is "
            "held whole.\nDivide it, or leave out columns. Events in CSV, JSON or Parquet have "
            "no such limit."
        )


def is_too_deep(values: list[Any]) -> bool:
    """Whether any of these holds lists and objects more than `DEEPEST_NESTING` deep."""
    for _ in range(DEEPEST_NESTING + 1):
        if not any(issubclass(found, _NESTS) for found in set(map(type, values))):
            return False
        # By identity, as a value that holds itself twice would double at each step.
        nests = {id(value): value for value in values if isinstance(value, _NESTS)}
        insides = (nest.values() if isinstance(nest, dict) else nest for nest in nests.values())
        values = list(chain.from_iterable(insides))
    return True


def nesting_error(place: str) -> InputError:
    return InputError(
        f"{place}: a value is nested more than {DEEPEST_NESTING} deep, which is the limit.\n"
        "Flatten it, or leave it out."
    )
