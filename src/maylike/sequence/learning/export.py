"""A network as an ONNX graph for one history of any length, checked against PyTorch."""

import logging
import warnings
from copy import deepcopy
from functools import cache

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from maylike.errors import ModelError
from maylike.sequence.encoder import INPUTS, last_state, session_of
from maylike.sequence.learning.networks import NETWORKS, Network
from maylike.sequence.steps import BARE_CODES, CODES

TOLERANCE = 1e-4
_TRACED_LENGTH = 5
_CHECKED_LENGTHS = (1, 2, 23)


class _LastState(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, items: Tensor, codes: Tensor, minutes: Tensor) -> Tensor:
        return self.network(items[None], codes[None], minutes[None])[0, -1]


def exported(network: Network, kind: str) -> bytes:
    served = _LastState(deepcopy(network)).cpu().eval()
    dim = network.codes.shape[1]
    weights = served.state_dict()
    model = onnx.load_from_string(blank_graph(kind, dim))
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name].numpy(), stored.name))
    graph = model.SerializeToString()
    session = session_of(graph)
    for length in _CHECKED_LENGTHS:
        history = _any_history(length, dim)
        found = last_state(session, *(each.numpy() for each in history))
        error = np.abs(found - served(*history).detach().numpy()).max()
        if not error <= TOLERANCE:
            raise ModelError(
                f"The sequence network's ONNX form is off by {error:.2g} for {length} events. "
                'Upgrade torch and onnxruntime, or train with sequence = "none".'
            )
    return graph


@cache
def blank_graph(kind: str, dim: int) -> bytes:
    """Tracing takes seconds, so it is done once, with the weights left unfolded to be replaced."""
    length = {0: torch.export.Dim.DYNAMIC}
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    # The exporter remarks on its own insides, and on packages that it could also have served.
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            program = torch.onnx.export(
                _LastState(NETWORKS[kind](dim)).eval(),
                _any_history(_TRACED_LENGTH, dim),
                input_names=INPUTS,
                dynamic_shapes=(length,) * len(INPUTS),
                optimize=False,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    model = program.model_proto
    # The notes quote paths on the machine that trained.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input):
        part.ClearField("metadata_props")
    return model.SerializeToString()


def _any_history(length: int, dim: int) -> tuple[Tensor, Tensor, Tensor]:
    random = torch.Generator().manual_seed(length)
    items = nn.functional.normalize(torch.randn(length, dim, generator=random))
    codes = torch.randint(CODES, (length, len(BARE_CODES)), generator=random)
    return items, codes, torch.rand(length, generator=random).cumsum(0)
