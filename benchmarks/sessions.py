"""Simulated browsing at any size, for timing embeddings.

Listings lie on a line, in markets of 500. A visitor starts at a popular listing and takes short
steps, with an occasional jump, so a good embedding can tell near from far within a market.
"""

import numpy as np

LENGTH, MARKET = 10, 500
STEP, JUMPS = 8, 0.05


def walks(items: int, events: int, seed: int) -> np.ndarray:
    """A row of places on the line for each session."""
    random, shape = np.random.default_rng(seed), (events // LENGTH, LENGTH)
    moves = random.laplace(0, STEP, shape).round().astype(np.int32)
    is_jump = random.random(shape, np.float32) < JUMPS
    moves[is_jump] = random.integers(items, size=is_jump.sum())
    moves[:, 0] = items * random.random(len(moves)) ** 2
    return moves.cumsum(axis=1, dtype=np.int32) % items


def hit_rate(vectors: np.ndarray, sessions: np.ndarray, k: int = 20) -> float:
    """How often a session's second listing is among the first's nearest, by cosine."""
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    pairs, hits = sessions[sessions[:, 0] != sessions[:, 1], :2], 0
    for some in np.array_split(pairs, len(pairs) // 100):
        cosines = units[some[:, 0]] @ units.T
        bars = cosines[np.arange(len(some)), some[:, 1], None]
        hits += np.count_nonzero(np.count_nonzero(cosines >= bars, axis=1) <= k + 1)
    return hits / len(pairs)
