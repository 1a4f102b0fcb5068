"""Who may call the manager, and where secrets go."""

import base64
import hashlib
import os
import subprocess
from pathlib import Path

import pytest

from clusters import HYDRACTL, NODE, call, hydractl, listing
from processes import wait_until_gone
from support import DEADLINE_SECONDS, program, run, wait_for_lines
from web import Web

# Who may call what. A new method fails these tests until it is added to one line.
FOR_ANYONE = {"Login"}
FOR_NODE_TOKENS = FOR_ANYONE | {"Join"}
FOR_NODES = FOR_ANYONE | set("""
    Attach Leave RenewCertificate SendReport GetArchive JoinMulticast ExchangeItems Fence
""".split())
FOR_USERS = FOR_ANYONE | set("""
    GetAuthority GetStatus ListNodes GetHistory Check Watch ServerReflectionInfo
    SubmitJob AddTasks GetJob ListJobs CancelJob RetryJob ForgetJob WaitJob WatchJob
    ListResults ReadResult GetSettings FindArchives PutArchives LeadRun
    GetRules RankNodes ExplainJob InviteFallback
    ListGuests CreateVirtualCluster ListVirtualClusters RemoveVirtualCluster
    Reserve CancelReservation ListReservations ListPools ListAllocations
    ListCosts SetTerms ListAccounts ListLedger GetUsage Export
    GetSession Logout CreateLoginLink ChangePassword ListUsers ListGroups ListProjects SaveProject
    LocatePortal PutPiece PackFiles ListMethods DescribeSymbol
    AddImage ListImages RemoveImage WatchRanks GetRanks Control SetBreakpoint ClearBreakpoint
    GetStacks GetLocals GetRegisters Evaluate ListSources ReadSource GetMessages
""".split())
READ_BY_ADMINISTRATORS = set("""
    ListCredentials ListDetached ListAudit GetSiteRules
""".split())
ADMINISTRATIVE = set("""
    IssueToken RevokeCredential SetDrained RemoveNodes Exec ExecWithInput TendDetached Copy
    ChangeSettings ChangeRules ChangeReservationLimits SaveUser SaveGroup RemoveGroup
    AddPool TryPool ChangePool RemovePool
    SaveCost RemoveCost Deposit ChangeSiteRules GetBackup
""".split())
FOR_ADMINISTRATORS = FOR_USERS | READ_BY_ADMINISTRATORS | ADMINISTRATIVE

PROTOCOLS = ["framed", "grpc", "http"]


class Caller:
    """Sends an empty request to every method that reflection lists."""

    def __init__(self, directory):
        self.authority = directory / "authority.pem"
        self.authority.write_text(hydractl("authority").stdout)
        self.address = listing("status")["address"]
        self.web = Web()
        methods = [method["name"] for service in listing("list", "manager")
                   for method in listing("list", "manager", service["name"])]
        self.methods = sorted(methods, key=lambda method: method.endswith("/Logout"))

    def over_http(self, method, headers):
        answer = self.web.call(method, headers=headers)
        if answer.code == "415":
            answer = next(self.web.open_stream(method, headers=headers))
            self.web.close()
        return answer.code.upper(), answer.body.get("message", "")

    def statuses(self, protocol, headers=None, node=None):
        """Each method's code and message. `node` is a directory with a certificate to show."""
        if protocol == "http":
            self.web.close()
            if node:
                self.web.trust.load_cert_chain(node / "certificate.pem", node / "key.pem")
            return [self.over_http(method, headers) for method in self.methods]
        credential = {"CALL_AUTHORIZATION": headers["Authorization"]} if headers else {}
        if node:
            credential.update(CALL_CERTIFICATE=node / "certificate.pem", CALL_KEY=node / "key.pem")
        target = ("grpcs://" if protocol == "grpc" else "") + self.address
        result = run([program("tests/manager/call_each"), target, self.authority, *self.methods],
                     env={**os.environ, **credential})
        return [line.partition(" ")[::2] for line in result.stdout.splitlines()]

    def admitted(self, refusal, *arguments, **options):
        """The names of the methods that got past the access table, which refuses with `refusal`."""
        names = set()
        for method, (code, message) in zip(self.methods, self.statuses(*arguments, **options),
                                           strict=True):
            assert code != "UNAVAILABLE" and "not implemented" not in message, (method, message)
            if code == "UNAUTHENTICATED" and "login failed" not in message or (
                    code == "PERMISSION_DENIED" and " call " in message):
                assert code == refusal, (method, message)
            else:
                names.add(method.split("/")[1])
        return names


