"""The command line of bench/run."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from . import chart, connections, fairness, footprint, h2load, rates
from .echo import GRPC, Bench
from .processes import Failure, run_program, usable_cores
from .sampling import Plan
from .table import HEADER, Row

MEASUREMENTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    **rates.SHAPES,
    "h2load": h2load.server_cost,
    "idle": connections.idle,
    "bulk": fairness.beside_bulk,
    "greeter": footprint.greeter,
    "workers": connections.workers,
}
MADE_ONCE = {"greeter", "workers"}  # with the most cores that were asked for
PLACEMENTS = {2: "a core a side", 1: "both sides on one core"}
README_CHART = Path(__file__).resolve().parents[2] / "docs/performance.svg"
MOST_RUNS = 1000
LEAST_SECONDS, MOST_SECONDS = 0.001, 5


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Measures Hydra beside its peers, and prints a table. It "
        "wants two idle cores. With HYDRA_BIN set, it uses the programs there and builds nothing.",
        epilog="Example: bench/run deep tls --cores 1 --runs 10")
    parser.add_argument("names", nargs="*", metavar="MEASUREMENT",
                        help=f"{', '.join(MEASUREMENTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=50, help="of each program (default: 50)")
    parser.add_argument("--seconds", type=float, default=0.06, help="of each run (default: 0.06)")
    parser.add_argument("--cores", type=int, choices=PLACEMENTS,
                        help="2 for a core a side, 1 to share one (default: both)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where to draw the comparison "
                        "with gRPC (default: docs/performance.svg, if nothing is left out)")
    options = parser.parse_intermixed_args()
    for name in options.names:
        if name not in MEASUREMENTS:
            parser.error(f"there is no measurement {name!r}: choose from {', '.join(MEASUREMENTS)}")
    if not 1 <= options.runs <= MOST_RUNS:
        parser.error(f"--runs must be from 1 to {MOST_RUNS}")
    if not LEAST_SECONDS <= options.seconds <= MOST_SECONDS:
        parser.error(f"--seconds must be from {LEAST_SECONDS} to {MOST_SECONDS}")
    if options.cores != 1 and len(usable_cores()) < 2:
        parser.error("only one core can be used here: add --cores 1")
    if options.chart and (options.chart.is_dir() or not os.access(options.chart.parent, os.W_OK)):
        parser.error(f"cannot write {options.chart}: give --chart a file in a writable directory")
    if not (options.chart or options.names or options.cores):
        options.chart = README_CHART
    return options


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    cores = usable_cores()
    benches = [Bench(Path(os.environ["HYDRA_BIN"]), scratch, Plan(options.runs, options.seconds),
                     server_cores=[cores[0]], client_cores=[cores[count - 1]])
               for count in ([options.cores] if options.cores else PLACEMENTS)]
    for name in options.names or MEASUREMENTS:
        for bench in benches[:1] if name in MADE_ONCE else benches:
            yield from MEASUREMENTS[name](bench)


def write_chart(path: Path, rows: list[Row]) -> None:
    compared = [row for row in rows if row.peer and row.peer.name == GRPC.name and row.ratio]
    if not compared:
        raise Failure("there is nothing to draw: choose a measurement with gRPC as its peer")
    cores = max(row.cores for row in compared)
    title = f"Hydra and gRPC C++ over loopback, {PLACEMENTS[cores]}. Each pair has its own scale."
    path.write_text(chart.draw(title, [row for row in compared if row.cores == cores]), "utf-8")
    print(f"bench/run: drew {path}", file=sys.stderr)


def main() -> None:
    options = read_options()
    if not os.environ.get("HYDRA_BIN"):
        return  # bench/run is checking its arguments before it builds
    rows = []
    print(HEADER, flush=True)
    with tempfile.TemporaryDirectory(prefix="hydra-bench-") as scratch:
        for row in measure(options, Path(scratch)):
            print(row.markdown(), flush=True)
            rows.append(row)
    if options.chart:
        write_chart(options.chart, rows)


if __name__ == "__main__":
    run_program("bench/run", main)
