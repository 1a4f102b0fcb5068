"""Two network namespaces joined by a link of limited speed, which reaches nothing else."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .processes import Command, daemon, run

# A shorter queue would hold latency down by itself, whatever the programs did.
QUEUE = "burst 128kb latency 50ms"
HOLD_NAMESPACE = ["sh", "-c", "echo ready; exec sleep infinity"]
IS_ROOT = os.geteuid() == 0


@dataclass(frozen=True)
class Host:
    holder_pid: int
    address: str

    def inside(self, command: Command) -> Command:
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return ["nsenter", f"--target={self.holder_pid}", *user, "--net", *command]

    def configure(self, line: str) -> None:
        run(self.inside(line.split()))


@contextmanager
def shaped_link(megabits: int) -> Iterator[tuple[Host, Host]]:
    """The hosts at its ends. Without root they are made inside a user namespace."""
    user = [] if IS_ROOT else ["--map-root-user"]
    with daemon(["unshare", *user, "--net", *HOLD_NAMESPACE], "ready") as first:
        near = Host(first.pid, "10.78.0.1")
        with daemon(near.inside(["unshare", "--net", *HOLD_NAMESPACE]), "ready") as second:
            far = Host(second.pid, "10.78.0.2")
            near.configure(f"ip link add eth0 type veth peer name eth0 netns {second.pid}")
            for host in near, far:
                host.configure(f"ip address add {host.address}/24 dev eth0")
                host.configure(f"tc qdisc add dev eth0 root tbf rate {megabits}mbit {QUEUE}")
                host.configure("ip link set eth0 up")
            yield near, far
