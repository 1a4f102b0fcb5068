"""Users, groups and projects, and the audit log."""

import json
import subprocess

import pytest

from clusters import HYDRACTL, call, hydractl, listing
from processes import wait_until_gone
from skeleton_runs import client as skeleton_client
from support import DEADLINE_SECONDS, program, run, wait_for, wait_for_lines

NO_TASKS = {"spec": {"process": {"arguments": ["dHJ1ZQ=="]}}}


@pytest.fixture
def person(cluster, tmp_path):
    """Gives the flags with which to act as a user, by a new token."""
    def flags(name, role="user"):
        issued = listing("token", "--role", role, "--name", name)
        file = tmp_path / f"{issued['credential']['id']}.token"
        file.write_text(issued["token"])
        return "--token-file", file

    return flags


def names(kind, *flags):
    return [each["name"] for each in listing(kind, "list", *flags)[f"{kind}s"]]


def submit(flags, project="", expect=0):
    """Submits a job that stays active and runs nothing. Returns its id, or the error."""
    result = call("Computation/SubmitJob", {"spec": {**NO_TASKS["spec"], "project": project}},
                  *flags, expect=expect)
    return result if expect else result[0]["id"]


def job_ids(flags):
    return [job["id"] for job in listing("job", "list", *flags)["jobs"]]


def test_jobs_and_request_ids_belong_to_the_user_whatever_the_token(person):
    first, second, other = person("ada"), person("ada"), person("bob")
    request = {**NO_TASKS, "requestId": "a"}
    jobs = [call("Computation/SubmitJob", request, *each)[0] for each in (first, second, other)]
    assert [job["id"] for job in jobs] == ["1", "1", "2"]
    assert job_ids(second) == ["1"]
    hydractl("job", "cancel", 1, *second)
    assert names("user") == ["admin", "ada", "bob"]
    assert names("user", *first) == ["ada"]


def test_a_token_cannot_give_other_rights_than_its_user_has(person):
    person("ada")
    assert "not an administrator" in hydractl("token", "--role", "admin", "--name", "ada",
                                              expect=1).stderr
    assert "is an administrator" in hydractl("token", "--role", "user", "--name", "admin",
                                             expect=1).stderr


def test_an_owner_grants_access_and_sees_but_does_not_control_the_projects_jobs(person):
    grace, ada, bob = person("grace"), person("ada"), person("bob")
    hydractl("project", "add", "vision", "--owner", "grace")
    assert "no project vision" in submit(ada, "vision", expect=1)
    hydractl("project", "set", "vision", "--add", "ada,bob", *grace)
    for flags, who in ((["--add", "grace"], ada), (["--fair-share", "9"], grace),
                       (["--owner", "ada"], grace), (["--close"], grace)):
        assert "administrator" in hydractl("project", "set", "vision", *flags, *who,
                                           expect=1).stderr
    assert "administrator" in hydractl("project", "add", "mine", *grace, expect=1).stderr

    job = {"jobId": submit(ada)}
    assert call("Computation/GetJob", job, *grace)[0]["state"] == "ACTIVE"
    assert "no job 1" in call("Computation/GetJob", job, *bob, expect=1)
    assert (job_ids(grace), job_ids(bob)) == (["1"], [])
    for method in "CancelJob", "RetryJob", "ForgetJob", "AddTasks":
        assert "is not yours" in call(f"Computation/{method}", job, *grace, expect=1)

    hydractl("project", "set", "vision", "--remove", "ada", *grace)
    assert "no project vision" in call("Computation/AddTasks", job, *ada, expect=1)
    assert names("project", *ada) == []
    hydractl("job", "cancel", 1, *ada)


def test_a_group_gives_access_and_a_job_needs_one_open_project(person):
    ada = person("ada")
    for name in "a", "b":
        hydractl("project", "add", name)
    hydractl("group", "add", "students", "--add", "ada", "--project", "a")
    hydractl("group", "add", "staff")
    assert (names("group", *ada), names("project", *ada)) == (["students"], ["a"])
    hydractl("project", "set", "b", "--add", "ada")
    assert "--project" in submit(ada, expect=1)
    assert hydractl("map", "--project", "b", "echo", input="x\n").stdout == "x\n"
    assert call("Computation/GetJob", {"jobId": 1})[0]["project"] == "b"
    hydractl("project", "set", "b", "--close")
    assert "closed" in submit(ada, "b", expect=1)
    submit(ada)
    hydractl("group", "remove", "students")
    assert "closed" in submit(ada, expect=1)


def test_a_skeleton_run_names_its_project(cluster):
    hydractl("project", "add", "vision")
    assert run(skeleton_client("project=vision"), input="x\n").stdout == "0 x/1\n"
    assert call("Computation/GetJob", {"jobId": 1})[0]["project"] == "vision"


def test_names_cannot_differ_only_in_case(cluster):
    for kind in ("user", "group", "project"):
        hydractl(kind, "add", "Ada")
        assert f"already a {kind} Ada" in hydractl(kind, "add", "ada", expect=1).stderr
    refused = hydractl("token", "--role", "user", "--name", "ADA", expect=1)
    assert "already a user Ada" in refused.stderr
    hydractl("user", "add", "User1")
    hydractl("token", "--role", "user")
    assert sorted(names("user")) == ["Ada", "User1", "admin", "user2"]


