"""Real Grid Engine on hosts of the test's own."""

import re
import shutil

from batch_sites import DAEMON_ID, BatchSite, unpacked
from support import wait_for

SHARE = "/usr/share/gridengine"

PORTS = "sge_qmaster 6444/tcp\nsge_execd 6445/tcp\n"


def with_settings(text, **settings):
    """Changes some of the "NAME VALUE" lines that Grid Engine is configured by."""
    for name, value in settings.items():
        text, count = re.subn(rf"^{name}\s.*$", f"{name} {value}", text, flags=re.MULTILINE)
        assert count == 1, name
    return text


class GridEngine(BatchSite):
    """One queue, `main`, with the parallel environment `smp`."""

    kind = "sge"
    packages = ["gridengine-client", "gridengine-common", "gridengine-exec", "gridengine-master"]
    daemon_user = "sgeadmin"
    only_queues = ["-l", "arch=none"]
    refused = ["-q", "nonesuch"]

    def configure(self):
        self.root = self.make_directory("root", DAEMON_ID)
        (self.etc / "services").write_text(PORTS)
        (self.etc / "default").mkdir()
        (self.etc / "default/gridengine").write_text(f"SGE_ROOT={self.root}\n")
        shutil.copytree(unpacked("gridengine-common") / "var/lib/gridengine", self.root,
                        symlinks=True, dirs_exist_ok=True)

    def _administer(self, *argv):
        return self.head.host.run(["env", f"SGE_ROOT={self.root}", "SGE_CELL=default", *argv])

    def _load(self, flag, text):
        file = self.files / "settings"
        file.write_text(text)
        self._administer("qconf", flag, file)

    def _make_cell(self):
        """The steps of Debian's init_cluster, with the spools in the site's own directory."""
        common = self.make_directory("root/default/common")
        database, master, executors = (self.make_directory(f"spool/{name}")
                                       for name in ["database", "master", "executors"])
        (common / "act_qmaster").write_text("head\n")
        (common / "bootstrap").write_text(with_settings(
            self._administer("cat", f"{SHARE}/default-bootstrap").stdout,
            spooling_params=database, qmaster_spool_dir=master))
        (self.files / "global").write_text(with_settings(
            self._administer("cat", f"{SHARE}/default-configuration").stdout,
            execd_spool_dir=executors, mailer="/bin/true", load_report_time="00:00:01"))
        self._administer("chown", "-hR", self.daemon_user, self.root, self.files / "spool")
        self._administer("/usr/lib/gridengine/spoolinit", "berkeleydb", "libspoolb", database,
                         "init")
        for part, source in [("configuration", self.files / "global"),
                             ("managers", self.daemon_user),
                             ("complexes", f"{SHARE}/util/resources/centry"),
                             ("usersets", f"{SHARE}/util/resources/usersets")]:
            self._administer("/usr/lib/gridengine/spooldefaults", part, source)
        self._administer("chown", "-hR", self.daemon_user, self.files / "spool")

    def _add_queues(self):
        names = [host.name for host in self.computers]
        self._administer("qconf", "-ah", ",".join(names))
        self._administer("qconf", "-as", ",".join(["head", *names]))
        self._load("-Msconf", with_settings(
            self._administer("qconf", "-ssconf").stdout, schedule_interval="0:0:1",
            flush_submit_sec=1, flush_finish_sec=1, job_load_adjustments="NONE"))
        self._administer("qconf", "-Ap", f"{SHARE}/util/resources/pe/smp")
        template = with_settings(
            self._administer("qconf", "-sq").stdout, load_thresholds="NONE", pe_list="smp",
            tmpdir=self.make_directory("tmp", DAEMON_ID), notify="00:00:05")
        self._load("-Aq", with_settings(template, qname="main", hostlist=" ".join(names),
                                        slots=self.cpus))

    def start(self):
        self._make_cell()
        self.start_daemons(self.head.host, "/usr/sbin/sge_qmaster")
        wait_for(lambda: self.head.host.run(["qconf", "-sh"], expect=None).returncode == 0,
                 "sge_qmaster")
        self._add_queues()
        for host in self.computers:
            self.start_daemons(host, "/usr/sbin/sge_execd")
        wait_for(lambda: "-NA-" not in self.run(["qstat", "-f"]).stdout, "sge_execd")

    def jobs(self):
        """Whether each unfinished job is running, by its id."""
        rows = map(str.split, self.run(["qstat"]).stdout.splitlines()[2:])
        return {row[0]: row[4] == "r" for row in rows}

    def describe(self, job):
        return self.run(["qstat", "-j", job]).stdout

    def hold(self, job):
        self.run(["qhold", job])

    def cancel(self, job):
        self.run(["qdel", job])
