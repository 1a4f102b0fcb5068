"""The embedded client and its stubs, built for a Cortex-M4."""

import shutil
from pathlib import Path

import pytest

from support import CHECKOUT, program, run

MOST_CODE_BYTES = 6 * 1024
SAMPLE = CHECKOUT / "samples/sensor"


def generate(directory, name, expect=0):
    return run(["protoc", f"--plugin={program('codegen/protoc-gen-hydra')}", "-I.",
                "-I/usr/lib/python3/dist-packages/proto", "--nanopb_out=.", "--hydra_out=.",
                "--hydra_opt=nanopb", name], cwd=directory, expect=expect)


def cross_compile(directory, *sources):
    """Returns the object files. Only nanopb's headers are taken from the host."""
    for header in Path("/usr/include").glob("pb*.h"):
        shutil.copy(header, directory)
    run(["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-Os", "-std=c11", "-Wall", "-Wextra",
         "-Werror", "-pedantic", "-I.", f"-I{CHECKOUT}/rpc/include", "-c", *sources], cwd=directory)
    return [directory / (Path(source).stem + ".o") for source in sources]


def test_it_is_small_and_needs_only_nanopb_and_string_functions(tmp_path):
    for name in ("station.proto", "station.options"):
        shutil.copy(SAMPLE / name, tmp_path)
    generate(tmp_path, "station.proto")
    objects = cross_compile(tmp_path, CHECKOUT / "rpc/embedded/hydra_embedded.c", "station.hydra.c")

    code, data, zeroed = map(int, run(["arm-none-eabi-size", "--totals", *objects]).stdout
                             .splitlines()[-1].split()[:3])
    assert 0 < code < MOST_CODE_BYTES
    assert data == zeroed == 0

    needed = set(run(["arm-none-eabi-nm", "--undefined-only", "--just-symbols", objects[0]])
                 .stdout.split())
    assert "pb_encode" in needed
    assert {name for name in needed if not name.startswith("pb_")} <= {
        "memcmp", "memcpy", "memset", "strlen"}


def test_awkward_names_compile_as_c_and_their_header_as_cpp(tmp_path):
    (tmp_path / "odd-name.proto").write_text("""
        syntax = "proto3";
        package lab;
        message s_get { message Inner {} }
        message s { enum Kind { put_stream = 0; } }
        service S {
          // A comment with */ in it.
          rpc Get(s_get) returns (s_get.Inner);
          rpc GetFields(s_get) returns (stream s);
          rpc Kind_put(stream s) returns (s);
          rpc delete(stream s) returns (stream s);
          rpc DeleteClose(s) returns (s);
        }
        service Idle {}""")
    generate(tmp_path, "odd-name.proto")
    assert "hydra_code lab_s_get_(" in (tmp_path / "odd-name.hydra.h").read_text()
    cross_compile(tmp_path, "odd-name.hydra.c", "odd-name.pb.c")
    run(["c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{CHECKOUT}/rpc/include",
         "-xc++", "odd-name.hydra.h"], cwd=tmp_path)


@pytest.mark.parametrize("option", ["mangle_names = M_FLATTEN", 'package = "other"'])
def test_renamed_nanopb_types_are_refused(tmp_path, option):
    (tmp_path / "a.proto").write_text(f"""
        syntax = "proto3";
        package lab;
        import "nanopb.proto";
        option (nanopb_fileopt).{option};
        message M {{}}
        service S {{ rpc Get(M) returns (M); }}""")
    assert "a.proto: lab.S/Get: the stubs need nanopb's default type names" in generate(
        tmp_path, "a.proto", expect=1).stderr
