"""What every driver must do with its real batch system. A test file imports these, and has a
`site` fixture with two nodes of two CPUs."""

import secrets
import shutil
from pathlib import Path

from batch_sites import USER_ID
from support import program, wait_for

__all__ = [
    "test_a_dry_run_submits_nothing",
    "test_a_held_job_is_stuck_and_is_found_by_its_name",
    "test_a_job_learns_its_grant_keeps_its_secret_and_is_warned_of_its_end",
    "test_a_refusal_is_in_the_systems_words",
]

STRANGER = ["setpriv", f"--reuid={USER_ID + 10}", f"--regid={USER_ID + 10}", "--clear-groups"]

REPORTING_SCRIPT = """# {secret}
trap 'echo terminated >>{report}; exit' TERM
echo $granted_cpus $granted_memory_mib $granted_gpus $granted_seconds >>{report}
sleep 1000 & wait
"""


def drive(site, action, name="-", cpus=0, mib=0, seconds=0, extra=(), script="", expect=0):
    probe = site.files / "batch_probe"
    if not probe.exists():
        shutil.copy(program("tests/system/programs/batch_probe"), probe)
    result = site.run([probe, site.kind, action, name, str(cpus), str(mib), str(seconds), *extra],
                      input=script, expect=expect)
    return (result.stderr if expect else result.stdout).rstrip("\n")


def listed(site):
    """The id, state and reason of each job, by its name."""
    rows = [line.split("\t") for line in drive(site, "list").splitlines()]
    return {name: (job, state, reason) for job, name, state, reason in rows}


def assert_nothing_is_left(site):
    wait_for(lambda: not listed(site), "the driver to list no job")
    site.wait_until_empty()
    assert [*site.user_home.iterdir(), *site.scratch.iterdir()] == []


def command_lines():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield file.read_text(errors="replace")
        except OSError:
            pass  # the process has ended


def assert_secret_is_kept(site, job, secret):
    assert secret not in site.describe(job)
    assert not any(secret in line for line in command_lines())
    search = ["grep", "--recursive", "--files-with-matches", "--file=-", site.files]
    assert site.head.host.run([*STRANGER, *search], input=secret, expect=None).stdout == ""


def test_a_job_learns_its_grant_keeps_its_secret_and_is_warned_of_its_end(site):
    wait_for(lambda: drive(site, "idle") == "4", "every CPU to be idle")
    assert drive(site, "idle", cpus=3) == "0"
    secret = secrets.token_hex()
    report = site.make_directory("reports", USER_ID) / "report"
    job = drive(site, "submit", "hydra-with-a-rather-long-name", cpus=2, mib=512, seconds=4200,
                script=REPORTING_SCRIPT.format(secret=secret, report=report))

    grant = wait_for(lambda: report.exists() and report.read_text(), "the job to start").split()
    assert grant[:3] == ["2", "512", "0"]
    assert 3600 < int(grant[3]) <= 4200
    wait_for(lambda: listed(site) == {"hydra-with-a-rather-long-name": (job, "running", "")},
             "the job to be listed as running")
    wait_for(lambda: drive(site, "idle") == "2", "its CPUs to be busy")
    assert_secret_is_kept(site, job, secret)

    drive(site, "cancel", job)
    wait_for(lambda: "terminated" in report.read_text(), "SIGTERM")
    assert_nothing_is_left(site)


def test_a_held_job_is_stuck_and_is_found_by_its_name(site):
    secret = secrets.token_hex()
    job = drive(site, "submit", "hydra-held", extra=site.only_queues, script=f"# {secret}")
    wait_for(lambda: listed(site)["hydra-held"][:2] == (job, "queued"), "the job to queue")
    assert_secret_is_kept(site, job, secret)

    def is_stuck():
        if listed(site)["hydra-held"][1] == "queued":
            site.hold(job)
        return listed(site)["hydra-held"][1] == "stuck"

    wait_for(is_stuck, "the job to be held")
    assert any(word in listed(site)["hydra-held"][2].lower() for word in ["held", "hold"])
    drive(site, "cancel", job)
    assert_nothing_is_left(site)


def test_a_refusal_is_in_the_systems_words(site):
    for action in ["try", "submit"]:
        assert "nonesuch" in drive(site, action, "hydra-refused", extra=site.refused, expect=1)
    assert_nothing_is_left(site)


def test_a_dry_run_submits_nothing(site):
    drive(site, "try", "hydra-trial", cpus=2, mib=512, seconds=60, script="sleep 1000")
    assert site.jobs() == {}
    assert_nothing_is_left(site)
