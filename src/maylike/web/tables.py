"""Tables for a notebook. Every cell is escaped, since titles and ids are users' text."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

# Jupyter reads text between dollar signs as mathematics, unless it has these classes.
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    head = "".join(_cell("th", name) for name in header)
    body = "".join(f"<tr>{''.join(_cell('td', cell) for cell in row)}</tr>" for row in rows)
    below = f"<p>{escape(caption)}</p>" if caption else ""
    return (
        f'<div class="{_NO_MATHEMATICS}"><table><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table>{below}</div>"
    )


def _cell(tag: str, value: object) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    return f'<{tag} style="text-align: left">{escape(text)}</{tag}>'


class Results[Row: NamedTuple](list[Row]):
    """A list of results, best first, which a notebook shows as a table."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        """None leaves a list that is empty, or that was given other things, to its plain form."""
        if len({type(row) for row in self}) != 1 or not hasattr(self[0], "_fields"):
            return None
        names = [name for name, cell in self[0]._asdict().items() if not isinstance(cell, tuple)]
        rows = ([rank, *(getattr(row, name) for name in names)] for rank, row in enumerate(self, 1))
        return html_table(["rank", *names], rows)
