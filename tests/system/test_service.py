"""Units, packages, and a node's restart for an upgrade. tools/test-packages boots them."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

from clusters import MANAGER, NODE, hydractl, listing
from support import CHECKOUT, DEADLINE_SECONDS, program, run, wait_for, wait_for_lines


def install(source, target):
    """As dpkg does: a new file takes the name."""
    shutil.copy(source, f"{target}.new")
    os.rename(f"{target}.new", target)


def start_node(lab, file):
    """Its token comes through a pipe, which is empty after a restart."""
    install(program(NODE), file)
    log, settings = file.with_suffix(".log"), file.with_suffix(".ini")
    settings.touch()
    with log.open("w") as output:
        node = lab.spawn(["prlimit", "--nofile=900:", file, "--name", "n", "--cpus", "2",
                          "--token-file", "/dev/stdin", "--config", settings],
                         stdin=subprocess.PIPE, stderr=output)
    with node.stdin:
        node.stdin.write(Path(lab.token).read_bytes())
    lab.wait_for_state("n", "UP")
    return node, log


def submit(script):
    return hydractl("submit", "--shell", script).stdout.strip()


def test_a_node_lets_its_work_finish_and_restarts_as_the_new_program(lab, tmp_path):
    file, began, gate = tmp_path / "hydra-node", tmp_path / "began", tmp_path / "gate"
    node, log = start_node(lab, file)
    wait = f"echo >>{began}; until [ -e {gate}$0 ]; do sleep 0.05; done"
    first = submit(f"sh -c '{wait}' 1; echo attempt $HYDRA_ATTEMPT")
    command = lab.spawn([program("hydractl/hydractl"), "exec", "-a", "--", "sh", "-c", wait, "2"])
    wait_for_lines(began, 2)

    install(program(NODE), file)
    node.send_signal(signal.SIGUSR2)
    wait_for(lambda: "restarts when its work is done" in hydractl("nodes").stdout, "the news")
    assert "(tasks: 1; detached runs: 0; execs, shells and copies: 1)" in log.read_text()
    assert re.search(r"^Restart\W+n: when", hydractl("status").stdout, re.M)
    assert "n: taking no new task, to restart" in hydractl("doctor").stdout
    second = submit(f"readlink /proc/{node.pid}/exe; ulimit -n")
    assert "to restart" in hydractl("job", "why", second).stdout
    Path(f"{gate}1").touch()
    hydractl("job", "wait", first)
    assert hydractl("job", "cat", first).stdout == "attempt 1\n"
    Path(f"{gate}2").touch()
    assert command.wait(DEADLINE_SECONDS) == 0

    hydractl("job", "wait", second)
    assert hydractl("job", "cat", second).stdout == f"{file}\n900\n"
    assert log.read_text().count("is attached") == 2
    assert "restarts" not in hydractl("nodes").stdout
    assert listing("status")["restartingNodes"] == ""
    node.terminate()
    assert node.wait(DEADLINE_SECONDS) == 0


def test_the_manager_ignores_that_signal_and_says_why_nodes_leave(cluster):
    os.kill(cluster.pid("manager"), signal.SIGUSR2)
    os.kill(cluster.pid("node1"), signal.SIGUSR2)
    os.kill(cluster.pid("node2"), signal.SIGTERM)
    for line in ["ignoring SIGUSR2", "node1 is down: it is restarting",
                 "node2 is down: it has stopped"]:
        wait_for(lambda: line in cluster.log("manager"), line)


def test_a_restart_waits_for_the_output_of_an_exec_that_has_ended(lab, tmp_path):
    node, log = start_node(lab, tmp_path / "hydra-node")
    count = tmp_path / "count"
    fill = textwrap.dedent(f"""
        import os, select
        lines = 0
        while select.select([], [1], [], 0.5)[1]:
            os.write(1, b"x" * 4095 + b"\\n")
            lines += 1
        print(lines, file=open("{count}", "w"))""")
    command = lab.spawn([program("hydractl/hydractl"), "exec", "-a", "--", sys.executable, "-c",
                         fill], stdout=subprocess.PIPE)
    wait_for_lines(count, 1)
    node.send_signal(signal.SIGUSR2)
    wait_for(lambda: "taking no more tasks" in log.read_text(), "the request")
    with contextlib.suppress(subprocess.TimeoutExpired):
        command.wait(0.5)  # the node's chance to restart too soon
    output = command.communicate(timeout=DEADLINE_SECONDS)[0]
    assert (command.returncode, len(output.splitlines())) == (0, int(count.read_text()))
    wait_for(lambda: log.read_text().count("is attached") == 2, "the restart")


def test_a_restart_waits_for_a_copy_until_its_sender_has_gone(lab, tmp_path):
    node, log = start_node(lab, tmp_path / "hydra-node")
    with (tmp_path / "large").open("wb") as large:
        large.write(os.urandom(4 * 2**20))
        large.truncate(16 * 2**30)
    sender = lab.spawn([program("hydractl/hydractl"), "cp", large.name, f"n:{tmp_path}/copy"])
    try:
        wait_for(lambda: list(tmp_path.glob(".hydra-cp-*")), "the copy to begin")
        sender.send_signal(signal.SIGSTOP)
        node.send_signal(signal.SIGUSR2)
        wait_for(lambda: "execs, shells and copies: 1" in log.read_text(), "the request")
        with contextlib.suppress(subprocess.TimeoutExpired):
            sender.wait(0.5)  # the node's chance to restart too soon
        assert "restarting" not in log.read_text()
    finally:
        sender.kill()
    wait_for(lambda: log.read_text().count("is attached") == 2, "the restart")
    assert not list(tmp_path.glob(".hydra-cp-*"))


def test_a_node_that_could_not_start_again_carries_on(lab, tmp_path):
    file, began, gate = tmp_path / "hydra-node", tmp_path / "began", tmp_path / "gate"
    node, log = start_node(lab, file)
    submit(f"echo >{began}; until [ -e {gate} ]; do sleep 0.05; done")
    wait_for_lines(began, 1)
    node.send_signal(signal.SIGUSR2)
    wait_for(lambda: "taking no more tasks" in log.read_text(), "the request")
    file.with_suffix(".ini").write_text("cups = 4\n")
    gate.touch()
    wait_for(lambda: 'hydra-node.ini:1: unknown key "cups"' in log.read_text(), "the refusal")

    file.unlink()
    node.send_signal(signal.SIGUSR2)
    wait_for(lambda: "not restarting: cannot run" in log.read_text(), "the refusal")
    file.write_bytes(b"\x7fELF, cut short")
    file.chmod(0o700)
    node.send_signal(signal.SIGUSR2)
    wait_for(lambda: "exited with status 127" in log.read_text(), "the refusal")
    assert log.read_text().count("is attached") == 1
    assert hydractl("map", "echo", input="still\n").stdout == "still\n"
    heading, row = hydractl("nodes").stdout.splitlines()
    version = run([program(NODE), "--version"]).stdout.split()[1]
    assert row[heading.index("VERSION"):].startswith(version)


def test_a_restart_needs_no_second_token_but_is_refused_with_a_bad_one(lab, tmp_path):
    settings, pipe, log = tmp_path / "node.ini", tmp_path / "pipe", tmp_path / "log"
    os.mkfifo(pipe)
    settings.write_text("name = n\ntoken-file = pipe\n")
    with log.open("w") as output:
        node = lab.spawn([program(NODE), "--config", settings], stderr=output)
    pipe.write_text(lab.token.read_text())
    lab.wait_for_state("n", "UP")
    (tmp_path / "empty").touch()
    for text, refusal in [("name = other", "other has not joined"),
                          ("name = n\ntoken-file = empty", f"{tmp_path}/empty")]:
        settings.write_text(text)
        node.send_signal(signal.SIGUSR2)
        wait_for(lambda: refusal in log.read_text(), "the refusal")
    assert log.read_text().count("not restarting") == 2
    settings.write_text("name = n\ntoken-file = pipe\n")
    node.send_signal(signal.SIGUSR2)
    wait_for(lambda: log.read_text().count("is attached") == 2, "the restart")


def test_daemons_tell_systemd_when_they_are_ready_and_tasks_cannot(spawn, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"hydra-test-{os.getpid()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(DEADLINE_SECONDS)
        environment = {**os.environ, "NOTIFY_SOCKET": f"@{name}"}
        spawn([program(MANAGER), "--listen", "127.0.0.1:0"], env=environment)
        assert systemd.recv(64) == b"READY=1"
        spawn([program(NODE), "--name", "n"],
              env={**environment, "HYDRA_TOKEN": listing("token")["token"]})
        assert systemd.recv(64) == b"READY=1"
    assert "NOTIFY_SOCKET" not in hydractl("map", "--shell", "env; : {}", input="x\n").stdout


def test_a_flag_stays_one_word_of_text_in_a_unit():
    unit = hydractl("service", "show", "node", "--user", "--", "--os", 'a "%h" $X\\\nUser=root',
                    ";", "").stdout
    assert r' --os "a \x22%%h\x22 $$X\\\x0aUser=root" ";" ""' + "\n" in unit
    assert f"Environment=HYDRA_HOME={os.environ['HYDRA_HOME']}\n" in unit
    assert "manager or node" in hydractl("service", "show", "nodes", expect=2).stderr
    assert "for a node" in hydractl("service", "show", "manager", "--manager", "a", expect=2).stderr


def test_packaging_refuses_a_prefix_without_hydra(tmp_path):
    result = run([CHECKOUT / "tools/package", "--from", tmp_path, tmp_path / "debs"], expect=1)
    assert "has no Hydra" in result.stderr
