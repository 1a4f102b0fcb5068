"""hydractl submit, job and settings."""

import contextlib
import csv
import os
import pty
import signal
import subprocess

import pytest

from clusters import HYDRACTL, NODE, hydractl, listing
from disks import SmallDisk
from support import DEADLINE_SECONDS, program, read_until, wait_for, wait_for_lines

AWAIT_GO = "until [ -e $GO ]; do sleep 0.02; done"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(spawn):
    def start_hydractl(*words, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return spawn([program(HYDRACTL), *words], **{**pipes, **options})

    return start_hydractl


@pytest.fixture
def go(tmp_path):
    """The file that AWAIT_GO waits for, in a job that has the flag `f"--env=GO={go}"`."""
    return tmp_path / "go"


def submit(*words, **options):
    printed = hydractl("submit", *words, **options).stdout
    assert printed == f"{int(printed)}\n"
    return printed.strip()


def output_of(*words, **options):
    return hydractl("job", "cat", submit("--wait", *words, **options)).stdout


def info(job):
    return listing("job", "info", job)


def write_unit(directory, deploy):
    directory.mkdir(exist_ok=True)
    (directory / "deploy.sh").write_text(f"#!/bin/sh\n{deploy}\n")
    return directory


def read_index(directory):
    with (directory / "index.csv").open(newline="") as index:
        return list(csv.DictReader(index))


def test_tasks_come_from_an_array_a_file_or_nothing(cluster, tmp_path):
    assert output_of("--array", "20,0-10:5", "--shell", "echo {} {#} $HYDRA_TASK_ID") == (
        "0 1 0\n5 2 5\n10 3 10\n20 4 20\n")
    assert output_of("--array", "1-2", "echo", "alone") == "alone\nalone\n"
    assert output_of("--", "printf", "<%s>", "", "{}", "a\n'b\"") == "<><{}><a\n'b\">"
    assert output_of("--shell", "true;") == ""
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbfa b\r\n\r\n# c")
    assert output_of("--each-line", "list", "printf", "<%s>") == "<a b><><# c>"
    assert output_of("-0", "printf", "<%s>", input="a\nb\0c\0") == "<a\nb><c>"
    assert output_of("--each-line", "-", "echo", input="") == ""
    assert hydractl("map", "-k", "--array", "1-3", "echo", "{}").stdout == "1\n2\n3\n"


def test_a_tables_fields_arrive_as_text(cluster, tmp_path):
    (tmp_path / "runs.csv").write_bytes(
        b'\xef\xbb\xbf# it"s a comment\r\n"my name",rate\r\n\r\n"a,""b""\r\nc", 0.1\r\n,\r\n'
        b"$(id);',")
    expected = '<a,"b"\nc|0.1|0.1><$(id);\'||>'
    table = ["--each-line", "runs.csv", "--colsep", ",", "--header"]
    assert output_of(*table, "printf", "<%s|%s|%s>", "{my name}", "{rate}", "{2}") == expected
    assert output_of(*table, "--shell", "printf '<%s|%s|%s>' {1} '{rate}' \"{2}\"") == expected
    assert hydractl("map", "--colsep", "\\t", "echo", "{2}", input="a\tb,c\n").stdout == "b,c\n"
    assert "{rat} is not a column" in hydractl("map", *table, "echo", "{1}{rat}", expect=2).stderr
    assert "is empty" in hydractl("map", "--header", "echo", input="", expect=1).stderr
    assert "no column for {3}" in hydractl("submit", *table, "echo", "{3}", expect=2).stderr


def test_a_submission_that_fails_or_is_interrupted_leaves_nothing(cluster, start, tmp_path):
    rows = 'a,b\n"1\n",2\n' + "1,2\n" * 25_000
    result = hydractl("submit", "--header", "touch", "ran{b}", input=rows + "3\n", expect=1)
    assert "line 25004 of the input: it has 1 column, but the header has 2" in result.stderr
    assert result.stdout == ""
    result = hydractl("submit", "--array", "1-2", "--input", "in{}", "touch", "ran2", expect=1)
    assert "in1: No such file" in result.stderr

    client = start("submit", "--header", "touch", "ran{b}", stdin=subprocess.PIPE)
    client.stdin.write(rows.encode())
    client.stdin.flush()
    wait_for(lambda: any(job["taskCount"] == "20000" for job in listing("job", "list")["jobs"]),
             "the first tasks")
    client.send_signal(signal.SIGINT)
    assert client.wait(DEADLINE_SECONDS) == -signal.SIGINT
    assert client.stdout.read() == b"" and b"nothing was submitted" in client.stderr.read()
    assert listing("job", "list")["jobs"] == [] and not (tmp_path / "ran2").exists()


@pytest.mark.parametrize("words", [
    "--array 5-1", "--array 1 --each-line f", "--time-limit soon", "--after first", "--header :",
    "--output /etc", "--output a/../..", "--retries -1", "--colsep \\s+"])
def test_wrong_flags_are_usage_errors(words):
    assert words.split()[0] in hydractl("submit", *words.split(), "true", expect=2).stderr


def test_flags_reach_the_job(cluster):
    first = submit("--array", "1-9", "--time-limit", "50ms", "--max-fails", 1, "--retries", 1,
                   "-j", 1, "--priority", -3, "--max-node-losses", 7, "--name", "slow one",
                   "sleep", 60)
    second = submit("--after", "last", "true")
    assert f"job {second} was stopped" in hydractl("job", "wait", expect=1).stderr
    job = info(first)
    assert int(job["failedCount"]) >= 2 and job["command"] == "slow one"
    assert job["notice"] and job["spec"]["maxFails"] == "1"
    assert {"priority": -3, "maxNodeLosses": 7, "maxRunning": 1}.items() <= job["spec"].items()
    failures = listing("job", "info", first, "--failed")["results"]
    assert {(each["outcome"]["kind"], each["attempt"]) for each in failures} == {("TIMED_OUT", 2)}


def test_failures_are_shown_and_only_they_are_retried(cluster, tmp_path, go):
    script = "echo {} >>ran; echo {}; [ {} != bad -o -e $GO ] || { seq 30 >&2; exit 3; }"
    job = submit("--wait", "--each-line", "-", f"--env=GO={go}", "--shell", script,
                 input="good\nbad\n", expect=1)
    shown = hydractl("job", "info", "last", "--failed").stdout
    assert "task 2 (bad) on node" in shown and "exited with status 3\n    21\n" in shown
    assert shown.endswith("    30\n") and "1 succeeded, 1 failed" in shown
    assert "\n30\n" in hydractl("job", "cat", "--errors").stderr

    go.touch()
    hydractl("job", "retry", job, "--wait")
    assert sorted((tmp_path / "ran").read_text().split()) == ["bad", "bad", "good"]
    assert hydractl("job", "cat").stdout == "good\nbad\n"
    assert "nothing to retry" in hydractl("job", "retry").stderr
    hydractl("job", "forget", job)
    assert f"no job {job}" in hydractl("job", "cat", job, expect=1).stderr


def test_a_failed_build_is_shown_once_and_a_corrected_unit_mends_it(cluster, tmp_path):
    unit = write_unit(tmp_path / "unit", "echo no compiler; exit 1")
    result = hydractl("map", "--array", "1-9", "--unit", unit, "cat", "built", expect=1)
    assert result.stderr.count("no compiler") == 1 and "on any node" in result.stderr
    assert result.stderr.count("did not build on node2") == 1
    assert hydractl("job", "info", "--failed").stdout.count("no compiler") == 1

    write_unit(unit, "echo fine >built")
    hydractl("job", "retry", "--unit", unit, "--wait")
    assert hydractl("job", "cat").stdout == "fine\n" * 9


def test_each_task_gets_its_inputs_and_fetch_brings_its_outputs(cluster, tmp_path):
    for name in "7.in", "9.in", "shared":
        (tmp_path / name).write_text(name)
    job = submit("--wait", "--array", "7,9", "--input", "{}.in", "--input", "shared",
                 "--output", "{}.out", "--output", "logs/*", "--shell",
                 "cat *.in shared >{}.out; mkdir logs; echo $HYDRA_TASK_ID >logs/id")
    hydractl("job", "fetch", job)
    fetched = tmp_path / f"job-{job}"
    assert (fetched / "9/9.out").read_text() == "9.inshared"
    assert (fetched / "7/logs/id").read_text() == "7\n"

    result = hydractl("map", "--input", "{}", "--output", "{.}.copy", "cp", "{}", "{.}.copy",
                      input="7.in\n")
    assert "hydractl job fetch" in result.stderr
    assert "another job" in hydractl("job", "fetch", "last", fetched, expect=1).stderr
    (tmp_path / "mine/1").mkdir(parents=True)
    assert "in the way" in hydractl("job", "fetch", "last", "mine/", expect=1).stderr
    (tmp_path / "mine/1").rmdir()
    hydractl("job", "fetch", "last", "mine/")
    assert (tmp_path / "mine/1/7.copy").read_text() == "7.in"


def test_fetch_works_mid_job_resumes_and_replaces_what_was_retried(cluster, tmp_path, go):
    entries = ["-1.5", '=cmd("a,b")', "held"]
    script = ("seq 100000 >try$HYDRA_ATTEMPT;"
              f"case {{#}} in 2) test -e $GO;; 3) {AWAIT_GO};; esac")
    job = submit("--each-line", "-", "--unit", write_unit(tmp_path / "unit", ""), "--output",
                 "try*", f"--env=GO={go}", "--shell", script, input="\n".join(entries))
    wait_for(lambda: info(job)["finishedCount"] == "2", "two results")
    assert "only 2 of 3" in hydractl("job", "cat").stderr
    out = tmp_path / "deep/out"
    hydractl("job", "fetch", job, out)
    assert [(row["entry"], row["status"], row["exit_status"]) for row in read_index(out)] == [
        ("-1.5", "succeeded", "0"), ("'" + entries[1], "failed", "1")]
    assert os.listdir(out / "2") == ["try1"]

    (out / "1/mark").touch()
    go.touch()
    hydractl("job", "wait", expect=1)
    hydractl("job", "retry", "--wait")
    assert "files of 2 tasks, and had those of 1" in hydractl("job", "fetch", job, out).stderr
    assert os.listdir(out / "2") == ["try2"] and (out / "1/mark").exists()
    assert [row["status"] for row in read_index(out)] == ["succeeded"] * 3


def test_fetch_carries_on_from_the_middle_of_a_file(cluster, tmp_path):
    job = submit("--wait", "--output", "noise", "--shell", "head -c 900000 /dev/urandom >noise")
    cut_short = subprocess.run(["prlimit", "--fsize=500000", "--core=0", program(HYDRACTL), "job",
                                "fetch", job, "out"], timeout=DEADLINE_SECONDS)
    assert cut_short.returncode == -signal.SIGXFSZ and not (tmp_path / "out/1").exists()
    assert [part.stat().st_size for part in tmp_path.glob("out/.*/*.part")] == [500000]
    hydractl("job", "fetch", job, "out")
    assert (tmp_path / "out/1/noise").read_bytes() == (tmp_path / "noise").read_bytes()


def test_waiting_commands_outlast_the_manager_and_never_cancel(cluster, start, tmp_path, go):
    submitter = start("submit", "--wait", f"--env=GO={go}", "--shell",
                      f"printf 'a\\0\\377'; {AWAIT_GO}; echo z")
    job = submitter.stdout.readline().strip()
    follower = start("job", "cat", "--follow", job)
    assert read_until(follower.stdout, b"\xff") == b"a\0\xff"
    quitter = start("submit", "--wait", "--after", job, "true")
    read_until(quitter.stderr, b"waiting for job " + job)
    quitter.send_signal(signal.SIGINT)
    assert quitter.wait(DEADLINE_SECONDS) == -signal.SIGINT

    cluster.kill("manager")
    waiter = start("job", "wait", "last")
    for client in submitter, follower, waiter:
        read_until(client.stderr, b"waiting for it")
    hydractl("up")
    go.touch()
    assert [client.wait(DEADLINE_SECONDS) for client in (submitter, follower, waiter)] == [0] * 3
    assert follower.stdout.read() == b"z\n" and submitter.stdout.read() == b""


def test_a_submission_outlasts_the_manager(cluster, start):
    client = start("submit", "--each-line", "-", "--after", submit("sleep", 60), "true",
                   stdin=subprocess.PIPE)
    wait_for(lambda: len(listing("job", "list")["jobs"]) == 2, "the job")
    cluster.kill("manager")
    client.stdin.write(b"a\nb\n")
    client.stdin.close()
    read_until(client.stderr, b"waiting for it")
    hydractl("up")
    assert client.wait(DEADLINE_SECONDS) == 0
    assert {"id": "2", "taskCount": "2", "sealed": True}.items() <= info("last").items()


def test_a_full_manager_refuses_a_submission_and_holds_up_a_map(start):
    lines = "".join(f"{i:060000}\n" for i in range(4))
    with contextlib.closing(SmallDisk("manager")) as disk:
        client = start("map", "-k", "--shell", "echo {#}", stdin=subprocess.PIPE, bufsize=0)
        client.stdin.write(b"first\n")
        read_until(client.stdout, b"1\n")
        disk.fill()
        client.stdin.write(lines[:60001].encode())
        read_until(client.stderr, b"waiting for room")
        refused = hydractl("submit", "--each-line", "-", "touch", "ran", input=lines, expect=1)
        assert "disk is full" in refused.stderr and refused.stdout == ""
        disk.make_room()
        assert client.communicate(lines.encode(), DEADLINE_SECONDS)[0] == b"2\n3\n4\n5\n6\n"
        assert client.returncode == 0


def test_submit_warns_when_it_sends_no_files_to_another_machine(add_machine, tmp_path):
    head, node = (add_machine(name, avahi=False) for name in ("head", "far"))
    head.start_manager()
    head.start(NODE, "--token-file", head.issue_token())
    head.wait_for_nodes(1)
    assert head.hydractl("submit", "true").stderr == ""
    node.start(NODE, "--token-file", head.issue_token())
    head.wait_for_nodes(2)
    assert "no files are sent, and far is" in head.hydractl("submit", "true").stderr
    assert head.hydractl("submit", "--unit", write_unit(tmp_path / "unit", ""), "true").stderr == ""


def test_follow_says_when_an_attempt_starts_again(cluster, start, go):
    submit("--retries", 1, f"--env=GO={go}", "--shell",
           f"echo try $HYDRA_ATTEMPT; {AWAIT_GO}; test $HYDRA_ATTEMPT = 2")
    follower = start("job", "cat", "-f")
    read_until(follower.stdout, b"try 1\n")
    go.touch()
    output, errors = follower.communicate(timeout=DEADLINE_SECONDS)
    assert (output, follower.returncode) == (b"try 2\n", 0) and b"task 1 starts again" in errors


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar(cluster, start, tmp_path, go, no_color):
    submit("--array", "1-2", f"--env=GO={go}", "--shell",
           f"echo >>started; [ {{}} = 1 ] || {AWAIT_GO}")
    wait_for_lines(tmp_path / "started", 2)
    screen, terminal = pty.openpty()
    piped = start("job", "wait")
    client = start("job", "wait", stderr=terminal,
                   env={**os.environ, "TERM": "xterm", "NO_COLOR": no_color})
    with open(screen, "rb") as shown, open(terminal, "wb"):
        bar = read_until(shown, b"] 1/2, 1 running, about ")
        assert (b"\x1b[32m" in bar) == (not no_color)
        go.touch()
        assert client.wait(DEADLINE_SECONDS) == 0
    assert piped.communicate(timeout=DEADLINE_SECONDS) == (b"", b"")


def test_settings_are_shown_and_only_an_administrator_changes_them(cluster):
    assert "forever" in hydractl("settings").stdout
    assert "1m30s" in hydractl("settings", "--lease", "90").stdout
    changed = listing("settings", "--retention", "2d")
    assert (changed["retentionMs"], changed["leaseMs"]) == ("172800000", "90000")
    user = ["--token-file", cluster.token_file("user")[0]]
    hydractl("settings", "--retention", "forever", *user, expect=1)
    assert "2d" in hydractl("settings", *user).stdout
    assert listing("settings", "--retention", "forever")["retentionMs"] == "0"
