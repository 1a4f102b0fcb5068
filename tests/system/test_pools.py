"""Borrowing nodes from real Slurm."""

from pool_scenarios import run_tasks_through_a_cancelled_allocation


def test_500_tasks_run_in_allocations_and_a_cancel_loses_none(slurm):
    run_tasks_through_a_cancelled_allocation(slurm)
