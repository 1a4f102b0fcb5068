"""hydractl doctor, with each fault caused for real."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from clusters import HYDRACTL, NODE, hydractl
from hosts import Namespaces
from support import program, run, stop, wait_for


@pytest.fixture(autouse=True)
def no_system_bus(request, tmp_path, monkeypatch):
    """Only a host in the test's own network has an Avahi to ask."""
    if "add_machine" not in request.fixturenames:
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")


def doctor(*flags, runner=run, path=None, **options):
    """Each finding as a line. It checks the exit status, and that every trouble has a fix."""
    result = runner([path or program(HYDRACTL), "doctor", "--json", *flags], expect=None, **options)
    findings = json.loads(result.stdout)
    assert result.returncode == any(each["verdict"] == "fault" for each in findings)
    assert all(each["fix"] for each in findings if each["verdict"] in ["warning", "fault"])
    return "".join("{verdict} {check}: {text} -> {fix}\n".format(**each) for each in findings)


def copy_as_version(path, directory, version):
    """The real program, but for the number that it gives."""
    own = hydractl("--version").stdout.split()[-1].encode()
    copy = directory / Path(path).name
    copy.write_bytes(Path(program(path)).read_bytes().replace(
        own + b"\0", version.encode().ljust(len(own) + 1, b"\0")))
    copy.chmod(0o755)
    return copy


def test_it_works_with_no_cluster_and_leaves_nothing(tmp_path, pocl):
    (tmp_path / "tmp").mkdir()
    found = doctor(env={**os.environ, "TMPDIR": str(tmp_path / "tmp")})
    for line in ["ok versions", "ok sandbox", "ok opencl: pthread", "skipped manager",
                 "warning credentials: this account has none", "warning avahi"]:
        assert line in found
    assert [file.name for file in tmp_path.rglob("*")] == ["tmp"]
    assert '-> start a cluster with "hydractl up"' in hydractl("doctor").stdout


def test_it_names_what_is_wrong_with_credentials_and_the_cluster(cluster, spawn, tmp_path):
    found = doctor()
    for line in ["ok manager", "ok credentials", "ok nodes: 3 up", "ok versions: the manager",
                 "skipped avahi"]:
        assert line in found

    user, id = cluster.token_file("user")
    user.chmod(0o644)
    assert "lets anyone read it" in doctor("--token-file", user)
    hydractl("token", "revoke", id)
    assert f"fault credentials: credential {id}" in doctor("--token-file", user)
    user.write_text("nonsense")
    assert "fault credentials" in doctor("--token-file", user)
    token = cluster.token_file("node")[0]
    assert "fault credentials: a node's token" in doctor("--token-file", token)

    elsewhere = {**os.environ, "HYDRA_HOME": str(tmp_path / "elsewhere"), "PATH": str(tmp_path)}
    odd = spawn([copy_as_version(NODE, tmp_path, "0.0.7"), "--name", "odd", "--token-file", token],
                env=elsewhere)
    cluster.wait_for_state("odd", "UP")
    cluster.kill("node2")
    cluster.wait_for_state("node2", "DOWN")
    found = doctor()
    assert "warning nodes: node2: down" in found
    assert "warning versions: odd: not the manager's version: 0.0.7" in found
    assert "odd: taking only administrators' tasks: bubblewrap is not installed" in found
    found = doctor(path=copy_as_version(HYDRACTL, tmp_path, "9.9.9"))
    assert "and hydractl is 9.9.9" in found and "is hydra-node 0.0.7" in found

    found = doctor(env=elsewhere)
    assert "ok credentials: the manager accepts the node" in found
    assert "apt install bubblewrap" in found
    stop(odd)
    hydractl("remove", "odd")
    assert "fault credentials: the node in" in doctor(env=elsewhere)

    os.kill(cluster.pid("manager"), signal.SIGSTOP)
    try:
        assert "fault manager: cannot reach" in doctor("--timeout", "0.5")
    finally:
        cluster.kill("manager")
    assert "fault manager: cannot reach" in doctor()
    assert "fault manager: cannot reach" in doctor(env=elsewhere)

    node = [program(NODE), "--name", "odd"]
    for flags, line in [(["--listen", "127.0.0.1:0"], "skipped manager"), ([], "fault manager")]:
        odd = spawn(node + flags, env=elsewhere)
        wait_for(lambda: line in doctor(env=elsewhere), line)
        stop(odd)


