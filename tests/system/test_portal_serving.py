"""How the manager serves the portal, and the methods that only a browser needs."""

import base64
import json
import ssl

import pytest

from clusters import MANAGER, call, hydractl, listing, wait_for_manager
from support import CHECKOUT, program, run, stop
from web import Web

CURL = ["curl", "-q", "-sS", "--noproxy", "*"]
WEB = CHECKOUT / "manager/portal/web"


@pytest.fixture
def start_manager(spawn):
    def start(*flags):
        manager = spawn([program(MANAGER), "--listen", "127.0.0.1:0", *flags])
        wait_for_manager()
        return manager

    return start


def served_certificate():
    host, port = listing("status")["httpAddress"].split(":")
    return ssl.get_server_certificate((host, int(port)))


def test_files_come_with_their_policy_and_a_lasting_certificate(start_manager):
    manager = start_manager("--http", "127.0.0.1:0")
    origin = f"http://{listing('status')['httpAddress']}"
    assert hydractl("portal").stdout.startswith(f"{origin}/#login=")
    head, body = run([*CURL, "-i", origin]).stdout.split("\n\n", 1)
    assert body == (WEB / "index.html").read_text()
    assert "Content-Security-Policy: default-src 'none';" in head and "unsafe" not in head
    assert "X-Frame-Options: DENY" in head and "X-Content-Type-Options: nosniff" in head
    assert "no such page" in run([*CURL, f"{origin}/lib/"]).stdout
    assert "use https://" in run([*CURL, "-H", "Host: rebound.example", origin]).stdout

    first = served_certificate()
    stop(manager)
    start_manager("--http", "127.0.0.1:0")
    assert served_certificate() == first


def test_an_administrators_certificate_is_served(start_manager, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=lab", "-addext", "subjectAltName=DNS:*.lab.test,DNS:hydra.test",
         "-out", certificate, "-keyout", key])
    flags = ["--http", "127.0.0.1:0", "--http-certificate", certificate]
    assert "--http-key" in run([program(MANAGER), *flags], expect=2).stderr
    assert "no PEM key" in run([program(MANAGER), "--listen", "127.0.0.1:0", *flags,
                                "--http-key", certificate], expect=1).stderr
    start_manager(*flags, "--http-key", key)
    assert served_certificate() == certificate.read_text()
    assert listing("portal")[1]["url"].startswith("https://hydra.test:")


def test_a_manager_without_http_says_so(start_manager):
    start_manager()
    assert "--http" in hydractl("portal", expect=1).stderr


def test_another_machine_needs_https_and_can_verify_it(add_machine, tmp_path):
    head, laptop = add_machine("head", avahi=False), add_machine("laptop", avahi=False)
    head.start_manager("--no-advertise")
    there = f"{head.host.address}:7401"
    links = [link["url"].split("/#")[0]
             for link in json.loads(head.hydractl("portal", "--json").stdout)]
    assert links[:2] == ["http://127.0.0.1:7401", f"https://{there}"]
    token = head.issue_token("--role", "user")
    assert laptop.hydractl("portal", "--token-file", token).stdout.startswith(f"https://{there}/#")

    authority = tmp_path / "authority.pem"
    authority.write_text(head.hydractl("authority").stdout)
    for name in head.host.address, "head", "head.local":
        assert "<title>" in laptop.host.run([*CURL, "--cacert", authority, "--connect-to",
                                             f"::{there}", f"https://{name}"]).stdout
    assert "use https://" in laptop.host.run([*CURL, "-H", "Host: localhost", there]).stdout
    assert "<title>" in head.host.run([*CURL, "127.0.0.1:7401"]).stdout


def test_uploads_are_checked_and_belong_to_their_user(start_manager, tmp_path):
    start_manager("--http", "127.0.0.1:0")
    web = Web(secure=False)
    session = web.log_in(linkSecret=hydractl("portal").stdout.strip().split("=", 1)[1])

    def put(data):
        return web.call("Portal/PutPiece", {"data": base64.b64encode(data).decode()}, session).body

    def pack(*names, pieces=()):
        files = [{"name": name, "pieces": pieces} for name in names]
        return web.call("Portal/PackFiles", {"files": files}, session).body

    piece = put(b"abc")["digest"]
    assert pack("a", "b/c", pieces=[piece]) == pack("a", "b/c", pieces=[piece]) != pack("a", "b/c")
    assert "at most 2 MiB" in put(bytes(2 * 2**20 + 1))["message"]
    for name in "", "/a", "../a", "a/", "./a":
        assert "cannot be a file's name" in pack(name)["message"]
    for names in ("a", "a"), ("a/b", "a"):
        assert "clash" in pack(*names)["message"]
    assert "from 1 to 1000 files" in pack()["message"]
    assert "10000 pieces" in pack("a", pieces=[piece] * 10001)["message"]
    assert not list((tmp_path / "home/manager/uploads").iterdir())
    web.close()

    token = tmp_path / "ada.token"
    token.write_text(hydractl("token", "--role", "user", "--name", "ada").stdout)
    assert "no archive" in call("Portal/PackFiles", {"files": [{"name": "a", "pieces": [piece]}]},
                                "--token-file", token, expect=1)
