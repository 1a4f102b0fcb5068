"""Small items through the map skeleton."""

from collections.abc import Iterator

from ..runner.processes import run
from ..runner.table import Row
from .cluster import Bench, cluster

ITEMS = 2_000_000


def skeleton(bench: Bench) -> Iterator[Row]:
    with cluster(bench) as started:
        command = started.home.command("bench/skeleton_items", bench.scaled(ITEMS))
        figures, = bench.sample(lambda: {"rate": float(run(command).split()[0])})
    yield Row("16 B items through the map skeleton, with TLS", bench.cores, "items/s",
              figures.median("rate"), at_least=200_000)
