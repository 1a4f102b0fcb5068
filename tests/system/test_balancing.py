"""Three server processes behind one name are restarted and killed under load."""

import subprocess

import pytest

from hosts import Network
from support import DEADLINE_SECONDS, program, wait_for

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
PLACES = range(3)
ENOUGH_CALLS = 50


class Fleet:
    """A server at each of three places, and a client. Each new server gets the next number."""

    def __init__(self, directory, target, places, start_client):
        self._failures = directory / "failures"
        self._target = target
        self._places = places
        self._start_client = start_client
        self._started_count = 0
        self._load = None
        self.write_count = 0
        self.servers = {}
        for place in PLACES:
            self.start(place)

    def start(self, place):
        popen, *arguments = self._places[place]
        server = popen([program("tests/system/programs/replica_server"), str(self._started_count),
                        *arguments], **PIPES)
        assert server.stdout.readline()
        server.number = self._started_count
        self._started_count += 1
        self.servers[place] = server

    def stop(self, place):
        output, _ = self.servers.pop(place).communicate(timeout=DEADLINE_SECONDS)
        self.write_count += int(output)

    def start_load(self, balancing, method):
        with self._failures.open("w") as failures:
            self._load = self._start_client(
                [program("tests/system/programs/replica_load"), self._target, balancing, method],
                stderr=failures, **PIPES)

    def answer_counts(self):
        print(file=self._load.stdin, flush=True)
        return [int(count) for count in self._load.stdout.readline().split()]

    def wait_for_calls(self, of=all):
        """Until all of the running servers, or any, have answered some more."""
        before = self.answer_counts()

        def have_answered():
            now = self.answer_counts()
            return of(now[server.number] >= before[server.number] + ENOUGH_CALLS
                      for server in self.servers.values())

        wait_for(have_answered, "the servers to answer calls")

    def finish_load(self):
        """Checks that no call failed, and returns how many there were."""
        output, _ = self._load.communicate(timeout=DEADLINE_SECONDS)
        assert self._failures.read_text()[:2000] == ""
        assert self._load.returncode == 0
        return sum(int(count) for count in output.split())


def behind_mdns(network, directory):
    places = [(network.add_host(f"server{place}").popen, ":0", "replica") for place in PLACES]
    return Fleet(directory, "mdns:replica", places, network.add_host("client").popen)


def behind_host_name(network, directory, kind):
    servers = [network.add_host(f"server{place}", avahi=False) for place in PLACES]
    client = network.add_host("client", avahi=False)
    for name, text in [("hosts", "".join(f"{host.address} replica.test\n" for host in servers)),
                       ("nsswitch.conf", "hosts: files\n")]:
        (directory / name).write_text(text)
        client.run(["mount", "--bind", directory / name, f"/etc/{name}"])
    target = {"list": ",".join(f"{host.address}:7000" for host in servers),
              "dns": "replica.test:7000", "grpc": "grpc://replica.test:7000"}[kind]
    return Fleet(directory, target, [(host.popen, ":7000") for host in servers], client.popen)


@pytest.fixture
def fleet(request, tmp_path):
    with Network() as network:
        if request.param == "mdns":
            yield behind_mdns(network, tmp_path)
        else:
            yield behind_host_name(network, tmp_path, request.param)


each_setting = pytest.mark.parametrize("fleet, balancing", [
    ("list", "first"), ("list", "least-loaded"), ("dns", "round-robin"), ("mdns", "round-robin"),
    ("grpc", "round-robin"),
], indirect=["fleet"])


@each_setting
def test_restarting_each_server_in_turn_fails_no_call_and_runs_none_twice(fleet, balancing):
    of = any if balancing == "first" else all
    fleet.start_load(balancing, "write")
    fleet.wait_for_calls(of)
    for place in PLACES:
        fleet.stop(place)
        fleet.start(place)
        fleet.wait_for_calls(of)
    call_count = fleet.finish_load()
    for place in PLACES:
        fleet.stop(place)
    assert fleet.write_count == call_count


@each_setting
def test_killing_a_server_fails_no_idempotent_call(fleet, balancing):
    of = any if balancing == "first" else all
    fleet.start_load(balancing, "read")
    fleet.wait_for_calls(of)
    counts = fleet.answer_counts()
    busiest = max(PLACES, key=counts.__getitem__)
    fleet.servers.pop(busiest).kill()
    fleet.wait_for_calls(of)
    fleet.start(busiest)
    fleet.wait_for_calls(of)
    fleet.finish_load()
