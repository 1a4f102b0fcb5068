"""What a gRPC call costs each server, under one client that is neither's own."""

import re
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from .echo import DEEP, GRPC, HYDRA, SMALL_BYTES, Bench, Program, port_of
from .processes import Command, Daemon, Failure, pinned, run
from .sampling import Figures, Trial, take_turns
from .table import Row

UNIT = "calls/CPU-s"
LEAST_RATIO = 4
WARM_UP_CALLS = 5000
LENGTH_FACTOR = 2  # a run's CPU time includes accepting its connection
PAYLOAD = b"0123456789abcdef" * (SMALL_BYTES // 16)
MESSAGE = bytes([0x0A, len(PAYLOAD)]) + PAYLOAD  # a bench.Payload
BODY = struct.pack(">?I", False, len(MESSAGE)) + MESSAGE


def _request(bench: Bench, server: Daemon) -> Command:
    """Arguments that nghttp and h2load both take."""
    body = bench.scratch / "request"
    body.write_bytes(BODY)
    return ["--data", body, "--header", "content-type: application/grpc", "--header",
            "te: trailers", f"http://127.0.0.1:{port_of(server)}/bench.Echo/Echo"]


def _check_one_call(request: Command) -> None:
    frames = run(["nghttp", "--verbose", *request])
    if "grpc-status: 0\n" not in frames or PAYLOAD.decode() not in frames:
        raise Failure(f"a gRPC call was not echoed:\n{frames}")


def _load(bench: Bench, request: Command, calls: int) -> None:
    """h2load sees no gRPC status, but a failed call has no reply, so the bytes must add up."""
    report = run(pinned(bench.client_cores, ["h2load", "--requests", calls,
                                             "--max-concurrent-streams", DEEP, *request]))
    counts = re.search(r" (\d+) succeeded,.* \((\d+)\) data", report, re.DOTALL)
    if not counts or (int(counts[1]), int(counts[2])) != (calls, calls * len(BODY)):
        raise Failure(f"not all of h2load's {calls} calls were echoed:\n{report}")


def _trial(bench: Bench, server: Daemon, request: Command, calls: int) -> Figures:
    cpu_before = server.cpu_seconds()
    _load(bench, request, calls)
    return {UNIT: calls / (server.cpu_seconds() - cpu_before)}


@contextmanager
def _serving(bench: Bench, program: Program) -> Iterator[Trial]:
    with bench.server(program) as server:
        request = _request(bench, server)
        _check_one_call(request)
        started = time.monotonic()
        _load(bench, request, WARM_UP_CALLS)
        rate = WARM_UP_CALLS / (time.monotonic() - started)
        yield partial(_trial, bench, server, request, max(DEEP, round(rate * bench.plan.seconds)))


def server_cost(bench: Bench) -> Iterator[Row]:
    bench = bench.longer(LENGTH_FACTOR)
    hydra, grpc = take_turns(bench.plan, partial(_serving, bench, HYDRA),
                             partial(_serving, bench, GRPC))
    yield Row("gRPC protocol under h2load", bench.cores, UNIT, hydra.median(UNIT),
              hydra.against(GRPC.name, grpc, UNIT), LEAST_RATIO)
