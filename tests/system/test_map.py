"""hydractl map."""

import hashlib
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from clusters import HYDRACTL, call, hydractl, listing
from processes import is_running, process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for, wait_for_lines

MIB = 1024 * 1024

# Each attempt notes its start, and then waits for the file "go".
HELD = ("echo {} $HYDRA_NODE $$ >>started; echo attempt $HYDRA_ATTEMPT of {};"
        "until [ -e go ]; do sleep 0.02; done")


def numbers(count):
    return "".join(f"{i}\n" for i in range(1, count + 1))


@pytest.fixture
def start_map(spawn, tmp_path):
    def start(entries, *words):
        client = spawn([program(HYDRACTL), "map", *words], cwd=tmp_path, stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        client.stdin.write(entries.encode())
        client.stdin.flush()
        return client

    return start


def finish(client, expect=0):
    output, errors = client.communicate(timeout=DEADLINE_SECONDS)
    assert client.returncode == expect, errors
    return output.decode()


def test_checksums_of_awkward_files_equal_sha256sums(cluster, tmp_path):
    directory = tmp_path / os.fsdecode(b"data \xe9")
    directory.mkdir()
    names = [b"a b", b"it's", b'"q"', b"$(x)", b"\xff\xfe", b"{}", b"cr\r", b"*"]
    names += [b"%d" % i for i in range(100)]
    for name in names:
        (directory / os.fsdecode(name)).write_bytes(name * 100)
    result = hydractl("map", "-k", "--", "sha256sum", input=b"\n".join(names), text=False,
                      cwd=directory)
    assert result.stdout == run(["sha256sum", *names], text=False, cwd=directory).stdout


def test_placeholders_and_the_shell(cluster):
    entries = "dir/a b.txt\n\n$(id);'.x\n"
    expected = "1|dir/a b.txt|dir/a b|a b.txt\n2|||\n3|$(id);'.x|$(id);'|$(id);'.x\n"
    assert hydractl("map", "-k", "echo", "{#}|{}|{.}|{/}", input=entries).stdout == expected
    assert hydractl("map", "-k", "--shell", "echo {#}\\|{}'|{.}|'\"{/}\" | cat",
                    input=entries).stdout == expected
    assert hydractl("map", "echo", input="").stdout == ""


def test_shell_text_that_would_run_its_lines_starts_no_job(cluster, tmp_path):
    result = hydractl("map", "--shell", "true;", input="id\n", expect=2)
    assert result.stdout == "" and "put {} where the line belongs" in result.stderr
    assert listing("job", "list")["jobs"] == []


def test_a_task_gets_its_environment(cluster, tmp_path):
    result = hydractl("map", "--env", "A=b=c", "--env", "PASSED", "--shell", "env # {}",
                      input="entry\n", cwd=tmp_path,
                      env={**os.environ, "PASSED": "on", "KEPT": "here"})
    found = dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)
    expected = {"A": "b=c", "PASSED": "on", "OMP_NUM_THREADS": "1", "HYDRA_JOB_ID": "1",
                "HYDRA_TASK_ID": "1", "HYDRA_ATTEMPT": "1", "HYDRA_ENTRY": "entry",
                "HYDRA_UNIT": "", "PWD": str(tmp_path), "PATH": os.environ["PATH"]}
    assert expected.items() <= found.items()
    assert found["HYDRA_NODE"] in cluster.nodes() and "KEPT" not in found


def test_without_the_submitters_directory_a_task_gets_a_private_one(cluster, tmp_path):
    directory = tmp_path / "vanishing"
    directory.mkdir()
    script = "case {} in remove) rmdir $PWD;; *) mkdir -p a/b; chmod 0 a; pwd;; esac"
    hydractl("down")
    hydractl("up", "--nodes", "1")
    result = hydractl("map", "-k", "--shell", script, input="remove\nlook\n", cwd=directory)
    private = Path(result.stdout.strip())
    assert private.parent == cluster.home / "nodes/node1/work" and not private.exists()


def test_failed_tasks_are_named_and_the_rest_run(cluster):
    script = "echo {}; case {} in 2) exit 3;; 3) kill $$;; esac"
    result = hydractl("map", "-k", "--shell", script, input=numbers(4), expect=1)
    assert result.stdout == numbers(4)
    assert "task 2 (2) on node" in result.stderr and "exited with status 3" in result.stderr
    assert "killed by signal 15" in result.stderr and "2 of 4 tasks failed" in result.stderr


@pytest.mark.parametrize("line, cause", [("a\0b", "NUL"), ("x" * 3 * MIB, "1 MiB")],
                         ids=["nul", "long"])
