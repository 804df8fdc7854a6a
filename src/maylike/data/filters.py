"""A `where` filter on the item table, in the spelling of SQL.

It is parsed here and never handed to an SQL engine, which could be made to open files.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import polars as pl

from maylike.errors import InputError, MissingColumnError, suggestion
from maylike.kernels.arrays import Array, Bools, Int32s
from maylike.reading.headers import plain_name
from maylike.reading.items import FLAGS

LONGEST, DEEPEST = 10_000, 32

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"""'(?:[^']|'')*'|"[^"]*"|{_NUMBER}(?!\w)|\w+|[<>=!]=|<>|\S""")
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True, eq=False)
class Selection:
    """A set of demands, in the forms that searches need."""

    mask: Bools

    @cached_property
    def members(self) -> Int32s:
        return self.mask.nonzero()[0].astype(np.int32)

    @cached_property
    def bits(self) -> Array:
        return np.packbits(self.mask, bitorder="little")


def matching(table: pl.DataFrame, where: str) -> Bools:
    """The rows that pass. As in SQL, a comparison with a missing value does not."""
    if not isinstance(where, str) or len(where) > LONGEST:
        raise InputError(f'A filter is text of at most {LONGEST:,} characters, like "price < 200".')
    condition = _Parser(where, table.schema).whole()
    return table.select(condition.fill_null(False)).to_series().to_numpy(writable=True)


def check_spelling(where: str) -> None:
    """Refuse what no item table could make sense of."""
    # A text column accepts every form.
    names = (plain_name(token.strip('"')) for token in _TOKEN.findall(where[:LONGEST]))
    matching(
        pl.DataFrame(schema=dict.fromkeys(filter(None, names), pl.String) | {"item": pl.String}),
        where,
    )


class _Parser:
    def __init__(self, text: str, schema: pl.Schema) -> None:
        self.text, self.schema = text, schema
        self.tokens = ["", *reversed(_TOKEN.findall(text))]

    def whole(self) -> pl.Expr:
        condition = self._either(0)
        if self.tokens[-1]:
            self._expected("AND, OR or the end")
        return condition

    def _either(self, depth: int) -> pl.Expr:
        choices = [[self._single(depth)]]
        while joint := self._take("and", "or"):
            if joint == "or":
                choices.append([])
            choices[-1].append(self._single(depth))
        return pl.any_horizontal(pl.all_horizontal(each) for each in choices)

    def _single(self, depth: int) -> pl.Expr:
        if depth > DEEPEST:
            self._refuse(f"it is nested more than {DEEPEST} deep")
        if self._take("not"):
            return ~self._single(depth + 1)
        if self._take("("):
            inner = self._either(depth + 1)
            self._need(")")
            return inner
        name = self._column()
        if self._take("is"):
            negated = self._take("not")
            self._need("null")
            return pl.col(name).is_not_null() if negated else pl.col(name).is_null()
        negated = self._take("not", "!=", "<>")
        test = (
            self._equal(name, [self._value(name)]) if negated in ("!=", "<>") else self._test(name)
        )
        return ~test if negated else test

    def _test(self, name: str) -> pl.Expr:
        column = pl.col(name)
        if self._take("=", "=="):
            if self.schema[name] == pl.String and (word := self._take("true", "false")):
                return self._test(name) == (word == "true")
            return self._equal(name, [self._value(name)])
        if self._take("in"):
            self._need("(")
            values = [self._value(name)]
            while self._take(","):
                values.append(self._value(name))
            self._need(")")
            return self._equal(name, values)
        if self.schema[name] == pl.Boolean:
            return column
        if self.schema[name] == pl.String and self.tokens[-1].lower() in ("", ")", "and", "or"):
            return column.str.to_lowercase().replace_strict(
                FLAGS, default=None, return_dtype=pl.Boolean
            )
        if self.schema[name] == pl.List:
            self._expected(f'=, != or IN, since "{name}" holds several values for an item')
        if self._take("between"):
            low = self._value(name)
            self._need("and")
            return column.is_between(pl.lit(low), pl.lit(self._value(name)))
        if self.schema[name] == pl.String and self._take("like"):
            wild = {"%": ".*", "_": "."}
            pattern = "".join(wild.get(each) or pl.escape_regex(each) for each in self._value(name))
            return column.str.contains(f"(?is)^{pattern}$")
        symbol = self._take(*_COMPARISONS) or self._expected("a comparison such as =, < or IN")
        return _COMPARISONS[symbol](column, pl.lit(self._value(name)))

    def _equal(self, name: str, values: list[Any]) -> pl.Expr:
        """An item with several values passes if any of them does."""
        if self.schema[name] == pl.List:
            return pl.col(name).list.eval(pl.element().is_in(values)).list.any()
        return pl.col(name).is_in(values)

    def _column(self) -> str:
        token = self.tokens[-1]
        if not re.match(r'\w|".', token):
            self._expected("a column's name")
        name = token if token in self.schema else plain_name(token.strip('"'))
        if name not in self.schema:
            self._refuse(
                f'the items have no column "{name}"',
                suggestion(name, self.schema),
                MissingColumnError,
            )
        self.tokens.pop()
        return name

    def _value(self, name: str) -> Any:
        token, kind = self.tokens[-1], self.schema[name]
        is_quoted = len(token) > 1 and token[0] in "'\""
        text = token[1:-1].replace("''", "'") if is_quoted else token
        is_number = re.fullmatch(_NUMBER, text)
        if kind == pl.Boolean:
            return self._need("true", "false") == "true"
        if kind.is_numeric() and not is_number:
            self._expected(f'a number for "{name}"')
        if not (is_quoted or is_number):
            self._expected(f"text in quotes for \"{name}\", as in 'Old Town'")
        self.tokens.pop()
        return float(text) if kind.is_numeric() else text

    def _take(self, *words: str) -> str:
        return self.tokens.pop().lower() if self.tokens[-1].lower() in words else ""

    def _need(self, *words: str) -> str:
        return self._take(*words) or self._expected(" or ".join(words).upper())

    def _expected(self, what: str) -> NoReturn:
        self._refuse(f"expected {what}, and found {self.tokens[-1][:40] or 'the end'}")

    def _refuse(
        self, problem: str, advice: str = "", kind: type[InputError] = InputError
    ) -> NoReturn:
        shown = self.text if len(self.text) <= 80 else f"{self.text[:77]}..."
        raise kind(f"Cannot use the filter «{shown}»: {problem}. {advice}".strip())
