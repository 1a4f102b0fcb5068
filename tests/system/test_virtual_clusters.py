"""Virtual clusters, whose nodes are guests."""

import os
import signal
import subprocess

from accounts import Member, job_info, wait_until_ended
from clusters import HYDRACTL, call, hydractl, listing, wait_for_manager
from counting import wait_for_guest
from guest_hosts import UP, emulators_of, other_than, result_of, saved_files
from processes import wait_until_gone
from support import DEADLINE_SECONDS, program, wait_for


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
        wait_for_manager()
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
