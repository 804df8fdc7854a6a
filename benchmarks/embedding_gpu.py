"""The CUDA kernel beside a batched PyTorch skip-gram and the CPU path. Needs a GPU, and torch."""

import numpy as np
import torch
from contest import print_table, timed
from sessions import hit_rate, walks
from torch.nn.functional import logsigmoid

from maylike.embeddings import SkipGram

ITEMS, EVENTS = 500_000, 40_000_000
DIM, WINDOW, NEGATIVES, EPOCHS, BATCH = 64, 2, 5, 5, 65_536


def with_torch(sessions: np.ndarray) -> np.ndarray:
    """Everything stays on the card, with sparse gradients and large batches."""
    rows = torch.as_tensor(sessions, device="cuda").long()
    gaps = range(1, WINDOW + 1)
    pairs = torch.cat([torch.stack([rows[:, :-gap], rows[:, gap:]]).flatten(1) for gap in gaps], 1)
    # A window of random radius holds each gap with a chance that falls with the gap.
    count = int(
        2 * len(rows) * sum((rows.shape[1] - gap) * (1 - (gap - 1) / WINDOW) for gap in gaps)
    )
    urn = torch.multinomial(rows.flatten().bincount().float() ** 0.5, 4 * ITEMS, replacement=True)
    inputs, outputs = (torch.nn.Embedding(ITEMS, DIM, sparse=True, device="cuda") for _ in range(2))
    torch.nn.init.uniform_(inputs.weight, -0.5 / DIM**0.5, 0.5 / DIM**0.5)
    torch.nn.init.zeros_(outputs.weight)
    optimiser = torch.optim.Adagrad([inputs.weight, outputs.weight], lr=0.1)
    signs = torch.tensor([1] + [-1] * NEGATIVES, device="cuda")
    for step in range(EPOCHS * count // BATCH):
        some = pairs[:, torch.randint(pairs.shape[1], (BATCH,), device="cuda")]
        negatives = urn[torch.randint(len(urn), (BATCH, NEGATIVES), device="cuda")]
        targets = torch.cat([some[1 - step % 2, :, None], negatives], 1)
        logits = (outputs(targets) @ inputs(some[step % 2])[:, :, None]).squeeze(2)
        optimiser.zero_grad()
        (-logsigmoid(signs * logits).sum()).backward()
        optimiser.step()
    return inputs.weight.detach().cpu().numpy()


def with_maylike(sessions: np.ndarray, device: str) -> np.ndarray:
    settings = {"dim": DIM, "window": WINDOW, "negatives": NEGATIVES, "epochs": EPOCHS}
    return SkipGram(device=device, **settings).fit(sessions).vectors


def main() -> None:
    sessions, later, rows = walks(ITEMS, EVENTS, seed=0), walks(ITEMS, 50_000, seed=1), []
    for name, work, *more in (
        ("maylike, GPU", with_maylike, "cuda"),
        ("maylike, CPU", with_maylike, "cpu"),
        ("PyTorch, GPU", with_torch),
    ):
        work(sessions[:10_000], *more)
        vectors, seconds = timed(work, sessions, *more)
        rows.append((name, seconds, hit_rate(vectors, later)))
    print_table(("", "s", "Hit rate"), rows)


if __name__ == "__main__":
    main()
