"""What users' tasks can and cannot do, on a node that is root and on one that is not."""

import os
import shutil
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import mpi
from clusters import HYDRACTL, MANAGER, NODE, Cluster, call, hydractl, listing, wait_for_manager
from support import DEADLINE_SECONDS, program, run, stop, wait_for
from trees import make_tree

ACCOUNTS = {"root": 0, "unprivileged": 60123}
NOBODY = 65534
PROBE = "tests/system/programs/skeleton_probe"
SHOW_DEVICES = "tests/system/programs/show_devices"
PYTHON = ["/usr/bin/python3", "-S", "-c"]
MIB = 1 << 20


class Site(Cluster):
    """A manager, two users, and a node whose state and token lie in `data`."""

    def __init__(self, spawn, directory, account):
        super().__init__()
        self.spawn, self.directory, self.account = spawn, directory, account
        self.data = directory / "data"
        self.state = self.data / "lab/state"
        self.node = None
        self.start_manager("127.0.0.1:0")
        self.ada, self.bob = (self.add_user(name) for name in ("ada", "bob"))
        make_tree(self.data, {"genome": "acgt\n", "lab/node.token": hydractl("token").stdout})
        shutil.copy(program(NODE), directory)
        run(["chown", "-R", str(account), directory])
        for shared in directory, self.data, self.data / "lab":
            shared.chmod(0o777)

    def start_manager(self, address):
        self.manager = self.spawn([program(MANAGER), "--listen", address])
        wait_for_manager()

    def add_user(self, name):
        file = self.directory / f"{name}.token"
        file.write_text(hydractl("token", "--role", "user", "--name", name).stdout)
        return ["--token-file", file]

    def start_node(self, *flags, **variables):
        with (self.home / "node1.log").open("w") as log:
            self.node = self.spawn(
                [self.directory / "hydra-node", "--name", "node1", "--cpus", "2", "--token-file",
                 self.data / "lab/node.token", *flags],
                env={**os.environ, "HYDRA_HOME": str(self.state), "SITE_SECRET": "hunter2",
                     "HYDRA_PREFIX": "", **variables},
                user=self.account, group=self.account, extra_groups=[], cwd="/", stderr=log)
        self.wait_for_state("node1", "UP")
        assert "PATH" in variables or "in a sandbox" in self.log("node1"), self.log("node1")
        return self

    def stop_node(self):
        assert stop(self.node) == 0, self.log("node1")

    def key(self):
        """The file that holds the node's key."""
        file, = (each for each in (self.state / "nodes/node1").iterdir()
                 if each.is_file() and "PRIVATE KEY" in each.read_text())
        return file

    def task(self, *words, user=None, **options):
        return hydractl(*(user or self.ada), "map", "--array", "1", *words, **options)

    def shell(self, script, *flags, **options):
        return self.task(*flags, "--", "sh", "-c", script, **options)

    def unit(self, files, *programs):
        unit = make_tree(Path(tempfile.mkdtemp(dir=self.directory)), files)
        for each in programs:
            shutil.copy(program(each), unit)
        return ["--unit", unit]

    def fetch(self):
        """Fetches ada's last job into a new directory."""
        fetched = Path(tempfile.mkdtemp(dir=self.directory))
        hydractl(*self.ada, "job", "fetch", "last", fetched, expect=None)
        return fetched

    def assert_key_is_not_fetched(self):
        for folder, _, names in os.walk(self.fetch()):
            for file in (Path(folder, name) for name in names):
                assert file.is_symlink() or "PRIVATE KEY" not in file.read_text(), file


@pytest.fixture
def make_site(spawn):
    """Outside pytest's own directory, which only root may enter."""
    with tempfile.TemporaryDirectory(prefix="hydra-sandbox-") as directory:
        made = []

        def make(account="unprivileged"):
            made.append(Site(spawn, Path(directory).resolve(), ACCOUNTS[account]))
            return made[0]

        yield make
        if made and made[0].node:
            made[0].stop_node()


@pytest.fixture(params=ACCOUNTS)
def site(request, make_site):
    return make_site(request.param).start_node()


