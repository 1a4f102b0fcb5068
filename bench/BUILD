load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "echo_proto",
    srcs = ["echo.proto"],
)

cc_library(
    name = "harness",
    srcs = ["harness.c"],
    hdrs = ["harness.h"],
)

cc_binary(
    name = "rpc_echo",
    srcs = ["rpc_echo.c"],
    deps = [
        ":echo_proto",
        ":harness",
    ],
)

cc_binary(
    name = "bare_echo",
    srcs = ["bare_echo.c"],
    deps = [":harness"],
)
