"""Stopping many busy MPI ranks, and showing their merged stacks."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ..runner.processes import DEADLINE_SECONDS, Failure, run
from ..runner.sampling import Figures, Trial
from ..runner.table import Row
from .cluster import Bench, Home, cluster, wait_for

RANKS = 32
LEAST_RANKS = 2
TARGET_MS = 2000
SPIN_SECONDS = 0.5
PEER = "`gdb -p` on each in turn"


def _check(stacks: str, ranks: int) -> None:
    shown = re.findall(r"^([\d,-]+) +main at", stacks, re.MULTILINE)
    ranges = [[int(end) for end in part.split("-")] for each in shown for part in each.split(",")]
    if sum(ends[-1] - ends[0] + 1 for ends in ranges) != ranks:
        raise Failure(f"not all {ranks} ranks are in main():\n{stacks}")


def _debug(home: Home, commands: str, *words: object) -> str:
    command = [str(word) for word in home.hydractl("debug", *words)]
    result = subprocess.run(command, input=commands, capture_output=True, text=True,
                            timeout=DEADLINE_SECONDS)
    if result.returncode != 0:
        raise Failure(f"hydractl debug: {result.stderr.strip()}")
    return result.stdout


def _pausing(home: Home, ranks: int) -> Trial:
    def trial() -> Figures:
        home.call("Debugging/Control", jobId=1, action="RUN")
        time.sleep(SPIN_SECONDS)
        start = time.monotonic()
        shown = _debug(home, "pause\nwhere\n", "--attach", 1)
        took_ms = 1000 * (time.monotonic() - start)
        _check(shown, ranks)
        return {"ms": took_ms}

    return trial


def _sampling(home: Home, ranks: int) -> Trial:
    def trial() -> Figures:
        start = time.monotonic()
        _check(run(home.hydractl("job", "stacks")), ranks)
        return {"ms": 1000 * (time.monotonic() - start)}

    return trial


def _backtrace(process: int) -> str:
    """Like Hydra's, this gdb reads no separate debug files. It may let the process go on."""
    shown = run(["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex",
                 "set debug-file-directory", "-p", process, "-ex", "backtrace"])
    os.kill(process, signal.SIGSTOP)
    return shown


def _by_hand(processes: list[int]) -> Trial:
    """All are stopped first, so that gdb has the cores to itself."""
    def trial() -> Figures:
        start = time.monotonic()
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        stacks = [_backtrace(process) for process in processes]
        took_ms = 1000 * (time.monotonic() - start)
        for process in processes:
            os.kill(process, signal.SIGCONT)
        if not all(" in main " in stack for stack in stacks):
            raise Failure("gdb did not find every rank in main()")
        return {"ms": took_ms}

    return trial


def _process_ids(notes: Path, ranks: int) -> list[int]:
    wait_for(lambda: notes.exists() and notes.read_text().count("\n") == ranks, "the ranks")
    return [int(word) for word in notes.read_text().split()]


def busy_ranks(bench: Bench) -> Iterator[Row]:
    ranks = max(bench.scaled(RANKS), LEAST_RANKS)
    with cluster(bench, ranks) as started:
        home = started.home
        program, notes = home.directory / "spinning_ranks", home.directory / "ids"
        run(["mpicc.mpich", "-g", "-o", program, Path(__file__).parents[1] / "spinning_ranks.c"])
        _debug(home, "run &\ndetach\n", "--mpi", ranks, "--", program, notes)
        _process_ids(notes, ranks)
        _debug(home, "pause\n", "--attach", 1)
        paused, = bench.sample(_pausing(home, ranks))
        run(home.hydractl("job", "cancel", 1))
        notes.unlink()
        run(home.hydractl("submit", "--mpi", ranks, "--", program, notes))
        processes = _process_ids(notes, ranks)
        sampled, by_hand = bench.sample(_sampling(home, ranks), _by_hand(processes))
    yield Row(f"Pausing {ranks} busy ranks of a debug run, and merging their stacks", bench.cores,
              "ms", paused.median("ms"), paused.against(PEER, by_hand, "ms"), under=TARGET_MS)
    yield Row(f"`job stacks` of {ranks} busy ranks that are not under gdb", bench.cores, "ms",
              sampled.median("ms"), sampled.against(PEER, by_hand, "ms"))
