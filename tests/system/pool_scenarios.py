"""What a pool must do on any batch system. `site` is a BatchSite whose manager has been started."""

import json
import shlex

from support import wait_for

OVER = {"ENDED", "FAILED"}


def pool_flags(site, prefix=None):
    return ["--prefix", shlex.join(prefix or site.as_user), "--node-program", site.node_program,
            "--poll", "500ms", "--idle", "1s"]


def add_pool(site, *flags, arguments=(), prefix=None, **options):
    return site.hydractl("pool", "add", site.kind, *pool_flags(site, prefix), *flags, "--",
                         *getattr(site, "extra_arguments", []), *arguments, **options)


def allocations(site, name=None, state=None):
    """Oldest first."""
    listed = site.listing("pool", "allocations", name or site.kind).get("allocations", [])
    return [each for each in reversed(listed) if state in (None, each["state"])]


def submit(site, *words):
    return site.hydractl("submit", *words).stdout.strip()


def wait_until_released(site, name=None):
    wait_for(lambda: {each["state"] for each in allocations(site, name)} <= OVER,
             "the allocations to end")
    site.wait_until_empty()
    assert site.listing("nodes").get("nodes", []) == []


def lines_of(file):
    return file.read_text().splitlines() if file.exists() else []


def run_tasks_through_a_cancelled_allocation(site, count=500):
    """With no node of Hydra's own, every task succeeds although an allocation is cancelled."""
    gate, waiting = site.user_home / "gate", site.user_home / "waiting"
    assert site.listing("nodes").get("nodes", []) == []
    add_pool(site, "--cpus", site.cpus, "--max", site.node_count)
    assert site.jobs() == {}

    # Half way through, tasks wait for the gate, so that some are running when the cancel comes.
    job = submit(site, "--array", f"1-{count}", "--", "sh", "-c", f"""
        if [ $HYDRA_TASK_ID -gt {count // 2} ] && [ ! -e {gate} ]; then
            echo $HYDRA_NODE >>{waiting}
            until [ -e {gate} ]; do sleep 0.1; done
        fi
        echo $HYDRA_TASK_ID""")
    name = wait_for(lambda: lines_of(waiting), "a task to reach the gate", seconds=180)[0]
    victim = wait_for(lambda: [each for each in allocations(site) if each["node"] == name
                               and each.get("batchJob")], "the batch job's id")[0]
    site.cancel(victim["batchJob"])
    wait_for(lambda: name in [each["node"] for each in allocations(site, state="ENDED")],
             "the manager to notice the cancel")
    gate.touch()

    site.hydractl("job", "wait", job, timeout=180)
    assert site.hydractl("job", "cat", job).stdout.split() == [str(n + 1) for n in range(count)]
    assert int(site.listing("job", "info", job).get("failedCount", 0)) == 0
    assert f"was lost with {name}" in site.head.log()

    wait_until_released(site)
    assert "it was idle" in [each["reason"] for each in allocations(site)]
    pool = json.loads(site.hydractl("pool", "info", site.kind, "--json").stdout)
    assert 0 < int(pool["usedCpuMs"]) < int(pool["borrowedCpuMs"])
    assert site.kind not in site.hydractl("token", "list").stdout
    gate.unlink()
    waiting.unlink()
    assert list(site.user_home.glob(".hydra-*")) == []
