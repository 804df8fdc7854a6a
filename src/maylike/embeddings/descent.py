"""The gradient step of skip-gram with negative sampling, on the CPU."""

from typing import Any, NamedTuple

import numpy as np

from maylike.embeddings.samples import Samples
from maylike.kernels.arrays import Floats
from maylike.kernels.jit import kernel, step
from maylike.kernels.lanes import Width, filled, load, prefetch, store, total
from maylike.kernels.ragged import Ragged
from maylike.kernels.slots import longest

# The columns of `Parameters.state`.
BIAS, OUTPUT_SQUARES, INPUT_SQUARES = range(3)
# Attention is kept as e to its logit, and within these bounds.
LEAST_ATTENTION, MOST_ATTENTION = np.float32(0.05), np.float32(50)

# σ(-x) and the loss -ln σ(x) of a margin x, tabulated.
_LIMIT, _PER_UNIT = 8, 64
_MARGINS = np.linspace(-_LIMIT, _LIMIT, 2 * _LIMIT * _PER_UNIT + 1)
_CURVES = np.column_stack([1 / (1 + np.exp(_MARGINS)), np.logaddexp(0, -_MARGINS)])
_CURVES = _CURVES.astype(np.float32)

# How many rows ahead to ask memory for.
_AHEAD = 16


class Parameters(NamedTuple):
    """A row for each item; `inputs` and `state` go on with a row for each attribute value.

    `state` holds the output bias and Adagrad's sums of squared gradients.
    """

    inputs: Floats
    outputs: Floats
    state: Floats


@step
def _tabulated(margin: float) -> int:
    # Written so that NaN, from a run that diverged, still lands inside the table.
    place = margin * np.float32(_PER_UNIT) + np.float32(_LIMIT * _PER_UNIT + 0.5)
    return int(min(max(np.float32(0), place), np.float32(len(_CURVES) - 1)))


@step
def blend(inputs: Floats, parts: Ragged, item: Any, width: Width) -> tuple[Any, np.float32]:
    """The mean of an item's rows under its attention (EGES), and one over the attention's sum."""
    hidden, attention = filled(np.float32(0), width), np.float32(0)
    for part in range(parts.offsets[item], parts.offsets[item + 1]):
        hidden = hidden + load(inputs, parts.keys[part], width) * parts.values[part, 0]
        attention += parts.values[part, 0]
    scale = np.float32(1) / attention
    return hidden * scale, scale


@step
def _move_input(
    parameters: Parameters, row: Any, gradient: Any, squares: Any, rate: Any, width: Width
) -> np.float32:
    parameters.state[row, INPUT_SQUARES] += squares
    stride = rate / np.sqrt(parameters.state[row, INPUT_SQUARES])
    store(parameters.inputs, row, load(parameters.inputs, row, width) + gradient * stride)
    return stride


@kernel
def descend(
    samples: Samples,
    parameters: Parameters,
    parts: Ragged | None,
    rate: float,
    l2: float,
    width: Width,
) -> tuple[float, float]:
    """Step through the samples; return their summed loss, and the weight of their positives.

    `parts` lists each item's input rows with its attention to them. At a rate of 0 nothing changes.
    Threads share the parameters without locks. A lost update is rare, and harmless.
    """
    inputs, outputs, state = parameters
    learning_rate, decay = np.float32(rate), np.float32(l2)
    last_sample, last_pair = len(samples.inputs) - 1, len(samples.outputs) - 1
    errors = np.empty(longest(samples.offsets), np.float32)
    loss = positives = 0.0
    for sample in range(len(samples.inputs)):
        prefetch(inputs, samples.inputs[min(sample + 2, last_sample)], width)
        source, first = np.uint32(samples.inputs[sample]), np.uint64(samples.offsets[sample])
        count = np.uint64(samples.offsets[sample + 1]) - first
        if parts is None:
            hidden = load(inputs, source, width)
        else:
            hidden, scale = blend(inputs, parts, source, width)
        for pair in range(count):
            coming = samples.outputs[
                np.uint64(min(int(np.int64(first + pair)) + _AHEAD, last_pair))
            ]
            prefetch(outputs, coming, width)
            prefetch(state, coming, (0,))
            errors[pair] = total(hidden * load(outputs, samples.outputs[first + pair], width))

        squares = sample_loss = sample_positives = np.float32(0)
        gradient = filled(np.float32(0), width)
        for pair in range(count):
            target, weight = np.uint32(samples.outputs[first + pair]), samples.weights[first + pair]
            logit = errors[pair] + state[target, BIAS]
            place = np.uint32(_tabulated(logit * np.copysign(np.float32(1), weight)))
            errors[pair] = error = weight * _CURVES[place, 0]
            sample_loss += abs(weight) * _CURVES[place, 1]
            sample_positives += max(weight, np.float32(0))
            squares += error * error
            gradient = gradient + load(outputs, target, width) * error
        loss, positives = loss + float(sample_loss), positives + float(sample_positives)
        if rate == 0:
            continue

        if parts is None:
            hidden = load(inputs, source, width)
            _move_input(parameters, source, gradient, squares, learning_rate, width)
        else:
            overall = total(gradient * hidden)
            for part in range(parts.offsets[source], parts.offsets[source + 1]):
                row, attention = parts.keys[part], parts.values[part, 0]
                pull = (total(gradient * load(inputs, row, width)) - overall) * attention * scale
                stride = _move_input(parameters, row, gradient, squares, learning_rate, width)
                attention *= np.float32(1) + stride * pull
                parts.values[part, 0] = min(max(LEAST_ATTENTION, attention), MOST_ATTENTION)
        for pair in range(count):
            target, error = np.uint32(samples.outputs[first + pair]), errors[pair]
            state[target, OUTPUT_SQUARES] += error * error
            stride = learning_rate / np.sqrt(state[target, OUTPUT_SQUARES])
            state[target, BIAS] += stride * error
            kept = load(outputs, target, width) * (np.float32(1) - stride * decay)
            store(outputs, target, kept + hidden * (stride * error))
    return loss, positives
