"""Requirements, classes and QoS, with real tasks on unlike nodes."""

import pytest

from clusters import hydractl, listing
from labs import CHIP
from support import wait_for_lines

WHERE = ["--shell", "echo $HYDRA_NODE"]
HOLD = "echo $HYDRA_NODE >>{0}.started; until [ -e {0}.go ]; do sleep 0.02; done"


def nodes_used(*flags, tasks=4):
    return set(hydractl("map", "--array", f"1-{tasks}", *flags, *WHERE).stdout.split())


def submit(directory, *words):
    return hydractl("submit", *words, cwd=directory).stdout.strip()


def standings(job):
    return {node["node"]: node for node in listing("job", "why", job)["ranking"]["nodes"]}


def sensors(celsius, watts, rpm):
    return {CHIP + "name": "coretemp\n", CHIP + "temp1_input": f"{celsius}000\n",
            CHIP + "power1_input": f"{watts}000000\n", CHIP + "fan1_input": f"{rpm}\n"}


def memory(gib):
    return {"proc/meminfo": f"MemTotal: {gib << 20} kB\nMemAvailable: {gib << 20} kB\n"}


@pytest.fixture
def unlike(lab):
    lab.add("small", memory(2), "--cpus", "1", "--architecture", "aarch64", "--os", "Raspbian 12")
    lab.add("wide", memory(8), "--cpus", "4", "--architecture", "x86_64", "--os", "Debian 12",
            "--label", "ib")
    lab.add("deep", memory(64), "--cpus", "2", "--architecture", "x86_64", "--os", "Rocky 9",
            "--label", "ib,ssd")
    return lab


def test_heating_a_node_moves_tasks_away_under_power(lab):
    """
    The bands: FLOPS from 9 down to 1, in steps of 1.6; 40 to 90 C in 10; 100 to 200 W in 20; and
    1000 to 3000 RPM in 400.

             FLOPS   temperature  power     fan        power (1 5 5 5)  performance (5 1 1 1)
      cool   1 E 2   40 A 10      100 A 10  1000 A 10  152/16 = 9.5     40/8 = 5
      mild   5 C 6   55 B 8       110 A 10  1500 B 8   136/16 = 8.5     56/8 = 7
      fast   9 A 10  90 E 2       200 E 2   3000 E 2   40/16 = 2.5      56/8 = 7

    With cool at 95 C, the bands from 55 are 8 wide. Then cool has E, and (2+10+50+50)/16 = 7;
    mild has A, and (6+50+50+40)/16 = 9.125.
    """
    lab.add("fast", sensors(90, 200, 3000), "--cpus", "4", "--flops", "9e9")
    lab.add("mild", sensors(55, 110, 1500), "--cpus", "4", "--flops", "5e9")
    lab.add("cool", sensors(40, 100, 1000), "--cpus", "4", "--flops", "1e9")

    def scores(*words):
        return {node["node"]: node["qos"] for node in listing("policy", *words)["nodes"]}

    assert scores("show", "performance") == {"cool": 5, "mild": 7, "fast": 7}
    assert scores("set", "power") == {"cool": 9.5, "mild": 8.5, "fast": 2.5}
    assert nodes_used() == {"cool"}
    assert [node["horsepower"] for node in standings("last").values()] == [1, 5, 9]
    assert "A 40C" in hydractl("job", "why").stdout

    lab.put("cool", CHIP + "temp1_input", "95000\n")
    lab.wait_for_report("cool", temperatureCelsius=95)
    assert scores("show") == {"cool": 7, "mild": 9.125, "fast": 2.5}
    assert nodes_used() == {"mild"}
    # With weights 1 1 1 5, cool has (2+2+10+50)/8 = 8 and mild (6+10+10+40)/8 = 8.25.
    assert scores("show", "--weight", "temperature=1,power=1") == {
        "cool": 8, "mild": 8.25, "fast": 3}
    assert nodes_used("--policy", "first-free") == {"fast"}
    assert list(standings("last")) == ["fast", "mild", "cool"]


def test_each_requirement_chooses_its_nodes(unlike):
    assert nodes_used("--cpus", 3) == {"wide"}
    assert nodes_used("--mem", "9G") == {"deep"}
    assert nodes_used("--arch", "arm64") == {"small"}
    assert nodes_used("--os", "rocky") == {"deep"}
    assert nodes_used("--label", "ib", "--label", "ssd") == {"deep"}
    assert nodes_used("-w", "small,wide", "-x", "wide", "--disk", "1M") == {"small"}
    assert hydractl("map", "--array", "1", "--cpus", 4, "--shell",
                    "echo $OMP_NUM_THREADS").stdout == "4\n"


def test_why_names_what_excludes_each_node_until_one_joins_that_fits(unlike):
    submitted = hydractl("submit", "--cpus", 3, "--mem", "9G", "--label", "ib", *WHERE)
    assert "none that is up can run it" in submitted.stderr and "job why 1" in submitted.stderr
    assert {name: node["exclusion"] for name, node in standings(1).items()} == {
        "small": "lacks the label ib",
        "wide": "has 8G of memory, and a task needs 9G",
        "deep": "has 2 CPUs, and a task needs 3"}
    assert "--cpus 3 --mem 9G --label ib" in hydractl("job", "why", 1).stdout
    unlike.add("new", memory(16), "--cpus", "3", "--label", "ib")
    assert hydractl("job", "cat", "--follow", 1).stdout == "new\n"

    hydractl("submit", "--disk", "1000T", "--", "true")
    assert "of disk space" in standings(2)["deep"]["exclusion"]
    hydractl("submit", "--gpus", 64, "--", "true")
    assert "a task needs 64" in standings(3)["deep"]["exclusion"]


