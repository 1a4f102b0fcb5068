"""exec's standard input, its large and odd output, and detached runs."""

import hashlib
import os
import shlex
import subprocess

from clusters import HYDRACTL, call, hydractl, listing
from processes import is_running, process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for, wait_for_lines

MIB = 1 << 20
HELD = "echo $$ >>pids; echo before; until [ -e go ]; do sleep 0.02; done; echo after >&2"


def detach(*words, **options):
    return int(hydractl("exec", "--detach", *words, **options).stdout)


def listed(run_id):
    return next(each for each in listing("detached", "list")["runs"] if int(each["id"]) == run_id)


def wait_until_stalled(count):
    """Returns count() once it has stopped growing for a while, as it does under back-pressure."""
    seen = []

    def has_stalled():
        seen.append(count())
        return len(seen) > 10 and seen[-10] == seen[-1] and seen[-1]

    return wait_for(has_stalled, "the flow to stall")


def test_every_node_gets_all_the_input_even_if_one_stops_reading(cluster):
    data = os.urandom(8 * MIB)
    result = hydractl("exec", "-aiN", "--shell", "[ $HYDRA_NODE = node2 ] || sha256sum",
                      input=data, text=False)
    assert result.stdout.decode() == f"{hashlib.sha256(data).hexdigest()}  -\n" * 2
    assert hydractl("exec", "-iNw", "node1", "cat", input=data, text=False).stdout == data
    assert hydractl("exec", "-iw", "node1", "wc", "-c", input="").stdout == "node1: 0\n"


def test_input_is_read_no_faster_than_the_slowest_node_takes_it(cluster, spawn, tmp_path):
    with open(tmp_path / "zeros", "wb") as file:
        file.truncate(256 * MIB)
    with open(tmp_path / "zeros", "rb") as file:
        client = spawn([program(HYDRACTL), "exec", "-iNw", "node[1-2]", "--shell",
                        "until [ -e go -o $HYDRA_NODE = node1 ]; do sleep 0.02; done; wc -c"],
                       stdin=file, stdout=subprocess.PIPE, cwd=tmp_path)
        assert wait_until_stalled(lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR)) < 16 * MIB
    (tmp_path / "go").touch()
    assert client.communicate(timeout=DEADLINE_SECONDS)[0].split() == [b"%d" % (256 * MIB)] * 2


def test_exec_ends_with_its_command_while_input_stays_open(cluster, spawn):
    client = spawn([program(HYDRACTL), "exec", "-ia", "true"], stdin=subprocess.PIPE)
    assert client.wait(DEADLINE_SECONDS) == 0
    with open("/dev/zero") as endless:
        hydractl("exec", "-ia", "head", "-c1", stdin=endless)


def test_input_that_cannot_be_read_is_not_passed_off_as_empty(cluster, tmp_path):
    directory = os.open(tmp_path, os.O_RDONLY)
    result = hydractl("exec", "-ia", "cat", stdin=directory, expect=1)
    os.close(directory)
    assert "cannot read standard input" in result.stderr


def test_a_plain_exec_leaves_a_loops_input_alone(cluster):
    loop = f"while read n; do {shlex.quote(program(HYDRACTL))} exec -w $n -- wc -c; done"
    assert run(["sh", "-c", loop], input="node1\nnode2\n").stdout == "node1: 0\nnode2: 0\n"


def test_one_request_can_carry_a_whole_input(cluster):
    events = call("Management/Exec", {
        "choice": {"nodes": "node1"}, "process": {"arguments": ["Y2F0"]},  # cat
        "takesInput": True, "input": {"data": "aGk="}})
    assert events[0]["progress"]["output"] == "aGk="


def test_long_and_binary_lines_keep_their_labels(cluster, tmp_path):
    line = b"\0\xff\r" + b"x" * 500_000
    (tmp_path / "lines").write_bytes(line + b"\nlast")
    result = hydractl("exec", "-a", "cat", tmp_path / "lines", text=False)
    assert sorted(result.stdout.split(b"\n")[:-1]) == sorted(
        b"node%d: %s" % (i, text) for i in (1, 2, 3) for text in (line, b"last"))


