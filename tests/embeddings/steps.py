"""A few samples, and one gradient step on them written out plainly."""

from copy import deepcopy

import numpy as np

from maylike.config import read_config
from maylike.embeddings.corpus import Corpus
from maylike.embeddings.descent import Parameters
from maylike.embeddings.runs import Cpu
from maylike.embeddings.samples import Sampler, Samples
from maylike.embeddings.vectors import Workings
from maylike.kernels.ragged import Ragged

RATE, L2 = 0.3, 0.05
CONFIG = read_config(embedding={"l2": L2})
SAMPLER = Sampler.of(np.ones(40, np.int64), np.zeros(40, np.int32), 0.5, CONFIG.embedding)


def on_cpu(workings):
    device = Cpu(workings, SAMPLER, CONFIG)
    return device.step, device.fetch


def on_gpu(workings):
    from maylike.embeddings.cuda import Gpu, _sent

    device = Gpu(workings, SAMPLER, CONFIG)

    def step(samples, rate):
        return device.descend(_sent(samples), _sent(np.array([len(samples.inputs)])), rate)

    return step, device.fetch


def problem(with_attributes):
    """Forty items and three attribute values. One sample has more pairs than a warp has lanes."""
    random = np.random.default_rng(0)
    state = random.uniform(1, 2, (43, 4)).astype(np.float32)
    state[:, 0] -= 2
    rows = [random.normal(0, 0.2, (count, 48)).astype(np.float32) for count in (43, 40)]
    keys = [[item, 40 + item % 2, 42] for item in range(40)]
    parts = Ragged.of(np.full(40, 3), np.ravel(keys), random.uniform(0.5, 2, 120))
    outputs = Ragged.of(np.array([3, 35, 2]), np.r_[1, 2, 3, 4:39, 0, 2])
    weights = random.choice(np.float32([2, 1, -1, -0.5]), 40)
    samples = Samples(np.int32([0, 1, 0]), outputs.offsets, outputs.keys, weights)
    return samples, Workings(Parameters(*rows, state), parts if with_attributes else None)


def by_hand(samples, workings):
    (inputs, outputs, state), parts = workings = deepcopy(workings)
    loss = 0
    for source, start, stop in zip(
        samples.inputs, samples.offsets, samples.offsets[1:], strict=False
    ):
        targets, weights = samples.outputs[start:stop], samples.weights[start:stop]
        own = slice(3 * source, 3 * source + 3)
        rows, attention = (
            (parts.keys[own], parts.values[own, 0]) if parts else ([source], np.ones(1))
        )
        shares = attention / attention.sum()
        hidden = shares @ inputs[rows]
        margins = np.sign(weights) * (outputs[targets] @ hidden + state[targets, 0])
        loss += np.abs(weights) @ np.log1p(np.exp(-margins))
        errors = weights / (1 + np.exp(margins))
        gradient = errors @ outputs[targets]

        state[rows, 2] += errors @ errors
        strides = RATE / np.sqrt(state[rows, 2])
        attention *= 1 + strides * shares * ((inputs[rows] - hidden) @ gradient)
        inputs[rows] += np.outer(strides, gradient)
        state[targets, 1] += errors**2
        strides = RATE / np.sqrt(state[targets, 1])
        state[targets, 0] += strides * errors
        outputs[targets] += strides[:, None] * (np.outer(errors, hidden) - L2 * outputs[targets])
    return loss, workings


def check(device, with_attributes, tolerance):
    samples, workings = problem(with_attributes)
    loss, expected = by_hand(samples, workings)
    before, (step, fetch) = deepcopy(workings), device(workings)
    step(samples, 0)
    for found, wanted in zip(fetch().parameters, before.parameters, strict=True):
        np.testing.assert_array_equal(found, wanted)
    totals = step(samples, RATE)
    np.testing.assert_allclose(totals, [loss, samples.weights.clip(0).sum()], rtol=tolerance)
    parameters, parts = fetch()
    wanted = [*expected.parameters, *(expected.parts or ())]
    for found, each in zip([*parameters, *(parts or ())], wanted, strict=True):
        np.testing.assert_allclose(found, each, rtol=tolerance, atol=tolerance)


def check_gpu_draws():
    """The loss hangs on every pair and weight, so equal losses mean equal samples."""
    from maylike.embeddings.cuda import Gpu

    random, (_, workings) = np.random.default_rng(1), problem(with_attributes=False)
    settings = read_config(embedding={"market_share": 0.4}).embedding
    items, booked, skipped = random.integers(40, size=(3, 68), dtype=np.int32)
    corpus = Corpus.of_sequences(Ragged.of(np.array([5, 0, 20, 30, 13]), items), settings)._replace(
        weights=random.choice(np.float32([1, 3]), 68),
        booked=booked,
        skipped=Ragged.of(np.tile([0, 2], 34), skipped),
    )
    sampler = Sampler.of(np.ones(40, np.int64), np.arange(40, dtype=np.int32) % 3, 0.5, settings)
    cpu, gpu = (device(workings, sampler, CONFIG) for device in (Cpu, Gpu))
    blocks, states = np.array([1, 0]), random.integers(2**62, size=2)
    wanted = sum(cpu.sweep(corpus, blocks[[each]], states[[each]], 0) for each in (0, 1))
    np.testing.assert_allclose(gpu.sweep(corpus, blocks, states, 0), wanted, rtol=1e-3)
