"""A cluster of unlike machines, each made of a made-up /sys and /proc."""

from clusters import MANAGER, NODE, Cluster, hydractl, listing, wait_for_manager
from support import program, run, wait_for
from trees import make_tree

CHIP = "sys/class/hwmon/hwmon0/"


class Lab(Cluster):
    """A manager that gets no periodic reports, and nodes that each measure a tree of files."""

    def __init__(self, spawn, directory):
        super().__init__()
        self.spawn, self.directory = spawn, directory
        spawn([program(MANAGER), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0",
               "--report-interval", "86400"])
        wait_for_manager()
        self.token = self.token_file("node")[0]

    def add(self, name, files, *flags, **options):
        root = make_tree(self.directory / name, files)
        node = self.spawn([program(NODE), "--name", name, "--token-file", self.token,
                           "--sensor-root", root, *flags], **options)
        self.wait_for_state(name, "UP")
        return node

    def put(self, name, file, text):
        (self.directory / "next").write_text(text)
        (self.directory / "next").rename(self.directory / name / file)

    def report(self, name):
        return listing("node", "info", name)["report"]

    def wait_for_report(self, name, **values):
        wait_for(lambda: values.items() <= self.report(name).items(), f"{name} to report {values}")

    def metrics(self):
        (self.directory / "authority.pem").write_text(hydractl("authority").stdout)
        token = self.token_file("user")[0].read_text().strip()
        return run(["curl", "-q", "-sSf", "--noproxy", "*", "-H", f"Authorization: Bearer {token}",
                    "--cacert", self.directory / "authority.pem",
                    "--connect-to", f"::{listing('status')['httpAddress']}",
                    "https://hydra-manager/metrics"]).stdout
