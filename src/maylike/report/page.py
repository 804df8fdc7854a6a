"""`maylike.write_report`: fills the template, and puts its styles and scripts inside it."""

import os
from base64 import b64encode
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from maylike.errors import InputError
from maylike.evaluation.contributions import DISSECTED, contributions
from maylike.evaluation.evaluate import Evaluation
from maylike.evaluation.intent import IntentEvaluation
from maylike.evaluation.metrics import MODEL
from maylike.evaluation.samples import samples
from maylike.evaluation.slices import LEAST_USERS, by_history_length, by_novelty, gain_over
from maylike.experts.popularity import Popularity
from maylike.report import charts
from maylike.writing import Formats, write_cell, write_file

HTML: Formats = dict.fromkeys((".html", ".htm"), write_cell)
_STYLES = ("web/theme.css", "report/assets/report.css")
_SCRIPTS = ("web/vendor/chart.umd.min.js", "report/assets/report.js")


def write_report(
    evaluation: Evaluation | IntentEvaluation,
    path: str | os.PathLike[str],
    *,
    title: str = "Evaluation",
    simulated: bool = False,
) -> None:
    """Write what `evaluate` or `evaluate_intent` found as one page, whole or not at all.

    The page holds no user's id. `simulated` labels all of it as simulated.
    """
    if not isinstance(evaluation, Evaluation | IntentEvaluation):
        raise InputError("A report needs the result of maylike.evaluate or evaluate_intent.")
    card = evaluation if isinstance(evaluation, Evaluation) else None
    scripts = [_asset(name) for name in _SCRIPTS]
    page = _templates().get_template("report.html")
    text = page.render(
        _card_sections(card) if card else {},
        card=card,
        intent=card.intent if card else evaluation,
        # A file's name need not be valid Unicode.
        title=title.encode(errors="replace").decode(),
        simulated=simulated,
        written=datetime.now(UTC),
        version=version("maylike"),
        styles=[_asset(name) for name in _STYLES],
        scripts=scripts,
        digests=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
    )
    write_file(pl.DataFrame([text]), Path(path), HTML)


def _card_sections(evaluation: Evaluation) -> dict[str, Any]:
    sitting, figures = evaluation.sitting, evaluation.figures
    experts = sorted({*figures} - {MODEL}, key=lambda name: (-figures[name]["hit_rate"][0], name))
    return {
        "log": sitting.overview,
        "activity": charts.activity(sitting),
        "lengths": charts.lengths(sitting),
        "methods": [MODEL, *experts],
        "compared": list(dict.fromkeys([MODEL, experts[0], Popularity.name])),
        "gain": gain_over(experts[0], sitting),
        "by_history": by_history_length(sitting),
        "by_novelty": by_novelty(sitting),
        "contributions": contributions(evaluation),
        "curves": charts.loss_curves(evaluation.model),
        "samples": samples(evaluation),
    }


def _asset(name: str) -> str:
    return files("maylike").joinpath(name).read_text(encoding="utf-8")


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "count": "{:,.0f}".format,
        "percent": "{:.1%}".format,
        "decimal": "{:.3f}".format,
        "points": lambda share: f"{100 * share:+.1f}",
    }
    templates.globals |= {
        "charts": charts,
        "MODEL": MODEL,
        "LEAST_USERS": LEAST_USERS,
        "DISSECTED": DISSECTED,
    }
    return templates
