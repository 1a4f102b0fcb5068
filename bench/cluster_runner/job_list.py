"""The job list, with a long history, for each kind of caller."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing

from ..runner.processes import Command, Failure, run
from ..runner.sampling import Figures, Trial
from ..runner.table import Row
from .cluster import Bench, Home, cluster

JOBS = 100_000
FEW_JOBS = 10
PAGE = 100
TARGET_MS = 100


def _add_history(home: Home, count: int) -> None:
    """Copies the one real job. The oldest copies are ada's, and the others bo's in two projects."""
    with closing(sqlite3.connect(home.directory / "manager/state.db")) as database, database:
        users = dict(database.execute("SELECT name, id FROM users"))
        projects = [project for project, in database.execute("SELECT id FROM projects")]
        kept = ", ".join(column[1] for column in database.execute("PRAGMA table_info(jobs)")
                         if column[1] not in ("id", "owner", "project", "request_id"))
        database.executemany(
            f"INSERT INTO jobs (owner, project, {kept}) SELECT ?, ?, {kept} FROM jobs WHERE id = 1",
            ((users["ada" if number < FEW_JOBS else "bo"], projects[number % len(projects)])
             for number in range(count)))


def _log_in(home: Home, user: str) -> Command:
    file = home.directory / f"{user}.token"
    file.write_text(run(home.hydractl("token", "--role", "user", "--name", user)))
    return home.hydractl("--token-file", file, "job", "list", "--json")


def _listing(command: Command, expected: int) -> Trial:
    def trial() -> Figures:
        start = time.monotonic()
        printed = run(command)
        took_ms = 1000 * (time.monotonic() - start)
        found = len(json.loads(printed)["jobs"])
        if found != expected:
            raise Failure(f"the list had {found} jobs, and not {expected}")
        return {"ms": took_ms}

    return trial


def long_history(bench: Bench) -> Iterator[Row]:
    count = max(bench.scaled(JOBS), PAGE)
    with cluster(bench) as started:
        home = started.home
        as_administrator = home.hydractl("job", "list", "--json")
        as_user, _, as_owner = (_log_in(home, user) for user in ("ada", "bo", "grace"))
        for project in "vision", "genomes":
            run(home.hydractl("project", "add", project, "--owner", "grace", "--add", "ada,bo"))
        run(home.hydractl("submit", "--wait", "--", "/bin/true"))
        _add_history(home, count)
        trials = {
            "an administrator": _listing(as_administrator, PAGE),
            f"a user with the oldest {FEW_JOBS}": _listing(as_user, FEW_JOBS),
            "their projects' owner": _listing(as_owner, PAGE),
            "that owner, in a state that none has": _listing([*as_owner, "--state", "failed"], 0),
        }
        samples = bench.sample(*trials.values())
    for caller, found in zip(trials, samples):
        yield Row(f"`job list` of {count:,} jobs, for {caller}", bench.cores, "ms",
                  found.median("ms"), under=TARGET_MS)
