"""Multicast of large archives, between hosts in network namespaces. Run with -s for the figures."""

import hashlib
import os
import platform
import re
import shutil
import signal
import time

import pytest

from clusters import MANAGER, NODE
from hosts import SUBNET
from stand_in_images import stand_in_image
from support import program, run, wait_for

MIB = 1024 * 1024
SECONDS_FOR_A_LARGE_JOB = 400

# However starved of CPU a node is, the others wait for it.
PATIENT = ("--multicast-patience", "300", "--node-timeout", "300")


class Lab:
    """A manager and its nodes, each on a host of its own, and a file to send to them all."""

    def __init__(self, add_machine, directory):
        self._add_machine = add_machine
        self._directory = directory
        self.head = None
        self.nodes = []

    def start(self, *flags, **options):
        self.head = self._add_machine("head", avahi=False, **options)
        self.head.start_manager(*flags)
        self._token = self.head.issue_token()

    def add_host(self, name, **options):
        self.nodes.append(self._add_machine(name, avahi=False, **options))
        return self.nodes[-1]

    def start_node(self, node, *flags):
        node.start(NODE, "--token-file", self._token, "--cpus", "1", *flags)

    def add_nodes(self, count):
        for _ in range(count):
            self.start_node(self.add_host(f"node{len(self.nodes) + 1}"))
        self.head.wait_for_nodes(len(self.nodes))
        return self.nodes[-count:]

    def submit(self, size, tasks=None, as_unit=False):
        """Each task waits for all the others, so that every node runs one."""
        data = os.urandom(size)
        file = self._directory / "unit" / "data"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(data)
        self._digest = hashlib.sha256(data).hexdigest()
        self._tasks = tasks or len(self.nodes)
        self.marks = self._directory / self._digest
        self.marks.mkdir()
        self.head.hydractl(
            "submit", "--array", f"1-{self._tasks}",
            *(["--unit", file.parent] if as_unit else ["--input", file]), "--shell",
            f"echo $HYDRA_NODE $(openssl sha256 -r data); touch {self.marks}/$HYDRA_NODE; "
            f"until [ $(ls {self.marks} | wc -l) = {self._tasks} ]; do sleep 0.1; done")

    def check_copies(self, refetching=()):
        self.head.hydractl("job", "wait", "last", timeout=SECONDS_FOR_A_LARGE_JOB)
        lines = self.head.hydractl("job", "cat", "last").stdout.splitlines()
        assert sorted(line.split()[:2] for line in lines) == sorted(
            [node.host.name, self._digest] for node in self.nodes)
        assert [node for node in self.nodes if "does not match" in node.log()] == list(refetching)

    def copies_sent(self, size):
        before = self.head.sent_bytes()
        self.submit(size)
        self.check_copies()
        return (self.head.sent_bytes() - before) / size

    def throttle(self):
        """Until release(), no transfer gets far."""
        self.head.host.run("tc qdisc add dev eth0 root tbf rate 3mbit burst 9k limit 99k".split())

    def release(self):
        self.head.host.run("tc qdisc change dev eth0 root tbf rate 9gbit burst 9m limit 9m".split())


@pytest.fixture
def lab(add_machine, tmp_path):
    made = Lab(add_machine, tmp_path)
    yield made
    for node in made.nodes:
        shutil.rmtree(node.home / "nodes" / node.host.name / "cache", ignore_errors=True)


def multicast_share(node):
    """How much of its last archive came by multicast."""
    found = re.findall(r"(\d+) of its (\d+) blocks came by multicast", node.log())
    return int(found[-1][0]) / int(found[-1][1]) if found else 0


def wait_for_first_blocks(nodes):
    wait_for(lambda: all(any(draft.stat().st_size for draft in node.home.glob("**/*.part"))
                         for node in nodes), "the first blocks")


def test_100_mib_reach_8_hosts_in_about_one_copy_and_two_with_loss(lab):
    lab.start(*PATIENT)
    lab.add_nodes(8)
    clean = lab.copies_sent(100 * MIB)
    print(f"\ncopies with no loss: {clean:.3f}")
    assert 1 < clean < 1.3

    for node in lab.nodes:
        node.add_rule("iif eth0 meta l4proto { udp, tcp } numgen random mod 100 < 10 drop")
    lossy = lab.copies_sent(100 * MIB)
    print(f"copies with 10% loss: {lossy:.3f}")
    assert lossy < 2.2
    assert all(0.85 < multicast_share(node) < 0.95 for node in lab.nodes)


def test_a_shared_image_is_multicast_for_another_users_guests(lab, tmp_path):
    """Its kernel is none, so the tasks fail as soon as they have it."""
    lab.start(*PATIENT)
    lab.add_nodes(2)
    image = stand_in_image(tmp_path / "image", platform.machine())
    (image / "disk.raw").write_bytes(os.urandom(4 * MIB))
    lab.head.hydractl("image", "add", "shared", image)
    ada = lab.head.issue_token("--role", "user", "--name", "ada")
    lab.head.hydractl("--token-file", ada, "submit", "--vm", "shared", "--array", "1-2", "true")
    wait_for(lambda: all(multicast_share(node) > 0 for node in lab.nodes), "the multicast")


