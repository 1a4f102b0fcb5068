"""hydractl exec, and the supervision of process trees."""

import os
import signal
import subprocess

import pytest

from clusters import HYDRACTL, hydractl
from processes import is_running, wait_until_gone
from support import DEADLINE_SECONDS, program, wait_for_lines

WHO = ["--shell", "echo $HYDRA_NODE"]

# Three processes that write their ids: the leader, one deaf to SIGTERM, and an orphan in a session
# of its own.
TREE = """
(setsid sh -c 'echo $$ >>pids; exec sleep 600' &)
sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 600' &
echo $$ >>pids
until [ $(wc -l <pids) = 3 ]; do sleep 0.01; done
"""


def lines(result):
    return sorted(result.stdout.splitlines())


def test_nodes_are_chosen_by_sets_and_host_files(cluster, tmp_path):
    assert lines(hydractl("exec", "-a", *WHO)) == [f"node{i}: node{i}" for i in (1, 2, 3)]
    assert lines(hydractl("exec", "-N", "-w", "node[1-3]", "-x", "node2", *WHO)) == [
        "node1", "node3"]
    hosts = tmp_path / "hosts"
    hosts.write_bytes(b"\xef\xbb\xbfnode3 # the fast one\r\n\r\n# node2\r\nnode[1]")
    assert lines(hydractl("exec", "-N", "--hostfile", hosts, *WHO)) == ["node1", "node3"]
    hosts.write_bytes(b"node1\r# node2\rnode3\r")
    assert lines(hydractl("exec", "-N", "--hostfile", hosts, *WHO)) == ["node1", "node3"]
    hosts.write_text("node1\n", encoding="utf-16-le")
    assert "UTF-16" in hydractl("exec", "--hostfile", hosts, *WHO, expect=2).stderr
    hosts.write_text("# node1\n")
    assert "hosts names no node" in hydractl("exec", "--hostfile", hosts, *WHO, expect=2).stderr
    hosts.write_bytes(b"node1\r\nnode[2\r\n")
    assert "hosts:2:" in hydractl("exec", "--hostfile", hosts, *WHO, expect=2).stderr
    assert "no node" in hydractl("exec", "-a", "-x", "node[1-3]", *WHO, expect=1).stderr


def test_identical_output_is_merged(cluster):
    result = hydractl("exec", "-ab", "--shell", "[ $HYDRA_NODE = node2 ] && printf odd || ls /")
    rule = "-" * 15 + "\n"
    same = subprocess.check_output(["ls", "/"], text=True)
    assert result.stdout == f"{rule}node[1,3] (2)\n{rule}{same}{rule}node2\n{rule}odd\n"


def test_words_and_output_are_passed_exactly(cluster):
    words = [b"", b"a  b", b"'\"$HOME*", b"line\nbreak", b"\xff\xfe", b"{}", b"-x"]
    result = hydractl("exec", "-Nw", "node1", "--", "printf", r"%s\0", *words, text=False)
    assert result.stdout == b"".join(word + b"\0" for word in words)


def test_failures_and_unreachable_nodes_are_named(cluster):
    cluster.kill("node3")
    cluster.wait_for_state("node3", "DOWN")
    result = hydractl("exec", "-a", "-w", "node01", "--shell", "echo out; echo err >&2; exit 7",
                      expect=1)
    assert lines(result) == ["node1: out", "node2: out"]
    for text in ["node1: err", "node[1-2]: exited with status 7", "node3: unreachable",
                 "node01: no such node"]:
        assert text in result.stderr
    result = hydractl("exec", "-w", "node1", "--", b"./no\xff\x1b", expect=1)
    assert r'node1: cannot run "./no\xff\x1b": No such file' in result.stderr


def test_a_command_starts_clean(cluster):
    result = hydractl("exec", "-Nw", "node1", "--shell",
                      "cat; ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status")
    *descriptors, _, blocked, _, ignored = result.stdout.split()
    assert descriptors == ["0", "1", "2"]
    ordinary_signals = (1 << 31) - 1
    assert int(blocked, 16) == 0 and int(ignored, 16) & ordinary_signals == 0


def test_what_a_command_leaves_running_is_ended(cluster, tmp_path):
    hydractl("exec", "-w", "node1", "--shell", TREE, cwd=tmp_path)
    assert not any(map(is_running, wait_for_lines(tmp_path / "pids", 3)))


def test_a_timeout_ends_the_whole_tree(cluster, tmp_path):
    result = hydractl("exec", "-w", "node1", "-u", "1", "--shell", TREE + "wait", cwd=tmp_path,
                      expect=1)
    assert "node1: timed out" in result.stderr
    assert not any(map(is_running, (tmp_path / "pids").read_text().split()))


@pytest.mark.parametrize("victim", ["client", "node1", "manager", "supervisor"])
def test_a_death_ends_the_whole_tree_and_nothing_runs_again(cluster, spawn, tmp_path, victim):
    client = spawn([program(HYDRACTL), "exec", "-w", "node1", "--shell",
                    f"echo $PPID >>runs; {TREE} wait"], cwd=tmp_path, stderr=subprocess.PIPE)
    pids = wait_for_lines(tmp_path / "pids", 3)
    if victim == "client":
        client.kill()
    elif victim == "supervisor":
        os.kill(int((tmp_path / "runs").read_text()), signal.SIGKILL)
    else:
        cluster.kill(victim)
    wait_until_gone(pids)
    if victim != "client":
        assert client.wait(DEADLINE_SECONDS) == 1
        assert b"unknown" in client.stderr.read()
    hydractl("up")
    hydractl("exec", "-a", "true")
    assert len((tmp_path / "runs").read_text().split()) == 1


def test_one_supervisor_serves_command_after_command(cluster):
    first, second = (hydractl("exec", "-w", "node1", "--shell", "echo $PPID") for _ in range(2))
    assert first.stdout == second.stdout
