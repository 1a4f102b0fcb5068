"""How the measurements run the echo programs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from .processes import Command, Daemon, daemon, pinned, run
from .sampling import Figures, Plan

LISTENING = "listening on "
SMALL_BYTES = 32
DEEP = 128  # calls in flight


@dataclass(frozen=True)
class Program:
    name: str
    path: str


HYDRA = Program("Hydra", "bench/rpc_echo")
GRPC = Program("gRPC", "bench/grpc_echo")
FLOOR = Program("bare echo", "bench/bare_echo")


def port_of(server: Daemon) -> int:
    return int(server.announcement.rpartition(":")[2])


def read_figures(output: str) -> Figures:
    """A client prints a number and its unit on each line."""
    return {unit: float(number)
            for number, unit in (line.split(" ", 1) for line in output.splitlines())}


@dataclass(frozen=True)
class Bench:
    """The settings of a measurement."""

    programs: Path
    scratch: Path
    plan: Plan
    server_cores: Sequence[int]
    client_cores: Sequence[int]

    @property
    def cores(self) -> int:
        return len({*self.server_cores, *self.client_cores})

    def longer(self, factor: int) -> "Bench":
        return replace(self, plan=self.plan.longer(factor))

    def server_command(self, program: Program, flags: Command = ()) -> Command:
        return pinned(self.server_cores, [self.programs / program.path, "server", 0, *flags])

    def client_command(self, program: Program, server: Daemon, size_bytes: int, depth: int,
                       flags: Command = ()) -> Command:
        return pinned(self.client_cores, [self.programs / program.path, "client", port_of(server),
                                          size_bytes, depth, self.plan.seconds, *flags])

    def server(self, program: Program, flags: Command = ()) -> AbstractContextManager[Daemon]:
        return daemon(self.server_command(program, flags), LISTENING)

    def client(self, program: Program, server: Daemon, size_bytes: int, depth: int,
               flags: Command = ()) -> Figures:
        return read_figures(run(self.client_command(program, server, size_bytes, depth, flags)))
