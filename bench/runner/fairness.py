"""How long a small call takes while a stream on its connection fills the link."""

from collections.abc import Iterator
from contextlib import contextmanager

from .echo import HYDRA, LISTENING, SMALL_BYTES, Bench, read_figures
from .network import shaped_link
from .processes import daemon, run
from .sampling import Trial, take_turns
from .table import Peer, Row

LINK_MEGABITS = 1000
MOST_P99_MS = 25
LENGTH_FACTOR = 10  # a 99th percentile needs over a hundred calls


def beside_bulk(bench: Bench) -> Iterator[Row]:
    bench = bench.longer(LENGTH_FACTOR)
    with shaped_link(LINK_MEGABITS) as (near, far):
        host = ["--host", far.address]

        @contextmanager
        def serving() -> Iterator[Trial]:
            with daemon(far.inside(bench.server_command(HYDRA, host)), LISTENING) as server:
                client = bench.client_command(HYDRA, server, SMALL_BYTES, 1, [*host, "--bulk"])
                yield lambda: read_figures(run(near.inside(client)))

        found, = take_turns(bench.plan, serving)
    yield Row("p99 of a 32 B call beside a bulk stream, 1 Gbit link", bench.cores, "ms",
              found.median("ms p99"), under=MOST_P99_MS)
    megabits = found.median("Mbit/s")
    yield Row("That bulk stream", bench.cores, "Mbit/s", megabits,
              Peer("the link", LINK_MEGABITS, megabits / LINK_MEGABITS))