def test_it_reads_the_nodes_settings(tmp_path):
    there = {**os.environ, "HYDRA_HOME": str(tmp_path)}
    (tmp_path / "node.ini").write_text("cpu = 1\n")
    assert f"fault settings: {tmp_path}/node.ini" in doctor(env=there)
    (tmp_path / "node.ini").write_text("lower-threshold = 3\nupper-threshold = 2\n")
    assert "needs an upper-threshold that is higher" in doctor(env=there)
    (tmp_path / "node.ini").write_text("cpus = 1\n")
    assert "ok settings" in doctor(env=there)


def test_it_tries_the_sandbox_where_namespaces_are_forbidden():
    forbid = ["unshare", "--user", "--map-root-user", "sh", "-ec",
              'for kind in user mnt; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done; '
              'exec "$@"', "sh"]
    found = doctor(runner=lambda argv, **options: run(forbid + argv, **options))
    assert "warning sandbox" in found and "allow user namespaces" in found


def test_it_blames_a_bad_temporary_directory_and_not_the_sandbox(tmp_path):
    found = doctor(env={**os.environ, "TMPDIR": "missing"}, cwd=tmp_path)
    assert "$TMPDIR, missing: No such file" in found and "set TMPDIR" in found
    assert "only administrators" not in found
    assert "ok sandbox" in doctor(env={**os.environ, "TMPDIR": "."}, cwd=tmp_path)


def test_it_says_when_the_node_is_absent_or_broken(tmp_path):
    options = {"path": shutil.copy(program(HYDRACTL), tmp_path),
               "env": {**os.environ, "PATH": str(tmp_path)}}
    assert "skipped sandbox" in doctor(**options)
    (tmp_path / "hydra-node").write_bytes(Path(program(NODE)).read_bytes()[:8192])
    (tmp_path / "hydra-node").chmod(0o755)
    assert "hydra-node does not run" in doctor(**options)


@pytest.mark.parametrize("deed, timeout, said", [("abort()", "60", "it crashed"),
                                                 ("pause()", "0.5", "it did not finish")])
def test_it_survives_a_bad_opencl_driver(tmp_path, deed, timeout, said):
    run(["cc", "-shared", "-fPIC", "-o", tmp_path / "driver.so", "-x", "c", "-"],
        input="#include <stdlib.h>\n#include <unistd.h>\n"
              f"__attribute__((constructor)) static void load(void) {{ {deed}; }}")
    (tmp_path / "bad.icd").write_text(str(tmp_path / "driver.so"))
    found = doctor("--timeout", timeout, env={**os.environ, "OCL_ICD_VENDORS": str(tmp_path)})
    assert f"fault opencl: listing the devices failed: {said}" in found


def test_it_measures_the_disks(lab, tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    there = {**os.environ, "HYDRA_HOME": str(small / "home")}
    mounts = Namespaces("--mount")
    try:
        for options, line in [("size=2g", "ok disk"), ("size=200m", "warning disk"),
                              ("ro", "Read-only file system"), ("nr_inodes=1", "no more files"),
                              ("size=16m", f"fault disk: {small} has 16M free")]:
            mounts.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", small])
            assert line in doctor(runner=mounts.run, env=there)
        mounts.popen([program(NODE), "--name", "tight", "--token-file", lab.token], env=there)
        lab.wait_for_state("tight", "UP")
        assert "fault disk: tight: out of disk space" in doctor()
    finally:
        mounts.close()


def test_avahi_is_a_fault_only_when_the_manager_must_be_found_by_it(add_machine):
    head, desk = add_machine("head"), add_machine("desk")
    head.start_manager()
    token = head.issue_token("--role", "user")

    def examine(*flags):
        return doctor("--token-file", token, *flags, runner=desk.host.run, env=desk.environment)

    assert "ok avahi" in examine()
    desk.host.stop_avahi()
    found = examine()
    assert "warning avahi: avahi-daemon is not running" in found and "ok manager" in found
    head.host.stop_avahi()
    assert "warning avahi" in doctor(runner=head.host.run, env=head.environment)
    stop(head.daemon)
    assert "fault avahi" in examine("--timeout", "2")
