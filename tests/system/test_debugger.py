"""hydractl debug and job stacks, with real MPICH and gdb."""

import json
import os
import re
import select
import signal
import subprocess

import pytest

from accounts import Member, job_info, wait_until_ended
from clusters import HYDRACTL, call, hydractl, listing
from debug_runs import (SAMPLES, line_of, lines_of, namespace_of, run_processes,  # noqa: F401
                        two_nodes)
from processes import process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for
from trees import make_tree

ADDING = line_of("ring.c", "token += share")
CHOOSING = line_of("ring.c", "int token = 0")


def debug(sample, ranks, commands, *words, flags=(), **options):
    return hydractl(*flags, "debug", "--mpi", ranks, "--source", SAMPLES / sample, *words,
                    input="\n".join(commands), **options)


def start_detached(sample, ranks, *words, commands=(), flags=()):
    """Returns its job, with the ranks stopped."""
    left = debug(sample, ranks, [*commands, "detach"], *words, flags=flags)
    return re.search(r"--attach (\d+)", left.stderr)[1]


def attach(job, *commands, flags=(), **options):
    return hydractl(*flags, "debug", "--attach", job, input="\n".join(commands), **options)


def states(job):
    return [rank["state"] for rank in call("Debugging/GetRanks", {"jobId": job})[0]["ranks"]]


def test_ranks_on_two_nodes_stop_show_their_values_step_and_finish(cluster):
    shown = debug("ring.c", 4, [
        "break share_of", "run", "where", "on 2 finish", "clear", f"break ring.c:{CHOOSING}", "run",
        "print share", "print size", "on 3 locals", "on 3 registers", "on 0 next", "ranks",
        "on 1 print share = 100", "list", "run", "messages",
    ]).stdout
    assert re.search(r"^0-3 +main at ring.c:\d+\n0-3 +  share_of at ring.c:\d+$", shown, re.M)
    assert f"ranks 0-3: at a breakpoint in main at ring.c:{CHOOSING}\n" in shown
    assert "rank 0: 1\nrank 1: 4\nrank 2: 9\nrank 3: 16\nranks 0-3: 4\n" in shown
    assert "left = 2\n" in shown and re.search(r"^(rip|pc) = 0x", shown, re.M)
    assert (f"rank 0: paused in main at ring.c:{CHOOSING + 1}\n"
            f"ranks 1-3: at a breakpoint in main at ring.c:{CHOOSING}\n") in shown
    assert f"{ADDING:6}      token += share;\n" in shown
    assert "0: the token came back as 126\n" in shown and "ranks 0-3: finished" in shown
    assert re.search(r"^3 +0 +1 +4B$", shown, re.M)
    assert job_info("last")["state"] == "SUCCEEDED" and job_info("last")["nodes"] == "node[1-2]"


def test_source_is_found_beside_a_program_that_has_moved(cluster, tmp_path):
    built, moved = tmp_path / "built", tmp_path / "it's moved"
    built.mkdir()
    (built / "ring.c").write_text((SAMPLES / "ring.c").read_text())
    run(["mpicc", "-g", "-o", "ring", "ring.c"], cwd=built)
    built.rename(moved)
    shown = hydractl("debug", "--mpi", 2, "--", moved / "ring",
                     input=f"break {ADDING}\nrun\nlist").stdout
    assert f"{ADDING:6}      token += share;\n" in shown


def test_the_prompt_returns_when_ranks_wait_for_one_that_is_stopped(cluster):
    shown = debug("ring.c", 3, [f"break {ADDING} if rank == 1", "run", "on 1 print token"]).stdout
    assert f"rank 1: at a breakpoint in main at ring.c:{ADDING}" in shown
    receiving = line_of("ring.c", "MPI_Recv(")
    assert f"rank 2: waiting (in MPI_Recv) in main at ring.c:{receiving}" in shown
    assert "Deadlock" not in shown and shown.endswith("rank 1: 1\n")
    assert wait_until_ended("last")["state"] == "CANCELLED"


def test_two_ranks_that_both_receive_first_are_named_with_their_lines(cluster):
    job = start_detached("deadlock.c", 2)
    odd, even = lines_of("deadlock.c", "MPI_Recv(")
    for shown in (attach(job, "run").stdout, hydractl("job", "stacks", job).stdout,
                  hydractl("job", "messages", job).stdout):
        assert f"rank 0 waits in MPI_Recv at deadlock.c:{even} for rank 1" in shown
        assert f"rank 1 waits in MPI_Recv at deadlock.c:{odd} for rank 0" in shown


