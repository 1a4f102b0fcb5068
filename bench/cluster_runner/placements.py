"""The scheduler alone, beside a scan of every job and node."""

from collections.abc import Iterator

from ..runner.processes import run
from ..runner.sampling import Trial
from ..runner.table import Row
from .cluster import Bench

PLACEMENTS = 1_000_000
SCANNED_PLACEMENTS = 5_000


def decisions(bench: Bench) -> Iterator[Row]:
    def trial(kind: str, count: int) -> Trial:
        command = [bench.programs / "bench/placements", kind, str(bench.scaled(count))]
        return lambda: {"rate": float(run(command).split()[0])}

    hydra, scan = bench.sample(trial("scheduler", PLACEMENTS), trial("scan", SCANNED_PLACEMENTS))
    yield Row("The scheduler, with 2,000 nodes and 10,000 jobs", 1, "placements/s",
              hydra.median("rate"), hydra.against("A scan", scan, "rate"), at_least=100_000)
