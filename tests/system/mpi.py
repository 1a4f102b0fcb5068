"""MPI programs and clusters for tests."""

import functools
import shutil
import tempfile
from pathlib import Path

from clusters import NODE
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
        node.host.run("mount -t sysfs sysfs /sys".split())  # where UCX looks for eth0
        node.environment.update(UCX_TLS="tcp,self", UCX_NET_DEVICES="eth0")
        node.start(NODE, "--token-file", token, "--cpus", "2", *node_flags)
    head.wait_for_nodes(len(nodes))
    return head, *nodes
