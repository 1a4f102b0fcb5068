"""Units, input and output files, the manager's Storage and the nodes' caches."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from base64 import b64encode
from pathlib import Path

import pytest

from clusters import call, hydractl, local_cluster
from processes import wait_until_gone
from support import wait_for, wait_for_lines
from trees import describe, make_tree

MIB = 1024 * 1024
GIB = 1024 * MIB
DAY_SECONDS = 24 * 60 * 60


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def one_node(request, tmp_path):
    """A cluster of one node with four CPUs, and the test's parameter as its INI file."""
    with local_cluster("--nodes", 1, "--cpus", 4, node_ini=getattr(request, "param", "")) as made:
        call("Computation/ChangeSettings", {"leaseMs": 100})
        yield made


@pytest.fixture
def small_disk(spawn, tmp_path):
    """A directory on a file system of 8 MiB, which a process in its own namespaces holds."""
    point = make_tree(tmp_path / "disk", {})
    holder = spawn(["unshare", "--map-root-user", "--mount", "sh", "-c",
                    'mount -t tmpfs -o size=8m tmpfs "$0" && echo && exec cat', point],
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline(), "cannot mount a tmpfs in a user namespace"
    return Path(f"/proc/{holder.pid}/root{point}")


def move_to(disk, *directories):
    for directory in directories:
        directory.symlink_to(make_tree(disk / directory.name, {}))


def counted_unit(name, script="", **files):
    """A unit that adds its node's name to ./builds each time that it is built."""
    counting = f'echo "$HYDRA_NODE" >>{Path("builds").absolute()}\n'
    return make_tree(Path(name), {"deploy.sh": counting + script, **files})


def builds():
    return sorted(Path("builds").read_text().split())


def run_tasks(count, *words, expect=0):
    return hydractl("map", "-k", *words, input="".join(f"{i}\n" for i in range(count)),
                    expect=expect)


def submit(*words):
    return hydractl("submit", *words).stdout.strip()


def output_of(job):
    hydractl("job", "wait", job)
    return hydractl("job", "cat", job).stdout


def cached(cluster):
    return sorted((cluster.home / "nodes/node1/cache").glob("*-*"))


def put(data, digest, *flags, expect=0):
    return call("Storage/PutArchives", {"digest": digest, "data": b64encode(data).decode()}, *flags,
                expect=expect)


def test_each_node_builds_once_and_no_task_spoils_the_unit(cluster):
    unit = counted_unit(
        "unit", 'sed "s/NODE/$HYDRA_NODE/" program.in >program; chmod +x program\n'
                'ln -s "$HYDRA_UNIT/data" link; test "$PWD" = "$HYDRA_UNIT" -a -d "$HYDRA_KEEP"',
        **{"program.in": 'test NODE = "$HYDRA_NODE" && cat link && ls -A | wc -l &&\n'
                         'echo spoilt >link && rm program.in && touch new',
           "data": "fresh ", ".hydraignore": "*.o\n", "a.o": "", ".git/HEAD": ""})
    for _ in range(2):
        assert run_tasks(12, "--unit", unit, "./program").stdout == "fresh 6\n" * 12
    assert builds() == sorted(set(builds()))
    assert "did deploy.sh build it" in run_tasks(1, "--unit", unit, "./absent", expect=1).stderr
    assert "start with ./" in run_tasks(1, "--unit", unit, "deploy.sh", expect=1).stderr


def test_a_restarted_node_neither_fetches_nor_builds_again(one_node):
    unit = counted_unit("unit")
    make_tree(Path(), {"input": os.urandom(2 * MIB)})
    words = ["--unit", unit, "--input", "input", "--shell", "sha256sum input; echo $HYDRA_UNIT; :"]
    first = run_tasks(8, *words).stdout
    assert first.count(hashlib.sha256(Path("input").read_bytes()).hexdigest()) == 8
    for archive in (one_node.home / "manager/archives").iterdir():
        archive.write_bytes(b"a second fetch would fail")
    one_node.kill("node1")
    hydractl("up")
    assert run_tasks(8, *words).stdout == first
    assert builds() == ["node1"]


def test_a_build_that_was_cut_short_starts_afresh(one_node, tmp_path):
    unit = counted_unit("unit", f"test ! -e half || exit 9; touch half; test -e {tmp_path}/go || "
                                f"{{ setsid sleep 600 & echo $! >>{tmp_path}/pids; wait; }}")
    job = submit("--unit", unit, "true")
    pids = wait_for_lines(tmp_path / "pids", 1)
    hydractl("job", "cancel", job)
    wait_until_gone(pids)
    job = submit("--unit", unit, "echo", "done")
    pids = wait_for_lines(tmp_path / "pids", 2)
    one_node.kill("node1")
    wait_until_gone(pids)
    (tmp_path / "go").touch()
    hydractl("up")
    assert output_of(job) == "done\n"
    assert len(builds()) == 3


def test_deploy_scripts_work_or_say_why_not(one_node):
    def run_script(script, expect=0):
        make_tree(Path("unit"), {"deploy.sh": script})
        return run_tasks(1, "--unit", "unit", "--shell", "cat made; :", expect=expect)

    for script in ["#!/bin/sh\r\necho ok >made\r\n", "\ufeff#!/bin/bash\n[[ x ]] && echo ok >made",
                   "echo ok >$HYDRA_KEEP/kept; cp $HYDRA_KEEP/kept made",
                   "cp $HYDRA_KEEP/kept made"]:
        assert run_script(script).stdout == "ok\n"
    assert "interpreter" in run_script("#!/no/such/shell\n", expect=1).stderr
    assert "UTF-16" in run_script("true\n".encode("utf-16"), expect=1).stderr
    errors = run_script("seq 100000; echo the cause >&2; exit 3", expect=1).stderr
    assert errors.index("exited with status 3") < errors.index("100000") < errors.index("the cause")


def test_a_deploy_script_that_is_a_link_leaves_its_target_alone(one_node, tmp_path):
    target = tmp_path / "elsewhere.sh"
    target.write_text("echo ok >made\n")
    target.chmod(0o644)
    Path("unit").mkdir()
    Path("unit/deploy.sh").symlink_to(target)
    assert run_tasks(1, "--unit", "unit", "--shell", "cat made; :").stdout == "ok\n"
    assert target.stat().st_mode & 0o777 == 0o644


def test_a_failed_build_runs_once_for_each_try(one_node, tmp_path):
    unit = counted_unit("unit", f"test -e {tmp_path}/go")
    job = submit("--array", "1-12", "--unit", unit, "true")
    hydractl("job", "wait", job, expect=1)
    assert len(builds()) == 1
    (tmp_path / "go").touch()
    hydractl("job", "retry", job)
    hydractl("job", "wait", job)
    assert len(builds()) == 2


def test_an_archive_that_escapes_is_refused_at_once(one_node):
    with tarfile.open("unit.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    assert "outside" in hydractl("submit", "--unit", "unit.tar.gz", "true", expect=1).stderr
    assert not json.loads(hydractl("job", "list", "--json").stdout).get("jobs")


def test_each_task_gets_its_own_input(one_node):
    make_tree(Path("in"), {str(i): f"input {i}\n" for i in range(200)})
    result = run_tasks(200, "--input", "in/{}", "--shell", ": {}; cat in/*")
    assert result.stdout == "".join(f"input {i}\n" for i in range(200))


def test_outputs_come_only_from_beneath_the_tasks_directory(one_node, tmp_path):
    make_tree(tmp_path, {"outside/secret.txt": "secret", "unit/source": ""})
    script = (f"mkdir -p a/b tree; echo 1 | tee top.txt a/b/deep.txt .hidden.txt tree/x 'odd[1]'; "
              f"chmod 750 top.txt; ln -s {tmp_path}/outside away; ln -s away/secret.txt link.txt")

    def fetch(name, globs, expect, ending=""):
        flags = [word for glob in globs for word in ("--output", glob)]
        job = submit("--unit", "unit", *flags, "--shell", script + ending)
        hydractl("job", "wait", job, expect=expect)
        hydractl("job", "fetch", job, name, expect=None)
        return describe(tmp_path / name / "1"), hydractl("job", "info", "--failed", job).stdout

    found, _ = fetch("all", ["**/*.txt", "tree", "./tree/*", "odd[1]"], 0)
    assert {"a/b/deep.txt", "link.txt", "odd[1]", "top.txt", "tree/x"} <= set(found)
    assert not {".hidden.txt", "away", "source"} & set(found)
    assert found["top.txt"] == ("-rwxr-x---", b"1\n") and found["link.txt"][1] == "away/secret.txt"

    found, report = fetch("missing", ["away/secret.txt", "top.txt"], 1)
    assert "top.txt" in found and "away" not in found and '"away/secret.txt"' in report
    found, report = fetch("failed", ["absent", "top.txt"], 1, "; exit 7")
    assert "top.txt" in found and "7" in report


def test_a_pipe_among_the_outputs_loses_no_other_file(one_node):
    errors = run_tasks(1, "--unit", counted_unit("unit"), "--output", "results", "--shell",
                       "mkdir results; cd results; touch a z; mkfifo m; :", expect=1).stderr
    assert "cannot send results/m" in errors
    hydractl("job", "fetch", "last", "fetched")
    assert sorted(os.listdir("fetched/1/results")) == ["a", "z"]


@pytest.mark.parametrize("one_node", ["[node]\ncache-size = 3M\n"], indirect=True, ids=["3M"])
def test_the_cache_keeps_to_its_limit_but_evicts_nothing_in_use(one_node, tmp_path):
    unit = counted_unit("unit", ballast=os.urandom(MIB))
    job = submit("--unit", unit, "--shell", f"cd {tmp_path}; echo >started; "
                 "until test -e go; do sleep 0.05; done; ls $HYDRA_UNIT")
    wait_for_lines(tmp_path / "started", 1)
    for _ in range(4):
        make_tree(Path(), {"input": os.urandom(MIB)})
        run_tasks(1, "--input", "input", "true")
    wait_for(lambda: len(cached(one_node)) <= 2, "the cache to shrink")
    (tmp_path / "go").touch()
    assert "ballast" in output_of(job) and builds() == ["node1"]


def test_a_damaged_cache_mends_itself(one_node):
    make_tree(Path(), {"input": "whole\n"})
    words = ["--input", "input", "--shell", "cat input; :"]
    run_tasks(1, *words)
    [archive] = cached(one_node)
    archive.write_bytes(b"")
    assert run_tasks(1, *words).stdout == "whole\n"


@pytest.mark.parametrize("directory, script", [
    ("cache", ""), ("cache", "head -c 2M /dev/zero >made || { rm made; exit 1; }"), ("work", "")],
    ids=["fetch", "build", "workspace"])
def test_a_nodes_full_disk_only_delays_a_task(directory, script, small_disk, one_node):
    move_to(small_disk, one_node.home / "nodes/node1" / directory)
    make_tree(small_disk, {"ballast": bytes(13 * MIB // 2)})
    unit = counted_unit("unit", script, data=b"" if script else os.urandom(2 * MIB))
    job = submit("--unit", unit, "echo", "done")
    problem = wait_for(lambda: one_node.nodes()["node1"].get("problem"), "the node to complain")
    assert "No space left" in problem or "disk is full" in problem
    (small_disk / "ballast").unlink()
    assert output_of(job) == "done\n"


def test_a_build_that_fills_some_other_disk_fails_like_any_other(one_node, tmp_path):
    assert min(shutil.disk_usage(place).free for place in (tmp_path, tempfile.gettempdir())) > GIB
    unit = counted_unit("unit", "echo /data: No space left on device; exit 1")
    assert "/data: No space" in run_tasks(1, "--unit", unit, "true", expect=1).stderr
    assert len(builds()) == 1


def test_the_managers_full_disk_refuses_an_upload(small_disk, one_node):
    move_to(small_disk, one_node.home / "manager/archives", one_node.home / "manager/uploads")
    make_tree(small_disk, {"ballast": bytes(7 * MIB)})
    make_tree(Path(), {"input": os.urandom(4 * MIB)})
    assert "No space left" in hydractl("submit", "--input", "input", "true", expect=1).stderr
    assert not os.listdir(small_disk / "uploads")
    (small_disk / "ballast").unlink()
    assert output_of(submit("--input", "input", "wc", "-c", "input")) == f"{4 * MIB} input\n"


def test_storage_checks_digests_and_keeps_owners_apart(one_node):
    digest = hashlib.sha256(b"data").hexdigest()
    assert "does not match" in put(b"other", digest, expect=1)
    assert "64 lower-case" in put(b"data", "../" + digest[3:], expect=1)
    put(b"data", digest)
    user, _ = one_node.token_file("user")
    for flags, is_missing in ((), False), (("--token-file", user), True):
        [found] = call("Storage/FindArchives", {"digests": [digest]}, *flags)
        assert found["isMissing"] == [is_missing]

    [job] = call("Computation/SubmitJob", {"spec": {
        "process": {"arguments": [b64encode(b"true").decode()]}, "array": [{"first": 1, "last": 1}],
        "inputs": [digest]}})
    hydractl("job", "wait", job["id"], expect=1)
    assert "archive is damaged" in hydractl("job", "info", "--failed", job["id"]).stdout


def test_the_manager_sweeps_only_old_archives_that_no_job_uses(one_node):
    directory = one_node.home / "manager/archives"
    run_tasks(1, "--unit", counted_unit("unit"), "true")
    for age_days, data in (2, b"old"), (None, b"new"):
        put(data, hashlib.sha256(data).hexdigest())
        for archive in directory.iterdir() if age_days else []:
            os.utime(archive, (0, time.time() - age_days * DAY_SECONDS))
    one_node.kill("manager")
    hydractl("up")
    wait_for(lambda: len(os.listdir(directory)) < 3, "the sweep")
    assert len(os.listdir(directory)) == 2
    assert not list(directory.glob("*" + hashlib.sha256(b"old").hexdigest()))


def test_an_input_from_outside_is_named_by_its_last_component(cluster, tmp_path):
    (tmp_path / "words").write_text("hello\n")
    entries = f"{tmp_path}/words\n" * 2
    named = hydractl("map", "--input", "{}", "--", "cat", "{/}", input=entries)
    assert (named.stdout, named.stderr) == ("hello\n" * 2, "")
    whole = hydractl("map", "--input", "{}", "--", "cat", input=entries)
    assert whole.stderr.count("as words, so write {/} for it") == 1
