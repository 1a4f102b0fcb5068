"""Slurm's driver, against real Slurm."""

import pytest

from driver_checks import *  # noqa: F401, F403
from driver_checks import assert_nothing_is_left, drive, listed
from slurm import Slurm
from support import wait_for


@pytest.fixture(scope="module")
def site():
    with Slurm() as started:
        yield started


def test_idle_cpus_are_those_of_the_named_partition(site):
    wait_for(lambda: drive(site, "idle") == "4", "every CPU to be idle")
    for extra, cpus in [(["-p", "small"], "2"), (["-psmall"], "2"), (["--partition=closed"], "0"),
                        (["--partition", "small,main"], "4")]:
        assert drive(site, "idle", extra=extra) == cpus


def test_a_job_that_can_never_start_is_stuck(site):
    job = drive(site, "submit", "hydra-too-long", seconds=3600, extra=["--partition=small"])
    wait_for(lambda: listed(site)["hydra-too-long"][1] == "stuck", "Slurm to see the limit")
    assert listed(site)["hydra-too-long"][2].startswith("Partition")
    drive(site, "cancel", job)
    assert_nothing_is_left(site)
