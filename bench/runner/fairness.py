"""How long a small call takes while a stream on its connection fills the link."""

from collections.abc import Iterator

from .echo import HYDRA, LISTENING, SMALL_BYTES, Bench, read_figures
from .network import shaped_link
from .processes import daemon, run
from .table import Figures, Peer, Row, medians

LINK_MEGABITS = 1000
MOST_P99_MS = 25


def beside_bulk(bench: Bench) -> Iterator[Row]:
    with shaped_link(LINK_MEGABITS) as (near, far):
        host = ["--host", far.address]

        def trial() -> Figures:
            with daemon(far.inside(bench.server_command(HYDRA, host)), LISTENING) as server:
                client = bench.client_command(HYDRA, server, SMALL_BYTES, 1, [*host, "--bulk"])
                return read_figures(run(near.inside(client)))

        figures, = medians(bench.runs, trial)
    yield Row("p99 of a 32 B call beside a bulk stream, 1 Gbit link", bench.cores, "ms",
              figures["ms p99"], under=MOST_P99_MS)
    yield Row("That bulk stream", bench.cores, "Mbit/s", figures["Mbit/s"],
              Peer("the link", LINK_MEGABITS))
