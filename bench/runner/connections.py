"""Servers with many connections: what idle ones cost, and what a second worker adds."""

import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from .echo import DEEP, HYDRA, SMALL_BYTES, Bench, port_of
from .processes import DEADLINE_SECONDS, Daemon, Failure, allow_open_files
from .sampling import Figures, Trial, take_turns
from .table import Row

IDLE_COUNT = 10_000
MOST_IDLE_BYTES = 2048
LEAST_RATE_KEPT = 0.9
BUSY_COUNTS = [30, 1_000, 10_000]
BUSY_LENGTH_FACTOR = 10  # so that each of the most connections makes several calls
SPARE_FILES = 100

# From docs/protocol.md. The frame's header is its length, type, flags and id.
PREFACE = b"\x89HYDRA\x00\x01"
FRAME_HEADER = struct.Struct(">IBBQ")
SETTINGS = 1
GREETING = PREFACE + FRAME_HEADER.pack(FRAME_HEADER.size - 4, SETTINGS, 0, 0)
GREETING_AT_ONCE = 100
RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # so that no port is left in TIME_WAIT


def _await_greeting(connection: socket.socket) -> None:
    with connection.makefile("rb") as reader:
        answer = reader.read(len(GREETING))
    if (len(answer) < len(GREETING) or not answer.startswith(PREFACE)
            or FRAME_HEADER.unpack_from(answer, len(PREFACE))[1] != SETTINGS):
        raise Failure(f"the server answered a greeting with {answer!r}")


@contextmanager
def _idle_connections(server: Daemon) -> Iterator[None]:
    address = ("127.0.0.1", port_of(server))
    with ExitStack() as opened:
        for _ in range(IDLE_COUNT // GREETING_AT_ONCE):
            batch = [opened.enter_context(socket.create_connection(address, DEADLINE_SECONDS))
                     for _ in range(GREETING_AT_ONCE)]
            for connection in batch:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                connection.sendall(GREETING)
            for connection in batch:
                _await_greeting(connection)
        yield
        if server.open_files() < IDLE_COUNT:
            raise Failure("the server dropped idle connections, which answer no pings: "
                          "use fewer --seconds")


def _rate(bench: Bench, server: Daemon) -> Figures:
    return bench.client(HYDRA, server, SMALL_BYTES, DEEP)


@contextmanager
def _alone(bench: Bench) -> Iterator[Trial]:
    with bench.server(HYDRA) as server:
        yield partial(_rate, bench, server)


@contextmanager
def _among_idle(bench: Bench) -> Iterator[Trial]:
    with bench.server(HYDRA) as server:
        before = server.memory_bytes("VmRSS")
        with _idle_connections(server):
            each = (server.memory_bytes("VmRSS") - before) / IDLE_COUNT
            yield lambda: {"B": each, **_rate(bench, server)}


def idle(bench: Bench) -> Iterator[Row]:
    allow_open_files(IDLE_COUNT + SPARE_FILES)
    crowded, alone = take_turns(bench.plan, partial(_among_idle, bench), partial(_alone, bench))
    yield Row(f"Memory for each of {IDLE_COUNT:,} idle connections", bench.cores, "B",
              crowded.median("B"), under=MOST_IDLE_BYTES)
    yield Row(f"32 B, 128 in flight, beside {IDLE_COUNT:,} idle", bench.cores, "calls/s",
              crowded.median("calls/s"), crowded.against("Hydra alone", alone, "calls/s"),
              LEAST_RATE_KEPT)


@contextmanager
def _busy(bench: Bench, worker_count: int, connection_count: int) -> Iterator[Trial]:
    with bench.server(HYDRA, ["--workers", worker_count]) as server:
        yield partial(bench.client, HYDRA, server, SMALL_BYTES, 1,
                      ["--connections", connection_count])


def workers(bench: Bench) -> Iterator[Row]:
    """The server may use the client's core too, or its second worker would have none."""
    allow_open_files(max(BUSY_COUNTS) + SPARE_FILES)
    shared = replace(bench.longer(BUSY_LENGTH_FACTOR),
                     server_cores=[*bench.server_cores, *bench.client_cores])
    for count in BUSY_COUNTS:
        two, one = take_turns(shared.plan, partial(_busy, shared, 2, count),
                              partial(_busy, shared, 1, count))
        yield Row(f"2 workers, {count:,} connections, 1 in flight on each", bench.cores, "calls/s",
                  two.median("calls/s"), two.against("1 worker", one, "calls/s"))
