"""Messages made to exhaust a decoder, sent to a server that has 512 MiB. -s shows what they cost.

The cap is on address space, which is stricter than one on memory: it also counts each thread's
stack, and the 64 MiB that glibc reserves for each thread's arena.
"""

import re
import select
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from framed import INVALID_ARGUMENT, OK, RESOURCE_EXHAUSTED, Dialer
from support import DEADLINE_SECONDS, program

MIB = 1024 * 1024
CAP_BYTES = 512 * MIB
STACK_BYTES = 8 * MIB
LARGEST_MESSAGE_BYTES = 16 * MIB
FIELD_COUNT = LARGEST_MESSAGE_BYTES // 2
METHOD = "tally.Tally/Count"

# Fields of programs/tally.proto. Each number is 1.
CHILD_TAG = b"\x12"
GROUP_START, GROUP_END = b"\x7b", b"\x7c"
TWO_BYTE_FIELDS = {
    "piles": b"\x1a\x00",
    "leaves": b"\x22\x00",
    "words": b"\x2a\x00",
    "blobs": b"\x32\x00",
    "numbers": b"\x38\x01",
    "wide_numbers": b"\x40\x01",
    "labels": b"\x4a\x00",
    "unknown": b"\x78\x01",
}
FLOODS = [(name,) for name in TWO_BYTE_FIELDS] + [
    ("piles", "leaves"),
    ("leaves", "words"),
    ("words", "blobs"),
    ("words", "numbers"),
    ("numbers", "wide_numbers"),
    ("numbers", "unknown"),
]


class Server:
    def __init__(self, spawn):
        self.process = spawn(["prlimit", f"--as={CAP_BYTES}", f"--stack={STACK_BYTES}",
                              program("tests/system/programs/tally_server")],
                             stderr=subprocess.PIPE, text=True)
        assert select.select([self.process.stderr], [], [], DEADLINE_SECONDS)[0]
        line = self.process.stderr.readline()
        assert line.startswith("listening on 127.0.0.1:"), line
        self.port = int(line.rpartition(":")[2])
        assert re.search(rf"Max address space +{CAP_BYTES} ", self.read("limits"))

    def read(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def peak_bytes(self, kind):
        return int(re.search(rf"{kind}:\s*(\d+) kB", self.read("status"))[1]) * 1024

    def ask(self, request):
        """Also checks that the same connection then serves an ordinary call."""
        with closing(Dialer("127.0.0.1", self.port)) as dialer:
            start = time.monotonic()
            answer = dialer.call(METHOD, request)
            elapsed_ms = (time.monotonic() - start) * 1000
            assert totals(dialer.call(METHOD, b"\x2a\x02hi\x38\x05")) == {
                "words": 1, "numbers": 1, "sum": 5}
        resident = self.peak_bytes("VmHWM")
        print(f"\n{elapsed_ms:.0f} ms, peak {resident // MIB} MiB resident and "
              f"{self.peak_bytes('VmPeak') // MIB} MiB mapped: {answer.text or totals(answer)}")
        assert resident < CAP_BYTES
        return answer


@pytest.fixture
def server(spawn):
    return Server(spawn)


def totals(answer):
    assert answer.code == OK, answer.text
    return {name.decode(): int(total)
            for name, total in re.findall(rb"([a-z_]+)=(\d+)", answer.message[2:])}


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def nested(depth):
    message = b""
    for _ in range(depth):
        message = CHILD_TAG + varint(len(message)) + message
    return message


def check_flood(server, names):
    """Running out of memory does not count as a refusal: a limit must be reached first."""
    count = FIELD_COUNT // len(names)
    answer = server.ask(b"".join(TWO_BYTE_FIELDS[name] for name in names) * count)
    if answer.code == RESOURCE_EXHAUSTED:
        assert "max_decoded_bytes" in answer.text
        assert "unknown" in names or any(f": {name}" in answer.text for name in names)
        return answer
    # A map keeps one entry for its one key.
    expected = {name: 1 if name == "labels" else count for name in names}
    number_count = sum(count for name in names if name.endswith("numbers"))
    assert totals(answer) == expected | ({"sum": number_count} if number_count else {})
    return answer


def test_nesting_up_to_the_limit_is_served(server):
    assert totals(server.ask(nested(100))) == {"depth": 100}


@pytest.mark.parametrize("message", [nested(10000), GROUP_START * 10000 + GROUP_END * 10000],
                         ids=["messages", "groups"])
def test_nesting_10000_deep_is_refused(server, message):
    answer = server.ask(message)
    assert answer.code == RESOURCE_EXHAUSTED
    assert "max_nesting" in answer.text


def test_a_string_cut_inside_a_character_is_refused(server):
    answer = server.ask(bytes.fromhex("0a 02 f0 80"))
    assert answer.code == INVALID_ARGUMENT
    assert ": name: " in answer.text and "UTF-8" in answer.text


def test_a_flood_that_fits_the_limits_is_served(server):
    assert check_flood(server, ("numbers",)).code == OK


def test_each_16_mib_flood_in_turn_is_refused_or_counted(server):
    for names in FLOODS:
        check_flood(server, names)


def test_one_field_more_is_over_the_message_limit(server):
    answer = server.ask(TWO_BYTE_FIELDS["numbers"] * (FIELD_COUNT + 1))
    assert answer.code == RESOURCE_EXHAUSTED
    assert "max_message_bytes" in answer.text
