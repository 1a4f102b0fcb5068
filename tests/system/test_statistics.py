"""Jobs' statistics, the list's filters, and CSV."""

import sqlite3
import time
from contextlib import closing

from accounts import add_project, export, job_info
from clusters import hydractl, listing

MIB = 1024 * 1024


def listed(*flags):
    return [int(job["id"]) for job in listing("job", "list", *flags)["jobs"]]


def test_a_job_shows_where_it_ran_and_what_it_used(cluster):
    hydractl("submit", "--wait", "--nodes", "node2", "--array", "1-2", "--", "/usr/bin/python3",
             "-c", "import time\ndata = b'x' * (32 << 20)\nwhile time.process_time() < 0.05: pass")
    job = job_info("last")
    assert (job["user"], job["cpus"], job["nodes"]) == ("admin", 1, "node2")
    assert int(job["totalCpuMs"]) >= 80 and int(job["peakMemoryBytes"]) >= 32 * MIB
    text = hydractl("job", "info").stdout
    assert all(label in text for label in ("User", "CPUs", "node2", "CPU time", "Memory"))
    (row,) = export("jobs")
    assert (row["state"], row["nodes"], row["tasks"]) == ("SUCCEEDED", "node2", "2")
    assert round(float(row["wall_seconds"]) * 1000) == int(job["totalWallMs"])
    (usage,) = listing("usage", "--from", "-1d")["rows"]
    assert (usage["heldCpuMs"], usage["usedCpuMs"]) == (job["totalWallMs"], job["totalCpuMs"])
    assert listing("usage", "--until", "-1d")["rows"] == []
    assert export("jobs", "--from", "+1d") == []


def test_a_period_with_no_date_is_in_today(cluster, monkeypatch):
    monkeypatch.setenv("TZ", f"NOON{time.gmtime().tm_hour - 12:+}")
    hydractl("submit", "--wait", "--", "true")
    assert len(listing("usage", "--from", "09:00", "--until", "17:00")["rows"]) == 1
    assert export("jobs", "--until", "09:00") == []
    assert "-7d" in hydractl("usage", "--from", "7d", expect=2).stderr


def test_the_list_filters_by_state_and_name(cluster):
    hydractl("submit", "--wait", "--", "true")
    hydractl("submit", "--wait", "--", "false", expect=1)
    hydractl("submit", "--", "sleep", "600")
    hydractl("job", "cancel")
    hydractl("submit", "--", "sleep", "600")
    for job, state in enumerate(["succeeded", "failed", "cancelled", "active"], 1):
        assert listed("--state", state) == [job]
    assert listed("--user", "admin", "--before", 3) == [2, 1]
    assert "no user ada" in hydractl("job", "list", "--user", "ada", expect=1).stderr
    assert "--state needs" in hydractl("job", "list", "--state", "done", expect=2).stderr


def test_no_exported_text_is_a_formula(cluster):
    add_project("lab")
    hydractl("account", "deposit", "lab", 1, "--note", '@SUM(A1),"x"\n-2')
    hydractl("submit", "--name", "=1+1", "--", "true")
    assert export("jobs")[0]["name"] == "'=1+1"
    assert export("ledger")[0]["note"] == "'@SUM(A1),\"x\"\n'-2"


def test_a_long_export_has_every_job_once(cluster):
    count = 20_000
    with closing(sqlite3.connect(cluster.home / "manager/state.db")) as database, database:
        database.executemany(
            "INSERT INTO jobs (owner, created_ms, ended_ms, sealed, task_count, released_through, "
            "summary) VALUES (1, 1, 2, 1, 0, 0, ?)", [("x" * 200,)] * count)
    assert [int(row["id"]) for row in export("jobs")] == list(range(count, 0, -1))
    assert listing("job", "list")["hasOlder"]
