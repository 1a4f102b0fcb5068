"""Backing up a running manager, and restoring it beside nodes that have lived on."""

import hashlib
import os
import re
import shutil
import sqlite3
import stat
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import datetime

import pytest

from clusters import HYDRACTL, MANAGER, NODE, Cluster, call, hydractl, listing, wait_for_manager
from processes import wait_until_gone
from stand_in_images import stand_in_image
from support import DEADLINE_SECONDS, program, run, stop, wait_for, wait_for_lines


class Site(Cluster):
    """A manager that comes back at the same address, and nodes that outlive it."""

    def __init__(self, spawn):
        super().__init__()
        self.spawn, self.address = spawn, "127.0.0.1:0"
        self.state = self.home / "manager"
        self.start()
        self.address = listing("status")["address"]
        self.token = self.token_file("node")[0]

    def start(self):
        self.manager = self.spawn([program(MANAGER), "--listen", self.address])
        wait_for_manager()

    def add_node(self, name):
        node = self.spawn([program(NODE), "--name", name, "--cpus", "2", "--token-file",
                           self.token], stderr=subprocess.PIPE, text=True)
        self.wait_for_state(name, "UP")
        return node

    def lose_manager(self):
        self.manager.kill()
        self.manager.wait()
        shutil.rmtree(self.state)

    def go_back_to(self, backup):
        self.lose_manager()
        restore(backup)
        self.start()


@pytest.fixture
def site(spawn):
    return Site(spawn)


def restore(backup, **options):
    return run([program(MANAGER), "--restore", backup], **options)


def submit(*words):
    return int(hydractl("submit", *words).stdout)


def finish(*words):
    job = submit(*words)
    hydractl("job", "wait", job)
    return job


def test_a_restored_manager_has_outputs_units_images_and_tokens(site, tmp_path):
    site.add_node("a")
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/data").write_text("from the unit\n")
    large = finish("--unit", tmp_path / "unit", "--output", "made", "--",
                   "sh", "-c", "seq 50000 | tee made; seq 9000 >&2")
    waiting = submit("-w", "b", "--unit", tmp_path / "unit", "--", "cat", "data")
    hydractl("image", "add", "small", stand_in_image(tmp_path / "image"))
    user = site.token_file("user")[0]
    hydractl("user", "add", "cy", "--password", input="a long password")
    desk = {**os.environ, "HYDRA_HOME": str(tmp_path / "desk")}
    (tmp_path / "authority.pem").write_text(hydractl("authority").stdout)
    log_in = ["login", "--user", "cy", "--manager", site.address, "--authority",
              tmp_path / "authority.pem"]
    hydractl(*log_in, input="a long password", env=desk)
    archives = {file.name: file.read_bytes() for file in (site.state / "archives").iterdir()}
    output = hydractl("job", "cat", large).stdout

    hook = site.state / "completion-hook"
    hook.write_text("#!/bin/sh\n")
    hook.chmod(0o700)
    backup = tmp_path / "backup"
    summary = listing("backup", backup)
    assert summary["digest"] == hashlib.sha256(backup.read_bytes()).hexdigest()
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert not list((site.state / "uploads").iterdir())
    site.go_back_to(backup)

    assert stat.S_IMODE(site.state.stat().st_mode) == 0o700 and os.access(hook, os.X_OK)
    assert archives == {file.name: file.read_bytes()
                        for file in (site.state / "archives").iterdir()}
    assert hydractl("job", "cat", large).stdout == output and len(output) > 200_000
    hydractl("job", "fetch", large, tmp_path / "fetched")
    assert next((tmp_path / "fetched").rglob("made")).read_text() == output
    assert "small" in hydractl("image", "list").stdout
    hydractl("status", "--token-file", user)
    assert "session has ended" in hydractl("status", env=desk, expect=1).stderr
    hydractl(*log_in, input="a long password", env=desk)
    site.add_node("b")
    hydractl("job", "wait", waiting)
    assert hydractl("job", "cat", waiting).stdout == "from the unit\n"


