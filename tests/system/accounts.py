"""Users who share a project, for the tests of accounting."""

import csv
import io

from clusters import hydractl, listing
from support import wait_for

UNIT = 1_000_000
# At this rate a unit buys one millisecond, so a task that times out has an exact price.
RATE = 3_600_000
ENDLESS = ("sleep", "600")


class Member:
    """Runs hydractl as one user."""

    def __init__(self, cluster, name):
        file = cluster.home.parent / f"{name}.token"
        file.write_text(listing("token", "--role", "user", "--name", name)["token"])
        self.name = name
        self.flags = ("--token-file", file)

    def run(self, *words, **options):
        return hydractl(*self.flags, *words, **options)

    def listing(self, *words):
        return listing(*self.flags, *words)

    def submit(self, *words):
        return self.run("submit", *words).stdout.strip()

    def use(self, units):
        return wait_until_ended(self.submit("--time-limit", f"{units}ms", "--", *ENDLESS))


def add_project(name, *members, owner="admin", overrun_factor=2):
    hydractl("project", "add", name, "--owner", owner,
             *(word for member in members for word in ("--add", member.name)))
    hydractl("cost", "set", name, "--rate", RATE, "--overrun-rate", overrun_factor * RATE)


def open_account(project, units, *terms):
    hydractl("account", "set", project, "--cost", project, *terms)
    hydractl("account", "deposit", project, units)


def job_info(job):
    return listing("job", "info", job)


def wait_until_ended(job):
    hydractl("job", "wait", job, expect=None)
    return job_info(job)


def wait_until_running(job):
    return wait_for(lambda: job_info(job)["running"], f"job {job} to run")[0]


def units(microunits):
    return int(microunits) / UNIT


def charged(job):
    return units(job["chargedMicrounits"])


def account(project):
    return listing("account", "list", project)["accounts"][0]


def balances(project):
    found = account(project)
    return {"shared": units(found["sharedMicrounits"]),
            **{each["user"]: units(each["balanceMicrounits"]) for each in found["members"]}}


def held(project):
    return units(account(project)["heldMicrounits"])


def export(*words):
    return list(csv.DictReader(io.StringIO(hydractl("export", *words).stdout)))
