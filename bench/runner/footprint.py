"""The private memory of the smallest useful server."""

import statistics
from collections.abc import Iterator

from .echo import LISTENING, Bench
from .processes import daemon, run, usable_cores
from .table import Row

SERVERS = 5
CLIENTS = 20
MOST_KIB = 2048


def greeter(bench: Bench) -> Iterator[Row]:
    """It runs as a user would run it: on every core, with a worker for each."""
    sample = bench.programs / "samples/greeter"

    def trial() -> float:
        with daemon([sample / "server", "127.0.0.1:0"], LISTENING) as server:
            for _ in range(CLIENTS):
                run([sample / "client", server.announcement])
            return server.memory_bytes("RssAnon") / 1024

    yield Row(f"The greeter's RssAnon after {CLIENTS} clients", len(usable_cores()), "KiB",
              statistics.median(trial() for _ in range(SERVERS)), under=MOST_KIB)
