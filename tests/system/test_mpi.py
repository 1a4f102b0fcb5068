"""MPI programs on their nodes: PMI, the ranks' outcomes, and what is left when they end."""

import os
import resource
import signal
import subprocess

import pytest

import mpi
from clusters import HYDRACTL, Cluster, call, hydractl, listing
from hosts import Network
from processes import descendants, process_status, wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for_lines
from trees import make_tree

TOTAL = f"0: the total is {sum(number ** 2 for number in range(1, 1001))}"
SPREAD = ["--ranks-per-node", 2]
MIB = 1 << 20

# A shell function that makes one PMI request, and prints the answer.
ASK = 'ask() { echo "cmd=$*" >&$PMI_FD; read -r answer <&$PMI_FD; echo "$answer"; }'


@pytest.fixture(scope="module")
def shared_home(share_cluster):
    return share_cluster("--nodes", 2, "--cpus", 4).home


@pytest.fixture
def pair(shared_home, monkeypatch):
    """Two nodes of four CPUs, for tests that leave them as they were."""
    monkeypatch.setenv("HYDRA_HOME", str(shared_home))
    return Cluster()


@pytest.fixture
def make_cluster():
    made = Cluster()

    def make(node_count, cpus):
        hydractl("up", "--nodes", node_count, "--cpus", cpus)
        return made

    yield make
    made.close()


def run_ranks(count, *words, **options):
    """Returns the lines of output, sorted."""
    result = hydractl("submit", "--mpi", count, "--wait", *words, **options)
    return sorted(result.stdout.splitlines()[1:])


def bash(script):
    return ["--", "bash", "-c", script]


def probe(mode):
    return ["--", mpi.build("mpi_probe"), mode]


def last_job():
    return listing("job", "list")["jobs"][0]


def outcomes():
    """The last job's, by rank."""
    reply, = call("Computation/ListResults", {"jobId": last_job()["id"]})
    return [each["outcome"] for each in sorted(reply["results"], key=lambda r: int(r["task"]))]


def kinds():
    return [each["kind"] for each in outcomes()]


# ---- Across hosts ----

def test_four_ranks_on_two_hosts_give_the_right_reduction(tmp_path):
    with Network() as network:
        head, alpha, beta = mpi.start_hosts(network, tmp_path)
        unit = mpi.make_unit(tmp_path, "reduce", "mpi_probe")
        user = ["--token-file", head.issue_token("--role", "user")]
        head.hydractl("sandbox", "--network", "on")
        for who in [], user:
            submit = [*who, "submit", "--mpi", "4", "--unit", unit, "--wait", "--"]
            lines = head.hydractl(*submit, "./reduce").stdout.splitlines()[1:]
            assert TOTAL in lines and len(lines) == 5
            hosts = [line.split()[-1] for line in sorted(lines) if line != TOTAL]
            assert hosts in (["alpha"] * 2 + ["beta"] * 2, ["beta"] * 2 + ["alpha"] * 2)

            before = alpha.sent_bytes(), beta.sent_bytes()
            assert head.hydractl(*submit, "./mpi_probe", "exchange").stdout.count(": 0 wrong") == 4
            assert min(alpha.sent_bytes() - before[0], beta.sent_bytes() - before[1]) > 4 * MIB

            # The other host's ranks see their connections break, but are not blamed.
            assert "rank 1 on" in head.hydractl(*submit, "./mpi_probe", "die", expect=1).stderr


# ---- PMI ----

def test_mpi_knows_which_ranks_share_a_node(pair):
    assert run_ranks(5, "--ranks-per-node", 3, *probe("world")) == [
        f"{rank}: {rank} of 5, {3 if rank < 3 else 2} here, universe 5" for rank in range(5)]


def test_finalize_does_not_hang_over_tcp_when_one_rank_is_late(pair):
    run_ranks(4, *SPREAD, "--env", "UCX_TLS=tcp,self", *probe("dawdle"))