def test_a_rank_that_crashes_shows_its_stack_and_then_fails_the_job(cluster):
    shown = debug("crash.c", 3, ["run", "on 1 print weight", "on 1 frame 1",
                                 "on 1 print &total != 0", "on 1 run", "wait"], expect=1).stdout
    assert "rank 1: crashed (SIGSEGV" in shown
    assert re.search(rf"^1 +#1 main at crash.c:{line_of('crash.c', '= weigh(')}\n"
                     rf"1 +  #0 weigh at crash.c:{line_of('crash.c', '*weight * rank')}$",
                     shown, re.M)
    assert re.search(r"rank 1: (\(.*\) )?0x0\n", shown) and "rank 1: 1\n" in shown
    assert wait_until_ended("last")["state"] == "FAILED"


def test_sources_keep_their_paths_and_containers_are_readable(cluster, tmp_path):
    make_tree(tmp_path, {"inc/n.h": "#define N 3\n", "my prog.cc": (
        '#include <vector>\n#include "inc/n.h"\nint main() {\n'
        "    std::vector<int> v{1, 2, N};\n    return v.empty();\n}\n")})
    shown = hydractl("debug", "--mpi", 1, "--source", "my prog.cc", "--source", "inc/n.h",
                     input="break my prog.cc:5\nrun\nprint v\nprint v[2]\n", cwd=tmp_path).stdout
    assert "= {1, 2, 3}\nrank 0: 3\n" in shown
    assert job_info("last")["command"] == "my prog.cc"


def test_a_terminal_has_a_prompt_and_an_empty_line_steps_again(cluster, spawn):
    ours, theirs = os.openpty()
    spawn([program(HYDRACTL), "debug", "--mpi", "1", "--source", SAMPLES / "ring.c"], stdin=theirs,
          stdout=theirs, stderr=theirs)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        for typed in b"next\n", b"\n", b"quit\n":
            shown = b""
            while not shown.endswith(b"(rank 0) "):
                assert select.select([terminal], [], [], DEADLINE_SECONDS)[0], shown
                shown += terminal.read(4096)
            terminal.write(typed)
        assert b"MPI_Comm_size" in shown
        assert wait_until_ended("last")["state"] == "CANCELLED"


def test_a_slow_program_is_not_called_deadlocked(cluster):
    shown = debug("slow.c", 4, ["run"], "--", "4").stdout
    assert "Deadlock" not in shown and shown.count("the answer is 42") == 4


