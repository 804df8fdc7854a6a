"""Draws skip-gram samples from a corpus, for the CPU and the GPU alike."""

from typing import Any, NamedTuple

import numpy as np

from maylike.config import EmbeddingSettings
from maylike.embeddings.corpus import Corpus
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.draws import advance, below
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged, group, offsets_of, position

# The corpus is shuffled, and held out, in blocks of this many events.
BLOCK = 64
# This many of a user's events in a row share their negatives, which then stay in the cache.
SHARED = 4
SKIPPED_PER_POSITIVE = 2
_TICKETS_PER_ITEM = 4


class Samples(NamedTuple):
    """Sample i pairs `inputs[i]` with the outputs from `offsets[i]` up to `offsets[i + 1]`.

    A positive weight draws a pair together, and a negative one pushes it apart.
    """

    inputs: Int32s
    offsets: Int64s
    outputs: Int32s
    weights: Floats


class Sampler(NamedTuple):
    """`urn` repeats each item in proportion to its chance of being a negative, market by market.

    `markets` is each item's market, 0 for none, and `bounds` divides the urn among them.
    """

    urn: Int32s
    bounds: Int64s
    markets: Int32s
    window: int
    shrink: bool
    negatives: int
    from_market: int
    booking_weight: float

    @staticmethod
    def of(counts: Int64s, markets: Int32s, exponent: float, chosen: EmbeddingSettings) -> Sampler:
        starts, by_market = group(markets, int(markets.max()) + 1)
        chances = (np.maximum(counts, 1) ** exponent * (counts > 0))[by_market].cumsum()
        edges = np.round(chances / chances[-1] * (_TICKETS_PER_ITEM * len(counts) + 2**16))
        tickets = np.diff(edges, prepend=0).astype(np.int64)
        return Sampler(
            by_market.astype(np.int32).repeat(tickets),
            offsets_of(tickets)[starts],
            markets,
            chosen.window,
            chosen.shrink,
            chosen.negatives,
            round(chosen.market_share * chosen.negatives) if markets.any() else 0,
            float(chosen.booking_weight),
        )


@step
def _draw_negatives(
    sampler: Sampler, market: int, touched: Ragged, user: int, drawn: Int32s, state: int
) -> tuple[int, int]:
    """Fill `drawn`; return how many there are, and the generator's state."""
    for place in range(sampler.negatives):
        low, high = 0, len(sampler.urn)
        if place < sampler.from_market and market:
            low, high = sampler.bounds[market], sampler.bounds[market + 1]
        state = advance(state)
        drawn[place] = sampler.urn[min(low + below(state, high - low), len(sampler.urn) - 1)]
    count = 0
    for place in range(sampler.negatives):
        drawn[count] = drawn[place]
        count += position(touched, user, drawn[place]) < 0
    return count, state


@step
def _add_context(
    corpus: Corpus, event: Any, radius: int, window: int, samples: Samples, end: int
) -> tuple[int, np.float32]:
    """Return the new end, and the weight added."""
    items, weights, total = corpus.items, corpus.weights, np.float32(0)
    back, ahead = int(corpus.reach[event, 0]), int(corpus.reach[event, 1])
    # A loop of fixed length is faster than a shorter one whose end is mispredicted.
    for gap in range(-window, window + 1):
        is_near = (-min(radius, back) <= gap) & (gap <= min(radius, ahead))
        other = np.uint64(np.int64(event) + gap * is_near)
        weight = np.float32(1)
        if len(weights):
            weight = (weights[event] + weights[other]) / np.float32(2)
        samples.outputs[np.uint64(end)], samples.weights[np.uint64(end)] = items[other], weight
        is_other = items[other] != items[event]
        end, total = end + is_other, total + weight * np.float32(is_other)
    return end, total


@step
def _add_skipped(
    corpus: Corpus, event: int, user: int, most: int, samples: Samples, end: int
) -> int:
    skipped, stop = corpus.skipped, end + most
    # The slots just above the click were the most surely seen.
    for entry in range(skipped.offsets[event + 1] - 1, skipped.offsets[event] - 1, -1):
        if end < stop and position(corpus.touched, user, skipped.keys[entry]) < 0:
            samples.outputs[end], samples.weights[end] = skipped.keys[entry], -1
            end += 1
    return end


@step
def add_block(
    corpus: Corpus,
    block: int,
    user: int,
    sampler: Sampler,
    samples: Samples,
    count: int,
    drawn: Int32s,
    state: int,
) -> tuple[int, int]:
    """`user` owns the block's first event. Return the new count, and the generator's state."""
    end, uses, negatives, drawn_for = samples.offsets[count], SHARED, 0, 0
    for event in range(
        np.uint64(block * BLOCK), np.uint64(min((block + 1) * BLOCK, len(corpus.items)))
    ):
        while corpus.offsets[np.uint64(user + 1)] <= np.int64(event):
            user, uses = user + 1, SHARED
        item, start, state = corpus.items[event], end, advance(state)
        # A random radius makes near neighbours count for more than far ones.
        radius = 1 + below(state, sampler.window) if sampler.shrink else sampler.window
        end, weight = _add_context(corpus, event, radius, sampler.window, samples, end)
        if len(corpus.booked) and corpus.booked[event] != item:
            samples.outputs[end], samples.weights[end] = (
                corpus.booked[event],
                sampler.booking_weight,
            )
            end, weight = end + 1, weight + np.float32(1)
        if end == start:
            continue
        if len(corpus.skipped.keys):
            most = SKIPPED_PER_POSITIVE * (end - start)
            end = _add_skipped(corpus, int(np.int64(event)), user, most, samples, end)
        market = sampler.markets[item] if sampler.from_market else 0
        if uses == SHARED or market != drawn_for:
            negatives, state = _draw_negatives(sampler, market, corpus.touched, user, drawn, state)
            uses, drawn_for = 0, market
        for place in range(np.uint64(sampler.negatives)):
            samples.outputs[np.uint64(end) + place] = drawn[place]
            samples.weights[np.uint64(end) + place] = -weight
        end, uses, count = end + negatives, uses + 1, count + 1
        samples.inputs[np.uint64(count - 1)], samples.offsets[np.uint64(count)] = item, end
    return count, state


@step
def most_pairs(corpus: Corpus, sampler: Sampler) -> int:
    """The room that one block's samples can need."""
    has_skips = len(corpus.skipped.keys) > 0
    positives = (2 * sampler.window + 2) * (1 + SKIPPED_PER_POSITIVE * has_skips)
    return BLOCK * (positives + sampler.negatives)


@kernel
def draw(corpus: Corpus, blocks: Int64s, sampler: Sampler, state: int) -> Samples:
    """A sample for each event: its context and booking, then the negatives that they share."""
    events, room = len(blocks) * BLOCK, len(blocks) * most_pairs(corpus, sampler)
    inputs, bounds = np.empty(events, np.int32), np.empty(events + 1, np.int64)
    outputs, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    samples, drawn = (
        Samples(inputs, bounds, outputs, weights),
        np.empty(sampler.negatives, np.int32),
    )
    bounds[0] = 0
    # For a literal 0, Numba would compile the step a second time.
    count = bounds[0]
    for block in blocks:
        user = np.searchsorted(corpus.offsets, block * BLOCK, "right") - 1
        count, state = add_block(corpus, block, user, sampler, samples, count, drawn, state)
    end = bounds[count]
    return Samples(inputs[:count], bounds[: count + 1], outputs[:end], weights[:end])
