"""Recording the calls of real MPI programs, and naming their deadlocks."""

import os
import signal

import pytest

import mpi
from clusters import Cluster, call, hydractl, listing
from support import run, wait_for

# Long enough in one call for a send or a collective to count as stuck.
SETTLED_MS = 800


@pytest.fixture(scope="module")
def shared_home(share_cluster):
    return share_cluster("--nodes", 2, "--cpus", 2).home


@pytest.fixture
def start(shared_home, monkeypatch):
    """Submits a recorded job to two nodes of two CPUs, and ends it after the test."""
    monkeypatch.setenv("HYDRA_HOME", str(shared_home))
    jobs = []

    def submit(count, *command, flags=(), who=()):
        jobs.append(hydractl(*who, "submit", "--mpi", count, "--record-messages", *flags, "--",
                             *command).stdout.split()[0])
        return jobs[-1]

    yield submit
    for job in jobs:
        hydractl("job", "cancel", job, expect=None)


def scene(name, *words):
    return mpi.build("mpi_traffic"), name, *words


def lines_with(name, text):
    lines = mpi.source_of(name).read_text().splitlines()
    return [f"{name}.c:{number}" for number, line in enumerate(lines, 1) if text in line]


def at(label):
    place, = lines_with("mpi_traffic", f"/* {label} */")
    return place


def messages(job):
    return listing("job", "messages", job)


def finished(job):
    hydractl("job", "wait", job)
    return messages(job)


def deadlocked(job):
    def look():
        seen = messages(job)
        return seen if seen.get("deadlocks") else None

    return wait_for(look, "a deadlock")


def settled(job, count):
    """The messages once so many ranks have waited a while. No look on the way finds a deadlock."""
    def look():
        seen = messages(job)
        assert not seen.get("deadlocks"), seen
        ages = [int(rank.get("callMs", 0)) for rank in seen.get("ranks", [])]
        return seen if sum(age >= SETTLED_MS for age in ages) >= count else None

    return wait_for(look, f"{count} ranks to wait")


def descriptions(seen):
    deadlock, = seen["deadlocks"]
    return [link["description"] for link in deadlock["links"]]


def totals(rank):
    return {total["call"]: (int(total["count"]), int(total.get("sizeBytes", 0)))
            for total in rank["totals"]}


def flows(seen):
    return {(rank.get("rank", 0), flow.get("peer", 0)): (int(flow["count"]), int(flow["sizeBytes"]))
            for rank in seen["ranks"] for flow in rank.get("flows", [])}


def compile_program(directory, name, *flags):
    run([*mpi.MPICC[:1], *flags, "-o", directory / name, mpi.source_of(name)])
    return directory / name


# ---- Counting ----

def test_every_kind_of_call_is_counted_and_kept_after_the_job(start):
    seen = finished(start(2, *scene("everything"), flags=["--ranks-per-node", 1]))
    assert flows(seen) == {(0, 1): (17, 68), (1, 0): (17, 68)}
    assert not seen.get("deadlocks") and not seen.get("problems")
    for rank in seen["ranks"]:
        assert rank["hasFinalized"] and not rank.get("pending") and "evidence" not in rank
        assert 0 < int(rank["waitedUs"]) <= int(rank["elapsedUs"])
        assert totals(rank).items() >= {
            "MPI_Send": (3, 8), "MPI_Sendrecv": (1, 8), "MPI_Issend": (8, 32), "MPI_Irecv": (9, 32),
            "MPI_Mprobe": (1, 4), "MPI_Startall": (3, 0), "MPI_Recv_init": (1, 12),
            "MPI_Bcast": (1, 120), "MPI_Gather": (1, 4), "MPI_Alltoallv": (1, 8),
            "MPI_Iallreduce": (1, 4), "MPI_Finalize": (1, 0)}.items()


def test_a_program_is_recorded_under_a_script_that_closes_descriptors(start):
    script = (f"import os, subprocess; subprocess.run('{mpi.build('ring')}', check=True, "
              "pass_fds=[int(os.environ['PMI_FD'])])")
    job = start(3, "/usr/bin/python3", "-c", script)
    assert flows(finished(job)) == {(0, 1): (1, 4), (1, 2): (1, 4), (2, 0): (1, 4)}
    assert hydractl("job", "cat", job).stdout == "0: the token came back as 14\n"


def test_a_callback_may_use_the_communicator_that_is_being_freed(start):
    seen = finished(start(2, *scene("calls_in_free")))
    assert [totals(rank)["MPI_Barrier"][0] for rank in seen["ranks"]] == [4002, 4002]
    assert "a communicator that is not followed" in seen["problems"][0]["reason"]


