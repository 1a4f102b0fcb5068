"""Borrowing nodes from real Slurm."""

import shlex
import shutil
import time
import uuid

import pytest

from clusters import MANAGER, NODE
from pool_scenarios import (add_pool, allocations, lines_of,
                            run_tasks_through_a_cancelled_allocation, submit, wait_until_released)
from slurm import Slurm
from support import program, run, stop, wait_for

SSH_PORT = 2222


@pytest.fixture(scope="module")
def shared_site():
    with Slurm() as site:
        site.head.environment.update(HYDRA_MANAGER="", HYDRA_TOKEN="",
                                     OCL_ICD_VENDORS=str(site.make_directory("no-drivers")))
        site.start_manager()
        yield site
        assert stop(site.head.daemon) == 0, site.head.log()


@pytest.fixture
def site(shared_site, request):
    """Each test has a pool name of its own, since a removed pool's allocations stay listed."""
    shared_site.pool = f"p{request.node.function.__code__.co_firstlineno}"
    yield shared_site
    print(shared_site.head.log()[-4000:])
    for job in shared_site.listing("job", "list").get("jobs", []):
        if job["state"] == "ACTIVE":
            shared_site.hydractl("job", "cancel", job["id"], expect=None)
    for pool in shared_site.listing("pool", "list").get("pools", []):
        shared_site.hydractl("pool", "remove", pool["settings"]["name"])
    shared_site.wait_until_empty()


def add(site, *flags, **options):
    return add_pool(site, "--name", site.pool, *flags, **options)


def wait_for_allocations(site, state, count=1):
    wait_for(lambda: len(allocations(site, site.pool, state)) >= count, f"{count} to be {state}")
    return allocations(site, site.pool, state)


def pool_of(site):
    return site.listing("pool", "info", site.pool)


def wait_for_notice(site, job, text):
    wait_for(lambda: text in site.listing("job", "info", job).get("notice", ""), text)


class GatedTask:
    """A task that notes each node on which it starts, and then waits to be let through."""

    def __init__(self, site, *flags):
        self.site = site
        self.starts = site.user_home / f"{site.pool}.starts"
        self.gate = site.user_home / f"{site.pool}.gate"
        self.job = submit(site, *flags, "--", "sh", "-c", f"""
            echo $HYDRA_NODE >>{self.starts}; until [ -e {self.gate} ]; do sleep 0.1; done""")

    def wait_for_starts(self, count):
        wait_for(lambda: len(lines_of(self.starts)) >= count, f"start {count} of the task")
        return lines_of(self.starts)

    def finish(self):
        self.gate.touch()
        self.site.hydractl("job", "wait", self.job)


def test_500_tasks_run_in_allocations_and_a_cancel_loses_none(site):
    run_tasks_through_a_cancelled_allocation(site)
    assert list(site.scratch.iterdir()) == []


def test_a_dry_run_shows_and_checks_the_job_and_adds_nothing(site):
    shown = add(site, "--dry-run", "--cpus", 2, "--mem", "1G", arguments=["-p", "small", "-t", "5"])
    assert "--cpus-per-task=2 --mem=1024M --time=60 -p small -t 5" in shown.stdout
    assert f"exec {site.node_program}" in shown.stdout and "hydra1_" not in shown.stdout
    assert "would be accepted" in shown.stderr and "not checked" in shown.stderr
    assert "loopback" not in shown.stderr
    missing = add(site, "--dry-run", prefix=["env", "PATH=/nowhere"], expect=1)
    assert "the command sbatch was not found" in missing.stderr
    refused = add(site, "--dry-run", arguments=["-p", "nowhere"], expect=1)
    assert "invalid partition" in refused.stderr.lower()
    assert "no-such-ssh" in add(site, "--dry-run", prefix=["no-such-ssh"], expect=1).stderr
    assert site.listing("pool", "list")["pools"] == [] and site.jobs() == {}


def test_bad_settings_are_refused_with_the_reason(site):
    for flags, reason in [(["--name", "a b"], "a pool's name"), (["--max", 1001], "1 to 1,000"),
                          (["--time-limit", "1s"], "from 10s"), (["--time-limit", 60], "a unit"),
                          (["-p", "small"], 'go after "--"'),
                          (["--manager-address", "head"], "HOST:PORT"),
                          (["--scratch", "a\nb"], "control characters")]:
        assert reason in add(site, *flags, expect=2).stderr
    assert "no class x" in add(site, "--class", "x", expect=1).stderr
    assert "choose slurm" in site.hydractl("pool", "add", "lsf", expect=2).stderr
    assert "warning" not in add(site).stderr
    assert "add it again" in site.hydractl("pool", "set", site.pool, "--cpus", 2, expect=2).stderr
    add(site)
    assert "already a pool" in add(site, "--cpus", 2, expect=1).stderr
    assert "no pool x" in site.hydractl("pool", "pause", "x", expect=1).stderr


