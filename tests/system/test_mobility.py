"""A laptop that sleeps or changes address, between hosts in network namespaces."""

import contextlib
import hashlib
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from clusters import NODE
from hosts import SUBNET
from processes import process_status, wait_until_gone
from support import wait_for, wait_for_lines

MIB = 1024 * 1024

# Keepalive would have said "no answer to a ping".
NOTICED = "it does not work since the network changed"

# More than a node keeps of what it has sent.
EARLY_BYTES = 12 * MIB


def family_of(pid):
    children = "".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid] + [each for child in children.split() for each in family_of(int(child))]


class Office:
    """A manager, and a laptop whose tasks each wait for a gate that is named after their node."""

    def __init__(self, add_machine, directory):
        self._add_machine = add_machine
        self._directory = directory
        self.head = add_machine("head", avahi=False)
        self.head.start_manager("--node-timeout", "600")
        self.head.hydractl("settings", "--lease", "100ms")
        self._token = self.head.issue_token()
        self.laptop = self.add_node("laptop")
        self._starts = directory / "starts"

    def add_node(self, name):
        node = self._add_machine(name, avahi=False)
        node.start(NODE, "--token-file", self._token, "--cpus", "2")
        wait_for(lambda: f"{name} is up" in self.head.log(), name)
        return node

    def submit(self, *flags, first="true"):
        gate = f"{self._directory}/$HYDRA_NODE.gate"
        os.mkfifo(self._directory / "laptop.gate")
        os.mkfifo(self._directory / "desktop.gate")
        return self.head.hydractl(
            "submit", *flags, "--shell",
            f"{first}; echo $HYDRA_NODE $$ >> {self._starts}; cat {gate}; echo $HYDRA_NODE"
        ).stdout.strip()

    def wait_for_starts(self, count):
        """Each attempt's node and process."""
        return [(name, int(pid)) for name, pid in map(str.split,
                                                      wait_for_lines(self._starts, count))]

    def open_gate(self, name):
        def try_to_open():
            with contextlib.suppress(OSError):
                os.close(os.open(self._directory / f"{name}.gate", os.O_WRONLY | os.O_NONBLOCK))
                return True
        wait_for(try_to_open, f"{name}'s task at its gate")

    def output(self, job):
        self.head.hydractl("job", "wait", job)
        return self.head.hydractl("job", "cat", job).stdout

    def partial_sizes(self):
        return [file.stat().st_size for file in self.head.home.glob("manager/partial/*/*")]

    @contextlib.contextmanager
    def asleep(self):
        family = family_of(self.laptop.daemon.pid)
        self._signal(family, signal.SIGSTOP)
        try:
            wait_for(lambda: process_status(family[0])["State"].startswith("T"), "the stop")
            yield
        finally:
            self._signal(family, signal.SIGCONT)

    @contextlib.contextmanager
    def asleep_past_its_lease(self):
        """A reset that the laptop never sees stands in for the manager's wait for an answer."""
        losses = self.head.log().count("was lost with laptop")
        attachments = self.head.log().count("laptop is up")
        with self.asleep():
            self.head.add_rule(f"tcp dport {self.laptop_port()} tcp flags & rst == 0 "
                               "reject with tcp reset", "filter hook output priority 0")
            self.head.hydractl("nodes", "--refresh", expect=None)
            wait_for(lambda: self.head.log().count("was lost with laptop") > losses, "the loss")
            yield
            self.laptop.host.run(f"ip address add 10.99.0.{losses + 1} dev eth0".split())
        wait_for(lambda: self.head.log().count("laptop is up") > attachments, "the laptop")

    def laptop_port(self):
        return re.findall(r"laptop is up, from [\d.]+:(\d+)", self.head.log())[-1]

    @staticmethod
    def _signal(pids, number):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


@pytest.fixture
def office(add_machine, tmp_path):
    return Office(add_machine, tmp_path)


def test_a_laptop_that_moves_delivers_its_result_and_finishes_its_fetch(office, tmp_path):
    laptop = office.laptop
    running = office.submit()
    [(_, task)] = office.wait_for_starts(1)
    data = os.urandom(8 * MIB)
    (tmp_path / "data").write_bytes(data)
    laptop.add_rule(f"ip daddr {laptop.host.address} quota over 6 mbytes drop")
    fetching = office.head.hydractl("submit", "--input", tmp_path / "data", "--",
                                    "sha256sum", "data").stdout.strip()
    wait_for(lambda: any(draft.stat().st_size > 5 * MIB for draft in laptop.home.glob("**/*.part")),
             "most of the archive")
    office.open_gate("laptop")
    wait_until_gone([task])

    laptop.move_to(f"{SUBNET}.99")
    assert office.output(running) == "laptop\n"
    assert office.output(fetching).split()[0] == hashlib.sha256(data).hexdigest()
    assert office.head.sent_bytes() < 12 * MIB
    assert NOTICED in laptop.log()
    assert len(office.wait_for_starts(1)) == 1
    [node] = json.loads(office.head.hydractl("nodes", "--json").stdout)["nodes"]
    assert node["address"].startswith(f"{SUBNET}.99:")


def test_a_laptop_that_wakes_finds_its_connection_dead(office):
    job = office.submit()
    office.wait_for_starts(1)
    with office.asleep():
        office.head.add_rule(f"tcp sport {office.laptop_port()} drop")
        time.sleep(3)  # the shortest sleep that a node notices
    office.open_gate("laptop")
    assert office.output(job) == "laptop\n"
    assert "woke after" in office.laptop.log() and NOTICED in office.laptop.log()


def test_a_task_that_was_queued_again_goes_on_however_often_its_laptop_sleeps(office):
    job = office.submit("--max-node-losses", "2", first=f"head -c {EARLY_BYTES} /dev/zero")
    office.wait_for_starts(1)
    wait_for(lambda: office.partial_sizes() == [EARLY_BYTES], "the early output")
    for _ in range(2):
        with office.asleep_past_its_lease():
            pass
    office.open_gate("laptop")
    assert office.output(job) == "\0" * EARLY_BYTES + "laptop\n"
    assert len(office.wait_for_starts(1)) == 1


def test_a_laptop_that_finishes_first_beats_the_second_attempt(office):
    job = office.submit()
    office.wait_for_starts(1)
    with office.asleep_past_its_lease():
        office.add_node("desktop")
        _, (name, rival) = office.wait_for_starts(2)
        assert name == "desktop"
    office.open_gate("laptop")
    assert office.output(job) == "laptop\n"
    wait_until_gone([rival])


def test_a_task_that_was_done_meanwhile_is_ended_when_its_laptop_wakes(office):
    job = office.submit(first="seq 100000")
    [(_, task)] = office.wait_for_starts(1)
    wait_for(office.partial_sizes, "the early output")
    with office.asleep_past_its_lease():
        office.add_node("desktop")
        office.open_gate("desktop")
        assert office.output(job).endswith("100000\ndesktop\n")
    wait_until_gone([task])
    assert office.output(job).endswith("100000\ndesktop\n")
    wait_for(lambda: not list(office.head.home.glob("manager/partial/*/*")), "the output to go")
