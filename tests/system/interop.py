"""Starting the programs of tests/interop, and watching what passes between them."""

import collections
import contextlib
import select
import socket
import struct
import subprocess
import sys
import threading

from hyperframe.frame import DataFrame, Frame

from support import CHECKOUT, DEADLINE_SECONDS, program, run, stop

PREFACE_BYTES = 24
FRAME_HEADER_BYTES = 9
MESSAGE_PREFIX = struct.Struct(">BI")

Server = collections.namedtuple("Server", "address pid")


def command(library, role):
    """`library` is "hydra" or "grpcio", and `role` is "client" or "server"."""
    if library == "hydra":
        return [program(f"tests/interop/{role}")]
    return [sys.executable, "-B", CHECKOUT / f"tests/interop/grpcio_{role}.py"]


@contextlib.contextmanager
def serving(library, *flags):
    server = subprocess.Popen([*command(library, "server"), "--port=0", *flags], bufsize=0,
                              stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        assert select.select([server.stderr], [], [], DEADLINE_SECONDS)[0], "the server is silent"
        line = server.stderr.readline().decode()
        assert line.startswith("listening on "), line
        yield Server(line.split()[-1], server.pid)
    finally:
        status = stop(server)
    assert library != "hydra" or status == 0, server.stderr.read()


def make_identity(directory):
    """Returns the files of a self-signed certificate for 127.0.0.1 and of its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=interop", "-addext", "subjectAltName=IP:127.0.0.1",
         "-out", certificate, "-keyout", key])
    return certificate, key


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), DEADLINE_SECONDS)


def compressed_flags(frames):
    """The compressed flag of each gRPC message in one direction of a connection, call by call."""
    bodies = collections.defaultdict(bytes)
    frames = memoryview(frames)
    while len(frames) >= FRAME_HEADER_BYTES:
        frame, size = Frame.parse_frame_header(frames[:FRAME_HEADER_BYTES])
        if isinstance(frame, DataFrame):
            frame.parse_body(frames[FRAME_HEADER_BYTES:][:size])
            bodies[frame.stream_id] += frame.data
        frames = frames[FRAME_HEADER_BYTES + size:]
    flags = []
    for _, body in sorted(bodies.items()):
        while body:
            flag, size = MESSAGE_PREFIX.unpack_from(body)
            flags.append(flag)
            body = body[MESSAGE_PREFIX.size + size:]
    return flags


class Tap:
    """Relays one plaintext connection to a server, and keeps what each end sent."""

    def __init__(self, server_address):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(DEADLINE_SECONDS)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.from_client, self.from_server = bytearray(), bytearray()
        self.thread = threading.Thread(target=self.relay, args=[server_address], daemon=True)
        self.thread.start()

    def relay(self, server_address):
        with self.listener, self.listener.accept()[0] as client, connect(server_address) as server:
            routes = {client: (server, self.from_client), server: (client, self.from_server)}
            with contextlib.suppress(ConnectionError):
                while ready := select.select(list(routes), [], [], DEADLINE_SECONDS)[0]:
                    destination, record = routes[ready[0]]
                    if not (data := ready[0].recv(1 << 16)):
                        return
                    record += data
                    destination.sendall(data)

    def flags(self):
        """Once the client has gone: the compressed flags of the requests and of the replies."""
        self.thread.join()
        return (compressed_flags(self.from_client[PREFACE_BYTES:]),
                compressed_flags(self.from_server))