def test_a_refusal_backs_off_with_slurms_message_which_users_do_not_see(site):
    warned = add(site, "--poll", "100ms", arguments=["-p", "nowhere"]).stderr
    assert "would fail" in warned and "nowhere; " in warned
    job = submit(site, "--", "true")
    failed = wait_for_allocations(site, "FAILED", 4)
    gaps = [int(b["submittedMs"]) - int(a["submittedMs"]) for a, b in zip(failed, failed[1:4])]
    assert all(gap >= least for gap, least in zip(gaps, [100, 200, 400]))
    assert "invalid partition" in site.hydractl("pool", "list").stderr.lower()
    wait_for_notice(site, job, "whose last allocation failed")

    as_user = ["--token-file", site.head.issue_token("--role", "user")]
    seen = site.hydractl("pool", "info", site.pool, *as_user).stdout
    assert "failed" in seen and "nowhere" not in seen and "setpriv" not in seen

    site.hydractl("pool", "pause", site.pool)
    wait_for_notice(site, job, "which is paused")


def test_tasks_that_end_on_an_older_node_do_not_cut_a_back_off_short(site):
    # The prefix stands for a site that allows an account one job.
    limit = site.files / "limit"
    limit.write_text("""
        input=$(cat)
        case $input in
        *sbatch*) if [ -n "$(squeue --noheader)" ]; then echo over the limit >&2; exit 1; fi;;
        esac
        printf '%s\\n' "$input" | "$@"
        """)
    add(site, "--cpus", 1, "--poll", "100ms", prefix=[*site.as_user, "sh", str(limit)])
    job = submit(site, "--array", "1-100000", "--", "sleep", "0.02")
    wait_for(lambda: site.listing("job", "info", job).get("finishedCount"), "a result")
    before = len(allocations(site, site.pool, "FAILED"))
    wait_for_allocations(site, "FAILED", max(before + 2, 5))
    assert pool_of(site).get("failures", 0) >= max(before + 2, 5)

    # The place that the node leaves is asked for at once.
    site.cancel(wait_for_allocations(site, "RUNNING")[0]["batchJob"])
    wait_for_allocations(site, "ENDED")
    assert pool_of(site).get("failures", 0) < 5
    wait_for_allocations(site, "RUNNING")


def test_a_node_that_never_joins_shows_its_log(site):
    add(site, "--node-program", "/no/hydra-node")
    submit(site, "--", "true")
    reason = wait_for_allocations(site, "FAILED")[0]["reason"]
    assert "before its node joined" in reason and "/no/hydra-node: not found" in reason
    assert pool_of(site)["failures"] >= 1
    assert "/no/hydra-node: not found" in site.hydractl("pool", "info", site.pool).stdout


def test_a_removal_leaves_no_log_and_a_queue_that_cannot_be_listed_is_shown(site):
    stuck = site.files / "stuck"
    # It makes its log after the cancel, as a job does that is only just starting.
    stuck.write_text("""#!/bin/sh\ntrap 'sleep 1; : >"$6"; exit' TERM; sleep 600 & wait\n""")
    stuck.chmod(0o755)
    down = site.files / "down"
    login = site.files / "login"
    login.write_text(f'if [ -e {down} ]; then echo no route >&2; exit 255; fi; exec "$@"')
    add(site, "--node-program", stuck, prefix=[*site.as_user, "sh", str(login)])
    submit(site, "--", "true")
    wait_for(lambda: list(site.user_home.glob(".hydra-*.log")), "the node's log")
    down.touch()
    wait_for(lambda: "list its queue: no route" in site.hydractl("pool", "list").stderr, "a note")
    down.unlink()
    wait_for(lambda: not site.hydractl("pool", "list").stderr, "the note to go")
    site.hydractl("pool", "remove", site.pool)
    site.wait_until_empty()
    assert list(site.user_home.glob(".hydra-*.log")) == []


def test_a_held_job_is_cancelled(site):
    add(site, arguments=["--hold"])
    submit(site, "--", "true")
    held = wait_for_allocations(site, "FAILED")[0]
    assert "JobHeldUser" in held["reason"] and held["batchJob"] not in site.jobs()


