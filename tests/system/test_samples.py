"""The samples and benchmarks do what they say."""

import itertools
import re
import signal
import subprocess

import pytest

from support import program, run, stop, wait_for


@pytest.fixture
def serve(spawn, tmp_path):
    def start(path, *arguments):
        log = tmp_path / "server.log"
        with log.open("w") as output:
            server = spawn([program(path), *arguments], stderr=output)
        server.log = log
        server.address = wait_for(lambda: re.search(r"listening on (.+)\n", log.read_text()),
                                  "the server to listen")[1]
        return server

    return start


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "[::1]:0", "localhost:0", "unix:{}/socket"])
def test_the_greeter_answers_on_each_kind_of_address(serve, tmp_path, listen):
    server = serve("samples/greeter/server", listen.format(tmp_path))
    client = program("samples/greeter/client")
    assert run([client, server.address, "Zoë"]).stdout == "Hello, Zoë!\n"
    assert run([client, server.address, ""], expect=1).stderr.startswith("INVALID_ARGUMENT: give")


def test_notes_makes_all_four_kinds_of_call_and_stops_on_a_signal(serve):
    server = serve("samples/notes/server", "127.0.0.1:0")
    assert run([program("samples/notes/client"), server.address]).stdout.splitlines() == [
        "added note 1",
        "imported 3 notes",
        "found 1: buy milk",
        "found 2: buy bread",
        "found 4: buy stamps",
        "read 3: water the plants",
        "read 2: buy bread",
        "read 1: buy milk",
    ]
    assert stop(server) == 0


def test_the_sensor_reports_to_the_station(serve):
    station = serve("samples/sensor/station", "127.0.0.1:0")
    sensor = run([program("samples/sensor/sensor"), *station.address.split(":")])
    assert re.fullmatch(r"the station has 10 readings, with a mean of [\d.]+\n", sensor.stdout)


def readings(subscriber):
    """Yields (sequence, dropped) for each line that it prints."""
    for line in subscriber.stdout:
        words = line.split()
        yield int(words[0]), int(words[-1])


def test_telemetry_drops_readings_for_a_stalled_subscriber_and_serves_the_rest(serve, spawn):
    server = serve("samples/telemetry/publisher", "127.0.0.1:0", "50")
    subscriber = [program("samples/telemetry/subscriber"), server.address]
    stalled = spawn(subscriber, stdout=subprocess.PIPE, text=True)
    first, _ = next(readings(stalled))
    stalled.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "dropping readings" in server.log.read_text(), "readings to be dropped")
        others = [spawn(subscriber, stdout=subprocess.PIPE, text=True) for _ in range(5)]
        for other in others:
            assert len(list(itertools.islice(readings(other), 100))) == 100
            stop(other)
        assert re.search(r"Threads:\s+1\n", open(f"/proc/{server.pid}/status").read())
    finally:
        stalled.send_signal(signal.SIGCONT)

    for received, (sequence, dropped) in enumerate(readings(stalled), start=1):
        assert sequence == first + received + dropped
        if dropped:
            break
    assert dropped > 0


@pytest.mark.parametrize("name", ["rpc_echo", "bare_echo"])
@pytest.mark.parametrize("size, depth", [(0, 1), (32, 128), (1 << 20, 4)])
def test_the_echo_benchmarks_report_a_rate(serve, name, size, depth):
    port = serve(f"bench/{name}", "server", "0").address.split(":")[1]
    result = run([program(f"bench/{name}"), "client", port, str(size), str(depth), "0.1"])
    assert re.fullmatch(r"[1-9]\d* calls/s\n", result.stdout)
