# hydra-node.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "slot_proto",
    srcs = [
        "launcher.proto",
        "slot.proto",
    ],
    deps = ["//proto"],
)

cc_binary(
    name = "hydra-node",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [
        ":parts",
        "//tools/static",
    ],
)

# It starts for every sandboxed task, so it links nothing but libc.
cc_binary(
    name = "sandbox_init",
    srcs = [
        "sandbox/init.c",
        "sandbox/init_protocol.h",
    ],
    copts = ["-fno-sanitize=all"],
    linkopts = [
        "-s",
        "-Wl,--as-needed",
    ],
)

# A guest's first process. It is static, since an image may have no libraries at all. A cc_binary
# would be given a sanitizer's link options, which forbid that.
genrule(
    name = "guest_agent",
    srcs = glob([
        "guest/agent/*",
        "guest/wire/*",
    ]),
    outs = ["guest/hydra-agent"],
    cmd = """$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -O2 -I. -s -static -o $@ \
        node/guest/agent/*.c node/guest/wire/*.c""",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

filegroup(
    name = "pmpi_sources",
    srcs = glob(["ranks/recording/library/*"]),
    visibility = ["//tests/node:__pkg__"],
)

genrule(
    name = "old_libdl",
    srcs = ["ranks/old_libdl.c"],
    outs = ["ranks/old_libdl.so"],
    cmd = "$(CC) -shared -fPIC -nostdlib -Wl,-soname,libdl.so.2 -o $@ $<",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

# It is preloaded into MPI programs, so it must have no sanitizer either, and needs only libc.
genrule(
    name = "pmpi_library",
    srcs = [
        ":old_libdl",
        ":pmpi_sources",
        "ranks/recording/calls.h",
        "ranks/recording/record.h",
        "//cluster/program:traffic.h",
    ],
    outs = ["ranks/recording/libhydra-pmpi.so"],
    cmd = """$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -O2 -flto -I. -s -shared -fPIC \
        $$(pkg-config --cflags-only-I mpich) -fvisibility=hidden -Wl,-z,defs -o $@ \
        node/ranks/recording/library/*.c $(location :old_libdl)""",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

# The same goes for this one, which defines read() and so cannot have it fortified.
genrule(
    name = "progress_library",
    srcs = [
        "ranks/progress/library.c",
        ":old_libdl",
    ],
    outs = ["ranks/progress/libhydra-progress.so"],
    cmd = """$(CC) -std=c11 -D_GNU_SOURCE -U_FORTIFY_SOURCE -Wall -Wextra -Werror -O2 -s -shared \
        -fPIC -Wl,-z,defs -o $@ $(SRCS)""",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

[genrule(
    name = program + "_bytes",
    srcs = [program],
    outs = [program + "_bytes.c"],
    cmd = """{
        echo '#include <stddef.h>'
        echo 'const unsigned char NAME_program[] = {'
        od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'
        echo '};'
        echo 'const size_t NAME_program_bytes = sizeof NAME_program;'
    } > $@""".replace("NAME", program),
) for program in [
    "guest_agent",
    "pmpi_library",
    "progress_library",
    "sandbox_init",
]]

cc_library(
    name = "parts",
    srcs = glob(
        [
            "*.c",
            "attempts/*.c",
            "cache/*.c",
            "devices/*.c",
            "exec/*.c",
            "guest/*.c",
            "guest/runner/*.c",
            "guest/wire/*.c",
            "monitor/*.c",
            "ranks/*.c",
            "ranks/debugger/*.c",
            "ranks/launcher/*.c",
            "ranks/recording/*.c",
            "sandbox/*.c",
            "settings/*.c",
            "slots/*.c",
        ],
        exclude = [
            "main.c",
            "ranks/old_libdl.c",
            "sandbox/init.c",
        ],
    ) + [
        ":guest_agent_bytes",
        ":pmpi_library_bytes",
        ":progress_library_bytes",
        ":sandbox_init_bytes",
    ],
    hdrs = glob([
        "*.h",
        "attempts/*.h",
        "cache/*.h",
        "devices/*.h",
        "exec/*.h",
        "guest/*.h",
        "guest/runner/*.h",
        "guest/wire/*.h",
        "monitor/*.h",
        "ranks/*.h",
        "ranks/debugger/*.h",
        "ranks/launcher/*.h",
        "ranks/recording/*.h",
        "sandbox/*.h",
        "settings/*.h",
        "slots/*.h",
    ]),
    linkopts = [
        "-linih",
        "-ljansson",
        "-lseccomp",
        "-pthread",
    ],
    visibility = [
        "//bench:__pkg__",
        "//tests/fuzz:__pkg__",
        "//tests/node:__subpackages__",
    ],
    deps = [
        ":slot_proto",
        "//cluster/multicast",
        "//cluster/program",
        "//node/probes",
    ],
)
