"""Real Grid Engine and HTCondor. Only tools/test-batch-systems runs this file."""

import pytest

from batch_sites import USER_ID
from condor import Condor
from driver_checks import *  # noqa: F401, F403
from driver_checks import assert_nothing_is_left, drive, listed
from grid_engine import GridEngine
from pool_scenarios import run_tasks_through_a_cancelled_allocation
from support import wait_for


@pytest.fixture(scope="module", params=[GridEngine, Condor], ids=["sge", "condor"])
def site(request):
    with request.param() as started:
        yield started


@pytest.mark.parametrize("system", [GridEngine, Condor], ids=["sge", "condor"])
def test_a_cancelled_allocation_loses_none_of_500_tasks(system):
    with system() as site:
        site.start_manager()
        run_tasks_through_a_cancelled_allocation(site)


def test_a_job_is_warned_and_ended_at_its_time_limit(site):
    report = site.make_directory("overrun", USER_ID) / "report"
    drive(site, "submit", "hydra-overrun", seconds=5,
          script=f"trap 'touch {report}; exit' TERM; sleep 1000 & wait")
    wait_for(report.exists, "SIGTERM")
    assert_nothing_is_left(site)


def test_grid_engine_says_why_a_job_is_in_error():
    with GridEngine() as site:
        job = drive(site, "submit", "hydra-lost", extra=["-wd", "/nonesuch"])
        wait_for(lambda: "can't chdir to /nonesuch" in listed(site)["hydra-lost"][2], "the error")
        assert listed(site)["hydra-lost"][1] == "stuck"
        drive(site, "cancel", job)

        job = drive(site, "submit", "hydra-homeless", extra=["-h"])
        (site.user_home / ".hydra-job-hydra-homeless").unlink()
        site.run(["qrls", job])
        wait_for(lambda: "exit" in listed(site)["hydra-homeless"][2], "the script to be missed")
        drive(site, "cancel", job)
        assert_nothing_is_left(site)


def test_condor_does_not_start_an_evicted_job_again():
    with Condor() as site:
        starts = site.make_directory("starts", USER_ID) / "starts"
        job = drive(site, "submit", "hydra-evicted", script=f"echo >>{starts}; exec sleep 1000")
        wait_for(starts.exists, "the job to start")
        wait_for(lambda: "JobCurrentStartExecutingDate" in site.describe(job), "its start")
        site.run(["condor_vacate_job", job])
        assert_nothing_is_left(site)
        assert starts.read_text() == "\n"
