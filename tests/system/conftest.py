"""Fixtures for the system tests."""

import os
import re
import resource
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from browsers import Browser
from clusters import hydractl, local_cluster
from guest_hosts import SIZE
from hosts import Network, take_own_loopback
from images import cached_image
from labs import Lab
from machines import Machine
from slurm import Slurm
from support import CHECKOUT, run, stop

BUILD_SECONDS = 1800
NO_DRIVERS = tempfile.TemporaryDirectory(prefix="hydra-no-drivers-")


def pytest_collection_modifyitems(items):
    """Files run side by side, so one of these would leave the other workers idle at the end."""
    items.sort(key=lambda item: not re.search("guest|virtual|pools|portal", item.path.name))


def isolate(patch, directory):
    """Keeps away the user's own cluster and credentials, and PoCL, which is slow to load."""
    patch.setenv("HYDRA_HOME", str(directory / "home"))
    patch.delenv("HYDRA_MANAGER", raising=False)
    patch.delenv("HYDRA_TOKEN", raising=False)
    patch.setenv("OCL_ICD_VENDORS", NO_DRIVERS.name)


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)


@pytest.fixture(scope="session", autouse=True)
def own_ports(request):
    """Otherwise a worker could take the port of a manager that another worker is restarting."""
    if "PYTEST_XDIST_WORKER" in os.environ and os.geteuid() == 0:
        # Bazel and apt need the network that this process has now.
        request.getfixturevalue("prefix")
        with suppress(subprocess.SubprocessError):  # the tests that need it will say why
            cached_image()
        take_own_loopback()


@pytest.fixture(scope="session", autouse=True)
def no_core_files():
    """Some tasks crash on purpose, in the checkout."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.fixture(scope="session", autouse=True)
def heeded_signals():
    """Under nohup or a script's `&` some are ignored. Children inherit that, but not a handler."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def mpi_on_loopback():
    """MPICH would otherwise listen on every interface of this machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UCX_NET_DEVICES", "lo")
        yield


@pytest.fixture
def pocl(private_state, tmp_path_factory, monkeypatch):
    """Nodes that start after this have one OpenCL device, or those that POCL_DEVICES lists."""
    monkeypatch.setenv("OCL_ICD_VENDORS", "pocl.icd")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "pocl-cache"))


@pytest.fixture
def spawn():
    """Starts processes as subprocess.Popen does, and ends them after the test."""
    started = []

    def start(argv, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen(argv, **options))
        return started[-1]

    yield start
    for process in reversed(started):
        stop(process)


@pytest.fixture
def cluster():
    """A manager and three nodes of one CPU each, on loopback."""
    with local_cluster("--nodes", 3, "--cpus", 1) as started:
        yield started


@pytest.fixture(scope="module")
def share_cluster(tmp_path_factory):
    """Starts a cluster for a whole file. Each test must set HYDRA_HOME to its `home`."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as started:
        def start(*flags):
            isolate(patch, tmp_path_factory.mktemp("shared"))
            return started.enter_context(local_cluster(*flags))

        yield start


@pytest.fixture(scope="session")
def image():
    return cached_image()


@pytest.fixture
def hosts(image):
    """Two nodes of two CPUs that emulate their guests, and the image `small`."""
    with local_cluster(*SIZE, node_ini="kvm = off\n") as started:
        hydractl("image", "add", "small", image)
        yield started


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def blank_browser(chromium):
    """An error in its console fails the test."""
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.take_errors() == []


@pytest.fixture
def browser(cluster, blank_browser):
    """Logged in as the administrator."""
    blank_browser.log_in()
    return blank_browser


@pytest.fixture
def lab(spawn, tmp_path):
    return Lab(spawn, tmp_path)


@pytest.fixture
def add_machine(tmp_path):
    """Adds hosts to a network of the test's own."""
    with Network() as network:
        yield lambda name, **options: Machine(network, name, tmp_path, **options)


@pytest.fixture
def slurm():
    """Real Slurm with two nodes of two CPUs, beside a manager that has no node."""
    with Slurm() as site:
        site.start_manager()
        yield site


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """tools/test installs beforehand, so that Bazel does not run under sudo."""
    if "HYDRA_PREFIX" in os.environ:
        return Path(os.environ["HYDRA_PREFIX"])
    directory = tmp_path_factory.mktemp("prefix")
    run([CHECKOUT / "tools/install", directory], timeout=BUILD_SECONDS)
    return directory