def test_a_change_is_made_whole_or_not_at_all_and_survives_a_kill(cluster):
    hydractl("user", "add", "ada", "--full-name", "Ada")
    for words, error in (
            (["user", "add", "ada", "--admin"], "already a user ada"),
            (["user", "set", "bob", "--admin"], "no user bob"),
            (["user", "add", "a b"], "not a name"),
            (["user", "add", "bob", "--full-name", "x" * 256], "longer than 255"),
            (["project", "add", "p", "--add", "ada,bob"], "no user bob"),
            (["group", "add", "g", "--project", "p"], "no project p"),
            (["group", "remove", "g"], "no group g"),
            (["user", "set", "admin", "--disable"], "always has an administrator"),
            (["user", "set", "admin", "--no-admin"], "always has an administrator")):
        assert error in hydractl(*words, expect=1).stderr
    hydractl("user", "set", "ada", "--full-name", "")
    cluster.kill("manager")
    hydractl("up")
    users = listing("user", "list")["users"]
    assert [(user["name"], user.get("fullName", ""), user.get("isAdministrator", False))
            for user in users] == [("admin", "", True), ("ada", "", False)]
    assert "FULL NAME" in hydractl("user", "list").stdout


def test_a_table_shows_a_long_cell_whole(cluster):
    members = [letter * 60 for letter in "abcde"]
    for name in members:
        hydractl("user", "add", name)
    hydractl("group", "add", "all", "--add", ",".join(members))
    assert ",".join(members) in hydractl("group", "list").stdout


@pytest.mark.parametrize("change, reason", [("--no-admin", "no longer an administrator"),
                                            ("--disable", "disabled")])
def test_losing_rights_ends_open_calls(person, spawn, tmp_path, change, reason):
    ada = person("ada", "admin")
    job = {"jobId": submit(ada)}
    client = spawn([program(HYDRACTL), "exec", *ada, "-w", "node1", "--shell",
                    f"echo $$ >{tmp_path}/started; exec sleep 600"], stderr=subprocess.PIPE)
    pids = wait_for_lines(tmp_path / "started", 1)
    hydractl("user", "set", "ada", change)
    assert client.wait(DEADLINE_SECONDS) == 1
    assert reason.encode() in client.stderr.read()
    wait_until_gone(pids)
    hydractl("exec", *ada, "-w", "node1", "--", "true", expect=1)
    for method in "AddTasks", "RetryJob":
        assert ("disabled" if change == "--disable" else "no longer have") in call(
            f"Computation/{method}", job, *ada, expect=1)
    hydractl("user", "set", "ada", "--admin", "--enable")
    hydractl("exec", *ada, "-w", "node1", "--", "true")


def test_a_former_owner_stops_seeing_output(person, spawn):
    grace = person("grace")
    hydractl("project", "add", "vision", "--owner", "grace")
    job = submit((), "vision")
    call("Computation/AddTasks", {"jobId": job, "firstTask": 1, "entries": ["eA=="]})
    watch = spawn([program(HYDRACTL), "call", "manager", "hydra.v1.Computation/WatchJob", "-d",
                   json.dumps({"jobId": job}), *grace], stdout=subprocess.PIPE,
                  stderr=subprocess.PIPE)
    assert watch.stdout.readline()
    hydractl("project", "set", "vision", "--owner", "admin")
    assert watch.wait(DEADLINE_SECONDS) == 1
    assert b"no job 1" in watch.stderr.read()


def audit():
    """Oldest first, without `up`'s issuing and revoking of a token for its nodes."""
    return [(entry["user"], entry["method"].split("/")[1], entry.get("outcome", ""),
             entry.get("details", "")) for entry in listing("audit")["entries"][-3::-1]]


def test_the_audit_log_has_actions_and_refusals_but_no_secrets(cluster, person):
    ada = person("ada")
    hydractl("user", "set", "ada", "--password", input="correct horse\n")
    hydractl("drain", "node1", *ada, expect=1)
    hydractl("job", "cancel", submit(ada))
    hydractl("job", "cancel", submit(()))
    hydractl("user", "list")
    hydractl("exec", "-w", "node1", "--env", "KEY=hunter2", "--", "echo", "a b\n")
    cluster.kill("manager")
    hydractl("up")
    entries = audit()
    assert entries[:4] == [
        ("admin", "IssueToken", "OK", "role=ROLE_USER name=ada"),
        ("admin", "SaveUser", "OK", "name=ada password=(hidden)"),
        ("ada", "SetDrained", "PERMISSION_DENIED", ""),
        ("admin", "CancelJob", "OK", "job_id=1")]
    assert len(entries) == 5
    assert 'arguments=[echo "a b\\x0a"] environment=(hidden)' in entries[4][3]
    for file in cluster.home.rglob("*"):
        assert not file.is_file() or b"correct horse" not in file.read_bytes()
    assert "People/SaveUser" in hydractl("audit", "--before", 5).stdout


def test_an_action_is_in_the_audit_log_while_it_runs(cluster, spawn):
    client = spawn([program(HYDRACTL), "exec", "-w", "node1", "--", "sleep", "600"])
    (entry,) = wait_for(audit, "the entry")
    assert entry[2] == "" and "sleep 600" in entry[3]
    client.kill()
    wait_for(lambda: audit()[0][2], "its outcome")