def test_nodes_that_multicast_cannot_reach_get_their_copies_by_unicast(lab):
    lab.start(*PATIENT)
    reached = lab.add_nodes(2)
    blocked, cut_off, far, hidden, unwilling = map(
        lab.add_host, ["blocked", "cut-off", "far", "hidden", "unwilling"])
    blocked.add_rule("udp dport 7403 drop")
    cut_off.add_rule("udp dport 7403 quota over 1 mbytes drop")
    far.move_to("10.78.0.2")
    far.host.run(f"ip route add {SUBNET}.0/24 dev eth0".split())
    lab.head.host.run("ip route add 10.78.0.0/24 dev eth0".split())
    lab.head.add_rule(f"ip saddr {hidden.host.address} snat ip to {SUBNET}.250",
                      "nat hook input priority 100")
    for node in blocked, cut_off, far, hidden:
        lab.start_node(node)
    lab.start_node(unwilling, "--multicast", "off")
    lab.head.wait_for_nodes(7)

    lab.submit(4 * MIB)
    lab.check_copies()
    assert all(multicast_share(node) > 0.9 for node in reached)
    assert 0 < multicast_share(cut_off) < 0.3
    assert [multicast_share(node) for node in (blocked, far, hidden, unwilling)] == [0] * 4
    assert "is UDP port 7403 blocked?" in blocked.log()
    assert "behind NAT" in hidden.log()

    lab.submit(4 * MIB, as_unit=True)
    lab.check_copies()
    assert all(node.log().count("came by multicast") == 2 for node in reached)
    assert blocked.log().count("left the multicast") == 1


def test_nodes_on_the_managers_machine_never_multicast(lab):
    lab.start()
    token = lab.head.issue_token()
    for number, address in enumerate(["127.0.0.1", "[::1]", *[lab.head.host.address] * 2] * 2):
        lab.head.start(NODE, "--token-file", token, "--cpus", "1",
                       "--name", f"local{number}", "--manager", f"{address}:7400")
    lab.head.wait_for_nodes(8)
    lab.head.add_rule("meta l4proto udp counter", "filter hook output priority 0")
    lab.submit(2 * MIB, tasks=8)
    lab.head.hydractl("job", "wait", "last")
    assert "packets 0 " in lab.head.host.run("nft list ruleset".split()).stdout


def test_a_link_with_only_ipv6_carries_a_multicast_within_the_rate(lab):
    lab.start("--multicast", "32", *PATIENT, ipv4=False)
    lab.head.host.run("ip address add fe80::1/64 dev eth0".split())
    for name in "one", "two":
        lab.start_node(lab.add_host(name, ipv4=False), "--manager", "[fe80::1%eth0]:7400")
    lab.head.wait_for_nodes(2)
    started = time.monotonic()
    assert lab.copies_sent(2 * MIB) < 1.3
    # A slow machine only makes this truer.
    assert time.monotonic() - started > 2 * MIB * 8 / 32e6


def test_a_lone_reader_is_called_over_and_a_latecomers_bad_copy_is_fetched_again(lab):
    lab.start(*PATIENT)
    lab.add_nodes(3)
    lab.head.hydractl("drain", "-a")
    lab.throttle()
    lab.submit(24 * MIB)
    for node in lab.nodes:
        lab.head.hydractl("resume", node.host.name)
        wait_for_first_blocks([node])
    first, second, late = lab.nodes
    with next(late.home.glob("**/*.part")).open("r+b") as draft:
        draft.seek(-100, os.SEEK_END)
        draft.write(bytes(100))
    lab.release()
    lab.check_copies(refetching=[late])
    assert 0 < multicast_share(first) < multicast_share(second)


def test_a_frozen_node_does_not_hold_the_others_up(lab):
    lab.start("--multicast-patience", "1", "--node-timeout", "300")
    frozen = lab.add_nodes(3)[0]
    lab.throttle()
    lab.submit(16 * MIB)
    wait_for_first_blocks(lab.nodes)
    frozen.daemon.send_signal(signal.SIGSTOP)
    try:
        lab.release()
        wait_for(lambda: len(os.listdir(lab.marks)) == 2, "the others' copies")
    finally:
        frozen.daemon.send_signal(signal.SIGCONT)
    lab.check_copies()


def test_a_transfer_outlasts_the_manager_which_can_be_told_not_to_multicast(lab):
    lab.start("--multicast", "1", *PATIENT)
    lab.add_nodes(2)
    lab.submit(16 * MIB)
    wait_for_first_blocks(lab.nodes)
    lab.head.daemon.kill()
    lab.head.daemon.wait()
    lab.head.start_manager("--multicast", "off")
    lab.check_copies()
    assert all(0 < multicast_share(node) < 0.5 for node in lab.nodes)


@pytest.mark.parametrize("path, value", [(MANAGER, "0"), (MANAGER, "fast"), (NODE, "maybe")])
def test_a_bad_setting_is_refused(path, value):
    assert "off" in run([program(path), "--multicast", value], expect=2).stderr
