"""Starts programs on chosen cores, ends them, and reads what they use. Nothing here knows RPC."""

import ctypes
import os
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[object]  # each word is passed through str()

# Only something that has gone wrong takes this long.
DEADLINE_SECONDS = 120
POLL_SECONDS = 0.005


class Failure(Exception):
    """A measurement could not be made. The message is for the user."""


def run_program(name: str, main: Callable[[], None]) -> None:
    """Runs a runner's main(), and ends a failure with its message instead of a traceback."""
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"{name}: {failure}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _words(command: Command) -> list[str]:
    """The kernel ends the program if the runner is killed."""
    return ["setpriv", "--pdeathsig=KILL", *map(str, command)]


def _describe(command: Command) -> str:
    return shlex.join(map(str, command))


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def pinned(cores: Sequence[int], command: Command) -> Command:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def allow_open_files(count: int) -> None:
    """Raises the limit for this process and for those that it starts."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), max(hard, count)))
    except ValueError:
        raise Failure(f"this needs {count} open files, and `ulimit -Hn` allows {hard}") from None


def run(command: Command) -> str:
    """Runs a program, which must succeed, and returns its standard output."""
    try:
        result = subprocess.run(_words(command), stdin=subprocess.DEVNULL, capture_output=True,
                                text=True, errors="replace", timeout=DEADLINE_SECONDS)
    except subprocess.TimeoutExpired:
        raise Failure(f"{_describe(command)}: not done after {DEADLINE_SECONDS} s") from None
    if result.returncode != 0:
        raise Failure(f"{_describe(command)}: status {result.returncode}: {result.stderr.strip()}")
    return result.stdout


@dataclass(frozen=True)
class Daemon:
    pid: int
    announcement: str  # the rest of the line with which it said that it was ready

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, more finely than /proc counts it."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)) != 0:
            raise Failure(f"process {self.pid} has gone")
        return time.clock_gettime(clock.value)

    def memory_bytes(self, field: str) -> int:
        """A field of /proc/PID/status, such as VmRSS."""
        for line in Path(f"/proc/{self.pid}/status").read_text().splitlines():
            if line.startswith(field + ":"):
                return int(line.split()[1]) * 1024
        raise Failure(f"process {self.pid} reports no {field}")

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))


def _await_line(process: "subprocess.Popen[bytes]", log: Path, start: str) -> str | None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        for line in log.read_text(errors="replace").split("\n")[:-1]:
            if line.startswith(start):
                return line.removeprefix(start)
        time.sleep(POLL_SECONDS)
    return None


@contextmanager
def daemon(command: Command, ready: str) -> Iterator[Daemon]:
    """Runs a program for the length of the block, which begins once a line starts with `ready`."""
    with tempfile.NamedTemporaryFile(prefix="hydra-bench-") as output:
        log = Path(output.name)
        process = subprocess.Popen(_words(command), stdin=subprocess.DEVNULL, stdout=output,
                                   stderr=output)
        try:
            announcement = _await_line(process, log, ready)
            if announcement is None:
                raise Failure(f"{_describe(command)}: did not start: {log.read_text().strip()}")
            yield Daemon(process.pid, announcement)
            if process.poll() is not None:
                raise Failure(f"{_describe(command)}: ended early: {log.read_text().strip()}")
        finally:
            process.kill()
            process.wait()
