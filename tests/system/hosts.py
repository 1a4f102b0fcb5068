"""Hosts in network namespaces, joined by a bridge that reaches nothing else. Needs root.

Each host has its own interfaces, host name, /run, D-Bus and avahi-daemon, so that real multi-host
mDNS runs on one machine and no packet leaves it.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import run, stop, wait_for

SUBNET = "10.77.0"
CLONE_NEWNET = 0x40000000

BUS_CONFIGURATION = """<busconfig>
  <type>system</type>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="*"/>
    <allow own="*"/>
    <allow send_destination="*"/>
    <allow receive_sender="*"/>
  </policy>
</busconfig>
"""

AVAHI_CONFIGURATION = """[server]
use-ipv4=yes
use-ipv6=yes
[wide-area]
enable-wide-area=no
"""

# avahi-daemon looks its user up even when it keeps root, and the package may only be unpacked.
PASSWD = "root:x:0:0::/root:/bin/sh\navahi:x:0:0::/run/avahi-daemon:/bin/false\n"
GROUP = "root:x:0:\navahi:x:0:\n"

SET_UP_HOST = """
hostname "$1"
mount -t tmpfs tmpfs /run
mkdir /run/dbus
mount --bind "$2/passwd" /etc/passwd
mount --bind "$2/group" /etc/group
ip link set lo up
if [ -e /proc/sys/net/ipv6 ]; then echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad; fi
if [ -n "$3" ]; then ip address add "$3/24" dev eth0; fi
ip link set eth0 up
"""


def take_own_loopback():
    """Moves this thread, and all that it starts from now on, to a network of just loopback."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0, "cannot make a network namespace"
    run("ip link set lo up".split())


class Namespaces:
    """New namespaces, which last until close() or until this process dies."""

    def __init__(self, *kinds):
        assert os.geteuid() == 0, "network namespaces need root: run tools/test"
        self._kinds = kinds
        self._started = []
        self._holder = subprocess.Popen(["unshare", *kinds, "sh", "-c", "echo; exec cat"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "cannot make namespaces"
        self.pid = self._holder.pid

    def inside(self, argv, directory):
        return ["nsenter", f"--target={self.pid}", *self._kinds, f"--wd={directory or Path.cwd()}",
                "setpriv", "--pdeathsig=KILL", *map(os.fsdecode, argv)]

    def run(self, argv, cwd=None, **options):
        """As support.run(), inside."""
        return run(self.inside(argv, cwd), **options)

    def popen(self, argv, cwd=None, **options):
        """As subprocess.Popen(), inside. The process is the program itself, and close() ends it."""
        options.setdefault("stdin", subprocess.DEVNULL)
        self._started.append(subprocess.Popen(self.inside(argv, cwd), **options))
        return self._started[-1]

    def close(self):
        try:
            for process in reversed(self._started):
                stop(process)
        finally:
            self._holder.communicate()


class Host(Namespaces):
    def __init__(self, name, address, files):
        super().__init__("--net", "--mount", "--uts")
        self.name = name
        self.address = address
        self._files = files
        self._bus = None
        self._avahi = None

    def _start_daemon(self, argv, ready_text):
        log = self._files / f"{self.name}-{argv[0]}.log"
        with log.open("w") as output:
            daemon = self.popen(argv, stdout=output, stderr=output)
        wait_for(lambda: ready_text in log.read_text() or daemon.poll() is not None, argv[0])
        assert daemon.poll() is None, log.read_text()
        return daemon

    def start_avahi(self):
        """Starts D-Bus too, if it is not running."""
        self._bus = self._bus or self._start_daemon(
            ["dbus-daemon", "--nofork", "--nopidfile", "--nosyslog", "--print-address",
             f"--config-file={self._files}/bus.conf"], "unix:path")
        self._avahi = self._start_daemon(
            ["avahi-daemon", "--no-chroot", "--no-rlimits", "--no-drop-root",
             f"--file={self._files}/avahi.conf"], "Server startup complete")

    def stop_avahi(self, bus_too=False):
        stop(self._avahi)
        if bus_too:
            stop(self._bus)
            self._bus = None

    def set_link(self, up):
        """Pulls the cable out, or plugs it in."""
        self.run(["ip", "link", "set", "eth0", "up" if up else "down"])


class Network:
    """Use it in a `with` statement, which ends every process on its hosts."""

    def __init__(self):
        self.hosts = []
        self._switch = Namespaces("--net")
        self._files = Path(tempfile.mkdtemp(prefix="hydra-hosts-"))
        for name, text in [("bus.conf", BUS_CONFIGURATION), ("avahi.conf", AVAHI_CONFIGURATION),
                           ("passwd", PASSWD), ("group", GROUP)]:
            (self._files / name).write_text(text)
        self._switch.run("ip link add lan up type bridge mcast_snooping 0".split())

    def add_host(self, name, avahi=True, ipv4=True):
        """A host whose eth0 has a link-local IPv6 address and, with `ipv4`, its `.address`."""
        number = len(self.hosts) + 1
        host = Host(name, f"{SUBNET}.{number}" if ipv4 else "", self._files)
        self.hosts.append(host)
        self._switch.run(f"ip link add port{number} up master lan type veth "
                         f"peer name eth0 netns {host.pid}".split())
        host.run(["sh", "-ec", SET_UP_HOST, "sh", name, self._files, host.address])
        if avahi:
            host.start_avahi()
        return host

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for namespaces in [*reversed(self.hosts), self._switch]:
            namespaces.close()
        shutil.rmtree(self._files)
