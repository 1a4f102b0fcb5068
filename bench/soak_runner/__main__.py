"""The command line of bench/soak, and its verdict."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from ..cluster_runner.cluster import Home, wait_for
from ..runner.processes import Daemon, Failure, daemon, run, run_program
from .loads import Loads
from .relay import Relay

SAMPLE_SECONDS = 0.5
MOST_MINUTES = 24 * 60
MANAGER_KILLS = 3
MIB = 1024 * 1024

# Between the second half's two halves.
MOST_GROWTH = 0.05
MOST_GROWTH_BYTES = MIB // 2
MOST_MORE_DESCRIPTORS = 2

Load = Callable[[], int]


class Soak:
    def __init__(self) -> None:
        self.rounds: Counter[str] = Counter()
        self.result_count = 0
        self.failures: list[str] = []
        self._lock = threading.Lock()

    def _repeat(self, load: Load, rest_seconds: float, until: float) -> None:
        while time.monotonic() < until and not self.failures:
            try:
                checked = load()
            except (Failure, OSError, subprocess.TimeoutExpired) as error:
                self.failures.append(f"{load.__name__}: {error}")
                return
            with self._lock:
                self.rounds[load.__name__] += 1
                self.result_count += checked
            time.sleep(max(0, min(rest_seconds, until - time.monotonic())))

    def start(self, loads: dict[Load, float], seconds: float) -> list[threading.Thread]:
        """Each load is repeated after its own rest."""
        until = time.monotonic() + seconds
        threads = [threading.Thread(target=self._repeat, args=(load, rest, until), daemon=True)
                   for load, rest in loads.items()]
        for thread in threads:
            thread.start()
        return threads

    def kill_managers(self, loads: Loads) -> None:
        """A new command is refused while the manager is away, so a job has started by each kill."""
        for _ in range(MANAGER_KILLS):
            threads = self.start({loads.tasks: 0}, SAMPLE_SECONDS)
            wait_for(lambda: "busyCpus" in loads.home.call("Monitoring/GetStatus"), "a task")
            self.rounds["kill_manager"] += 1 + loads.kill_manager()
            threads[0].join()


def sample(watched: dict[str, Daemon], threads: list[threading.Thread]
           ) -> dict[str, list[tuple[int, int]]]:
    samples: dict[str, list[tuple[int, int]]] = {name: [] for name in watched}
    while any(thread.is_alive() for thread in threads):
        for name, process in watched.items():
            samples[name].append((process.memory_bytes("RssAnon"), process.open_files()))
        time.sleep(SAMPLE_SECONDS)
    return samples


def report(name: str, samples: list[tuple[int, int]]) -> bool:
    """Prints its row, and returns whether it is flat."""
    size = max(len(samples) // 4, 1)
    quarters = [samples[start:start + size] or samples for start in range(0, 4 * size, size)]
    memory = [statistics.median(used for used, _ in quarter) for quarter in quarters]
    descriptors = [min(count for _, count in quarter) for quarter in quarters]
    is_flat = (memory[3] - memory[2] <= max(MOST_GROWTH * memory[2], MOST_GROWTH_BYTES)
               and descriptors[3] - descriptors[2] <= MOST_MORE_DESCRIPTORS)
    print(f"| {name} | {', '.join(f'{used / MIB:.1f}' for used in memory)} | "
          f"{', '.join(map(str, descriptors))} | {'yes' if is_flat else '**no**'} |")
    return is_flat


def soak(home: Home, seconds: float, cleanup: ExitStack) -> None:
    def recorded(name: str) -> Daemon:
        return Daemon(int((home.directory / f"{name}.pid").read_text()), "")

    cleanup.callback(run, home.hydractl("down"))
    run(home.hydractl("up", "--nodes", 2, "--cpus", 2))
    run(home.hydractl("settings", "--lease", "2s", "--retention", "2m"))
    relay = Relay(json.loads(run(home.hydractl("status", "--json")))["address"])
    roamer = cleanup.enter_context(daemon(home.command(
        "node/hydra-node", "--token-file", home.node_token(), "--manager", relay.address, "--name",
        "roamer", "--cpus", 2), ""))
    echo = cleanup.enter_context(daemon(home.command("bench/rpc_echo", "server", 0), "listening "))
    user_token = home.directory / "user.token"
    user_token.write_text(run(home.hydractl("token", "--role", "user", "--name", "ada")))
    loads = Loads(home, relay, echo.announcement.rpartition(":")[2], user_token)

    whole = Soak()
    whole.kill_managers(loads)
    wait_for(lambda: home.nodes_up() == 3, "the nodes")
    threads = whole.start({loads.tasks: 1, loads.sandboxed_tasks: 3, loads.files: 2, loads.gang: 3,
                           loads.cancelled_job: 3, loads.exec_and_copy: 2, loads.http_calls: 1,
                           loads.echo_calls: 3, loads.cut_link: 7, loads.kill_node: 20}, seconds)
    samples = sample({"The manager": recorded("manager"), "A node": recorded("node1"),
                      "A node whose link is cut": roamer, "An RPC server": echo}, threads)
    print("| Process | RssAnon, MiB | Descriptors | Flat |\n|---|---|---|---|")
    growing = [name for name, found in samples.items() if not report(name, found)]
    print(f"\n{whole.result_count:,} results were checked. Rounds:",
          ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in whole.rounds.items()))
    if whole.failures or growing:
        raise Failure("; ".join(whole.failures + [f"{name} grows" for name in growing]))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="bench/soak", description="Keeps a throw-away cluster busy while its nodes and "
        "clients are killed and cut off. It fails if a result is lost or wrong, or if a daemon's "
        "memory or descriptors keep growing. With HYDRA_BIN set, it builds nothing.")
    parser.add_argument("--minutes", type=float, default=20, help="(default: 20)")
    minutes = parser.parse_args().minutes
    if not 0 < minutes <= MOST_MINUTES:
        parser.error(f"--minutes must be above 0, and at most {MOST_MINUTES}")
    with tempfile.TemporaryDirectory(prefix="hydra-soak-") as scratch, ExitStack() as cleanup:
        soak(Home(Path(os.environ["HYDRA_BIN"]).resolve(), Path(scratch)), 60 * minutes, cleanup)


if __name__ == "__main__":
    run_program("bench/soak", main)
