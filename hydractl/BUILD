# The command line. A file holds one group of commands; command_table.c lists them.

load("//codegen:defs.bzl", "hydra_proto_library")

cc_binary(
    name = "hydractl",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

cc_library(
    name = "commands",
    srcs = glob(
        [
            "*.c",
            "debug/*.c",
        ],
        exclude = ["main.c"],
    ) + ["//hydractl/templates:embedded"],
    hdrs = glob([
        "*.h",
        "debug/*.h",
    ]),
    linkopts = [
        "-lcrypto",
        "-ljansson",
    ],
    visibility = ["//tests/hydractl:__pkg__"],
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
