"""MPI samples under the debugger, and the processes that a run must not leave behind."""

import os

import pytest

from clusters import local_cluster
from mpi import SAMPLES
from processes import descendants


def lines_of(sample, text):
    lines = (SAMPLES / sample).read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if text in line]


def line_of(sample, text):
    [number] = lines_of(sample, text)
    return number


@pytest.fixture(name="cluster")
def two_nodes():
    """Two nodes of two CPUs each."""
    with local_cluster("--nodes", 2, "--cpus", 2) as started:
        yield started


def run_processes(cluster):
    """The ranks and gdbs on the cluster's nodes: their names, by their ids."""
    every = {**descendants(cluster.pid("node1")), **descendants(cluster.pid("node2"))}
    return {pid: name for pid, name in every.items() if name in ("gdb", "program")}


def namespace_of(pid, kind):
    return os.readlink(f"/proc/{pid}/ns/{kind}")
