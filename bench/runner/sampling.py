"""Many short runs in turn, so that a machine's drifting speed cancels. Nothing here knows RPC."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field

from .table import Peer

Figures = Mapping[str, float]  # what one run found, by unit
Trial = Callable[[], Figures]
Contestant = Callable[[], AbstractContextManager[Trial]]  # starts what its trial needs


@dataclass(frozen=True)
class Plan:
    runs: int
    seconds: float
    # A process keeps its luck with the memory that it was given, so none serves every run.
    runs_per_start: int = 10

    def longer(self, factor: int) -> "Plan":
        """Fewer and longer runs in the same time, for a load that is slow to show its figure."""
        return Plan(max(1, self.runs // factor), self.seconds * factor,
                    max(1, self.runs_per_start // factor))


@dataclass(frozen=True)
class Samples:
    """One contestant's figures, in the order of the runs."""

    by_unit: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def median(self, unit: str) -> float:
        return statistics.median(self.by_unit[unit])

    def against(self, name: str, peer: "Samples", unit: str) -> Peer:
        """The ratio is the median over the pairs of neighbouring runs."""
        pairs = zip(self.by_unit[unit], peer.by_unit[unit], strict=True)
        ratios = [ours / theirs for ours, theirs in pairs if theirs]
        return Peer(name, peer.median(unit), statistics.median(ratios) if ratios else None)


def take_turns(plan: Plan, *contestants: Contestant) -> list[Samples]:
    """They go back and forth, so that none is always first."""
    samples = [Samples() for _ in contestants]
    for first in range(0, plan.runs, plan.runs_per_start):
        with ExitStack() as started:
            turns = [(started.enter_context(start()), found)
                     for start, found in zip(contestants, samples)]
            for number in range(first, min(first + plan.runs_per_start, plan.runs)):
                for trial, found in reversed(turns) if number % 2 else turns:
                    for unit, value in trial().items():
                        found.by_unit[unit].append(value)
    return samples
