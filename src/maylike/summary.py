"""What training used, what it left out, and why."""

from dataclasses import dataclass, field

from maylike.data.overview import Described, Overview
from maylike.embeddings.embedding import Study
from maylike.intent.fitting import IntentStudy


@dataclass(frozen=True)
class Drift:
    """What an update changed. Figures of vectors are None if it tuned no earlier one.

    `cosine` is the mean between the tuned items' old and new vectors, and `neighbours_kept` the
    share of their ten nearest neighbours that stayed. The experts now count `counted`
    events, and not the `lost` ones, which were neither remembered nor given again.
    """

    new_events: int
    new_items: int
    tuned_items: int
    cosine: float | None
    neighbours_kept: float | None
    counted: int
    lost: int

    def lines(self) -> list[tuple[str, str]]:
        added = [("Update", f"{self.new_events:,} new events and {self.new_items:,} new items")]
        if self.lost:
            loss = (
                f"{self.lost:,} older events are left out, since a model remembers only its "
                "latest. To keep them, update with the whole log."
            )
            added.append(("Warning", loss))
        if self.cosine is None:
            return [*added, ("Drift", "no earlier vector was tuned")]
        moved = (
            f"{self.tuned_items:,} vectors were tuned, to a mean cosine of {self.cosine:.3f} with "
            f"their old ones; they kept {self.neighbours_kept:.0%} of their ten nearest neighbours"
        )
        return [*added, ("Drift", moved)]


@dataclass(frozen=True, repr=False)
class Summary(Described):
    """`log` is the log of the last training or update. A model from `embed` has no experts."""

    log: Overview
    embedding: Study | None
    experts: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    rankers: dict[str, str] = field(default_factory=dict)
    repeats: bool = False
    revisit_share: float = 0
    drift: Drift | None = None
    intent: IntentStudy | None = None

    def lines(self) -> list[tuple[str, str]]:
        return [
            *self.log.sizes(),
            *(self.drift.lines() if self.drift else []),
            *(self._expert_lines() if self.experts else []),
            *(_embedding_lines(self.embedding) if self.embedding else []),
            *(_intent_lines(self.intent) if self.intent else []),
            *(("Left out", f"{name}: {cause}") for name, cause in self.left_out.items()),
            *(self.log.remarks() if self.experts else (("Note", note) for note in self.log.notes)),
        ]

    def _expert_lines(self) -> list[tuple[str, str]]:
        seen = "may be recommended again" if self.repeats else "are not recommended again"
        others = {
            "wide ranker": "For groups",
            "list ranker": "For lists",
            "card ranker": "From clicks",
        }
        return [
            ("Experts", ", ".join(self.experts)),
            ("Ranker", self.rankers.get("ranker", "none: a simpler model adds up the experts")),
            *(
                (label, self.rankers[name])
                for name, label in others.items()
                if name in self.rankers
            ),
            ("Seen items", f"{seen} ({self.revisit_share:.1%} of the events are revisits)"),
        ]


def _embedding_lines(study: Study) -> list[tuple[str, str]]:
    plan = f"{study.plan.epochs} epochs over {study.samples:,} events"
    using = ", ".join([f"negative exponent {study.plan.exponent:g}", *study.ingredients])
    dropped = ", ".join(f"{count:,} for {cause}" for cause, count in study.dropped.items())
    return [
        ("Embedding", f"{plan}, with {using}"),
        *([("Embedding", f"events dropped: {dropped}")] if dropped else []),
    ]


def _intent_lines(study: IntentStudy) -> list[tuple[str, str]]:
    sizes = f"{study.labels:,} labels from {study.examples:,} examples"
    start = "pre-trained and then learned" if study.is_pretrained else "learned from the labels"
    if study.sequence:
        start += f"; with a sequence model ({study.sequence})"
    checked = "too few examples to hold any out, so the probabilities are not calibrated"
    if study.accuracy is not None:
        checked = (
            f"calibrated on {study.held_out:,} held-out examples, with {study.accuracy:.1%} right "
            f"at the first guess (the commonest label: {study.prior_accuracy:.1%})"
        )
    return [
        ("Intent", f"{sizes}; page vectors {start}"),
        ("Intent", f"pages are weighed with {study.weighing}"),
        ("Intent", checked),
    ]
