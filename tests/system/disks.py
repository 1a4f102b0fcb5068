"""A cluster whose disk a test can fill."""

import os
from pathlib import Path

import pytest

from clusters import HYDRACTL, Cluster
from hosts import Namespaces
from support import program

MIB = 1024 * 1024


class SmallDisk:
    """A cluster of one node, with one of its state directories on a file system of 16 MiB."""

    def __init__(self, name):
        self.cluster = Cluster()
        directory = self.cluster.home / name
        directory.mkdir(parents=True)
        self._mounts = Namespaces("--mount")
        self._mounts.run(["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", directory])
        self.directory = Path(f"/proc/{self._mounts.pid}/root{directory}")
        self.up()
        if name == "manager":
            os.environ["HYDRA_TOKEN"] = (self.directory / "admin.token").read_text().strip()

    def up(self):
        self._mounts.run([program(HYDRACTL), "up", "--nodes", "1", "--cpus", "2"])

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            (self.directory / "filler").write_bytes(bytes(17 * MIB))

    def make_room(self):
        (self.directory / "filler").unlink()

    def close(self):
        os.environ.pop("HYDRA_TOKEN", None)
        self._mounts.run([program(HYDRACTL), "down"])
        self._mounts.close()
