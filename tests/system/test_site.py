"""The site's filter and its hook."""

import json
from concurrent.futures import ThreadPoolExecutor

from clusters import call, hydractl, listing
from processes import wait_until_gone
from support import wait_for, wait_for_lines

HOSTILE = "$(touch x); `id` '\""


def install(cluster, name, script):
    hydractl("site", "--time-limit", "10m")
    file = cluster.home / "manager" / name
    draft = file.with_suffix(".new")
    draft.write_text(f"#!/bin/sh\ncd {cluster.home.parent}\n{script}\n")
    draft.chmod(0o700)
    return draft.rename(file)


def test_the_filter_reads_a_submission_and_may_reject_it(cluster, tmp_path):
    file = install(cluster, "submission-filter", """
        cat > seen
        ! grep -q mine seen || { printf 'no mining, %s\\033[0m\\n' "$HYDRA_USER"; exit 1; }""")
    assert listing("site")["filter"] == str(file) and listing("site")["hasFilter"]
    hydractl("submit", "--name", HOSTILE, "--array", "1-3", "--", "echo", HOSTILE)
    seen = json.loads((tmp_path / "seen").read_text())
    assert (seen["user"], seen["taskCount"], seen["cpus"]) == ("admin", "3", 1)
    assert seen["arguments"] == ["echo", HOSTILE] and seen["spec"]["name"] == HOSTILE
    refusal = hydractl("submit", "--", "mine", expect=1).stderr
    assert "filter rejected the job: no mining, admin" in refusal and "\033" not in refusal
    assert len(listing("job", "list")["jobs"]) == 1


def test_a_repeated_submission_is_not_filtered_again(cluster):
    request = {"requestId": "once", "spec": {"process": {"arguments": ["dHJ1ZQ=="]}}}
    first = call("Computation/SubmitJob", request)[0]["id"]
    install(cluster, "submission-filter", "exit 1")
    assert call("Computation/SubmitJob", request)[0]["id"] == first


def test_a_filter_that_hangs_or_cannot_run_lets_nothing_through(cluster):
    file = install(cluster, "submission-filter", "yes")
    hydractl("site", "--time-limit", "50ms")
    assert "ran out of time" in hydractl("submit", "--", "true", expect=1).stderr
    file.chmod(0o600)
    assert "cannot be run" in hydractl("submit", "--", "true", expect=1).stderr
    assert listing("job", "list")["jobs"] == []
    file.unlink()
    hydractl("submit", "--", "true")


def test_filters_run_four_at_a_time_and_leave_nothing_behind(cluster, tmp_path):
    install(cluster, "submission-filter",
            "sleep 600 & echo $! >> children; until test -e go; do sleep 0.05; done")
    with ThreadPoolExecutor(6) as pool:
        submissions = [pool.submit(hydractl, "submit", "--", "true") for _ in range(6)]
        try:
            wait_for_lines(tmp_path / "children", 4)
            assert listing("job", "list")["jobs"] == []
            assert len(wait_for_lines(tmp_path / "children", 4)) == 4
        finally:
            (tmp_path / "go").touch()
    assert len({each.result().stdout for each in submissions}) == 6
    wait_until_gone(list(map(int, wait_for_lines(tmp_path / "children", 6))))


def test_the_hook_is_told_of_each_end(cluster, tmp_path):
    install(cluster, "completion-hook",
            'cat > "$HYDRA_JOB_ID.json"; echo "$HYDRA_JOB_ID $HYDRA_JOB_STATE" >> told')
    hydractl("submit", "--name", HOSTILE, "--", "true")
    hydractl("submit", "--", "false")
    hydractl("submit", "--", "sleep", "600")
    hydractl("job", "cancel")
    wait_for_lines(tmp_path / "told", 3)
    wait_for(lambda: listing("site")["untoldCompletions"] == "0", "the hook to be done")
    told = wait_for_lines(tmp_path / "told", 3)
    assert sorted(told) == ["1 SUCCEEDED", "2 FAILED", "3 CANCELLED"]
    assert json.loads((tmp_path / "1.json").read_text())["command"] == HOSTILE


def test_a_completion_outlasts_a_failed_hook_its_job_and_the_manager(cluster, tmp_path):
    install(cluster, "completion-hook", """
        if ! test -e failed; then touch failed; echo no mail; exit 1; fi
        echo $HYDRA_JOB_ID >> told; until test -e go; do sleep 0.05; done""")
    try:
        hydractl("submit", "--wait", "--", "true")
        hydractl("job", "forget", 1)
        wait_for_lines(tmp_path / "told", 1)
        assert "will be tried again: no mail" in cluster.log("manager")
        cluster.kill("manager")
    finally:
        (tmp_path / "go").touch()
    hydractl("up")
    assert wait_for_lines(tmp_path / "told", 2) == ["1", "1"]
    wait_for(lambda: listing("site")["untoldCompletions"] == "0", "the hook to be done")
