"""A throw-away cluster of a manager and one node, on loopback."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..runner.processes import (DEADLINE_SECONDS, Command, Daemon, Failure, daemon, run,
                                usable_cores)
from ..runner.sampling import Contestant, Plan, Samples, Trial, take_turns

NODE = "node1"
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Bench:
    programs: Path
    scratch: Path
    runs: int
    scale: float  # 1 for the sizes that the targets are for

    @property
    def cores(self) -> int:
        return len(usable_cores())

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def sample(self, *trials: Trial) -> list[Samples]:
        def contestant(trial: Trial) -> Contestant:
            return lambda: nullcontext(trial)

        return take_turns(Plan(self.runs, 0), *map(contestant, trials))


def timed(command: Command) -> float:
    start = time.monotonic()
    run(command)
    return time.monotonic() - start


def wait_for(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {DEADLINE_SECONDS} s for {what}")
        time.sleep(POLL_SECONDS)


@dataclass(frozen=True)
class Home:
    """Makes commands that use one cluster's state, and none of the user's."""

    programs: Path
    directory: Path

    def command(self, program: str, *words: object) -> Command:
        return ["env", "-u", "HYDRA_TOKEN", "-u", "HYDRA_MANAGER", f"HYDRA_HOME={self.directory}",
                self.programs / program, *words]

    def hydractl(self, *words: object) -> Command:
        return self.command("hydractl/hydractl", *words)

    def call(self, method: str, **request: object) -> Any:
        return json.loads(run(self.hydractl("call", "manager", f"hydra.v1.{method}", "-d",
                                            json.dumps(request))))

    def nodes_up(self) -> int:
        return int(self.call("Monitoring/GetStatus").get("nodesUp", 0))

    def node_token(self) -> Path:
        file = self.directory / "node.token"
        file.write_text(run(self.hydractl("token")))
        return file


@dataclass(frozen=True)
class Cluster:
    home: Home
    manager: Daemon
    node: Daemon


@contextmanager
def manager(bench: Bench, *flags: object) -> Iterator[tuple[Home, Daemon]]:
    with tempfile.TemporaryDirectory(dir=bench.scratch) as directory:
        home = Home(bench.programs, Path(directory))
        command = home.command("manager/hydra-manager", "--listen", "127.0.0.1:0", *flags)
        with daemon(command, "") as started:
            wait_for((home.directory / "manager/admin.token").exists, "the manager")
            yield home, started


@contextmanager
def cluster(bench: Bench, cpus: int = 0) -> Iterator[Cluster]:
    """Its node offers so many CPUs, or else every core."""
    with manager(bench) as (home, started):
        command = home.command("node/hydra-node", "--token-file", home.node_token(), "--name", NODE,
                               "--cpus", cpus or bench.cores)
        with daemon(command, "") as node:
            wait_for(lambda: home.nodes_up() == 1, "the node")
            yield Cluster(home, started, node)
