"""Records conversations in the framed protocol, and plays one end of them to today's other end.

The recorded end's bytes are sent as they were. Today's end must say the same things in each call,
but may put them in other frames, as docs/protocol.md allows.
"""

import collections
import gzip
import select
import socket
import struct
import subprocess

import framed
import interop
from support import DEADLINE_SECONDS, stop

# Those of tests/interop whose conversation does not depend on timing.
CASES = ["empty_unary", "large_unary", "client_compressed_unary", "server_compressed_unary",
         "client_streaming", "client_compressed_streaming", "server_streaming",
         "server_compressed_streaming", "ping_pong", "empty_stream", "custom_metadata",
         "status_code_and_message", "special_status_message", "unimplemented_method",
         "unimplemented_service", "cancel_after_first_response", "distant_deadline"]
DIALER, LISTENER = b"D", b"L"
COMPRESSED = 0x40
DEFAULT_WINDOW = 262144
HEAD = struct.Struct(">IBBQ")
UNIMPLEMENTED = 12
HOUR_US = 3_600_000_000


def take(reader, size):
    data = b""
    while len(data) < size:
        more = reader.recv(size - len(data))
        if not more:
            raise ConnectionError("the other end hung up")
        data += more
    return data


def take_piece(reader):
    """A preface or a frame."""
    start = take(reader, 4)
    size = 4 if framed.PREFACE.startswith(start) else int.from_bytes(start, "big")
    return start + take(reader, size)


def split(body, size_bytes):
    end = size_bytes + int.from_bytes(body[:size_bytes], "big")
    return body[size_bytes:end], body[end:]


class Transcript:
    """What one end has said, call by call, without how it was framed."""

    def __init__(self):
        self.said = collections.defaultdict(list)
        self.unfinished = {}
        self.window = DEFAULT_WINDOW
        self.granted = collections.Counter()
        self.spent = collections.Counter()

    def add(self, piece):
        if piece.startswith(framed.PREFACE[:4]):
            self.said[0].append(("preface", piece[:6]))
            return
        _, kind, flags, call = HEAD.unpack_from(piece)
        body = piece[HEAD.size:]
        if kind == framed.SETTINGS:
            settings = dict(struct.iter_unpack(">HI", body))
            self.window = settings.get(framed.WINDOW_SETTING, DEFAULT_WINDOW)
            self.said[0].append(("settings",))
        elif kind == framed.CREDIT:
            self.granted[call] += int.from_bytes(body[:4], "big")
        elif kind == framed.CANCEL:
            self.said[call].append(("cancel", body[0]))
        elif kind == framed.GOAWAY and body[0] != framed.OK:
            self.said[0].append(("refusal", *framed.split_status(body)[:2]))
        elif kind in (framed.OPEN, framed.HEADERS, framed.DATA, framed.STATUS):
            self.add_to_call(kind, flags, call, body)

    def add_to_call(self, kind, flags, call, body):
        said, metadata = self.said[call], b""
        if kind == framed.OPEN:
            method, body = split(body, 2)
            timeout, body = (body[:8], body[8:]) if flags & framed.TIMEOUT else (b"", body)
            hours = round(int.from_bytes(timeout, "big") / HOUR_US) if timeout else None
        elif kind == framed.STATUS:
            code, text, body = framed.split_status(body)
        if flags & framed.METADATA:
            metadata, body = split(body, 4)
        if kind == framed.OPEN:
            said.append(("open", method, hours, metadata))
        elif kind == framed.HEADERS and metadata:
            said.append(("headers", metadata))
        if flags & (framed.MESSAGE | framed.FIRST | framed.CHUNK):
            self.add_to_message(flags, call, body)
        if kind == framed.STATUS:
            # The library may reword its own refusal, but not what a handler says.
            said.append(("status", code, "" if code == UNIMPLEMENTED else text, metadata))
        elif flags & framed.END:
            said.append(("end",))

    def add_to_message(self, flags, call, body):
        if not flags & framed.CHUNK:
            size, body = ((int.from_bytes(body[:4], "big"), body[4:]) if flags & framed.FIRST
                          else (len(body), body))
            self.unfinished[call] = (size, bool(flags & COMPRESSED), bytearray())
            self.spent[call] += framed.MESSAGE_COST
        size, is_compressed, message = self.unfinished[call]
        message += body
        self.spent[call] += len(body)
        if len(message) >= size:
            content = gzip.decompress(message) if is_compressed else bytes(message)
            self.said[call].append(("message", is_compressed, content))

    def has_said(self, other):
        """Whether it has said all that `other` has. It fails on anything different."""
        for call, expected in other.said.items():
            for found, wanted in zip(self.said[call], expected):
                assert found == wanted, f"call {call}: expected {wanted!r:.200}, not {found!r:.200}"
        refusals = [event for event in self.said[0] if event[0] == "refusal"]
        assert not refusals, refusals
        return all(len(self.said[call]) >= len(events) for call, events in other.said.items())


def play(pieces, end, connection):
    """Sends what `end` sent, each piece once the peer has caught up with the recording."""
    connection.settimeout(DEADLINE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    ours, theirs, expected = Transcript(), Transcript(), Transcript()

    def is_in_credit():
        return all(spent <= theirs.window + theirs.granted[call]
                   for call, spent in ours.spent.items())

    for sender, piece in pieces:
        if sender != end:
            expected.add(piece)
            continue
        ours.add(piece)
        while not (theirs.has_said(expected) and is_in_credit()):
            theirs.add(take_piece(connection))
        connection.sendall(piece)
    while not theirs.has_said(expected):
        theirs.add(take_piece(connection))


def with_client(case, converse):
    """Gives `converse` the connection of today's client, which must then pass its own checks."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(DEADLINE_SECONDS)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        client = subprocess.Popen([*interop.command("hydra", "client"), address, case],
                                  stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        try:
            with listener.accept()[0] as connection:
                result = converse(connection)
                connection.shutdown(socket.SHUT_WR)
                errors = client.communicate(timeout=DEADLINE_SECONDS)[1]
            assert client.returncode == 0, errors
            return result
        finally:
            stop(client)


def play_to_client(case, pieces):
    with_client(case, lambda connection: play(pieces, LISTENER, connection))


def play_to_server(address, pieces):
    with interop.connect(address) as connection:
        play(pieces, DIALER, connection)


def is_farewell(piece):
    return len(piece) > HEAD.size and HEAD.unpack_from(piece)[1] == framed.GOAWAY


def record(case, address):
    def relay(client):
        pieces = []
        with interop.connect(address) as server:
            routes = {client: (DIALER, server), server: (LISTENER, client)}
            while True:
                source = select.select(list(routes), [], [], DEADLINE_SECONDS)[0][0]
                try:
                    piece = take_piece(source)
                except ConnectionError:
                    return pieces
                if is_farewell(piece):
                    return pieces
                pieces.append((routes[source][0], piece))
                routes[source][1].sendall(piece)

    return with_client(case, relay)


def save(path, pieces):
    """Each piece is its sender's letter, a u32 size and its bytes."""
    data = b"".join(sender + len(piece).to_bytes(4, "big") + piece for sender, piece in pieces)
    path.write_bytes(gzip.compress(data, mtime=0))


def load(path):
    data, pieces = gzip.decompress(path.read_bytes()), []
    while data:
        sender, (piece, data) = data[:1], split(data[1:], 4)
        pieces.append((sender, piece))
    return pieces
