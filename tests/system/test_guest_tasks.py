"""What a node does with a guest, in real QEMU by software emulation."""

import os
import random
import re
import resource
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest

from accounts import Member, job_info
from clusters import Cluster, hydractl, listing, local_cluster
from processes import descendants, process_status, wait_until_gone
from support import wait_for
from trees import make_tree

PATIENCE_SECONDS = 300
MIB = 1 << 20
GLUTTON = 'BEGIN { for (;;) kept[i++] = sprintf("%1000000s", "") }'


class Hosts(Cluster):
    """Two nodes of two CPUs, and the image "small"."""

    def submit(self, *words, user=()):
        return hydractl(*user, "submit", "--vm", "small", *words).stdout.strip()

    def finish(self, job, expect=0):
        hydractl("job", "wait", job, expect=expect, timeout=PATIENCE_SECONDS)
        return hydractl("job", "cat", job, "--errors", expect=None)

    def processes(self):
        """The names of all that descend from the nodes, by their ids."""
        nodes = dict.fromkeys(map(self.pid, ("node1", "node2")), "node")
        return nodes | {pid: name for node in nodes for pid, name in descendants(node).items()}

    def emulators(self):
        return [pid for pid, name in self.processes().items() if name.startswith("qemu-system")]

    def wait_for_emulator(self):
        return wait_for(self.emulators, "QEMU to start", PATIENCE_SECONDS)[0]

    def has_files_on_their_way(self):
        """Whether the guest has begun to write to its disk, or has been sent all its files."""
        try:
            return any(each.stat().st_size > MIB or not each.with_name("parcel").exists()
                       for each in self.home.glob("nodes/*/work/*/machine/overlay"))
        except FileNotFoundError:
            return False

    def wait_until_clean(self):
        wait_for(lambda: not list(self.home.glob("nodes/*/work/*")), "the work to be removed")
        assert not self.emulators()

    def move(self):
        """Moves the one guest to the other node."""
        def running():
            return [each for each in listing("guests")["guests"] if each["state"] == "RUNNING"]

        node = wait_for(running, "the guest to run", PATIENCE_SECONDS)[0]["node"]
        hydractl("drain", node, "--wait", timeout=PATIENCE_SECONDS)
        wait_for(lambda: [each for each in running() if each["node"] != node], "the move")
        hydractl("resume", node)

    def fail_to_move(self):
        """Leaves the guest's runner no room for its memory."""
        runner = int(process_status(self.wait_for_emulator())["PPid"])
        resource.prlimit(runner, resource.RLIMIT_FSIZE, (20 * MIB, 20 * MIB))
        node = listing("guests")["guests"][0]["node"]
        hydractl("drain", node)
        wait_for(lambda: "cannot write its memory: File too large" in self.log("manager"),
                 "the refusal", PATIENCE_SECONDS)
        hydractl("resume", node)


@pytest.fixture
def hosts(image, tmp_path, monkeypatch):
    """QEMU would split the name of their home at its comma."""
    monkeypatch.setenv("HYDRA_HOME", str(tmp_path / "a,b"))
    monkeypatch.setenv("SITE_SECRET", "hunter2")
    with local_cluster("--nodes", 2, "--cpus", 2, node_ini="kvm = off\n", kind=Hosts) as started:
        hydractl("image", "add", "small", image)
        yield started


class Gate:
    """A port on loopback, at which a guest can wait until the test lets it go on."""

    def __init__(self, listener):
        self.listener = listener
        # A move leaves nc waiting for ever, and its own -w covers only connecting.
        ask = f"timeout 5 nc 10.0.2.2 {listener.getsockname()[1]} </dev/null >answer"
        self.command = f"until {{ {ask}; }} 2>/dev/null; grep -q open answer; do :; done"

    def answer(self, word):
        with self.listener.accept()[0] as connection, suppress(ConnectionError):
            connection.sendall(word)

    def open_until(self, condition):
        self.listener.settimeout(0.1)

        def let_through():
            with suppress(TimeoutError):
                self.answer(b"open\n")
            return condition()

        wait_for(let_through, "the guest to pass the gate", PATIENCE_SECONDS)


@pytest.fixture
def gate():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        yield Gate(listener)


def has_ended(job):
    return lambda: not listing("guests")["guests"] and not job_info(job)["running"]


def test_a_users_task_runs_in_a_sandboxed_guest_with_its_unit_and_files(hosts, tmp_path):
    data = random.randbytes(MIB + 1)
    unit = make_tree(tmp_path / "unit", {
        "deploy.sh": "echo noise\r\nuname -r > built\r\n",
        "task": """#!/bin/sh
            printf '[%s]' "$@" "$COLOUR" "$SITE_SECRET" $(nproc) $(ls /sys/class/net)
            echo complaint >&2
            mkdir -p out/deep/er empty
            cp data out/deep/er/copy.bin
            ln -s /etc/passwd out/link.bin
            grep MemTotal /proc/meminfo > memory
            exit 3"""})
    (unit / "task").chmod(0o755)
    (tmp_path / "data").write_bytes(data)
    job = hosts.submit("--unit", unit, "--input", tmp_path / "data", "--cpus", "2", "--mem", "320M",
                       "--output", "**/*.bin", "--output", "built", "--output", "memory",
                       "--env", "COLOUR=dark red", "--", "./task", "a b", "", "$HOME", "é,'\"",
                       user=Member(hosts, "ada").flags)
    result = hosts.finish(job, expect=1)
    assert result.stdout == "[a b][][$HOME][é,'\"][dark red][][2][lo]"
    assert "complaint\n" in result.stderr and "status 3" in result.stderr
    assert int(job_info(job)["emulatedCount"]) == 1
    hydractl("job", "fetch", job, tmp_path / "fetched", expect=None)
    files = {file.name: file for file in (tmp_path / "fetched").rglob("*") if not file.is_dir()}
    assert files["copy.bin"].read_bytes() == data
    assert os.readlink(files["link.bin"]) == "/etc/passwd"
    assert "cloud" in files["built"].read_text()
    assert 256 * 1024 < int(files["memory"].read_text().split()[1]) < 320 * 1024
    assert "data" not in files
    hosts.wait_until_clean()