# ---- What it sees ----

def test_a_task_has_only_its_own_things(site):
    script = """
        id -u; pwd; echo $(ls /hydra /dev/shm /tmp); echo /proc/[0-9]*; ls /proc/self/fd | wc -l
        grep -hE '^Cap(Inh|Prm|Eff|Bnd|Amb)' /proc/self/status /proc/1/status | cut -f2 | sort -u
        echo $(env | grep -cE 'SITE_SECRET|HYDRA_HOME|SOCKET') $HYDRA_NODE $GIVEN
        readlink /proc/self/ns/ipc
        for place in /usr /etc / /tmp /dev/shm .; do touch $place/x 2>&- && echo $place; done
        ls -d /etc/shadow /home /root /run /var 2>&-; echo reopened >/dev/stderr"""
    result = site.shell(script, "--env", "GIVEN=yes")
    *lines, ipc, temporary, shared_memory, own = result.stdout.splitlines()
    assert lines == [str(site.account or NOBODY), "/hydra/task",
                     "/dev/shm: /hydra: task /tmp:", "/proc/1 /proc/2", "4", "0" * 16,
                     "0 node1 yes"]
    assert ipc != os.readlink("/proc/self/ns/ipc")
    assert [temporary, shared_memory, own] == ["/tmp", "/dev/shm", "."]
    assert "reopened" in result.stderr
    assert site.shell("ls -A . /tmp /dev/shm | grep -c x", expect=1).stdout == "0\n"
    assert hydractl("map", "--array", "1", "--shell", "echo $SITE_SECRET").stdout == "hunter2\n"
    wait_for(lambda: not os.listdir(site.state / "nodes/node1/work"), "its files to be removed")


def test_a_tasks_variables_apply_only_inside(site):
    stderr = site.task("--env", "LD_PRELOAD=/absent.so", "--", "true").stderr
    assert stderr.count("/absent.so") == 1


def test_listed_paths_and_the_network_are_granted(site):
    scratch = site.data / "scratch"
    scratch.mkdir()
    scratch.chmod(0o777)
    (site.directory / "alias").symlink_to(site.data)
    result = site.shell("pwd; cat genome", cwd=site.data, expect=1)
    assert result.stdout == "/hydra/task\n" and "does not have this directory" in result.stderr

    hydractl("sandbox", "--read", site.data, "--read", site.directory / "alias", "--write", scratch,
             "--read", site.directory / "absent")
    result = site.shell("pwd; cat ../alias/genome; touch new; echo made >scratch/new; "
                        "chmod u+s scratch/new", "--output", "scratch/*", cwd=site.data, expect=1)
    assert result.stdout == f"{site.data}\nacgt\n" and "warning" not in result.stderr
    assert not (site.data / "new").exists() and not (scratch / "new").stat().st_mode & stat.S_ISUID
    assert (site.fetch() / "1/scratch/new").read_text() == "made\n"

    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = [*PYTHON, f"import socket; socket.create_connection({server.getsockname()})"]
        assert "refused" in site.task("--", *connect, expect=1).stderr
        hydractl("sandbox", "--network", "on")
        site.task("--", *connect)


def test_settings_are_checked_and_kept(make_site):
    site = make_site()
    hydractl("sandbox", "--read", "/data/", "--read", "/b", "--write", "/b", "--network", "on")
    for flags, message in [(["--read", "data"], "absolute"), (["--read", "/a/../b"], "absolute"),
                           (["--read", "/"], "its own"), (["--write", "/proc/1"], "its own"),
                           (["--read", "/b/c"], "could replace it"),
                           (["--remove", "/c"], "not listed"),
                           ([f"--read=/{i}" for i in range(63)], "at most 64"),
                           ([*site.ada, "--read", "/etc"], "may not")]:
        assert message in hydractl("sandbox", *flags, expect=1).stderr
    hydractl("sandbox", "--network", "yes", expect=2)
    address = listing("status")["address"]
    stop(site.manager)
    site.start_manager(address)
    assert listing(*site.ada, "sandbox") == {
        "readablePaths": ["/data"], "writablePaths": ["/b"], "hasNetwork": True}
    assert hydractl("sandbox", "--remove", "/data").stdout.split() == (
        "WHAT ACCESS /b read, write network on".split())


