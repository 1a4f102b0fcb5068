"""Which task starts next, and where."""

from clusters import hydractl, listing
from support import wait_for_lines


def submit(directory, *words):
    return hydractl("submit", *words, cwd=directory).stdout.strip()


def test_priorities_and_prerequisites_decide_the_order(cluster, tmp_path):
    hydractl("drain", "node[1-3]")
    note = ["--array", "1-2", "--shell"]
    first = submit(tmp_path, *note, "echo plain >>order")
    submit(tmp_path, "--priority", -1, *note, "echo low >>order")
    submit(tmp_path, "--priority", 1, *note, "echo high >>order")
    last = submit(tmp_path, "--priority", 9, "--after", first, "--shell", "cat order")
    assert listing("job", "info", last)["notice"] == f"waiting for job {first}"
    hydractl("resume", "node1")
    hydractl("job", "wait", last)
    assert hydractl("job", "cat", last).stdout.split()[:4] == ["high"] * 2 + ["plain"] * 2
    assert wait_for_lines(tmp_path / "order", 6)[4:] == ["low"] * 2


def test_tasks_go_to_the_nodes_where_their_unit_built(cluster, tmp_path):
    unit = tmp_path / "unit"
    unit.mkdir()
    (unit / "deploy.sh").write_text('[ $HYDRA_NODE = node3 ] || { echo no compiler; exit 1; }\n')
    result = hydractl("map", "--array", "1-12", "--unit", unit, "--shell",
                      "echo $HYDRA_NODE $HYDRA_ATTEMPT")
    assert result.stdout == "node3 1\n" * 12
    shown = hydractl("job", "info").stdout
    assert "node1" in shown and "node2" in shown and "no compiler" in shown


def test_a_bad_range_in_a_class_is_told_its_own_mistake(cluster):
    for condition, advice in [("mem=32-64G", "a unit on each size"),
                              ("cpus=2,mem=1G", "repeat the flag"),
                              ("cpus=many", "as in cpus=8-64")]:
        assert advice in hydractl("class", "add", "c", "--mandatory", condition, expect=2).stderr
