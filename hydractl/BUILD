# The command line. A directory holds the commands on one subject, and this one what they share.
# command_table.c lists them all.

load("//codegen:defs.bzl", "hydra_proto_library")

cc_binary(
    name = "hydractl",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//tools/static",
    ],
)

cc_library(
    name = "commands",
    srcs = glob(
        ["**/*.c"],
        exclude = ["main.c"],
    ) + [
        ":completion_scripts",
        "//hydractl/templates:embedded",
    ],
    hdrs = glob(["**/*.h"]),
    linkopts = [
        "-lcrypto",
        "-ljansson",
    ],
    visibility = [
        "//hydractl/reference:__pkg__",
        "//tests/hydractl:__pkg__",
    ],
    deps = [
        ":reflection_stubs",
        "//cluster/program",
        "//rpc",
    ],
)

# The library's own copy is private to it.
hydra_proto_library(
    name = "reflection_stubs",
    srcs = ["@grpc_proto//:grpc/reflection/v1/reflection.proto"],
)

# Each shell's script as the elements of a C array.
genrule(
    name = "completion_scripts",
    srcs = glob(["completion/*"]),
    outs = [path + ".inc" for path in glob(["completion/*"])],
    cmd = """
        for script in $(SRCS); do
            od -An -v -tu1 $$script | sed -E 's/[0-9]+/&,/g' \\
                >$(RULEDIR)/completion/$$(basename $$script).inc
        done
    """,
)
