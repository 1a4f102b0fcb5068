"""Every release's state opens whole in this one, and a newer release's is refused."""

import json
import sqlite3
import tarfile
import time
from contextlib import closing

import pytest

from clusters import MANAGER, NODE, hydractl
from stored_state import PASSWORD, RECORDS, UNIT_TEXT, ask, manager, node
from support import program, run

RELEASES = sorted(RECORDS.iterdir())


def unpack(release, directory):
    with tarfile.open(release / "home.tar.xz") as archive:
        archive.extractall(directory)
    return directory / "home"


def answers_of(release):
    """A reservation can be at most ten years ahead, and is listed only until it is over."""
    answers = json.loads((release / "answers.json").read_text())
    if int(answers["reservation list"]["reservations"][0]["startMs"]) < time.time() * 1000:
        del answers["reservation list"]
    return answers


def only_recorded(answer, recorded):
    """Leaves out the fields that were added since."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {key: only_recorded(answer[key], recorded[key]) for key in answer if key in recorded}
    if isinstance(answer, list) and isinstance(recorded, list) and len(answer) == len(recorded):
        return [only_recorded(*pair) for pair in zip(answer, recorded)]
    return answer


def tables_of(home):
    with closing(sqlite3.connect(home / "manager/state.db")) as database:
        return sorted(database.execute("SELECT name, sql FROM sqlite_schema"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_releases_state_opens_whole(release, tmp_path, monkeypatch):
    home = unpack(release, tmp_path)
    with manager(), node("kept"):
        for question, recorded in answers_of(release).items():
            assert only_recorded(ask(question), recorded) == recorded, question
        hydractl("job", "fetch", 1, tmp_path / "fetched", "--token-file", home / "ada.token")
        assert next((tmp_path / "fetched").rglob("made")).read_text() == UNIT_TEXT
        assert "revoked" in hydractl("status", "--token-file", home / "revoked.token",
                                     expect=1).stderr
        with node("later", "--token-file", home / "node.token"):
            hydractl("job", "wait", 3)
        assert hydractl("job", "cat", 3).stdout == UNIT_TEXT
        assert hydractl("map", "-w", "kept", "--", "echo", input="new\n").stdout == "new\n"
        hydractl("backup", tmp_path / "backup")
        hydractl("login", "--user", "ada", input=PASSWORD)

    monkeypatch.setenv("HYDRA_HOME", str(tmp_path / "fresh"))
    with manager():
        pass
    assert tables_of(home) == tables_of(tmp_path / "fresh"), (
        "a released migration was edited: add another instead")


def test_a_newer_state_is_refused_and_left_as_it_is(tmp_path):
    home = unpack(RELEASES[-1], tmp_path)
    with closing(sqlite3.connect(home / "manager/state.db")) as database:
        database.execute("PRAGMA user_version = 1000")
    (home / "manager/partial/another-boot").mkdir(parents=True)
    (home / "nodes/kept/format").write_text("1000\n")

    def contents():
        return {file: file.is_file() and file.read_bytes() for file in home.rglob("*")}

    before = contents()
    for argv in [[program(MANAGER), "--listen", "127.0.0.1:0"],
                 [program(NODE), "--name", "kept", "--manager", f"unix:{tmp_path}/nobody"]]:
        message = run(argv, expect=1).stderr
        assert "1000" in message and "run the newer Hydra that wrote it" in message
    assert contents() == before