def test_the_queue_keeps_to_its_limit_and_empties_when_the_work_goes(site):
    add(site, "--cpus", 2, "--max-queued", 2, arguments=["-p", "closed"])
    job = submit(site, "--array", "1-100", "--", "true")
    wait_for_allocations(site, "QUEUED", 2)
    wait_for_notice(site, job, f"pool {site.pool} to borrow a node (slurm says: Partition")
    assert "queued (slurm says: Partition" in site.hydractl("job", "why", job).stdout
    site.hydractl("pool", "set", site.pool, "--max-queued", 9, "--max", 3)
    wait_for_allocations(site, "QUEUED", 3)
    site.hydractl("job", "cancel", job)
    wait_until_released(site, site.pool)
    assert [each["reason"] for each in allocations(site, site.pool)] == [
        "it was no longer needed"] * 3


def test_a_token_is_good_for_one_node_of_one_allocation(site, tmp_path):
    add(site, "--poll", "1h", arguments=["-p", "closed"])
    submit(site, "--", "true")
    queued = wait_for_allocations(site, "QUEUED")[0]
    script = site.run(["scontrol", "write", "batch_script", queued["batchJob"], "-"]).stdout
    token = next(line for line in script.splitlines() if line.startswith("hydra1_"))
    assert token not in site.run(["scontrol", "show", "job"]).stdout + site.logs()
    (tmp_path / "token").write_text(token)

    def node(name, home):
        return ["env", f"HYDRA_HOME={tmp_path / home}", program(NODE), "--cpus", "0",
                "--token-file", tmp_path / "token", "--name", name]

    host = site.computers[0]
    assert "only for the node" in host.run(node("other", "a"), expect=1).stderr
    first = host.popen(node(queued["node"], "a"))
    wait_for_allocations(site, "RUNNING")
    assert "already has a node" in host.run(node(queued["node"], "b"), expect=1).stderr
    site.hydractl("pool", "remove", site.pool)
    assert site.jobs() == {}
    wait_for(lambda: first.poll() is not None, "the node to be turned away")
    wait_for(lambda: site.pool not in site.hydractl("token", "list").stdout, "the revocation")
    assert "revoked" in host.run(node(queued["node"], "c"), expect=1).stderr


def test_a_borrowed_node_keeps_to_its_grant(site):
    tools = site.make_directory("tools")
    (tools / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(
        f"echo {n}, GPU-{uuid.uuid4()}, 00000000:0{n + 1}:00.0, 8192, Stand-in\n" for n in (0, 1)))
    (tools / "nvidia-smi").chmod(0o755)
    # This Slurm has no GPUs, but copies the variable that tells of them into the job.
    add(site, "--mem", "300M", "--label", "rack=2", "--max", 1, "--idle", "1h",
        prefix=[*site.as_user, f"PATH={tools}:/usr/bin:/bin", "SLURM_GPUS_ON_NODE=1"],
        arguments=["-c", "1"])
    job = submit(site, "--label", "rack=2", "--", "sh", "-c", "env; exit 3")
    site.hydractl("job", "wait", job, expect=1)
    assert "status 3" in site.hydractl("job", "info", job, "--failed").stdout
    variables = site.hydractl("job", "cat", job, expect=None).stdout
    assert "SLURM_JOB_ID" in variables and "hydra1_" not in variables

    [node] = site.listing("nodes", "--refresh")["nodes"]
    assert (node["pool"], node["cpus"]) == (site.pool, 1)
    assert int(node["report"]["memory"]["totalBytes"]) == 300 << 20
    assert len(node["report"]["devices"]) == 1
    assert "TIME LEFT" in site.hydractl("nodes").stdout
    words = site.hydractl("exec", "-w", node["name"], "--", "sh", "-c",
                          "cat /proc/[0-9]*/cmdline | tr '\\0' ' '").stdout
    assert "--borrowed" in words and "hydra1_" not in words

    site.hydractl("cp", __file__, f"{node['name']}:{site.user_home}/copy")
    assert "4100" in site.hydractl("exec", "-w", node["name"], "--", "stat", "-c%u",
                                   site.user_home / "copy").stdout
    job = submit(site, "--time-limit", "2h", "--", "true")
    wait_for_notice(site, job, "s left, and a task may take 7200 s")
    assert "add a pool with a longer one" in site.hydractl("job", "why", job).stdout


def test_a_users_task_runs_in_a_sandbox_there(site):
    add(site)
    as_user = ["--token-file", site.head.issue_token("--role", "user")]
    job = submit(site, *as_user, "--", "sh", "-c", f"test ! -e {site.user_home}")
    site.hydractl("job", "wait", job)


