"""Skip-gram on a GPU: the draws of `samples.py` themselves, and the step of `descent.py`.

One thread draws a block's samples. Then a warp of 32 threads takes them one at a time. Each thread
owns every 32nd column of the rows, and does the scalar work of one pair. Updates are atomic adds,
since thousands run at once.
"""

import math
import warnings
from types import FunctionType
from typing import Any

import numpy as np
from numba.extending import is_jitted
from numba_cuda_mlir import cuda

from maylike.config import Config
from maylike.embeddings.corpus import Corpus
from maylike.embeddings.descent import (
    BIAS,
    INPUT_SQUARES,
    LEAST_ATTENTION,
    MOST_ATTENTION,
    OUTPUT_SQUARES,
)
from maylike.embeddings.samples import BLOCK, Sampler, Samples, add_block, most_pairs
from maylike.embeddings.vectors import Workings
from maylike.kernels.arrays import Array, Int64s
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import spans

LANES = 32
# The longest row, as the settings allow.
_COLUMNS = 512
# Samples in flight do not see each other's updates, so a small catalogue gets fewer at once.
_ITEMS_PER_WARP, _MOST_WARPS = 16, 4096
# Half a gigabyte of samples is drawn at a time.
_PAIRS_AT_ONCE = 2**26
# Few warps are chosen on purpose, so the compiler's advice would only alarm.
warnings.filterwarnings("ignore", "(?s).*GPU under-utilization")
_ZERO, _ONE = np.float32(0), np.float32(1)


class Gpu:
    def __init__(self, workings: Workings, sampler: Sampler, config: Config) -> None:
        self.workings, self.l2 = workings, np.float32(config.embedding.l2)
        items = len(workings.parameters.outputs)
        ones = np.ones(items, np.int64)
        self.parts = workings.parts or Ragged.of(ones, np.arange(items), ones)
        self.there = _sent(Workings(workings.parameters, self.parts))
        self.sampler, self.sampler_there = sampler, _sent(sampler)
        self.warps = min(max(items // _ITEMS_PER_WARP, 1), _MOST_WARPS)
        self.corpus: Corpus | None = None

    def sweep(self, corpus: Corpus, blocks: Int64s, states: Int64s, rate: float) -> Array:
        room = most_pairs(corpus, self.sampler)
        size = min(len(blocks), max(_PAIRS_AT_ONCE // room, 1))
        if corpus is not self.corpus:
            users = corpus.offsets.searchsorted(np.arange(0, len(corpus.items), BLOCK), "right") - 1
            self.corpus, self.corpus_there = corpus, (_sent(corpus), _sent(users))
        samples = Samples(
            cuda.device_array(size * (BLOCK + 1), np.int32),
            cuda.device_array(size * (BLOCK + 1), np.int64),
            cuda.device_array(size * room, np.int32),
            cuda.device_array(size * room, np.float32),
        )
        drawn, totals = cuda.device_array((size, self.sampler.negatives), np.int32), np.zeros(2)
        for part in spans(len(blocks), size):
            count = len(blocks[part])
            stops = cuda.device_array(count, np.int64)
            given = *self.corpus_there, _sent(blocks[part]), _sent(states[part]), self.sampler_there
            _draw[-(-count // LANES), LANES](*given, room, drawn, samples, stops)
            totals += self.descend(samples, stops, rate)
        return totals

    def descend(self, samples: Samples, stops: Any, rate: float) -> Array:
        """Block i's samples start at `i * (BLOCK + 1)`, and end at `stops[i]`."""
        parameters, parts = self.there
        totals, pace = _sent(np.zeros(2)), (np.float32(rate), self.l2)
        _descend[self.warps, LANES](*samples, stops, *parameters, *parts, *pace, totals)
        return totals.copy_to_host()

    def fetch(self) -> Workings:
        here = *self.workings.parameters, *self.parts
        for source, target in zip((*self.there.parameters, *self.there.parts), here, strict=True):
            source.copy_to_host(target)
        return self.workings


def _sent(value: Any) -> Any:
    """An array, or a named tuple that holds arrays, copied to the GPU."""
    if isinstance(value, tuple):
        return type(value)(*map(_sent, value))
    return cuda.to_device(value) if isinstance(value, np.ndarray) else value


def _for_gpu(step: Any) -> Any:
    """A step of the CPU's kernels, and each that it calls, as functions of the device."""
    code, scope = step.py_func.__code__, dict(step.py_func.__globals__)
    scope |= {name: _for_gpu(scope[name]) for name in code.co_names if is_jitted(scope.get(name))}
    return cuda.jit(device=True)(FunctionType(code, scope))


_add_block = _for_gpu(add_block)


@cuda.jit
def _draw(
    corpus: Corpus,
    users: Any,
    blocks: Any,
    states: Any,
    sampler: Sampler,
    room: int,
    drawn: Any,
    samples: Samples,
    stops: Any,
) -> None:
    own = cuda.grid(1)
    if own < len(blocks):
        block, first = blocks[own], own * (BLOCK + 1)
        samples.offsets[first] = own * room
        stops[own] = _add_block(
            corpus, block, users[block], sampler, samples, first, drawn[own], states[own]
        )[0]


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
    stops: Any,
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
    for block in range(cuda.blockIdx.x, len(stops), cuda.gridDim.x):
        for sample in range(block * (BLOCK + 1), stops[block]):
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
