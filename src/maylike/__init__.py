"""A recommender for marketplaces where people buy rarely and think hard."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maylike.errors import ConfigError, InputError, MaylikeError, ModelError, StoreError

if TYPE_CHECKING:
    from maylike.config import Config
    from maylike.evaluation.evaluate import evaluate
    from maylike.evaluation.explaining import explain
    from maylike.evaluation.intent import evaluate_intent
    from maylike.evaluation.rules import rule_report, try_rules
    from maylike.intent.evidence import Intent
    from maylike.model import Model, load
    from maylike.report import write_report
    from maylike.results import Recommendation
    from maylike.store import export, import_events, open_store
    from maylike.training.checking import check
    from maylike.training.clicks import learn
    from maylike.training.train import embed, train
    from maylike.training.update import update
    from maylike.tuning.tune import tune

__all__ = [
    "Config",
    "ConfigError",
    "InputError",
    "Intent",
    "MaylikeError",
    "Model",
    "ModelError",
    "Recommendation",
    "StoreError",
    "check",
    "embed",
    "evaluate",
    "evaluate_intent",
    "explain",
    "export",
    "import_events",
    "learn",
    "load",
    "open_store",
    "rule_report",
    "train",
    "try_rules",
    "tune",
    "update",
    "write_report",
]

# Imported on first use, so that `maylike --help` does not wait for Numba and Polars.
_HOMES = {
    "Config": "config",
    "Intent": "intent.evidence",
    "Model": "model",
    "Recommendation": "results",
    "check": "training.checking",
    "embed": "training.train",
    "evaluate": "evaluation.evaluate",
    "evaluate_intent": "evaluation.intent",
    "explain": "evaluation.explaining",
    "export": "store",
    "import_events": "store",
    "open_store": "store",
    "learn": "training.clicks",
    "rule_report": "evaluation.rules",
    "try_rules": "evaluation.rules",
    "load": "model",
    "train": "training.train",
    "tune": "tuning.tune",
    "update": "training.update",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'maylike' has no attribute {name!r}")
    return getattr(import_module(f"maylike.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
