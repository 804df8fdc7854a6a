"""Our off-policy estimates beside obp's, on the Open Bandit sample.

Each log is used to estimate the other's policy: how often it put each item in each slot.
The reward model is the other log's smoothed click rate of each item and slot.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from contest import print_table, reported_by

from maylike.evaluation import offpolicy

ITEMS, SLOTS, SMOOTHING, TOLERANCE = 80, 3, 200, 1e-12


def read_log(path: Path) -> dict[str, np.ndarray]:
    table = pl.read_csv(path, columns=["item_id", "position", "click", "propensity_score"])
    log = {name: table[name].to_numpy() for name in table.columns}
    return log | {"position": log["position"] - 1}


def policy_and_model(log: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Both as items × slots."""
    cells = log["item_id"] * SLOTS + log["position"]
    shown, clicks = (
        np.bincount(cells, each, ITEMS * SLOTS).reshape(ITEMS, SLOTS)
        for each in (None, log["click"])
    )
    rates = (clicks + SMOOTHING * log["click"].mean()) / (shown + SMOOTHING)
    return shown / shown.sum(axis=0), rates


def compare(log: dict[str, np.ndarray], other: dict[str, np.ndarray], python: Path) -> float:
    """Print both packages' estimates, and return the largest gap."""
    policy, model = policy_and_model(other)
    made, clicks = (log["item_id"], log["position"]), log["click"]
    weights = offpolicy.importance_weights(policy[made], log["propensity_score"])
    expected = (policy * model).sum(axis=0)[log["position"]]
    ours = {
        "IPS": offpolicy.ips(weights, clicks),
        "SNIPS": offpolicy.snips(weights, clicks),
        "Doubly robust": offpolicy.doubly_robust(weights, clicks, model[made], expected),
    }
    with tempfile.TemporaryDirectory() as scratch:
        arrays = Path(scratch) / "arrays.npz"
        np.savez(arrays, policy=policy, model=model, **log)
        theirs = reported_by(python, "offpolicy_obp.py", arrays)
    gaps = {name: abs(each.value - theirs[name]) for name, each in ours.items()}
    rows = (
        (name, f"{value:.6f}", f"{theirs[name]:.6f}", gaps[name], f"{low:.4f} to {high:.4f}")
        for name, (value, low, high) in ours.items()
    )
    print_table(("Estimator", "maylike", "obp", "Gap", "Our 95% interval"), rows)
    print(
        f"\nEffective size {offpolicy.effective_size(weights):,.0f} of {len(weights):,}. "
        f"The target's own log has a click rate of {other['click'].mean():.4f}."
    )
    return max(gaps.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds random.csv.gz and bts.csv.gz")
    parser.add_argument("--obp", type=Path, required=True, help="a Python that has obp")
    given = parser.parse_args()
    logs = {name: read_log(given.folder / f"{name}.csv.gz") for name in ("random", "bts")}
    for logged, target in (("random", "bts"), ("bts", "random")):
        print(f"\nThe {target} policy, from the {logged} log:")
        if (gap := compare(logs[logged], logs[target], given.obp)) > TOLERANCE:
            raise SystemExit(f"The estimates differ from obp's by {gap:g}.")


if __name__ == "__main__":
    main()