def test_work_that_its_nodes_cannot_run_costs_one_allocation(site):
    add(site)
    job = submit(site, "--array", "1-100", "--arch", "riscv64", "--", "true")
    wait_for_allocations(site, "ENDED")
    wait_for_notice(site, job, "no pool can run it")
    assert "not riscv64" in site.listing("job", "info", job)["notice"]
    assert len(allocations(site, site.pool)) == 1


def test_the_pool_with_idle_cpus_and_the_right_class_is_chosen(site):
    site.hydractl("class", "add", "wide", "--mandatory", "cpus=2-")
    add_pool(site, "--name", "busy", "--cpus", 1, "--poll", "1h", arguments=["-p", "closed"])
    add_pool(site, "--name", "wide", "--cpus", 2, "--poll", "1h", "--class", "wide")
    add(site, "--cpus", 1, "--poll", "1h")
    wait_for(lambda: all("idleCpus" in pool for pool in site.listing("pool", "list")["pools"]),
             "each pool's idle CPUs")
    jobs = [submit(site, "--cpus", cpus, "--", "printenv", "HYDRA_NODE") for cpus in (1, 2)]
    for job, pool in zip(jobs, [site.pool, "wide"]):
        site.hydractl("job", "wait", job)
        assert site.hydractl("job", "cat", job).stdout.startswith(f"{pool}-")
    assert allocations(site, "busy") == []
    site.hydractl("class", "remove", "wide")


def test_a_restarted_manager_takes_up_a_job_whose_id_it_never_heard(site):
    # The prefix keeps sbatch's answer from the manager, which is killed while it waits.
    sent = site.user_home / "sent"
    mute = site.files / "mute"
    mute.write_text(f"""
        input=$(cat)
        case $input in
        *--test-only*) ;;
        *sbatch*)
            printf '%s\\n' "$input" | "$@" >/dev/null
            touch {sent}
            while [ -e {sent} ]; do sleep 0.1; done;;
        *) printf '%s\\n' "$input" | "$@";;
        esac""")
    add(site, "--idle", "1h", prefix=[*site.as_user, "sh", str(mute)], arguments=["-p", "closed"])
    task = GatedTask(site)
    wait_for(sent.exists, "the submission")

    def restart():
        site.head.daemon.kill()
        site.head.daemon.wait()
        site.start_manager()

    restart()
    sent.unlink()
    [batch_job] = site.jobs()
    assert wait_for_allocations(site, "QUEUED")[0]["batchJob"] == batch_job
    site.run(["scontrol", "update", f"job={batch_job}", "partition=main"])
    task.wait_for_starts(1)
    restart()
    task.finish()
    assert len(lines_of(task.starts)) == 1
    [only] = allocations(site, site.pool)
    assert only["state"] == "RUNNING"
    assert site.listing("nodes")["nodes"][0]["endsMs"] == only["endsMs"]


def test_a_restored_manager_keeps_an_allocation_that_still_runs(site, tmp_path):
    add(site, "--idle", "1h", "--max", 1)
    task = GatedTask(site)
    [node] = task.wait_for_starts(1)
    site.hydractl("backup", tmp_path / "backup")
    site.head.daemon.kill()
    site.head.daemon.wait()
    shutil.rmtree(site.head.home / "manager")
    run([program(MANAGER), "--restore", tmp_path / "backup"], env=site.head.environment)
    site.start_manager()
    assert task.wait_for_starts(2) == [node, node]
    task.finish()


def test_a_killed_allocations_task_does_not_wait_out_the_lease(site):
    site.hydractl("settings", "--lease", "1h")
    add(site, "--scratch", site.make_directory("other-scratch", site.scratch.stat().st_uid))
    task = GatedTask(site, "--max-node-losses", 1)
    task.wait_for_starts(1)
    assert len(list((site.files / "other-scratch").iterdir())) == 1
    site.run(["scancel", "--full", "--signal=KILL", *site.jobs()])
    assert len(set(task.wait_for_starts(2))) == 2
    task.finish()
    site.hydractl("settings", "--lease", "10s")


