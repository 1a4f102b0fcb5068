"""What nodes report from a made-up /sys and /proc, and what the manager makes of it."""

import os
import re

import pytest

from clusters import NODE, hydractl, listing
from labs import CHIP
from support import program, run, stop, wait_for, wait_for_lines
from trees import make_tree

LAPTOP = {
    CHIP + "name": "coretemp\n",
    CHIP + "temp1_input": "45000\n",
    CHIP + "fan1_input": "1200\n",
    CHIP + "power1_input": "65000000\n",
    "sys/class/power_supply/BAT0/type": "Battery\n",
    "sys/class/power_supply/BAT0/capacity": "80\n",
    "sys/class/power_supply/BAT0/status": "Discharging\n",
}


def test_sensors_reach_the_listings_the_history_and_the_metrics(lab):
    laptop = lab.add("laptop", LAPTOP, "--label", "rack=2,ssd", "--label", "ssd", "--label", "ib")
    lab.add("bare", {})
    lab.wait_for_report("laptop", temperatureCelsius=45, fanRpm=1200, powerWatts=65,
                        battery={"chargePercent": 80, "isDischarging": True},
                        labels=["rack=2", "ssd", "ib"])
    assert not {"temperatureCelsius", "fanRpm", "powerWatts", "battery"} & set(lab.report("bare"))
    lab.put("laptop", CHIP + "temp1_input", "85000\n")
    lab.wait_for_report("laptop", temperatureCelsius=85)

    for command in "nodes", "top":
        assert re.search(r"laptop .* 85 C +65 W .* on battery, 80%", hydractl(command).stdout)
    details = hydractl("node", "info", "laptop").stdout
    assert re.search(r"Fans +1200 rpm\n", details) and re.search(r"Label +rack=2\n", details)

    heat, = (series for series in listing("node", "history", "laptop")["series"]
             if series["name"] == "temperature_celsius")
    assert (heat["values"][0], heat["values"][-1]) == (45, 85)
    assert len(heat["timesMs"]) == len(heat["values"])
    assert re.search(r"CPU temperature +85 C +45 C +\d+ C +85 C +[▁-█ ]+\n",
                     hydractl("node", "history", "laptop").stdout)
    assert re.search(r"Power +65 W", hydractl("node", "history", "laptop", "--day").stdout)
    assert "temperature" not in hydractl("node", "history", "bare").stdout
    for command in "info", "history":
        assert "other: no such node" in hydractl("node", command, "other", expect=1).stderr

    assert re.findall(r"^hydra_node_power_watts.*", lab.metrics(), re.M) == [
        'hydra_node_power_watts{node="laptop"} 65']
    assert stop(laptop) == 0
    lab.wait_for_state("laptop", "DOWN")
    assert re.findall(r'.*"laptop".*', lab.metrics()) == ['hydra_node_up{node="laptop"} 0']


def test_a_cpu_quota_sets_the_cpus_and_scales_the_benchmark(lab):
    lab.add("held", {"proc/self/cgroup": "0::/held\n", "groups/held/cpu.max": "50000 100000\n",
                     "proc/self/mountinfo": "1 0 0:1 / /groups rw - cgroup2 cgroup2 rw\n"})
    assert lab.nodes()["held"]["cpus"] == 1
    with_half = lab.report("held")["cpu"]["flops"]
    lab.put("held", "groups/held/cpu.max", "max 100000\n")
    wait_for(lambda: lab.report("held")["cpu"]["flops"] == pytest.approx(2 * with_half),
             "the benchmark to double")


def test_a_stuck_sensor_and_a_stuck_ipmitool_hold_nothing_up(lab, tmp_path):
    tools = make_tree(tmp_path / "tools", {"ipmitool": """#!/bin/sh
        [ "$HYDRA_NODE" = server ] || exec sleep 600
        [ "$*" = "dcmi power reading" ] && echo "    Instantaneous power reading:   220 Watts"
        [ "$*" = "sdr elist full" ] && echo "FAN1 | 41h | ok  | 29.1 | 3000 RPM"
        """})
    (tools / "ipmitool").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"}
    lab.add("server", {"dev/ipmi0": ""}, env=environment)
    lab.wait_for_report("server", powerWatts=220, fanRpm=3000)

    sensor = make_tree(tmp_path / "stuck", LAPTOP) / CHIP / "temp1_input"
    sensor.unlink()
    os.mkfifo(sensor)
    node = lab.add("stuck", {"dev/ipmi0": ""}, env=environment)
    lab.wait_for_report("stuck", powerWatts=65)
    assert "temperatureCelsius" not in lab.report("stuck")
    assert hydractl("exec", "-Nw", "stuck", "echo", "alive").stdout == "alive\n"
    assert stop(node) == 0


