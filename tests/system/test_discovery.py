"""Servers advertise themselves and channels find them, through real avahi-daemons."""

import signal
import subprocess

import pytest

from hosts import Network
from support import DEADLINE_SECONDS, program, stop, wait_for

GREETING = "OK Hello, again!"
SHORT_SECONDS = 6  # less than the limit on a handshake


@pytest.fixture
def network():
    with Network() as made:
        yield made


@pytest.fixture
def start_greeter(tmp_path):
    def start(host, listen=":0", name="greeter", until="advertised as"):
        log = tmp_path / f"greeter-{len(list(tmp_path.iterdir()))}.log"
        with log.open("w") as output:
            server = host.popen([program("samples/greeter/server"), listen, name], stderr=output)
        server.log = log
        wait_for(lambda: until in log.read_text(), f"the server to say {until!r}")
        return server

    return start


class Caller:
    """One long-lived channel."""

    def __init__(self, host, directory, target="mdns:greeter"):
        self.log = directory / "caller.log"
        with self.log.open("w") as output:
            self.process = host.popen([program("tests/system/programs/redial"), target], text=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output)

    def call(self, seconds=DEADLINE_SECONDS):
        print(seconds * 1000, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().rstrip()

    def wait_until_served(self):
        wait_for(lambda: self.call(SHORT_SECONDS) == GREETING, "a call to succeed")

    def finish(self):
        self.process.communicate()
        assert self.process.returncode == 0, self.log.read_text()


def greet(host, target="mdns:greeter", expect=0):
    return host.run([program("samples/greeter/client"), target], expect=expect)


def test_a_channel_finds_a_server_on_another_host(network, start_greeter):
    start_greeter(network.add_host("server"))
    assert greet(network.add_host("client")).stdout == "Hello, world!\n"


def test_link_local_ipv6_is_enough(network, start_greeter, tmp_path):
    start_greeter(network.add_host("server", ipv4=False))
    caller = Caller(network.add_host("client", ipv4=False), tmp_path)
    caller.wait_until_served()
    assert "%eth0]:" in caller.log.read_text()


def test_a_name_may_hold_spaces_dots_and_accents(network, start_greeter):
    host = network.add_host("only")
    start_greeter(host, name="Café 2.0")
    assert greet(host, "mdns:Café 2.0").stdout == "Hello, world!\n"


def test_a_server_on_loopback_is_found_only_from_its_own_host(network, start_greeter):
    host = network.add_host("server")
    start_greeter(host, listen="localhost:0")
    greet(host)
    assert "no server on the local network advertises that name" in greet(
        network.add_host("client"), expect=1).stderr


def test_a_channel_follows_a_server_that_moves(network, start_greeter, tmp_path):
    first, second, client = (network.add_host(name) for name in ("first", "second", "client"))
    server = start_greeter(first)
    caller = Caller(client, tmp_path)
    assert caller.call() == GREETING
    server.kill()
    start_greeter(second)
    assert caller.call() == GREETING
    caller.finish()


def test_a_channel_leaves_a_withdrawn_server_that_no_longer_answers(network, start_greeter,
                                                                    tmp_path):
    first, second, client = (network.add_host(name) for name in ("first", "second", "client"))
    server = start_greeter(first)
    caller = Caller(client, tmp_path)
    assert caller.call() == GREETING
    server.send_signal(signal.SIGSTOP)  # its connection stays open, and silent
    try:
        first.stop_avahi()
        start_greeter(second)
        caller.wait_until_served()
        assert "keepalive" not in caller.log.read_text()
    finally:
        server.kill()


def test_two_servers_may_share_a_name(network, start_greeter):
    first, second, client = (network.add_host(name) for name in ("first", "second", "client"))
    original = start_greeter(first)
    start_greeter(second)
    stop(original)
    greet(client)


@pytest.mark.parametrize("bus_too", [False, True])
def test_both_ends_survive_a_restart_of_the_daemon(network, start_greeter, tmp_path, bus_too):
    first, client = network.add_host("first"), network.add_host("client")
    server = start_greeter(first)
    caller = Caller(client, tmp_path)
    assert caller.call() == GREETING
    for host in (first, client):
        host.stop_avahi(bus_too)
    assert caller.call() == GREETING
    for host in (first, client):
        host.start_avahi()

    wait_for(lambda: server.log.read_text().count("advertised as") == 2, "a second announcement")
    greet(network.add_host("newcomer"))

    stop(server)
    start_greeter(network.add_host("second"))
    caller.wait_until_served()
    caller.finish()


def test_without_the_daemon_both_ends_say_what_to_do_and_recover(network, start_greeter, tmp_path):
    host = network.add_host("bare", avahi=False)
    server = start_greeter(host, listen=":7000", until="avahi-daemon is not running")
    caller = Caller(host, tmp_path)
    refusal = caller.call(SHORT_SECONDS)
    assert refusal.startswith("UNAVAILABLE cannot connect to mdns:greeter")
    assert "systemctl start avahi-daemon" in refusal and "HOST:PORT" in refusal
    greet(host, "localhost:7000")
    greet(host, "mdns:greeter,localhost:7000")

    host.start_avahi()
    caller.wait_until_served()
    assert server.log.read_text().count("not running") == 1
    caller.finish()


def test_a_silent_address_does_not_hold_up_the_next(network, start_greeter, tmp_path):
    server, client = network.add_host("server"), network.add_host("client", avahi=False)
    start_greeter(server, listen=":7000")
    client.run("ip neighbour add 10.77.0.99 lladdr 02:00:00:00:00:99 dev eth0".split())
    # The call's deadline is shorter than the handshake's, so waiting that out would fail it.
    caller = Caller(client, tmp_path, f"10.77.0.99:7000,{server.address}:7000")
    assert caller.call(SHORT_SECONDS) == GREETING


def test_host_names_are_resolved(network, start_greeter, tmp_path):
    server, client = network.add_host("server"), network.add_host("client", avahi=False)
    start_greeter(server, listen=":7000")
    (tmp_path / "hosts").write_text(f"{server.address} lab-server\n")
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    for name in ("hosts", "nsswitch.conf"):
        client.run(["mount", "--bind", tmp_path / name, f"/etc/{name}"])
    greet(client, "lab-server:7000")
    assert 'cannot resolve "nobody"' in greet(client, "nobody:7000", expect=1).stderr


def test_a_server_is_advertised_though_its_address_changes_as_it_starts(network, start_greeter):
    server, client = network.add_host("server"), network.add_host("client")
    start_greeter(server, until="listening on")
    server.run("ip -4 address flush dev eth0".split())
    server.run("ip address add 10.77.0.200/24 dev eth0".split())
    wait_for(lambda: greet(client, expect=None).returncode == 0, "the server to be found")
