"""hydractl cp."""

import json
import os
import random
import subprocess
from base64 import b64encode
from pathlib import Path

import pytest

from clusters import HYDRACTL, hydractl
from processes import process_status
from support import DEADLINE_SECONDS, program, wait_for
from trees import describe, make_tree

MIB = 1024 * 1024
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@pytest.fixture(autouse=True)
def node_home(tmp_path, monkeypatch):
    """The home of the account that runs the nodes."""
    monkeypatch.setenv("HOME", str(make_tree(tmp_path / "account", {})))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "account"


@pytest.fixture
def tree(tmp_path):
    root = make_tree(tmp_path / "tree", {
        "run": "#!/bin/sh\n", "empty": "", "a b/\udcff\n:\u00e9": b"\0\xff", "d" * 200 + "/e": "x",
        "locked/file": "y", "large": random.Random(1).randbytes(3 * MIB) + bytes(MIB)})
    (root / "nothing").mkdir()
    for name, target in {"self": ".", "dangling": "/no/such", "up": "../" + "u" * 150}.items():
        (root / name).symlink_to(target)
    for name, mode in {"run": 0o751, "empty": 0o400, "locked": 0o555, "nothing": 0o777}.items():
        (root / name).chmod(mode)
    return root


def stages(directory):
    return list(directory.glob(".hydra-cp-*"))


def test_a_tree_goes_there_and_back_unchanged(cluster, tree, tmp_path, node_home):
    for _ in range(2):
        hydractl("cp", tree, "node1:")
        assert describe(node_home / "tree") == describe(tree)
    hydractl("cp", "node1:~/tree", "back")
    assert describe(tmp_path / "back") == describe(tree)

    hydractl("cp", "node[1-3]:tree", "gathered")
    assert sorted(os.listdir("gathered")) == ["node1", "node2", "node3"]
    for node in os.listdir("gathered"):
        assert describe(tmp_path / "gathered" / node / "tree") == describe(tree)

    hydractl("cp", tree, "node[1-3]:shared")
    assert describe(node_home / "shared") == describe(tree)


def test_the_destination_is_read_as_cp_reads_it(cluster, tmp_path, node_home):
    make_tree(tmp_path, {"file": "new", "a:b": "colon", "tree/inner": "new"})
    make_tree(node_home, {"old/tree/inner": "old", "old/tree/other": "old", "slash/x": ""})
    (node_home / "old").chmod(0o701)
    (tmp_path / "link").symlink_to("file")
    for *sources, destination, result in [
            ("file", "old", "old/file"), ("file", "slash/", "slash/file"),
            ("file", "made/too/", "made/too/file"), ("link", "named", "named"),
            ("tree/", "old", "old/tree/inner"), ("tree/.", "old", "old/inner"),
            ("./a:b", "file", "both", "both/file")]:
        hydractl("cp", *sources, f"node1:{destination}")
        assert (node_home / result).read_text() == "new"
    assert (node_home / "old/tree/other").read_text() == "old"
    assert (node_home / "old").stat().st_mode & 0o777 == 0o701

    for destination, result in [("tree", "tree/named"), ("new/", "new/named"), ("other", "other")]:
        hydractl("cp", "node1:named", destination)
        assert Path(result).read_text() == "new"
    hydractl("cp", "node1:/proc/version", ".")
    assert Path("version").read_text() == Path("/proc/version").read_text()


def test_a_file_is_replaced_and_not_rewritten(cluster, tmp_path, node_home):
    make_tree(tmp_path, {"file": "new", "account/file": "old"})
    with (node_home / "file").open() as reader:
        hydractl("cp", "file", "node1:file")
        assert reader.read() == "old"
    assert describe(node_home) == {"file": describe(tmp_path)["file"]}


def test_a_link_at_the_destination_is_neither_replaced_nor_followed(cluster, tmp_path, node_home):
    make_tree(tmp_path, {"file": "new", "account/kept": "old"})
    link = node_home / "link"
    link.symlink_to("kept")
    for source, destination in ("file", "node1:link"), (f"node1:{tmp_path}/file", link):
        assert "link: it is a link" in hydractl("cp", source, destination, expect=1).stderr
    assert link.is_symlink() and link.read_text() == "old" and not stages(node_home)


