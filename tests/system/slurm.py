"""Real Slurm on hosts of the test's own."""

from batch_sites import BatchSite
from support import wait_for

# What Slurm's High Throughput Computing Administration Guide advises for many short jobs.
HIGH_THROUGHPUT = """
AccountingStorageType=accounting_storage/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/none
MinJobAge=2
PriorityType=priority/basic
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0
SlurmctldDebug=error
SlurmdDebug=error
SlurmctldPort=6820-6823
MessageTimeout=60
"""

# Slurm 22.05 gives a freed CPU to the next job at its next tick, once a second, unless the end of
# an epilog prompts it. The guide does not mention this.
PROMPT_SCHEDULING = "Epilog=/bin/true\n"

CONFIGURATION = """
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU={memory_per_cpu}
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={files}/state
SlurmdSpoolDir={files}/spool/%n
NodeName=compute[1-{nodes}] CPUs={cpus} RealMemory={memory}
PartitionName=main Nodes=ALL Default=YES
PartitionName=small Nodes=compute1 MaxTime=10
PartitionName=closed Nodes=ALL State=DOWN
"""


class Slurm(BatchSite):
    """Partitions: `main` (default), `small` (compute1, 10 minutes) and `closed` (only queues)."""

    kind = "slurm"
    packages = ["slurm-client", "slurm-wlm-basic-plugins", "slurmctld", "slurmd"]
    only_queues = ["--partition=closed"]
    refused = ["--partition=nonesuch"]
    tuning = HIGH_THROUGHPUT + PROMPT_SCHEDULING

    def configure(self):
        (self.etc / "slurm").mkdir()
        (self.etc / "slurm/slurm.conf").write_text(self.tuning + CONFIGURATION.format(
            files=self.files, nodes=self.node_count, cpus=self.cpus, memory=self.memory_mib,
            memory_per_cpu=self.memory_mib // self.cpus))

    def start(self):
        self.make_directory("state")
        self.start_daemons(self.head.host, "/usr/sbin/slurmctld-wlm -D &")
        wait_for(lambda: ":6820" in self.run(["ss", "-Hltn"]).stdout, "slurmctld")
        for host in self.computers:
            self.make_directory(f"spool/{host.name}")
            self.start_daemons(host, "/usr/sbin/slurmd-wlm -D -d /usr/sbin/slurmstepd-wlm &")
        idle = ["sinfo", "--noheader", "--Node", "--partition=main", "--format=%T"]
        wait_for(lambda: self.run(idle).stdout.split() == ["idle"] * self.node_count, "slurmd")

    def jobs(self):
        """Whether each unfinished job is running, by its id."""
        lines = self.run(["squeue", "--noheader", "--format=%i %T"]).stdout.splitlines()
        return {job: state == "RUNNING" for job, state in map(str.split, lines)}

    def describe(self, job):
        return self.run(["scontrol", "--details", "show", "job", job]).stdout

    def hold(self, job):
        self.run(["scontrol", "hold", job])

    def cancel(self, job):
        self.run(["scancel", job])
