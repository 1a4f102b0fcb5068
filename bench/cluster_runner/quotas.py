"""CPU quotas, in cgroups that are made beneath this process's own and removed afterwards."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..runner.processes import Command, Failure
from .cluster import wait_for

PERIOD_US = 50_000
ADVICE = "run it as root, or under `systemd-run --user --scope -p Delegate=cpu`"


@dataclass(frozen=True)
class Quota:
    directory: Path

    def confine(self, command: Command) -> Command:
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.directory / "cgroup.procs", *command]


def _own_cgroup() -> tuple[Path, int]:
    """The directory and the version of the cgroup that controls this process's CPU time."""
    paths = {controller: path
             for _, controllers, path in (line.split(":", 2) for line in _lines("cgroup"))
             for controller in controllers.split(",")}
    version, path = (1, paths["cpu"]) if "cpu" in paths else (2, paths.get("", "/"))
    for line in _lines("mountinfo"):
        mount, source = (part.split(" ") for part in line.split(" - ", 1))
        fits = (source[0] == "cgroup2" if version == 2 else
                source[0] == "cgroup" and "cpu" in source[2].split(","))
        if fits and Path(path).is_relative_to(mount[3]):
            return mount[4] / Path(path).relative_to(mount[3]), version
    raise Failure("CPU quotas need a cgroup file system, and none is mounted")


def _lines(name: str) -> list[str]:
    return Path("/proc/self", name).read_text().splitlines()


def _remove(directory: Path, version: int) -> None:
    """A node's tasks end a moment after it does."""
    members = directory / ("tasks" if version == 1 else "cgroup.threads")
    wait_for(lambda: not members.read_text(), f"{directory} to empty")
    directory.rmdir()


def _enable_cpu(own: Path, children: Sequence[Path], undo: ExitStack) -> None:
    """A version 2 cgroup that holds processes can give a controller only to threaded children."""
    control = own / "cgroup.subtree_control"
    if (own / "cgroup.type").exists():
        for child in children:
            (child / "cgroup.type").write_text("threaded")
    if "cpu" not in control.read_text().split():
        control.write_text("+cpu")
        undo.callback(control.write_text, "-cpu")


def _make(cpus: Sequence[float], undo: ExitStack) -> list[Quota]:
    own, version = _own_cgroup()
    children = [own / f"hydra-bench-{os.getpid()}-{number}" for number in range(len(cpus))]
    for child in children:
        child.mkdir()
        undo.callback(_remove, child, version)
    if version == 2:
        _enable_cpu(own, children, undo)
    for child, share in zip(children, cpus):
        quota_us = round(share * PERIOD_US)
        if version == 2:
            (child / "cpu.max").write_text(f"{quota_us} {PERIOD_US}")
        else:
            (child / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (child / "cpu.cfs_quota_us").write_text(str(quota_us))
    return [Quota(child) for child in children]


@contextmanager
def quotas(cpus: Sequence[float]) -> Iterator[list[Quota]]:
    """One for each number of CPUs. Whatever they confine must be ended within the block."""
    with ExitStack() as undo:
        try:
            made = _make(cpus, undo)
        except OSError as error:
            raise Failure(f"cannot set CPU quotas: {error} ({ADVICE})") from None
        yield made