def test_ctrl_c_pauses_the_ranks_and_a_hangup_ends_the_run(cluster, spawn):
    client = spawn([program(HYDRACTL), "debug", "--mpi", "2", "--source", SAMPLES / "slow.c", "--",
                    "600"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    client.stdin.write("run\n")
    client.stdin.flush()
    job = wait_for(lambda: listing("job", "list")["jobs"], "the job")[0]["id"]
    wait_for(lambda: states(job) == ["RUNNING", "WAITING"], "rank 1 to wait")
    client.send_signal(signal.SIGINT)
    assert any("rank 0: paused in think" in line for line in client.stdout)
    processes = run_processes(cluster)
    assert sorted(processes.values()) == ["gdb", "gdb", "program", "program"]
    client.send_signal(signal.SIGHUP)
    assert wait_until_ended(job)["state"] == "CANCELLED"
    wait_until_gone(processes)


@pytest.mark.parametrize("ending", ["abandoned", "gdb", "node1"])
def test_a_run_that_is_abandoned_or_crashes_leaves_no_process(cluster, ending):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    job = start_detached("ring.c", 4, "--abandon-after", "3s" if ending == "abandoned" else "1h")
    processes = run_processes(cluster)
    assert len(processes) == 8
    if ending == "gdb":
        os.kill(next(pid for pid, name in processes.items() if name == "gdb"), signal.SIGKILL)
    elif ending == "node1":
        cluster.kill("node1")
    ended = wait_until_ended(job)
    assert ended["state"] == "FAILED"
    assert ("no debugger had looked" in ended["notice"]) == (ending == "abandoned")
    wait_until_gone(processes)


def test_a_run_outlasts_its_manager(cluster):
    job = start_detached("ring.c", 4, commands=[f"break {CHOOSING}", "run"])
    cluster.kill("manager")
    hydractl("up")
    wait_for(lambda: states(job) == ["AT_BREAKPOINT"] * 4, "the nodes to return")
    shown = attach(job, "break", "on 3 print share", "run").stdout
    assert re.search(rf"ring.c:{CHOOSING} +0-3 +4", shown) and "rank 3: 16" in shown
    assert "0: the token came back as 30" in shown


def test_only_its_owner_or_an_administrator_debugs_a_job_and_gdb_is_in_its_sandbox(cluster):
    ada, bo = Member(cluster, "ada"), Member(cluster, "bo")
    hydractl("project", "add", "lab", "--owner", "bo", "--add", "ada")
    job = start_detached("ring.c", 2, flags=ada.flags)
    processes = run_processes(cluster)
    assert sorted(processes.values()) == ["gdb", "gdb", "program", "program"]
    for kind in "pid", "mnt", "net":
        [shared] = {namespace_of(pid, kind) for pid in processes}
        assert shared != namespace_of(os.getpid(), kind)

    methods = [method["name"].split("/")[1]
               for method in listing("list", "manager", "hydra.v1.Debugging")]
    assert len(methods) > 10
    for method in methods:
        assert "is not yours" in call(f"Debugging/{method}", {"jobId": job}, *bo.flags, expect=1)
    stranger = Member(cluster, "cy")
    assert "you have no job" in stranger.run("job", "stacks", job, expect=1).stderr
    assert "ranks 0-1: 1" in attach(job, "print argc").stdout
    assert "Evaluate" in hydractl("audit").stdout
    assert "as 5" in attach(job, "run", flags=ada.flags).stdout


def test_text_from_the_user_never_becomes_a_second_command(cluster, tmp_path):
    job = start_detached("ring.c", 1)
    made = tmp_path / "made"
    touch = f"shell touch {made}"
    texts = [f"1\n{touch}", f"1\r{touch}", f'1"\n-interpreter-exec console "{touch}',
             f'1" -interpreter-exec console "{touch}', f"1\\n{touch}", f"1; {touch}",
             f'(int)system("touch {made}")', f'$_shell("touch {made}")', "--thread 9 1"]
    for text in texts:
        for method, request in [
                ("Evaluate", {"expression": text}),
                ("SetBreakpoint", {"location": {"function": text}}),
                ("SetBreakpoint", {"location": {"file": text, "line": 1}}),
                ("SetBreakpoint", {"location": {"function": "share_of"}, "condition": text}),
                ("ReadSource", {"file": text})]:
            hydractl("call", "manager", f"hydra.v1.Debugging/{method}", "-d", "@-", expect=None,
                     input=json.dumps({"jobId": job, **request}))
    assert "one line" in call("Debugging/Evaluate", {"jobId": job, "expression": "1\n2"}, expect=1)
    assert "rank 0" in call("Debugging/ReadSource", {"jobId": job, "file": "/etc/passwd"}, expect=1)
    shown = attach(job, "print 6 * 7", "run", "clear", "run", expect=None).stdout
    assert "rank 0: 42" in shown and "came back as 1" in shown
    assert not made.exists()


def test_mistakes_are_explained(cluster, tmp_path):
    mistakes = {"nxet": '"nxet" is not a command', "on 5 next": "there is no rank 5",
                "break nowhere.c:3": "no source file is called nowhere.c", "break 9999": "9999",
                "print nothing": 'ranks 0-1: No symbol "nothing"',
                "break 3 when x": "break 12 if i > 3", "on 0 print rank +": "rank 0: A syntax",
                "break 20 if rank = 1": "write ==", "info locals": 'just "locals"'}
    said = debug("ring.c", 2, mistakes, expect=1).stderr
    for text in mistakes.values():
        assert text in said
    broken = tmp_path / "broken.c"
    broken.write_text("#include <mpi.h>\nint main(int r) { return MPI_Comm_rank(1, r); }\n")
    said = hydractl("debug", "--mpi", 2, "--source", broken, input="", expect=1).stderr
    assert "did not build" in said and "broken.c:2" in said
    assert "leave out mpiexec" in hydractl("submit", "--mpi", 2, "mpiexec", "x", expect=2).stderr
    assert "must be built" in hydractl("debug", "--mpi", 2, "ring.c", expect=2).stderr
    assert "--mpi" in hydractl("debug", "--", "./program", expect=2).stderr
    assert "no --cpus" in hydractl("debug", "--attach", 1, "--cpus", 2, expect=2).stderr
    hydractl("submit", "--wait", "--", "true")
    assert "not submitted with --mpi" in hydractl("job", "stacks", expect=1).stderr


def test_job_stacks_shows_where_an_ordinary_jobs_ranks_are_and_lets_them_go_on(cluster, tmp_path):
    run(["mpicc.mpich", "-g", "-o", tmp_path / "program", SAMPLES / "slow.c"])
    job = hydractl("submit", "--mpi", 4, "--", tmp_path / "program", "600").stdout.strip()
    receiving = line_of("slow.c", "MPI_Recv(")
    wait_for(lambda: re.search(rf"^1-3 +main at slow.c:{receiving}\n1-3 +  P?MPI_Recv in ",
                               hydractl("job", "stacks", job, expect=None).stdout, re.M),
             "three ranks in MPI_Recv")
    branches = listing("job", "stacks", job, "--ranks", "0")["branches"]
    assert [each["frame"]["place"]["function"] for each in branches][:2] == ["main", "think"]
    pausing = {"jobId": job, "action": "PAUSE"}
    assert "hydractl debug" in call("Debugging/Control", pausing, expect=1)
    wait_for(lambda: set(run_processes(cluster).values()) == {"program"}, "gdb to leave")
    assert states(job) == ["RUNNING"] * 4
    assert not any(process_status(pid)["State"][0] in "tT" for pid in run_processes(cluster))
