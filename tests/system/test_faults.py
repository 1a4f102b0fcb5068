"""2,000 tasks on separate hosts, while daemons are killed, links are cut and nodes are added.

The faults follow from a seed. Set HYDRA_FAULT_SEED to try another.
"""

import json
import os
import random
import subprocess

from clusters import HYDRACTL, NODE
from support import DEADLINE_SECONDS, program, wait_for, wait_for_lines

TASKS_PER_JOB = 1000
FAULT_COUNT = 24

# Every hundredth task prints enough to need files on its node and on the manager.
TASK = ('echo $HYDRA_JOB_ID.$HYDRA_TASK_ID $HYDRA_NODE >>started; sleep 0.03;'
        'seq {} $(({} % 100 ? {} + 1 : {} + 30000))')
TASK_FLAGS = ["--max-node-losses", "100", "--shell", TASK]
SENTINEL = "echo >>sentinel; echo before; until [ -e over ]; do sleep 0.05; done; echo after"

CUT = """table inet cut {{
    chain in {{ type filter hook input priority 0; iifname eth0 ip protocol tcp {verdict}; }}
    chain out {{ type filter hook output priority 0; oifname eth0 ip protocol tcp {verdict}; }}
}}"""


def expected_output():
    return "".join(f"{number}\n" for task in range(1, TASKS_PER_JOB + 1)
                   for number in range(task, task + (2 if task % 100 else 30001)))


class Lab:
    """`steady` is spared, so that whatever starts there must start only once."""

    def __init__(self, add_machine, chooser):
        self._add_machine = add_machine
        self._chooser = chooser
        self.head = add_machine("head", avahi=False)
        self.head.start_manager()
        self.head.hydractl("settings", "--lease", "2s")
        self._token = self.head.issue_token()
        self.steady = self._join("steady", cpus=3)
        self.others = []
        self._cut = []
        self.ever_cut = set()

    def _join(self, name, cpus=2):
        machine = self._add_machine(name, avahi=False)
        machine.flags = ["--token-file", self._token, "--cpus", str(cpus)]
        machine.start(NODE, *machine.flags)
        return machine

    def add_node(self):
        self.others.append(self._join(f"node{len(self.others) + 1}"))

    def kill_manager(self):
        self.head.daemon.kill()
        self.head.daemon.wait()
        self.head.start_manager()

    def kill_node(self):
        victim = self._chooser.choice(self.others)
        victim.daemon.kill()
        victim.daemon.wait()
        victim.start(NODE, *victim.flags)

    def _cut_link(self, verdict):
        victim = self._chooser.choice(self.others)
        if victim not in self._cut:
            victim.host.run(["nft", "-f", "-"], input=CUT.format(verdict=verdict))
            self._cut.append(victim)
            self.ever_cut.add(victim.host.name)

    def drop_packets(self):
        self._cut_link("drop")

    def reset_connections(self):
        self._cut_link("reject with tcp reset")

    def mend_link(self):
        if self._cut:
            self._cut.pop(0).host.run(["nft", "delete", "table", "inet", "cut"])

    def faults(self):
        kinds = [self.kill_manager, self.kill_node, self.drop_packets, self.reset_connections,
                 self.mend_link, self.mend_link, self.add_node, self.kill_manager]
        faults = kinds * (FAULT_COUNT // len(kinds))
        self._chooser.shuffle(faults)
        return faults

    def mend_all(self):
        while self._cut:
            self.mend_link()


def results_of(head, job):
    request = json.dumps({"jobId": job})
    reply = head.hydractl("call", "manager", "hydra.v1.Computation/ListResults", "-d", request)
    return json.loads(reply.stdout)["results"]


def test_every_task_ends_with_one_result_and_its_own_output(add_machine, tmp_path):
    lab = Lab(add_machine, random.Random(int(os.environ.get("HYDRA_FAULT_SEED", 1))))
    head = lab.head

    def start_client(name, *words, **options):
        with (tmp_path / name).open("w") as output, (tmp_path / f"{name}.log").open("w") as log:
            return head.host.popen([program(HYDRACTL), *words], cwd=tmp_path, env=head.environment,
                                   stdout=output, stderr=log, **options)

    sentinel = head.hydractl("submit", "--shell", SENTINEL, cwd=tmp_path).stdout.strip()
    wait_for((tmp_path / "sentinel").exists, "the sentinel")
    lab.add_node()
    lab.add_node()
    array = head.hydractl("submit", "--array", f"1-{TASKS_PER_JOB}", *TASK_FLAGS,
                          cwd=tmp_path).stdout.strip()
    waiter = start_client("waited", "job", "wait", array)
    mapper = start_client("mapped", "map", "-k", *TASK_FLAGS, stdin=subprocess.PIPE)
    mapper.stdin.write("".join(f"{i}\n" for i in range(1, TASKS_PER_JOB + 1)).encode())
    mapper.stdin.close()
    mapped = str(int(array) + 1)
    wait_for(lambda: f"\n{mapped}.1 " in "\n" + "\n".join(wait_for_lines(tmp_path / "started", 1)),
             "the map to start")
    assert waiter.poll() is None

    for step, fault in enumerate(lab.faults(), 1):
        wait_for_lines(tmp_path / "started", step * 60)
        fault()
    lab.mend_all()
    (tmp_path / "over").touch()

    for name, client in ("mapped", mapper), ("waited", waiter):
        assert client.wait(2 * DEADLINE_SECONDS) == 0, (tmp_path / f"{name}.log").read_text()
    assert (tmp_path / "mapped").read_text() == expected_output()
    assert head.hydractl("job", "cat", array).stdout == expected_output()
    for job in array, mapped:
        results = results_of(head, job)
        assert [int(result["task"]) for result in results] == list(range(1, TASKS_PER_JOB + 1))
        assert sorted(int(result["sequence"]) for result in results) == [
            int(result["task"]) for result in results]

    head.hydractl("job", "wait", sentinel)
    assert head.hydractl("job", "cat", sentinel).stdout == "before\nafter\n"
    assert (tmp_path / "sentinel").read_text() == "\n"

    # Only an order that was held up on a cut link can still start a task that `steady` has.
    on_steady = set()
    for task, node in map(str.split, wait_for_lines(tmp_path / "started", 2 * TASKS_PER_JOB)):
        assert task not in on_steady or node in lab.ever_cut, f"{task} started again on {node}"
        if node == "steady":
            on_steady.add(task)
    assert on_steady
