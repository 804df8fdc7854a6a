"""Weighs several opinions of the labels into one calibrated probability."""

import numpy as np

from maylike.kernels.arrays import Array, Doubles, Floats, Int32s

# The precision of the prior that holds the weights near their start when examples are few, for
# an opinion whose logits have a variance of 1.
PULL = 4.0
# Fitting ends once a step promises to gain less than this for each example.
_NEAR_ENOUGH, _MOST_STEPS = 1e-5, 50


def softmax(logits: Array) -> Array:
    # NumPy is slow to reduce short rows, but for `argmax` and `einsum`.
    powers = np.exp(logits - logits[np.arange(len(logits)), logits.argmax(axis=1), None])
    powers /= np.einsum("ij->i", powers)[:, None]
    return powers


def log_losses(probabilities: Floats, labels: Int32s) -> Doubles:
    """Each example's surprise. It is capped, since a label of -1 is given no chance at all."""
    given = probabilities[np.arange(len(labels)), labels] * (labels >= 0)
    return -np.log(np.maximum(given, 1e-6), dtype=np.float64)


def blended(opinions: Array, weights: Array) -> Array:
    """Logits by request and label, from `opinions[opinion, request, label]`."""
    return (weights @ opinions.reshape(len(weights), -1)).reshape(opinions.shape[1:])


def fit_blend(opinions: Floats, labels: Int32s, start: Floats) -> Floats:
    """The weights under which held-out labels are likeliest. With one opinion, a temperature.

    By Newton's method, since the opinions are much alike, which slows one that is blind to that.
    """
    rows, ones = np.arange(len(labels)), np.ones(opinions.shape[2])
    # A shift in all of a request's logits changes nothing, and would only cost precision.
    centred = opinions - (opinions @ (ones / len(ones)))[:, :, None]
    flat = centred.reshape(len(start), -1)
    pulls = PULL * np.einsum("ij,ij->i", flat, flat) / flat.shape[1] + 1e-6
    truths = centred[:, rows, labels].sum(axis=1)

    def cost(weights: Doubles) -> tuple[float, Doubles]:
        logits = blended(centred, weights)
        chances = softmax(logits)
        # The likeliest label's probability gives the normaliser, and cannot underflow.
        likeliest = rows, logits.argmax(axis=1)
        loss = (logits[likeliest] - np.log(chances[likeliest])).sum() - weights @ truths
        return loss + pulls @ (weights - start) ** 2 / 2, chances

    weights = start.astype(np.float64)
    loss, chances = cost(weights)
    for _ in range(_MOST_STEPS):
        weighed = flat * chances.ravel()
        means = weighed.reshape(centred.shape) @ ones
        slope = means.sum(axis=1) - truths + pulls * (weights - start)
        move = np.linalg.solve(weighed @ flat.T - means @ means.T + np.diag(pulls), slope)
        if slope @ move < _NEAR_ENOUGH * len(rows):
            break
        while (tried := cost(weights - move))[0] > loss:
            move /= 2
        weights, (loss, chances) = weights - move, tried
    return weights.astype(np.float32)