@pytest.mark.parametrize("signalled, seconds", [("$supervisor $task", 0), ("$task", 2.5)])
def test_a_task_that_answers_sigterm_with_success_runs_again(site, signalled, seconds):
    site.pool += f"-{len(signalled)}"
    ids = site.user_home / f"{site.pool}.ids"
    add(site)
    job = submit(site, "--", "sh", "-c", f"""
        if [ -e {ids} ]; then echo whole; exit; fi
        trap 'exit 0' TERM
        sleep {seconds}
        echo "task=$$ supervisor=$PPID node=$(cut -d' ' -f4 /proc/$PPID/stat)" >{ids}
        sleep 600 & wait""")
    wait_for(lambda: lines_of(ids), "the task to start")
    # As a batch system would that is held up before it comes to the node.
    site.hydractl("exec", "-w", allocations(site, site.pool)[0]["node"], "--", "sh", "-c",
                  f". {ids}; kill {signalled}; while kill -0 $task; do sleep 0.01; done; "
                  "sleep 0.05; kill $node", expect=None)
    site.hydractl("job", "wait", job)
    assert site.hydractl("job", "cat", job).stdout == "whole\n"


def test_a_node_removes_the_directory_of_one_that_was_killed_and_no_other(site):
    scratch = site.make_directory("swept", site.scratch.stat().st_uid)
    elsewhere = site.make_directory("swept/hydra-node-remote", site.scratch.stat().st_uid)
    site.run(["touch", elsewhere / "in-use-another-boot"])
    add(site, "--cpus", 1, "--scratch", scratch)
    task = GatedTask(site, "--array", "1-2")
    task.wait_for_starts(2)
    before = set(scratch.iterdir())
    assert len(before) == 3
    victim = allocations(site, site.pool, "RUNNING")[0]["node"]
    site.hydractl("exec", "-w", victim, "--", "sh", "-c", """
        node=$(cut -d' ' -f4 /proc/$PPID/stat)
        kill -KILL $(cut -d' ' -f4 /proc/$node/stat) $node""", expect=None)
    task.wait_for_starts(3)
    [gone] = before - set(scratch.iterdir())
    assert not list(scratch.glob(f"*/nodes/{victim}")) and gone != elsewhere
    task.finish()


def test_a_task_that_outlasts_whole_allocations_fails_in_the_end(site):
    add(site, "--time-limit", "10s")
    task = GatedTask(site, "--max-node-losses", 1)
    site.hydractl("job", "wait", task.job, expect=1)
    assert "its time ran out" in [each.get("reason") for each in allocations(site, site.pool)]


def test_words_reach_slurm_unchanged_through_ssh(site):
    keys = site.make_directory("ssh", site.scratch.stat().st_uid)
    key = keys / "key"
    site.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
    login = site.computers[0]
    (keys / "hosts").write_text(f"[{login.name}]:{SSH_PORT} {(keys / 'key.pub').read_text()}")
    (keys / "config").write_text(
        f"ListenAddress {login.address}:{SSH_PORT}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
        f"PidFile none\nStrictModes no\nAuthenticationMethods publickey\n"
        f"SetEnv TMPDIR={site.scratch}\n")
    sshd = shutil.copy(shutil.which("sshd"), keys)  # where the user can reach it
    login.popen([*site.as_user, sshd, "-D", "-e", "-f", keys / "config"])
    wait_for(lambda: f":{SSH_PORT}" in login.run(["ss", "-Hltn"]).stdout, "sshd")

    comment = """it's "$HOME"; `id` \\ * é"""
    ssh = shlex.split(f"ssh -F none -p {SSH_PORT} -i {key} -o UserKnownHostsFile={keys}/hosts")
    add(site, "--poll", "1h", "--idle", "1h", "--manager-address", "head:7400",
        prefix=[*site.as_user, *ssh, login.name], arguments=["--comment", comment])
    site.hydractl("job", "wait", submit(site, "--", "true"))
    assert site.run(["squeue", "--noheader", "--format=%k"]).stdout.strip() == comment


def test_a_gang_gathers_its_nodes_unless_the_pool_could_never_seat_it(site):
    add(site, "--cpus", 2, "--max", 2, arguments=["-p", "closed"])
    too_large = submit(site, "--mpi", 5, "--", "true")
    wait_for_notice(site, too_large, "waiting for more nodes: it has 5 ranks")
    assert allocations(site, site.pool) == []

    job = submit(site, "--mpi", 2, "--ranks-per-node", 1, "--", "true")
    first, second = wait_for_allocations(site, "QUEUED", 2)
    site.run(["scontrol", "update", f"job={first['batchJob']}", "partition=main"])
    started_ms = int(wait_for_allocations(site, "RUNNING")[0]["startedMs"])
    wait_for(lambda: time.time() > started_ms / 1000 + 3, "the first node to outstay --idle")
    site.run(["scontrol", "update", f"job={second['batchJob']}", "partition=main"])
    site.hydractl("job", "wait", job)
    wait_until_released(site, site.pool)
    assert len(allocations(site, site.pool)) == 2
