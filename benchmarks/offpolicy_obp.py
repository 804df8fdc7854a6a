"""Prints obp's estimates for the arrays that offpolicy.py saved. It runs in obp's environment."""

import json
import sys

import numpy as np
from obp import ope

ESTIMATORS = {
    "IPS": ope.InverseProbabilityWeighting,
    "SNIPS": ope.SelfNormalizedInverseProbabilityWeighting,
    "Doubly robust": ope.DoublyRobust,
}


def main() -> None:
    arrays = np.load(sys.argv[1])
    shape = len(arrays["click"]), *arrays["policy"].shape
    inputs = {
        "reward": arrays["click"],
        "action": arrays["item_id"],
        "position": arrays["position"],
        "pscore": arrays["propensity_score"],
        "action_dist": np.broadcast_to(arrays["policy"], shape),
        "estimated_rewards_by_reg_model": np.broadcast_to(arrays["model"], shape),
    }
    values = {name: kind().estimate_policy_value(**inputs) for name, kind in ESTIMATORS.items()}
    print(json.dumps(values))


if __name__ == "__main__":
    main()
