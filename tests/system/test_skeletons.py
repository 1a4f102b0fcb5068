"""Map, map-reduce and pipe runs on real clusters, whose workers, nodes and manager are killed."""

import os
import signal
import subprocess

import pytest

from clusters import call, hydractl, listing, local_cluster
from processes import process_status, wait_until_gone
from skeleton_runs import PROBE, Gate, client, last_job, lines, numbered, wait_for_job
from support import DEADLINE_SECONDS, program, run, wait_for

MIB = 1024 * 1024


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture
def start(spawn, tmp_path):
    """Starts a client on some items. Its `finish()` returns its output once it has succeeded."""
    def start_client(argv, items):
        source, output, errors = (tmp_path / name for name in ["items", "output", "errors"])
        source.write_text(lines(items))
        with source.open() as stdin, output.open("w") as stdout, errors.open("w") as stderr:
            process = spawn(argv, stdin=stdin, stdout=stdout, stderr=stderr)

        def finish(expect=0):
            assert process.wait(DEADLINE_SECONDS) == expect, errors.read_text()
            return (errors if expect else output).read_text().splitlines()

        process.finish = finish
        return process

    return start_client


def test_the_samples_and_the_benchmark_give_the_right_answers(cluster):
    def steps(number):
        return 0 if number == 1 else 1 + steps(3 * number + 1 if number % 2 else number // 2)

    assert run([program("samples/skeletons/collatz"), "2000"]).stdout == lines(
        f"{number} {steps(number)}" for number in range(1, 2001))
    assert run([program("samples/skeletons/word_count")],
               input="one two\n\n three\n" * 5000).stdout == "15000 15000 65000\n"
    assert run([program("samples/skeletons/anagram_keys")],
               input="Dormitory\n\ndirty room!").stdout == "dimoorrty\n\ndimoorrty\n"
    assert int(run([program("bench/skeleton_items"), "20000"]).stdout) > 0
    assert run(client(), input="").stdout == ""
    wait_for(lambda: {job["state"] for job in listing("job", "list")["jobs"]} == {"SUCCEEDED"},
             "every job to succeed")


@pytest.mark.parametrize("worker, blow", [
    (("3",), signal.SIGKILL), (("1", "reduce"), signal.SIGKILL), (("3",), signal.SIGTERM),
], ids=["pipe", "map-reduce", "stopped gently"])
def test_each_item_counts_once_while_everything_is_killed(worker, blow, cluster, start, tmp_path):
    def end(pid):
        os.kill(pid, blow)
        wait_until_gone([pid])

    # The queues are too short for any worker to reach a gate before the last one has opened.
    gates = [Gate(tmp_path / f"gate{number}") for number in range(3)]
    items = list(range(20000))
    for number, gate in enumerate(gates):
        items[5000 * (number + 1)] = gate.item
    leader = start(client("keep_order", "max_queued_bytes=5000", worker=worker), items)

    end(gates[0].wait_for(1)[0][1])
    gates[0].wait_for(2)
    gates[0].open()

    end(cluster.pid(gates[1].wait_for(1)[0][0]))
    gates[1].wait_for(2)
    gates[1].open()

    gates[2].wait_for(1)
    end(cluster.pid("manager"))
    hydractl("up")
    gates[2].open()

    output = leader.finish()
    if "reduce" in worker:
        assert len(output) < len(items)
        assert "".join(line.split(" ", 1)[1] for line in output) == "".join(
            f"{item}/1;" for item in items)
    else:
        assert output == numbered(items, "/1/2/3")
    wait_for_job("SUCCEEDED")


def test_slow_items_spread_over_every_worker_and_to_a_node_that_joins(cluster, start, gate):
    items = [gate.item] * 6
    leader = start(client(), items)
    assert [node for node, _ in gate.wait_for(3)] == ["node1", "node2", "node3"]
    hydractl("up", "--nodes", "4", "--cpus", "1")
    assert gate.wait_for(4)[3][0] == "node4"
    gate.open()
    assert sorted(leader.finish()) == numbered(items)


def test_one_worker_runs_a_whole_pipe_and_stays_between_waits(cluster, spawn, gate):
    leader = spawn(client("max_workers=1", worker=("3",)), stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE, text=True, bufsize=1)
    for index in range(3):
        leader.stdin.write("x\nwait\n")
        assert leader.stdout.readline() + leader.stdout.readline() == f"{index} x/1/2/3\nwaited\n"
    leader.stdin.write(f"{gate.item}\nx\npoll\n")
    assert leader.stdout.readline() == "2 left\n"
    gate.open()
    leader.stdin.close()
    assert leader.wait(DEADLINE_SECONDS) == 0
    assert last_job()["taskCount"] == "1"


def test_a_result_callback_may_put_items_into_a_full_queue(cluster):
    output = run(client("max_queued_bytes=1"), input="again\n" * 20).stdout
    assert (output.count("again/1"), output.count("more/1")) == (20, 20)


def test_large_items_and_results_pass_in_bounded_memory(cluster, spawn):
    limit = 15 * MIB
    leader = spawn(client("keep_order", f"max_queued_bytes={MIB}"), stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE, text=True)
    leader.stdin.write(lines([f"grow {2 * MIB}"] * 80 + ["wait"]))
    leader.stdin.flush()
    assert [leader.stdout.readline() for _ in range(81)][79:] == [
        f"79 {2 * MIB} bytes\n", "waited\n"]
    for pid in [leader.pid, cluster.pid("manager"), cluster.pid("node1")]:
        assert int(process_status(pid)["VmHWM"].split()[0]) * 1024 < 100 * MIB
    leader.stdin.close()

    assert run(client(), input="x" * (limit - 2) + "\n").stdout == f"0 {limit} bytes\n"
    assert f"the limit is {limit}" in run(client(), input="x" * (limit + 1) + "\n", expect=1).stderr
    assert f"the limit is {limit}" in run(client(), input=f"grow {limit + 1}\n", expect=1).stderr


def test_bad_items_end_the_run_or_go_to_the_failure_callback(cluster):
    error = run(client(), input=lines([*range(3000), "crash", *range(3000)]), expect=1).stderr
    assert "ABORTED: item 3000 killed 3 workers. Last, a worker on node" in error
    assert error.endswith("signal 9 (Killed):\nearlier words\nlast ?[1mwords\n")
    wait_for_job("CANCELLED")

    error = run(client(), input="a\nfail\n", expect=1).stderr
    assert error.startswith("OUT_OF_RANGE: item 1 failed on node")
    assert error.endswith("no good at 1\n")

    output = run(client("keep_order", "failure"), input="a\nfail\ncrash\nsilent\nb\n").stdout
    assert output == "0 a/1\n1 OUT_OF_RANGE\n2 ABORTED\n3 INTERNAL\n4 b/1\n"
    output = run(client("keep_order", "failure", worker=("1", "reduce")),
                 input=lines(["a", "fail"] * 50)).stdout
    assert (output.count("a/1;"), output.count("OUT_OF_RANGE")) == (50, 50)


def test_a_worker_that_cannot_start_is_explained(cluster, tmp_path):
    def error_of(*options, command):
        return run(client(*options, command=command), input="a\n", expect=1).stderr

    assert error_of(command=["sh", "-c", "echo no licence >&2; exit 3"]).endswith(
        "exited with status 3:\nno licence\n")
    assert 'cannot run "no-such-worker"' in error_of(command=["no-such-worker"]).splitlines()[-1]

    unit = tmp_path / "unit"
    unit.mkdir()
    (unit / "deploy.sh").write_text("#!/bin/sh\necho worker.c:1: error >&2; exit 1\n")
    error = error_of(f"unit={unit}", command=["./worker"])
    assert "FAILED_PRECONDITION: the unit did not build on node" in error
    assert error.endswith("\nworker.c:1: error\n")


def test_workers_get_their_words_and_files_and_one_bad_node_does_no_harm(cluster, tmp_path):
    (tmp_path / "table").write_text("data")
    script = '[ "$HYDRA_NODE" != node1 ] && [ "$*:$(cat table):$COLOUR" = "{}:data:red" ]'
    command = ["sh", "-c", f'{script} && exec "$0" worker 1', program(PROBE), "{}"]
    argv = client(f"input={tmp_path}/table", "environment=COLOUR=red", command=command)
    assert run(argv, input="a\n").stdout == "0 a/1\n"


def test_a_run_can_be_cancelled_from_either_side(cluster, start, gate):
    assert run(client(), input="a\ncancel\n", expect=1).stderr.startswith("CANCELLED")
    leader = start(client(), [gate.item])
    gate.wait_for(1)
    job = last_job()["id"]
    hydractl("job", "cancel", job)
    assert leader.finish(expect=1)[-1] == f"ABORTED: the run's job, {job}, was cancelled"


def test_a_vanished_client_frees_its_idle_workers_at_once(cluster, start, gate):
    leader = start(client("client_timeout_ms=-1"), [gate.item] * 3)
    workers = [pid for _, pid in gate.wait_for(3)]
    leader.kill()
    gate.open()
    wait_until_gone(workers)
    assert last_job()["state"] == "ACTIVE"


@pytest.mark.parametrize("restarts", [False, True], ids=["manager up", "manager down"])
def test_a_vanished_clients_job_is_cancelled(restarts, cluster, start, gate):
    leader = start(client("client_timeout_ms=100"), [gate.item])
    worker = gate.wait_for(1)[0][1]
    if restarts:
        cluster.kill("manager")
    leader.kill()
    leader.wait()
    hydractl("up")
    wait_until_gone([worker])
    wait_for_job("CANCELLED")


def test_only_a_runs_own_client_and_workers_reach_its_items(cluster, start, gate):
    leader = start(client(), [gate.item])
    node, worker = gate.wait_for(1)[0]
    job = last_job()["id"]
    with open(f"/proc/{worker}/environ") as environment:
        assert "HYDRA_TOKEN" not in environment.read()

    stranger, _ = cluster.token_file("user")
    assert "you have no active skeleton run" in call(
        "Skeletons/LeadRun", {"jobId": job}, "--token-file", stranger, expect=1)
    assert "may not call" in call("Items/ExchangeItems", {}, expect=1)

    argv = [program(PROBE), "worker", "1"]
    assert "run its client instead" in run(argv, expect=1).stderr
    socket = cluster.home / "nodes" / node / "workers.socket"
    outsider = {**os.environ, "HYDRA_WORKER_SOCKET": str(socket), "HYDRA_JOB_ID": job}
    assert "no part of a task" in run(argv, env=outsider, expect=1).stderr
    assert "is no skeleton run" in hydractl("map", "--env", f"HYDRA_JOB_ID={job}", "--", *argv[:2],
                                            input="1\n", expect=1).stderr
    gate.open()
    assert leader.finish() == numbered([gate.item])


def test_a_home_too_long_for_a_socket_address_works(tmp_path, monkeypatch):
    monkeypatch.setenv("HYDRA_HOME", str(tmp_path / ("long, " * 30)))
    with local_cluster("--nodes", "1", "--cpus", "1"):
        assert run(client(), input="a\n").stdout == "0 a/1\n"