def test_the_preloaded_library_suits_a_wrapper_a_sanitizer_and_the_users_own(pair, tmp_path):
    checked = tmp_path / "reduce"
    run([*mpi.MPICC, "-fsanitize=address", "-o", checked, mpi.source_of("reduce")])
    lines = run_ranks(2, "--env", "ASAN_OPTIONS=detect_leaks=0", "--env", "LD_PRELOAD=libm.so.6",
                      *bash(f"{checked} && grep -m 1 -o libm.so /proc/self/maps"))
    assert {TOTAL, "0: libm.so", "1: libm.so"} <= set(lines)


@pytest.mark.parametrize("mode, kind, code, words", [
    ("abort", "ABORTED", 7, "aborted with code 7"),
    ("die", "SIGNALLED", signal.SIGKILL, "killed by signal 9"),
    ("leave", "ABORTED", 0, "exited without calling MPI_Finalize"),
])
def test_a_rank_that_fails_ends_all_and_their_output_stays(pair, mode, kind, code, words):
    lines = run_ranks(4, *SPREAD, *probe(mode), expect=1)
    assert {f"{rank}: began" for rank in range(4)} <= set(lines)
    others = outcomes()
    culprit = others.pop(1)
    assert (culprit["kind"], culprit.get("code", 0)) == (kind, code)
    assert all(each["kind"] == "ENDED_WITH_GANG" and "rank 1" in each["reason"] for each in others)
    assert words in others[0]["reason"]


def test_a_rank_that_never_calls_mpi_init_does_not_hang_the_others(pair):
    run_ranks(2, *bash(f"test $PMI_RANK = 1 || exec {mpi.build('reduce')}"), expect=1)
    assert outcomes()[1]["reason"] == "exited while other ranks wait for it in MPI_Init"


@pytest.mark.parametrize("script, words", [
    ("echo mcmd=spawn", "MPI_Comm_spawn, which Hydra does not support"),
    ("head -c 100000 /dev/zero", "a line has over 2048 bytes"),
    ("yes cmd=get_maxes", "does not read the answers"),
])
def test_a_request_that_cannot_be_met_says_why(pair, script, words):
    run_ranks(1, *bash(f"{script} >&$PMI_FD; sleep 600"), expect=1)
    assert words in outcomes()[0]["reason"]


def test_a_fence_outlasts_the_manager(make_cluster, tmp_path):
    cluster = make_cluster(2, 1)
    waiting, gate = tmp_path / "waiting", tmp_path / "gate"
    hydractl("submit", "--mpi", 2, *bash(f"""{ASK}
        ask barrier_in
        ask put key=from$PMI_RANK value=v$PMI_RANK
        echo >>{waiting}
        until test $PMI_RANK = 0 -o -e {gate}; do sleep 0.02; done
        ask barrier_in
        ask get key=from$((1 - PMI_RANK))"""))
    wait_for_lines(waiting, 2)
    cluster.kill("manager")
    gate.touch()
    hydractl("up", "--nodes", 2, "--cpus", 1)
    hydractl("job", "wait", "last")
    assert sorted(line for line in hydractl("job", "cat", "last").stdout.splitlines()
                  if "value" in line) == [
        f"{rank}: cmd=get_result rc=0 msg=success value=v{1 - rank}" for rank in (0, 1)]
    assert waiting.read_text() == "\n\n"


# ---- Each rank's own ----

def test_any_command_runs_with_its_ranks_variables_and_nothing_of_the_launchers(pair):
    script = """echo $HYDRA_TASK_ID $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS $GIVEN \
        $(ls /proc/self/fd | wc -l) $(wc -c) $(ulimit -n) $(grep ^SigBlk /proc/self/status)"""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    assert run_ranks(4, *SPREAD, "--env", "GIVEN=x", *bash(script)) == [
        f"{rank}: {rank} {rank}/4 {rank % 2}/2 x 5 0 {limit} SigBlk: {0:016}" for rank in range(4)]


