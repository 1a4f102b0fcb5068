"""Gangs on the manager's side: placing, output, failures and restarts."""

import base64
import os
import signal
import subprocess

import pytest

from accounts import (ENDLESS, Member, add_project, charged, held, job_info, open_account,
                      wait_until_ended)
from clusters import HYDRACTL, call, hydractl, listing
from job_calls import results, until
from mpi import build
from processes import process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for, wait_for_lines
from trees import make_tree

NOTE_START = "echo $HYDRA_TASK_ID $HYDRA_NODE $HYDRA_ATTEMPT $$ >>started; "
HANG = "exec sleep 600"


@pytest.fixture(scope="module")
def shared_cluster(share_cluster):
    return share_cluster("--nodes", 3, "--cpus", 2)


@pytest.fixture
def site(shared_cluster, private_state, tmp_path, monkeypatch):
    """Three idle nodes of two CPUs. Jobs run in the test's directory."""
    monkeypatch.setenv("HYDRA_HOME", str(shared_cluster.home))
    monkeypatch.chdir(tmp_path)
    yield shared_cluster
    hydractl("up")
    for job in call("Computation/ListJobs", {"onlyActive": True})[0].get("jobs", []):
        hydractl("job", "cancel", job["id"])
    call("Computation/ChangeSettings", {"leaseMs": 10_000, "sandbox": {}})


def submit(ranks, script, *flags):
    return hydractl("submit", "--mpi", ranks, *flags, "--shell", script).stdout.strip()


def request_for(ranks, script="true", gang=(), **spec):
    process = {"arguments": [base64.b64encode(script.encode()).decode()],
               "directory": base64.b64encode(os.getcwdb()).decode()}
    return {"spec": {"process": process, "shell": True, "gang": {"rankCount": ranks, **dict(gang)},
                     **spec}}


def starts(directory, count):
    """(rank, node, attempt, process) for each."""
    return [line.split() for line in wait_for_lines(directory / "started", count)]


def lines(job, *flags):
    return hydractl("job", "cat", job, *flags).stdout.splitlines()


def wait_for_notice(job, text):
    wait_for(lambda: text in job_info(job)["notice"], text)


# ---- Submitting ----

@pytest.mark.parametrize("words, cause", [
    ("submit --mpi 0", "from 1 to 1024"),
    ("submit --mpi 1025", "from 1 to 1024"),
    ("submit --mpi 2 --ranks-per-node 257", "from 1 to 256"),
    ("submit --ranks-per-node 2", "--ranks-per-node needs --mpi"),
    ("submit --record-messages", "--record-messages needs --mpi"),
    ("submit --mpi 2 --array 1-2", "the tasks are the ranks"),
    ("submit --mpi 2 --each-line -", "the tasks are the ranks"),
    ("submit --mpi 2 --max-running 1", "cannot have --max-running"),
    ("submit --mpi 2 --max-fails 0", "cannot have --max-fails"),
    ("submit --mpi 2 --overdue auto", "cannot have --overdue"),
    ("submit --mpi 2 --local-fallback --wait", "cannot have --local-fallback"),
    ("map --mpi 2", 'use "hydractl submit --mpi"'),
])
def test_flags_that_do_not_suit_a_gang_are_refused(site, words, cause):
    refusal = hydractl(*words.split(), "--", "true", expect=None)
    assert refusal.returncode != 0 and cause in refusal.stderr and refusal.stdout == ""


def test_the_manager_checks_a_gangs_spec_too(site):
    for request, cause in [
        (request_for(-1), "from 1 to 1024 ranks"),
        (request_for(2, gang={"ranksPerNode": -1}), "from 1 to 256"),
        (request_for(2, gang={"abandonMs": 5}), "from 1 second to 1 day"),
        (request_for(2, array=[{"first": 1, "last": 2}]), "its tasks are its ranks"),
        (request_for(2, clientTimeoutMs=1000), "skeleton run"),
    ]:
        assert cause in call("Computation/SubmitJob", request, expect=1)
    plain = hydractl("submit", "--", "true").stdout.strip()
    assert "has no ranks" in call("Computation/WatchRanks", {"jobId": plain}, expect=1)
    astray = {"jobId": submit(1, "true"), "places": [{"rank": 1}]}
    assert "none that an event gave" in call("Computation/WatchRanks", astray, expect=1)


