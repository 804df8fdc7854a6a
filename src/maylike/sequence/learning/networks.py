"""The two networks. Each gives a state for every step, from that step and the earlier ones."""

import math

import torch
from torch import Tensor, nn

from maylike.sequence.steps import CODES

HEADS = 2
INPUT_DROPOUT = 0.3
INNER_DROPOUT = 0.2
WIDER = 2
# The length of a state, and so the largest logit. Left free, it grows to learn the log by heart.
SCALE = 12
_MASKS = 2**20


class Dropout(nn.Module):
    """Cuts each mask from one long one, since drawing them costs as much as the network."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share
        self.masks = torch.empty(0)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        size = values.numel()
        if len(self.masks) < size + _MASKS:
            draws = torch.rand(2 * size + _MASKS, device=values.device)
            self.masks = (draws >= self.share) / (1 - self.share)
        start = int(torch.randint(len(self.masks) - size, ()))
        return values * self.masks[start : start + size].view_as(values)


class Network(nn.Module):
    """Takes `items` (histories × steps × dim, of length 1), and `codes` and `minutes` by step."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.zeros(CODES, dim))
        self.input_dropout = Dropout(INPUT_DROPOUT)
        self.dropout = Dropout(INNER_DROPOUT)
        self.norm = nn.LayerNorm(dim)
        self.widen = nn.Linear(dim, WIDER * dim)
        self.narrow = nn.Linear(WIDER * dim, dim)
        self.last_norm = nn.LayerNorm(dim)

    def forward(self, items: Tensor, codes: Tensor, minutes: Tensor) -> Tensor:
        described = nn.functional.embedding(codes, self.codes).sum(dim=2)
        steps = self.input_dropout(torch.add(described, items, alpha=math.sqrt(items.shape[2])))
        states = steps + self.dropout(self.recall(steps, minutes))
        states = states + self.dropout(self.narrow(self.widen(self.norm(states)).relu()))
        states = self.last_norm(states)
        return states * (SCALE * (states.square().sum(dim=2, keepdim=True) + 1e-12).rsqrt())

    def recall(self, steps: Tensor, minutes: Tensor) -> Tensor:
        """What each step takes from those before it."""
        raise NotImplementedError


class Attention(Network):
    """Each head learns how its attention falls with the steps and the time between two events,
    and how it rises with the time spent on the earlier one."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.project = nn.Linear(dim, 3 * dim)
        self.merge = nn.Linear(dim, dim)
        self.slopes = nn.Parameter(torch.zeros(3, HEADS, 1, 1))
        with torch.no_grad():
            self.slopes[0, :, 0, 0] = torch.linspace(-1, 0, HEADS)
            # It starts as a mean of the history, which is already a fair guess.
            self.project.weight[2 * dim :] = torch.eye(dim)
            self.merge.weight.copy_(torch.eye(dim))

    def recall(self, steps: Tensor, minutes: Tensor) -> Tensor:
        count, length, dim = steps.shape
        projected = self.project(steps).view(count, length, 3, HEADS, dim // HEADS)
        asks, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        affinity = asks @ keys.transpose(2, 3) / math.sqrt(dim // HEADS)
        recalled = (affinity + self._bias(minutes)).softmax(dim=3) @ values
        return self.merge(recalled.transpose(1, 2).reshape(count, length, dim))

    def _bias(self, minutes: Tensor) -> Tensor:
        places = torch.arange(minutes.shape[1], dtype=minutes.dtype, device=minutes.device)
        apart = places[:, None] - places
        gaps = (minutes[:, None, :, None] - minutes[:, None, None, :]).relu()
        # The time until the next step, which only later steps may know.
        stays = (gaps * (apart == 1)).sum(dim=2, keepdim=True) * (apart > 0)
        by_steps, by_gap, by_stay = self.slopes.unbind()
        bias = torch.where(apart < 0, -1e4, by_steps * apart.relu().log1p())
        return bias + by_gap * gaps.log1p() + by_stay * (60 * stays.clamp(max=10)).log1p()


class Lstm(Network):
    """Time reaches it through each step's code for the gap before."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.merge = nn.Linear(dim, dim)

    def recall(self, steps: Tensor, minutes: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self.merge(self._exported(steps))
        return self.merge(self.lstm(steps)[0])

    def _exported(self, steps: Tensor) -> Tensor:
        """ONNX's own operator. Tracing PyTorch's can freeze the length into the graph."""
        count, length, dim = steps.shape
        # ONNX orders the gates input, output, forget, cell.
        inner, outer, *biases = (
            torch.cat([each.chunk(4)[gate] for gate in (0, 3, 1, 2)])[None]
            for each in self.lstm.parameters()
        )
        states = torch.onnx.ops.symbolic(
            "LSTM",
            (steps.transpose(0, 1), inner, outer, torch.cat(biases, dim=1)),
            {"hidden_size": dim},
            dtype=steps.dtype,
            shape=(length, 1, count, dim),
        )
        return states[:, 0].transpose(0, 1)


NETWORKS: dict[str, type[Network]] = {"attention": Attention, "lstm": Lstm}