def test_a_missing_program_is_named_once(pair, tmp_path):
    run_ranks(3, "--unit", make_tree(tmp_path / "unit", {"a": ""}), "--", "./absent", expect=1)
    assert kinds() == ["NOT_STARTED", "ENDED_WITH_GANG", "ENDED_WITH_GANG"]
    assert "did deploy.sh build it?" in outcomes()[0]["reason"]


def test_cpu_time_is_each_ranks_own(pair):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    run_ranks(3, *bash(f"test $PMI_RANK != 1 || /usr/bin/python3 -c '{burn}'"))
    used = [int(each.get("cpuMs", 0)) for each in outcomes()]
    assert used[1] >= 290 > used[2]


def test_ranks_on_a_node_share_a_directory_whose_files_the_lowest_carries(pair, tmp_path):
    unit = ["--unit", make_tree(tmp_path / "unit", {"a": ""}), *SPREAD]
    run_ranks(4, *unit, "--output", "part*", "--output", "total",
              *bash("touch part$PMI_RANK; test $PMI_RANK != 1 || touch total"))
    hydractl("job", "fetch", "last", tmp_path / "out")
    assert {str(file.relative_to(tmp_path / "out")) for file in tmp_path.glob("out/*/[pt]*")} == {
        "0/part0", "0/part1", "0/total", "2/part2", "2/part3"}

    run_ranks(4, *unit, "--output", "total", "--", "true", expect=1)
    assert kinds()[0] == "OUTPUT_MISSING"


def test_ranks_on_a_node_share_the_sum_of_their_memory(pair):
    def hold(size_mib):
        code = f"import time; held = bytes([1]) * {size_mib * MIB}; time.sleep(0.5)"
        return ["--mem", "60M", *bash(f"test $PMI_RANK = 0 || exec /usr/bin/python3 -c '{code}'")]

    run_ranks(2, *hold(80))
    run_ranks(2, *hold(200), expect=1)
    assert outcomes()[1]["kind"] == "OUT_OF_MEMORY" and "120M" in outcomes()[1]["reason"]


def test_each_rank_has_its_own_device(pocl, make_cluster, monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "pthread pthread")
    make_cluster(1, 2)
    for _ in range(2):
        lines = run_ranks(2, "--device", "any", "--no-labels", *bash("echo $HYDRA_DEVICES"))
        assert len(set(lines)) == 2 and all(line and "," not in line for line in lines)


def test_a_node_runs_and_ends_256_ranks(make_cluster, tmp_path):
    make_cluster(1, 256)
    assert run_ranks(256, *bash(f"{ASK}; ask barrier_in; echo $PMI_RANK")) == sorted(
        f"{rank}: {text}" for rank in range(256) for text in (rank, "cmd=barrier_out"))

    file = tmp_path / "ranks"
    hydractl("submit", "--mpi", 256, *bash(f"trap '' TERM; echo $$ >>{file}; exec sleep 600"))
    ranks = wait_for_lines(file, 256)
    hydractl("job", "cancel", "last")
    wait_until_gone(ranks)


def test_ranks_that_wait_for_their_build_are_starting_and_can_be_cancelled(pair, tmp_path):
    started = tmp_path / "started"
    unit = make_tree(tmp_path / "unit", {"deploy.sh": f"echo $$ >{started}; exec sleep 600"})
    job = hydractl("submit", "--mpi", 2, "--unit", unit, "--", "true").stdout.strip()
    builder, = wait_for_lines(started, 1)
    reply, = call("Debugging/GetRanks", {"jobId": job, "waitMs": 50})
    assert [each["state"] for each in reply["ranks"]] == ["STARTING"] * 2
    hydractl("job", "cancel", job)
    wait_until_gone([builder])


# ---- Endings ----

