# hydra-node.

load("//codegen:defs.bzl", "hydra_proto_library")

hydra_proto_library(
    name = "slot_proto",
    srcs = ["slot.proto"],
    deps = ["//proto"],
)

cc_binary(
    name = "hydra-node",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":parts"],
)

cc_library(
    name = "parts",
    srcs = glob(
        ["*.c"],
        exclude = ["main.c"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-linih",
        "-pthread",
    ],
    visibility = [
        "//bench:__pkg__",
        "//tests/node:__pkg__",
    ],
    deps = [
        ":slot_proto",
        "//cluster/multicast",
        "//cluster/program",
        "//node/probes",
    ],
)
