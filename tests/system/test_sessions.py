"""Passwords, sessions, login links, and a browser's cookie."""

import hashlib
import os
import sqlite3
import termios
from contextlib import closing

import pytest

from clusters import call, hydractl, listing
from support import DEADLINE_SECONDS
from terminals import Terminal
from web import Web

PASSWORD = "correct horse"
ADA = {"user": "ada", "password": PASSWORD}


@pytest.fixture
def web(cluster):
    hydractl("user", "add", "ada", "--password", input=PASSWORD + "\n")
    with closing(Web()) as opened:
        yield opened


def query(cluster, sql):
    with closing(sqlite3.connect(cluster.home / "manager/state.db")) as database, database:
        return database.execute(sql).fetchall()


def who(web, headers):
    answer = web.call("Sessions/GetSession", headers=headers)
    return answer.body["user"]["name"] if answer.code == "ok" else answer.code


def link(*flags):
    return call("Sessions/CreateLoginLink", {}, *flags)[0]["secret"]


def test_the_stored_hash_is_scrypts(cluster, web):
    ((stored,),) = query(cluster, "SELECT password FROM users WHERE name = 'ada'")
    assert stored[:3] == bytes([15, 8, 3])
    assert stored[19:] == hashlib.scrypt(PASSWORD.encode(), salt=stored[3:19], n=1 << 15, r=8, p=3,
                                         maxmem=1 << 26, dklen=32)


def test_hydractl_logs_in_changes_the_password_and_logs_out(cluster, web, tmp_path):
    laptop = {"env": {**os.environ, "HYDRA_HOME": str(tmp_path / "laptop")}}
    authority = tmp_path / "authority.pem"
    authority.write_text(hydractl("authority").stdout)
    assert "--authority" in hydractl("login", "--user", "ada", expect=1, **laptop).stderr
    hydractl("login", "--user", "ada", "--manager", listing("status")["address"], "--authority",
             authority, input=PASSWORD, **laptop)
    browser = web.log_in(**ADA)
    for lines, error in ("wrong\nbattery staple", "old password is wrong"), ("a\nb", "from 8"):
        assert error in hydractl("passwd", input=lines, expect=1, **laptop).stderr
    hydractl("passwd", input=f"{PASSWORD}\nbattery staple\n", **laptop)
    assert who(web, browser) == "unauthenticated"
    assert listing("user", "list", **laptop)["users"][0]["name"] == "ada"

    query(cluster, "UPDATE credentials SET expires_ms = 1 WHERE expires_ms IS NOT NULL")
    assert "log in again" in hydractl("status", expect=1, **laptop).stderr
    hydractl("login", "--user", "ada", input="battery staple\n", **laptop)
    bearer = {"Authorization": "Bearer " + (tmp_path / "laptop/login.token").read_text().strip()}
    assert who(web, bearer) == "ada"
    assert hydractl("logout", **laptop).stderr == "hydractl: logged out\n"
    assert who(web, bearer) == "unauthenticated"


def test_a_terminal_does_not_show_the_password(cluster, spawn):
    terminal = Terminal(spawn)
    terminal.start("user", "add", "ada", "--password")
    for prompt in "New password: ", "again: ":
        terminal.expect(prompt)
        assert not termios.tcgetattr(terminal.device)[3] & termios.ECHO
        terminal.type(PASSWORD + "\n")
    assert terminal.process.wait(DEADLINE_SECONDS) == 0
    assert termios.tcgetattr(terminal.device) == terminal.original_modes


def test_every_failure_looks_the_same_and_too_many_are_refused(web):
    hydractl("user", "add", "bob", "--password", input=PASSWORD)
    hydractl("user", "set", "bob", "--disable")
    failures = [web.call("Sessions/Login", request).body for request in (
        {"user": "ada", "password": "wrong"}, {"user": "ada", "password": "x" * 2000},
        {**ADA, "user": "bob"}, {**ADA, "user": "nobody"}, {**ADA, "user": "no name"},
        {"user": "admin"}, {"linkSecret": "0" * 64})]
    assert failures == [failures[0]] * 7 and failures[0]["code"] == "unauthenticated"

    codes = []
    while "resource_exhausted" not in codes:
        assert len(codes) < 25, "the name's limit should come before the address's"
        codes.append(web.call("Sessions/Login", {"user": "ada", "password": "wrong"}).code)
    assert codes.count("unauthenticated") >= 8
    assert who(web, web.log_in(linkSecret=link())) == "admin"


def test_one_address_cannot_try_name_after_name(web):
    codes = []
    while "resource_exhausted" not in codes:
        assert len(codes) < 100
        codes.append(web.call("Sessions/Login", {**ADA, "user": f"u{len(codes)}"}).code)
    assert codes.count("unauthenticated") >= 30


def test_one_connection_carries_nobody_and_several_sessions(web):
    assert who(web, {}) == "unauthenticated"
    web.close()
    ada, administrator = web.log_in(**ADA), web.log_in(linkSecret=link())
    connection = web.connection.sock
    assert [who(web, each) for each in (ada, administrator, ada)] == ["ada", "admin", "ada"]
    answer = web.call("Sessions/Logout", headers=ada)
    assert answer.code == "ok" and "Max-Age=0" in answer.headers["Set-Cookie"]
    assert who(web, administrator) == "admin" and web.connection.sock is connection
    assert who(web, ada) == who(web, {}) == "unauthenticated"


@pytest.mark.parametrize("secure", [True, False])
def test_the_cookie_is_guarded_and_of_no_use_without_its_header(cluster, secure):
    with closing(Web(secure)) as web:
        answer = web.call("Sessions/Login", {"linkSecret": link(), "forBrowser": True})
        cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
        assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
        assert ("Secure" in attributes) == secure and not answer.body.get("token")
        own = {"Cookie": f"other=1; {cookie}; last=2", "Hydra-Csrf-Token": answer.body["csrfToken"]}
        assert who(web, own) == "admin"
        other = web.log_in(linkSecret=link())
        for headers in ({"Cookie": cookie}, {"Hydra-Csrf-Token": own["Hydra-Csrf-Token"]},
                        {**own, "Hydra-Csrf-Token": ""}, {**other, "Cookie": cookie},
                        {**own, "Cookie": cookie[:-1]}):
            assert who(web, headers) == "unauthenticated"


def test_a_link_works_once_and_ends_with_the_token_that_made_it(cluster, web):
    file, token_id = cluster.token_file("user")
    used, unused = link("--token-file", file), link("--token-file", file)
    browser = web.log_in(linkSecret=used)
    assert who(web, browser) == "user1"
    assert web.call("Sessions/Login", {"linkSecret": used}).code == "unauthenticated"
    with closing(Web()) as other:
        watch = other.open_stream("grpc.health.v1.Health/Watch", headers=browser)
        assert next(watch).code == "ok"
        hydractl("token", "revoke", token_id)
        assert next(watch).code == "unavailable"
    assert who(web, browser) == "unauthenticated"
    assert web.call("Sessions/Login", {"linkSecret": unused}).code == "unauthenticated"


def test_a_session_survives_a_restart_but_not_its_users_being_disabled(cluster, web):
    browser = web.log_in(**ADA)
    cluster.kill("manager")
    hydractl("up")
    web.close()
    assert who(web, browser) == "ada"
    hydractl("user", "set", "ada", "--disable")
    hydractl("user", "set", "ada", "--enable")
    assert who(web, browser) == "unauthenticated"
