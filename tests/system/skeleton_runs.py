"""Skeleton runs, through the client and worker in programs/skeleton_probe.c."""

import os

from clusters import listing
from support import program, wait_for

PROBE = "tests/system/programs/skeleton_probe"


def client(*options, worker=("1",), command=None):
    command = command or [program(PROBE), "worker", *worker]
    return [program(PROBE), "client", *options, "--", *command]


def lines(items):
    return "".join(f"{item}\n" for item in items)


def numbered(items, suffix="/1"):
    return [f"{index} {item}{suffix}" for index, item in enumerate(items)]


def last_job():
    return listing("job", "list")["jobs"][0]


def wait_for_job(state):
    wait_for(lambda: last_job()["state"] != "ACTIVE", "the job to end")
    assert last_job()["state"] == state


class Gate:
    """Holds each worker that gets its item, until it is opened."""

    def __init__(self, directory):
        directory.mkdir()
        self.directory = directory
        self.item = f"hold {directory}"

    def wait_for(self, count):
        """Returns the node and process id of each worker that has come."""
        wait_for(lambda: len(os.listdir(self.directory)) >= count, f"{count} workers at the gate")
        return [(name.split("-")[0], int(name.split("-")[1]))
                for name in sorted(os.listdir(self.directory))]

    def open(self):
        (self.directory / "open").touch()
