"""Weighs several opinions of the labels into one calibrated probability."""

import numpy as np
from threadpoolctl import threadpool_limits

from maylike.kernels.arrays import Array, Doubles, Floats, Int32s

# The precision of the prior that holds the weights near their start when examples are few, for
# an opinion whose logits have a variance of 1.
PULL = 4.0


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def log_losses(probabilities: Floats, labels: Int32s) -> Doubles:
    """Each example's surprise. It is capped, since a label of -1 is given no chance at all."""
    given = probabilities[np.arange(len(labels)), labels] * (labels >= 0)
    return -np.log(np.maximum(given, 1e-6), dtype=np.float64)


def blended(opinions: Floats, weights: Floats) -> Floats:
    """Logits by request and label, from `opinions[opinion, request, label]`."""
    return (weights @ opinions.reshape(len(weights), -1)).reshape(opinions.shape[1:])


def fit_blend(opinions: Floats, labels: Int32s, start: Floats) -> Floats:
    """The weights under which held-out labels are likeliest. With one opinion, a temperature."""
    # Late, since it is slow to import and most commands do not need it.
    from scipy.optimize import minimize

    rows = np.arange(len(labels))
    flat = opinions.reshape(len(start), -1).astype(np.float64)
    pulls = PULL * opinions.var(axis=2).mean(axis=1)

    def cost(weights: Doubles) -> tuple[float, Doubles]:
        logits = (weights @ flat).reshape(opinions.shape[1:])
        errors = softmax(logits)
        # The likeliest label's probability gives the normaliser, and cannot underflow.
        loss = (logits.max(axis=1) - np.log(errors.max(axis=1)) - logits[rows, labels]).sum()
        errors[rows, labels] -= 1
        gap = weights - start
        return float(loss + pulls @ gap**2 / 2), flat @ errors.ravel() + pulls * gap

    def curvature(weights: Doubles) -> Doubles:
        chances = softmax((weights @ flat).reshape(opinions.shape[1:]))
        weighed = flat * chances.ravel()
        means = weighed.reshape(opinions.shape).sum(axis=2)
        return weighed @ flat.T - means @ means.T + np.diag(pulls + 1e-6)

    # The opinions are much alike, which slows a method that does not know the curvature.
    with threadpool_limits(1, "blas"):
        found = minimize(
            cost, start.astype(np.float64), (), "trust-exact", True, curvature, tol=1e-4 * len(rows)
        )
    return found.x.astype(np.float32)
