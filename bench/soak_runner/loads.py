"""What the soak does again and again. Each function does it once, and checks what came back."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..cluster_runner.cluster import Home
from ..runner.processes import Command, Failure
from .relay import Relay

PATIENCE_SECONDS = 300
TASKS = 20
RANKS = 2
FILE_BYTES = 300_000

# Killing nodes on purpose must not look like a task that kills them.
HARDY = ("--max-node-losses", 100)


def _run(command: Command, text: str = "") -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, input=text, capture_output=True, text=True,
                            timeout=PATIENCE_SECONDS)
    if result.returncode != 0:
        raise Failure(f"{' '.join(words[6:])}: {result.stderr.strip()}")
    return result.stdout


def _expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise Failure(f"{what} gave {str(found)[:200]!r}, and not {str(wanted)[:200]!r}")


def _start_and_kill(command: Command, seconds: float) -> None:
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        time.sleep(seconds)
        process.kill()


@dataclass
class Loads:
    """Those that run tasks return how many results they checked."""

    home: Home
    relay: Relay
    echo_port: str
    user_token: Path
    _rounds: Iterator[int] = field(default_factory=itertools.count)

    def _hydractl(self, *words: object, text: str = "") -> str:
        return _run(self.home.hydractl(*words), text)

    def _map(self, *flags: object) -> int:
        number = next(self._rounds)
        lines = "".join(f"{number}.{task}\n" for task in range(TASKS))
        printed = self._hydractl(*flags, "map", "-k", *HARDY, "--shell", "sleep 0.2; echo {}",
                                 text=lines)
        _expect(printed, lines, "map")
        return TASKS

    def tasks(self) -> int:
        return self._map()

    def sandboxed_tasks(self) -> int:
        return self._map("--token-file", self.user_token)

    def files(self) -> int:
        data = os.urandom(FILE_BYTES)
        with tempfile.TemporaryDirectory(dir=self.home.directory) as directory:
            unit, results = Path(directory, "unit"), Path(directory, "results")
            unit.mkdir()
            (unit / "data").write_bytes(data)
            job = self._hydractl("submit", "--wait", "--array", "1-3", "--unit", unit, "--output",
                                 "copy", *HARDY, "--shell", "cp data copy # {}").strip()
            self._hydractl("job", "fetch", job, results)
            copies = [file.read_bytes() == data for file in results.glob("*/copy")]
        _expect(copies, [True] * 3, "job fetch")
        return len(copies)

    def gang(self) -> int:
        job = self._hydractl("submit", "--mpi", RANKS, *HARDY, "--shell", "echo $PMI_RANK").strip()
        self._hydractl("job", "wait", job)
        _expect(self._hydractl("job", "cat", job), "0: 0\n1: 1\n", "an MPI job")
        return RANKS

    def cancelled_job(self) -> int:
        job = self._hydractl("submit", *HARDY, "--", "sleep", "600").strip()
        _start_and_kill(self.home.hydractl("job", "cat", "--follow", job), 0.5)
        self._hydractl("job", "cancel", job)
        return 0

    def exec_and_copy(self) -> int:
        _expect(self._hydractl("exec", "-w", "node1", "--", "echo", "a"), "node1: a\n", "exec")
        _start_and_kill(self.home.hydractl("exec", "-w", "node1", "--", "sleep", "600"), 0.3)
        with tempfile.TemporaryDirectory(dir=self.home.directory) as directory:
            source = shutil.copy("/bin/sh", directory)
            self._hydractl("cp", source, f"node1:{directory}/copy")
            _expect(Path(directory, "copy").read_bytes(), Path(source).read_bytes(), "cp")
        return 0

    def http_calls(self) -> int:
        address = json.loads(self._hydractl("status", "--json"))["httpAddress"]
        headers = {"Authorization": f"Bearer {self.user_token.read_text().strip()}",
                   "Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for method in "Monitoring/ListNodes", "Computation/ListJobs", "Monitoring/GetStatus":
            request = urllib.request.Request(f"http://{address}/hydra.v1.{method}", b"{}", headers)
            with direct.open(request, timeout=PATIENCE_SECONDS) as answer:
                _expect(type(json.load(answer)), dict, method)
        return 0

    def echo_calls(self) -> int:
        """The client checks each reply. The second is killed with large calls in flight."""
        _run(self.home.command("bench/rpc_echo", "client", self.echo_port, 100, 16, 0.1))
        _start_and_kill(self.home.command("bench/rpc_echo", "client", self.echo_port, 500_000, 4,
                                          10), 0.1)
        return 0

    def cut_link(self) -> int:
        self.relay.cut()
        return 0

    def _kill(self, name: str) -> int:
        process = int((self.home.directory / f"{name}.pid").read_text())
        os.kill(process, signal.SIGKILL)
        time.sleep(1)
        self._hydractl("up")
        return 0

    def kill_node(self) -> int:
        return self._kill("node2")

    def kill_manager(self) -> int:
        return self._kill("manager")
