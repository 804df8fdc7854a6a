"""Builds a matrix of signals from blocks of columns."""

import numpy as np

from maylike.kernels.arrays import Array, Floats
from maylike.kernels.jit import kernel


def side_by_side(*blocks: Array) -> Floats:
    """As `np.column_stack`, which takes several times as long over many short rows."""
    matrices = [block[:, None] if block.ndim == 1 else block for block in blocks]
    whole = np.empty((len(blocks[0]), sum([each.shape[1] for each in matrices])), np.float32)
    column = 0
    for matrix in matrices:
        if len(matrix) != len(whole):
            raise ValueError(f"A block has {len(matrix)} rows where {len(whole)} are needed")
        column = _paste(np.ascontiguousarray(matrix, np.float32), whole, column)
    return whole


@kernel
def _paste(block: Floats, whole: Floats, first: int) -> int:
    """Return the next free column."""
    for row in range(np.uint64(len(block))):
        for column in range(np.uint64(block.shape[1])):
            whole[row, np.uint64(first) + column] = block[row, column]
    return first + int(block.shape[1])
