"""A run's workers as a group: their ranks, leaving nodes that want them gone, and late batches."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from clusters import NODE, hydractl
from processes import is_running, process_status, wait_until_gone
from skeleton_runs import Gate, client, last_job, lines, numbered, wait_for_job
from support import DEADLINE_SECONDS, program, run, wait_for

AUTOMATIC = -2


class Leader:
    """A client that is given its items a round at a time."""

    def __init__(self, spawn, directory, *options, **worker):
        self.process = spawn(client("keep_order", *options, **worker), stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, text=True, bufsize=1)
        self.directory = directory
        self.gate_count = 0

    def new_gate(self):
        self.gate_count += 1
        return Gate(self.directory / f"gate{self.gate_count}")

    def put(self, items):
        self.process.stdin.write(lines([*items, "wait"]))

    def results(self):
        return [line.strip().split(" ", 1)[1]
                for line in iter(self.process.stdout.readline, "waited\n")]

    def hold(self, count, word="hold"):
        """Gives `count` workers an item each. Returns their gate, and their nodes and pids."""
        gate = self.new_gate()
        self.put([f"{word} {gate.directory}"] * count)
        return gate, gate.wait_for(count)

    def roll_call(self, count):
        """Returns the workers, once they have all joined and told their ranks."""
        for word in ["hold", "rank"]:
            gate, workers = self.hold(count, word)
            gate.open()
            results = self.results()
        assert sorted(results) == [f"{rank} of {count}" for rank in range(count)]
        return workers

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(DEADLINE_SECONDS) == 0


class Owner:
    """The other user of a two-CPU machine, as its /proc shows them."""

    def __init__(self, root):
        self.root = root
        self.busy_ticks = self.idle_ticks = 0
        (root / "proc/self").mkdir(parents=True)
        (root / "proc/self/stat").write_text("1 (node) S" + " 0" * 20)
        self.use(0)

    def use(self, cpus):
        """Lets one second pass."""
        self.busy_ticks += round(100 * cpus)
        self.idle_ticks += round(100 * (2 - cpus))
        times = f"{self.busy_ticks} 0 0 {self.idle_ticks} 0 0 0 0 0 0"
        (self.root / "next").write_text(f"cpu  {times}\ncpu0 {times}\ncpu1 {times}\n")
        (self.root / "next").rename(self.root / "proc/stat")


def is_stopped(pid):
    return process_status(pid)["State"].startswith("T")


@pytest.fixture
def lead(spawn, tmp_path):
    return lambda *options, **worker: Leader(spawn, tmp_path, *options, **worker)


def test_ranks_stay_dense_through_a_drain_a_death_and_a_join(cluster, lead):
    leader = lead()
    leader.roll_call(3)

    gate, workers = leader.hold(3)
    hydractl("drain", "node1")
    assert is_running(dict(workers)["node1"])
    gate.open()
    assert len(leader.results()) == 3
    hydractl("drain", "--wait", "node1")
    assert leader.roll_call(2) == workers[1:]

    cluster.kill("node2")
    cluster.wait_for_state("node2", "DOWN")
    assert leader.roll_call(1) == workers[2:]

    hydractl("resume", "node1")
    assert [node for node, _ in leader.roll_call(2)] == ["node1", "node3"]
    leader.finish()


def test_one_worker_leaves_for_each_cpu_that_the_owner_takes(cluster, lead, spawn, tmp_path):
    def use_until_withdrawn(cpus, count):
        wait_for(lambda: owner.use(cpus) or count == cluster.nodes()["desk"]["report"].get(
            "withdrawnCpus", 0), f"{count} CPUs to be withdrawn")

    owner = Owner(tmp_path / "root")
    hydractl("drain", "node[1-3]")
    spawn([program(NODE), "--token-file", cluster.token_file("node")[0], "--name", "desk",
           "--cpus", "3", "--sensor-root", owner.root, "--upper-threshold", "1",
           "--threshold-interval", "0.01"], stderr=subprocess.DEVNULL)
    leader = lead()
    leader.roll_call(3)

    gate, workers = leader.hold(3)
    use_until_withdrawn(1.5, 1)
    assert all(is_running(pid) for _, pid in workers)
    gate.open()
    assert len(leader.results()) == 3
    wait_for(lambda: not all(is_running(pid) for _, pid in workers), "a worker to leave")
    hydractl("nodes", "--refresh")
    assert set(leader.roll_call(2)) < set(workers)

    use_until_withdrawn(0, 0)
    leader.roll_call(3)
    leader.finish()


@pytest.mark.parametrize("worker", [("2",), ("1", "reduce")], ids=["pipe", "map-reduce"])
def test_a_stuck_workers_batch_is_done_by_another_and_counts_once(worker, cluster, tmp_path):
    gate = Gate(tmp_path / "gate")
    items = [*range(3000), f"once {gate.directory}", *range(3000)]
    output = run(client("keep_order", f"overdue_ms={AUTOMATIC}", worker=worker),
                 input=lines(items)).stdout.splitlines()
    if "reduce" in worker:
        assert "".join(line.split(" ", 1)[1] for line in output) == "".join(
            f"{item}/1;" for item in items)
    else:
        assert output == numbered(items, "/1/2")
    wait_for_job("SUCCEEDED")


def test_a_worker_is_started_for_an_overdue_item_and_the_first_may_still_win(cluster, lead):
    leader = lead("overdue_ms=1")
    gate = leader.new_gate()
    leader.put([gate.item])
    workers = gate.wait_for(3)
    assert len({node for node, _ in workers}) > 1
    first, *others = sorted((pid for _, pid in workers), key=lambda pid: next(
        gate.directory.glob(f"*-{pid}")).stat().st_mtime_ns)
    for pid in others:
        os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: all(is_stopped(pid) for pid in others), "the others to stop")
    gate.open()
    assert leader.results() == [f"{gate.item}/1"]
    leader.finish()
    wait_until_gone([first, *others])
    wait_for_job("SUCCEEDED")


@pytest.fixture
def node_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(program(NODE)).parent}:{os.environ['PATH']}")


def test_the_clients_machine_does_a_batch_that_no_node_has_room_for(cluster, lead, node_on_path):
    leader = lead("local_fallback", "overdue_ms=1000", "nodes=node1")
    leader.put(["a"])
    assert leader.results() == ["a/1"]
    gate = leader.new_gate()
    leader.put([gate.item])
    wait_for(lambda: list(gate.directory.glob("client-of-job-1-*")), "a worker on this machine")
    gate.open()
    assert leader.results() == [f"{gate.item}/1"]
    leader.finish()
    wait_for_job("SUCCEEDED")


def test_the_clients_machine_does_a_whole_run_that_gets_no_node(cluster, node_on_path):
    hydractl("drain", "node[1-3]")
    result = run(client("keep_order", "local_fallback", "overdue_ms=100"), input=lines(range(500)))
    assert result.stdout.splitlines() == numbered(range(500))
    assert "so this machine helps" in result.stderr
    wait_for_job("SUCCEEDED")


def test_a_run_keeps_to_its_requirements_and_leaves_no_task_queued(cluster, lead):
    hydractl("up", "--nodes", "4", "--cpus", "2")
    leader = lead("cpus=2", "nodes=node4")
    gate = leader.new_gate()
    leader.put([gate.item] * 20)
    assert [node for node, _ in gate.wait_for(1)] == ["node4"]
    wait_for(lambda: last_job()["taskCount"] == "3", "two spare tasks")
    gate.open()
    assert len(leader.results()) == 20
    hydractl("drain", "node4")
    leader.finish()
    wait_for_job("SUCCEEDED")
    assert (last_job()["taskCount"], last_job()["finishedCount"]) == ("3", "1")
    hydractl("job", "cat", "last")
