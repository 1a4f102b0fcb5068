"""Whatever happens at once, the balances are the ledger's sums and nothing is charged twice.

The seed fixes what each user does. Set HYDRA_SEED to try another.
"""

import base64
import json
import os
import random
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal

from accounts import ENDLESS, UNIT, Member, account, add_project, export, open_account
from clusters import hydractl, listing
from support import wait_for

SEED = int(os.environ.get("HYDRA_SEED", "8"))
JOBS_PER_USER = 10
KILLS = 5
DEPOSITS = {"open": 500, "strict": 1500}
UNSOUND = {
    "a balance is not its entries' sum": """
        SELECT * FROM purses WHERE (balance, balance - held) != (
            SELECT total(iif(kind IN (2, 3), 0, microunits)), total(microunits) FROM ledger
            WHERE project = purses.project AND user = purses.user)""",
    "a job has ended but is not settled": """
        SELECT id FROM jobs WHERE ended_ms IS NOT NULL
        AND -charged != (SELECT total(microunits) FROM ledger WHERE job = jobs.id)""",
    "a job is active but has no hold": """
        SELECT jobs.id FROM jobs JOIN accounts USING (project) WHERE ended_ms IS NULL
        AND NOT allows_overrun
        AND -charged = (SELECT total(microunits) FROM ledger WHERE job = jobs.id)""",
    "a project that may not over-run has promised too much": """
        SELECT * FROM purses JOIN accounts USING (project)
        WHERE NOT allows_overrun AND balance < held""",
}


@dataclass
class Tally:
    """What a user can tell that a job should cost, from its results alone."""

    limit_ms: int
    prices: dict = field(default_factory=dict)  # by each result's sequence
    cut_short_ms: int = 0  # the most that the attempts which were cancelled can have used

    def add(self, result):
        outcome = result["outcome"]
        wall_ms = self.limit_ms if outcome["kind"] == "TIMED_OUT" else int(outcome.get("wallMs", 0))
        self.prices[result["sequence"]] = min(wall_ms, self.limit_ms)


def insist(member, method, **request):
    """Calls until the manager answers. Returns the reply, or None for a lack of units."""
    def attempt():
        result = member.run("call", "manager", f"hydra.v1.Computation/{method}", "-d",
                            json.dumps(request), expect=None)
        return result if result.returncode == 0 or "may not over-run" in result.stderr else None

    answer = wait_for(attempt, f"an answer to {method}")
    return json.loads(answer.stdout) if answer.returncode == 0 else None


def see_through(member, job, tally, cancels):
    if cancels:
        insist(member, "CancelJob", jobId=job["id"])
        tally.cut_short_ms += int(job["taskCount"]) * tally.limit_ms
    wait_for(lambda: insist(member, "GetJob", jobId=job["id"])["state"] != "ACTIVE", "a job's end")
    for result in insist(member, "ListResults", jobId=job["id"]).get("results", []):
        tally.add(result)


def work(member, progress):
    chance = random.Random(f"{SEED} {member.name}")
    tallies = {}
    for number in range(JOBS_PER_USER):
        tally = Tally(chance.randint(20, 80))
        words = chance.choice([["true"], ["false"], ENDLESS, ENDLESS])
        spec = {"project": chance.choice(list(DEPOSITS)),
                "array": [{"first": 1, "last": chance.randint(1, 3)}],
                "process": {"arguments": [base64.b64encode(w.encode()).decode() for w in words],
                            "timeoutMs": tally.limit_ms}}
        cancels = [chance.random() < 0.3 for _ in range(chance.choice([1, 1, 2, 3]))]
        for run, is_cancelled in enumerate(cancels):
            method, what = ("RetryJob", {"jobId": list(tallies)[-1]}) if run else (
                "SubmitJob", {"spec": spec})
            for _ in range(2):
                job = insist(member, method, requestId=f"{number}.{run}", **what)
            progress.release()
            if not job:
                break
            tallies[job["id"]] = tally
            see_through(member, job, tally, is_cancelled)
    return tallies


def check_books(cluster):
    with closing(sqlite3.connect(cluster.home / "manager/state.db")) as database:
        for fault, query in UNSOUND.items():
            assert database.execute(query).fetchall() == [], f"{fault}, with seed {SEED}"


def test_the_books_balance_across_concurrent_work_and_manager_kills(cluster):
    members = [Member(cluster, name) for name in ("ada", "bo", "cy", "di")]
    shares = [word for member in members for word in ("--share", f"{member.name}=25")]
    for project, deposit in DEPOSITS.items():
        add_project(project, *members, overrun_factor=1)
        open_account(project, deposit, "--shared", 40, *shares,
                     "--overrun", "yes" if project == "open" else "no")
    steps = len(members) * JOBS_PER_USER
    kills = random.Random(SEED).sample(range(steps), KILLS)
    progress = threading.Semaphore(0)
    with ThreadPoolExecutor(len(members)) as pool:
        workers = [pool.submit(work, member, progress) for member in members]
        for step in range(steps):
            wait_for(lambda: progress.acquire(False) or all(each.done() for each in workers),
                     "a user to get on")
            if step in kills:
                cluster.kill("manager")
                check_books(cluster)
                hydractl("up")
            check_books(cluster)
        tallies = {job: tally for worker in workers for job, tally in worker.result().items()}
    check_books(cluster)

    by_job, by_project = Counter(), Counter()
    for row in export("ledger"):
        by_job[row["job"]] -= Decimal(row["units"])
        by_project[row["project"]] += Decimal(row["units"])
    assert {job["id"] for job in listing("job", "list")["jobs"]} == set(tallies)
    assert sum(by_job[job] for job in tallies) > 0
    for job, tally in tallies.items():
        owed = sum(tally.prices.values())
        assert owed <= by_job[job] <= owed + tally.cut_short_ms, f"job {job}, with seed {SEED}"
    for project, deposit in DEPOSITS.items():
        found = account(project)
        spent = sum(int(row["chargedMicrounits"])
                    for row in listing("usage", "--project", project)["rows"])
        assert found["heldMicrounits"] == "0"
        assert int(found["balanceMicrounits"]) == by_project[project] * UNIT
        assert int(found["balanceMicrounits"]) == deposit * UNIT - spent
