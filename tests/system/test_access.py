"""Who may call the manager, and where secrets go."""

import base64
import hashlib
import os
import subprocess
from pathlib import Path

import pytest

from clusters import HYDRACTL, NODE, call, hydractl, listing, wait_for_lines, wait_until_gone
from support import DEADLINE_SECONDS, program, run

REFLECTION = "ServerReflectionInfo"
FOR_USERS = {"GetAuthority", "SubmitJob", "AddTasks", "GetJob", "CancelJob", "WatchJob",
             "RetryJob", "ForgetJob", "WaitJob", "ListResults", "ReadResult", "GetSettings",
             "ListJobs", "GetStatus", "ListNodes", "GetHistory", "Check", "Watch", REFLECTION,
             "FindArchives", "PutArchives", "LeadRun", "GetRules", "RankNodes", "ExplainJob",
             "InviteFallback"}


@pytest.fixture
def codes(cluster, tmp_path):
    """Calls every method that reflection lists, and gives each one's status code."""
    authority = tmp_path / "authority.pem"
    authority.write_text(hydractl("authority").stdout)
    methods = [method["name"] for service in listing("list", "manager")
               for method in listing("list", "manager", service["name"])]
    assert {"hydra.v1.Management/Exec", "hydra.v1.Computation/SubmitJob"} <= set(methods)
    assert any(method.endswith(REFLECTION) for method in methods)
    address = listing("status")["address"]

    def call_each(**credential):
        result = run([program("tests/manager/call_each"), address, authority, *methods],
                     env={**os.environ, **credential})
        assert len(result.stdout.split()) == len(methods)
        return dict(zip(methods, result.stdout.split()))

    return call_each


def admitted(codes):
    assert not {"UNAUTHENTICATED", "UNAVAILABLE", "UNIMPLEMENTED"} & set(codes.values()), codes
    return {name.split("/")[1] for name, code in codes.items() if code != "PERMISSION_DENIED"}


def bearer(token_file):
    return f"Bearer {token_file.read_text().strip()}"


def token_message(text):
    return base64.urlsafe_b64decode(text.strip().removeprefix("hydra1_") + "===")[:-4]


def secret_of(text):
    message = token_message(text)
    # Field 5 holds 32 bytes, and comes just before field 6, the address.
    return message[message.rindex(b"127.0.0.1") - 34:][:32]


def test_every_method_refuses_a_caller_with_no_credential(codes):
    assert set(codes().values()) == {"UNAUTHENTICATED"}


def test_every_method_refuses_a_wrong_or_revoked_token(cluster, codes):
    file, token_id = cluster.token_file("admin")
    text = file.read_text()
    message = token_message(text).replace(secret_of(text), bytes(32))
    wrong = base64.urlsafe_b64encode(message + hashlib.sha256(message).digest()[:4]).decode()
    wrong = "hydra1_" + wrong.rstrip("=")
    assert "does not know" in hydractl("status", expect=1,
                                       env={**os.environ, "HYDRA_TOKEN": wrong}).stderr
    hydractl("token", "revoke", token_id)
    for value in "Bearer ", "Basic YQ==", f"Bearer {text[:-9]}", f"Bearer {wrong}", bearer(file):
        assert set(codes(CALL_AUTHORIZATION=value).values()) == {"UNAUTHENTICATED"}


def test_a_nodes_token_can_only_join(cluster, codes):
    token, _ = cluster.token_file("node")
    assert admitted(codes(CALL_AUTHORIZATION=bearer(token))) == {"Join"}
    result = hydractl("map", "--token-file", token, "--", "true", input="1\n", expect=1)
    assert "only lets a node join" in result.stderr


def test_a_nodes_certificate_can_only_serve_as_that_node(cluster, codes):
    node = cluster.home / "nodes/node1"
    result = codes(CALL_CERTIFICATE=node / "certificate.pem", CALL_KEY=node / "key.pem")
    assert admitted(result) == {"Attach", "RenewCertificate", "SendReport"}


def test_people_get_their_roles_methods(cluster, codes):
    user, administrator = (cluster.token_file(role)[0] for role in ("user", "admin"))
    assert admitted(codes(CALL_AUTHORIZATION=bearer(user))) == FOR_USERS
    assert admitted(codes(CALL_AUTHORIZATION=bearer(administrator))) == FOR_USERS | {
        "IssueToken", "ListCredentials", "RevokeCredential", "Exec", "SetDrained", "RemoveNodes",
        "Copy", "ChangeSettings", "ChangeRules", "ExecWithInput", "ListDetached", "TendDetached"}


