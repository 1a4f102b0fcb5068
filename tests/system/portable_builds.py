"""What tools/portable builds, on systems unlike the one that built it. See tools/test-portable."""

import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

import mpi
from clusters import Cluster, hydractl, listing
from images import cached_image
from support import CHECKOUT, program, run, stop, wait_for
from trees import make_tree

UNPACKED = Path(os.environ["HYDRA_UNPACKED"])
PORTABLE = Path(os.environ["HYDRA_PORTABLE"])
SYSROOT = Path(os.environ["HYDRA_SYSROOT"])
ARM64_BIN = Path(os.environ["HYDRA_ARM64_BIN"])
QEMU = UNPACKED / "portable-qemu/usr/bin/qemu-aarch64"
ARM64_CC = ["aarch64-linux-gnu-gcc", "-g"]

# The mount fails before Linux 6.7, where a user namespace has no table of formats of its own.
ARM64_FORMAT = rf":arm64:M:18:\xb7\x00::{QEMU}:FP"
EMULATING = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
             'mount -t binfmt_misc none "$1"; printf %s "$2" >"$1/register"; shift 2; exec "$@"',
             "sh", "/proc/sys/fs/binfmt_misc", ARM64_FORMAT]

SYSTEMS = ["bare", "old", "arm64"]
GUEST_SECONDS = 300


class System:
    """A root of unpacked packages with the two programs: "bare" has no library at all."""

    def __init__(self, name, directory):
        self.name = name
        self.root = directory / name
        shutil.copytree(UNPACKED / f"portable-{name}", self.root, symlinks=True)
        shutil.copytree(PORTABLE / ("arm64" if name == "arm64" else "amd64"), self.root / "opt")
        make_tree(self.root, {"etc/hosts": "127.0.0.1 head\n",
                              "etc/nsswitch.conf": "hosts: files\n"})
        (self.root / "tmp").mkdir(exist_ok=True)
        run(self.enter("/bin/busybox", "--install", "-s", "/bin"))

    def enter(self, *words):
        return [*(EMULATING if self.name == "arm64" else []), "bwrap", "--unshare-pid",
                "--die-with-parent", "--cap-add", "ALL", "--bind", self.root, "/", "--dev", "/dev",
                "--proc", "/proc", "--ro-bind", "/sys", "/sys", "--chdir", "/", "--clearenv",
                "--setenv", "PATH", "/opt:/usr/bin:/bin", "--setenv", "HYDRA_HOME", "/state",
                "--setenv", "UCX_NET_DEVICES", "lo", "--setenv", "UCX_TLS", "tcp,self", *words]

    def join(self, cluster):
        self.manager = ["--manager", "head:" + listing("status")["address"].rsplit(":", 1)[1]]
        for role in "node", "admin":
            shutil.copy(cluster.token_file(role)[0], self.root / f"{role}.token")
        node = self.enter("hydra-node", "--name", self.name, "--cpus", "2", "--label", self.name,
                          "--token-file", "/node.token", *self.manager)
        with (cluster.home / f"{self.name}.log").open("w") as log:
            return subprocess.Popen(node, stdin=subprocess.DEVNULL, stderr=log)

    def hydractl(self, *words, **options):
        return run(self.enter("hydractl", "--token-file", "/admin.token", *self.manager, *words),
                   **options)


@pytest.fixture(scope="module")
def mixed_cluster(tmp_path_factory):
    """An ordinary manager and node1, and a portable node on each system."""
    directory = tmp_path_factory.mktemp("portable")
    systems = {name: System(name, directory) for name in SYSTEMS}
    nodes = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYDRA_HOME", str(directory / "home"))
        patch.setenv("UCX_TLS", "tcp,self")
        cluster = Cluster()
        try:
            hydractl("up", "--nodes", 1, "--cpus", 2)
            nodes.extend(system.join(cluster) for system in systems.values())
            for name in systems:
                cluster.wait_for_state(name, "UP")
            yield cluster, systems
        finally:
            for node in nodes:
                stop(node)
            patch.setenv("HYDRA_HOME", str(cluster.home))
            cluster.close()


