"""Looking after nodes: draining, removing, their INI file, and the static node list."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from clusters import HYDRACTL, MANAGER, NODE, hydractl, listing, wait_for_manager
from processes import wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for, wait_for_lines

HELD_TASK = "echo $HYDRA_NODE >>started; until [ -e go ]; do sleep 0.02; done # {}"


def row(name):
    return next(line for line in hydractl("nodes").stdout.splitlines() if line.startswith(name))


def hold_a_task_on_node1(spawn, directory):
    hydractl("drain", "-a", "-x", "node1")
    (directory / "line").write_text("1\n")
    with open(directory / "line") as line:
        job = spawn([program(HYDRACTL), "map", "--shell", HELD_TASK], stdin=line, cwd=directory)
    assert wait_for_lines(directory / "started", 1) == ["node1"]
    return job


def test_a_drained_node_finishes_its_task_and_stays_drained(cluster, spawn, tmp_path):
    job = hold_a_task_on_node1(spawn, tmp_path)
    waiting = spawn([program(HYDRACTL), "drain", "--wait", "--reason", "fan\x1b[2J", "node1"],
                    stderr=subprocess.PIPE, text=True)
    assert any("waiting for tasks" in line for line in waiting.stderr)
    assert "draining" in row("node1") and waiting.poll() is None
    (tmp_path / "go").touch()
    assert waiting.wait(DEADLINE_SECONDS) == 0 and job.wait(DEADLINE_SECONDS) == 0

    cluster.kill("node1")
    cluster.wait_for_state("node1", "DOWN")
    assert "node1: unreachable" in hydractl("drain", "--wait", "node1", expect=1).stderr
    cluster.kill("manager")
    hydractl("up")
    assert " drained " in row("node1") and r"fan\x1b[2J" in row("node1")
    assert r"node1: fan\x1b[2J" in hydractl("status").stdout

    with open(tmp_path / "line") as line:
        job = spawn([program(HYDRACTL), "map", "--shell", HELD_TASK], stdin=line, cwd=tmp_path)
    wait_for(lambda: listing("status")["waitingTasks"] == "1", "the task to wait")
    hydractl("resume", "node3")
    assert job.wait(DEADLINE_SECONDS) == 0
    assert (tmp_path / "started").read_text() == "node1\nnode3\n"


def test_an_unknown_name_changes_nothing(cluster):
    for command in "drain", "remove":
        assert "node01: no such node" in hydractl(command, "node1", "node01", expect=1).stderr
        assert "choose nodes" in hydractl(command, expect=2).stderr
    assert "200 bytes" in hydractl("drain", "--reason", "x" * 201, "node1", expect=1).stderr
    assert not cluster.nodes()["node1"]["drained"]


def test_removing_a_busy_node_takes_force_and_frees_its_name(cluster, spawn, tmp_path):
    job = hold_a_task_on_node1(spawn, tmp_path)
    assert "node1: running tasks" in hydractl("remove", "node[1-2]", expect=1).stderr
    assert len(cluster.nodes()) == 3
    daemon = cluster.pid("node1")
    hydractl("remove", "--force", "node[1-2]")
    assert list(cluster.nodes()) == ["node3"]
    wait_until_gone([daemon])
    spawn([program(NODE), "--name", "node2", "--token-file", cluster.token_file("node")[0]],
          env={**os.environ, "HYDRA_HOME": str(tmp_path / "new")})
    assert wait_for_lines(tmp_path / "started", 2) == ["node1", "node2"]
    (tmp_path / "go").touch()
    assert job.wait(DEADLINE_SECONDS) == 0


def test_the_ini_file_overrides_the_machine_and_flags_override_it(cluster, spawn, tmp_path):
    token = cluster.token_file("node")[0]
    (tmp_path / "a.ini").write_bytes(
        b"\xef\xbb\xbf; the old box\r\n[Node]\r\n\r\nname = node01\r\n  CPUs: 7 # of 8\r\n"
        b"memory = 1.5 GiB\r\nos = \"Caf\xc3\xa9 OS\"\r\ntoken_file = " + token.name.encode())
    spawn([program(NODE), "--config", tmp_path / "a.ini"])
    spawn([program(NODE), "--name", "node007", "--cpus", "2", "--config", tmp_path / "a.ini"])
    for name, cpus in ("node01", 7), ("node007", 2):
        cluster.wait_for_state(name, "UP")
        node = cluster.nodes()[name]
        assert (node["cpus"], node["report"]["os"]) == (cpus, "Café OS")
        assert int(node["report"]["memory"]["totalBytes"]) == 3 << 29
    result = hydractl("exec", "-w", "node[01,007]", "--shell", "echo $HYDRA_NODE")
    assert sorted(result.stdout.splitlines()) == ["node007: node007", "node01: node01"]
    hydractl("drain", "--reason", "lined up", "node01", "node2")
    assert row("node01").index("lined up") == row("node2").index("lined up")


@pytest.mark.parametrize("text, complaint", [
    ("\n# a note\ncpu = 2", ':3: unknown key "cpu"'),
    ("cpus = many\nother", ":1: cpus = many: it needs a whole number"),
    ("memory = 16", ":1: memory = 16: it needs a size above 0 with its unit"),
    ("os = a\x1b", r":1: os = a\x1b: it needs"),
    ("cpus = 1\ncpus = 2", ":2: cpus is already set on line 1"),
    ("cpus 2\nother = 1", ":1: expected KEY = VALUE"),
    ("[manager]\ncpus = 2", ":2: it is under [manager]"),
    ("listen = 127.0.0.1:1\nmanager = 127.0.0.1:1", ":2: set manager or listen"),
    ("os = " + "x" * 5000, ":1: the line is over"),
], ids=lambda value: value[:20])
def test_a_mistake_in_the_ini_file_is_named(text, complaint):
    file = Path(os.environ["HYDRA_HOME"], "node.ini")
    file.parent.mkdir()
    file.write_text(text)
    assert f"{file}{complaint}" in run([program(NODE)], expect=2).stderr


@pytest.fixture
def port():
    """A port that nothing else can take on 127.0.0.1, and that is free on 127.0.9.*."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def test_the_manager_dials_the_nodes_in_its_list(cluster, spawn, tmp_path, port):
    token = cluster.token_file("node")[0]
    nodes = [spawn([program(NODE), "--name", f"far{i}", "--listen", f"127.0.9.{i}:{port}",
                    "--cpus", "1", "--token-file", token]) for i in (1, 2)]
    file = cluster.home / "nodes.list"
    file.write_bytes(f"\ufeff# the annex\r\n\r\n127.0.9.[1-2]:{port}".encode())
    for i in 1, 2:
        cluster.wait_for_state(f"far{i}", "UP")
        assert cluster.nodes()[f"far{i}"]["address"] == f"127.0.9.{i}:{port}"

    cluster.kill("manager")
    hydractl("up")
    cluster.wait_for_state("far1", "UP")
    cluster.wait_for_state("far2", "UP")
    hydractl("drain", "-a", "-x", "far1")
    assert hydractl("map", "--shell", "echo $HYDRA_NODE {}", input="a\n").stdout == "far1 a\n"

    file.write_text("\n127.0.9.1:port\n")
    wait_for(lambda: "nodes.list:2: bad address" in cluster.log("manager"), "the complaint")
    (tmp_path / "shorter").write_text(f"127.0.9.1:{port}\n")
    (tmp_path / "shorter").replace(file)
    cluster.wait_for_state("far2", "DOWN")
    hydractl("exec", "-w", "far1", "true")
    hydractl("remove", "far1")
    assert nodes[0].wait(DEADLINE_SECONDS) == 1