# ---- The node's key ----

@pytest.mark.parametrize("grant", [None, "--read", "--write"])
def test_a_task_cannot_get_the_nodes_key(site, grant):
    key = site.key()
    if grant:
        hydractl("sandbox", grant, site.data, "--read", site.home)
    result = site.shell(f"cat {key} /proc/1/root{key} {site.data}/lab/node.token; "
                        f"mv {site.data}/lab {site.data}/moved; mv {site.state} {site.data}/moved; "
                        f"ls -A {site.state}; ln -s {key} key; ln -s {key.parent} folder; true",
                        "--output", "key", "--output", "folder/*", expect=1)
    assert result.stdout == "" and key.exists()
    site.assert_key_is_not_fetched()

    (site.data / "link").symlink_to(key.parent)
    for directory, output in (site.data, "lab"), (site.data / "link", "*"), (key.parent, "*"):
        site.shell("true", "--output", output, cwd=directory,
                   env={**os.environ, "PWD": str(directory)}, expect=None)
        site.assert_key_is_not_fetched()


def test_deploy_cannot_get_the_nodes_key(site):
    key = site.key()
    hydractl("sandbox", "--read", site.data)
    unit = site.unit({"deploy.sh": f"cat {key} >copy; ln {key} hard; ln -s {key} link; "
                                   f"ln -s {key.parent} folder; cat {site.data}/genome >genome"})
    assert site.shell("cat copy hard link folder/* genome", *unit, "--output", "*",
                      expect=1).stdout == "acgt\n"
    site.assert_key_is_not_fetched()

    unit = site.unit({"other": ""})
    (unit[1] / "deploy.sh").symlink_to(key)
    result = site.shell("cat deploy.sh", *unit, expect=1)
    assert "cannot run deploy.sh" in result.stderr and "PRIVATE" not in result.stderr


def test_a_task_cannot_steer_a_listed_path_or_the_nodes_state(make_site):
    site = make_site()
    (site.data / "way").symlink_to("lab")
    (site.directory / "scratch").mkdir()
    (site.directory / "scratch").chmod(0o777)
    (site.directory / "results").symlink_to("scratch/results")
    site.start_node(HYDRA_HOME=str(site.data / "way/state"))
    hydractl("sandbox", "--write", site.data, "--write", site.directory / "scratch", "--read",
             site.directory / "results")
    site.shell(f"ln -s {site.directory} {site.directory}/scratch/results && ! rm {site.data}/way")
    site.shell(f"test ! -e {site.directory}/bob.token && test -e {site.data}/genome")


def test_outputs_are_read_with_the_tasks_rights(make_site):
    site = make_site("root").start_node()
    (site.data / "genome").chmod(0o640)
    hydractl("sandbox", "--read", site.data)
    result = site.shell("! cat genome", "--output", "genome", cwd=site.data, expect=1)
    assert "cannot read genome: Permission denied" in result.stderr


# ---- Units ----

def test_builds_are_per_user_and_no_task_can_alter_one(site):
    unit = site.unit({"deploy.sh": 'ls "$HYDRA_KEEP" >found; mktemp >"$HYDRA_KEEP/mark"; '
                                   'ln -s "$HYDRA_KEEP/mark" kept; ln -s "$HYDRA_UNIT/found" own'})
    script = "cat found; echo spoilt >own; ! touch $HYDRA_UNIT/found && ! touch kept && cat kept"
    first, again = (site.shell(script, *unit).stdout for _ in range(2))
    assert first == again and first.startswith("/tmp/")
    other = site.shell(script, *unit, user=site.bob).stdout
    assert other != first and other.startswith("/tmp/")
    (unit[1] / "newer").touch()
    assert site.shell("cat found", *unit).stdout == "mark\n"
    assert site.shell("cat $HYDRA_UNIT/plain", *site.unit({"plain": "text"})).stdout == "text"
    stderr = site.shell("true", *site.unit({"deploy.sh": "echo broken >&2; exit 3"}),
                        expect=1).stderr
    assert "deploy.sh exited with status 3" in stderr and "broken" in stderr


