"""Today's build keeps every interface that a release recorded, and the guards notice if not.

docs/compatibility.md has the rules, and how to record a release.
"""

import json
import re
import shutil

import pytest

import c_interface
import framed
import generated_interface
import interfaces
import interop
import wire
from clusters import hydractl
from support import run, stop, wait_for

RELEASES = pytest.mark.parametrize("release", interfaces.releases(), ids=lambda path: path.name)
CONVERSATIONS = sorted(interfaces.RECORDS.glob("*/wire/*.gz"))


@pytest.fixture(scope="module")
def server():
    with interop.serving("hydra") as started:
        yield started.address


def test_a_release_is_recorded():
    assert interfaces.releases() and {path.stem for path in CONVERSATIONS} >= set(wire.CASES)


@RELEASES
@pytest.mark.parametrize("kind", interfaces.KINDS)
def test_nothing_recorded_has_changed(kind, release, prefix):
    found = interfaces.breaks(interfaces.read_facts(release, kind), interfaces.KINDS[kind](prefix))
    assert not found, "\n".join(["See docs/compatibility.md.", *found])


@pytest.mark.parametrize("path", CONVERSATIONS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_recorded_bytes_suit_the_server_and_the_client(path, server):
    wire.play_to_server(server, wire.load(path))
    wire.play_to_client(path.stem, wire.load(path))


@RELEASES
def test_an_old_program_runs_with_the_library(release, prefix, spawn, tmp_path):
    """The server has the old headers, as if it had not been rebuilt. The client has today's."""
    interfaces.unpack_program(release, tmp_path)
    sample = tmp_path / interfaces.KEPT_SAMPLE
    for name, headers in ("server", tmp_path), ("client", prefix):
        run(["cc", "-Wall", "-Wextra", "-Werror", f"-I{tmp_path}", f"-I{headers}/include",
             f"-I{prefix}/include", sample / f"{name}.c", *sample.glob("notes.*.c"), "-pthread",
             f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lhydra-rpc", "-lprotobuf-c",
             "-o", tmp_path / name])
    log = tmp_path / "log"
    with log.open("w") as output:
        process = spawn([tmp_path / "server", "127.0.0.1:0"], stderr=output)
    address = wait_for(lambda: re.search(r"listening on (.+)\n", log.read_text()), "the server")[1]
    lines = run([tmp_path / "client", address]).stdout.splitlines()
    assert {"added note 1", "imported 3 notes", "found 2: buy bread",
            "read 1: buy milk"} <= set(lines)
    assert stop(process) == 0


@RELEASES
def test_the_generator_keeps_its_names(release, prefix, tmp_path):
    interfaces.unpack_program(release, tmp_path)
    sample = tmp_path / interfaces.KEPT_SAMPLE
    run(["protoc", f"--plugin={prefix}/bin/protoc-gen-hydra", "--hydra_out=.",
         f"{interfaces.KEPT_SAMPLE}/notes.proto"], cwd=tmp_path)
    run(["cc", "-fsyntax-only", "-Wall", "-Werror", f"-I{tmp_path}", f"-I{prefix}/include",
         sample / "server.c", sample / "client.c"])


def test_the_cluster_library_exports_no_message(prefix):
    """A new field moves a message's members, so a shared descriptor would misread old programs."""
    assert not [name for name in c_interface.library_facts(prefix / "lib")
                if re.search("hydra_+v1", name)]


def edit(path, *changes):
    text = path.read_text()
    for pattern, replacement in changes:
        text, count = re.subn(pattern, replacement, text, count=1)
        assert count == 1, pattern
    path.write_text(text)


def test_a_program_may_have_another_layout_of_the_clusters_messages(prefix, cluster, tmp_path):
    """It knows two fields of Requirements, as if the library had gained the rest since."""
    found = interfaces.proto_facts(prefix)
    cpus, memory = (re.search(r"= (\d+)", found[f"field hydra.v1.Requirements.{name}"])[1]
                    for name in ("cpus", "memory_bytes"))
    (tmp_path / "hydra/v1").mkdir(parents=True)
    (tmp_path / "hydra/v1/requirements.proto").write_text(f"""
        syntax = "proto3"; package hydra.v1; message Policy {{}}
        message Requirements {{ int64 memory_bytes = {memory}; int32 cpus = {cpus}; }}""")
    (tmp_path / "main.c").write_text("""
        #include <hydra/run.h>
        int main(void) {
            Hydra__V1__Requirements needs = HYDRA__V1__REQUIREMENTS__INIT;
            needs.cpus = 1;
            needs.memory_bytes = 12345678;
            hydra_run_options options = {(const char *[]){"true", NULL}, .requirements = &needs};
            hydra_status status;
            return !hydra_run_finish(hydra_run_start(&options, &status), &status);
        }""")
    run(["protoc", f"--plugin={prefix}/bin/protoc-gen-hydra", "--hydra_out=.",
         "hydra/v1/requirements.proto"], cwd=tmp_path)
    run(["cc", "-I.", f"-I{prefix}/include", "main.c", "hydra/v1/requirements.pb-c.c",
         f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lhydra-cluster", "-lhydra-rpc",
         "-lprotobuf-c"], cwd=tmp_path)
    run([tmp_path / "a.out"])
    job = json.loads(hydractl("job", "info", "--json").stdout)
    assert job["spec"]["requirements"]["memoryBytes"] == "12345678"


def names(found):
    return {line.split(": ")[0] for line in found}


def test_the_guard_tells_a_header_break_from_an_addition(prefix, tmp_path):
    headers = shutil.copytree(prefix / "include", tmp_path / "include") / "hydra"
    recorded = c_interface.header_facts(headers.parent)
    edit(headers / "limits.h", (r"(?=\} hydra_limits)", "    int64_t more;\n"))
    edit(headers / "loop.h", ("(?=HYDRA_END_DECL)", "HYDRA_API void hydra_loop_more(void);\n"))
    edit(headers / "stub.h", (r"(?=\} hydra_event_type)", "HYDRA_EVENT_MORE,\n"))
    edit(headers / "embedded.h", ("uint32_t credit;", "uint64_t private_credit;"))
    assert interfaces.breaks(recorded, c_interface.header_facts(headers.parent)) == []

    edit(headers / "limits.h", ("int64_t max_nesting", "uint64_t max_nesting"))
    edit(headers / "loop.h", (r"int hydra_loop_fd", "long hydra_loop_fd"),
         (r"HYDRA_API void hydra_loop_run.*", ""))
    edit(headers / "stub.h", ("(?=HYDRA_EVENT_DONE,)", "HYDRA_EVENT_EARLY,"),
         (r"(?=\} hydra_service;)", "    void *more;\n"))
    edit(headers / "server.h", ("bool no_reflection;", "bool no_reflection, in_padding;"))
    edit(headers / "base.h", (r"HYDRA_OFF \(-1\)", "HYDRA_OFF (-2)"))
    edit(headers / "embedded.h", ("void hydra_embedded_poll", "bool hydra_embedded_poll"))
    edit(headers / "hydra.h", ("#include <hydra/json.h>", ""))
    edit(headers / "interceptor.h", ("#define HYDRA_MAX_INTERCEPTORS 8", ""))
    edit(headers / "tls.h", ("(?=HYDRA_END_DECL)", "#define HYDRA_MAX_INTERCEPTORS 8\n"))
    assert names(interfaces.breaks(recorded, c_interface.header_facts(headers.parent))) == {
        "member hydra_limits.max_nesting", "type of hydra_loop_fd", "type of hydra_loop_run",
        "header hydra/loop.h declares hydra_loop_run", "constant HYDRA_EVENT_DONE",
        "size of hydra_service", "member hydra_server_options.in_padding", "macro HYDRA_OFF",
        "type of hydra_embedded_poll", "header hydra/hydra.h includes hydra/json.h",
        "header hydra/interceptor.h declares HYDRA_MAX_INTERCEPTORS"}


def test_the_guard_tells_a_lost_symbol_from_a_new_one(tmp_path):
    def exports(source):
        run(["cc", "-shared", "-xc", "-", "-Wl,-soname,lib.so.0", "-o", tmp_path / "libhydra-x.so"],
            input=source)
        return c_interface.library_facts(tmp_path)

    recorded = exports("void f(void) {} int a[1];")
    assert interfaces.breaks(recorded, exports("void f(void) {} int a[1], b;")) == []
    assert names(interfaces.breaks(recorded, exports("int a[2];"))) == {
        "lib.so.0 exports f", "lib.so.0 exports a"}


def test_the_guard_notices_a_changed_stub(prefix, monkeypatch):
    recorded = generated_interface.facts(prefix)
    proto = generated_interface.PROTOS["kept.proto"].replace("rpc Load(stream ", "rpc Load(")
    monkeypatch.setitem(generated_interface.PROTOS, "kept.proto", proto.replace("optional ", ""))
    assert names(interfaces.breaks(recorded, generated_interface.facts(prefix))) >= {
        "type of kept_http_shop_load_write", "embedded type of kept_http_shop_load_write",
        "member kept_http_shop_handlers.load", "type of kept__item__has_count"}


def test_the_guard_tells_a_proto_break_from_an_addition(tmp_path):
    path = tmp_path / "share/hydra/proto/hydra/v1/a.proto"
    path.parent.mkdir(parents=True)
    path.write_text("""syntax = "proto3"; package p; enum E { X = 0; Y = 1; }
        message M { int32 a = 1; int32 b = 2; int32 c = 3; int32 d = 4; }
        service S { rpc F(M) returns (M); }""")
    recorded = interfaces.proto_facts(tmp_path)
    edit(path, ("(?=int32 a)", "optional bool e = 9;"), ("(?=Y)", "Z = 2;"),
         ("(?=rpc)", "rpc G(M) returns (E2);"), ("(?=service)", "message E2 {}"))
    assert interfaces.breaks(recorded, interfaces.proto_facts(tmp_path)) == []
    edit(path, ("a = 1", "a = 5"), ("int32 b", "string b"), ("int32 c", "int32 renamed"),
         ("int32 d = 4;", "oneof o { int32 d = 4; }"), ("Y = 1", "Y = 3"), (r"F\(", "F(stream "))
    assert names(interfaces.breaks(recorded, interfaces.proto_facts(tmp_path))) == {
        "field p.M.a", "field p.M.b", "field p.M.c", "field p.M.d", "value p.E.Y", "method p.S/F"}
    recorded = interfaces.proto_facts(tmp_path)
    edit(path, (r"enum E \{.*?\}", ""))
    path.with_name("b.proto").write_text(
        'syntax = "proto3"; package p; enum E { X = 0; Z = 2; Y = 3; }')
    assert names(interfaces.breaks(recorded, interfaces.proto_facts(tmp_path))) == {"enum p.E"}


def test_the_guard_tells_a_lost_flag_from_a_new_one(prefix):
    current = interfaces.command_facts(prefix)
    earlier = {name: text for name, text in current.items() if "hydractl job " not in name}
    assert interfaces.breaks(earlier, current) == []
    changed = {"hydractl map -k": "--kill", "hydra-node --cpus": "switch",
               "hydractl down with 1 arguments": "accepted"}
    assert names(interfaces.breaks(current | changed, current)) == set(changed)


def test_the_guard_notices_a_timeout_in_another_unit():
    pieces = wire.load(interfaces.releases()[0] / "wire/distant_deadline.gz")
    in_milliseconds = (24 * 3600 * 1000).to_bytes(8, "big")
    with pytest.raises(AssertionError, match="expected .*'open'"):
        wire.play_to_client("distant_deadline", [
            (sender, re.sub(rb"(?s)(?<=EmptyCall).{8}", lambda _: in_milliseconds, piece))
            for sender, piece in pieces])


def test_the_guard_tells_a_wire_break_from_an_addition(server):
    pieces = wire.load(interfaces.releases()[0] / "wire/status_code_and_message.gz")

    def changed(end, change):
        return [(sender, change(piece) if sender == end else piece) for sender, piece in pieces]

    with pytest.raises(AssertionError, match="expected .*'status'"):
        wire.play_to_server(server, changed(wire.LISTENER, lambda p: p.replace(b"test", b"TEST")))
    with pytest.raises(AssertionError, match="expected .*'open'"):
        wire.play_to_client("status_code_and_message",
                            changed(wire.DIALER, lambda p: p.replace(b"grpc", b"GRPC")))
    unknown_frame = wire.HEAD.pack(10, framed.GOAWAY + 100, 0, 0)
    wire.play_to_server(server, [*pieces[:4], (wire.DIALER, unknown_frame), *pieces[4:]])
