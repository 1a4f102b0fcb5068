"""Memory limits, by cgroup and by polling. Each node runs in a cgroup that its test made."""

import csv
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from clusters import NODE, hydractl, listing, local_cluster
from processes import wait_until_gone
from support import program, stop, wait_for, wait_for_lines

MIB = 1 << 20
PYTHON = [sys.executable, "-S", "-c"]
MESSAGE = "passed its memory limit of 100M"


def own_cgroup():
    """Its directory, and whether it is of version 1."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in groups:
        return Path("/sys/fs/cgroup/memory" + groups["memory"]), True
    return Path("/sys/fs/cgroup" + groups[""]), False


class LimitedNode:
    def __init__(self, cluster, spawn, cgroup, how):
        self.cgroup = cgroup
        token, _ = cluster.token_file("node")
        with (cluster.home / "limited.log").open("w") as log:
            self.process = spawn(
                ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroup, program(NODE),
                 "--name", "limited", "--token-file", token, "--cpus", "2", "--memory-limits", how],
                stderr=log)
        cluster.wait_for_state("limited", "UP")
        self.method = cluster.nodes()["limited"]["report"]["memoryLimits"]

    def task_cgroups(self):
        return [each for each in self.cgroup.glob("hydra-*") if each.name != "hydra-node"]


@pytest.fixture
def cgroup():
    made = Path(tempfile.mkdtemp(prefix="test-", dir=own_cgroup()[0]))
    yield made
    wait_for(lambda: not any(map(Path.read_text, made.rglob("cgroup.procs"))), "it to be empty")
    for directory, _, _ in os.walk(made, topdown=False):
        os.rmdir(directory)


@pytest.fixture(params=["auto", "polling"])
def node(request, cgroup, spawn):
    with local_cluster("--nodes", 0) as cluster:
        started = LimitedNode(cluster, spawn, cgroup, request.param)
        if request.param == "auto" and own_cgroup()[1]:
            assert started.method == "CGROUP_V1" and "by cgroup v1" in cluster.log("limited")
        elif request.param == "auto" and (cgroup / "memory.max").exists():
            assert started.method == "CGROUP_V2" and "by cgroup v2" in cluster.log("limited")
        else:
            assert started.method == "POLLING" and "by polling" in cluster.log("limited")
        yield started
        stop(started.process)
        assert not started.task_cgroups()


def run_python(code, *flags, expect=0):
    return hydractl("submit", "--wait", *flags, "--", *PYTHON, code, expect=expect)


def peak_of_last_job(directory):
    hydractl("job", "fetch", "last", directory, expect=None)
    with (directory / "index.csv").open(newline="") as index:
        return int(next(csv.DictReader(index))["peak_memory_bytes"])


def test_the_limit_is_on_the_whole_tree(node, tmp_path):
    """No process is over it alone. Each leaves the session and is orphaned, and none would end."""
    pids = tmp_path / "pids"
    run_python(f"""
import os, time
print(os.getpid(), file=open("{pids}", "a"), flush=True)
for _ in range(3):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            print(os.getpid(), file=open("{pids}", "a"), flush=True)
            held = b"x" * {45 * MIB}
            time.sleep(600)
        os._exit(0)
time.sleep(600)""", "--mem", "100M", expect=1)
    wait_until_gone(pids.read_text().split())
    assert MESSAGE in hydractl("job", "info", "--failed").stdout
    outcome = listing("job", "info", "--failed")["results"][0]["outcome"]
    assert outcome["kind"] == "OUT_OF_MEMORY" and int(outcome["peakMemoryBytes"]) >= 100 * MIB

    # The same slot then runs a task with no limit.
    run_python(f"held = b'x' * {150 * MIB}")
    assert 150 * MIB < peak_of_last_job(tmp_path / "results") < 200 * MIB


def test_reserved_shared_and_cached_memory_do_not_count_against_it(node, tmp_path):
    """It reserves 8 GiB, reads a file of 200 MiB, and shares 60 MiB with three children."""
    sparse = tmp_path / "sparse"
    with sparse.open("wb") as file:
        file.truncate(200 * MIB)
    run_python(f"""
import mmap, os, subprocess, time
reserved = mmap.mmap(-1, 8 << 30, mmap.MAP_PRIVATE, prot=0)
with open("{sparse}", "rb") as file:
    while file.read(1 << 20):
        pass
held = b"x" * {60 * MIB}
for _ in range(3):
    if os.fork() == 0:
        time.sleep(600)
for _ in range(300):
    subprocess.run("true")
time.sleep(0.2)""", "--mem", "100M")
    assert peak_of_last_job(tmp_path / "results") > 60 * MIB


def test_no_cgroup_outlives_a_killed_supervisor_or_a_tiny_limit(node, tmp_path):
    pids = tmp_path / "pids"
    hydractl("submit", "--mem", "100M", "--shell", f"echo $PPID >{pids}; exec sleep 600")
    supervisor = int(wait_for_lines(pids, 1)[0])
    assert len(node.task_cgroups()) == (node.method != "POLLING")
    os.kill(supervisor, signal.SIGKILL)
    hydractl("job", "wait", expect=1)
    assert not node.task_cgroups()

    run_python(f"import time; held = b'x' * {20 * MIB}; time.sleep(600)", "--mem", "1B", expect=1)
    assert "passed its memory limit of 1B" in hydractl("job", "info", "--failed").stdout
