"""What recording costs an MPI program that does nothing but send."""

from collections.abc import Iterator

from ..runner.processes import run
from ..runner.sampling import Trial
from ..runner.table import Row
from .cluster import Bench, cluster

RUN_MS = 1000


def recording(bench: Bench) -> Iterator[Row]:
    with cluster(bench, cpus=2) as started:
        def round_trips(*flags: str) -> Trial:
            command = started.home.hydractl(
                "submit", "--mpi", 2, "--wait", "--env", "UCX_NET_DEVICES=lo", *flags, "--",
                bench.programs / "bench/mpi_round_trips", bench.scaled(RUN_MS))
            return lambda: {"ns": float(run(command).split()[-1])}

        recorded, plain = bench.sample(round_trips("--record-messages"), round_trips())
    yield Row("An 8 B MPI round trip on one node, recorded", bench.cores, "ns",
              recorded.median("ns"), recorded.against("not recorded", plain, "ns"))