@pytest.fixture
def systems(mixed_cluster, monkeypatch):
    cluster, systems = mixed_cluster
    monkeypatch.setenv("HYDRA_HOME", str(cluster.home))
    return systems


@pytest.fixture(params=SYSTEMS)
def system(request, systems):
    return systems[request.param]


def ranks(label, count, *command):
    """Runs a recorded MPI job, and returns its id."""
    job = hydractl("submit", "--mpi", count, "--record-messages", "--label", label, "--",
                   *command).stdout.split()[0]
    waited = hydractl("job", "wait", job, expect=None)
    assert waited.returncode == 0, (waited, hydractl("job", "cat", job, expect=None))
    return job


# ---- Every system ----

def test_a_node_builds_a_unit_runs_tasks_and_returns_files(system, tmp_path):
    data = os.urandom(1 << 20) + bytes(range(256))
    unit = make_tree(tmp_path / "unit", {"deploy.sh": "#!/bin/sh\ncp données built\n",
                                         "données": data})
    (unit / "deploy.sh").chmod(0o755)
    job = hydractl("submit", "--array", "1-4", "--label", system.name, "--unit", unit, "--output",
                   "out", "--wait", "--shell", 'cp "$HYDRA_UNIT/built" out').stdout.split()[0]
    hydractl("job", "fetch", job, tmp_path / "results")
    assert [file.read_bytes() for file in (tmp_path / "results").rglob("out")] == [data] * 4


def test_hydractl_finds_the_manager_by_name_and_agrees_with_an_ordinary_one(system):
    words = ["exec", "-w", "node1", "--", "echo", "Zoë ✓"]
    assert system.hydractl(*words).stdout == hydractl(*words).stdout != ""
    assert system.hydractl("--version").stdout == hydractl("--version").stdout


@pytest.mark.parametrize("form", ["zip", "tar.gz", "tar.bz2", "tar.xz"])
def test_hydractl_unpacks_each_kind_of_archive(system, form):
    file = system.root / f"unit.{form}"
    greeting = make_tree(system.root / "tmp", {"greeting": f"{form} {system.name}"}) / "greeting"
    if form == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(greeting, "grüße")
    else:
        with tarfile.open(file, "w:" + form.removeprefix("tar.")) as archive:
            archive.add(greeting, "grüße")
    shown = system.hydractl("map", "--array", "1", "--label", system.name, "--unit", file.name,
                            "--", "sh", "-c", 'cat "$HYDRA_UNIT/grüße"')
    assert shown.stdout.strip() == greeting.read_text()


def test_a_node_measures_its_machine(system):
    own, ordinary = (listing("node", "info", name)["report"] for name in (system.name, "node1"))
    assert own["architecture"] == ("aarch64" if system.name == "arm64" else "x86_64")
    assert own["memory"]["totalBytes"] == ordinary["memory"]["totalBytes"]
    assert own["cpu"].get("cacheBytes") == ordinary["cpu"].get("cacheBytes")
    assert own["cpu"]["flops"] > 0


# ---- Another C library ----

def test_the_systems_own_libraries_are_never_loaded(tmp_path):
    trap = tmp_path / "trap.c"
    trap.write_text("#include <unistd.h>\n"
                    "__attribute__((constructor)) static void spring(void) { _exit(99); }\n")
    system = System("old", tmp_path)
    libraries = system.root / "usr/lib/x86_64-linux-gnu"
    run(["cc", "-shared", "-fPIC", "-o", libraries / "libnss_trap.so.2", trap])
    shutil.copy(libraries / "libnss_trap.so.2", libraries / "libOpenCL.so.1")
    make_tree(system.root, {"etc/nsswitch.conf": "hosts: trap files\n"})
    run(system.enter("nc", "head", "1"), expect=99)
    failed = run(system.enter("hydractl", "list", "head:1"), expect=1)
    assert "refused" in failed.stderr
    assert run(system.enter("hydra-node", "--helper", "opencl")).stdout == ""