def test_a_listening_node_refuses_another_clusters_manager(cluster, spawn, tmp_path, port):
    address = f"127.0.9.1:{port}"
    node = spawn([program(NODE), "--name", "far", "--listen", address, "--token-file",
                  cluster.token_file("node")[0]], stderr=subprocess.PIPE, text=True)
    (tmp_path / "list").write_text(address)
    other = {**os.environ, "HYDRA_HOME": str(tmp_path / "other")}
    spawn([program(MANAGER), "--listen", "127.0.0.1:0", "--node-list", tmp_path / "list"],
          env=other)
    assert "fingerprint" in next(line for line in node.stderr if "refused a connection" in line)
    (cluster.home / "nodes.list").write_text(address)
    cluster.wait_for_state("far", "UP")


def test_the_manager_says_how_often_nodes_report(spawn, tmp_path):
    spawn([program(MANAGER), "--listen", "127.0.0.1:0", "--report-interval", "0.1"])
    wait_for_manager()
    (tmp_path / "token").write_text(hydractl("token").stdout)
    spawn([program(NODE), "--name", "a", "--token-file", tmp_path / "token"])
    times = set()

    def has_reported_often():
        times.update(node["reportedMs"] for node in listing("nodes")["nodes"])
        return len(times) > 8  # more than the default interval allows before the deadline

    wait_for(has_reported_often, "reports")
