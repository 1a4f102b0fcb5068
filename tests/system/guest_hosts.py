"""Two nodes between which guests move."""

from clusters import call
from processes import descendants

SIZE = ("--nodes", "2", "--cpus", "2")
UP = ("up", *SIZE)


def other_than(node):
    return "node2" if node == "node1" else "node1"


def result_of(job):
    return call("Computation/ListResults", {"jobId": job})[0]["results"][0]


def saved_files(hosts):
    return sorted((hosts.home / "manager/output").glob("*/*.files"))


def emulators_of(hosts):
    """The ids of the QEMU processes beneath the two nodes."""
    return [pid for node in ("node1", "node2") for pid, name in descendants(hosts.pid(node)).items()
            if name.startswith("qemu")]