def start_stubborn_ranks(tmp_path):
    """Two on node1, deaf to SIGTERM, each with a child in a session of its own.

    Returns the process ids of the ranks, of their launcher, and of all five.
    """
    file = tmp_path / "ranks"
    hydractl("submit", "--mpi", 2, "-w", "node1", *bash(
        f"trap '' TERM; setsid sleep 600 & echo $PMI_RANK $$ >>{file}; wait"))
    ranks = [int(line.split()[1]) for line in sorted(wait_for_lines(file, 2))]
    launcher = int(process_status(ranks[0])["PPid"])
    tree = [launcher, *descendants(launcher)]
    assert len(tree) == 5
    return ranks, launcher, tree


@pytest.mark.parametrize("victim, cause, expected", [
    ("rank", signal.SIGKILL, ["ENDED_WITH_GANG", "SIGNALLED"]),
    ("launcher", signal.SIGKILL, ["UNKNOWN", "ENDED_WITH_GANG"]),
    ("launcher", signal.SIGTERM, ["SIGNALLED", "ENDED_WITH_GANG"]),
    ("supervisor", signal.SIGKILL, ["UNKNOWN", "ENDED_WITH_GANG"]),
])
def test_nothing_outlives_a_kill(pair, tmp_path, victim, cause, expected):
    ranks, launcher, tree = start_stubborn_ranks(tmp_path)
    supervisor = int(process_status(launcher)["PPid"])
    os.kill({"rank": ranks[1], "launcher": launcher, "supervisor": supervisor}[victim], cause)
    hydractl("job", "wait", "last", expect=1)
    assert kinds() == expected
    wait_until_gone(tree)


def test_nothing_outlives_a_cancel_even_if_the_launcher_is_stuck(pair, tmp_path):
    _, launcher, tree = start_stubborn_ranks(tmp_path)
    os.kill(launcher, signal.SIGSTOP)
    hydractl("job", "cancel", "last")
    wait_until_gone(tree)


def test_ranks_are_warned_of_their_time_limit_and_all_time_out(pair):
    lines = run_ranks(2, "--time-limit", "1s",
                      *bash("trap 'echo warned; exit' TERM; sleep 600 & wait"), expect=1)
    assert lines == ["0: warned", "1: warned"] and kinds() == ["TIMED_OUT"] * 2


@pytest.mark.parametrize("cause", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_the_daemon_and_the_ranks_are_not_blamed(make_cluster, tmp_path, cause):
    cluster = make_cluster(1, 2)
    _, _, tree = start_stubborn_ranks(tmp_path)
    daemon = cluster.pid("node1")
    os.kill(daemon, cause)
    wait_until_gone([daemon, *tree])
    hydractl("up", "--nodes", 1, "--cpus", 2)
    wait_for_lines(tmp_path / "ranks", 4)


def test_a_failure_ends_the_nodes_other_ranks_with_no_manager(make_cluster, tmp_path):
    cluster = make_cluster(1, 2)
    ranks, _, tree = start_stubborn_ranks(tmp_path)
    cluster.kill("manager")
    os.kill(ranks[0], signal.SIGKILL)
    wait_until_gone(tree)
    hydractl("up", "--nodes", 1, "--cpus", 2)
    hydractl("job", "wait", "last", expect=1)
    assert kinds() == ["SIGNALLED", "ENDED_WITH_GANG"]


@pytest.mark.parametrize("victim", ["gdb", "hydra-launcher"])
def test_a_debug_run_that_loses_a_part_leaves_no_process(pair, spawn, victim):
    session = spawn([program(HYDRACTL), "debug", "--mpi", "2", "-w", "node1", *probe("")],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert "paused in main" in session.stdout.readline()
    tree = {pid: name for pid, name in descendants(pair.pid("node1")).items()
            if name != "hydra-slot"}
    assert sorted(tree.values()) == ["gdb", "gdb", "hydra-launcher", "mpi_probe", "mpi_probe"]
    os.kill(next(pid for pid, name in tree.items() if name == victim), signal.SIGKILL)
    wait_until_gone(tree)
    assert victim.split("-")[-1] in hydractl("job", "wait", "last", expect=1).stderr
    session.communicate(timeout=DEADLINE_SECONDS)