# ---- Placing ----

def test_ranks_fill_few_nodes_unless_they_are_to_be_spread(site):
    for flags, node_count in [((), 2), (("--ranks-per-node", 1), 3)]:
        job = submit(3, "true", *flags)
        hydractl("job", "wait", job)
        assert len({result["node"] for result in results(job)}) == node_count
    assert "3, at most 1 on a node" in hydractl("job", "info", job).stdout
    assert call("Computation/ListJobs", {})[0]["jobs"][0]["gang"]["rankCount"] == 3


def test_a_gang_starts_whole_and_endless_small_tasks_do_not_starve_it(site, tmp_path):
    hydractl("submit", "--shell", "touch held; " + until("free"))
    wait_for((tmp_path / "held").exists, "the task in the way")
    small = hydractl("submit", "--array", "1-1000000", "--", "sleep", "0.05").stdout.strip()
    wait_for(lambda: job_info(small)["finishedCount"] != "0", "small tasks")
    job = submit(6, NOTE_START + "true")
    wait_for_notice(job, "room for all its ranks at once")
    wait_for(lambda: job_info(small)["runningCount"] == "0", "the small tasks to make room")
    assert f"is making room for job {job}" in hydractl("job", "why", small).stdout
    assert not (tmp_path / "started").exists()
    (tmp_path / "free").touch()
    hydractl("job", "wait", job)
    wait_for(lambda: job_info(small)["runningCount"] == "6", "the small tasks to go on")


def test_a_gang_that_cannot_fit_says_so_and_holds_nothing_up(site):
    job = submit(7, "true")
    assert "7 ranks, and the nodes that are up can take 6" in hydractl("job", "why", job).stdout
    spread = submit(4, "true", "--ranks-per-node", 1)
    assert "can take 3, at 1 for each" in job_info(spread)["notice"]
    assert "none that is up can run it" in job_info(submit(2, "true", "--cpus", 3))["notice"]
    hydractl("submit", "--mpi", 6, "--wait", "--", "true")


def test_a_sandboxed_gang_spans_nodes_only_with_a_network(site):
    ada = Member(site, "ada")
    ada.run("submit", "--mpi", 2, "--wait", "--", "true")
    job = ada.submit("--mpi", 3, "--", "true")
    assert "hydractl sandbox --network on" in job_info(job)["notice"]
    assert "cannot take all 3 ranks" in hydractl("job", "why", job).stdout
    assert "no job" in call("Computation/WatchRanks", {"jobId": job}, *Member(site, "eve").flags,
                            expect=1)
    hydractl("sandbox", "--network", "on")
    ada.run("job", "wait", job)


def test_a_reservation_displaces_a_whole_gang_for_a_whole_gang(site, tmp_path):
    hog = submit(6, NOTE_START + f"[ $HYDRA_ATTEMPT = 2 ] || {HANG}")
    first = starts(tmp_path, 6)
    reservation = hydractl("reserve", "--cpus", 4, "--start", "+1s", "--duration",
                           "1h").stdout.strip()
    hydractl("job", "wait", submit(4, "true", "--reservation", reservation))
    wait_until_gone([start[3] for start in first])
    hydractl("reservation", "cancel", reservation)
    hydractl("job", "wait", hog)


def test_a_gang_too_large_for_its_reservation_displaces_nothing(site, tmp_path):
    hog = hydractl("submit", "--array", "1-6", "--shell", NOTE_START + until("go")).stdout.strip()
    starts(tmp_path, 6)
    reservation = hydractl("reserve", "--cpus", 2, "--start", "+1s", "--duration",
                           "1h").stdout.strip()
    try:
        wait_for_notice(submit(3, "true", "--reservation", reservation), "can take 2")
        assert job_info(hog)["runningCount"] == "6"
        (tmp_path / "go").touch()
        hydractl("job", "wait", hog)
    finally:
        hydractl("reservation", "cancel", reservation)
    assert sorted(result["attempt"] for result in results(hog)) == [1] * 6


def test_every_rank_is_held_for_and_charged(site):
    bo = Member(site, "bo")
    add_project("lab", bo)
    open_account("lab", 500)
    timed = ("--mpi", 2, "--time-limit")
    assert "may cost 600 units" in bo.run("submit", *timed, "300ms", "--", "true", expect=1).stderr
    job = wait_until_ended(bo.submit(*timed, "200ms", "--", *ENDLESS))
    assert "timed out" in job["notice"]
    assert 200 < charged(job) <= 400 and held("lab") == 0