def test_a_gibibyte_reaches_a_slow_reader_in_bounded_memory(cluster, spawn, tmp_path):
    client = spawn([program(HYDRACTL), "exec", "-Nw", "node1", "--shell",
                    "echo $$ >pid; exec head -c 1G /dev/zero"], stdout=subprocess.PIPE,
                   cwd=tmp_path)
    writer = wait_for_lines(tmp_path / "pid", 1)[0]

    def written_bytes():
        with open(f"/proc/{writer}/io") as counters:
            return int(dict(line.split(":") for line in counters)["wchar"])

    assert wait_until_stalled(written_bytes) < 16 * MIB
    size = 0
    while chunk := client.stdout.read(MIB):
        size += len(chunk)
    assert size == 1024 * MIB and client.wait(DEADLINE_SECONDS) == 0
    for name in "manager", "node1":
        assert int(process_status(cluster.pid(name))["VmHWM"].split()[0]) < 512 * 1024


def test_a_detached_run_outlives_the_client_and_the_manager(cluster, spawn, tmp_path):
    run_id = detach("-w", "node[1-2]", "--shell", HELD + "; [ $HYDRA_NODE = node1 ]", cwd=tmp_path)
    pids = wait_for_lines(tmp_path / "pids", 2)
    cluster.kill("manager")
    hydractl("up")
    assert all(map(is_running, pids)) and listed(run_id)["running"] == "node[1-2]"
    wait_for(lambda: hydractl("detached", "output", "-Nw", "node1", run_id).stdout == "before\n",
             "the output")
    assert "node[1-2]: still running" in hydractl("detached", "output", run_id).stderr

    follower = spawn([program(HYDRACTL), "detached", "output", "-fw", "node1", str(run_id)],
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert follower.stdout.readline() == "node1: before\n"
    (tmp_path / "go").touch()
    assert follower.wait(DEADLINE_SECONDS) == 0 and follower.stderr.read() == "node1: after\n"
    hydractl("detached", "output", "-f", run_id, expect=1)

    cluster.kill("node2")
    cluster.wait_for_state("node2", "DOWN")
    assert (listed(run_id)["succeeded"], listed(run_id)["unknown"]) == ("node1", "node2")
    hydractl("up")
    result = hydractl("detached", "output", run_id, expect=1)
    assert "node2: before" in result.stdout and "node2: exited with status 1" in result.stderr
    assert listed(run_id)["failed"] == "node2" and len(wait_for_lines(tmp_path / "pids", 2)) == 2


def test_a_detached_run_ends_on_request_or_with_its_node(cluster, tmp_path):
    run_id = detach("-w", "node[1-2]", "--shell", HELD, cwd=tmp_path)
    pids = wait_for_lines(tmp_path / "pids", 2)
    hydractl("detached", "end", "-w", "node1", run_id)
    assert sum(map(is_running, pids)) == 1
    cluster.kill("node2")
    wait_until_gone(pids)
    hydractl("up")
    errors = hydractl("detached", "output", run_id, expect=1).stderr
    assert "node1: killed by signal" in errors and "node2: outcome unknown" in errors
    hydractl("detached", "end", run_id)
    assert "no detached run 99" in hydractl("detached", "end", 99, expect=1).stderr
    assert "not both" in hydractl("exec", "-aid", "true", expect=2).stderr


def test_a_node_keeps_the_end_of_a_detached_runs_output_and_its_newest_runs(cluster):
    whole = subprocess.check_output(["seq", "500000"], text=True)
    first = detach("-w", "node1", "seq", "500000")
    wait_for(lambda: listed(first)["succeeded"], "the run to end")
    result = hydractl("detached", "output", "-N", first)
    assert result.stdout == whole[-MIB:]
    assert f"{len(whole) - MIB} earlier bytes of output were dropped" in result.stderr
    for _ in range(64):
        detach("-w", "node1", "true")
    assert "replaced it" in hydractl("detached", "output", first, expect=1).stderr
    assert len(list((cluster.home / "nodes/node1/detached").iterdir())) == 64
