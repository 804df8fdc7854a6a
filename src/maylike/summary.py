"""What training used, what it left out, and why."""

from dataclasses import dataclass

from maylike.data.overview import Overview


@dataclass(frozen=True)
class Summary:
    """`influence` is each expert's share of the ranker's gain; empty with no ranker."""

    log: Overview
    experts: tuple[str, ...]
    left_out: dict[str, str]
    influence: dict[str, float]
    trees: int
    examples: int
    repeats: bool
    revisit_share: float

    def lines(self) -> list[tuple[str, str]]:
        """Labelled sentences, for a table."""
        experts = [
            f"{name} {self.influence[name]:.0%}" if self.influence else name
            for name in self.experts
        ]
        ranker = f"LambdaMART, {self.trees} trees from {self.examples:,} replayed requests"
        seen = "may be recommended again" if self.repeats else "are not recommended again"
        return [
            *self.log.sizes(),
            ("Experts", ", ".join(experts)),
            ("Ranker", ranker if self.trees else "none: a simpler model adds up the experts"),
            ("Seen items", f"{seen} ({self.revisit_share:.1%} of the events are revisits)"),
            *(("Left out", f"{name}: {cause}") for name, cause in self.left_out.items()),
            *self.log.remarks(),
        ]

    def __str__(self) -> str:
        return "\n".join(f"{label + ':':<12}{text}" for label, text in self.lines())
