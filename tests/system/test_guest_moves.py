"""Guests that move between nodes."""

import json
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest

from accounts import ENDLESS, job_info, wait_until_ended
from clusters import HYDRACTL, MANAGER, hydractl, listing
from counting import Gate, unbroken_count, wait_for_guest
from guest_hosts import UP, emulators_of, other_than, result_of, saved_files
from pool_scenarios import add_pool, allocations, wait_until_released
from processes import process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for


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


def test_a_restored_manager_runs_a_guest_again_from_its_last_move(hosts, gate, spawn, tmp_path):
    job = start_counting(gate)
    follower = Follower(spawn, tmp_path, job)
    follower.wait_for_more()
    boot = follower.file.read_text().split()[0]
    hydractl("drain", "--wait", wait_for_guest(state="RUNNING")["node"])
    wait_for_guest(state="RUNNING", moveCount=1)
    emulators = emulators_of(hosts)
    hydractl("backup", tmp_path / "backup")
    hosts.kill("manager")
    shutil.rmtree(hosts.home / "manager")
    run([program(MANAGER), "--restore", tmp_path / "backup"])
    hydractl(*UP)

    wait_until_gone(emulators)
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


def test_a_guest_outlives_its_allocation_and_keeps_its_time_limit(slurm, image, gate, tmp_path):
    slurm.hydractl("image", "add", "small", image)
    add_pool(slurm, "--cpus", 1, "--time-limit", "15s")
    job = slurm.hydractl("submit", "--vm", "small", "--time-limit", "16s", "--max-node-losses", 9,
                         "--shell", gate.script).stdout.strip()
    follower = Follower(partial(slurm.head.host.popen, env=slurm.head.environment), tmp_path, job)
    wait_for(lambda: slurm.listing("job", "info", job)["state"] == "FAILED", "the job's end", 240)
    reply = slurm.hydractl("call", "manager", "hydra.v1.Computation/ListResults", "-d",
                           json.dumps({"jobId": job})).stdout
    outcome = json.loads(reply)["results"][0]["outcome"]
    assert outcome["kind"] == "TIMED_OUT" and outcome["moveCount"] >= 1
    assert int(outcome["wallMs"]) >= 16_000 and len(allocations(slurm)) >= 2
    follower.process.wait(DEADLINE_SECONDS)
    output = slurm.hydractl("job", "cat", job, expect=None).stdout
    assert output == follower.file.read_text()
    unbroken_count(output)  # which on a busy machine may not have begun
    wait_until_released(slurm)
    assert list(slurm.scratch.iterdir()) == []
