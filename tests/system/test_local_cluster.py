"""hydractl up and down, and how nodes join and keep their identity."""

import os
import shutil
import sqlite3
import stat
import subprocess

from clusters import HYDRACTL, MANAGER, NODE, hydractl, listing, wait_for_manager
from processes import is_running
from support import program, run, stop, wait_for

NAMES = ["manager", "node1", "node2", "node3"]


def test_nodes_join_and_report(cluster):
    status = listing("status")
    assert status["address"].startswith("127.0.0.1:")
    assert (status["nodesUp"], status["nodesDown"], status["cpus"]) == (3, 0, 3)
    nodes = cluster.nodes()
    assert list(nodes) == NAMES[1:]
    assert len({node["id"] for node in nodes.values()}) == 3
    report = nodes["node1"]["report"]
    assert report["architecture"] == os.uname().machine
    assert report["cpu"]["count"] == os.cpu_count()
    assert int(report["memory"]["totalBytes"]) > 0 and int(report["disk"]["totalBytes"]) > 0
    assert report["os"] and "load" in report
    assert "node3" in hydractl("nodes").stdout and "3 up" in hydractl("status").stdout


def test_reports_come_on_request(cluster):
    def reported(*flags):
        return int(listing("nodes", *flags)["nodes"][0]["reportedMs"])

    first = reported()
    assert reported("--refresh") > first


def test_up_restarts_only_what_died_at_the_same_address(cluster):
    address = listing("status")["address"]
    ids = {name: node["id"] for name, node in cluster.nodes().items()}
    survivor = cluster.pid("node1")
    cluster.kill("manager")
    cluster.kill("node2")
    hydractl("up")
    assert cluster.pid("node1") == survivor
    assert listing("status")["address"] == address
    assert {name: node["id"] for name, node in cluster.nodes().items()} == ids
    assert listing("status")["nodesUp"] == 3


def test_up_has_a_removed_node_join_again_and_spares_another_clusters(cluster, tmp_path):
    ids = {name: node["id"] for name, node in cluster.nodes().items()}
    hydractl("remove", "node2")
    assert "node2 was removed" in hydractl("up").stderr
    assert [name for name, node in cluster.nodes().items() if node["id"] != ids[name]] == ["node2"]

    hydractl("down")
    (cluster.home / "manager").rename(tmp_path / "first")
    assert "belongs to cluster" in hydractl("up", expect=1).stderr
    assert len(list(cluster.home.glob("nodes/*/certificate.pem"))) == 3


def test_down_stops_everything_and_keeps_the_state(cluster):
    cluster_id = listing("status")["clusterId"]
    pids = [cluster.pid(name) for name in NAMES]
    hydractl("down")
    wait_for(lambda: not any(map(is_running, pids)), "the daemons to end")
    assert not list(cluster.home.glob("*.pid"))
    assert "hydractl up" in hydractl("status", expect=1).stderr
    hydractl("up")
    assert listing("status")["clusterId"] == cluster_id


def test_down_ignores_a_stale_pid_file(cluster, spawn):
    hydractl("down")
    bystander = spawn(["sleep", "600"])
    (cluster.home / "manager.pid").write_text(f"{bystander.pid}\n")
    hydractl("down")
    assert bystander.poll() is None


def test_without_a_cluster_the_message_says_how_to_get_one():
    assert "hydractl up" in hydractl("nodes", expect=1).stderr
    assert "hydractl token" in run([program(NODE)], expect=1).stderr


def test_a_second_daemon_on_one_state_directory_is_refused(cluster):
    second = run([program(MANAGER), "--listen", "127.0.0.1:0"], expect=1)
    assert f"in use by process {cluster.pid('manager')}" in second.stderr
    second = run([program(NODE), "--name", "node1"], expect=1)
    assert f"in use by process {cluster.pid('node1')}" in second.stderr


def test_a_node_needs_its_token_only_once(cluster, spawn):
    token, token_id = cluster.token_file("node")
    first = spawn([program(NODE), "--name", "extra", "--token-file", token])
    cluster.wait_for_state("extra", "UP")
    node_id = cluster.nodes()["extra"]["id"]
    assert stop(first) == 0
    cluster.wait_for_state("extra", "DOWN")
    hydractl("token", "revoke", token_id)
    token.unlink()
    spawn([program(NODE), "--name", "extra", "--token-file", token])
    cluster.wait_for_state("extra", "UP")
    assert cluster.nodes()["extra"]["id"] == node_id


def test_a_node_waits_for_a_manager_that_is_not_up_yet(cluster, spawn):
    token, _ = cluster.token_file("node")
    hydractl("down")
    node = spawn([program(NODE), "--name", "early", "--token-file", token], stderr=subprocess.PIPE)
    assert b"will keep trying" in node.stderr.readline()
    hydractl("up")
    cluster.wait_for_state("early", "UP")


