"""The CMake package works with real cmake, from a prefix that has been moved."""

import os
import re
import shutil

import pytest

from support import CHECKOUT, run

USES_CLUSTER = """
find_package(Hydra REQUIRED)
add_executable(mine main.c)
target_link_libraries(mine Hydra::cluster)
hydra_generate(TARGET mine PROTOS protos/a/mine.proto protos/part.proto IMPORT_DIRS protos)
"""


def test_the_manuals_project_builds_and_follows_its_imports(prefix, tmp_path):
    moved = shutil.copytree(prefix, tmp_path / "moved prefix", symlinks=True,
                            ignore=shutil.ignore_patterns("man", "hydractl", "hydra-[mn]*"))
    source, build = tmp_path / "my source", tmp_path / "my build"
    (source / "protos/a").mkdir(parents=True)
    project = re.search(r"```cmake\n(.*?)```", (CHECKOUT / "docs/generator.md").read_text(), re.S)
    (source / "CMakeLists.txt").write_text(project[1] + USES_CLUSTER)
    shutil.copy(CHECKOUT / "samples/greeter/greeter.proto", source)
    (source / "server.c").write_text(
        (CHECKOUT / "samples/greeter/server.c").read_text().replace('"samples/greeter/', '"'))
    (source / "protos/part.proto").write_text('syntax = "proto3"; message Part {}')
    (source / "protos/a/mine.proto").write_text("""
        syntax = "proto3";
        import "part.proto";
        import "google/protobuf/timestamp.proto";
        import "hydra/v1/requirements.proto";
        message Mine { Part a = 1; google.protobuf.Timestamp b = 2; hydra.v1.Requirements c = 3; }
        """)
    (source / "main.c").write_text("""
        #include <hydra/run.h>
        #include "a/mine.hydra.h"
        int main(void) { return a_mine_proto.import_count != 3 || hydra_run_job(NULL); }""")

    run(["cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={moved}"])
    run(["cmake", "--build", build])
    run([build / "mine"])
    assert f"{moved}/lib/libhydra-rpc.so.0" in run(["ldd", build / "server"]).stdout
    assert "Generating" not in run(["cmake", "--build", build]).stdout
    os.utime(source / "protos/part.proto")
    assert set(re.findall(r"Generating stubs for (.*)", run(["cmake", "--build", build]).stdout)
               ) == {"a/mine.proto", "part.proto"}


@pytest.mark.parametrize("lines, message", [
    ("find_package(Hydra 99 REQUIRED)", 'compatible with requested version "99"'),
    ("find_package(Hydra)\nhydra_generate(a.proto)", "Usage: hydra_generate"),
    ("find_package(Hydra)\nhydra_generate(TARGET a PROTOS a.proto)", "there is no target a"),
    ("find_package(Hydra)\nadd_library(a)\nhydra_generate(TARGET a PROTOS a.proto)",
     "add C to the project's languages"),
])
def test_a_mistake_is_named(lines, message, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\n{lines}\n")
    result = run(["cmake", "-S", tmp_path, "-B", tmp_path / "build",
                  f"-DCMAKE_PREFIX_PATH={prefix}"], expect=1)
    assert message in " ".join(result.stderr.split())


def test_the_package_is_found_in_debians_multiarch_layout(prefix, tmp_path):
    libraries = tmp_path / "usr/lib/some-linux-gnu"
    shutil.copytree(prefix / "lib/cmake", libraries / "cmake")
    (tmp_path / "usr/include").symlink_to(prefix / "include")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.20)
        project(a C)
        find_package(Hydra REQUIRED)
        get_target_property(library Hydra::rpc IMPORTED_LOCATION)
        get_target_property(generator Hydra::generator IMPORTED_LOCATION)
        message(STATUS "${library} ${generator}")""")
    output = run(["cmake", "-S", tmp_path, "-B", tmp_path / "build",
                  f"-DHydra_DIR={libraries}/cmake/Hydra"]).stdout
    assert f"{libraries}/libhydra-rpc.so {tmp_path}/usr/bin/protoc-gen-hydra" in output