def test_the_python_template_and_hydras_prefix_work(make_site):
    site = make_site("root")
    make_tree(site.data, {"share/hydra/proto": "", "share/keyrings/login": ""})
    run(["chmod", "-R", "a+rX", site.data / "share"])
    site.start_node(HYDRA_PREFIX=str(site.data), PATH="/usr/bin")
    hydractl("unit", "new", "python", site.directory / "unit")
    script = "venv/bin/python -c 'import sys; print(sys.prefix)'; ls $HYDRA_PREFIX/share"
    result = site.shell(script, "--unit", site.directory / "unit")
    assert result.stdout == "/hydra/task/venv\nhydra\n"


# ---- As outside ----

def first_outcome():
    return call("Computation/ListResults", {"jobId": 1})[0]["results"][0]["outcome"]


def test_endings_are_reported_as_outside(site):
    for script, message in [("exit 139", "exited with status 139"),
                            ("kill -SEGV $$", "killed by signal 11"),
                            ("kill -KILL -$$", "killed by signal 9"),
                            ("sleep 600 & kill -KILL 1; exit 127", "exited with status 127")]:
        assert message in site.shell(script, expect=1).stderr
    assert 'cannot run "/absent": No such file' in site.task("--", "/absent", expect=1).stderr
    assert "did deploy.sh build it?" in site.task(*site.unit({"a": ""}), "--", "./b",
                                                  expect=1).stderr
    assert "timed out" in site.task("--time-limit", "0.05", "--", "sleep", "600", expect=1).stderr


@pytest.mark.parametrize("ending", ["cancel", "node's death"])
def test_an_ending_asks_first_and_ends_everything(site, ending):
    hydractl("sandbox", "--write", site.data)
    os.mkfifo(site.data / "alive")
    (site.data / "alive").chmod(0o666)
    hydractl(*site.ada, "submit", "--shell", "trap 'echo asked; exit' TERM; exec >alive; "
             "setsid sleep 600 & echo ready; wait", cwd=site.data)
    reader = site.spawn(["cat", site.data / "alive"], stdout=subprocess.PIPE, text=True)
    assert reader.stdout.readline() == "ready\n"
    if ending == "cancel":
        hydractl(*site.ada, "job", "cancel", "last")
    else:
        site.node.kill()
        site.node = None
    assert reader.communicate(timeout=DEADLINE_SECONDS)[0] == "asked\n"


def test_what_is_killed_still_counts(site):
    burn = ("import os, time\nreader, writer = os.pipe()\nif os.fork() == 0:\n"
            "    held = b'x' * (40 << 20)\n    while time.process_time() < 0.2: pass\n"
            "    os.write(writer, b'.'); time.sleep(600)\nos.read(reader, 1)")
    site.task("--", *PYTHON, burn)
    outcome = first_outcome()
    assert int(outcome["cpuMs"]) >= 190 and int(outcome["peakMemoryBytes"]) >= 40 * MIB


@pytest.mark.parametrize("account, flags", [("root", []), ("root", ["--memory-limits", "polling"]),
                                            ("unprivileged", [])])
def test_memory_limits_hold(make_site, account, flags):
    site = make_site(account).start_node(*flags)
    result = site.task("--mem", "40M", "--", *PYTHON,
                       "import time\nwhile time.process_time() < 0.1: pass\n"
                       "held = b'x' * (80 << 20); time.sleep(600)", expect=1)
    assert "passed its memory limit of 40M" in result.stderr
    assert int(first_outcome()["cpuMs"]) >= 90


def test_opencl_works(make_site):
    site = make_site("root").start_node(OCL_ICD_VENDORS="pocl.icd")
    device, = wait_for(lambda: site.nodes()["node1"]["report"].get("devices"), "the device")
    unit = site.unit({"a": ""}, SHOW_DEVICES)
    assert device["name"] in site.task(*unit, "--device", "any", "--", "./show_devices").stdout


# ---- The node's socket ----

