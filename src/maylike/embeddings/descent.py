"""The gradient step of skip-gram with negative sampling."""

from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.lanes import Width, filled, load, prefetch, store, total
from maylike.kernels.slots import longest

# The columns of `Parameters.state`.
BIAS, OUTPUT_SQUARES, INPUT_SQUARES = range(3)

# σ(-x) and the loss -ln σ(x) of a margin x, tabulated.
_LIMIT, _STEPS = 8, 1024
_MARGINS = (np.arange(_STEPS) + 0.5) * (2 * _LIMIT / _STEPS) - _LIMIT
_CURVES = np.column_stack([1 / (1 + np.exp(_MARGINS)), np.logaddexp(0, -_MARGINS)])
_CURVES = _CURVES.astype(np.float32)

# How many rows ahead to ask memory for.
_AHEAD = 16


class Samples(NamedTuple):
    """Sample i pairs `inputs[i]` with the outputs from `offsets[i]` up to `offsets[i + 1]`.

    A positive weight draws a pair together, and a negative one pushes it apart.
    """

    inputs: Int32s
    offsets: Int64s
    outputs: Int32s
    weights: Floats


class Parameters(NamedTuple):
    """Rows by item. `state` holds the output bias and Adagrad's sums of squared gradients."""

    inputs: Floats
    outputs: Floats
    state: Floats


@step
def _tabulated(margin: float) -> int:
    # Written so that NaN, from a run that diverged, still lands inside the table.
    place = (margin + np.float32(_LIMIT)) * np.float32(_STEPS / (2 * _LIMIT))
    return int(min(max(np.float32(0), place), np.float32(_STEPS - 1)))


@kernel
def descend(
    samples: Samples, parameters: Parameters, rate: float, l2: float, width: Width
) -> tuple[float, float]:
    """Step through the samples; return their summed loss, and the weight of their positives.

    Threads share the parameters without locks. A lost update is rare, and harmless.
    """
    inputs, outputs, state = parameters
    learning_rate, decay = np.float32(rate), np.float32(l2)
    last_sample, last_pair = len(samples.inputs) - 1, len(samples.outputs) - 1
    errors = np.empty(longest(samples.offsets), np.float32)
    strides = np.empty(len(errors), np.float32)
    loss = positives = 0.0
    for sample in range(len(samples.inputs)):
        prefetch(inputs, samples.inputs[min(sample + 2, last_sample)], width)
        source, first = np.uint32(samples.inputs[sample]), np.uint64(samples.offsets[sample])
        count = np.uint64(samples.offsets[sample + 1]) - first
        hidden = load(inputs, source, width)
        for pair in range(count):
            coming = samples.outputs[min(int(np.int64(first + pair)) + _AHEAD, last_pair)]
            prefetch(outputs, coming, width)
            prefetch(state, coming, (0,))
            errors[pair] = total(hidden * load(outputs, samples.outputs[first + pair], width))

        squares = sample_loss = sample_positives = np.float32(0)
        for pair in range(count):
            target, weight = np.uint32(samples.outputs[first + pair]), samples.weights[first + pair]
            logit = errors[pair] + state[target, BIAS]
            place = np.uint32(_tabulated(logit * np.copysign(np.float32(1), weight)))
            errors[pair] = error = weight * _CURVES[place, 0]
            sample_loss += abs(weight) * _CURVES[place, 1]
            sample_positives += max(weight, np.float32(0))
            squares += error * error
            state[target, OUTPUT_SQUARES] += error * error
            strides[pair] = learning_rate / np.sqrt(state[target, OUTPUT_SQUARES])
            state[target, BIAS] += strides[pair] * error
        loss, positives = loss + float(sample_loss), positives + float(sample_positives)

        gradient = filled(np.float32(0), width)
        for pair in range(count):
            gradient = gradient + load(outputs, samples.outputs[first + pair], width) * errors[pair]
        state[source, INPUT_SQUARES] += squares
        stride = learning_rate / np.sqrt(state[source, INPUT_SQUARES])
        hidden = load(inputs, source, width)
        store(inputs, source, hidden + gradient * stride)
        for pair in range(count):
            target = samples.outputs[first + pair]
            kept = load(outputs, target, width) * (np.float32(1) - strides[pair] * decay)
            store(outputs, target, kept + hidden * (strides[pair] * errors[pair]))
    return loss, positives
