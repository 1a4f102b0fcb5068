"""A local cluster for tests, and ways to look at the processes that it runs."""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

from processes import wait_until_gone
from support import program, run, wait_for
from trees import make_tree

HYDRACTL = "hydractl/hydractl"
MANAGER = "manager/hydra-manager"
NODE = "node/hydra-node"


def hydractl(*words, **options):
    return run([program(HYDRACTL), *map(word_of, words)], **options)


def word_of(value):
    return str(value) if isinstance(value, int) else value


def listing(*words, **options):
    return json.loads(hydractl(*words, "--json", **options).stdout)


def call(method, request, *flags, expect=0):
    """Calls the manager. Returns the replies, or the error's text if it is expected to fail."""
    result = hydractl("call", "manager", f"hydra.v1.{method}", "-d", json.dumps(request), *flags,
                      expect=expect)
    return result.stderr if expect else [json.loads(line) for line in result.stdout.splitlines()]


class Cluster:
    """What `hydractl up` starts in the test's own HYDRA_HOME."""

    def __init__(self):
        self.home = Path(os.environ["HYDRA_HOME"])

    def pid(self, name):
        return int((self.home / f"{name}.pid").read_text())

    def kill(self, name):
        pid = self.pid(name)
        os.kill(pid, signal.SIGKILL)
        wait_until_gone([pid])

    def log(self, name):
        return (self.home / f"{name}.log").read_text()

    def nodes(self):
        return {node["name"]: node for node in listing("nodes")["nodes"]}

    def wait_for_state(self, name, state):
        wait_for(lambda: self.nodes().get(name, {}).get("state") == state,
                 f"{name} to be {state}")

    def token_file(self, role):
        """Issues a token, and returns its file and its id."""
        issued = listing("token", "--role", role)
        file = self.home.parent / f"{role}-{issued['credential']['id']}.token"
        file.write_text(issued["token"])
        return file, issued["credential"]["id"]

    def close(self):
        hydractl("down", env={**os.environ, "HYDRA_HOME": str(self.home)})
        for log in self.home.glob("*.log"):
            text = log.read_text()
            assert "Sanitizer" not in text and "runtime error" not in text, text


@contextmanager
def local_cluster(*flags, node_ini=None, kind=Cluster):
    """Runs `hydractl up` with these flags, and `down` afterwards."""
    started = kind()
    if node_ini is not None:
        make_tree(started.home, {"node.ini": node_ini})
    try:
        hydractl("up", *flags)
        yield started
    finally:
        started.close()


def wait_for_manager():
    wait_for(lambda: hydractl("status", expect=None).returncode == 0, "the manager")
