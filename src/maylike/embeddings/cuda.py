"""The gradient step of `descent.py` on a GPU. The CPU's threads draw the samples for both.

A block of 32 threads takes one sample at a time. Each thread owns every 32nd column of the rows,
and does the scalar work of one pair. Updates are atomic adds, since thousands run at once.
"""

import math
from threading import Lock
from typing import Any, ClassVar

import numpy as np
from numba import cuda

from maylike.embeddings.descent import (
    BIAS,
    INPUT_SQUARES,
    LEAST_ATTENTION,
    MOST_ATTENTION,
    OUTPUT_SQUARES,
)
from maylike.embeddings.samples import Samples
from maylike.embeddings.vectors import Workings
from maylike.kernels.ragged import Ragged

LANES = 32
# The longest row, as the settings allow.
_COLUMNS = 512
# Samples in flight do not see each other's updates, so a small catalogue gets fewer at once.
_ITEMS_PER_BLOCK, _MOST_BLOCKS = 16, 4096
_ZERO, _ONE = np.float32(0), np.float32(1)


class Gpu:
    blocks: ClassVar[int] = 2048

    def __init__(self, workings: Workings, l2: float) -> None:
        self.workings, self.l2, self.lock = workings, np.float32(l2), Lock()
        items = len(workings.parameters.outputs)
        ones = np.ones(items, np.int64)
        self.parts = workings.parts or Ragged.of(ones, np.arange(items), ones)
        self.arrays = [cuda.to_device(each) for each in (*workings.parameters, *self.parts)]
        self.grid = min(max(items // _ITEMS_PER_BLOCK, 1), _MOST_BLOCKS)

    def step(self, samples: Samples, rate: float) -> tuple[float, float]:
        if not len(samples.inputs):
            return 0, 0
        # The other threads go on drawing meanwhile.
        with self.lock:
            totals, given = cuda.to_device(np.zeros(2)), map(cuda.to_device, samples)
            _descend[self.grid, LANES](*given, *self.arrays, np.float32(rate), self.l2, totals)
            loss, positives = totals.copy_to_host()
        return loss, positives

    def fetch(self) -> Workings:
        for there, here in zip(self.arrays, (*self.workings.parameters, *self.parts), strict=True):
            there.copy_to_host(here)
        return self.workings


@cuda.jit(device=True)
def _sum_over_lanes(value: Any, board: Any) -> Any:
    board[0, cuda.threadIdx.x] = value
    cuda.syncthreads()
    total = _ZERO
    for lane in range(LANES):
        total += board[0, lane]
    cuda.syncthreads()
    return total


@cuda.jit(device=True)
def _blend(inputs: Any, rows: Any, attention: Any, hidden: Any) -> Any:
    """Fill `hidden`, and return one over the attention's sum."""
    scale = _ZERO
    for part in range(len(rows)):
        scale += attention[part, 0]
    scale = _ONE / scale
    for column in range(cuda.threadIdx.x, inputs.shape[1], LANES):
        value = _ZERO
        for part in range(len(rows)):
            value += inputs[rows[part], column] * attention[part, 0]
        hidden[column] = value * scale
    return scale


@cuda.jit(device=True)
def _judge(
    targets: Any, weights: Any, outputs: Any, state: Any, hidden: Any, rate: Any, board: Any
) -> tuple[Any, Any, Any]:
    """The error, stride and loss of this thread's pair, among at most 32."""
    lane = cuda.threadIdx.x
    for pair in range(len(targets)):
        product = _ZERO
        for column in range(lane, outputs.shape[1], LANES):
            product += hidden[column] * outputs[targets[pair], column]
        board[pair, lane] = product
    cuda.syncthreads()
    error = stride = loss = _ZERO
    if lane < len(targets):
        target, weight = targets[lane], weights[lane]
        logit = state[target, BIAS]
        for other in range(LANES):
            logit += board[lane, other]
        margin = logit if weight > 0 else -logit
        error = weight / (_ONE + math.exp(min(margin, np.float32(30))))
        loss = abs(weight) * (max(-margin, _ZERO) + math.log1p(math.exp(-abs(margin))))
        if rate > 0:
            before = cuda.atomic.add(state, (target, OUTPUT_SQUARES), error * error)
            stride = rate / math.sqrt(before + error * error)
            cuda.atomic.add(state, (target, BIAS), stride * error)
    cuda.syncthreads()
    return error, stride, loss


@cuda.jit(device=True)
def _move_outputs(
    targets: Any, outputs: Any, hidden: Any, gradient: Any, l2: Any, board: Any
) -> None:
    """`board` holds the pairs' errors and strides in its first two rows."""
    for pair in range(len(targets)):
        error, stride = board[0, pair], board[1, pair]
        for column in range(cuda.threadIdx.x, outputs.shape[1], LANES):
            value = outputs[targets[pair], column]
            gradient[column] += error * value
            change = stride * (error * hidden[column] - l2 * value)
            cuda.atomic.add(outputs, (targets[pair], column), change)


@cuda.jit
def _descend(
    sources: Any,
    offsets: Any,
    targets: Any,
    weights: Any,
    inputs: Any,
    outputs: Any,
    state: Any,
    part_offsets: Any,
    part_rows: Any,
    part_attention: Any,
    rate: Any,
    l2: Any,
    totals: Any,
) -> None:
    lane, length = cuda.threadIdx.x, inputs.shape[1]
    hidden = cuda.shared.array(_COLUMNS, np.float32)
    gradient = cuda.shared.array(_COLUMNS, np.float32)
    # One column more than it needs, so that threads reading rows use different banks.
    board = cuda.shared.array((32, 33), np.float32)
    loss = positives = 0.0
    for sample in range(cuda.blockIdx.x, len(sources), cuda.gridDim.x):
        first, stop = part_offsets[sources[sample]], part_offsets[sources[sample] + 1]
        rows, attention = part_rows[first:stop], part_attention[first:stop]
        scale, squares = _blend(inputs, rows, attention, hidden), _ZERO
        for column in range(lane, length, LANES):
            gradient[column] = 0
        for start in range(offsets[sample], offsets[sample + 1], LANES):
            end = min(start + LANES, offsets[sample + 1])
            some = targets[start:end]
            error, stride, own = _judge(
                some, weights[start:end], outputs, state, hidden, rate, board
            )
            loss, squares = loss + own, squares + error * error
            if start + lane < end:
                positives += float(max(weights[start + lane], _ZERO))
            board[0, lane], board[1, lane] = error, stride
            cuda.syncthreads()
            _move_outputs(some, outputs, hidden, gradient, l2, board)
            cuda.syncthreads()
        if rate == 0:
            continue

        squares = _sum_over_lanes(squares, board)
        for part in range(len(rows)):
            row, pull, before = rows[part], _ZERO, _ZERO
            if lane == 0:
                before = cuda.atomic.add(state, (row, INPUT_SQUARES), squares)
            stride = rate / math.sqrt(_sum_over_lanes(before, board) + squares)
            for column in range(lane, length, LANES):
                pull += gradient[column] * (inputs[row, column] - hidden[column])
                cuda.atomic.add(inputs, (row, column), stride * gradient[column])
            pull = _sum_over_lanes(pull, board) * attention[part, 0] * scale
            if lane == 0 and len(rows) > 1:
                moved = attention[part, 0] * (_ONE + stride * pull)
                attention[part, 0] = min(max(LEAST_ATTENTION, moved), MOST_ATTENTION)
        cuda.syncthreads()
    cuda.atomic.add(totals, 0, loss)
    cuda.atomic.add(totals, 1, positives)
