"""An installed prefix is complete: the tutorial runs from its own page with nothing else."""

import os
import re
import socket
import subprocess

import pytest

from support import CHECKOUT, run, wait_for

PROGRAMS = ["hydra-manager", "hydra-node", "hydractl", "protoc-gen-hydra"]
LIBRARIES = ["hydra-cluster", "hydra-rpc"]
TUTORIAL_PORT = "7000"


@pytest.fixture
def shell(prefix, tmp_path):
    """Options for a process that knows only the prefix and the system."""
    return {"cwd": tmp_path, "env": {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path),
                                     "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def test_the_tutorial_works_as_written(shell, spawn, tmp_path):
    """A block after "Write `NAME`:" is a file. A console block's output must match the page."""
    page = (CHECKOUT / "docs/tutorial.md").read_text().replace(TUTORIAL_PORT, free_port())
    blocks = re.findall(r"(?:Write `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```$", page, re.M | re.S)
    assert [language for name, language, _ in blocks if not name and language != "console"] == [
        "sh"], "only the installation may be left out"
    commands_run = 0
    for name, language, text in blocks:
        if name:
            (tmp_path / name).write_text(text)
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                check_command(command, expected, shell, spawn)
                commands_run += 1
    assert commands_run == page.count("\n$ ")


def check_command(command, expected, shell, spawn):
    if command.endswith("&"):
        log = shell["cwd"] / "background.log"
        with log.open("w") as output:
            spawn(["bash", "-c", f"exec {command[:-1]}"], stdout=output, stderr=subprocess.STDOUT,
                  **shell)
        wait_for(lambda: log.read_text().endswith("\n"), f"the output of {command}")
        assert log.read_text() == expected
    else:
        assert run(["bash", "-c", f"exec 2>&1; {command}"], **shell).stdout == expected, command


def test_nothing_refers_to_the_checkout(prefix):
    places = [os.fsencode(CHECKOUT), b"/execroot/", b"/.cache/bazel/"]
    for path in prefix.rglob("*"):
        assert path.resolve().is_relative_to(prefix.resolve())
        if path.is_file():
            content = path.read_bytes().replace(os.fsencode(prefix), b"")
            assert not [place for place in places if place in content], path


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_run(name, shell):
    assert run([name, "--version"], **shell).stdout.startswith(name)


@pytest.mark.parametrize("library", LIBRARIES)
def test_libraries_export_their_headers_and_nothing_else(library, prefix):
    path = prefix / f"lib/lib{library}.so"
    assert f"soname: [lib{library}.so.0]" in run(["readelf", "--dynamic", path]).stdout
    exported = set(run(["nm", "-D", "--defined-only", "--just-symbols", path]).stdout.split())
    declared = {word for header in (prefix / "include").rglob("*.h")
                for word in re.findall(r"\w+", header.read_text())}
    assert exported and exported <= declared


def test_the_rpc_library_needs_no_cluster_dependency(prefix):
    needed = run(["readelf", "--dynamic", prefix / "lib/libhydra-rpc.so"]).stdout
    assert not re.search("sqlite|archive|hwloc|OpenCL", needed)


def public_functions(prefix):
    return [name for header in sorted((prefix / "include/hydra").glob("*.h"))
            for name in re.findall(r"^HYDRA_API[^;(]*?(\w+)\(", header.read_text(), re.M)]


@pytest.mark.parametrize("compiler, libraries", [
    ("cc -xc -std=c11", "$(pkg-config --libs hydra-cluster)"),
    ("c++ -xc++", "$(pkg-config --libs hydra-cluster)"),
    ("cc -xc -std=c11", "$(pkg-config --static --libs hydra-cluster"
                        " | sed -E 's/-l(hydra-[a-z-]+)/-l:lib\\1.a/g')"),
], ids=["c", "c++", "static"])
def test_every_public_function_links(compiler, libraries, prefix, shell, tmp_path):
    headers = sorted(path.relative_to(prefix / "include") for path in prefix.rglob("*.h"))
    functions = public_functions(prefix)
    assert "hydra_server_run" in functions
    (tmp_path / "all.c").write_text(
        "".join(f"#include <{header}>\n" for header in headers) +
        "void (*functions[])(void) = {" +
        "".join(f"(void (*)(void)){name}, " for name in functions) +
        "};\nint main(void) { return google_protobuf_empty_proto.descriptor_size == 0; }\n")
    run(["bash", "-c", f"{compiler} -Wall -Wextra -Werror $(pkg-config --cflags hydra-cluster)"
                       f" all.c {libraries} && ./a.out"], **shell)


def test_installed_protos_can_be_imported(shell, tmp_path):
    (tmp_path / "mine.proto").write_text("""
        syntax = "proto3";
        import "google/protobuf/timestamp.proto";
        import "hydra/v1/management.proto";
        message Mine { google.protobuf.Timestamp at = 1; }""")
    (tmp_path / "main.c").write_text("""
        #include "mine.hydra.h"
        int main(void) { return mine_proto.imports[1] != &hydra_v1_management_proto; }""")
    run(["bash", "-ec", """
        protoc -I. -I"$(pkg-config --variable=protodir hydra-cluster)" --hydra_out=. mine.proto
        cc main.c mine.*.c $(pkg-config --cflags --libs hydra-cluster)
        ./a.out"""], **shell)


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "Usage: tools/install PREFIX"),
    (["a:b"], 1, "pkg-config cannot carry"),
    (["file/below"], 1, "is not a directory"),
])
def test_a_bad_prefix_is_refused(arguments, status, message, tmp_path):
    (tmp_path / "file").touch()
    result = run([CHECKOUT / "tools/install", *arguments], expect=status, cwd=tmp_path)
    assert message in result.stderr
