import numpy as np
import pytest
import torch

from maylike.errors import ModelError
from maylike.sequence.encoder import last_state, session_of
from maylike.sequence.learning.export import exported
from maylike.sequence.learning.networks import NETWORKS
from maylike.sequence.steps import CODES

pytestmark = pytest.mark.parametrize("kind", NETWORKS)


def network_of(kind, dim=64):
    """With no weight left at its start, so that one that an export missed would show."""
    torch.manual_seed(1)
    network = NETWORKS[kind](dim).eval().requires_grad_(False)
    for weights in network.parameters():
        weights += 0.1 * torch.randn_like(weights)
    return network


def history(length, dim=64):
    items = torch.nn.functional.normalize(torch.randn(1, length, dim), dim=2)
    minutes = (10 ** (6 * torch.rand(1, length) - 2)).cumsum(1)
    return items, torch.randint(CODES, (1, length, 3)), minutes


@pytest.mark.parametrize("dim", [64, 16])
def test_onnx_equals_pytorch_at_every_length(kind, dim):
    network = network_of(kind, dim)
    session = session_of(exported(network, kind))
    for length in (1, 2, 3, 5, 17, 50, 200):
        inputs = history(length, dim)
        found = last_state(session, *(each[0].numpy() for each in inputs))
        np.testing.assert_allclose(found, network(*inputs)[0, -1], atol=1e-4, rtol=0)


def test_an_export_that_differs_is_refused(kind):
    network = network_of(kind)
    network.register_forward_hook(lambda _module, _inputs, states: states + 0.001)
    with pytest.raises(ModelError, match="ONNX form is off"):
        exported(network, kind)


def test_an_export_names_no_file(kind):
    assert b".py" not in exported(network_of(kind), kind)


def test_a_state_knows_the_steps_before_it_and_none_after(kind):
    network, inputs = network_of(kind), history(9)
    states = network(*inputs)
    torch.testing.assert_close(network(*(each[:, :4] for each in inputs)), states[:, :4])
    assert (network(*(each[:, 3:4] for each in inputs)) - states[:, 3:4]).abs().max() > 0.1
