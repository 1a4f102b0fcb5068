"""Medians of interleaved runs, and the Markdown table of results. Nothing here knows RPC."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Figures = Mapping[str, float]  # what one run found, by name

HEADER = ("| Measure | Cores | Hydra | Peer | Peer's figure | Ratio | Target | Met |\n"
          "|---|--:|--:|---|--:|--:|---|---|")


def medians(runs: int, *trials: Callable[[], Figures]) -> list[Figures]:
    """Each trial's median figures. They take turns, back and forth, to share any drift."""
    samples: list[dict[str, list[float]]] = [defaultdict(list) for _ in trials]
    turns = list(zip(trials, samples))
    for _ in range(runs):
        for trial, found in turns:
            for name, value in trial().items():
                found[name].append(value)
        turns.reverse()
    return [{name: statistics.median(values) for name, values in found.items()}
            for found in samples]


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


@dataclass(frozen=True)
class Peer:
    name: str
    value: float


@dataclass(frozen=True)
class Row:
    """A target is either `least_ratio`, to the peer, or `under`, in the row's unit."""

    measure: str
    cores: int
    unit: str
    value: float
    peer: Peer | None = None
    least_ratio: float | None = None
    under: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.peer.value if self.peer and self.peer.value else None

    def _verdict(self) -> list[str]:
        if self.least_ratio is not None:
            target, is_met = f"ratio ≥ {self.least_ratio:g}", (self.ratio or 0) >= self.least_ratio
        elif self.under is not None:
            target, is_met = f"< {self.under:,g} {self.unit}", self.value < self.under
        else:
            return ["", ""]
        return [target, "yes" if is_met else "**no**"]

    def markdown(self) -> str:
        peer = [self.peer.name, format_number(self.peer.value)] if self.peer else ["", ""]
        # Rounded down, so that a near miss does not look like its target.
        ratio = "" if self.ratio is None else f"{math.floor(self.ratio * 100) / 100:.2f}"
        cells = [self.measure, str(self.cores), f"{format_number(self.value)} {self.unit}", *peer,
                 ratio, *self._verdict()]
        return "| " + " | ".join(cells) + " |"
