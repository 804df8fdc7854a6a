"""Draws skip-gram samples from sequences."""

import numpy as np

from maylike.embeddings.descent import Samples
from maylike.kernels.arrays import Int32s, Int64s
from maylike.kernels.draws import advance, below
from maylike.kernels.jit import kernel

# This many samples in a row share their negatives, which then stay in the cache.
SHARED = 4


@kernel
def draw(
    sequences: Int64s,
    offsets: Int64s,
    items: Int32s,
    urn: Int32s,
    window: int,
    negatives: int,
    state: int,
) -> Samples:
    """One sample an event: its context as positives, then negatives that the context shares."""
    events = 0
    for sequence in sequences:
        events += offsets[sequence + 1] - offsets[sequence]
    inputs = np.empty(events, np.int32)
    bounds = np.empty(events + 1, np.int64)
    outputs = np.empty(events * (2 * window + negatives), np.int32)
    weights = np.empty(len(outputs), np.float32)
    drawn = np.empty(negatives, np.int32)
    bounds[0] = count = end = 0
    for sequence in sequences:
        first, stop = offsets[sequence], offsets[sequence + 1]
        for event in range(first, stop):
            start = end
            # A random reach makes near neighbours count for more than far ones.
            state = advance(state)
            reach = 1 + below(state, window)
            for other in range(max(first, event - reach), min(stop, event + reach + 1)):
                outputs[end], weights[end] = items[other], 1
                end += items[other] != items[event]
            context = end - start
            if context == 0:
                continue
            if count % SHARED == 0:
                for place in range(negatives):
                    state = advance(state)
                    drawn[place] = urn[below(state, len(urn))]
            for negative in drawn:
                outputs[end], weights[end] = negative, -context
                end += 1
            inputs[count], bounds[count + 1] = items[event], end
            count += 1
    return Samples(inputs[:count], bounds[: count + 1], outputs[:end], weights[:end])
