"""MPI programs and clusters for tests."""

import functools
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from clusters import NODE, Cluster, hydractl, is_running
from machines import Machine
from support import CHECKOUT, run

SAMPLES = CHECKOUT / "samples/mpi"
PROGRAMS = CHECKOUT / "tests/system/programs"
MPICC = ["mpicc", "-g", "-O0"]

_built = tempfile.TemporaryDirectory(prefix="hydra-mpi-")


def source_of(name):
    """NAME.c, among the samples or the tests' programs."""
    sample = SAMPLES / f"{name}.c"
    return sample if sample.exists() else PROGRAMS / f"{name}.c"


@functools.cache
def build(name):
    """The program's path. It is built once, with debug information."""
    built = Path(_built.name, name)
    run([*MPICC, "-o", built, source_of(name)])
    return built


def make_unit(directory, *names):
    """A new unit in `directory`, in which each node builds these programs. Run them as ./NAME."""
    unit = Path(tempfile.mkdtemp(dir=directory))
    for file in (SAMPLES / "deploy.sh", *map(source_of, names)):
        shutil.copy(file, unit)
    return unit


def start_hosts(network, directory, *node_flags):
    """Three machines: a manager, and then the nodes alpha and beta, which have two CPUs each.

    The hosts share this machine's memory, which UCX would find, so it is told to use TCP.
    """
    head, *nodes = (Machine(network, name, directory, avahi=False)
                    for name in ("head", "alpha", "beta"))
    head.start_manager()
    token = head.issue_token()
    for node in nodes:
        node.environment.update(UCX_TLS="tcp,self", UCX_NET_DEVICES="eth0")
        node.start(NODE, "--token-file", token, "--cpus", "2", *node_flags)
    head.wait_for_nodes(len(nodes))
    return head, *nodes


def descendants(pid):
    """The names of the live processes beneath one, by their ids."""
    found = {}
    try:
        children = [int(child) for thread in os.listdir(f"/proc/{pid}/task")
                    for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return found
    for child in filter(is_running, children):
        try:
            found[child] = Path(f"/proc/{child}/comm").read_text().strip()
        except (FileNotFoundError, ProcessLookupError):
            continue
        found.update(descendants(child))
    return found


@contextmanager
def shared_cluster(tmp_path_factory, *flags):
    """For a fixture that several tests use. Each must set HYDRA_HOME to the home that it gives."""
    home = tmp_path_factory.mktemp("shared") / "home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYDRA_HOME", str(home))
        patch.setenv("OCL_ICD_VENDORS", str(tmp_path_factory.mktemp("no-drivers")))
        started = Cluster()
        try:
            hydractl("up", *flags)
            yield home
        finally:
            patch.setenv("HYDRA_HOME", str(home))
            started.close()
