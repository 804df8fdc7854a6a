"""What a Parquet file says of its own size. Polars has no public way to ask before it reads."""

from typing import IO, Any, NamedTuple

from maylike.reading.limits import DEEPEST_NESTING

# The types of Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 1, 2, 3, 7, 8, 9, 10, 12
_WHOLE_NUMBERS = (4, 5, 6)
# The numbers of fields in parquet.thrift.
_SCHEMA, _ROWS, _ROW_GROUPS = 2, 3, 4
_CHILDREN = 5
_COLUMNS = 1
_META = 3
_VALUES, _UNPACKED_BYTES = 5, 6


class Footer(NamedTuple):
    rows: int
    columns: int
    # The most groups around a value. A list is two.
    depth: int
    # In bytes, with repeated values still written once.
    unpacked: int
    # In the column that has the most, counting each element of a list.
    values: int


def read_footer(file: IO[bytes]) -> Footer:
    file.seek(-8, 2)
    length = int.from_bytes(file.read(4), "little")
    if file.read() != b"PAR1":
        raise ValueError("it does not end as Parquet does")
    file.seek(-8 - length, 2)
    try:
        found = _Thrift(file.read(length)).value(_STRUCT)
        groups = [[chunk[_META] for chunk in group[_COLUMNS]] for group in found[_ROW_GROUPS]]
        counts = zip(*([chunk[_VALUES] for chunk in group] for group in groups), strict=True)
        children = [element.get(_CHILDREN, 0) for element in found[_SCHEMA]]
        unpacked = sum(chunk[_UNPACKED_BYTES] for group in groups for chunk in group)
        values = max(map(sum, counts), default=0)
        return Footer(found[_ROWS], children[0], _depth(children), unpacked, values)
    except LookupError, TypeError, AttributeError:
        raise ValueError("its index is damaged") from None


def _depth(children: list[int]) -> int:
    """The schema is a tree written depth first, with each node's count of children."""
    deepest, unseen = 0, [children[0]]
    for count in children[1:]:
        unseen[-1] -= 1
        unseen.append(count)
        deepest = max(deepest, len(unseen) - 2)
        while unseen and not unseen[-1]:
            unseen.pop()
    return deepest


class _Thrift:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def value(self, kind: int, depth: int = 0) -> Any:
        """Whole numbers, lists, and structs by field number. Anything else is passed over."""
        if kind in _WHOLE_NUMBERS:
            number = self._unsigned()
            return (number >> 1) ^ -(number & 1)
        if depth > DEEPEST_NESTING:
            raise LookupError
        if kind == _STRUCT:
            return self._struct(depth + 1)
        if kind in (_LIST, _SET):
            count, inner = divmod(self._byte(), 16)
            count = self._unsigned() if count == 15 else count
            if count > len(self._data):
                raise LookupError
            return [self.value(inner, depth + 1) for _ in range(count)]
        sizes = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
        size = self._unsigned() if kind == _BINARY else sizes[kind]
        self._at += size
        return None

    def _struct(self, depth: int) -> dict[int, Any]:
        fields, number = {}, 0
        while head := self._byte():
            step, kind = divmod(head, 16)
            number = number + step if step else self.value(_WHOLE_NUMBERS[0])
            if kind not in (_TRUE, _FALSE):
                fields[number] = self.value(kind, depth)
        return fields

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise LookupError
