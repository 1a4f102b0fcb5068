"""Overdue tasks, and the client's machine as a last resort."""

import json

from clusters import HYDRACTL, NODE, call, hydractl, listing
from processes import wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for, wait_for_lines

HANG = "echo $$ >>hung; exec sleep 600"


def test_an_overdue_task_starts_again_elsewhere_and_the_first_result_wins(cluster, tmp_path):
    script = f"echo $HYDRA_NODE >>where; [ $HYDRA_ATTEMPT = 1 ] && {{ {HANG}; }}; echo done"
    result = hydractl("map", "--array", "1", "--overdue", "300ms", "--shell",
                      f"[ $HYDRA_ATTEMPT = 1 ] || until [ -s hung ]; do sleep 0.02; done; {script}",
                      cwd=tmp_path)
    assert result.stdout == "done\n"
    where = (tmp_path / "where").read_text().split()
    assert len(set(where)) == len(where) >= 2
    wait_until_gone([int((tmp_path / "hung").read_text())])


def test_auto_learns_what_is_overdue_from_the_other_tasks(cluster, tmp_path):
    script = f"[ {{}}.$HYDRA_ATTEMPT = 2.1 ] && {{ {HANG}; }}; echo {{}}"
    result = hydractl("map", "-k", "--array", "1-3", "--overdue", "auto", "--shell", script,
                      cwd=tmp_path)
    assert result.stdout.split() == ["1", "2", "3"]


def test_auto_counts_a_failure_as_one_result_like_any_other(lab, tmp_path):
    # The mean is about 2 s. All that time divided by the one success would be over a minute.
    for name in "left", "right":
        lab.add(name, {}, "--cpus", "32")
    script = f"case {{}}.$HYDRA_ATTEMPT in 1.1) {HANG};; 1.* | 2.*) ;; *) sleep 2; exit 3;; esac"
    gate = "[ {} = 2 ] && until [ -e go ]; do sleep 0.02; done; "
    job = hydractl("submit", "--array", "1-42", "--overdue", "auto", "--shell", gate + script,
                   cwd=tmp_path).stdout.strip()
    wait_for(lambda: listing("job", "info", job)["failedCount"] == "40", "the failures")
    (tmp_path / "go").touch()
    wait_for(lambda: listing("job", "info", job)["finishedCount"] == "42", "the copy")


def test_a_task_that_is_slow_to_fail_is_not_copied_for_ever(cluster, tmp_path):
    script = "echo >>runs; until [ $(wc -l <runs) -ge 3 ]; do sleep 0.02; done; sleep 0.5; exit 3"
    result = hydractl("map", "--array", "1", "--overdue", "1ms", "--shell", script, cwd=tmp_path,
                      expect=1)
    assert "status 3" in result.stderr
    assert (tmp_path / "runs").read_text() == "\n" * 3


def test_the_client_runs_what_hangs_on_every_node(cluster, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    (tmp_path / "data").write_text("sent\n")
    user = ["--token-file", cluster.token_file("user")[0]]
    result = hydractl(*user, "map", "--array", "1", "--overdue", "100ms", "--local-fallback",
                      "-w", "node1", "--input", "data", "--shell",
                      "[ $HYDRA_NODE = node1 ] && exec sleep 600; echo $HYDRA_NODE; cat data",
                      cwd=tmp_path)
    assert result.stdout == "client-of-job-1\nsent\n"
    assert not list((tmp_path / "tmp").iterdir())
    wait_for(lambda: "client-of-job" not in hydractl("token", "list").stdout, "its revocation")


def test_the_clients_machine_serves_only_its_job_and_goes_with_the_client(
        cluster, spawn, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    hydractl("settings", "--lease", "100ms")
    hydractl("drain", "node[1-3]")
    other = hydractl("submit", "--", "true").stdout.strip()
    client = spawn([program(HYDRACTL), "submit", "--wait", "--local-fallback", "--shell", HANG],
                   cwd=tmp_path)
    task = int(wait_for_lines(tmp_path / "hung", 1)[0])
    assert listing("job", "info", other)["finishedCount"] == "0"
    assert set(cluster.nodes()) == {"node1", "node2", "node3"}
    assert hydractl("exec", "-a", "-N", "--", "echo").stdout == "\n" * 3
    order = {"kind": "TEST_DIRECTORY", "node": "client-of-job-2", "path": "Lw=="}
    assert "no such node" in call("Copying/Copy", {"order": order}, expect=1)
    client.kill()
    wait_until_gone([task])
    wait_for(lambda: not list((tmp_path / "tmp").iterdir()), "its files to go")


def test_a_node_that_cannot_build_does_not_stop_what_the_client_runs(cluster, spawn, tmp_path):
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/deploy.sh").write_text('#!/bin/sh\n[ "$HYDRA_NODE" != node1 ]\n')
    (tmp_path / "unit/deploy.sh").chmod(0o755)
    hydractl("settings", "--lease", "100ms")
    hydractl("drain", "node[1-3]")
    script = f"cd {tmp_path}; echo >>started; until [ -e go ]; do sleep 0.02; done"
    client = spawn([program(HYDRACTL), "submit", "--wait", "--local-fallback", "--overdue", "1ms",
                    "--unit", "unit", "--shell", script], cwd=tmp_path)
    wait_for_lines(tmp_path / "started", 1)
    hydractl("settings", "--lease", "60s")
    hydractl("resume", "node1")
    wait_for(lambda: "could not build" in hydractl("job", "why", "1").stdout
             or client.poll() is not None, "the build to fail")
    (tmp_path / "go").touch()
    assert client.wait(DEADLINE_SECONDS) == 0


def test_an_invitation_cannot_add_a_member(cluster, tmp_path):
    hydractl("drain", "node[1-3]")
    hydractl("submit", "--", "true")
    assert "without --local-fallback" in call("Placement/InviteFallback", {"jobId": 1}, expect=1)
    call("Computation/SubmitJob",
         {"spec": {"process": {"arguments": ["dHJ1ZQ=="]}, "localFallback": True}})
    assert "no job 2" in hydractl("--token-file", cluster.token_file("user")[0], "call", "manager",
                                  "hydra.v1.Placement/InviteFallback", "-d",
                                  json.dumps({"jobId": 2}), expect=1).stderr
    (tmp_path / "token").write_text(call("Placement/InviteFallback", {"jobId": 2})[0]["token"])
    refused = run([program(NODE), "--token-file", tmp_path / "token", "--name", "node9"], expect=1)
    assert "a node called client-of-job-2" in refused.stderr