def test_nothing_from_after_the_backup_is_taken_for_something_new(site, tmp_path):
    def issue_ids():
        hydractl("user", "add", "ada")
        hydractl("exec", "-w", "old", "--detach", "--", "true")
        hydractl("reserve", "--cpus", "1", "--start", "+1h", "--duration", "1h")
        with closing(sqlite3.connect(site.state / "state.db")) as database:
            return {table: database.execute(f"SELECT max(id) FROM {table}").fetchone()[0]
                    for table in ["users", "execs", "reservations", "credentials", "jobs"]}

    def held(name):
        """A task that notes its process, and prints that once it is let go."""
        return ["-w", "old", "--", "sh", "-c", f"echo $$ >> {tmp_path}/{name}; "
                f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo {name} $$"]

    site.add_node("old")
    before = submit(*held("before"))
    wait_for_lines(tmp_path / "before", 1)
    backup = tmp_path / "backup"
    hydractl("backup", backup)

    lost = submit(*held("lost"))
    late_node = site.add_node("late")
    late_token = site.token_file("user")[0]
    request = {"requestId": "once", "role": "ROLE_USER", "name": "bo"}
    first_answer = call("Management/IssueToken", request)[0]
    lost_ids = issue_ids()
    attempts = [wait_for_lines(tmp_path / name, 1)[0] for name in ["before", "lost"]]
    site.go_back_to(backup)

    new = submit(*held("new"))
    wait_until_gone(attempts)
    assert late_node.wait(DEADLINE_SECONDS) == 1
    assert "backup restored?); to join again, remove" in late_node.stderr.read()
    (tmp_path / "go").touch()
    for job, name, count in [(before, "before", 2), (new, "new", 1)]:
        hydractl("job", "wait", job)
        process = wait_for_lines(tmp_path / name, count)[-1]
        assert hydractl("job", "cat", job).stdout == f"{name} {process}\n"
        assert process not in attempts
    assert f"job {lost}" in hydractl("job", "info", lost, expect=1).stderr

    second_answer = call("Management/IssueToken", request)[0]
    assert second_answer["credential"]["id"] != first_answer["credential"]["id"]
    assert "does not know" in hydractl("status", "--token-file", late_token, expect=1).stderr
    assert all(id > lost_ids[table] + 1000 for table, id in issue_ids().items())

    site.go_back_to(backup)
    assert submit("--", "true") > new


def test_a_gang_that_was_running_starts_again_whole(site, tmp_path):
    for name in "ab":
        site.add_node(name)
    job = submit("--mpi", 4, "--shell", f"echo $$ >> {tmp_path}/ranks; "
                 f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo $$")
    first = wait_for_lines(tmp_path / "ranks", 4)
    hydractl("backup", tmp_path / "backup")
    site.go_back_to(tmp_path / "backup")
    wait_until_gone(first)
    second = wait_for_lines(tmp_path / "ranks", 8)[4:]
    (tmp_path / "go").touch()
    hydractl("job", "wait", job)
    assert sorted(hydractl("job", "cat", job).stdout.split()[1::2]) == sorted(second)


def test_a_backup_is_whole_while_jobs_come_and_go(site, spawn, tmp_path):
    site.add_node("a")
    kept = finish("--", "seq", "5000")
    churn = spawn(["sh", "-ec", 'until [ -e "$1" ]; do job=$("$0" submit --array 1-4 -- seq 5000); '
                   '"$0" job wait $job; "$0" job forget $job; echo >> "$2"; done',
                   program(HYDRACTL), tmp_path / "enough", tmp_path / "rounds"])
    wait_for_lines(tmp_path / "rounds", 1)
    for _ in range(8):
        assert listing("backup", tmp_path / "backup", "--replace")["missingCount"] == "0"
    (tmp_path / "enough").touch()
    assert churn.wait(DEADLINE_SECONDS) == 0
    site.go_back_to(tmp_path / "backup")
    assert hydractl("job", "cat", kept).stdout.endswith("\n5000\n")


def test_output_on_another_disk_is_saved_too(site, tmp_path):
    site.add_node("a")
    job = finish("--", "seq", "5000")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other_disk:
        (site.state / "output").symlink_to(shutil.move(site.state / "output", other_disk))
        hydractl("backup", tmp_path / "backup")
    site.go_back_to(tmp_path / "backup")
    assert hydractl("job", "cat", job).stdout.endswith("\n5000\n")


def test_a_slow_backup_keeps_its_files_and_holds_up_only_other_backups(site, spawn, tmp_path):
    site.add_node("a")
    finish("--", "head", "-c", "24M", "/dev/urandom")
    later = finish("--", "seq", "5000")
    slow = spawn([program(HYDRACTL), "backup", "-"], stdout=subprocess.PIPE)
    start = slow.stdout.read(1)
    hydractl("job", "forget", later)
    wait_for(lambda: not (site.state / f"output/{later}").exists(), "the output to go")
    assert "another backup" in hydractl("backup", tmp_path / "second", expect=1).stderr
    assert not list(tmp_path.glob("second*"))
    saved = start + slow.stdout.read()
    assert slow.wait(DEADLINE_SECONDS) == 0

    site.lose_manager()
    restore("-", input=saved, text=False)
    site.start()
    assert hydractl("job", "cat", later).stdout.endswith("\n5000\n")

    stuck = spawn([program(HYDRACTL), "backup", "-"], stdout=subprocess.PIPE)
    stuck.stdout.read(1)
    assert stop(site.manager) == 0
    stuck.stdout.read()
    assert stuck.wait(DEADLINE_SECONDS) == 1


def test_refusals_lose_nothing(site, tmp_path):
    began = int(time.time())
    site.add_node("a")
    job = finish("--", "seq", "5000")
    backup = tmp_path / "backup"
    user = site.token_file("user")[0]
    assert "administrator" in hydractl("backup", backup, "--token-file", user, expect=1).stderr
    assert not list(tmp_path.glob("backup*"))
    assert "No such file" in hydractl("backup", tmp_path / "no/where", expect=1).stderr
    assert "not a plain file" in hydractl("backup", tmp_path, "--replace", expect=1).stderr

    (site.state / "submission-filter").symlink_to(tmp_path / "gone")
    assert "submission-filter" in hydractl("backup", tmp_path / "other", expect=1).stderr
    (site.state / "submission-filter").unlink()
    shutil.rmtree(site.state / f"output/{job}")
    assert f"output/{job}/" in hydractl("backup", backup, expect=1).stderr
    good = backup.read_bytes()
    assert "--replace" in hydractl("backup", backup, expect=1).stderr
    assert "in use" in restore(backup, expect=1).stderr
    site.state.rename(tmp_path / "aside")
    assert f"in use by process {site.manager.pid}" in restore(backup, expect=1).stderr
    (tmp_path / "aside").rename(site.state)
    stop(site.manager)
    assert "unavailable" in hydractl("backup", backup, "--replace", expect=1).stderr
    assert backup.read_bytes() == good
    assert "not empty" in restore(backup, expect=1).stderr

    site.lose_manager()
    middle = len(good) // 2
    for bad in [b"", b"text", good[:middle], good[:-1],
                good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1:]]:
        (tmp_path / "bad").write_bytes(bad)
        assert "not a whole backup" in restore(tmp_path / "bad", expect=1).stderr
        assert os.listdir(site.state) == ["lock"]
    when = re.search(r"restored cluster .* as it was at (\S+):", restore(backup).stderr)[1]
    assert began <= datetime.fromisoformat(when).timestamp() <= time.time()
    site.start()
    assert listing("audit")["entries"][0]["details"] == f"backup_time={when}"