def test_memory_that_is_set_aside_holds_the_next_task_back(unlike, tmp_path):
    job = submit(tmp_path, "--array", "1-3", "--mem", "3G", "-w", "wide", "--shell",
                 HOLD.format("a"))
    wait_for_lines(tmp_path / "a.started", 2)
    assert standings(job)["wide"]["delay"] == "has 2G of memory free, and a task needs 3G"
    assert listing("job", "info", job)["runningCount"] == "2"
    (tmp_path / "a.go").touch()
    hydractl("job", "wait", job)


def test_a_wide_task_gets_past_an_endless_stream_of_narrow_ones(lab, tmp_path):
    lab.add("only", {}, "--cpus", "3")
    narrow = submit(tmp_path, "--array", "1-1000000", "--shell", "echo >>narrow; sleep 0.0{#}")
    wait_for_lines(tmp_path / "narrow", 6)
    assert nodes_used("--cpus", 3, tasks=2) == {"only"}
    hydractl("job", "cancel", narrow)


def test_classes_steer_jobs_and_outlast_the_manager(cluster):
    hydractl("class", "add", "long", "--mandatory", "time-limit=1h-", "--optional", "mem=-1G",
             "-w", "node1", "--exclusive")
    hydractl("class", "add", "longer", "--mandatory", "time-limit=2h-,rank=2", "-w", "node2")
    assert nodes_used("--time-limit", "1h") == {"node1"}
    assert listing("job", "why")["jobClass"] == "long"
    assert standings("last")["node3"]["exclusion"] == "is not a node of class long"
    assert nodes_used("--time-limit", "3h") == {"node2"}
    assert "node1" not in nodes_used(tasks=12)
    assert standings("last")["node1"]["exclusion"] == "is kept for class long"

    hydractl("map", "--array", "1", "--time-limit", "1h", "--", "false", expect=1)
    hydractl("policy", "set", "power")  # written after the history, so both are on disk
    before = hydractl("class", "list").stdout
    assert before.splitlines()[1].split() == ["long", "time-limit=1h-", "mem=-1G", "node1",
                                              "(exclusive)", "1/2"]
    cluster.kill("manager")
    hydractl("up", "--nodes", "3", "--cpus", "1")
    assert hydractl("class", "list").stdout == before
    assert "power" in hydractl("policy", "show").stdout.splitlines()[0]

    assert "is in its node set" in hydractl("submit", "-w", "nope", *WHERE).stderr
    submitted = hydractl("submit", "-w", "node1", *WHERE)
    assert "node1 is kept for class long" in submitted.stderr
    waiting = submitted.stdout.strip()
    hydractl("class", "remove", "long")
    assert hydractl("job", "cat", "--follow", waiting).stdout == "node1\n"


def test_nodes_join_subgroups_by_their_memory(unlike):
    def members():
        return [line.split() for line in hydractl("subgroups").stdout.splitlines()[1:]]

    assert members() == [["low", "0B", "deep,small,wide"], ["moderate", "6G", "deep,wide"],
                         ["high", "24G", "deep"], ["very-high", "96G", "-"]]
    hydractl("subgroups", "big=32G", "any=0")
    hydractl("class", "add", "hungry", "--mandatory", "mem=1G-", "--subgroup", "big")
    assert nodes_used("--mem", "1G") == {"deep"}
    assert listing("job", "why")["subgroup"] == "any"
    assert "class hungry: it needs the subgroup big" in hydractl("subgroups", "a=0",
                                                                 expect=1).stderr


def test_a_unit_that_builds_on_no_suitable_node_fails_its_job(cluster, tmp_path):
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/deploy.sh").write_text("echo no compiler; exit 1\n")
    result = hydractl("map", "--array", "1-3", "-w", "node2", "--unit", tmp_path / "unit", *WHERE,
                      expect=1)
    assert "no compiler" in result.stderr


def test_wrong_usage_names_its_cause(cluster):
    for words, cause in [
            (["--mem", "4"], "with its unit"), (["--cpus", "0"], "--cpus"),
            (["--device", "tpu"], "cpu, gpu or any"), (["--nodes", ""], "names no node"),
            (["--gpus", "1", "--device", "cpu"], "gpu or any"), (["-w", "a[2-"], "a[2-"),
            (["--policy", "fast"], "first-free"), (["--weight", "load=6"], "=1 to =5"),
            (["--label", b"\xff"], "UTF-8"), (["--local-fallback"], "needs --wait")]:
        assert cause in hydractl("submit", *words, "--", "true", expect=2).stderr
    for condition in ["cpu=1", "cpus=a-b", "mem=4", "cpus=-"]:
        assert condition in hydractl("class", "add", "c", "--mandatory", condition,
                                     expect=2).stderr
    assert "no class c" in hydractl("class", "remove", "c", expect=1).stderr
    assert not listing("job", "list").get("jobs")