def test_threads_may_reuse_each_others_requests(start):
    seen = finished(start(1, *scene("threads_reuse")))
    assert flows(seen) == {(0, 0): (80000, 320000)}
    assert not seen["ranks"][0].get("pending") and not seen.get("problems")


def test_a_long_list_of_pending_operations_is_cut_and_says_so(start, tmp_path):
    job = start(2, *scene("many_pending", tmp_path / "go"))
    seen = settled(job, 1)
    assert len(seen["ranks"][0]["pending"]) == 1024
    assert "more pending operations than can be listed" in seen["problems"][0]["reason"]
    (tmp_path / "go").touch()
    seen = finished(job)
    assert flows(seen) == {(1, 0): (2000, 2000)} and not seen.get("problems")


def test_a_job_that_does_not_record_says_how_to(start):
    job = hydractl("submit", "--mpi", 1, "--wait", "--", "true").stdout.split()[0]
    assert "--record-messages" in hydractl("job", "messages", job, expect=1).stderr
    assert "no job" in call("Debugging/GetMessages", {"jobId": 99999}, expect=1)


# ---- Deadlocks ----

def test_ranks_that_both_receive_first_are_named_with_their_lines(start):
    job = start(2, mpi.build("deadlock"), flags=["--ranks-per-node", 1])
    odd, even = lines_with("deadlock", "MPI_Recv")
    seen = deadlocked(job)
    assert descriptions(seen) == [f"rank 0 waits in MPI_Recv at {even} for rank 1",
                                  f"rank 1 waits in MPI_Recv at {odd} for rank 0"]
    pending, = seen["ranks"][0]["pending"]
    assert pending["place"]["file"].endswith("samples/mpi/deadlock.c")
    assert (pending["peer"], pending["communicator"]) == (1, "MPI_COMM_WORLD")
    assert "matching" not in pending
    assert descriptions(seen)[0] in hydractl("job", "messages", job).stdout
    ranks, = call("Debugging/GetRanks", {"jobId": job})
    assert {(rank["state"], rank["detail"], rank["place"]["function"])
            for rank in ranks["ranks"]} == {("WAITING", "in MPI_Recv", "main")}


def test_a_sandboxed_job_is_recorded_too(start, tmp_path):
    token, _ = Cluster().token_file("user")
    job = start(2, "./deadlock", flags=["--unit", mpi.make_unit(tmp_path, "deadlock")],
                who=["--token-file", token])
    assert lines_with("deadlock", "MPI_Recv")[1] in descriptions(deadlocked(job))[0]


def test_a_job_that_timed_out_still_shows_its_deadlock(start):
    job = start(2, mpi.build("deadlock"), flags=["--time-limit", "3s"])
    hydractl("job", "wait", job, expect=1)
    assert lines_with("deadlock", "MPI_Recv")[1] in descriptions(messages(job))[0]


