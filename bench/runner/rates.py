"""Calls and streamed messages per second over one connection, beside a peer."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .echo import DEEP, FLOOR, GRPC, HYDRA, SMALL_BYTES, Bench, Program, port_of
from .processes import DEADLINE_SECONDS, Command, Daemon, Failure, run
from .sampling import Trial, take_turns
from .table import Row

# OpenSSL's first choice. Neither library has a setting for TLS 1.3's ciphers, so it is checked.
CIPHER = ("TLS_AES_256_GCM_SHA384", "TLSv1.3", 256)


def _certificate(bench: Bench) -> Path:
    pem = bench.scratch / "tls.pem"
    if not pem.exists():
        run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-days", 1, "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1",
             "-keyout", pem, "-out", pem])
    return pem


def _check_cipher(program: Program, server: Daemon, pem: Path) -> None:
    context = ssl.create_default_context(cafile=pem)
    context.set_alpn_protocols(["h2"])
    with socket.create_connection(("127.0.0.1", port_of(server)), DEADLINE_SECONDS) as plain:
        with context.wrap_socket(plain, server_hostname="127.0.0.1") as secured:
            if secured.cipher() != CIPHER:
                raise Failure(f"{program.name} chose {secured.cipher()}, not {CIPHER} "
                              "(does openssl.cnf set the ciphers?)")


@dataclass(frozen=True)
class Shape:
    """A load, with the peers to compare and the least ratio wanted to each."""

    measure: str
    size_bytes: int
    depth: int
    targets: dict[Program, float | None]
    client_flags: Command = ()
    uses_tls: bool = False
    length_factor: int = 1

    @contextmanager
    def _serving(self, bench: Bench, program: Program) -> Iterator[Trial]:
        tls = ["--tls", _certificate(bench)] if self.uses_tls else []
        with bench.server(program, tls) as server:
            if self.uses_tls:
                _check_cipher(program, server, _certificate(bench))
            yield partial(bench.client, program, server, self.size_bytes, self.depth,
                          [*tls, *self.client_flags])

    def __call__(self, bench: Bench) -> Iterator[Row]:
        bench = bench.longer(self.length_factor)
        hydra, *peers = take_turns(bench.plan, *(partial(self._serving, bench, program)
                                                 for program in [HYDRA, *self.targets]))
        unit, = hydra.by_unit
        for (program, least_ratio), peer in zip(self.targets.items(), peers):
            yield Row(self.measure, bench.cores, unit, hydra.median(unit),
                      hydra.against(program.name, peer, unit), least_ratio)


SHAPES = {
    "small": Shape("32 B, 1 in flight", SMALL_BYTES, 1, {FLOOR: 0.9, GRPC: None}),
    "medium": Shape("1 KiB, 1 in flight", 1024, 1, {FLOOR: 0.9}),
    "deep": Shape("32 B, 128 in flight", SMALL_BYTES, DEEP, {GRPC: 15}),
    "tls": Shape("32 B, 128 in flight, TLS", SMALL_BYTES, DEEP, {GRPC: 12}, uses_tls=True),
    "large": Shape("1 MiB, 1 in flight", 1024 * 1024, 1, {GRPC: 3, FLOOR: None}, length_factor=2),
    "nested": Shape("50 nested fields, 128 in flight", 0, DEEP, {GRPC: 5}, ["--nested"]),
    "stream": Shape("A stream of 32 B messages", SMALL_BYTES, 1, {GRPC: None}, ["--stream"]),
}