def test_a_name_is_taken_until_its_node_is_revoked(cluster, spawn, tmp_path):
    token, _ = cluster.token_file("node")
    elsewhere = {**os.environ, "HYDRA_HOME": str(tmp_path / "elsewhere")}
    twin = [program(NODE), "--name", "node1", "--token-file", token]
    old_id = cluster.nodes()["node1"]["id"]
    assert "hydractl remove" in run(twin, expect=1, env=elsewhere).stderr

    hydractl("token", "revoke", old_id)
    wait_for(lambda: "was revoked" in cluster.log("node1").splitlines()[-1] and
             not is_running(cluster.pid("node1")), "the revoked node to give up")
    spawn(twin, env=elsewhere)
    cluster.wait_for_state("node1", "UP")
    assert cluster.nodes()["node1"]["id"] != old_id


def test_a_copy_of_a_node_does_not_displace_it(cluster, spawn, tmp_path):
    shutil.copytree(cluster.home / "nodes", tmp_path / "copy" / "nodes",
                    ignore=shutil.ignore_patterns("*.socket"))
    copy = spawn([program(NODE), "--name", "node1"], stderr=subprocess.PIPE,
                 env={**os.environ, "HYDRA_HOME": str(tmp_path / "copy")})
    assert b"already attached" in next(line for line in copy.stderr if b"attach" in line)
    assert "is down" not in cluster.log("manager")


def test_a_node_renews_an_expired_certificate(cluster):
    hydractl("down")
    certificate = cluster.home / "nodes/node1/certificate.pem"
    authority = cluster.home / "manager/authority.pem"
    request = run(["openssl", "x509", "-x509toreq", "-in", certificate,
                   "-key", certificate.with_name("key.pem")]).stdout
    certificate.write_text(run(["openssl", "x509", "-req", "-CA", authority, "-set_serial", "1",
                                "-days", "-1"], input=request).stdout)
    still_valid = ["openssl", "x509", "-in", certificate, "-checkend", "0"]
    run(still_valid, expect=1)
    hydractl("up")
    wait_for(lambda: "renewed" in cluster.log("node1"), "the renewal")
    run(still_valid)
    assert "renewed" not in cluster.log("node2")


def test_state_and_saved_tokens_are_private(cluster):
    run(["sh", "-c", 'umask 0; "$0" token >node.token', program(HYDRACTL)], cwd=cluster.home)
    for file in [cluster.home, *cluster.home.rglob("*")]:
        assert not file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), file


def test_a_newer_database_is_refused(cluster):
    hydractl("down")
    database = sqlite3.connect(cluster.home / "manager/state.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    assert "schema version 999" in hydractl("up", expect=1).stderr


def test_a_lost_authority_is_not_silently_replaced(cluster):
    hydractl("down")
    (cluster.home / "manager/authority.pem").unlink()
    assert "restore it" in hydractl("up", expect=1).stderr


def test_every_command_has_help_with_an_example():
    overview = hydractl("--help").stdout.split("Global flags:")[0]
    assert "\nJobs:\n  map " in overview and "\nThe shell:\n  completion " in overview
    names = [line.split("  ")[1] for line in overview.splitlines() if line.startswith("  ")]
    assert {"up", "exec", "map", "token revoke"} <= set(names)
    for name in names:
        assert "Example:" in hydractl(*name.split(), "--help").stdout
    for path in MANAGER, NODE:
        assert "Example:" in run([program(path), "--help"]).stdout
        run([program(path), "--wrong"], expect=2)
    for words in [], ["wrong"], ["up", "--nodes", "x"], ["exec", "ls"], ["map"]:
        hydractl(*words, expect=2)


def test_down_says_that_it_leaves_a_manager_started_by_hand(cluster, spawn):
    address = listing("status")["address"]
    hydractl("down")
    manager = spawn([program(MANAGER), "--listen", address])
    wait_for_manager()
    hydractl("up")
    assert "the manager runs on" in hydractl("down").stderr
    assert manager.poll() is None


def test_a_closed_standard_stream_is_never_taken_for_a_connection(cluster):
    def with_closed(redirection, *words, **options):
        return run(["sh", "-c", f'exec "$@" {redirection}', "sh", program(HYDRACTL), *words],
                   **options)

    for words in ["token"], ["exec", "-a", "echo"]:
        assert "Bad file descriptor" in with_closed(">&-", *words, expect=1).stderr
    assert "Bad file descriptor" in with_closed("<&-", "map", "echo", expect=1).stderr
    assert with_closed("2>&-", "map", "--shell", "echo {} >&2; echo {}", input="a").stdout == "a\n"


def test_help_for_a_first_word_lists_its_commands():
    for words in ["class", "--help"], ["class", "-h"], ["--help", "class"]:
        text = hydractl(*words).stdout
        assert "class add" in text and "class remove" in text and "policy set" not in text
    assert 'try "pool list"' in hydractl("pools", expect=2).stderr
    assert "unknown command" in hydractl("clas", "--help", expect=2).stderr
    assert "needs one of" in hydractl("class", "show", "--help", expect=2).stderr
