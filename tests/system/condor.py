"""Real HTCondor on hosts of the test's own."""

from batch_sites import DAEMON_ID, BatchSite
from support import wait_for

STATUS_RUNNING = "2"

# The hosts reach nothing else, so they take one another's word for who they are.
CONFIGURATION = """
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = {files}/$(HOSTNAME)-condor
LOG = $(LOCAL_DIR)
LOCK = $(LOCAL_DIR)
RUN = $(LOCAL_DIR)
SPOOL = $(LOCAL_DIR)/spool
EXECUTE = $(LOCAL_DIR)/execute
LOCAL_CONFIG_FILE =
MAIL = /bin/true
CONDOR_HOST = head
UID_DOMAIN = test
TRUST_UID_DOMAIN = true
ENABLE_IPV6 = false
ENABLE_KERNEL_TUNING = false
BASE_CGROUP =
CREATE_CGROUP_WITHOUT_ROOT = false
MOUNT_UNDER_SCRATCH =
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, CLAIMTOBE
SEC_KNOWN_HOSTS = /dev/null
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
ALLOW_ADMINISTRATOR = *
NUM_CPUS = {cpus}
MEMORY = {memory}
use FEATURE : PartitionableSlot
RUNBENCHMARKS = false
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
"""


class Condor(BatchSite):
    kind = "condor"
    packages = ["condor"]
    daemon_user = "condor"
    only_queues = ["requirements=false"]
    refused = ["universe=nonesuch"]

    def configure(self):
        (self.etc / "condor").mkdir()
        (self.etc / "condor/condor_config").write_text(
            CONFIGURATION.format(files=self.files, cpus=self.cpus, memory=self.memory_mib))

    def _start_master(self, host, daemons):
        for name in ["", "/spool", "/execute"]:
            self.make_directory(f"{host.name}-condor{name}", DAEMON_ID)
        self.start_daemons(host, f"_CONDOR_DAEMON_LIST='MASTER {daemons}' /usr/sbin/condor_master")

    def _advertised(self, *flags):
        status = self.run(["condor_status", *flags, "-autoformat", "Name"], expect=None)
        return status.stdout.split()

    def start(self):
        self._start_master(self.head.host, "COLLECTOR NEGOTIATOR SCHEDD")
        wait_for(lambda: self._advertised("-schedd"), "condor_schedd")
        for host in self.computers:
            self._start_master(host, "STARTD")
        wait_for(lambda: len(self._advertised()) == self.node_count, "condor_startd")

    def jobs(self):
        """Whether each unfinished job is running, by its id."""
        lines = self.run(["condor_q", "-autoformat", "ClusterId", "JobStatus"]).stdout.splitlines()
        return {job: status == STATUS_RUNNING for job, status in map(str.split, lines)}

    def describe(self, job):
        return self.run(["condor_q", "-long", job]).stdout

    def hold(self, job):
        """It has no effect while the job is still held for spooling."""
        self.run(["condor_hold", job], expect=None)

    def cancel(self, job):
        self.run(["condor_rm", job])
