"""Jobs that are stopped, retried or forgotten while something else is under way."""

import base64
import subprocess

import pytest

from clusters import HYDRACTL, call, hydractl, listing
from job_calls import (NOTE_START, encode, job_now, numbers, output, request_for, results, starts,
                       submit, until, wait_for_end)
from support import DEADLINE_SECONDS, program, read_until, wait_for


def submit_open(directory, script, entry, **spec):
    """A job that has one entry so far."""
    request = request_for(directory, script, **spec)
    del request["spec"]["array"]
    job = call("Computation/SubmitJob", request)[0]["id"]
    call("Computation/AddTasks", {"jobId": job, "firstTask": 1, "entries": [encode(entry)]})
    return job


def follow(spawn, job):
    return spawn([program(HYDRACTL), "job", "cat", "--follow", job], stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE)


@pytest.mark.parametrize("allowed", [0, 3])
def test_no_task_starts_after_one_failure_too_many(cluster, tmp_path, allowed):
    job = submit(tmp_path, NOTE_START + "false", 50, maxRunning=1, maxFails=allowed)
    assert int(wait_for_end(job)["finishedCount"]) == allowed + 1
    assert len(starts(tmp_path, 1)) == allowed + 1


def test_a_retry_after_a_cancel_counts_on_and_restores_the_retries(cluster, tmp_path):
    script = f"case $HYDRA_ATTEMPT in 2) {NOTE_START}{until('never')};; 4) echo four;; *) false"
    job = submit(tmp_path, script + ";; esac", retries=1)
    starts(tmp_path, 1)
    hydractl("job", "cancel", job)
    hydractl("job", "retry", job, "--wait")
    assert output(job) == b"four\n"


def test_a_cancel_does_not_make_the_next_task_start_again(cluster, tmp_path, spawn):
    job = submit(tmp_path, f"echo task $HYDRA_TASK_ID; [ $HYDRA_TASK_ID = 2 ] || {until('never')}",
                 2)
    follower = follow(spawn, job)
    read_until(follower.stdout, b"task 1\n")
    wait_for(lambda: results(job), "the second task's result")
    hydractl("job", "cancel", job)
    rest, errors = follower.communicate(timeout=DEADLINE_SECONDS)
    assert rest == b"task 2\n" and b"starts again" not in errors


def test_a_retry_never_starts_an_incomplete_submission(cluster, tmp_path):
    job = submit_open(tmp_path, "true", "first", waitsForSeal=True)
    hydractl("job", "cancel", job)
    assert "submit it again" in hydractl("job", "retry", job, expect=1).stderr
    assert job_now(job)["state"] == "CANCELLED"


def test_a_job_after_a_failed_one_keeps_its_entries_for_a_retry(cluster, tmp_path):
    first = submit(tmp_path, "test $HYDRA_ATTEMPT = 2")
    wait_for_end(first)
    (tmp_path / "lines").write_text("a\nb\n")
    second = hydractl("submit", "--after", first, "--each-line", tmp_path / "lines", "--wait",
                      "echo", expect=1).stdout.strip()
    hydractl("job", "retry", first)
    hydractl("job", "retry", second, "--wait")
    assert output(second) == b"a\nb\n"


def test_a_retried_map_says_that_its_input_was_cut_short(cluster, tmp_path):
    job = submit_open(tmp_path, "test $HYDRA_ATTEMPT = 2", "first", maxFails=0)
    assert wait_for_end(job)["state"] == "FAILED"
    hydractl("job", "retry", job, "--wait")
    assert "no entry after number 1" in job_now(job)["notice"]


def test_globs_too_large_to_send_fail_the_task(cluster, tmp_path):
    globs = [f"--output={{}}{i}" for i in range(40)]
    (tmp_path / "long").write_text("x" * 1_000_000)
    hydractl("submit", "--wait", "--each-line", tmp_path / "long", *globs, "echo", "{#}", expect=1)
    failure, = listing("job", "info", "--failed")["results"]
    assert "larger than 2 MiB" in failure["outcome"]["reason"]
    assert len(base64.b64decode(failure["entry"])) == 1_000_000


def test_retention_waits_for_a_slow_reader(cluster, tmp_path, spawn):
    count = 3_000_000
    read, unread = submit(tmp_path, f"seq {count}"), submit(tmp_path, "seq 10000")
    wait_for_end(read)
    wait_for_end(unread)
    reader = follow(spawn, read)
    first = read_until(reader.stdout, b"1\n")
    call("Computation/ChangeSettings", {"retentionMs": 1})
    wait_for(lambda: not (cluster.home / "manager/output" / unread).exists(), "the other job to go")
    assert first + reader.communicate(timeout=DEADLINE_SECONDS)[0] == numbers(count)
    wait_for(lambda: not list(cluster.home.glob("manager/output/*")), "the job to go")
