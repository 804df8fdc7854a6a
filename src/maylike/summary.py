"""What training used, what it left out, and why."""

from dataclasses import dataclass

from maylike.data.overview import Described, Overview


@dataclass(frozen=True, repr=False)
class Summary(Described):
    log: Overview
    experts: tuple[str, ...]
    left_out: dict[str, str]
    ranker: str | None
    examples: int
    repeats: bool
    revisit_share: float

    def lines(self) -> list[tuple[str, str]]:
        ranker = f"{self.ranker}, from {self.examples:,} replayed requests"
        seen = "may be recommended again" if self.repeats else "are not recommended again"
        return [
            *self.log.sizes(),
            ("Experts", ", ".join(self.experts)),
            ("Ranker", ranker if self.ranker else "none: a simpler model adds up the experts"),
            ("Seen items", f"{seen} ({self.revisit_share:.1%} of the events are revisits)"),
            *(("Left out", f"{name}: {cause}") for name, cause in self.left_out.items()),
            *self.log.remarks(),
        ]
