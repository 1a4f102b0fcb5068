"""hydractl's temporary directories go, however it ends."""

import fcntl
import os
import shutil
import signal
import subprocess
import time

import pytest

from clusters import HYDRACTL, NODE, hydractl
from support import DEADLINE_SECONDS, program, wait_for
from trees import make_tree


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def end_midway(spawn, scratch):
    """The signal goes to the whole process group, as a terminal's does."""
    def run_and_end(command, pattern, number=signal.SIGINT):
        client = spawn(command, env={**os.environ, "TMPDIR": str(scratch)}, start_new_session=True,
                       stdin=subprocess.DEVNULL)
        wait_for(lambda: list(scratch.glob(pattern)), "the temporary files")
        os.killpg(client.pid, number)
        assert client.wait(DEADLINE_SECONDS) == -number
        wait_for(lambda: not os.listdir(scratch), "the temporary files to go")

    return run_and_end


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_while_a_unit_is_unpacked_leaves_nothing(cluster, end_midway, tmp_path, number):
    make_tree(tmp_path / "unit", {"large": "x" * 1_000_000})
    packed = shutil.make_archive(tmp_path / "unit", "tar", tmp_path / "unit")
    os.mkfifo(tmp_path / "pipe")
    with open(packed, "rb") as whole, open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
        pipe.write(whole.read(900_000))
        end_midway([program(HYDRACTL), "submit", "--unit", pipe.name, "true"], "*/large", number)


def test_a_unit_that_is_unpacked_whole_leaves_nothing(cluster, scratch, tmp_path):
    make_tree(tmp_path / "unit", {"top/word": "hello"})
    packed = shutil.make_archive(tmp_path / "unit", "zip", tmp_path / "unit")
    assert hydractl("map", "--unit", packed, "cat", input="word\n",
                    env={**os.environ, "TMPDIR": str(scratch)}).stdout == "hello"
    assert not os.listdir(scratch)


def test_a_kill_as_soon_as_the_directory_appears_leaves_nothing(cluster, spawn, scratch, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for _ in range(10):
        client = spawn([program(HYDRACTL), "submit", "--unit", tmp_path / "pipe", "true"],
                       env={**os.environ, "TMPDIR": str(scratch)}, start_new_session=True)
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not os.listdir(scratch):  # wait_for would look too seldom
            assert time.monotonic() < deadline
        os.killpg(client.pid, signal.SIGKILL)
        wait_for(lambda: not os.listdir(scratch), "the directory to go")


def test_errors_name_the_archive_or_the_temporary_directory(cluster, scratch, tmp_path):
    make_tree(tmp_path / "unit", {".hydraignore": "x\n" * 2**16})
    packed = shutil.make_archive(tmp_path / "unit", "zip", tmp_path / "unit")
    for directory, cause in (scratch, f"the unit {packed}"), ("missing", "$TMPDIR, missing"):
        assert cause in hydractl("submit", "--unit", packed, "true", expect=1, cwd=tmp_path,
                                 env={**os.environ, "TMPDIR": str(directory)}).stderr
    assert not os.listdir(scratch)


def test_a_signal_while_sources_are_sent_leaves_nothing(cluster, end_midway, tmp_path):
    (tmp_path / "main.c").touch()
    os.kill(cluster.pid("manager"), signal.SIGSTOP)
    try:
        end_midway([program(HYDRACTL), "debug", "--mpi", "1", "--source", tmp_path / "main.c"],
                   "*/main.c")
    finally:
        os.kill(cluster.pid("manager"), signal.SIGCONT)


def test_a_signal_while_the_doctor_tries_a_sandbox_leaves_nothing(end_midway, tmp_path):
    node = tmp_path / "hydra-node"
    node.write_text(f'#!/bin/sh\n[ "$2" = try-sandbox ] || exec {program(NODE)} "$@"\n'
                    f'touch "$3/begun"; exec sleep {DEADLINE_SECONDS}\n')
    node.chmod(0o755)
    end_midway([shutil.copy(program(HYDRACTL), tmp_path), "doctor"], "*/begun")
