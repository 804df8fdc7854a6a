"""Whether any cell of delimited text needs trimming, told from its bytes in one quick pass."""

import numpy as np

from maylike.reading.cells import BLANKS
from maylike.reading.streams import STRETCH

_BYTES = np.arange(256)
# By byte: whether it is a blank, and whether a longer blank starts with it.
_IS_BLANK = np.isin(_BYTES, [ord(blank) for blank in BLANKS if blank.isascii()])
_IS_LEAD = np.isin(_BYTES, [blank.encode()[0] for blank in BLANKS if not blank.isascii()])


def may_have_blanks(data: bytes, separator: str) -> bool:
    """Whether a cell, or a part of one joined by `|`, may start or end with a blank or be `""`.

    `data` is whole lines, and none of them is within a quoted value.
    """
    codes = np.frombuffer(data, np.uint8)
    is_edge = np.isin(_BYTES, list(f'{separator}\n"|'.encode()))

    def around(places: np.ndarray, step: int) -> np.ndarray:
        # The last byte is a line feed, which so comes before the first too.
        return codes.take(places + step, mode="wrap")

    for start in range(0, len(codes), STRETCH):
        stretch = codes[start : start + STRETCH]
        # As signed numbers, the bytes beyond ASCII are below the quote too.
        is_odd = (stretch.view(np.int8) <= ord('"')) ^ (stretch == ord("\n"))
        if separator == "\t":
            is_odd ^= stretch == ord("\t")
        if not is_odd.any():
            continue
        places = np.flatnonzero(is_odd) + start
        found, after = codes[places], around(places, 1)
        blanks, leads = places[_IS_BLANK[found]], places[_IS_LEAD[found]]
        neighbours = [around(blanks, step) for step in (-1, 1)]
        neighbours += [around(leads, step) for step in (-1, 2, 3)]
        if (
            is_edge[np.concatenate(neighbours)].any()
            or (after[found == ord('"')] == ord('"')).any()
        ):
            return True
    return False