def test_a_worker_reaches_only_its_own_job(site):
    tools = site.data / "tools"
    tools.mkdir(mode=0o755)
    for each in PROBE, HYDRACTL:
        shutil.copy(program(each), tools)
    hydractl("sandbox", "--read", site.data)
    worker = f"{tools}/skeleton_probe worker"

    def lead(user, script):
        client = site.spawn([program(PROBE), "client", "max_workers=1", "--", "sh", "-c", script],
                            env={**os.environ, "HYDRA_TOKEN": user[1].read_text().strip()},
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        client.stdin.write("first\nwait\n")
        client.stdin.flush()
        return client, [client.stdout.readline(), client.stdout.readline()]

    victim, answers = lead(site.bob, f"exec {worker} 1")
    assert answers == ["0 first/1\n", "waited\n"]
    job = listing("job", "list")["jobs"][0]["id"]
    sockets = list(site.state.rglob("*.socket"))
    assert len(sockets) == 2
    for each in sockets:
        stderr = site.shell(f"HYDRA_WORKER_SOCKET={each} {worker} 1", expect=1).stderr
        assert "No such file" in stderr
    assert "is not set" in site.shell(f"{worker} 1", expect=1).stderr

    forged = (f"{tools}/hydractl call unix:$HYDRA_WORKER_SOCKET hydra.v1.Computation/GetJob && "
              f"exit; HYDRA_JOB_ID={job} exec {worker} 2")
    intruder, answers = lead(site.ada, forged)
    assert answers == ["0 first/1/2\n", "waited\n"]
    assert victim.communicate("second\n", DEADLINE_SECONDS)[0] == "1 second/1\n"
    assert intruder.communicate("", DEADLINE_SECONDS)[0] == ""
    wait_for(lambda: not os.listdir(site.state / "nodes/node1/work"), "their sockets to go")


# ---- A node that cannot ----

@pytest.mark.parametrize("script, reason", [
    (None, "bubblewrap is not installed"),
    ("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1", "bwrap: No permissions")])
def test_a_node_with_no_sandbox_takes_only_administrators_tasks(make_site, script, reason):
    site = make_site()
    if script:
        make_tree(site.data, {"bwrap": script})
        (site.data / "bwrap").chmod(0o755)
    site.start_node(PATH=str(site.data))
    assert "only administrators' tasks" in site.log("node1") and reason in site.log("node1")
    assert reason in site.nodes()["node1"]["report"]["sandboxProblem"]
    assert "no sandbox" in hydractl("nodes").stdout
    job = hydractl(*site.ada, "submit", "--", "/bin/true").stdout.strip()
    hydractl("submit", "--wait", "--", "/bin/true")
    assert reason in hydractl(*site.ada, "job", "why", job).stdout
    assert listing("job", "info", job).get("finishedCount", "0") == "0"

    site.stop_node()
    site.start_node()
    hydractl(*site.ada, "job", "wait", job)


def test_the_clients_own_machine_needs_none(make_site):
    site = make_site()
    result = site.shell("cat genome", "--local-fallback", "--overdue", "0.1", cwd=site.data)
    assert result.stdout == "acgt\n"


# ---- MPI ----

def test_ranks_share_one_sandbox_and_need_no_network(site):
    unit = ["--mpi", "2", "--unit", mpi.make_unit(site.directory, "reduce")]
    script = """./reduce
        echo $(id -u) $(readlink /proc/self/ns/pid) $(ls /sys/class/net) >/dev/stderr"""
    result = hydractl(*site.ada, "submit", *unit, "--wait", "--no-labels", "--", "sh", "-c", script)
    assert len(result.stdout.splitlines()) == 4 and "the total is 333833500" in result.stdout
    (user, namespace), other = (line.split() for line in result.stderr.splitlines())
    assert other == [user, namespace] and int(user) == (site.account or NOBODY)
    assert namespace != os.readlink("/proc/self/ns/pid")

    session = hydractl(*site.ada, "debug", *unit, "--", "./reduce", input="run\n").stdout
    assert "paused in main" in session and "the total is 333833500" in session
