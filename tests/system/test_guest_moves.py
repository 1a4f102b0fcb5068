"""Guests that move between nodes, and virtual clusters."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from accounts import ENDLESS, Member, job_info, wait_until_ended
from clusters import HYDRACTL, Cluster, call, hydractl, listing, process_status, wait_until_gone
from counting import Gate, unbroken_count, wait_for_guest
from images import image  # noqa: F401
from pool_scenarios import add_pool, allocations, wait_until_released
from support import DEADLINE_SECONDS, program, wait_for

UP = ("up", "--nodes", "2", "--cpus", "2")


@pytest.fixture
def hosts(image):  # noqa: F811
    """Two nodes of two CPUs that emulate their guests, and the image `small`."""
    started = Cluster()
    started.home.mkdir()
    (started.home / "node.ini").write_text("kvm = off\n")
    try:
        hydractl(*UP)
        hydractl("image", "add", "small", image)
        yield started
    finally:
        started.close()


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.close()


class Follower:
    """Keeps what `job cat --follow` prints."""

    def __init__(self, spawn, directory, job):
        self.file = directory / "followed"
        with open(self.file, "w") as output:
            self.process = spawn([program(HYDRACTL), "job", "cat", "--follow", job], stdout=output)

    def wait_for_more(self, count=5):
        goal = unbroken_count(self.file.read_text()) + count
        wait_for(lambda: unbroken_count(self.file.read_text()) >= goal, f"the count {goal}")

    def finish(self):
        assert self.process.wait(DEADLINE_SECONDS) == 0
        return self.file.read_text()


def start_counting(gate, *flags):
    return hydractl("submit", "--vm", "small", *flags, "--shell", gate.script).stdout.strip()


def other_than(node):
    return "node2" if node == "node1" else "node1"


def result_of(job):
    return call("Computation/ListResults", {"jobId": job})[0]["results"][0]


def saved_files(hosts):
    return sorted((hosts.home / "manager/output").glob("*/*.files"))


def emulators_of(hosts):
    """The ids of the QEMU processes beneath the two nodes."""
    found, parents = [], [hosts.pid("node1"), hosts.pid("node2")]
    while parents:
        pid = parents.pop()
        with suppress(OSError):
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                parents += children.read_text().split()
            found += [pid] if "qemu" in Path(f"/proc/{pid}/comm").read_text() else []
    return found


def test_a_counting_guest_carries_on_from_its_count_on_another_node(hosts, gate, spawn, tmp_path):
    job = start_counting(gate, "--output", "counted")
    follower = Follower(spawn, tmp_path, job)
    follower.wait_for_more()
    first = wait_for_guest(state="RUNNING", acceleration="EMULATION", moveCount=0)["node"]

    hydractl("drain", "--wait", first)
    wait_for_guest(state="RUNNING", node=other_than(first), moveCount=1)
    follower.wait_for_more()

    # With no room elsewhere it waits at the manager, and outlasts that.
    hydractl("resume", first)
    blocker = hydractl("submit", "--cpus", "2", "--", *ENDLESS).stdout.strip()
    wait_for(lambda: job_info(blocker)["running"], "the first node to fill")
    hydractl("drain", "--wait", other_than(first))
    wait_for_guest(state="SAVED", moveCount=2)
    assert len(saved_files(hosts)) == 1
    hosts.kill("manager")
    hydractl(*UP)
    wait_for_guest(state="SAVED", moveCount=2)
    hydractl("job", "cancel", blocker)
    wait_for_guest(state="RUNNING", node=first, moveCount=2)
    follower.wait_for_more()

    # A manager that restarts takes up an attempt that has moved.
    hosts.kill("manager")
    hydractl(*UP)
    follower.wait_for_more()

    emulators = wait_for(lambda: emulators_of(hosts), "its emulator")
    gate.open()
    followed = follower.finish()
    assert followed == hydractl("job", "cat", job).stdout
    hydractl("job", "fetch", job, tmp_path / "results")
    assert (tmp_path / "results/1/counted").read_text() == f"begun\n{unbroken_count(followed)}\n"
    result = result_of(job)
    assert (result["attempt"], result["node"], result["outcome"]["moveCount"]) == (1, first, 2)
    assert "Moves      2" in hydractl("job", "info", job).stdout
    wait_until_gone(emulators)
    wait_for(lambda: not saved_files(hosts), "what was saved to go")


def test_a_guest_whose_node_is_lost_carries_on_from_its_last_move(hosts, gate, spawn, tmp_path):
    hydractl("settings", "--lease", "100ms")
    job = start_counting(gate)
    follower = Follower(spawn, tmp_path, job)
    follower.wait_for_more()
    boot = follower.file.read_text().split()[0]
    first = wait_for_guest(state="RUNNING")["node"]
    hydractl("drain", "--wait", first)
    wait_for_guest(state="RUNNING", node=other_than(first))
    follower.wait_for_more()

    hydractl("resume", first)
    hosts.kill(other_than(first))
    wait_for_guest(state="RUNNING", node=first, moveCount=1)
    gate.open()
    assert wait_until_ended(job)["state"] == "SUCCEEDED"
    output = hydractl("job", "cat", job).stdout
    assert output.split()[0] == boot and unbroken_count(output) >= 5


def test_a_guest_that_can_go_nowhere_else_finishes_on_a_drained_node(hosts, gate):
    job = start_counting(gate, "--nodes", "node1")
    wait_for_guest(state="RUNNING", node="node1")
    hydractl("drain", "node1")
    gate.open()
    assert wait_until_ended(job)["state"] == "SUCCEEDED"
    assert result_of(job)["outcome"].get("moveCount", 0) == 0


@pytest.mark.parametrize("is_saving", [False, True])
def test_a_guest_that_is_told_to_end_stays_and_returns_its_files(hosts, gate, spawn, tmp_path,
                                                                 is_saving):
    job = start_counting(gate, "--output", "written-before")
    Follower(spawn, tmp_path, job).wait_for_more()
    node = wait_for_guest(state="RUNNING")["node"]
    emulator = int(emulators_of(hosts)[0])
    runner = int(process_status(emulator)["PPid"])

    # A runner that has begun to save waits for QEMU, and so is not in its poll of many sources.
    frozen = emulator if is_saving else runner
    os.kill(frozen, signal.SIGSTOP)
    try:
        hydractl("drain", node)
        wait_for_guest(state="SAVING")
        if is_saving:
            wait_for(lambda: Path(f"/proc/{runner}/syscall").read_text().split()[2:3] == ["0x1"],
                     "the runner to wait for QEMU alone")
        os.kill(runner, signal.SIGTERM)  # as its supervisor does at the time limit
    finally:
        os.kill(frozen, signal.SIGCONT)

    assert wait_until_ended(job)["state"] == "FAILED"
    result = result_of(job)
    assert (result["node"], result["outcome"].get("moveCount", 0)) == (node, 0)
    hydractl("job", "fetch", job, tmp_path / "results", expect=None)
    assert (tmp_path / "results/1/written-before").read_text() == "begun\n"


def test_cancelling_a_job_frees_its_saved_guest(hosts, gate, spawn, tmp_path):
    blocker = hydractl("submit", "--cpus", "2", "-w", "node2", "--", *ENDLESS).stdout.strip()
    wait_for(lambda: job_info(blocker)["running"], "node2 to fill")
    job = start_counting(gate)
    wait_for_guest(state="RUNNING", node="node1")
    hydractl("drain", "node1")
    wait_for_guest(state="SAVED")
    assert saved_files(hosts)
    hydractl("job", "cancel", job)
    wait_for(lambda: not saved_files(hosts), "the saved guest to go")
    assert listing("guests")["guests"] == []


def test_a_guest_outlives_its_allocation_and_keeps_its_time_limit(slurm, image, gate):  # noqa: F811
    slurm.hydractl("image", "add", "small", image)
    add_pool(slurm, "--cpus", 1, "--time-limit", "15s")
    job = slurm.hydractl("submit", "--vm", "small", "--time-limit", "16s", "--max-node-losses", 9,
                         "--shell", gate.script).stdout.strip()
    wait_for(lambda: slurm.listing("job", "info", job)["state"] == "FAILED", "the job's end", 240)
    reply = slurm.hydractl("call", "manager", "hydra.v1.Computation/ListResults", "-d",
                           json.dumps({"jobId": job})).stdout
    outcome = json.loads(reply)["results"][0]["outcome"]
    assert outcome["kind"] == "TIMED_OUT" and outcome["moveCount"] >= 1
    assert int(outcome["wallMs"]) >= 16_000 and len(allocations(slurm)) >= 2
    assert unbroken_count(slurm.hydractl("job", "cat", job, expect=None).stdout) > 0
    wait_until_released(slurm)
    assert list(slurm.scratch.iterdir()) == []


# ---- Virtual clusters ----


def succeeds_on(node, *command):
    return hydractl("exec", "-w", node, "--", *command, expect=None).returncode == 0


def test_a_virtual_cluster_serves_its_owner_moves_and_leaves_nothing(hosts):
    ada, bob = Member(hosts, "ada"), Member(hosts, "bob")
    hydractl("drain", "node2")
    made = ada.run("vcluster", "create", "lab", "--nodes", "2", "--image", "small", "--wait")
    assert made.stdout == "lab\n" and "lab-[1-2] joined" in made.stderr
    nodes = hosts.nodes()
    for name in ("lab-1", "lab-2"):
        assert nodes[name]["report"]["labels"] == ["vcluster=lab"]
    kernels = ada.run("map", "--label", "vcluster=lab", "--", "uname", input="-r\n" * 3)
    assert kernels.stdout.split() == [nodes["lab-1"]["report"]["kernel"]] * 3
    assert nodes["lab-1"]["report"]["kernel"] != os.uname().release

    strangers = bob.submit("--label", "vcluster=lab", "--", "true")
    assert "another user's guest" in bob.run("job", "why", strangers).stdout
    assert bob.listing("guests")["guests"] == []
    assert bob.listing("vcluster", "list")["virtualClusters"] == []
    assert "you have no virtual cluster" in bob.run("vcluster", "remove", "lab", expect=1).stderr
    assert "lab-" not in hydractl("exec", "-a", "--", "echo").stdout

    # A task in a guest outlasts the guest's move, though that takes longer than a lease.
    hydractl("settings", "--lease", "100ms")
    job = ada.submit("-w", "lab-1", "--shell", "touch /begun; until [ -e /go ]; do sleep 0.1; done")
    wait_for(lambda: succeeds_on("lab-1", "ls", "/begun"), "the task to begin")
    hydractl("resume", "node2")
    hydractl("drain", "--wait", "node1")
    for task in ("1", "2"):
        wait_for_guest(state="RUNNING", node="node2", taskId=task, virtualCluster="lab")
    wait_for(lambda: succeeds_on("lab-1", "touch", "/go"), "the guest to be back")
    assert wait_until_ended(job)["state"] == "SUCCEEDED"
    assert result_of(job)["attempt"] == 1

    emulators = wait_for(lambda: emulators_of(hosts), "their emulators")
    ada.run("vcluster", "remove", "lab")
    assert set(hosts.nodes()) == {"node1", "node2"}
    assert not [each for each in listing("token", "list")["credentials"] if "lab" in each["name"]]
    wait_until_gone(emulators)
    wait_for(lambda: not saved_files(hosts), "what was saved to go")
    assert job_info(strangers)["finishedCount"] == "0"


def test_a_lost_guest_joins_again_under_its_name_after_the_manager_restarts(hosts):
    hydractl("settings", "--lease", "500ms")
    made = listing("vcluster", "create", "--nodes", "1", "--image", "small", "--wait")
    assert (made["name"], made["nodes"], made["nodesUp"]) == ("vc1", "vc1-1", 1)
    first_id = hosts.nodes()["vc1-1"]["id"]
    host = wait_for_guest(state="RUNNING")["node"]
    hosts.kill("manager")
    hosts.kill(host)
    hydractl(*UP)

    def is_back():
        node = hosts.nodes().get("vc1-1", {})
        return node.get("state") == "UP" and node["id"] != first_id

    wait_for(is_back, "the guest to join again")
    assert hydractl("map", "-w", "vc1-1", "--", "echo", input="back\n").stdout == "back\n"
    hydractl("job", "cancel", made["jobId"])
    wait_for(lambda: "vc1-1" not in hosts.nodes(), "its node to go")
    assert "create another" in hydractl("job", "retry", made["jobId"], expect=1).stderr


def test_a_task_in_a_saved_guest_carries_on_after_the_manager_restarts(hosts):
    hydractl("settings", "--lease", "500ms")
    hydractl("vcluster", "create", "lab", "--nodes", "1", "--image", "small", "--wait")
    script = "echo begun | tee -a /begun; until [ -e /go ]; do sleep 0.1; done; cat /begun"
    job = hydractl("submit", "-w", "lab-1", "--shell", script).stdout.strip()
    wait_for(lambda: succeeds_on("lab-1", "ls", "/begun"), "the task to begin")
    hydractl("drain", "node1,node2")
    wait_for_guest(state="SAVED")
    hosts.kill("manager")
    hydractl(*UP)
    hydractl("resume", "node1")
    wait_for(lambda: succeeds_on("lab-1", "touch", "/go"), "the guest to be back")
    assert wait_until_ended(job)["state"] == "SUCCEEDED"
    assert hydractl("job", "cat", job).stdout == "begun\nbegun\n"


def test_a_host_that_returns_gives_up_a_guest_that_carries_on_elsewhere(hosts, spawn):
    hydractl("settings", "--lease", "500ms")
    hydractl("vcluster", "create", "lab", "--nodes", "1", "--image", "small", "--wait")
    first = wait_for_guest(state="RUNNING")["node"]
    second = other_than(first)
    hydractl("drain", "--wait", first)
    wait_for_guest(state="RUNNING", node=second)
    wait_for(lambda: succeeds_on("lab-1", "true"), "the guest to be back")
    hydractl("resume", first)
    emulators = emulators_of(hosts)

    os.kill(hosts.pid(second), signal.SIGSTOP)
    try:
        hosts.kill("manager")
        restart = spawn([program(HYDRACTL), *UP], stderr=subprocess.DEVNULL)
        wait_for(lambda: hydractl("status", expect=None).returncode == 0, "the manager")
        wait_for_guest(state="RUNNING", node=first, moveCount=1)
    finally:
        os.kill(hosts.pid(second), signal.SIGCONT)
    assert restart.wait(DEADLINE_SECONDS) == 0
    wait_for(lambda: hosts.nodes()[second]["state"] == "UP", "the host to return")
    assert [guest["node"] for guest in listing("guests")["guests"]] == [first]
    wait_until_gone(emulators)
    assert hydractl("map", "-w", "lab-1", "--", "echo", input="one\n").stdout == "one\n"


def test_a_virtual_cluster_that_cannot_be_is_refused(hosts):
    hydractl("drain", "-a")

    def refusal(*words, expect=1):
        return hydractl("vcluster", "create", *words, expect=expect).stderr

    assert "--image" in refusal("--nodes", "1", expect=2)
    assert "from 1 to 256 nodes" in refusal("--nodes", "257", "--image", "small")
    assert "absent" in refusal("--nodes", "1", "--image", "absent")
    assert "at most 48" in refusal("x" * 49, "--nodes", "1", "--image", "small")
    assert "waiting for a node" in refusal("lab", "--nodes", "1", "--image", "small", expect=0)
    assert "already a virtual cluster" in refusal("lab", "--nodes", "1", "--image", "small")

    request = {"requestId": "once", "image": "small", "nodeCount": 1}
    repeats = [call("Guests/CreateVirtualCluster", request)[0]["jobId"] for _ in range(2)]
    assert repeats[0] == repeats[1]
    for _ in range(14):
        refusal("--nodes", "1", "--image", "small", expect=0)
    assert "16 of them yours" in refusal("--nodes", "1", "--image", "small")
    assert len(listing("vcluster", "list")["virtualClusters"]) == 16