def test_each_way_of_failing_is_explained(hosts, image, tmp_path):
    broken = shutil.copytree(image, tmp_path / "broken")
    (broken / "disk.qcow2").unlink()
    (broken / "disk.raw").write_bytes(bytes(MIB))
    hydractl("image", "add", "broken", broken)
    unit = make_tree(tmp_path / "unit", {"deploy.sh": "echo no compiler; exit 7"})
    cases = {
        "signal 11": ["--shell", "kill -SEGV $$"],
        'cannot run "absent" in the guest: No such file': ["--", "absent"],
        "stopped before its task ended: .*Kernel panic": ["--shell", "echo c >/proc/sysrq-trigger"],
        "ran out of its guest's 128M": ["--mem", "128M", "--", "awk", GLUTTON],
        "did not boot: .*cannot mount an ext4 or XFS root": ["--vm", "broken", "--", "true"],
        "deploy.sh exited with status 7 in the guest": ["--unit", unit, "--", "true"],
    }
    jobs = {reason: hosts.submit(*words) for reason, words in cases.items()}
    for reason, job in jobs.items():
        said = hosts.finish(job, expect=1).stderr + hydractl("job", "info", job).stdout
        assert re.search(reason, said), said
    hosts.wait_until_clean()


def test_nothing_outlasts_a_time_limit_a_cancel_or_the_daemon(hosts):
    job = hosts.submit("--time-limit", "500ms", "--", "sleep", "600")
    assert "timed out" in hosts.finish(job, expect=1).stderr
    hosts.wait_until_clean()

    job = hosts.submit("--", "sleep", "600")
    hosts.wait_for_emulator()
    hydractl("job", "cancel", job)
    hosts.wait_until_clean()

    hosts.submit("-w", "node1", "--", "sleep", "600", user=Member(hosts, "ada").flags)
    emulator = hosts.wait_for_emulator()
    assert os.readlink(f"/proc/{emulator}/ns/net") != os.readlink("/proc/self/ns/net")
    hosts.kill("node1")
    wait_until_gone([emulator])
    hosts.wait_until_clean()


def test_a_guest_loses_no_byte_whenever_it_moves_or_fails_to(hosts, gate, tmp_path):
    earliest = int(time.time())
    data = random.randbytes(16 * MIB)
    (tmp_path / "data").write_bytes(data)
    job = hosts.submit("--input", tmp_path / "data", "--output", "data", "--shell", f"""
        (i=0; until [ -e stop ]; do seq $((i + 1)) $((i += 5000)); done) &
        date -s 2001-01-01 >/dev/null; {gate.command}; touch stop; wait
        until [ $(date +%Y) != 2001 ]; do sleep 1; done; date +%s >&2""")
    hosts.wait_for_emulator()
    hosts.move()  # while it boots, unless this process is held up
    wait_for(hosts.has_files_on_their_way, "its files", PATIENCE_SECONDS)
    hosts.move()
    gate.answer(b"shut\n")
    hosts.move()
    hosts.fail_to_move()
    gate.open_until(has_ended(job))

    result = hosts.finish(job)
    lines = result.stdout.splitlines()
    assert lines and lines == [str(number + 1) for number in range(len(lines))]
    assert earliest <= int(result.stderr) <= time.time() + 1
    hydractl("job", "fetch", job, tmp_path / "fetched")
    assert next((tmp_path / "fetched").rglob("data")).read_bytes() == data
    hosts.wait_until_clean()
    cached = [each for each in hosts.home.glob("nodes/*/cache/*-*") if each.suffix != ".image"]
    assert len(cached) == 1, "only the input stays in a cache"


def test_a_sandboxed_guest_joins_as_a_node_and_keeps_its_token_to_itself(hosts):
    ada = Member(hosts, "ada")
    ada.run("vcluster", "create", "lab", "--nodes", "1", "--image", "small", "--wait",
            timeout=PATIENCE_SECONDS)
    hosts.move()
    token, inside = ada.run("map", "--array", "1", "--label", "vcluster=lab", "--shell",
                            "cat /hydra/node/token; echo; cat /proc/cmdline /proc/[0-9]*/cmdline "
                            "/proc/self/environ /proc/$PPID/environ; ls /sys/class/net",
                            timeout=PATIENCE_SECONDS).stdout.split("\n", 1)
    assert "hydra-node" in inside and "eth0" not in inside
    assert len(token) > 100 and token not in inside
    for pid in hosts.processes():
        for file in "cmdline", "environ":
            with suppress(FileNotFoundError, ProcessLookupError):
                assert token.encode() not in Path(f"/proc/{pid}/{file}").read_bytes()
    ada.run("vcluster", "remove", "lab")
    hosts.wait_until_clean()
