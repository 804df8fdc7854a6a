"""A trained network, which turns each history into one vector with no PyTorch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.errors import needing
from maylike.kernels.arrays import Array, Bools, Floats
from maylike.kernels.lanes import aligned_rows
from maylike.sequence.steps import Steps, minutes_between

INPUTS = ("items", "codes", "minutes")


@dataclass(frozen=True)
class Table:
    """Learned rows, each with the sum of its squared gradients, which slows its later steps."""

    rows: Floats
    squares: Floats


@dataclass(frozen=True)
class SequenceEncoder:
    """`graph` is the network as ONNX bytes, and reads the latest `length` steps of a history.

    A demand's row of `units` is the direction of its own row in `ids` plus its traits' rows, or
    zeros if it has neither. Training goes on from the tables and the network's `weights`.
    """

    kind: str
    length: int
    graph: Array
    units: Floats
    ids: Table
    traits: Table
    weights: dict[str, Floats]

    def __post_init__(self) -> None:
        # So that a model is refused when it is opened, and not at its first request.
        with needing("onnx", "A model with a sequence network"):
            import onnxruntime  # noqa: F401

    @cached_property
    def known(self) -> Bools:
        return np.einsum("ij,ij->i", self.units, self.units) > 0

    def encode(self, histories: Histories) -> tuple[Floats, Steps]:
        """A vector for each history, or zeros if none of it is known, and the steps read."""
        steps = Steps.of(histories, self.known, self.length)
        items = self.units[steps.demands]
        states = np.zeros((len(histories), items.shape[1]), np.float32)
        bounds = steps.offsets.tolist()
        # One at a time needs no padding, and rounds the same way in a batch as alone.
        for history in steps.lengths.nonzero()[0].tolist():
            own = slice(bounds[history], bounds[history + 1])
            minutes = minutes_between(steps.times[own.start], steps.times[own])
            states[history] = last_state(self._session, items[own], steps.codes[own], minutes)
        return states, steps

    def adapted(self, catalogue: Catalogue) -> SequenceEncoder:
        """For a later snapshot of the catalogue: a new item is read by its attributes."""
        return replace(self, units=units_of(self.ids, self.traits, catalogue))

    @cached_property
    def _session(self) -> Any:
        return session_of(self.graph.tobytes())


def session_of(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Requests are too small to share out, and callers bring their own threads.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def last_state(session: Any, *inputs: Array) -> Floats:
    return session.run(None, dict(zip(INPUTS, inputs, strict=True)))[0]


def units_of(ids: Table, traits: Table, catalogue: Catalogue) -> Floats:
    from scipy.sparse import csr_array

    offsets, keys, shares = catalogue.traits.vectors
    held = csr_array((shares[:, 0], keys, offsets), (len(catalogue), len(catalogue.traits)))
    units = aligned_rows(len(catalogue), ids.rows.shape[1])
    units[: len(ids.rows)] = ids.rows
    units += held[:, : len(traits.rows)] @ traits.rows
    units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1e-12)
    return units