def test_ranks_on_an_older_c_library_accept_the_preloaded_libraries(systems):
    assert (systems["old"].root / "lib/x86_64-linux-gnu/libc-2.31.so").exists()
    job = ranks("old", 2, "grep", "-c", "r-xp.*memfd:", "/proc/self/maps")
    assert sorted(hydractl("job", "cat", job).stdout.splitlines()) == ["0: 2", "1: 2"]


# ---- Copies of the node ----

@pytest.fixture
def lone_node(lab):
    """A portable node on this machine, which has bubblewrap and QEMU."""
    lab.spawn([PORTABLE / "amd64/hydra-node", "--name", "lone", "--cpus", "2", "--kvm", "off",
               "--token-file", lab.token])
    lab.wait_for_state("lone", "UP")
    return lab


def test_a_users_ranks_run_in_a_sandbox(lone_node):
    job = hydractl("--token-file", lone_node.token_file("user")[0], "submit", "--mpi", 2, "--wait",
                   "--", "pwd").stdout.split()[0]
    assert hydractl("job", "cat", job).stdout.count("/hydra/task") == 2


def test_a_guest_runs_a_copy_of_the_node(lone_node):
    hydractl("image", "add", "small", cached_image())
    hydractl("vcluster", "create", "lab", "--nodes", 1, "--image", "small", "--wait",
             timeout=GUEST_SECONDS)
    shown = hydractl("map", "--array", 1, "--label", "vcluster=lab", "--", "uname", "-r")
    assert shown.stdout.strip() not in ("", os.uname().release)


# ---- arm64 ----

def test_exec_reaches_both_architectures_and_a_job_may_choose_one(systems):
    shown = hydractl("exec", "-a", "--", "uname", "-m").stdout.splitlines()
    assert sorted(line.split()[-1] for line in shown) == ["aarch64"] + ["x86_64"] * 3
    for name, machine in ("arm64", "aarch64"), ("amd64", "x86_64"):
        shown = hydractl("map", "--array", "1-4", "--arch", name, "--", "uname", "-m")
        assert shown.stdout.split() == [machine] * 4


def test_an_arm64_mpi_program_runs_and_is_recorded(systems):
    root = systems["arm64"].root
    run([*ARM64_CC, *run(["pkg-config", "--cflags-only-I", "mpich"]).stdout.split(), "-o",
         root / "opt/ring", mpi.source_of("ring"), "-Wl,--allow-shlib-undefined",
         root / "usr/lib/aarch64-linux-gnu/libmpich.so.12"])
    job = ranks("arm64", 2, "ring")
    assert "the token came back" in hydractl("job", "cat", job).stdout
    assert [[(int(flow["count"]), int(flow["sizeBytes"])) for flow in rank["flows"]]
            for rank in listing("job", "messages", job)["ranks"]] == [[(1, 4)], [(1, 4)]]


def test_a_client_built_against_the_cross_compiled_library_calls_a_server(spawn, tmp_path):
    greeter = CHECKOUT / "samples/greeter"
    stubs = ARM64_BIN / "samples/greeter/greeter_proto_generated"
    run([*ARM64_CC, f"--sysroot={SYSROOT}", f"-I{CHECKOUT}/rpc/include", f"-I{stubs}", "-o",
         tmp_path / "client", greeter / "client.c", *stubs.rglob("*.c"),
         ARM64_BIN / "tools/libhydra-rpc.so.0", "-lprotobuf-c"])
    spawn([program("samples/greeter/server"), f"unix:{tmp_path}/socket"])
    wait_for((tmp_path / "socket").exists, "the server")
    for client in tmp_path / "client", ARM64_BIN / "samples/greeter/client":
        called = run([QEMU, "-L", SYSROOT, "-E", f"LD_LIBRARY_PATH={ARM64_BIN}/tools", client,
                      f"unix:{tmp_path}/socket", "Zoë"])
        assert called.stdout == "Hello, Zoë!\n"