def test_an_impossible_line_is_named_and_earlier_ones_run(cluster, line, cause):
    longest = "y" * 100 * 1024
    result = hydractl("map", "-k", "echo", input=f"{longest}\n{line}\nlast\n", expect=1)
    assert result.stdout == longest + "\n"
    assert "line 2" in result.stderr and cause in result.stderr


def test_a_very_long_line_reaches_the_shell_or_says_why_it_cannot_start(cluster):
    line = "x'\"$ " * 100_000
    assert hydractl("map", "--shell", "printf %s {}", input=line).stdout == line
    assert "128 KiB in one word" in hydractl("map", "echo", input=line, expect=1).stderr


def test_nuls_can_end_entries_and_arguments_arrive_exactly(cluster):
    result = hydractl("map", "-k0", "--", "printf", "<%s>", "", "'a'\n\"b\"", "{}",
                      input="one\nline\0\0last")
    assert result.stdout == "".join(f"<><'a'\n\"b\"><{e}>" for e in ["one\nline", "", "last"])


def test_tasks_fill_the_free_cpus_and_no_more(cluster, start_map, tmp_path):
    client = start_map(numbers(25_000), "--shell", HELD)
    started = wait_for_lines(tmp_path / "started", 3)
    assert sorted(line.split()[1] for line in started) == ["node1", "node2", "node3"]
    wait_for(lambda: listing("status")["waitingTasks"] == "24997", "the queue")
    assert listing("status")["busyCpus"] == 3

    client.send_signal(signal.SIGINT)
    assert client.wait(DEADLINE_SECONDS) == -signal.SIGINT
    assert b"cancelled job 1" in client.stderr.read()
    wait_until_gone([line.split()[2] for line in started])
    assert call("Computation/GetJob", {"jobId": 1})[0]["state"] == "CANCELLED"
    assert hydractl("map", "echo", input="next\n").stdout == "next\n"
    assert len((tmp_path / "started").read_text().splitlines()) == 3


def test_results_come_as_they_finish_before_the_input_ends(cluster, start_map, tmp_path):
    client = start_map("slow\nfast\n", "--shell",
                       "until [ {} = fast -o -e go ]; do sleep 0.02; done; echo {}")
    assert client.stdout.readline() == b"fast\n"
    (tmp_path / "go").touch()
    assert finish(client) == "slow\n"


@pytest.mark.parametrize("flags, status, output, summary", [
    ([], 0, "a\nb\n", ""), (["-k"], 1, "b\n", "retried after their turn")])
def test_a_task_that_is_retried_meanwhile_counts_once(cluster, start_map, tmp_path, flags, status,
                                                      output, summary):
    client = start_map("a\n", *flags, "--shell", "test -e mended && echo {}")
    assert b"exited with status 1" in client.stderr.readline()
    (tmp_path / "mended").touch()
    hydractl("job", "retry")
    wait_for(lambda: listing("job", "info")["finishedCount"] == "1", "the second result")
    printed, errors = client.communicate(b"b\n", timeout=DEADLINE_SECONDS)
    assert (client.returncode, printed.decode()) == (status, output)
    assert summary in errors.decode() and b"failed" not in errors


def test_a_closed_output_cancels_the_job(cluster, start_map):
    client = start_map(numbers(1000), "echo")
    client.stdout.close()
    assert client.wait(DEADLINE_SECONDS) == 1
    assert call("Computation/GetJob", {"jobId": 1})[0]["state"] == "CANCELLED"


def test_a_job_outlives_its_client(cluster, start_map, tmp_path):
    client = start_map(numbers(5), "--shell", HELD)
    client.stdin.close()
    wait_for_lines(tmp_path / "started", 3)
    wait_for(lambda: call("Computation/GetJob", {"jobId": 1})[0].get("sealed"), "the last task")
    client.kill()
    (tmp_path / "go").touch()
    events = call("Computation/WatchJob", {"jobId": 1, "keepOrder": True})
    assert [event["taskId"] for event in events] == list("12345")


def test_the_job_of_a_killed_client_can_be_found_and_cancelled(cluster, start_map, tmp_path):
    hydractl("map", "echo", "\x1b", "", input="done\n")
    client = start_map(numbers(1), "--shell", HELD)
    started = wait_for_lines(tmp_path / "started", 1)
    client.kill()
    _, active, ended = hydractl("job", "list").stdout.splitlines()
    assert active.startswith("2 ") and "input open" in active and active.endswith("...")
    assert "succeeded" in ended and "echo \\x1b" in ended
    assert [job["id"] for job in listing("job", "list", "--active")["jobs"]] == ["2"]

    stranger = ["--token-file", cluster.token_file("user")[0]]
    assert listing("job", "list", *stranger)["jobs"] == []
    assert "you have no job 2" in hydractl("job", "cancel", 2, *stranger, expect=1).stderr
    assert "cancelled job 2" in hydractl("job", "cancel", 2).stderr
    wait_until_gone([started[0].split()[2]])
    assert listing("status")["activeJobs"] == 0
    assert "had already succeeded" in hydractl("job", "cancel", 1).stderr
    hydractl("job", "cancel", "two", expect=2)


