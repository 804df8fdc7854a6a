"""The demands' vectors in training. A step costs what its rows cost, whatever the catalogue."""

import numpy as np
import torch
from torch import Tensor, nn

from maylike.kernels.arrays import Array, Bools
from maylike.kernels.ragged import Ragged
from maylike.sequence.encoder import Table

# The standard deviation of a new row.
START = 0.05


class Rows:
    """A table that Adagrad trains, with one step size for each row."""

    def __init__(self, table: Table, count: int, rate: float, device: torch.device) -> None:
        added = count - len(table.rows)
        self.rows = torch.from_numpy(np.pad(table.rows, ((0, added), (0, 0)))).to(device)
        self.squares = torch.from_numpy(np.pad(table.squares, (0, added))).to(device)
        self.rate = rate

    def wake(self, wanted: Array) -> None:
        """Give a random start to those of these rows that have none. Others stay zero."""
        rows = torch.as_tensor(wanted, device=self.rows.device).long()
        rows = rows[~self.rows.any(dim=1)[rows]]
        self.rows[rows] = START * torch.randn_like(self.rows[rows])

    def take(self, distinct: Array) -> Tensor:
        self._places = torch.as_tensor(distinct, device=self.rows.device).long()
        self._taken = self.rows.index_select(0, self._places).requires_grad_()
        return self._taken

    @torch.no_grad()
    def descend(self, pace: float) -> None:
        """Move the rows that were last taken."""
        gradient = self._taken.grad
        assert gradient is not None
        squares = self.squares[self._places] + gradient.square().mean(dim=1)
        self.squares[self._places] = squares
        sizes = (squares + 1e-12).rsqrt_()[:, None]
        self.rows.index_copy_(
            0, self._places, self._taken.addcmul_(gradient, sizes, value=-pace * self.rate)
        )

    def table(self) -> Table:
        return Table(self.rows.cpu().numpy().copy(), self.squares.cpu().numpy().copy())


class Vectors:
    """A demand is the direction of its own row plus its traits' rows."""

    def __init__(self, ids: Rows, traits: Rows, shares: Ragged) -> None:
        self.ids = ids
        self.traits = traits
        self.shares = shares
        self.tables = (ids, traits) if len(shares.keys) else (ids,)

    def wake(self, demands: Array) -> None:
        self.ids.wake(demands)
        self.traits.wake(np.unique(self.shares.take(demands).keys))

    def known(self) -> Bools:
        """The demands that have a row, or a trait that has one."""
        own, traits = (each.rows.any(dim=1).cpu().numpy() for each in (self.ids, self.traits))
        return own | (self.shares.where(traits[self.shares.keys]).lengths > 0)

    def take(self, distinct: Array) -> Tensor:
        sums = self.ids.take(distinct)
        if self.traits in self.tables:
            held = self.shares.take(distinct)
            traits, places = np.unique(held.keys, return_inverse=True)
            bags = (places, held.offsets[:-1], held.values[:, 0])
            places_in, starts, shares = (torch.as_tensor(each, device=sums.device) for each in bags)
            sums = sums + nn.functional.embedding_bag(
                places_in, self.traits.take(traits), starts, mode="sum", per_sample_weights=shares
            )
        return sums * (sums.square().sum(dim=1, keepdim=True) + 1e-12).rsqrt()
