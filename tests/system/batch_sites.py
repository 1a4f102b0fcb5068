"""A real batch system on hosts of the test's own: what Slurm, Grid Engine and HTCondor share.

Their packages are only unpacked. Each host lays them over /usr in its own mount namespace, and has
its own /etc, so nothing on this machine changes. Needs root.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clusters import NODE
from hosts import Network
from machines import Machine
from processes import wait_until_gone
from support import BIN, wait_for

UNPACKED = Path(os.environ.get("HYDRA_UNPACKED") or Path(
    os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "hydra-tools"))

USER = "lab"
USER_ID = 4100
DAEMON_ID = 4101

SET_UP_HOST = """
mount -t overlay overlay -o "lowerdir=$1/etc:/etc" /etc
if [ -n "$2" ]; then mount -t overlay overlay -o "lowerdir=$2:/usr" /usr; fi
"""

# The first process of a PID namespace, which collects the orphans.
KEEP_RUNNING = "\nsleep infinity & wait"


def unpacked(package):
    found = UNPACKED / package
    assert found.is_dir(), f"{found} is missing: tools/test or tools/test-batch-systems fetches it"
    return found


class BatchSite:
    """A head host, where Hydra's manager runs, and compute hosts that only the batch system uses.

    Use it in a `with` statement. A subclass gives start(), jobs(), describe(), hold() and cancel(),
    and extra arguments with which a job `only_queues`, or is `refused`.
    """

    kind = ""
    packages = []
    extra_arguments = []
    daemon_user = "daemon"

    def __init__(self, nodes=2, cpus=2, memory_mib=4096):
        self.node_count = nodes
        self.cpus = cpus
        self.memory_mib = memory_mib
        self.computers = []
        self._daemons = []
        self._network = Network()
        # Every host sees this directory, and the unprivileged user can reach it.
        self.files = Path(tempfile.mkdtemp(prefix=f"hydra-{self.kind}-"))
        self.files.chmod(0o755)
        self.user_home = self.make_directory("home", USER_ID)
        self.scratch = self.make_directory("scratch", USER_ID)
        self.node_program = self.files / "hydra-node"
        self.as_user = ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups",
                        "env", f"--chdir={self.user_home}", "--unset=HYDRA_HOME",
                        f"HOME={self.user_home}", f"USER={USER}", f"LOGNAME={USER}",
                        f"TMPDIR={self.scratch}"]

    def __enter__(self):
        try:
            self._add_hosts()
            self.start()
        except BaseException:
            self.__exit__(True)
            raise
        return self

    def __exit__(self, failure=None, *details):
        if failure or "PYTEST_CURRENT_TEST" in os.environ:
            print(self.logs(), file=sys.stderr)  # pytest shows them only for a test that failed
        for daemon in self._daemons:
            children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
            daemon.kill()
            wait_until_gone(children)
        self._network.__exit__()
        shutil.rmtree(self.files)

    def make_directory(self, name, owner=0):
        directory = self.files / name
        directory.mkdir(parents=True)
        os.chown(directory, owner, owner)
        return directory

    def _add_hosts(self):
        self.head = Machine(self._network, "head", self.files, avahi=False)
        self.computers = [self._network.add_host(f"compute{number + 1}", avahi=False)
                          for number in range(self.node_count)]
        self.etc = self.make_directory("etc")
        hosts = self._network.hosts
        (self.etc / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{host.address} {host.name}\n" for host in hosts))
        (self.etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        accounts = [("root", 0, "/root"), (USER, USER_ID, self.user_home),
                    (self.daemon_user, DAEMON_ID, "/"), ("nobody", 65534, "/")]
        (self.etc / "passwd").write_text("".join(
            f"{name}:x:{number}:{number}::{home}:/bin/sh\n" for name, number, home in accounts))
        (self.etc / "group").write_text("".join(
            f"{name}:x:{number}:\n" for name, number, _ in accounts))
        self.configure()
        layers = ":".join(str(unpacked(package) / "usr") for package in self.packages)
        for host in hosts:
            host.run(["sh", "-ec", SET_UP_HOST, "sh", self.files, layers])

    def configure(self):
        """Writes under self.etc, which cannot change once the hosts have mounted it."""

    def start_daemons(self, host, script):
        """Runs a script in a PID namespace, so that all that it starts ends with the site."""
        with (self.files / f"{host.name}-daemons.log").open("a") as log:
            self._daemons.append(host.popen(
                ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                 "sh", "-c", script + KEEP_RUNNING],
                cwd="/", stdout=log, stderr=subprocess.STDOUT))

    def start_manager(self, *flags):
        if not self.node_program.exists():
            shutil.copy(BIN / NODE, self.node_program)
        self.head.start_manager(*flags)

    def hydractl(self, *words, **options):
        return self.head.hydractl(*map(str, words), **options)

    def listing(self, *words):
        return json.loads(self.hydractl(*words, "--json").stdout)

    def run(self, argv, **options):
        """Runs one of the batch system's commands as the user, on the head host."""
        return self.head.host.run([*self.as_user, *argv], env=self.head.environment, **options)

    def wait_until_empty(self):
        wait_for(lambda: not self.jobs(), f"{self.kind}'s queue to empty")

    def logs(self):
        return "".join(f"--- {log.name}\n{log.read_text(errors='replace')[-3000:]}\n"
                       for log in sorted(self.files.glob("*.log")))