def test_a_long_list_of_jobs_comes_in_pages(cluster):
    for _ in range(101):
        call("Computation/SubmitJob", {"spec": {"process": {"arguments": ["dHJ1ZQ=="]}}})
    assert listing("status")["activeJobs"] == 101
    first = hydractl("job", "list")
    assert len(first.stdout.splitlines()) == 101 and "--before 2" in first.stderr
    rest = listing("job", "list", "--before", 2)
    assert [job["command"] for job in rest["jobs"]] == ["true"] and not rest["hasOlder"]


def test_tasks_that_are_being_ended_leave_room_on_a_large_node(cluster, start_map, tmp_path):
    cpus = 300
    hydractl("down")
    hydractl("up", "--nodes", 1, "--cpus", cpus)
    start_map(numbers(cpus), "--shell", "trap '' TERM; echo {} >>started; exec sleep 60")
    wait_for_lines(tmp_path / "started", cpus)
    start_map(numbers(cpus), "--shell", "echo {} >>next; exec sleep 60")
    wait_for(lambda: listing("status")["waitingTasks"] == str(cpus), "the second job")
    hydractl("job", "cancel", 1)
    wait_for_lines(tmp_path / "next", cpus)


@pytest.mark.parametrize("cause", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_lost_nodes_task_runs_again_and_has_one_result(cluster, start_map, tmp_path, cause):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    client = start_map(numbers(3), "-k", "--shell", HELD)
    started = [line.split() for line in wait_for_lines(tmp_path / "started", 3)]
    task, _, pid = next(fields for fields in started if fields[1] == "node2")
    os.kill(cluster.pid("node2"), cause)
    wait_until_gone([pid])
    (tmp_path / "go").touch()
    assert finish(client) == "".join(f"attempt {2 if i == task else 1} of {i}\n" for i in "123")


def test_a_job_carries_on_after_down_and_up(cluster, start_map, tmp_path):
    client = start_map(numbers(4), "-k", "--shell", HELD)
    started = wait_for_lines(tmp_path / "started", 3)
    hydractl("down")
    assert not any(is_running(line.split()[2]) for line in started)
    (tmp_path / "go").touch()
    hydractl("up")
    assert finish(client) == "".join(f"attempt {1 + (i < 4)} of {i}\n" for i in range(1, 5))


def test_every_task_has_one_result_through_kills(cluster, start_map, tmp_path):
    count = 600
    client = start_map(numbers(count), "--shell", "echo {} >>started; sleep 0.01; echo {}")
    chooser = random.Random(1)
    for step in range(1, 7):
        wait_for_lines(tmp_path / "started", step * count // 8)
        cluster.kill("manager" if step % 2 else chooser.choice(["node1", "node2", "node3"]))
        hydractl("up")
    assert sorted(map(int, finish(client).split())) == list(range(1, count + 1))


def test_output_resumes_mid_task_after_a_manager_restart(cluster, start_map):
    client = start_map("2000000\n", "seq")
    start = os.read(client.stdout.fileno(), 1000).decode()
    cluster.kill("manager")
    hydractl("up")
    assert start + finish(client) == numbers(2_000_000)


@pytest.mark.parametrize("words", [["map", "cat"], ["exec", "-Nw", "node1", "cat", "block"]],
                         ids=["map", "exec"])
def test_large_binary_output_to_a_stalled_reader_takes_bounded_memory(cluster, spawn, tmp_path,
                                                                      words):
    block = random.Random(2).randbytes(MIB) * 200
    (tmp_path / "block").write_bytes(block)
    (tmp_path / "input").write_text("block\n")
    with (tmp_path / "input").open() as entries:
        client = spawn([program(HYDRACTL), *words], cwd=tmp_path, stdin=entries,
                       stdout=subprocess.PIPE)
    digest = hashlib.sha256(client.stdout.read(1))
    # Others are served while the reader is away.
    assert hydractl("map", "-k", "echo", input=numbers(200)).stdout == numbers(200)
    for _ in range(190):
        digest.update(client.stdout.read(MIB))
    for pid in client.pid, *map(cluster.pid, ["manager", "node1", "node2", "node3"]):
        assert int(process_status(pid)["VmHWM"].split()[0]) * 1024 < 100 * MIB
    digest.update(client.stdout.read())
    assert digest.digest() == hashlib.sha256(block).digest()
    assert client.wait(DEADLINE_SECONDS) == 0
    (tmp_path / "block").unlink()