# ---- Output ----

def test_output_comes_live_in_whole_labelled_lines(site, spawn, tmp_path):
    script = f"echo early; printf half; {until('go')} echo ' and half'; echo oops >&2; printf last"
    follower = spawn([program(HYDRACTL), "submit", "--mpi", "3", "--wait", "--shell", script],
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    job = follower.stdout.readline().strip()
    early = [f"{rank}: early" for rank in range(3)]
    assert sorted(follower.stdout.readline().strip() for _ in range(3)) == early
    assert lines(job) == early
    (tmp_path / "go").touch()
    output, errors = follower.communicate(timeout=DEADLINE_SECONDS)
    assert follower.returncode == 0
    assert sorted(output.splitlines()) == [f"{rank}: {text}" for rank in range(3)
                                           for text in ("half and half", "last")]
    assert sorted(errors.splitlines()) == [f"{rank}: oops" for rank in range(3)]
    assert hydractl("job", "cat", job, "--no-labels").stdout == "early\nhalf and half\nlast" * 3


def test_much_output_and_long_lines_arrive_whole_and_words_are_verbatim(site):
    script = 'seq 200000; echo "$0"; head -c 100000 /dev/zero | tr "\\0" x'
    job, *output = hydractl("submit", "--mpi", 2, "--wait", "--", "sh", "-c", script,
                            "{}{#}").stdout.splitlines()
    expected = [*map(str, range(1, 200_001)), "{}{#}", "x" * 65536, "x" * (100_000 - 65536)]
    for rank in "01":
        assert [line[3:] for line in output if line[0] == rank] == expected
    assert lines(job, "--follow") == [f"{rank}: {line}" for rank in "01" for line in expected]


# ---- Failures ----

def test_one_ranks_failure_ends_the_others_and_is_the_one_named(site, tmp_path):
    job = submit(5, "echo before; " + NOTE_START +
                 f"[ $HYDRA_TASK_ID = 3 ] || {HANG}; {until('go')} echo broken >&2; exit 7")
    started = starts(tmp_path, 5)
    (tmp_path / "go").touch()
    node = next(start[1] for start in started if start[0] == "3")
    cause = f"rank 3 on {node}: exited with status 7"
    ending = hydractl("job", "wait", job, expect=1).stderr.splitlines()[-1]
    assert ending == f"hydractl: job {job} failed: {cause}"
    wait_until_gone([start[3] for start in started])
    assert lines(job) == [f"{rank}: before" for rank in range(5)]
    assert [result["outcome"]["kind"] for result in results(job)].count("ENDED_WITH_GANG") == 4
    assert hydractl("job", "list").stdout.splitlines()[1].split()[:4] == [job, "failed", "5/5", "1"]
    info = hydractl("job", "info", job, "--failed").stdout
    assert f"failed: {cause}" in info and info.endswith(f"\n\n{cause}\n    broken\n")


def test_retries_and_job_retry_start_every_rank_again(site, tmp_path):
    """Rank 0 has the node to itself, and has succeeded by the time that rank 1 fails."""
    job = submit(2, NOTE_START + f"""seq 5000; echo $HYDRA_ATTEMPT
        [ $HYDRA_TASK_ID = 0 ] && exec touch done-$HYDRA_ATTEMPT
        {until("done-$HYDRA_ATTEMPT")} [ $HYDRA_ATTEMPT = 3 ]""", "--retries", 1,
                 "--ranks-per-node", 1)
    hydractl("job", "wait", job, expect=1)
    assert len(starts(tmp_path, 4)) == 4
    assert "2 of 2 ranks to run" in hydractl("job", "retry", job, "--wait").stderr
    assert [result["attempt"] for result in results(job)] == [3, 3]
    assert lines(job)[5000::5001] == ["0: 3", "1: 3"]
    assert job_info(job)["notice"] == ""
    assert len(list((site.home / "manager/output" / job).iterdir())) == 2


def test_a_retry_forgets_which_ranks_were_only_ended_for_another(site):
    job = submit(3, f"[ $HYDRA_ATTEMPT = 2 ] && exit; [ $HYDRA_TASK_ID = 0 ] || {HANG}; exit 7")
    assert wait_until_ended(job)["failedCount"] == "1"
    hydractl("job", "retry", job, "--wait")
    assert (job_info(job)["finishedCount"], job_info(job)["failedCount"]) == ("3", "0")


def test_a_cancelled_gang_leaves_no_process_and_can_be_retried(site, tmp_path):
    job = submit(4, NOTE_START + f"[ $HYDRA_ATTEMPT = 2 ] || {HANG}")
    started = starts(tmp_path, 4)
    hydractl("job", "cancel", job)
    wait_until_gone([start[3] for start in started])
    hydractl("job", "retry", job, "--wait")


def test_a_failed_build_shows_its_log_once(site, tmp_path):
    unit = make_tree(tmp_path / "unit", {"deploy.sh": "#!/bin/sh\necho no compiler >&2; exit 1\n"})
    (unit / "deploy.sh").chmod(0o755)
    ended = hydractl("submit", "--mpi", 4, "--unit", unit, "--wait", "--", "true", expect=1)
    assert ended.stderr.count("no compiler") == 1
    assert "failed: its unit did not build on" in ended.stderr.splitlines()[-1]


def test_a_gang_moves_off_a_node_on_which_its_unit_does_not_build(site, tmp_path):
    unit = make_tree(tmp_path / "unit", {"deploy.sh": f"#!/bin/sh\n! mkdir {tmp_path}/first\n"})
    (unit / "deploy.sh").chmod(0o755)
    job = wait_until_ended(submit(4, "true", "--unit", unit))
    assert job["state"] == "SUCCEEDED"
    assert job["buildFailures"][0]["node"] not in {result["node"] for result in results(job["id"])}


# ---- Lost nodes and a lost manager ----

def test_a_lost_node_starts_the_whole_gang_again(site, spawn, tmp_path):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    job = submit(4, "echo try $HYDRA_ATTEMPT; " + NOTE_START + f"[ $HYDRA_ATTEMPT = 2 ] || {HANG}")
    follower = spawn([program(HYDRACTL), "job", "cat", job, "--follow"], stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE, text=True)
    assert all(follower.stdout.readline().endswith("try 1\n") for _ in range(4))
    first = starts(tmp_path, 4)
    site.kill(first[0][1])
    assert "rank 3 starts again" in follower.communicate(timeout=DEADLINE_SECONDS)[1]
    assert follower.returncode == 0
    wait_until_gone([start[3] for start in first])
    assert lines(job) == [f"{rank}: try 2" for rank in range(4)]


def test_a_gang_fails_once_it_has_lost_too_many_nodes(site, tmp_path):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    job = submit(4, NOTE_START + HANG, "--max-node-losses", 1)
    site.kill(starts(tmp_path, 4)[0][1])
    assert "a node was lost 1 time while it ran" in wait_until_ended(job)["notice"]


def test_a_debugged_gang_fails_instead_of_starting_again(site):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    job = call("Computation/SubmitJob", request_for(1, HANG, {"isDebugged": True}))[0]["id"]
    node = wait_for(lambda: job_info(job)["running"], "the rank to start")[0]["node"]
    site.kill(node)
    assert wait_until_ended(job)["notice"] == f"rank 0 on {node}: its node was lost"


@pytest.mark.parametrize("cause", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_a_gang_runs_on_while_the_manager_is_away(site, tmp_path, cause):
    job = submit(5, "echo early; " + NOTE_START +
                 f"[ $HYDRA_TASK_ID = 4 ] && exit; {until('back')} echo late")
    starts(tmp_path, 5)
    manager = site.pid("manager")
    os.kill(manager, cause)
    wait_until_gone([manager])
    hydractl("up")
    wait_for(lambda: job_info(job)["runningCount"] == "4", "the ranks to be taken up")
    (tmp_path / "back").touch()
    hydractl("job", "wait", job)
    assert lines(job) == [f"{rank}: {text}" for rank in range(5) for text in ("early", "late")][:-1]
    assert len(starts(tmp_path, 5)) == 5


def test_a_gang_starts_again_if_a_node_was_lost_while_the_manager_was_away(site, tmp_path):
    job = submit(4, NOTE_START + f"[ $HYDRA_ATTEMPT = 2 ] || {HANG}")
    first = starts(tmp_path, 4)
    site.kill("manager")
    site.kill(first[0][1])
    hydractl("up")
    hydractl("job", "wait", job)
    wait_until_gone([start[3] for start in first])
    assert [result["attempt"] for result in results(job)] == [2] * 4


def test_a_node_that_returns_late_loses_its_ranks_of_the_earlier_start(site, tmp_path):
    call("Computation/ChangeSettings", {"leaseMs": 100})
    job = submit(4, NOTE_START + until("go-$HYDRA_ATTEMPT"))
    first = starts(tmp_path, 4)
    silent = site.pid(first[0][1])
    os.kill(silent, signal.SIGSTOP)
    try:
        site.kill("manager")
        restart = subprocess.Popen([program(HYDRACTL), "up"], stderr=subprocess.DEVNULL)
        starts(tmp_path, 8)
    finally:
        os.kill(silent, signal.SIGCONT)
    assert restart.wait(DEADLINE_SECONDS) == 0
    wait_until_gone([start[3] for start in first])
    (tmp_path / "go-2").touch()
    hydractl("job", "wait", job)


# ---- Fences, with real MPI ----

def test_ranks_find_each_other_although_the_manager_restarts_meanwhile(site, tmp_path):
    job = submit(3, NOTE_START + f"[ $HYDRA_TASK_ID = 2 ] && {until('go')} exec {build('reduce')}",
                 "--ranks-per-node", 1)
    early = [start[3] for start in starts(tmp_path, 3) if start[0] != "2"]
    wait_for(lambda: all(process_status(each)["Name"] == "reduce" for each in early), "two ranks")
    manager = site.pid("manager")
    os.kill(manager, signal.SIGTERM)
    wait_until_gone([manager])
    (tmp_path / "go").touch()
    hydractl("up")
    hydractl("job", "wait", job)
    assert any(line.startswith("0: the total is") for line in lines(job))
    assert [result["attempt"] for result in results(job)] == [1] * 3


def test_a_rank_that_never_starts_mpi_does_not_leave_the_others_waiting(site):
    job = submit(2, f"[ $HYDRA_TASK_ID = 1 ] || exec {build('reduce')}", "--ranks-per-node", 1)
    assert wait_until_ended(job)["notice"].startswith("rank ")


def test_a_gang_that_publishes_too_much_fails_and_says_why(site, tmp_path):
    """Each node's part is within the limit, and the two together are not."""
    (tmp_path / "publish.py").write_text("""
import os, socket
line = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")
def ask(request):
    print(request, file=line, flush=True)
    return line.readline()
ask("cmd=init pmi_version=1 pmi_subversion=1")
space = ask("cmd=get_my_kvsname").split("kvsname=")[1].split()[0]
for index in range(4300):
    ask(f"cmd=put kvsname={space} key={os.environ['PMI_RANK']}-{index} value={'x' * 1000}")
ask("cmd=barrier_in")
""")
    job = submit(2, "exec python3 publish.py", "--ranks-per-node", 1)
    assert "more than the 8 MiB that a gang may" in wait_until_ended(job)["notice"]


def test_a_nodes_fence_is_refused_if_it_names_no_gang(site, tmp_path):
    authority, node = tmp_path / "authority.pem", site.home / "nodes/node1"
    authority.write_text(hydractl("authority").stdout)
    identity = {"CALL_CERTIFICATE": node / "certificate.pem", "CALL_KEY": node / "key.pem"}
    answer = run([program("tests/manager/call_each"), listing("status")["address"], authority,
                  "hydra.v1.Gangs/Fence"], env={**os.environ, **identity})
    assert answer.stdout == "NOT_FOUND this node has no rank of such a gang\n"


# ---- The portal ----

def test_the_portal_shows_every_ranks_output_and_the_one_that_failed(site, blank_browser, tmp_path):
    job = submit(3, f"echo hello; [ $HYDRA_TASK_ID = 1 ] || {HANG}; {until('go')} exit 7")
    blank_browser.log_in()
    blank_browser.visit(f"/jobs/{job}")
    for text in ("0: hello", "1: hello", "2: hello", "3 running", "CPUs for each rank"):
        blank_browser.wait_for(text)
    (tmp_path / "go").touch()
    blank_browser.wait_for("exited with status 7")
    blank_browser.wait_for("Ended with the others")
    assert "3 failed" not in blank_browser.text()
