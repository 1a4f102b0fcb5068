"""hydractl shell and top, on a pseudo-terminal and off one."""

import os
import re
import signal
import subprocess
import termios

import pytest

from clusters import HYDRACTL, hydractl, listing
from processes import wait_until_gone
from support import DEADLINE_SECONDS, program, wait_for
from terminals import Terminal


@pytest.fixture
def terminal(cluster, spawn):
    opened = Terminal(spawn)
    yield opened
    os.close(opened.keyboard)
    os.close(opened.device)


@pytest.fixture(autouse=True)
def plain_account(tmp_path, monkeypatch):
    """Keeps the user's own shell and profile out of it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/sh")


def test_a_shell_gets_keys_sizes_and_interrupts_and_gives_its_status(terminal, tmp_path):
    terminal.start("shell", "node2")
    terminal.expect("[$#] ")
    terminal.type("echo $HYDRA_NODE $TERM $(pwd) $(stty size)\r")
    terminal.expect(re.escape(f"node2 xterm {tmp_path} 30 100\r\n"))
    terminal.resize(41, 77)
    terminal.type("until stty size | grep '^41 7[7]'; do sleep 0.02; done\r")
    terminal.expect("41 77\r\n")
    terminal.type("sh -c 'echo sleeper $$; exec sleep 600'\r")
    sleeper = int(terminal.expect(r"sleeper (\d+)\r")[1])
    terminal.type("\x03")
    wait_until_gone([sleeper])
    terminal.type("exit 42\r")
    assert terminal.wait() == 42


@pytest.mark.parametrize("cause, status", [
    ("interrupt", 128 + signal.SIGINT), ("terminate", -signal.SIGTERM), ("node1", 1),
    ("manager", 1)])
def test_the_terminal_is_restored_however_a_shell_ends(cluster, terminal, cause, status):
    terminal.start("shell", "node1", "--", "sh", "-c", "echo sleeper $$; exec sleep 600")
    sleeper = int(terminal.expect(r"sleeper (\d+)\r")[1])
    assert termios.tcgetattr(terminal.device) != terminal.original_modes
    if cause == "interrupt":
        terminal.type("\x03")
    elif cause == "terminate":
        terminal.process.terminate()
    else:
        cluster.kill(cause)
    assert terminal.wait() == status
    wait_until_gone([sleeper])


def test_without_a_terminal_a_shell_has_pipes(cluster):
    result = hydractl("shell", "node1", input="echo out; echo err >&2; [ -t 0 ] || exit 3",
                      expect=3)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
    data = bytes(range(256))
    assert hydractl("shell", "node1", "--", "cat", input=data, text=False).stdout == data
    assert hydractl("shell", "node1", "--", "echo", "$HOME;").stdout == "$HOME;\n"
    assert "node9: no such node" in hydractl("shell", "node9", expect=1).stderr
    assert "one node" in hydractl("shell", "node[1-2]", expect=2).stderr


def test_top_fits_its_terminal_and_outlasts_the_manager(cluster, terminal):
    hydractl("drain", "--reason", "\x1b]0;title\x07" + "é" * 60, "node1")
    terminal.resize(8, 96)
    terminal.start("top", "-d", "0.1")
    frame = terminal.expect(r"\x1b\[H(.*?q quits\.)")[1].decode().replace("\x1b[2K", "")
    lines = frame.split("\r\n")
    assert len(lines) == 8 and max(map(len, lines)) == 96
    assert r"\x1b]0;" in frame and "\x1b" not in frame and "node3" not in frame
    terminal.type("\x1b[B")
    terminal.expect("node3.*?Nodes 2-3 of 3")
    cluster.kill("manager")
    terminal.expect("OUT OF DATE")
    hydractl("up")
    terminal.resize(30, 100)
    terminal.expect(r"\x1b\[2Kq quits")
    terminal.type("q")
    assert terminal.wait() == 0
    terminal.expect(r"\x1b\[\?1049l")


def test_ctrl_c_leaves_tops_screen(terminal):
    terminal.start("top")
    terminal.expect("q quits")
    terminal.type("\x03")
    assert terminal.wait() == -signal.SIGINT
    terminal.expect(r"\x1b\[\?1049l")


def test_top_prints_once_into_a_pipe(cluster, spawn):
    job = spawn([program(HYDRACTL), "map", "--shell", "exec sleep {} # \x1b[2J"],
                stdin=subprocess.PIPE)
    job.stdin.write(b"600\n")
    job.stdin.close()
    wait_for(lambda: listing("top")["status"]["busyCpus"] == 1, "the task")
    text = hydractl("top").stdout
    assert "node3" in text and r"sleep {} # \x1b[2J" in text and "\x1b" not in text
    job.terminate()
    job.wait(DEADLINE_SECONDS)