class Desktop:
    """The CPU times of a machine with four CPUs, where the node's own tasks keep one busy."""

    def __init__(self):
        self.busy = self.idle = self.own = 0

    def files(self):
        """The machine's times come last, since the node reads the others once they change."""
        process = f"9 (hydra-node) S 1 0 0 0 0 0 0 0 0 0 0 0 {self.own} 0\n"
        return {"proc/self/stat": process, "proc/9/stat": process,
                "proc/stat": f"cpu  {self.busy} 0 0 {self.idle} 0 0 0 0\ncpu0\ncpu1\ncpu2\ncpu3\n"}

    def pass_a_second(self, lab, owner_ticks):
        self.own += 100
        self.busy += 100 + owner_ticks
        self.idle += 300 - owner_ticks
        for file, text in self.files().items():
            lab.put("desk", file, text)


def test_a_node_gives_way_to_its_owner_and_stops_no_task(lab, tmp_path):
    desktop = Desktop()
    lab.add("desk", desktop.files(), "--cpus", "2", "--upper-threshold", "0.5",
            "--threshold-interval", "0.01")

    def check(owner_ticks, withdrawn):
        desktop.pass_a_second(lab, owner_ticks)
        lab.wait_for_report("desk", ownerLoad=owner_ticks / 100, withdrawnCpus=withdrawn)

    def submit():
        return hydractl("submit", "--shell", "echo >>started; until [ -e go ]; do sleep 0.02; done",
                        cwd=tmp_path).stdout.strip()

    running = submit()
    wait_for_lines(tmp_path / "started", 1)

    # A second has 100 ticks. The CPUs go above 0.5 and 1.5, and return below 0.25 and 1.25, when
    # two checks in a row say so.
    check(0, withdrawn=0)
    check(200, withdrawn=0)
    check(210, withdrawn=1)
    desktop.pass_a_second(lab, 220)
    # Nothing asks for this report.
    wait_for(lambda: "2 withdrawn for its owner" in hydractl("nodes").stdout, "the news")

    waiting = submit()
    (tmp_path / "go").touch()
    hydractl("job", "wait", running)
    check(130, withdrawn=2)
    check(140, withdrawn=2)
    check(100, withdrawn=2)
    assert (tmp_path / "started").read_text() == "\n"
    check(110, withdrawn=1)
    hydractl("job", "wait", waiting)
    check(10, withdrawn=1)
    check(20, withdrawn=0)


def test_the_client_stands_in_for_a_node_that_its_owner_has_taken(lab, tmp_path):
    desktop = Desktop()
    lab.add("desk", desktop.files(), "--cpus", "1", "--upper-threshold", "0.5",
            "--threshold-interval", "0.01")
    for owner_ticks, withdrawn in (0, 0), (200, 0), (210, 1):
        desktop.pass_a_second(lab, owner_ticks)
        lab.wait_for_report("desk", ownerLoad=owner_ticks / 100, withdrawnCpus=withdrawn)
    hydractl("settings", "--lease", "100ms")
    result = hydractl("map", "--array", "1", "--local-fallback", "--shell", "echo $HYDRA_NODE",
                      cwd=tmp_path)
    assert result.stdout == "client-of-job-1\n"


@pytest.mark.parametrize("flags, complaint", [
    (["--label", "a;b"], "--label: a label is 1 to 63"),
    (["--label", ",".join(map(str, range(65)))], "at most 64 labels"),
    (["--horsepower", "nan"], "--horsepower: it needs a number from 0.01 to 1000"),
    (["--upper-threshold", "1", "--lower-threshold", "1"], "upper-threshold that is higher"),
    (["--sensor-root", "/dev/null"], "/dev/null is not a directory"),
], ids=lambda value: value[0])
def test_a_bad_setting_is_named(flags, complaint):
    assert complaint in run([program(NODE), *flags], expect=2).stderr
