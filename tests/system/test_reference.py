"""Man pages, completion and the manual's list of commands all follow the command table."""

import os
import pty
import re
import select
import shlex

import pytest

import interfaces
from support import DEADLINE_SECONDS, run


@pytest.fixture(scope="module")
def commands():
    return re.findall(r"^\| `(.*?)` \|", interfaces.reference("markdown"), re.M)


def test_the_manual_lists_every_command():
    listed = interfaces.COMMAND_LIST.search(interfaces.COMMAND_LIST_PAGE.read_text())[0]
    assert listed == interfaces.reference("markdown"), "run tools/record-interfaces --docs"


def test_every_command_has_a_page_that_groff_accepts(commands, prefix):
    pages = sorted((prefix / "share/man/man1").iterdir())
    assert {page.stem for page in pages} == {
        *os.listdir(prefix / "bin"), *(f"hydractl-{name.replace(' ', '-')}" for name in commands),
        *(f"hydractl-{name.split()[0]}" for name in commands)}
    assert run(["groff", "-man", "-Tutf8", "-ww", "-z", *pages]).stderr == ""


@pytest.mark.parametrize("name", ["hydractl", "hydractl submit", "hydractl job wait",
                                  "hydra-manager", "hydra-node", "protoc-gen-hydra"])
def test_man_shows_every_flag_and_the_example(name, prefix):
    environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "LC_ALL": "C.UTF-8", "MANWIDTH": "200"}
    text = run([*name.split(), "--help"], env=environment).stdout
    page = run(["man", name.replace(" ", "-")], env=environment).stdout
    for flag in re.findall(r"--[a-z_-]+", text):
        assert flag in page
    for line in text.partition("Example:\n")[2].splitlines():
        assert f"{line}\n" in page


def test_the_page_of_a_group_names_the_page_of_each_of_its_commands(commands, prefix):
    page = run(["man", "hydractl-job"],
               env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "LC_ALL": "C.UTF-8"}).stdout
    assert re.findall(r"hydractl-(\S+)\(1\)", page) == [
        name.replace(" ", "-") for name in commands if name.startswith("job ")]


def offered(prefix, *words):
    kind, *lines = run([prefix / "bin/hydractl", "completion", "next", "--",
                        *words]).stdout.splitlines()
    return kind, [line.split("\t")[0] for line in lines]


def test_every_command_is_offered(commands, prefix):
    assert offered(prefix, "")[1] == list(dict.fromkeys(name.split()[0] for name in commands))
    for group in {name.split()[0] for name in commands if " " in name}:
        assert offered(prefix, group, "")[1] == [
            name.split()[1] for name in commands if name.startswith(f"{group} ")]


@pytest.mark.parametrize("line, kind, words", [
    ("--token-file ", "files", []),
    ("job fetch ", "words", ["last"]),
    ("job fetch 7 ", "directories", []),
    ("job wait 7 ", "words", []),
    ("token --role ", "words", ["node", "user", "admin"]),
    ("exec -a -- ", "programs", []),
    ("exec -a ls --", "files", []),
    ("policy set ", "words", ["balanced", "power", "performance", "first-free"]),
    ("job list --state ", "words", ["active", "succeeded", "failed", "cancelled"]),
])
def test_a_word_is_completed_by_its_place(line, kind, words, prefix):
    assert offered(prefix, *line.split(" ")) == (kind, words)


def test_an_unknown_shell_is_refused(prefix):
    assert "bash and zsh" in run([prefix / "bin/hydractl", "completion", "fish"], expect=2).stderr


TYPED = {
    "subm\t": "submit",
    "job wa\tl\t": "job wait last",
    "--manager a:1 job wait --no-p\t": "--manager a:1 job wait --no-progress",
    "sandbox --network of\t": "sandbox --network off",
    "sandbox --network=of\t": "sandbox --network=off",
    "nodes --token-file sec\t": "nodes --token-file secret file",
    "nodes --token-file=sec\t": "nodes --token-file=secret file",
    "job fetch 7 res\tx": "job fetch 7 results/x",
    "exec -a -- sha256s\t": "exec -a -- sha256sum",
}


@pytest.mark.parametrize("shell, setup", [
    ("bash --norc", "source {}/share/bash-completion/completions/hydractl"),
    ("zsh -f", "fpath+=({}/share/zsh/site-functions); autoload compinit; compinit -u -D"),
    ("zsh -f", "autoload compinit; compinit -u -D; source <(hydractl completion zsh)"),
], ids=["bash", "zsh", "zsh-sourced"])
def test_tab_completes_in_a_real_shell(shell, setup, prefix, spawn, tmp_path):
    (tmp_path / "secret file").touch()
    (tmp_path / "results").mkdir()
    (tmp_path / "result.txt").touch()
    terminal, inside = pty.openpty()
    process = spawn(["setsid", "--ctty", *shell.split()], stdin=inside, stdout=inside,
                    stderr=inside, cwd=tmp_path,
                    env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "TERM": "dumb", "HOME": tmp_path})
    os.close(inside)

    def enter(keys):
        os.write(terminal, keys.encode() + b"\n")
        seen = b""
        while not (shown := re.search(rb"<<(.*)>>.*ready>", seen, re.S)):
            assert select.select([terminal], [], [], DEADLINE_SECONDS)[0], seen
            seen += os.read(terminal, 4096)
        return shown[1].decode()

    try:
        enter(setup.format(shlex.quote(str(prefix))) + "; bindkey -e; PS1=ready'>';"
              " show() { shift; printf '<''<%s>''>' \"$*\"; }; show x")
        # Control-A goes to the line's start, so that the completed line is shown and not run.
        assert {keys: enter(f"hydractl {keys}\x01show ") for keys in TYPED} == TYPED
    finally:
        os.close(terminal)
        process.wait(DEADLINE_SECONDS)
