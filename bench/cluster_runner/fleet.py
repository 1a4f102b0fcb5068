"""What many reporting nodes cost the manager."""

import time
from collections.abc import Iterator

from ..runner.processes import Failure, allow_open_files, daemon
from ..runner.sampling import Figures
from ..runner.table import Row
from .cluster import Bench, manager

NODES = 2000
SPARE_FILES = 100
REPORT_SECONDS = 2


def reporting_nodes(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(NODES)
    allow_open_files(count + SPARE_FILES)
    with manager(bench, "--report-interval", REPORT_SECONDS) as (home, started):

        def trial() -> Figures:
            start, cpu_before = time.monotonic(), started.cpu_seconds()
            time.sleep(2 * REPORT_SECONDS * bench.scale)
            return {"%": 100 * (started.cpu_seconds() - cpu_before) / (time.monotonic() - start)}

        with daemon(home.command("bench/simulated_nodes", home.node_token(), count), "attached"):
            figures, = bench.sample(trial)
            if home.nodes_up() != count:
                raise Failure("some of the simulated nodes went down")
            times_ms = [int(node["reportedMs"])
                        for node in home.call("Monitoring/ListNodes")["nodes"]]
    yield Row(f"The manager with {count:,} nodes that report every {REPORT_SECONDS} s", bench.cores,
              "% of a core", figures.median("%"), under=20)
    yield Row("From their oldest report to their newest", bench.cores, "s",
              (max(times_ms) - min(times_ms)) / 1000)
