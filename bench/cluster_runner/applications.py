"""The sample applications on a cluster, against the same work with no cluster."""

import resource
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic

from ..runner.processes import Command, Failure, daemon, pinned, run, usable_cores
from ..runner.table import Row
from .cluster import Bench, manager, timed, wait_for
from .quotas import quotas

LEAST_SECONDS = 10
SIZING_MARGIN = 1.15
FRAMES = 360
MOST_FRAMES = 3600
EXAMPLES = 1000
LEAST_EXAMPLES = 20
TRIALS = 11 * 10 * 5  # the default grid, and its folds

SPEEDS = [1, 2, 4]
# Of the cores, for all the quotas together. The rest is for the manager and the client.
QUOTA_SHARE = 0.7

Confinement = Callable[[Command], Command]


@dataclass(frozen=True)
class Sample:
    bench: Bench
    name: str
    flags: Command

    def output(self, role: str) -> Path:
        return self.bench.scratch / f"{self.name}-{role}"

    def words(self, role: str, *more: object) -> Command:
        """Its output directory is new each time."""
        shutil.rmtree(self.output(role), ignore_errors=True)
        return [self.bench.programs / "samples" / self.name / self.name, *self.flags, "--output",
                self.output(role), *more]


def _two_cores() -> list[int]:
    cores = usable_cores()
    return [cores[0], cores[:2][-1]]


def _on_cluster(sample: Sample, nodes: Sequence[Confinement]) -> float:
    """The client's time from start to exit. The cluster is new, so the nodes have no files yet."""
    with ExitStack() as started:
        home, head = started.enter_context(manager(sample.bench))
        run(["taskset", "--all-tasks", "--pid", "--cpu-list", ",".join(map(str, _two_cores())),
             head.pid])
        token = home.node_token()
        for number, confine in enumerate(nodes, 1):
            command = home.command("node/hydra-node", "--token-file", token, "--name",
                                   f"node{number}", "--cpus", 1)
            started.enter_context(daemon(confine(command), ""))
        wait_for(lambda: home.nodes_up() == len(nodes), "the nodes")
        program, *words = sample.words("cluster")
        seconds = timed(pinned(_two_cores(), home.command(str(program), *words)))
    return seconds


def _in_two_processes(sample: Sample) -> float:
    commands = [pinned([core], sample.words(f"part{part}", "--serial", "--part", f"{part}/2"))
                for part, core in enumerate(_two_cores(), 1)]
    with ThreadPoolExecutor() as pool:
        start = monotonic()
        list(pool.map(run, commands))
        return monotonic() - start


def _against_two_processes(sample: Sample, measure: str, unit: str, count: int) -> Row:
    nodes = [partial(pinned, [core]) for core in _two_cores()]
    hydra, bare = sample.bench.sample(lambda: {"rate": count / _on_cluster(sample, nodes)},
                                      lambda: {"rate": count / _in_two_processes(sample)})
    return Row(f"{measure}, on two one-CPU nodes", len(set(_two_cores())), unit,
               hydra.median("rate"), hydra.against("two bare processes", bare, "rate"),
               least_ratio=0.92)


def _check_frames(sample: Sample, count: int, *roles: str) -> None:
    def read(*roles: str) -> dict[str, bytes]:
        return {file.name: file.read_bytes()
                for role in roles for file in sample.output(role).glob("*.png")}

    frames = read("cluster")
    if len(frames) != count or frames != read(*roles):
        raise Failure("the cluster's frames differ from those of the bare processes")


def _size_render(bench: Bench) -> int:
    """Enough frames to last on this machine."""
    frames = max(2, bench.scaled(FRAMES))
    wanted_seconds = LEAST_SECONDS * SIZING_MARGIN * bench.scale
    seconds = _in_two_processes(Sample(bench, "render", ["--frames", frames]))
    return min(MOST_FRAMES, max(frames, round(frames * wanted_seconds / seconds)))


def render(bench: Bench) -> Iterator[Row]:
    frames = _size_render(bench)
    sample = Sample(bench, "render", ["--frames", frames])
    row = _against_two_processes(sample, f"`render` of {frames:,} frames", "frames/s", frames)
    _check_frames(sample, frames, "part1", "part2")
    yield row


def gridsearch(bench: Bench) -> Iterator[Row]:
    examples = max(LEAST_EXAMPLES, bench.scaled(EXAMPLES))
    sample = Sample(bench, "gridsearch", ["--examples", examples])
    row = _against_two_processes(sample, f"`gridsearch` of {examples:,} examples", "trials/s",
                                 TRIALS)
    run(sample.words("serial", "--serial"))
    if len({(sample.output(role) / "accuracy.csv").read_text()
            for role in ["cluster", "serial"]}) > 1:
        raise Failure("the cluster's accuracies differ from those of a serial run")
    yield row


def _cpu_seconds(command: Command) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    run(command)
    return used() - before


def unequal_nodes(bench: Bench) -> Iterator[Row]:
    """The ideal is a serial run's CPU time, spread over the quotas with none lost."""
    cores = len(set(_two_cores()))
    cpus = QUOTA_SHARE * cores
    frames = bench.scaled(FRAMES)
    sample = Sample(bench, "render", ["--frames", frames, "--detail", 1])
    with quotas([cpus * speed / sum(SPEEDS) for speed in SPEEDS]) as made:
        nodes = [quota.confine for quota in made]
        hydra, ideal = bench.sample(
            lambda: {"rate": frames / _on_cluster(sample, nodes)},
            lambda: {"rate": frames * cpus / _cpu_seconds(sample.words("serial", "--serial"))})
    _check_frames(sample, frames, "serial")
    # Finishing within 10% of the ideal time is 1 / 1.1 of its rate, here rounded up.
    yield Row(f"`render` of {frames:,} frames, on nodes held to speeds 1, 2 and 4", cores,
              "frames/s", hydra.median("rate"), hydra.against("the ideal", ideal, "rate"),
              least_ratio=0.91)