@pytest.fixture
def caller(cluster, tmp_path):
    made = Caller(tmp_path)
    yield made
    made.web.close()


def bearer(token_file):
    return {"Authorization": f"Bearer {token_file.read_text().strip()}"}


def token_message(text):
    return base64.urlsafe_b64decode(text.strip().removeprefix("hydra1_") + "===")[:-4]


def secret_of(text):
    message = token_message(text)
    # Field 5 holds 32 bytes, and comes just before field 6, the address.
    return message[message.rindex(b"127.0.0.1") - 34:][:32]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_role_may_call_its_own_methods_and_no_others(cluster, caller, protocol):
    assert {method.split("/")[1] for method in caller.methods} == (
        FOR_NODE_TOKENS | FOR_NODES | FOR_ADMINISTRATORS)
    assert caller.admitted("UNAUTHENTICATED", protocol) == FOR_ANYONE
    for role, methods in (("node", FOR_NODE_TOKENS), ("user", FOR_USERS),
                          ("admin", FOR_ADMINISTRATORS)):
        token = cluster.token_file(role)[0]
        assert caller.admitted("PERMISSION_DENIED", protocol, bearer(token)) == methods, role

    # The HTTP port asks for no certificate, so a node is nobody there.
    refusal, methods = ("UNAUTHENTICATED", FOR_ANYONE) if protocol == "http" else (
        "PERMISSION_DENIED", FOR_NODES)
    assert caller.admitted(refusal, protocol, node=cluster.home / "nodes/node1") == methods


def test_a_browser_has_its_users_rights_and_none_without_the_csrf_header(cluster, caller):
    for role, methods in ("user", FOR_USERS), ("admin", FOR_ADMINISTRATORS):
        link = call("Sessions/CreateLoginLink", {}, "--token-file", cluster.token_file(role)[0])[0]
        headers = caller.web.log_in(linkSecret=link["secret"])
        cookie = {"Cookie": headers["Cookie"]}
        assert caller.admitted("UNAUTHENTICATED", "http", cookie) == FOR_ANYONE
        assert caller.admitted("PERMISSION_DENIED", "http", headers) == methods


def test_every_administrative_method_is_audited(cluster, caller):
    hydractl("user", "add", "ada", "--admin")
    token = hydractl("token", "--role", "admin", "--name", "ada").stdout.strip()
    caller.statuses("framed", {"Authorization": f"Bearer {token}"})
    audited = {entry["method"].split("/")[1] for entry in listing("audit")["entries"]
               if entry["user"] == "ada"}
    assert audited - FOR_USERS == ADMINISTRATIVE


def test_every_method_refuses_a_wrong_or_revoked_token_and_a_disabled_user(cluster, caller):
    disabled = bearer(cluster.token_file("user")[0])["Authorization"]
    hydractl("user", "set", "user1", "--disable")
    file, token_id = cluster.token_file("admin")
    text = file.read_text()
    message = token_message(text).replace(secret_of(text), bytes(32))
    wrong = base64.urlsafe_b64encode(message + hashlib.sha256(message).digest()[:4]).decode()
    wrong = "hydra1_" + wrong.rstrip("=")
    assert "does not know" in hydractl("status", expect=1,
                                       env={**os.environ, "HYDRA_TOKEN": wrong}).stderr
    hydractl("token", "revoke", token_id)
    for value in ("Bearer ", "Basic YQ==", f"Bearer {text[:-9]}", f"Bearer {wrong}",
                  f"Bearer {text}", disabled):
        assert caller.admitted("UNAUTHENTICATED", "framed", {"Authorization": value}) == FOR_ANYONE


def test_a_nodes_token_says_what_it_is_for(cluster):
    token, _ = cluster.token_file("node")
    result = hydractl("map", "--token-file", token, "--", "true", input="1\n", expect=1)
    assert "only lets a node join" in result.stderr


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
