"""Accounts: what is held, what is charged, and who may see or change it."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from accounts import (ENDLESS, UNIT, Member, account, add_project, balances, charged, export, held,
                      job_info, open_account, units, wait_until_ended, wait_until_running)
from clusters import call, hydractl, listing
from support import wait_for

PLENTY = 10_000_000


@pytest.fixture
def members(cluster):
    ada, bo = Member(cluster, "ada"), Member(cluster, "bo")
    add_project("lab", ada, bo)
    return ada, bo


def test_the_mixed_method_with_overrun_and_a_deposit(members):
    ada, bo = members
    open_account("lab", 100, "--shared", 40, "--share", "ada=75", "--share", "bo=25",
                 "--overrun", "yes")
    assert balances("lab") == {"shared": 40, "ada": 45, "bo": 15}
    assert charged(ada.use(50)) == 50
    assert balances("lab") == {"shared": 35, "ada": 0, "bo": 15}
    assert charged(bo.use(60)) == 70
    assert units(account("lab")["balanceMicrounits"]) == -20
    hydractl("account", "deposit", "lab", 30)
    assert units(account("lab")["balanceMicrounits"]) == 10
    assert balances("lab") == {"shared": 4, "ada": 4.5, "bo": 1.5}
    assert sum(float(row["units"]) for row in export("ledger")) == 10
    assert "lab: 10 units, 0 held" in hydractl("account", "list").stdout
    assert "over-run" in hydractl("account", "ledger", "lab").stdout


def test_with_no_sharing_nobody_spends_anothers_units(members):
    ada, bo = members
    open_account("lab", 100)
    terms = ("account", "set", "lab", "--shared", 0, "--share", "ada=90", "--share", "bo=10")
    hydractl(*terms)
    refusal = bo.run("submit", "--time-limit", "11ms", "--", "true", expect=1).stderr
    assert "may cost 11 units, but project lab has 10 available to bo" in refusal
    bo.use(10)
    assert "no units available to bo" in bo.run("submit", "--", "true", expect=1).stderr
    hydractl(*terms)
    assert balances("lab") == {"shared": 0, "ada": 90, "bo": 0}
    assert len(listing("job", "list")["jobs"]) == 1


def test_concurrent_submissions_cannot_hold_the_same_units(members):
    open_account("lab", 3_500_000)
    hydractl("drain", "-a")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(
            lambda member: member.run("submit", "--time-limit", 1000, "--", "true", expect=None),
            members * 4))
    jobs = [result.stdout.strip() for result in results if result.returncode == 0]
    assert len(jobs) == 3 and held("lab") == 3_000_000
    for job in jobs:
        hydractl("job", "cancel", job)
    assert held("lab") == 0 and balances("lab") == {"shared": 3_500_000}


def test_tasks_added_later_are_held_for_or_refused(members):
    open_account("lab", 25)
    spec = {"process": {"arguments": ["dHJ1ZQ=="], "timeoutMs": 10}, "waitsForSeal": True,
            "project": "lab"}
    job = call("Computation/SubmitJob", {"spec": spec})[0]["id"]
    for _ in range(2):
        call("Computation/AddTasks", {"jobId": job, "firstTask": 1, "entries": ["", ""]})
        assert held("lab") == 20
    assert "may cost 10 units, but project lab has 5" in call(
        "Computation/AddTasks", {"jobId": job, "firstTask": 3, "entries": [""]}, expect=1)
    assert job_info(job)["taskCount"] == "2"


def test_each_failed_attempt_and_each_retry_is_charged_once(members):
    ada, _ = members
    open_account("lab", 70)
    job = ada.submit("--retries", 2, "--time-limit", "10ms", "--", *ENDLESS)
    assert charged(wait_until_ended(job)) == 30
    ada.run("job", "retry", job)
    assert charged(wait_until_ended(job)) == 60
    ada.use(5)
    assert "may not over-run" in ada.run("job", "retry", job, expect=1).stderr
    assert job_info(job)["failedCount"] == "1"
    ada.run("job", "forget", job)
    (usage,) = listing("usage")["rows"]
    assert (usage["jobs"], usage["tasks"], usage["heldCpuMs"]) == ("2", "3", "65")
    assert charged(usage) == 65 and balances("lab") == {"shared": 5}


def test_cancelling_pays_for_the_time_so_far(members):
    ada, _ = members
    open_account("lab", PLENTY)
    job = ada.submit("--", *ENDLESS)
    wait_until_running(job)
    seen = time.monotonic()
    assert held("lab") > 0
    least_ms = int(1000 * (time.monotonic() - seen))
    ada.run("job", "cancel", job)
    assert charged(job_info(job)) >= least_ms > 0
    assert held("lab") == 0


def test_tasks_that_max_fails_cuts_short_are_charged(members):
    ada, _ = members
    open_account("lab", PLENTY)
    job = wait_until_ended(ada.submit("--array", "1-2", "--max-fails", 0, "--shell",
                                      "test {} = 2 || sleep 600; sleep 0.1; exit 1"))
    assert job["finishedCount"] == "1"
    assert charged(job) > int(job["totalWallMs"])


def test_an_attempt_lost_with_its_node_is_free(cluster, members):
    ada, _ = members
    open_account("lab", PLENTY)
    hydractl("settings", "--lease", "100ms")
    job = ada.submit("--shell", 'test "$HYDRA_ATTEMPT" != 1 || sleep 600')
    node = wait_until_running(job)["node"]
    cluster.kill(node)
    ended = wait_until_ended(job)
    assert ended["state"] == "SUCCEEDED" and ended["nodes"] != node
    assert charged(ended) == int(ended["totalWallMs"])


def test_a_job_is_stopped_when_its_units_run_out(members):
    ada, _ = members
    open_account("lab", 200)
    job = wait_until_ended(ada.submit("--", *ENDLESS))
    assert job["state"] == "FAILED" and "project lab ran out of units" in job["notice"]
    assert charged(job) == 200
    assert balances("lab") == {"shared": 0} and held("lab") == 0


def test_a_hold_grows_while_there_are_units(members):
    ada, _ = members
    open_account("lab", 100)
    hydractl("drain", "-a")
    job = ada.submit("--", *ENDLESS)
    assert 0 < held("lab") < 100
    hydractl("account", "deposit", "lab", PLENTY)
    hydractl("resume", "-a")
    wait_for(lambda: held("lab") > 60_000, "a larger hold")
    assert job_info(job)["state"] == "ACTIVE"


def test_a_job_with_no_account_is_counted_but_not_charged(cluster, members):
    ada, _ = members
    loner = Member(cluster, "cy")
    assert charged(ada.use(10)) == charged(loner.use(20)) == 0
    rows = listing("usage")["rows"]
    assert [(row["user"], row["project"], row["heldCpuMs"]) for row in rows] == [
        ("cy", "", "20"), ("ada", "lab", "10")]
    assert export("ledger") == []
    hydractl("site", "--require-project", "yes")
    assert "needs a project" in loner.run("submit", "--", "true", expect=1).stderr
    assert "needs a project" in loner.run("job", "retry", expect=1).stderr
    ada.submit("--", "true")


def test_members_see_their_own_part_and_owners_all(cluster):
    ada, bo, owner, outsider = (Member(cluster, name) for name in ("ada", "bo", "grace", "cy"))
    add_project("lab", ada, bo, owner="grace")
    shares = ("account", "set", "lab", "--shared", 50, "--share", "ada=50", "--share", "bo=50")
    assert "has no account" in owner.run(*shares, expect=1).stderr
    open_account("lab", 100)
    owner.run(*shares)
    for member, words in (ada, shares), (owner, ("account", "set", "lab", "--overrun", "yes")):
        assert "only an administrator" in member.run(*words, expect=1).stderr
    ada.use(5)
    bo.use(5)
    for member, seen in (ada, {"ada"}), (owner, {"ada", "bo"}), (outsider, set()):
        assert {each["user"] for found in member.listing("account", "list")["accounts"]
                for each in found["members"]} == seen
        assert {each["user"] for each in member.listing("account", "ledger")["entries"]} == (
            seen and seen | {""})
        assert {each["user"] for each in member.listing("usage")["rows"]} == seen
        assert {each["user"] for each in member.listing("job", "list")["jobs"]} == seen
        assert len(member.run("export", "jobs").stdout.splitlines()) == 1 + len(seen)
    assert ada.listing("job", "list", "--user", "bo")["jobs"] == []
    assert len(ada.listing("job", "list", "--project", "lab")["jobs"]) == 1
    assert len(owner.listing("job", "list", "--user", "bo")["jobs"]) == 1
    assert "no project lab" in outsider.run("account", "ledger", "lab", expect=1).stderr


def test_bad_terms_and_repeated_deposits_change_nothing(cluster, members):
    Member(cluster, "cy")
    open_account("lab", 10)
    before = account("lab")
    for words, status, message in [
            (("account", "set", "lab", "--shared", 40, "--overrun", "yes"), 1, "add up to 100"),
            (("account", "set", "lab", "--share", "ada=60"), 1, "add up to 60"),
            (("account", "set", "lab", "--share", "ada=50", "--share", "ada=50"), 1, "two shares"),
            (("account", "set", "lab", "--share", "cy=100"), 1, "no member"),
            (("account", "set", "lab", "--share", "ada"), 2, "ada=75"),
            (("account", "set", "lab", "--cost", "gold"), 1, "no cost structure gold"),
            (("account", "deposit", "lab", 0), 1, "above 0"),
            (("account", "deposit", "lab", 10**9 + 1), 1, "at most 10^9"),
            (("account", "deposit", "lab", "1e3"), 2, "not a number of units"),
            (("cost", "remove", "lab"), 1, "project lab uses"),
            (("cost", "set", "gold", "--rate", 10**10), 1, "a rate is from")]:
        assert message in hydractl(*words, expect=status).stderr
    assert account("lab") == before
    for _ in range(2):
        call("Accounting/Deposit", {"requestId": "once", "project": "lab", "microunits": UNIT})
    assert balances("lab") == {"shared": 11}
    hydractl("account", "set", "lab", "--cost", "")
    hydractl("cost", "remove", "lab")
    assert listing("cost", "list")["costs"] == []


def test_the_database_refuses_to_change_the_ledger(cluster, members):
    open_account("lab", 10)
    with closing(sqlite3.connect(cluster.home / "manager/state.db")) as database:
        for statement in ("UPDATE ledger SET microunits = 1", "DELETE FROM ledger",
                          "REPLACE INTO ledger SELECT * FROM ledger"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(statement)


def test_percentages_are_taken_as_they_are_shown(cluster):
    add_project("optics", Member(cluster, "ada"), Member(cluster, "bo"))
    open_account("optics", 100, "--shared", "40%", "--share", "ada=75%,bo=25")
    for flag, wrong in [("--shared", "101%"), ("--shared", "0.4"), ("--share", "=100")]:
        assert f'not "{wrong}"' in hydractl("account", "set", "optics", flag, wrong,
                                            expect=2).stderr
    assert balances("optics") == {"shared": 40, "ada": 45, "bo": 15}


def test_a_mistaken_deposit_can_be_withdrawn(members):
    ada, _ = members
    open_account("lab", 1000, "--shared", 40, "--share", "ada=75", "--share", "bo=25")
    hydractl("account", "withdraw", "lab", 900)
    assert balances("lab") == {"shared": 40, "ada": 45, "bo": 15}
    ada.use(50)
    assert "less than that" in hydractl("account", "withdraw", "lab", 51, expect=1).stderr
    hydractl("account", "withdraw", "lab", 40)
    assert balances("lab") == {"shared": 1, "ada": 0, "bo": 9}


def test_a_displaced_attempt_is_free_unless_its_own_user_displaced_it(members):
    open_account("lab", PLENTY)
    ada, bo = members
    for reserver, is_charged in [(bo, False), (ada, True)]:
        hydractl("drain", "node[2-3]")
        job = ada.run("submit", "--", "sleep", "600").stdout.strip()
        wait_until_running(job)
        made = reserver.run("reserve", "--cpus", 1, "--duration", "1h").stdout.strip()
        reserver.run("submit", "--wait", "--reservation", made, "--time-limit", "1m", "--", "true")
        hydractl("job", "cancel", job)
        assert (charged(wait_until_ended(job)) > 0) == is_charged
        hydractl("reservation", "cancel", made)
