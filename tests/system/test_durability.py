"""What becomes of tasks when the manager, a node or a disk fails."""

import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from clusters import HYDRACTL, NODE, call, hydractl, listing, local_cluster, wait_for_manager
from disks import MIB, SmallDisk
from job_calls import (NOTE_START, job_now, numbers, output, request_for, results, starts, submit,
                       until, wait_for_end)
from processes import is_running, process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, stop, wait_for, wait_for_lines


# ---- The manager ----

@pytest.mark.parametrize("cause", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_tasks_run_on_while_the_manager_is_away(cluster, tmp_path, cause):
    """The first prints more than its node keeps, the second ends meanwhile, the third later."""
    job = submit(tmp_path, NOTE_START + f"""case $HYDRA_TASK_ID in
        1) seq 2000000; touch printed; {until("away")} seq 100000;;
        2) echo early; {until("away")} touch done;;
        3) {until("back")} echo late;;
        esac""", 3)
    starts(tmp_path, 3)
    wait_for((tmp_path / "printed").exists, "the first part")
    manager = cluster.pid("manager")
    os.kill(manager, cause)
    wait_until_gone([manager])
    (tmp_path / "away").touch()
    wait_for((tmp_path / "done").exists, "the second task")
    hydractl("up")
    wait_for(lambda: job_now(job).get("finishedCount") == "2", "two results")
    (tmp_path / "back").touch()
    assert output(job) == numbers(2_000_000) + numbers(100_000) + b"early\nlate\n"
    assert len(starts(tmp_path, 3)) == 3
    wait_for(lambda: not list(cluster.home.glob("manager/partial/*/*")), "the partial files to go")


def test_a_task_waits_once_its_node_holds_its_quota(spawn, tmp_path):
    with local_cluster("--nodes", "1", "--cpus", "1") as cluster:
        hydractl("drain", "node1")
        node = spawn([program(NODE), "--token-file", cluster.token_file("node")[0], "--name",
                      "frugal", "--output-quota", "1M"])
        job = submit(tmp_path, NOTE_START + until("away") + "exec seq 3000000")
        (_, _, process), = starts(tmp_path, 1)
        cluster.kill("manager")
        (tmp_path / "away").touch()

        def written_bytes():
            return int(Path(f"/proc/{process}/io").read_text().split("wchar:")[1].split()[0])

        wait_for(lambda: written_bytes() >= MIB and process_status(process)["State"][0] == "S",
                 "the task to wait")
        assert written_bytes() < 2 * MIB
        hydractl("up")
        assert output(job) == numbers(3_000_000)
        stop(node)


def test_the_first_success_wins_and_the_other_attempt_is_ended(cluster, tmp_path):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    job = submit(tmp_path, NOTE_START + "echo on $HYDRA_NODE; " + until("go-$HYDRA_NODE"))
    (_, first, _), = starts(tmp_path, 1)
    os.kill(cluster.pid(first), signal.SIGSTOP)
    try:
        cluster.kill("manager")
        restart = subprocess.Popen([program(HYDRACTL), "up"], stderr=subprocess.DEVNULL)
        _, second, process = starts(tmp_path, 2)[1]
    finally:
        os.kill(cluster.pid(first), signal.SIGCONT)
    assert restart.wait(DEADLINE_SECONDS) == 0
    assert second != first
    (tmp_path / f"go-{first}").touch()
    assert output(job) == f"on {first}\n".encode()
    wait_until_gone([process])


def test_a_cancel_reaches_a_node_that_was_away(cluster, tmp_path):
    job = submit(tmp_path, NOTE_START + until("never"))
    (_, node, process), = starts(tmp_path, 1)
    os.kill(cluster.pid(node), signal.SIGSTOP)
    try:
        cluster.kill("manager")
        restart = subprocess.Popen([program(HYDRACTL), "up"], stderr=subprocess.DEVNULL)
        wait_for_manager()
        assert "waiting to hear" in job_now(job)["notice"]
        call("Computation/CancelJob", {"jobId": job})
        assert is_running(process)
    finally:
        os.kill(cluster.pid(node), signal.SIGCONT)
    assert restart.wait(DEADLINE_SECONDS) == 0
    wait_until_gone([process])


def test_a_retry_after_a_restart_runs_only_what_failed(cluster, tmp_path):
    job = submit(tmp_path, NOTE_START + "[ $((HYDRA_TASK_ID % 300)) != 7 ] || [ -e mended ]", 1000)
    assert wait_for_end(job)["failedCount"] == "4"
    cluster.kill("manager")
    hydractl("up")
    (tmp_path / "mended").touch()
    call("Computation/RetryJob", {"jobId": job})
    assert wait_for_end(job)["state"] == "SUCCEEDED"
    assert sorted(int(task) for task, *_ in starts(tmp_path, 1004)[1000:]) == [7, 307, 607, 907]


# ---- Nodes ----

def test_a_task_that_keeps_killing_its_nodes_fails_alone(tmp_path):
    with local_cluster("--nodes", "1", "--cpus", "3"):
        job = submit(tmp_path, """if [ $HYDRA_TASK_ID = 2 ]; then
            echo >>kills; kill -KILL $(cat "$HYDRA_HOME/$HYDRA_NODE.pid"); sleep 600; fi
            until [ $HYDRA_ATTEMPT -ge 3 ] || [ $(wc -l <kills) -ge 3 ]; do sleep 0.02; done""", 3)

        def has_ended():
            hydractl("up", expect=None)
            return job_now(job)["state"] != "ACTIVE"

        wait_for(has_ended, "the job to end")
        outcomes = [result["outcome"] for result in results(job)]
        assert [outcome["kind"] for outcome in outcomes] == ["EXITED", "NODES_LOST", "EXITED"]
        assert "lost 3 times" in outcomes[1]["reason"]
        assert (tmp_path / "kills").read_text() == "\n" * 3


def test_a_lost_node_uses_up_no_retry(cluster, tmp_path):
    job = submit(tmp_path, NOTE_START + f"""case $HYDRA_ATTEMPT in
        1) {until("never")} ;;
        2) exit 1;;
        esac""", retries=1)
    cluster.kill(starts(tmp_path, 1)[0][1])
    hydractl("up")
    assert wait_for_end(job)["state"] == "SUCCEEDED"
    assert results(job)[0]["attempt"] == 3


STUBBORN_TREE = """
    : >tree
    stay='trap "" TERM HUP; echo $$ >>tree; while :; do sleep 0.05; done'
    sh -c "$stay" &
    setsid sh -c "$stay" &
    (setsid sh -c 'setsid sh -c "$0" &' "$stay" >/dev/null 2>&1 &)
    until [ "$(wc -l <tree)" -ge 3 ]; do sleep 0.02; done
    """ + NOTE_START + "wait"


@pytest.mark.parametrize("end", ["cancel", "time limit", "killed node"])
def test_no_descendant_outlives_its_task(cluster, tmp_path, end):
    limit = {"timeoutMs": 2000} if end == "time limit" else {}
    job = submit(tmp_path, STUBBORN_TREE, process=limit, maxNodeLosses=1, retries=20 * bool(limit))
    _, node, leader = starts(tmp_path, 1)[0]
    tree = [leader, *wait_for_lines(tmp_path / "tree", 3)]
    if end == "cancel":
        call("Computation/CancelJob", {"jobId": job})
    elif end == "killed node":
        cluster.kill(node)
    wait_until_gone(tree)


# ---- Disks ----


def diagnosis(tmp_path):
    no_avahi = {**os.environ, "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={tmp_path}/no-bus"}
    return hydractl("doctor", env=no_avahi, expect=1).stdout


@pytest.fixture
def disk(request):
    made = SmallDisk(request.param)
    yield made
    made.close()


@pytest.mark.parametrize("disk", ["manager"], indirect=True)
def test_a_full_manager_refuses_new_work_and_keeps_the_old(disk, tmp_path):
    script = NOTE_START + until("go") + "seq $((HYDRA_TASK_ID == 1 ? 200000 : 3))"
    job = submit(tmp_path, script, 30)
    starts(tmp_path, 2)
    disk.fill()
    (tmp_path / "go").touch()
    wait_for(lambda: "cannot save results" in job_now(job).get("notice", ""), "the notice")
    problem = listing("status")["problem"]
    assert "disk is full" in problem or "No space left" in problem
    refusal = call("Computation/SubmitJob", request_for(tmp_path, "#" * 50_000), expect=1)
    assert "disk is full" in refusal
    assert "mend that on the manager's machine" in diagnosis(tmp_path)
    hydractl("backup", tmp_path / "backup", expect=1)
    assert not list(tmp_path.glob("backup*"))

    disk.make_room()
    assert output(job) == numbers(200_000) + numbers(3) * 29
    assert len(starts(tmp_path, 30)) == 30
    assert output(submit(tmp_path, "echo again")) == b"again\n"


@pytest.mark.parametrize("disk", ["manager"], indirect=True)
def test_forgetting_a_job_makes_room_on_a_full_manager(disk, tmp_path):
    job = submit(tmp_path, "head -c 4000000 /dev/zero")
    wait_for_end(job)
    disk.fill()
    call("Computation/ForgetJob", {"jobId": job})
    assert output(submit(tmp_path, "seq 100000")) == numbers(100_000)


@pytest.mark.parametrize("disk", ["nodes"], indirect=True)
def test_a_full_node_says_so_and_loses_nothing(disk, tmp_path):
    printer = submit(tmp_path, NOTE_START + until("go") + "seq 3000000")
    starts(tmp_path, 1)
    disk.fill()
    disk.cluster.kill("manager")
    (tmp_path / "go").touch()
    wait_for(lambda: "No space left" in disk.cluster.log("node1"), "the node's warning")
    disk.up()
    assert hashlib.sha256(output(printer)).digest() == hashlib.sha256(numbers(3_000_000)).digest()
    assert len(starts(tmp_path, 1)) == 1

    (tmp_path / "data").write_bytes(os.urandom(MIB))
    job = int(hydractl("submit", "--input", "data", "--", "wc", "-c", "data", cwd=tmp_path).stdout)
    wait_for(lambda: "No space left" in job_now(job).get("notice", ""), "the notice")
    assert "No space left" in disk.cluster.nodes()["node1"]["problem"]
    assert "node1: cannot run tasks" in diagnosis(tmp_path)
    disk.make_room()
    assert output(job) == f"{MIB} data\n".encode()
    assert results(job)[0]["attempt"] == 1


# ---- Retention ----

def test_only_jobs_that_have_ended_are_forgotten_after_the_retention(cluster, tmp_path):
    ended = submit(tmp_path, "seq 10000")
    active = submit(tmp_path, until("never"))
    wait_for_end(ended)
    assert list(cluster.home.glob("manager/output/*/*"))
    call("Computation/ChangeSettings", {"retentionMs": 1})
    wait_for(lambda: not list(cluster.home.glob("manager/output/*")), "the output to go")
    assert "no job" in call("Computation/GetJob", {"jobId": ended}, expect=1)
    assert job_now(active)["state"] == "ACTIVE"
    assert "is active" in call("Computation/ForgetJob", {"jobId": active}, expect=1)