WRONG = {
    "send_send": [f"rank {rank} waits in MPI_Send at {at('large')} for rank {1 - rank}"
                  for rank in (0, 1)],
    "tags": [f"rank 0 waits in MPI_Ssend at {at('synchronous')} for rank 1, "
             "which receives tag 8 and not 7",
             f"rank 1 waits in MPI_Recv at {at('receive')} for rank 0, "
             "which sends tag 7 and not 8"],
    "communicators": [f"rank 0 waits in MPI_Ssend at {at('copy')} for rank 1, "
                      "which receives on another communicator",
                      f"rank 1 waits in MPI_Recv at {at('receive')} for rank 0, "
                      "which sends on another communicator"],
    "collectives": [f"rank {rank} waits in {place} for rank {1 - rank}, "
                    "which called another collective, or named another root"
                    for rank, place in enumerate([f"MPI_Barrier at {at('barrier')}",
                                                  f"MPI_Bcast at {at('broadcast')}"])],
    "finalized": [f"rank 0 waits in MPI_Recv at {at('receive')} for rank 1, "
                  "which has called MPI_Finalize"],
    "one_too_few": [f"rank {rank} waits in MPI_Waitall at {at('waitall')} "
                    f"(MPI_Irecv at {at('second')}) for rank {1 - rank}" for rank in (0, 1)],
    "threads_receive": [f"rank {rank} waits in MPI_Recv at {at('receive')} for rank {1 - rank}"
                        for rank in (0, 1)],
    # It is found only if every message before was counted alike at both ends.
    "everything_then_receive": [f"rank {rank} waits in MPI_Recv at {at('receive')} for any rank, "
                                f"such as rank {1 - rank}" for rank in (0, 1)],
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_program_is_explained(start, name):
    assert descriptions(deadlocked(start(2, *scene(name)))) == WRONG[name]


def test_a_deadlock_in_one_communicator_is_found_while_others_run(start, tmp_path):
    seen = deadlocked(start(3, *scene("split", tmp_path / "never")))
    assert descriptions(seen) == [
        f"rank 1 waits in MPI_Recv at {at('receive')} for any rank, such as rank 2",
        f"rank 2 waits in MPI_Barrier at {at('part')} for rank 1"]
    assert seen["ranks"][1]["pending"][0]["communicator"] == "workers"


@pytest.mark.parametrize("name, count, waiting", [
    ("any_source", 3, 2), ("wait_any", 3, 2), ("threads_late", 2, 2), ("sends_in_finalize", 2, 2)])
def test_a_correct_program_that_looks_like_a_cycle_is_not_deadlocked(start, tmp_path, name, count,
                                                                     waiting):
    job = start(count, *scene(name, tmp_path / "go"))
    settled(job, waiting)
    (tmp_path / "go").touch()
    assert not finished(job).get("deadlocks")


def test_a_slow_program_is_not_deadlocked(start):
    seen = settled(start(3, mpi.build("slow"), 600), 2)
    assert [rank["call"] for rank in seen["ranks"]] == ["", "MPI_Recv", "MPI_Recv"]
    assert int(seen["ranks"][1]["waitedUs"]) >= SETTLED_MS * 1000


def test_a_stopped_rank_whose_message_has_been_sent_is_not_deadlocked(start, tmp_path):
    """Rank 0 is stopped in MPI_Recv, and rank 1 waits for it after rank 2 has sent and finished."""
    pid_file = tmp_path / "pid"
    job = start(3, "sh", "-c", f'echo $$ >{pid_file}$HYDRA_TASK_ID; exec "$@"', "sh",
                *scene("any_source", tmp_path / "go"))
    settled(job, 2)
    pid = int((tmp_path / "pid0").read_text())
    os.kill(pid, signal.SIGSTOP)
    (tmp_path / "go").touch()
    assert settled(job, 3)["ranks"][2]["hasFinalized"]
    os.kill(pid, signal.SIGCONT)
    assert not finished(job).get("deadlocks")


# ---- Other programs ----

@pytest.mark.parametrize("flags, place", [
    (["-O0"], "in main()"),
    (["-g", "-O2", "-no-pie", "-fsanitize=address"], f"at {lines_with('deadlock', 'MPI_Recv')[1]}"),
])
def test_a_place_is_as_exact_as_the_program_allows(start, tmp_path, flags, place):
    job = start(2, compile_program(tmp_path, "deadlock", *flags))
    assert descriptions(deadlocked(job))[0] == f"rank 0 waits in MPI_Recv {place} for rank 1"


def test_mpi_that_an_interpreter_loads_is_recorded(start, tmp_path):
    library = compile_program(tmp_path, "ring", "-shared", "-fPIC")
    script = f"import ctypes; ctypes.CDLL('{library}').main(0, None)"
    assert flows(finished(start(2, "/usr/bin/python3", "-c", script))) == {
        (0, 1): (1, 4), (1, 0): (1, 4)}


def test_a_program_without_mpi_runs_as_usual(start):
    job = start(2, "sh", "-c", "echo $LD_PRELOAD", flags=["--env", "LD_PRELOAD=libm.so.6"])
    seen = finished(job)
    assert seen["problems"] == [
        {"ranks": "0-1", "reason": "it has ended and left no record of MPI calls"}]
    output = hydractl("job", "cat", job)
    assert output.stdout.count("libm.so.6:/proc/") == 2 and not output.stderr


OTHER_MPI = """
int MPI_Init(void *count, void *words) { return 0; }
int PMPI_Get_library_version(char *text, int *length) { *text = *length = 0; return 0; }
int MPI_Barrier(const char *handle) { return *handle; }
"""


def test_an_mpi_whose_handles_are_pointers_gets_them_whole(start, tmp_path):
    library = tmp_path / "libother.so"
    run(["gcc", "-shared", "-fPIC", "-x", "c", "-o", library, "-"], input=OTHER_MPI)
    run(["gcc", "-w", "-o", tmp_path / "user", "-x", "c", "-", "-x", "none", library],
        input='int main(void) { return MPI_Init(0, 0) + MPI_Barrier("*") - 42; }')
    assert not finished(start(1, tmp_path / "user")).get("ranks")


def test_mpi_blames_the_programs_own_call_for_a_bad_argument(start):
    job = start(1, *scene("bad_communicator"))
    hydractl("job", "wait", job, expect=1)
    assert "MPI_Send(" in hydractl("job", "cat", "--errors", job).stderr
    assert messages(job)["ranks"][0]["call"] == "MPI_Send"
