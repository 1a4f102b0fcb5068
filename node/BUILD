# hydra-node.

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
    visibility = ["//tests/node:__pkg__"],
    deps = ["//cluster/program"],
)