def test_a_copy_into_its_own_source_leaves_out_stages(cluster, node_home):
    project = make_tree(node_home / "project", {
        "large": random.Random(1).randbytes(32 * MIB), "saved/.hydra-cp-abcdef/half": ""})
    hydractl("cp", "-r", project, "node1:project/saved/")
    assert sorted(os.listdir(project / "saved/project")) == ["large", "saved"]
    assert os.listdir(project / "saved/project/saved") == []


def test_failures_name_the_node_and_the_cause(cluster, tmp_path, node_home):
    make_tree(tmp_path, {"file": bytes(8 * MIB), "tree/x": "", "account/plain": "kept"})
    os.mkfifo(node_home / "pipe")
    cluster.kill("node2")
    cluster.wait_for_state("node2", "DOWN")
    errors = hydractl("cp", "file", "node[1-2,9]:", expect=1).stderr
    assert "node2: unreachable" in errors and "node9: no such node" in errors
    assert "node1" not in errors and (node_home / "file").exists()

    for source, destination, cause in [
            ("absent", "node1:", "cannot read absent"),
            ("node1:absent", "made/", "node1: cannot read absent"),
            ("file", "node1:plain/x", "cannot create the directory plain"),
            ("tree", "node1:plain", "cannot replace plain"),
            ("file", "node1:pipe", "a pipe"), ("node1:pipe", ".", "a pipe")]:
        assert cause in hydractl("cp", source, destination, expect=1).stderr
    assert sorted(os.listdir(node_home)) == ["file", "pipe", "plain"]
    assert (node_home / "plain").read_text() == "kept" and not Path("made").exists()

    user, _ = cluster.token_file("user")
    assert "may not" in hydractl("cp", "--token-file", user, "file", "node1:", expect=1).stderr
    for words in ("a", "b"), ("n:a", "n:b"), ("node[:a", "b"), ("n:a", "b", "c"), ("", "n:"):
        hydractl("cp", *words, expect=2)


@pytest.mark.parametrize("mishap", ["client dies", "archive is cut short", "node dies"])
def test_a_broken_copy_to_a_node_leaves_the_old_file(mishap, cluster, spawn, node_home):
    make_tree(node_home, {"file": "old"})
    client = spawn([program(HYDRACTL), "call", "manager", "hydra.v1.Copying/Copy", "-d", "@-"],
                   stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    name = b64encode(b"file").decode()
    order = {"kind": "TO_NODE", "node": "node1", "path": name, "name": name}
    print(json.dumps({"order": order, "data": b64encode(ZSTD_MAGIC).decode()}), file=client.stdin,
          flush=True)
    wait_for(lambda: stages(node_home), "the copy to start")
    if mishap == "node dies":
        cluster.kill("node1")
        client.wait(DEADLINE_SECONDS)
        assert "the node was lost" in client.stderr.read()
    else:
        if mishap == "client dies":
            client.kill()
        else:
            assert "cut short" in client.communicate(timeout=DEADLINE_SECONDS)[1]
        wait_for(lambda: not stages(node_home), "the stage to be removed")
    assert (node_home / "file").read_text() == "old"


def test_a_tree_that_breaks_off_replaces_nothing(cluster, tmp_path, node_home):
    make_tree(node_home, {"tree/first": "new", "tree/large": os.urandom(4 * MIB)})
    os.mkfifo(node_home / "tree/pipe")
    before = describe(make_tree(tmp_path / "tree", {"first": "old"}))
    assert "tree/pipe" in hydractl("cp", "node1:tree", ".", expect=1).stderr
    assert describe(tmp_path / "tree") == before


def test_the_daemons_hold_little_of_a_large_file(cluster, tmp_path):
    def peak_kib(name):
        return int(process_status(cluster.pid(name))["VmHWM"].split()[0])

    contents = os.urandom(64 * MIB)
    make_tree(tmp_path, {"large": contents})
    before = {name: peak_kib(name) for name in ("manager", "node1")}
    hydractl("cp", "large", "node1:")
    hydractl("cp", "node1:large", "back")
    assert Path("back").read_bytes() == contents
    assert all(peak_kib(name) - before[name] < 32 * 1024 for name in before)
