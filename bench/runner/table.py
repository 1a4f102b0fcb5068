"""The Markdown table of results. Nothing here knows RPC."""

import math
from dataclasses import dataclass

HEADER = ("| Measure | Cores | Hydra | Peer | Peer's figure | Ratio | Target | Met |\n"
          "|---|--:|--:|---|--:|--:|---|---|")


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


@dataclass(frozen=True)
class Peer:
    name: str
    value: float
    ratio: float | None  # of Hydra's figure to this one


@dataclass(frozen=True)
class Row:
    """A target is `least_ratio`, to the peer, or `under` or `at_least`, in the row's unit."""

    measure: str
    cores: int
    unit: str
    value: float
    peer: Peer | None = None
    least_ratio: float | None = None
    under: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.peer.ratio if self.peer else None

    def _verdict(self) -> list[str]:
        if self.least_ratio is not None:
            target, is_met = f"ratio ≥ {self.least_ratio:g}", (self.ratio or 0) >= self.least_ratio
        elif self.under is not None:
            target, is_met = f"< {self.under:,g} {self.unit}", self.value < self.under
        elif self.at_least is not None:
            target, is_met = f"≥ {self.at_least:,g} {self.unit}", self.value >= self.at_least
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