def test_a_user_cannot_see_or_cancel_anothers_job(cluster):
    owner, other = (cluster.token_file("user")[0] for _ in range(2))
    assert hydractl("map", "--token-file", owner, "echo", input="a\n").stdout == "a\n"
    assert "no job 1" in hydractl("submit", "--token-file", other, "--after", "1", "--", "true",
                                  expect=1).stderr
    for method in ("GetJob", "WatchJob", "WaitJob", "CancelJob", "RetryJob", "ForgetJob",
                   "AddTasks", "ListResults", "ReadResult"):
        assert "no job 1" in call(f"Computation/{method}", {"jobId": 1}, "--token-file", other,
                                  expect=1)
    assert call("Computation/GetJob", {"jobId": 1})[0]["state"] == "SUCCEEDED"


def test_revoking_a_token_closes_its_connections(cluster, spawn, tmp_path):
    token, token_id = cluster.token_file("admin")
    started = tmp_path / "started"
    client = spawn([program(HYDRACTL), "exec", "--token-file", token, "-w", "node1",
                    "--shell", f"echo $$ >{started}; exec sleep 600"], stderr=subprocess.PIPE)
    pids = wait_for_lines(started, 1)
    hydractl("token", "revoke", token_id)
    assert client.wait(DEADLINE_SECONDS) == 1
    assert b"revoked" in client.stderr.read()
    wait_until_gone(pids)
    assert token_id not in [item["id"] for item in listing("token", "list")["credentials"]]


def test_revoking_the_local_token_replaces_it(cluster):
    file = cluster.home / "manager/admin.token"
    old = file.read_text()
    hydractl("token", "revoke", 1)
    hydractl("up")
    assert file.read_text() != old
    hydractl("status", expect=1, env={**os.environ, "HYDRA_TOKEN": old})


def test_login_stores_only_a_working_token_for_a_person(cluster, tmp_path):
    laptop = {**os.environ, "HYDRA_HOME": str(tmp_path / "laptop")}
    node, user = (cluster.token_file(role)[0].read_text() for role in ("node", "user"))
    assert "for hydra-node" in hydractl("login", node, expect=1, env=laptop).stderr
    assert "cut short" in hydractl("login", user[:-5], expect=1, env=laptop).stderr
    hydractl("status", expect=1, env=laptop)
    hydractl("login", input=user + "\r\n", env=laptop)
    assert listing("status", env=laptop)["nodesUp"] == 3
    hydractl("logout", env=laptop)
    hydractl("status", expect=1, env=laptop)


def test_a_repeated_request_does_nothing_twice(cluster, tmp_path):
    def encode(*words):
        return [base64.b64encode(word.encode()).decode() for word in words]

    process = {"arguments": encode("sh", "-c", f"echo ran >>{tmp_path}/runs")}
    requests = {
        "Management/IssueToken": {"requestId": "a", "role": "ROLE_USER", "name": "ada"},
        "Management/Exec": {"requestId": "a", "choice": {"nodes": "node1"},
                            "process": process},
    }
    submission = {"requestId": "a", "spec": {"process": process}}
    job = call("Computation/SubmitJob", submission)
    for method, request in requests.items():
        call(method, request)
    cluster.kill("manager")
    hydractl("up")
    assert call("Computation/SubmitJob", submission) == job
    for method, request in requests.items():
        assert "ALREADY_EXISTS" in call(method, request, expect=1)
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_secrets_stay_out_of_state_logs_and_tasks(cluster, spawn):
    token = cluster.token_file("node")[0].read_text()
    node = spawn([program(NODE), "--name", "extra"], env={**os.environ, "HYDRA_TOKEN": token},
                 stderr=subprocess.PIPE)
    cluster.wait_for_state("extra", "UP")
    places = [hydractl("exec", "-w", "extra", "--", "env", text=False).stdout,
              node.stderr.readline(), Path(f"/proc/{node.pid}/environ").read_bytes()]
    places += [file.read_bytes() for file in cluster.home.rglob("*") if file.is_file()]
    assert any(hashlib.sha256(secret_of(token)).digest() in place for place in places)
    for place in places:
        assert token.encode() not in place and secret_of(token) not in place
    assert secret_of((cluster.home / "nodes/extra/cluster").read_text()) == bytes(32)


def test_a_stock_tls_client_trusts_the_exported_authority(cluster, tmp_path):
    authority = tmp_path / "authority.pem"
    authority.write_text(hydractl("authority").stdout)
    assert "PRIVATE" not in authority.read_text()
    result = run(["openssl", "s_client", "-connect", listing("status")["address"], "-CAfile",
                  authority, "-verify_hostname", "hydra-manager", "-verify_return_error", "-brief"])
    assert "TLSv1.3" in result.stderr and "Verification: OK" in result.stderr
