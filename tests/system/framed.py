"""A dialer for unary calls that shares no code with Hydra: it follows docs/protocol.md alone."""

import socket
import struct
from collections import namedtuple

from support import DEADLINE_SECONDS

PREFACE = b"\x89HYDRA\x00\x01"
SETTINGS, OPEN, HEADERS, DATA, STATUS, CREDIT, CANCEL, PING, PONG, GOAWAY = range(1, 11)
MESSAGE, END, METADATA, TIMEOUT, FIRST, CHUNK = (1 << bit for bit in range(6))
WINDOW_SETTING, CHUNK_SETTING = 1, 2
MESSAGE_COST = 32
OK, INVALID_ARGUMENT, RESOURCE_EXHAUSTED = 0, 3, 8

Answer = namedtuple("Answer", "code text message")


def split_status(body):
    code, size = struct.unpack_from(">BH", body)
    return code, body[3:3 + size].decode(), body[3 + size:]


class Dialer:
    """Makes one call at a time, and takes only replies that come in one frame."""

    def __init__(self, host, port):
        self.socket = socket.create_connection((host, port), DEADLINE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.call_id = -1
        self.socket.sendall(PREFACE)
        self.send(SETTINGS, 0, 0)
        assert self.read(len(PREFACE)) == PREFACE
        kind, _, _, body = self.receive()
        assert kind == SETTINGS
        self.settings = {WINDOW_SETTING: 262144, CHUNK_SETTING: 65536}
        self.settings.update(struct.iter_unpack(">HI", body))

    def close(self):
        self.reader.close()
        self.socket.close()

    def read(self, size):
        data = self.reader.read(size)
        assert len(data) == size, "the server closed the connection"
        return data

    def send(self, kind, flags, frame_id, body=b""):
        frame = struct.pack(">BBQ", kind, flags, frame_id) + body
        self.socket.sendall(struct.pack(">I", len(frame)) + frame)

    def receive(self):
        frame = self.read(*struct.unpack(">I", self.read(4)))
        return *struct.unpack_from(">BBQ", frame), frame[10:]

    def send_chunks(self, request, sent, credit):
        """Sends what the credit covers. Returns how much has been sent, and the credit left."""
        while sent < len(request) and credit > 0:
            chunk = request[sent:sent + min(credit, self.settings[CHUNK_SETTING])]
            flags, size = (CHUNK, b"") if sent else (FIRST, struct.pack(">I", len(request)))
            sent += len(chunk)
            credit -= len(chunk)
            self.send(DATA, flags | (END if sent == len(request) else 0), self.call_id,
                      size + chunk)
        return sent, credit

    def call(self, method, request):
        """The request may not be empty."""
        self.call_id += 2
        self.send(OPEN, 0, self.call_id, struct.pack(">H", len(method)) + method.encode())
        sent, credit, reply = 0, self.settings[WINDOW_SETTING] - MESSAGE_COST, None
        while True:
            sent, credit = self.send_chunks(request, sent, credit)
            kind, flags, frame_id, body = self.receive()
            assert kind != GOAWAY, split_status(body)
            if kind == PING:
                self.send(PONG, 0, frame_id)
            elif frame_id != self.call_id:
                continue
            elif kind == CREDIT:
                credit += struct.unpack_from(">I", body)[0]
            elif kind == DATA and flags & MESSAGE:
                reply = body
            elif kind == STATUS:
                code, text, rest = split_status(body)
                if flags & METADATA:
                    rest = rest[4 + struct.unpack_from(">I", rest)[0]:]
                return Answer(code, text, rest if flags & MESSAGE else reply)
