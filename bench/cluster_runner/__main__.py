"""The command line of bench/cluster."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from ..runner.processes import run_program
from ..runner.table import HEADER, Row
from . import (applications, borrowing, copying, fleet, items, job_list, messages, placements,
               stacks, tasks)
from .cluster import Bench

MEASUREMENTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "tasks": tasks.trivial_tasks,
    "sandbox": tasks.sandboxed_tasks,
    "array": tasks.long_array,
    "jobs": job_list.long_history,
    "items": items.skeleton,
    "nodes": fleet.reporting_nodes,
    "placements": placements.decisions,
    "copy": copying.large_file,
    "render": applications.render,
    "gridsearch": applications.gridsearch,
    "speeds": applications.unequal_nodes,
    "messages": messages.recording,
    "stacks": stacks.busy_ranks,
    "slurm": borrowing.inside_slurm,
}
MOST_RUNS = 100
LEAST_SCALE = 0.001


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/cluster", description="Measures a throw-away cluster beside its peers, and "
        "prints a table. It wants an idle machine, and 2 GiB in $TMPDIR. With HYDRA_BIN set, it "
        "uses the programs there and builds nothing.",
        epilog="Example: bench/cluster tasks array --runs 3")
    parser.add_argument("names", nargs="*", metavar="MEASUREMENT",
                        help=f"{', '.join(MEASUREMENTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=5, help="runs for each median (default: 5)")
    parser.add_argument("--scale", type=float, default=1,
                        help="shrinks the loads, for a quick try (default: 1)")
    options = parser.parse_intermixed_args()
    for name in options.names:
        if name not in MEASUREMENTS:
            parser.error(f"there is no measurement {name!r}: choose from {', '.join(MEASUREMENTS)}")
    if not 1 <= options.runs <= MOST_RUNS:
        parser.error(f"--runs must be from 1 to {MOST_RUNS}")
    if not LEAST_SCALE <= options.scale <= 1:
        parser.error(f"--scale must be from {LEAST_SCALE} to 1")
    return options


def main() -> None:
    options = read_options()
    print(HEADER, flush=True)
    with tempfile.TemporaryDirectory(prefix="hydra-bench-") as scratch:
        bench = Bench(Path(os.environ["HYDRA_BIN"]).resolve(), Path(scratch), options.runs,
                      options.scale)
        for name in dict.fromkeys(options.names) or MEASUREMENTS:
            for row in MEASUREMENTS[name](bench):
                print(row.markdown(), flush=True)


if __name__ == "__main__":
    run_program("bench/cluster", main)
