"""Short tasks through Hydra inside Slurm, beside the same tasks as a Slurm array."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..runner.processes import Command, Failure, daemon, run
from ..runner.sampling import Figures
from ..runner.table import Row
from .cluster import Bench, Home, wait_for

SERVE_SLURM = Path(__file__).resolve().parents[2] / "tests/system/serve_slurm.py"
TASKS = 200
TARGET_RATIO = 20
LONGEST_RUN_SECONDS = 600
POLL_SECONDS = 0.002


@dataclass(frozen=True)
class Site:
    on_head: list[str]
    as_user: list[str]
    directory: Path

    def slurm(self, *words: object) -> Command:
        return [*self.on_head, *self.as_user, *words]

    def wait_until_empty(self) -> None:
        wait_for(lambda: not run(self.slurm("squeue", "--noheader")), "Slurm's queue to empty")

    def task(self) -> Path:
        return self.directory / "task"

    def rate(self, count: int, submit: Command) -> float:
        """From just before the submission until every task has left its mark."""
        marks = self.directory / "marks"
        marks.write_text("")
        marks.chmod(0o666)
        start = time.monotonic()
        run(submit)
        while marks.stat().st_size < count:
            if time.monotonic() - start > LONGEST_RUN_SECONDS:
                raise Failure(f"{count} tasks did not end in {LONGEST_RUN_SECONDS} s")
            time.sleep(POLL_SECONDS)
        return count / (time.monotonic() - start)


@dataclass(frozen=True)
class HomeOnHead(Home):
    site: Site

    def command(self, program: str, *words: object) -> Command:
        return [*self.site.on_head, *super().command(program, *words)]


@contextmanager
def _slurm(bench: Bench, *flags: str) -> Iterator[Site]:
    if os.geteuid() != 0:
        raise Failure("`slurm` needs root, to make network namespaces")
    with subprocess.Popen([sys.executable, "-B", SERVE_SLURM, str(bench.cores), *flags],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        line = server.stdout.readline() if server.stdout else ""
        if not line:
            raise Failure("Slurm did not start")
        found = json.loads(line)
        site = Site(found["on_head"], found["as_user"], Path(found["directory"]))
        site.task().write_text(f"#!/bin/sh\necho >>{site.directory}/marks\n")
        site.task().chmod(0o755)
        shutil.copy(bench.programs / "node/hydra-node", site.directory)
        yield site


@contextmanager
def _manager(bench: Bench, site: Site) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as directory:
        home = HomeOnHead(bench.programs, Path(directory), site)
        with daemon(home.command("manager/hydra-manager"), ""):
            wait_for((home.directory / "manager/admin.token").exists, "the manager")
            yield home


def _as_array(site: Site, count: int) -> Figures:
    rate = site.rate(count, site.slurm("sbatch", f"--array=1-{count}", "--output=/dev/null",
                                       site.task()))
    site.wait_until_empty()
    return {"cold": rate, "warm": rate}


def _through_hydra(bench: Bench, site: Site, count: int) -> Figures:
    """The first job has to ask Slurm for an allocation, and the second finds it running."""
    rates = {}
    with _manager(bench, site) as home:
        home.call("Pools/AddPool", system="slurm", prefix=site.as_user, cpus=bench.cores,
                  nodeProgram=str(site.directory / "hydra-node"), mostAllocations=1)
        for start in ["cold", "warm"]:
            rates[start] = site.rate(count, home.hydractl("submit", "--array", f"1-{count}", "--",
                                                          site.task()))
            wait_for(lambda: not home.call("Monitoring/GetStatus").get("activeJobs"), "the job")
        home.call("Pools/RemovePool", name="slurm")
        site.wait_until_empty()
    return rates


def _compare(bench: Bench, site: Site, peer: str, least_ratio: float | None) -> Iterator[Row]:
    count = bench.scaled(TASKS)
    _as_array(site, 1)  # a new slurmctld waits a few seconds before it starts any job
    hydra, array = bench.sample(lambda: _through_hydra(bench, site, count),
                                lambda: _as_array(site, count))
    for start, words in [("cold", "with no allocation yet"), ("warm", "in a running allocation")]:
        yield Row(f"{count} short tasks inside Slurm, {words}", bench.cores, "tasks/s",
                  hydra.median(start), hydra.against(peer, array, start), least_ratio)


def inside_slurm(bench: Bench) -> Iterator[Row]:
    with _slurm(bench, "--no-epilog") as by_guide, _slurm(bench) as with_epilog:
        yield from _compare(bench, by_guide, "a Slurm array, tuned by the guide", TARGET_RATIO)
        yield from _compare(bench, with_epilog, "the same, with an empty epilog too", None)
