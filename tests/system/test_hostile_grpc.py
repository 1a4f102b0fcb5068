"""gRPC clients that misbehave are cut off in bounded memory, while another client is served."""

import contextlib
import select
import subprocess
import zlib

import h2.connection
import h2.errors
import h2.events
import pytest
from hpack import Encoder
from hyperframe.frame import HeadersFrame, RstStreamFrame

from interop import MESSAGE_PREFIX, connect, serving
from processes import process_status
from support import DEADLINE_SECONDS, program

MIB = 1 << 20
RESOURCE_EXHAUSTED, INTERNAL = b"8", b"13"
RESET_BURST = 10000
SERVICE = "grpc.testing.TestService"

# The default max_message_bytes is 16 MiB. The rest is room for the allocator.
MOST_GROWTH_BYTES = 96 * MIB


def headers(method, *more):
    return [(":method", "POST"), (":scheme", "http"), (":path", f"/{SERVICE}/{method}"),
            (":authority", "localhost"), ("content-type", "application/grpc"), ("te", "trailers"),
            *more]


class Peer:
    """A bare HTTP/2 client."""

    def __init__(self, address):
        self.socket = connect(address)
        self.http = h2.connection.H2Connection()
        self.http.initiate_connection()
        self.events = []
        self.flush()
        self.wait_for(h2.events.SettingsAcknowledged)

    def flush(self):
        self.socket.sendall(self.http.data_to_send())

    def receive(self):
        data = self.socket.recv(MIB)
        assert data, f"the connection closed after {self.events[-3:]}"
        self.events += self.http.receive_data(data)

    def find(self, kind):
        return next((event for event in self.events if isinstance(event, kind)), None)

    def wait_for(self, kind):
        while not self.find(kind):
            self.receive()
        return self.find(kind)

    def send_body(self, stream, body):
        while body:
            size = min(self.http.local_flow_control_window(stream),
                       self.http.max_outbound_frame_size)
            if size == 0:
                self.receive()
                continue
            self.http.send_data(stream, body[:size], end_stream=size >= len(body))
            self.flush()
            body = body[size:]

    def wait_until_closed(self):
        with contextlib.suppress(ConnectionError):
            while self.socket.recv(MIB):
                pass


def peak_bytes(pid):
    return int(process_status(pid)["VmHWM"].split()[0]) * 1024


@pytest.fixture
def server():
    with serving("hydra", "--slow_input_timeout_ms=2000") as started:
        before = peak_bytes(started.pid)
        yield started
        assert peak_bytes(started.pid) - before < MOST_GROWTH_BYTES


@pytest.fixture
def bystander(server, spawn):
    """Has a gRPC stream open throughout, and gives a function that makes one exchange on it."""
    client = spawn([program("hydractl/hydractl"), "call", f"grpc://{server.address}",
                    f"{SERVICE}/FullDuplexCall"],
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def is_served():
        client.stdin.write(b'{"responseParameters": [{"size": 3}]}\n')
        return (select.select([client.stdout], [], [], DEADLINE_SECONDS)[0]
                and b"AAAA" in client.stdout.readline())

    assert is_served()
    yield is_served
    assert is_served()


@pytest.fixture
def peer(server, bystander):
    opened = Peer(server.address)
    with opened.socket:
        yield opened


def test_a_small_gzip_body_may_not_expand_past_the_limit(peer, bystander):
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    packed = b"".join(packer.compress(bytes(MIB)) for _ in range(200)) + packer.flush()
    assert len(packed) < MIB // 4
    peer.http.send_headers(1, headers("UnaryCall", ("grpc-encoding", "gzip")))
    peer.send_body(1, MESSAGE_PREFIX.pack(1, len(packed)) + packed)
    assert bystander()
    trailers = dict(peer.wait_for(h2.events.ResponseReceived).headers)
    assert trailers[b"grpc-status"] == RESOURCE_EXHAUSTED
    assert b"max_message_bytes" in trailers[b"grpc-message"]


@pytest.mark.parametrize("packed", [b"plain", zlib.compress(b"")[:-1], zlib.compress(b"") + b"!"])
def test_damaged_gzip_is_an_internal_error(peer, packed):
    peer.http.send_headers(1, headers("UnaryCall", ("grpc-encoding", "gzip")))
    peer.send_body(1, MESSAGE_PREFIX.pack(1, len(packed)) + packed)
    trailers = dict(peer.wait_for(h2.events.ResponseReceived).headers)
    assert trailers[b"grpc-status"] == INTERNAL
    assert b"not valid gzip" in trailers[b"grpc-message"]


@pytest.mark.parametrize("method", ["UnaryCall", "FullDuplexCall"])
def test_a_flood_of_resets_loses_the_connection(peer, bystander, method):
    encoder = Encoder()
    first, again = (encoder.encode(headers(method)) for _ in range(2))
    flood = [HeadersFrame(stream, again if stream > 1 else first, flags=["END_HEADERS"]).serialize()
             + RstStreamFrame(stream, h2.errors.ErrorCodes.CANCEL).serialize()
             for stream in range(1, 20 * RESET_BURST, 2)]
    peer.socket.sendall(b"".join(flood[:RESET_BURST // 2]))
    assert bystander()
    with contextlib.suppress(ConnectionError):
        peer.socket.sendall(b"".join(flood[RESET_BURST // 2:]))
    peer.wait_until_closed()


def test_one_byte_a_second_loses_the_connection(peer, bystander):
    peer.http.send_headers(1, headers("UnaryCall"))
    peer.http.send_data(1, MESSAGE_PREFIX.pack(0, MIB))
    for _ in range(DEADLINE_SECONDS):
        peer.http.send_data(1, b"\0")
        with contextlib.suppress(ConnectionError):
            peer.flush()
        assert bystander()
        if select.select([peer.socket], [], [], 1)[0]:
            peer.receive()
        if peer.find(h2.events.ConnectionTerminated):
            break
    assert b"slow_input_timeout_ms" in peer.find(h2.events.ConnectionTerminated).additional_data
    peer.wait_until_closed()
