"""Hosts in network namespaces that run Hydra's daemons."""

import json
import os

from clusters import HYDRACTL, MANAGER
from support import program, wait_for


class Machine:
    """A host with its own HYDRA_HOME, and a log for the daemon that it runs."""

    def __init__(self, network, name, directory, **options):
        self.host = network.add_host(name, **options)
        self.home = directory / name
        self.environment = {**os.environ, "HYDRA_HOME": str(self.home)}
        self._log = directory / f"{name}.log"
        self.daemon = None

    def start(self, path, *flags):
        with self._log.open("a") as log:
            self.daemon = self.host.popen([program(path), *flags], stderr=log, env=self.environment)

    def start_manager(self, *flags):
        self.start(MANAGER, *flags)
        wait_for(lambda: self.hydractl("status", expect=None).returncode == 0, "the manager")

    def log(self):
        return self._log.read_text()

    def hydractl(self, *words, **options):
        return self.host.run([program(HYDRACTL), *words], env=self.environment, **options)

    def issue_token(self, *flags):
        file = self.home.with_suffix(f".{len(flags)}.token")
        file.write_text(self.hydractl("token", *flags).stdout)
        return file

    def wait_for_nodes(self, count):
        wait_for(lambda: json.loads(self.hydractl("status", "--json").stdout)["nodesUp"] == count,
                 f"{count} nodes")

    def move_to(self, address):
        """Afterwards nothing answers at any address that the host had."""
        self.host.run(["ip", "-4", "address", "flush", "dev", "eth0"])
        self.host.run(["ip", "address", "add", f"{address}/24", "dev", "eth0"])

    def add_rule(self, rule, chain="filter hook input priority 0"):
        """Gives the host an nftables rule."""
        self.host.run(["nft", "-f", "-"],
                      input=f"table inet test {{ chain rules {{ type {chain}; {rule}; }}; }}")

    def sent_bytes(self):
        link = json.loads(self.host.run("ip -json -stats link show eth0".split()).stdout)
        return link[0]["stats64"]["tx"]["bytes"]
